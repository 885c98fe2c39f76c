"""`opscope fit`, against arithmetic."""

import json
import random
import zipfile

import pytest
from language_models import FOLDER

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


def test_the_largest_length_is_one_that_the_model_runs_on(fit, opscope, fixtures, tmp_path):
    (gpt2 := tmp_path / "config.json").write_text('{"model_type": "gpt2", "n_layer": 1, "n_positions": 100}')
    report = fit(gpt2, "--memory=9GB", status=2, batch=1, sequence=101)
    assert (report["largest"]["sequence"], report["context_length"]) == (100, 100)
    assert (report["fits"], report["largest"]["batch"]) == (None, None) and "cannot run" in report["unknown"][0]
    for told in report, opscope.info(gpt2, "--dim=sequence=101"):
        assert told["warnings"][-1] == "the model has 100 positions, so it cannot run on 101"
    assert "cannot run" not in opscope("info", gpt2, "--dim=sequence=100").stderr
    assert fit(fixtures / "onnx/bert-base-noweights.onnx.gz", "--memory=9GB", status=2)["largest"]["sequence"] == 512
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
    report = fit(described(), "--memory=1GB", *DEVICE, status=2)
    assert "the time is unknown until batch, sequence are set" in report["unknown"][-1]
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


def test_an_amount_without_its_unit_gets_a_hint(fit, described):
    warnings = fit(described(), "--memory=24", "--flops=165", "--bandwidth=900", status=1)["warnings"]
    assert len(warnings) == 3 and "only 24 bytes" in warnings[0] and "24GiB" in warnings[0]
    assert fit(described(), "--memory=64KiB", status=1)["warnings"] == []


MATRICES = LAYERS * (MLP + PROJECTIONS)
INPUTS, OUTPUTS = LAYERS * (6 * WIDTH + HIDDEN), LAYERS * (3 * WIDTH + 2 * KV_HEADS * HEAD + 2 * HIDDEN)
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "GEMM"}
NF4 = {"quant_method": "bitsandbytes", "load_in_4bit": True, "llm_int8_skip_modules": None}
PER_AWQ = 1 / 2 + (2 + 1 / 2) / 32


@pytest.mark.parametrize(
    ("stated", "size"),
    [
        (AWQ, MATRICES * PER_AWQ),
        (AWQ | {"modules_to_not_convert": ["self_attn", "gate"]}, LAYERS * (MLP * PER_AWQ + 2 * PROJECTIONS)),
        (AWQ | {"modules_to_not_convert": ["model.layers.1.*"]}, (MLP + PROJECTIONS) * (PER_AWQ + 2)),
        (AWQ | {"modules_to_not_convert": ["model.layers.*.mlp"]}, LAYERS * (2 * MLP + PROJECTIONS * PER_AWQ)),
        ({"quant_method": "gptq", "bits": 8, "group_size": -1}, MATRICES + 3 * OUTPUTS + 4 * INPUTS),
        ({"quant_method": "fp8", "weight_block_size": [32, 32]}, MATRICES * (1 + 4 / 32**2)),
        (NF4, MATRICES * (1 / 2 + 4 / 64) + LAYERS * 7 * 4 * 16),
        (NF4 | {"bnb_4bit_use_double_quant": True}, MATRICES * (1 / 2 + 1 / 64) + LAYERS * 7 * 4 * (16 + 1 + 256)),
        ({"quant_method": "bitsandbytes", "load_in_8bit": True}, MATRICES + 4 * OUTPUTS),
    ],
)
def test_a_stated_quantization_is_applied(fit, described, stated, size):
    report = fit(model := described(quantization_config=stated), batch=1, sequence=8)
    assert (report["weight_bytes"], report["warnings"]) == (size + 2 * (PARAMETERS - MATRICES), [])
    assert fit(model, "--weights-as=float32")["weight_bytes"] == 4 * PARAMETERS


def test_gpt_oss_has_its_published_size(fit, opscope, tmp_path):
    stated = {"model_type": "gpt_oss", "num_hidden_layers": 24, "num_local_experts": 32}
    (model := tmp_path / "config.json").write_text(
        json.dumps(stated | {"quantization_config": {"quant_method": "mxfp4"}})
    )
    report = fit(model, "--memory=24GiB", batch=1, sequence=8192)
    assert (round(report["weight_bytes"] / 2**30, 1), report["fits"]) == (12.8, True)
    assert "bfloat16 is assumed" in report["warnings"][-1]
    # Its makers leave out the table of tokens.
    assert round((opscope.info(model)["active_parameters"] - 201088 * 2880) / 1e9, 2) == 3.61


