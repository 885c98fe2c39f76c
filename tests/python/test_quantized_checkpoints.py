"""Packed weights in checkpoints, which only their names and their neighbours' tell."""

import io
import json
import pickle

import ml_dtypes
import numpy as np
import pytest
from quantized_models import normal


def words(*shape):
    return np.zeros(shape, "i4")


OUTPUTS, INPUTS = 32, 128
SCALES = np.ones((4, OUTPUTS), "f2")
UNDECODED = {
    "GPTQ": ({"qweight": words(16, 32), "qzeros": words(4, 4), "scales": SCALES, "g_idx": words(128)}, "uint4"),
    "GPTQ, 3 bits": ({"qweight": words(12, 32), "qzeros": words(4, 3), "scales": SCALES}, "uint3"),
    "AWQ": ({"qweight": words(128, 4), "qzeros": words(4, 4), "scales": SCALES}, "uint4"),
    "compressed-tensors": (
        {"weight_packed": words(32, 16), "weight_scale": SCALES.T, "weight_shape": np.array([32, 128])},
        "uint4",
    ),
    "NVFP4": ({"weight_packed": np.zeros((32, 64), "u1"), "weight_scale": SCALES.T}, "float4_e2m1fn"),
}


@pytest.mark.parametrize("form", UNDECODED)
def test_packed_words_count_as_their_codes_and_give_no_values(opscope, tmp_path, form):
    arrays, code = UNDECODED[form]
    np.savez(path := tmp_path / "w.npz", **{f"fc.{name}": array for name, array in arrays.items()})
    info = opscope.info(path)
    assert info["weights_by_dtype"][code]["parameters"] == OUTPUTS * INPUTS
    assert info["parameters"] - info["quantization_parameters"] == OUTPUTS * INPUTS
    real = json.loads(opscope("weights", path, "--json").stdout)["weights"][0]["dequantized"]
    assert (real["shape"], real["max"], bool(real["unreadable"])) == ([OUTPUTS, INPUTS], None, True)
    opscope("check", path)


def dequantized(opscope, arrays, name):
    done = opscope("weights", "-", name, "--dequantize", "-o", "-", stdin=pickle.dumps(arrays))
    return np.load(io.BytesIO(done.stdout_bytes))


def test_blocks_of_8_bit_floats(opscope):
    codes, scales = normal(130, 300).astype(ml_dtypes.float8_e4m3fn), normal(2, 3)
    real = codes.astype("f4") * scales.repeat(128, 0).repeat(128, 1)[:130, :300]
    found = dequantized(opscope, {"fc.weight": codes, "fc.weight_scale_inv": scales}, "fc.weight")
    np.testing.assert_allclose(found, real, rtol=1e-6)


def test_names_alone_make_nothing_quantized(opscope):
    arrays = {"a_blocks": normal(2, 16), "a_scales": normal(2), "b": normal(4, 4), "b_scale_inv": normal(1)}
    info = json.loads(opscope("info", "-", "--json", stdin=pickle.dumps(arrays)).stdout)
    assert (info["parameters"], info["quantization_parameters"]) == (32 + 2 + 16 + 1, 0)


def test_diff_pairs_pytorchs_packed_weights_with_the_float_ones(opscope, tmp_path):
    real = {name: normal(4, 5) + shift for shift, name in enumerate(["fc.weight", "rnn.weight_ih_l0_reverse"])}
    real["fc.bias"] = normal(4)
    packed = {
        "fc._packed_params._packed_params": (real["fc.weight"].astype("f2"), real["fc.bias"]),
        "rnn._all_weight_values.1.param.0.4.0.0.0": real["rnn.weight_ih_l0_reverse"].astype("f2"),
    }
    (tmp_path / "float.pkl").write_bytes(pickle.dumps(real))
    done = opscope("diff", tmp_path / "float.pkl", "-", "--json", stdin=pickle.dumps(packed), status=1)
    found = {(it["subject"], it["module"], it["snr_db"] > 60) for it in json.loads(done.stdout)["changes"]}
    assert found == {("fc.weight", "fc", True), ("rnn.weight_ih_l0_reverse", "rnn", True)}
