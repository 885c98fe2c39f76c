"""Reading GGUF, against the gguf package."""

import json
import struct
import subprocess
import sys

import gguf
import numpy as np
import pytest
from gguf_files import BLOCK_TYPES, Type, llama_metadata, llama_tensors, quantized, random_blocks, write
from web_server import Server, environment

Value = gguf.GGUFValueType
MATRIX = np.random.default_rng(0).normal(size=(4, 64)).astype(np.float32)


def arrays(opscope, model, *flags):
    opscope("weights", model, *flags, "-o", out := model.parent / "out.npz")
    return dict(np.load(out))


def patched(path, old, new):
    content = path.read_bytes()
    assert content.count(old) == 1
    path.write_bytes(content.replace(old, new))
    return path


def entry(name, dims, kind):
    return name.encode() + struct.pack(f"<I{len(dims)}QI", len(dims), *dims[::-1], kind)


def test_every_block_type_decodes_to_the_same_bits_as_in_the_package(opscope, tmp_path):
    tensors = {kind.name: random_blocks(kind, (2, 8, 1024), seed=kind.value) for kind in BLOCK_TYPES}
    model = write(tmp_path / "m.gguf", tensors)
    ours = arrays(opscope, model)
    rows = {row["name"]: row for row in json.loads(opscope("weights", model, "--json").stdout)["weights"]}
    for name, (blocks, kind) in tensors.items():
        theirs, row = gguf.dequantize(blocks, kind), rows[name]
        np.testing.assert_array_equal(ours[name], theirs, err_msg=name, strict=True)
        assert (row["dtype"], row["shape"], row["bytes"]) == (name, [2, 8, 1024], blocks.nbytes)
        assert (row["min"], row["max"], row["zeros"]) == (theirs.min(), theirs.max(), (theirs == 0).sum())
        spread = theirs.std(dtype=np.float64)
        assert row["std"] == pytest.approx(spread, rel=1e-6)
        assert row["mean"] == pytest.approx(theirs.mean(dtype=np.float64), abs=1e-6 * spread)


def test_the_types_that_the_package_cannot_decode_follow_ggml(opscope, tmp_path):
    codes = np.random.default_rng(0).integers(-128, 128, 256, dtype=np.int8)
    half, single = np.float16(0.25).tobytes(), np.float32(0.25).tobytes()
    blocks = {
        Type.Q1_0: half + np.packbits(codes[:128] > 0, bitorder="little").tobytes(),
        Type.Q8_K: single + codes.tobytes() + bytes(32),
        # The package still has the size from when the scale and the sum were float32.
        Type.Q8_1: half + half + codes[:32].tobytes() + bytes(4),
    }
    tensors = {kind.name: (np.frombuffer(block, np.uint8), kind) for kind, block in blocks.items()}
    ours = arrays(opscope, write(tmp_path / "m.gguf", tensors))
    assert ours["Q1_0"].tolist() == np.where(codes[:128] > 0, 0.25, -0.25).tolist()
    assert ours["Q8_K"].tolist() == (codes / 4).tolist()
    assert ours["Q8_1"].tolist() == (codes[:32] / 4).tolist()


def test_types_that_are_newer_than_the_package(opscope, tmp_path):
    stored = {"pairs": np.frombuffer(np.float16(0.5).tobytes() + b"\xe4" * 16, np.int8), "narrow": np.int8([0x38, -60])}
    model = write(tmp_path / "m.gguf", stored)
    patched(model, entry("pairs", [18], Type.I8), entry("pairs", [64], 42))
    ours = arrays(opscope, patched(model, entry("narrow", [2], Type.I8), entry("narrow", [2], 43)))
    assert ours["pairs"].tolist() == [-0.5, 0, 0.5, 1] * 16 and ours["narrow"].tolist() == [1, -3]


