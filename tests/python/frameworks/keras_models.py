"""Small models that use each family of layers. `keras` is Keras 3 or `tf_keras`."""

import functools

import numpy as np
import tensorflow as tf

BATCH = 3


@functools.cache
def built(keras, build):
    """A model with weights that all differ, and what it computes."""
    model, dice = build(keras), np.random.default_rng(0)
    model.set_weights([dice.uniform(0.1, 1, weight.shape).astype(weight.dtype) for weight in model.get_weights()])
    feeds = [tf.ones((BATCH, *each.shape[1:]), each.dtype) for each in model.inputs]
    return model, tf.nest.flatten(model(dict(zip("ab", feeds, strict=True)) if build is pairs else feeds))


def apply_each(keras, shape, layers, dtype="float32"):
    x = keras.Input(shape, name="x", dtype=dtype)
    return keras.Model(x, [y for layer in layers for y in flat(layer(x))])


def flat(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def is_new(keras):
    return keras.__name__ == "keras"


def images(keras):
    L = keras.layers
    layers = [
        L.Conv2D(6, (3, 2), strides=(2, 1), padding="same", activation="relu"),
        L.Conv2D(4, 3, dilation_rate=2, groups=2, use_bias=False),
        L.DepthwiseConv2D(3, strides=2, depth_multiplier=2),
        L.SeparableConv2D(5, 3, padding="same", depth_multiplier=2),
        *(L.Conv2DTranspose(3, k, s, p) for k in (1, 2, 3) for s in (1, 2, 3) for p in ("same", "valid")),
        *(L.Conv2DTranspose(3, k, 2, p, output_padding=1) for k in (3, 5) for p in ("same", "valid")),
        L.MaxPooling2D(),
        L.AveragePooling2D(3, 2, "same"),
        L.GlobalAveragePooling2D(keepdims=True),
        L.GlobalMaxPooling2D(),
        L.UpSampling2D((2, 3)),
        L.ZeroPadding2D(((1, 2), (0, 3))),
        L.Cropping2D((1, 2)),
        L.Resizing(5, 6),
        L.CenterCrop(4, 5),
        L.Rescaling(0.5),
        L.BatchNormalization(scale=False),
        L.BatchNormalization(axis=1, trainable=False),
        L.LayerNormalization(axis=(2, 3), center=False),
        L.GroupNormalization(2),
        L.Normalization(),
        L.PReLU(shared_axes=(1, 2)),
        L.ReLU(6.0),
        L.Activation("swish"),
        L.Softmax(),
        L.Flatten(),
        L.Reshape((-1, 2)),
        L.Permute((3, 1, 2)),
        L.Dropout(0.1),
        L.RandomFlip(),
        L.Dense(3),
    ]
    return apply_each(keras, (9, 8, 4), layers)


def sequences(keras):
    L = keras.layers
    layers = [
        L.Conv1D(3, 3, padding="causal", dilation_rate=2),
        L.Conv1DTranspose(3, 3, 2),
        L.MaxPooling1D(3),
        L.GlobalAveragePooling1D(),
        L.ZeroPadding1D((1, 2)),
        L.Cropping1D(1),
        L.UpSampling1D(3),
        L.LSTM(5, return_state=True),
        L.GRU(5, return_sequences=True),
        L.GRU(4, reset_after=False, use_bias=False),
        L.SimpleRNN(3, go_backwards=True),
        L.RNN(L.LSTMCell(3), return_sequences=True),
        L.Bidirectional(L.LSTM(2, return_sequences=True, return_state=True)),
        L.Bidirectional(L.GRU(2), merge_mode=None),
        L.Bidirectional(L.SimpleRNN(2), merge_mode="sum"),
        L.TimeDistributed(L.Dense(2)),
        L.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes="de"),
        L.EinsumDense("...c,cd->...d", 5, bias_axes="d"),
    ]
    return apply_each(keras, (7, 6), layers)


def videos(keras):
    L = keras.layers
    frame = keras.Sequential([keras.Input((6, 6, 2)), L.Conv2D(3, 3), L.BatchNormalization(), L.Flatten()])
    layers = [L.Conv3D(2, 2), L.MaxPooling3D(), L.ConvLSTM2D(3, 3, return_sequences=True), L.TimeDistributed(frame)]
    return apply_each(keras, (4, 6, 6, 2), layers)


