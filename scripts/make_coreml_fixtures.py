"""Writes the small Core ML models of tests/fixtures/coreml, and coremltools' own answers about them.

Core ML runs nothing on Linux. Shapes are those that coremltools infers for the same program at fixed sizes, and weights
are what it decompresses them to. Run it in the environment of tests/requirements-frameworks.txt.
"""

import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import get_new_symbol, types
from coremltools.models import datatypes, pipeline
from coremltools.models.neural_network import NeuralNetworkBuilder, quantization_utils
from coremltools.optimize import coreml as optimize

FOLDER = Path(__file__).parent.parent / "tests/fixtures/coreml"
RANDOM = np.random.default_rng(0)
SIZES = [(12, 10), (17, 22)]

Cases = dict[str, Callable[[Any], Any]]


def floats(*shape: int) -> Any:
    return RANDOM.normal(size=shape).astype(np.float32)


def rows(x: Any) -> Any:
    """[positions, 1, 4]"""
    return mb.transpose(x=mb.reshape(x=x, shape=[1, 4, -1]), perm=[2, 0, 1])


def length(x: Any, axis: int) -> Any:
    return mb.gather(x=mb.shape(x=x), indices=[axis])


def recurrent(operation: Any, gates: int, x: Any, **more: Any) -> Any:
    weights = {"weight_ih": floats(3 * gates, 4), "weight_hh": floats(3 * gates, 3)}
    return operation(x=mb.mul(x=rows(x), y=float(gates + 1)), initial_h=floats(1, 3), **weights, **more)[0]


def repeated(x: Any) -> Any:
    def body(i: Any, y: Any) -> Any:
        return mb.add(x=i, y=1), mb.conv(x=y, weight=floats(4, 4, 1, 1))

    return mb.while_loop(_cond=lambda i, _: mb.less(x=i, y=3), _body=body, loop_vars=(0, x))[1]


def chosen(x: Any) -> Any:
    test = mb.greater(x=mb.reduce_sum(x=x), y=0.0)
    return mb.cond(pred=test, _true_fn=lambda: mb.relu(x=x), _false_fn=lambda: mb.sigmoid(x=x))


