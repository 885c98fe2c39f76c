"""`opscope.compat.ModelFactory`, beside Netron's own."""

import json

import netron.pytorch
import pytest
import torch
import torchvision
from live_modules import Looping, convolutional, freeze, script, trace
from torch import nn

from opscope.compat import ModelFactory

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


class Flat(nn.Module):
    """It calls no submodule, so that Netron's own backend gets it right."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3)

    def forward(self, x, unused):
        return torch.softmax(torch.conv2d(x, self.conv.weight, self.conv.bias, [2, 2]).relu(), 1)


def graphs(module):
    return json.loads(json.dumps(ModelFactory().open(module).to_json(), allow_nan=False))["graphs"]


def weights(graph):
    return {value["name"]: value["type"] for value in graph["values"] if "initializer" in value}


def test_it_agrees_with_netron_where_netron_is_right():
    def outline(graph):
        nodes = [
            (node["type"]["name"], [port["name"] for port in node["inputs"] if port["value"]])
            for node in graph["nodes"]
        ]
        return nodes, weights(graph), len(graph["inputs"]), len(graph["outputs"])

    module = script(Flat())
    ours, theirs = (factory.open(module).to_json() for factory in (ModelFactory(), netron.pytorch.ModelFactory()))
    assert list(ours.items())[:2] == list(theirs.items())[:2]
    [graph] = ours["graphs"]
    assert outline(graph) == outline(theirs["graphs"][0])
    assert [port["name"] for port in graph["inputs"]] == ["x"]
    assert all(value["name"].isdigit() for value in graph["values"] if "initializer" not in value)
    assert {"name": "stride", "type": "int64[]", "value": [2, 2]} in graph["nodes"][0]["attributes"]
    assert [node["type"]["category"] for node in graph["nodes"]] == ["Layer", "Activation", "Activation"]


def test_submodules_are_inlined():
    [graph] = graphs(trace(torchvision.models.resnet18().eval(), torch.zeros(1, 3, 64, 64)))
    read = {index for node in graph["nodes"] for port in node["inputs"] for index in port["value"]}
    assert (len(graph["nodes"]), sum("initializer" in graph["values"][index] for index in read)) == (69, 102)
    assert "layer1.0.bn1.running_mean" in weights(graph)


def test_bodies_lists_and_enumerations_are_kept():
    main, *bodies = graphs(script(Looping()))
    nodes = {node["type"]["name"]: node for node in main["nodes"]}
    assert len(bodies) == 3
    assert nodes["aten::cat"]["inputs"][0]["value"][0] in nodes["prim::Loop"]["outputs"][0]["value"]
    assert {each["name"]: each["value"] for each in nodes["aten::to"]["attributes"]}["dtype"] == "float16"
    assert len(main["outputs"]) == 2


def test_a_frozen_module_in_bfloat16_has_its_weights():
    [graph] = graphs(freeze(trace(convolutional().bfloat16(), torch.zeros(1, 64, 2, 2).bfloat16())))
    assert {"dataType": "bfloat16", "shape": {"dimensions": [64, 64, 3, 3]}} in weights(graph).values()
