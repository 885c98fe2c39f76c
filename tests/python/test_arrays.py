"""NumPy's arrays as weights: in .npz files, plain pickles and checkpoints."""

import io
import json
import pickle
import zipfile

import ml_dtypes
import numpy as np
import pytest
from torch_files import Tensor, write_archive, write_checkpoint

NUMBERS = np.random.default_rng(0).normal(size=(3, 40, 5)) * 50
ARRAYS = {dtype: NUMBERS.astype(dtype) for dtype in ["?", "i1", "i2", "i8", "f2", "f4", "f8", "c8", ">f4", ">c16"]} | {
    "unsigned": np.abs(NUMBERS).astype("u4"),
    "by columns": np.asfortranarray(NUMBERS),
    "big-endian by columns": np.asfortranarray(NUMBERS.astype(">i4")),
    "a slice": NUMBERS[:, ::3],
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3)),
}


def assert_holds(opscope, path, arrays):
    saved = np.load(io.BytesIO(opscope("weights", path, "-o", "-").stdout_bytes))
    assert list(saved) == list(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(saved[name], array.astype(array.dtype.newbyteorder("<")), name, strict=True)
    assert opscope.info(path)["parameters"] == sum(array.size for array in arrays.values())


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_opens(opscope, tmp_path, save):
    save(tmp_path / "w.npz", **ARRAYS)
    assert_holds(opscope, tmp_path / "w.npz", ARRAYS)
    assert opscope.info(tmp_path / "w.npz")["format"] == "npz"


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_a_pickle_opens(opscope, tmp_path, protocol):
    (tmp_path / "w.pkl").write_bytes(pickle.dumps({"model": ARRAYS, "author": "me", "best": np.float32(1)}, protocol))
    assert_holds(opscope, tmp_path / "w.pkl", {f"model.{name}": array for name, array in ARRAYS.items()})
    assert opscope.info(tmp_path / "w.pkl")["metadata"] == {"author": "me"}


def test_arrays_that_numpy_lacks_or_lays_out_freely_are_counted(opscope):
    arrays = {"brain": NUMBERS.astype(ml_dtypes.bfloat16), "turned": NUMBERS.transpose(2, 0, 1)}
    info = json.loads(opscope("info", "-", "--json", stdin=pickle.dumps(arrays, 5)).stdout)
    assert [row["type"] for row in info["weights"]] == ["bfloat16[3, 40, 5]", "float64[5, 3, 40]"]


def test_objects_in_an_archive_are_searched_and_text_is_left_out(opscope, tmp_path):
    ragged = np.array([NUMBERS, NUMBERS[0], None], dtype=object)
    np.savez(tmp_path / "w.npz", layers={"conv": [NUMBERS[1], NUMBERS[2]]}, ragged=ragged, names=np.array(["a"]))
    held = {"layers.conv.0": NUMBERS[1], "layers.conv.1": NUMBERS[2], "ragged.0": NUMBERS, "ragged.1": NUMBERS[0]}
    assert_holds(opscope, tmp_path / "w.npz", held)
    assert "'names'" in opscope.info(tmp_path / "w.npz")["warnings"][1]


def test_an_array_under_two_names_counts_once(opscope):
    done = opscope("info", "-", "--json", stdin=pickle.dumps({"a": NUMBERS, "b": NUMBERS}))
    assert json.loads(done.stdout)["parameters"] == NUMBERS.size


def test_arrays_in_a_checkpoint_are_compared_and_checked(opscope, tmp_path):
    broken = NUMBERS.copy()
    broken[0, 0, 0] = np.nan
    old, new = (
        write_checkpoint(tmp_path / name, {"w": Tensor((4,)), "mean": pickle.dumps(array, 2)[2:-1]})
        for name, array in [("old.pt", NUMBERS), ("new.pt", broken)]
    )
    assert opscope.info(old)["parameters"] == 4 + NUMBERS.size
    assert "1 NaN or infinite" in opscope("diff", old, new, status=1).stdout
    assert "'mean' holds 1 NaN" in opscope("check", new, status=1).stdout


def test_damage_is_named(opscope, tmp_path):
    assert "truncated" in opscope("info", "-", stdin=pickle.dumps(ARRAYS)[:-100], status=2).stderr
    np.save(file := io.BytesIO(), NUMBERS)
    huge = file.getvalue().replace(b"(3, 40, 5)", b"(%d,)" % 2**70)
    path = write_archive(tmp_path / "w.npz", {"short.npy": file.getvalue()[:-8], "huge.npy": huge, "text.npy": "hello"})
    assert "3 of the arrays cannot be read, starting with 'model/short'" in opscope("check", path, status=1).stdout


def test_the_pickle_of_an_unzipped_checkpoint_finds_its_storages(opscope, tmp_path):
    zipfile.ZipFile(write_checkpoint(tmp_path / "w.pt", {"w": Tensor((2, 3))})).extractall(tmp_path)
    [row] = json.loads(opscope("weights", tmp_path / "model/data.pkl", "--json").stdout)["weights"]
    assert (row["name"], row["zeros"]) == ("w", 6)


def test_arrays_beside_a_model_do_not_make_its_folder_ambiguous(opscope, fixtures, tmp_path):
    (tmp_path / "net.onnx").write_bytes((fixtures / "onnx/nested-loop-if-scan.onnx").read_bytes())
    np.savez(tmp_path / "inputs.npz", x=NUMBERS)
    assert opscope.info(tmp_path)["format"] == "onnx"
