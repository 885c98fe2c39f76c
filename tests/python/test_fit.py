"""`opscope fit`, against arithmetic."""

import json
import random

import pytest

WIDTH, HIDDEN, LAYERS, HEADS, KV_HEADS, VOCABULARY = 64, 96, 2, 4, 2, 320
HEAD = WIDTH // HEADS
LLAMA = {
    "model_type": "llama",
    "dtype": "bfloat16",
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 64,
}
TABLE, MLP, PROJECTIONS = VOCABULARY * WIDTH, 3 * WIDTH * HIDDEN, 2 * WIDTH * (HEADS + KV_HEADS) * HEAD
NORMS = (2 * LAYERS + 1) * WIDTH
PARAMETERS = 2 * TABLE + LAYERS * (MLP + PROJECTIONS) + NORMS
CACHED = LAYERS * 2 * KV_HEADS * HEAD
DEVICE = ["--flops=1T", "--bandwidth=1GB"]


@pytest.fixture
def fit(opscope):
    def fit(model, *flags, status=0, **dims):
        sizes = [f"--dim={name}={length}" for name, length in dims.items()]
        return json.loads(opscope("fit", model, "--json", *flags, *sizes, status=status).stdout)

    return fit


@pytest.fixture
def described(tmp_path):
    def described(**changes):
        (tmp_path / "config.json").write_text(json.dumps(LLAMA | changes))
        return tmp_path / "config.json"

    return described


@pytest.fixture
def graph(tmp_path):
    def graph(text):
        (tmp_path / "net.onnxtxt").write_text(f'<ir_version: 9, opset_import: ["": 18, "mine": 1]> {text}')
        return tmp_path / "net.onnxtxt"

    return graph


def zeros(name, *shape):
    count = shape[0] * shape[1]
    return f"float[{shape[0]}, {shape[1]}] {name} = {{{', '.join(['0'] * count)}}}"


PERCEPTRON = f"""g (float[batch, 4] x) => (y) <{zeros("v", 4, 8)}, {zeros("w", 8, 2)}>
    {{a = MatMul(x, v) b = Relu(a) y = MatMul(b, w)}}"""


def test_the_total_is_weights_cache_and_the_peak(fit, opscope, described):
    report = fit(described(), batch=3, sequence=10)
    peak = opscope.info(described(), "--dim=batch=3", "--dim=sequence=10")["peak_bytes"]
    parts = [report[f"{part}_bytes"] for part in ("weight", "cache", "activation")]
    assert parts == [2 * PARAMETERS, 2 * 30 * CACHED, peak]
    assert (report["total_bytes"], report["fits"], report["unknown"]) == (sum(parts), None, [])


def test_a_window_and_a_latent_vector_make_the_cache_smaller(fit, described):
    windowed = fit(described(model_type="mistral", sliding_window=8), batch=1, sequence=50)
    assert windowed["cache_bytes"] == 2 * 7 * CACHED
    assert "2 of 2 layers keep only their window of 8 tokens." in windowed["assumptions"]
    sizes = {"kv_lora_rank": 12, "q_lora_rank": 8, "qk_rope_head_dim": 4, "qk_nope_head_dim": 8, "v_head_dim": 8}
    latent = fit(described(model_type="deepseek_v3", num_key_value_heads=HEADS, **sizes), batch=1, sequence=50)
    assert latent["cache_bytes"] == 2 * 50 * LAYERS * (12 + 4)
    assert any("latent" in sentence for sentence in latent["assumptions"])


@pytest.mark.parametrize(("name", "bits"), [("float32", 32), ("FP16", 16), ("fp8", 8), ("int4", 4), ("q8_0", 8.5)])
def test_other_element_types(fit, described, name, bits):
    own = fit(described(), batch=1, sequence=16)
    other = fit(described(), "--weights-as", name, "--cache-as", name, batch=1, sequence=16)
    assert (other["weight_bytes"], other["cache_bytes"]) == (PARAMETERS * bits / 8, 16 * CACHED * bits / 8)
    assert other["activation_bytes"] == own["activation_bytes"]


def test_the_cache_follows_the_activations_type(fit, described):
    own = fit(described(), batch=1, sequence=16)
    wide = fit(described(), "--activations-as=float32", batch=1, sequence=16)
    assert [wide[key] / own[key] for key in ("weight_bytes", "cache_bytes", "activation_bytes")] == [1, 2, 2]


def test_another_type_drops_the_scales_of_a_quantized_model(fit, opscope, fixtures):
    info = opscope.info(model := fixtures / "onnx/resnet-qdq-int8.onnx")
    assert fit(model, batch=1)["weight_bytes"] == info["weight_bytes"]
    weights = info["parameters"] - info["quantization_parameters"]
    assert fit(model, "--weights-as=float32", batch=1)["weight_bytes"] == 4 * weights


