"""The module table of `opscope info`."""

import pytest


@pytest.fixture
def resnet(fixtures):
    return fixtures / "onnx/resnet18-torch113-opset9-noweights.onnx"


def test_rows_add_up_to_the_model(opscope, resnet):
    info = opscope.info(resnet)
    whole, *rows = info["modules"]
    top = [row for row in rows if row["depth"] == 1]
    assert [row["name"] for row in top if row["name"].startswith("layer")] == ["layer1", "layer2", "layer3", "layer4"]
    assert whole["operators"] == info["nodes_total"]
    assert sum(row["parameters"] for row in top) == whole["parameters"] == info["parameters"]
    assert sum(row["macs"] for row in top) == whole["macs"] == info["macs"]
    assert sum(row["macs_share"] for row in top) == pytest.approx(1)


def test_a_repeat_is_one_row_and_its_content_is_listed_once(opscope, resnet):
    info = opscope.info(resnet)
    rows = {row["path"]: row for row in info["modules"]}
    repeat, conv = rows["layer1.0–1"], rows["layer1.0.conv1"]
    assert (repeat["repeat"], repeat["class"], repeat["parallel"]) == (2, "Residual", False)
    assert (conv["copies"], conv["class"], conv["parameters"]) == (2, "Conv", 64 * 64 * 9)
    assert conv["macs_share"] == pytest.approx(2 * conv["macs"] / info["macs"])
    assert "layer1.1.conv1" not in rows


def test_the_text_marks_repeats(opscope, resnet):
    (line,) = [line for line in opscope("info", resnet).stdout.splitlines() if "layer1.0–1" in line]
    assert line.split()[:7] == ["layer1.0–1", "×", "2", "Residual", "1×64×16×16", "14", "148,480"]


def test_the_text_says_what_the_rows_inside_a_repeat_count(opscope, resnet):
    assert "figures are of one instance and shares of all" in opscope("info", resnet).stdout


def test_calls_of_functions_are_modules(opscope, fixtures):
    rows = opscope.info(fixtures / "onnx/functions-overloads.onnx")["modules"]
    assert {(row["path"], row["class"]) for row in rows} >= {("Twice", "Twice"), ("Twice.Scaled.0", "Scaled")}
