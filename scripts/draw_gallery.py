"""Redraws the pictures of the README, the tour and the gallery. Usage: draw_gallery.py [OPSCOPE]

Published models are downloaded from Hugging Face, about 420 MB in all.
"""

import subprocess
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "tests/fixtures/onnx"

Source = Path | tuple[str, str]
"""A file, or a repository on Hugging Face and a file in it."""

PICTURES: dict[str, tuple[Source, str]] = {
    "llama": (ROOT / "examples/llama.onnx.gz", ""),
    "llama-dark": (ROOT / "examples/llama.onnx.gz", "--scope layers.0.mlp --direction lr --theme dark"),
    "llama-attention": (ROOT / "examples/llama.onnx.gz", "--scope layers.0.self_attn --color-by macs"),
    "llama-softmax": (ROOT / "examples/llama.onnx.gz", "--around /model/layers.3/self_attn/Softmax --radius 2"),
    "mixtral": (FIXTURES / "mixtral-40l-noweights.onnx.gz", ""),
    "bert": (FIXTURES / "bert-base-noweights.onnx.gz", ""),
    "resnet50": (FIXTURES / "resnet50-noweights.onnx.gz", ""),
    "resnet50-flat": (FIXTURES / "resnet50-noweights.onnx.gz", "--scope layer2.0 --flat --theme print"),
    "unet": (FIXTURES / "unet-legacy-opset13.onnx", ""),
    "loop": (FIXTURES / "control-flow-legacy-opset17.onnx", ""),
    "minilm-quantized": (("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), ""),
    "kokoro": (("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"), ""),
    "piper": (("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"), ""),
}


def main() -> None:
    program = sys.argv[1:] or ["cargo", "run", "--quiet", "--release", "--"]
    folder = ROOT / "docs/gallery"
    folder.mkdir(exist_ok=True)
    for name, (source, flags) in PICTURES.items():
        model = source if isinstance(source, Path) else hf_hub_download(*source)
        subprocess.run([*program, "export", model, "-o", folder / f"{name}.svg", *flags.split()], check=True)


if __name__ == "__main__":
    main()