# Each takes an image of shape [1, 4, height, width].
IN_BOTH_FORMS: Cases = {
    "conv": lambda x: mb.conv(x=x, weight=floats(6, 2, 3, 2), groups=2, strides=[2, 1], dilations=[1, 2]),
    "conv_same": lambda x: mb.conv(x=x, weight=floats(2, 4, 3, 3), bias=floats(2), strides=[2, 3], pad_type="same"),
    "conv_padded": lambda x: mb.conv(x=x, weight=floats(2, 4, 3, 3), pad_type="custom", pad=[0, 1, 2, 3]),
    "conv_1d": lambda x: mb.conv(x=mb.reshape(x=x, shape=[1, 4, -1]), weight=floats(2, 4, 3), strides=[2]),
    "conv_3d": lambda x: mb.conv(x=mb.expand_dims(x=x, axes=[1]), weight=floats(2, 1, 2, 3, 3), strides=[1, 2, 2]),
    "deconv": lambda x: mb.conv_transpose(x=x, weight=floats(4, 3, 3, 3), groups=2, strides=[2, 2]),
    "deconv_same": lambda x: mb.conv_transpose(x=x, weight=floats(4, 1, 3, 3), strides=[2, 2], pad_type="same"),
    "max_pool": lambda x: mb.max_pool(x=x, kernel_sizes=[3, 2], strides=[2, 2], pad_type="valid"),
    "ceil_pool": lambda x: mb.avg_pool(
        x=x, kernel_sizes=[3, 3], strides=[2, 2], pad_type="custom", pad=[1, 1, 0, 0], ceil_mode=True
    ),
    "pool_3d": lambda x: mb.max_pool(x=mb.expand_dims(x=x, axes=[1]), kernel_sizes=[2, 2, 3], pad_type="valid"),
    "upsample": lambda x: mb.upsample_nearest_neighbor(x=x, scale_factor_height=2, scale_factor_width=3),
    "shrink": lambda x: mb.upsample_bilinear(x=x, scale_factor_height=0.5, scale_factor_width=1.5),
    "resize": lambda x: mb.resize_bilinear(x=x, target_size_height=5, target_size_width=7),
    "crop": lambda x: mb.crop(x=x, crop_height=[1, 2], crop_width=[3, 0]),
    "pad": lambda x: mb.pad(x=x, pad=[1, 0, 1, 2, 3, 4]),
    "reflect": lambda x: mb.pad(x=x, pad=[1, 2, 3, 4], mode="reflect"),
    "shuffle": lambda x: mb.pixel_shuffle(x=x, upscale_factor=2),
    "linear": lambda x: mb.linear(x=rows(x), weight=floats(5, 4), bias=floats(5)),
    "by_weight": lambda x: mb.matmul(x=rows(x), y=floats(4, 7)),
    "scores": lambda x: mb.softmax(x=mb.matmul(x=x, y=x, transpose_y=True)),
    "lookup": lambda x: mb.gather(x=floats(9, 5), indices=mb.reduce_argmax(x=x, axis=1)),
    "lstm": lambda x: recurrent(mb.lstm, 4, x, initial_c=floats(1, 3), output_sequence=True),
    "rnn": lambda x: recurrent(mb.rnn, 1, x),
    "norms": lambda x: mb.instance_norm(x=mb.batch_norm(x=x, mean=floats(4), variance=floats(4) ** 2)),
    "activations": lambda x: mb.gelu(x=mb.prelu(x=mb.relu6(x=mb.exp(x=x)), alpha=floats(4))),
    "broadcast": lambda x: mb.sub(x=mb.mul(x=x, y=floats(4, 1, 1)), y=mb.reduce_max(x=x, axes=[2], keep_dims=True)),
    "select": lambda x: mb.select(cond=mb.greater(x=x, y=0.0), a=x, b=mb.sqrt(x=x)),
    "mean": lambda x: mb.reduce_mean(x=x, axes=[2, 3]),
    "top": lambda x: mb.topk(x=x, k=3, axis=2)[0],
    "flatten": lambda x: mb.flatten2d(x=x, axis=2),
    "squeeze": lambda x: mb.squeeze(x=x, axes=[0]),
    "tile": lambda x: mb.tile(x=x, reps=[1, 2, 1, 3]),
    "concat": lambda x: mb.concat(values=[x, x, x], axis=-1),
    "stack": lambda x: mb.stack(values=[x, x], axis=2),
    "split": lambda x: mb.split(x=x, split_sizes=[1, 3], axis=1)[1],
    "halves": lambda x: mb.split(x=x, num_splits=2, axis=1)[0],
    "slice": lambda x: mb.slice_by_index(
        x=x,
        begin=[0, 1, 2, 0],
        end=[0, 0, -1, 0],
        stride=[1, 1, 2, -1],
        begin_mask=[True, False, False, True],
        end_mask=[True, False, False, True],
        squeeze_mask=[False, True, False, False],
    ),
    "by_size": lambda x: mb.slice_by_size(x=x, begin=[0, 1, 2, 3], size=[1, 2, 4, 5]),
    "windows": lambda x: mb.sliding_windows(x=x, axis=2, size=3, stride=2),
    "one_hot": lambda x: mb.one_hot(indices=mb.reduce_argmax(x=x, axis=1), one_hot_vector_size=4, axis=1),
    "measured": lambda x: mb.reshape(x=x, shape=mb.concat(values=[mb.mul(x=length(x, 2), y=2), [-1]], axis=0)),
    "filled": lambda x: mb.fill(shape=mb.shape(x=rows(x)), value=1.0),
    "counted": lambda x: mb.range_1d(start=1, end=mb.squeeze(x=length(x, 3)), step=2),
    "repeated": repeated,
    "chosen": chosen,
}
IN_PROGRAMS: Cases = {
    "attention": lambda x: mb.scaled_dot_product_attention(query=x, key=x, value=x),
    "gru": lambda x: recurrent(mb.gru, 3, x, output_sequence=True),
    "along": lambda x: mb.gather_along_axis(x=x, indices=mb.reduce_argmin(x=x, axis=2, keep_dims=True), axis=2),
    "like": lambda x: mb.reshape_like(
        x=mb.reduce_sum(x=x, axes=[2, 3]), ref_tensors=[x, x], begins=[1, 0], ends=[2, 1], end_masks=[False, False]
    ),
    "resized": lambda x: mb.resize(x=x, shape=[0, 6], resized_dims=np.uint32(2)),
    "rounded": lambda x: mb.dequantize(input=mb.quantize(input=x, scale=0.5, output_dtype="int8"), scale=0.5),
}


