"""The benchmark's GGUF files and Hugging Face folders. Where only a header matters, the rest of a file is a hole."""

import json
import math
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import gguf
import numpy as np

Type = gguf.GGMLQuantizationType
Shape = tuple[int, ...]


def declare(writer: gguf.GGUFWriter, name: str, shape: Shape, kind: Type) -> int:
    """Returns the size of the tensor's data."""
    stored = gguf.quant_shape_to_byte_shape(shape, kind)
    writer.add_tensor_info(name, stored, np.dtype(np.uint8), math.prod(stored), kind)
    return math.prod(stored)


def write_header(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()


def llama(path: Path, layers: int, tokens: int, merges: int) -> None:
    """With the widths of Llama 3 70B, and the types of its Q4_K_M."""
    width, hidden, keys = 8192, 28672, 1024
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(8192)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_head_count(64)
    writer.add_head_count_kv(8)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list([f"t{index:x}" for index in range(tokens)])
    writer.add_token_types([1] * tokens)
    writer.add_token_merges([f"t{index:x} t{index % 99}" for index in range(merges)])
    size = declare(writer, "token_embd.weight", (tokens, width), Type.Q4_K)
    layer = {"attn_norm": (width,), "attn_q": (width, width), "attn_k": (keys, width), "attn_v": (keys, width)}
    layer |= {"attn_output": (width, width), "ffn_norm": (width,), "ffn_gate": (hidden, width)}
    layer |= {"ffn_up": (hidden, width), "ffn_down": (width, hidden)}
    for index in range(layers):
        for name, shape in layer.items():
            kind = Type.Q6_K if name in ("attn_v", "ffn_down") and index % 2 == 0 else Type.Q4_K
            size += declare(writer, f"blk.{index}.{name}.weight", shape, kind if len(shape) > 1 else Type.F32)
    size += declare(writer, "output_norm.weight", (width,), Type.F32)
    size += declare(writer, "output.weight", (tokens, width), Type.Q6_K)
    write_header(writer)
    writer.close()
    os.truncate(path, writer.ggml_pad(path.stat().st_size, writer.data_alignment) + size)


def q4_k(path: Path, matrices: int) -> None:
    """Matrices of 33 MB, with random codes."""
    writer, dice = gguf.GGUFWriter(path, "random"), np.random.default_rng(0)
    sizes = [declare(writer, f"blk.{index}.weight", (14336, 4096), Type.Q4_K) for index in range(matrices)]
    write_header(writer)
    for size in sizes:
        blocks = dice.integers(0, 256, size, dtype=np.uint8).reshape(-1, gguf.GGML_QUANT_SIZES[Type.Q4_K][1])
        blocks.view(np.float16)[:, :2] = dice.uniform(1e-4, 1e-3, (len(blocks), 2))
        writer.write_tensor_data(blocks)
    writer.close()


DEEPSEEK = {
    "model_type": "deepseek_v3",
    "architectures": ["DeepseekV3ForCausalLM"],
    "dtype": "bfloat16",
    "vocab_size": 129280,
    "hidden_size": 7168,
    "intermediate_size": 18432,
    "moe_intermediate_size": 2048,
    "num_attention_heads": 128,
    "num_key_value_heads": 128,
    "q_lora_rank": 1536,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "first_k_dense_replace": 3,
    "n_routed_experts": 256,
    "n_shared_experts": 1,
    "num_experts_per_tok": 8,
    "n_group": 8,
    "topk_group": 4,
    "quantization_config": {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128]},
}
ELEMENT_BYTES = {"F8_E4M3": 1, "BF16": 2, "F32": 4}
TENSORS_IN_A_SHARD = 556


def deepseek_tensors(layers: int) -> Iterator[tuple[str, str, Shape]]:
    width = 7168

    def linear(name: str, outputs: int, inputs: int) -> Iterator[tuple[str, str, Shape]]:
        yield f"{name}.weight", "F8_E4M3", (outputs, inputs)
        yield f"{name}.weight_scale_inv", "F32", (math.ceil(outputs / 128), math.ceil(inputs / 128))

    def perceptron(name: str, hidden: int) -> Iterator[tuple[str, str, Shape]]:
        yield from linear(f"{name}.gate_proj", hidden, width)
        yield from linear(f"{name}.up_proj", hidden, width)
        yield from linear(f"{name}.down_proj", width, hidden)

    attention = {"q_a_proj": (1536, width), "q_b_proj": (24576, 1536), "kv_a_proj_with_mqa": (576, width)}
    attention |= {"kv_b_proj": (32768, 512), "o_proj": (width, 16384)}
    norms = {"input": width, "post_attention": width, "self_attn.q_a": 1536, "self_attn.kv_a": 512}
    yield "model.embed_tokens.weight", "BF16", (129280, width)
    for index in range(layers):
        layer = f"model.layers.{index}"
        yield from ((f"{layer}.{name}_layernorm.weight", "BF16", (size,)) for name, size in norms.items())
        for name, shape in attention.items():
            yield from linear(f"{layer}.self_attn.{name}", *shape)
        if index < 3:
            yield from perceptron(f"{layer}.mlp", 18432)
            continue
        yield f"{layer}.mlp.gate.weight", "BF16", (256, width)
        yield f"{layer}.mlp.gate.e_score_correction_bias", "F32", (256,)
        for expert in ["shared_experts", *(f"experts.{expert}" for expert in range(256))]:
            yield from perceptron(f"{layer}.mlp.{expert}", 2048)
    yield "model.norm.weight", "BF16", (width,)
    yield "lm_head.weight", "BF16", (129280, width)


def deepseek(folder: Path, layers: int) -> None:
    folder.mkdir()
    tensors, files = list(deepseek_tensors(layers)), {}
    starts = range(0, len(tensors), TENSORS_IN_A_SHARD)
    for number, start in enumerate(starts, 1):
        file, entries, end = folder / f"model-{number:05}-of-{len(starts):06}.safetensors", {}, 0
        for name, dtype, shape in tensors[start : start + TENSORS_IN_A_SHARD]:
            begin, end = end, end + math.prod(shape) * ELEMENT_BYTES[dtype]
            entries[name], files[name] = {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}, file.name
        header = json.dumps(entries, separators=(",", ":")).encode()
        file.write_bytes(len(header).to_bytes(8, "little") + header)
        os.truncate(file, 8 + len(header) + end)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}, indent=2))
    (folder / "config.json").write_text(json.dumps(DEEPSEEK | {"num_hidden_layers": layers}))


NAMES: dict[str, Callable[[Path], None]] = {
    "llama-70B.gguf": lambda path: llama(path, 80, 128_256, 280_147),
    "llama-small.gguf": lambda path: llama(path, 8, 8_000, 16_000),
    "Q4_K-1GB.gguf": lambda path: q4_k(path, 32),
    "Q4_K-small.gguf": lambda path: q4_k(path, 1),
    "deepseek-v3": lambda path: deepseek(path, 61),
    "deepseek-small": lambda path: deepseek(path, 6),
}


def generate(name: str, folder: Path) -> Path:
    """A model in NAMES, in a folder of its own. It is made again only if this module has changed."""
    home = folder / "language" / name
    if not home.exists() or home.stat().st_mtime < Path(__file__).stat().st_mtime:
        draft = home.with_name("draft")
        for old in home, draft:
            shutil.rmtree(old, ignore_errors=True)
        draft.mkdir(parents=True)
        NAMES[name](draft / name)
        draft.rename(home)
    return home / name
