"""HDF5 files that h5py writes to go past a limit."""

import h5py
from strain import within


def test_too_many_objects_are_refused(opscope, tmp_path):
    with h5py.File(path := tmp_path / "model.weights.h5", "w") as file:
        first = file.create_group("layers/0")
        array = first.create_dataset("0", data=[1.0])
        for index in range(1, 1000):
            first[str(index)] = array
        for index in range(1, 1001):
            file.copy(first, f"layers/{index}")
    assert "more than 1000000 objects" in opscope("info", path, status=2, **within(1500)).stderr
