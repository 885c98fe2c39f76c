"""Drawing a live model copies none of its large weights. Each case runs in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")

HERE = Path(__file__).parent

MEASURE = """
import pathlib, re, resource, opscope

def megabytes(key):
    return int(re.search(key + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) >> 10

def growth(job):
    pathlib.Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    job()
    return megabytes("VmHWM") - before
"""

TORCH = """
import torch
from live_modules import freeze, script, trace

class Branching(torch.nn.Sequential):
    def forward(self, x):
        return super().forward(x if x.sum() > 0 else -x)

def make(width, kind=torch.nn.Sequential):
    return kind(*(torch.nn.Linear(width, width) for _ in range(8))).eval(), torch.ones(1, width)

def source(width):
    module, x = make(width)
    return {source}

opscope.load(*source(4)).export()
large = source(4096)
if {is_unwritten}:
    resource.setrlimit(resource.RLIMIT_FSIZE, (16 << 20, 16 << 20))

def job():
    model = opscope.load(*large)
    model.export()
    assert model.info()["parameters"] == 8 * 4096 * 4097
    assert all(abs(weight["max"] - 1 / 64) < 1e-3 for weight in model.weights()["weights"])

print(growth(job))
"""

ONNX = """
import onnx
proto = onnx.helper.make_model(onnx.helper.make_graph([], "large", [], []))
for index in range(36):
    proto.graph.initializer.add(name=f"w{index}", dims=[16 << 20], data_type=1, raw_data=bytes([index]) * (64 << 20))
    proto.graph.node.add(op_type="Relu", input=[f"w{index}"], output=[f"y{index}"])
print(growth(lambda: opscope.load(proto).export()))
opscope.load(proto).export("large.onnx")
assert opscope.load("large.onnx").weight("w35").tobytes() == proto.graph.initializer[35].raw_data
pathlib.Path("large.onnx.data").unlink()
"""

COMPARED = """
import numpy, onnx, onnxruntime
for name, factor in ("old", 1.0), ("new", 1.01):
    steps = [f"v{index + 1} = Mul(v{index}, {'k' if index == 100 else 'one'})" for index in range(128)]
    ends = "(float[n] v0) => (float[n] v128)"
    graph = f"g {ends} <float one = {{1.0}}, float k = {{{factor}}}> {{ {' '.join(steps)} }}"
    onnx.save(onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18]> ' + graph), f"{name}.onnx")

def job():
    assert opscope.compare("old.onnx", "new.onnx", numpy.ones(4 << 20, "f4"))["first"]["name"] == "v101"

print(growth(job))
"""


def growth(script, folder):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [HERE, HERE.parents[2] / "python"]))}
    command = [sys.executable, "-c", MEASURE + script]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


SOURCES = {
    "module": "module, x",
    "traced as a fallback": "make(width, Branching)",
    "exported": "[torch.export.export(module, (x,))]",
    "scripted": "[script(module)]",
    "frozen": "[freeze(trace(module, x))]",
    "fx": "[torch.fx.symbolic_trace(module)]",
}


@pytest.mark.parametrize("name", SOURCES)
def test_512_megabytes_of_torch_weights_are_drawn_and_summarised_in_place(name, tmp_path):
    assert growth(TORCH.format(source=SOURCES[name], is_unwritten=name != "frozen"), tmp_path) < 100


def test_a_proto_over_2_gibibytes_is_drawn_in_place_and_can_be_saved(tmp_path):
    assert growth(ONNX, tmp_path) < 100


def test_two_models_with_2_gibibytes_of_values_each_are_compared_in_stages(tmp_path):
    assert growth(COMPARED, tmp_path) < 700
