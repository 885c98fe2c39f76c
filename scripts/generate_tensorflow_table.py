"""Writes the table of TensorFlow's operators that opscope embeds, from the installed tensorflow.

A row has an operator's name, its inputs, its outputs and the defaults of its attributes, separated by tabs.
An argument is `name:type`, then `:` and the attribute that counts it if it is a list. A type is the code of a DataType
or an attribute's name, in brackets if that lists types. A default is `name=`, a letter for its type, and its value.

Only the operators that a rule names have their inputs and defaults. Of the others, only the outputs matter.
"""

import re
from pathlib import Path

from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session as session

FOLDER = Path(__file__).parent.parent / "crates/ops/src/tensorflow"
# The families that belong to training, input pipelines and devices.
LEFT_OUT = re.compile("^_|TPU|Dataset|Mkl|Xla|Nccl|Collective|Apply|Grad|Summary|Debug|Accumulat|SparseCore|Stats")


def argument(arg: op_def_pb2.OpDef.ArgDef) -> str:
    kind = f"[{arg.type_list_attr}]" if arg.type_list_attr else arg.type_attr or str(arg.type)
    return ":".join(filter(None, [arg.name, kind, arg.number_attr]))


def default(attr: op_def_pb2.OpDef.AttrDef) -> str | None:
    value = attr.default_value
    texts = {
        "int": f"i{value.i}",
        "bool": f"b{value.b:d}",
        "float": f"f{value.f:.7g}",
        "type": f"t{value.type}",
        "string": "s" + value.s.decode(),
        "list(int)": "l" + ",".join(map(str, value.list.i)),
    }
    text = texts.get(attr.type, " ") if attr.HasField("default_value") else " "
    return None if re.search(r"\s", text) else f"{attr.name}={text}"


def row(op: op_def_pb2.OpDef, has_rule: bool) -> str:
    inputs = map(argument, op.input_arg if has_rule else [])
    defaults = (default(attr) for attr in op.attr if has_rule or attr.type == "type")
    fields = [[op.name], inputs, map(argument, op.output_arg), filter(None, defaults)]
    return "\t".join(" ".join(field) for field in fields).rstrip() + "\n"


def main() -> None:
    named = {name for path in FOLDER.glob("rules/*.rs") for name in re.findall(r'"(\w+)"', path.read_text())}
    ops = op_def_pb2.OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList())).op
    kept = [op for op in ops if op.name in named or not LEFT_OUT.search(op.name)]
    (FOLDER / "operators.tsv").write_text("".join(sorted(row(op, op.name in named) for op in kept)))
    print(f"Wrote {len(kept)} operators to {FOLDER}.")


if __name__ == "__main__":
    main()
