"""Core ML's models, against what coremltools says of them. scripts/make_coreml_fixtures.py writes both."""

import json
import random
import shutil
import subprocess
import zipfile

import numpy as np
import pytest

PROGRAMS = ["affine", "old_palette", "old_sparse", "blocks", "palettes", "scaled_palette", "quantized_palette"]
PROGRAMS += ["sparse", "sparse_blocks", "sparse_palette"]
COMPRESSED = [f"{name}.mlpackage.zip" for name in PROGRAMS]
COMPRESSED += [f"{name}.mlmodel" for name in ("half", "linear8", "linear5", "table3")]
INNER = "Data/com.apple.CoreML"


@pytest.fixture
def models(fixtures):
    return fixtures / "coreml"


@pytest.fixture
def package(models, tmp_path):
    zipfile.ZipFile(models / "blocks.mlpackage.zip").extractall(tmp_path)
    return tmp_path / "blocks.mlpackage"


def shapes(values):
    return {value["name"]: value["shape"] for value in values}


@pytest.mark.parametrize("name", ["layers.mlmodel", "operations.mlpackage.zip"])
def test_flexible_shapes_give_those_of_each_size(opscope, models, name):
    for size, wanted in json.loads((models / "shapes.json").read_text()).items():
        height, width = size.split("x")
        found = shapes(opscope.info(models / name, f"--dim=x_dim2={height}", f"--dim=x_dim3={width}")["outputs"])
        assert len(found) >= 45
        assert found == {output: wanted[output] for output in found}
    assert "[1, 4, 8 to 64, 8 to 64]" in opscope("show", models / name, "x").stdout


@pytest.mark.parametrize("name", COMPRESSED)
def test_compressed_weights_are_counted_and_decoded(opscope, models, tmp_path, name):
    info = opscope.info(models / name)
    assert (info["parameters"], info["macs"]) == (16 * 36 + 24 * 16 + 24, 9 * 16 * 36 + 24 * 16)
    opscope("weights", models / name, "--dequantize", "-o", tmp_path / "ours.npz")
    ours, theirs = np.load(tmp_path / "ours.npz"), np.load(models / "weights.npz")
    for layer in "conv", "linear":
        wanted = theirs[f"{name}/{layer}"]
        [found] = [ours[key] for key in ours if key.startswith(layer) and ours[key].shape == wanted.shape]
        np.testing.assert_allclose(found, wanted, rtol=2e-3, atol=1e-6)
    opscope("check", models / name)


def test_a_palette_of_vectors(opscope, models, tmp_path):
    model = models / "vectors.mlpackage.zip"
    assert opscope.info(model)["parameters"] == 24 * 16 + 24
    opscope("weights", model, "constexpr*", "--dequantize", "-o", tmp_path / "ours.npy")
    assert np.array_equal(np.load(tmp_path / "ours.npy"), np.load(models / "weights.npz")[f"{model.name}/linear"])
    assert "6 palettes of 4 vectors of 2" in opscope("weights", model, "constexpr*").stdout


@pytest.mark.parametrize(
    "name",
    [
        "layers.mlmodel",
        "operations.mlpackage.zip",
        "pipeline.mlmodel",
        "linear5.mlmodel",
        "vectors.mlpackage.zip",
        "sparse_palette.mlpackage.zip",
    ],
)
def test_graph_json_keeps_shapes_and_costs(opscope, models, tmp_path, name):
    opscope("export", models / name, "-o", tmp_path / "saved.json")
    before, after = opscope.info(models / name), opscope.info(tmp_path / "saved.json")
    for key in "outputs", "macs", "parameters", "ops_total":
        assert before[key] == after[key]


def test_an_older_classifier(opscope, models):
    info = opscope.info(models / "classifier.mlmodel")
    assert shapes(info["inputs"]) == {"image": [1, 3, 8, 6]}
    assert [output["type"] for output in info["outputs"]] == ["map<string, float64>", "string"]
    assert (info["parameters"], info["macs"]) == (108 + 4 + 16 + 147, 48 * 108 + 144)
    assert "scale 0.5, red bias -1" in opscope("show", models / "classifier.mlmodel", "image").stdout
    assert "owl" in opscope("show", models / "classifier.mlmodel", "neuralNetworkClassifier").stdout


def test_a_pipeline_with_a_sequence_a_loop_and_another_kind_of_model(opscope, models):
    done = opscope("info", models / "pipeline.mlmodel")
    assert done.stderr.count("warning") == 1
    assert "only the interface of the glmRegressor" in done.stderr
    assert f"at least {4 * 9 + 7 * 16}" in done.stdout


def test_functions_are_entries(opscope, models):
    model = models / "functions.mlpackage.zip"
    default, other = opscope.info(model), opscope.info(model, "--entry", "classify")
    assert (default["entries"], default["entry"]) == (["remember", "classify"], "remember")
    assert shapes(default["inputs"]) == {"x": [1, 8], "total": [1, 3]}
    assert "write_state" in opscope("export", model, "-o", "-").stdout
    assert other["ops"]["classify"] == 1
    assert "[1, 2, 8], [1, 6, 8]" in opscope("show", model, "x", "--entry", "classify").stdout


def test_a_package_opens_in_every_form(opscope, models, package):
    forms = [models / "blocks.mlpackage.zip", package, package / INNER / "model.mlmodel", package.parent]
    assert len({opscope("weights", form, "--json").stdout for form in forms}) == 1


def test_a_package_without_its_weights(opscope, package):
    whole = opscope.info(package)
    shutil.rmtree(package / INNER / "weights")
    done = opscope("info", package, "--json")
    assert done.stderr.count("weights/weight.bin") == 1
    assert [json.loads(done.stdout)[key] for key in ("macs", "parameters")] == [whole["macs"], whole["parameters"]]


def test_damage_is_named(opscope, package):
    weights, specification = package / INNER / "weights/weight.bin", package / INNER / "model.mlmodel"
    assert "weight file of a Core ML model" in opscope("info", weights, status=2).stderr
    weights.write_bytes(weights.read_bytes()[:200])
    assert "truncated" in opscope("check", package, status=1).stdout
    specification.write_bytes(specification.read_bytes()[:-9])
    assert "Core ML model is truncated" in opscope("info", package, status=2).stderr
    (package / "Manifest.json").write_text("{}")
    assert "names no model" in opscope("info", package, status=2).stderr


def test_a_weight_file_outside_the_package_is_not_read(opscope, package):
    specification = package / INNER / "model.mlmodel"
    shutil.move(package / INNER / "weights/weight.bin", package.parent / "other.bin")
    specification.write_bytes(specification.read_bytes().replace(b"weights/weight.bin", b"../../../other.bin"))
    assert "outside" in opscope("info", package).stderr


def test_changed_bytes_never_crash(opscope, models):
    dice = random.Random(1)
    for name in "classifier.mlmodel", "pipeline.mlmodel", "linear5.mlmodel":
        for _ in range(25):
            content = bytearray((models / name).read_bytes())
            content[dice.randrange(min(len(content), 600))] = dice.randrange(256)
            done = subprocess.run([opscope, "check", "-"], input=content, capture_output=True, timeout=20, check=False)
            assert done.returncode in {0, 1, 2}
            assert b"panicked" not in done.stderr
