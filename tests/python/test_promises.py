"""What programs may rely on: flags, JSON keys and Rust exports, against the lists in tests/surface.

A release may add lines to those lists, and never change or remove one. UPDATE_SURFACE=1 adds the new ones.
"""

import html
import json
import re
import subprocess

import numpy as np
from surface import ROOT, assert_surface

# The keys of these objects are a model's own words.
MAPS = {"ops", "ops_total", "opsets", "attributes", "attrs", "metadata", "weights_by_dtype", "largest"}
# Others come and go with the compiler.
AUTOMATIC_TRAITS = {"Send", "Sync"}


def test_commands_and_flags(opscope):
    overview = opscope("--help").stdout
    commands = re.findall(r"^  ([a-z]+)  ", overview.split("Commands:")[1].split("\n\n")[0], re.MULTILINE)
    lines = set()
    for command in set(commands) - {"help"}:
        text = opscope(command, "--help").stdout.split("Examples:")[0]
        for entry in re.split(r"\n(?=  (?:-\w, --|    --|[<\[]))", text)[1:]:
            name = entry.strip().split("  ")[0].split("\n")[0]
            choices = re.search(r"\[possible values: (.*?)\]", " ".join(entry.split()))
            lines.add(f"{command} {name}")
            lines.update(f"{command} {name} = {choice}" for choice in (choices[1].split(", ") if choices else []))
    assert_surface("commands", lines)


def paths(value, path):
    """Where in a document there is what kind of value."""
    if isinstance(value, dict):
        is_map = path.rpartition(".")[2] in MAPS
        for key, member in value.items():
            if not is_map:
                yield from paths(member, f"{path}.{key}")
            elif path.endswith("weights_by_dtype"):
                yield from paths(member, f"{path}.*")
    elif isinstance(value, list):
        for member in value:
            yield from paths(member, f"{path}[]")
    kinds = {dict: "object", list: "list", str: "string", bool: "boolean", int: "number", float: "number"}
    yield f"{path}: {kinds.get(type(value), 'null')}"