def test_the_scale_beside_nvfp4_is_applied(opscope, tmp_path):
    tensors = llama_tensors(Type.Q4_0) | {"blk.0.ffn_down.weight": random_blocks(Type.NVFP4, (32, 64))}
    tensors |= {"blk.0.ffn_down.scale": np.float32([0.125]), "blk.0.ffn_down.input_scale": np.float32([3])}
    model = write(tmp_path / "m.gguf", tensors, llama_metadata(), "llama")
    assert opscope.info(model)["warnings"] == []
    ours = arrays(opscope, model, "--dequantize")["blk.0.ffn_down.weight"]
    np.testing.assert_array_equal(ours, gguf.dequantize(*tensors["blk.0.ffn_down.weight"]) / 8)
    experts = {"e.weight": random_blocks(Type.NVFP4, (2, 3, 64)), "e.scale": np.float32([2, 4])}
    ours = arrays(opscope, write(model, experts), "--dequantize")["e.weight"]
    np.testing.assert_array_equal(ours, gguf.dequantize(*experts["e.weight"]) * experts["e.scale"][:, None, None])


def test_plain_types_keep_their_type_and_shape(opscope, tmp_path):
    tensors = {
        name: (MATRIX * 9).astype(name) for name in ["float16", "float32", "float64", "int8", "int16", "int32", "int64"]
    }
    brain = quantized(MATRIX, Type.BF16)
    ours = arrays(opscope, write(tmp_path / "m.gguf", {**tensors, "brain": brain}))
    for name, theirs in {**tensors, "brain": gguf.dequantize(*brain)}.items():
        np.testing.assert_array_equal(ours[name], theirs, strict=True)


def test_a_big_endian_file_has_the_same_values(opscope, tmp_path):
    tensors = {kind.name: random_blocks(kind, (2, 256)) for kind in [Type.Q4_0, Type.Q8_0, Type.Q4_K, Type.Q6_K]}
    metadata = {"count": 7, "words": [f"word {i}" for i in range(600)], "share": 0.1}
    model = write(tmp_path / "m.gguf", {**tensors, "single": MATRIX, "half": MATRIX.astype(np.float16)}, metadata)
    values, facts = arrays(opscope, model), opscope.info(model)["metadata"]
    convert = [sys.executable, "-m", "gguf.scripts.gguf_convert_endian", model, "big"]
    subprocess.run(convert, input=b"YES\n", capture_output=True, check=True)
    assert opscope.info(model)["metadata"] == {**facts, "byte order": "big-endian"}
    np.testing.assert_equal(arrays(opscope, model), values)


def test_version_2_and_another_alignment(opscope, tmp_path):
    tensors = {"a": MATRIX[0, :3], "b": MATRIX}
    model = write(tmp_path / "m.gguf", tensors, {"general.alignment": (256, Value.UINT32)})
    info = opscope.info(patched(model, b"GGUF\3", b"GGUF\2"))
    assert (info["format"], info["format_version"], len(info["warnings"])) == ("gguf", "2", 1)
    np.testing.assert_equal(arrays(opscope, model), tensors)


def test_metadata_of_every_type(opscope, tmp_path):
    integers = {"UINT8": 255, "INT8": -128, "UINT16": 2**16 - 1, "INT16": -(2**15), "UINT32": 2**32 - 1}
    integers |= {"INT32": -(2**31), "UINT64": 2**64 - 1, "INT64": -(2**63)}
    typed = {name: (number, Value[name]) for name, number in {**integers, "FLOAT32": 0.1, "FLOAT64": 1 / 3}.items()}
    others = {"flag": True, "text": "naïve\n語", "short": [1, 2], "nested": [["a"], ["b", 'c"']]}
    assert opscope.info(write(tmp_path / "m.gguf", {}, typed | others))["metadata"] == {
        "general.architecture": "test",
        **{name: str(number) for name, (number, _) in typed.items()},
        "flag": "true",
        "text": "naïve\n語",
        "short": "[1, 2]",
        "nested": '[["a"], ["b", "c\\""]]',
    }


