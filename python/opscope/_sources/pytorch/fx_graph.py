"""A GraphModule as it stands: a node for each of its own, with the types that it has recorded."""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch

from ...build import Output, Symbol, Value
from .building import TorchBuilder, attribute
from .tensors import dtype_name, named_weights

if TYPE_CHECKING:
    from ..._loading import Reader
    from ..._model import Model

# `ExportedProgram.module()` begins by calling this module, which computes nothing.
_INPUT_CHECKS = "_guards_fn"


def read(module: torch.fx.GraphModule, reader: Reader) -> Model:
    builder = TorchBuilder(type(module).__name__, module)
    _Walk(builder, module, "").run()
    return replace(reader, lenders=builder.lenders).finish(builder)


class _Call:
    """The inputs, their ports and the attributes of a node."""

    def __init__(self) -> None:
        self.inputs: list[Value | None] = []
        self.ports: list[str] = []
        self.attributes: dict[str, Any] = {}

    def connect(self, port: str, value: Value | None) -> None:
        self.ports.append(port)
        self.inputs.append(value)


class _Walk:
    def __init__(self, builder: TorchBuilder, module: torch.fx.GraphModule, prefix: str) -> None:
        self._builder, self._module, self._prefix = builder, module, prefix
        # A value, a list of them for a node with several results, or whatever else an attribute holds.
        self._meanings: dict[torch.fx.Node, Any] = {}

    def run(self) -> None:
        for node in self._module.graph.nodes:
            if node.op == "placeholder":
                result = _result(node.name, _recorded(node))
                self._meanings[node] = self._builder.input(node.name, result.dtype, result.shape)
            elif node.op == "get_attr":
                self._meanings[node] = self._attribute(node.target)
            elif node.op == "output":
                self._builder.output(*(leaf for leaf in _leaves(self._resolved(node.args)) if isinstance(leaf, Value)))
            elif (item := self._item(node)) is not None:
                self._meanings[node] = item
            elif node.target != _INPUT_CHECKS:
                self._meanings[node] = self._add(node)

    def _attribute(self, path: str) -> Any:
        found = operator.attrgetter(path)(self._module)
        if isinstance(found, torch.Tensor):
            return self._builder.lend(self._prefix + path, found)
        return found if isinstance(found, torch.fx.GraphModule) else Symbol(path)

    def _item(self, node: torch.fx.Node) -> Value | None:
        """Picking one of a node's results is an edge, not a node."""
        if node.target is not operator.getitem or not isinstance(node.args[1], int):
            return None
        results = self._resolved(node.args[0])
        return results[node.args[1]] if isinstance(results, list) else None

    def _resolved(self, argument: Any) -> Any:
        return torch.fx.node.map_arg(argument, self._meanings.__getitem__)

    def _add(self, node: torch.fx.Node) -> Value | list[Value]:
        op, call, description = _operator(node.target), _Call(), None
        for name, argument in _named_arguments(node):
            self._pass(call, name, self._resolved(argument))
        if node.op == "call_module":
            called = self._module.get_submodule(node.target)
            op, description = type(called).__name__, called.extra_repr() or None
            for name, weight in named_weights(called):
                call.connect(name, self._builder.lend(f"{self._prefix}{node.target}.{name}", weight))
        recorded = _recorded(node)
        is_several = type(recorded) in (list, tuple)
        results = [_result(f"{node.name}:{index}", item) for index, item in enumerate(recorded)] if is_several else []
        values = self._builder.add(
            op,
            call.inputs,
            results if is_several else _result(node.name, recorded),
            name=node.name,
            attributes=call.attributes,
            scope=self._builder.modules(_modules(node)),
            input_ports=call.ports,
            description=description,
        )
        return values if is_several else values[0]

    def _pass(self, call: _Call, name: str, argument: Any) -> None:
        if isinstance(argument, Value):
            call.connect(name, argument)
        elif isinstance(argument, torch.fx.GraphModule):
            with self._builder.body(name) as call.attributes[name]:
                _Walk(self._builder, argument, f"{self._prefix}{name}.").run()
        else:
            leaves = _leaves(argument)
            slots = [leaf if isinstance(leaf, Value) else None for leaf in leaves]
            if not any(slots):
                call.connect(name, None)
                call.attributes[name] = attribute(argument)
                return
            for index, slot in enumerate(slots):
                call.connect(f"{name}[{index}]", slot)
            if not all(slots):
                call.attributes[name] = [Symbol("…") if isinstance(leaf, Value) else attribute(leaf) for leaf in leaves]


def _leaves(argument: Any) -> list[Any]:
    leaves: list[Any] = []
    torch.fx.node.map_aggregate(argument, leaves.append)
    return leaves


def _operator(target: Any) -> str:
    if schema := getattr(target, "_schema", None):
        return f"{schema.name}.{schema.overload_name}".rstrip(".")
    return str(getattr(target, "__name__", target))


def _named_arguments(node: torch.fx.Node) -> list[tuple[str, Any]]:
    schema = getattr(node.target, "_schema", None)
    names = [argument.name for argument in schema.arguments] if schema else []
    names += [f"arg{index}" for index in range(len(names), len(node.args))]
    return [*zip(names, node.args), *node.kwargs.items()]


def _modules(node: torch.fx.Node) -> list[tuple[str, str]]:
    stack = [
        (path.removeprefix("L['self']").lstrip("."), getattr(kind, "__name__", str(kind)).rpartition(".")[2])
        for path, kind in (node.meta.get("nn_module_stack") or {}).values()
    ]
    return stack or ([(node.target, "")] if node.op == "call_module" else [])


def _recorded(node: torch.fx.Node) -> Any:
    """What export, Dynamo or shape propagation has noted of the result."""
    return next((node.meta[key] for key in ("val", "example_value", "tensor_meta") if key in node.meta), None)


def _result(name: str, recorded: Any) -> Output:
    if not hasattr(recorded, "shape") or not hasattr(recorded, "dtype"):
        return Output(name)
    return Output(
        name, dtype_name(recorded.dtype), [size if type(size) is int else str(size) for size in recorded.shape]
    )
