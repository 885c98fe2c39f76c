"""A ResNet-50 as an ML program, and its loading by coremltools."""

from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
from coremltools.converters.mil import Builder

RANDOM = np.random.default_rng(0)


def convolve(x: Any, channels: int, kernel: int, stride: int = 1) -> Any:
    """With its batch normalization folded in, as the converter leaves it."""
    weight = RANDOM.random((channels, x.shape[1], kernel, kernel), np.float32)
    bias, pad = RANDOM.random(channels, np.float32), [kernel // 2] * 4
    return Builder.conv(x=x, weight=weight, bias=bias, strides=[stride] * 2, pad_type="custom", pad=pad)


def bottleneck(x: Any, width: int, stride: int) -> Any:
    y = Builder.relu(x=convolve(Builder.relu(x=convolve(x, width, 1)), width, 3, stride))
    y = convolve(y, 4 * width, 1)
    return Builder.relu(x=Builder.add(x=y, y=x if x.shape == y.shape else convolve(x, 4 * width, 1, stride)))


def resnet(image: Any) -> Any:
    x = Builder.relu(x=convolve(image, 64, 7, 2))
    x = Builder.max_pool(x=x, kernel_sizes=[3, 3], strides=[2, 2], pad_type="custom", pad=[1] * 4)
    for stage, count in enumerate([3, 4, 6, 3]):
        for block in range(count):
            x = bottleneck(x, 64 << stage, 2 if stage and not block else 1)
    weight, bias = RANDOM.random((1000, 2048), np.float32), RANDOM.random(1000, np.float32)
    return Builder.linear(x=Builder.reduce_mean(x=x, axes=[2, 3]), weight=weight, bias=bias)


def write(folder: Path) -> Path:
    path = folder / "resnet50.mlpackage"
    program = Builder.program(input_specs=[Builder.TensorSpec((1, 3, 224, 224))])(resnet)
    ct.convert(program, convert_to="mlprogram", skip_model_load=True).save(str(path))
    return path


def load(path: Path) -> None:
    ct.models.MLModel(str(path), skip_model_load=True)
