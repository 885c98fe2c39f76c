"""Writes tests/fixtures/conversions: a tiny folder of each family, and beside it what llama.cpp converts it to.

Needs transformers and torch. The argument is a checkout of llama.cpp, whose converter is run without a tokenizer.
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

FOLDER = Path(__file__).resolve().parents[1] / "tests/fixtures/conversions"
COMMON = {"vocab_size": 12, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "pad_token_id": 0}
COMMON |= {"bos_token_id": 1, "eos_token_id": 2, "max_position_embeddings": 16}
# Square matrices, whose shapes do not tell whether they were transposed.
GROUPED = {"intermediate_size": 8, "num_key_value_heads": 1, "head_dim": 4}
ROUTED = GROUPED | {"num_experts_per_tok": 2, "moe_intermediate_size": 8}
LATENT = {"intermediate_size": 8, "num_key_value_heads": 2, "kv_lora_rank": 4, "q_lora_rank": 6, "v_head_dim": 6}
LATENT |= {"qk_rope_head_dim": 2, "qk_nope_head_dim": 4, "n_routed_experts": 4, "n_group": 2, "topk_group": 1}
FAMILIES: dict[str, dict[str, Any]] = {
    "llama": GROUPED | {"attention_bias": True, "head_dim": 6},
    "mixtral": GROUPED | {"num_local_experts": 3},
    "qwen2_moe": ROUTED | {"num_experts": 3, "shared_expert_intermediate_size": 6},
    "qwen3": GROUPED | {"tie_word_embeddings": True},
    "qwen3_moe": ROUTED | {"num_experts": 3},
    "gemma2": GROUPED,
    "gemma3_text": GROUPED,
    "phi3": {"intermediate_size": 8, "num_key_value_heads": 1},
    "deepseek_v3": LATENT | {"first_k_dense_replace": 0, "num_experts_per_tok": 2, "moe_intermediate_size": 8},
    "gpt_oss": GROUPED | {"num_local_experts": 3, "num_experts_per_tok": 2},
    "gpt2": {"n_inner": 8, "n_ctx": 16},
    "bert": {"intermediate_size": 8},
}
# This one is saved as transformers holds it, with all experts in one tensor.
FUSED = "qwen3_moe"


def save(family: str, folder: Path) -> str:
    config = transformers.AutoConfig.for_model(family, **COMMON | FAMILIES[family])
    model = (transformers.AutoModel if family == "bert" else transformers.AutoModelForCausalLM).from_config(config)
    for tensor in model.state_dict().values():
        tensor.normal_()
    model.save_pretrained(folder, save_original_format=family != FUSED)
    (folder / "generation_config.json").unlink(missing_ok=True)
    return type(model).__name__


def convert(class_name: str, folder: Path) -> None:
    converter, gguf = importlib.import_module("conversion"), importlib.import_module("gguf")
    # Gemma's table of tokens is cut to this length.
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_text(json.dumps({"model": {"vocab": list(range(10))}, "added_tokens": []}))
    model = converter.get_model_class(class_name)(folder, gguf.LlamaFileType.ALL_F32, folder.with_suffix(".gguf"))
    model.set_vocab = lambda: None
    model.write()
    tokenizer.unlink()


sys.path[:0] = [sys.argv[1], f"{sys.argv[1]}/gguf-py"]
torch.manual_seed(0)
for name in FAMILIES:
    convert(save(name, FOLDER / name), FOLDER / name)
