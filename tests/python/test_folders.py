"""A folder stands for the model in it."""

import json
import shutil
import struct
import zipfile

import pytest


def safetensors(*names):
    entries = {name: {"dtype": "F32", "shape": [2], "data_offsets": [8 * i, 8 * i + 8]} for i, name in enumerate(names)}
    header = json.dumps(entries).encode()
    return struct.pack("<Q", len(header)) + header + bytes(8 * len(names))


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def weight_names(opscope, path):
    return [weight["name"] for weight in opscope.info(path)["weights"]]


CLUTTER = {
    "README.md": "# A model",
    "train.py": "x = a + b",
    "vocab.json": '{"nodes": 1}',
    "weights.bin": bytes(range(256)),
    "data.pkl": b"\x80\4N.",
    "._net.onnx": b"\0\5\x16\7",
    ".git/old.onnx": b"",
}
SHARDS = {
    "model.safetensors.index.json": json.dumps({"weight_map": {"a": "1-of-2.safetensors", "b": "2-of-2.safetensors"}}),
    "1-of-2.safetensors": safetensors("a"),
    "2-of-2.safetensors": safetensors("b"),
}


@pytest.mark.parametrize("name", ["net.onnx", "NET.ONNX", "net", "onnx/net.onnx"])
def test_the_only_model_among_other_files_opens(opscope, fixtures, tmp_path, name):
    model = fixtures / "onnx/unet-legacy-opset13.onnx"
    fill(tmp_path, {**CLUTTER, name: model.read_bytes()})
    assert opscope.info(tmp_path) == opscope.info(model)


def test_a_json_file_is_told_from_others_by_its_content(opscope, fixtures, tmp_path):
    fill(tmp_path, {"config.json": '{"layers": 2}', "net.json": (fixtures / "json/version-1.json").read_bytes()})
    assert opscope.info(tmp_path) == opscope.info(tmp_path / "net.json")


def test_arrays_count_only_where_there_is_no_other_model(opscope, fixtures, tmp_path):
    folder = fill(tmp_path / "net", {"README": "A model", "inputs.npz": (fixtures / "fuzz/run.npz").read_bytes()})

    def formats():
        zipped = shutil.make_archive(tmp_path / "all", "zip", folder)
        return opscope.info(folder)["format"], opscope.info(zipped)["format"]

    assert formats() == (opscope.info(folder / "inputs.npz")["format"],) * 2
    fill(folder, {"net.bin": safetensors("a")})
    assert formats() == ("safetensors", "safetensors")


def test_a_model_finds_its_weight_file_and_may_be_a_link(opscope, tmp_path):
    text = '<ir_version: 10, opset_import: ["": 18]> g () => () <uint8[2] w = ["location": "w.bin"]> {}'
    fill(tmp_path / "real", {"net.onnxtxt": text, "w.bin": b"\3\5"})
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/net.onnxtxt").symlink_to(tmp_path / "real/net.onnxtxt")
    for folder in "real", "linked":
        assert json.loads(opscope("weights", tmp_path / folder, "--json").stdout)["weights"][0]["max"] == 5


def test_shards_are_one_model_in_a_folder_and_in_a_zip(opscope, tmp_path):
    folder = fill(tmp_path / "net", SHARDS)
    assert weight_names(opscope, folder) == ["a", "b"]
    assert weight_names(opscope, shutil.make_archive(tmp_path / "all", "zip", tmp_path, "net")) == ["a", "b"]


@pytest.mark.parametrize("weights", [SHARDS, {"model.safetensors": safetensors("a", "b")}])
def test_a_hugging_face_folder_gives_its_weights(opscope, fixtures, tmp_path, weights):
    other = (fixtures / "checkpoint/resnet-state-dict-torch28.pth").read_bytes()
    others = dict.fromkeys(["pytorch_model.bin", "optimizer.pt", "rng_state.pth", "checkpoint-5/model.pt"], other)
    fill(tmp_path, {"config.json": "{}", **CLUTTER, **others, **weights})
    assert weight_names(opscope, tmp_path) == ["a", "b"]


def test_a_hugging_face_cache_opens_from_its_repository(opscope, tmp_path):
    snapshot = tmp_path / "snapshots/0a1b"
    snapshot.mkdir(parents=True)
    for number, (name, content) in enumerate({"config.json": "{}", **SHARDS}.items()):
        fill(tmp_path, {f"blobs/{number}": content})
        (snapshot / name).symlink_to(f"../../blobs/{number}")
    assert weight_names(opscope, snapshot) == weight_names(opscope, tmp_path) == ["a", "b"]


@pytest.mark.parametrize(
    "name",
    [
        "checkpoint/resnet-state-dict-torch28.pth",
        "torchscript/resnet-traced-torch28.pt",
        "torchscript/resnet-scripted-torch113.pt",
        "pt2/lenet-dynamic-torch216.pt2",
        "pt2/masked-torch23.pt2",
    ],
)
def test_an_unzipped_archive_of_pytorch_reads_as_the_archive(opscope, fixtures, tmp_path, name):
    with zipfile.ZipFile(fixtures / name) as archive:
        archive.extractall(tmp_path)
    for command in "info", "weights":
        assert opscope(command, tmp_path, "--json").stdout == opscope(command, fixtures / name, "--json").stdout


def test_an_unzipped_checkpoint_reads_nothing_through_a_link_that_leads_out(opscope, fixtures, tmp_path):
    with zipfile.ZipFile(fixtures / "checkpoint/resnet-state-dict-torch28.pth") as archive:
        archive.extractall(tmp_path / "net")
    [storage] = (tmp_path / "net").glob("*/data/0")
    storage.rename(tmp_path / "secret")
    storage.symlink_to(tmp_path / "secret")
    assert "outside the model's folder" in opscope("weights", tmp_path / "net", "--json").stdout


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "the folder is empty"),
        ({"README.md": "A model", "data.bin": b"\1\2\3"}, "no model, only README.md, data.bin"),
        ({"b.onnx": b"", "a.safetensors": safetensors("a")}, "several models: a.safetensors, b.onnx"),
        ({"vae/a.onnx": b"", "unet/a.onnx": b""}, "several models: unet/a.onnx, vae/a.onnx"),
        ({"a.onnx": "version https://git-lfs.github.com/spec/v1"}, "a.onnx: this is a Git LFS pointer"),
    ],
)
def test_a_folder_without_one_model_says_what_it_holds(opscope, tmp_path, files, message):
    assert message in opscope("info", fill(tmp_path, files), status=2).stderr
