"""Writes tests/fixtures/stablehlo: with JAX and Flax, or with `--torch-xla` in an environment that has that instead."""

import shutil
import sys
import tempfile
from pathlib import Path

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
    from_torch() if "--torch-xla" in sys.argv else from_jax()
