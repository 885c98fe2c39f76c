"""Keras's files, against the answers that Keras 2 and 3 gave when they saved them."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).resolve().parents[1] / "fixtures/keras"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def layer(kind, name, *reads, **config):
    nodes = [[[read, 0, 0, {}] for read in reads]] if reads else []
    return {"class_name": kind, "name": name, "config": {"name": name, **config}, "inbound_nodes": nodes}


def functional(*layers, name="net"):
    start = layer("InputLayer", "x", batch_input_shape=[None, 4], dtype="float32")
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [[layers[-1]["name"], 0, 0]]}
    return {"class_name": "Model", "config": {"name": name, "layers": [start, *layers], **ends}}


def repacked(source, target, changes):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            if (content := changes.get(name, lambda same: same)(old.read(name))) is not None:
                new.writestr(name, content)
    return target


@pytest.mark.parametrize("name", ANSWERS)
def test_shapes_parameters_and_values_are_keras_own(opscope, tmp_path, name):
    info, answer = opscope.info(FOLDER / name, "--dim=batch=3"), ANSWERS[name]
    assert [[output["dtype"], output["shape"]] for output in info["outputs"]] == answer["outputs"]
    assert (info["format"], info["parameters"]) == ("keras", answer["parameters"])
    if answer["sums"]:
        opscope("weights", FOLDER / name, "-o", tmp_path / "weights.npz")
        sums = sorted(each.sum(dtype=np.float64) for each in np.load(tmp_path / "weights.npz").values())
        assert sums == pytest.approx(answer["sums"])


@pytest.mark.parametrize(
    ("name", "twin"),
    [("resnet.json", "resnet-float32"), ("transformer.json", "transformer-float32"), ("unet.keras", "unet-int8")],
)
def test_a_network_costs_and_folds_as_its_tflite_form(opscope, tmp_path, name, twin):
    def repeats(path):
        scene = json.loads(opscope("export", path, "--format=layout", "-o-").stdout)
        return max(box.get("repeat", 1) for box in scene["nodes"] + scene["groups"])

    twin = FOLDER.parent / f"tflite/{twin}.tflite"
    opscope("export", FOLDER / name, "-o", saved := tmp_path / "graph.json")
    assert opscope.info(FOLDER / name)["macs"] == opscope.info(saved)["macs"] == opscope.info(twin)["macs"]
    assert repeats(FOLDER / name) == repeats(twin)


def test_a_missing_weight_file_gives_a_warning_and_all_numbers(opscope, tmp_path):
    path = repacked(FOLDER / "unet.keras", tmp_path / "unet.keras", {"model.weights.h5": lambda _: None})
    assert "'model.weights.h5' is not in the archive" in opscope("info", path).stderr
    assert (opscope.info(path)["parameters"], opscope.info(path)["macs"]) == (2194, 757760)


def test_check_finds_a_weight_that_its_layer_would_not_load(opscope, tmp_path):
    change = {"config.json": lambda text: text.replace(b'"filters": 2,', b'"filters": 3,')}
    report = opscope("check", repacked(FOLDER / "unet.keras", tmp_path / "unet.keras", change), status=1).stdout
    assert "its kernel has the shape [1, 1, 4, 2], but the layer builds [1, 1, 4, 3]" in report


@pytest.mark.parametrize("length", [20, 2000, 20000])
def test_a_truncated_file_is_an_error(opscope, length):
    message = opscope("info", "-", stdin=(FOLDER / "text-keras2.h5").read_bytes()[:length], status=2).stderr
    assert "HDF5 file is" in message


def test_a_configuration_reads_the_same_however_it_is_saved(opscope):
    text = json.dumps(json.loads((FOLDER / "pairs-keras3.json").read_text()), indent="\t", sort_keys=True)
    want = opscope.info(FOLDER / "pairs-keras3.json")
    for encoding in "utf-8-sig", "utf-16":
        got = json.loads(opscope("info", "-", "--json", stdin=text.replace("\n", "\r\n").encode(encoding)).stdout)
        assert (got["ops"], got["parameters"]) == (want["ops"], want["parameters"])


def test_an_unknown_layer_stops_only_what_depends_on_it(opscope):
    layers = [layer("Mystery", "a", "x"), layer("Dense", "b", "x", units=5), layer("Add", "sum", "a", "b")]
    text = json.dumps(functional(*layers))
    nodes = json.loads(opscope("info", "-", "--nodes", "--json", "--dim=batch=2", stdin=text).stdout)["nodes"]
    assert {node["name"]: node["outputs"][0]["shape"] for node in nodes} == {"a": None, "b": [2, 5], "sum": None}


def test_a_cycle_opens_with_a_warning(opscope):
    text = json.dumps(functional(layer("Add", "a", "x", "b"), layer("ReLU", "b", "a")))
    assert "nothing defines" in opscope("info", "-", stdin=text).stderr


def test_models_that_call_each_other_twice_over_are_refused_quickly(opscope):
    model = functional(layer("ReLU", "relu", "x"))
    for _ in range(28):
        calls = [[["x", 0, 0, {}]], [["inner", 0, 0, {}]]]
        model = functional({**model, "name": "inner", "inbound_nodes": calls})
    assert "unfold to more than opscope's limit" in opscope("info", "-", stdin=json.dumps(model), status=2).stderr


def test_names_give_stages_and_blocks_and_leave_the_head_outside(opscope, tmp_path):
    layers, last = [], "x"
    for block in (f"conv{stage}_block{number}" for stage in (2, 3) for number in (1, 2, 3)):
        layers += [
            layer("Dense", f"{block}_1_dense", last, units=8 * int(block[4])),
            layer("Dense", f"{block}_2_dense", f"{block}_1_dense", units=4),
        ]
        layers.append(layer("Add", f"add_{len(layers)}", last, f"{block}_2_dense"))
        last = layers[-1]["name"]
    (path := tmp_path / "net.json").write_text(json.dumps(functional(*layers, layer("Dense", "head", last, units=2))))
    nodes = json.loads(opscope("export", path, "--format=json", "-o-").stdout)["nodes"]
    assert [node["scope"] == "conv3.block3" for node in nodes[-5:]] == [False, True, True, True, False]


def sequential(shape, *layers):
    layers[0]["config"]["batch_input_shape"] = [None, *shape]
    return {"class_name": "Sequential", "config": list(layers)}


def test_keras_1_is_read_with_its_channels_first(opscope):
    window = {"nb_row": 3, "nb_col": 2, "subsample": [2, 2], "border_mode": "same", "dim_ordering": "th"}
    model = sequential(
        [3, 8, 8],
        layer("Convolution2D", "conv", nb_filter=5, bias=False, **window),
        layer("UpSampling2D", "up", size=[3, 3]),
    )
    info = json.loads(opscope("info", "-", "--json", "--dim=batch=1", stdin=json.dumps(model)).stdout)
    assert (info["parameters"], info["macs"], info["outputs"][0]["shape"]) == (90, 90 * 16, [1, 5, 12, 12])


def test_keras_1_keeps_an_lstm_gate_by_gate(opscope):
    info = opscope.info(FOLDER / "lstm-keras1.h5", "--dim=batch=1")
    assert (info["parameters"], info["macs"]) == (4 * (2 + 3 + 1) * 3, 5 * 4 * (2 + 3) * 3)
    scene = json.loads(opscope("export", FOLDER / "lstm-keras1.h5", "--format=layout", "-o-").stdout)
    part = {"kind": "recurrent", "cell": "LSTM", "inputs": 2, "hidden": 3, "bidirectional": False}
    assert part in [box.get("part") for box in scene["nodes"]]


def test_the_model_json_of_tensorflow_js_opens_with_an_old_merge(opscope):
    merge = layer("Merge", "both", "x", "a", mode="concat", concat_axis=-1)
    text = json.dumps({"modelTopology": {"model_config": functional(layer("Dense", "a", "x", units=5), merge)}})
    info = json.loads(opscope("info", "-", "--json", stdin=text).stdout)
    assert (info["parameters"], info["outputs"][0]["shape"]) == (25, ["batch", 9])


def test_a_configuration_says_that_custom_weights_are_not_counted(opscope):
    text = json.dumps(functional(layer("QDense", "a", "x", units=5)))
    assert "such as QDense are not in the file, and not counted" in opscope("info", "-", stdin=text).stderr


def test_the_numbers_that_keras_gives_to_layers_make_no_blocks(opscope, tmp_path):
    layers, last = [layer("Reshape", "tokens", "x", target_shape=[2, 2])], "tokens"
    for number in ("", "_1", "_2"):
        attention = layer("MultiHeadAttention", f"attention{number}", last, last, num_heads=2, key_dim=4)
        layers += [attention, layer("Add", f"add{number}", last, attention["name"])]
        layers.append(layer("LayerNormalization", last := f"norm{number}", f"add{number}", axis=-1))
    (path := tmp_path / "net.json").write_text(json.dumps(functional(*layers)))
    assert "× 3" in opscope("export", path, "--depth=0", "-o-").stdout
