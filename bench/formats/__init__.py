"""A ResNet-50 in each framework's format. Each module has `write` and `load`, and runs in `.venv-frameworks`."""

import os
import subprocess
from pathlib import Path

BENCH = Path(__file__).resolve().parents[1]

# Each module with what it writes.
NAMES = {
    "resnet50.keras": "keras",
    "resnet50.savedmodel": "tensorflow",
    "resnet50.mlpackage": "coreml",
    "resnet50.xml": "openvino",
    "resnet50.mlir": "stablehlo",
}

TIMER = """
import pathlib, sys, time
from formats.{module} import {function}
start = time.perf_counter()
{function}(pathlib.Path(sys.argv[1]))
print(time.perf_counter() - start)
"""


def seconds(name: str, function: str, path: Path) -> float:
    """Runs a function of a model's module in a fresh process, and times it without the imports."""
    script = TIMER.format(module=NAMES[name], function=function)
    command = [str(BENCH.parent / ".venv-frameworks/bin/python"), "-c", script, str(path)]
    # OpenVINO sends no usage statistics where CI is set.
    done = subprocess.run(
        command, cwd=BENCH, env=os.environ | {"CI": "true"}, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return float(done.stdout.split()[-1])


def generate(name: str, folder: Path) -> Path:
    if not (folder / name).exists():
        seconds(name, "write", folder)
    return folder / name
