"""Comparing what is public with the lists in tests/surface."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def assert_surface(name, lines):
    path = ROOT / f"tests/surface/{name}.txt"
    promised = set(path.read_text(encoding="utf-8").splitlines())
    assert not promised - lines, f"programs may rely on these: {sorted(promised - lines)}"
    if os.environ.get("UPDATE_SURFACE"):
        path.write_text("".join(f"{line}\n" for line in sorted(lines)), encoding="utf-8")
    else:
        assert not lines - promised, f"to keep these for good, run with UPDATE_SURFACE=1: {sorted(lines - promised)}"
