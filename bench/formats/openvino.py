"""A ResNet-50 in OpenVINO's IR."""

from pathlib import Path

import keras
import openvino as ov


def write(folder: Path) -> Path:
    source, path = folder / "resnet50.source", folder / "resnet50.xml"
    keras.applications.ResNet50(weights=None).export(source, format="tf_saved_model", verbose=False)
    ov.save_model(ov.convert_model(source), path)
    return path


def load(path: Path) -> None:
    ov.Core().read_model(path)
