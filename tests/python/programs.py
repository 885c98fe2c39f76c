"""Runs a lowered program with NumPy, as docs/lowering.md defines its kinds."""

import json

import numpy as np


def taps(x, kernel, pads, strides, fill, dilations=(1, 1)):
    """For each place in the kernel, what all windows hold there."""
    x = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]], constant_values=fill)
    spare = [x.shape[2 + axis] - (kernel[axis] - 1) * dilations[axis] for axis in (0, 1)]
    for place in np.ndindex(*kernel):
        rows, columns = (
            slice(p * d, p * d + n, s) for p, d, n, s in zip(place, dilations, spare, strides, strict=True)
        )
        yield place, x[:, :, rows, columns]


def convolve(x, weight, pads, strides, dilations, group):
    total = 0
    for (row, column), tap in taps(x, weight.shape[2:], pads, strides, 0, dilations):
        mixing = weight[:, :, row, column].reshape(group, -1, weight.shape[1])
        mixed = mixing @ tap.reshape(len(x), group, weight.shape[1], -1)
        total = total + mixed.reshape(len(x), len(weight), *tap.shape[2:])
    return total


def average(x, kernel, pads, strides, count_include_pad):
    def total(array, fill):
        return sum(tap for _, tap in taps(array, kernel, pads, strides, fill))

    return total(x, 0) / total(np.ones_like(x), count_include_pad)


def along_channels(x, step):
    return np.moveaxis(step(np.moveaxis(x, 1, -1)), -1, 1)


def normalise(x, scale, bias, mean, variance, epsilon):
    return along_channels(x, lambda x: bias + scale * (x - mean) * (variance + epsilon) ** -0.5)


def pad(x, pads, mode, value):
    fill = {"constant_values": value} if mode == "constant" else {}
    return np.pad(x, np.reshape(pads, (2, -1)).T, mode, **fill)


def add_bias(x, bias):
    assert bias.shape == x.shape[1:2]
    return along_channels(x, lambda x: x + bias)


STEPS = {
    "Add": np.add,
    "AveragePool2D": average,
    "BatchNorm": normalise,
    "BiasAdd": add_bias,
    "Clip": lambda x, min, max: np.clip(x, min, max),
    "Conv2D": convolve,
    "Flatten": lambda x, axis: x.reshape(np.prod(x.shape[:axis], dtype=int), -1),
    "Identity": np.copy,
    "MatMul": np.matmul,
    "MaxPool2D": lambda x, **window: np.max([tap for _, tap in taps(x, **window, fill=-np.inf)], axis=0),
    "Pad": pad,
    "ReLU": lambda x: x.clip(0),
    "SoftMax": lambda x, axes: np.exp(x - np.logaddexp.reduce(x, tuple(axes), keepdims=True)),
    "Tanh": np.tanh,
}


def read(folder):
    return json.loads((folder / "graph.json").read_text())


def run(folder, feeds):
    """The outputs for inputs given by their names in the model. Every stated shape must be the true one."""
    program = read(folder)
    known = {entry["id"]: feeds[entry["source"]] for entry in program["inputs"]}
    for entry in program["weights"]:
        known[entry["id"]] = np.frombuffer((folder / entry["file"]).read_bytes(), entry["dtype"]).reshape(
            entry["shape"]
        )
    for step in program["nodes"]:
        assert step["id"] not in known
        result = known[step["id"]] = STEPS[step["kind"]](*map(known.__getitem__, step["args"]), **step["attrs"])
        for stated, true in zip(step["shape"] or result.shape, result.shape, strict=True):
            assert stated == true or not isinstance(stated, int), step
    return [known[output] for output in program["outputs"]]