def test_what_is_quantized_cannot_be_trained(opscope, described, fixtures):
    said = opscope("fit", described(), "--training=adam", "--weights-as=int4", status=2).stderr
    assert "quantized weights cannot be trained" in said
    for name in "onnx/resnet-qdq-int8.onnx", "tflite/resnet-int8.tflite":
        said = opscope("fit", fixtures / name, "--training=adam", "--weights-as=float32", status=2).stderr
        assert "quantized activations cannot be trained" in said


@pytest.mark.parametrize("seed", range(6))
def test_the_largest_length_fits_and_the_next_does_not(fit, described, seed):
    chance = random.Random(seed)
    model = described(**chance.choice([{}, {"model_type": "mixtral", "sliding_window": 16}]))
    flags = [f"--memory={chance.randrange(20, 900)}MB", *[[], ["--training=adamw"], ["--cache-as=Q4_0"]][seed % 3]]
    sizes = {"batch": chance.randrange(1, 4), "sequence": chance.randrange(1, 40)}
    for name, length in fit(model, *flags, **sizes)["largest"].items():
        assert fit(model, *flags, **sizes | {name: length})["fits"] is True
        assert fit(model, *flags, status=1, **sizes | {name: length + 1})["fits"] is False


def test_a_chunk_bounds_the_activations_and_not_the_cache(fit, described):
    chunk = fit(described(), batch=1, sequence=8)
    memory = 2 * PARAMETERS + chunk["activation_bytes"] + 2 * 1000 * CACHED
    report = fit(described(), "--chunk=8", f"--memory={memory}", batch=1, sequence=1000)
    assert (report["total_bytes"], report["largest"]) == (memory, {"batch": 1, "sequence": 1000})
    assert report["warnings"] == ["the model was made for sequences of up to 64 tokens"]
    windowed = described(model_type="mistral", sliding_window=8)
    assert fit(windowed, "--chunk=8", "--memory=1GB", batch=1, sequence=9)["largest"]["sequence"] is None


def test_the_largest_length_is_one_that_the_model_runs_on(fit, fixtures, tmp_path):
    (gpt2 := tmp_path / "config.json").write_text('{"model_type": "gpt2", "n_layer": 1, "n_positions": 100}')
    report = fit(gpt2, "--memory=9GB", batch=1, sequence=101)
    assert (report["largest"]["sequence"], report["context_length"]) == (100, 100)
    assert report["warnings"] == ["the model has 100 positions, so it cannot run on 101"]
    assert fit(fixtures / "onnx/bert-base-noweights.onnx.gz", "--memory=9GB")["largest"]["sequence"] == 512
    unet = fixtures / "onnx/unet-legacy-opset13.onnx"
    height = fit(unet, "--memory=1000100", batch=1, height=32, width=32)["largest"]["height"]
    assert fit(unet, "--memory=1000100", batch=1, height=height, width=32)["fits"]


def test_a_whole_input_shape_sets_its_dimensions(fit, described):
    by_shape = fit(described(), "--memory=1GB", "--input-shape=input_ids=2,9", *DEVICE)
    assert by_shape == fit(described(), "--memory=1GB", *DEVICE, batch=2, sequence=9)


def test_an_exported_cache_counts_once(fit, fixtures):
    sizes = {"batch": 1, "past_sequence": 999, "sequence": 1, "total_sequence": 1000}
    report = fit(fixtures / "onnx/gpt2-noweights.onnx.gz", *DEVICE, **sizes)
    assert report["cache_bytes"] == 4 * 1000 * 12 * 2 * 768
    assert report["activation_bytes"] < report["cache_bytes"] / 4
    tables = 4 * 768 * (50257 + 1024)
    assert report["time"]["run"]["bytes"] == report["weight_bytes"] - tables + 2 * 4 * 768 + report["cache_bytes"]


def test_what_a_branch_holds_counts(fit, graph):
    model = graph("""g (bool c, float[1] x) => (float[1] y) {y = If(c) <
        then_branch = t () => (float[1] a) <int64[1] n = {1000}> {wide = Expand(x, n) a = ReduceSum(wide)},
        else_branch = e () => (float[1] b) {b = Neg(x)}>}""")
    assert fit(model)["activation_bytes"] == 1 + 4 + 4 + 4000


def test_unset_dimensions_give_no_total_but_the_longest_sequence(fit, described):
    report = fit(described(), "--memory=1GB")
    assert [report[key] for key in ("cache_bytes", "activation_bytes", "total_bytes", "fits")] == [None] * 4
    assert report["least_bytes"] == fit(described(), batch=1, sequence=1)["total_bytes"]
    longest = fit(described(), "--memory=1GB", batch=1, sequence=1)["largest"]["sequence"]
    assert report["largest"] == {"batch": None, "sequence": longest}


