"""The shape rule of each TFLite operator, against the interpreter where it has a kernel."""

import copy
import json
import random
import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers
from shape_checks import verdict
from tflite_cases import CASES, SIZES, State, W, X
from tflite_files import OPERATORS, File, Graph, inferred, real_types, run, table, type_code

# These need bodies, resources or strings, or have their shapes stored, so they do not fit the table.
OTHERS = """IF WHILE CALL CALL_ONCE STABLEHLO_WHILE STABLEHLO_CASE STABLEHLO_COMPOSITE STABLEHLO_REDUCE STABLEHLO_SORT
    STABLEHLO_REDUCE_WINDOW STABLEHLO_SCATTER STABLEHLO_RESHAPE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_IOTA
    STABLEHLO_RNG_BIT_GENERATOR VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT
    HASHTABLE_SIZE SKIP_GRAM QUANTIZE DENSIFY CONCAT_EMBEDDINGS"""
UNKNOWABLE = {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES", "STABLEHLO_CUSTOM_CALL"}


def operand(graph, given):
    if isinstance(given, State):
        return graph.tensor(given.dtype, given.shape, is_variable=True)
    if isinstance(given, X):
        return graph.input(given.shape, given.dtype)
    return -1 if given is None else graph.constant(given)


def dimensions(file):
    """The sizes of the dynamic lengths, by the names that opscope gives them."""
    inputs = [file.main.stored.tensors[index] for index in file.main.stored.inputs]
    dynamic = [(it.name, axis) for it in inputs for axis, length in enumerate(it.shapeSignature or []) if length < 0]
    return {f"{name}_dim{axis}": SIZES[axis] for name, axis in dynamic}


def info(opscope, file, *flags):
    return json.loads(opscope("info", "-", "--json", *flags, stdin=bytes(file)).stdout)


def agrees(opscope, file, reals=None):
    """Holds the formulas against a run at SIZES, and returns the totals at those sizes."""
    sizes, values = dimensions(file), inferred(opscope, bytes(file))
    reals = reals or real_types(run(bytes(file), SIZES))
    for value, (dtype, shape) in zip(values, reals, strict=True):
        assert dtype is None or verdict(value, dtype, shape, sizes) in ("exact", "named"), (value, shape)
    totals = info(opscope, file, *[f"--dim={name}={size}" for name, size in sizes.items()])
    assert not totals["stopped"] and not totals["warnings"]
    return totals


@pytest.mark.parametrize("given", CASES, ids=lambda given: given[0])
def test_an_operator_has_its_real_shapes(opscope, given):
    name, inputs, gives, options, macs, want, custom = given
    file = File()
    # This kernel wants the rank of its result.
    outputs = [file.main.tensor(shape=[-1] * 4)] if name == "STABLEHLO_GATHER" else gives
    file.main.apply(name, [operand(file.main, it) for it in inputs], outputs, options, custom)
    file.main.returns(*file.main.stored.operators[0].outputs)
    totals = agrees(opscope, file, want and list(zip(gives, want, strict=True)))
    assert totals["macs"] == macs
    assert any(it["depends_on_data"] for it in totals["dimensions"]) == (name in ("WHERE", "UNIQUE"))
    opscope("check", "-", stdin=bytes(file))


@pytest.mark.parametrize("seed", range(8))
def test_no_rule_crashes_on_wrong_shapes_and_extreme_numbers(opscope, seed):
    dice, file = random.Random(seed), File()

    def number():
        return dice.choice([0, 1, 2, 3, -1, -2, 64, 2**31 - 1, -(2**31)])

    def numbers():
        return [number() for _ in range(dice.randrange(6))]

    def changed(given):
        if dice.random() < 0.7:
            return given
        if isinstance(given, X | np.ndarray):
            return dice.choice([None, X(*numbers())])
        return np.int32(dice.choice([numbers(), [number() for _ in range(np.size(given))]]))

    for name, inputs, gives, options, _, _, custom in CASES * 3:
        options = copy.copy(options)
        for field, value in vars(options).items() if options else ():
            is_enum = any(
                word in field.lower() for word in ("type", "function", "padding", "format", "mode", "combiner")
            )
            if dice.random() < 0.3 and (isinstance(value, list) or (type(value) is int and not is_enum)):
                setattr(options, field, numbers() if isinstance(value, list) else number())
        outputs = gives * dice.choice([1, 1, 1, 1, 0, 2])
        file.main.apply(name, [operand(file.main, changed(it)) for it in inputs], outputs, options, custom)
    assert "cannot run" in opscope("check", "-", "--json", stdin=bytes(file), status=1).stdout


def test_every_builtin_operator_is_known(opscope):
    assert {given[0] for given in CASES} | set(OTHERS.split()) | UNKNOWABLE >= set(OPERATORS)
    file = File()
    for name in OPERATORS:
        file.main.apply(name, [])
    stopped = info(opscope, file)["stopped"]
    assert {stop["op"] for stop in stopped if stop["reason"] == "the operator is unknown"} == UNKNOWABLE
    operators = json.loads(opscope("export", "-", "--format=json", "-o", "-", stdin=bytes(file)).stdout)["operators"]
    assert [it["op"] for it in operators] == list(OPERATORS)
    assert {it["op"] for it in operators if not it.get("inputs") and not it.get("outputs")} <= UNKNOWABLE | {
        "CALL_ONCE"
    }
    assert {it["op"] for it in operators if it.get("category", "other") == "other"} <= UNKNOWABLE


def test_lengths_are_followed_through_arithmetic_on_shapes(opscope):
    file = File()
    graph, whole = file.main, ["int32"]
    x = graph.input([-1, -1, 6])
    shape = graph.apply("SHAPE", [x], whole, table("ShapeOptions", out_type=type_code("int32")))
    bounds = [graph.constant([number]) for number in (0, 1, 1)]
    batch = graph.apply("STRIDED_SLICE", [shape, *bounds], whole, table("StridedSliceOptions", shrink_axis_mask=1))
    rest = graph.apply("SLICE", [shape, graph.constant([1]), graph.constant([-1])], whole)
    width = graph.apply("REDUCE_PROD", [rest, graph.constant([0])], whole, table("ReducerOptions"))
    half = graph.apply("FLOOR_DIV", [width, graph.constant(2)], whole)
    target = graph.apply("PACK", [half, batch, graph.constant(2)], whole, table("PackOptions", values_count=3))
    graph.returns(graph.apply("RESHAPE", [x, target]))
    assert agrees(opscope, file)["outputs"][0]["shape"] == [36, 4, 2]


def test_lengths_are_followed_through_the_product_that_einsum_becomes(opscope):
    file = File()
    graph, whole = file.main, ["int32"]
    x = graph.input([-1, -1, 2, 3])
    shape = graph.apply("SHAPE", [x], whole, table("ShapeOptions", out_type=type_code("int32")))
    target = graph.apply("UNSORTED_SEGMENT_PROD", [shape, graph.constant([0, 1, 1, 2]), graph.constant(3)], whole)
    graph.returns(graph.apply("RESHAPE", [x, target]))
    assert agrees(opscope, file)["outputs"][0]["shape"] == [4, 24, 3]


def dense(graph, x, outputs=6):
    return graph.apply("FULLY_CONNECTED", [x, graph.constant(W(outputs, 6))], options=table("FullyConnectedOptions"))


def layer(file, name, count=1):
    graph = Graph(file, name)
    x = graph.input([-1, 6])
    for _ in range(count):
        x = dense(graph, x)
    return graph.returns(x).index


@pytest.mark.parametrize("name", ["WHILE", "STABLEHLO_WHILE"])
def test_a_loop_that_counts_has_an_exact_cost(opscope, name):
    file = File()
    test, body = Graph(file, "test"), Graph(file, "body")
    (counter, _), (before, x) = ([graph.input([], "int32"), graph.input([-1, 6])] for graph in (test, body))
    test.returns(test.apply("LESS", [counter, test.constant(7)], ["bool"]))
    body.returns(body.apply("ADD", [before, body.constant(2)], ["int32"], table("AddOptions")), dense(body, x))
    options = table("WhileOptions", cond_subgraph_index=test.index, body_subgraph_index=body.index)
    inputs = [file.main.constant(0), file.main.input([-1, 6])]
    file.main.returns(*file.main.apply("WHILE", inputs, ["int32", "float32"], options))
    assert run(bytes(file)).get_tensor(file.main.stored.outputs[0]) == 4 * 2
    reals = real_types(run(bytes(file), SIZES))
    if name != "WHILE":
        file.main.stored.operators.clear()
        options = table("StablehloWhileOptions", cond_subgraph_index=test.index, body_subgraph_index=body.index)
        file.main.apply(name, inputs, file.main.stored.outputs, options)
    assert agrees(opscope, file, reals)["macs"] == 4 * 4 * 36
    file.main.stored.operators[0].inputs[0] = file.main.input([], "int32")
    assert "iterations" in info(opscope, file)["formulas"]["macs"]["known"]


@pytest.mark.parametrize("name", ["IF", "STABLEHLO_CASE"])
def test_the_dearer_branch_counts(opscope, name):
    file = File()
    cheap, dear = layer(file, "cheap"), layer(file, "dear", 3)
    options, dtype = {
        "IF": (table("IfOptions", then_subgraph_index=cheap, else_subgraph_index=dear), "bool"),
        "STABLEHLO_CASE": (table("StablehloCaseOptions", branch_subgraph_indices=[cheap, dear, cheap]), "int32"),
    }[name]
    file.main.returns(file.main.apply(name, [file.main.input([], dtype), file.main.input([-1, 6])], options=options))
    assert agrees(opscope, file, [("float32", (4, 6))])["macs"] == 3 * 4 * 36


def test_a_subgraph_that_is_used_twice_has_its_shapes_twice_and_its_weights_once(opscope):
    file = File()
    options = table("StableHLOCompositeOptions", name="my.dense", decomposition_subgraph_index=layer(file, "shared"))
    options.compositeAttributes = list(flexbuffers.Dumps({"epsilon": 0.5}))
    inputs = [file.main.input([-1, 6]), file.main.input([1, 6])]
    file.main.returns(*[file.main.apply("STABLEHLO_COMPOSITE", [x], options=options) for x in inputs])
    totals = agrees(opscope, file)
    assert (totals["macs"], totals["parameters"], totals["entries"]) == (5 * 36, 36, [])
    node = json.loads(opscope("export", "-", "--format=json", "-o", "-", stdin=bytes(file)).stdout)["nodes"][0]
    assert (node["attributes"]["name"], node["attributes"]["epsilon"]) == ("my.dense", 0.5)


def test_operators_that_apply_a_subgraph_to_elements(opscope):
    file = File()
    graph, body = file.main, Graph(file, "sum")
    body.returns(body.apply("STABLEHLO_ADD", [body.input([], has_rank=True), body.input([], has_rank=True)]))
    x, zero = graph.input([9, 11]), graph.constant(0.0)
    window = {"window_dimensions": [2, 3], "window_strides": [2, 1], "base_dilations": [2, 1]}
    window |= {"window_dilations": [1, 2], "padding": [1, 0, 2, 2], "body_subgraph_index": body.index}
    y = graph.apply("STABLEHLO_REDUCE_WINDOW", [x, zero], options=table("StablehloReduceWindowOptions", **window))
    graph.returns(y)
    assert agrees(opscope, file)["outputs"][0]["shape"] == [9, 11]
    options = table("StablehloReduceOptions", dimensions=[0], body_subgraph_index=body.index)
    graph.returns(graph.apply("STABLEHLO_REDUCE", [y, zero], options=options))
    assert agrees(opscope, file, [("float32", (9, 11)), ("float32", (11,))])["macs"] == 0
    rows = json.loads(opscope("info", "-", "--nodes", "--json", stdin=bytes(file)).stdout)["nodes"]
    assert [row["outputs"][0]["shape"] for row in rows if row["graph"]] == [[], []]


def test_stablehlo_operators_whose_shapes_are_stored_or_kept(opscope):
    file = File()
    graph, body = file.main, Graph(file, "first")
    first, _ = body.input([], has_rank=True), body.input([], has_rank=True)
    body.returns(first)
    x, state = graph.input([-1, 6], name="x"), graph.input([2], "uint64")
    graph.apply("STABLEHLO_IOTA", [], [graph.tensor(shape=[2, 3])])
    graph.apply("STABLEHLO_RESHAPE", [graph.constant(W(6))], [graph.tensor(shape=[3, 2])])
    graph.apply("STABLEHLO_BROADCAST_IN_DIM", [graph.constant(W(6))], [graph.tensor(shape=[5, 6])])
    graph.apply("STABLEHLO_RNG_BIT_GENERATOR", [state], ["uint64", graph.tensor("uint32", [7])])
    graph.apply("STABLEHLO_SORT", [x], options=table("StablehloSortOptions", comparator_subgraph_index=body.index))
    options = table("StablehloScatterOptions", update_computation_subgraph_index=body.index)
    graph.apply("STABLEHLO_SCATTER", [x, graph.constant([[0]]), graph.constant(W(1, 6))], options=options)
    graph.apply("CALL", [x], options=table("CallOptions", subgraph=layer(file, "called")))
    shapes = [value["shape"] for value in inferred(opscope, bytes(file), "--input-shape", "x=4,6")]
    assert shapes == [[2, 3], [3, 2], [5, 6], [2], [7], [4, 6], [4, 6], [4, 6]]


def test_resource_variables_and_tables(opscope):
    file = File()
    graph, first = file.main, Graph(file, "initialize")
    variable = table("VarHandleOptions", container="", shared_name="total")
    keys = table("HashtableOptions", table_id=1, key_dtype=type_code("int64"), value_dtype=type_code("string"))
    first.apply("ASSIGN_VARIABLE", [first.apply("VAR_HANDLE", [], ["resource"], variable), first.constant(W(1, 6))], [])
    words = first.constant(np.frombuffer(struct.pack("<3i", 1, 12, 14) + b"hi", "u1"), "string", [1])
    first.apply(
        "HASHTABLE_IMPORT", [first.apply("HASHTABLE", [], ["resource"], keys), first.constant(np.int64([1])), words], []
    )
    graph.apply("CALL_ONCE", [], [], table("CallOnceOptions", init_subgraph_index=first.index))
    handle = graph.apply("VAR_HANDLE", [], ["resource"], variable)
    total = dense(graph, graph.apply("READ_VARIABLE", [handle], [graph.tensor(shape=[1, 6])]))
    graph.apply("ASSIGN_VARIABLE", [handle, total], [])
    lookup = graph.apply("HASHTABLE", [], ["resource"], keys)
    found = graph.apply(
        "HASHTABLE_FIND",
        [
            lookup,
            graph.input([-1], "int64"),
            graph.constant(np.frombuffer(struct.pack("<3i", 1, 12, 12), "u1"), "string", [1]),
        ],
        ["string"],
    )
    graph.returns(found, graph.apply("HASHTABLE_SIZE", [lookup], ["int64"]))
    assert agrees(opscope, file)["macs"] == 36
    assert not json.loads(opscope("check", "-", "--json", stdin=bytes(file)).stdout)["findings"]
    picture = opscope("export", "-", "--depth=1", "--format=svg", "-o", "-", stdin=bytes(file)).stdout
    assert "READ_VARIABLE" in picture and "CALL_ONCE" not in picture and "VAR_HANDLE" not in picture


def test_an_unknown_operator_stops_only_what_depends_on_it(opscope):
    file = File()
    x = file.main.input([2, 6], name="x")
    shaped = file.main.apply("Mystery", [x], [file.main.tensor(shape=[2, 6])])
    file.main.returns(dense(file.main, shaped), dense(file.main, x))
    totals = info(opscope, file)
    assert (totals["macs"], totals["formulas"]["macs"]) == (None, {"known": 144, "left_out": 1})
    resized = info(opscope, file, "--input-shape", "x=5,6")
    assert [output["shape"] for output in resized["outputs"]] == [[None, 6], [5, 6]]
    assert (resized["macs"], [stop["op"] for stop in resized["stopped"]]) == (None, ["Mystery"])


def test_the_one_that_is_stored_for_a_dynamic_length_is_never_shown(opscope):
    file = File()
    file.main.returns(file.main.apply("Mystery", [file.main.input([-1, 6])], [file.main.tensor(shape=[-1, 6])]))
    totals = info(opscope, file)
    assert totals["inputs"][0]["shape"] == totals["outputs"][0]["shape"] == [None, 6]


TIED = """TRANSPOSE_CONV CONV_3D_TRANSPOSE SELECT GATHER REVERSE_SEQUENCE SEGMENT_SUM UNSORTED_SEGMENT_SUM SVDF RNN
    UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM"""


@pytest.mark.parametrize("given", [it for it in CASES if it[0] in TIED.split()], ids=lambda given: given[0])
def test_a_longer_input_is_refused_where_the_interpreter_refuses_it(opscope, given):
    name, inputs, gives, options, *_ = given
    free = [(place, axis) for place, it in enumerate(inputs) if type(it) is X for axis in range(len(it.shape))]
    for place, axis in free:
        file = File()
        operands = [operand(file.main, it) for it in inputs]
        for index in file.main.stored.inputs:
            tensor = file.main.stored.tensors[index]
            lengths = enumerate(tensor.shapeSignature or tensor.shape)
            tensor.shape, tensor.shapeSignature = [SIZES[at] if it < 0 else it for at, it in lengths], None
        file.main.stored.tensors[operands[place]].shape[axis] += 1
        file.main.apply(name, operands, gives, options)
        file.main.returns(*file.main.stored.operators[0].outputs)
        try:
            run(bytes(file))
        except (ValueError, RuntimeError):
            assert "cannot run" in opscope("check", "-", stdin=bytes(file), status=1).stdout
            assert "TRANSPOSE" not in name or info(opscope, file)["macs"] is None
        else:
            opscope("check", "-", stdin=bytes(file))
