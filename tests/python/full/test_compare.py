"""`compare` on exports with one fault planted, under both of torch's exporters."""

import copy
import json
import pickle
import warnings

import numpy as np
import pytest
import timm
import torch
import transformers
from live_modules import trace
from onnxruntime import quantization
from torch import nn

import opscope

pytestmark = pytest.mark.filterwarnings("ignore", "error::opscope.Warning")

RELU = b'<ir_version: 9, opset_import: ["" : 18]> g (float[2] x) => (float[2] y) { y = Relu(x) }'


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        y = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        y += x
        return self.relu(y)


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU())
        self.blocks = nn.Sequential(*(Residual(8) for _ in range(3)))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(8, 5))

    def forward(self, image):
        return self.head(self.blocks(self.stem(image)))


class Attention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.qkv, self.out, self.scale = nn.Linear(width, 3 * width), nn.Linear(width, width), 0.5

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        future = torch.ones(x.shape[1], x.shape[1]).triu(1) > 0
        weights = (q @ k.transpose(-1, -2) * self.scale).masked_fill(future, -torch.inf).softmax(-1)
        return self.out((weights @ v).transpose(1, 2).flatten(2)), weights


class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm1, self.attn, self.norm2 = nn.LayerNorm(width), Attention(width), nn.LayerNorm(width)
        self.fc1, self.act, self.fc2 = nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)

    def forward(self, x):
        x = x + self.attn(self.norm1(x))[0]
        return x + self.fc2(self.act(self.fc1(self.norm2(x))))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.layers = nn.Embedding(50, 16), nn.ModuleList(Layer(16) for _ in range(3))
        self.norm, self.head = nn.LayerNorm(16), nn.Linear(16, 50)

    def forward(self, tokens):
        x = self.embed(tokens)
        for layer in self.layers:
            x = layer(x)
        return self.head(self.norm(x))


def build(kind):
    torch.manual_seed(0)
    module = kind().eval().requires_grad_(False)
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.running_mean.normal_(0, 0.1), part.running_var.uniform_(0.1, 0.5), part.bias.normal_(0, 0.1)
    return module, torch.randint(50, (2, 6)) if kind is Transformer else torch.randn(2, 3, 12, 12)


@pytest.fixture(params=[False, True], ids=["traced", "dynamo"])
def export(request, tmp_path):
    def export(module, *inputs, name="net.onnx", dynamo=request.param, **options):
        torch.onnx.export(module, inputs, tmp_path / name, dynamo=dynamo, verbose=False, **options)
        return tmp_path / name

    return export


def epsilon(module, path):
    module.get_submodule(path).eps = 1e-3


def transposed(module, path):
    weight = module.get_submodule(path).weight
    weight.data = weight.transpose(0, 1).contiguous()


def activation(module, path):
    module.set_submodule(path, nn.SiLU())


def omission(module, path):
    module.set_submodule(path, nn.Identity())


def scale(module, path):
    module.get_submodule(path).scale = 0.25


def with_faults(module, *faults):
    faulty = copy.deepcopy(module)
    for plant, path in faults:
        plant(faulty, path)
    return faulty


def starts(report):
    return [row["module"] for row in report["values"] if row["status"] == "starts"]


@pytest.mark.parametrize("is_half", [False, True])
@pytest.mark.parametrize("kind", [Cnn, Transformer])
def test_a_sound_export_has_no_fault(export, kind, is_half):
    module, x = build(kind)
    path = export(copy.deepcopy(module).half(), x.half() if kind is Cnn else x) if is_half else export(module, x)
    report = opscope.compare(module, path, x)
    assert report["first"] is None and {row["status"] for row in report["values"]} == {"agrees"}
    called = {name for name, part in module.named_modules() if not isinstance(part, nn.ModuleList)}
    folded = {name for name in called if ".conv" in name}
    assert set(report["unpaired"]) <= folded and {row["module"] for row in report["values"]} >= called - folded
    assert report["tolerance_db"] == (40 if is_half else 90)


@pytest.mark.parametrize(
    ("kind", "plant", "path"),
    [
        (Cnn, epsilon, "blocks.1.bn2"),
        (Cnn, transposed, "blocks.1.conv1"),
        (Cnn, transposed, "blocks.0.conv2"),
        (Cnn, activation, "stem.1"),
        (Cnn, activation, "blocks.2.relu"),
        (Transformer, epsilon, "layers.1.norm2"),
        (Transformer, transposed, "layers.1.attn.out"),
        (Transformer, activation, "layers.2.act"),
        (Transformer, omission, "layers.0.act"),
        (Transformer, scale, "layers.1.attn"),
    ],
)
def test_a_planted_fault_is_named_and_nothing_else(export, kind, plant, path):
    module, x = build(kind)
    report = opscope.compare(module, export(with_faults(module, (plant, path)), x), x)
    assert report["first"]["module"] == path and set(starts(report)) == {path}
    assert path in str(report) and "first seen here" in report.export()
    before = report["values"][: report["values"].index(report["first"])]
    assert {row["status"] for row in before} <= {"agrees"}


