"""A `.pt2` against its ONNX export: nothing for a sound one, and just the fault that was planted."""

import copy

import pytest
import torch
from test_edit_exports import build
from torch import nn

import opscope


def changes(source, exported, example, folder, dynamo=True):
    torch.export.save(torch.export.export(source, example), folder / "net.pt2")
    torch.onnx.export(exported, example, folder / "net.onnx", dynamo=dynamo, verbose=False)
    old = opscope.load(folder / "net.pt2")
    with pytest.warns(Warning, match="the formats differ|not compared"):
        assert "<svg" in old.export_diff(folder / "net.onnx")
        return old.diff(folder / "net.onnx")["changes"]


def shaken(module):
    for tensor in module.eval().state_dict().values():
        tensor += (0.2 * torch.rand(tensor.shape)).to(tensor.dtype)
    return module


@pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
@pytest.mark.parametrize("name", ["test_vit", "convnextv2_atto", "xcit_nano_12_p8_224", "bert", "llama"])
def test_a_sound_export(tmp_path, name, dynamo):
    module, inputs = build(name)
    assert changes(shaken(module), module, inputs(1), tmp_path, dynamo) == []


def transpose(net):
    net[7].weight.data = net[7].weight.data.T.contiguous()


def reshape(net):
    net[0].weight.data = net[0].weight.data.permute(2, 3, 1, 0).reshape(8, 3, 3, 3)


FAULTS = {
    "": (lambda net: None, None, None),
    "transposed": (transpose, "7.weight", "transposed"),
    "reshaped": (reshape, "0.weight", "with batch_norm folded in"),
    "activation": (lambda net: net.__setitem__(2, nn.SiLU()), "relu", "ReLU → SiLU"),
    "dropped": (lambda net: net.__setitem__(2, nn.Identity()), "relu", "ReLU after"),
    "epsilon": (lambda net: setattr(net[6], "eps", 1e-3), "layer_norm", "epsilon 1e-5 → 1e-3"),
    "stride": (lambda net: setattr(net[3], "stride", (2, 2)), "conv2d_1", "stride 1 → 2×2"),
    "running mean": (lambda net: net[1].running_mean.add_(1), "0.bias", "with batch_norm folded in"),
    "one number": (lambda net: net[7].weight.data[1, 2].add_(0.01), "7.weight", "1 of 64 values differ"),
    "scaled": (lambda net: net[7].weight.data.mul_(-2), "7.weight", "multiplied by -2"),
    "no bias": (lambda net: setattr(net[7], "bias", None), "7.bias", "float32[8]"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault(tmp_path, fault):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.AdaptiveAvgPool2d(1)]
    source = shaken(nn.Sequential(*layers, nn.Flatten(), nn.LayerNorm(8), nn.Linear(8, 8)))
    exported, (plant, subject, words) = copy.deepcopy(source), FAULTS[fault]
    plant(exported)
    found = changes(source, exported, (torch.rand(1, 3, 12, 12),), tmp_path)
    assert [change["subject"] for change in found] == ([subject] if fault else [])
    assert all(words in change["message"] for change in found), found
