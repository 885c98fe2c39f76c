"""The loops that TFLite's recurrent layers become: their parameters, differences and lists of tensors."""

import json

import numpy as np
import pytest
from tflite_files import File, Graph, run, table

WIDTH, STEPS = 6, 5
MATRIX = np.linspace(-1, 1, 2 * WIDTH * WIDTH, dtype="f4").reshape(2 * WIDTH, WIDTH)
ZEROS = np.zeros((1, WIDTH), "f4")


def repeat(file, initial, types, step):
    """Adds a loop of STEPS passes. `step` takes the body and the carried values, and gives the next ones."""
    test, body = Graph(file, "test"), Graph(file, "body")
    types = [((), "int32"), *types]
    counter, *_ = [test.input(*it) for it in types]
    test.returns(test.apply("LESS", [counter, test.constant(STEPS)], ["bool"]))
    counter, *carried = [body.input(*it) for it in types]
    following = body.apply("ADD", [counter, body.constant(1)], ["int32"], table("AddOptions"))
    body.returns(following, *step(body, *carried))
    options = table("WhileOptions", cond_subgraph_index=test.index, body_subgraph_index=body.index)
    return file.main.apply("WHILE", [file.main.constant(0), *initial], [dtype for _, dtype in types], options)[1:]


def gated(start=ZEROS, passes_matrix=False, swaps_gates=False):
    """Two states, each of which is scaled by a gate of its own."""
    file = File()
    main = file.main

    def step(body, first, second, x, *passed):
        matrix = passed[0] if passed else body.constant(MATRIX)
        both = body.apply("FULLY_CONNECTED", [x, matrix, -1], options=table("FullyConnectedOptions"))
        halves = body.apply("SPLIT", [body.constant(1), both], ["float32"] * 2, table("SplitOptions", num_splits=2))
        gates = [body.apply("LOGISTIC", [half]) for half in halves[:: -1 if swaps_gates else 1]]
        pairs = zip(gates, (first, second), strict=True)
        scaled = [body.apply("MUL", pair, options=table("MulOptions")) for pair in pairs]
        return *scaled, x, *passed

    state = main.constant(start)
    state = main.apply("DEQUANTIZE", [state]) if start.dtype == "f2" else state
    initial = [state, state, main.input([1, WIDTH], name="x"), *[main.constant(MATRIX) for _ in range(passes_matrix)]]
    types = [((1, WIDTH), "float32")] * 3 + [(MATRIX.shape, "float32")] * passes_matrix
    main.returns(*repeat(file, initial, types, step)[:2])
    for index, name in zip(main.stored.outputs, ["first", "second"], strict=True):
        main.stored.tensors[index].name = name
    run(bytes(file))
    return bytes(file)


def info(opscope, content, *flags):
    return json.loads(opscope("info", "-", "--json", *flags, stdin=content).stdout)


def changes(opscope, tmp_path, old, new):
    (tmp_path / "old.tflite").write_bytes(old)
    return json.loads(opscope("diff", tmp_path / "old.tflite", "-", "--json", stdin=new, status=1).stdout)["changes"]


def test_recurrent_layers_have_the_parameters_of_their_weights_alone(opscope, fixtures):
    # The converter has dropped the biases that are all zero.
    embedding, lstm, gru, dense = 20 * 6, 4 * 5 * (6 + 5 + 1), 3 * 4 * (5 + 4), 3 * 4
    assert opscope.info(fixtures / "tflite/recurrent.tflite")["parameters"] == embedding + lstm + gru + dense


@pytest.mark.parametrize("passes_matrix", [False, True])
@pytest.mark.parametrize(("start", "learned"), [(ZEROS, 0), (ZEROS.astype("f2"), 0), (MATRIX[:1], WIDTH)])
def test_only_a_learned_initial_state_is_a_parameter(opscope, start, learned, passes_matrix):
    assert info(opscope, gated(start, passes_matrix))["parameters"] == MATRIX.size + learned


def test_a_constant_state_of_a_recurrent_operator_is_no_parameter(opscope):
    file = File()
    stored = [file.main.constant(np.zeros(shape, "f4")) for shape in [(9, 6), (9, 9), 9, (1, 9)]]
    file.main.returns(file.main.apply("RNN", [file.main.input([1, 6]), *stored]))
    assert info(opscope, bytes(file))["parameters"] == 54 + 81 + 9


@pytest.mark.parametrize("form", ["netron", "hidet", "json"])
def test_a_copy_has_the_same_parameters(opscope, form):
    copy = opscope("export", "-", f"--format={form}", "-o", "-", stdin=gated()).stdout
    assert info(opscope, copy)["parameters"] == MATRIX.size


def test_a_further_operand_of_a_loop_leaves_its_body_paired(opscope, tmp_path):
    (change,) = changes(opscope, tmp_path, gated(), gated(passes_matrix=True))
    assert change["message"].startswith("outputs 4 → 5; input 4: none → ") and change["message"].count(";") == 1


def test_swapped_gates_are_rewired_and_not_replaced(opscope, tmp_path):
    found = changes(opscope, tmp_path, gated(), gated(swaps_gates=True))
    assert [it["kind"] for it in found] == ["changed"] * 2


@pytest.mark.parametrize(("batch", "size"), [("4", 4), ("x_dim0", None)])
def test_a_list_of_tensors_has_the_shape_of_what_a_loop_puts_in(opscope, batch, size):
    file = File()
    main = file.main

    def step(body, steps, results):
        index = body.constant(0)
        item = body.apply("FlexTensorListGetItem", [steps, index, body.constant([-1, WIDTH])])
        result = body.apply("FULLY_CONNECTED", [item, body.constant(MATRIX), -1])
        return steps, body.apply("FlexTensorListSetItem", [results, index, result], ["variant"])

    x = main.apply("TRANSPOSE", [main.input([-1, STEPS, WIDTH], name="x"), main.constant([1, 0, 2])])
    steps = main.apply("FlexTensorListFromTensor", [x, main.constant([-1, WIDTH])], ["variant"])
    member = main.constant([-1, 2 * WIDTH])
    empty = main.apply("FlexTensorListReserve", [member, main.constant(STEPS)], ["variant"])
    _, results = repeat(file, [steps, empty], [((), "variant")] * 2, step)
    main.returns(main.apply("FlexTensorListStack", [results, member]))
    totals = info(opscope, bytes(file), *([f"--dim=x_dim0={size}"] if size else []))
    assert [str(it) for it in totals["outputs"][0]["shape"]] == [str(STEPS), batch, str(2 * WIDTH)]
    assert not totals["stopped"] and (size is None or totals["macs"] == size * STEPS * MATRIX.size)


def test_a_list_of_unequal_tensors_gives_no_shape(opscope):
    file = File()
    main = file.main
    held = main.apply("FlexTensorListReserve", [main.constant(-1), main.constant(3)], ["variant"])
    for index in range(3):
        held = main.apply("FlexTensorListSetItem", [held, main.constant(index), main.input([index + 2])], ["variant"])
    main.returns(main.apply("FlexTensorListGetItem", [held, main.constant(0), main.constant(-1)]))
    assert info(opscope, bytes(file))["outputs"][0]["shape"] is None
