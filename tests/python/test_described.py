"""Graphs from a config.json or from GGUF's metadata: their numbers, and what happens when something does not fit."""

import json
import math
import random
import struct
import zipfile

import gguf_files
import numpy as np
import pytest
from language_models import DIMS, FOLDER, MEASURES, besides_defaults, config

WIDTHS = {"F32": 4, "I32": 4, "I64": 8, "F16": 2, "BF16": 2, "U8": 1, "F8_E4M3": 1}
LAYER = "model.layers.1."


def save(folder, settings, tensors=None, fill=None):
    """A tensor is a shape of float32, or a type and a shape. Its bytes are zero, unless `fill` has one for it."""
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(settings))
    if tensors is not None:
        header, data = {}, b""
        for name, tensor in sorted(tensors.items()):
            dtype, shape = tensor if isinstance(tensor, tuple) else ("F32", tensor)
            own = (fill or {}).get(name, b"\0") * (WIDTHS[dtype] * math.prod(shape))
            header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(data), len(data) + len(own)]}
            data += own
        header = json.dumps(header).encode()
        (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
    return folder


def shapes(opscope, family):
    return {weight["name"]: weight["shape"] for weight in opscope.info(FOLDER / f"{family}.json")["weights"]}


def measures(info):
    return info["parameters"] - info["quantization_parameters"], info["macs"], info["cache_elements"]


def layout(opscope, path):
    return json.loads(opscope("export", path, "--format=layout", "-o-").stdout)


@pytest.mark.parametrize("family", MEASURES)
def test_each_family_measures_as_in_transformers_also_as_json(opscope, family):
    info = opscope.info(path := FOLDER / f"{family}.json", *DIMS)
    warnings = besides_defaults(info["warnings"])
    assert (measures(info), warnings, info["stopped"], info["described"]) == (MEASURES[family], [], [], True)
    saved = opscope("export", path, "--format=json", "-o-").stdout
    again = json.loads(opscope("info", "-", "--json", *DIMS, stdin=saved).stdout)
    assert (measures(again), again["described"]) == (MEASURES[family], True)


@pytest.mark.parametrize(("family", "parameters"), [("mixtral", 1144), ("bert", 998)])
def test_a_saved_model_opens_as_a_zip_a_folder_or_its_weight_file(opscope, tmp_path, family, parameters):
    zipfile.ZipFile(FOLDER / f"{family}.zip").extractall(tmp_path)
    for path in FOLDER / f"{family}.zip", tmp_path, tmp_path / "model.safetensors", tmp_path / "config.json":
        info = opscope.info(path)
        assert (info["parameters"], info["weight_bytes"], info["warnings"]) == (parameters, 2 * parameters, [])
    assert json.loads(opscope("check", tmp_path, "--json").stdout)["findings"] == []
    (tmp_path / "model.safetensors").unlink()
    assert opscope.info(tmp_path)["format"] == "config"


def test_the_picture_and_info_say_where_the_wiring_is_from(opscope, fixtures):
    for command in ["info"], ["export", "--format=svg", "-o-"]:
        assert "s description" in opscope(*command, FOLDER / "llama.json").stdout
        assert "s description" not in opscope(*command, fixtures / "onnx/unet-legacy-opset13.onnx").stdout


@pytest.mark.parametrize("family", ["llama", "qwen3"])
def test_the_projections_of_attention_are_drawn_side_by_side(opscope, family):
    scene = layout(opscope, FOLDER / f"{family}.json")
    assert {box.get("repeat", 1) for box in scene["nodes"] + scene["groups"]} == {1, 4}


def test_the_cache_follows_its_formula_at_any_size(opscope, tmp_path):
    dice = random.Random(1)
    for _ in range(8):
        batch, sequence, window, layers, groups, size = (dice.randint(1, 12) for _ in range(6))
        sizes = {"num_hidden_layers": layers, "num_key_value_heads": groups, "num_attention_heads": 3 * groups}
        save(tmp_path, config("gemma2", sliding_window=window, head_dim=size, **sizes))
        tokens = layers // 2 * sequence + (layers + 1) // 2 * min(sequence, window - 1)
        info = opscope.info(tmp_path, f"--dim=batch={batch}", f"--dim=sequence={sequence}")
        assert info["cache_elements"] == 2 * batch * tokens * groups * size
    assert opscope.info(FOLDER / "llama.json", "--dim=batch=1")["cache_elements"] is None


def test_an_export_has_a_cache_if_it_hands_out_keys_and_values(opscope, fixtures):
    sizes = ["--dim=batch=2", "--dim=sequence=3", "--dim=past_sequence=4"]
    assert opscope.info(fixtures / "onnx/gpt2-noweights.onnx.gz", *sizes)["cache_elements"] == 2 * 12 * 2 * 7 * 768
    assert opscope.info(fixtures / "zoo/efficientnet.onnx.gz")["cache_elements"] is None


def test_the_keys_of_an_encoder_count_though_they_are_only_read(opscope):
    model = """<ir_version: 10, opset_import: ["": 23]>
    g (float[1,2,1,4] x, float[1,2,5,4] k, float[1,2,5,4] v, float[1,2,9,4] ek, float[1,2,9,4] ev) => (y, nk, nv) {
        a, nk, nv = Attention(x, x, x, "", k, v)
        y = Attention(a, ek, ev)
    }"""
    assert json.loads(opscope("info", "-", "--json", stdin=model).stdout)["cache_elements"] == 2 * 2 * (6 + 9) * 4


def test_old_files_lack_prefixes_and_store_buffers(opscope, tmp_path):
    tensors = {name.removeprefix("transformer."): shape for name, shape in shapes(opscope, "gpt2").items()}
    tensors |= {"h.0.attn.bias": [1, 1, 128, 128], "h.0.attn.masked_bias": []}
    info = opscope.info(save(tmp_path, config("gpt2"), tensors), *DIMS)
    assert (measures(info), info["warnings"]) == (MEASURES["gpt2"], [])


def test_old_files_of_bert_have_other_names_and_further_heads(opscope, tmp_path):
    def old(name):
        return name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    tensors = {old(name): shape for name, shape in shapes(opscope, "bert").items()}
    tensors |= {"bert.embeddings.position_ids": ("I64", [1, 128]), "cls.seq_relationship.weight": [2, 32]}
    info = opscope.info(save(tmp_path, config("bert"), tensors), *DIMS)
    assert measures(info) == (MEASURES["bert"][0] + 64, *MEASURES["bert"][1:])
    [warning] = info["warnings"]
    assert "'cls.seq_relationship.weight'; those 64 parameters are counted" in warning


@pytest.mark.parametrize(("byte", "more"), [(b"\0", 0), (b"\1", 96 * 32)])
def test_a_stored_copy_of_a_tied_weight_counts_only_if_it_differs(opscope, tmp_path, byte, more):
    tensors = shapes(opscope, "qwen3") | {"lm_head.weight": [96, 32]}
    info = opscope.info(save(tmp_path, config("qwen3"), tensors, {"lm_head.weight": byte}))
    assert (info["parameters"], len(info["warnings"])) == (MEASURES["qwen3"][0] + more, bool(more))


def packed(scheme, module, outputs, inputs):
    words = {"qzeros": ("I32", [1, outputs // 8]), "scales": ("F16", [1, outputs])}
    tensors = {
        "gptq": {"qweight": ("I32", [inputs // 8, outputs]), "g_idx": ("I32", [inputs]), **words},
        "awq": {"qweight": ("I32", [inputs, outputs // 8]), **words},
        "fp8": {"weight": ("F8_E4M3", [outputs, inputs]), "weight_scale_inv": [1, 1]},
        "fp8 by channel": {"weight": ("F8_E4M3", [outputs, inputs]), "weight_scale": [outputs, 1], "input_scale": []},
    }
    return {f"{module}.{name}": tensor for name, tensor in tensors[scheme].items()}


@pytest.mark.parametrize("scheme", ["gptq", "awq", "fp8", "fp8 by channel"])
def test_quantized_weights_count_by_their_logical_shapes(opscope, tmp_path, scheme):
    tensors = {}
    for name, shape in shapes(opscope, "qwen3_moe").items():
        if name.endswith("_proj.weight"):
            tensors |= packed(scheme, name.removesuffix(".weight"), *shape)
        elif name.endswith("experts.down_proj"):
            for expert in range(shape[0]):
                for own, sizes in {"gate": shape[:0:-1], "up": shape[:0:-1], "down": shape[1:]}.items():
                    tensors |= packed(scheme, name.replace("down", f"{expert}.{own}"), *sizes)
        elif not name.endswith("gate_up_proj"):
            tensors[name] = shape
    info = opscope.info(save(tmp_path, config("qwen3_moe"), tensors), *DIMS)
    assert (measures(info), info["warnings"], info["stopped"]) == (MEASURES["qwen3_moe"], [], [])


def test_experts_in_mxfp4(opscope, tmp_path):
    settings = config("gpt_oss", intermediate_size=64)
    want = opscope.info(save(tmp_path, settings), *DIMS)
    tensors = {weight["name"]: weight["shape"] for weight in want["weights"]}
    for name in [name for name in tensors if name.endswith("_proj")]:
        experts, inputs, outputs = tensors.pop(name)
        blocks = [experts, outputs, inputs // 32]
        tensors |= {f"{name}_blocks": ("U8", [*blocks, 16]), f"{name}_scales": ("U8", blocks)}
    info = opscope.info(save(tmp_path, settings, tensors), *DIMS)
    assert (measures(info), info["warnings"]) == (measures(want), [])


@pytest.mark.parametrize(
    ("settings", "tensors", "named"),
    [
        ({"model_type": "falcon"}, {}, "'falcon'"),
        ({"architectures": ["LlamaForRewards"]}, {}, "'LlamaForRewards'"),
        ({"hidden_act": "xielu"}, {}, "'hidden_act' to \"xielu\""),
        ({"add_cross_attention": True}, {}, "'add_cross_attention'"),
        ({"layer_types": ["linear_attention"] * 4}, {}, "'layer_types'"),
        ({"rope_scaling": {"type": "mrope"}}, {}, "mrope"),
        ({"num_key_value_heads": 3}, {}, "'num_key_value_heads'"),
        ({"hidden_size": "wide"}, {}, "'hidden_size'"),
        ({"num_hidden_layers": 5}, {}, "'model.layers.4.input_layernorm.weight', which is not stored"),
        ({"num_hidden_layers": 3}, {}, "does not explain 'model.layers.3."),
        ({"intermediate_size": 40}, {}, "[48, 32], where config.json implies [40, 32]"),
        ({}, {LAYER + "self_attn.q_norm.weight": [8]}, f"'{LAYER}self_attn.q_norm.weight'"),
        ({}, {LAYER + "mlp.up_proj.bias": [48]}, f"'{LAYER}mlp.up_proj.bias'"),
        ({}, {"model.embed_norm.weight": [32]}, "'model.embed_norm.weight'"),
        ({}, {"lm_head.bias": [96]}, "'lm_head.bias'"),
    ],
)
def test_what_is_in_doubt_is_named_and_not_wired(opscope, tmp_path, settings, tensors, named):
    tensors = shapes(opscope, "llama") | tensors
    info = opscope.info(save(tmp_path, config("llama", **settings), tensors))
    [warning] = info["warnings"]
    assert named in warning and (info["nodes"], info["described"], info["cache_elements"]) == (0, False, None)
    assert info["parameters"] == sum(map(math.prod, tensors.values()))


@pytest.mark.parametrize(
    "settings", [{"clip_qkv": 8}, {"auto_map": {"AutoModel": "own.Model"}}, {"quantization_config": {"bits": 4}}]
)
def test_a_setting_that_is_not_modelled_is_named(opscope, tmp_path, settings):
    info = opscope.info(save(tmp_path, config("llama", use_cache=True, is_novel=False, **settings)), *DIMS)
    [warning], [name] = besides_defaults(info["warnings"]), settings
    assert f"'{name}'" in warning and "is_novel" not in warning and measures(info) == MEASURES["llama"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"model_type": "falcon"}', "'falcon'"),
        ('// Mine\n{"model_type": "llama"}', "starts with a comment"),
        ('{"model_type": "llama", "hidden_size": }', "not valid JSON"),
        ('{"model_type": "llama", "num_hidden_layers": 2049}', "limit of 2048"),
        ('{"model_type": "gpt2", "n_embd": 1e18}', "'n_embd'"),
        ('{"model_type": "llama", "num_attention_heads": 0}', "'num_attention_heads'"),
    ],
)
def test_a_config_that_gives_no_graph_is_refused(opscope, text, message):
    assert message in opscope("info", "-", stdin=text, status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(opscope, tmp_path, encoding):
    save(tmp_path, {}, shapes(opscope, "llama"))
    (tmp_path / "config.json").write_text(json.dumps(config("llama"), indent=2), encoding, newline="\r\n")
    for path in tmp_path, tmp_path / "config.json":
        assert measures(opscope.info(path, *DIMS)) == MEASURES["llama"]


def test_unwired_modules_come_in_natural_order(opscope, tmp_path):
    tensors = opscope.info(save(tmp_path, config("llama", num_hidden_layers=11)))["weights"]
    save(tmp_path, {}, {weight["name"]: weight["shape"] for weight in tensors})
    info = opscope.info(tmp_path / "model.safetensors")
    assert (info["nodes"], info["weights"]) == (0, tensors)


GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
}
GGUF_NAMES |= {"input_layernorm": "attn_norm", "post_attention_layernorm": "ffn_norm", "o_proj": "output"}
GGUF_NAMES |= {"self_attn.": "attn_", "mlp.": "ffn_", "_proj": ""}
GGUF_KEYS = {"block_count": 4, "embedding_length": 32, "feed_forward_length": 48, "attention.head_count": 4}
GGUF_KEYS |= {"attention.head_count_kv": [2] * 4, "rope.dimension_count": 8, "rope.scaling.type": "none"}


def llama_gguf(opscope, path, keys=(), more=()):
    tensors = {}
    for name, shape in shapes(opscope, "llama").items():
        for theirs, own in GGUF_NAMES.items():
            name = name.replace(theirs, own)
        tensors[name] = np.zeros(shape, "f4")
    tensors |= {name: np.zeros(8, "f4") for name in more}
    metadata = {f"llama.{key}": value for key, value in (GGUF_KEYS | dict(keys)).items()}
    return gguf_files.write(path / "model.gguf", tensors, metadata, "llama")


def test_gguf_has_the_same_graph(opscope, tmp_path):
    info = opscope.info(llama_gguf(opscope, tmp_path, {"attention.clamp_kqv": 8.0}, ["rope_freqs.weight"]), *DIMS)
    [warning] = info["warnings"]
    assert measures(info) == MEASURES["llama"] and "'llama.attention.clamp_kqv'" in warning


@pytest.mark.parametrize(
    ("keys", "tensors", "named"),
    [
        ({"attention.head_count_kv": [2, 2, 1, 2]}, [], "'attention.head_count_kv'"),
        ({"expert_count": 4}, [], "'expert_used_count'"),
        ({}, ["blk.2.attn_gate.weight"], "'blk.2.attn_gate.weight'"),
    ],
)
def test_gguf_in_doubt_is_not_wired(opscope, tmp_path, keys, tensors, named):
    info = opscope.info(model := llama_gguf(opscope, tmp_path, keys, tensors))
    assert info["nodes"] == 0 and named in info["warnings"][0]
    assert named in opscope("info", model, *DIMS, status=2).stderr
