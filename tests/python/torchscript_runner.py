"""Runs the graph that opscope read from a TorchScript archive. A wrong edge or attribute gives another result."""

import copy
import io
import operator
import pickle
import types
import zipfile

import torch
from torch.jit._serialization import load

REDUCTIONS = {"none": 0, "mean": 1, "sum": 2}


def changed(method):
    """A container's change gives a new one, so a reader that is wired to the old one misses it."""

    def change(container, *arguments):
        container = copy.copy(container)
        getattr(container, method)(*arguments)
        return container

    return change


def tensor(data, dtype, **_):
    made = torch.tensor(data)
    return made if dtype is None else torch.ops.aten.to.dtype(made, dtype)


# What cannot be called through torch.ops, as its types are generic.
PYTHON = {
    "prim::ListConstruct": lambda *items: list(items),
    "prim::TupleConstruct": lambda *items: items,
    "prim::DictConstruct": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
    "prim::TupleIndex": operator.getitem,
    "prim::unchecked_cast": lambda value: value,
    "prim::Uninitialized": lambda: None,
    "prim::Enter": lambda _: None,
    "prim::Exit": lambda _: None,
    "prim::type": lambda device: device.type,
    "prim::tolist": lambda tensor: tensor.tolist(),
    "aten::__getitem__": operator.getitem,
    "aten::__is__": operator.is_,
    "aten::__isnot__": operator.is_not,
    "aten::__contains__": operator.contains,
    "aten::_set_item": changed("__setitem__"),
    "aten::append": changed("append"),
    "aten::as_tensor.list": tensor,
    "aten::tensor": tensor,
    "aten::copy.t": list,
    "aten::dict": dict,
    "aten::extend": changed("extend"),
    "aten::insert": changed("insert"),
    "aten::format": str.format,
    "aten::items": lambda mapping: list(mapping.items()),
    "aten::keys": list,
    "aten::len": len,
    "aten::list": list,
    "aten::update": changed("update"),
    "aten::values": lambda mapping: list(mapping.values()),
    "aten::wait": lambda value: value,
    "aten::warn": lambda *_: None,
    "aten::add.t": operator.add,
    "aten::add_.t": changed("extend"),
    "aten::mul.left_t": operator.mul,
    "aten::slice.t": lambda items, start, end, step: items[start:end:step],
}


def decode(value):
    match value:
        case {"symbol": "cpu"}:
            return torch.device("cpu")
        case {"symbol": word}:
            return REDUCTIONS[word] if word in REDUCTIONS else getattr(torch, word)
        case {"float": text}:
            return float(text)
        case {"list": items} | {"floats": items} | ([*items]):
            return list(map(decode, items))
    return value


def stored_constants(path):
    with zipfile.ZipFile(path) as archive:
        folder = archive.namelist()[0].split("/")[0]

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, saved):
                data = torch.UntypedStorage.from_buffer(
                    archive.read(f"{folder}/constants/{saved[2]}"), dtype=torch.uint8
                )
                return torch.TypedStorage(wrap_storage=data, dtype=saved[1]._dtype, _internal=True)

        constants = Unpickler(io.BytesIO(archive.read(f"{folder}/constants.pkl"))).load()
    return types.SimpleNamespace(**{f"c{index}": constant for index, constant in enumerate(constants)})


class Runner:
    def __init__(self, document, path):
        self.document = document
        self.graphs = {graph["id"]: graph for graph in document.get("graphs", [])}
        self.types = {value["name"]: value.get("type", {}) for value in document["values"]}
        module, constants = load(path), stored_constants(path)

        def weight(name):
            found = types.SimpleNamespace(CONSTANTS=constants) if name.startswith("CONSTANTS.") else module
            for part in name.split("."):
                found = found[int(part)] if isinstance(found, list) else getattr(found, part)
            return found

        self.values = {value["name"]: weight(value["name"]) for value in document["values"] if "weight" in value}

    def __call__(self, *inputs):
        return self.graph(self.document, inputs)

    def graph(self, graph, inputs):
        self.values.update(zip(graph["inputs"], inputs, strict=True))
        for node in graph["nodes"]:
            results = self.node(node, [self.values[name] if name else None for name in node["inputs"]])
            self.values.update(zip(node["outputs"], results, strict=bool(node["outputs"])))
        return [self.values[name] for name in graph["outputs"]]

    def node(self, node, inputs):
        attributes = node.get("attributes", {})

        def body(name, *arguments):
            return self.graph(self.graphs[attributes[name]["graph"]], arguments)

        match node["op"]:
            case "prim::If":
                return body("then_branch" if attributes.get("condition", inputs[0]) else "else_branch")
            case "prim::Loop":
                going, carried = inputs[1] if node["inputs"][1] else attributes.get("condition", True), inputs[2:]
                for step in range(inputs[0] if node["inputs"][0] else attributes.get("max_trip_count", 1 << 62)):
                    if not going:
                        break
                    going, *carried = body("body", step, *carried)
                return carried
            case "prim::fork":
                return body("body")
            case "prim::Constant":
                value = decode(attributes["value"])
                return [dict(value) if "map" in self.types[node["outputs"][0]] else value]
            case "prim::TupleUnpack" | "prim::ListUnpack":
                return inputs[0]
            case "prim::isinstance":
                return [
                    isinstance(
                        inputs[0],
                        {"Tensor": torch.Tensor, "(list, tuple)": (list, tuple)}[attributes["types"]["symbol"]],
                    )
                ]
            case "prim::CreateObject":
                return [{}]
            case "prim::GetAttr" if inputs and isinstance(inputs[0], dict):
                return [inputs[0][attributes["name"]]]
            case "prim::GetAttr":
                return inputs or [decode(attributes["stored"])]
            case "prim::SetAttr":
                return [inputs[0] | {attributes["name"]: inputs[1]}] if node["outputs"] else []
        result = self.call(node, inputs)
        return result if len(node["outputs"]) > 1 else [result]

    def call(self, node, inputs):
        described = self.document["operators"]
        described = (
            described[node["operator"]] if "operator" in node else next(o for o in described if o["op"] == node["op"])
        )
        overload, attributes = described.get("overload", ""), node.get("attributes", {})
        stand_in = PYTHON.get(f"{node['op']}.{overload}", PYTHON.get(node["op"]))
        if not torch._C._jit_get_schemas_for_operator(node["op"]) or node["op"] in (
            "prim::unchecked_cast",
            "prim::Uninitialized",
        ):
            return stand_in(*inputs)
        schema = torch._C._get_schema(node["op"], overload)
        positional, keywords = [], {}
        for argument, name, value in zip(schema.arguments, node["inputs"], inputs, strict=False):
            value = value if name else decode(attributes.get(argument.name, argument.default_value))
            if argument.kwarg_only:
                keywords[argument.name] = value
            else:
                positional.append(value)
        if stand_in:
            return stand_in(*positional, *inputs[len(schema.arguments) :], **keywords)
        namespace, name = node["op"].split("::")
        return getattr(getattr(getattr(torch.ops, namespace), name), overload or "default")(*positional, **keywords)
