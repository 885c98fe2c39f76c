"""Each described family against `transformers`: parameters, cost, cache, modules and figure, also as GGUF."""

import json
import re

import gguf
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from language_models import BATCH, DIMS, MEASURES, SEQUENCE, besides_defaults
from language_models import config as written
from torch.utils.flop_counter import FlopCounterMode

QWEN_WINDOW = {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 2}
VARIANTS = [
    ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 6, "tie_word_embeddings": True}),
    ("mistral", {"sliding_window": None}),
    ("qwen2", QWEN_WINDOW),
    ("qwen2_moe", QWEN_WINDOW | {"decoder_sparse_step": 2, "qkv_bias": False}),
    ("qwen3_moe", QWEN_WINDOW | {"mlp_only_layers": [0], "attention_bias": True}),
    ("gemma3_text", {"sliding_window_pattern": 3, "tie_word_embeddings": False}),
    ("phi3", {"sliding_window": 7}),
    ("deepseek_v3", {"q_lora_rank": None, "n_group": 1, "topk_group": 1, "attention_bias": True}),
    ("gpt2", {"n_inner": 40, "tie_word_embeddings": False}),
    ("bert", {"tie_word_embeddings": False}),
]
TASKS = ["Model", "ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering"]
BERT_TASKS = ["ForPreTraining", "ForNextSentencePrediction", "LMHeadModel"]
HEADS = [
    (name, stem + task) for name, stem in [("llama", "Llama"), ("gpt2", "GPT2"), ("bert", "Bert")] for task in TASKS
]
HEADS += [("bert", f"Bert{task}") for task in BERT_TASKS]


def usual_class(name):
    return transformers.AutoModelForMaskedLM if name == "bert" else transformers.AutoModelForCausalLM


def configured(name, **more):
    return transformers.AutoConfig.for_model(**written(name, architectures=None, **more))


def built(name, **more):
    return usual_class(name).from_config(configured(name, **more)).eval()


def stored_parameters(model):
    routing_biases = (buffer for name, buffer in model.named_buffers() if name.endswith("correction_bias"))
    return model.num_parameters() + sum(bias.numel() for bias in routing_biases)


def measured(model):
    model.set_attn_implementation("eager")
    model.set_experts_implementation("eager")
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        cache = transformers.DynamicCache(config=model.config)
        keeps = model.config.model_type != "bert" or model.config.is_decoder
        model(torch.randint(1, 96, (BATCH, SEQUENCE)), **({"past_key_values": cache} if keeps else {}))
    # The table of angles is an outer product, which a runtime computes once.
    angles = sum(sum(ops.values()) for path, ops in counter.get_flop_counts().items() if path.endswith("rotary_emb"))
    return {
        "parameters": stored_parameters(model),
        "macs": (counter.get_total_flops() - angles) // 2,
        "cache_elements": sum(layer.keys.numel() + layer.values.numel() for layer in cache.layers) if keeps else None,
        "name": type(model).__name__,
        "warnings": [],
    }


def assert_measures(opscope, path, want):
    info = opscope.info(path, *DIMS)
    info["warnings"] = besides_defaults(info["warnings"])
    assert {key: info[key] for key in want} == want
    assert info["described"] and not info["stopped"]


@pytest.mark.parametrize(("name", "more"), [(name, {}) for name in MEASURES] + VARIANTS)
def test_a_folder_and_its_config_measure_as_the_model(opscope, tmp_path, name, more):
    model = built(name, **more)
    want = measured(model)
    assert more or MEASURES[name] == (want["parameters"], want["macs"], want["cache_elements"])
    model.save_pretrained(tmp_path / "published", max_shard_size="50KB")
    model.save_pretrained(tmp_path / "stacked", save_original_format=False)
    model.config.save_pretrained(tmp_path / "pickled")
    torch.save(model.state_dict(), tmp_path / "pickled/pytorch_model.bin")
    # Older files have only the settings that their authors gave.
    (tmp_path / "config.json").write_text(json.dumps(written(name, **more)))
    for path in "published", "stacked", "pickled", "published/config.json", "config.json":
        assert_measures(opscope, tmp_path / path, want)
    findings = json.loads(opscope("check", tmp_path / "published", "--json").stdout)["findings"]
    # Untied, BERT's head keeps a bias that nothing reads.
    assert [finding["subject"] for finding in findings] == (["cls.predictions.bias"] if name == "bert" and more else [])


@pytest.mark.parametrize(("name", "title"), HEADS)
def test_the_usual_heads(opscope, tmp_path, name, title):
    more = {"is_decoder": True} if title == "BertLMHeadModel" else {"num_labels": 2 if "Answer" in title else 5}
    model = getattr(transformers, title)(configured(name, **more)).eval()
    model.save_pretrained(tmp_path)
    assert_measures(opscope, tmp_path, measured(model))


