"""Weights in blocks, against what onnxruntime's kernels make of them: a product with the identity gives them back."""

import json

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from onnxruntime.quantization import QuantFormat
from onnxruntime.quantization import matmul_nbits_quantizer as nbits
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from quantized_models import MICROSOFT, Pair, graph_of, normal, run


@pytest.fixture
def pair(opscope, tmp_path):
    return Pair(opscope, tmp_path)


def product(rows, columns, leading=()):
    inputs = {"x": np.eye(rows, dtype="f4").reshape(*leading, rows, rows)}
    weight = normal(rows, columns).reshape(*leading, rows, columns)
    return graph_of([make_node("MatMul", ["x", "w"], ["y"])], inputs, {"w": weight}), inputs


def lookup(rows, columns):
    inputs = {"x": np.arange(rows)}
    return graph_of([make_node("Gather", ["w", "x"], ["y"])], inputs, {"w": normal(rows, columns)}), inputs


def check(pair, model, inputs, quantizer):
    pair.save(model)
    quantizer = quantizer(onnx.load(pair.old))
    quantizer.process()
    new = getattr(quantizer.model, "model", quantizer.model)
    pair.save(model, new)
    [real] = run(new, inputs)
    pair.assert_decodes({"w": real})
    info = pair.opscope.info(pair.new)
    assert info["parameters"] - info["quantization_parameters"] == real.size


def by_default(**options):
    return lambda model: nbits.MatMulNBitsQuantizer(model, **options)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("rows", "columns", "block"), [(64, 64, 32), (75, 9, 16), (20, 7, 128)])
def test_n_bits(pair, bits, symmetric, rows, columns, block):
    check(pair, *product(rows, columns), by_default(bits=bits, is_symmetric=symmetric, block_size=block))


def test_a_matrix_with_leading_axes(pair):
    check(pair, *product(32, 8, (1,)), by_default(block_size=16))


def test_a_matrix_of_several_tiles_and_pieces(pair):
    check(pair, *product(1100, 1030), by_default(block_size=64))


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("by_channel", [False, True])
@pytest.mark.parametrize("shape", [(64, 64), (32, 10)], ids=str)
def test_n_bits_as_qdq(pair, symmetric, by_channel, shape):
    options = {"is_symmetric": symmetric, "channel_wised_quantize": by_channel, "quant_format": QuantFormat.QDQ}
    check(pair, *product(*shape), by_default(block_size=16, **options))
    assert not [change for change in pair.diff()["changes"] if change["kind"] != "changed"]


@pytest.mark.parametrize("config", [nbits.RTNWeightOnlyQuantConfig, nbits.KQuantWeightOnlyQuantConfig])
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
def test_neural_compressor(pair, config, symmetric, bits):
    algorithm = config(customized_weight_config={"MatMul_0": {"bits": bits}})
    check(pair, *product(128, 10), by_default(block_size=32, is_symmetric=symmetric, algo_config=algorithm))


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_table(pair, symmetric, axis):
    options = {"op_types_to_quantize": ("Gather",), "quant_axes": (("Gather", axis),), "is_symmetric": symmetric}
    check(pair, *lookup(37, 41), by_default(block_size=16, **options))


@pytest.mark.parametrize("codebook", [MatMulBnb4Quantizer.FP4, MatMulBnb4Quantizer.NF4])
@pytest.mark.parametrize(("rows", "columns", "block"), [(64, 64, 64), (35, 9, 16)])
def test_bitsandbytes(pair, codebook, rows, columns, block):
    check(pair, *product(rows, columns), lambda model: MatMulBnb4Quantizer(model, codebook, block))


def random_bytes(*shape):
    return np.random.default_rng(shape).integers(256, size=shape, dtype="u1")


def by_hand(pair, original, node, stored, real=None):
    model, inputs = original
    new = graph_of([node], inputs, stored)
    real = run(new, inputs)[0] if real is None else real
    # Random codes have nothing to do with the float weight, so it is made to fit them.
    model.graph.initializer[0].raw_data = (real * 1.01).astype("f4").tobytes()
    pair.save(model, new)
    return real


