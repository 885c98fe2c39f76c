"""`show`."""

import json

MODEL = """
<ir_version: 9, opset_import: ["" : 18]>
g (float[N, 2] x) => (float[] y) <float[2, 3] w = {1, 2, 3, 4, 5, 6}> {
    [first] a = Neg(x)
    [product] b = Gemm<alpha = 0.1>(a, w)
    [act] c = Relu(b)
    [last] y = Add(b, c)
}"""


def show(opscope, *args):
    (entry,) = json.loads(opscope("show", "-", *args, "--json", stdin=MODEL).stdout)["matches"]
    return entry


def near(entry, side):
    return [(neighbour["distance"], neighbour["name"]) for neighbour in entry[side]]


def test_a_node_has_ports_shapes_and_neighbours(opscope):
    entry = show(opscope, "product")
    assert (entry["kind"], entry["op"], entry["attributes"]) == ("node", "Gemm", {"alpha": 0.1})
    inputs = [(link["port"], link["name"], link["shape"], link["origin"]) for link in entry["inputs"]]
    assert inputs == [("A", "a", ["N", 2], "node"), ("B", "w", [2, 3], "weight")]
    assert entry["outputs"][0]["shape"] == ["N", 3]
    assert (near(entry, "upstream"), near(entry, "downstream")) == ([(1, "first")], [(1, "act"), (1, "last")])


def test_around_lists_each_operator_at_its_least_distance(opscope):
    entry = show(opscope, "y", "--around", 3)
    assert (entry["kind"], entry["is_output"]) == ("value", True)
    assert near(entry, "upstream") == [(1, "last"), (2, "product"), (2, "act"), (3, "first")]


def test_the_text_has_small_weights(opscope):
    text = opscope("show", "-", "product", stdin=MODEL).stdout
    assert text.startswith("product  Gemm\n")
    assert "[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]" in text


def test_a_wrong_name_gets_near_matches(opscope):
    assert "did you mean product" in opscope("show", "-", "prodcut", stdin=MODEL, status=2).stderr


def test_an_exported_program_has_module_and_source_line(opscope, fixtures):
    done = opscope("show", fixtures / "pt2/lenet-dynamic-torch216.pt2", "conv2d", "--json")
    (entry,) = json.loads(done.stdout)["matches"]
    assert "Conv2d" in entry["module"]
    assert ".py:" in entry["source"]
