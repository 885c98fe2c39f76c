"""onnxruntime's own format, against the ONNX file that onnxruntime saves for the same graph."""

import random
import struct
import subprocess

import flatbuffers
import numpy as np
import onnx
import onnxruntime
import pytest

LEVELS = onnxruntime.GraphOptimizationLevel


def optimized(source, target, level=LEVELS.ORT_ENABLE_EXTENDED):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(target)
    options.log_severity_level = 4
    onnxruntime.InferenceSession(str(source), options, providers=["CPUExecutionProvider"])
    return target


@pytest.mark.parametrize(
    "name", ["resnet-qdq-int8", "nested-loop-if-scan", "t5-tiny-legacy-opset17", "unet-legacy-opset13", "ml-forest"]
)
def test_it_says_what_the_onnx_form_says(opscope, fixtures, tmp_path, name):
    ours, theirs = (optimized(fixtures / f"onnx/{name}.onnx", tmp_path / f"m.{kind}") for kind in ("ort", "onnx"))
    got, want = opscope.info(ours), opscope.info(theirs)
    assert got["format"] == "ort"
    for key in "ops", "ops_total", "parameters", "macs", "inputs", "outputs", "warnings":
        assert got[key] == want[key], key
    opscope("check", ours)
    opscope("export", ours, "-o", tmp_path / "figure.svg")


@pytest.mark.parametrize("name", ["resnet-qdq-int8", "unet-legacy-opset13"])
def test_weights_have_their_values(opscope, fixtures, tmp_path, name):
    source = fixtures / f"onnx/{name}.onnx"
    opscope("weights", optimized(source, tmp_path / "m.ort", LEVELS.ORT_DISABLE_ALL), "-o", tmp_path / "ort.npz")
    opscope("weights", source, "-o", tmp_path / "onnx.npz")
    ours, theirs = np.load(tmp_path / "ort.npz"), np.load(tmp_path / "onnx.npz")
    assert len(theirs) > 5
    for name in theirs:
        np.testing.assert_array_equal(ours[name], theirs[name])


def test_sparse_weights_and_sequences(opscope, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
        g (seq(float[n, 3]) xs, int64 at) => (float[n, 3] y) { x = SequenceAt(xs, at)  y = Add(x, w) }""")
    values, indices = onnx.numpy_helper.from_array(np.float32([5]), "w"), onnx.numpy_helper.from_array(np.int64([2]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [3]))
    onnx.save(model, tmp_path / "m.onnx")
    saved = optimized(tmp_path / "m.onnx", tmp_path / "m.ort")
    assert opscope.info(saved)["inputs"] == opscope.info(tmp_path / "m.onnx")["inputs"]
    opscope("weights", saved, "-o", tmp_path / "w.npz")
    assert np.load(tmp_path / "w.npz")["w"].tolist() == [0, 0, 5]


def test_it_is_not_written_as_onnx(opscope, fixtures, tmp_path):
    done = opscope("export", fixtures / "ort/nested-loop-if-scan.ort", "-o", tmp_path / "m.onnx", status=2)
    assert "ONNX" in done.stderr and not list(tmp_path.iterdir())


def test_a_truncated_file_is_called_so(opscope, fixtures):
    whole = (fixtures / "ort/nested-loop-if-scan.ort").read_bytes()
    for length in 8, 40, len(whole) // 2, len(whole) - 20:
        assert "truncated" in opscope("info", "-", stdin=whole[:length], status=2).stderr


def test_damage_never_crashes(opscope, fixtures):
    whole, dice = (fixtures / "ort/nested-loop-if-scan.ort").read_bytes(), random.Random(1)
    for _ in range(30):
        damaged = bytearray(whole)
        for _ in range(8):
            struct.pack_into("<i", damaged, 4 * dice.randrange(2, len(whole) // 4), dice.choice([-1, 0, 4, 2**31 - 1]))
        done = subprocess.run([opscope, "check", "-"], input=damaged, capture_output=True, timeout=60, check=False)
        assert done.returncode in (0, 1, 2) and b"panic" not in done.stderr


def test_bodies_that_share_their_tables_do_not_unfold_for_ever(opscope):
    builder = flatbuffers.Builder()

    def table(slot, child, **numbers):
        builder.StartObject(13)
        builder.PrependUOffsetTRelativeSlot(slot, child, 0)
        builder.PrependInt32Slot(2, numbers.get("kind", 0), 0)
        return builder.EndObject()

    def repeated(child, count):
        builder.StartVector(4, count, 4)
        for _ in range(count):
            builder.PrependUOffsetTRelative(child)
        return builder.EndVector()

    graph = table(2, repeated(0, 0))
    for _ in range(40):
        node = table(10, repeated(table(7, graph, kind=onnx.AttributeProto.GRAPH), 1))
        graph = table(2, repeated(node, 10))
    builder.Finish(table(1, table(7, graph)), b"ORTM")
    assert "limit" in opscope("info", "-", stdin=bytes(builder.Output()), status=2).stderr
