"""Published models, straight from a Hugging Face cache."""

import filecmp

import pytest
from huggingface_hub import hf_hub_download
from picture_checks import labels, layout


@pytest.mark.parametrize(
    ("repository", "file", "nodes", "parameters"),
    [
        ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", 637, 22_565_888),
        ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", 772, 22_607_366),
        ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", 6_423, 15_650_459),
        ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", 2_463, 81_153_032),
    ],
)
def test_a_published_model_is_counted_checked_and_copied(opscope, tmp_path, repository, file, nodes, parameters):
    path = hf_hub_download(repository, file)
    info = opscope.info(path)
    assert (info["nodes"], info["parameters"]) == (nodes, parameters)
    assert "No faults found" in opscope("check", path).stdout
    opscope("export", path, "-o", tmp_path / "copy.onnx")
    assert filecmp.cmp(path, tmp_path / "copy.onnx", shallow=False)


@pytest.mark.parametrize(
    ("repository", "file", "frames", "mark"),
    [
        ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", {"dec"}, "with 6 ×"),
        ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", {"encoder", "decoder"}, "with 12 ×"),
    ],
)
def test_a_speech_model_shows_its_main_parts_on_one_page(opscope, repository, file, frames, mark):
    path = hf_hub_download(repository, file)
    scene = layout(opscope, path)
    panels = {frame["id"] for frame in scene["groups"] if "detail_of" in frame}
    spine = [box for box in scene["nodes"] if box.get("group") not in panels]
    assert frames <= set(labels(scene["groups"])) and scene["height"] <= 1800
    assert len(spine) <= 40 and len(scene["nodes"]) <= 64
    assert f"{mark} TransformerLayer" in opscope("export", path, "-o", "-").stdout
