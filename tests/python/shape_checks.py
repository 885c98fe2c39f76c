"""Comparing inferred shapes with real ones."""

import copy
import json

import numpy as np
import onnx
import onnxruntime


def inferred_values(opscope, model, *flags):
    """The outputs of the main graph's operators, by name. `model` is a path or a ModelProto."""
    source, stdin = ("-", model.SerializeToString()) if isinstance(model, onnx.ModelProto) else (model, b"")
    rows = json.loads(opscope("info", source, "--nodes", "--json", *flags, stdin=stdin).stdout)["nodes"]
    return {value["name"]: value for row in rows if row["graph"] == 0 for value in row["outputs"]}


def evaluate(length, sizes):
    """A length at these sizes; None if it is unknown or names another symbol."""
    try:
        return eval(length, {"__builtins__": {"min": min, "max": max}}, sizes) if isinstance(length, str) else length
    except NameError:
        return None


def verdict(value, dtype, shape, sizes):
    """Whether an inferred value is wrong, unknown, named (with lengths that a run decides) or exact."""
    if value["dtype"] not in (None, dtype):
        return "wrong"
    if value["shape"] is None:
        return "unknown"
    lengths = [evaluate(length, sizes) for length in value["shape"]]
    if len(lengths) != len(shape) or any(own not in (None, real) for own, real in zip(lengths, shape, strict=True)):
        return "wrong"
    if value["dtype"] is None or None in value["shape"]:
        return "unknown"
    return "named" if None in lengths else "exact"


def dtype_name(array):
    return "string" if array.dtype.kind in "OUS" else array.dtype.name


def parse(text, opset=21, functions=""):
    """A model from a graph in ONNX's textual syntax."""
    imports = f'"": {opset}, "com.microsoft": 1, "ai.onnx.ml": 3, "local": 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}\n{functions}")


def run(model, feeds):
    """What onnxruntime computes for every operator of the main graph, by name."""
    model = copy.copy(model)
    del model.graph.output[:]
    del model.graph.value_info[:]
    names = [name for node in model.graph.node if node.op_type != "Constant" for name in node.output if name]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    results = zip(names, session.run(names, feeds), strict=True)
    return {name: result for name, result in results if isinstance(result, np.ndarray)}


def ones(model, sizes):
    """Inputs full of ones, with the model's dimensions at these sizes."""
    feeds = {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = [evaluate(dim.dim_param or dim.dim_value, dict(sizes)) for dim in tensor.shape.dim]
        feeds[value.name] = np.ones(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return feeds


def inexact(values, reals, sizes):
    """The values that a real run does not confirm in full."""
    verdicts = {name: verdict(values[name], dtype_name(real), real.shape, sizes) for name, real in reals.items()}
    return {
        name: (found, values[name]["type"], reals[name].shape) for name, found in verdicts.items() if found != "exact"
    }
