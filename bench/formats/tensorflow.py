"""A ResNet-50 as a SavedModel."""

from pathlib import Path

import keras
import tensorflow as tf


def write(folder: Path) -> Path:
    path = folder / "resnet50.savedmodel"
    keras.applications.ResNet50(weights=None).export(path, format="tf_saved_model", verbose=False)
    return path


def load(path: Path) -> None:
    tf.saved_model.load(str(path))
