"""Runs every command and script of docs/how-to.md, in order, on a model whose square root meets negative numbers.

The scripts that need torch are left to the slow tests.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

PAGE = Path(__file__).parents[2] / "docs/how-to.md"
ENV = os.environ | {"PYTHONPATH": str(PAGE.parents[1] / "python")}

MODEL = """
<ir_version: 9, opset_import: ["" : 18]>
g (float[1, 64] x) => (float[1, 64] y) {
    ["/encoder/MatMul"] a = MatMul(x, "encoder.weight")
    ["/encoder/Sqrt"] b = Sqrt(a)
    ["/head/MatMul"] c = MatMul(b, "head.weight")
    ["/head/Tanh"] y = Tanh(c)
}"""


@pytest.fixture(scope="module")
def walk(opscope, tmp_path_factory):
    """The folder afterwards, and what each command printed."""
    folder, printed = tmp_path_factory.mktemp("how-to"), {}
    numbers = np.random.default_rng(0).normal(size=(129, 64)).astype(np.float32)
    model = onnx.parser.parse_model(MODEL)
    model.graph.initializer.append(numpy_helper.from_array(numbers[:64], "encoder.weight"))
    model.graph.initializer.append(numpy_helper.from_array(numbers[64:128], "head.weight"))
    onnx.save(model, folder / "model.onnx")
    onnx.save(model, folder / "released.onnx")
    np.savez(folder / "inputs.npz", x=numbers[128:])
    for language, code in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        if language == "python":
            if "import torch" not in code:
                printed[code] = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=ENV, text=True)
            continue
        for line in code.splitlines():
            program, *args = shlex.split(line, comments=True)
            assert program == "opscope"
            done = opscope(*args, cwd=folder, status=int("exits with 1" in line))
            printed[" ".join(args)] = done.stdout + done.stderr
    return folder, printed


def test_the_nan_is_found(walk):
    folder, printed = walk
    assert printed["check model.onnx"] == "No faults found\n"
    assert "The first NaN comes from /encoder/Sqrt" in printed["info model.onnx --values run.npz"]
    assert "NaN" in (folder / "nan.svg").read_text()
    (result,) = onnxruntime.InferenceSession(folder / "reproduction.onnx").run(
        None, dict(np.load(folder / "inputs.npz"))
    )
    assert np.isnan(result).any()


def test_the_quantized_weights_are_ranked(walk):
    assert re.search(r"head\.weight.*\d dB", walk[1]["diff model.onnx quantized.onnx"])


def test_the_runs_part_in_the_first_quantized_layer(walk):
    assert any(text.startswith("They first differ in encoder, at a: SNR") for text in walk[1].values())
    listing = walk[1]["diff run.npz quantized.npz --model model.onnx -o runs.svg"]
    assert listing.startswith("The runs first differ in encoder, at a: SNR")


def test_the_profile_matches_every_node(walk):
    folder, printed = walk
    assert printed["export model.onnx --data profile.json --color-by time -o time.svg"] == ""
    assert re.search(r"/encoder/MatMul .* [µm]s .*% .*4.10?K +50%", printed["info model.onnx --data profile.json"])
    assert re.search(r"\d [µm]s", (folder / "time.svg").read_text())
    assert [node.op_type for node in onnx.load(folder / "encoder.onnx").graph.node] == ["MatMul", "Sqrt"]


def test_the_batch_is_freed_and_the_baseline_holds(walk):
    folder, printed = walk
    assert onnxruntime.InferenceSession(folder / "eight.onnx").get_outputs()[0].shape == [8, 64]
    assert printed["diff baseline.json model.onnx --strict-names"].endswith("No differences\n")
