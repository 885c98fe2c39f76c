"""Writes tests/fixtures/openvino with the installed openvino, and its own answers beside the models.

Run it with CI=true, or OpenVINO sends usage statistics.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset16 as op

FOLDER = Path(__file__).parent.parent / "tests/fixtures/openvino"
dice = np.random.default_rng(0)


def numbers(*shape: int, name: str = "") -> Any:
    return op.constant(dice.normal(size=shape).astype(np.float32), name=name or None)


def ints(*members: int) -> Any:
    return op.constant(np.array(members, np.int64))


def linear(x: Any, inputs: int, outputs: int, module: str) -> Any:
    """As NNCF compresses it, and under the names that it has when converted from PyTorch."""
    codes = op.constant(dice.integers(0, 16, (outputs, inputs // 4, 4)).astype(np.uint8), ov.Type.u4)
    codes.set_friendly_name(f"self.{module}.weight")
    scaled = op.subtract(op.convert(codes, "f32"), np.float32(8)) * numbers(outputs, inputs // 4, 1)
    weight = op.reshape(scaled, ints(outputs, inputs), False)
    return op.matmul(x, weight, False, True, name=f"__module.{module}/aten::linear/MatMul")


def decoder() -> tuple[Any, list[Any]]:
    """Two layers that keep their keys and values in variables."""
    ids = op.parameter([-1, -1], np.int64, name="input_ids")
    x, sinks = (
        op.gather(numbers(20, 8, name="self.embed.weight"), ids, 0, name="__module.embed/aten::embedding/Gather"),
        [],
    )
    for number in range(2):
        layer = f"layers.{number}"
        normal = op.mvn(x, ints(-1), True, 1e-5, "inside_sqrt", name=f"__module.{layer}.norm/aten::layer_norm/MVN")
        normal = normal * numbers(1, 1, 8) + numbers(1, 1, 8)
        parts = []
        for role in "query", "key", "value":
            part = op.reshape(linear(normal, 8, 8, f"{layer}.attention.{role}"), ints(0, 0, 2, 4), True)
            part = op.transpose(part, ints(0, 2, 1, 3))
            if role != "query":
                info = ov.op.util.VariableInfo()
                info.data_shape, info.data_type = ov.PartialShape([-1, 2, -1, 4]), ov.Type.f32
                info.variable_id = f"past_key_values.{number}.{role}present.{number}.{role}"
                variable = ov.op.util.Variable(info)
                empty = op.broadcast(
                    np.float32(0), op.concat([op.gather(op.shape_of(ids), ints(0), 0), ints(2, 0, 4)], 0)
                )
                part = op.concat([op.read_value(empty, variable), part], 2)
                sinks.append(op.assign(part, variable))
            parts.append(part)
        mixed = op.transpose(op.scaled_dot_product_attention(*parts, causal=True), ints(0, 2, 1, 3))
        mixed = linear(op.reshape(mixed, ints(0, 0, 8), True), 8, 8, f"{layer}.attention.out")
        x = op.add(x, mixed, name=f"__module.{layer}/aten::add/Add")
    return ov.Model([op.result(x)], sinks, [ids]), [np.ones((2, 3), np.int64)]


def control() -> tuple[Any, list[Any]]:
    """A recurrence that runs backwards, a counted loop whose weight is outside it, and a branch."""
    x, flag = op.parameter([2, -1, 4], name="x"), op.parameter([], bool, name="flag")
    piece, state = op.parameter([2, 1, 4]), op.parameter([2, 3])
    after = op.gru_cell(op.squeeze(piece, ints(1)), state, numbers(9, 4), numbers(9, 3), numbers(9), 3)
    results = [op.result(after), op.result(op.unsqueeze(after, ints(1)))]
    scan = op.tensor_iterator()
    scan.set_function(ov.Model(results, [piece, state]))
    scan.set_sliced_input(piece, x.output(0), -1, -1, 1, 0, 1)
    scan.set_merged_input(state, op.broadcast(np.float32(0), ints(2, 3)).output(0), results[0].output(0))
    every, last = (
        scan.get_concatenated_slices(results[1].output(0), -1, -1, 1, 0, 1),
        scan.get_iter_value(results[0].output(0), -1),
    )
    scan.validate_and_infer_types()

    count, state, weight = op.parameter([], np.int64), op.parameter([2, 3]), op.parameter([3, 3])
    results = [
        op.result(op.constant(True)),
        op.result(op.matmul(state, weight, False, False) + op.convert(count, "f32")),
    ]
    loop = op.loop(op.constant(np.int64(7)), op.constant(True))
    loop.set_function(ov.Model(results, [count, state, weight]))
    loop.set_special_body_ports([0, 0])
    loop.set_invariant_input(weight, numbers(3, 3).output(0))
    loop.set_merged_input(state, last, results[1].output(0))
    last = loop.get_iter_value(results[1].output(0), -1)
    loop.validate_and_infer_types()

    sides = [op.parameter([2, 3]) for _ in range(2)]
    results = [op.result(op.matmul(sides[0], numbers(3, 3), False, False)), op.result(op.relu(sides[1]))]
    branch = op.if_op(flag.output(0))
    branch.set_then_body(ov.Model(results[:1], sides[:1]))
    branch.set_else_body(ov.Model(results[1:], sides[1:]))
    branch.set_input(last, *sides)
    return ov.Model([every, branch.set_output(*results)], [x, flag]), [np.ones((2, 5, 4), "f"), np.array(True)]


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    answers = {}
    for make in decoder, control:
        model, inputs = make()
        ov.save_model(model, FOLDER / f"{make.__name__}.xml")
        results = ov.compile_model(model, "CPU")(inputs).values()
        answers[make.__name__] = [list(result.shape) for result in results]
    (FOLDER / "answers.json").write_text(json.dumps(answers) + "\n")
    ov.save_model(ov.convert_model(FOLDER.parent / "tflite/resnet-float32.tflite"), FOLDER / "resnet.xml")


if __name__ == "__main__":
    main()
