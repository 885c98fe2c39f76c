"""Quantization that a file states for a value, as graph JSON keeps it."""

import io
import json
import random

import jsonschema
import numpy as np
import pytest
from surface import ROOT


def tensor(dtype, data):
    return {"dtype": dtype, "shape": list(np.shape(data)), "data": np.ravel(data).tolist()}


def product(folder, name, weight, quantization=None, of_result=None):
    values = [{"name": name, "weight": weight, "quantization": quantization}, {"name": "y", "quantization": of_result}]
    values = [{key: item for key, item in value.items() if item is not None} for value in values]
    nodes = [{"op": "Dense", "inputs": ["x", name], "outputs": ["y"]}]
    path = folder / f"{name}.json"
    path.write_text(json.dumps({"version": 1, "inputs": ["x"], "outputs": ["y"], "nodes": nodes, "values": values}))
    return path


CODES = np.array([[1, 2, 3, 4], [5, 6, 7, 8]])
SCALES = tensor("float32", [0.5, 2.0])
GROUPS = {"indices": tensor("int32", [1, 0, 0, 1]), "per_row": 2}
PACKING = {"dtype": "uint4", "shape": [2, 4], "high_bits_first": True}
FORMS = {
    "axis": ({"scales": SCALES, "axis": 0, "zero_points": tensor("int8", [1, 2])}, (CODES - [[1], [2]]) * [[0.5], [2]]),
    "block": ({"scales": SCALES, "block": [2, 3], "transposed": True}, (CODES * [0.5, 0.5, 0.5, 2]).T),
    "run": ({"scales": SCALES, "run": 4, "factors": [tensor("float32", 3.0)]}, CODES * [[1.5], [6]]),
    "groups": ({"scales": tensor("float32", [1, 2, 3, 4]), "groups": GROUPS}, CODES * [[2, 1, 1, 2], [4, 3, 3, 4]]),
    "packing": ({"scales": tensor("float32", 1.0), "packing": PACKING}, CODES),
    "rounding": ({"scales": tensor("float32", 2.0), "rounded_to": "uint2"}, [[0, 2, 4, 4], [4, 6, 6, 6]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_survives_a_round_trip(opscope, tmp_path, form):
    quantization, real = FORMS[form]
    weight = tensor("uint8", [0x12, 0x34, 0x56, 0x78]) if form == "packing" else tensor("int8", CODES)
    opscope("export", product(tmp_path, "w", weight, quantization), "-o", saved := tmp_path / "saved.json")
    jsonschema.validate(json.loads(saved.read_text()), json.loads((ROOT / "docs/graph.schema.json").read_text()))
    values = np.load(io.BytesIO(opscope("weights", saved, "--dequantize", "-o", "-").stdout_bytes))
    np.testing.assert_array_equal(values, np.array(real, "f4"), strict=True)


def test_weights_of_other_names_are_paired_by_their_place(opscope, tmp_path):
    real = CODES.repeat(2, 1) * [[0.5], [2]]
    old = product(tmp_path, "kernel", tensor("float32", real * 1.01))
    new = product(tmp_path, "const_7", tensor("int8", CODES.repeat(2, 1)), {"scales": SCALES, "axis": 0})
    [change] = json.loads(opscope("diff", old, new, "--json", status=1).stdout)["changes"]
    assert (change["subject"], change["new_name"]) == ("kernel", "const_7")
    assert change["snr_db"] == pytest.approx(20 * np.log10(101), abs=0.01)


def test_an_activations_scale_is_shown_compared_and_checked(opscope, tmp_path):
    old, new, broken = (
        product(tmp_path, name, tensor("int8", CODES), of_result={"scales": tensor("float32", scale)})
        for name, scale in [("a", 0.25), ("b", 0.5), ("c", "nan")]
    )
    assert "scale 0.25" in opscope("show", old, "y").stdout
    assert "other scales" in opscope("diff", old, new, status=1).stdout
    assert "a scale of 'y' is NaN" in opscope("check", broken, status=1).stdout


def test_torchscript_keeps_its_scales(opscope, fixtures, tmp_path):
    model = fixtures / "torchscript/quantized-static-traced-torch113.pt"
    opscope("export", model, "-o", saved := tmp_path / "saved.json")
    before, after = (
        [row.get("quantization") for row in json.loads(opscope("weights", path, "--json").stdout)["weights"]]
        for path in (model, saved)
    )
    assert before == after
    assert any(form and "scale" in form for form in before)


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_keys_decodes_or_says_why_not(opscope, tmp_path, seed):
    dice = random.Random(seed)
    sizes = [0, 1, 2, 3, 4, 8, 2**63, 2**64 - 1]
    lists = [SCALES, tensor("float32", 1.0), tensor("uint8", [1, 2]), tensor("float32", []), GROUPS["indices"]]
    lists += [{"dtype": dtype, "shape": [], "bytes": data} for dtype, data in [("string", ""), ("complex32", "00" * 4)]]
    packing = {"dtype": dice.choice(["uint4", "uint8", "float32"]), "shape": dice.choices(sizes, k=dice.randrange(4))}
    options = {
        "zero_points": dice.choice(lists),
        "factors": [dice.choice(lists)],
        "codebook": "nf4",
        "rounded_to": dice.choice(["int8", "float8_e5m2", "float32"]),
        "transposed": True,
        "packing": dice.choice([packing, PACKING | {"shape": [4, 4], "packs_zero_points": True}]),
    }
    groups = {"indices": dice.choice(lists), "per_row": dice.choice(sizes)}
    grouping = [{"axis": dice.choice(sizes)}, {"block": dice.choices(sizes, k=2)}, {"run": dice.choice(sizes)}]
    quantization = {"scales": dice.choice(lists)} | dice.choice([{}, {"groups": groups}, *grouping])
    model = product(tmp_path, "w", tensor("uint8", CODES), quantization | dict(dice.sample(list(options.items()), 2)))
    real = json.loads(opscope("weights", model, "w", "--json").stdout)["weights"][0]["dequantized"]
    assert (real["unreadable"] is None) == (real["nans"] is not None)
    opscope("diff", product(tmp_path, "v", tensor("float32", CODES.T + 0.5)), model, status=1)
