"""Runs the package on the oldest Python that it promises, from PATH or else from conda-forge."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
VERSION = re.search(r'requires-python = ">=(.*)"', (ROOT / "pyproject.toml").read_text())[1]

SCRIPT = """
import compileall, opscope, opscope.build, opscope.compat, os, sys
assert compileall.compile_dir(os.path.dirname(opscope.__file__), quiet=1)
model = opscope.load("examples/llama.onnx.gz")
builder = opscope.Builder("net", opset=21)
builder.output(builder.apply("Relu", builder.input("x", "float32", ["batch", 4])))
assert model.diff(builder.finish())["changes"] and not model.check()["findings"]
assert model.export() == open("docs/gallery/llama.svg", encoding="utf-8").read()
print(*sys.version_info[:2], sep=".")
"""


def test_the_package_works(tmp_path):
    python = shutil.which(f"python{VERSION}")
    if not python and shutil.which("micromamba"):
        command = ["micromamba", "create", "--yes", "--quiet", "--channel=conda-forge", f"python={VERSION}"]
        subprocess.run([*command, "--prefix", tmp_path / "old"], check=True)
        python = tmp_path / "old/bin/python"
    if not python:
        pytest.skip(f"neither python{VERSION} nor micromamba is installed")
    variables = os.environ | {"PYTHONPATH": "python", "PYTHONPYCACHEPREFIX": str(tmp_path / "cache")}
    # What is on PATH may be a shim of pyenv.
    variables["PYENV_VERSION"] = VERSION
    assert subprocess.check_output([python, "-c", SCRIPT], cwd=ROOT, env=variables, text=True).strip() == VERSION
