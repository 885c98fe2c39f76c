"""The README's examples."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def lines(language, starting=""):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    return [line for block in blocks for line in block.splitlines() if line.startswith(starting)]
