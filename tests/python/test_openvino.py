"""OpenVINO's files, against the answers that it gave when it saved them."""

import json
import re
import shutil
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[1] / "fixtures/openvino"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
RESNET = (FOLDER / "resnet.xml").read_text()
TWIN = FOLDER.parent / "tflite/resnet-float32.tflite"


def repeats(opscope, path):
    scene = json.loads(opscope("export", path, "--format=layout", "-o-").stdout)
    return max(box.get("repeat", 1) for box in scene["nodes"] + scene["groups"])


def edited(folder, text, encoding="utf-8"):
    shutil.copy(FOLDER / "resnet.bin", folder)
    (path := folder / "resnet.xml").write_bytes(text.encode(encoding))
    return path


def test_a_network_costs_and_folds_as_its_tflite_form(opscope):
    ours, theirs = opscope.info(FOLDER / "resnet.xml"), opscope.info(TWIN)
    assert (ours["format"], ours["warnings"]) == ("openvino", [])
    assert (ours["macs"], ours["parameters"]) == (theirs["macs"], theirs["parameters"])
    assert repeats(opscope, FOLDER / "resnet.xml") == repeats(opscope, TWIN)


@pytest.mark.parametrize("through_json", [False, True])
def test_loops_and_branches_have_their_shapes_and_costs(opscope, tmp_path, through_json):
    model = FOLDER / "control.xml"
    if through_json:
        opscope("export", model, "-o", model := tmp_path / "graph.json")
    info = opscope.info(model, "--input-shape=x=2,5,4")
    assert [output["shape"] for output in info["outputs"]] == ANSWERS["control"]
    assert (info["macs"], info["parameters"]) == (2 * (5 * 9 * (4 + 3) + 7 * 9 + 9), 36 + 27 + 9 + 9 + 9)


def test_a_compressed_decoder_with_variables(opscope):
    info = opscope.info(FOLDER / "decoder.xml", "--dim=batch=2", "--dim=sequence=3", "--dim=past=4")
    assert [output["shape"] for output in info["outputs"]] == ANSWERS["decoder"] + [[2, 2, 7, 4]] * 4
    assert info["parameters"] == 20 * 8 + 2 * (4 * 64 + 2 * 8)
    assert (info["macs"], info["cache_elements"]) == (2 * 2 * 3 * (4 * 64 + 2 * 7 * 8), 4 * 2 * 7 * 8)
    assert "No faults" in opscope("check", FOLDER / "decoder.xml").stdout
    assert "self.embed.weight " in opscope("weights", FOLDER / "decoder.xml").stdout
    figure = opscope("export", FOLDER / "decoder.xml", "--format=svg", "-o-").stdout
    assert all(words in figure for words in ("layers.0–1", "LayerNorm", "2 heads"))


@pytest.mark.parametrize(
    ("content", "fault"), [(None, ""), (b"\0" * 99, "is truncated"), (b"version https://", "is a Git LFS")]
)
def test_missing_weights_give_a_warning_and_all_numbers(opscope, tmp_path, content, fault):
    path = Path(shutil.copy(FOLDER / "resnet.xml", tmp_path))
    if content:
        path.with_suffix(".bin").write_bytes(content)
    assert f"constants have no values: 'resnet.bin' {fault}" in opscope("info", path).stderr
    alone, whole = opscope.info(path), opscope.info(FOLDER / "resnet.xml")
    assert (alone["macs"], alone["parameters"]) == (whole["macs"], whole["parameters"])
    assert repeats(opscope, path) == repeats(opscope, TWIN)


def test_a_folder_or_an_archive_opens_its_model(opscope, tmp_path):
    (folder := tmp_path / "model").mkdir()
    edited(folder, RESNET)
    (folder / "labels.xml").write_text("<labels/>")
    for model in folder, shutil.make_archive(folder, "zip", folder):
        assert opscope.info(model)["warnings"] == []
    for ending in ".xml", ".bin":
        shutil.copy(FOLDER / f"control{ending}", folder)
    assert "several models: control.xml, resnet.xml" in opscope("info", folder, status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_reads_the_same_however_it_is_saved(opscope, tmp_path, encoding):
    text = "\n" + RESNET.replace("<net", "<!-- <layer> -->\n<net").replace("<dim>", "<dim>\n ").replace('="', ' = "')
    ours, want = (
        opscope.info(edited(tmp_path, text.replace("\n", "\r\n"), encoding)),
        opscope.info(FOLDER / "resnet.xml"),
    )
    assert [ours[key] for key in ("ops", "macs", "warnings")] == [want["ops"], want["macs"], []]


def test_version_10_has_fewer_types_and_no_names_on_its_ports(opscope, tmp_path):
    text = re.sub(r' (output_)?names=".*?"', "", RESNET.replace('version="11"', 'version="10"'))
    text = re.sub(r"<input>.*?</input>", lambda it: re.sub(r' precision=".*?"', "", it[0]), text, flags=re.S)
    ours, want = opscope.info(edited(tmp_path, text)), opscope.info(FOLDER / "resnet.xml")
    assert [ours[key] for key in ("parameters", "macs", "warnings")] == [want["parameters"], want["macs"], []]


def test_an_unknown_operator_has_its_stored_shape_and_no_cost(opscope, tmp_path):
    path = edited(tmp_path, RESNET.replace('type="MatMul" version="opset1"', 'type="Mystery" version="extension"'))
    assert opscope.info(path)["outputs"] == opscope.info(FOLDER / "resnet.xml")["outputs"]
    assert re.search("Multiply-accumulates +at least", opscope("info", path).stdout)


def test_check_finds_a_missing_edge(opscope, tmp_path):
    path = edited(tmp_path, re.sub('<edge from-layer="0".*', "", RESNET))
    assert "nothing defines" in opscope("check", path, status=1).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RESNET[:5000], "truncated"),
        (RESNET.replace("</layers>", "</layer>"), "line "),
        (RESNET.replace('<layer id="1"', '<layer id="0"'), "has no id of its own"),
        (RESNET.replace('version="11"', 'version="7"'), "version 7 of OpenVINO's IR"),
        ("<net>" + "<layers>" * 100_000, "nested"),
        ('<?xml version="1.0"?><labels/>', "XML document"),
    ],
    ids=range(6),
)
def test_a_damaged_file_is_an_error(opscope, text, message):
    assert message in opscope("info", "-", stdin=text, status=2).stderr
