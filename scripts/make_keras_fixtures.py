"""Saves some of the slow tests' Keras models as fixtures, with Keras's own answers. Run it in `.venv-frameworks`."""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.append(str(TESTS / "python/frameworks"))
import keras_models  # noqa: E402

FORMS = {"shared": ("h5", "keras"), "text": ("h5", "keras")}


def main() -> None:
    folder, answers = TESTS / "fixtures/keras", {}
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
