"""Freeing the batch of `timm` and `transformers` models gives torch's answers at another size, or a refusal."""

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
import transformers

import opscope

TINY = {"num_classes": 10, "img_size": 32}
VISION = {
    "test_vit": TINY,
    "swin_tiny_patch4_window7_224": {**TINY, "embed_dim": 8, "depths": (2, 2), "num_heads": (2, 2), "window_size": 2},
    "convnextv2_atto": {"num_classes": 10, "depths": (1, 1, 1, 1), "dims": (8, 8, 16, 16)},
    "test_efficientnet_gn": {"num_classes": 10},
    "cait_xxs24_224": {**TINY, "depth": 1, "embed_dim": 16, "patch_size": 8},
    "xcit_nano_12_p8_224": {**TINY, "depth": 1, "embed_dim": 16},
}
SIZES = {"vocab_size": 64, "hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 4}
LANGUAGE = {
    "bert": {},
    "roberta": {},
    "gpt2": {"use_cache": False},
    "llama": {"num_key_value_heads": 2, "use_cache": False},
    "deberta-v2": {},
}


class Encoder(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens, mask):
        return self.model(input_ids=tokens, attention_mask=mask)[0]


def build(name):
    """The module, and a function that makes a batch for it."""
    torch.manual_seed(0)
    if name in VISION:
        return timm.create_model(name, **VISION[name]), lambda n: (torch.randn(n, 3, 32, 32),)
    if name == "torch":
        return torch.nn.Sequential(torch.nn.TransformerEncoderLayer(16, 4, 24, batch_first=True)), lambda n: (
            torch.randn(n, 6, 16),
        )
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **SIZES, **LANGUAGE[name]))
    return Encoder(model), lambda n: (
        torch.randint(3, 64, (n, 7)),
        (torch.arange(7) < 3 + torch.arange(n)[:, None]).long(),
    )


def export(name, batch, dynamo, path):
    module, inputs = build(name)
    # Zeros and ones, as libraries start with, would hide samples that are mixed up.
    for parameter in module.eval().parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    example = inputs(batch)
    names = ["x", "mask"][: len(example)]
    torch.onnx.export(module, example, path, input_names=names, dynamo=dynamo, verbose=False)
    return module, dict(zip(names, inputs(5), strict=True))


@pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("name", [*VISION, "torch", *LANGUAGE])
def test_a_freed_batch(tmp_path, name, batch, dynamo):
    module, inputs = export(name, batch, dynamo, tmp_path / "fixed.onnx")
    opscope.load(tmp_path / "fixed.onnx").edit(tmp_path / "free.onnx", free={f"{name}:0": "n" for name in inputs})
    onnx.checker.check_model(tmp_path / "free.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "free.onnx")
    for size in 1, 5:
        [found] = session.run(None, {name: value[:size].numpy() for name, value in inputs.items()})
        wanted = module(*(value[:size] for value in inputs.values())).detach().numpy()
        np.testing.assert_allclose(found, wanted, atol=2e-4, rtol=1e-3)
