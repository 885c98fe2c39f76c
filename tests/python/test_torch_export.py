import json
import zipfile

import pytest
from shape_checks import inferred_values


@pytest.fixture
def pt2(fixtures):
    return lambda name: fixtures / "pt2" / f"{name}.pt2"


def graph_of(opscope, path):
    return json.loads(opscope("export", path, "--format", "json", "-o", "-").stdout)


def rewritten(source, target, change):
    """A copy of an archive. `change` gives each member's new content, or None to drop it."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            if (content := change(name, old.read(name))) is not None:
                new.writestr(name, content)
    return target


@pytest.mark.parametrize("version", ["22", "23", "25"])
def test_older_layouts_open(opscope, pt2, version):
    info = opscope.info(pt2(f"masked-torch{version}"), "--dim", "batch=5")
    assert [(weight["name"], weight["shape"]) for weight in info["weights"]] == [
        ("fc.weight", [6, 4]),
        ("fc.bias", [6]),
    ]
    assert (info["macs"], info["warnings"]) == (5 * 24, [])
    assert inferred_values(opscope, pt2(f"masked-torch{version}"))["cat"]["shape"] == ["2*batch", 2]


@pytest.mark.parametrize("version", ["28", "216"])
def test_tied_weights_count_once(opscope, pt2, version):
    info = opscope.info(pt2(f"tied-torch{version}"))
    assert {"embed.weight", "head.weight", "block.weight", "alias.weight"} < {w["name"] for w in info["weights"]}
    assert (info["parameters"], info["warnings"]) == (20 * 8 + 8 * 8 + 8 + 8, [])


def test_symbols_get_readable_names(opscope, pt2):
    info = opscope.info(pt2("lenet-dynamic-torch216"))
    assert info["inputs"][0]["shape"][0] == info["outputs"][0]["shape"][0] == "batch"
    assert info["metadata"]["dimension batch"].startswith("s")


def test_the_signature_sorts_inputs_from_weights(opscope, pt2):
    info = opscope.info(pt2("structured-io-torch216"))
    assert [value["name"] for value in info["inputs"]] == ["batch_x", "batch_y", "scale", "mask"]
    assert [weight["name"] for weight in info["weights"]] == ["fc.weight", "fc.bias", "steps", "cache", "table"]
    assert (len(info["outputs"]), info["nodes_total"] - info["nodes"], info["warnings"]) == (4, 2, [])


def test_bodies_read_outer_values_directly(opscope, pt2):
    rows = json.loads(opscope("info", pt2("cond-torch28"), "--nodes", "--json").stdout)["nodes"]
    inner = [row for row in rows if row["op"] == "aten.linear.default" and row["graph"] != 0]
    assert len(inner) == 2
    assert all(row["parameters"] > 0 and row["macs"] > 0 for row in inner)


def test_nodes_keep_their_lists_modules_and_lines(opscope, pt2):
    nodes = {node["name"]: node for node in graph_of(opscope, pt2("masked-torch25"))["nodes"]}
    assert nodes["cat"]["inputs"][:2] == ["index_1", "index_1"]
    assert nodes["linear"]["inputs"] == ["x", "fc.weight", "fc.bias"]
    assert "/example/make_pt2_fixture.py:18" in json.dumps(nodes["linear"])
    assert "-inf" in json.dumps(nodes["masked_fill"])


def test_another_input_shape_replaces_the_stored_ones(opscope, pt2):
    values = inferred_values(opscope, pt2("masked-torch25"), "--input-shape", "x=7,4", "--input-shape", "index=5")
    assert values["view"]["shape"] == [7, 10]


def test_a_graph_opens_without_its_weights(opscope, pt2, tmp_path):
    def drop(name, content):
        return None if "/data/weights/" in name else content

    info = opscope.info(rewritten(pt2("tied-torch216"), tmp_path / "bare.pt2", drop))
    assert info["nodes"] == 8
    assert "no readable values for 'embed.weight'" in info["warnings"][0]


@pytest.mark.parametrize(
    ("program", "message"), [(b'{"graph_module": 1}', "not that of an exported program"), (None, "holds no program")]
)
def test_a_broken_program_is_refused(opscope, pt2, tmp_path, program, message):
    def replace(name, content):
        return program if name.endswith("model.json") else content

    assert (
        message in opscope("info", rewritten(pt2("tied-torch216"), tmp_path / "broken.pt2", replace), status=2).stderr
    )


def test_the_programs_of_an_archive_are_its_entries(opscope, pt2, tmp_path):
    path = tmp_path / "both.pt2"
    with (
        zipfile.ZipFile(pt2("tied-torch216")) as tied,
        zipfile.ZipFile(pt2("lenet-dynamic-torch216")) as lenet,
    ):
        members = {name.split("/", 1)[1]: tied.read(name) for name in tied.namelist()}
        [program] = [name for name in lenet.namelist() if name.endswith("models/model.json")]
        members["models/lenet.json"] = lenet.read(program)
    with zipfile.ZipFile(path, "w") as both:
        for name, content in members.items():
            both.writestr(f"both/{name}", content)
    usual, chosen = opscope.info(path), opscope.info(path, "--entry", "lenet")
    assert (usual["entries"], usual["entry"], chosen["entry"]) == (["model", "lenet"], "model", "lenet")
    assert usual["ops"] == opscope.info(pt2("tied-torch216"))["ops"]
    assert chosen["ops"] == opscope.info(pt2("lenet-dynamic-torch216"))["ops"]
    assert "its entries are model, lenet" in opscope("info", path, "--entry", "vit", status=2).stderr
