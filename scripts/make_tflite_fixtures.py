"""Writes two of tests/fixtures/tflite: attention over a dynamic sequence, and recurrent layers. Needs TensorFlow."""

from pathlib import Path

import keras
import tensorflow as tf
from keras import layers

FOLDER = Path(__file__).resolve().parents[1] / "tests/fixtures/tflite"


def attention() -> keras.Model:
    x = layers.Input((None, 16), name="x")
    mixed = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x))
    return keras.Model(x, layers.Conv1D(4, 3, padding="causal", dilation_rate=2)(mixed))


def recurrent() -> keras.Model:
    tokens = layers.Input((7,), batch_size=1, dtype="int32", name="tokens")
    states = layers.LSTM(5, return_sequences=True)(layers.Embedding(20, 6)(tokens))
    return keras.Model(tokens, layers.Dense(3)(layers.GRU(4)(states)))


if __name__ == "__main__":
    keras.utils.set_random_seed(1)
    for make in attention, recurrent:
        (FOLDER / f"{make.__name__}.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(make()).convert())
