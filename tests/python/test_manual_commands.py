"""Runs the `opscope` commands of the manual on stand-ins for the files that they name, and follows its links."""

import json
import os
import re
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import gguf
import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import quantize_dynamic
from web_server import Server, environment

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted(str(page.relative_to(ROOT)) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
# Their commands need what their own tests make.
TESTED_APART = ["README.md", "docs/how-to.md", "docs/switching.md", "docs/tour.md"]

FIXTURES = {
    "cnn.onnx": "lower/every-kind.onnx",
    "gpt2.onnx": "onnx/gpt2-noweights.onnx.gz",
    "bert.onnx": "onnx/bert-base-noweights.onnx.gz",
    "model.ort": "ort/nested-loop-if-scan.ort",
    "model.onnxtxt": "fuzz/chain.onnxtxt",
    "model.pt2": "pt2/lenet-dynamic-torch216.pt2",
    "resnet.pt": "torchscript/resnet-scripted-torch113.pt",
    "params.pkl": "checkpoint/tensors.pkl",
    "model.gguf model-Q4_K_M.gguf": "gguf/llama.gguf",
    "config.json": "described/llama.json",
    "original-folder SmolLM2-135M-Instruct": "conversions/llama",
    "bert-base-uncased": "conversions/bert",
    "model.keras before.keras after.keras": "keras/unet.keras",
    "model.h5": "keras/text-keras2.h5",
    "saved_model": "tensorflow/net",
    "frozen.pb": "tensorflow/frozen.pb",
    "model.tflite": "tflite/signatures.tflite",
    "float.tflite": "tflite/resnet-float32.tflite",
    "int8.tflite": "tflite/resnet-int8.tflite",
    "model.xml": "openvino/resnet.xml",
    "model.bin": "openvino/resnet.bin",
    "optimum_folder/openvino_model.xml": "openvino/decoder.xml",
    "optimum_folder/openvino_model.bin": "openvino/decoder.bin",
    "Model.mlpackage": "coreml/functions.mlpackage.zip",
    "model.mlir": "stablehlo/decoder-located.mlir",
    "hidet_graph.json": "netron/hidet_0.6.1_cnn.json",
}

MODEL = """
<ir_version: 9, opset_import: ["" : 18]>
g (float[1, 3, 8, 8] image) => (float[1, 32] scores) {
    ["/layer1/conv1/Conv"] a = Conv <kernel_shape = [3, 3]> (image, "layer1.conv1.weight")
    ["/pool/GlobalAveragePool"] b = GlobalAveragePool(a)
    ["/Flatten"] c = Flatten(b)
    ["/encoder/layer.3/Add"] d = Add(c, "encoder.layer.3.bias")
    ["/encoder/layer.3/Relu"] pooled = Relu(d)
    ["/fc/MatMul"] logits = MatMul(pooled, "fc.weight")
    ["/head/Softmax"] scores = Softmax(logits)
}"""
WEIGHTS = {"layer1.conv1.weight": (32, 3, 3, 3), "encoder.layer.3.bias": (32,), "fc.weight": (32, 32)}


def blocks(page, language=r"\w*"):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [code for own, code in found if re.fullmatch(language, own)]


def commands(page):
    return re.findall(r"^(?:\$ )?(opscope .*)", "".join(blocks(page, "sh|console|")), re.MULTILINE)


def save_onnx_with_its_runs(folder):
    model, random = onnx.parser.parse_model(MODEL), np.random.default_rng(0)
    for name, shape in WEIGHTS.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.random(shape, np.float32), name))
    for name in ["model.onnx", "old.onnx", "new.onnx", "exported/model.onnx"]:
        (folder / name).parent.mkdir(exist_ok=True)
        onnx.save(model, folder / name)
    quantize_dynamic(folder / "model.onnx", folder / "quantized.onnx", op_types_to_quantize=["MatMul"])
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    [scores] = session.run(None, {"image": random.random((1, 3, 8, 8), np.float32)})
    Path(session.end_profiling()).rename(folder / "profile.json")
    for name in ["run", "cpu", "gpu", "before", "after"]:
        np.savez(folder / name, scores=scores)


def save_gguf_with_a_tokenizer(path):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(["<s>", "a"])
    writer.add_chat_template("{{ messages }}")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


@pytest.fixture(scope="module")
def stand_ins(fixtures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    for names, fixture in FIXTURES.items():
        for path in map(folder.joinpath, names.split()):
            path.parent.mkdir(exist_ok=True)
            if fixture.endswith(".zip"):
                zipfile.ZipFile(fixtures / fixture).extractall(path)
            else:
                (shutil.copytree if (fixtures / fixture).is_dir() else shutil.copy)(fixtures / fixture, path)
    save_onnx_with_its_runs(folder)
    save_gguf_with_a_tokenizer(folder / "chat.gguf")
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "release").mkdir()
    (folder / "loss.expr").write_text(*blocks("docs/formats/text.md", "python"))
    (folder / "table.csv").write_text("module,energy\nencoder,3\n")
    (folder / "schemas.txt").write_text("aten::relu(Tensor self) -> Tensor\n")
    return folder


@pytest.fixture(scope="module")
def hub(stand_ins, fixtures):
    with Server() as server:
        onnx_model = (stand_ins / "model.onnx").read_bytes()
        for name, family in [("HuggingFaceTB/SmolLM2-135M-Instruct", "llama"), ("openai-community/gpt2", "gpt2")]:
            config = json.loads((fixtures / f"described/{family}.json").read_text()) | {"n_positions": 1024}
            server.add_repository(name, {"config.json": json.dumps(config).encode()})
        server.add_repository("Xenova/all-MiniLM-L6-v2", {"onnx/model.onnx": onnx_model})
        server.files["releases/model.onnx"] = onnx_model
        yield server


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page not in TESTED_APART])
def test_each_command_works(opscope, stand_ins, hub, tmp_path, page):
    folder = shutil.copytree(stand_ins, tmp_path / "work", symlinks=True)
    variables = {"PATH": f"{opscope.path.parent}:{os.environ['PATH']}", "BROWSER": "true", "HF_ENDPOINT": hub.url}
    options = {"cwd": folder, "env": environment(tmp_path / "home", **variables), "text": True}
    options |= {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    jobs = set(re.findall(r"^  (\w+)  ", opscope("--help").stdout, re.MULTILINE)) - {"view"}
    failures = []
    for line in commands(page):
        words = shlex.split(line, comments=True)
        if words[1] in jobs:
            # By another name, or the address would count as the hub's.
            script = line.replace("https://example.org", hub.url.replace("127.0.0.1", "localhost"))
            done = subprocess.run(["bash", "-o", "pipefail", "-c", script], check=False, **options)
            if done.returncode > (words[1] in ("diff", "fit")):
                failures.append(f"{line}\n{done.stdout[-400:]}")
        else:
            with subprocess.Popen(words, **options) as server:
                if not any("http://" in printed for printed in server.stdout):
                    failures.append(line)
                server.terminate()
    assert not failures, "\n".join(failures)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES)
def test_each_link_leads_somewhere(page):
    for target in re.findall(r'(?:\]\(|src=")(?!\w+:)([^)"\s]+)', prose(ROOT / page)):
        path, _, anchor = target.partition("#")
        file = (ROOT / page).parent / path if path else ROOT / page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(file), re.MULTILINE)
            anchors = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors + [f"{own}-1" for own in anchors if anchors.count(own) > 1], target
