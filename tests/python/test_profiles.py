"""Real profiles of onnxruntime, at each level of optimization.

Times vary, so each kernel's is replaced by its position in the run. A box's time then tells which kernel it was given.
"""

import json
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

LEVELS = list(onnxruntime.GraphOptimizationLevel.__members__)
HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
FUNCTION = '<domain: "local", opset_import: ["": 21, "local": 1]>'
DTYPES = {"tensor(float)": "f4", "tensor(int64)": "i8", "tensor(bool)": "?"}


def parse(text, **weights):
    model = onnx.parser.parse_model(HEADER + text)
    random = np.random.default_rng(0)
    for name, shape in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(random.random(shape, "f4"), name))
    return model


def without_names(model):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    for graph in copy.graph, *copy.functions:
        for node in graph.node:
            node.name = ""
    return copy


class Run:
    """`boxes` has each box's title and time, in the order of the model's operators."""

    def __init__(self, opscope, folder, model, level, shown=None, status=0, **feeds):
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        for each in session.get_inputs():
            free = 32 if len(each.shape) == 4 else 3
            shape = [length if isinstance(length, int) else free for length in each.shape]
            feeds.setdefault(each.name, np.ones(shape, DTYPES[each.type]))
        session.run(None, feeds)
        with open(path := session.end_profiling()) as file:
            events = json.load(file)
        self.kernels = [event for event in events if event["name"].endswith("_kernel_time")]
        for position, kernel in enumerate(self.kernels, 1):
            kernel["dur"] = position
        with open(path, "w") as file:
            json.dump(events, file)
        onnx.save(shown or model, folder / "model.onnx")
        done = opscope(
            "export", folder / "model.onnx", "--flat", "--data", path, "-o", "-", "--format", "dot", status=status
        )
        self.dot, self.warnings = done.stdout, done.stderr
        lines = [line for line in done.stdout.splitlines() if re.match(r" *n\d+ \[", line) and "<B>" in line]
        lines.sort(key=lambda line: int(re.search(r"\d+", line)[0]))
        times = [re.search(r"(\d+) µs", line) for line in lines]
        self.boxes = [
            (re.search("<B>(.*?)</B>", line)[1], time and int(time[1])) for line, time in zip(lines, times, strict=True)
        ]

    def times(self, *titles):
        return [time for title, time in self.boxes if title in titles]

    def kernels_of(self, *titles):
        return [self.kernels[time - 1]["args"] for time in self.times(*titles)]

    def positions(self, *operators):
        return [at for at, kernel in enumerate(self.kernels, 1) if kernel["args"]["op_name"] in operators]


def shape(kernel):
    return next(iter(kernel["output_type_shape"][0].values()))


@pytest.fixture(params=LEVELS)
def run(request, opscope, tmp_path):
    return lambda model, **options: Run(opscope, tmp_path, model, request.param, **options)


def test_unnamed_nodes_are_numbered_without_the_constants(run):
    text = """g (float[1,1] a, float[9,9] b) => (float[] small, float[] large) {
        k = Constant <value = float[1,1] {2}> ()  small = MatMul(a, k)  large = MatMul(b, b) }"""
    done = run(parse(text))
    assert [shape(kernel) for kernel in done.kernels_of("MatMul")] == [[1, 1], [9, 9]]
    assert not done.warnings


@pytest.mark.parametrize("first", ["Neg", "HardSwish"])
@pytest.mark.parametrize("change", [without_names, lambda model: model])
def test_kernels_of_functions_belong_to_their_calls(run, change, first):
    """HardSwish has no kernel. It is inlined with the calls, and shifts their numbers."""
    text = f"""g (float[2,2] a, float[3,3] b, float[4,4] c) => (float[] x, float[] y, float[] z) {{
            [n] d = {first}(a)  [p] x = local.Outer(d)  [q] y = local.Inner(b)  [r] z = local.Outer(c) }}
        {FUNCTION} Outer (x) => (y) {{ [call] t = local.Inner(x)  [own] y = Tanh(t) }}
        {FUNCTION} Inner (x) => (y) {{ k = Constant <value = float {{2}}> ()
            [mm] t = MatMul(x, x)  [pow] y = Pow(t, k) }}"""
    done = run(change(parse(text)))
    assert [shape(kernel) for kernel in done.kernels_of("MatMul")] == [[2, 2], [3, 3], [4, 4]]
    assert [shape(kernel) for kernel in done.kernels_of("Tanh")] == [[2, 2], [4, 4]]
    assert not done.warnings


def test_the_parts_of_an_expanded_operator_add_up_on_it(run):
    text = """g (float[2,4,3] x) => (float[] y) {
        a = HardSwish(x)  b = Mish(a)  c = Sin(b)  d = GroupNormalization <num_groups = 2> (c, s, t)
        e = Cos(d)  y = HardSwish(e) }"""
    done = run(parse(text, s=[4], t=[4]))
    parts = set(range(1, len(done.kernels) + 1)) - set(done.positions("Sin", "Cos"))
    parts = sorted(parts, key=lambda position: int(done.kernels[position - 1]["args"]["node_index"]))
    assert len(parts) > 10, "these operators have no kernels"
    assert done.times("HardSwish") == [sum(parts[:2]), sum(parts[-2:])]
    assert done.times("Mish", "GroupNormalization") == [sum(parts[2:5]), sum(parts[5:-2])]
    assert not done.warnings


