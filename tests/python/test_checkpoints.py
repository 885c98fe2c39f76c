"""Checkpoints and safetensors: weights without a graph."""

import json
import os
import struct
import subprocess
import zipfile

import pytest
from torch_files import Instance, Tensor, pickle_file, pickled, write_archive, write_checkpoint, write_safetensors

RESNETS = ["resnet-state-dict-torch28", "resnet-state-dict-nozip-torch113", "resnet-pickled-module-torch28"]


def shapes(info):
    return {weight["name"]: weight["shape"] for weight in info["weights"]}


@pytest.mark.parametrize("name", RESNETS)
def test_each_form_lists_the_state_dict_and_says_how_to_get_a_graph(opscope, fixtures, name):
    info = opscope.info(fixtures / f"checkpoint/{name}.pth")
    assert (info["format"], info["nodes"], len(info["weights"]), info["parameters"]) == ("checkpoint", 0, 62, 12332)
    assert {"name": "stem.0.weight", "dtype": "float32", "shape": [8, 3, 7, 7]}.items() <= info["weights"][0].items()
    [warning] = info["warnings"]
    assert "no graph" in warning and "torch.export" in warning


def test_a_training_checkpoint_names_tensors_by_their_path(opscope, tmp_path):
    saved = {
        "epoch": 7,
        "model": {"fc.weight": Tensor((2, 3))},
        "optimizer": {"state": {0: {"exp_avg": Tensor((2, 3), "1")}}, "param_groups": [{"lr": 0.1}]},
        "history": [0.5, Instance("Meter", {"sum": Tensor((), "2")})],
    }
    path = write_checkpoint(tmp_path / "last.ckpt", saved)
    expected = {"model.fc.weight": [2, 3], "optimizer.state.0.exp_avg": [2, 3], "history.1.sum": []}
    assert shapes(opscope.info(path)) == expected
    assert ["epoch", "7"] in [line.split() for line in opscope("info", path).stdout.splitlines()]


def test_tied_weights_are_listed_twice_and_counted_once(opscope, tmp_path):
    info = opscope.info(write_checkpoint(tmp_path / "m.pt", {"embed": Tensor((4, 2)), "head": Tensor((4, 2))}))
    assert (shapes(info), info["parameters"]) == ({"embed": [4, 2], "head": [4, 2]}, 8)


def test_nothing_in_a_pickle_is_called(opscope, tmp_path):
    call = b"cos\nmkdir\n" + pickled((str(tmp_path / "made"),)) + b"R"
    info = opscope.info(write_checkpoint(tmp_path / "m.pt", {"hook": call, "w": Tensor((2,))}))
    assert shapes(info) == {"w": [2]}
    assert not (tmp_path / "made").exists()


def test_a_container_that_holds_itself_is_walked_once(opscope, tmp_path):
    cycle = b"}q\x00(" + pickled("self") + b"h\x00" + pickled("w") + pickled(Tensor((2,))) + b"u"
    assert shapes(opscope.info(write_checkpoint(tmp_path / "m.pt", cycle))) == {"w": [2]}


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        pytest.param(b"N" + b"\x85" * 100_000, "nested more than 200 deep", id="deep"),
        pytest.param(pickled(Tensor((1,))) + b"2\x86" * 100, "limit", id="doubling"),
        pytest.param(b"X\xff\xff\xff\xff", "truncated", id="long string"),
        pytest.param(b"h\x09", "damaged", id="unknown memo"),
        pytest.param(b"I1\n", "protocol", id="text protocol"),
    ],
)
def test_a_bad_pickle_is_refused(opscope, tmp_path, saved, message):
    assert message in opscope("info", write_checkpoint(tmp_path / "m.pt", saved), status=2).stderr


def test_a_plain_pickle_is_named_as_such(opscope):
    assert "Python pickle" in opscope("info", "-", stdin=pickle_file({"coef": [0.5]}), status=2).stderr


def test_missing_and_short_data_give_one_warning(opscope, tmp_path):
    info = opscope.info(write_checkpoint(tmp_path / "m.pt", {"long": Tensor((99,)), "lost": Tensor((2,), "7")}))
    assert shapes(info) == {"long": [99], "lost": [2]}
    assert info["warnings"][1:] == ["the values of 2 of the weights cannot be read: the stored data is truncated"]


def test_a_truncated_file_of_the_older_form_still_lists_its_weights(opscope, fixtures):
    whole = (fixtures / "checkpoint/resnet-state-dict-nozip-torch113.pth").read_bytes()
    info = json.loads(opscope("info", "-", "--json", stdin=whole[:-20_000]).stdout)
    assert len(info["weights"]) == 62
    assert "truncated" in info["warnings"][1]


def test_an_archive_that_was_zipped_again_reads_the_same(opscope, fixtures, tmp_path):
    original = fixtures / "checkpoint/resnet-state-dict-torch28.pth"
    with zipfile.ZipFile(original) as archive:
        members = {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}
    assert opscope.info(write_archive(tmp_path / "m.pth", members, zipfile.ZIP_DEFLATED)) == opscope.info(original)


def test_no_tensor_data_is_read(opscope, tmp_path):
    entry = {"dtype": "F32", "shape": [1 << 14, 1 << 14], "data_offsets": [0, 1 << 30]}
    path = write_safetensors(tmp_path / "large.safetensors", {}, w=entry)
    os.truncate(path, path.stat().st_size + (1 << 30))
    done = subprocess.run(["/usr/bin/time", "-f%M", opscope, "info", path], capture_output=True, text=True, check=True)
    assert "268,435,456" in done.stdout
    assert int(done.stderr.split()[-1]) < 100_000


