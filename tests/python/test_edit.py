"""`opscope edit`, against onnxruntime's runs of the model that was meant."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

RANDOM = np.random.default_rng(0)


def model(text, opset=18, ir=8, **weights):
    """Each weight is an array, a list of integers, or a tuple: the shape of random floats."""
    proto = onnx.parser.parse_model(f'<ir_version: {ir}, opset_import: ["": {opset}]> net {text}')
    for name, given in weights.items():
        array = RANDOM.normal(size=given).astype(np.float32) if isinstance(given, tuple) else np.asarray(given)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    for node in proto.graph.node:
        node.name = f"make_{node.output[0]}"
    return proto


def run(source, *inputs):
    session = onnxruntime.InferenceSession(
        source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    )
    return session.run(None, {given.name: value for given, value in zip(session.get_inputs(), inputs, strict=True)})


def data(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def lengths(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


@pytest.fixture
def edit(opscope, tmp_path):
    def apply(proto, *flags, status=0):
        onnx.save(proto, tmp_path / "in.onnx")
        done = opscope("edit", tmp_path / "in.onnx", *flags, "-o", tmp_path / "out.onnx", status=status)
        if status:
            assert not (tmp_path / "out.onnx").exists()
            return done.stderr
        apply.warnings = done.stderr
        onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
        return onnx.load(tmp_path / "out.onnx")

    return apply


def batched(b):
    """Models whose input `x` has a batch of `b` baked into them."""
    ends = f"(float[{b}, 4, 6] x) => "
    return {
        "flatten": model(ends + f"(float[{b}, 24] y) {{ y = Reshape(x, s) }}", s=[b, -1]),
        "heads with the batch inside": model(
            ends
            + f"""(float[{b}, 4, 6] y) {{
                t = Transpose<perm=[1, 0, 2]>(x)  rows = Reshape(t, flat)  p = MatMul(rows, w)  h = Reshape(p, heads)
                q = Transpose<perm=[1, 0, 2]>(h)  k = Transpose<perm=[1, 2, 0]>(h)  s = MatMul(q, k)  m = Add(s, mask)
                a = Softmax(m)  o = MatMul(a, q)  u = Transpose<perm=[1, 0, 2]>(o)  v = Reshape(u, back)
                y = Transpose<perm=[1, 0, 2]>(v) }}""",
            flat=[4 * b, 6],
            w=(6, 6),
            heads=[4, 2 * b, 3],
            back=[4, b, 6],
            mask=np.tile(data(2, 4, 4), (b, 1, 1)),
        ),
        "the batch on the right": model(
            ends + f"(float[{b}, 5] y) {{ f = Flatten(x)  p = Gemm<transB=1>(w, f)  y = Transpose(p) }}", w=(5, 24)
        ),
        "a class token": model(
            ends + f"(float[{b}, 5, 6] y) {{ e = Expand(token, s)  y = Concat<axis=1>(e, x) }}",
            token=(1, 1, 6),
            s=[b, 1, 1],
        ),
        "expand and slice": model(
            ends
            + f"(float[{b}, 2, 4, 6] y) {{ u = Unsqueeze(x, one)  e = Expand(u, s)  y = Slice(e, zero, end, zero) }}",
            one=[1],
            s=[b, 2, 4, 6],
            zero=[0],
            end=[b],
        ),
        "resize": model(ends + f'(float[{b}, 4, 12] y) {{ y = Resize(x, "", "", s) }}', s=[b, 4, 12]),
        "an initial state": model(
            ends
            + f"""(float[{b}, 1, 3] y) {{ t = Transpose<perm=[1, 0, 2]>(x)
                all, last = GRU<hidden_size=3>(t, w, r, "", "", h)  y = Transpose<perm=[1, 0, 2]>(last) }}""",
            w=(1, 9, 6),
            r=(1, 9, 3),
            h=np.tile(data(1, 1, 3), (1, b, 1)),
        ),
        "indices that are counted in the run": model(
            ends
            + f"""(float[{b}, 6] y) {{ s = Shape(x)  count = Gather(s, zero)  r = Range(zero, count, one)
                starts = Mul(r, four)  at = Add(starts, one)  rows = Reshape(x, flat)  y = Gather(rows, at) }}""",
            zero=0,
            one=1,
            four=4,
            flat=[4 * b, 6],
        ),
        "indices of each sample": model(
            ends + f"(float[{b}, 2, 6] y) {{ y = GatherND(x, at) }}", at=[[[i, 3], [i, 1]] for i in range(b)]
        ),
    }


@pytest.mark.parametrize("flag", ["--free=x:0=n", "--input-shape=x=6,4,6"])
@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("name", batched(1))
def test_another_batch_gives_each_sample_what_it_had(edit, name, batch, flag):
    original, x = batched(batch)[name], data(6, 4, 6)
    edited = edit(onnx.shape_inference.infer_shapes(original), flag)
    wanted = np.concatenate([run(original, part)[0] for part in np.split(x, 6 // batch)])
    np.testing.assert_allclose(run(edited, x)[0], wanted, atol=1e-4)
    assert lengths(edited.graph.output[0]) == ["n" if "free" in flag else 6, *wanted.shape[1:]]
    assert not edit.warnings


@pytest.mark.parametrize(
    ("shape", "body", "weights", "axis", "culprit"),
    [
        ("2, 3", "y = Add(x, w)", {"w": (2, 3)}, 0, "Add"),
        ("1, 3", "y = Squeeze(x, s)", {"s": [0]}, 0, "Squeeze"),
        ("1, 3", "y = Reshape(x, s)", {"s": [3]}, 0, "Reshape"),
        ("1, 3", "y = Gather(x, s)", {"s": 0}, 0, "Gather"),
        ("2, 3", "y = Slice(x, s, e)", {"s": [0], "e": [1]}, 0, "Slice"),
        ("4, 3", "y = Reshape(x, s)", {"s": [2, 2, 3]}, 0, "Reshape"),
        ("2, 3", "y = GatherND(x, s)", {"s": [[1, 0], [0, 0]]}, 0, "GatherND"),
        ("1, 3", "t = Transpose(x)  y = MatMul(t, x)", {}, 0, "MatMul"),
        ("1, 8", "y = Gather<axis=1>(x, s)", {"s": 7}, 1, "Gather"),
        ("1, 8", "y = MatMul(x, w)", {"w": (8, 2)}, 1, "MatMul"),
        ("1, 8", "t = ReduceSum(x, s)  y = Div(t, c)", {"s": [1], "c": np.float32(8)}, 1, "ReduceSum"),
        ("1, 2, 8", "y = AveragePool<kernel_shape=[8]>(x)", {}, 2, "AveragePool"),
        ("1, 2, 8", 'y = Resize(x, "", "", s)', {"s": [1, 2, 16]}, 2, "Resize"),
        ("1, 2, 8", "y = Conv<strides=[2], pads=[0, 1]>(x, w)", {"w": (2, 2, 3)}, 2, "Conv"),
        ("1, 3", "y = my.Own(x)", {}, 0, "Own"),
    ],
)
def test_a_length_that_cannot_be_repaired_is_refused(edit, shape, body, weights, axis, culprit):
    error = edit(model(f"(float[{shape}] x) => (y) {{ {body} }}", **weights), f"--free=x:{axis}=n", status=2)
    assert f"{culprit} 'make_" in error
    assert f"axis {axis} of 'x'" in error


def test_freeing_the_height_and_the_width(edit):
    text = """(float[1, 2, {0}, {1}] x) => (float[1, 3, {2}, {3}] y) {{
        c = Conv<strides=[2, 2], pads=[1, 1, 1, 1]>(x, w)  f = Reshape(c, flat)  a = Softmax(f)  t = Add(a, f)
        y = Reshape(t, back) }}"""
    w = data(3, 2, 3, 3)

    def at(h, v):
        return model(text.format(2 * h, 2 * v, h, v), w=w, flat=[1, 3, h * v], back=[1, 3, h, v])

    edited, x = edit(at(4, 4), "--free=x:0=n", "--free=x:2=height", "--free=x:-1=width"), data(2, 2, 6, 10)
    np.testing.assert_allclose(run(edited, x)[0][1:], run(at(3, 5), x[1:])[0], atol=1e-5)
    assert "mixes the positions along axis 2 of 'x'" in edit.warnings
    fixed = edit(edited, "--dim=n=2", "--dim=height=6", "--dim=width=10")
    assert lengths(fixed.graph.output[0]) == [2, 3, 3, 5]


def test_inputs_that_share_the_batch(edit):
    proto = model("(float[2, 3] a, float[n, 3] b) => (float[2, 6] y) { y = Concat<axis=1>(a, b) }")
    assert "Concat 'make_y' also reads 'b'" in edit(proto, "--free=a:0=other", status=2)
    assert lengths(edit(proto, "--free=a:0=n").graph.output[0]) == ["n", 6]


def test_an_input_that_keeps_its_batch_of_one(edit):
    edit(model("(float[1, 3] a, float[1, 3] b) => (float[1, 3] y) { y = Add(a, b) }"), "--free=a:0=n")
    assert "'b' keeps a batch of 1" in edit.warnings


def test_fixing_a_dimension_that_only_seems_free(edit):
    proto = model("(float[n, 6] x) => (float[n, 2, 3] y) { y = Reshape(x, s) }", s=[1, 2, 3])
    assert "Reshape 'make_y' cannot run" in edit(proto, "--dim=n=4", status=2)
    assert run(edit(proto, "--dim=n=1", "--free=x:0=n"), data(4, 6))[0].shape == (4, 2, 3)


def test_a_model_whose_weights_are_inputs(edit):
    proto = model("(float[1, 6] x, int64[3] s) => (float[1, 2, 3] y) { y = Reshape(x, s) }", 8, 3, s=[1, 2, 3])
    assert run(edit(proto, "--free=x:0=n"), data(4, 6))[0].shape == (4, 2, 3)


BRANCHING = """(float[n, 3] x, bool c) => (float["2*n", 3] y) { r = Relu(x)  d = Concat<axis=0>(r, r)
    y = If(c) <then_branch = a () => (float[?, 3] p) { t = Tanh(d)  p = Add(t, w) },
               else_branch = b () => (float[?, 3] q) { q = Neg(d) }> }"""


def test_renaming_changes_nothing_else(edit):
    proto, inputs = model(BRANCHING, w=(3,)), (data(2, 3), np.array(True))
    proto.graph.node[0].doc_string = "kept"
    names = {"x": "y", "y": "x", "d": "twice", "w": "bias", "t": "bent", "make_r": "first", "n": "batch"}
    edited = edit(proto, *(f"--rename={old}={new}" for old, new in names.items()))
    assert (edited.graph.input[0].name, lengths(edited.graph.output[0])) == ("y", ["2*batch", 3])
    assert (edited.graph.node[0].name, edited.graph.initializer[0].name) == ("first", "bias")
    assert np.array_equal(run(edited, *inputs)[0], run(proto, *inputs)[0])
    back = edit(edited, *(f"--rename={new}={old}" for old, new in names.items()))
    assert back.SerializeToString() == proto.SerializeToString()


def test_bypassing_in_a_body_and_at_an_output(edit):
    x, w = data(2, 3), data(3)
    edited = edit(model(BRANCHING, w=w), "--bypass=make_r", "--bypass=t", "--bypass=q")
    assert np.array_equal(run(edited, x, np.array(True))[0], np.tile(x, (2, 1)) + w)
    assert np.array_equal(run(edited, x, np.array(False))[0], np.tile(x, (2, 1)))


def test_a_module_names_its_only_operator(edit):
    proto = model("(float[3] x) => (float[3] y) { r = Relu(x)  s = Sin(r)  y = Neg(s) }")
    for node, module in zip(proto.graph.node, ["/stem/act", "/stem/wave", "/head"], strict=True):
        node.name = f"{module}/{node.op_type}"
    assert "the module 'stem' runs 2 operators" in edit(proto, "--bypass=stem", status=2)
    assert [node.op_type for node in edit(proto, "--bypass=stem.act").graph.node] == ["Sin", "Neg"]


def test_bypassing_restates_types_and_drops_what_only_it_read(edit):
    text = "(float[2, 3] x) => (float16[6] y) { r = Relu(x)  f = Reshape(r, s)  y = Cast<to=10>(f) }"
    graph = edit(onnx.shape_inference.infer_shapes(model(text, s=[6])), "--bypass=make_y", "--bypass=make_f").graph
    assert ([list(node.output) for node in graph.node], list(graph.initializer)) == ([["y"]], [])
    assert (lengths(graph.output[0]), graph.output[0].type.tensor_type.elem_type) == ([2, 3], onnx.TensorProto.FLOAT)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--bypass=make_p"], "after this edit, Add 'make_y' cannot run"),
        (["--bypass=make_a"], "its result 'b' is used too"),
        (["--bypass=make_z"], "make_z"),
        (["--rename=p=y"], "would both be called 'y'"),
        (["--rename=nothing=z"], "nothing"),
        (["--free=x:2=n"], "has no axis 2"),
        (["--free=x:0=2 n"], "cannot name a dimension"),
        (["--free=x=n"], "INPUT:AXIS=NAME"),
        ([], "--rename"),
    ],
)
def test_an_edit_that_makes_no_sense(edit, flags, message):
    text = (
        "(float[2, 8] x) => (float[2, 4] y) { a, b = Split<axis=1, num_outputs=2>(x)  p = MatMul(x, w)  y = Add(p, b) }"
    )
    assert message in edit(model(text, w=(8, 4)), *flags, status=2)


def test_external_weights_go_along_or_stay_in_place(opscope, tmp_path):
    proto = model(
        "(float[1, 64] x) => (float[1, 8, 8] y) { p = MatMul(x, w)  y = Reshape(p, s) }", w=(64, 64), s=[1, 8, 8]
    )
    x = data(3, 64)
    wanted = np.concatenate([run(proto, row[None])[0] for row in x])
    onnx.save(proto, tmp_path / "net.onnx", save_as_external_data=True, location="net.data")
    (tmp_path / "elsewhere").mkdir()
    for out in tmp_path / "elsewhere/net.onnx", tmp_path / "net.onnx":
        done = opscope("edit", tmp_path / "net.onnx", "--free=x:0=n", "--rename=w=weight", "-o", out, "--json")
        assert json.loads(done.stdout)["repaired"] == ["make_y"]
        assert out.stat().st_size < 1000
        np.testing.assert_allclose(run(out, x)[0], wanted, atol=1e-4)


def test_only_onnx_is_edited(opscope, fixtures, tmp_path):
    done = opscope("edit", fixtures / "coreml/half.mlmodel", "--rename=x=y", "-o", tmp_path / "out.onnx", status=2)
    assert "only ONNX models" in done.stderr
