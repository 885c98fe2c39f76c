"""ONNX as text, judged by the onnx package's own printers and parsers."""

import onnx
import pytest

FORMS = ["onnxtxt", "json", "textproto"]

SYNTAX = r"""
# A model with a little of everything.
<ir_version: 10, opset_import: ["" : 18, "my.ops" : 1], producer_name: "a \"b\"", metadata_props: ["k": "v"]>
all (float[N, 2] x, bool c, int64[1] axes = {-1}) => (float[N, ?] "y/0", seq(float[]) s)
<float16[2] h = {15360, 0}, string[1] t = {"#"}, double d = {1e-3}, float[N, 2] a>
{
    [first] a, , m = my.ops.Op:v2 <i = -3, f = 2.5, g: float = 1, n = -inf, fs: floats = [1, 2], e: ints = [],
        ss = ["p", "q"], w = uint64[2] {1, 18446744073709551615}, ty = seq(int8[2])> (x, "", h)
    "y/0" = If (c) <then_branch = yes () => (float[N, ?] r) { r = Neg(a) }, else_branch = no () => (r) { r = Abs(a) }>
    s = SequenceConstruct(x,)
}
<domain: "my.ops", overload: "v2", opset_import: ["" : 18]>
Op <i, alpha: float = 0.5> (float[N, 2] p, q, u) => (v, w, z) { v = LeakyRelu <alpha: float = @alpha> (p) }
"""


def as_binary(opscope, text):
    return onnx.load_from_string(opscope("export", "-", "--format", "onnx", "-o", "-", stdin=text).stdout_bytes)


def without_empty_names(model):
    """A name that is empty says the same as none."""
    return str(model).replace(" ", "").replace('\nname:""', "")


def test_the_syntax_means_what_it_does_to_onnx(opscope):
    assert without_empty_names(as_binary(opscope, SYNTAX)) == without_empty_names(onnx.parser.parse_model(SYNTAX))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "name", ["control-flow-legacy-opset17", "functions-overloads", "ml-forest", "sequence-map-optional", "elements"]
)
def test_every_form_of_a_model_reads_alike(opscope, fixtures, tmp_path, name, form):
    binary = fixtures / f"onnx/{name}.onnx"
    onnx.save(onnx.load(binary), text := tmp_path / "model", form)
    keys = ["ops_total", "inputs", "outputs", "weights", "functions", "opsets"]
    assert [opscope.info(text)[key] for key in keys] == [opscope.info(binary)[key] for key in keys]


@pytest.mark.parametrize("form", ["json", "textproto"])
@pytest.mark.parametrize("name", ["dtypes", "awkward-names", "cond-dynamo-opset20", "sparse-initializers"])
def test_protobufs_text_forms_lose_nothing(opscope, fixtures, name, form):
    model = onnx.load(fixtures / f"onnx/{name}.onnx")
    assert as_binary(opscope, onnx.serialization.registry.get(form).serialize_proto(model)) == model


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_saved_on_windows_reads_the_same(opscope, fixtures, form, encoding):
    model = onnx.load(fixtures / "onnx/nested-loop-if-scan.onnx")
    clean = onnx.serialization.registry.get(form).serialize_proto(model).decode()
    saved = ("\n\n" + clean).replace("\n", "\r\n").encode(encoding)
    assert as_binary(opscope, saved) == as_binary(opscope, clean)


@pytest.mark.parametrize("form", FORMS)
def test_a_graph_alone_becomes_a_model(opscope, form):
    graph = onnx.parser.parse_graph("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    model = as_binary(opscope, onnx.serialization.registry.get(form).serialize_proto(graph))
    onnx.checker.check_model(model)
    assert model.graph == graph


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("g (float x) => (float y) {\n  y = Relu(x\n}", "line 3, column 1: expected ')'"),
        ("g (flaot[2] x) => (y) {}", "line 1, column 4: expected a type"),
        ("g (x) => (y) { y = Relu(x)", "expected '}', but the file ends"),
        ('g (x) => (y) { y = Op<a: int = "s">(x) }', "expected int, but this is string"),
        ("g (x) => (y) { y = Op<a = []>(x) }", "an empty list needs"),
        ("g () => () <float16[1] h = {1.5}> {}", "written as its bits"),
        ("<ir_verison: 8> g () => () {}", "no setting 'ir_verison'"),
        ("ir_version: 8\ngraph {\n  name: 5\n}", "line 3"),
        ('{"irVersion": "8", "graph": {"node": 5}}', "line 1 column"),
    ],
)
def test_mistakes_are_located(opscope, text, words):
    assert words in opscope("info", "-", stdin=text, status=2).stderr
