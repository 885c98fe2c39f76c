"""Runs the README's commands. `full/test_installs.py` runs those that build a release, in a fresh clone."""

import os
import shlex
import shutil
import subprocess

import readme


def test_the_first_command_draws_the_example(tmp_path):
    # Only the profile and the output's folder differ, as a release takes minutes to build.
    words = [word for word in shlex.split(readme.lines("sh")[0]) if word != "--release"]
    picture = tmp_path / words.pop()
    subprocess.run([*words, picture], cwd=readme.ROOT, check=True)
    assert picture.read_text() == (readme.ROOT / "docs/gallery/llama.svg").read_text()


def test_the_commands_at_a_glance(opscope, fixtures, tmp_path):
    shutil.copy(fixtures / "lower/every-kind.onnx", tmp_path / "model.onnx")
    shutil.copy(fixtures / "onnx/resnet-qdq-int8.onnx", tmp_path / "quantized.onnx")
    shutil.copy(fixtures / "pt2/tied-torch216.pt2", tmp_path / "model.pt2")
    options = {"cwd": tmp_path, "text": True, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    options["env"] = os.environ | {"PATH": str(opscope.path.parent), "BROWSER": "true"}
    view, *others = (shlex.split(line, comments=True) for line in readme.lines("sh", "opscope "))
    with subprocess.Popen(view, **options) as server:
        try:
            assert "http://" in server.stdout.readline()
        finally:
            server.terminate()
    for command in others:
        done = subprocess.run(command, check=False, **options)
        assert done.returncode == int(command[1] == "diff"), done.stdout
    assert {"model.svg", "all.svg", "program"} <= {path.name for path in tmp_path.iterdir()}
