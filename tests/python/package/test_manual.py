"""Runs the examples of docs/python.md, in order, as one script."""

import re
from pathlib import Path

import onnx

PAGE = Path(__file__).parents[3] / "docs/python.md"

MODEL = """
<ir_version: 9, opset_import: ["" : 18]>
g (float[batch, 2] x) => (float[batch, 1] y) <float[2, 1] "head.weight" = {1, 2}> {
    ["/encoder/Relu"] a = Relu(x)
    ["/head/MatMul"] b = MatMul(a, "head.weight")
    ["/head/Tanh"] y = Tanh(b)
}"""


def test_the_examples_run_without_warnings(start_python, tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    script = "".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL))
    printed, complaints = start_python("-c", script).communicate(timeout=120)
    assert complaints == ""
    assert "['ReLU', 'MatMul', 'Tanh']" in printed
    assert "did you mean model.onnx?" in printed
    written = {"model.svg", "all.npz", "head.onnx", "slow.svg", "changes.svg", "program.png", "program", "net.svg"}
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", *written}
