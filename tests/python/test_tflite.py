"""TFLite files: weights, signatures, metadata, figures, differences and damage."""

import io
import json
import random
import struct
import subprocess
import zipfile

import flatbuffers
import numpy as np
import pytest
from flatbuffers import flexbuffers
from shape_checks import verdict
from tflite_files import File, Graph, inferred, interpreter, real_types, run, scaled, schema, table

DICE = np.random.default_rng(1)


@pytest.fixture
def models(fixtures):
    return fixtures / "tflite"


@pytest.fixture
def save(tmp_path):
    def save(file):
        (tmp_path / "model.tflite").write_bytes(bytes(file))
        return tmp_path / "model.tflite"

    return save


@pytest.fixture
def weights(opscope, tmp_path):
    def weights(model):
        opscope("weights", model, "--dequantize", "-o", tmp_path / "weights.npz")
        return dict(np.load(tmp_path / "weights.npz"))

    return weights


def exported(opscope, model):
    return json.loads(opscope("export", model, "--format=json", "-o", "-").stdout)


def passing(name, make, *more):
    """A file whose one operator reads the tensor that `make` adds, and the interpreter's result."""
    file = File()
    file.main.returns(file.main.apply(name, [*[file.main.constant(it) for it in more], make(file.main)]))
    return file, run(bytes(file)).get_tensor(file.main.stored.outputs[0])


def nibbles(codes):
    flat = np.append(codes.ravel(), [0] * (codes.size % 2)).astype("u1") & 15
    return flat[::2] | flat[1::2] << 4


NAMES = ["resnet-float32", "resnet-float16", "resnet-int8", "transformer-float32", "transformer-int8", "unet-int8"]


@pytest.mark.parametrize("name", NAMES)
def test_converted_models_have_the_interpreters_types(opscope, models, name):
    content = (models / f"{name}.tflite").read_bytes()
    for value, (dtype, shape) in zip(inferred(opscope, content), real_types(run(content)), strict=True):
        assert verdict(value, dtype, shape, {}) == "exact"
    assert not json.loads(opscope("check", "-", "--json", stdin=content).stdout)["findings"]


def test_another_input_shape_gives_the_interpreters_types(opscope, models):
    content = (models / "resnet-int8.tflite").read_bytes()
    machine = interpreter(content)
    machine.resize_tensor_input(0, [3, 21, 40, 3])
    machine.allocate_tensors()
    values = inferred(opscope, content, "--input-shape", "image=3,21,40,3")
    assert [(value["dtype"], tuple(value["shape"])) for value in values] == real_types(machine)


@pytest.mark.parametrize("sizes", [(1, 1), (3, 11)])
def test_formulas_hold_after_the_inputs_are_resized(opscope, models, sizes):
    content, named = (models / "attention.tflite").read_bytes(), {"x_dim0": sizes[0], "x_dim1": sizes[1]}
    for value, (dtype, shape) in zip(inferred(opscope, content), real_types(run(content, sizes)), strict=True):
        assert verdict(value, dtype, shape, named) == "exact", value


def test_the_loops_of_recurrent_layers_have_exact_costs_and_shapes(opscope, models):
    totals = opscope.info(models / "recurrent.tflite")
    assert totals["macs"] == 7 * (4 * 5 * (6 + 5) + 3 * 4 * (5 + 4)) + 4 * 3
    assert not totals["stopped"] and isinstance(totals["activation_bytes"], int)


def test_every_form_of_a_network_has_one_cost(opscope, models, tmp_path):
    totals = [opscope.info(models / f"resnet-{form}.tflite") for form in ("float32", "float16", "int8")]
    opscope("export", models / "resnet-int8.tflite", "-o", tmp_path / "graph.json")
    totals.append(opscope.info(tmp_path / "graph.json"))
    assert {it["macs"] for it in totals} == {16 * 16 * 8 * (27 + 10 * 72) + 8 * 10}
    assert {it["parameters"] for it in totals} == {8 * 28 + 10 * 8 * 73 + 10 * 9}


