"""Each way of installing, from the last commit into a clean folder, draws a model.

Most builds are unoptimised, and all share `target/installs`, so that the dependencies compile once.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
import readme

ROOT = Path(__file__).resolve().parents[3]
BUILDS = ROOT / "target/installs"
LARGEST_CRATE_BYTES = 10 << 20

DRAW = "import opscope; opscope.load('model.onnx').export('module.svg'); print(opscope.__file__)"


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"CARGO_TARGET_DIR": str(BUILDS), "MATURIN_PEP517_ARGS": "--profile dev"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def packages(folder):
    return json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1", cwd=folder))["packages"]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT, ".", cwd=folder)
    # Cargo would take the builds of an earlier commit at the same address for fresh.
    run("cargo", "clean", *(f"-p{package['name']}" for package in packages(folder)), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def dist(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--sdist", "--wheel", "--outdir", folder, cwd=clone)
    return folder


@pytest.fixture
def picture(opscope, fixtures, tmp_path):
    """What the program under test draws of the `model.onnx` that this puts in the test's folder."""
    shutil.copy(fixtures / "onnx/unet-legacy-opset13.onnx", tmp_path / "model.onnx")
    return opscope("export", tmp_path / "model.onnx", "-o", "-").stdout


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_pip_installs_the_module_and_the_command(source, clone, dist, picture, tmp_path):
    (wheel,), (sdist,) = dist.glob("*.whl"), dist.glob("*.tar.gz")
    requirement = {"wheel": wheel, "sdist": sdist, "git": f"git+{clone.as_uri()}"}[source]
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    run("env/bin/pip", "install", "--no-cache-dir", requirement, cwd=tmp_path)
    assert run("env/bin/python", "-c", DRAW, cwd=tmp_path).startswith(str(tmp_path / "env"))
    assert (tmp_path / "module.svg").read_text() == picture
    assert run("env/bin/opscope", "export", "model.onnx", "-o", "-", cwd=tmp_path) == picture


def test_cargo_installs_the_program(clone, picture, tmp_path):
    run("cargo", "install", "--debug", "--locked", "--root", ".", "--git", clone.as_uri(), "opscope", cwd=tmp_path)
    assert run("bin/opscope", "export", "model.onnx", "-o", "-", cwd=tmp_path) == picture


def test_the_readme_draws_and_installs_as_written(clone, picture, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    commands = [line for line in readme.lines("sh") if not line.startswith("opscope ")]
    commands += re.findall(r"`((?:pip|cargo) install .*?)`", (clone / "README.md").read_text())
    setup = [f"source {tmp_path}/env/bin/activate", f"export CARGO_INSTALL_ROOT={tmp_path}"]
    run("bash", "-ec", "\n".join(setup + commands), cwd=clone)
    assert (clone / "llama.svg").read_text() == (clone / "docs/gallery/llama.svg").read_text()
    for program in ("env/bin/opscope", "bin/opscope"):
        assert run(program, "export", "model.onnx", "-o", "-", cwd=tmp_path) == picture


def test_one_wheel_serves_every_python_with_its_types_and_licences(dist):
    (wheel,) = dist.glob("*-cp39-abi3-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        files = {Path(name).name: archive.read(name) for name in archive.namelist()}
    assert {"py.typed", "_native.pyi", "LICENSE", "NotoSans-OFL.txt"} <= files.keys()
    assert b"Requires-Dist" not in files["METADATA"]


def test_each_crate_packs_with_its_readme_and_licence(clone):
    published = [package for package in packages(clone) if package["publish"] != []]
    run("cargo", "package", "--locked", "--no-verify", *(f"-p{package['name']}" for package in published), cwd=clone)
    for package in published:
        crate = BUILDS / "package" / f"{package['name']}-{package['version']}.crate"
        assert crate.stat().st_size < LARGEST_CRATE_BYTES
        with tarfile.open(crate) as archive:
            for name in ("LICENSE", "README.md"):
                assert archive.extractfile(f"{crate.stem}/{name}").read() == (clone / name).read_bytes()