@pytest.mark.parametrize("branch", [0, 1])
def test_unnamed_kernels_in_a_body_are_not_those_of_the_main_graph(run, branch):
    text = """g (float[2] x, float[5] z, bool[1] c) => (float[] y, float[] w) { y = Sin(x)
        w = If(c) <then_branch = a () => (float[] r) { s = Sin(z)  r = Cos(s) },
                   else_branch = b () => (float[] r) { s = Sin(z)  r = Tanh(s) }> }"""
    done = run(parse(text), c=np.array([branch], "?"))
    main, *inner = done.times("Sin")
    assert shape(done.kernels[main - 1]["args"]) == [2]
    assert [shape(done.kernels[time - 1]["args"]) for time in inner if time] == [[5]]
    assert (done.times("Cos") != [None], done.times("Tanh") != [None]) == (branch == 1, branch == 0)


def transformer():
    layers, weights = [], {"g": [8], "b": [8]}
    for i, width in enumerate([16, 24]):
        weights |= {f"w{i}": [8, width], f"v{i}": [width], f"u{i}": [width, 8], f"t{i}": [8]}
        layers.append(f"""[up{i}] a{i} = MatMul(x{i}, w{i})  [bias{i}] c{i} = Add(a{i}, v{i})
            [div{i}] d{i} = Div(c{i}, root)  [erf{i}] e{i} = Erf(d{i})  [plus{i}] f{i} = Add(e{i}, unit)
            [times{i}] h{i} = Mul(c{i}, f{i})  [half{i}] k{i} = Mul(h{i}, half)
            [down{i}] m{i} = MatMul(k{i}, u{i})  [shift{i}] n{i} = Add(m{i}, t{i})  [skip{i}] p{i} = Add(n{i}, x{i})
            [norm{i}] x{i + 1} = LayerNormalization(p{i}, g, b)""")
    constants = "<float root = {1.4142135}, float unit = {1}, float half = {0.5}>"
    return parse(f"net (float[2,3,8] x0) => (float[2,3,8] x2) {constants} {{ {' '.join(layers)} }}", **weights)


@pytest.mark.parametrize("change", [without_names, lambda model: model])
def test_fused_kernels_land_on_their_main_operators(run, change):
    done = run(change(transformer()))
    assert [shape(kernel)[-1] for kernel in done.kernels_of("MatMul")] == [16, 8, 24, 8]
    assert done.times("MatMul") == done.positions("MatMul", "Gemm", "FusedMatMul", "FusedGemm")
    assert done.times("Erf") == done.positions("Erf", "Gelu", "BiasGelu")
    assert done.times("LayerNormalization") == done.positions("LayerNormalization", "SkipLayerNormalization")
    assert not done.warnings


@pytest.mark.parametrize("name", ["resnet-functions-legacy-opset17", "resnet-qdq-int8", "unet-legacy-opset13"])
def test_each_convolution_gets_its_own_kernel_with_or_without_names(run, fixtures, name):
    model = onnx.load(fixtures / f"onnx/{name}.onnx")
    named, unnamed = run(model), run(without_names(model))
    assert sorted(named.times("Conv")) == named.positions("Conv", "FusedConv", "QLinearConv", "NhwcFusedConv")
    assert unnamed.times("Conv") == named.times("Conv")
    assert not named.warnings + unnamed.warnings
    assert ("conversions of layout" in named.dot) >= bool(named.positions("ReorderOutput"))


def test_every_kernel_of_a_transformer_is_placed(run, fixtures):
    done = run(onnx.load(fixtures / "onnx/t5-tiny-legacy-opset17.onnx"))
    assert sorted(done.times("MatMul")) == done.positions("MatMul", "FusedMatMul", "Gemm")
    assert not done.warnings


def test_shares_are_of_all_kernels_however_the_numbers_are_written(opscope, tmp_path):
    onnx.save(parse("g (float[2] x) => (float[] y) { [mine] y = Sin(x) }"), tmp_path / "model.onnx")
    kernels = [("mine", "Sin", 30), ("y_q", "QuantizeLinear", 50), ("ReorderOutput", "ReorderOutput", 20)]
    for spell in int, str:
        events = [
            {"cat": "Node", "ph": "X", "name": f"{name}_kernel_time", "dur": spell(time), "args": {"op_name": operator}}
            for name, operator, time in kernels
        ]
        (tmp_path / "profile.json").write_text(json.dumps(events))
        done = opscope("export", tmp_path / "model.onnx", "--data", tmp_path / "profile.json", "-o", "-")
        assert "30 µs · 30%" in done.stdout and "70% of that goes to conversions" in done.stdout
        assert not done.stderr


@pytest.mark.parametrize(("level", "advises"), [("ORT_DISABLE_ALL", False), ("ORT_ENABLE_ALL", True)])
def test_optimization_is_blamed_only_where_it_was_on(opscope, tmp_path, level, advises):
    other = parse("g (float[2] x) => (float[] y) { [mine] y = Sin(x) }")
    done = Run(opscope, tmp_path, transformer(), level, shown=other, status=2)
    assert "no kernel of the profile matches" in done.warnings
    assert ("ORT_DISABLE_ALL" in done.warnings) == advises
