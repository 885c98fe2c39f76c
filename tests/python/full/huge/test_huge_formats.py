"""The other frameworks' formats at a hundred times their usual size, and past their limits, under a cap on memory."""

import json
import re
import zipfile

import pytest
from strain import every_job, field, nested, varint, within

OPERATORS = 100_000
STEPS = range(OPERATORS)
EXACT_RANKS = b"\x28\x01"
VECTOR = "tensor<4xf32>"


def keras():
    def layer(index):
        config = {"name": f"v{index + 1}", "activation": "relu"}
        return {"class_name": "Activation", "config": config, "inbound_nodes": [[[f"v{index}", 0, 0, {}]]]}

    start = {"class_name": "InputLayer", "config": {"name": "v0", "batch_input_shape": [None, 4]}}
    ends = {"input_layers": [["v0", 0, 0]], "output_layers": [[f"v{OPERATORS}", 0, 0]]}
    return json.dumps({"class_name": "Model", "config": {"layers": [start, *map(layer, STEPS)], **ends}}).encode()


def tensorflow():
    def node(name, op, *inputs):
        dtype = field(5, field(1, b"T" if inputs else b"dtype") + field(2, b"\x30\x01"))
        return field(1, field(1, name) + field(2, op) + b"".join(field(3, read) for read in inputs) + dtype)

    return node(b"v0", b"Placeholder") + b"".join(node(b"v%d" % (i + 1), b"Relu", b"v%d" % i) for i in STEPS)


def coreml(steps=STEPS):
    array = field(3, field(5, b"\x08\x04\x10" + varint(65568)))
    interface = field(1, field(1, b"v0") + array) + field(10, field(1, b"v%d" % len(steps)) + array)
    relu = field(130, field(10, b""))
    layers = (field(1, b"relu%d" % i) + field(2, b"v%d" % i) + field(3, b"v%d" % (i + 1)) + relu for i in steps)
    return b"\x08\x04" + field(2, interface) + field(500, b"".join(field(1, layer) for layer in layers) + EXACT_RANKS)


def openvino():
    def layer(index, kind, *sides):
        ports = "".join(
            f'<{side}><port id="{len(side)}" precision="FP32"><dim>4</dim></port></{side}>' for side in sides
        )
        data = '<data shape="4" element_type="f32"/>' * (kind == "Parameter")
        return f'<layer id="{index}" name="v{index}" type="{kind}" version="opset1">{data}{ports}</layer>'

    layers = [layer(0, "Parameter", "output"), *(layer(i + 1, "ReLU", "input", "output") for i in STEPS)]
    layers.append(layer(OPERATORS + 1, "Result", "input"))
    edges = (f'<edge from-layer="{i}" from-port="6" to-layer="{i + 1}" to-port="5"/>' for i in range(OPERATORS + 1))
    return f'<net version="11"><layers>{"".join(layers)}</layers><edges>{"".join(edges)}</edges></net>'.encode()


def stablehlo():
    lines = "".join(f"%v{i + 1} = stablehlo.tanh %v{i} : {VECTOR}\n" for i in STEPS)
    return f"func.func @main(%v0: {VECTOR}) -> {VECTOR} {{\n{lines}return %v{OPERATORS} : {VECTOR}\n}}".encode()


@pytest.mark.parametrize("make", [keras, tensorflow, coreml, openvino, stablehlo])
def test_a_long_chain_passes_through_every_job(opscope, folder, make):
    (path := folder / "model").write_bytes(make())
    every_job(opscope, path, OPERATORS, 1000)


def deep_pipeline():
    return nested(2000, lambda inner: b"\x08\x04" + field(2, b"") + field(202, field(1, inner)), coreml(range(1)))


def deep_xml():
    return b'<net version="11"><layers>' + b"<layer><body><layers>" * 100_000


def deep_regions():
    return f"func.func @main(%x: {VECTOR}) {{\n".encode() + b'"a.b"() ({\n' * 100_000


def deep_attribute():
    opening = 'attr { key: "f" value { func { '
    return ('node { name: "x" op: "If" ' + opening * 100_000 + "} } } " * 100_000 + "}").encode()


@pytest.mark.parametrize("make", [deep_pipeline, deep_xml, deep_regions, deep_attribute])
def test_deep_nesting_is_refused(opscope, make):
    assert re.search("nested|recursion limit", opscope("info", "-", stdin=make(), status=2, **within(300)).stderr)


def test_too_large_a_keras_configuration_is_refused(opscope, folder):
    with zipfile.ZipFile(path := folder / "model.keras", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("metadata.json", '{"keras_version": "3.0.0"}')
        archive.writestr("config.json", '{"class_name": "Sequential", "config": {"layers": []}}' + " " * (257 << 20))
    assert "256 MiB" in opscope("info", path, status=2, **within(200)).stderr


def test_a_checkpoint_index_that_unpacks_too_far_is_refused(opscope, folder):
    def block(records):
        return b"".join(records) + bytes(4)

    def handle(start, content):
        return varint(start) + varint(len(content))

    # Each record repeats the whole of the key before it, which would come to 100 GB.
    header, key = b"\0\0\x02\x08\x01", b"\0" + varint(1 << 20) + b"\0" + b"k" * (1 << 20)
    data = block([header, key, *[varint(1 << 20) + b"\0\0"] * 100_000])
    listing = block([b"\0\0" + varint(len(handle(0, data))) + handle(0, data)])
    handles = handle(0, data) + handle(len(data) + 5, listing)
    magic = (0xDB4775248B80FB57).to_bytes(8, "little")
    (path := folder / "model.index").write_bytes(
        data + bytes(5) + listing + bytes(5) + handles.ljust(40, b"\0") + magic
    )
    assert "opscope's limit" in opscope("info", path, status=2, **within(400)).stderr
