"""Files of the kinds that the fuzzer has found."""

import struct
import zipfile

import pytest


@pytest.mark.parametrize("shape", [f"({1 << 62}, 8)", "[" * 5000 + "]" * 5000], ids=["overflowing", "deep"])
def test_the_values_of_an_array_count_whatever_shape_it_claims(opscope, fixtures, tmp_path, shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    with zipfile.ZipFile(run := tmp_path / "run.npz", "w") as archive:
        archive.writestr("h.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + struct.pack("<2f", 1, 3))
    assert "1 … 3, mean 2" in opscope("export", fixtures / "fuzz/chain.onnxtxt", "--values", run, "-o", "-").stdout
