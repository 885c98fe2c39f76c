"""Writes tests/fixtures/stablehlo: with JAX and Flax, or with `--torch-xla` in an environment that has that instead."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "tests/fixtures/stablehlo"


def from_jax() -> None:
    sys.path.append(str(ROOT / "tests/python/frameworks"))
    import flax_models
    import jax

    # Frames would name files of this machine.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    for name, form in [("decoder", "located"), ("scanned", "generic"), ("resnet", "polymorphic"), ("resnet", "bare")]:
        (FOLDER / f"{name}-{form}.mlir").write_text(flax_models.printed(name, form))


def from_plain_jax() -> None:
    import jax
    import jax.numpy as jnp

    def loss(layers: Any, x: Any) -> Any:
        for kernel, bias in layers:
            x = jnp.tanh(x @ kernel + bias)
        return x.sum()

    def step(layers: Any, x: Any) -> Any:
        return jax.tree.map(lambda weight, slope: weight - 0.1 * slope, layers, jax.grad(loss)(layers, x))

    def rotated(x: Any) -> Any:
        angles = jnp.arange(6)[:, None, None] * jnp.array([1.0, 0.01])
        cos, sin, (real, imaginary) = jnp.cos(angles), jnp.sin(angles), jnp.split(x, 2, -1)
        return jnp.concatenate([real * cos - imaginary * sin, imaginary * cos + real * sin], -1)

    def block(scale: Any, kernels: Any, x: Any) -> Any:
        normal = (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale
        queries, keys, values = ((normal @ kernel).reshape(1, 6, -1, 4) for kernel in kernels[:3])
        mixed = jax.nn.dot_product_attention(rotated(queries), rotated(keys), values, is_causal=True)
        return jax.nn.log_softmax(x + mixed.reshape(x.shape) @ kernels[3])

    layers = [(jnp.ones(shape), jnp.ones(shape[1])) for shape in [(6, 16), (16, 12)]]
    (FOLDER / "step-bare.mlir").write_text(jax.jit(step).lower(layers, jnp.ones((2, 6))).as_text())
    arguments = jnp.ones(16), [jnp.ones((16, width)) for width in (16, 8, 8, 16)], jnp.ones((1, 6, 16))
    (FOLDER / "plain-bare.mlir").write_text(jax.jit(block).lower(*arguments).as_text())


def from_torch() -> None:
    import torch
    from torch_xla.stablehlo import exported_program_to_stablehlo

    layer = torch.nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)
    program = torch.export.export(torch.nn.TransformerEncoder(layer, 2).eval(), (torch.zeros(2, 7, 32),))
    with tempfile.TemporaryDirectory() as saved:
        exported_program_to_stablehlo(program).save(saved)
        for extension in ("mlir", "meta"):
            shutil.copy(f"{saved}/functions/forward.{extension}", FOLDER / f"torch-xla.{extension}")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    if "--torch-xla" in sys.argv:
        from_torch()
    else:
        from_jax()
        from_plain_jax()