def test_long_lists_are_summarised_and_show_gives_them_whole(opscope, tmp_path):
    # Long enough for a length and a text to lie across the end of what is read at once.
    lists = {"tokens": [f"é{i}\x1b" * (i % 9) for i in range(9000)], "scores": [i / 4 for i in range(9000)]}
    lists |= {"short": [True], "rows": [list(range(600)), [7]]}
    model = write(tmp_path / "m.gguf", {"w": MATRIX}, {**lists, "template": "one\n\x1b[2Jtwo"})
    metadata = opscope.info(model)["metadata"]
    assert metadata["scores"] == "float32[9000]: [0.0, 0.25, 0.5, 0.75, …]"
    assert metadata["tokens"].startswith('string[9000]: ["", "é1')
    for name, members in lists.items():
        [shown] = json.loads(opscope("show", model, name, "--json").stdout)["matches"]
        assert shown == {"kind": "metadata", "name": name, "value": members}
    assert opscope("show", model, "tokens").stdout.splitlines()[10] == r'  10  "é10\u001b"'
    assert opscope("show", model, "template").stdout == "one\n\\u{1b}[2Jtwo\n"
    assert "scores" in opscope("show", model, "score", status=2).stderr


def test_bits_per_weight(opscope, tmp_path):
    tensors = {"a": random_blocks(Type.Q4_K, (2, 256)), "b": random_blocks(Type.Q6_K, (1, 256)), "c": MATRIX}
    model = write(tmp_path / "m.gguf", tensors)
    for document in opscope.info(model), json.loads(opscope("weights", model, "--json").stdout):
        rows = [(row["dtype"], row["bits_per_weight"]) for row in document["weights"]]
        assert rows == [("Q4_K", 4.5), ("Q6_K", 6.5625), ("float32", 32)]
        assert document["bits_per_weight"] == (2 * 4.5 + 6.5625 + 32) / 4
    assert "Bits per weight  11.89" in opscope("info", model).stdout
    assert "11.89 bits per weight" in opscope("weights", model).stdout


def test_scales_beside_their_codes_count_in_the_total_alone(opscope, fixtures):
    info = opscope.info(fixtures / "onnx/resnet-qdq-int8.onnx")
    assert info["bits_per_weight"] == 8 * info["weight_bytes"] / (info["parameters"] - info["quantization_parameters"])
    assert next(row for row in info["weights"] if row["name"] == "fc.weight_quantized")["bits_per_weight"] is None


def split(folder):
    tensors = {f"blk.{i}.weight": MATRIX + i for i in range(5)}
    write(folder / "m.gguf", tensors, {"general.name": "Whole"}, split_max_tensors=2)
    return tensors, sorted(folder.glob("*.gguf"))


def test_any_part_and_their_folder_open_the_whole(opscope, tmp_path):
    tensors, parts = split(tmp_path)
    assert len(parts) == 3
    for way in [*parts, tmp_path]:
        info = opscope.info(way)
        assert (info["name"], len(info["warnings"])) == ("Whole", 1)
        assert [weight["name"] for weight in info["weights"]] == list(tensors)
    np.testing.assert_equal(arrays(opscope, parts[1]), tensors)


def test_from_a_server_only_the_headers_are_fetched(opscope, tmp_path):
    tokens = [f"token {i}" * (i % 3) for i in range(60_000)]
    tensors = {name: np.zeros(1 << 21, np.float32) for name in "ab"}
    write(tmp_path / "m.gguf", tensors, {"tokens": tokens, "after": 5}, split_max_tensors=1)
    parts = sorted(tmp_path.glob("*.gguf"))
    with Server() as server:
        server.files = {part.name: part.read_bytes() for part in parts}
        address, settings = f"{server.url}/{parts[1].name}", environment(tmp_path / "home")
        assert json.loads(opscope("info", address, "--json", env=settings).stdout) == opscope.info(parts[0])
        header = parts[0].stat().st_size - tensors["a"].nbytes
        assert server.sent < 2 * header + (256 << 10) and len(server.requests) < 10
        shown = opscope("show", address, "tokens", "--json", env=settings).stdout
    assert json.loads(shown)["matches"][0]["value"] == tokens


def test_a_part_that_is_missing_or_renamed_is_named(opscope, tmp_path):
    _, parts = split(tmp_path)
    parts[1].rename(alone := tmp_path / "alone.bin")
    warnings = "\n".join(opscope.info(tmp_path)["warnings"])
    assert f"'{parts[1].name}' is missing" in warnings and "should hold 5 tensors, and 3 were found" in warnings
    assert "part 2 of 3" in "\n".join(opscope.info(alone)["warnings"])
    opscope("check", parts[0], status=1)


