"""Reports that cover one entry of a file name the others."""

import json

import pytest
from torch_files import write_script

METHODS = """
    class Net(Module):
      def forward(self: __torch__.Net, x: Tensor) -> Tensor:
        return torch.relu(x)
      def encode(self: __torch__.Net, x: Tensor) -> Tensor:
        return torch.tanh(x)
"""


@pytest.fixture(params=["tflite", "torchscript"])
def entries(request, fixtures, tmp_path):
    """A model, and the entry that is not the usual one."""
    if request.param == "tflite":
        return fixtures / "tflite/signatures.tflite", "score"
    return write_script(tmp_path / "net.pt", METHODS), "encode"


@pytest.mark.parametrize("command", ["check", "weights", "diff"])
def test_a_command_names_the_entries_that_it_leaves_out(opscope, entries, command):
    model, other = entries
    arguments = [command, model, model] if command == "diff" else [command, model]
    done = opscope(*arguments)
    assert (done.stdout + done.stderr).count(f"and not '{other}'; choose one with --entry") == 1
    report = json.loads(opscope(*arguments, "--json").stdout)
    assert f"not '{other}'" in str(report["findings" if command == "check" else "warnings"])
    done = opscope(*arguments, "--entry", opscope.info(model)["entry"])
    assert "examined" not in done.stdout + done.stderr
