"""Saves small PyTorch files whose weights are stored in unusual ways, as fixtures."""

import pickle
from pathlib import Path

import torch
from torch import nn
from torch.nn.utils import prune

FOLDER = Path(__file__).parent.parent / "tests/fixtures"


class Net(nn.Module):
    """It has 138 trainable parameters, 4 frozen ones and 13 elements in buffers."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4))
        self.head = nn.Linear(8, 2)
        self.gain = nn.Parameter(torch.ones(4), requires_grad=False)
        self.register_buffer("shift", torch.ones(4))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = torch.relu(self.features(x)).mean((2, 3))
        return self.head(torch.cat([y * self.gain, y - self.shift], dim=-1)).view(x.size(0), -1)


class Tied(nn.Module):
    """Of three matrices of one shape, two are one."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.middle, self.head = nn.Embedding(8, 8), nn.Linear(8, 8), nn.Linear(8, 8)
        self.head.weight = self.embed.weight

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.head(self.middle(self.embed(x)))
        return y


def export(module: nn.Module, example: torch.Tensor, name: str) -> None:
    program = torch.export.export(module, (example,))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, FOLDER / "pt2" / name)


def main() -> None:
    torch.manual_seed(0)
    net = Net().eval()
    export(net, torch.ones(1, 3, 5, 5), "roles.pt2")
    with torch.device("meta"):
        export(Tied(), torch.zeros(2, dtype=torch.int64), "meta-tied.pt2")
    torch.save(torch.fx.symbolic_trace(net), FOLDER / "checkpoint/graph-module.pth")
    derived = nn.Sequential(nn.utils.weight_norm(nn.Linear(4, 6)), nn.utils.spectral_norm(nn.Linear(6, 3)))
    derived.append(prune.l1_unstructured(nn.Linear(3, 2), "weight", 0.5))
    torch.save(derived, FOLDER / "checkpoint/derived-weights.pth")
    tensors = {"matrix": torch.arange(6.0).reshape(2, 3).t(), "steps": torch.tensor([1, 2], dtype=torch.int16)}
    arrays = {"array": tensors["matrix"].numpy()}
    (FOLDER / "checkpoint/tensors.pkl").write_bytes(pickle.dumps(tensors | arrays))


if __name__ == "__main__":
    main()
