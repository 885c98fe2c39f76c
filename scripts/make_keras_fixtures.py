"""Saves some of the slow tests' Keras models as fixtures, with Keras's own answers. Run it in `.venv-frameworks`."""

import json
import sys
from pathlib import Path

import h5py
import keras
import numpy as np
import tensorflow as tf
import tf_keras

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.append(str(TESTS / "python/frameworks"))
import keras_models  # noqa: E402

FORMS = {"shared": ("h5", "keras"), "text": ("h5", "keras")}


def write_keras_1(path: Path) -> None:
    """Keras 1 no longer installs, so this lays out an LSTM as it did."""
    config = {"name": "lstm_1", "batch_input_shape": [None, 5, 2], "output_dim": 3, "consume_less": "cpu"}
    shapes = {"W": (2, 3), "U": (3, 3), "b": (3,)}
    arrays = {f"lstm_1_{kind}_{gate}": np.ones(shape, "float32") for gate in "icfo" for kind, shape in shapes.items()}
    with h5py.File(path, "w") as file:
        model = {"class_name": "Sequential", "config": [{"class_name": "LSTM", "config": config}]}
        file.attrs.update(keras_version="1.2.2", model_config=json.dumps(model))
        file.create_group("model_weights").attrs["layer_names"] = ["lstm_1"]
        group = file.create_group("model_weights/lstm_1")
        group.attrs["weight_names"] = list(arrays)
        group.update(arrays)


def main() -> None:
    folder, answers = TESTS / "fixtures/keras", {}
    write_keras_1(folder / "lstm-keras1.h5")
    for version, library in ("keras2", tf_keras), ("keras3", keras):
        for build in keras_models.MODELS:
            library.backend.clear_session()
            model, results = keras_models.built(library, build)
            form = "json" if build.__name__ not in FORMS else FORMS[build.__name__][version == "keras3"]
            path = folder / f"{build.__name__}-{version}.{form}"
            path.write_text(model.to_json()) if form == "json" else model.save(path)
            answers[path.name] = {
                "parameters": model.count_params(),
                "outputs": [[result.dtype.name, list(result.shape)] for result in tf.nest.flatten(results)],
                "sums": sorted(float(np.sum(each, dtype=np.float64)) for each in model.get_weights() if form != "json"),
            }
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(answer)}" for name, answer in answers.items())
    (folder / "answers.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