@pytest.mark.parametrize(("kind", "path"), [(Cnn, "blocks.1.conv1"), (Transformer, "layers.1.fc2")])
def test_an_overflow_of_float16_is_named(export, kind, path):
    module, x = build(kind)
    weight = module.get_submodule(path).weight
    weight *= 2e4 / weight.abs().max()
    if kind is Transformer:
        module.layers[1].fc1.weight *= 4
    half = export(copy.deepcopy(module).half(), x.half() if kind is Cnn else x)
    report = opscope.compare(module, half, x)
    assert module(x).isfinite().all() and starts(report) == [path] and report["first"]["not_finite"] > 0


def test_errors_that_start_are_told_from_those_that_are_carried(export):
    module, x = build(Transformer)
    faulty = with_faults(module, (transposed, "layers.0.attn.out"), (epsilon, "layers.2.norm1"))
    report = opscope.compare(module, export(faulty, x), x)
    assert starts(report) == ["layers.0.attn.out", "layers.2.norm1"]
    rows = {row["module"]: row for row in report["values"]}
    assert rows["layers.1.fc1"]["status"] == "carried" and rows["layers.1.fc1"]["snr_db"] < 30
    assert (rows["layers.1.fc1"]["own_snr_db"] or np.inf) > 110 and 50 < rows["layers.2.norm1"]["own_snr_db"] < 80
    expected, got = module(x), faulty(x)
    snr = 10 * torch.log10(expected.square().sum() / (expected - got).square().sum())
    assert report["outputs"][0]["snr_db"] == pytest.approx(float(snr), abs=0.01)
    assert pickle.loads(pickle.dumps(report)) == report


def test_a_wrapper_may_have_been_exported(export):
    module, x = build(Transformer)
    path = export(nn.Sequential(with_faults(module, (transposed, "layers.1.attn.out"))).eval(), x)
    assert starts(opscope.compare(module, path, {"tokens": x})) == ["layers.1.attn.out"]


def test_the_module_is_left_as_it_was_and_training_is_remarked_on(export):
    module, x = build(Cnn)
    path, state, image, seed = export(module, x), copy.deepcopy(module.state_dict()), x.clone(), torch.get_rng_state()
    with pytest.warns(opscope.Warning, match="call eval"):
        report = opscope.compare(module.train(), path, x)
    assert report["first"]["module"] == "blocks.0.bn1"
    assert all(tensor.equal(state[name]) for name, tensor in module.state_dict().items())
    assert x.equal(image) and torch.get_rng_state().equal(seed) and torch.backends.mha.get_fastpath_enabled()
    assert all(part.training and not part._forward_hooks and not part._forward_pre_hooks for part in module.modules())


def test_an_output_of_another_shape_is_no_agreement(export):
    module, x = build(Cnn)
    other = copy.deepcopy(module)
    other.head[3] = nn.Linear(8, 7)
    report = opscope.compare(module, export(other, x), x)
    assert "nothing of its shape" in report["first"]["error"] and "head.3" in report["unpaired"]


@pytest.mark.parametrize("call", [opscope.load, lambda module, x: opscope.compare(module, RELU, x)])
def test_a_module_that_fails_names_the_part_and_the_shapes(call):
    module = build(Cnn)[0]
    module.head[3] = nn.Linear(9, 5)
    with pytest.raises(opscope.Error, match=r"fails in head\.3, a Linear\(in_features=9.* on float32\[2, 8\]"):
        call(module, torch.zeros(2, 3, 12, 12))


@pytest.mark.parametrize(("kind", "path"), [(Cnn, "blocks.1.conv1"), (Transformer, "layers.1.attn.out")])
def test_two_exports_are_compared_whichever_exporter_made_them(export, kind, path):
    module, x = build(kind)
    sound = export(module, x, name="sound.onnx", dynamo=True)
    assert opscope.compare(sound, export(module, x), x)["first"] is None
    assert starts(opscope.compare(sound, export(with_faults(module, (transposed, path)), x), x)) == [path]


