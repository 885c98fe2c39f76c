"""Comparing inferred shapes with real ones."""

import json

import onnx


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