def test_a_truncated_download_lists_its_weights(opscope, tmp_path):
    model = write(tmp_path / "m.gguf", {"whole": MATRIX, "cut": quantized(MATRIX, Type.Q8_0)})
    model.write_bytes(model.read_bytes()[:-116])
    info = opscope.info(model)
    assert info["parameters"] == 512 and "100 bytes too short" in info["warnings"][1] and "'cut'" in info["warnings"][1]
    whole, cut = json.loads(opscope("weights", model, "--json").stdout)["weights"]
    assert whole["max"] == MATRIX.max() and cut["max"] is None and "truncated" in cut["unreadable"]


def test_an_unknown_type_has_a_size_and_no_values(opscope, tmp_path):
    model = write(tmp_path / "m.gguf", {"novel": MATRIX, "known": MATRIX})
    patched(model, entry("novel", (4, 64), 0), entry("novel", (4, 64), 137))
    novel, known = json.loads(opscope("weights", model, "--json").stdout)["weights"]
    assert (novel["dtype"], novel["bytes"], novel["mean"], known["max"]) == ("unknown", 1024, None, MATRIX.max())
    assert "number 137" in novel["unreadable"] and "number 137" in opscope.info(model)["warnings"][1]


@pytest.mark.parametrize(
    ("dims", "kind", "words"), [((8, 64), Type.F32, "overlaps"), ((4, 64), Type.Q4_K, "not whole Q4_K blocks")]
)
def test_a_tensor_that_does_not_fit_its_place_has_no_values(opscope, tmp_path, dims, kind, words):
    model = write(tmp_path / "m.gguf", {"first": MATRIX, "second": MATRIX})
    patched(model, entry("first", (4, 64), 0), entry("first", dims, kind))
    first, second = json.loads(opscope("weights", model, "--json").stdout)["weights"]
    assert words in first["unreadable"] and second["max"] == MATRIX.max()
    assert words in opscope("check", model, status=1).stdout


def header(tensors, pairs, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, pairs) + rest


def pair(key, kind, value):
    return struct.pack("<Q", len(key)) + key + struct.pack("<I", kind) + value


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"GGUF\1\0\0\0" + bytes(40), "version 1"),
        (b"GGUF\4\0\0\0" + bytes(40), "version 4"),
        (b"tjgg\3\0\0\0" + bytes(40), "before GGUF"),
        (header(2**60, 0, bytes(99)), "truncated"),
        (header(0, 2**63, bytes(99)), "truncated"),
        (header(0, 1, pair(b"k", 9, struct.pack("<IQ", 8, 600) + bytes(4000) + b"\xff" * 999)), "truncated"),
        (header(0, 1, pair(b"k", 77, bytes(8))), "type 77"),
        (header(0, 1, pair(b"k", 9, struct.pack("<IQ", 9, 1) * 99)), "16 lists within each other"),
        (header(0, 1, pair(b"general.alignment", 4, bytes(4))), "power of two"),
        (header(1, 0, struct.pack("<QI", 0, 2**31) + bytes(99)), "axes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_header_is_refused_with_a_hint(opscope, content, words):
    error, hint = opscope("info", "-", stdin=content, status=2).stderr.splitlines()
    assert words in error and hint.startswith("hint: ")


def test_block_types_and_sizes_survive_json(opscope, tmp_path):
    tensors = {"small": quantized(MATRIX, Type.Q4_0), "large": random_blocks(Type.Q6_K, (4, 512))}
    model = write(tmp_path / "m.gguf", tensors)
    opscope("export", model, "--format", "json", "-o", saved := tmp_path / "m.json")
    assert opscope.info(saved)["weights_by_dtype"] == opscope.info(model)["weights_by_dtype"]
    np.testing.assert_equal(arrays(opscope, saved, "small"), {"small": gguf.dequantize(*tensors["small"])})


def test_check_finds_a_scale_that_is_not_a_number(opscope, tmp_path):
    blocks, kind = quantized(MATRIX, Type.Q8_0)
    blocks[1, :2] = np.frombuffer(np.float16("nan").tobytes(), np.uint8)
    report = opscope("check", write(tmp_path / "m.gguf", {"w": (blocks, kind)}), status=1).stdout
    assert "32" in report and "NaN" in report
