"""ResNet-50 as a Keras archive."""

from pathlib import Path

import keras


def write(folder: Path) -> Path:
    keras.applications.ResNet50(weights=None).save(path := folder / "resnet50.keras")
    return path


def load(path: Path) -> None:
    keras.saving.load_model(path)