@pytest.mark.parametrize(
    ("dtype", "scales", "zero_points", "axis"),
    [("uint8", [0.5], [100], 0), ("int8", [0.5, 2, 3], [1, 0, -2], 1), ("int16", [0.25], [0], 0)],
)
def test_quantized_weights_have_their_real_values(save, weights, dtype, scales, zero_points, axis):
    codes, quantization = DICE.integers(0, 120, (2, 3, 4)).astype(dtype), scaled(scales, zero_points, axis)
    file, real = passing("DEQUANTIZE", lambda graph: graph.constant(codes, name="w", quantization=quantization))
    np.testing.assert_allclose(weights(save(file))["w"], real)


def test_half_precision_and_four_bits(opscope, save, weights):
    file, real = passing("DEQUANTIZE", lambda graph: graph.constant(DICE.normal(size=(3, 5)).astype("f2"), name="w"))
    np.testing.assert_array_equal(weights(save(file))["w"], real)
    packed = nibbles(DICE.integers(-8, 8, (3, 5)))
    fields = {"name": "w", "quantization": scaled([1, 2, 3])}
    file, real = passing("DEQUANTIZE", lambda graph: graph.constant(packed, "int4", [3, 5], **fields))
    np.testing.assert_allclose(weights(save(file))["w"], real)
    assert opscope.info(save(file))["parameters"] == 15


def test_blocks_have_their_own_scales(opscope, save, weights):
    def table_in_blocks(graph):
        scales = graph.constant(DICE.uniform(1, 2, (3, 2)).astype("f2"))
        details = table("BlockwiseQuantization", scales=scales, zero_points=-1, block_size=32)
        quantization = table("QuantizationParameters", details=details, details_type=2)
        return graph.constant(nibbles(DICE.integers(-8, 8, 192)), "int4", [3, 64], name="w", quantization=quantization)

    file, real = passing("EMBEDDING_LOOKUP", table_in_blocks, [0, 1, 2])
    np.testing.assert_allclose(weights(save(file))["w"], real)
    assert [it for it in weights(save(file)) if it != "w"] == ["main_0"]


def test_a_quantization_of_unknown_kind_gives_no_values(opscope, save):
    file = File()
    quantization = table("QuantizationParameters", details=table("CustomQuantization"), details_type=1)
    file.main.returns(file.main.apply("DEQUANTIZE", [file.main.constant(np.ones(99, "i1"), quantization=quantization)]))
    assert "does not know" in opscope("weights", save(file), "main_0", "--dequantize", "-o", "-", status=2).stderr


@pytest.mark.parametrize("kind", ["Int32", "Uint16", "Uint8"])
def test_sparse_weights_in_blocks(save, weights, kind):
    def sparse(graph):
        tag = getattr(schema.SparseIndexVector, kind + "Vector")
        segments, indices = (table(kind + "Vector", values=values) for values in ([0, 2, 3], [0, 2, 1]))
        fields = {"array_segments": segments, "array_indices": indices}
        columns = table("DimensionMetadata", format=1, array_segments_type=tag, array_indices_type=tag, **fields)
        pair = table("DimensionMetadata", dense_size=2)
        layout = {"traversal_order": [0, 1, 2, 3], "block_map": [0, 1], "dim_metadata": [pair, columns, pair, pair]}
        values = np.arange(1, 13, dtype="f4")
        return graph.constant(values, shape=[4, 6], name="w", sparsity=table("SparsityParameters", **layout))

    file, real = passing("DENSIFY", sparse)
    np.testing.assert_array_equal(weights(save(file))["w"], real)


def one_weight(values):
    file = File()
    file.main.returns(file.main.apply("ADD", [file.main.input([12]), file.main.constant(values, name="w")]))
    return file


def test_a_buffer_past_four_gigabytes(opscope, save, weights):
    values, offset = np.arange(12, dtype="f4"), 5 << 30
    file = one_weight(values)
    file.model.buffers[1] = table("Buffer", offset=offset, size=values.nbytes)
    model = save(file)
    assert "the file is truncated; 1 tensor has no values" in opscope("check", model, status=1).stdout
    with model.open("r+b") as stream:
        stream.seek(offset)
        stream.write(values.tobytes())
    np.testing.assert_array_equal(weights(model)["w"], values)
    model.unlink()


