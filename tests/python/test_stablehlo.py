"""MLIR text, as JAX and PyTorch/XLA printed it and as people write it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).resolve().parents[1] / "fixtures/stablehlo"
COUNTING = "0000803F000000400000404000008040" * 3
VECTOR = "tensor<12xf32>"


def function(*lines, name="main", arguments=f"%x: {VECTOR}"):
    return f"func.func @{name}({arguments}) -> {VECTOR} {{\n" + "\n".join(lines) + f"\nreturn %y : {VECTOR}\n}}\n"


def call(callee, result="%y", operand="%x"):
    return f"{result} = call @{callee}({operand}) : ({VECTOR}) -> {VECTOR}"


def saved(tmp_path, text):
    (path := tmp_path / "model.mlir").write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def figure(opscope, name):
    scene = json.loads(opscope("export", FOLDER / name, "--format=layout", "-o-").stdout)
    return scene["nodes"] + scene["groups"]


@pytest.mark.parametrize(
    ("name", "flags", "parameters", "macs"),
    [
        ("decoder-located.mlir", [], 9906, 128_128),
        ("scanned-generic.mlir", [], 9906, 128_128),
        ("resnet-polymorphic.mlir", ["--dim=batch=2"], 9130, 1_456_368),
        ("resnet-bare.mlir", [], 9130, 1_456_368),
        ("torch-xla.mlir", [], 17_088, 241_920),
    ],
)
def test_weights_are_told_from_inputs_and_costs_are_counted(opscope, name, flags, parameters, macs):
    info = opscope.info(FOLDER / name, *flags)
    assert (info["format"], len(info["inputs"]), info["parameters"], info["macs"]) == ("stablehlo", 1, parameters, macs)
    assert "0 errors" in opscope("check", FOLDER / name).stdout


def test_a_guess_at_the_weights_is_said_to_be_one(opscope, tmp_path):
    guess = "were taken for weights by how they are used"
    assert guess in opscope("info", FOLDER / "resnet-bare.mlir").stderr
    assert not opscope("info", FOLDER / "torch-xla.mlir").stderr
    assert guess in opscope("info", shutil.copy(FOLDER / "torch-xla.mlir", tmp_path)).stderr


@pytest.mark.parametrize("name", ["decoder-located.mlir", "scanned-generic.mlir"])
def test_a_decoder_has_one_figure_whether_it_scans_or_not(opscope, name):
    boxes = figure(opscope, name)
    parts = {box["part"]["kind"]: box["part"] for box in boxes if box.get("part")}
    assert {key: parts["attention"][key] for key in ("heads", "head_size", "causal")} == {
        "heads": 2,
        "head_size": 8,
        "causal": True,
    }
    assert (parts["mlp"]["hidden"], parts["embedding"]["rows"], parts["normalization"]["method"]) == (
        48,
        50,
        "LayerNorm",
    )
    assert {box.get("repeat", 1) for box in boxes} == {1, 3}


@pytest.mark.parametrize("name", ["resnet-polymorphic.mlir", "resnet-bare.mlir"])
def test_layers_that_are_spelled_out_get_their_names(opscope, name):
    boxes = figure(opscope, name)
    wanted = {"Conv 3×3 + BatchNorm + ReLU", "Max pool 3×3", "Average pool 2×2", "GroupNorm", "SiLU", "Softmax"}
    assert wanted | {"Global average pool"} <= {box["label"] for box in boxes}
    assert {box.get("repeat", 1) for box in boxes} == {1, 3}


def test_torch_xlas_batch_normalization_of_rows_is_a_layer_normalization(opscope):
    parts = [box["part"] for box in figure(opscope, "torch-xla.mlir") if box.get("part")]
    assert {part["method"] for part in parts if part["kind"] == "normalization"} == {"LayerNorm"}
    assert {(part["heads"], part.get("kv_heads") or 4) for part in parts if part["kind"] == "attention"} == {(4, 4)}


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("// a title\n\n" + text.replace(" : ", "\n\t:\n").replace(", ", " ,  ")).encode(),
        lambda text: text.replace("\n", " ").encode(),
    ],
)
def test_spacing_and_encoding_change_nothing(opscope, tmp_path, change):
    path = FOLDER / "resnet-bare.mlir"
    assert opscope.info(saved(tmp_path, change(path.read_text()))) == opscope.info(path)


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (f"dense<[{'1.5, -2.0e+00, 0x7F800000, 4.0, ' * 3}]>".replace(", ]", "]"), [1.5, -2, np.inf, 4]),
        ("dense<2.5>", [2.5] * 4),
        (f'dense<"0x{COUNTING}">', [1, 2, 3, 4]),
        ("dense_resource<blob>", [1, 2, 3, 4]),
    ],
)
def test_constants_are_read_in_each_notation(opscope, tmp_path, written, values):
    text = function(f"%c = stablehlo.constant {written} : {VECTOR}", f"%y = stablehlo.add %x, %c : {VECTOR}")
    text += '{-# dialect_resources: { builtin: { blob: "0x04000000' + COUNTING + '" } } #-}'
    graph = json.loads(opscope("export", saved(tmp_path, text), "--format=json", "-o-").stdout)
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    for path in (tmp_path / "model.mlir", tmp_path / "graph.json"):
        opscope("weights", path, "-o", tmp_path / "weights.npz")
        assert [each.tolist() for each in np.load(tmp_path / "weights.npz").values()] == [values * 3]


def test_public_functions_are_entries_and_calls_are_inlined(opscope, tmp_path):
    helper = function(f"%y = stablehlo.tanh %x : {VECTOR}", name="f").replace("func.func", "func.func private")
    path = saved(
        tmp_path, function(call("f", "%0"), call("f", operand="%0")) + function(call("f"), name="once") + helper
    )
    assert opscope.info(path)["entries"] == ["main", "once"]
    assert [opscope.info(path, "--entry", entry)["nodes"] for entry in ("main", "once")] == [2, 1]


def test_other_dialects_are_drawn_by_name(opscope, tmp_path):
    lines = [
        f"%0 = tosa.abs %x : ({VECTOR}) -> {VECTOR}",
        f'%y = "vendor.fused"(%0) ({{ ^bb0(%e: f32): "vendor.yield"(%e) : (f32) -> () }}) : ({VECTOR}) -> {VECTOR}',
    ]
    picture = opscope("export", saved(tmp_path, function(*lines)), "--format=svg", "-o-").stdout
    assert ">abs<" in picture and ">fused<" in picture


def test_a_broken_program_opens_with_warnings(opscope, tmp_path):
    assert "calls itself" in opscope("info", saved(tmp_path, function(call("main")))).stderr
    assert "%z" in opscope("check", saved(tmp_path, function(f"%y = stablehlo.abs %z : {VECTOR}")), status=1).stdout


DOUBLING = "".join(function(call(f"f{n + 1}", "%0"), call(f"f{n + 1}", operand="%0"), name=f"f{n}") for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"ML\xefR\x0dStableHLO_v1.0.0\0", "bytecode"),
        ("HloModule jit_f, entry_computation_layout={()->f32[]}", "before compile()"),
        (function(call("main"))[:70], "truncated"),
        ("module {" * 500, "nested"),
        (DOUBLING, "unfold"),
        (function("%y = = 1"), "line 2"),
    ],
    ids=["bytecode", "hlo", "cut", "deep", "doubling", "typo"],
)
def test_what_cannot_be_read_is_refused_with_its_cause(opscope, tmp_path, text, message):
    assert message in opscope("info", saved(tmp_path, text), status=2).stderr


@pytest.mark.parametrize("name", ["decoder-located.mlir", "resnet-polymorphic.mlir", "scanned-generic.mlir"])
def test_the_figure_survives_a_trip_through_json(opscope, tmp_path, name):
    opscope("export", FOLDER / name, "-o", tmp_path / "graph.json")
    assert figure(opscope, tmp_path / "graph.json") == figure(opscope, name)


def test_programs_between_dividers_keep_their_own_names(opscope, tmp_path):
    program = "!t = tensor<{}xf32>\nfunc.func @main(%x: !t) -> !t {{\n%y = stablehlo.abs %x : !t\nreturn %y : !t\n}}\n"
    path = saved(tmp_path, "// -----\n".join(program.format(length) for length in (3, 5)))
    shapes = {
        entry: opscope.info(path, "--entry", entry)["inputs"][0]["shape"] for entry in opscope.info(path)["entries"]
    }
    assert shapes == {"main": [3], "main#2": [5]}


@pytest.mark.parametrize(
    ("declared", "read", "parameters"),
    [
        (f'util.global private @w = dense<"0x{COUNTING}"> : {VECTOR}', f"util.global.load @w : {VECTOR}", 12),
        (f'util.global @w = #stream.parameter.named<"m"::"w"> : {VECTOR}', f"util.global.load @w : {VECTOR}", 12),
        (f"util.global private mutable @w : {VECTOR}", f"util.global.load @w : {VECTOR}", 0),
        (f"ml_program.global @w(dense_resource<a> : {VECTOR}) : {VECTOR}", f"ml_program.global_load @w : {VECTOR}", 12),
        ("", f'torch.vtensor.literal(dense<"0x{COUNTING}"> : {VECTOR}) : !torch.vtensor<[12],f32>', 12),
        ("", f'"tosa.const"() <{{values = dense<"0x{COUNTING}"> : {VECTOR}}}> : () -> {VECTOR}', 12),
        ("", f'onnx.Constant dense<"0x{COUNTING}"> : {VECTOR}', 12),
        ("", f'torch.operator "onnx.Constant"() {{torch.onnx.value = dense<2.0> : {VECTOR}}} : () -> {VECTOR}', 12),
        ('memref.global "private" constant @w : memref<4xf32> = dense<0.0>', "a.b %x : tensor<?xf32>{%x} -> %x", 0),
    ],
)
def test_other_dialects_weights_are_counted(opscope, tmp_path, declared, read, parameters):
    text = f"module {{\n{declared}\n" + function(f"%w = {read}", f"%y = stablehlo.add %x, %w : {VECTOR}") + "}"
    assert opscope.info(saved(tmp_path, text))["parameters"] == parameters


def test_a_training_step_has_the_weights_that_it_updates(opscope):
    assert opscope.info(FOLDER / "step-bare.mlir")["parameters"] == 6 * 16 + 16 + 16 * 12 + 12


def test_a_block_in_plain_jax_has_all_its_parts(opscope):
    parts = {box["part"]["kind"]: box["part"] for box in figure(opscope, "plain-bare.mlir") if box.get("part")}
    wanted = {"heads": 4, "kv_heads": 2, "head_size": 4, "causal": True, "rotary": True}
    assert wanted.items() <= parts["attention"].items()
    assert parts["normalization"]["method"] == "LayerNorm"
    assert "LogSoftmax" in {box["label"] for box in figure(opscope, "plain-bare.mlir")}
    assert "0 errors" in opscope("check", FOLDER / "plain-bare.mlir").stdout


def test_layers_that_are_dictionaries_repeat_and_leave_the_head_outside(opscope, tmp_path):
    arguments, lines, x = [f"%x: {VECTOR}"], [], "%x"

    def product(result, operand, location):
        arguments.append(f'{result}_w: tensor<12x12xf32> loc("params{location}")')
        types = f"({VECTOR}, tensor<12x12xf32>) -> {VECTOR}"
        lines.append(f"{result} = stablehlo.dot_general {operand}, {result}_w, contracting_dims = [0] x [0] : {types}")
        return result

    for layer in range(3):
        gate, up = (product(f"%{name}{layer}", x, f"['layers'][{layer}]['{name}']") for name in ("gate", "up"))
        lines.append(f"%gated{layer} = stablehlo.multiply {gate}, {up} : {VECTOR}")
        down = product(f"%down{layer}", f"%gated{layer}", f"['layers'][{layer}]['down']")
        lines.append(f"%sum{layer} = stablehlo.add {x}, {down} : {VECTOR}")
        x = f"%sum{layer}"
    product("%y", x, "['head']")
    path = saved(tmp_path, function(*lines, arguments=", ".join(arguments)))
    drawn = opscope("export", path, "--depth=0", "-o-").stdout
    assert "layers.0–2" in drawn and "× 3" in drawn
