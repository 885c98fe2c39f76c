"""Small modules that are hard to capture in one way or another."""

import dataclasses
import random

import torch
from torch import nn

try:
    from torch.jit import freeze, script, trace
except ImportError:
    from torch.jit._freeze import freeze
    from torch.jit._script import script
    from torch.jit._trace import trace

__all__ = ["freeze", "script", "trace"]


def convolutional():
    blocks = [nn.Sequential(nn.Conv2d(64, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU()) for _ in range(3)]
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)).eval()


class Recurrent(nn.Module):
    """Its embedding and head are tied, and a scripted LSTM also holds its weights in a list."""

    def __init__(self):
        super().__init__()
        self.embedding, self.lstm, self.head = nn.Embedding(300, 128), nn.LSTM(128, 128), nn.Linear(128, 300)
        self.head.weight = self.embedding.weight

    def forward(self, tokens):
        return self.head(self.lstm(self.embedding(tokens))[0])


class Restless(nn.Module):
    """A call changes all that it can reach. With `branches`, its path depends on data, which export refuses."""

    def __init__(self, branches):
        super().__init__()
        self.table, self.norm = nn.Embedding(300, 128, max_norm=0.1), nn.BatchNorm1d(128)
        self.head = nn.Linear(128, 2).requires_grad_(False)
        self.register_buffer("average", torch.zeros(4, 128))
        self.branches, self.calls, self.seen = branches, 0, set()

    def forward(self, tokens, offset):
        self.calls += 1
        self.seen.add(random.random())
        hidden = nn.functional.dropout(self.norm(self.table(tokens) + offset.add_(1)))
        self.average.add_(hidden.detach())
        self.head.train(not self.head.training)
        return self.head(hidden if self.branches and hidden.abs().sum() > 0 else -hidden)


@dataclasses.dataclass
class Scores:
    scores: torch.Tensor
    note: str


class Keywords(nn.Module):
    """It takes keywords and plain values, and returns a class of its own."""

    def __init__(self, branches):
        super().__init__()
        self.linear, self.branches = nn.Linear(4, 2), branches

    def forward(self, x, unused=None, *, masks=(), negate=False):
        x = x * masks[0] * masks[1]
        if self.branches and x.sum() > 0:
            x = x.relu()
        return Scores(-self.linear(x) if negate else self.linear(x), "done")


class Looping(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(4, 4)

    def forward(self, x):
        steps = []
        for _ in range(x.size(0)):
            x = self.cell(x) if bool(x.sum() > 0) else x.tanh()
            steps.append(x)
        return torch.cat(steps).to(torch.float16), x > 0


class Rounding(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.round()


class CallsPython(nn.Module):
    """Its trace cannot be saved."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 2)

    def forward(self, x):
        return self.linear(Rounding.apply(x) if x.sum() > 0 else x)
