"""Making a graph of your own.

>>> builder = opscope.Builder()
>>> x = builder.input("x", "float32", ["batch", 4])
>>> weight = builder.weight("head.weight", opscope.build.Tensor("float32", [4, 2]))
>>> builder.output(builder.apply("Dense", [x, weight], scope="head"))
>>> builder.finish().export("net.svg")
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypedDict

from . import _native, _parts
from ._errors import Error, warn
from ._model import Model
from ._native import Body, Value
from ._parts import Attribute, Output, Port, Shape, Symbol, Tensor

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Attribute", "Body", "Builder", "Output", "Port", "Symbol", "Tensor", "Value"]


class _NodeOptions(TypedDict, total=False):
    name: str
    attributes: Mapping[str, Any] | None
    scope: str
    category: str | None
    input_ports: Iterable[str | Port] | None
    output_ports: Iterable[str | Port] | None
    description: str | None
    source: str | None
    metadata: Mapping[str, object] | None


class Builder:
    """Makes a `Model` node by node. Names are only labels, and may be empty or repeated.

    Args:
        name: The name of the main graph.
        opset: An ONNX opset, such as `21` or `{"": 21, "com.microsoft": 1}`. With it, operators are ONNX's, and
            have their ports, shapes and costs.
        class_name: The class of the model as a module.
        producer: The program that the graph comes from.
        description: What the model is.
        metadata: Any other facts, such as its `author` or `license`.
    """

    __module__ = "opscope"

    def __init__(
        self,
        name: str = "",
        *,
        opset: int | Mapping[str, int] | None = None,
        class_name: str = "",
        producer: str = "",
        description: str = "",
        metadata: Mapping[str, object] | None = None,
    ) -> None:
        opsets = {"": opset} if isinstance(opset, int) else opset
        self._inner = _native.Builder(name, producer, description, _facts(metadata), _pairs(opsets))
        self._inner.scope_class("", class_name)
        self._name = name
        self._scope = ""

    def __repr__(self) -> str:
        return f"<opscope.Builder {self._name!r}>" if self._name else "<opscope.Builder>"

    def input(self, name: str, dtype: Any = None, shape: Shape | None = None, *, opaque: str | None = None) -> Value:
        """Adds an input to the current graph. The arguments are those of `Output`."""
        return self._inner.input(Output(name, dtype, shape, opaque))

    def weight(self, name: str, tensor: Any) -> Value:
        """Adds a weight to the current graph: an array of NumPy or PyTorch, or a `Tensor`, which needs no values.

        Given another weight, it adds a second name for that one's storage, whose parameters count once.
        """
        if isinstance(tensor, Value):
            return self._inner.tied_weight(name, tensor)
        return self._inner.weight(name, _parts.tensor(tensor))

    def add(
        self,
        op: str,
        inputs: Value | Iterable[Value | None] = (),
        outputs: str | Output | Iterable[str | Output] = (),
        *,
        name: str = "",
        attributes: Mapping[str, Any] | None = None,
        scope: str = "",
        category: str | None = None,
        input_ports: Iterable[str | Port] | None = None,
        output_ports: Iterable[str | Port] | None = None,
        description: str | None = None,
        source: str | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> list[Value]:
        """Adds a node to the current graph, and returns a value for each of its outputs.

        Args:
            op: Any name will do: `Dense`, `mine::Warp`, `aten::add.Tensor`.
            inputs: In order; `None` leaves an optional one out.
            outputs: A name or an `Output` for each result.
            name: The node's name.
            attributes: Settings by name. Each is `None`, a boolean, number, string, bytes, NumPy array, `Tensor`,
                `Symbol` or `Body`, or a list of those, and may be wrapped in an `Attribute`.
            scope: The path of its module, such as `encoder.layers.0`, within that of any `with builder.scope(...)`.
            category: Its colour: `layer`, `attention`, `activation`, `normalization`, `pool`, `reduction`, `math`,
                `dropout`, `shape`, `transform`, `tensor`, `data`, `quantization`, `constant`, `control`, `custom` or
                `other`. Without it, the operator's name decides.
            input_ports, output_ports: Names for the places of its inputs and results, in order.
            description: What the node does.
            source: The line of a program that made it, as `path:line`.
            metadata: Any other facts.
        """
        node = {
            "op": op,
            "name": name,
            "inputs": _values(inputs),
            "outputs": _outputs(outputs),
            "attributes": [(key, _parts.attribute(key, value)) for key, value in _pairs(attributes)],
            "scope": self._within(scope),
            "category": category,
            "input_ports": _parts.ports(input_ports),
            "output_ports": _parts.ports(output_ports),
            "description": description,
            "source": source,
            "metadata": _facts(metadata),
        }
        return self._inner.add(node)

    def apply(
        self,
        op: str,
        inputs: Value | Iterable[Value | None] = (),
        output: str | Output = "",
        **options: Unpack[_NodeOptions],
    ) -> Value:
        """Like `add`, for a node with one result, which need not be declared."""
        for keyword in sorted(options.keys() - _NodeOptions.__annotations__.keys()):
            raise TypeError(
                f"Builder.apply() got an unexpected keyword argument {keyword!r}; "
                f"an operator's settings go in attributes={{{keyword!r}: ...}}"
            )
        return self.add(op, inputs, [output], **options)[0]

    def output(self, *values: Value) -> None:
        """Makes values outputs of the current graph. A graph given none has the results that nothing reads."""
        for value in values:
            self._inner.output(value)

    @contextmanager
    def scope(self, path: str, class_name: str | None = None) -> Iterator[None]:
        """Puts the nodes of a `with` block in a module, such as `layers.0`, of this class. Scopes nest."""
        outer, inner = self._scope, self._within(path)
        if class_name is not None:
            self._inner.scope_class(inner, class_name)
        self._scope = inner
        try:
            yield
        finally:
            self._scope = outer

    @contextmanager
    def body(self, name: str = "") -> Iterator[Body]:
        """Makes a `with` block an inner graph, such as a branch or a loop's body, which may read the values around it.

        After the block, give the `Body` to the node that runs it, as an attribute.
        """
        body = self._inner.begin_body(name)
        try:
            yield body
        finally:
            self._inner.end_body(body)

    def finish(self) -> Model:
        """The finished model. The builder takes nothing more."""
        model = Model._wrap(self._inner.finish(), self._name)
        warn(*model.warnings)
        return model

    def _within(self, path: str) -> str:
        return f"{self._scope}.{path}" if self._scope and path else self._scope or path


def _pairs(mapping: Mapping[str, Any] | None) -> list[tuple[str, Any]]:
    return list(mapping.items()) if mapping else []


def _facts(metadata: Mapping[str, object] | None) -> list[tuple[str, str]]:
    return [(key, str(value)) for key, value in _pairs(metadata)]


def _outputs(outputs: str | Output | Iterable[str | Output]) -> list[Output]:
    results = list(outputs) if isinstance(outputs, Iterable) and not isinstance(outputs, str) else [outputs]
    for result in results:
        if not isinstance(result, (str, Output)):
            raise Error(
                f"a node's output must be a name or an Output, not {type(result).__name__}",
                "pass several inputs as one list: builder.apply('Add', [x, y])",
            )
    return [Output(result) if isinstance(result, str) else result for result in results]


def _values(inputs: Value | Iterable[Value | None]) -> Sequence[Value | None]:
    values = [inputs] if isinstance(inputs, Value) else list(inputs)
    for value in values:
        if value is not None and not isinstance(value, Value):
            raise Error(
                f"a node's input must be a Value, not {type(value).__name__}",
                "use what Builder.input, weight, apply or add returned",
            )
    return values
