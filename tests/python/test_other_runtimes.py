"""The files of runtimes that opscope does not read are refused by name."""

import pickle
import struct

import numpy as np
import pytest

ENGINE = b"ftrt\0\0\0\0\xe8\0\0\0" + bytes(40)
# The root's offset, the places of its fields, the root, and its lists of one operator and one tensor's name.
MNN = struct.pack("<I10H", 24, 20, 12, 0, 0, 0, 4, 0, 0, 0, 8) + struct.pack("<9I", 20, 8, 12, 1, 24, 1, 4, 4, 0)
MNN = MNN[:-4] + b"data\0\0\0\0" + struct.pack("<i", 0)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"\x1c\0\0\0ET12eh00" + bytes(40), "ExecuTorch"),
        (b"7767517\n2 2\nInput data 0 1 data\nReLU relu 1 1 data out\n", "ncnn"),
        (b"\xef\xbb\xbf7767517\r\n2 2\r\n", "ncnn"),
        (struct.pack("<3i", 7767517, 2, 2), "ncnn"),
        (b"\x0a\x0d\x08\x00\x10" + b"\xff" * 9 + b"\x01\x22\x02\x08\x00", "Paddle"),
        (b'{"base_code": {"magic": "pir", "trainable": true, "version": 1}, "program": {}}', "Paddle"),
        (b"\x02\x00v2.10" + bytes(20), "Paddle"),
        (MNN, "MNN"),
        (ENGINE, "TensorRT"),
        (b"ptrt" + ENGINE[4:], "TensorRT"),
        (struct.pack("<I", 14) + b'{"stride": 32}' + ENGINE, "TensorRT"),
        (b"program(1.0)\n[buildInfo = dict<tensor<string, []>, tensor<string, []>>({})]\n", "compiled Core ML"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_file_by_its_content(opscope, content, name):
    error, hint = opscope("info", "-", stdin=content, status=2).stderr.splitlines()
    assert name in error
    assert "formats that" not in hint


@pytest.mark.parametrize(
    ("file", "name"),
    [("inference.pdiparams", "Paddle"), ("model.ncnn.bin", "ncnn"), ("coremldata.bin", "compiled Core ML")],
)
def test_a_file_without_a_signature_and_its_folder(opscope, tmp_path, file, name):
    (tmp_path / file).write_bytes(bytes(16) + b"\x01\x02\x03")
    for model in tmp_path / file, tmp_path:
        assert name in opscope("info", model, status=2).stderr.splitlines()[0]


def test_a_model_beside_such_a_file_still_opens(opscope, fixtures, tmp_path):
    (tmp_path / "model.engine").write_bytes(ENGINE)
    (tmp_path / "source").mkdir()
    (tmp_path / "source/model.mlmodel").write_bytes((fixtures / "coreml/half.mlmodel").read_bytes())
    assert opscope.info(tmp_path)["format"] == "coreml"


@pytest.mark.parametrize("protocol", [0, 1])
def test_an_old_pickle(opscope, protocol):
    content = pickle.dumps({"w": np.ones(3)}, protocol)
    assert "protocols 2 to 5" in opscope("info", "-", stdin=content, status=2).stderr.splitlines()[0]
