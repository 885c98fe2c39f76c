"""Objects with the attributes of Hidet's and AutoHOOT's, which are all that the adapters go by."""

from types import SimpleNamespace

import numpy as np


class HidetTensor:
    def __init__(self, shape, values=None):
        self.shape, self.dtype, self._values = tuple(shape), SimpleNamespace(name="float32"), values
        self.storage = None if values is None else SimpleNamespace(addr=values.ctypes.data)
        self.nbytes = 0 if values is None else values.nbytes

    def __eq__(self, other):
        raise AssertionError("in Hidet this makes an operator")

    def cpu(self):
        return self

    def numpy(self):
        return self._values


def hidet_constant(values):
    values = np.array(values, np.float32)
    return HidetTensor(values.shape, values)


def hidet_graph():
    """`(x @ w - 0.5) @ w`, transposed."""
    nodes = []

    def apply(name, *inputs, shape=("n", 32), **attrs):
        output = HidetTensor(shape)
        nodes.append(SimpleNamespace(name=name, inputs=inputs, outputs=[output], attrs=attrs, task=f"Task(\n{name})"))
        return output

    x, w = HidetTensor(["n", 32]), hidet_constant(np.arange(1024).reshape(32, 32))
    y = apply("Matmul", apply("Subtract", apply("Matmul", x, w, require_prologue=False), hidet_constant(0.5)), w)
    return SimpleNamespace(
        inputs=[x], outputs=[apply("Transpose", y, shape=(32, "n"), axes=[1, 0], rest=())], nodes=nodes
    )


class Node:
    def __init__(self, *inputs, name="", shape=(3, 3), **attributes):
        self.inputs, self.name, self.shape, self.const_attr = list(inputs), name, list(shape), None
        vars(self).update(attributes)


def hoot(classes, *inputs, **attributes):
    """A node of the class `Add`, or of `Scalar Constant` for a class and its base."""
    kind = Node
    for name in reversed(classes.split()):
        kind = type(f"{name}Node", (kind,), {})
    return kind(*inputs, **attributes)
