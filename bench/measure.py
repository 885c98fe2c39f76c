"""Timing opscope and its yardsticks. Every run is a fresh process, and the fastest one counts."""

import json
import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import extremes
import formats
import language_models
import models
import torch_models

DOT_PATIENCE = 60.0

# Prints the seconds that a statement takes, without Python's start-up or the preparation.
PYTHON_TIMER = """
import sys, time, onnx
path = sys.argv[1]
{prepare}
start = time.perf_counter()
{statement}
print(time.perf_counter() - start)
"""
LOAD = "model = onnx.load(path, load_external_data=False)"
# Recent releases of torch keep this function only in a private module.
IMPORT_JIT_LOAD = "import warnings; warnings.simplefilter('ignore'); from torch.jit._serialization import load"
INFER = "onnx.shape_inference.infer_shapes(model, data_prop=True)"
STATISTICS = """
for weight in onnx.load(path).graph.initializer:
    a = onnx.numpy_helper.to_array(weight)
    a.min(), a.max(), a.mean(), a.std(), numpy.count_nonzero(a == 0), numpy.count_nonzero(numpy.isnan(a))
"""
BLOCK_STATISTICS = """
for tensor in gguf.GGUFReader(path).tensors:
    a = gguf.dequantize(tensor.data, tensor.tensor_type)
    a.min(), a.max(), a.mean(), a.std(), numpy.count_nonzero(a == 0), numpy.count_nonzero(numpy.isnan(a))
"""
LIST_SHAPES = """
for shard in glob.glob(f"{path}/*.safetensors"):
    with safetensors.safe_open(shard, "numpy") as file:
        [file.get_slice(name).get_shape() for name in file.keys()]
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    phases: dict[str, float]


@dataclass
class Bench:
    """Each measurement is taken once and then remembered, so rows can share it."""

    binary: Path
    folder: Path
    repeats: int
    runs: dict[tuple[str, ...], Run] = field(default_factory=dict)
    yardsticks: dict[tuple[str, str], float] = field(default_factory=dict)

    def model(self, name: str) -> Path:
        if name in extremes.NAMES:
            return extremes.generate(name, self.folder)
        if name in formats.NAMES:
            return formats.generate(name, self.folder)
        if name in language_models.NAMES:
            return language_models.generate(name, self.folder)
        generate = torch_models.generate if name in torch_models.NAMES else models.generate
        return generate(name, self.folder)

    def opscope(self, command: str, model: str, *flags: str) -> Run:
        key = (command, model, *flags)
        if key not in self.runs:
            arguments = [command, str(self.model(model)), *flags]
            self.runs[key] = min((self.once(arguments) for _ in range(self.repeats)), key=lambda run: run.seconds)
        return self.runs[key]

    def picture(self, model: str, *flags: str) -> Run:
        return self.opscope("export", model, *flags, "-o", "out.svg")

    def diff(self, model: str) -> Run:
        return self.opscope("diff", model, str(models.edited(model, self.folder)), "--json")

    def once(self, arguments: list[str]) -> Run:
        # A child of this process would inherit its peak memory; one of GNU time does not.
        command = ["/usr/bin/time", "--format=peak: %M", str(self.binary), *arguments, "--timings"]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
        if done.returncode != (1 if arguments[0] == "diff" else 0):
            sys.exit(f"opscope {' '.join(arguments)} failed:\n{done.stderr}")
        phases: dict[str, float] = {}
        for milliseconds, name in re.findall(r"^timing: +([\d.]+) ms  (.+)$", done.stderr, re.MULTILINE):
            phases[name] = phases.get(name, 0) + float(milliseconds) / 1000
        return Run(seconds, int(done.stderr.split()[-1]) / 1024, phases)

    def python(self, model: str, statement: str, prepare: str = "") -> float:
        if (model, statement) not in self.yardsticks:
            script = PYTHON_TIMER.format(prepare=prepare, statement=statement)
            command = [sys.executable, "-c", script, str(self.model(model))]
            self.yardsticks[model, statement] = min(
                float(subprocess.check_output(command)) for _ in range(self.repeats)
            )
        return self.yardsticks[model, statement]

    def onnx_load(self, model: str) -> float:
        return self.python(model, LOAD)

    def onnx_infer(self, model: str) -> float:
        return self.python(model, INFER, prepare=LOAD)

    def jit_load(self, model: str) -> float:
        return self.python(model, "load(path)", prepare=IMPORT_JIT_LOAD)

    def numpy_statistics(self, model: str) -> float:
        return self.python(model, STATISTICS, prepare="import numpy")

    def gguf_reader(self, model: str) -> float:
        return self.python(model, "gguf.GGUFReader(path)", prepare="import gguf")

    def gguf_statistics(self, model: str) -> float:
        return self.python(model, BLOCK_STATISTICS, prepare="import gguf, numpy")

    def safetensors_shapes(self, model: str) -> float:
        return self.python(model, LIST_SHAPES, prepare="import glob, numpy, safetensors")

    def own_library(self, model: str) -> float:
        return min(formats.seconds(model, "load", self.model(model)) for _ in range(self.repeats))

    def dot(self, model: str) -> float:
        """Graphviz on the boxes and edges of our flat picture, without labels. Giving up only understates its time."""
        self.once(["export", str(self.model(model)), "--flat", "--format", "layout", "-o", "layout.json"])
        scene = json.loads((self.folder / "layout.json").read_text())
        boxes = [f"{box['id']} [width={box['width'] / 72} height={box['height'] / 72}]" for box in scene["nodes"]]
        edges = [f"{edge['from']} -> {edge['to']}" for edge in scene["edges"]]
        source = "\n".join(['digraph { node [shape=box fixedsize=true label=""]', *boxes, *edges, "}"])
        start = time.perf_counter()
        try:
            subprocess.run(
                ["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True, timeout=DOT_PATIENCE
            )
        except subprocess.TimeoutExpired:
            return DOT_PATIENCE
        return time.perf_counter() - start
