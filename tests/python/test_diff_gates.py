"""What counts as a change: tolerances, names, baselines, and one network in two formats."""

import hashlib
import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

RANDOM = np.random.default_rng(0)
WEIGHT = RANDOM.normal(size=(24, 24)).astype(np.float32)
TEXT = "(float[2, 24] x, float[2, 24] z) => (y, p) { p = MatMul(x, w)  s = Sub(p, z)  y = Reshape(s, to) }"


def save(path, text=TEXT, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> net {text}')
    given = weights if "x, w" not in text else {"w": WEIGHT, "to": [4, 12], **weights}
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(array), name) for name, array in given.items())
    onnx.save(model, path)
    return path


@pytest.fixture
def old(tmp_path):
    return save(tmp_path / "old.onnx")


@pytest.fixture
def changes(opscope):
    def listed(old, new, *flags, count):
        found = json.loads(opscope("diff", old, new, "--json", *flags, status=int(count > 0)).stdout)["changes"]
        assert len(found) == count, found
        return {change["subject"]: change["message"] for change in found}

    return listed


def test_a_tolerance_passes_noise_and_nothing_else(changes, old, tmp_path):
    new = save(tmp_path / "new.onnx", w=WEIGHT * np.float32(1.001))
    changes(old, new, "--tolerance=59", count=0)
    assert "SNR 60.0 dB" in changes(old, new, "--tolerance=61", count=1)["w"]
    broken = WEIGHT * np.float32(1.001)
    broken[0, 0] = np.nan
    changes(old, save(new, w=broken), "--tolerance=10", count=1)
    assert changes(old, save(new, to=[3, 16]), "--tolerance=1", count=1)["to"] == "[4, 12] → [3, 16]"


def test_a_tolerance_that_is_no_ratio(opscope, old):
    assert "decibels" in opscope("diff", old, old, "--tolerance=1e-5", status=2).stderr


def test_without_weights_types_and_settings_still_count(changes, old, tmp_path):
    new = tmp_path / "new.onnx"
    changes(old, save(new, w=-WEIGHT), "--no-weights", count=0)
    assert changes(old, save(new, w=-WEIGHT.astype(np.float16)), "--no-weights", count=1)["w"] == "float32 → float16"
    changes(old, save(new, to=[3, 16]), "--no-weights", count=1)


def test_strict_names(changes, old, tmp_path):
    new = save(tmp_path / "new.onnx", TEXT.replace("(y, p)", "(p, y)").replace(" z", " other"))
    changes(old, new, count=0)
    assert changes(old, new, "--strict-names", count=3) == {
        "z": "input is now called other",
        "y": "output 0 is now output 1",
        "p": "output 1 is now output 0",
    }


def test_a_baseline_notices_one_changed_number(opscope, changes, old, tmp_path):
    baseline, nudged = tmp_path / "baseline.json", WEIGHT.copy()
    opscope("export", old, "-o", baseline, "--checksums")
    assert hashlib.sha256(WEIGHT.tobytes()).hexdigest() in baseline.read_text()
    assert baseline.stat().st_size < WEIGHT.nbytes
    assert not opscope("diff", baseline, old, "--strict-names").stderr
    nudged[-1, -1] = np.nextafter(nudged[-1, -1], 9)
    new = save(tmp_path / "new.onnx", w=nudged)
    assert changes(baseline, new, count=1) == changes(new, baseline, count=1) == {"w": "other values, by its checksum"}
    changes(baseline, new, "--no-weights", count=0)


@pytest.mark.parametrize(
    "name",
    [
        "onnx/resnet-qdq-int8.onnx",
        "tflite/resnet-int8.tflite",
        "torchscript/resnet-traced-torch28.pt",
        "keras/unet.keras",
    ],
)
def test_a_model_equals_its_baseline(opscope, fixtures, tmp_path, name):
    opscope("export", fixtures / name, "-o", tmp_path / "baseline.json", "--checksums")
    assert not opscope("diff", tmp_path / "baseline.json", fixtures / name, "--strict-names").stderr


def test_no_baseline_without_the_weights(opscope, fixtures, tmp_path):
    model = fixtures / "onnx/resnet50-noweights.onnx.gz"
    assert "checksum of" in opscope("export", model, "-o", tmp_path / "b.json", "--checksums", status=2).stderr


def test_keras_against_its_quantized_tflite(opscope, fixtures, tmp_path):
    models = fixtures / "keras/unet.keras", fixtures / "tflite/unet-int8.tflite"
    found = json.loads(opscope("diff", *models, "--json", status=1).stdout)["changes"]
    weights = [change for change in found if change["what"] == "weight"]
    assert {change["kind"] for change in found} == {"changed"}
    assert len(weights) > 8
    assert all(change["snr_db"] > 35 for change in weights)
    opscope("diff", *models, "-o", tmp_path / "changes.svg", status=1)