def pairs(keras):
    L = keras.layers
    a, b = keras.Input((5, 6), name="a"), keras.Input((7, 6), name="b")
    pooled = L.GlobalMaxPooling1D()(b)
    outputs = [
        L.MultiHeadAttention(2, 3, value_dim=4, output_shape=5)(a, b),
        *L.MultiHeadAttention(3, 2, use_bias=False)(a, value=b, key=b, return_attention_scores=True),
        L.MultiHeadAttention(2, 2)(a, a, use_causal_mask=True),
        L.Attention(use_scale=True)([a, b]),
        L.AdditiveAttention()([a, b, b]),
        L.Dot(-1)([a, b]),
        L.Dot(1)([pooled, pooled]),
        L.Concatenate(1)([a, b, a]),
        L.Add()([a, a, a]),
        L.Multiply()([a, pooled]),
        L.RepeatVector(3)(pooled),
        L.LSTM(6)(a, initial_state=[pooled, pooled]),
    ]
    if is_new(keras):
        outputs += [L.GroupQueryAttention(2, 4, 2)(a, b), L.RMSNormalization()(a)]
    return keras.Model({"a": a, "b": b}, outputs)


def shared(keras):
    """A layer and a nested model that are each called twice, with frozen layers among the trained."""
    L = keras.layers
    x = keras.Input((4,))
    frozen, norm = L.Dense(5, trainable=False, name="frozen"), L.BatchNormalization(name="norm")
    head = keras.Sequential([keras.Input((5,)), L.BatchNormalization(), L.Dense(3), L.Dense(4)], name="head")
    tower = keras.Model(x, head(L.Dense(5, name="mix")(norm(frozen(x)))), name="tower")
    left, right, twice = keras.Input((4,), name="left"), keras.Input((4,), name="right"), L.Dense(4, name="twice")
    second = tower(right)
    return keras.Model([left, right], [twice(twice(L.Subtract()([tower(left), second]))), second])


def text(keras):
    L = keras.layers
    layers = [L.Embedding(20, 4, mask_zero=True), L.LSTM(3, return_sequences=True), L.GRU(2), L.Dense(2, "softmax")]
    return keras.Sequential([keras.Input((6,), dtype="int32", name="x"), *layers])


def masked(keras):
    L = keras.layers
    x = keras.Input((6,), dtype="int32", name="x")
    y = L.Embedding(20, 4, mask_zero=True)(x)
    y = L.Add()([y, L.MultiHeadAttention(2, 2)(y, y)])
    return keras.Model(x, L.GlobalAveragePooling1D()(L.LSTM(3, return_sequences=True)(y)))


def half_precision(keras):
    L = keras.layers
    layers = [
        L.Dense(3, dtype="mixed_float16"),
        L.ReLU(dtype="mixed_float16"),
        L.Softmax(),
        L.Dense(2, dtype="float64"),
    ]
    return keras.Sequential([keras.Input((4,), name="x"), *layers])


def operations(keras):
    x = keras.Input((4, 6), name="x")
    results = [x * 2.0 + x, 1.0 - x, x / 3.0, x[:, 0], x[:, :, 1:5:2], x[:, None, ::-1]]
    if is_new(keras):
        ops = keras.ops
        results += [ops.matmul(x, ops.transpose(x, (0, 2, 1))), ops.mean(x, axis=1, keepdims=True), ops.sum(x, (1, 2))]
        results += [ops.reshape(x, (-1, 8, 3)), ops.concatenate([x, x], 2), ops.stack([x, x], 1), ops.gelu(x)]
        results += [*ops.split(x, [1, 4], 2), ops.pad(x, ((0, 0), (1, 2), (0, 0))), ops.cast(x > 0, "int32")]
        results += [ops.einsum("abc,adc->abd", x, x), ops.expand_dims(x, 1), ops.swapaxes(x, 1, 2), x[..., 1]]
    else:
        results += [tf.matmul(x, x, transpose_b=True), tf.reduce_mean(x, axis=1), tf.nn.relu(x), tf.concat([x, x], 1)]
        results += [tf.reshape(x, [tf.shape(x)[0], -1, 3]), tf.transpose(x, [0, 2, 1]), *tf.split(x, 3, axis=2)]
    return keras.Model(x, results)


MODELS = [images, sequences, videos, pairs, shared, text, masked, half_precision, operations]
