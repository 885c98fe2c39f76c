"""Our own JSON, against its schema and through a round trip."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
MODELS = [
    *(FIXTURES / "onnx" / f"{name}.onnx" for name in ["nested-loop-if-scan", "functions-overloads", "awkward-names"]),
    *(FIXTURES / "onnx" / f"{name}.onnx" for name in ["dtypes", "sparse-initializers", "sequence-map-optional"]),
    FIXTURES / "netron/hidet_0.6.1_cnn.json",
    FIXTURES / "expr/cut.expr",
    FIXTURES / "json/version-1.json",
]


def closed(schema):
    """The schema without room for later keys, so that every key that is written must be in it."""
    if isinstance(schema, list):
        return [closed(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(part) for key, part in schema.items()}
    return {"additionalProperties": False, **inner} if schema.get("type") == "object" else inner


@pytest.fixture(scope="module")
def validator():
    schema = json.loads((ROOT / "docs/graph.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(closed(schema))


def exported(opscope, model, **options):
    return opscope("export", model, "--format", "json", "-o", "-", **options).stdout


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.name)
def test_output_fits_the_schema_and_reads_back(opscope, validator, model):
    text = exported(opscope, model)
    validator.validate(json.loads(text))
    assert exported(opscope, "-", stdin=text) == text
    before, after = opscope.info(model), json.loads(opscope("info", "-", "--json", stdin=text).stdout)
    for key in "nodes", "nodes_total", "functions", "ops_total", "weights", "parameters", "macs":
        assert after[key] == before[key]


def test_the_documented_minimal_form_is_valid_and_drawn(opscope, validator):
    text = re.search(r"```json\n(.*?)```", (ROOT / "docs/formats/text.md").read_text(), re.DOTALL)[1]
    validator.validate(json.loads(text))
    assert not validator.is_valid({"nodes": [{"inputs": []}]})
    drawn = opscope("export", "-", "-o", "-", stdin=text)
    assert ">Dense<" in drawn.stdout and not drawn.stderr


def test_an_opset_gives_a_hand_written_graph_shapes(opscope):
    graph = {
        "opsets": [{"domain": "", "version": 21}],
        "nodes": [{"op": "Reshape", "inputs": ["x", "to"], "outputs": ["y"]}],
        "values": [
            {"name": "x", "dtype": "float32", "shape": ["batch", 2, 3]},
            {"name": "to", "dtype": "int64", "shape": [2], "weight": {"data": [0, -1]}},
        ],
    }
    values = json.loads(exported(opscope, "-", stdin=json.dumps(graph)))["values"]
    assert values[-1] == {"name": "y", "graph": 0, "dtype": "float32", "shape": ["batch", 6]}


@pytest.mark.parametrize("form", ["netron", "hidet"])
@pytest.mark.parametrize(
    "name",
    ["pt2/tied-torch216.pt2", "pt2/lenet-dynamic-torch216.pt2", "torchscript/bert-traced-torch28.pt"],
)
def test_netrons_json_keeps_tied_weights_and_costs(opscope, fixtures, name, form):
    before = opscope.info(fixtures / name)
    written = opscope("export", fixtures / name, "--format", form, "-o", "-").stdout
    after = json.loads(opscope("info", "-", "--json", stdin=written).stdout)
    assert (after["parameters"], after["formulas"]["macs"]) == (before["parameters"], before["formulas"]["macs"])
