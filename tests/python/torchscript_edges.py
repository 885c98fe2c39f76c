"""The edges of a TorchScript graph, from torch's printed form and from opscope's JSON, in terms that both share.

An edge leads to a computation, which is an operator outside `prim` that gives a tensor. It comes from an input, a
weight or another computation. Everything between them, such as lists, tuples, branches and sizes, is looked through.
"""

import re
from dataclasses import dataclass, field

CHANGES_CONTAINER = {"aten::append", "aten::extend", "aten::insert", "aten::_set_item"}
NOTHING = frozenset()


@dataclass
class Block:
    inputs: list = field(default_factory=list)
    nodes: list = field(default_factory=list)
    outputs: list = field(default_factory=list)


@dataclass
class Node:
    op: str
    inputs: list
    outputs: list
    gives_tensor: bool
    attributes: dict = field(default_factory=dict)
    bodies: list = field(default_factory=list)


def names(text):
    return re.findall(r"%([\w.]+)", text)


def parse_printed(text):
    """The graph that `str(module.inlined_graph)` shows, and the sources of its inputs."""
    head, body = text.split("):\n", 1)
    main = Block(names(head))
    stack = [main]
    for line in body.splitlines():
        line = re.sub(r'value="(\\.|[^"\\])*"', "", line).split(" # ")[0].split(", scope: ")[0].strip()
        if line.startswith("block"):
            stack[-1].nodes[-1].bodies.append(Block(names(line)))
            stack.append(stack[-1].nodes[-1].bodies[-1])
        elif line.startswith(("->", "return")):
            stack.pop().outputs = names(line)
        elif found := re.fullmatch(r"(.*?)= (\w+::\w+)(\[.*\])?\(([^()]*)\)", line):
            results, op, attributes, operands = found.groups("")
            is_tensor = re.search(r"%[\w.]+ : (Tensor|[A-Z]\w+\([^()]*\))(,| $)", results)
            named = dict(re.findall(r'(name|value)="?([^"]*)"?]', attributes))
            stack[-1].nodes.append(Node(op, names(operands), names(results), bool(is_tensor), named))
    inputs = {name: frozenset([f"input {index}"]) for index, name in enumerate(main.inputs[1:])}
    return main, inputs | {main.inputs[0]: ""}


def parse_exported(document):
    """The graph that `export --format json` wrote, and the sources of its inputs and weights."""
    values = {value.get("id", value["name"]): value for value in document["values"]}
    graphs = {graph["id"]: graph for graph in document.get("graphs", [])}

    def node(stored):
        attributes = stored.get("attributes", {})
        bodies = [block(graphs[v["graph"]]) for v in attributes.values() if isinstance(v, dict) and "graph" in v]
        is_tensor = any("tensor" in values[name].get("type", "tensor") for name in stored["outputs"])
        return Node(stored["op"], stored["inputs"], stored["outputs"], is_tensor, attributes, bodies)

    def block(graph):
        return Block(graph["inputs"], [node(stored) for stored in graph["nodes"]], graph["outputs"])

    weights = [name for name, value in values.items() if "weight" in value]
    sources = {name: frozenset(["constant" if name.startswith("CONSTANTS.") else name]) for name in weights}
    inputs = {name: frozenset([f"input {index}"]) for index, name in enumerate(document["inputs"])}
    return block(document), sources | inputs


def flat(sources):
    """`sources` is a set, a tuple of sources, or the path of a module's attribute."""
    if isinstance(sources, tuple):
        return NOTHING.union(*map(flat, sources))
    return frozenset([sources]) if isinstance(sources, str) else sources


def either(a, b):
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return tuple(map(either, a, b))
    return flat(a) | flat(b) if flat(a) and flat(b) else a if flat(a) else b


class Edges:
    """`computations` has each one's operator and the sources of each argument. `outputs` has those of the results."""

    def __init__(self, main, sources, weights):
        self.sources, self.weights, self.found, self.constants = dict(sources), set(weights), {}, {}
        self.outputs = self.tensors(tuple(self.block(main, [])))
        self.computations = list(self.found.values())

    def tensors(self, sources):
        """Leaves out attributes that are mere numbers."""
        is_attribute = re.compile(r"(?!constant$)[\w.]*").fullmatch
        return {source for source in flat(sources) if source in self.weights or not is_attribute(source)}

    def block(self, block, inputs):
        self.sources.update(zip(block.inputs, inputs, strict=False))
        for node in block.nodes:
            operands = [self.sources[name] if name else NOTHING for name in node.inputs]
            self.sources.update(zip(node.outputs, self.results(node, operands), strict=False))
        return [self.sources[name] for name in block.outputs]

    def results(self, node, operands):
        first, count = operands[0] if operands else NOTHING, len(node.outputs)
        if node.op == "prim::If":
            return map(either, *(self.block(body, []) for body in node.bodies))
        if node.op == "prim::Loop":
            carried = operands[2:]
            for _ in range(3):
                carried = list(map(either, carried, self.block(node.bodies[0], [NOTHING, *carried])[1:]))
            return carried
        if node.op == "prim::Constant":
            self.constants[node.outputs[0]] = node.attributes.get("value")
            return [frozenset(["constant"]) if node.gives_tensor else NOTHING]
        if node.op == "prim::GetAttr" and isinstance(first, str):
            return [f"{first}.{node.attributes['name']}".lstrip(".")]
        if node.op == "prim::TupleConstruct":
            return [tuple(operands)]
        if node.op == "prim::TupleIndex" and isinstance(first, tuple):
            return [first[int(node.attributes.get("i", self.constants.get(node.inputs[1])))]]
        if node.op == "prim::TupleUnpack" and isinstance(first, tuple):
            return first
        if node.op in CHANGES_CONTAINER:
            self.sources[node.inputs[0]] = flat(tuple(operands))
        elif node.gives_tensor and not node.op.startswith("prim::") and node.op != "aten::__getitem__":
            number = list(self.found).index(id(node)) if id(node) in self.found else len(self.found)
            arguments = {slot: found for slot, found in enumerate(map(self.tensors, operands)) if found}
            self.found[id(node)] = (node.op, arguments)
            return [frozenset([f"result {slot} of #{number}"]) for slot in range(count)]
        return [first if node.op == "prim::unchecked_cast" else flat(tuple(operands))] * count


def compare(printed, document):
    """The edges of torch's graph and of ours."""
    weights = [value["name"] for value in document["values"] if "weight" in value]
    return Edges(*parse_printed(printed), weights), Edges(*parse_exported(document), weights)