@pytest.mark.parametrize(("location", "fault"), [("w.bin", None), ("lost.bin", "missing"), ("../w.bin", "outside")])
def test_a_buffer_in_another_file(opscope, save, weights, tmp_path, location, fault):
    values = np.arange(12, dtype="f4")
    file = one_weight(values)
    file.main.stored.tensors[1].buffer, file.main.stored.tensors[1].externalBuffer = 0, 7
    file.model.externalBufferGroups = [table("ExternalBufferGroup", name=location)]
    file.model.externalBuffers = [table("ExternalBuffer", id=7, offset=3, length=values.nbytes)]
    (tmp_path / "w.bin").write_bytes(b"abc" + values.tobytes())
    if fault:
        assert fault in opscope("check", save(file), status=1).stdout
    else:
        np.testing.assert_array_equal(weights(save(file))["w"], values)


def test_signatures_are_entries_and_name_the_ends(opscope, models):
    model = models / "signatures.tflite"
    signatures = interpreter(model.read_bytes()).get_signature_list()
    assert opscope.info(model)["entries"] == list(signatures)
    for name, ends in signatures.items():
        totals = opscope.info(model, "--entry", name)
        assert {side: sorted(it["name"] for it in totals[side]) for side in ends} == ends
        assert ("WHILE" in totals["ops"]) == (name == "iterate")
    assert "iterate, score" in opscope("info", model, "--entry", "train", status=2).stderr


def test_a_subgraph_that_nothing_calls_is_an_entry(opscope, save):
    file = one_weight(np.ones(12, "f4"))
    other = Graph(file, "spare")
    other.returns(other.apply("TANH", [other.input([2])]))
    assert opscope.info(save(file))["entries"] == ["main", "spare"]
    assert opscope.info(save(file), "--entry", "spare")["ops"] == {"TANH": 1}


def test_a_subgraph_that_calls_itself_opens(opscope, save):
    file = File()
    options = table("IfOptions", then_subgraph_index=0, else_subgraph_index=0)
    file.main.returns(file.main.apply("IF", [file.main.input([], "bool")], options=options))
    totals = opscope.info(save(file))
    assert totals["macs"] is None and "calls itself" in str(totals["warnings"])


def test_subgraphs_that_double_at_each_level_are_refused(opscope, save):
    file = File()
    for graph in [file.main, *[Graph(file, "level") for _ in range(40)]][:-1]:
        options = table("IfOptions", then_subgraph_index=graph.index + 1, else_subgraph_index=graph.index + 1)
        graph.apply("IF", [graph.input([], "bool")], [], options)
    assert "limit" in opscope("info", save(file), status=2).stderr


def test_the_state_of_a_recurrent_layer_is_no_input_and_no_parameter(opscope, save):
    file = File()
    graph = file.main
    inputs = [graph.input([1, 6]), *[graph.constant(np.ones(shape, "f4")) for shape in [(9, 6), (9, 9), 9]]]
    graph.returns(graph.apply("RNN", [*inputs, graph.tensor(shape=[1, 9], is_variable=True)]))
    totals = opscope.info(save(file))
    assert (len(totals["inputs"]), totals["parameters"], totals["warnings"]) == (1, 54 + 81 + 9, [])
    assert "hidden_state" in exported(opscope, save(file))["nodes"][0]["attributes"]


def test_options_are_attributes(opscope, models):
    attributes = exported(opscope, models / "resnet-float32.tflite")["nodes"][0]["attributes"]
    assert (attributes["stride_h"], attributes["dilation_w_factor"]) == (2, 1)
    assert "SAME" in str(attributes["padding"]) and "RELU" in str(attributes["fused_activation_function"])


