"""`compare` on exports with one fault planted, under both of torch's exporters."""

import copy
import pickle

import numpy as np
import onnx
import pytest
import timm
import torch
import transformers
from onnxruntime import quantization
from small_networks import Cnn, Transformer, build
from torch import nn

import opscope

pytestmark = pytest.mark.filterwarnings("ignore", "error::opscope.Warning")

RELU = b'<ir_version: 9, opset_import: ["" : 18]> g (float[2] x) => (float[2] y) { y = Relu(x) }'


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


def test_without_names_only_the_module_around_what_is_unpaired_is_blamed(export):
    module, x = build(Cnn)
    proto = onnx.load(export(with_faults(module, (activation, "blocks.1.relu")), x))
    numbers = {value: f"v{index}" for index, node in enumerate(proto.graph.node) for value in node.output}
    for node in proto.graph.node:
        node.name = ""
        del node.metadata_props[:]
        node.input[:], node.output[:] = ([numbers.get(it, it) for it in side] for side in (node.input, node.output))
    proto.graph.output[0].name = numbers[proto.graph.output[0].name]
    first = opscope.compare(module, proto, x)["first"]
    assert "blocks.1.relu".startswith(first["module"]) and "blocks.1.relu" in [first["module"], *first["alternatives"]]


def test_a_mask_in_another_spelling_is_not_blamed_for_a_fault_beside_it(export):
    class Masking(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc, self.is_inverted = nn.Linear(4, 4), False

        def forward(self, x, mask):
            return self.fc(x) * (1 - mask if self.is_inverted else mask)

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.block = Masking()

        def forward(self, x, lengths):
            mask = (torch.arange(4) < lengths).float()
            return self.block(x, 1 - mask if self.block.is_inverted else mask).tanh()

    module, inputs = Net().eval(), (torch.randn(3, 4), torch.tensor([[1], [3], [4]]))
    other = with_faults(module, (transposed, "block.fc"))
    other.block.is_inverted = True
    assert starts(opscope.compare(module, export(other, *inputs), inputs)) == ["block.fc"]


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
