"""Writes the tables of Core ML that opscope embeds, from the installed coremltools.

Fields are separated by tabs.

messages.tsv: a message or an enum that a neural network's layer can hold. A message's fields are `number:name:type`,
then `:` and the name of its oneof if it is in one. A type in brackets is repeated. An enum's members are `number:name`.
operands.tsv: an operation of ML programs and its operands, which are what may be computed or learned. Its other
parameters are settings. `*` marks an operand that takes any number of values.
"""

from pathlib import Path
from typing import Any

from coremltools.converters.mil.mil.input_type import InternalInputType, TupleInputType
from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry
from coremltools.proto import Model_pb2, NeuralNetwork_pb2

CRATES = Path(__file__).parent.parent / "crates"
SCALARS = {1: "double", 2: "float", 3: "int", 4: "int", 5: "int", 8: "bool", 9: "string", 13: "int"}
# The reader has code for these.
OPAQUE = {"NeuralNetwork", "WeightParams", "BorderAmounts"}
LEARNED = ("weight", "bias", "gamma", "mean", "variance", "peephole", "input_bias")
LEARNED_BY_SOME = {
    "batch_norm": {"beta"},
    "instance_norm": {"beta"},
    "layer_norm": {"beta"},
    "prelu": {"alpha"},
    "softplus_parametric": {"alpha", "beta"},
    "quantize": {"scale", "zero_point"},
    "dequantize": {"scale", "zero_point"},
}
LISTS_OF_SETTINGS = {"begins", "ends", "end_masks"}
# Files have it, though the builder does not.
OPERATIONS = {"write_state": ["input", "data"]}


def spell(field: Any, rows: dict[str, list[str]]) -> str:
    named = field.message_type or field.enum_type
    name = named.full_name.removeprefix("CoreML.Specification.") if named else SCALARS[field.type]
    if named and name not in rows and name not in OPAQUE:
        rows[name] = []
        if field.enum_type:
            rows[name] = [f"{member.number}:{member.name}" for member in named.values]
        else:
            rows[name] = [spell(inner, rows) for inner in named.fields]
    oneof = f":{field.containing_oneof.name}" if field.containing_oneof else ""
    return f"{field.number}:{field.name}:{f'[{name}]' if field.is_repeated else name}{oneof}"


def messages() -> dict[str, list[str]]:
    rows: dict[str, list[str]] = {}
    layers = NeuralNetwork_pb2.NeuralNetworkLayer.DESCRIPTOR.oneofs_by_name["layer"].fields
    rows["NeuralNetworkLayer"] = [spell(field, rows).removesuffix(":layer") for field in layers]
    rows["Model"] = [f"{kind.number}:{kind.name}" for kind in Model_pb2.Model.DESCRIPTOR.oneofs_by_name["Type"].fields]
    return rows


def operands() -> dict[str, list[str]]:
    rows = dict(OPERATIONS)
    for name, versions in SSAOpRegistry.core_ops.items():
        if name.startswith(("_", "const")):
            continue
        ports: dict[str, None] = {}
        for version in reversed(versions.values()):
            for port, kind in version.input_spec.input_types.items():
                is_learned = port.startswith(LEARNED) and not name.startswith("random")
                is_operand = not kind.const or is_learned or port in LEARNED_BY_SOME.get(name, ())
                if is_operand and not isinstance(kind, InternalInputType) and port not in LISTS_OF_SETTINGS:
                    ports[port + "*" * isinstance(kind, TupleInputType)] = None
        rows[name] = sorted(ports, key=lambda port: port.endswith("*"))
    return rows


def write(path: str, rows: dict[str, list[str]]) -> None:
    (CRATES / path).write_text("".join("\t".join([name, *rows[name]]) + "\n" for name in sorted(rows)))


if __name__ == "__main__":
    write("formats/src/coreml/messages.tsv", messages())
    write("ops/src/coreml/operands.tsv", operands())
