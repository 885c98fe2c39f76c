"""PyTorch's objects as sources: they give what their saved files give, and stay as they were."""

import copy
import gc
import random
import tempfile

import numpy as np
import pytest
import torch
import torchvision
from live_modules import CallsPython, Keywords, Looping, Recurrent, Restless, convolutional, freeze, script, trace
from torch import nn

import opscope

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "error::opscope.Warning")

IMAGE = torch.zeros(2, 64, 8, 8)
CASES = {"convolutional": (convolutional, IMAGE), "recurrent": (Recurrent, torch.zeros(5, 1, dtype=torch.long))}


def saved(captured, folder, **options):
    path = folder / ("model.pt2" if isinstance(captured, torch.export.ExportedProgram) else "model.pt")
    torch.export.save(captured, path) if path.suffix == ".pt2" else captured.save(str(path))
    return opscope.load(path.read_bytes(), **options)


def assert_same(live, stored):
    for question in ("info", "weights", "check", "export"):
        assert getattr(live, question)() == getattr(stored, question)(), question
    assert live.diff(stored)["changes"] == []


def load_traced(*arguments):
    with pytest.warns(opscope.Warning, match="was traced"):
        return opscope.load(*arguments)


def operators(model):
    return {name.replace("::", ".").split(".")[1] for name in model.info()["ops_total"]}


@pytest.mark.parametrize("case", CASES)
def test_a_module_and_its_exported_program_give_what_the_file_gives(case, tmp_path):
    make, example = CASES[case]
    module = make()
    program = torch.export.export(module, (example,), strict=False)
    assert_same(opscope.load(program), saved(program, tmp_path))
    assert_same(opscope.load(module, example), saved(program, tmp_path))
    assert all(not weight.is_meta for weight in program.state_dict.values())


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("how", ["traced", "scripted", "frozen"])
def test_a_script_module_gives_what_its_file_gives(case, how, tmp_path):
    make, example = CASES[case]
    module = make().eval()
    captured = script(module) if how == "scripted" else trace(module, example)
    captured = freeze(captured) if how == "frozen" else captured
    before = str(captured.graph), [weight.data_ptr() for weight in captured.parameters()]
    assert_same(opscope.load(captured), saved(captured, tmp_path))
    assert (str(captured.graph), [weight.data_ptr() for weight in captured.parameters()]) == before


def test_example_inputs_give_a_script_its_types():
    def double(x, y):
        return x @ y * 2

    tokens = CASES["recurrent"][1]
    info = opscope.load(script(Recurrent()), {"tokens": tokens}).info()
    assert (info["inputs"][0]["dtype"], info["outputs"][0]["shape"]) == ("int64", [5, 1, 300])
    assert opscope.load(script(double), (torch.zeros(2, 3), torch.zeros(3, 4))).info()["macs"] == 24
    assert opscope.load(trace(convolutional(), IMAGE), IMAGE[:1]).info()["outputs"][0]["shape"] == [1, 10]


def test_dynamic_sizes_can_be_set():
    program = torch.export.export(convolutional(), (IMAGE,), dynamic_shapes=({0: torch.export.Dim("n", max=99)},))
    assert opscope.load(program, dims={"batch": 7}).info()["outputs"][0]["shape"] == [7, 10]


@pytest.mark.parametrize(("name", "parameters"), [("resnet18", 11_689_512), ("vit_b_32", 88_224_232)])
@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_torchvision_models_draw(name, parameters, device):
    with torch.device(device):
        module = torchvision.models.get_model(name).eval()
    model = opscope.load(module, torch.zeros(1, 3, 224, 224))
    assert model.info()["parameters"] == parameters + sum(buffer.numel() for buffer in module.buffers())
    assert ("BasicBlock" if name == "resnet18" else "EncoderBlock") in model.export()
    findings = [finding["message"] for finding in model.check()["findings"] if "searched" in finding["message"]]
    assert ["on the meta device" in message for message in findings] == [True] * (device == "meta")


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_language_model_draws_as_it_comes(device):
    transformers = pytest.importorskip("transformers")
    with torch.device(device):
        module = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=3, n_embd=64, n_head=2)).eval()
    encoding = transformers.BatchEncoding({"input_ids": torch.zeros(1, 8, dtype=torch.long)})
    model = opscope.load(module, encoding)
    assert model.info()["outputs"][0]["shape"] == [1, 8, 50257]
    assert model.info()["outputs"][0]["name"] == "logits"
    assert model.info()["parameters"] == sum(weight.numel() for weight in module.parameters())
    assert "× 3" in model.export()


