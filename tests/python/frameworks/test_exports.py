"""One Keras model as a SavedModel, a frozen graph and OpenVINO's IR."""

import json

import keras
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


@pytest.mark.parametrize("family", ["MobileNetV2", "ResNet50"])
def test_every_form_has_the_same_cost_and_repeats(opscope, tmp_path, family):
    model = getattr(keras.applications, family)(weights=None, input_shape=(96, 96, 3))
    model.save(original := tmp_path / "model.keras")
    model.export(saved := tmp_path / "saved", "tf_saved_model", False, [tf.TensorSpec((1, 96, 96, 3))])
    traced = tf.function(model).get_concrete_function(np.ones((1, 96, 96, 3), "f"))
    graph = convert_variables_to_constants_v2(traced).graph.as_graph_def()
    (frozen := tmp_path / "frozen.pb").write_bytes(graph.SerializeToString())
    ov.save_model(ov.convert_model(saved), converted := tmp_path / "model.xml")
    for form in saved, frozen, converted:
        info = opscope.info(form)
        assert (info["macs"], info["warnings"]) == (opscope.info(original, "--dim=batch=1")["macs"], [])
        assert form == converted or info["parameters"] == model.count_params()
        scene = json.loads(opscope("export", form, "--format=layout", "-o-").stdout)
        assert any(box.get("repeat", 1) > 1 for box in scene["nodes"] + scene["groups"])


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_a_recurrent_state_is_no_parameter(opscope, tmp_path, library):
    model = library.Sequential([library.Input((5, 4), batch_size=2), library.layers.LSTM(3, stateful=True)])
    model.export(str(tmp_path))
    info = opscope.info(tmp_path, "--input-shape", opscope.info(tmp_path)["inputs"][0]["name"] + "=2,5,4")
    assert (info["parameters"], info["macs"]) == (model.count_params(), 2 * 5 * 12 * (4 + 3))