def test_custom_options_are_decoded_where_their_form_is_known(opscope, save):
    options = {"count": -70000, "flag": True, "rate": 0.25, "name": "n" * 300, "sizes": [1, 300], "words": ["a", "bc"]}
    typed = flexbuffers.Builder()
    with typed.Map():
        typed.TypedVectorFromElements("typed", [1, -2, 3])
        typed.FixedTypedVectorFromElements("pair", [0.5, 2.0])
        typed.IndirectInt("far", -5)
    entry = b"\x0a\x05ksize\x12\x06\x0a\x04\x1a\x02\x03\x05"
    flex = flexbuffers.Dumps(["Pool", "\x2a" + chr(len(entry)) + entry.decode()])
    file = File()
    for name, custom in ("A", flexbuffers.Dumps(options)), ("B", typed.Finish()), ("FlexPool", flex), ("C", b"\1\2\3"):
        file.main.apply(name, [], custom=custom)
    nodes = exported(opscope, save(file))["nodes"]
    assert [node["op"] for node in nodes] == ["A", "B", "FlexPool", "C"]
    decoded = [options, {"typed": [1, -2, 3], "pair": [0.5, 2.0], "far": -5}, {"ksize": [3, 5]}]
    assert [node["attributes"] for node in nodes[:3]] == decoded
    assert list(nodes[3]["attributes"]) == ["custom_options"]


def description():
    """The entry TFLITE_METADATA, for whose schema LiteRT has no classes."""
    builder = flatbuffers.Builder()

    def stored(value):
        if isinstance(value, str):
            return builder.CreateString(value)
        if isinstance(value, list):
            members = [stored(member) for member in value]
            builder.StartVector(4, len(members), 4)
            for member in reversed(members):
                builder.PrependUOffsetTRelative(member)
            return builder.EndVector()
        fields = {slot: stored(field) for slot, field in value.items()}
        builder.StartObject(8)
        for slot, field in fields.items():
            builder.PrependUOffsetTRelativeSlot(slot, field, 0)
        return builder.EndObject()

    graph = {2: [{1: "Sound to classify", 2: ["batch", "samples"]}], 3: [{6: [{0: "labels.txt"}]}]}
    builder.Finish(stored({0: "Listener", 1: "Finds birds", 3: [graph], 5: "MIT"}), b"M001")
    return bytes(builder.Output())


def test_metadata_and_the_archive_at_the_end(opscope, save, models):
    file = File()
    file.main.returns(file.main.apply("TANH", [file.main.input([-1, 8])]))
    file.add_metadata("min_runtime_version", b"1.5.0\0\0\0")
    file.add_metadata("TFLITE_METADATA", description())
    file.add_metadata("CONVERSION_METADATA", b"\xff" * 16)
    content = io.BytesIO(bytes(file))
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("labels.txt", "wren\n")
    model = save(content.getvalue())
    graph = exported(opscope, model)
    expected = {"min_runtime_version": "1.5.0", "name": "Listener", "license": "MIT", "associated files": "labels.txt"}
    assert graph["metadata"].items() >= expected.items() and graph["description"] == "Finds birds"
    assert "Sound to classify" in str(graph["values"][0])
    totals = opscope.info(model)
    assert totals["outputs"][0]["shape"] == ["batch", 8] and "CONVERSION_METADATA" in str(totals["warnings"])
    assert exported(opscope, models / "resnet-int8.tflite")["producer"].startswith("TensorFlow 2.")


@pytest.mark.parametrize(
    ("result", "weight", "name"),
    [
        ("net/block_1_fc/MatMul", "w", "block_1_fc/MatMul"),
        ("net/act/Relu;net/norm/batchnorm/add;net/fc/MatMul", "w", "fc/MatMul"),
        ("net/fc/BiasAdd;net/other/MatMul;net/fc/MatMul1", "net/fc/MatMul", "fc/MatMul1"),
        ("StatefulPartitionedCall:0", "net/fc/Tensordot/MatMul", "fc/MatMul"),
        ("jit(run)/jit(main)/net/Dense_0/dot_general", "arith.constant", "Dense_0/dot_general"),
    ],
)
def test_a_node_is_named_after_its_own_layer(opscope, save, result, weight, name):
    file = File()
    graph = file.main
    x = graph.apply("TANH", [graph.input([1, 4])], [graph.tensor(name="net/first/Tanh")])
    graph.apply("FULLY_CONNECTED", [x, graph.constant(np.ones((4, 4), "f4"), name=weight)], [graph.tensor(name=result)])
    assert [node["name"] for node in exported(opscope, save(file))["nodes"]] == ["first/Tanh", name]


