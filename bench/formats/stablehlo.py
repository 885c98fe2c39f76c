"""A ResNet-50 as JAX prints it, and its parsing by MLIR."""

from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
from jax.extend.mlir import ir
from jax.interpreters import mlir


def convolve(x: Any, channels: int, kernel: int, stride: int = 1) -> Any:
    return nn.BatchNorm(True)(nn.Conv(channels, (kernel, kernel), stride, use_bias=False)(x))


class Bottleneck(nn.Module):
    width: int
    stride: int

    def __call__(self, x: Any) -> Any:
        y = nn.relu(convolve(nn.relu(convolve(x, self.width, 1)), self.width, 3, self.stride))
        y = convolve(y, 4 * self.width, 1)
        return nn.relu(y + (x if x.shape == y.shape else convolve(x, 4 * self.width, 1, self.stride)))

    __call__ = nn.compact(__call__)


class ResNet(nn.Module):
    def __call__(self, image: Any) -> Any:
        x = nn.max_pool(nn.relu(convolve(image, 64, 7, 2)), (3, 3), (2, 2), "SAME")
        for stage, count in enumerate([3, 4, 6, 3]):
            for block in range(count):
                x = Bottleneck(64 << stage, 2 if stage and not block else 1)(x)
        return nn.Dense(1000)(x.mean((1, 2)))

    __call__ = nn.compact(__call__)


def write(folder: Path) -> Path:
    model, image = ResNet(), jax.ShapeDtypeStruct((1, 224, 224, 3), "float32")
    variables = jax.eval_shape(model.init, jax.random.key(0), image)
    (path := folder / "resnet50.mlir").write_text(jax.jit(model.apply).lower(variables, image).as_text(debug_info=True))
    return path


def load(path: Path) -> None:
    ir.Module.parse(path.read_text(), mlir.make_ir_context())