@pytest.mark.parametrize("branches", [False, True])
def test_keywords_plain_values_and_classes_of_ones_own_are_captured(branches):
    x = torch.ones(3, 4)
    inputs = {"x": x, "masks": [x, torch.ones(4)], "negate": True}
    model = (load_traced if branches else opscope.load)(Keywords(branches), inputs)
    shapes = {each["name"]: each["shape"] for each in model.info()["inputs"] if each["name"] != "negate"}
    assert shapes == {"x": [3, 4], "masks_0": [3, 4], "masks_1": [4]}
    assert {"neg", "linear"} <= operators(model)
    assert ("relu" in operators(model)) == branches
    assert [each["shape"] for each in model.info()["outputs"]] == [[3, 2]]


@pytest.mark.parametrize("branches", [False, True])
def test_nothing_of_the_callers_is_changed(branches, capfd):
    module, inputs = Restless(branches), (torch.arange(4), torch.zeros(128))
    module.norm.register_forward_hook(lambda *_: None)

    def state():
        tensors = [*module.parameters(), *module.buffers(), *inputs]
        return (
            [(id(each), each.data_ptr(), each.requires_grad, each.grad, each.tolist()) for each in tensors],
            [(each.training, list(each._forward_hooks), list(each._forward_pre_hooks)) for each in module.modules()],
            [sorted(vars(each)) for each in module.modules()],
            (module.calls, list(module.seen), torch.get_rng_state().tolist(), random.getstate()),
        )

    before = state()
    model = (load_traced if branches else opscope.load)(module, inputs)
    assert state() == before
    assert capfd.readouterr() == ("", "")
    for name, weight in module.state_dict().items():
        np.testing.assert_array_equal(model.weight(name), weight)


def test_a_warning_that_is_made_an_error_stays_a_warning():
    with pytest.raises(opscope.Warning, match="was traced"):
        opscope.load(Looping(), torch.ones(2, 4))


def test_both_causes_are_named_when_nothing_captures():
    module = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(4, 2))
    with pytest.raises(opscope.Error, match=r"torch\.export failed with .*reduction dim.*tracing with .*multiplied"):
        opscope.load(module, torch.randn(2, 3))
    assert module[0].num_batches_tracked == 0
    assert not module._forward_hooks


