"""Writes tests/fixtures/tensorflow with the installed tensorflow, and its own answers beside each model."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).parent.parent / "tests/fixtures/tensorflow"
v1 = tf.compat.v1
dice = np.random.default_rng(0)


def numbers(*shape: int) -> Any:
    return dice.normal(size=shape).astype(np.float32)


class Net(tf.Module):
    """Its variables have a name, none, and the same one twice."""

    def __init__(self) -> None:
        self.stem = tf.Variable(numbers(3, 3, 2, 4), name="stem/kernel")
        self.mean = tf.Variable(numbers(4), name="stem/moving_mean", trainable=False)
        self.cell = tf.Variable(numbers(4, 4))
        self.heads = [tf.Variable(numbers(4, 3), name="head") for _ in range(2)]

    @tf.function  # type: ignore[untyped-decorator]
    def encode(self, image: Any) -> Any:
        with tf.name_scope("stem"):
            return tf.reduce_mean(tf.nn.relu(tf.nn.conv2d(image, self.stem, 1, "SAME") - self.mean), [1, 2])

    @tf.function(input_signature=[tf.TensorSpec([None, 8, 8, 2], name="image")])  # type: ignore[untyped-decorator]
    def __call__(self, image: Any) -> dict[str, Any]:
        state = self.encode(image)
        _, state = tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, tf.tanh(x @ self.cell)), (0, state))
        return {"scores": tf.cond(state[0, 0] > 0, lambda: state @ self.heads[0], lambda: state @ self.heads[1])}


def second_generation() -> None:
    net = Net()
    tf.saved_model.save(net, str(FOLDER / "unsigned"))
    net.optimizer = v1.train.MomentumOptimizer(0.1, 0.9)
    net.optimizer.apply_gradients([(tf.zeros_like(net.cell), net.cell)])
    features = net.encode.get_concrete_function(tf.TensorSpec([1, 8, 8, 2], name="image"))
    tf.saved_model.save(net, str(FOLDER / "net"), {"serving_default": net.__call__, "features": features})
    named = {"stem/kernel": net.stem, "stem/moving_mean": net.mean, "cell": net.cell}
    np.savez(FOLDER / "net.npz", **named, head=net.heads[0], head_1=net.heads[1])


def first_generation() -> None:
    """A graph for training, with a loop, a branch, a control edge and a variable in two parts."""
    v1.disable_control_flow_v2()
    v1.disable_resource_variables()
    with tf.Graph().as_default() as graph, v1.Session() as session:
        ids = v1.placeholder(tf.int32, [None, 5], "ids")
        parts = v1.get_variable("table", [200, 4], partitioner=v1.fixed_size_partitioner(2))
        kernel, head = v1.get_variable("rnn/kernel", [4, 4]), v1.get_variable("head/kernel", [4, 3])
        with tf.control_dependencies([tf.Assert(tf.reduce_all(ids >= 0), [0], name="valid")]):
            words = tf.transpose(tf.gather(tf.convert_to_tensor(parts), ids), [1, 0, 2], name="words")
        states = tf.scan(lambda state, word: tf.tanh(state @ kernel + word), words, words[0], name="rnn")
        last = tf.cond(v1.placeholder(tf.bool, [], "twice"), lambda: states[-1] @ kernel, lambda: states[-1])
        scores = tf.matmul(last, head, name="scores")
        session.run(v1.global_variables_initializer())
        frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["scores"])
        (FOLDER / "frozen.pb").write_bytes(frozen.SerializeToString())
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(scores, name="loss"), var_list=[head])
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(FOLDER / "model.ckpt"), write_state=False)
        np.savez(FOLDER / "model.npz", **{own.op.name: session.run(own) for own in v1.trainable_variables()})


def as_text() -> None:
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [1, 4], "x")
        tf.nn.relu(tf.nn.bias_add(x @ tf.constant(numbers(4, 3), name="kernel"), tf.constant([0.5] * 3, name="bias")))
    tf.io.write_graph(graph, str(FOLDER), "dense.pbtxt")


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    second_generation()
    first_generation()
    as_text()


if __name__ == "__main__":
    main()
