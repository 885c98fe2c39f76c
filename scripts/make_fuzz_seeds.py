"""Writes tests/fixtures/fuzz: seeds for the formats that have no other small fixture. Needs onnx and torch."""

import collections
import json
import struct
import zipfile
from pathlib import Path

import numpy as np
import onnx
import torch

FIXTURES = Path(__file__).resolve().parents[1] / "tests/fixtures"
SEEDS = FIXTURES / "fuzz"

CHAIN = """\
<ir_version: 10, opset_import: ["" : 21], metadata_props: ["use": "overlays"]>
chain (float[n, 2] x) => (float[n, 2] z) <float[2, 2] w = {1.0, -2.5, 3e2, 0.0}> {
   [first] h = MatMul (x, w)
   [second] y = LeakyRelu <alpha = 0.1> (h)  # a comment
   [third] z = Add (y, x)
}
"""

EXPRESSION = """\
A, B: float64[n, 2*k]; C: [3, ?]
size = 3  # a comment
r = -A ** 2 / (B + 2)1 @ T.transpose(A, axes=[1, 0])
np.linalg.norm(T.sum(r, axis=0), order=2) - T.clone(T.ones([size, n]), 1) * T.identity(size)
T.tensorinv(T.einsum('...i,ij', T.zeros_like(C), r), ind=1)
"""

TABLES = {
    "plain.csv": "name,time\nfirst,1.5\nsecond,20\nthird,3e2\n",
    "german.csv": 'Run 7\n\nKnoten;Zeit\r\n"first";1.234,5\r\nsecond;-0,5\r\nother;\r\n',
    "records.json": '{"rows": [{"name": "first", "time": 1.5}, {"name": "y", "time": "2"}]}',
    "columns.json": '{"time": {"first": 1, "second": null, "third": 0.25}}',
}


def write_onnx() -> None:
    (SEEDS / "chain.onnxtxt").write_text(CHAIN)
    for name, endings in {
        "nested-loop-if-scan": ["onnxtxt", "txtpb"],
        "functions-overloads": ["onnxtxt", "onnxjson"],
        "sequence-map-optional": ["onnxtxt"],
        "sparse-initializers": ["onnxjson", "txtpb"],
    }.items():
        for ending in endings:
            onnx.save(onnx.load(FIXTURES / f"onnx/{name}.onnx"), SEEDS / f"{name}.{ending}")


def safetensors() -> bytes:
    header = {
        "__metadata__": {"format": "pt"},
        "layers.0.weight": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]},
        "layers.1.weight": {"dtype": "BF16", "shape": [4], "data_offsets": [16, 24]},
        "steps": {"dtype": "I64", "shape": [], "data_offsets": [24, 32]},
    }
    text = json.dumps(header).encode() + b"\n"
    return struct.pack("<Q", len(text)) + text + bytes(range(32))


def write_checkpoints() -> None:
    (SEEDS / "weights.safetensors").write_bytes(safetensors())
    base = torch.arange(6.0).reshape(2, 3)
    views = {"whole": torch.nn.Parameter(base), "turned": base.T, "part": base[1, ::2], "wide": base[0].expand(4, 3)}
    saved = {
        "model": collections.OrderedDict(views),
        "sparse": [torch.eye(2).to_sparse(), torch.eye(2).to_sparse_csr()],
        "quantized": torch.quantize_per_tensor(base, 0.5, 1, torch.qint8),
        "settings": {"epoch": 3, "rate": 0.1, "name": "run", 7: (None, True, b"bytes", {1})},
    }
    torch.save(saved, SEEDS / "views.pth")
    torch.save(saved, SEEDS / "views-nozip.pth", _use_new_zipfile_serialization=False, pickle_protocol=4)


def write_zips() -> None:
    model = onnx.parser.parse_model(CHAIN)
    weight = onnx.numpy_helper.from_array(np.eye(2, dtype=np.float32), "w")
    onnx.external_data_helper.set_external_data(weight, "w.bin", 0, 16)
    weight.ClearField("raw_data")
    model.graph.initializer[0].CopyFrom(weight)
    index = json.dumps({"weight_map": {"steps": "shard", "layers.0.weight": "shard", "lost": "other"}})
    for name, members in {
        "external": {"net/model.onnx": model.SerializeToString(), "net/w.bin": bytes(16)},
        "shards": {"index.pt": index.encode(), "shard": safetensors()},
    }.items():
        with zipfile.ZipFile(SEEDS / f"{name}.zip", "w") as archive:
            for (member, content), method in zip(
                members.items(), [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED], strict=True
            ):
                archive.writestr(zipfile.ZipInfo(member), content, method)


def write_overlays() -> None:
    for name, text in TABLES.items():
        (SEEDS / name).write_bytes(text.encode())
    names = ["model_run", "first_kernel_time", "fused second_kernel_time", "model_run", "z_nchwc_kernel_time"]
    events = [{"cat": "Node", "ph": "X", "name": name, "ts": 10 * at, "dur": 7} for at, name in enumerate(names)]
    (SEEDS / "profile.json").write_text(json.dumps(events))
    np.savez(
        SEEDS / "run.npz", x=np.eye(2, dtype=">i4"), h=np.array([np.nan, 1], "f2"), y=np.array(["a"]), z=np.ones(3)
    )


if __name__ == "__main__":
    SEEDS.mkdir(exist_ok=True)
    (SEEDS / "forms.expr").write_text(EXPRESSION)
    write_onnx()
    write_checkpoints()
    write_zips()
    write_overlays()
