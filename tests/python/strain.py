"""Caps on a run of the program, and files that are built to go past a limit."""

import json
import resource
import zipfile
import zlib

MB = 1 << 20


def capped(limit, amount):
    """Options for the `opscope` fixture, whose timeout guards against a hang."""
    return {"preexec_fn": lambda: resource.setrlimit(limit, (amount, amount))}


def within(megabytes):
    return capped(resource.RLIMIT_DATA, megabytes * MB)


def every_job(opscope, path, operators, megabytes):
    cap, out = within(megabytes), path.with_name("out")
    assert json.loads(opscope("info", path, "--json", **cap).stdout)["nodes"] == operators
    figure = json.loads(opscope("export", path, "--format", "layout", "-o", "-", **cap).stdout)
    assert figure["folded"] + sum(box["operators"] for box in figure["nodes"]) == operators
    for name in ("svg", "html"):
        opscope("export", path, "--flat", "--format", name, "-o", out, **cap)
        assert out.read_bytes().rstrip().endswith(f"</{name}>".encode())
    assert json.loads(opscope("diff", path, path, "--json", **cap).stdout)["changes"] == []


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, payload):
    """Protobuf, for what the onnx package would refuse or take long to build."""
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def onnx_file(graph):
    return b"\x08\x0a" + field(8, b"\x10\x15") + field(7, graph)


def nested(depth, wrap, core):
    for _ in range(depth):
        core = wrap(core)
    return core


def deflated_zeros(megabytes):
    """A deflate stream. One block is repeated, since packing gigabytes would take long."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(MB)) + packer.flush(zlib.Z_FULL_FLUSH)
    return block * megabytes + packer.flush()


def write_bomb(path, megabytes, claimed=None):
    """A zip archive whose members hold so many megabytes of zeros, and may claim another size."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, size in megabytes.items():
            archive.writestr(name, deflated_zeros(size))
            member = archive.getinfo(name)
            member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, claimed or size * MB
    return path
