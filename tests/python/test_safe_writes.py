"""A full disk, a read-only folder or a kill leaves the old output as it was, and nothing beside it."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from strain import capped

NOBODY = 65534
FORMATS = ["svg", "png", "pdf", "html", "dot", "netron", "hidet", "json", "layout", "onnx"]
WRITERS = {name: f"export MODEL --format {name} -o out/result" for name in FORMATS} | {
    "weight files": "export EXTERNAL -o out/result.onnx",
    "extract": "extract EXTERNAL --outputs v2 -o out/result.onnx",
    "npy": "weights MODEL w0 -o out/result.npy",
    "npz": "weights MODEL -o out/result.npz",
    "diff": "diff MODEL MODEL -o out/result.svg",
    "lower": "lower MODEL -o out",
}


def network(layers, width):
    """The model's file is larger than its weight file, so that there may be room for one and not the other."""
    weights = [numpy_helper.from_array(np.full((width, width), i + layers, "f"), f"w{i}") for i in range(layers)]
    nodes = [helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"v{i + 1}"], doc_string="." * 999) for i in range(layers)]
    ends = [[helper.make_tensor_value_info(f"v{i}", onnx.TensorProto.FLOAT, [1, width])] for i in (0, layers)]
    return helper.make_model(helper.make_graph(nodes, "g", *ends, weights))


def save(folder, layers, width=4):
    folder.mkdir()
    onnx.save(network(layers, width), folder / "MODEL", "protobuf")
    external = {"save_as_external_data": True, "location": "result.onnx.data", "size_threshold": 0}
    onnx.save(network(layers, width), str(folder / "EXTERNAL"), "protobuf", **external)


def command(writer, version):
    return [f"{version}/{word}" if word.isupper() else word for word in WRITERS[writer].split()]


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def fill_disk(room):
    def prepare():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    return {"preexec_fn": prepare}


def kill_after(room):
    """The system ends the program in the middle of a write, with no chance to clean up."""
    return capped(resource.RLIMIT_FSIZE, room) | {"status": -signal.SIGXFSZ}


@pytest.fixture(scope="module")
def public(opscope):
    """A folder that every user can enter, with the program and two versions of a model."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        shutil.copy(opscope, folder / "opscope")
        save(folder / "old", layers=3)
        save(folder / "new", layers=4, width=5)
        for path in folder.rglob("*"):
            path.chmod(0o755)
        yield folder


@pytest.fixture
def out(public):
    (folder := public / "out").mkdir()
    yield folder
    folder.chmod(0o755)
    shutil.rmtree(folder)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_write_that_cannot_finish_leaves_the_old_output(opscope, public, out, writer):
    opscope(*command(writer, "old"), cwd=public)
    old, update = contents(out), command(writer, "new")
    # The first runs out in the first file, and the second in the largest.
    for room in 10, max(map(len, old.values())) - 1:
        assert "cannot write" in opscope(*update, cwd=public, status=2, **fill_disk(room)).stderr
        assert contents(out) == old
        opscope(*update, cwd=public, **kill_after(room))
        assert contents(out) == old if sys.platform == "linux" else contents(out).items() >= old.items()

    for path in out.iterdir():
        path.chmod(0o666)
    out.chmod(0o555)
    user = NOBODY if os.geteuid() == 0 else None
    refused = subprocess.run(["./opscope", *update], cwd=public, user=user, capture_output=True, text=True, check=False)
    assert (refused.returncode, contents(out)) == (2, old)
    assert "Permission denied" in refused.stderr

    out.chmod(0o755)
    opscope(*update, cwd=public)
    assert contents(out) != old


@pytest.mark.parametrize("job", ["lower MODEL -o out/deep/program", "export EXTERNAL -o out/copy.onnx"])
def test_a_first_write_that_cannot_finish_leaves_nothing(opscope, public, out, job):
    arguments = [f"new/{word}" if word.isupper() else word for word in job.split()]
    opscope(*arguments, cwd=public, status=2, **fill_disk(1000))
    assert contents(out) == {}
    if sys.platform == "linux":
        opscope(*arguments, cwd=public, **kill_after(1000))
        assert contents(out) == {}


def test_a_program_may_have_more_weights_than_files_can_be_open(opscope, tmp_path):
    onnx.save(network(1100, 1), model := tmp_path / "long.onnx")
    opscope("lower", model, "-o", tmp_path / "program", **capped(resource.RLIMIT_NOFILE, 1024))
    assert len(list((tmp_path / "program").iterdir())) == 1102


@pytest.mark.skipif(sys.platform != "linux", reason="it watches for the first hidden file")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("is_new", [False, True])
def test_stopping_lower_leaves_one_whole_program_and_no_litter(opscope, tmp_path, stop, is_new):
    onnx.save(network(3, 1), old := tmp_path / "old.onnx")
    onnx.save(network(2000, 1), new := tmp_path / "new.onnx")
    (out := tmp_path / "out").mkdir()
    if not is_new:
        opscope("lower", old, "-o", out / "program")
    before, waiting = contents(out), out if is_new else out / "program"
    as_at_a_terminal = {"preexec_fn": lambda: signal.signal(stop, signal.SIG_DFL)}
    job = subprocess.Popen([opscope, "lower", new, "-o", out / "program"], **as_at_a_terminal)
    while job.poll() is None and not any(name.startswith(".opscope-") for name in os.listdir(waiting)):
        pass
    job.send_signal(stop)
    status, after = job.wait(), contents(out)
    opscope("lower", new, "-o", out / "program")
    assert (status, after) in [(-stop, before), (-stop, contents(out)), (0, contents(out))]
