"""Multiply-accumulates, parameters and memory, against figures worked out from the definitions."""

import csv
import io
import json

import numpy as np
import onnx
import pytest
from shape_checks import parse

PRODUCT = "p = MatMul(m, m)"
SQUARE = "float[4,4] m, bool go"


def output(opscope, model, *flags):
    return opscope("info", "-", *flags, stdin=model.SerializeToString()).stdout


def info(opscope, model, *flags):
    return json.loads(output(opscope, model, "--json", *flags))


@pytest.mark.parametrize(
    ("inputs", "operators", "macs"),
    [
        (
            "float[2,4,8,8] x, float[6,2,3,3] w",
            "y = Conv<group=2>(x, w)",
            2 * 6 * 6 * 6 * 18,
        ),
        (
            "float[2,4,8,8] x, float[4,3,2,2] w",
            "y = ConvTranspose<strides=[2,2]>(x, w)",
            2 * 4 * 8 * 8 * 12,
        ),
        (
            "uint8[1,2,5] x, uint8[3,2,2] w, float s, uint8 z",
            "y = QLinearConv(x, s, z, w, s, z, s, z)",
            12 * 4,
        ),
        ("uint8[7,2,5] x, uint8[5,3] w", "y = MatMulInteger(x, w)", 7 * 2 * 3 * 5),
        ("float[5,2] x, float[3,5] w", "y = Gemm<transA=1, transB=1>(x, w)", 30),
        (
            "float[2,16] x, uint8[6,1,8] w, float[6] s",
            "y = com.microsoft.MatMulNBits<K=16, N=6>(x, w, s)",
            192,
        ),
        (
            "float[2,3] a, float[3,4] b, float[4,5] c",
            'y = Einsum<equation="ij,jk,kl->il">(a, b, c)',
            24 + 40,
        ),
        (
            "float[7,2,5] x, float[1,9,5] w, float[1,9,3] r",
            "y = GRU<hidden_size=3>(x, w, r)",
            14 * (45 + 27),
        ),
        (
            "float[2,4,7,8] q, float[2,2,9,8] k, float[2,2,9,5] v",
            "y = Attention(q, k, v)",
            2 * 4 * 7 * 9 * 13,
        ),
        ("float[3] x", "y = Relu(x)", 0),
        (
            SQUARE,
            f"n = Constant<value_int=5>() y = Loop(n) <body = b (i, c) => (c, p) {{ {PRODUCT} }}>",
            5 * 64,
        ),
        (
            SQUARE,
            f"y = If(go) <then_branch = t () => (p) {{ {PRODUCT} }}, else_branch = e () => (q) {{ q = Neg(m) }}>",
            64,
        ),
        (
            SQUARE + ", float[2,2] small",
            "y = local.Square(m) z = local.Square(small)",
            64 + 8,
        ),
    ],
)
def test_macs(opscope, inputs, operators, macs):
    square = f'<domain: "local", opset_import: ["": 23]> Square (m) => (p) {{ {PRODUCT} }}'
    assert info(opscope, parse(f"g ({inputs}) => () {{ {operators} }}", 23, square))["macs"] == macs


@pytest.fixture
def dense():
    model = parse("""g (float[batch,4] x) => (float[batch,4] y) {
        [first] a = MatMul(x, w) [relu] b = Relu(a) [again] c = MatMul(b, w) [sum] y = Add(c, x)
    }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((4, 4), np.float32), "w"))
    return model


def test_totals_are_formulas_until_dimensions_are_set(opscope, dense):
    report = info(opscope, dense)
    assert (report["macs"], report["formulas"]["macs"]) == (
        None,
        {"known": "32*batch", "left_out": 0},
    )
    assert "Multiply-accumulates  32*batch\n" in output(opscope, dense)
    report = info(opscope, dense, "--dim=batch=2")
    assert [report[key] for key in ("macs", "activation_bytes", "peak_bytes", "peak_at")] == [64, 128, 96, "relu"]


def test_a_total_without_unknown_operators_is_marked_partial(opscope, dense):
    dense.graph.node.append(onnx.helper.make_node("Mystery", ["y"], ["z"], domain="local"))
    report = info(opscope, dense, "--dim=batch=2")
    assert (report["macs"], report["formulas"]["macs"]) == (
        None,
        {"known": 64, "left_out": 1},
    )
    text = output(opscope, dense, "--dim=batch=2")
    assert "at least 64\n" in text
    assert "partial: leaves out 1 operator" in text


def test_rows_charge_a_shared_weight_to_its_first_reader(opscope, dense):
    rows = info(opscope, dense, "--nodes")["nodes"]
    assert [(row["name"], row["parameters"], row["weight_bytes"], row["macs"]) for row in rows] == [
        ("first", 16, 64, "16*batch"),
        ("relu", 0, 0, 0),
        ("again", 0, 0, "16*batch"),
        ("sum", 0, 0, 0),
    ]
    text = output(opscope, dense, "--nodes", "--dim=batch=100")
    assert text.splitlines()[2].split() == [
        "first",
        "MatMul",
        "float32[100,",
        "4]",
        "16",
        "1,600",
        "1.6",
        "KiB",
    ]


def test_csv_keeps_a_name_as_text(opscope, dense):
    dense.graph.node[0].name = '=SUM(1,"2")'
    rows = list(csv.DictReader(io.StringIO(output(opscope, dense, "--nodes", "--csv", "--dim=batch=2"))))
    assert len(rows) == 4
    assert [rows[0][key] for key in ("name", "types", "macs")] == [
        '\'=SUM(1,"2")',
        "float32[2, 4]",
        "32",
    ]
