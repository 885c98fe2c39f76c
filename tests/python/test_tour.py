"""Runs the commands of docs/tour.md, and compares what they print and draw with the page."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_tour_shows_what_its_commands_give(opscope, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    page = (ROOT / "docs/tour.md").read_text("utf-8")
    for block in re.findall(r"```(?:sh|console)\n(.*?)```", page, re.DOTALL):
        for line in block.splitlines():
            if line.startswith(("opscope ", "$ opscope ")):
                done = opscope(*shlex.split(line.removeprefix("$ "))[1:], cwd=tmp_path)
                assert done.stderr == ""
            else:
                assert line in done.stdout.splitlines()
    for drawn, shown in ("llama", "llama"), ("attention", "llama-attention"), ("softmax", "llama-softmax"):
        picture = (ROOT / f"docs/gallery/{shown}.svg").read_bytes()
        assert (tmp_path / f"{drawn}.svg").read_bytes() == picture, "run scripts/draw_gallery.py"
