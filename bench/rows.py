"""What the benchmark compares. To add a row, add an entry to ROWS."""

from collections.abc import Callable
from dataclasses import dataclass

from measure import Bench


@dataclass(frozen=True)
class Row:
    """Our seconds against a yardstick's. Both are given the bench and the model's name."""

    job: str
    model: str
    ours: Callable[[Bench, str], float]
    yardstick: str
    theirs: Callable[[Bench, str], float]
    # The most that the ratio should be.
    goal: float | None = None


def reading(bench: Bench, model: str) -> float:
    return flat_phase(bench, model, "reading")


def inference(bench: Bench, model: str) -> float:
    return flat_phase(bench, model, "inferring shapes")


def flat_phase(bench: Bench, model: str, phase: str) -> float:
    return bench.picture(model, "--flat").phases[phase]


def flat(bench: Bench, model: str) -> float:
    return bench.picture(model, "--flat").seconds


def overview(bench: Bench, model: str) -> float:
    return bench.picture(model).seconds


def info(bench: Bench, model: str) -> float:
    return bench.opscope("info", model).seconds


ROWS = [
    Row("Flat SVG", "1k", flat, "`dot` on the same boxes", Bench.dot, 0.02),
    Row("Flat SVG", "30k", flat, "`onnx.load`", Bench.onnx_load),
    Row("Flat SVG", "100k", flat, "`onnx.load`", Bench.onnx_load, 25),
    Row("Flat SVG", "100k", flat, "Flat SVG of 30k", lambda bench, _: flat(bench, "30k"), 4.5),
    Row("Flat SVG", "1M", flat, "Flat SVG of 100k", lambda bench, _: flat(bench, "100k")),
    Row("Overview SVG", "100k", overview, "`onnx.load`", Bench.onnx_load, 8),
    Row("Overview SVG", "1M", overview, "`onnx.load`", Bench.onnx_load),
    Row("Overview SVG", "heavy", overview, "`onnx.load`", Bench.onnx_load, 0.05),
    Row("Reading", "100k", reading, "`onnx.load`", Bench.onnx_load, 1.5),
    Row("Shape inference", "100k", inference, "`onnx.load`", Bench.onnx_load, 3),
    Row("Shape inference", "100k", inference, "`onnx.shape_inference`", Bench.onnx_infer),
    Row("`info`", "resnet50-traced", info, "`torch.jit.load`", Bench.jit_load, 0.1),
    Row("`info`", "resnet50-scripted", info, "`torch.jit.load`", Bench.jit_load, 0.1),
]
