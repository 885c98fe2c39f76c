"""Today's `transformers` and `timm` models, exported: every shape has a rule, and the cost is torch's own count."""

import pytest
import timm
import torch
import transformers
from test_torch_models import First, without_stored_shapes
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import opscope as package

SIZES = {
    "vocab_size": 64,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "pad_token_id": 0,
    "use_cache": False,
}
ROUTED = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}
LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2}
LANGUAGE = {
    "mixtral": {"num_local_experts": 4},
    "qwen3_moe": {"num_experts": 4, **ROUTED},
    "gpt_oss": {"num_local_experts": 4, "num_experts_per_tok": 2},
    "qwen3_next": {"num_experts": 4, "layer_types": ["linear_attention", "full_attention"], **ROUTED, **LINEAR},
    "gemma3_text": {},
    "mamba": {},
    "modernbert": {},
    "deberta-v2": {},
}
# Its export has two products over a chunk of 64 where a run solves a system, which torch does not count.
ONLY_EXPORTED = {"qwen3_next": 2 * (2 * 2 * 64 * 64 * 8)}
VISION = [
    "convnextv2_atto",
    "efficientvit_m0",
    "fastvit_t8",
    "mobilenetv4_conv_small",
    "mobilevitv2_050",
    "edgenext_xx_small",
    "nf_regnet_b0",
    "halonet26t",
    "test_vit",
]


def language(name):
    config = transformers.AutoConfig.for_model(name, **SIZES | LANGUAGE[name])
    return First(transformers.AutoModel.from_config(config)), torch.randint(64, (2, 8))


def vision(name):
    model = timm.create_model(name)
    return model, torch.rand(1, *model.pretrained_cfg["input_size"])


def counted_macs(model, example):
    """torch counts neither fused attention on a CPU nor grouped products, so both are spelled out for it."""
    if isinstance(model, First):
        model.model.set_experts_implementation("eager")
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model.requires_grad_(False)(example)
    return counter.get_total_flops() // 2


@pytest.mark.parametrize("name", [*LANGUAGE, *VISION])
def test_an_export_needs_no_stored_shape(opscope, tmp_path, name):
    model, example = language(name) if name in LANGUAGE else vision(name)
    torch.export.save(torch.export.export(model.eval(), (example,)), tmp_path / "model.pt2")
    without_stored_shapes(tmp_path / "model.pt2", tmp_path / "bare.pt2")
    stored, bare = opscope.info(tmp_path / "model.pt2"), opscope.info(tmp_path / "bare.pt2")
    assert (stored["warnings"], bare["stopped"]) == ([], [])
    assert bare["outputs"] == stored["outputs"]
    assert bare["macs"] == stored["macs"] == counted_macs(model, example) + ONLY_EXPORTED.get(name, 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_live_mixtral_counts_its_experts(dtype):
    model, example = language("mixtral")
    found = package.load(model.to(dtype).eval(), (example,)).info()["macs"]
    assert found == counted_macs(model, example)
