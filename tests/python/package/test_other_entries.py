"""Reports that cover one entry of a file name the others."""

import pytest

import opscope as package


def test_reports_name_the_entries_that_they_leave_out(fixtures, tmp_path):
    path, other = fixtures / "tflite/signatures.tflite", "score"
    model = package.load(path)
    assert f"not '{other}'" in model.check()["findings"][0]["message"]
    for ask in model.weights, lambda: model.diff(model), lambda: model.save_weights(tmp_path / "w.npz"):
        with pytest.warns(package.Warning, match=f"not '{other}'"):
            ask()
    assert package.load(path, entry=other).weights()["warnings"] == []