def program(cases: Cases, size: Any, target: Any) -> Any:
    def main(x: Any) -> Any:
        return [mb.identity(x=case(x), name=f"{name}_result") for name, case in cases.items()]

    return mb.program(input_specs=[mb.TensorSpec((1, 4, *size))], opset_version=target)(main)


def convert(source: Any, target: Any, **options: Any) -> Any:
    if target != ct.target.iOS14:
        options |= {"compute_precision": ct.precision.FLOAT32, "pass_pipeline": ct.PassPipeline.EMPTY}
    return ct.convert(source, minimum_deployment_target=target, skip_model_load=True, **options)


def save(model: Any, name: str) -> None:
    """A package is zipped, so that it is one file."""
    if not name.endswith(".mlpackage"):
        model.save(str(FOLDER / name))
        return
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/{name}")
        shutil.make_archive(str(FOLDER / name), "zip", folder)


def operations() -> None:
    cases = IN_BOTH_FORMS | IN_PROGRAMS
    flexible = [ct.TensorType("x", (1, 4, ct.RangeDim(8, 64, default=12), ct.RangeDim(8, 64, default=10)))]
    for name, own, target in (
        ("layers.mlmodel", IN_BOTH_FORMS, ct.target.iOS14),
        ("operations.mlpackage", cases, ct.target.iOS18),
    ):
        save(convert(program(own, (get_new_symbol(), get_new_symbol()), target), target, inputs=flexible), name)
    shapes = {}
    for size in SIZES:
        outputs = program(cases, size, ct.target.iOS18).functions["main"].outputs
        shapes["{}x{}".format(*size)] = {output.name: [int(length) for length in output.shape] for output in outputs}
    (FOLDER / "shapes.json").write_text(json.dumps(shapes) + "\n")


def layered(target: Any) -> Any:
    def main(x: Any) -> Any:
        x = mb.conv(x=x, weight=floats(16, 4, 3, 3), name="conv")
        return mb.linear(x=mb.reduce_mean(x=x, axes=[2, 3]), weight=floats(24, 16), name="linear")

    source = mb.program(input_specs=[mb.TensorSpec((1, 4, 5, 5))], opset_version=target)(main)
    return ct.convert(source, minimum_deployment_target=target, skip_model_load=True)