def test_json_keys(opscope, fixtures, tmp_path):
    names = ["resnet-functions-legacy-opset17", "resnet-qdq-int8", "nested-loop-if-scan", "t5-tiny-legacy-opset17"]
    models = resnet, quantized, loop, t5 = [fixtures / f"onnx/{name}.onnx" for name in names]
    broken = "<ir_version: 8, opset_import: ['': 17, 'mine': 1]> g (float[N] x) => (y) {a = mine.Warp(x) y = Add(a, b)}"
    (tmp_path / "broken.onnxtxt").write_text(broken.replace("'", '"'))
    models.append(tmp_path / "broken.onnxtxt")
    runs = [("check", ["check", models[-1], "--json"], 1), ("diff", ["diff", resnet, quantized, "--json"], 1)]
    runs += [("edit", ["edit", resnet, "--rename=fc.weight=first", "-o", tmp_path / "edited.onnx", "--json"], 0)]
    np.savez(run := tmp_path / "run.npz", x=[np.nan, np.inf, 1.0], y=[1.0])
    np.savez(other := tmp_path / "other.npz", x=[np.nan, np.inf, 2.0], y=[1.0])
    (small := tmp_path / "small.onnxtxt").write_text(
        '<ir_version: 9, opset_import: ["" : 18]> g (float[3] x) => (float[1] y) { y = ReduceMin(x) }'
    )
    runs += [("diff --model", ["diff", run, other, "--model", small, "--json"], 1)]
    runs += [("info --data", ["info", resnet, "--color-by", "macs", "--json"], 0)]
    runs += [("info --values", ["info", small, "--values", run, "--json"], 0)]
    runs += [("extract", ["extract", loop, "--tap", "*", "-o", tmp_path / "part.onnx", "--json"], 0)]
    runs += [("schema", ["schema", "aten::add.out", "--json"], 0), ("weights", ["weights", resnet, "--json"], 0)]
    runs += [
        ("weights", ["weights", quantized, "--json"], 0),
        ("show", ["show", quantized, "fc.weight_quantized", "--json"], 0),
    ]
    for model in models:
        runs += [("info", ["info", model, "--json"], 0), ("info --nodes", ["info", model, "--nodes", "--json"], 0)]
        runs += [(kind, ["export", model, "--format", kind, "-o", "-"], 0) for kind in ("json", "layout")]
    runs += [("info", ["info", fixtures / "torchscript/early-exit-scripted-torch28.pt", "--json"], 0)]
    runs += [("layout", ["export", fixtures / "zoo/gemma3.onnx.gz", "--format", "layout", "-o", "-"], 0)]
    runs += [("info", ["info", fixtures / "pt2/roles.pt2", "--json"], 0)]
    (config := tmp_path / "config.json").write_text('{"model_type": "llama"}')
    runs += [("info", ["info", config, "--json", *sizes], 0) for sizes in ([], ["--dim=batch=1", "--dim=sequence=2"])]
    runs += [("info", ["info", fixtures / "described/mixtral.json", "--json"], 0)]
    blocks = fixtures / "gguf/types.gguf"
    runs += [("show", ["show", blocks, key, "--json"], 0) for key in ("general.architecture", "long", "shares")]
    runs += [("json", ["export", blocks, "--format", "json", "-o", "-"], 0)]
    for model in resnet, t5:
        first = json.loads(opscope("info", model, "--nodes", "--json").stdout)["nodes"][-3]
        runs += [("show", ["show", model, name, "--json"], 0) for name in (first["name"], first["outputs"][0]["name"])]
    (tmp_path / "config.json").write_text(
        '{"model_type": "llama", "num_hidden_layers": 1, "max_position_embeddings": 9}'
    )
    sizes, device = ["--dim=batch=1", "--dim=sequence=8"], ["--memory=9GB", "--flops=1T", "--bandwidth=1TB"]
    for flags, status in ([], 0), (device, 2), (sizes + device, 0):
        runs += [("fit", ["fit", tmp_path / "config.json", "--json", *flags], status)]
    documents = [(title, opscope(*args, status=status).stdout) for title, args, status in runs]
    opscope("lower", resnet, "-o", tmp_path / "program")
    documents.append(("lower", (tmp_path / "program/graph.json").read_text()))
    assert_surface("json", {line for title, text in documents for line in paths(json.loads(text), title)})


def plain(markup):
    text = " ".join(html.unescape(re.sub(r"<.*?>", "", markup.replace("<div", " <div"))).split())
    return text.replace("( ", "(").replace(", )", ")")


def declarations(page):
    """An item's declaration with its methods and the traits that it implements, as rustdoc prints them."""
    own, _, automatic = page.split('id="blanket-implementations"')[0].partition('id="synthetic-implementations"')
    methods, _, traits = own.partition('id="trait-implementations"')

    def headers(section, level):
        return [plain(markup) for markup in re.findall(rf'<h{level} class="code-header">(.*?)</h', section, re.DOTALL)]

    declaration = plain(re.search(r'<pre class="rust item-decl">(.*?)</pre>', own, re.DOTALL)[1])
    yield re.sub(r"(enum \w+) \{.*", r"\1", declaration)
    yield from headers(methods, 4) + headers(traits, 3)
    yield from (header for header in headers(methods, 3) if not header.startswith("impl"))
    yield from (header for header in headers(automatic, 3) if AUTOMATIC_TRAITS & set(header.split()))


def test_rust_exports():
    subprocess.run(["cargo", "doc", "--quiet", "--locked", "--no-deps", "--workspace", "--lib"], cwd=ROOT, check=True)
    metadata = subprocess.run(["cargo", "metadata", "--no-deps", "-q"], cwd=ROOT, capture_output=True, check=True)
    folder = ROOT / json.loads(metadata.stdout)["target_directory"] / "doc/opscope"
    lines = set()
    for link, name in re.findall(r'<li><a href="([\w./]+)">([\w:]+)</a>', (folder / "all.html").read_text()):
        lines.update(f"{name}: {line}" for line in declarations((folder / link).read_text("utf-8")))
    assert_surface("rust", {line for line in lines if "StructuralPartialEq" not in line})
