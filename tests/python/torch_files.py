"""Small PyTorch files, written without torch, for what torch itself would not write."""

import json
import math
import struct
import textwrap
import zipfile
from dataclasses import dataclass, field


@dataclass
class Tensor:
    shape: tuple
    key: str = "0"
    storage: str = "FloatStorage"


@dataclass
class Instance:
    """An object of the class `__torch__.NAME`."""

    name: str
    attributes: dict = field(default_factory=dict)


def pickled(value):
    """The instructions that leave `value` on the stack. Bytes stand for themselves."""
    match value:
        case bytes():
            return value
        case None | True | False:
            return {None: b"N", True: b"\x88", False: b"\x89"}[value]
        case int():
            return b"J" + struct.pack("<i", value)
        case float():
            return b"G" + struct.pack(">d", value)
        case str():
            return b"X" + struct.pack("<I", len(value.encode())) + value.encode()
        case tuple() | list():
            return b"(" + b"".join(map(pickled, value)) + (b"t" if isinstance(value, tuple) else b"l")
        case dict():
            return b"}(" + b"".join(pickled(key) + pickled(item) for key, item in value.items()) + b"u"
        case Instance(name, attributes):
            return f"c__torch__\n{name}\n".encode() + b")\x81" + pickled(attributes) + b"b"
        case Tensor(shape, key, storage):
            stored = pickled(("storage", f"ctorch\n{storage}\n".encode(), key, "cpu", math.prod(shape))) + b"Q"
            strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
            return b"ctorch._utils\n_rebuild_tensor_v2\n" + pickled((stored, 0, shape, strides, False, {})) + b"R"


def pickle_file(value):
    return b"\x80\x02" + pickled(value) + b"."


def write_archive(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(f"model/{name}", content)
    return path


def write_checkpoint(path, saved):
    """Storages 0 to 2 hold 256 zero bytes each."""
    return write_archive(path, {"data.pkl": pickle_file(saved)} | {f"data/{key}": bytes(256) for key in range(3)})


def write_script(path, code, attributes=None, constants=()):
    """A TorchScript archive whose top module is of the class `Net`."""
    members = {"code/__torch__.py": textwrap.dedent(code), "version": "3\n"}
    members |= {"data.pkl": pickle_file(Instance("Net", attributes or {})), "constants.pkl": pickle_file(constants)}
    return write_archive(
        path, members | {f"{to}/{key}": bytes(256) for to in ("data", "constants") for key in range(9)}
    )


def write_safetensors(path, shapes, **header):
    """Tensors of float32 zeros, unless `header` says otherwise."""
    end = 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [end, end := end + 4 * math.prod(shape)]}
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + bytes(end))
    return path
