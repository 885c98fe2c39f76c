"""A network that coremltools converts, against a run of its source in TensorFlow."""

import coremltools as ct
import numpy as np
import pytest
import tensorflow as tf

RANDOM = np.random.default_rng(0)
SHAPES = [(3, 3, 3, 8), (3, 3, 8, 1), (2, 2, 4, 8), (4, 10)]
STEM, DEPTHWISE, UP, HEAD = (RANDOM.normal(size=shape).astype(np.float32) for shape in SHAPES)


def network(image):
    x = tf.nn.relu6(tf.nn.conv2d(image, STEM, 2, "SAME"))
    x = x + tf.nn.depthwise_conv2d(x, DEPTHWISE, [1, 1, 1, 1], "SAME")
    x = tf.nn.max_pool2d(x, 3, 2, "VALID")
    x = tf.nn.conv2d_transpose(x, UP, [1, 2 * x.shape[1], 2 * x.shape[2], 4], 2)
    return tf.pad(x[:, 1::2], [[0, 0], [1, 2], [0, 3], [0, 0]]), tf.nn.softmax(tf.reduce_mean(x, [1, 2]) @ HEAD)


@pytest.mark.parametrize(("form", "name"), [("neuralnetwork", "net.mlmodel"), ("mlprogram", "net.mlpackage")])
def test_shapes_and_costs(opscope, tmp_path, form, name):
    image = tf.zeros((1, 33, 28, 3))
    function = tf.function(network).get_concrete_function(image)
    ct.convert([function], source="tensorflow", convert_to=form, skip_model_load=True).save(str(tmp_path / name))
    info = opscope.info(tmp_path / name)
    assert sorted(output["shape"] for output in info["outputs"]) == sorted(list(y.shape) for y in network(image))
    assert info["macs"] == 17 * 14 * (STEM.size + DEPTHWISE.size) + 8 * 6 * UP.size + HEAD.size
    opscope("check", tmp_path / name)


def test_a_conversion_differs_in_nothing_from_its_source(opscope, tmp_path):
    layers = tf.keras.layers
    stack = [layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU(6.0), layers.GlobalAveragePooling2D()]
    model = tf.keras.Sequential([layers.Input((8, 8, 3), batch_size=1), *stack, layers.Dense(4, "softmax")])
    model.set_weights([RANDOM.uniform(0.1, 1, weight.shape) for weight in model.get_weights()])
    model.save(tmp_path / "net.keras")
    model.export(tmp_path / "saved", input_signature=[tf.TensorSpec((1, 8, 8, 3))])
    function = tf.function(model.call).get_concrete_function(tf.zeros((1, 8, 8, 3)))
    ct.convert([function], source="tensorflow", convert_to="neuralnetwork").save(str(tmp_path / "net.mlmodel"))
    for source in "net.keras", "saved":
        assert "not compared" not in opscope("diff", tmp_path / source, tmp_path / "net.mlmodel").stderr
