"""What PyTorch's hooks and profiler record, laid over a live module."""

import json
import warnings

import numpy as np
import pytest
import torch
from live_modules import trace
from small_networks import Cnn, Transformer, build
from torch import nn

import opscope

pytestmark = pytest.mark.filterwarnings("ignore", "error::opscope.Warning")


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
