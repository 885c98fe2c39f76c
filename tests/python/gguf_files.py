"""GGUF files, written by the gguf package. Run as a program, this writes tests/fixtures/gguf."""

from pathlib import Path

import gguf
import numpy as np

Type = gguf.GGMLQuantizationType
PLAIN = {Type.F32, Type.F16, Type.F64, Type.I8, Type.I16, Type.I32, Type.I64}
NOT_IN_THE_PACKAGE = {Type.Q1_0, Type.Q8_1, Type.Q8_K}
BLOCK_TYPES = [kind for kind in Type if kind not in PLAIN | NOT_IN_THE_PACKAGE | {Type.BF16}]


def random_blocks(kind, shape, seed=0):
    """Any bytes are a block. These give finite values, so that figures can be compared."""
    dice = np.random.default_rng(seed)
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    wanted = int(np.prod(shape)) // elements
    blocks = dice.integers(0, 256, (4 * wanted + 16, size), dtype=np.uint8)
    with np.errstate(all="ignore"):
        is_tame = (abs(gguf.dequantize(blocks, kind)) < 1e9).all(axis=1)
    return blocks[is_tame][:wanted].reshape(*shape[:-1], -1), kind


def quantized(values, kind):
    return gguf.quantize(values, kind), kind


def write(path, tensors, metadata=(), architecture="test", **options):
    """A tensor is an array, or blocks and their type. A value of metadata may likewise come with its type."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    for key, value in dict(metadata).items():
        value, kind = value if isinstance(value, tuple) else (value, gguf.GGUFValueType.get_type(value))
        if key == "general.alignment":
            writer.data_alignment = value
        writer.add_key_value(key, value, kind)
    for name, tensor in tensors.items():
        data, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, data.copy(), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def llama_metadata():
    sizes = {"block_count": 2, "context_length": 64, "embedding_length": 32, "feed_forward_length": 64}
    sizes |= {"attention.head_count": 4, "attention.head_count_kv": 2}
    metadata = {f"llama.{key}": (size, gguf.GGUFValueType.UINT32) for key, size in sizes.items()}
    return metadata | {"llama.attention.layer_norm_rms_epsilon": 1e-6}


def llama_tensors(kind):
    """Random weights of those sizes, which are the same before they are quantized."""
    layer = {"attn_norm": (32,), "attn_q": (32, 32), "attn_k": (16, 32), "attn_v": (16, 32), "attn_output": (32, 32)}
    layer |= {"ffn_norm": (32,), "ffn_gate": (64, 32), "ffn_up": (64, 32), "ffn_down": (32, 64)}
    layers = {f"blk.{index}.{name}": shape for index in range(2) for name, shape in layer.items()}
    shapes, dice = {"token_embd": (40, 32), **layers, "output_norm": (32,)}, np.random.default_rng(0)
    values = {f"{name}.weight": dice.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    return {name: quantized(array, kind) if array.ndim > 1 else array for name, array in values.items()}


if __name__ == "__main__":
    folder = Path(__file__).parents[1] / "fixtures/gguf"
    lists = {"long": [str(i) for i in range(520)], "nested": [[1, 2], [3]], "flags": [True, False], "shares": [0.5]}
    write(folder / "types.gguf", {kind.name: random_blocks(kind, (1, 256)) for kind in BLOCK_TYPES}, lists)
    swapped = {"blocks": random_blocks(Type.Q4_0, (2, 32)), "plain": np.arange(6, dtype=np.float16)}
    write(folder / "big-endian.gguf", swapped, {"split.count": 2, "split.no": 0}, endianess=gguf.GGUFEndian.BIG)
    write(folder / "llama.gguf", llama_tensors(Type.Q4_0), llama_metadata(), "llama")
