"""GGUF files, written by the gguf package."""

import gguf
import numpy as np

Type = gguf.GGMLQuantizationType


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
