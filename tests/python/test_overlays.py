"""`--color-by`, `--data` and `--values`, with tables as people save them and with real runs."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from test_diff import layers, node


@pytest.fixture
def model(tmp_path):
    onnx.save(layers(8), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def draw(opscope, model):
    """The texts of the picture, and the warnings."""

    def draw(*flags):
        done = opscope("export", model, "-o", "-", *flags)
        return [text.text for text in ElementTree.fromstring(done.stdout).findall(".//{*}text")], done.stderr

    return draw


@pytest.fixture
def table(tmp_path):
    def table(content):
        (tmp_path / "table").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "table"

    return table


def session(model, **settings):
    options = onnxruntime.SessionOptions()
    for name, value in settings.items():
        setattr(options, name, value)
    return onnxruntime.InferenceSession(model, options)


def test_a_cost_gets_a_legend(draw):
    assert "Parameters" in draw("--color-by", "Parameters")[0]


A, B = "/layers.1/Relu", "/layers.6/Tanh"
TABLES = {
    "plain": f"node,ms\n{A},1500\n{B},500\n",
    "spreadsheet": f"\ufeffTimes; May\r\n;\r\nNode;Calls;MS\r\n{A};1;1.500,0\r\n;;\r\n{B};2;500,0\r\n",
    "quoted": f'ms,name\n"1,500.00",{A}\n500,{B}\n',
    "utf-16": f"node\tms\n{A}\t1 500\n{B}\t5e2\n".encode("utf-16"),
    "pandas": f",name,ms\n0,{A},1000\n1,{A},500\n2,{B},500\n3,/layers.0/Neg,\n",
    "numbers": json.dumps({A: 1500, B: 500}),
    "objects": json.dumps({A: {"ms": 1500}, B: {"calls": 1, "ms": 500}}),
    "records": json.dumps({"version": 1, "nodes": [{"name": A, "ms": 1500}, {"name": B, "ms": "500"}]}),
    "columns": json.dumps({"ms": {A: 1500, B: 500}, "calls": {A: 1}}),
    "markdown": f"| layer | ms |\n|:---|---:|\n| {A} | 1500 |\n| {B} | 500 |\n",
    "nan": json.dumps({"/layers.0/Neg": float("nan"), A: 1500, B: 500}),
    "lists": json.dumps({"name": [A, B], "calls": [1], "ms": [1500, 500]}),
    "pairs": json.dumps([[A, 1500], [B, 500]]),
    "lines": "".join(json.dumps({"name": name, "ms": ms}) + "\n" for name, ms in [(A, 1500), (B, 500)]),
}


@pytest.mark.parametrize("form", TABLES)
def test_tables_read_alike(draw, table, form):
    texts, warnings = draw("--flat", "--data", table(TABLES[form]), "--color-by", "ms")
    assert [text for text in texts if text.endswith("%")] == ["1500 · 75%", "500 · 25%"]
    assert not warnings


def test_a_row_of_units_is_not_the_header(draw, table):
    assert "latency" in draw("--data", table(f"node,latency\n,ms\n{A},1\n"))[0]


def test_closed_groups_add_up_and_stray_rows_are_reported(draw, table):
    texts, warnings = draw("--depth", 0, "--data", table(TABLES["plain"] + "Total,2000\n"))
    assert "2000 · 100%" in texts
    assert "no node matches 1 row of the table: Total" in warnings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"node;ms\n{A};1.500\n", "three decimals or be over a thousand"),
        (f"node,ms\n{A},1,5\n", "line 2 has more cells than the header"),
        (f"node,ms\n{A},1\n{B},fast\n", 'line 3: "fast" in the column "ms" is not a number'),
        (f"layer,ms\n{A},inf\n{B},1\n", 'line 2: "inf" in the column "ms" is not a number'),
        (json.dumps({A: "1.5 ms", B: 1}), 'entry 1: "1.5 ms"'),
        (f'node,ms,note\n{A},1,"6 inch\n{B},2,x\n', "line 2 opens a quote"),
        (f'node,ms,note\n{A},1,"6 inch\n{B},2,"7 inch\n', "line 2 opens a quote"),
        (f"node,a,b\n{A},1,2\n", "one of a, b"),
        (f"{A},1\n", "no header"),
        ("node,ms\nother,1\n", "no row holds the name of a node or module"),
        (f"node,ms\n{A},\n", "no column of the table holds numbers"),
        ("\n", "the file is empty"),
        ('[{"name": ', "not valid JSON"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(opscope, model, table, content, cause):
    assert cause in opscope("export", model, "-o", "-", "--data", table(content), status=2).stderr


def test_a_cell_may_have_several_lines(draw, table):
    assert not draw("--data", table(f'node,ms,note\n{A},1,"slow,\nand hot"\n{B},2,x\n'))[1]


def test_three_decimals_beside_whole_numbers_are_remarked_on(draw, table):
    assert "1.250 in the column" in draw("--data", table(f"node\tms\n{A}\t1.250\n{B}\t980\n"))[1]
    assert not draw("--data", table(f"node\tms\n{A}\t1.250\n{B}\t9.800\n"))[1]


@pytest.mark.parametrize("heading", ["name", "layer"])
def test_columns_may_be_named_by_numbers(draw, table, heading):
    texts, _ = draw("--flat", "--data", table(f"{heading},1,8\n{A},5,3\n{B},5,1\n"), "--color-by", 8)
    assert [text for text in texts if text.endswith("%")] == ["3 · 75%", "1 · 25%"]


def test_a_modules_number_includes_the_rows_inside_it(opscope, fixtures, table):
    def amounts(rows, *flags):
        done = opscope("export", fixtures / "onnx/resnet-qdq-int8.onnx", "-o", "-", "--data", table(rows), *flags)
        texts = [text.text for text in ElementTree.fromstring(done.stdout).findall(".//{*}text")]
        return [text for text in texts if re.fullmatch(r"\d+ · \d+%", text)], done.stderr, texts

    rows = "module,ms\nlayer1.0,30\nlayer1.1,20\nlayer2.0,40\nlayer2.0.conv2,15\nfc,10\n"
    assert amounts(rows, "--depth", 0)[:2] == (["50 · 50%", "40 · 40%", "10 · 10%"], "")
    flat, _, texts = amounts(rows, "--flat")
    assert flat == ["15 · 15%", "10 · 10%"]
    assert "Modules that have no box of their own here account for 75%" in texts
    assert amounts(rows)[0] == ["30 · 30%", "20 · 20%", "15 · 15%", "10 · 10%"]
    assert "add up to more than their own, and count: layer2.0" in amounts(rows.replace("15", "45"))[1]


def test_the_table_that_info_writes_reads_back(opscope, tmp_path, table):
    text = """<ir_version: 10, opset_import: ["": 21, "local": 1]> g (float[n,4] x, float[4,4] w) => (float[] y) {
            ["=first"] a = MatMul(x, w)  b, c = Split <num_outputs = 2> (a)  d = MatMul(a, w)
            [call] y = local.Twice(d, w) }
        <domain: "local", opset_import: ["": 21]> Twice (x, w) => (y) { t = MatMul(x, w)  y = MatMul(t, w) }"""
    (path := tmp_path / "net.onnxtxt").write_text(text)
    rows = opscope("info", path, "--csv").stdout
    assert "'=first" in rows and "16*n" in rows
    done = opscope(
        "export", path, "-o", "-", "--depth", 0, "--dim", "n=10", "--data", table(rows), "--color-by", "macs"
    )
    assert re.findall(r"\d+ · \d+%", done.stdout) == ["160 · 25%", "160 · 25%", "320 · 50%"]
    assert not done.stderr


@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"])
def test_a_real_profile(draw, model, table, tmp_path, level):
    level = getattr(onnxruntime.GraphOptimizationLevel, level)
    run = session(model, enable_profiling=True, profile_file_prefix=str(tmp_path / "p"), graph_optimization_level=level)
    for _ in range(2):
        run.run(None, {"x": np.ones((64, 16), "f4")})
    with open(run.end_profiling()) as file:
        events = json.load(file)
    kernels = [event for event in events if event["name"].endswith("_kernel_time")]
    time = sum(event["dur"] for event in kernels[len(kernels) // 2 :])
    events.append({**kernels[-1], "name": "ReorderOutput_kernel_time", "dur": time})

    texts, warnings = draw("--depth", 0, "--data", table(json.dumps(events)), "--color-by", "time")
    figure, unit = next(text for text in texts if text.endswith("s · 50%") and "params" not in text).split()[:2]
    assert float(figure) * {"µs": 1, "ms": 1e3, "s": 1e6}[unit] == pytest.approx(time, rel=0.01)
    assert "no node matches 1 kernel with 50% of the time: ReorderOutput" in warnings


def test_a_real_run_shows_its_first_nan(draw, model, tmp_path):
    broken = layers(8)
    node(broken, "/layers.5/Tanh").op_type = "Acosh"
    onnx.save(broken, model)
    names = [each.output[0] for each in broken.graph.node]
    broken.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names[:-1])
    x = np.linspace(-1, 2, 32, dtype="f4").reshape(2, 16)
    arrays = session(broken.SerializeToString()).run(names, {"x": x})
    np.savez_compressed(tmp_path / "run.npz", x=x.astype(">f8"), stray=x, **dict(zip(names, arrays, strict=True)))

    texts, warnings = draw("--values", tmp_path / "run.npz")
    assert "the first NaN comes from /layers.5/Tanh (Acosh)\n" in warnings
    assert "no value matches 1 array: stray" in warnings
    assert "Acosh" in texts and texts.count("first NaN") == 2
    assert any(text.endswith("-1 … 2, mean 0.5") for text in texts)
    assert any(text.endswith("32 NaN") for text in texts)
