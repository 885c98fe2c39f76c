"""Saves a small exported program with the installed torch, as a fixture for that version's archive layout."""

import re
from pathlib import Path

import torch

FOLDER = Path(__file__).parent.parent / "tests/fixtures/pt2"


class Masked(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc = torch.nn.Linear(4, 6)
        self.fc.weight.data = torch.arange(24.0).reshape(6, 4)

    def forward(self, x: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
        y = self.fc(x)
        y = y.masked_fill(y < 0, float("-inf"))[:, index]
        return torch.cat([y, y]).view(x.shape[0], -1)


def main() -> None:
    example = torch.ones(3, 4), torch.tensor([0, 2])
    program = torch.export.export(Masked(), example, dynamic_shapes=({0: torch.export.Dim("rows", max=64)}, None))
    for node in program.graph.nodes:
        if trace := node.meta.get("stack_trace"):
            node.meta["stack_trace"] = re.sub(r'File "[^"]*?(/torch/[^"]*|/[^"/]*)"', r'File "/example\1"', trace)
    version = "".join(torch.__version__.split(".")[:2])
    torch.export.save(program, FOLDER / f"masked-torch{version}.pt2")


if __name__ == "__main__":
    main()
