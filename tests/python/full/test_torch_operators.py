"""Shape rules against PyTorch itself: every operator call that its own test samples make becomes one node."""

import contextlib
import itertools
import json
import warnings
import zipfile
from collections import Counter

import torch
from shape_checks import inferred_values, verdict
from torch._export.serde import serialize
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode

SAMPLES = 24

COMMON = [
    "add",
    "addmm",
    "arange",
    "avg_pool2d",
    "batch_norm",
    "bmm",
    "cat",
    "chunk",
    "conv2d",
    "conv_transpose2d",
    "convolution",
    "div",
    "einsum",
    "embedding",
    "expand",
    "flatten",
    "gather",
    "index",
    "layer_norm",
    "linear",
    "matmul",
    "max",
    "max_pool2d",
    "mean",
    "pad",
    "permute",
    "repeat",
    "reshape",
    "select",
    "slice",
    "softmax",
    "scaled_dot_product_attention",
    "split",
    "squeeze",
    "stack",
    "stft",
    "sum",
    "topk",
    "transpose",
    "unfold",
    "upsample_bilinear2d",
    "view",
    "where",
]

ENUMERATIONS = {
    torch.dtype: ("as_scalar_type", serialize._TORCH_TO_SERIALIZE_DTYPE),
    torch.layout: ("as_layout", serialize._TORCH_TO_SERIALIZE_LAYOUT),
    torch.memory_format: ("as_memory_format", serialize._TORCH_TO_SERIALIZE_MEMORY_FORMAT),
}
PLAIN = {bool: "as_bool", int: "as_int", str: "as_string", type(None): "as_none"}


class Recorder(TorchDispatchMode):
    """Writes an exported graph whose inputs have types and whose results have none."""

    def __init__(self):
        super().__init__()
        self.nodes, self.inputs, self.results, self.seen = [], {}, {}, set()

    def argument(self, value):
        if isinstance(value, torch.Tensor):
            name = f"{value.dtype}{list(value.shape)}"
            dtype = serialize._TORCH_TO_SERIALIZE_DTYPE[value.dtype]
            self.inputs[name] = {"dtype": dtype, "sizes": [{"as_int": size} for size in value.shape]}
            return {"as_tensor": {"name": name}}
        if isinstance(value, list | tuple):
            return {"as_list": [self.argument(item) for item in value]}
        if type(value) in ENUMERATIONS:
            kind, codes = ENUMERATIONS[type(value)]
            return {kind: codes[value]}
        if isinstance(value, torch.device):
            return {"as_device": {"type": value.type}}
        return {"as_float": str(value)} if isinstance(value, float) else {PLAIN[type(value)]: value}

    def result(self, value, call):
        if isinstance(value, list):
            return {"as_tensors": [self.result(item, call) for item in value]}
        if not isinstance(value, torch.Tensor):
            return {"as_none": True}
        name = f"result{len(self.results)}"
        self.results[name] = (call, str(value.dtype).removeprefix("torch."), list(value.shape))
        return {"as_tensor": {"name": name}}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        named = dict(zip((argument.name for argument in operator._schema.arguments), args, strict=False)) | kwargs
        try:
            inputs = [{"name": name, "arg": self.argument(value)} for name, value in named.items()]
        except KeyError:
            inputs = None
        result = operator(*args, **kwargs)
        call = (str(operator), json.dumps(inputs))
        if inputs is not None and call not in self.seen and not operator._schema.is_mutable:
            self.seen.add(call)
            outputs = [self.result(item, call) for item in (result if isinstance(result, tuple) else [result])]
            self.nodes.append({"target": f"torch.ops.{operator}", "inputs": inputs, "outputs": outputs})
        return result

    def save(self, path):
        inputs = [{"as_tensor": {"name": name}} for name in self.inputs]
        graph = {"inputs": inputs, "outputs": [], "nodes": self.nodes, "tensor_values": self.inputs}
        module = {"graph": graph, "signature": {"input_specs": [], "output_specs": []}}
        program = {"graph_module": module, "schema_version": {"major": 8, "minor": 0}}
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive_format", "pt2")
            archive.writestr("models/model.json", json.dumps(program))


def record_samples():
    recorder = Recorder()
    for info, dtype in itertools.product(op_db, [torch.float32, torch.int32]):
        if not info.supports_dtype(dtype, "cpu") or info.name.startswith(
            ("sparse", "to_sparse", "linalg.", "special.")
        ):
            continue
        for sample in itertools.islice(info.sample_inputs("cpu", dtype), SAMPLES if dtype.is_floating_point else 4):
            # Inference mode keeps composite operators such as `linear` whole. Some samples need a GPU.
            for whole in (True, False):
                with contextlib.suppress(AssertionError, RuntimeError), torch.inference_mode(whole), recorder:
                    info(sample.input, *sample.args, **sample.kwargs)
    return recorder


def test_no_rule_contradicts_torch(opscope, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        recorder = record_samples()
    recorder.save(tmp_path / "samples.pt2")
    values = inferred_values(opscope, tmp_path / "samples.pt2")
    verdicts, wrong = Counter(), {}
    for name, ((operator, arguments), dtype, shape) in recorder.results.items():
        found = verdict(values[name], dtype, shape, {})
        # The element type of an integer einsum depends on how torch arranges the sums, so only "unknown" is right.
        is_undecidable = operator.startswith("aten.einsum") and dtype.startswith("int")
        verdicts[operator.split(".")[1], found] += not is_undecidable
        if found == "wrong":
            wrong.setdefault(operator, f"{arguments} gives {dtype}{shape}, not {values[name]}")
    assert wrong == {}
    assert opscope.info(tmp_path / "samples.pt2")["warnings"] == []
    assert [name for name in COMMON if verdicts[name, "exact"] <= 3 * verdicts[name, "unknown"]] == []