def test_layers_whose_names_start_alike_form_a_block(opscope, save):
    file = File()
    x = start = file.main.input([1, 4])
    layers = "conv2d_transpose conv2d_transpose_1 block_1_up activation block_1_down add block2d_a block2d_b head"
    for layer in layers.split():
        name, inputs = ("ADD", [x, start]) if layer == "add" else ("TANH", [x])
        x = file.main.apply(name, inputs, [file.main.tensor(name=f"net/{layer}/op")])
    names = [node["name"].removesuffix("/op") for node in exported(opscope, save(file))["nodes"]]
    block = ["block_1/up", "block_1/activation", "block_1/down", "block_1/add"]
    assert names == ["conv2d_transpose", "conv2d_transpose_1", *block, "block2/block2d/a", "block2/block2d/b", "head"]


def test_modules_of_pytorch_have_their_classes(opscope, save):
    file = File()
    x = file.main.input([1, 4])
    for name in (
        "my.nets.Block_layer_1/torch.nn.modules.activation.Tanh_act;",
        "torch.nn.modules.activation.Tanh_last;1",
    ):
        x = file.main.apply("TANH", [x], [file.main.tensor(name="my.nets.Net/" + name)])
    graph = exported(opscope, save(file))
    assert graph["class"] == "Net"
    assert [(it["name"], it["class"]) for it in graph["scopes"]] == [
        ("layer_1", "Block"),
        ("act", "Tanh"),
        ("last", "Tanh"),
    ]


@pytest.mark.parametrize("name", NAMES[:5])
def test_the_figure_folds_repeats_and_hides_conversions(opscope, models, name):
    scene = json.loads(opscope("export", models / f"{name}.tflite", "--format=layout", "-o", "-").stdout)
    assert {block.get("repeat") for block in scene["nodes"] + scene["groups"]} & {5 if "resnet" in name else 4}
    picture = opscope("export", models / f"{name}.tflite", "--format=svg", "-o", "-").stdout
    assert "QUANTIZE" not in picture and "arith" not in picture
    assert ("via i8" in picture and "returned as f32" in picture) == (name == "resnet-int8") or "resnet" not in name
    assert all(word in picture for word in (["ReLU", "Residual"] if "resnet" in name else ["LayerNorm", "Attention"]))


@pytest.mark.parametrize(("name", "count"), [("resnet", 24), ("transformer", 26)])
def test_diff_gives_the_noise_of_each_weight(opscope, models, name, count):
    old, new = (models / f"{name}-{form}.tflite" for form in ("float32", "int8"))
    changes = json.loads(opscope("diff", old, new, "--json", status=1).stdout)["changes"]
    noise = {it["subject"]: it["snr_db"] for it in changes if it["what"] == "weight"}
    assert len(noise) >= count and all(figure is None or figure > 35 for figure in noise.values())
    assert {it["kind"] for it in changes} == {"changed"}

    def real(model, tensor):
        machine = interpreter(model.read_bytes())
        (detail,) = [it for it in machine.get_tensor_details() if it["name"] == tensor]
        codes, stored = machine.get_tensor(detail["index"]).astype("f8").T, detail["quantization_parameters"]
        return (codes - stored["zero_points"]) * stored["scales"] if len(stored["scales"]) else codes

    tensor = {"resnet": "resnet/stem/convolution", "transformer": "transformer/embedding/GatherV2/ReadVariableOp"}[name]
    before, after = real(old, tensor), real(new, tensor)
    assert noise[tensor] == pytest.approx(10 * np.log10((before**2).sum() / ((before - after) ** 2).sum()), abs=0.01)


@pytest.mark.parametrize(
    "command", [["export", "-o", "m.onnx"], ["extract", "--scope", "stem", "-o", "m.onnx"], ["lower", "-o", "m"]]
)
def test_commands_for_onnx_refuse(opscope, models, tmp_path, command):
    done = opscope(command[0], models / "resnet-float32.tflite", *command[1:], status=2, cwd=tmp_path)
    assert "ONNX" in done.stderr and not list(tmp_path.iterdir())


