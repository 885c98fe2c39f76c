"""Input past a limit is refused with a message that names it, in little memory. docs/reference/limits.md lists them."""

import gzip
import json
import struct
import zipfile

import onnx
import pytest
from onnx import helper
from strain import field, nested, onnx_file, within, write_bomb
from torch_files import Instance, Tensor, pickle_file, pickled, write_archive, write_checkpoint, write_script

CHEAP = within(300)
FAR = 20_000
SMALL_GRAPH = '{"nodes": [{"op": "Relu", "inputs": ["x"], "outputs": ["y"]}]}'


def brackets(depth, opening="[", core="", closing="]"):
    return opening * depth + core + closing * depth


def onnx_bodies(depth):
    def wrap(body):
        return field(1, field(4, b"Loop") + field(5, field(1, b"body") + field(6, body) + b"\xa0\x01\x05"))

    return onnx_file(nested(depth, wrap, field(2, b"core")))


def onnx_types(depth):
    ty = nested(depth, lambda item: field(4, field(1, item)), field(1, b"\x08\x01"))
    return onnx_file(field(1, field(4, b"Relu")) + field(11, field(1, b"x") + field(2, ty)))


def onnx_syntax(depth):
    return '<ir_version: 10, opset_import: ["": 21]>\n' + brackets(
        depth, "g () => () { y = Loop <body = ", "g () => () {}", "> () }"
    )


def onnx_protobuf_text(depth):
    opening = 'node { op_type: "Loop" attribute { name: "body" type: GRAPH g { '
    return "ir_version: 10 graph { " + brackets(depth, opening, "", "} } } ") + "}"


def onnx_json(depth):
    opening = '{"node": [{"opType": "Loop", "attribute": [{"name": "body", "type": "GRAPH", "g": '
    return '{"irVersion": "10", "graph": ' + brackets(depth, opening, "{}", "}]}]}") + "}"


def json_bodies(depth):
    graphs = [{"id": i, "nodes": [{"op": "Loop", "attributes": {"body": {"graph": i + 1}}}]} for i in range(depth)]
    return json.dumps({"nodes": graphs[0]["nodes"], "graphs": [*graphs[1:], {"id": depth, "nodes": []}]})


def json_scopes(depth):
    return json.dumps({"nodes": [{"op": "Relu", "scope": "/".join("a" * depth)}]})


def json_lists(depth):
    return '{"nodes": [{"op": "Relu", "attributes": {"a": ' + brackets(depth) + "}}]}"


def netron_bodies(depth):
    def graph(index):
        body = {"name": "body", "graphs": [index + 1]}
        return {"nodes": [{"type": {"name": "Loop"}, "attributes": [body]}]}

    return json.dumps({"signature": "netron:test", "graphs": [*map(graph, range(depth)), {"nodes": []}]})


def netron_lists(depth):
    node = '{"type": {"name": "Relu"}, "attributes": [{"name": "a", "value": ' + brackets(depth) + "}]}"
    return '{"signature": "netron:test", "graphs": [{"nodes": [' + node + "]}]}"


def safetensors_lists(depth):
    header = ('{"__metadata__": {"a": ' + brackets(depth) + "}}").encode()
    return len(header).to_bytes(8, "little") + header


def archives(depth):
    return nested(depth, gzip.compress, SMALL_GRAPH.encode())


@pytest.mark.parametrize(
    ("make", "deepest", "too_deep", "message"),
    [
        (onnx_bodies, 200, 201, "nested more than 200 deep"),
        (onnx_bodies, 1, 5000, "nested more than 200 deep"),
        (onnx_types, 200, FAR, "nested more than 200 deep"),
        (onnx_syntax, 190, FAR, "nested more than 200 deep"),
        (onnx_protobuf_text, 25, FAR, "limit"),
        (onnx_json, 25, FAR, "limit"),
        (json_bodies, 200, 1000, "nested more than 200 deep"),
        (json_scopes, 200, 201, "nested more than 200 deep"),
        (json_lists, 120, FAR, "limit"),
        (netron_bodies, 200, 1000, "nested more than 200 deep"),
        (netron_lists, 110, FAR, "limit"),
        (safetensors_lists, 120, FAR, "limit"),
        (archives, 4, 5, "nested more than 4 deep"),
    ],
)
def test_nesting_is_drawn_up_to_its_limit_and_refused_past_it(opscope, make, deepest, too_deep, message):
    assert "</svg>" in opscope("export", "-", "--depth", 1000, "-o", "-", stdin=make(deepest), **CHEAP).stdout
    assert message in opscope("info", "-", stdin=make(too_deep), status=2, **CHEAP).stderr


@pytest.mark.parametrize(
    "line",
    [
        "return " + brackets(FAR, "torch.neg(", "x", ")"),
        "return " + "-" * FAR + "x",
        "return x" + " + x" * FAR,
        "return x" + ".y" * FAR,
        "y : " + brackets(FAR, "List[", "int") + " = []",
        "".join(f"if x:\n    {' ' * (depth + 1)}" for depth in range(1500)) + "pass",
    ],
    ids=["calls", "signs", "sums", "attributes", "types", "branches"],
)
def test_a_deep_torchscript_method_is_left_as_one_node(opscope, tmp_path, line):
    code = f"class Net(Module):\n  def forward(self: __torch__.Net, x: Tensor) -> Tensor:\n    {line}\n"
    assert "200 deep" in opscope("info", write_script(tmp_path / "deep.pt", code), **CHEAP).stderr


