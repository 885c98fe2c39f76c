"""What inference reports: symbols, stops, conflicts and overrides."""

import json
import random

import onnx
import pytest
from shape_checks import inferred_values, parse

CONCAT = "g (float[batch,past] a, float[batch,sequence] b) => (float[?,?] y) { y = Concat<axis=1>(a, b) }"


def types(opscope, model, *flags):
    return {name: value["type"] for name, value in inferred_values(opscope, model, *flags).items()}


def info(opscope, model, *flags):
    return json.loads(opscope("info", "-", "--json", *flags, stdin=model.SerializeToString()).stdout)


def test_shape_arithmetic_is_followed_and_simplified(opscope):
    model = parse("""g (float[batch,sequence,12] x) => () <int64[2] tail = {-1, 4}> {
        lead = Shape<end=2>(x) target = Concat<axis=0>(lead, tail) heads = Reshape(x, target) flat = Flatten(heads)
    }""")
    assert types(opscope, model)["heads"] == "float32[batch, sequence, 3, 4]"
    assert types(opscope, model)["flat"] == "float32[batch, 12*sequence]"


@pytest.mark.parametrize(
    ("flags", "shape"),
    [
        ([], ["batch", "past + sequence"]),
        (["--dim", "past=0"], ["batch", "sequence"]),
        (["--dim", "past=4", "--dim", "sequence=7", "--dim", "batch=2"], [2, 11]),
        (["--input-shape", "a=2,4"], [2, "sequence + 4"]),
        (["--input-shape", "a=[2, 4]", "--input-shape", "b=2x7"], [2, 11]),
    ],
)
def test_overrides(opscope, flags, shape):
    assert info(opscope, parse(CONCAT), *flags)["outputs"][0]["shape"] == shape


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ["--dim", "bach=1"],
            "no dimension named 'bach'; it has batch, past, sequence",
        ),
        (["--input-shape", "c=1"], "no input named 'c'; it has a, b"),
        (["--input-shape", "a=1"], "does not fit its type, float32[batch, past]"),
        (["--input-shape", "a=1,2", "--dim", "past=3"], "'past' is set to 3"),
        (["--dim", "past=-1"], "is not a length"),
        (["--dim", "past"], "NAME=N"),
    ],
)
def test_overrides_that_do_not_apply_are_errors(opscope, flags, message):
    assert message in opscope("info", "-", *flags, stdin=parse(CONCAT).SerializeToString(), status=2).stderr


def test_a_new_input_shape_outranks_stored_shapes(opscope):
    report = info(
        opscope,
        parse("g (float[1,8] x) => (float[1,8] y) { y = Relu(x) }"),
        "--input-shape",
        "x=4,8",
    )
    assert (report["outputs"][0]["shape"], report["warnings"]) == ([4, 8], [])


def test_any_name_of_a_dimension_gives_a_python_expression(opscope):
    model = parse("g (float[a,b,c,d,e,?] x) => () { y = Relu(x) }")
    names = ["batch size", "batch-size", "past + 1", "?", "?"]
    for dim, name in zip(model.graph.input[0].type.tensor_type.shape.dim, names, strict=False):
        dim.dim_param = name
    assert types(opscope, model)["y"] == "float32[batch_size, batch_size_1, past + 1, x_dim3, x_dim4, x_dim5]"
    flags = [
        "--dim=batch size=2",
        "--dim=batch-size=3",
        "--dim=past=4",
        "--dim=x_dim4=6",
    ]
    assert types(opscope, model, *flags)["y"] == "float32[2, 3, 5, x_dim3, 6, x_dim5]"


def test_lengths_that_depend_on_data_are_named_and_can_be_set(opscope):
    model = parse("""g (float[n,3] x, int64 frames) => () <int64 zero = {0}, int64 one = {1}> {
        where = NonZero(x) both = Concat<axis=1>(where, where) steps = Range(zero, frames, one)
    }""")
    assert types(opscope, model) == {
        "where": "int64[2, nonzero_1]",
        "both": "int64[2, 2*nonzero_1]",
        "steps": "int64[range_1]",
    }
    assert types(opscope, model, "--dim", "nonzero_1=5")["both"] == "int64[2, 10]"
    assert [d["origin"] for d in info(opscope, model)["dimensions"]] == [
        None,
        "where",
        "steps",
    ]


