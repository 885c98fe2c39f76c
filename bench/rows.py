"""What the benchmark compares. To add a row, add an entry to ROWS."""

from collections.abc import Callable
from dataclasses import dataclass

import browser
import traffic
from measure import Bench


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


@dataclass(frozen=True)
class Row:
    """Our figure against a yardstick's. Both are given the bench and the model's name."""

    job: str
    model: str
    ours: Callable[[Bench, str], float]
    yardstick: str
    theirs: Callable[[Bench, str], float]
    # The most that the ratio should be.
    goal: float | None = None
    spell: Callable[[float], str] = duration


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


def first_frame(bench: Bench, model: str) -> float:
    return min(browser.first_frame(bench.binary, bench.model(model)) for _ in range(bench.repeats))


def web_first_frame(bench: Bench, model: str) -> float:
    return min(browser.web_first_frame(bench.model(model)) for _ in range(bench.repeats))


def netron(bench: Bench, model: str) -> float:
    path = bench.model(model)
    # Netron's server takes no folder.
    return browser.netron_first_frame(next(path.rglob("*.mlmodel")) if path.is_dir() else path)


def panning(bench: Bench, model: str) -> float:
    return browser.pan_frame(bench.binary, bench.model(model))


def opening(bench: Bench, model: str) -> float:
    return browser.opening(bench.binary, bench.model(model))


def searching(bench: Bench, model: str) -> float:
    return browser.searching(bench.binary, bench.model(model))


def offline_megabytes(bench: Bench, model: str) -> float:
    offline(bench, model)
    return (bench.folder / "out.html").stat().st_size / 1e6


def statistics(bench: Bench, model: str) -> float:
    return bench.opscope("weights", model).seconds


def diff(bench: Bench, model: str) -> float:
    return bench.diff(model).seconds


def offline(bench: Bench, model: str) -> float:
    return bench.opscope("export", model, "-o", "out.html").seconds


def flat_megabytes(bench: Bench, model: str) -> float:
    return bench.picture(model, "--flat").megabytes


def overview_megabytes(bench: Bench, model: str) -> float:
    return bench.picture(model).megabytes


def fetched_megabytes(bench: Bench, address: str) -> float:
    return traffic.received_bytes(bench.binary, address) / 1e6


def within(job: str, model: str, measure: Callable[[Bench, str], float], megabytes: float) -> Row:
    return Row(job, model, measure, "A budget", lambda *_: megabytes, 1, "{:.3g} MB".format)


def growth(
    job: str, graph: str, measure: Callable[[Bench, str], float], spell: Callable[[float], str] = duration
) -> Row:
    """Ten times the operators should not cost much more than ten times as much."""
    small, large = ("100k", "1M") if "chain" in graph else ("10k", "100k")
    yardstick = f"The same on `{graph}-{small}`"
    return Row(
        job, f"{graph}-{large}", measure, yardstick, lambda bench, _: measure(bench, f"{graph}-{small}"), 20, spell
    )


