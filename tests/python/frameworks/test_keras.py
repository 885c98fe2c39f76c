"""Keras 3 and Keras 2 save models in each of their forms, and say what is right."""

import json
from collections import Counter

import keras
import keras_models
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from keras_models import BATCH

LIBRARIES = {"keras3": keras, "keras2": tf_keras}
APPLICATIONS = [
    "ConvNeXtTiny",
    "DenseNet121",
    "EfficientNetB0",
    "EfficientNetV2B0",
    "InceptionResNetV2",
    "InceptionV3",
    "MobileNet",
    "MobileNetV2",
    "MobileNetV3Small",
    "NASNetMobile",
    "ResNet50",
    "ResNet50V2",
    "VGG16",
    "Xception",
]

pytestmark = pytest.mark.filterwarnings("ignore")


def built(library, build):
    return keras_models.built(LIBRARIES[library], build)


def save(model, path):
    path.write_text(model.to_json()) if path.suffix == ".json" else model.save(path)
    return path


def exported_weights(opscope, path, *flags):
    opscope("weights", path, "-o", path.with_suffix(".npz"), *flags)
    return dict(np.load(path.with_suffix(".npz")))


@pytest.mark.parametrize("form", ["keras", "h5", "json"])
@pytest.mark.parametrize("build", keras_models.MODELS)
@pytest.mark.parametrize("library", LIBRARIES)
def test_shapes_and_parameters_are_those_of_a_run(opscope, tmp_path, library, build, form):
    model, results = built(library, build)
    path = save(model, tmp_path / f"model.{form}")
    info = opscope.info(path, f"--dim=batch={BATCH}")
    got = [(output["dtype"], output["shape"]) for output in info["outputs"]]
    assert got == [(result.dtype.name, list(result.shape)) for result in results]
    assert info["parameters"] == model.count_params()
    # MobileNetV3 takes an image of any size.
    assert isinstance(info["macs"], int) == (model.inputs[0].shape[1] is not None)
    assert "error" not in opscope("check", path).stdout.replace("0 errors", "")
    if form != "json":
        ours = Counter((each.shape, each.tobytes()) for each in exported_weights(opscope, path).values())
        assert Counter((each.shape, each.tobytes()) for each in model.get_weights()) <= ours


