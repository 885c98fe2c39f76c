"""Writes the tables of TFLite's schema that opscope embeds, from the installed ai-edge-litert.

Fields are separated by tabs.

operators.tsv: an operator's code, its name, and its table of options if it has one.
options.tsv: a union (1 or 2), a table's tag in it, its name, and its fields. A field is `place:name:type`, then `=` and
its default unless that is zero. A type is `string` or a number's, in brackets for a list; an enum follows a `/`.
enums.tsv: an enum's name, and its members from 0 up.
"""

import inspect
import re
from collections.abc import Iterable
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

FOLDER = Path(__file__).parent.parent / "crates/ops/src/tflite"
SOURCE = inspect.getsource(schema)

# The generated code does not say which fields are enums, so they are listed: as `field` or `table.field`.
ENUMS = {
    "ActivationFunctionType": "fused_activation_function",
    "CombinerType": "combiner",
    "CustomOptionsFormat": "composite_attributes_format",
    "FullyConnectedOptionsWeightsFormat": "weights_format",
    "LSHProjectionType": "LSHProjectionOptions.type",
    "LSTMKernelType": "kernel_type",
    "MirrorPadMode": "mode",
    "Padding": "padding",
    "ReduceWindowFunction": "reduce_function",
    "RngAlgorithm": "algorithm",
    "StablehloComparisonDirection": "comparison_direction",
    "StablehloComparisonType": "compare_type",
    "StablehloPrecisionConfig": "precision_config",
    "TensorType": "quantized_bias_type in_data_type out_data_type output_type out_type idx_out_type "
    "key_dtype value_dtype",
}

# Nor does the schema say which options an operator takes. These are not named after it.
OPTIONS = {
    "Conv3DOptions": "CONV_3D_TRANSPOSE",
    "L2NormOptions": "L2_NORMALIZATION",
    "Pool2DOptions": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "RandomOptions": "RANDOM_STANDARD_NORMAL RANDOM_UNIFORM MULTINOMIAL",
    "ReducerOptions": "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL",
    "SequenceRNNOptions": "UNIDIRECTIONAL_SEQUENCE_RNN",
}


def members(enum: str) -> dict[int, str]:
    return dict(sorted((code, name) for name, code in vars(getattr(schema, enum)).items() if isinstance(code, int)))


def field_type(table: str, name: str, stored: str) -> str:
    if stored != "UOffsetTRelative":
        return stored.lower()
    element = re.search(r"number_types\.(\w+)Flags, a \+", inspect.getsource(getattr(getattr(schema, table), name)))
    return f"[{element[1].lower()}]" if element else "string"


def fields(table: str) -> list[str]:
    words = []
    pattern = rf"def {table}Add(\w+)\(.*\n\s+builder\.Prepend(\w+)Slot\((\d+), .*, ([\w.-]+)\)\n"
    for name, stored, place, default in re.findall(pattern, SOURCE):
        snake = re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
        kind = field_type(table, name, stored)
        enum = next((enum for enum, names in ENUMS.items() if {snake, f"{table}.{snake}"} & set(names.split())), None)
        if enum and kind != "[int64]":
            kind += f"/{enum}"
        elif kind == "int8":
            raise ValueError(f"{table}.{snake} seems to be an enum; list it in ENUMS")
        words.append(f"{place}:{snake}:{kind}" + (f"={default}" if float(default) else ""))
    return words


def write(name: str, rows: Iterable[Iterable[object]]) -> None:
    (FOLDER / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def main() -> None:
    unions = {1: members("BuiltinOptions"), 2: members("BuiltinOptions2")}
    tables = [(union, tag, name) for union in unions for tag, name in unions[union].items() if tag and fields(name)]
    write("options.tsv", [[*table, ",".join(fields(table[2]))] for table in tables])
    taken = {name.removesuffix("Options").upper(): name for *_, name in tables}
    taken |= {operator.replace("_", ""): name for name, operators in OPTIONS.items() for operator in operators.split()}
    operators = [[code, name, taken.get(name.replace("_", ""))] for code, name in members("BuiltinOperator").items()]
    if unused := {name for *_, name in tables} - {row[2] for row in operators}:
        raise ValueError(f"no operator takes {unused}; list them in OPTIONS")
    write("operators.tsv", [row if row[2] else row[:2] for row in operators])
    write("enums.tsv", [[enum, ",".join(members(enum).values())] for enum in ENUMS])
    print(f"Wrote the tables in {FOLDER}.")


if __name__ == "__main__":
    main()
