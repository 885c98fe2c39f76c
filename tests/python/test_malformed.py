"""Files of the kinds that the fuzzer has found."""

import json
import struct
import zipfile

import pytest
from torch_files import write_safetensors


@pytest.mark.parametrize("shape", [f"({1 << 62}, 8)", "[" * 5000 + "]" * 5000], ids=["overflowing", "deep"])
def test_the_values_of_an_array_count_whatever_shape_it_claims(opscope, fixtures, tmp_path, shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    with zipfile.ZipFile(run := tmp_path / "run.npz", "w") as archive:
        archive.writestr("h.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + struct.pack("<2f", 1, 3))
    assert "1 … 3, mean 2" in opscope("export", fixtures / "fuzz/chain.onnxtxt", "--values", run, "-o", "-").stdout


def test_a_length_that_no_type_can_hold_survives_graph_json(opscope, tmp_path):
    weight = {"dtype": "F32", "shape": [2**64 - 1], "data_offsets": [0, 0]}
    stored = opscope("export", write_safetensors(tmp_path / "long", {}, w=weight), "--format", "json", "-o", "-").stdout
    assert json.loads(opscope("info", "-", "--json", stdin=stored).stdout)["parameters"] == 2**64 - 1