ROWS = [
    Row("Flat SVG", "1k", flat, "`dot` on the same boxes", Bench.dot, 0.02),
    Row("Flat SVG", "30k", flat, "`onnx.load`", Bench.onnx_load),
    Row("Flat SVG", "100k", flat, "`onnx.load`", Bench.onnx_load, 6),
    within("Flat SVG, memory", "100k", flat_megabytes, 160),
    Row("Flat SVG", "100k", flat, "Flat SVG of 30k", lambda bench, _: flat(bench, "30k"), 4.5),
    Row("Flat SVG", "1M", flat, "Flat SVG of 100k", lambda bench, _: flat(bench, "100k")),
    Row("Overview SVG", "100k", overview, "`onnx.load`", Bench.onnx_load, 3.5),
    within("Overview SVG, memory", "100k", overview_megabytes, 100),
    Row("Overview SVG", "1M", overview, "`onnx.load`", Bench.onnx_load),
    Row("Overview SVG", "heavy", overview, "`onnx.load`", Bench.onnx_load, 0.05),
    Row("Reading", "100k", reading, "`onnx.load`", Bench.onnx_load, 1.5),
    Row("Shape inference", "100k", inference, "`onnx.load`", Bench.onnx_load, 3),
    Row("Shape inference", "100k", inference, "`onnx.shape_inference`", Bench.onnx_infer),
    Row("`info`", "resnet50-traced", info, "`torch.jit.load`", Bench.jit_load, 0.1),
    Row("`info`", "resnet50-scripted", info, "`torch.jit.load`", Bench.jit_load, 0.1),
    Row("Viewer, first frame", "8k", first_frame, "Netron", netron, 0.0167),
    Row("Viewer, first frame", "100k", first_frame, "Netron on `resnet`", lambda bench, _: netron(bench, "resnet"), 1),
    Row(
        "Viewer, a frame of panning",
        "100k",
        panning,
        "The same on `resnet`",
        lambda bench, _: panning(bench, "resnet"),
        2,
    ),
    Row("Viewer, opening a group", "100k", opening, "A budget", lambda *_: 0.1, 1),
    Row("Viewer, a search", "100k", searching, "A budget", lambda *_: 0.1, 1),
    Row("Viewer, offline file", "8k", offline_megabytes, "A budget", lambda *_: 1, 1, "{:.2f} MB".format),
    within("Web app, compressed code", "none", lambda *_: browser.web_code_bytes() / 1e6, 4),
    Row("Web app, first frame", "8k", web_first_frame, "Netron", netron, 0.0333),
    Row(
        "Web app, first frame",
        "100k",
        web_first_frame,
        "Netron on `resnet`",
        lambda bench, _: netron(bench, "resnet"),
        2,
    ),
    Row("Weight statistics", "1GB", statistics, "`onnx.load` and NumPy", Bench.numpy_statistics, 0.33),
    Row("Diff", "100k", diff, "`onnx.load`", Bench.onnx_load, 25),
    Row("Diff", "100k", diff, "Diff of 30k", lambda bench, _: diff(bench, "30k"), 4.5),
    *(growth("Flat SVG", graph, flat) for graph in ("chain", "fan-out", "fan-in", "loose", "inputs")),
    *(growth("Overview SVG", graph, overview) for graph in ("chain", "named-chain", "fan-out", "loose")),
    growth("Offline viewer", "named-chain", offline),
    Row("Offline viewer", "named-chain-1M", offline, "Its flat SVG", flat, 5),
    growth("Flat SVG, memory", "chain", flat_megabytes, "{:.0f} MB".format),
    Row("Overview SVG", "5GB-external", overview, "The same on `heavy`", lambda bench, _: overview(bench, "heavy")),
    Row("Other formats, figure", "resnet50.keras", overview, "`keras.saving.load_model`", Bench.own_library, 0.1),
    Row("Other formats, figure", "resnet50.savedmodel", overview, "`tf.saved_model.load`", Bench.own_library, 0.1),
    Row("Other formats, figure", "resnet50.mlpackage", overview, "coremltools' `MLModel`", Bench.own_library),
    Row("Other formats, figure", "resnet50.mlpackage", overview, "Netron", netron, 0.1),
    Row("Other formats, figure", "resnet50.xml", overview, "OpenVINO's `read_model`", Bench.own_library),
    Row("Other formats, figure", "resnet50.xml", overview, "Netron", netron, 0.1),
    Row("Other formats, figure", "resnet50.mlir", overview, "MLIR's parser", Bench.own_library),
    Row("Other formats, figure", "resnet50.mlir", overview, "Netron", netron, 0.1),
    Row("Language model, figure", "llama-70B.gguf", overview, "`gguf.GGUFReader`", Bench.gguf_reader, 0.02),
    within("Language model, memory", "llama-70B.gguf", overview_megabytes, 100),
    Row("Language model, figure", "deepseek-v3", overview, "`safetensors` listing shapes", Bench.safetensors_shapes, 2),
    within("Language model, memory", "deepseek-v3", overview_megabytes, 300),
    Row(
        "Language model, statistics",
        "Q4_K-1GB.gguf",
        statistics,
        "`gguf.dequantize` and NumPy",
        Bench.gguf_statistics,
        0.1,
    ),
    within("Language model, bytes fetched", "hf://HuggingFaceTB/SmolLM2-135M-Instruct", fetched_megabytes, 1),
]

# What --quick measures in their place. The goals are not meant for these.
SMALLER = {"llama-70B.gguf": "llama-small.gguf", "deepseek-v3": "deepseek-small", "Q4_K-1GB.gguf": "Q4_K-small.gguf"}
