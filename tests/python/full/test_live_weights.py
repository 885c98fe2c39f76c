"""Counts and values of weights, against torch and the quantizers that need it."""

import io
import json

import numpy as np
import pytest
import torch
import torchvision
from live_modules import script, trace
from onnxruntime.quantization import matmul_nbits_quantizer as nbits
from quantized_models import Examples, Pair, arrays_of, normal, snr
from safetensors.torch import save_file
from test_quantized_blocks import by_default, check, product
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

import opscope as package


def by_torch(module):
    sizes = {"trainable": 0, "frozen": 0, "buffers": sum(buffer.numel() for buffer in module.buffers()), "other": 0}
    for parameter in module.parameters():
        sizes["trainable" if parameter.requires_grad else "frozen"] += parameter.numel()
    return sizes


@pytest.mark.parametrize(("name", "trainable"), [("resnet50", 25_557_032), ("swin_t", 28_288_354)])
def test_a_live_model_gives_torchs_number(name, trainable):
    module = getattr(torchvision.models, name)().eval()
    roles = package.load(module, torch.zeros(1, 3, 224, 224)).info()["parameters_by_role"]
    assert roles == by_torch(module)
    assert roles["trainable"] == trainable


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3).requires_grad_(False), nn.BatchNorm2d(4))
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
        self.second.weight = self.first.weight

    def forward(self, x):
        a, b = torch.split(self.first(self.stem(x).mean((2, 3))), 1)
        return self.second(a + b)


EXAMPLE = torch.zeros(2, 3, 8, 8)


def saved(save, thing):
    save(thing, file := io.BytesIO())
    return file.getvalue()


SOURCES = {
    "exported": lambda net: torch.export.export(net, (EXAMPLE,)),
    "pt2": lambda net: saved(torch.export.save, torch.export.export(net, (EXAMPLE,))),
    "traced": lambda net: trace(net, EXAMPLE),
    "scripted": script,
    "script archive": lambda net: script(net).save_to_buffer(),
    "fx": torch.fx.symbolic_trace,
    "pickled fx": lambda net: saved(torch.save, torch.fx.symbolic_trace(net)),
    "pickled": lambda net: saved(torch.save, net),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", SOURCES)
def test_every_source_tells_the_roles(source):
    net = Net().eval()
    assert package.load(SOURCES[source](net)).info()["parameters_by_role"] == by_torch(net)


def test_a_pickled_graph_of_aten_operators_has_shapes_and_costs(opscope, tmp_path):
    program = torch.export.export(Net().eval(), (EXAMPLE,))
    torch.save(make_fx(Net().eval())(EXAMPLE), path := tmp_path / "graph.pt")
    info, exact = opscope.info(path, "--input-shape", "arg0_1=2,3,8,8"), package.load(program).info()
    assert (info["macs"], info["outputs"][0]["shape"], info["warnings"]) == (exact["macs"], [1, 4], [])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "save", [torch.save, lambda tensors, path: script_of(tensors).save(str(path))], ids=["pickle", "script"]
)
def test_quantized_tensors_have_torchs_values(opscope, tmp_path, save):
    real, scales = torch.from_numpy(normal(3, 6)), torch.tensor([0.01, 0.02, 0.005])
    tensors = {
        "whole": torch.quantize_per_tensor(real, 0.01, 100, torch.quint8),
        "wide": torch.quantize_per_tensor(real, 1e-6, -7, torch.qint32),
        "rows": torch.quantize_per_channel(real, scales, torch.tensor([1, -2, 0]), 0, torch.qint8),
        "columns": torch.quantize_per_channel(real.t().contiguous(), scales, torch.tensor([1, -2, 0]), 1, torch.qint8),
    }
    if save is torch.save:
        tensors["nibbles"] = torch.quantize_per_channel(real, scales * 8, torch.full([3], 7.5), 0, torch.quint4x2)
    save(tensors, path := tmp_path / "quantized.pt")
    opscope("weights", path, "--dequantize", "-o", tmp_path / "real.npz")
    for name, tensor in tensors.items():
        np.testing.assert_allclose(np.load(tmp_path / "real.npz")[name], tensor.dequantize(), rtol=1e-5, err_msg=name)


