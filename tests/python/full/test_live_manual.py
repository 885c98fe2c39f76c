"""Runs the examples of the pages on PyTorch and on switching."""

import re
import subprocess
from pathlib import Path

import pytest
import torch
from live_modules import convolutional, trace

DOCS = Path(__file__).parents[3] / "docs"

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "error::opscope.Warning")


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_live_models(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    in_memory, _ = (DOCS / "formats/pytorch.md").read_text().split("## torch.export archives")
    exec("".join(re.findall(r"```python\n(.*?)```", in_memory, re.DOTALL)), {})
    macs, huge, changes = capsys.readouterr().out.splitlines()
    assert int(macs) == 8 * 1_814_073_344
    assert "632,045,800 parameters" in huge
    assert "fc.weight" in changes
    assert "BasicBlock" in (tmp_path / "resnet.svg").read_text()


def test_switching(opscope, tmp_path, monkeypatch):
    pytest.importorskip("hidet")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "opscope").symlink_to(opscope)
    module, image = convolutional(), torch.zeros(1, 64, 4, 4)
    torch.onnx.export(module, (image,), "model.onnx", external_data=False)
    (script_module := trace(module, image)).save("model.pt")
    # AutoHOOT is in no registry.
    runnable = [example for example in examples("switching.md", "python") if "autohoot" not in example]
    exec("".join(runnable), {"script_module": script_module})
    subprocess.run(["bash", "-ec", "PATH=.:$PATH\n" + "".join(examples("switching.md", "sh"))], check=True)
    written = {"model.png", "graph.netron", "graph.svg", "model.netron", "dfg.svg", "weights", "program", "loss.dot"}
    assert written <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.filterwarnings("ignore::UserWarning", "error::opscope.Warning")
def test_how_to(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("".join(example for example in examples("how-to.md", "python") if "import torch" in example), {})
    printed = capsys.readouterr().out
    assert "They first differ in norm2, " in printed and "first seen here" in (tmp_path / "where.svg").read_text()
    assert len(re.findall(r"\d% of the time", printed)) == 5 and "on the CPU" in (tmp_path / "resnet.svg").read_text()