@pytest.mark.parametrize("name", MEASURES)
def test_settings_that_are_left_out_have_the_librarys_defaults(opscope, tmp_path, name):
    config = transformers.AutoConfig.for_model(name)
    with torch.device("meta"):
        model = usual_class(name).from_config(config)
    config.architectures = [type(model).__name__]
    config.to_json_file(whole := tmp_path / "whole.json", use_diff=False)
    (bare := tmp_path / "bare.json").write_text(json.dumps({"model_type": name, "architectures": config.architectures}))
    # Longer than any window, but not than a table of positions.
    sequence = 500 if name in ("gpt2", "bert") else 9000
    infos = [opscope.info(path, "--dim=batch=1", f"--dim=sequence={sequence}") for path in (whole, bare)]
    infos = [info | {"metadata": None, "warnings": besides_defaults(info["warnings"])} for info in infos]
    assert infos[0] == infos[1]
    assert (infos[0]["parameters"], infos[0]["warnings"]) == (stored_parameters(model), [])


@pytest.mark.parametrize("name", MEASURES)
def test_modules_have_the_librarys_paths_and_classes(opscope, tmp_path, name):
    model = built(name)
    model.save_pretrained(tmp_path, save_original_format=False)
    scopes = json.loads(opscope("export", tmp_path, "--format=json", "-o-").stdout)["scopes"]
    ours = {scope["id"]: scope["class"] for scope in scopes}
    assert ours == {path: type(model.get_submodule(path)).__name__ for path in ours}
    assert {path for path, module in model.named_modules() if list(module.parameters(recurse=False))} <= set(ours)


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.inner = model

    def forward(self, input_ids):
        return self.inner(input_ids, use_cache=False).logits


def drawn(opscope, path):
    """The kinds of block in a figure, and its depths. An export proves a mask only where it is simple."""
    scene = json.loads(opscope("export", path, "--format=layout", "-o-").stdout)
    boxes = scene["nodes"] + scene["groups"]
    parts = [box["part"] for box in boxes if box.get("part") and box["part"]["kind"] in ("attention", "mlp", "experts")]
    settings = {json.dumps({key: part[key] for key in sorted(part.keys() - {"causal", "window"})}) for part in parts}
    return settings, max(box.get("blocks") or box.get("repeat", 1) for box in boxes)


@pytest.mark.parametrize("name", MEASURES)
def test_the_figure_is_that_of_the_export(opscope, tmp_path, name):
    model = built(name)
    model.save_pretrained(tmp_path)
    program = torch.export.export(Logits(model), (torch.randint(96, (BATCH, SEQUENCE)),))
    torch.export.save(program, tmp_path / "export.pt2")
    assert drawn(opscope, tmp_path) == drawn(opscope, tmp_path / "export.pt2")


def test_gemma_3_with_its_vision_tower_is_its_language_model(opscope, tmp_path):
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.Gemma3Config(text_config=configured("gemma3_text"), vision_config=vision)
    (model := transformers.Gemma3ForConditionalGeneration(config)).save_pretrained(tmp_path)
    info = opscope.info(tmp_path, *DIMS)
    assert (info["parameters"], info["macs"]) == (model.num_parameters(), MEASURES["gemma3_text"][1])
    assert "'vision_config'" in info["warnings"][0] and "'vision_tower." in info["warnings"][1]


@pytest.mark.parametrize("name", ["llama", "gpt2"])
@pytest.mark.parametrize(
    "scheme",
    [{"load_in_4bit": True}, {"load_in_4bit": True, "bnb_4bit_use_double_quant": True}, {"load_in_8bit": True}],
)
def test_weights_of_bitsandbytes_count_as_the_float_ones(opscope, tmp_path, name, scheme):
    built(name).save_pretrained(tmp_path / "float")
    quantization = transformers.BitsAndBytesConfig(**scheme)
    usual_class(name).from_pretrained(tmp_path / "float", quantization_config=quantization).save_pretrained(tmp_path)
    info = opscope.info(tmp_path, *DIMS)
    assert (info["parameters"] - info["quantization_parameters"], info["macs"], info["cache_elements"]) == MEASURES[
        name
    ]
    assert info["quantization_parameters"] and not info["warnings"]