def compressed_programs() -> dict[str, Any]:
    def step(function: Any, config: Any, **settings: Any) -> Any:
        options = optimize.OptimizationConfig(global_config=config(weight_threshold=100, **settings))
        return lambda model, is_joint: function(model, options, joint_compression=is_joint)

    def linear(**settings: Any) -> Any:
        return step(optimize.linear_quantize_weights, optimize.OpLinearQuantizerConfig, **settings)

    def palette(**settings: Any) -> Any:
        return step(optimize.palettize_weights, optimize.OpPalettizerConfig, mode="uniform", **settings)

    prune = step(optimize.prune_weights, optimize.OpMagnitudePrunerConfig, target_sparsity=0.6)
    old, new = ct.target.iOS16, ct.target.iOS18
    recipes = {
        "affine": (old, linear(mode="linear")),
        "old_palette": (old, palette(nbits=6)),
        "old_sparse": (old, prune),
        "blocks": (new, linear(mode="linear", dtype="int4", granularity="per_block", block_size=2)),
        "palettes": (new, palette(nbits=3, granularity="per_grouped_channel", group_size=4)),
        "scaled_palette": (new, palette(nbits=4, enable_per_channel_scale=True)),
        "quantized_palette": (new, palette(nbits=2), linear(granularity="per_tensor")),
        "sparse": (new, prune),
        "sparse_blocks": (new, prune, linear(mode="linear")),
        "sparse_palette": (new, prune, palette(nbits=3)),
    }
    weights = {}
    for name, (target, *steps) in recipes.items():
        model = layered(target)
        for position, apply in enumerate(steps):
            model = apply(model, position > 0)
        save(model, f"{name}.mlpackage")
        for operation in optimize.decompress_weights(model)._mil_program.functions["main"].operations:
            if operation.op_type in {"conv", "linear"}:
                weights[f"{name}.mlpackage.zip/{operation.op_type}"] = operation.weight.val
    return weights | vector_palette()


def vector_palette() -> dict[str, Any]:
    def main(x: Any) -> Any:
        indices = RANDOM.integers(0, 4, (12, 16)).astype(types.np_uint2_dtype)
        weight = mb.constexpr_lut_to_dense(indices=indices, lut=floats(3, 2, 4, 2), vector_axis=0)
        weights["vectors.mlpackage.zip/linear"] = weight.op.materialized_val_inference()
        return mb.linear(x=x, weight=weight)

    weights: dict[str, Any] = {}
    source = mb.program(input_specs=[mb.TensorSpec((1, 16))], opset_version=ct.target.iOS18)(main)
    save(convert(source, ct.target.iOS18), "vectors.mlpackage")
    return weights


def compressed_networks() -> dict[str, Any]:
    weights = {}
    linear, table = ct.models._QUANTIZATION_MODE_LINEAR_QUANTIZATION, ct.models._QUANTIZATION_MODE_LOOKUP_TABLE_LINEAR
    for name, bits, mode in ("half", 16, linear), ("linear8", 8, linear), ("linear5", 5, linear), ("table3", 3, table):
        spec = layered(ct.target.iOS14).get_spec()
        quantization_utils._quantize_spec_weights(
            spec, bits, mode, selector=quantization_utils.QuantizedLayerSelector()
        )
        ct.utils.save_spec(spec, str(FOLDER / f"{name}.mlmodel"))
        if bits < 16:
            quantization_utils._dequantize_nn_spec(spec.neuralNetwork)
        first, *_, last = spec.neuralNetwork.layers
        for key, stored, shape in ("conv", first.convolution, (16, 4, 3, 3)), ("linear", last.innerProduct, (24, 16)):
            numbers = (
                np.frombuffer(stored.weights.float16Value, np.float16) if bits == 16 else stored.weights.floatValue
            )
            weights[f"{name}.mlmodel/{key}"] = np.reshape(numbers, shape)
    return weights