def test_an_unknown_operator_stops_only_what_depends_on_it(opscope):
    model = parse("g (float[n,3] x) => () { a = local.Mystery(x) b = Relu(a) c = Neg(b) d = Relu(x) }")
    values = inferred_values(opscope, model)
    stop = {"name": "a", "op": "local::Mystery", "reason": "the operator is unknown"}
    assert (values["c"]["shape"], values["c"]["stopped_at"], values["d"]["shape"]) == (
        None,
        stop,
        ["n", 3],
    )
    assert info(opscope, model)["stopped"] == [stop]
    assert "local::Mystery  the operator is unknown" in opscope("info", "-", stdin=model.SerializeToString()).stdout


def test_a_stored_type_bridges_an_unknown_operator(opscope):
    model = parse("g (float[n,3] x) => () <float[n,5] a> { a = local.Mystery(x) b = Transpose(a) }")
    assert types(opscope, model, "--dim", "n=2")["b"] == "float32[5, 2]"


def test_absent_weights_stop_only_what_needs_their_values(opscope, tmp_path):
    model = parse("g (float[n,4] x) => () { y = MatMul(x, w) z = Reshape(y, target) }")
    for name, dtype, dims, size in ("w", 1, [4, 6], 96), ("target", 7, [3], 24):
        model.graph.initializer.append(onnx.helper.make_tensor(name, dtype, dims, bytes(size), raw=True))
    onnx.save(
        model,
        tmp_path / "m.onnx",
        save_as_external_data=True,
        location="data",
        size_threshold=0,
    )
    (tmp_path / "data").unlink()
    values = inferred_values(opscope, tmp_path / "m.onnx")
    assert (values["y"]["shape"], values["z"]["shape"]) == (["n", 6], [None] * 3)
    assert values["z"]["stopped_at"]["reason"] == "the stored values of 'target' are not available"


def test_a_contradicted_stored_shape_warns_once(opscope):
    model = parse("g (float[n,3] x) => (float[n,4] b) <float[n,4] a> { a = Relu(x) b = Relu(a) }")
    assert info(opscope, model)["warnings"] == ["'a' is stored as float32[n, 4], but inferred as float32[n, 3]"]


@pytest.mark.parametrize(
    ("operator", "clause"),
    [
        ("Conv(x, w)", "the input has 4 channels, but the weight takes 3"),
        ("Add(x, w)", "shapes [n, 4, 8, 8] and [6, 3, 3, 3] do not broadcast"),
        ("MatMul(x, w)", "the inner lengths of [n, 4, 8, 8] and [6, 3, 3, 3] differ"),
        ("Reshape(w, five)", "[6, 3, 3, 3] cannot be reshaped to [5, -1]"),
        ("Mul(x, five)", "its inputs mix float32 and int64"),
        ("Flatten<axis=7>(x)", "there is no axis 7 among 4"),
    ],
)
def test_a_conflict_is_reported_once_at_its_cause(opscope, operator, clause):
    inputs = "(float[n,4,8,8] x, float[6,3,3,3] w) => () <int64[2] five = {5, -1}>"
    (warning,) = info(opscope, parse(f"g {inputs} {{ a = {operator} b = Relu(a) c = Conv(b, w) }}"))["warnings"]
    assert warning.endswith(f"that makes 'a' cannot run: {clause}")


def test_operators_out_of_order_and_in_cycles(opscope):
    found = types(
        opscope,
        parse("g (float[n] x) => () { b = Neg(a) a = Neg(x) c = Neg(d) d = Neg(c) }"),
    )
    assert (found["b"], found["c"]) == ("float32[n]", "tensor")


