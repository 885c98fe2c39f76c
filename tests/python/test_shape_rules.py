"""Shape rules against ONNX's own operator test cases: no inferred type may be wrong."""

import collections
import copy
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from shape_checks import dtype_name, inferred_values, verdict


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def as_array(data):
    if isinstance(data, onnx.TensorProto):
        return numpy_helper.to_array(data)
    return np.asarray(data) if isinstance(data, np.ndarray | np.generic) else None


def as_declared(graph, inputs):
    return {}


def with_constant_inputs(graph, inputs):
    for value, data in zip(list(graph.input), inputs, strict=False):
        if value.type.HasField("tensor_type") and as_array(data) is not None:
            tensor = copy.copy(data) if isinstance(data, onnx.TensorProto) else numpy_helper.from_array(as_array(data))
            tensor.name = value.name
            graph.initializer.append(tensor)
            graph.input.remove(value)
    return {}


def with_symbolic_dimensions(graph, inputs):
    """The first input and all matrices get a symbol for each length; the other inputs become constants."""
    sizes, symbolic = {}, []
    for position, value in enumerate(graph.input):
        dims = value.type.tensor_type.shape.dim
        symbolic.append(len(dims) > (position > 0))
        for dim in dims if symbolic[-1] else []:
            if dim.dim_value > 0:
                name = f"d{len(sizes)}"
                sizes[name], dim.dim_param = dim.dim_value, name
    with_constant_inputs(
        graph,
        [None if free else data for free, data in zip(symbolic, inputs, strict=False)],
    )
    return sizes


@pytest.mark.parametrize(
    ("prepare", "least_exact"),
    [
        (as_declared, 0.85),
        (with_constant_inputs, 0.97),
        (with_symbolic_dimensions, 0.95),
    ],
)
def test_no_rule_contradicts_the_standard(opscope, cases, prepare, least_exact):
    verdicts = collections.defaultdict(list)
    for case in cases:
        model, (inputs, outputs) = copy.copy(case.model), case.data_sets[0]
        sizes = prepare(model.graph, inputs)
        del model.graph.value_info[:]
        for output in model.graph.output:
            output.ClearField("type")
        values = inferred_values(opscope, model)
        for output, real in zip(model.graph.output, map(as_array, outputs), strict=False):
            if real is not None and (value := values.get(output.name)):
                found = f"{case.name}: {value['type']} for {real.dtype}{list(real.shape)} {value.get('stopped_at', '')}"
                verdicts[verdict(value, dtype_name(real), real.shape, sizes)].append(found)
    assert verdicts["wrong"] == []
    assert [found for found in verdicts["unknown"] if "the operator is unknown" in found] == []
    # The rest have symbols for lengths that only a run decides, as after Unique or NonMaxSuppression.
    assert len(verdicts["unknown"]) <= 0.01 * sum(map(len, verdicts.values())), verdicts["unknown"][:20]
    assert len(verdicts["exact"]) >= least_exact * sum(map(len, verdicts.values())), verdicts["unknown"][:20]