@pytest.mark.parametrize(
    ("make", "inputs", "message"),
    [
        (convolutional, None, "Sequential has no graph until it is called, so it needs example_inputs"),
        (lambda: nn.LazyLinear(2), torch.zeros(1, 3), "lazy modules"),
        (lambda: script(Looping()), {"y": IMAGE}, "it takes \\(x\\)"),
        (lambda: script(Looping()).graph, IMAGE, "only for a live PyTorch module"),
        (lambda: IMAGE, None, "cannot read a model from Tensor"),
    ],
)
def test_mistakes_are_explained(make, inputs, message):
    with pytest.raises(opscope.Error, match=message):
        opscope.load(make(), inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_weights_in_any_layout_have_their_numbers(dtype):
    module = nn.Sequential(nn.Conv2d(64, 300, 3)).to(dtype, memory_format=torch.channels_last)
    np.testing.assert_array_equal(
        opscope.load(module, IMAGE.to(dtype)).weight("0.weight"), module[0].weight.detach().float()
    )


def test_check_and_diff_see_the_numbers():
    module = convolutional()
    broken = copy.deepcopy(module)
    broken[1][0].weight.data[-1, -1, -1, -1] = float("nan")
    old, new = opscope.load(module, IMAGE), opscope.load(broken, IMAGE)
    assert [each["subject"] for each in new.check()["findings"] if each["severity"] == "error"] == ["1.0.weight"]
    assert [each["subject"] for each in old.diff(new)["changes"]] == ["1.0.weight"]


def test_a_weight_that_changes_afterwards_is_not_taken_for_the_old_one():
    module = convolutional()
    model, bias = opscope.load(module, IMAGE), module[0][0].bias.tolist()
    with torch.no_grad():
        for weight in module.parameters():
            weight.add_(1)
    assert model.weight("0.0.bias").tolist() == bias
    with pytest.raises(opscope.Error, match="has changed since it was loaded"):
        model.weight("0.0.weight")


def test_wrappers_are_looked_through():
    module = convolutional()
    in_place = copy.deepcopy(module)
    in_place.compile()
    for wrapped in (torch.compile(module), nn.DataParallel(module), in_place):
        assert opscope.load(wrapped, IMAGE).export() == opscope.load(module, IMAGE).export()
    assert in_place._compiled_call_impl is not None


def test_a_graph_module_is_drawn_as_it_stands_or_captured():
    module = convolutional()
    traced, expected = torch.fx.symbolic_trace(module), opscope.load(module, IMAGE).info()
    model = opscope.load(traced)
    assert model.info()["ops"] == {
        "Conv2d": 3,
        "BatchNorm2d": 3,
        "ReLU": 3,
        "AdaptiveAvgPool2d": 1,
        "Flatten": 1,
        "Linear": 1,
    }
    np.testing.assert_array_equal(model.weight("1.0.weight"), module[1][0].weight.detach())
    unlifted = torch.export.export(module, (IMAGE,)).module()
    for info in (opscope.load(traced, IMAGE).info(), opscope.load(unlifted).info()):
        assert (info["macs"], info["parameters"]) == (expected["macs"], expected["parameters"])
        assert info["outputs"][0]["shape"] == [2, 10]


def test_a_graph_module_keeps_its_bodies_and_lists():
    class Choosing(nn.Module):
        def forward(self, x):
            left, right = x.chunk(2)
            halves = (left.sin(), right.cos())
            return torch.cond(x.sum() > 0, lambda a, b: torch.cat([a, b]), lambda a, b: a.repeat(2, 1), halves)

    info = opscope.load(torch.export.export(Choosing(), (torch.zeros(4, 3),)).graph_module).info()
    assert {"aten::cat", "aten::repeat"} <= info["ops_total"].keys() - info["ops"].keys()
    assert info["outputs"][0]["shape"] == [4, 3]


def test_a_graph_is_inlined_in_a_copy():
    graph = trace(torchvision.models.resnet18().eval(), torch.zeros(2, 3, 64, 64)).graph
    before, model = str(graph), opscope.load(graph)
    assert str(graph) == before
    assert model.info()["ops"]["aten::batch_norm"] == 20
    assert model.info()["inputs"][0]["shape"] == [2, 3, 64, 64]
    assert "BasicBlock" in model.export()
    assert "weight fc.weight" in model.export()


def test_a_graph_keeps_its_bodies_and_constants():
    model = opscope.load(script(Looping()).graph)
    info = model.info()
    assert ">float16<" in model.export(flat=True)
    assert {"prim::If", "aten::linear", "aten::append"} <= info["ops_total"].keys() - info["ops"].keys()
    assert len(info["outputs"]) == 2
    frozen = freeze(trace(convolutional(), IMAGE))
    alone, whole = opscope.load(frozen.graph, input_shapes={"input.1": IMAGE.shape}), opscope.load(frozen, IMAGE)
    assert (alone.info()["macs"], alone.info()["parameters"]) == (whole.info()["macs"], whole.info()["parameters"])


def test_a_trace_that_calls_python_is_drawn():
    module = CallsPython()
    model = load_traced(module, torch.ones(1, 4))
    assert {"python::Rounding", "aten::linear"} <= model.info()["ops"].keys()
    np.testing.assert_array_equal(model.weight("linear.weight"), module.linear.weight.detach())


def test_a_large_frozen_modules_file_lasts_as_long_as_its_model(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    frozen = freeze(script(nn.Linear(3000, 3000, bias=False).eval()))
    model = opscope.load(opscope.load(frozen), input_shapes={"input": [1, 3000]})
    gc.collect()
    assert model.weight("CONSTANTS.c0").shape == (3000, 3000)
    del model
    assert not list(tmp_path.glob("opscope-*"))
