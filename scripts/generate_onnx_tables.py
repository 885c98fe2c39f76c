"""Writes the table of ONNX operator schemas that opscope embeds, from the installed onnx and onnxruntime.

Each line has six fields, separated by tabs: domain, name, first opset, inputs, outputs and attributes.
A port ends in `?` if it is optional, `+` if it takes one or more values and `*` if it takes any number.
An attribute is `name:kind`, then `!` if it is required or `=` and its default.
A seventh field, `deprecated`, may follow. An opset that changes none of this for an operator has no line.

A second table has the element types of the standard operators: domain, name, first opset and inputs. An input is its
type variable, a colon, and a hexadecimal number with a bit for each type code it allows; `-` if it is unconstrained.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

TABLE = Path(__file__).parent.parent / "crates/ops/src/onnx/schemas.tsv"
CONSTRAINTS = TABLE.with_name("constraints.tsv")

# Of onnxruntime's domains, those that occur in saved models.
RUNTIME_DOMAINS = {"", "com.microsoft", "com.microsoft.nchwc"}


def ports(parameters: list[Any], minimum: int) -> str:
    words = []
    for position, parameter in enumerate(parameters):
        variadic = "+" if minimum > position else "*"
        words.append(parameter.name + {"Single": "", "Optional": "?", "Variadic": variadic}[parameter.option.name])
    return ",".join(words)


def literal(value: object) -> str:
    if isinstance(value, list):
        return ";".join(map(literal, value))
    if isinstance(value, bytes):
        return value.decode()
    return str(np.float32(value)) if isinstance(value, float) else str(value)


def attribute(spec: Any) -> str:
    word = f"{spec.name}:{spec.type.name.lower()}"
    default = onnx.AttributeProto.FromString(spec._default_value)
    if spec.required:
        return word + "!"
    if default.type == onnx.AttributeProto.UNDEFINED:
        return word
    text = literal(onnx.helper.get_attribute_value(default))
    if set(text) & set(",\t\n"):
        raise ValueError(f"the table cannot hold the default {text!r} of {spec.name}")
    return f"{word}={text}"


def signature(schema: Any) -> list[str]:
    return [
        ports(schema.inputs, schema.min_input),
        ports(schema.outputs, schema.min_output),
        ",".join(attribute(spec) for _, spec in sorted(schema.attributes.items())),
        *(["deprecated"] if schema.deprecated else []),
    ]


def schemas() -> Iterator[Any]:
    standard = onnx.defs.get_all_schemas_with_history()
    yield from standard
    known = {(schema.domain, schema.name) for schema in standard}
    for schema in runtime.get_all_operator_schema():
        if schema.domain in RUNTIME_DOMAINS and (schema.domain, schema.name) not in known:
            yield schema


def constraint(parameter: Any) -> str:
    kinds = [kind for kind in parameter.types if kind.startswith("tensor(")]
    if not kinds or not parameter.is_homogeneous:
        return "-"
    codes = sum(1 << onnx.TensorProto.DataType.Value(kind[len("tensor(") : -1].upper()) for kind in kinds)
    return f"{parameter.type_str}:{codes:x}"


def constraints(schema: Any) -> list[str]:
    return [",".join(map(constraint, schema.inputs))]


def write(table: Path, entries: Iterable[Any], describe: Callable[[Any], list[str]]) -> None:
    ordered = sorted(entries, key=lambda schema: (schema.domain, schema.name, schema.since_version))
    runs = groupby(ordered, key=lambda schema: (schema.domain, schema.name, describe(schema)))
    rows = ([domain, name, str(next(run).since_version), *fields] for (domain, name, fields), run in runs)
    table.write_text("".join("\t".join(row) + "\n" for row in rows))


def main() -> None:
    write(TABLE, schemas(), signature)
    write(CONSTRAINTS, onnx.defs.get_all_schemas_with_history(), constraints)
    opsets = f"opsets {onnx.defs.onnx_opset_version()} and, for ai.onnx.ml, {onnx.defs.onnx_ml_opset_version()}"
    print(f"Wrote {TABLE}. The module beside it should name IR version {onnx.IR_VERSION} and the {opsets}.")


if __name__ == "__main__":
    main()
