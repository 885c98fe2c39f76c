"""Architectures that only `transformers` can build, shapes for example inputs, and `fit` against autograd."""

import json
import warnings

import numpy as np
import pytest
import torch
import transformers
from live_modules import script
from torch import nn
from torch.utils.flop_counter import FlopCounterMode
from web_server import Server

import opscope

SMALL = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
PAIRED = {"d_model": 32, "encoder_layers": 2, "decoder_layers": 2, "encoder_attention_heads": 2}
PAIRED |= {"decoder_attention_heads": 2, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}
RESNET = {"model_type": "resnet", "depths": [1, 1], "hidden_sizes": [8, 16], "embedding_size": 8}

ARCHITECTURES = {
    "WhisperForConditionalGeneration": (PAIRED, {"input_features": [1, 80, 3000], "decoder_input_ids": [1, 128]}),
    "T5ForConditionalGeneration": ({"num_layers": 1}, {"input_ids": [1, 128], "decoder_input_ids": [1, 128]}),
    "ViTForImageClassification": (SMALL | {"image_size": 64}, {"pixel_values": [1, 3, 64, 64]}),
    "DetrForObjectDetection": (PAIRED | {"backbone_config": RESNET}, {"pixel_values": [1, 3, 224, 224]}),
    "Wav2Vec2ForCTC": (SMALL, {"input_values": [1, 16000]}),
    "CLIPModel": (
        {"text_config": SMALL, "vision_config": SMALL},
        {"input_ids": [1, 77], "pixel_values": [1, 3, 224, 224]},
    ),
    "DistilBertForMultipleChoice": ({"n_layers": 1}, {"input_ids": [1, 2, 128]}),
    "ResNetForImageClassification": (RESNET, {"pixel_values": [1, 3, 224, 224]}),
}


def configuration(name, **settings):
    settings = {key: value for key, value in settings.items() if key != "model_type"}
    return getattr(transformers, name).config_class(architectures=[name], **settings)


def input_shapes(model):
    return {each["name"]: each["shape"] for each in model.info()["inputs"]}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_configuration_gives_the_graph_of_its_module(name):
    settings, shapes = ARCHITECTURES[name]
    model = opscope.load(configuration(name, **settings))
    module = getattr(transformers, name)._from_config(configuration(name, **settings), attn_implementation="eager")
    inputs = {key: torch.zeros(shape, dtype=torch.long if "ids" in key else None) for key, shape in shapes.items()}
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        module.eval()(**inputs)
    info = model.info()
    assert (input_shapes(model), info["stopped"]) == (shapes, [])
    assert 2 * info["macs"] == counter.get_total_flops()
    roles = info["parameters_by_role"]
    assert roles["trainable"] + roles["frozen"] == sum(weight.numel() for weight in module.parameters())


def test_a_described_family_is_wired_natively():
    assert opscope.load(transformers.LlamaConfig(**SMALL)).info()["described"]


@pytest.fixture
def vit(tmp_path):
    module = transformers.ViTModel(transformers.ViTConfig(image_size=32, **SMALL)).to(torch.bfloat16).eval()
    module.save_pretrained(tmp_path / "vit")
    return module, tmp_path / "vit"


def test_a_folder_keeps_the_values_of_its_weights(vit):
    module, folder = vit
    model = opscope.load(folder)
    assert set(model.info()["weights_by_dtype"]) == {"bfloat16"}
    for name, weight in module.named_parameters():
        np.testing.assert_array_equal(model.weight(name), weight.detach().float())
    assert opscope.load(module).info()["macs"] == model.info()["macs"]
    assert opscope.load(folder / "config.json").info()["macs"] == model.info()["macs"]


def test_sizes_are_set_as_for_any_model(vit):
    _, folder = vit
    for sizes in {"dims": {"batch": 5}}, {"input_shapes": {"pixel_values": (5, 3, 32, 32)}}:
        assert input_shapes(opscope.load(folder, **sizes)) == {"pixel_values": [5, 3, 32, 32]}
    assert input_shapes(opscope.load(folder, (4, 3, 32, 32))) == {"pixel_values": [4, 3, 32, 32]}
    with pytest.raises(opscope.Error, match="no dimension named 'width'"):
        opscope.load(folder, dims={"width": 5})
    with pytest.raises(opscope.Error, match=r"it was given pixel_values \[1, 7, 32, 32\]"):
        opscope.load(folder, input_shapes={"pixel_values": (1, 7, 32, 32)})