@pytest.mark.parametrize("form", ["keras", "h5"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_each_weight_of_a_nested_model_is_its_own_layers(opscope, tmp_path, library, form):
    model = built(library, keras_models.shared)[0]
    ours, tower = exported_weights(opscope, save(model, tmp_path / f"model.{form}")), model.get_layer("tower")
    for name in "frozen", "mix":
        assert np.array_equal(ours[f"tower/{name}/kernel"], tower.get_layer(name).kernel)
    assert np.array_equal(ours["tower/norm/moving_variance"], tower.get_layer("norm").moving_variance)
    last = tower.get_layer("head").layers[-1]
    assert np.array_equal(ours[f"tower/head/{last.name}/bias"], last.bias)


def test_costs_are_those_of_the_same_model_as_tflite(opscope, tmp_path):
    L = keras.layers
    x = keras.Input((8, 8, 4), batch_size=2)
    y = L.SeparableConv2D(6, 3, depth_multiplier=2)(L.Conv2DTranspose(4, 3, 2)(L.DepthwiseConv2D(3)(x)))
    y = L.Reshape((-1, 6))(L.Conv2D(6, 3, 2, groups=1)(y))
    y = L.MultiHeadAttention(2, 4)(y, L.Cropping1D(2)(y))
    model = keras.Model(x, L.Dense(3)(L.Bidirectional(L.LSTM(5, unroll=True))(L.GRU(4, return_sequences=True)(y))))
    (tmp_path / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    ours, theirs = opscope.info(save(model, tmp_path / "model.keras")), opscope.info(tmp_path / "model.tflite")
    # The converter folds each direction's first product with its state of zeros.
    assert ours["macs"] - theirs["macs"] in (0, 2 * 2 * 5 * 20)


@pytest.mark.parametrize("name", APPLICATIONS)
def test_applications_have_keras_own_counts(opscope, tmp_path, name):
    model = getattr(keras.applications, name)(weights=None)
    path = save(model, tmp_path / "model.keras")
    info = opscope.info(path, "--dim=batch=1")
    path.unlink()
    assert info["parameters"] == model.count_params()
    assert info["outputs"][0]["shape"] == [1, 1000]
    # MobileNetV3 takes an image of any size.
    assert isinstance(info["macs"], int) == (model.input_shape[1] is not None)


@pytest.mark.parametrize("form", ["keras", "h5"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_the_optimizer_is_kept_apart(opscope, tmp_path, library, form):
    model = keras_models.text(LIBRARIES[library])
    model.compile("adam", "mse", metrics=["mae"])
    model.train_on_batch(np.ones((2, 6)), np.ones((2, 2)))
    info = opscope.info(save(model, tmp_path / f"model.{form}"))
    assert info["parameters"] == model.count_params()
    assert "not counted as parameters" in json.dumps(info)


@pytest.mark.parametrize(
    ("library", "name"), [("keras3", "a.weights.h5"), ("keras2", "a.weights.h5"), ("keras2", "a.h5")]
)
def test_weights_alone_are_a_tree(opscope, tmp_path, library, name):
    model = built(library, keras_models.shared)[0]
    model.save_weights(str(tmp_path / name))
    assert opscope.info(tmp_path / name)["parameters"] == model.count_params()
    assert "no graph" in opscope("info", tmp_path / name).stderr
    if library == "keras3":
        assert np.array_equal(exported_weights(opscope, tmp_path / name)["twice/bias"], model.get_layer("twice").bias)


def test_an_unzipped_model_in_shards(opscope, tmp_path):
    model = built("keras3", keras_models.sequences)[0]
    model.save(tmp_path / "folder", zipped=False)
    assert opscope.info(tmp_path / "folder")["parameters"] == model.count_params()
    (tmp_path / "folder/model.weights.h5").unlink()
    assert "is missing" in opscope("info", tmp_path / "folder").stderr
    model.save_weights(tmp_path / "folder/model.weights.json", max_shard_size=2e-6)
    assert len(list(tmp_path.glob("folder/*.h5"))) > 1
    assert sum(each.size for each in exported_weights(opscope, tmp_path / "folder").values()) == model.count_params()


def test_custom_layers_are_opaque_and_keep_their_weights(opscope, tmp_path):
    class Gate(keras.layers.Layer):
        def build(self, shape):
            self.inner, self.scale = keras.layers.Dense(7), self.add_weight((7,))
            self.inner.build(shape)

        def call(self, x):
            return self.inner(x) * self.scale

    x = keras.Input((4,))
    model = keras.Model(x, keras.layers.Dense(2)(keras.layers.Lambda(lambda y: y + 1)(Gate()(x))))
    for form in "keras", "h5":
        path = save(model, tmp_path / f"model.{form}")
        info = opscope.info(path, "--dim=batch=5")
        assert info["ops"] == {"Dense": 1, "Gate": 1, "Lambda": 1}
        assert (info["parameters"], info["outputs"][0]["shape"]) == (model.count_params(), [5, 2])
        assert "at least" in opscope("info", path, "--dim=batch=5").stdout


@pytest.mark.parametrize("mode", ["int8", "int4"])
def test_quantized_kernels(opscope, tmp_path, mode):
    layers = [keras.layers.Embedding(10, 8, name="table"), keras.layers.Dense(6, name="dense")]
    model = keras.Sequential([keras.Input((3,), dtype="int32"), *layers])
    table, kernel = (layer.get_weights()[0] for layer in layers)
    model.quantize(mode)
    path = save(model, tmp_path / "model.keras")
    assert opscope.info(path, "--dim=batch=1")["macs"] == 3 * 8 * 6
    if mode == "int8":
        ours = exported_weights(opscope, path, "--dequantize")
        assert np.allclose(ours["dense/kernel"], kernel, atol=0.01)
        assert np.allclose(ours["table/embeddings"], table, atol=0.001)
    else:
        assert "does not decode" in opscope("weights", path, "dense/kernel").stdout
