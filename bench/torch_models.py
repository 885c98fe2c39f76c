"""The benchmark's TorchScript archives."""

import subprocess
import sys
from pathlib import Path

# Recent releases of torch keep these functions only in private modules.
SAVE = """
import sys, torch, torchvision
from torch.jit._script import script
from torch.jit._trace import trace
net = torchvision.models.resnet50().eval()
{}.save(sys.argv[1])
"""
NAMES = {"resnet50-traced": "trace(net, torch.rand(1, 3, 224, 224))", "resnet50-scripted": "script(net)"}


def generate(name: str, folder: Path) -> Path:
    """The file of a model in NAMES. Another process makes it, so that only these rows need torch."""
    path = folder / f"{name}.pt"
    if not path.exists():
        draft = path.with_suffix(".part")
        subprocess.run([sys.executable, "-W", "ignore", "-c", SAVE.format(NAMES[name]), str(draft)], check=True)
        draft.replace(path)
    return path
