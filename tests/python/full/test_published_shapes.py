"""Inferred shapes against onnxruntime runs of published models, at two input sizes."""

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from shape_checks import inexact, inferred_values, ones, run

MINILM = "Xenova/all-MiniLM-L6-v2"
# The repository, the file, and the inputs that must not be all ones.
MODELS = {
    "minilm": (MINILM, "onnx/model.onnx", {}),
    "minilm-quantized": (MINILM, "onnx/model_quantized.onnx", {}),
    "piper": (
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        {"scales": np.array([0.6, 1, 0.8], np.float32)},
    ),
    "kokoro": (
        "onnx-community/Kokoro-82M-v1.0-ONNX",
        "onnx/model.onnx",
        {"style": np.zeros((1, 256), np.float32)},
    ),
}


@pytest.mark.parametrize(("batch", "length"), [(1, 3), (2, 8)])
@pytest.mark.parametrize("name", MODELS)
def test_every_shape_matches_a_run(opscope, name, batch, length):
    repository, file, special = MODELS[name]
    path = hf_hub_download(repository, file)
    model, values = onnx.load(path), inferred_values(opscope, path)
    sizes = {"batch_size": batch, "sequence_length": length, "phonemes": length}
    feeds = ones(model, sizes) | special
    if "input_lengths" in feeds:
        feeds["input_lengths"] *= length
    reals = run(model, feeds)
    # A length that depends on data is read off where it first stands alone; every other use must then agree.
    for value, real in reals.items():
        for formula, size in zip(values[value]["shape"] or [], real.shape, strict=False):
            if isinstance(formula, str) and formula.isidentifier():
                sizes.setdefault(formula, size)
    assert inexact(values, reals, sizes) == {}
