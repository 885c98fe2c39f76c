"""Shapes and costs of whole PyTorch models, against runs of them."""

import json
import zipfile
from collections import Counter, defaultdict

import pytest
import torch
import torchvision
import transformers
from shape_checks import inferred_values, verdict
from torch.jit._script import script
from torch.jit._serialization import load
from torch.jit._trace import trace

IMAGE = (2, 3, 64, 64)
TEXT = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}


class First(torch.nn.Module):
    """Gives only the first of a model's results."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return next(iter(self.model(x).values()))


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = torch.nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3), torch.nn.GRU(6, 5)

    def forward(self, x):
        return self.gru(self.lstm(x)[0])[0]


def vision(name, **options):
    return lambda: (torchvision.models.get_model(name, **options), torch.rand(IMAGE))


def text(config):
    return lambda: (First(transformers.AutoModel.from_config(config)), torch.randint(50, (2, 7)))


MODELS = {
    "resnet": vision("resnet18"),
    "shufflenet": vision("shufflenet_v2_x0_5"),
    "squeezenet": vision("squeezenet1_1"),
    "mobilenet": vision("mobilenet_v3_small"),
    "vit": lambda: (torchvision.models.VisionTransformer(64, 16, 2, 2, 16, 32), torch.rand(IMAGE)),
    "swin": lambda: (torchvision.models.SwinTransformer([4, 4], 8, [2, 2], [2, 2], [7, 7]), torch.rand(IMAGE)),
    "segmenter": lambda: (First(vision("lraspp_mobilenet_v3_large", weights_backbone=None)()[0]), torch.rand(IMAGE)),
    "recurrent": lambda: (Recurrent(), torch.rand(5, 2, 4)),
    "encoder": lambda: (torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), torch.rand(2, 5, 8)),
    "bert": text(transformers.BertConfig(**TEXT)),
    "gpt2": text(transformers.GPT2Config(**TEXT, use_cache=False)),
    "llama": text(transformers.LlamaConfig(**TEXT, num_key_value_heads=1, use_cache=False)),
}


def build(name):
    torch.manual_seed(0)
    model, example = MODELS[name]()
    return model.eval(), example


def shape_flags(opscope, path, examples):
    # A scripted forward also lists its optional arguments.
    names = [value["name"] for value in opscope.info(path)["inputs"]][: len(examples)]
    return [f"--input-shape={name}={','.join(map(str, x.shape))}" for name, x in zip(names, examples, strict=True)]


def judge(opscope, path, examples):
    """Runs a TorchScript file, and counts the verdicts on the tensors that its top-level operators make."""
    module = load(path)
    graph = module.inlined_graph.copy()
    nodes = [node for node in graph.nodes() if not node.kind().startswith("prim::")]
    tensors = [
        (node.kind(), value) for node in nodes for value in node.outputs() if value.type().kind() == "TensorType"
    ]
    for _, value in tensors:
        graph.registerOutput(value)
    graph.makeMultiOutputIntoTuple()
    with torch.no_grad():
        results = torch._C._jit_interpret_graph(graph, (module._c, *examples))[1:]
    inferred = defaultdict(list)
    report = opscope("info", path, "--nodes", "--json", *shape_flags(opscope, path, examples))
    assert report.stderr == ""
    for row in json.loads(report.stdout)["nodes"]:
        inferred[row["op"]] += row["outputs"]
    verdicts = Counter()
    for (kind, _), result in zip(tensors, results, strict=True):
        dtype = str(result.dtype).removeprefix("torch.").removeprefix("q")
        verdicts[verdict(inferred[kind].pop(0), dtype, result.shape, {})] += 1
    return verdicts


def without_stored_shapes(source, target):
    """Copies an exported program without the types of its main graph's results, and returns their names."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith("models/model.json"):
                program = json.loads(content)
                graph = program["graph_module"]["graph"]
                inputs = {value["as_tensor"]["name"] for value in graph["inputs"] if "as_tensor" in value}
                results = graph["tensor_values"].keys() - inputs
                graph["tensor_values"] = {name: graph["tensor_values"][name] for name in inputs}
                content = json.dumps(program)
            new.writestr(name, content)
    return results