@pytest.mark.parametrize(
    "changes",
    [
        {"quantization": {"bits": 4, "group_size": 64}},
        {"quantization_config": {"quant_method": "hqq"}},
        {"quantization_config": {"quant_method": "mxfp4"}},
        {"quantization_config": AWQ | {"group_size": 0}},
        {"quantization_config": AWQ | {"modules_to_not_convert": ["(q|k)_proj"]}},
        {"quantization_config": NF4 | {"llm_int8_skip_modules": ["mlp"]}},
        {"text_config": {"quantization_config": AWQ | {"dynamic": {"-:mlp": {}}}}},
    ],
)
def test_another_quantization_gives_no_verdict(fit, described, changes):
    report = fit(model := described(**changes), "--memory=100KB", *DEVICE, status=2, batch=1, sequence=1)
    assert [report["weight_bytes"], report["total_bytes"], report["fits"], report["time"]["run"]] == [None] * 4
    assert "--weights-as" in report["unknown"][0]
    report = fit(model, "--memory=100KB", "--weights-as=int4", batch=1, sequence=1)
    assert (report["weight_bytes"], report["fits"]) == (PARAMETERS / 2, True)


def test_guesses_are_named(fit, described, tmp_path):
    assert fit(described(dtype=None))["warnings"] == [
        "config.json names no 'dtype' to compute in, so float32 is assumed"
    ]
    (model := tmp_path / "config.json").write_text('{"model_type": "gpt2", "n_layer": 1, "n_embd": 24, "dtype": "f16"}')
    [warning] = fit(model)["warnings"]
    assert warning.endswith(": vocab_size 50257, num_attention_heads 12, max_position_embeddings 1024")


@pytest.mark.parametrize("seed", range(4))
def test_each_chunk_reads_the_weights_and_the_cache(fit, described, seed):
    chance = random.Random(seed)
    sequence, chunk, window = chance.randrange(20, 60), chance.randrange(2, 12), [None, 7, 19, 99][seed]
    model = described(model_type="mistral", sliding_window=window)
    whole, chunked = (
        fit(model, *DEVICE, *flags, batch=2, sequence=sequence)["time"]["run"] for flags in ([], [f"--chunk={chunk}"])
    )
    ends = [*range(chunk, sequence, chunk), sequence]
    cached = sum(2 * CACHED * min(end, (window or 99) - 1) for end in ends)
    assert chunked["bytes"] == 2 * (len(ends) * (PARAMETERS - TABLE) + 2 * sequence * WIDTH + cached)
    assert chunked["flops"] == whole["flops"]


def test_rates_count_the_tokens_of_the_whole_batch(fit, opscope, described):
    flags = [described(), "--flops=1G", "--dim=batch=2", "--dim=sequence=30"]
    time, text = fit(*flags)["time"], opscope("fit", *flags).stdout
    for tokens, bound in (60, time["run"]), (2, time["token"]):
        assert f"at most {round(tokens / bound['seconds']):,} tokens a second" in text


@pytest.mark.parametrize(
    ("changes", "length"),
    [
        ({"max_position_embeddings": None, "text_config": {"max_position_embeddings": 500}}, 500),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 50}}, 200),
        ({"rope_parameters": {"type": "yarn", "factor": 2}}, 128),
        ({"rope_scaling": {"rope_type": "llama3", "factor": 8, "original_max_position_embeddings": 50}}, 64),
    ],
)
def test_the_context_length(fit, described, changes, length):
    assert fit(described(**changes))["context_length"] == length


def test_blocks_that_do_not_divide_the_rows_get_a_warning(fit, described):
    [warning] = fit(described(hidden_size=256), "--weights-as=Q4_K")["warnings"]
    assert warning.startswith(f"{LAYERS * 256 * HIDDEN:,} of ") and f"such as of {HIDDEN}" in warning
    assert fit(described(), "--weights-as=Q8_0")["warnings"] == []
    assert f"heads of {HEAD}" in fit(described(), "--cache-as=Q8_0")["warnings"][0]


def test_a_missing_shard_is_named_when_a_dimension_is_refused(opscope, tmp_path):
    zipfile.ZipFile(FOLDER / "mixtral.zip").extractall(tmp_path)
    names = [weight["name"] for weight in opscope.info(tmp_path)["weights"]]
    (tmp_path / "model.safetensors").rename(tmp_path / "a.safetensors")
    shards = dict.fromkeys(names, "a.safetensors") | {"model.layers.9.input_layernorm.weight": "b.safetensors"}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    settings = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(settings | {"num_hidden_layers": 10}))
    said = opscope("fit", tmp_path, "--dim=batch=1", status=2).stderr
    assert "it has no graph" in said and "hint: the shard 'b.safetensors'" in said


def test_the_active_parameters_leave_out_the_other_experts(opscope, described):
    assert opscope.info(described())["active_parameters"] is None
    active = PARAMETERS + LAYERS * (MLP + 8 * WIDTH)
    for stated in None, AWQ:
        model = described(model_type="mixtral", num_local_experts=8, num_experts_per_tok=2, quantization_config=stated)
        assert opscope.info(model)["active_parameters"] == active
    assert f"{active:,} parameters for each token" in opscope("info", model).stdout