@pytest.mark.parametrize(
    ("node", "words"), [("mine.Warp", "the operator is unknown"), ("NonZero", "nonzero_1, which a run decides")]
)
def test_an_unknown_size_gives_no_total(fit, opscope, graph, node, words):
    model = graph(f"g (float[100] x) => (y) {{y = {node}(x)}}")
    report = fit(model, "--memory=1GB", status=2)
    assert (report["total_bytes"], report["least_bytes"], report["fits"]) == (None, 400, None)
    assert words in report["unknown"][0]
    assert "at least 400 B" in opscope("fit", model).stdout
    assert fit(model, "--memory=399", status=1)["fits"] is False


def test_weights_without_a_graph_give_no_total(fit, opscope, fixtures):
    report = fit(model := fixtures / "checkpoint/resnet-state-dict-torch28.pth", *DEVICE)
    assert report["weight_bytes"] == opscope.info(model)["weight_bytes"]
    assert [report["cache_bytes"], report["total_bytes"], report["time"]["run"]] == [None] * 3


@pytest.mark.parametrize(("optimizer", "states"), [("sgd", 0), ("momentum", 1), ("AdamW", 2)])
def test_training(fit, graph, optimizer, states):
    report = fit(graph(PERCEPTRON), f"--training={optimizer}", *DEVICE, batch=10)
    assert (report["gradient_bytes"], report["optimizer_bytes"]) == (4 * 48, 4 * 48 * states)
    saved, peak = 4 * 10 * (4 + 8), 4 * 10 * (8 + 8)
    assert report["activation_bytes"] == saved + peak
    assert report["time"]["run"]["flops"] == 2 * 10 * (2 * 32 + 3 * 16)


def test_mixed_precision_takes_sixteen_bytes_a_parameter_and_no_cache(fit, described):
    report = fit(described(), "--training=adam", batch=1, sequence=8)
    assert (report["total_bytes"] - report["activation_bytes"], report["cache_bytes"]) == (16 * PARAMETERS, 0)


def test_a_prompt_is_limited_by_compute_and_a_token_by_bandwidth(fit, described):
    time = fit(described(), "--flops=1G", "--bandwidth=100MB/s", batch=1, sequence=60)["time"]
    products, per_key = TABLE + LAYERS * (MLP + PROJECTIONS), LAYERS * 2 * WIDTH
    assert (time["run"]["flops"], time["run"]["limit"]) == (2 * (60 * products + per_key * 60 * 61 / 2), "compute")
    read = 2 * (PARAMETERS - TABLE + WIDTH + 60 * CACHED)
    assert (time["token"]["flops"], time["token"]["bytes"]) == (2 * (products + per_key * 61), read)
    assert (time["token"]["seconds"], time["token"]["limit"]) == (pytest.approx(read / 1e8), "bandwidth")
    modules = {module["path"]: module["bytes"] for module in time["token"]["modules"]}
    assert modules["model.layers.*.mlp"] == 2 * LAYERS * MLP


def test_a_token_reads_only_its_experts(fit, described):
    model = described(model_type="mixtral", num_local_experts=8, num_experts_per_tok=2)
    dense = 2 * (PARAMETERS - TABLE + WIDTH + CACHED + LAYERS * (8 * WIDTH - MLP))
    assert fit(model, *DEVICE, batch=1, sequence=1)["time"]["token"]["bytes"] == dense + 2 * LAYERS * 2 * MLP
    report = fit(model, *DEVICE, batch=1, sequence=1000)
    assert report["time"]["run"]["bytes"] == report["weight_bytes"] + report["cache_bytes"]


@pytest.mark.parametrize(
    ("size", "count"), [("24GB", 24e9), ("1.5 GiB", 3 << 29), ("2g", 2e9), ("1_000", 1e3), ("4e9", 4e9), ("900B", 900)]
)
def test_sizes_as_people_write_them(fit, graph, size, count):
    assert fit(graph(PERCEPTRON), "--memory", size, batch=1)["memory_bytes"] == count


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--memory=lots", "like 24GB"),
        ("--memory=-1GB", "like 24GB"),
        ("--memory=nan", "like 24GB"),
        ("--flops=0", "at least 1"),
        ("--chunk=0", "at least 1"),
        ("--weights-as=string", "no element type"),
        ("--weights-as=Q4_K_M", "a mix of block types"),
        ("--activations-as=int8", "floating-point"),
        ("--training=lbfgs", "adamw"),
    ],
)
def test_a_bad_setting_is_explained(opscope, graph, flag, words):
    assert words in opscope("fit", graph(PERCEPTRON), flag, status=2).stderr


def test_a_setting_that_changes_nothing_gets_a_warning(opscope, graph):
    said = opscope("fit", graph(PERCEPTRON), "--cache-as=int8", "--chunk=4").stderr
    assert said.count("changes nothing") == 2


def test_sizes_that_overflow_give_no_total(fit, described):
    report = fit(described(), "--memory=1GB", *DEVICE, status=2, batch=1 << 62, sequence=1 << 62)
    assert report["total_bytes"] is None