ARCHITECTURES = {"mistral": "llama", "mixtral": "llama", "gemma3_text": "gemma3", "deepseek_v3": "deepseek2"}
ARCHITECTURES |= {"gpt_oss": "gpt-oss", "qwen2_moe": "qwen2moe", "qwen3_moe": "qwen3moe"}
WRITERS = {
    "add_block_count": "num_hidden_layers",
    "add_context_length": "max_position_embeddings",
    "add_embedding_length": "hidden_size",
    "add_feed_forward_length": "intermediate_size",
    "add_head_count": "num_attention_heads",
    "add_head_count_kv": "num_key_value_heads",
    "add_key_length": "head_dim",
    "add_value_length": "head_dim",
    "add_layer_norm_rms_eps": "rms_norm_eps",
    "add_sliding_window": "sliding_window",
    "add_expert_count": "num_experts",
    "add_expert_used_count": "num_experts_per_tok",
    "add_expert_feed_forward_length": "moe_intermediate_size",
    "add_final_logit_softcapping": "final_logit_softcapping",
    "add_q_lora_rank": "q_lora_rank",
    "add_kv_lora_rank": "kv_lora_rank",
    "add_leading_dense_block_count": "first_k_dense_replace",
    "add_expert_shared_count": "n_shared_experts",
    "add_expert_group_count": "n_group",
    "add_expert_group_used_count": "topk_group",
}


def converted_tensors(model):
    """The weights as llama.cpp's converter rearranges them, before it names them."""
    config = model.config
    for name, tensor in model.state_dict().items():
        name = name.replace("e_score_correction_bias", "e_score_correction.bias")
        name = re.sub(r"(experts\.\w+_proj|sinks)$", r"\1.weight", name.replace("_proj_bias", "_proj.bias"))
        is_transposed = (config.model_type == "gpt_oss" and tensor.ndim == 3) or re.search(r"\.c_\w+\.weight", name)
        tensor = tensor.mT if is_transposed else tensor
        if ".experts.gate_up" in name:
            halves = zip(["gate", "up"], tensor.chunk(2, dim=1), strict=True)
            yield from ((name.replace("gate_up", half), values) for half, values in halves)
        elif "kv_b_proj" in name:
            sizes = [config.qk_nope_head_dim, config.v_head_dim]
            keys, values = tensor.unflatten(0, (config.num_attention_heads, -1)).split(sizes, dim=1)
            yield from [(name.replace("kv_b", "k_b"), keys.mT), (name.replace("kv_b", "v_b"), values)]
        elif name != "lm_head.weight" or not config.tie_word_embeddings:
            yield name, tensor.squeeze(0)


def write_gguf(model, path):
    config = model.config
    architecture = ARCHITECTURES.get(config.model_type, config.model_type)
    writer = gguf.GGUFWriter(path, architecture)
    settings = {method: getattr(config, key, None) for method, key in WRITERS.items()}
    if architecture == "deepseek2":
        settings |= {"add_expert_count": config.n_routed_experts, "add_head_count_kv": 1}
        settings |= {"add_key_length": config.kv_lora_rank + config.qk_rope_head_dim}
        settings |= {"add_value_length": config.kv_lora_rank, "add_rope_dimension_count": config.qk_rope_head_dim}
        settings |= {"add_key_length_mla": config.qk_head_dim, "add_value_length_mla": config.v_head_dim}
        settings |= {"add_expert_gating_func": gguf.ExpertGatingFuncType.SIGMOID}
    for method, value in settings.items():
        if value:
            getattr(writer, method)(value)
    [known] = (key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    names = gguf.get_tensor_name_map(known, config.num_hidden_layers)
    for name, tensor in converted_tensors(model):
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), tensor.contiguous().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    return path


@pytest.mark.parametrize("name", MEASURES)
def test_a_gguf_file_measures_as_the_model(opscope, tmp_path, name):
    model = built(name, **({"sliding_window": None} if name == "mistral" else {}))
    if name == "bert":
        model = transformers.BertModel(model.config, add_pooling_layer=False).eval()
    want = measured(model) | ({"name": "LlamaForCausalLM"} if name == "mistral" else {})
    assert_measures(opscope, write_gguf(model, tmp_path / "model.gguf"), want)


@pytest.mark.parametrize(
    ("repository", "parameters", "depth", "heads"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", 134_515_008, 30, 9),
        ("openai-community/gpt2", 124_439_808, 12, 12),
        ("google-bert/bert-base-uncased", 110_106_428, 12, 12),
        ("sentence-transformers/all-MiniLM-L6-v2", 22_713_216, 6, 12),
    ],
)
def test_published_models(opscope, repository, parameters, depth, heads):
    folder = snapshot_download(repository, allow_patterns=["config.json", "model.safetensors"])
    assert opscope.info(folder)["parameters"] == parameters
    parts, blocks = drawn(opscope, folder)
    assert blocks == depth and heads in {json.loads(part).get("heads") for part in parts}
