"""The Python package, as `scripts/build` leaves it. Here `opscope` is the module, and `cli` the program."""

import os
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[3] / "python"


@pytest.fixture(scope="session")
def cli(opscope):
    return opscope


@pytest.fixture
def start_python(tmp_path):
    """Starts an interpreter in an empty folder, and kills it when the test ends."""

    def start(*args, env=(), **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = {**os.environ, "PYTHONPATH": str(PACKAGE), **dict(env)}
        command = [sys.executable, *(textwrap.dedent(str(arg)) for arg in args)]
        process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes, **options))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield start


@pytest.fixture
def run_python(start_python):
    """Runs a script to its end, and returns what it printed."""

    def run(script, *args):
        process = start_python("-c", script, *args)
        printed, complaints = process.communicate(timeout=120)
        assert process.returncode == 0, complaints
        return printed

    return run
