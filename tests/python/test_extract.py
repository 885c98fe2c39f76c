"""`extract`, judged by onnx's checker and onnxruntime."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

MODEL = """
<ir_version: 9, opset_import: ["" : 18, "my" : 1]>
g (float[N, 4] x, float[N, 4] mask, bool flag) => (float[N, 4] y) {
    ["/stem/MatMul"] a = MatMul(x, v)
    ["/stem/Neg"] m = Neg(mask)
    ["/block/MatMul"] b = MatMul(a, w)
    ["/block/Add"] c = Add(b, m)
    ["/block/Twice"] d = my.Twice(c)
    ["/head/Split"] left, right = Split<axis = 1, num_outputs = 2>(d)
    ["/head/Concat"] e = Concat<axis = 1>(right, left)
    ["/head/If"] y = If(flag) <then_branch = t () => (float[N, 4] r) { r = Add(e, a) },
                               else_branch = f () => (float[N, 4] s) { s = Relu(e) }>
}
<domain: "my", opset_import: ["" : 18, "my" : 1]> Twice (p) => (q) { q = my.Plus(p, p) }
<domain: "my", opset_import: ["" : 18]> Plus (p, o) => (q) { q = Add(p, o) }
"""
RANDOM = np.random.default_rng(0).normal(size=(4, 4, 4)).astype(np.float32)
FEED = {"x": RANDOM[0], "mask": RANDOM[1], "flag": np.array(True)}


def proto():
    model = onnx.parser.parse_model(MODEL)
    model.graph.initializer.extend([numpy_helper.from_array(RANDOM[2], "v"), numpy_helper.from_array(RANDOM[3], "w")])
    return model


def run(path, values):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    results = session.run(None, {each.name: values[each.name] for each in session.get_inputs()})
    return dict(zip([each.name for each in session.get_outputs()], results, strict=True))


def names(items):
    return [item.name for item in items]


@pytest.fixture
def model(tmp_path):
    onnx.save(proto(), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def values(opscope, model, tmp_path):
    opscope("extract", model, "--tap", "*", "-o", tmp_path / "tapped.onnx")
    return FEED | run(tmp_path / "tapped.onnx", FEED)


def test_taps_follow_the_models_own_outputs(model, values):
    assert list(values)[3:] == ["y", "a", "m", "b", "c", "d", "left", "right", "e"]
    np.testing.assert_allclose(values["y"], run(model, FEED)["y"], rtol=1e-5)
    np.testing.assert_allclose(values["a"], RANDOM[0] @ RANDOM[2], rtol=1e-5)


@pytest.mark.parametrize(
    ("flags", "inputs", "outputs", "weights", "functions"),
    [
        ("--outputs a", ["x"], ["a"], ["v"], []),
        ("--outputs block", ["x", "mask"], ["d"], ["v", "w"], ["Twice", "Plus"]),
        ("--inputs stem m --outputs block", ["a", "m"], ["d"], ["w"], ["Twice", "Plus"]),
        ("--inputs m a --outputs d b", ["m", "a"], ["d", "b"], ["w"], ["Twice", "Plus"]),
        ("--inputs /head/Split a flag", ["left", "right", "a", "flag"], ["y"], [], []),
        ("--scope block", ["a", "m"], ["d"], ["w"], ["Twice", "Plus"]),
        ("--scope block --tap /block/Mat*", ["a", "m"], ["d", "b"], ["w"], ["Twice", "Plus"]),
        ("--inputs a w --outputs b", ["a", "w"], ["b"], [], []),
    ],
)
def test_a_part_runs_and_holds_only_what_it_needs(opscope, model, values, flags, inputs, outputs, weights, functions):
    path = model.with_name("part.onnx")
    summary = json.loads(opscope("extract", model, *flags.split(), "-o", path, "--json").stdout)
    part = onnx.load(path)
    found = [names(items) for items in (part.graph.input, part.graph.output, part.graph.initializer, part.functions)]
    assert found == [inputs, outputs, weights, functions]
    assert summary["nodes"] == len(part.graph.node)
    for name, result in run(path, values | {"w": RANDOM[3]}).items():
        np.testing.assert_allclose(result, values[name], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--inputs a --outputs c", ["needs 'mask'", "nearer, at 'm'"]),
        ("--inputs e flag", ["needs 'x'", "nearer, at 'a'"]),
        ("--inputs left x mask --outputs e", ["'right'", "same operator"]),
        ("--outputs r", ["inside the then_branch"]),
        ("--tap rigth", ["did you mean right"]),
    ],
)
def test_a_cut_that_cannot_be_is_explained(opscope, model, flags, words):
    path = model.with_name("part.onnx")
    message = opscope("extract", model, *flags.split(), "-o", path, status=2).stderr
    assert all(word in message for word in words), message
    assert not path.exists()


def test_only_the_external_weights_in_use_come_along(opscope, tmp_path):
    source, part = tmp_path / "big.onnx", tmp_path / "out/part.onnx"
    onnx.save(proto(), source, save_as_external_data=True, size_threshold=0, location="big.data")
    part.parent.mkdir()
    opscope("extract", source, "--outputs", "a", "-o", part)
    assert part.with_name("part.onnx.data").read_bytes() == RANDOM[2].tobytes()
    np.testing.assert_allclose(run(part, FEED)["a"], RANDOM[0] @ RANDOM[2], rtol=1e-5)


def test_weights_stay_inputs_in_an_old_model(opscope, tmp_path):
    text = '<ir_version: 3, opset_import: ["" : 8]> g (float[2] x, float[2] v = {1, 2}, float[2] w = {3, 4})'
    text += " => (float[2] y) { a = Add(x, v) y = Mul(a, w) }"
    source = onnx.parser.parse_model(text).SerializeToString()
    opscope("extract", "-", "--inputs", "a", "-o", tmp_path / "part.onnx", stdin=source)
    assert run(tmp_path / "part.onnx", {"a": np.float32([2, 2])})["y"].tolist() == [6, 8]


def test_a_scope_that_many_modules_match_is_reported(opscope, fixtures, tmp_path):
    done = opscope("extract", fixtures / "onnx/gpt2-noweights.onnx.gz", "--scope", "mlp", "-o", tmp_path / "p.onnx")
    assert '12 modules match "mlp"' in done.stderr


def test_other_formats_are_refused(opscope, fixtures, tmp_path):
    done = opscope("extract", fixtures / "pt2/tied-torch28.pt2", "--tap", "*", "-o", tmp_path / "p.onnx", status=2)
    assert "only ONNX" in done.stderr