@pytest.mark.parametrize("name", MODELS)
def test_traced_shapes_match_a_run(opscope, tmp_path, name):
    model, example = build(name)
    trace(model, example, check_trace=False).save(tmp_path / "model.pt")
    verdicts = judge(opscope, tmp_path / "model.pt", [example])
    assert verdicts["wrong"] == 0
    assert verdicts["exact"] >= 0.98 * verdicts.total()


@pytest.mark.parametrize("name", ["resnet", "shufflenet", "mobilenet", "vit", "swin", "recurrent", "encoder"])
def test_scripted_models_get_their_output_shape(opscope, tmp_path, name):
    model, example = build(name)
    script(model).save(tmp_path / "model.pt")
    info = opscope.info(tmp_path / "model.pt", *shape_flags(opscope, tmp_path / "model.pt", [example]))
    assert (info["outputs"][0]["shape"], info["warnings"]) == (list(model(example).shape), [])
    assert info["macs"] > 0


@pytest.mark.parametrize("name", MODELS)
def test_exported_shapes_match_a_run(opscope, tmp_path, name):
    model, example = build(name)
    free = torch.export.Dim.AUTO
    program = torch.export.export(
        model, (example,), dynamic_shapes=({0: free} | {1: free} if example.dim() == 2 else {0: free},)
    )
    torch.export.save(program, tmp_path / "model.pt2")
    results = without_stored_shapes(tmp_path / "model.pt2", tmp_path / "bare.pt2")
    info = opscope.info(tmp_path / "model.pt2")
    assert info["warnings"] == []
    sizes = dict(zip(info["inputs"][0]["shape"], example.shape, strict=True))
    run = torch.fx.Interpreter(program.graph_module, garbage_collect_values=False)
    run.run(*program._graph_module_flat_inputs((example,), {}))
    real = {node.name: value for node, value in run.env.items() if node.name in results and torch.is_tensor(value)}
    values = inferred_values(opscope, tmp_path / "bare.pt2")
    verdicts = Counter(verdict(values[n], str(x.dtype).removeprefix("torch."), x.shape, sizes) for n, x in real.items())
    assert verdicts["wrong"] == 0
    assert verdicts["exact"] >= 0.98 * verdicts.total()


def test_loops_and_branches_of_export_are_followed(opscope, tmp_path):
    from torch._higher_order_ops import map as map_rows
    from torch._higher_order_ops.scan import scan

    class Control(torch.nn.Module):
        def forward(self, x, w):
            rows = map_rows(lambda row, w: row @ w, x, w)
            _, states = scan(lambda h, row: (h @ w + row, h.clone()), torch.zeros(4), rows)
            return torch.cond(states.sum() > 0, lambda s: s @ w, lambda s: s + 1, (states,))

    with torch.no_grad():
        torch.export.save(
            torch.export.export(Control(), (torch.rand(3, 4), torch.rand(4, 4))), tmp_path / "control.pt2"
        )
    info = opscope.info(tmp_path / "control.pt2", "--input-shape", "x=5,4")
    assert (info["outputs"][0]["shape"], info["macs"], info["warnings"]) == ([5, 4], 3 * 5 * 16, [])


def test_resnet50_costs_the_same_in_every_format(opscope, tmp_path):
    model, image = torchvision.models.resnet50().eval(), torch.rand(1, 3, 224, 224)
    torch.onnx.export(model, (image,), tmp_path / "model.onnx", dynamo=False, input_names=["x"])
    trace(model, image, check_trace=False).save(tmp_path / "model.pt")
    torch.export.save(torch.export.export(model, (image,)), tmp_path / "model.pt2")
    infos = [
        opscope.info(tmp_path / f"model.{kind}", "--input-shape", "x=1,3,224,224") for kind in ("onnx", "pt", "pt2")
    ]
    assert [info["macs"] for info in infos] == [4_089_184_256] * 3