def script_of(tensors):
    module = nn.Identity()
    for name, tensor in tensors.items():
        module.register_buffer(name, tensor)
    return script(module)


@pytest.mark.parametrize("bits", [2, 4])
@pytest.mark.parametrize("rows", [64, 96])
def test_hqq(opscope, tmp_path, bits, rows):
    algorithm = nbits.HQQWeightOnlyQuantConfig(block_size=32, bits=bits)
    check(Pair(opscope, tmp_path), *product(rows, 10), by_default(bits=bits, algo_config=algorithm))


def test_hqq_in_bytes(opscope, tmp_path):
    """onnxruntime's CPU kernel does not run these."""
    pair, (model, _) = Pair(opscope, tmp_path), product(64, 10)
    pair.save(model)
    quantizer = by_default(bits=8, algo_config=nbits.HQQWeightOnlyQuantConfig(block_size=32, bits=8))(str(pair.old))
    quantizer.process()
    pair.save(product(64, 10)[0], quantizer.model.model)
    stored = arrays_of(quantizer.model.model)
    real = (stored["w_Q8"] - stored["w_zero_points"].reshape(10, 2, 1)) * stored["w_scales"].reshape(10, 2, 1)
    pair.assert_decodes({"w": real.reshape(10, 64).T})


@pytest.mark.parametrize("options", [{}, {"actorder": True}, {"mse": True}, {"perchannel": False}], ids=str)
@pytest.mark.parametrize("symmetric", [False, True])
def test_gptq(opscope, tmp_path, options, symmetric):
    examples = Examples(*({"x": normal(64, 64, seed=seed)} for seed in range(3)))
    algorithm = nbits.GPTQWeightOnlyQuantConfig(examples, block_size=32, **options)
    pair = Pair(opscope, tmp_path)
    quantizer = by_default(is_symmetric=symmetric, block_size=32, algo_config=algorithm)
    check(pair, *product(64, 10), lambda _: quantizer(str(pair.old)))


@pytest.mark.parametrize("codebook", ["nf4", "fp4"])
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_bitsandbytes_checkpoint(opscope, tmp_path, codebook, is_nested):
    from bitsandbytes import functional

    weight = torch.from_numpy(normal(300, 512))
    codes, state = functional.quantize_4bit(weight, quant_type=codebook, compress_statistics=is_nested)
    stored = {f"fc.weight.{name}": tensor for name, tensor in state.as_dict(packed=True).items()}
    save_file({"fc.weight": codes, **stored}, new := tmp_path / "new.safetensors")
    save_file({"fc.weight": weight}, old := tmp_path / "old.safetensors")
    real = functional.dequantize_4bit(codes, state).numpy()
    opscope("weights", new, "fc.weight", "--dequantize", "-o", tmp_path / "real.npy")
    np.testing.assert_allclose(np.load(tmp_path / "real.npy"), real, rtol=2e-3)
    [change] = json.loads(opscope("diff", old, new, "--json", status=1).stdout)["changes"]
    assert change["snr_db"] == pytest.approx(snr(weight.numpy(), real), abs=0.01)
    info = opscope.info(new)
    assert info["parameters"] - info["quantization_parameters"] == weight.numel()


def test_an_mxfp4_checkpoint(opscope, tmp_path):
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    torch.manual_seed(0)
    blocks, scales = torch.randint(256, (2, 5, 3, 16)).byte(), torch.randint(120, 130, (2, 5, 3)).byte()
    save_file({"up_blocks": blocks, "up_scales": scales}, path := tmp_path / "w.safetensors")
    opscope("weights", path, "up_blocks", "--dequantize", "-o", tmp_path / "real.npy")
    real = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    np.testing.assert_array_equal(np.load(tmp_path / "real.npy"), real, strict=True)
