"""Redraws docs/viewer.png from the benchmark's decoder. Needs Chromium and the packages in tests/requirements.txt."""

import argparse
import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
OPERATORS = 2000
PLACE = "#node=/model/layers.2/self_attn/q_proj/MatMul"


def save_model(path: Path) -> None:
    model = runpy.run_path(str(ROOT / "bench/models.py"))["transformer"](OPERATORS)
    for weight in model.graph.initializer:
        weight.CopyFrom(onnx.numpy_helper.from_array(np.zeros(weight.dims, np.float32), weight.name))
    onnx.save(model, path)


def photograph(url: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1600, "height": 900}, device_scale_factor=1.5)
        page.goto(url + PLACE)
        page.wait_for_selector("body[data-state=ready]")
        page.screenshot(path=ROOT / "docs/viewer.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/debug/opscope")
    binary = parser.parse_args().binary
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "decoder.onnx"
        save_model(model)
        command = [binary, "view", model, "--port", "0", "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                photograph(next(iter(server.stdout or ())).strip())
            finally:
                server.kill()


if __name__ == "__main__":
    main()
