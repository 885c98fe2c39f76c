"""A TorchScript graph that cannot be saved: one without its module, or one that calls Python."""

from __future__ import annotations

import operator
import re
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import torch

from ...build import Output, Symbol, Value
from .building import TorchBuilder, attribute
from .tensors import dtype_name, named_weights

if TYPE_CHECKING:
    from ..._loading import Reader
    from ..._model import Model

Modules = list[tuple[str, str]]

# The ports and the bodies of control flow, as the reader of archives names them.
_PORTS = {"prim::If": ["condition"], "prim::Loop": ["max_trip_count", "condition"]}
_BODIES = {"prim::If": ["then_branch", "else_branch"], "prim::Loop": ["body"]}


def read(graph: torch.Graph, reader: Reader, module: torch.nn.Module | None = None) -> Model:
    """Without the `module` that it belongs to, a graph has only the names of its weights."""
    graph = graph.copy()
    torch._C._jit_pass_inline(graph)
    builder = _Walk(graph, module).builder
    return replace(reader, lenders=builder.lenders).finish(builder)


class _Walk:
    def __init__(self, graph: torch.Graph, module: torch.nn.Module | None) -> None:
        inputs, outputs, nodes = list(graph.inputs()), list(graph.outputs()), list(graph.nodes())
        owner = inputs.pop(0) if inputs and inputs[0].type().kind() == "ClassType" else None
        self.builder = TorchBuilder(str(owner.type()).rpartition(".")[2] if owner else "", module)
        self._module = module
        self._values: dict[torch.Value, Value] = {}
        self._constants: dict[torch.Value, Any] = {owner: Symbol("self")} if owner else {}
        self._paths: dict[torch.Value, str] = {owner: ""} if owner else {}
        # A weight belongs to the main graph, wherever it is first read.
        for name, tensor in named_weights(module) if module is not None else ():
            self.builder.lend(name, tensor)
        if len(outputs) == 1 and outputs[0].node().kind() == "prim::TupleConstruct" and len(outputs[0].uses()) == 1:
            nodes.remove(outputs[0].node())
            outputs = list(outputs[0].node().inputs())
        for index, value in enumerate(outputs):
            if value not in inputs:
                value.setDebugName("output" if len(outputs) == 1 else f"output_{index}")
        self._block(inputs, nodes, outputs, [])

    def _block(self, inputs: list[Any], nodes: list[Any], outputs: list[Any], modules: Modules) -> None:
        for value in inputs:
            result = _result(value)
            self._values[value] = self.builder.input(result.name, result.dtype, result.shape)
        for node in nodes:
            if not self._fold(node):
                self._add(node, _modules(node) or modules)
        self.builder.output(*(self._value(value, modules) for value in outputs))

    def _fold(self, node: torch.Node) -> bool:
        """Notes a result that needs no node."""
        kind, operands = node.kind(), list(node.inputs())
        if kind == "prim::Constant":
            held = node.s("name") if node.hasAttribute("name") else node.output().toIValue()
            self._define(node.output(), f"CONSTANTS.{node.output().debugName()}", held)
        elif kind == "prim::GetAttr" and operands[0] in self._paths:
            path = self._paths[node.output()] = f"{self._paths[operands[0]]}.{node.s('name')}".lstrip(".")
            held = Symbol(path) if self._module is None else operator.attrgetter(path)(self._module)
            self._define(node.output(), path, Symbol(path) if isinstance(held, torch.nn.Module) else held)
        elif kind == "prim::ListConstruct" and all(map(self._is_constant, operands)):
            self._constants[node.output()] = [self._constants[value] for value in operands]
        else:
            return False
        return True

    def _define(self, value: torch.Value, name: str, held: Any) -> None:
        if isinstance(held, torch.Tensor):
            self._values[value] = self.builder.lend(name, held)
        else:
            self._constants[value] = attribute(held)

    def _is_constant(self, value: torch.Value) -> bool:
        """A constant list stops being one when it is changed."""
        return value not in self._values

    def _value(self, value: torch.Value, modules: Modules) -> Value:
        """A constant becomes a node where no attribute can hold it."""
        if not self._is_constant(value):
            return self._values[value]
        attributes, scope = {"value": self._constants[value]}, self.builder.modules(modules)
        return self.builder.apply("prim::Constant", [], _result(value), attributes=attributes, scope=scope)

    def _add(self, node: torch.Node, modules: Modules) -> None:
        """A node that changes a list or a dictionary gives it as a further result, which later readers take."""
        (op, ports), changed = _operator(node), _changed(node)
        attributes = {name: attribute(getattr(node, node.kindOf(name))(name)) for name in _plain_attributes(node)}
        carried = changed if op == "prim::Loop" else []
        inputs: list[Value | None] = []
        for index, value in enumerate([*node.inputs(), *carried]):
            if index < len(ports) and self._is_constant(value):
                attributes[ports[index]] = self._constants[value]
                inputs.append(None)
            else:
                inputs.append(self._value(value, modules))
        for index, block in enumerate(node.blocks()):
            name = _BODIES[op][index] if op in _BODIES else f"body_{index}"
            outer = {value: self._values[value] for value in changed if value in self._values}
            with self.builder.body(name) as attributes[name]:
                self._block([*block.inputs(), *carried], list(block.nodes()), [*block.outputs(), *changed], modules)
            for value in changed:
                self._values.pop(value, None)
            self._values.update(outer)
        results = [*node.outputs(), *changed]
        made = self.builder.add(
            op,
            inputs,
            map(_result, results),
            name=results[0].debugName() if results else "",
            attributes=attributes,
            scope=self.builder.modules(modules),
            input_ports=_PORTS.get(op),
        )
        self._values.update(zip(results, made))


