"""TorchScript archives that the installed torch saves, against torch's graph and its results.

Recent releases keep TorchScript's functions only in their private modules.
"""

import enum
import json
from typing import NamedTuple

import pytest
import torch
import transformers
from torch import Tensor, nn
from torch.jit._async import fork, wait
from torch.jit._freeze import freeze
from torch.jit._script import interface, script
from torch.jit._serialization import load
from torch.jit._trace import trace
from torch.utils import _pytree as pytree
from torchscript_edges import compare
from torchscript_runner import Runner
from torchvision import models

pytestmark = pytest.mark.filterwarnings("ignore")


def image(size=64):
    return (torch.rand(1, 3, size, size),)


def tokens():
    return (torch.randint(50, (1, 7)),)


class LastState(nn.Module):
    def __init__(self, name, **settings):
        super().__init__()
        sizes = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
        self.model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **sizes, **settings))

    def forward(self, ids):
        return self.model(ids, attention_mask=torch.ones_like(ids), use_cache=False).last_hidden_state


def detector():
    net = models.detection.fasterrcnn_mobilenet_v3_large_320_fpn
    return net(weights_backbone=None, num_classes=3, min_size=64, max_size=64, box_score_thresh=0)


class Mode(enum.Enum):
    SUM = 1
    MEAN = 2


class Pair(NamedTuple):
    low: Tensor
    high: Tensor


class Tally:
    def __init__(self, total: Tensor):
        self.total = total

    def add(self, more: Tensor):
        self.total = self.total + more


def halves(x: Tensor) -> Pair:
    low, high = x.chunk(2, 1)
    return Pair(low, high)