@pytest.mark.parametrize("zeros", [random_bytes(6, 2), normal(6, 3) * 40], ids=["packed", "float"])
def test_indexed_groups(pair, zeros):
    groups = np.random.default_rng(0).permutation(48).astype("i4") // 16
    stored = {"q": random_bytes(6, 3, 8), "s": normal(6, 3), "z": zeros, "g": groups}
    node = make_node("MatMulNBits", ["x", *stored], ["y"], K=48, N=6, bits=4, block_size=16, domain=MICROSOFT)
    real = None
    if zeros.dtype == "u1":
        # Beside g_idx, onnxruntime 1.32's CPU kernel ignores packed zero points, against its documentation.
        codes = unpacked(stored["q"].reshape(6, -1), 4)
        real = ((codes - unpacked(zeros, 4)[:, groups]) * stored["s"][:, groups]).T
    pair.assert_decodes({"w": by_hand(pair, product(48, 6), node, stored, real)})


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_a_table_in_bytes(pair, bits, has_zeros):
    stored = {"q": random_bytes(5, 6 * bits), "s": normal(5, 3)}
    stored |= {"z": random_bytes(5, -(-3 * bits // 8))} if has_zeros else {}
    inputs = ["q", "x", *list(stored)[1:]]
    node = make_node("GatherBlockQuantized", inputs, ["y"], bits=bits, block_size=16, domain=MICROSOFT)
    pair.assert_decodes({"w": by_hand(pair, lookup(5, 48), node, stored)})


def unpacked(array, bits):
    fields = np.unpackbits(array, axis=-1, bitorder="little")
    fields = fields[..., : fields.shape[-1] // bits * bits]
    return fields.reshape(*array.shape[:-1], -1, bits) @ (1 << np.arange(bits))


def test_block_scaled_floats(pair):
    codes, scales = normal(6, 32).astype(ml_dtypes.float8_e4m3fn), normal(6, 2)
    node = make_node("MatMulBlockQuantizedFp8Weight", ["x", "q", "s"], ["y"], block_size=16, domain=MICROSOFT)
    real = (codes.astype("f4") * scales.repeat(16, 1)).T
    by_hand(pair, product(32, 6), node, {"q": codes, "s": scales}, real)
    np.testing.assert_allclose(pair.dequantized("q"), real, rtol=1e-6)

    stored = {"q": random_bytes(6, 16), "s": random_bytes(6, 2) % 100, "t": np.float32(0.25)}
    node = make_node("MatMulBlockQuantizedFp4Weight", ["x", *stored], ["y"], domain=MICROSOFT)
    codes = unpacked(stored["q"], 4).astype("u1").view(ml_dtypes.float4_e2m1fn).astype("f4")
    real = (codes * stored["s"].view(ml_dtypes.float8_e4m3fn).astype("f4").repeat(16, 1) * 0.25).T
    by_hand(pair, product(32, 6), node, stored, real)
    np.testing.assert_allclose(pair.dequantized("q"), real, rtol=1e-6)


def experts(bits, block, has_zeros, **attributes):
    """A QMoE, and the MoE with the values that the operator's documentation gives its weights."""
    inputs, stored, real = {"x": normal(3, 64), "p": normal(3, 2)}, {}, {}
    for layer, outputs in ("1", 128), ("2", 64):
        groups = (2, outputs, 64 // block) if block else (2, outputs)
        codes, scales = random_bytes(2, outputs, 8 * bits), np.abs(normal(*groups)) / 2**bits
        packed_zeros = random_bytes(*groups[:-1], -(-groups[-1] * bits // 8))
        zeros = unpacked(packed_zeros, bits)[..., : groups[-1]] if has_zeros else np.full(groups, 1 << (bits - 1))
        spread = [part.reshape(2, outputs, -1).repeat(block or 64, 2) for part in (zeros, scales)]
        real[f"w{layer}"] = ((unpacked(codes, bits) - spread[0]) * spread[1]).astype("f4")
        stored |= {f"q{layer}": codes, f"s{layer}": scales} | ({f"z{layer}": packed_zeros} if has_zeros else {})
    common = {
        "activation_type": "swiglu",
        "swiglu_fusion": 1,
        "k": 1,
        "normalize_routing_weights": 1,
        "domain": MICROSOFT,
    }
    plain = make_node("MoE", ["x", "p", "w1", "", "w2"], ["y"], **common)
    operands = ["x", "p", "q1", "s1", "", "q2", "s2"] + (["", "", "", "", "z1", "z2"] if has_zeros else [])
    node = make_node("QMoE", operands, ["y"], expert_weight_bits=bits, block_size=block, **common, **attributes)
    old = graph_of([plain], inputs, {name: weight * 1.01 for name, weight in real.items()})
    return old, graph_of([node], inputs, stored), real, (graph_of([plain], inputs, real), inputs)


@pytest.mark.parametrize(("bits", "block"), [(4, None), (8, None), (2, 32), (3, 32), (4, 32), (8, 32)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_experts(pair, bits, block, has_zeros):
    old, new, real, (exact, inputs) = experts(bits, block, has_zeros, weights_prepacked=0)
    pair.save(old, new)
    pair.assert_decodes(real)
    if bits == 4:
        np.testing.assert_allclose(run(new, inputs)[0], run(exact, inputs)[0], rtol=1e-3, atol=1e-6)


def test_weights_in_a_kernels_own_layout_are_counted_and_not_decoded(pair):
    pair.save(*experts(4, 32, False)[:2])
    pair.assert_no_figure("w1", "depends on the execution provider")
    stored = {"q": random_bytes(6, 3, 8), "s": normal(6, 3)}
    sizes = {"K": 48, "N": 6, "block_size": 16, "weight_prepacked": 1}
    model, inputs = product(48, 6)
    pair.save(
        model, graph_of([make_node("MatMulNBits", ["x", *stored], ["y"], domain=MICROSOFT, **sizes)], inputs, stored)
    )
    pair.assert_no_figure("w", "one execution provider")
    assert pair.opscope.info(pair.new)["parameters"] == 48 * 6 + 6 * 3


def test_a_packed_weight_keeps_its_meaning_in_graph_json(pair):
    check(pair, *product(16, 8), by_default(block_size=16))
    pair.opscope("export", pair.new, "-o", saved := pair.new.with_suffix(".json"))
    before, after = (json.loads(pair.opscope("weights", path, "--json").stdout) for path in (pair.new, saved))
    assert before == after
    assert before["weights"][0]["dequantized"]["shape"] == [16, 8]