def legacy() -> None:
    """Networks with arrays of rank 5, a loop that counts, and a pipeline."""
    net = NeuralNetworkBuilder(
        [("image", datatypes.Array(3, 8, 6))], [("scores", datatypes.Array(3))], mode="classifier"
    )
    net.add_convolution(
        "conv", 3, 4, 3, 3, 1, 1, "same", 1, floats(3, 3, 3, 4), floats(4), True, False, None, "image", "a"
    )
    net.add_batchnorm("norm", 4, floats(4), floats(4), floats(4), floats(4) ** 2, "a", "b")
    net.add_activation("relu", "RELU", "b", "c")
    net.add_pooling("pool", 2, 2, 2, 2, "MAX", "VALID", "c", "d")
    net.add_permute("permute", (0, 2, 3, 1), "d", "e")
    net.add_flatten("flatten", 0, "e", "f")
    net.add_inner_product("dense", floats(3, 48), floats(3), 48, 3, True, "f", "g")
    net.add_softmax("softmax", "g", "scores")
    net.set_pre_processing_parameters(["image"], is_bgr=True, image_scale=0.5, red_bias=-1.0)
    net.set_class_labels(["cat", "dog", "owl"])
    ct.utils.save_spec(net.spec, str(FOLDER / "classifier.mlmodel"))

    vector = datatypes.Array(4)
    first = NeuralNetworkBuilder([("x", datatypes.Array(5))], [("hidden", vector)], mode="regressor")
    first.add_simple_rnn("layer", floats(4, 4), floats(4, 5), floats(4), 4, 5, "TANH", ["x"], ["hidden"])
    second = NeuralNetworkBuilder([("hidden", vector)], [("state", vector)], disable_rank5_shape_mapping=True)
    second.add_copy("layer", "hidden", "state")
    body = NeuralNetworkBuilder(nn_spec=second.add_loop("loop", max_iterations=7).loop.bodyNetwork)
    body.add_inner_product("step", floats(4, 4), None, 4, 4, False, "state", "next")
    body.add_copy("keep", "next", "state")
    last = ct.proto.Model_pb2.Model(specificationVersion=1)
    last.description.input.extend(second.spec.description.output)
    last.description.output.add(name="price").type.doubleType.SetInParent()
    last.glmRegressor.weights.add().value.extend(floats(4))
    whole = pipeline.Pipeline([("x", datatypes.Array(5))], [("price", datatypes.Double())])
    for stage in first.spec, second.spec, last:
        whole.add_model(stage)
    ct.utils.save_spec(whole.spec, str(FOLDER / "pipeline.mlmodel"))


def functions() -> None:
    """Two functions that share a weight: one with a state, and a classifier of enumerated shapes."""
    weight, target = floats(3, 8).astype(np.float16), ct.target.iOS18

    def remember(x: Any, total: Any) -> Any:
        summed = mb.add(x=mb.read_state(input=total), y=mb.linear(x=x, weight=weight))
        return mb.relu(x=mb.coreml_update_state(state=total, value=summed), name="y")

    def classify(x: Any) -> Any:
        return mb.softmax(x=mb.linear(x=mb.reduce_mean(x=x, axes=[1]), weight=weight))

    specs = [mb.TensorSpec((1, 8), types.fp16), mb.StateTensorSpec((1, 3), types.fp16)]
    stateful = convert(mb.program(input_specs=specs, opset_version=target)(remember), target)
    source = mb.program(input_specs=[mb.TensorSpec((1, get_new_symbol(), 8), types.fp16)], opset_version=target)(
        classify
    )
    inputs = [ct.TensorType("x", ct.EnumeratedShapes([(1, 2, 8), (1, 6, 8)]), dtype=np.float16)]
    classifier = convert(source, target, inputs=inputs, classifier_config=ct.ClassifierConfig(["a", "b", "c"]))
    with tempfile.TemporaryDirectory() as folder:
        description = ct.utils.MultiFunctionDescriptor()
        for name, model in ("classify", classifier), ("remember", stateful):
            model.save(f"{folder}/{name}.mlpackage")
            description.add_function(f"{folder}/{name}.mlpackage", "main", name)
        description.default_function_name = "remember"
        ct.utils.save_multifunction(description, f"{folder}/both/functions.mlpackage")
        shutil.make_archive(str(FOLDER / "functions.mlpackage"), "zip", f"{folder}/both")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    legacy()
    operations()
    np.savez_compressed(FOLDER / "weights.npz", **compressed_programs(), **compressed_networks())
    functions()