class Language(nn.Module):
    """The corners of the language that ordinary networks leave out."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleDict({"a-b": nn.Linear(4, 4), "lambda": nn.Linear(4, 4)})
        self.sizes, self.table, self.calls = [2, -1], {"é": 2.0}, 0

    def forward(self, x: Tensor, limit: int):
        self.calls += 1
        task = fork(halves, x)
        tally, seen, best = Tally(x), {"x": x}, torch.jit.annotate(Tensor | None, None)
        for name, layer in self.layers.items():
            seen[name] = layer(x)
        sizes = [1]
        for step in range(10):
            if step == limit:
                break
            if step % 2:
                continue
            with torch.no_grad():
                tally.add(x.view(self.sizes).reshape(x.shape) * len(sizes))
            sizes.append(step)
            best = x * step if best is None else torch.maximum(best, x * step)
        while bool(x.sum() > 1):
            x = x / 2
        assert best is not None
        rows: list[list[float]] = x.tolist()
        masked = x.masked_fill(x > 0.1, float("-inf")) * self.table["é"] * self.calls
        return tally.total, torch.cat(seen.values()), best, wait(task).high, masked, rows[0][1]


class Wasteful(nn.Module):
    """PyTorch drops the unused layer only if it can simplify this method, as it can a traced size."""

    def __init__(self, reads_size):
        super().__init__()
        self.used, self.unused, self.reads_size = nn.Linear(4, 4), nn.Sequential(nn.Linear(4, 4), nn.Tanh()), reads_size

    def forward(self, x):
        self.unused(x)
        return self.used(x.view(x.size(0), -1) if self.reads_size else x)


SCRIPTED = {
    "resnet50": (models.resnet50, image),
    "densenet121": (models.densenet121, image),
    "googlenet": (lambda: models.googlenet(init_weights=False), image),
    "shufflenet": (models.shufflenet_v2_x0_5, image),
    "swin": (lambda: models.SwinTransformer([4, 4], 8, [2, 2], [2, 2], [4, 4]), image),
    "vit": (lambda: models.VisionTransformer(64, 16, 2, 2, 16, 32), image),
    "lraspp": (lambda: models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None), image),
    "detector": (detector, lambda: ([torch.rand(3, 64, 64)], None)),
    "gru": (lambda: nn.Sequential(nn.Embedding(50, 8), nn.GRU(8, 8, 2, bidirectional=True)), tokens),
    "language": (Language, lambda: (torch.rand(2, 4), 5)),
}
TRACED = {name: SCRIPTED[name] for name in ("resnet50", "shufflenet", "swin", "vit", "gru")} | {
    name: (lambda name=name: LastState(name, intermediate_size=32), tokens) for name in ("bert", "gpt2", "llama")
}


TRACED["dead code"] = (lambda: nn.Sequential(Wasteful(False), Wasteful(True)), lambda: (torch.rand(2, 4),))


def saved(opscope, module, folder):
    path = folder / "model.pt"
    module.save(path)
    done = opscope("export", path, "--format", "json", "-o", "-")
    assert done.stderr == ""
    return path, json.loads(done.stdout)


def made(recipe):
    torch.manual_seed(0)
    module = recipe[0]().eval()
    for parameter in module.parameters():
        # Some layers start at zero, which would hide what leads to them.
        parameter.data += 0.01 * torch.randn_like(parameter)
    return module, recipe[1]()


def assert_same_results(path, document, inputs):
    with torch.no_grad(), torch.jit.optimized_execution(False):
        ours, theirs = Runner(document, path)(*inputs), load(path)(*inputs)
    ours, theirs = ([leaf for leaf in pytree.tree_leaves(tree) if leaf is not None] for tree in (ours, theirs))
    assert theirs
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-6)


def assert_same_edges(path, document):
    theirs, ours = compare(str(load(path).inlined_graph), document)
    assert theirs.computations
    assert (ours.computations, ours.outputs) == (theirs.computations, theirs.outputs)


@pytest.mark.parametrize("name", TRACED)
def test_traced(opscope, tmp_path, name):
    module, inputs = made(TRACED[name])
    path, document = saved(opscope, trace(module, inputs, check_trace=False), tmp_path)
    assert_same_edges(path, document)
    assert_same_results(path, document, inputs)


@pytest.mark.parametrize("name", SCRIPTED)
def test_scripted(opscope, tmp_path, name):
    module, inputs = made(SCRIPTED[name])
    path, document = saved(opscope, script(module), tmp_path)
    assert_same_results(path, document, inputs)
    if name in ("resnet50", "shufflenet"):
        assert_same_edges(path, document)


@pytest.mark.parametrize("name", ["resnet50", "vit"])
def test_frozen(opscope, tmp_path, name):
    module, inputs = made(SCRIPTED[name])
    path, document = saved(opscope, freeze(script(module)), tmp_path)
    assert_same_edges(path, document)
    assert_same_results(path, document, inputs)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_quantized_convolution_keeps_its_weight_and_settings(opscope, tmp_path, frozen):
    quantized = torch.ao.nn.quantized
    layers = quantized.Quantize(0.1, 0, torch.quint8), quantized.Conv2d(3, 6, 3, (2, 1), (1, 0), groups=3)
    module = script(nn.Sequential(*layers).eval())
    _, document = saved(opscope, freeze(module) if frozen else module, tmp_path)
    [conv] = [node for node in document["nodes"] if node["op"] == "quantized::conv2d"]
    [weight] = [value for value in document["values"] if value["name"] == conv["inputs"][1]]
    assert (weight["dtype"], weight["shape"]) == ("int8", [6, 1, 3, 3])
    assert {"stride": [2, 1], "padding": [1, 0], "groups": 3}.items() <= conv["attributes"].items()


@interface
class Step(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


class Chooser(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps, self.mode = nn.ModuleList([nn.Linear(2, 2), nn.ReLU()]), Mode.SUM

    def forward(self, x: Tensor, index: int, mode: Mode):
        step: Step = self.steps[index]
        return step.forward(x) * (1 + 2j), mode.value, mode == self.mode, mode == Mode.MEAN


def test_a_module_chosen_at_run_time_is_one_node_with_a_warning(opscope, tmp_path):
    script(Chooser()).save(tmp_path / "model.pt")
    info = opscope.info(tmp_path / "model.pt")
    assert info["warnings"] == [
        "Step.forward is shown as one node, because its object is only chosen when the model runs"
    ]
    assert {"prim::ModuleContainerIndex": 1, "prim::CallMethod": 1, "aten::mul": 1}.items() <= info["ops"].items()
