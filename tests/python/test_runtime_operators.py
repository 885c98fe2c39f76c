"""The rules for onnxruntime's own operators and QONNX's: shapes against a run, costs against the schemas."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from runtime_cases import CASES, HEADS, STEP, case, f32, i32, u8
from shape_checks import dtype_name, inferred_values, ones, parse, run, verdict

# They need a whole decoder, a sparse input, a blob in a layout of their own, or a cache that is bound in place.
NOT_RUN = {
    *("BeamSearch", "GreedySearch", "Sampling", "WhisperBeamSearch"),
    *("SparseToDenseMatMul", "GatherPacked", "MatMulFpQ4", "SparseAttention"),
}


def single(domain, name, inputs, outputs, attributes):
    names = ["" if given is None else f"in{slot}" for slot, given in enumerate(inputs)]
    given = list(zip(names, inputs, strict=True))
    free = [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, it) for n, it in given if isinstance(it, tuple)]
    weights = [numpy_helper.from_array(it, n) for n, it in given if isinstance(it, np.ndarray)]
    node = helper.make_node(name, names, [f"out{slot}" for slot in range(outputs)], domain=domain, **attributes)
    graph = helper.make_graph([node], "g", free, [onnx.ValueInfoProto(name=it) for it in node.output], weights)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(domain, 1)] if domain else [helper.make_opsetid("", 9)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def summary(opscope, model):
    return json.loads(opscope("info", "-", "--json", stdin=model.SerializeToString()).stdout)


@pytest.mark.parametrize("entry", CASES, ids=[f"{entry[0]} {entry[1]}" for entry in CASES])
def test_rule_against_a_run(opscope, entry):
    domain, name, inputs, outputs, macs, attributes = entry
    model = single(domain, name, inputs, outputs, attributes)
    values = inferred_values(opscope, model)
    for output, real in run(model, ones(model, {})).items():
        found = verdict(values[output], dtype_name(real), real.shape, {})
        assert found in ("exact", "named"), (values[output], real.dtype, real.shape)
    assert summary(opscope, model)["macs"] == macs


def test_every_operator_with_a_cpu_kernel_has_a_case():
    kernels = [kernel for kernel in runtime.get_all_opkernel_def() if kernel.provider == "CPUExecutionProvider"]
    theirs = {(kernel.domain, kernel.op_name) for kernel in kernels if kernel.domain.startswith("com.microsoft")}
    assert {name for domain, name in theirs - {entry[:2] for entry in CASES}} == NOT_RUN


FLOAT8 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.FLOAT8E4M3FN)
EXPERTS = {"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1, "macs": 5 * 2 * (128 * 32 + 32 * 64)}
ROUTED = [(5, 32), (5, 4)]
UP, DOWN = f32(4, 128, 32).astype(FLOAT8), f32(4, 32, 64).astype(FLOAT8)
MIXED = {"fc2_expert_weight_bits": 8, **EXPERTS}


@pytest.mark.parametrize(
    ("entry", "shape"),
    [
        (case("QMoE", *ROUTED, u8(4, 128, 12), None, None, u8(4, 32, 24), expert_weight_bits=3, **EXPERTS), [5, 32]),
        (case("QMoE", *ROUTED, u8(4, 128, 16), None, None, u8(4, 32, 64), **MIXED), [5, 32]),
        (case("QMoE", *ROUTED, UP, None, None, DOWN, **EXPERTS), [5, 32]),
        (case("MoEPacked", *ROUTED, u8(4, 64, 18), u8(4, 64, 18), u8(4, 32, 36), k=2, macs=EXPERTS["macs"]), [5, 32]),
        (case("MatMulPacked", (5, 32), u8(6, 18), K=32, N=6, macs=960), [5, 6]),
        (case("MatMulFpQ4", (5, 32), u8(120), np.array([32, 6]), macs=960), [5, 6]),
        (case("MatMulBlockQuantizedFp4Weight", (5, 32), u8(6, 16), macs=960), [5, 6]),
        (case("MatMulNBitsMlp", (5, 32), K=32, N=6, macs=1920), [5, 6]),
        (case("MatMulNBitsQkv", (5, 32), outputs=3, K=32, Nq=6, Nkv=3, macs=1920), [5, 6]),
        (case("GatherPacked", u8(9, 18), np.array([[1, 2]]), K=32), [1, 2, 32]),
        (case("SparseAttention", *STEP, None, None, i32(6), macs=6 * 128, **HEADS), [1, 1, 64]),
        (case("BeamSearch", np.ones((2, 3), np.int32), *i32([[20], [1], [4], [3]]), macs=None), [2, 3, 20]),
    ],
)  # fmt: skip
def test_rule_against_its_schema(opscope, entry, shape):
    name, inputs, outputs, macs, attributes = entry
    found = summary(opscope, single("com.microsoft", name, inputs, outputs, attributes))
    assert (found["outputs"][0]["shape"], found["macs"]) == (shape, macs)


def test_a_model_optimized_for_this_processor_keeps_its_cost(opscope, tmp_path):
    model = parse(
        """g (float[1, 3, 8, 8] x) => (float[1, 32, 1, 1] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, first)  b = Relu(a)  c = Conv(b, second)  y = GlobalAveragePool(c)
    }"""
    )
    for name, weight in {"first": f32(16, 3, 3, 3), "second": f32(32, 16, 3, 3)}.items():
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimized.onnx"), 4
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    assert opscope.info(tmp_path / "optimized.onnx")["macs"] == summary(opscope, model)["macs"] == 193_536


PATCHES = {"kernel_size": [3, 2], "stride": [2, 1], "pad_amount": [1, 0, 1, 0]}
QONNX = [
    ("general", case("Quant", (1, 3, 8, 8), f32(), f32(), f32() * 0 + 4, signed=1, narrow=0), [1, 3, 8, 8]),
    ("general", case("BipolarQuant", (2, 5), f32()), [2, 5]),
    ("general", case("MultiThreshold", (1, 3, 4, 4), f32(3, 7)), [1, 3, 4, 4]),
    ("general", case("XnorPopcountMatMul", (2, 5), f32(5, 3), macs=30), [2, 3]),
    ("general", case("QuantAvgPool2d", (1, 8, 6, 3), kernel=2, stride=2, data_layout="NHWC"), [1, 4, 3, 3]),
    ("general", case("MaxPoolNHWC", (1, 8, 6, 3), kernel_shape=[2, 2], strides=[2, 2]), [1, 4, 3, 3]),
    ("general", case("Im2Col", (1, 8, 6, 3), **PATCHES), [1, 4, 5, 18]),
    ("channels_last", case("Conv", (1, 8, 6, 3), f32(4, 3, 2, 3), macs=120 * 18), [1, 6, 5, 4]),
]  # fmt: skip


@pytest.mark.parametrize(("domain", "entry", "shape"), QONNX)
def test_qonnx(opscope, domain, entry, shape):
    name, inputs, outputs, macs, attributes = entry
    inputs = [it if isinstance(it, tuple) else np.asarray(it, np.float32) for it in inputs]
    found = summary(opscope, single(f"qonnx.custom_op.{domain}", name, inputs, outputs, attributes))
    assert (found["outputs"][0]["shape"], found["macs"]) == (shape, macs)
