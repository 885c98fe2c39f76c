"""Small TFLite files, built with LiteRT's own classes, and what its interpreter makes of them."""

import json

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter as runtime
from ai_edge_litert import schema_py_generated as schema

OPERATORS = {name: code for name, code in vars(schema.BuiltinOperator).items() if isinstance(code, int)}


def type_code(dtype):
    return getattr(schema.TensorType, str(dtype).upper())


def table(name, /, **fields):
    """An object of the schema, from fields as the schema spells them."""
    made = getattr(schema, name + "T")()
    for field, value in fields.items():
        first, *rest = field.split("_")
        camel = first + "".join(word.capitalize() for word in rest)
        assert hasattr(made, camel), (name, field)
        setattr(made, camel, value)
    return made


def scaled(scales, zero_points=None, axis=0):
    zero_points = [0] * len(scales) if zero_points is None else zero_points
    return table("QuantizationParameters", scale=scales, zero_point=zero_points, quantized_dimension=axis)


class File:
    def __init__(self):
        lists = ["operator_codes", "subgraphs", "metadata", "signature_defs"]
        self.model = table("Model", version=3, buffers=[table("Buffer")], **{name: [] for name in lists})
        self.main = Graph(self, "main")

    def buffer(self, data):
        self.model.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def add_metadata(self, name, data):
        self.model.metadata.append(table("Metadata", name=name, buffer=self.buffer(data)))

    def __bytes__(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


class Graph:
    """Tensors are their indices. Results are stored without a shape, so that only inference can give them one."""

    def __init__(self, file, name):
        self.file, self.index = file, len(file.model.subgraphs)
        self.stored = table("SubGraph", name=name, tensors=[], inputs=[], outputs=[], operators=[])
        file.model.subgraphs.append(self.stored)

    def tensor(self, dtype="float32", shape=(), name=None, **fields):
        tensors = self.stored.tensors
        name = f"{self.stored.name}_{len(tensors)}" if name is None else name
        if -1 in shape:
            fields["shape_signature"], shape = list(shape), [1 if length == -1 else length for length in shape]
        tensors.append(table("Tensor", name=name, type=type_code(dtype), shape=list(shape), **fields))
        return len(tensors) - 1

    def input(self, shape, dtype="float32", **fields):
        self.stored.inputs.append(self.tensor(dtype, shape, **fields))
        return self.stored.inputs[-1]

    def constant(self, values, dtype=None, shape=None, **fields):
        """Lists and numbers become int32 or float32. `dtype` and `shape` are for data that is packed."""
        if not isinstance(values, np.ndarray | np.generic):
            values = np.asarray(values)
            values = values.astype({"i": "int32", "f": "float32"}.get(values.dtype.kind, values.dtype))
        buffer = self.file.buffer(values.tobytes())
        return self.tensor(dtype or values.dtype, values.shape if shape is None else shape, buffer=buffer, **fields)

    def apply(self, name, inputs, outputs=("float32",), options=None, custom=None):
        """`outputs` are element types, or tensors. Returns the one output, or a list."""
        code = OPERATORS.get(name, OPERATORS["CUSTOM"])
        codes = self.file.model.operatorCodes
        codes.append(table("OperatorCode", builtin_code=code, deprecated_builtin_code=min(code, 127)))
        codes[-1].customCode = None if name in OPERATORS else name
        codes[-1].version = 2 if name == "BROADCAST_TO" else 1
        outputs = [self.tensor(output) if isinstance(output, str) else output for output in outputs]
        operator = table("Operator", opcode_index=len(codes) - 1, inputs=list(inputs), outputs=outputs)
        operator.customOptions = None if custom is None else list(custom)
        if options is not None:
            kind = type(options).__name__.removesuffix("T")
            if hasattr(schema.BuiltinOptions, kind):
                operator.builtinOptions, operator.builtinOptionsType = options, getattr(schema.BuiltinOptions, kind)
            else:
                operator.builtinOptions2, operator.builtinOptions2Type = options, getattr(schema.BuiltinOptions2, kind)
        self.stored.operators.append(operator)
        return outputs[0] if len(outputs) == 1 else outputs

    def returns(self, *outputs):
        self.stored.outputs = list(outputs)
        return self


def interpreter(content):
    return runtime.Interpreter(
        model_content=content,
        experimental_op_resolver_type=runtime.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )


def run(content, sizes=()):
    """Runs on ones, with the dynamic lengths of each input at these sizes. Returns the interpreter."""
    machine = interpreter(content)
    for detail in machine.get_input_details():
        if sizes and -1 in detail["shape_signature"]:
            shape = [sizes[axis] if length < 0 else length for axis, length in enumerate(detail["shape_signature"])]
            machine.resize_tensor_input(detail["index"], shape)
    machine.allocate_tensors()
    for detail in machine.get_input_details():
        machine.set_tensor(detail["index"], np.ones(detail["shape"], detail["dtype"]))
    machine.invoke()
    return machine


def real_types(machine):
    """The element type and shape of each result in the first subgraph, in the order of the operators."""
    tensors = {detail["index"]: detail for detail in machine.get_tensor_details()}
    # The interpreter drops the results of a loop that nothing reads.
    tensors[-1] = {"dtype": np.object_, "shape": np.empty(0)}
    results = [tensors[index] for operator in machine._get_ops_details() for index in operator["outputs"]]
    names = {np.bytes_: "string", np.object_: None}
    return [(names.get(it["dtype"], np.dtype(it["dtype"]).name), tuple(it["shape"].tolist())) for it in results]


def inferred(opscope, content, *flags):
    """opscope's values for the same results."""
    rows = json.loads(opscope("info", "-", "--nodes", "--json", *flags, stdin=content).stdout)["nodes"]
    return [value for row in rows if row["graph"] == 0 for value in row["outputs"]]
