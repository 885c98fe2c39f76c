"""These tests need the optimised program."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[4]


@pytest.fixture(scope="module")
def opscope(opscope):
    if "OPSCOPE" in os.environ:
        return opscope
    subprocess.run(["cargo", "build", "--locked", "--release", "--package", "opscope"], cwd=ROOT, check=True)
    return type(opscope)(ROOT / "target/release/opscope")


@pytest.fixture
def folder(tmp_path):
    """Pytest would keep the gigabytes."""
    yield tmp_path
    shutil.rmtree(tmp_path)