def test_an_address_fetches_no_weight_until_it_is_needed(vit, tmp_path, monkeypatch):
    module, folder = vit
    with Server() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        server.add_repository("org/vit", {file.name: file.read_bytes() for file in folder.iterdir()})
        model = opscope.load("hf://org/vit")
        assert len(server.requests) <= 4
        np.testing.assert_array_equal(model.weight("pooler.dense.weight"), module.pooler.dense.weight.detach().float())


def rewrite(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_weights_that_do_not_correspond_are_named(vit):
    _, folder = vit
    rewrite(folder, num_hidden_layers=1)
    with pytest.warns(opscope.Warning, match="ViTModel does not use 16 weights"):
        opscope.load(folder)


def test_a_repository_runs_no_code_and_loads_no_kernel(vit, tmp_path):
    _, folder = vit
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    rewrite(folder, auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"}, _attn_implementation="org/kernel")
    assert opscope.load(folder).info()["macs"] > 0
    rewrite(folder, model_type="own")
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        assert opscope.load(folder).info()["nodes"] == 0
    assert "never runs a repository's own code" in str(said[0].message)
    assert not (tmp_path / "ran").exists()


def test_a_backbone_is_not_taken_from_elsewhere(vit, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "detr", "backbone": str(vit[1])}))
    with pytest.raises(opscope.Error, match="follows no such reference"):
        opscope.load(tmp_path / "config.json")


def test_a_model_that_needs_values_is_traced_and_shows_no_random_ones():
    with pytest.warns(opscope.Warning, match="was traced"):
        model = opscope.load(transformers.LongformerConfig(attention_window=16, **SMALL))
    assert input_shapes(model) == {"input_ids": [1, 128]}
    with pytest.raises(opscope.Error, match="only the configuration was read"):
        model.weight("pooler.dense.bias")


def test_inputs_that_cannot_be_made_up_are_asked_for():
    with pytest.raises(opscope.Error, match=r"cannot make up the .*past_time_features.*\nhint: give their shapes"):
        opscope.load(transformers.InformerConfig(prediction_length=4))


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(9, 4), nn.Linear(4, 2)

    def forward(self, words, extra, times=1):
        return self.head(self.table(words) + extra).repeat(times, 1, 1)


class Grid(nn.Module):
    def forward(self, rows, columns):
        return torch.ones(rows, columns)


@pytest.mark.parametrize(
    ("make", "inputs", "result"),
    [
        (lambda: nn.Conv2d(3, 8, 3), (1, 3, 9, 9), [1, 8, 7, 7]),
        (lambda: nn.Linear(4, 2).half(), [4], [2]),
        (lambda: nn.Embedding(9, 4), torch.Size([2, 5]), [2, 5, 4]),
        (Tagger, ((2, 5), (2, 5, 4), 3), [6, 5, 2]),
        (Tagger, {"words": (2, 5), "extra": torch.zeros(4)}, [2, 5, 2]),
        (Grid, (2, 5), [2, 5]),
        (lambda: script(nn.Conv2d(3, 8, 3)), (1, 3, 9, 9), [1, 8, 7, 7]),
    ],
)
def test_a_shape_stands_for_an_example_input(make, inputs, result):
    assert opscope.load(make(), inputs).info()["outputs"][0]["shape"] == result


@pytest.mark.parametrize("name", ["ViTForImageClassification", "ResNetForImageClassification"])
def test_fit_saves_what_autograd_does(name):
    settings, shapes = ARCHITECTURES[name]
    module, image = getattr(transformers, name)(configuration(name, **settings)), torch.zeros(shapes["pixel_values"])
    weights, saved = {weight.untyped_storage().data_ptr() for weight in module.state_dict().values()}, {}

    def note(tensor):
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        module(image)
    model = opscope.load(module.eval(), image)
    report = model.fit(training="sgd")
    expected = sum(storage.nbytes() for place, storage in saved.items() if place not in weights)
    assert report["activation_bytes"] - model.fit()["activation_bytes"] == pytest.approx(expected, rel=0.1)
    assert report["gradient_bytes"] == sum(weight.nbytes for weight in module.parameters())
