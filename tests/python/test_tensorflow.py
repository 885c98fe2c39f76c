"""TensorFlow's files, against the values that it gave when it saved them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).resolve().parents[1] / "fixtures/tensorflow"
STEM, STEP, HEAD = 8 * 8 * 3 * 3 * 2 * 4, 4 * 4, 4 * 3


def node(name, op, *inputs, more=""):
    reads = "".join(f'input: "{each}" ' for each in inputs)
    return f'node {{ name: "{name}" op: "{op}" {reads} attr {{ key: "T" value {{ type: DT_FLOAT }} }} {more} }}\n'


def weights(opscope, model, folder):
    opscope("weights", model, "-o", folder / "weights.npz")
    return np.load(folder / "weights.npz")


@pytest.mark.parametrize("name", ["net", "net/saved_model.pb", "unsigned"])
def test_a_saved_model_has_its_calls_inlined_and_its_loop_counted(opscope, name):
    info = opscope.info(FOLDER / name, "--dim=image_dim0=2")
    assert (info["format"], info["parameters"], info["warnings"]) == ("tensorflow", 116, [])
    assert (info["macs"], info["outputs"][0]["shape"]) == (2 * (STEM + 3 * STEP + HEAD), [2, 3])
    assert not [op for op in info["ops_total"] if "Call" in op or "Variable" in op]


def test_signatures_are_entries(opscope):
    info = opscope.info(FOLDER / "net", "--entry=features")
    assert (info["entries"], info["macs"], info["parameters"]) == (["serving_default", "features"], STEM, 76)


@pytest.mark.parametrize("name", ["frozen.pb", "model.ckpt.meta"])
def test_the_first_generation_of_control_flow_becomes_bodies(opscope, name):
    info = opscope.info(FOLDER / name, "--dim=ids_dim0=1")
    assert (info["macs"], info["parameters"]) == (5 * STEP + STEP + HEAD, 828)
    assert {"If", "While"} <= set(info["ops"])
    assert not {"Switch", "Merge", "Enter", "ApplyAdam", "SaveV2"} & set(info["ops_total"])


@pytest.mark.parametrize(("name", "answers"), [("net", "net.npz"), ("model.ckpt.meta", "model.npz")])
def test_variables_have_their_values(opscope, tmp_path, name, answers):
    ours = weights(opscope, FOLDER / name, tmp_path)
    for key, want in np.load(FOLDER / answers).items():
        # TensorFlow numbers the two of one name in an order of its own.
        assert any(np.array_equal(ours[it], want) for it in (["head", "head_1"] if "head" in key.split("_") else [key]))


def test_a_checkpoint_opens_without_its_graph(opscope):
    assert opscope.info(FOLDER / "net/variables/variables.index")["parameters"] == 116


def test_a_zipped_saved_model_has_its_variables(opscope, tmp_path):
    archive = shutil.make_archive(tmp_path / "net", "zip", FOLDER, "net")
    np.testing.assert_array_equal(weights(opscope, archive, tmp_path)["cell"], np.load(FOLDER / "net.npz")["cell"])


def test_a_model_that_was_converted_into_the_folder_is_the_one_that_opens(opscope, tmp_path):
    shutil.copy(FOLDER / "net/saved_model.pb", tmp_path)
    shutil.copy(FOLDER.parent / "tflite/recurrent.tflite", tmp_path)
    assert opscope.info(tmp_path)["format"] == "tflite"


def test_missing_variables_give_a_warning_and_all_numbers(opscope, tmp_path):
    shutil.copy(FOLDER / "net/saved_model.pb", tmp_path)
    assert "variables have no values: 'variables/variables.index'" in opscope("info", tmp_path).stderr
    alone, whole = opscope.info(tmp_path), opscope.info(FOLDER / "net")
    assert (alone["parameters"], alone["ops_total"]) == (whole["parameters"], whole["ops_total"])


@pytest.mark.parametrize("name", ["net/saved_model.pb", "frozen.pb", "model.ckpt.meta"])
def test_a_truncated_file_is_an_error(opscope, name):
    assert "truncated" in opscope("info", "-", stdin=(FOLDER / name).read_bytes()[:-1001], status=2).stderr


def test_text_reads_the_same_however_it_is_saved(opscope):
    text, want = (FOLDER / "dense.pbtxt").read_text(), opscope.info(FOLDER / "dense.pbtxt")
    assert (want["macs"], want["parameters"]) == (12, 15)
    forms = [("\n# a comment\n" + text).replace("\n", "\r\n").encode(it) for it in ("utf-8-sig", "utf-16")]
    for form in *forms, " ".join(text.split()), text.replace(" {", ":\t{"):
        got = json.loads(opscope("info", "-", "--json", stdin=form).stdout)
        assert (got["ops"], got["macs"], got["parameters"]) == (want["ops"], 12, 15)


def test_a_control_edge_is_noted_on_the_node_that_waits(opscope):
    text = (FOLDER / "dense.pbtxt").read_text() + node("first", "Tanh", "x") + node("second", "Neg", "x", "^first")
    assert "runs after first" in opscope("show", "-", "second", stdin=text).stdout


def test_an_unknown_operator_stops_only_what_depends_on_it(opscope):
    text = (FOLDER / "dense.pbtxt").read_text() + node("odd", "Mystery", "x") + node("after", "Tanh", "odd")
    info = json.loads(opscope("info", "-", "--json", stdin=text).stdout)
    assert {output["name"]: output["shape"] for output in info["outputs"]} == {"Relu": [1, 3], "after": None}


def test_a_size_that_a_training_graph_leaves_unread_is_no_output(opscope):
    text = (FOLDER / "dense.pbtxt").read_text() + node("size", "Shape", "x") + node("gradients/x", "Neg", "x")
    assert [it["name"] for it in json.loads(opscope("info", "-", "--json", stdin=text).stdout)["outputs"]] == ["Relu"]


def test_a_cycle_and_a_missing_node_open_and_fail_the_check(opscope):
    text = node("a", "AddV2", "b", "nowhere") + node("b", "Tanh", "a") + node("c", "Tanh", "b")
    assert json.loads(opscope("info", "-", "--json", stdin=text).stdout)["ops"] == {"Tanh": 2, "AddV2": 1}
    assert "nowhere" in opscope("check", "-", stdin=text, status=1).stdout


def test_functions_that_call_each_other_twice_over_are_refused(opscope):
    def function(level):
        calls = node("a", f"f{level + 1}", "x") + node("b", f"f{level + 1}", "a:y:0") if level < 40 else ""
        ends = 'input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT }'
        result = f'ret {{ key: "y" value: "{"b:y:0" if calls else "x"}" }}'
        return (
            f'function {{ signature {{ name: "f{level}" {ends} }} {calls.replace("node {", "node_def {")} {result} }}'
        )

    text = node("x", "Placeholder") + node("y", "f0", "x") + f"library {{ {' '.join(map(function, range(41)))} }}"
    assert "unfold to more than opscope's limit" in opscope("info", "-", stdin=text, status=2).stderr
