"""The shapes and costs of tensor expressions, against NumPy."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

SHAPES = {"A": (3, 4), "B": (4, 5), "v": (4,), "S": (2, 3, 6)}
DECLARATIONS = "".join(f"{name}: float64{list(shape)}\n" for name, shape in SHAPES.items())


def outputs(opscope, text):
    graph = json.loads(opscope("export", "-", "--format", "json", "-o", "-", stdin=text).stdout)
    return [value for value in graph["values"] if value["name"] in graph["outputs"]]


@pytest.mark.parametrize(
    "text",
    [
        "2 - A * v / 3 + 1",
        "-A ** 2",
        "A @ B",
        "np.dot(v, B)",
        "np.einsum('ik,kj,k->ji', A, B, v)",
        "np.einsum('...k,k', A, v)",
        "np.linalg.norm(A)",
        "np.linalg.norm(S, 2, -1)",
        "np.sum(S, axis=(0, 2))",
        "np.transpose(S)",
        "np.transpose(S, [1, 0, 2])",
        "np.linalg.tensorinv(S, ind=2)",
        "np.identity(3) @ np.ones([3, 1]) * np.zeros_like(A) + np.ones_like(v)",
    ],
)
def test_shapes_are_numpys(opscope, text):
    random = np.random.default_rng(0)
    real = eval(text, {"np": np, **{name: random.random(shape) for name, shape in SHAPES.items()}})
    (output,) = outputs(opscope, DECLARATIONS + text)
    assert (output["dtype"], output["shape"]) == ("float64", list(np.shape(real)))


def test_the_documented_example_has_its_costs(opscope, tmp_path):
    page = (Path(__file__).resolve().parents[2] / "docs/formats/text.md").read_text()
    (model := tmp_path / "loss.expr").write_text(text := re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert [output["shape"] for output in outputs(opscope, text)] == [[], ["n", 64]]
    assert opscope.info(model, "--dim", "n=128")["macs"] == 128 * 64 * 10 + 128 * 10 + 128 * 10 * 64
    assert "stopped" not in opscope("info", model).stdout


def test_a_constant_has_the_element_type_of_the_variables(opscope):
    assert [each["dtype"] for each in outputs(opscope, "A: float16[2]\nA * 0.5\nT.ones([3])")] == ["float16"] * 2


def test_the_transpose_of_numpy_gets_a_hint(opscope):
    assert "T.transpose(A)" in opscope("info", "-", stdin="A.T @ B", status=2).stderr


def test_sizes_that_do_not_fit_give_a_warning(opscope):
    assert "both 4 and 3" in opscope("info", "-", stdin=DECLARATIONS + "T.einsum('ik,kj->ij', A, A)").stderr