def test_check_finds_what_the_interpreter_refuses(opscope, save):
    def broken(change):
        file = File()
        graph = file.main
        weight = graph.constant(np.ones((3, 6), "i1"), quantization=scaled([1, 1, 1]))
        options = table("FullyConnectedOptions", keep_num_dims=True)
        graph.returns(graph.apply("FULLY_CONNECTED", [graph.input([1, 6]), weight], options=options))
        run(bytes(file))
        change(graph.stored.tensors[weight], graph.stored.tensors[1], graph.stored.operators[0])
        with pytest.raises((ValueError, RuntimeError)):
            run(bytes(file))
        return opscope("check", save(file), status=1).stdout

    assert "holds 18 bytes" in broken(lambda weight, *_: setattr(weight, "shape", [3, 12]))
    assert "2 scales" in broken(lambda weight, *_: setattr(weight, "quantization", scaled([1, 1])))
    assert "no values" in broken(lambda weight, *_: setattr(weight, "buffer", 9))
    assert "cannot run" in broken(lambda _, x, __: setattr(x, "shape", [1, 7]))
    assert "lacks its input weights" in broken(lambda *parts: parts[2].inputs.pop())
    assert "nothing defines" in broken(lambda *parts: parts[2].inputs.append(99))


def test_a_newer_operator_opens_with_a_warning(opscope, save):
    file = one_weight(np.ones(12, "f4"))
    file.model.operatorCodes[0].builtinCode = 999
    totals = opscope.info(save(file))
    assert totals["ops"] == {"BUILTIN_999": 1} and totals["macs"] is None and "newer" in str(totals["warnings"])


def test_a_truncated_file_is_called_so(opscope, models):
    whole = (models / "resnet-int8.tflite").read_bytes()
    for length in 8, 40, len(whole) // 2, len(whole) - 20:
        assert "truncated" in opscope("info", "-", stdin=whole[:length], status=2).stderr


def test_damage_never_crashes(opscope, models):
    dice = random.Random(1)
    for name in ["signatures", "unet-int8"] * 20:
        damaged = bytearray((models / f"{name}.tflite").read_bytes())
        for _ in range(4):
            number = dice.choice([-1, 0, 1, 4, 2**31 - 1])
            struct.pack_into("<i", damaged, 4 * dice.randrange(2, len(damaged) // 4), number)
        done = subprocess.run([opscope, "check", "-"], input=damaged, capture_output=True, timeout=60, check=False)
        assert done.returncode in (0, 1) or b"TFLite model is" in done.stderr, done.stderr


@pytest.mark.parametrize("fault", ["filter has no scales", "result has no scale", "must hold codes"])
def test_check_finds_codes_without_scales(opscope, save, fault):
    file = File()
    graph = file.main
    codes = graph.apply("QUANTIZE", [graph.input([1, 6])], [graph.tensor("int8", quantization=scaled([0.5]))])
    weight = graph.constant(np.ones((3, 6), "i1"), quantization=scaled([1]))
    result = graph.tensor("int8", quantization=scaled([1]))
    graph.returns(graph.apply("FULLY_CONNECTED", [codes, weight, -1], [result]))
    run(bytes(file))
    opscope("check", save(file))
    opscope("check", "-", stdin=opscope("export", save(file), "--format=netron", "-o", "-").stdout)
    graph.stored.tensors[weight if "filter" in fault else codes].quantization = None
    if "codes" in fault:
        graph.stored.tensors[codes].type = schema.TensorType.FLOAT32
    with pytest.raises(RuntimeError):
        run(bytes(file))
    assert fault in opscope("check", save(file), status=1).stdout


def test_exact_weights_come_last_and_say_so(opscope, tmp_path):
    values = DICE.normal(size=12)
    for dtype in "f4", "f2":
        file = File()
        weights = [("zeros", np.zeros(12, dtype)), ("noisy", values.astype(dtype))]
        stored = [file.main.constant(array, name=name) for name, array in weights]
        real = [file.main.apply("DEQUANTIZE", [it]) if dtype == "f2" else it for it in stored]
        file.main.returns(file.main.apply("SUB", real))
        (tmp_path / dtype).write_bytes(bytes(file))
    noisy, zeros = opscope("diff", tmp_path / "f4", tmp_path / "f2", status=1).stdout.splitlines()[-2:]
    assert "dB" in noisy and zeros.split()[1:3] == ["zeros", "exact"]
    changes = json.loads(opscope("diff", tmp_path / "f4", tmp_path / "f2", "--json", status=1).stdout)["changes"]
    assert ["exact" in it["message"] for it in changes] == [False, True]