def _changed(node: torch.Node) -> list[torch.Value]:
    """The lists and dictionaries from outside a node that it or its bodies change."""
    changed: dict[torch.Value, None] = {}
    for block in node.blocks():
        nodes = list(block.nodes())
        own = {*block.inputs(), *(value for inner in nodes for value in inner.outputs())}
        changed.update({value: None for inner in nodes for value in _changed(inner) if value not in own})
    schema = _schema(node.schema())
    for argument, value in zip(schema.arguments if schema else (), node.inputs()):
        if argument.alias_info and argument.alias_info.is_write and value.type().kind() in ("ListType", "DictType"):
            changed[value] = None
    return list(changed)


@lru_cache(maxsize=4096)
def _schema(text: str) -> Any:
    return None if text == "(no schema)" else torch._C.parse_schema(text)


def _operator(node: torch.Node) -> tuple[str, list[str]]:
    """Its name with any overload, and the names of its arguments."""
    if node.kind() == "prim::PythonOp":
        return f"python::{node.pyname()}", []
    schema = _schema(node.schema())
    if not schema:
        return node.kind(), _PORTS.get(node.kind(), [])
    overload = schema.overload_name if schema.name.startswith(("aten::", "prim::")) else ""
    return f"{schema.name}.{overload}".rstrip("."), [argument.name for argument in schema.arguments]


def _plain_attributes(node: torch.Node) -> list[str]:
    return [name for name in node.attributeNames() if node.kindOf(name) in ("i", "f", "s", "is", "fs", "ss", "t")]


def _modules(node: torch.Node) -> Modules:
    """The path and class of each module around an inlined node, from `layer1(Sequential).0(BasicBlock)`."""
    modules: Modules = []
    for name, class_name in re.findall(r"([^.(]+)\((\w+)\)", node.getModuleHierarchy()):
        if name not in ("SELF", "UNKNOWN_INSTANCE"):
            modules.append((f"{modules[-1][0]}.{name}" if modules else name, class_name))
    return modules


def _result(value: torch.Value) -> Output:
    name, ty = value.debugName(), value.type()
    if ty.kind() != "TensorType":
        return Output(name)
    is_typed = ty.scalarType() is not None and not ty.scalarType().startswith("Q")
    return Output(name, dtype_name(ty.dtype()) if is_typed else None, ty.varyingSizes())
