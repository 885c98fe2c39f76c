"""Modules as people use them: from threads, with hooks and caches, in training, and by mistake."""

import logging
import sys
import warnings
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from live_modules import Keywords, Scores
from torch import nn

import opscope

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "error::opscope.Warning")

X = torch.ones(2, 4)
Pair = namedtuple("Pair", ["left", "right"])


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def test_threads_capture_without_disturbing_the_process():
    def state():
        return sys.stderr, logging.root.manager.disable, list(warnings.filters), torch.backends.mkldnn.enabled

    expected, before = opscope.load(nn.Linear(4, 4), X).info(), state()
    with ThreadPoolExecutor(3) as pool:
        infos = list(pool.map(lambda module: opscope.load(module, X).info(), [nn.Linear(4, 4) for _ in range(6)]))
    assert infos == [expected] * 6
    assert state() == before


@pytest.mark.parametrize("cyclic", [False, True])
def test_nested_containers_are_restored(cyclic):
    history = [X]
    module = Calling(lambda x: history.append(x + 1) or torch.cat(history))
    module.cache = {"layers": ([{"history": history}],)}
    module.cache["itself"] = module.cache if cyclic else None
    with pytest.warns(opscope.Warning, match="was traced") if cyclic else nullcontext():
        opscope.load(module, X)
    assert [id(each) for each in history] == [id(X)]


def test_what_a_hook_stored_during_capture_is_explained():
    module, seen = nn.Linear(4, 4), {}
    module.register_forward_hook(lambda _, __, output: seen.update(linear=output))
    model = opscope.load(module, X)
    with pytest.raises(opscope.Error, match=r"values\['linear'\] is a FakeTensor.*\nhint: run the module again"):
        model.export(values=seen)
    output = module(X)
    assert model.export(values=seen) == model.export(values={"linear": output.detach().numpy()})
    assert model.export(values={"linear": X.bfloat16()}) == model.export(values={"linear": X.numpy()})


@pytest.mark.parametrize("fused", [True, False])
def test_changes_that_torch_does_not_count_are_noticed(fused):
    module, x = nn.Linear(256, 256), torch.ones(1, 256)
    model = opscope.load(module, x)
    if fused:
        module(x).sum().backward()
        torch.optim.Adam(module.parameters(), fused=True).step()
    else:
        module.weight.data[:, 100:110] = 0
    with pytest.raises(opscope.Error, match="has changed since it was loaded"):
        model.weight("weight")


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (lambda x: {"logits": (y := x.relu()), "hidden": [torch.cat([y, x]), -y]}, ["logits", "hidden_0", "hidden_1"]),
        (lambda x: (x.sin(), Scores(x.cos(), "")), ["sin", "scores"]),
        (lambda x: Pair(*x.chunk(2)), ["left", "right"]),
        (lambda x: {"x": x.relu(), "same": x}, ["relu", "x"]),
    ],
)
def test_outputs_are_named_after_keys_and_fields(function, names):
    model = opscope.load(Calling(function), X)
    assert [each["name"] for each in model.info()["outputs"]] == names
    assert all(each["shape"][1] == 4 for each in model.info()["outputs"])
    assert model.check()["findings"] == []


def test_a_node_keeps_its_name_when_its_result_is_named():
    model = opscope.load(Calling(lambda x: {"logits": x.relu()}), X)
    assert [row["name"] for row in model.nodes()["nodes"]] == ["relu"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_builder_takes_parameters(dtype):
    weight, builder = nn.Parameter(torch.arange(6.0).view(2, 3).T.to(getattr(torch, dtype))), opscope.Builder()
    builder.apply("Relu", builder.weight("w", weight))
    model = builder.finish()
    assert model.weights()["weights"][0]["dtype"] == dtype
    np.testing.assert_array_equal(model.weight("w"), [[0, 3], [1, 4], [2, 5]])


def test_the_warning_of_a_trace_can_be_made_an_error():
    with pytest.raises(opscope.Warning, match="was traced"):
        opscope.load(Keywords(branches=True), {"x": X, "masks": [X, X]})


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [
        (lambda module: opscope.load(module, (2, 5)), "check that the module runs"),
        (lambda module: opscope.load(module, {"image": X}), "(batch,)"),
        (lambda module: opscope.load(module, [X, X]), "(items,)"),
        (lambda module: opscope.load(module, X, method="encode"), "forward calls encode"),
        (lambda module: opscope.load(module.state_dict()), "torch.save"),
        (lambda module: opscope.load(module, X).diff(module), "load it first"),
    ],
)
def test_a_hint_says_what_to_do(mistake, hint):
    with pytest.raises(opscope.Error) as caught:
        mistake(nn.Linear(4, 4))
    assert hint in caught.value.hint
