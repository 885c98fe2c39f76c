"""AutoHOOT's nodes, as the operators of tensor expressions. Their classes are told by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..build import Builder, Output, Symbol, Value

if TYPE_CHECKING:
    from .._loading import Reader
    from .._model import Model


def _none(_: Any) -> dict[str, Any]:
    return {}


def _axis(node: Any) -> dict[str, Any]:
    axis = getattr(node, "axis", None)
    return {} if axis is None else {"axis": list(axis) if isinstance(axis, Iterable) else [axis]}


# For each class, its operator and a node's attributes.
_OPERATORS: dict[str, tuple[str, Callable[[Any], dict[str, Any]]]] = {
    "AddByConstNode": ("Add", lambda node: {"constant": node.const_attr}),
    "AddNode": ("Add", _none),
    "CloneNode": ("Clone", _none),
    "ConstantNode": ("Constant", lambda node: {"value": Symbol(node.name)}),
    "EinsumNode": ("Einsum", lambda node: {"equation": "".join(node.einsum_subscripts.split())}),
    "IdentityNode": ("Identity", lambda node: {"size": node.shape[0]}),
    "MatMulNode": ("MatMul", _none),
    "MulByConstNode": ("Mul", _none),
    "MulNode": ("Mul", _none),
    "NegativeNode": ("Negative", _none),
    "NormNode": ("Norm", lambda node: {"order": getattr(node, "order", 2), **_axis(node)}),
    "OnesLikeNode": ("OnesLike", _none),
    "OnesNode": ("Ones", lambda node: {"shape": list(node.shape)}),
    "PowerNode": ("Power", lambda node: {"exponent": node.const_attr}),
    "ScalarNode": ("Scalar", lambda node: {"value": float(node.name)}),
    "SubByConstNode": ("Sub", lambda node: {"constant": node.const_attr}),
    "SubNode": ("Sub", _none),
    "SumNode": ("Sum", _axis),
    "TensorInverseNode": ("TensorInverse", lambda node: {"ind": int(node.name.rpartition("ind=")[2].rstrip(")"))}),
    "TransposeNode": ("Transpose", _none),
    "ZerosLikeNode": ("ZerosLike", _none),
}


def recognises(source: Any) -> bool:
    return isinstance(source, (list, tuple)) and bool(source) and all(map(_is_node, source))


def read(outputs: Sequence[Any], reader: Reader, cuts: Iterable[Any] = ()) -> Model:
    """Each of `cuts` becomes an input, and what only it needs is left out."""
    builder, cut = Builder(producer="AutoHOOT"), {id(node) for node in cuts}
    outputs = list({id(node): node for node in outputs}.values())
    names = {id(node): f"output:{index}" for index, node in enumerate(outputs)}
    values: dict[int, Value] = {}
    for node in _operands_first(outputs, cut):
        if id(node) in cut or "VariableNode" in _classes(node):
            values[id(node)] = builder.input(node.name, shape=node.shape)
        else:
            operands = [values[id(operand)] for operand in node.inputs]
            values[id(node)] = _apply(builder, node, operands, names.get(id(node), f"%{len(values)}"))
    builder.output(*(values[id(node)] for node in outputs))
    return reader.finish(builder)


def _is_node(item: Any) -> bool:
    has_attributes = all(hasattr(item, name) for name in ("inputs", "name", "shape"))
    return has_attributes and any(name.endswith("Node") for name in _classes(item))


def _classes(node: Any) -> list[str]:
    return [base.__name__ for base in type(node).__mro__]


def _operands_first(outputs: Sequence[Any], cut: set[int]) -> Iterator[Any]:
    entered, stack = set(), [(node, False) for node in reversed(outputs)]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            yield node
        elif id(node) not in entered:
            entered.add(id(node))
            stack.append((node, True))
            if id(node) not in cut:
                stack.extend((operand, False) for operand in reversed(node.inputs))


def _apply(builder: Builder, node: Any, operands: list[Value], name: str) -> Value:
    classes = _classes(node)
    known = next((_OPERATORS[base] for base in classes if base in _OPERATORS), None)
    operator, attributes = known or (classes[0].removesuffix("Node"), _none)
    has_rule = known is not None and operator != "Constant"
    result = Output(name, shape=None if has_rule else node.shape)
    return builder.apply(f"expr::{operator}", operands, result, attributes=attributes(node))
