"""The program under test: the one that OPSCOPE names, or else the debug build."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Opscope:
    """Calling it runs the program, checks the exit status and returns the finished process, with text output."""

    def __init__(self, path):
        self.path = path

    def __fspath__(self):
        return str(self.path)

    def __call__(self, *args, status=0, stdin=b"", **options):
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        command = [self.path, *map(str, args)]
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=120, check=False, **options)
        done.stdout_bytes = done.stdout
        done.stdout, done.stderr = done.stdout.decode(errors="replace"), done.stderr.decode()
        assert done.returncode == status, done.stderr
        return done

    def info(self, model, *flags):
        return json.loads(self("info", model, "--json", *flags).stdout)


@pytest.fixture(scope="session")
def opscope():
    path = Path(os.environ.get("OPSCOPE", ROOT / "target/debug/opscope")).resolve()
    assert path.exists(), f"{path} is missing: run `cargo build`, or set OPSCOPE"
    return Opscope(path)


@pytest.fixture(scope="session")
def fixtures():
    return ROOT / "tests/fixtures"
