"""Checkpoints that the installed torch and safetensors save, and a published one."""

import argparse
import json
import subprocess

import huggingface_hub
import pytest
import safetensors
import torch
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")
FORMS = {"zip": {}, "protocol 5": {"pickle_protocol": 5}, "older": {"_use_new_zipfile_serialization": False}}
FORMS["older, protocol 4"] = FORMS["older"] | {"pickle_protocol": 4}


def listed(info):
    return {weight["name"]: (weight["dtype"], weight["shape"]) for weight in info["weights"]}


def described(tensors, prefix=""):
    return {prefix + name: (str(t.dtype).removeprefix("torch."), list(t.shape)) for name, t in tensors.items()}


def network():
    shared = nn.Linear(4, 4)
    return nn.Sequential(nn.Conv1d(2, 4, 1), nn.BatchNorm1d(4), shared, shared)


@pytest.mark.parametrize("form", FORMS)
def test_a_training_checkpoint_with_a_whole_module(opscope, tmp_path, form):
    net = network()
    optimizer = torch.optim.Adam(net.parameters())
    net(torch.rand(2, 2, 4)).sum().backward()
    optimizer.step()
    state = {"epoch": 1, "args": argparse.Namespace(lr=0.1), "model": net.state_dict(), "ema": network()}
    torch.save(state | {"optimizer": optimizer.state_dict()}, tmp_path / "m.pt", **FORMS[form])
    expected = described(net.state_dict(), "model.") | described(net.state_dict(), "ema.")
    for index, moments in optimizer.state_dict()["state"].items():
        expected |= described(moments, f"optimizer.state.{index}.")
    info = opscope.info(tmp_path / "m.pt")
    assert (listed(info), len(info["warnings"])) == (expected, 1)


class Tagged(torch.Tensor):
    pass


@pytest.mark.parametrize("form", ["zip", "older"])
def test_every_kind_of_tensor(opscope, tmp_path, form):
    base = torch.arange(12.0).reshape(3, 4)
    dtypes = ["bool", "uint8", "int8", "int16", "uint16", "int32", "float16", "bfloat16", "float8_e4m3fn", "complex64"]
    tensors = {name: base.to(getattr(torch, name)) for name in dtypes} | {
        "transposed": base.T,
        "part": base[1:, ::2],
        "expanded": base[:1].expand(2, 4),
        "empty": base[:0],
        "parameter": nn.Parameter(base + 1),
        "subclass": (base + 2).as_subclass(Tagged),
        "sparse": torch.eye(3).to_sparse(),
        "compressed": torch.eye(3).to_sparse_csr(),
        "meta": base.to("meta"),
    }
    torch.save(tensors, tmp_path / "m.pt", **FORMS[form])
    info = opscope.info(tmp_path / "m.pt")
    assert (listed(info), len(info["warnings"])) == (described(tensors), 1)
    values = json.loads(opscope("export", tmp_path / "m.pt", "--format", "json", "-o", "-").stdout)["values"]
    read = {value["name"]: value["weight"].get("data") for value in values}
    for name in "int16", "bfloat16", "transposed", "part", "expanded", "parameter", "subclass", "sparse":
        assert read[name] == tensors[name].to_dense().flatten().tolist(), name


@pytest.mark.parametrize("safe", [True, False])
def test_shards(opscope, tmp_path, safe):
    tensors = {f"layers.{index}.weight": torch.rand(16, 16) for index in range(5)}
    huggingface_hub.save_torch_state_dict(tensors, tmp_path, max_shard_size=2100, safe_serialization=safe)
    [index] = tmp_path.glob("*.index.json")
    info = opscope.info(index)
    assert (listed(info), len(info["warnings"])) == (described(tensors), 1)


def test_a_gigabyte_opens_without_reading_tensor_data(opscope, tmp_path):
    path = tmp_path / "large.pt"
    with torch.serialization.skip_data():
        torch.save({f"w{index}": torch.empty(1 << 24) for index in range(16)}, path)
    done = subprocess.run(["/usr/bin/time", "-f%M", opscope, "info", path], capture_output=True, text=True, check=True)
    assert path.stat().st_size > 1 << 30 and "268,435,456" in done.stdout
    assert int(done.stderr.split()[-1]) < 100_000


def test_gpt2_lists_its_weights_and_draws_as_one_block_twelve_times(opscope):
    path = huggingface_hub.hf_hub_download("openai-community/gpt2", "model.safetensors")
    with safetensors.safe_open(path, "pt") as file:
        names = file.keys()
        expected = {name: ("float32", file.get_slice(name).get_shape()) for name in names}
    assert listed(opscope.info(path)) == expected
    scene = json.loads(opscope("export", path, "--format", "layout", "-o", "-").stdout)
    assert [box["repeat"] for box in scene["nodes"] + scene["groups"] if box.get("repeat", 1) > 1] == [12]
