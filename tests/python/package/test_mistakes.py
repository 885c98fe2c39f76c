"""A likely mistake gets a message that says what to do."""

import json

import pytest

import opscope
from opscope import compat

RELU = b'<ir_version: 9, opset_import: ["" : 18]> g (float[2] x) => (float[2] y) { y = Relu(x) }'


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: opscope.load(opscope.Builder()), "finish"),
        (lambda: opscope.load(RELU).show(), r"opscope\.show\(model\)"),
        (lambda: opscope.load(RELU).export(data=[1]), "a path or a dict of numbers by node, not list"),
        (lambda: opscope.load(RELU).export(values={"y": [[1], [1, 2]]}), r"values\['y'\] must be one array"),
        (lambda: opscope.parse_schema(None), "must be a string, not NoneType"),
        (lambda: opscope.find_schemas(None), "must be a string, not NoneType"),
        (lambda: compat.to_dot(RELU, rt_shapes={"y": ("N", None)}), r"rt_shapes\['y'\] must be"),
        (lambda: compat.to_dot(RELU, rt_shapes=[2]), "rt_shapes must be a dict"),
    ],
)
def test_the_message_says_what_to_do(mistake, message):
    with pytest.raises(opscope.Error, match=message):
        mistake()


def test_inputs_and_attributes_in_the_wrong_place():
    builder = opscope.Builder()
    x = builder.input("x")
    for add in (builder.add, builder.apply):
        with pytest.raises(opscope.Error, match="as one list"):
            add("Add", x, x)
    with pytest.raises(TypeError, match=r"attributes=\{'axis'"):
        builder.apply("Softmax", x, axis=1)


def test_the_hint_for_hidet_s_model_works():
    model = compat.Model(compat.Graph([], [], [], "empty"))
    with pytest.raises(opscope.Error, match=r"json\.dumps\(model\.export\(\)\)\.encode\(\)"):
        opscope.load(model)
    assert opscope.load(json.dumps(model.export()).encode()).info()["ops"] == {}


@pytest.mark.parametrize("keyword", ["entry", "method", "data_folder"])
def test_show_passes_the_keywords_of_load_on(keyword):
    with pytest.raises(opscope.Error, match=f"{keyword} must be"):
        opscope.show(RELU, browser=False, block=False, **{keyword: 1})
