"""Seeded mutants of ONNX's operator test cases, with onnxruntime's verdict on each."""

import copy
import multiprocessing
import random
import resource
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import AttributeProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases


@dataclass
class Mutant:
    operator: str
    change: str
    model: bytes
    feeds: dict
    refusal: str = ""


def originals():
    """Each case of one operator over tensors. Its first input stays one, and the others become weights."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    for case in cases:
        model, inputs = copy.copy(case.model), case.data_sets[0][0]
        graph = model.graph
        if len(graph.node) > 1 or not inputs or not all(isinstance(data, np.ndarray | np.generic) for data in inputs):
            continue
        for value, data in zip(graph.input[1:], inputs[1:], strict=True):
            graph.initializer.append(numpy_helper.from_array(np.asarray(data), value.name))
        del graph.input[1:]
        for output in graph.output:
            output.ClearField("type")
        yield Mutant(graph.node[0].op_type, case.name, model.SerializeToString(), {graph.input[0].name: inputs[0]})


def other_integer(chance, number):
    return chance.choice([number + 1, number - 1, number + 3, -number - 1, 2 * number + 2, 0, 7, -7])


def other_list(chance, numbers):
    numbers = list(numbers)
    if not numbers or chance.random() < 0.3:
        return numbers[:-1] if numbers and chance.random() < 0.5 else [*numbers, 1]
    position = chance.randrange(len(numbers))
    numbers[position] = other_integer(chance, numbers[position])
    return numbers


def change_attribute(chance, model):
    """One that the node has, or an integer or text that it leaves at its default."""
    node = model.graph.node[0]
    version = next(opset.version for opset in model.opset_import if opset.domain == node.domain)
    specs = onnx.defs.get_schema(node.op_type, version, node.domain).attributes
    values = {name: spec.default_value for name, spec in sorted(specs.items())} | {it.name: it for it in node.attribute}
    kinds = (AttributeProto.INT, AttributeProto.INTS, AttributeProto.STRING)
    if not (names := [name for name, value in values.items() if value.type in kinds]):
        return None
    name = chance.choice(names)
    old = onnx.helper.get_attribute_value(values[name])
    new = {int: other_integer, list: other_list, bytes: lambda *_: b"other"}[type(old)](chance, old)
    kept = [attribute for attribute in node.attribute if attribute.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, onnx.helper.make_attribute(name, new, attr_type=values[name].type)])
    return f"{name} {old} -> {new}"


def change_weight(chance, model):
    """The shape of any weight, or one number of a short list, such as axes."""
    if not model.graph.initializer:
        return None
    weight = chance.choice(model.graph.initializer)
    old = numpy_helper.to_array(weight)
    if old.dtype == np.int64 and old.ndim == 1 and old.size <= 8 and chance.random() < 0.7:
        new = np.array(other_list(chance, old.tolist()), np.int64)
        change = f"{old.tolist()} -> {new.tolist()}"
    else:
        shape = [abs(length) or 2 for length in other_list(chance, old.shape)]
        new, change = np.resize(old, shape), f"shape {list(old.shape)} -> {shape}"
    weight.CopyFrom(numpy_helper.from_array(new, weight.name))
    return f"{weight.name} {change}"


def run_all(mutants, verdicts):
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for mutant in mutants:
        try:
            feeds = {name: np.asarray(data) for name, data in mutant.feeds.items()}
            onnxruntime.InferenceSession(mutant.model, options, providers=["CPUExecutionProvider"]).run(None, feeds)
            verdicts.send("")
        except Exception as error:  # Its errors have no common base.
            verdicts.send(str(error) or "refused")


def judged(mutants):
    """Those on which onnxruntime gives a verdict. On a few it crashes or hangs, so it runs in another process."""
    done, context = [], multiprocessing.get_context("fork")
    while mutants:
        receiver, sender = context.Pipe(duplex=False)
        worker = context.Process(target=run_all, args=(mutants, sender))
        worker.start()
        sender.close()
        try:
            while mutants:
                mutant, *mutants = mutants
                if not receiver.poll(30):
                    break
                mutant.refusal = receiver.recv()
                done.append(mutant)
        except EOFError:
            pass
        worker.kill()
        worker.join()
    return done


def mutants(seed, per_operator):
    chance, by_operator, made = random.Random(seed), {}, {}
    for original in judged(list(originals())):
        if not original.refusal:
            by_operator.setdefault(original.operator, []).append(original)
    for operator, cases in sorted(by_operator.items()):
        for _ in range(per_operator):
            case = chance.choice(cases)
            model = onnx.load_from_string(case.model)
            change = chance.choice([change_attribute, change_weight])(chance, model)
            if change and (data := model.SerializeToString()) != case.model:
                made[data] = Mutant(operator, f"{case.change}: {change}", data, case.feeds)
    return judged(list(made.values()))