def test_deep_torchscript_modules_are_refused(opscope, tmp_path):
    code = "class Net(Module):\n  inner : __torch__.Net\n  def forward(self: __torch__.Net, x: Tensor) -> Tensor:\n"
    opening, closing = pickled(Instance("Net", {"inner": b"@"})).split(b"@")
    attributes = {"inner": opening * FAR + b"N" + closing * FAR}
    path = write_script(tmp_path / "deep.pt", code + "    return self.inner.forward(x)\n", attributes)
    assert "200 deep" in opscope("info", path, status=2, **CHEAP).stderr


def test_a_deep_checkpoint_is_refused(opscope, tmp_path):
    path = write_checkpoint(tmp_path / "deep.pth", pickled(Tensor((1,))) + b"\x85" * FAR)
    assert "200 deep" in opscope("info", path, status=2, **CHEAP).stderr


def test_deep_bodies_of_an_exported_program_are_refused(opscope, tmp_path):
    opening = '{"nodes": [{"target": "f", "outputs": [], "inputs": [{"name": "", "arg": {"as_graph": {"graph": '
    program = '{"graph_module": {"graph": ' + brackets(FAR, opening, "{}", "}}}]}]}") + "}}"
    path = write_archive(tmp_path / "deep.pt2", {"archive_format": "pt2", "models/model.json": program})
    assert "limit" in opscope("info", path, status=2, **CHEAP).stderr


def test_a_deep_schema_is_refused(opscope):
    assert "nesting" in opscope("schema", stdin="f(" + "(" * FAR, status=2, **CHEAP).stderr


def test_an_expression_may_nest_to_any_depth(opscope):
    assert (
        json.loads(opscope("info", "-", "--json", stdin="y = " + brackets(FAR, "-(", "A", ")"), **CHEAP).stdout)[
            "nodes"
        ]
        == FAR
    )


def test_a_deep_table_is_refused(opscope, tmp_path):
    (table := tmp_path / "deep.json").write_text(brackets(FAR))
    assert "limit" in opscope("export", "-", "--data", table, "-o", "-", stdin=SMALL_GRAPH, status=2, **CHEAP).stderr


@pytest.mark.parametrize(
    "members",
    [
        {"model.onnx": 4097},
        {f"part{i}": 1025 for i in range(4)},
        {"model/data.pkl": 1, "model/data/0": 2048, "model/data/1": 2048},
    ],
    ids=["one member", "all members", "checkpoint"],
)
def test_a_zip_archive_that_unpacks_too_far_is_refused(opscope, tmp_path, members):
    refusal = opscope("info", write_bomb(tmp_path / "bomb.zip", members), status=2, **CHEAP).stderr
    assert "more than 4 GiB" in refusal
    assert "unpack the file first" in refusal


def test_a_member_is_unpacked_no_further_than_it_claims(opscope, tmp_path):
    bomb = write_bomb(tmp_path / "bomb.zip", {"model.onnx": 4097}, claimed=1000)
    assert "compressed data" in opscope("info", bomb, status=2, **CHEAP).stderr


def test_a_model_that_packs_unusually_well_opens(opscope, tmp_path):
    (path := tmp_path / "blank.json.gz").write_bytes(gzip.compress(SMALL_GRAPH.encode() + b" " * (17 << 20)))
    assert opscope.info(path)["nodes"] == 1


def test_a_model_of_any_name_is_found_in_a_zip_archive(opscope, tmp_path):
    path = write_archive(tmp_path / "net.zip", {"net": SMALL_GRAPH, "notes": "\0"}, zipfile.ZIP_DEFLATED)
    assert opscope.info(path)["nodes"] == 1


def test_a_tensor_that_is_huge_only_when_dense_is_not_read(opscope, tmp_path):
    broadcast = pickled(Tensor((1, 1))).replace(pickled((1, 1)) * 2, pickled((1 << 16, 1 << 16)) + pickled((0, 0)))
    checkpoint = write_archive(tmp_path / "wide.pth", {"data.pkl": pickle_file({"w": broadcast}), "data/0": bytes(4)})
    parts = [helper.make_tensor(name, dtype, [1], [1]) for name, dtype in (("w", 1), ("at", 7))]
    graph = helper.make_graph([], "g", [], [], sparse_initializer=[helper.make_sparse_tensor(*parts, [1 << 32])])
    onnx.save(helper.make_model(graph), sparse := tmp_path / "sparse.onnx")
    for path in checkpoint, sparse:
        assert opscope.info(path)["parameters"] == 1 << 32
        assert "limit" in opscope("weights", path, "-o", tmp_path / "w.npy", status=2, **CHEAP).stderr
    assert "larger than opscope's limit" in opscope("check", checkpoint, **CHEAP).stdout


def test_a_safetensors_header_past_the_limit_names_it(opscope, tmp_path):
    path = tmp_path / "wordy.safetensors"
    with path.open("wb") as file:
        file.write(struct.pack("<Q", 100_000_008) + b"{")
        file.truncate(100_000_016)
    assert "limit is 100 MB" in opscope("info", path, status=2).stderr


@pytest.mark.parametrize(("count", "status"), [(1000, 0), (1001, 2)])
def test_a_declaration_of_too_many_variables_names_the_limit(opscope, tmp_path, count, status):
    (path := tmp_path / "wide.expr").write_text(", ".join(f"A{i}" for i in range(count)) + ": [2]\nA0 + A1")
    assert ("more than 1000 names" in opscope("info", path, status=status).stderr) == bool(status)


def test_a_column_past_the_limit_names_it(opscope, fixtures, tmp_path):
    record = {"name": "/fc/Gemm", **{f"c{i}": i for i in range(300)}}
    (table := tmp_path / "wide.json").write_text(json.dumps([record]))
    model = fixtures / "onnx/resnet-qdq-int8.onnx"
    done = opscope("export", model, "-o", "-", "--data", table, "--color-by", "c299", status=2)
    assert "first 256 columns" in done.stderr
