"""Writes the table of PyTorch operator schemas that opscope embeds.

Run it with the newest torch and torchvision. Name the interpreters of older
torch installations, newest first, to keep overloads that PyTorch has dropped
since but that saved files still use:

    python scripts/generate_torch_tables.py env-2.8/bin/python env-1.13/bin/python
"""

import argparse
import importlib
import subprocess
import sys
from pathlib import Path

TABLE = Path(__file__).parent.parent / "crates/ops/src/torch/schemas.txt"

NAMESPACES = {
    "_c10d_functional",
    "_quantized",
    "aten",
    "prepacked",
    "prim",
    "prims",
    "profiler",
    "quantized",
    "quantized_decomposed",
    "torchvision",
}

# Prints the overloads of each name in the order in which TorchScript tries them.
LIST_SCHEMAS = """
import contextlib, torch
with contextlib.suppress(ImportError):
    import torchvision
with contextlib.suppress(ImportError):
    import torch.ao.quantization.fx._decomposed
for name in sorted({schema.name for schema in torch._C._jit_get_all_schemas()}):
    for schema in torch._C._jit_get_schemas_for_operator(name):
        print(schema)
"""

# Operators that users know under another name.
PUBLIC_NAMES = {
    "_convolution": "torch.nn.functional.conv2d",
    "_log_softmax": "torch.nn.functional.log_softmax",
    "_native_batch_norm_legit_no_training": "torch.nn.functional.batch_norm",
    "_softmax": "torch.nn.functional.softmax",
    "_to_copy": "torch.Tensor.to",
    "constant_pad_nd": "torch.nn.functional.pad",
    "convolution": "torch.nn.functional.conv2d",
    "cross_entropy_loss": "torch.nn.functional.cross_entropy",
    "grid_sampler": "torch.nn.functional.grid_sample",
    "gru": "torch.nn.GRU",
    "lstm": "torch.nn.LSTM",
    "max_pool2d_with_indices": "torch.nn.functional.max_pool2d",
    "native_batch_norm": "torch.nn.functional.batch_norm",
    "native_group_norm": "torch.nn.functional.group_norm",
    "native_layer_norm": "torch.nn.functional.layer_norm",
    "rnn_relu": "torch.nn.RNN",
    "rnn_tanh": "torch.nn.RNN",
    "sym_size": "torch.Tensor.size",
}


def has_docstring(path: str) -> bool:
    package, *parts = path.split(".")
    found: object = importlib.import_module(package)
    for part in parts:
        found = getattr(found, part, None)
    return callable(found) and bool(found.__doc__)


def documented_function(operator: str) -> str:
    """The public Python function that stands for an operator, or nothing."""
    namespace, name = operator.split("::")
    if namespace == "aten" and name in PUBLIC_NAMES:
        return PUBLIC_NAMES[name]
    if namespace == "aten" and name.startswith("upsample_"):
        return "torch.nn.functional.interpolate"
    if name.startswith("_") or name.endswith(("_copy", "_with_indices")):
        return ""
    homes = {
        "aten": ["torch.nn.functional", "torch", "torch.Tensor"],
        "torchvision": ["torchvision.ops"],
    }.get(namespace, [])
    module, _, rest = name.partition("_")
    if module in ("linalg", "fft", "special"):
        homes, name = [f"torch.{module}"], rest
    paths = (f"{home}.{name}" for home in homes)
    return next(filter(has_docstring, paths), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("older", nargs="*", help="interpreters with an older torch")
    overloads: dict[str, dict[str, str]] = {}
    for python in [sys.executable, *parser.parse_args().older]:
        listed = subprocess.check_output([python, "-c", LIST_SCHEMAS], text=True)
        for schema in listed.splitlines():
            name, _, overload = schema.partition("(")[0].partition(".")
            if name.partition("::")[0] in NAMESPACES:
                overloads.setdefault(name, {}).setdefault(overload, schema)
    lines = []
    for name in sorted(overloads):
        lines.append(f"# {name} {documented_function(name)}".rstrip())
        lines.extend(overloads[name].values())
    TABLE.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
