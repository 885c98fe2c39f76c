"""The models of frameworks that opscope does not read are refused by name."""

import pickle
import zipfile

import numpy as np
import pytest


def field(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def graph_def(*more):
    dtype = field(5, field(1, b"dtype") + field(2, b"\x30\x01"))
    return field(1, field(1, b"x") + field(2, b"Placeholder") + b"".join(more) + dtype)


SAVED_MODEL = b"\x08\x01" + field(2, field(1, field(4, b"serve")) + field(2, graph_def()))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (SAVED_MODEL, "SavedModel"),
        (graph_def(), "GraphDef"),
        (graph_def(field(4, b"/device:CPU:0")), "GraphDef"),
        (b'node {\n  name: "x"\n  op: "Placeholder"\n}\n', "GraphDef"),
        *[(pickle.dumps({"w": np.ones(3)}, protocol), "protocols 2 to 5") for protocol in (0, 1)],
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_file(opscope, content, name):
    assert name in opscope("info", "-", stdin=content, status=2).stderr.splitlines()[0]


@pytest.mark.parametrize(
    ("members", "name"),
    [
        ({"saved_model.pb": SAVED_MODEL, "fingerprint.pb": b"\x08\x01\x10\x01\x20\x01"}, "SavedModel"),
    ],
)
def test_a_folder_or_archive(opscope, fixtures, tmp_path, members, name):
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        for path, content in members.items():
            archive.writestr(path, content)
        archive.extractall(tmp_path / "model")
    for model in "model", "model.zip":
        assert name in opscope("info", model, status=2, cwd=tmp_path).stderr.splitlines()[0]
    (tmp_path / "model/converted.tflite").write_bytes((fixtures / "tflite/recurrent.tflite").read_bytes())
    assert opscope.info(tmp_path / "model")["format"] == "tflite"
