"""Running ONNX models, comparing two of them or two runs, and overlays as tables."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import opscope
from opscope._running import runner

pytestmark = pytest.mark.filterwarnings("error::opscope.Warning")

X = np.random.default_rng(1).normal(size=(3, 16)).astype("f4")


def chain(factors=(), dtype="f4", layers=4):
    """Residual layers, some of whose weights are scaled."""
    nodes, weights, x, random = [], [], "x", np.random.default_rng(0)
    for index in range(layers):
        at, weight = f"/layers.{index}", random.normal(size=(16, 16)) / 4 * dict(factors).get(index, 1)
        weights.append(numpy_helper.from_array(weight.astype(dtype), f"layers.{index}.fc.weight"))
        nodes.append(helper.make_node("MatMul", [x, weights[-1].name], [f"fc{index}"], f"{at}/fc/MatMul"))
        nodes.append(helper.make_node("Sin", [f"fc{index}"], [f"act{index}"], f"{at}/act/Sin"))
        nodes.append(helper.make_node("Add", [x, f"act{index}"], [x := f"sum{index}"], f"{at}/Add"))
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ends = [[helper.make_tensor_value_info(name, element, ["batch", 16])] for name in ("x", x)]
    graph = helper.make_graph(nodes, "chain", *ends, weights)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])


def parsed(text):
    return opscope.load(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {text}'))


@pytest.fixture(params=["whole", "in stages"])
def stages(request, monkeypatch):
    if request.param == "in stages":
        monkeypatch.setattr(runner, "STAGE_BYTES", 1000)


@pytest.mark.usefixtures("stages")
def test_a_run_has_every_value():
    proto = chain()
    run = opscope.load(proto, dims={"batch": 1}).run(X.astype("f8"))
    assert list(run) == ["x", *(node.output[0] for node in proto.graph.node)]
    assert (run["sum3"] == onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": X})[0]).all()
    assert np.allclose(run["fc1"], run["sum0"] @ numpy_helper.to_array(proto.graph.initializer[1]), atol=1e-5)
    assert list(opscope.load(proto).run({"x": X}, tap="layers.1.*")) == ["x", "fc1", "act1", "sum3"]


@pytest.mark.usefixtures("stages")
def test_sequences_and_bodies_pass_between_stages():
    model = parsed("""g (float[40, 16] x, bool c) => (float[20, 16] y) <int64 one = {1}, int64 half = {20}> {
        a = Neg(x)  parts = SplitToSequence(a, half)  b = Abs(a)  last = SequenceAt(parts, one)
        y = If(c) <then_branch = t () => (float[20, 16] r) { r = Relu(last) },
                   else_branch = e () => (float[20, 16] s) { s = Neg(last) }>
    }""")
    x = np.random.default_rng(0).normal(size=(40, 16)).astype("f4")
    assert (model.run((x, False))["y"] == x[20:]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.run({"y": X}), "the inputs lack x"),
        (lambda model: model.run((X, X)), "the model takes x, and got 2"),
        (lambda model: model.run(X[:, :5]), "cannot run the model on these inputs"),
        (lambda model: model.run("absent.npz"), "cannot read the inputs in absent.npz"),
        (lambda model: model.run(X, tap="nothing"), "no value, node or module matches"),
        (lambda model: model.profile(X, runs=0), "1 or more"),
        (lambda model: model.measurements(), "no measurements"),
        (lambda model: opscope.load(model.export(format="json").encode()).run(X), "only ONNX models can be run"),
        (lambda _: parsed("g (float[3, 16] x) => (float[3, 16] y) { y = Warp(x) }").run(X), "cannot load"),
    ],
)
def test_what_cannot_run_says_why(call, message):
    with pytest.raises(opscope.Error, match=message):
        call(opscope.load(chain()))


def test_onnxruntime_is_needed_only_to_run(run_python, tmp_path):
    onnx.save(chain(), tmp_path / "model.onnx")
    printed = run_python("""
        import sys
        sys.modules["onnxruntime"] = sys.modules["numpy"] = None
        import opscope
        model = opscope.load("model.onnx")
        for call in (model.run, model.profile, lambda x: opscope.compare(model, model, x)):
            try:
                call([1.0])
            except opscope.Error as error:
                print(error.hint)
    """)
    assert printed == "pip install onnxruntime\n" * 3


def test_a_profile_is_ranked_beside_the_macs():
    model = opscope.load(chain(), dims={"batch": 3})
    profile = model.profile(X, runs=2, optimize=False)
    ranks = model.measurements(profile)
    times = [event["dur"] for event in profile["traceEvents"] if event["name"] == "/layers.2/fc/MatMul_kernel_time"]
    row = next(row for row in ranks["modules"] if row["name"] == "layers.2.fc")
    assert (row["amount"], row["macs"], row["macs_share"]) == (np.mean(times[1:]), 3 * 16 * 16, 0.25)
    assert sum(row["share"] for row in ranks["operator_types"]) == pytest.approx(1)


def test_a_table_is_ranked(cli, tmp_path):
    onnx.save(chain(), tmp_path / "model.onnx")
    (tmp_path / "table.csv").write_text(
        "name,ms\nlayers.1,50\nlayers.1.fc,30\n/layers.3/act/Sin,40\n/layers.0/Add,10\n"
    )
    ranks = cli.info(tmp_path / "model.onnx", "--data", tmp_path / "table.csv")
    amounts = {key: [(row["name"], row["amount"]) for row in ranks[key]] for key in ("modules", "operator_types")}
    assert amounts["operator_types"] == [("Sin", 40), ("MatMul", 30), ("Add", 10)] and ranks["total"] == 100
    modules = {"layers.1": 50, "layers.3": 40, "layers.3.act": 40, "layers.1.fc": 30, "layers.0": 10}
    assert amounts["modules"] == list(modules.items())
    text = cli("info", "model.onnx", "--data", "table.csv", "--dim", "batch=1", cwd=tmp_path).stdout
    assert [line.split()[-5:] for line in text.splitlines() if "layers.1 " in line] == [
        ["50", "50%", "━" * 6, "256", "25%"]
    ]


def test_a_trace_with_kernels_gives_their_times(fixtures):
    model, events = opscope.load(fixtures / "pt2/lenet-dynamic-torch216.pt2"), []
    rows = [row for row in model.nodes()["nodes"] if row["op"].startswith("aten.")]
    for index, row in enumerate(rows, 1):
        call = {"ph": "X", "cat": "cpu_op", "tid": 1, "ts": 100 * index, "dur": 50, "args": {"External id": -index}}
        events.append(call | {"name": "aten::" + row["op"].split(".")[1]})
        events.append(call | {"name": "aten::inner", "dur": 9, "args": {"External id": index}})
        events.append(events[-1] | {"cat": "kernel", "name": "kernel", "tid": 7, "dur": index})
    ranks = model.measurements({"traceEvents": events})
    assert {row["name"]: row["amount"] for row in ranks["nodes"]} == {row["name"]: at for at, row in enumerate(rows, 1)}
    with pytest.raises(opscope.Error, match="has none of its operators"):
        opscope.load(chain()).measurements({"traceEvents": events})


def test_the_first_infinity_is_named_before_the_nan_that_it_causes():
    model = opscope.load(chain({1: 6e4}, "f2"))
    with np.errstate(all="ignore"):
        run = model.run(X)
        run["act1"] = np.sin(run["fc1"])
    table = model.measurements(values=run)
    assert (table["first_infinity"]["module"], table["first_nan"]["module"]) == ("layers.1.fc", "layers.1.act")
    assert table["first_infinity"]["infinities"] == np.isinf(run["fc1"]).sum()
    assert table["values"][1]["std"] == pytest.approx(run["fc0"].astype("f8").std())
    with pytest.warns(opscope.Warning) as warned:
        assert "first infinity" in model.export(values=run)
    assert str(warned[0].message) == "the first infinity comes from /layers.1/fc/MatMul (MatMul)"


def test_a_mask_is_no_overflow_but_a_logarithm_of_zero_is():
    model = parsed("""g (float[4] x, bool[4] keep) => (float[4] y)
        <float low = {-inf}, float[4] mask = {0, 0, 0, -inf}> {
        a = Where(keep, x, low)  b = Add(x, mask)  c = Add(a, b)  d = Softmax(c)  y = Log(d)
    }""")
    run = model.run((np.arange(4.0), np.array([True, True, False, True])))
    assert model.measurements(values=run)["first_infinity"]["name"] == "y"


def test_two_runs_are_listed_in_the_order_of_execution(cli, tmp_path):
    onnx.save(chain(), tmp_path / "model.onnx")
    old, new = (opscope.load(chain(factors)).run(X) for factors in ({}, {2: 1.01}))
    np.savez(tmp_path / "a.npz", **dict(reversed(old.items())))
    np.savez_compressed(tmp_path / "b.npz", **{name: np.asfortranarray(array) for name, array in new.items()})
    command = ["diff", "a.npz", "b.npz", "--model", "model.onnx"]
    report = json.loads(cli(*command, "--json", "-o", "where.svg", cwd=tmp_path, status=1).stdout)
    assert [row["name"] for row in report["values"]] == list(old)
    assert [row["status"] for row in report["values"]] == ["agrees"] * 7 + ["starts"] + ["differs"] * 5
    assert report["first"]["module"] == "layers.2.fc" and report["first"]["snr_db"] == pytest.approx(40, abs=0.01)
    assert "first seen here: SNR 40.0 dB" in (tmp_path / "where.svg").read_text()
    assert cli(*command, "--tolerance", 20, cwd=tmp_path).stdout == "The runs agree to 20 dB in 13 values\n"
    assert "cannot be drawn as onnx" in cli(*command, "-o", "x.onnx", cwd=tmp_path, status=2).stderr
    model = opscope.load(chain())
    assert model.diff_runs(old, new) == report
    assert model.diff_runs(old, old | {"act0": X[:1]})["first"]["error"] == "shape [3, 16] → [1, 16]"
    with pytest.warns(opscope.Warning, match="only one of the runs has 12 values"):
        model.diff_runs(old, {"x": X})


@pytest.mark.usefixtures("stages")
def test_two_models_tell_errors_that_start_from_those_that_are_carried():
    assert opscope.compare(chain(), chain(), X)["first"] is None
    report = opscope.compare(chain(), chain({0: 1.1, 2: 1.001}), X)
    own = {row["module"]: row["own_snr_db"] for row in report["values"] if row["status"] == "starts"}
    assert own == pytest.approx({"layers.0.fc": 20, "layers.2.fc": 60}, abs=0.01)
    assert {row["status"] for row in report["values"]} == {"starts", "carried"}
    assert str(report).startswith("They first differ in layers.0.fc, at fc0: SNR 20.0 dB\n")


def test_a_model_in_float16_agrees_unless_it_overflows():
    assert opscope.compare(chain(), chain(dtype="f2"), X)["first"] is None
    first = opscope.compare(chain({1: 6e4}), chain({1: 6e4}, "f2"), X)["first"]
    assert first["module"] == "layers.1.fc" and first["not_finite"] > 0