@pytest.mark.parametrize(
    ("stored", "dtype", "size"),
    [
        ("BOOL", "bool", 4),
        ("BF16", "bfloat16", 8),
        ("U16", "uint16", 8),
        ("C64", "complex64", 32),
        ("F4", "float4_e2m1fn", 2),
        ("F6_E3M2", "float6_e3m2fn", 3),
        ("F8_E4M3", "float8_e4m3fn", 4),
        ("F8_E4M3FNUZ", "float8_e4m3fnuz", 4),
        ("F8_E5M2", "float8_e5m2", 4),
        ("F8_E8M0", "float8_e8m0fnu", 4),
    ],
)
def test_safetensors_element_types(opscope, tmp_path, stored, dtype, size):
    entry = {"dtype": stored, "shape": [4], "data_offsets": [0, size]}
    path = write_safetensors(tmp_path / "m", {}, w=entry, __metadata__={"format": "pt"})
    path.write_bytes(path.read_bytes() + bytes(size))
    info = opscope.info(path)
    assert (info["format"], info["weights"][0]["dtype"], len(info["warnings"])) == ("safetensors", dtype, 1)


def test_damaged_safetensors(opscope, tmp_path):
    whole = write_safetensors(tmp_path / "m", {"a": [2], "b": [3]}).read_bytes()
    info = json.loads(opscope("info", "-", "--json", stdin=whole[:-1]).stdout)
    assert shapes(info) == {"a": [2], "b": [3]}
    assert "'b': the stored data is truncated" in info["warnings"][1]
    assert "header is truncated" in opscope("info", "-", stdin=whole[:30], status=2).stderr
    assert "header is not valid" in opscope("info", "-", stdin=struct.pack("<Q", 7) + b'{"a":1}', status=2).stderr


def write_index(folder, weight_map, encoding="utf-8"):
    path = folder / "model.index.json"
    path.write_text(json.dumps({"metadata": {"total_size": 0}, "weight_map": weight_map}, indent=2), encoding)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_index_joins_safetensors_shards(opscope, tmp_path, encoding):
    write_safetensors(tmp_path / "1.safetensors", {"h.0.w": [2], "h.1.w": [2]})
    write_safetensors(tmp_path / "2.safetensors", {"head": [3]})
    files = {"head": "2.safetensors", "h.0.w": "1.safetensors", "h.1.w": "1.safetensors"}
    info = opscope.info(write_index(tmp_path, files, encoding))
    assert list(shapes(info).items()) == [("h.0.w", [2]), ("h.1.w", [2]), ("head", [3])]
    assert (info["format"], len(info["warnings"])) == ("safetensors", 1)


def test_an_index_joins_pickled_shards_and_names_what_is_missing(opscope, tmp_path):
    (tmp_path / "model").mkdir()
    write_checkpoint(tmp_path / "model/1.bin", {"a": Tensor((2,))})
    write_checkpoint(tmp_path / "outside.bin", {"d": Tensor((2,))})
    info = opscope.info(
        write_index(tmp_path / "model", {"a": "1.bin", "b": "1.bin", "c": "2.bin", "d": "../outside.bin"})
    )
    assert shapes(info) == {"a": [2]}
    outside, lacking, missing = info["warnings"][1:]
    assert "outside the model's folder" in outside
    assert "'1.bin'" in lacking and "'b'" in lacking
    assert "'2.bin'" in missing and "is missing" in missing


def test_hidet_output_says_which_weights_it_has_no_place_for(opscope, fixtures):
    done = opscope("export", fixtures / "checkpoint/resnet-state-dict-torch28.pth", "--format", "hidet", "-o", "-")
    assert "hidet output leaves out 62 weights that no operator reads" in done.stderr


@pytest.mark.parametrize(("was", "now"), [("", "module."), ("_orig_mod.module.", ""), ("model.", "state_dict.")])
def test_diff_pairs_weights_behind_a_wrappers_prefix(opscope, tmp_path, was, now):
    shapes = {"0.weight": [2, 2], "0.bias": [2], "head.weight": [3, 2]}
    old = write_safetensors(tmp_path / "old.safetensors", {was + name: shape for name, shape in shapes.items()})
    shapes["head.weight"] = [4, 2]
    new = write_safetensors(tmp_path / "new.safetensors", {now + name: shape for name, shape in shapes.items()})
    changes = json.loads(opscope("diff", old, new, "--json", status=1).stdout)["changes"]
    assert [(change["kind"], change["subject"], change["new_name"]) for change in changes] == [
        ("changed", f"{was}*", f"{now}*"),
        ("changed", f"{was}head.weight", f"{now}head.weight"),
    ]


@pytest.mark.parametrize(
    ("start", "offsets", "size", "fault"),
    [
        (" \n", [(0, 4), (4, 8)], 8, None),
        ("", [(4, 8), (0, 4)], 8, None),
        ("", [(0, 4), (2, 6)], 6, "'b' overlaps 'a'"),
        ("", [(0, 4), (8, 12)], 12, "4 bytes before 'b' belong to no weight"),
        ("", [(0, 4), (4, 8)], 10, "the last 2 bytes belong to no weight"),
    ],
)
def test_safetensors_must_fill_their_file_exactly(opscope, tmp_path, start, offsets, size, fault):
    entries = {name: {"dtype": "F32", "shape": [1], "data_offsets": at} for name, at in zip("ab", offsets, strict=True)}
    header = (start + json.dumps(entries)).encode()
    (path := tmp_path / "m.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(size))
    findings = json.loads(opscope("check", path, "--json", status=int(bool(fault))).stdout)["findings"]
    assert [found["message"] for found in findings if found["severity"] == "error"] == ([fault] if fault else [])