def test_the_layer_that_suffers_most_from_static_quantization_is_ranked_first(export, tmp_path):
    class Calibration(quantization.CalibrationDataReader):
        def get_next(self):
            return samples.pop() if samples else None

    module, x = build(Cnn)
    module.blocks[1].conv1.weight[0] *= 300
    module.blocks[1].bn1.bias[0] = -1e4
    path, samples = export(module, x, input_names=["image"]), [{"image": x.numpy()}]
    quantization.quantize_static(path, tmp_path / "int8.onnx", Calibration())
    report = opscope.compare(path, tmp_path / "int8.onnx", x)
    own = {row["module"]: row["own_snr_db"] for row in report["values"] if row["status"] == "starts"}
    assert report["first"]["module"] == "stem.0" and min(own, key=own.get) == "blocks.1.conv1"
    assert min(own["stem.0"], own["blocks.2.conv1"]) > 30 > own["blocks.1.conv1"]


def test_a_model_of_timm(export):
    torch.manual_seed(0)
    module, x = timm.create_model("test_efficientnet").eval(), torch.randn(1, 3, 64, 64)
    assert opscope.compare(module, export(module, x), x)["first"] is None
    faulty = with_faults(module, (omission, "blocks.3.0.se.act1"))
    assert starts(opscope.compare(module, export(faulty, x), x)) == ["blocks.3.0.se.act1"]


def test_a_model_of_transformers(export):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "num_hidden_layers": 2}
    module = transformers.ViTModel(transformers.ViTConfig(image_size=32, patch_size=8, **sizes)).eval()
    x, path = torch.randn(1, 3, 32, 32), next(name for name, _ in module.named_modules() if "1.layernorm_after" in name)
    assert opscope.compare(module, export(module, x), x)["first"] is None
    assert starts(opscope.compare(module, export(with_faults(module, (epsilon, path)), x), x)) == [path]


def test_hooks_name_the_module_that_overflows():
    module, x = build(Transformer)
    module.layers[1].fc2.weight *= 1e5
    module.layers[1].fc1.weight *= 4
    model, outputs = opscope.load(module.half(), x), {}
    for name, part in module.named_modules():
        part.register_forward_hook(lambda _, __, output, name=name: outputs.update({name: output}))
    module(x)
    table = model.measurements(values=outputs)
    assert table["first_infinity"]["module"] == "layers.1.fc2" and table["first_nan"]["module"] == "layers.2.norm1"
    rows = {row["module"]: row for row in table["values"]}
    assert rows["layers.0.fc1"]["max"] == float(outputs["layers.0.fc1"].max())
    with pytest.warns(opscope.Warning) as warned:
        assert "first infinity" in model.export(values=outputs)
    assert str(warned[0].message).startswith("the first infinity comes from the module layers.1.fc2")


@pytest.mark.parametrize("form", ["live", "decomposed", "traced"])
@pytest.mark.parametrize("kind", [Cnn, Transformer])
def test_a_trace_gives_each_module_the_time_of_its_own_calls(tmp_path, kind, form):
    module, x = build(kind)
    source = {
        "live": lambda: opscope.load(module, x),
        "decomposed": lambda: opscope.load(torch.export.export(module, (x,)).run_decompositions()),
        "traced": lambda: opscope.load(trace(module, x), x),
    }
    model, scopes = source[form](), []
    leaves = [name for name, part in module.named_modules() if isinstance(part, (nn.Conv2d, nn.Linear))]
    for name in leaves:
        part = module.get_submodule(name)
        part.register_forward_pre_hook(
            lambda *_, it=name: scopes.append(torch.profiler.record_function(it).__enter__())
        )
        part.register_forward_hook(lambda *_: scopes.pop().__exit__(None, None, None))
    with torch.profiler.profile() as profiler:
        for _ in range(3):
            module.requires_grad_()(x).sum().backward()
    profiler.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    calls = [event for event in events if event["name"] in ("aten::conv2d", "aten::linear")]
    with warnings.catch_warnings(action="ignore"):
        amounts = {row["name"]: row["amount"] for row in model.measurements(tmp_path / "trace.json")["modules"]}
    for name in leaves:
        spans = sorted((event["ts"], event["ts"] + event["dur"]) for event in events if event["name"] == name)[1:]
        times = [call["dur"] for call in calls for start, end in spans if start <= call["ts"] < end]
        # A decomposed layer has views of its own, which others' calls may be taken for.
        assert amounts[name] == pytest.approx(np.mean(times)) or (
            form == "decomposed" and amounts[name] > np.mean(times)
        )
    with pytest.raises(opscope.Error, match="not of whole runs of this model"):
        opscope.load(*build(Cnn if kind is Transformer else Transformer)).export(data=tmp_path / "trace.json")