def branches(then, otherwise):
    return parse(f"""g (float[n,m] x) => () <int64[1] one = {{1}}> {{
        width = Shape<start=1>(x) narrow = Equal(width, one)
        y = If(narrow) <then_branch = t () => (a) {{ a = {then} }}, else_branch = e () => (b) {{ b = {otherwise} }}>
    }}""")


def test_branches(opscope):
    squeezed = branches("Squeeze(x, one)", "Identity(x)")
    assert types(opscope, squeezed)["y"] == "float32"
    assert types(opscope, squeezed, "--dim=m=1")["y"] == "float32[n]"
    assert types(opscope, squeezed, "--dim=m=5")["y"] == "float32[n, 5]"
    assert info(opscope, squeezed, "--dim=m=5")["warnings"] == []
    assert types(opscope, branches("Concat<axis=0>(x, x)", "Neg(x)"))["y"] == "float32[branch_1, m]"
    assert types(opscope, branches("Flatten<axis=7>(x)", "Neg(x)"))["y"] == "float32[n, m]"


def test_a_loop_that_data_ends(opscope):
    model = parse("""g (float[n] x, bool go) => () {
        last, all = Loop("", go, x)
            <body = b (i, c, a) => (d, e, f) { d = Identity(go) e = Concat<axis=0>(a, x) f = Neg(x) }>
    }""")
    assert types(opscope, model) == {
        "last": "float32[iterations_1*n + n]",
        "all": "float32[iterations_1, n]",
    }


def test_functions_are_inferred_for_each_call(opscope):
    twice = """<domain: "local", opset_import: ["": 21]>
        Twice <along: int = 0> (a) => (b) { b = Concat<axis: int = @along>(a, a) }"""
    model = parse(
        "g (float[n,3] x) => () { y = local.Twice(x) z = local.Twice<along=1>(y) }",
        functions=twice,
    )
    assert types(opscope, model) == {"y": "float32[2*n, 3]", "z": "float32[2*n, 6]"}


def test_a_loop_that_nests_its_value_ever_deeper_ends(opscope):
    model = parse("""g (float[n] x, bool go) => () {
        y = Loop("", go, x) <body = b (i, c, a) => (d, e) { d = Identity(go) e = Optional(a) }> z = Neg(x)
    }""")
    assert types(opscope, model)["z"] == "float32[n]"


def test_damaged_operators_never_crash_inference(opscope):
    """Every standard operator, with too few, ill-fitting or extreme arguments."""
    values = [
        "scalar",
        "vector",
        "matrix",
        "image",
        "empty",
        "huge",
        "low",
        "list",
        "free",
        "",
    ]
    model = parse("""g (float scalar, int64[n] vector, float[2,3] matrix, float[n,3,h,4] image, float[0,0,0] empty,
        float[] free) => () <int64[1] huge = {9223372036854775807}, int64 low = {-9223372036854775808},
        int64[4] list = {0, -1, 2, 1}> { y = Neg(scalar) }""")
    numbers, pick = [0, 1, -1, 2, 3, 2**63 - 1, -(2**63)], random.Random(0)
    for schema in onnx.defs.get_all_schemas() * 40:
        inputs = pick.choices(values, k=pick.randint(0, len(schema.inputs) + 1))
        outputs = [f"v{len(model.graph.node)}_{i}" for i in range(pick.randint(0, len(schema.outputs) + 1))]
        node = model.graph.node.add(op_type=schema.name, domain=schema.domain, input=inputs, output=outputs)
        for name, attribute in sorted(schema.attributes.items()):
            if attribute.type.name in ("INT", "INTS") and pick.random() < 0.7:
                value = pick.choices(numbers, k=pick.choice([1, 2, 4]))
                node.attribute.append(
                    onnx.helper.make_attribute(name, value if attribute.type.name == "INTS" else value[0])
                )
    for opset in 1, 8, 13, 29:
        model.opset_import[0].version = opset
        assert types(opscope, model)["y"] == "float32[]"
