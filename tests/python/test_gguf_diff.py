"""The noise of a GGUF file against another, and against the folder that llama.cpp converted it from."""

import json
from pathlib import Path

import gguf
import numpy as np
import pytest
from gguf_files import Type, llama_metadata, llama_tensors, quantized, write

CONVERSIONS = Path(__file__).parents[1] / "fixtures/conversions"
FAMILIES = sorted(path.stem for path in CONVERSIONS.glob("*.gguf"))
# What the converter leaves out.
DROPPED = {"bert": ["pooler.dense.bias", "pooler.dense.weight"], "gemma3_text": ["model.embed_tokens.weight"]}


def compared(opscope, old, new, status=1):
    return json.loads(opscope("diff", old, new, "--json", status=status).stdout)


def snr(old, new):
    old, new = old.astype(np.float64), new.astype(np.float64)
    return pytest.approx(10 * np.log10((old**2).sum() / ((new - old) ** 2).sum()))


def contents(path):
    reader = gguf.GGUFReader(path)
    scalars = {key: field for key, field in reader.fields.items() if len(field.types) == 1}
    metadata = {key: (field.contents(), field.types[0]) for key, field in scalars.items() if key[:5] != "GGUF."}
    architecture, _ = metadata.pop("general.architecture")
    return {tensor.name: np.array(tensor.data) for tensor in reader.tensors}, metadata, architecture


def real(tensor):
    return gguf.dequantize(*tensor) if isinstance(tensor, tuple) else tensor


@pytest.mark.parametrize("kinds", [(Type.F16, Type.Q4_0), (Type.Q8_0, Type.Q5_1)], ids=str)
def test_two_quantizations_differ_in_their_matrices_alone_noisiest_first(opscope, tmp_path, kinds):
    old, new = (llama_tensors(kind) for kind in kinds)
    files = [write(tmp_path / f"{i}.gguf", it, llama_metadata(), "llama") for i, it in enumerate([old, new])]
    changes = compared(opscope, *files)["changes"]
    matrices = [name for name in old if "norm" not in name]
    assert {it["subject"]: it["snr_db"] for it in changes} == {it: snr(real(old[it]), real(new[it])) for it in matrices}
    assert changes == sorted(changes, key=lambda change: change["snr_db"])


def test_one_code_in_blocks_of_the_same_type_is_found(opscope, tmp_path):
    tensors = llama_tensors(Type.Q8_0)
    old = write(tmp_path / "old.gguf", tensors, llama_metadata(), "llama")
    assert compared(opscope, old, old, status=0) == {"version": 1, "changes": [], "warnings": []}
    tensors["blk.1.ffn_up.weight"][0][-1, -1] ^= 1
    [change] = compared(opscope, old, write(tmp_path / "new.gguf", tensors, llama_metadata(), "llama"))["changes"]
    assert change["subject"] == "blk.1.ffn_up.weight" and change["message"].startswith("1 of 2048 values differ")


@pytest.mark.parametrize("family", FAMILIES)
def test_an_exact_conversion_changes_no_value(opscope, family):
    dropped = DROPPED.get(family, [])
    found = compared(opscope, CONVERSIONS / family, CONVERSIONS / f"{family}.gguf", status=int(bool(dropped)))
    assert sorted(change["subject"] for change in found["changes"]) == dropped
    [warning] = found["warnings"]
    assert "not settings" in warning
    assert not any("snr_db" in change for change in found["changes"])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_rounded_conversion_has_the_noise_of_its_rounding(opscope, tmp_path, family):
    exact, *description = contents(CONVERSIONS / f"{family}.gguf")
    halves = {name: values.astype(np.float16) for name, values in exact.items()}
    folder, model = CONVERSIONS / family, write(tmp_path / "m.gguf", halves, *description)
    forth = {it["new_name"]: it["snr_db"] for it in compared(opscope, folder, model)["changes"] if "new_name" in it}
    assert forth == {name: snr(exact[name], halves[name]) for name in exact}
    back = {it["subject"]: it["snr_db"] for it in compared(opscope, model, folder)["changes"] if "new_name" in it}
    assert back == {name: snr(halves[name], exact[name]) for name in exact}


def test_matrices_of_several_bands_and_a_head_that_was_tied(opscope, tmp_path):
    dice = np.random.default_rng(0)
    queries, table = (dice.normal(size=shape).astype(np.float32) for shape in [(3 * 64, 8192), (5, 32)])
    original = {"model.layers.0.self_attn.q_proj.weight": queries, "model.embed_tokens.weight": table}
    np.savez(tmp_path / "m.npz", **original)
    interleaved = queries.reshape(3, 2, 32, -1).swapaxes(1, 2).reshape(queries.shape)
    exact = {"blk.0.attn_q.weight": interleaved, "token_embd.weight": table, "output.weight": table}
    blocks = {name: quantized(values, Type.Q8_0) for name, values in exact.items()}
    model = write(tmp_path / "m.gguf", blocks, {"llama.attention.head_count": 3}, "llama")
    changes = compared(opscope, tmp_path / "m.npz", model)["changes"]
    assert {it["new_name"]: it["snr_db"] for it in changes} == {it: snr(exact[it], real(blocks[it])) for it in exact}


def test_experts_in_mxfp4_are_compared_by_their_values(opscope, tmp_path):
    dice, name = np.random.default_rng(0), "model.layers.0.mlp.experts.gate_up_proj"
    codes, exponents = dice.integers(0, 16, (2, 6, 3, 32), np.uint8), dice.integers(120, 128, (2, 6, 3), np.uint8)
    stored = {f"{name}_blocks": codes[..., ::2] | codes[..., 1::2] << 4, f"{name}_scales": exponents}
    np.savez(tmp_path / "m.npz", **stored)
    blocks = np.concatenate([exponents[..., None], codes[..., :16] | codes[..., 16:] << 4], axis=-1).reshape(2, 6, -1)
    halves = {f"blk.0.ffn_{half}_exps.weight": (blocks[:, i::2], Type.MXFP4) for i, half in enumerate(["gate", "up"])}
    changes = compared(opscope, tmp_path / "m.npz", write(tmp_path / "m.gguf", halves, {}, "gpt-oss"))["changes"]
    assert [change["message"] for change in changes] == [
        f"the {half} half, float4_e2m1fn → MXFP4; the values are exact" for half in ["gate", "up"]
    ]


def test_an_unknown_architecture_gets_no_figures(opscope, tmp_path):
    tensors, metadata, _ = contents(CONVERSIONS / "llama.gguf")
    found = compared(opscope, CONVERSIONS / "llama", write(tmp_path / "m.gguf", tensors, metadata, "novel"))
    assert {change["kind"] for change in found["changes"]} == {"added", "removed"}
    assert "how 'novel' is converted" in found["warnings"][0]


def test_other_shapes_and_missing_values_get_no_figures(opscope):
    changes = compared(opscope, CONVERSIONS / "qwen3", CONVERSIONS / "llama.gguf")["changes"]
    [queries] = [change for change in changes if change.get("new_name") == "blk.0.attn_q.weight"]
    assert queries["message"] == "shape [8, 8] → [12, 8]"
    found = compared(opscope, CONVERSIONS / "llama/config.json", CONVERSIONS / "llama.gguf", status=0)
    assert "were not compared" in found["warnings"][1]
