"""`weights`, judged by NumPy."""

import json
import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


def save(path, arrays):
    weights = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    onnx.save(helper.make_model(helper.make_graph([], "g", [], [], weights)), path)
    return path


def rows(opscope, *args):
    return {row["name"]: row for row in json.loads(opscope("weights", *args, "--json").stdout)["weights"]}


def assert_describes(row, array):
    numbers = np.abs(array.astype(np.complex128)) if array.dtype.kind == "c" else array.astype(np.float64)
    finite = numbers[np.isfinite(numbers)]
    counts = [(numbers == 0).sum(), np.isnan(numbers).sum(), np.isinf(numbers).sum()]
    assert [row["zeros"], row["nans"], row["infinities"]] == counts, row
    for key in "min", "max", "mean", "std":
        with np.errstate(over="ignore", invalid="ignore"):
            want = getattr(finite, key)()
        if np.isfinite(want):
            assert row[key] == pytest.approx(want, rel=1e-9, abs=1e-12 * np.abs(finite).max()), (key, row)


def test_every_element_type_in_every_encoding(opscope, fixtures, tmp_path):
    path = fixtures / "onnx/elements.onnx"
    found = rows(opscope, path)
    opscope("weights", path, "-o", tmp_path / "all.npz")
    saved = np.load(tmp_path / "all.npz")
    assert list(saved) == list(found)
    for weight in onnx.load(path).graph.initializer:
        array = numpy_helper.to_array(weight)
        with np.errstate(invalid="ignore"):
            assert_describes(found[weight.name], array)
            np.testing.assert_array_equal(saved[weight.name], array.astype(saved[weight.name].dtype))
    assert [saved[f"{name}/raw"].dtype for name in ("bfloat16", "int4", "float16")] == ["float32", "int8", "float16"]


@pytest.mark.parametrize("code", ["FLOAT", "FLOAT16", "BFLOAT16", "FLOAT8E5M2", "INT8", "INT4"])
def test_a_tensor_of_many_pieces(opscope, tmp_path, code):
    numbers = np.random.default_rng(0).normal(1, 2, 300_001).clip(-7, 7)
    if "FLOAT" in code:
        numbers[[5, 200_000, -1]] = np.nan, -np.inf, np.nan
    array = numbers.astype(helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(code)))
    path = save(tmp_path / "m.onnx", {"w": array})
    row = rows(opscope, path, "w")["w"]
    assert_describes(row, array)
    assert sum(row["histogram"]) == array.size - row["nans"] - row["infinities"]
    by_threads = [opscope("weights", path, "--json", env={**os.environ, "RAYON_NUM_THREADS": n}).stdout for n in "15"]
    assert by_threads[0] == by_threads[1]
    opscope("weights", path, "-o", tmp_path / "w.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "w.npy"), array.astype(np.float32))


def test_a_large_mean_does_not_drown_the_deviation(opscope, tmp_path):
    array = 1e9 + np.random.default_rng(0).normal(size=10_000)
    assert rows(opscope, save(tmp_path / "m.onnx", {"w": array}))["w"]["std"] == pytest.approx(array.std(), rel=1e-6)


def test_sparse_weights_count_their_zeros(opscope, fixtures, tmp_path):
    path = fixtures / "onnx/sparse-initializers.onnx"
    opscope("weights", path, "-o", tmp_path / "all.npz")
    found = rows(opscope, path)
    assert any(row["zeros"] for row in found.values())
    for name, array in np.load(tmp_path / "all.npz").items():
        assert_describes(found[name], array)


def test_scalars_strings_and_empty_tensors(opscope, tmp_path):
    arrays = {"s": np.array(2.5), "e": np.zeros((0, 3)), "../t": np.array(["a", "bcd"], object)}
    path = save(tmp_path / "m.onnx", arrays)
    assert [row["mean"] for row in rows(opscope, path).values()] == [2.5, None, None]
    opscope("weights", path, "-o", tmp_path / "all.npz")
    saved = np.load(tmp_path / "all.npz")
    assert (saved["s"].shape, saved["e"].shape, list(saved["__/t"])) == ((), (0, 3), [b"a", b"bcd"])


def test_selection_by_module_or_pattern(opscope, tmp_path):
    path = save(tmp_path / "m.onnx", dict.fromkeys(["net.fc.weight", "net.fc.bias", "net.fc2.bias"], np.ones(2)))
    assert list(rows(opscope, path, "fc")) == ["net.fc.weight", "net.fc.bias"]
    assert list(rows(opscope, path, "*.bias")) == ["net.fc.bias", "net.fc2.bias"]
    assert "did you mean net.fc.weight" in opscope("weights", path, "net.fc.wieght", status=2).stderr
    assert ".npz" in opscope("weights", path, "-o", tmp_path / "w.npy", status=2).stderr


def test_a_module_has_the_weights_that_the_exporter_renamed(opscope, fixtures):
    found = rows(opscope, fixtures / "onnx/bert-base-noweights.onnx.gz", "layer.3.intermediate")
    assert sorted(row["shape"] for row in found.values()) == [[768, 3072], [3072]]


def test_absent_values_are_listed_but_not_saved(opscope, fixtures, tmp_path):
    path = fixtures / "onnx/resnet18-torch113-opset9-noweights.onnx"
    row = rows(opscope, path)["fc.weight"]
    assert row["min"] is None and "weight file" in row["unreadable"]
    assert "weight file" in opscope("weights", path, "-o", tmp_path / "all.npz", status=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_the_table_points_out_nans(opscope, tmp_path):
    path = save(tmp_path / "m.onnx", {"w": np.float32([0, 0.5, 1, np.nan])})
    row = opscope("weights", path).stdout.splitlines()[-1]
    assert row.split() == ["w", "float32[4]", "0", "1", "0.5000", "0.4082", "25%", "1", "NaN"]
