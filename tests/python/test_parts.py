"""What modules are recognised as, and how deep their stages are."""

import json
import re

import numpy as np
import onnx
import pytest
from picture_checks import layout, save


def rows(opscope, model):
    return {row["path"]: row for row in opscope.info(model)["modules"]}


def attention(heads, size, **more):
    return {"kind": "attention", "heads": heads, "head_size": size, "cross": False, **more}


@pytest.mark.parametrize(
    ("file", "path", "part"),
    [
        ("zoo/vit.onnx.gz", "blocks.0.attn", attention(3, 32, kv_heads=3, rotary=False, causal=False)),
        ("zoo/vit.onnx.gz", "blocks.0.mlp", {"kind": "mlp", "hidden": 384, "gated": False, "activation": "GELU"}),
        ("zoo/vit.onnx.gz", "patch_embed", {"kernel": [16, 16], "stride": [16, 16], "patches": True}),
        ("zoo/vit.onnx.gz", "head", {"kind": "linear", "inputs": 96, "outputs": 1000}),
        ("zoo/gemma3.onnx.gz", "model.layers.0.self_attn", attention(4, 16, kv_heads=2, causal=True, window=8)),
        ("zoo/gemma3.onnx.gz", "model.layers.5.self_attn", attention(4, 16, rotary=True, causal=True, window=None)),
        ("zoo/gemma3.onnx.gz", "model.layers.0.mlp", {"kind": "mlp", "hidden": 192, "gated": True}),
        ("zoo/gemma3.onnx.gz", "lm_head", {"kind": "linear", "tied": True}),
        ("zoo/deepseek_moe.onnx.gz", "model.layers.0.self_attn", attention(4, 24, latent=16, rotary=True)),
        ("zoo/deepseek_moe.onnx.gz", "model.layers.3.mlp.gate … experts", {"experts": 8, "chosen": 2}),
        ("zoo/detr.onnx.gz", "model.decoder.layers.0.self_attn", attention(8, 8)),
        ("zoo/detr.onnx.gz", "model.decoder.layers.0.encoder_attn", attention(8, 8, cross=True)),
        ("zoo/mamba.onnx.gz", "backbone.layers.0.mixer", {"kind": "state_space", "channels": 128, "state": 16}),
        ("zoo/efficientnet.onnx.gz", "blocks.1.0.se", {"kind": "squeeze_excitation", "channels": 96, "hidden": 4}),
        ("zoo/efficientnet.onnx.gz", "blocks.2.0.conv_dw", {"kernel": [5, 5], "stride": [2, 2], "depthwise": True}),
        ("onnx/mixtral-40l-noweights.onnx.gz", "model.layers.0.block_sparse_moe", {"experts": 8, "chosen": 2}),
        ("onnx/gpt2-noweights.onnx.gz", "transformer.wpe", {"kind": "position_embedding", "positions": 1024}),
        ("torchscript/bert-traced-torch28.pt", "encoder.layer.0.attention.self", attention(2, 8)),
        ("tflite/transformer-float32.tflite", "layer0.attention", attention(2, 8)),
        ("tflite/transformer-float32.tflite", "layer0.norm1", {"method": "LayerNorm"}),
    ],
)
def test_an_exported_module_is_known_with_its_settings(opscope, fixtures, file, path, part):
    found = rows(opscope, fixtures / file)[path]["part"]
    assert {key: found.get(key) for key in part} == part


@pytest.mark.parametrize(
    ("name", "path", "repeat", "blocks", "words"),
    [
        ("vit", "blocks.0–11", 12, None, "3 heads × 32"),
        ("mamba", "backbone.layers.0–23", 24, None, "state-space mixer"),
        ("detr", "model.encoder.layers.0–5", 6, None, "8 heads × 8"),
        ("detr", "model.decoder.layers.0–5", 6, None, "cross-attention"),
        ("gemma3", "model.layers.0–17", 3, 18, "5 local + 1 global"),
        ("swin", "layers.0.blocks", 1, 2, "7×7 windows · every other shifted"),
        ("efficientnet", "blocks.5", 1, 4, "depthwise 5×5 · stride 2 · SE"),
        ("deepseek_moe", "model.layers.3–8", 6, None, "top 2 of 8 experts"),
    ],
)
def test_a_stack_has_its_true_depth(opscope, fixtures, name, path, repeat, blocks, words):
    row = rows(opscope, fixtures / f"zoo/{name}.onnx.gz")[path]
    assert (row["repeat"], row["blocks"]) == (repeat, blocks) and words in row["description"]


def test_what_precedes_the_first_block_does_not_set_it_apart(opscope, tmp_path):
    nodes = [("Neg", "x", "v0", "")]
    for i in range(4):
        nodes += [
            ("MatMul", f"v{i} w{i}", f"a{i}", f"/layers.{i}/dense/MatMul"),
            ("Add", f"v{i} a{i}", f"v{i + 1}", f"/layers.{i}/Add"),
        ]
    model = save(tmp_path / "m.onnx", nodes, inputs=["x"], outputs=["v4"], weights={f"w{i}": (4, 4) for i in range(4)})
    assert rows(opscope, model)["layers.0–3"]["repeat"] == 4


def drawn(opscope, inputs, body, **weights):
    """The parts in a nameless graph, at any depth. A weight is an array, or the shape of one."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 23]> g ({inputs}) => (y) {{ {body} }}')
    for name, array in weights.items():
        array = np.ones(array, np.float32) if isinstance(array, tuple) else np.asarray(array)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    data = model.SerializeToString()
    modules = json.loads(opscope("info", "-", "--json", stdin=data).stdout)["modules"]
    scene = json.loads(opscope("export", "-", "--depth", 9, "--format", "layout", "-o", "-", stdin=data).stdout)
    return [item["part"] for item in modules + scene["nodes"] if item.get("part")]


def only(parts, kind):
    return next((part for part in parts if part["kind"] == kind), None)


def attended(opscope, keys="x", weigh="Softmax(s)", mask=None):
    body = f"""
        q0 = MatMul(x, wq)  q1 = Reshape(q0, split)  q = Transpose<perm = [0, 2, 1, 3]>(q1)
        k0 = MatMul({keys}, wk)  k1 = Reshape(k0, split)  k = Transpose<perm = [0, 2, 3, 1]>(k1)
        v0 = MatMul({keys}, wv)  v1 = Reshape(v0, split)  v = Transpose<perm = [0, 2, 1, 3]>(v1)
        p = MatMul(q, k)  s = {"Identity(p)" if mask is None else "Add(p, mask)"}  w = {weigh}  y = MatMul(w, v)"""
    weights = {"wq": (8, 8), "wk": (8, 8), "wv": (8, 8), "split": [1, 6, 2, 4]}
    weights |= {} if mask is None else {"mask": np.where(mask, 0.0, -np.inf)}
    return only(drawn(opscope, "float[1, 6, 8] x, float[1, 6, 8] memory", body, **weights), "attention")


def test_attention_needs_a_softmax_over_the_keys(opscope):
    assert attention(2, 4, causal=False).items() <= attended(opscope).items()
    assert attended(opscope, keys="memory")["cross"]
    assert attended(opscope, weigh="Sigmoid(s)") is None
    assert attended(opscope, weigh="Softmax<axis = 1>(s)") is None


@pytest.mark.parametrize(
    ("mask", "causal", "window"),
    [
        (np.tri(6), True, None),
        (np.tri(6) - np.tri(6, k=-3), True, 3),
        (np.tri(6, k=1), None, None),
        (np.tri(6).T, None, None),
    ],
    ids=["causal", "window", "one ahead", "backwards"],
)
def test_only_a_mask_that_hides_all_later_keys_is_causal(opscope, mask, causal, window):
    part = attended(opscope, mask=mask)
    assert (part.get("causal"), part.get("window")) == (causal, window)


def test_attention_that_follows_an_embedding_attends_to_itself(opscope):
    body = """e = Gather(table, ids)  q = MatMul(e, wq)  k = MatMul(e, wk)  v = MatMul(e, wv)
        y = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>(q, k, v)"""
    parts = drawn(opscope, "int64[1, 6] ids", body, table=(9, 8), wq=(8, 8), wk=(8, 4), wv=(8, 4))
    assert attention(4, 2, kv_heads=2, causal=True).items() <= only(parts, "attention").items()


@pytest.mark.parametrize(("power", "scaled", "is_norm"), [(2.0, "x", True), (3.0, "x", False), (2.0, "z", False)])
def test_a_normalization_divides_its_own_input_by_the_root_of_its_squares(opscope, power, scaled, is_norm):
    body = f"p = Pow(x, power)  m = ReduceMean(p, axes)  e = Add(m, eps)  r = Sqrt(e)  y = Div({scaled}, r)"
    parts = drawn(opscope, "float[2, 8] x, float[2, 8] z", body, power=power, axes=[-1], eps=1e-6)
    assert only(parts, "normalization") == ({"kind": "normalization", "method": "RMSNorm"} if is_norm else None)


def test_an_instance_normalization_of_regrouped_channels_is_a_group_normalization(opscope):
    body = "g = Reshape(x, groups)  n = InstanceNormalization(g, one, zero)  y = Reshape(n, back)"
    for back, method, groups in ([1, 12, 4, 4], "GroupNorm", 3), ([1, 6, 8, 4], "InstanceNorm", None):
        parts = drawn(opscope, "float[1, 12, 4, 4] x", body, groups=[1, 3, -1], one=(3,), zero=(3,), back=back)
        assert (only(parts, "normalization")["method"], only(parts, "normalization").get("groups")) == (method, groups)


@pytest.mark.parametrize(("source", "is_gated"), [("x", True), ("z", False)])
def test_both_branches_of_a_gated_perceptron_read_one_input(opscope, source, is_gated):
    body = f"g = MatMul(x, a)  r = Relu(g)  u = MatMul({source}, b)  h = Mul(r, u)  y = MatMul(h, c)"
    parts = drawn(opscope, "float[2, 4] x, float[2, 4] z", body, a=(4, 12), b=(4, 12), c=(12, 4))
    assert (only(parts, "mlp") or {}).get("gated", False) == is_gated


@pytest.mark.parametrize(
    ("pool", "scaled", "is_found"),
    [
        ("GlobalAveragePool", "x", True),
        ("GlobalAveragePool", "z", False),
        ("AveragePool<kernel_shape = [1, 1]>", "x", False),
    ],
)
def test_squeeze_and_excite_scales_the_image_that_it_pooled_whole(opscope, pool, scaled, is_found):
    body = f"p = {pool}(x)  s = Conv(p, a)  r = Relu(s)  e = Conv(r, b)  g = Sigmoid(e)  y = Mul({scaled}, g)"
    parts = drawn(opscope, "float[1, 8, 4, 4] x, float[1, 8, 4, 4] z", body, a=(2, 8, 1, 1), b=(8, 2, 1, 1))
    assert (only(parts, "squeeze_excitation") is not None) == is_found


def test_the_best_classes_of_a_classifier_are_no_experts(opscope):
    body = "l = MatMul(x, w)  p = Softmax(l)  v, i = TopK(p, k)  g = GatherElements<axis = 1>(l, i)  y = Mul(v, g)"
    kinds = {part["kind"] for part in drawn(opscope, "float[2, 4] x", body, w=(4, 8), k=[2])}
    assert kinds == {"linear"}


def test_a_bias_is_no_position_embedding(opscope):
    for shape, is_found in ((1, 6, 8), True), ((1, 1, 8), False):
        parts = drawn(opscope, "float[1, 6, 8] x", "r = Relu(x)  y = Add(r, table)", table=shape)
        assert (only(parts, "position_embedding") is not None) == is_found


def test_a_vision_transformer_shows_its_token_and_positions(opscope, fixtures):
    scene = json.loads(opscope("export", fixtures / "zoo/vit.onnx.gz", "--format", "layout", "-o", "-").stdout)
    parts = [box["part"] for box in scene["nodes"] if "part" in box]
    assert only(parts, "learned_tokens") == {"kind": "learned_tokens", "tokens": 1, "width": 96}
    assert (only(parts, "position_embedding")["positions"], only(parts, "token")["index"]) == (197, 0)


def test_a_box_says_what_it_is_and_keeps_its_name(opscope, fixtures):
    svg = opscope(
        "export", fixtures / "zoo/efficientnet.onnx.gz", "--scope", "blocks.2.0", "--depth", 0, "-o", "-"
    ).stdout
    assert all(
        text in svg for text in ["Depthwise conv 5×5 + SiLU", "144 → 144 · stride 2", "conv_dw", "144 → 6 → 144"]
    )
    assert "bn2" not in "".join(re.findall("<text.*", svg))


@pytest.mark.parametrize(("heads", "bias"), [(2, True), (1, False)])
def test_only_what_each_head_adds_to_its_scores_is_a_bias(opscope, heads, bias):
    body = """
        q0 = MatMul(x, wq)  q1 = Reshape(q0, split)  q = Transpose<perm = [0, 2, 1, 3]>(q1)
        k0 = MatMul(x, wk)  k1 = Reshape(k0, split)  k = Transpose<perm = [0, 2, 3, 1]>(k1)
        v0 = MatMul(x, wv)  v1 = Reshape(v0, split)  v = Transpose<perm = [0, 2, 1, 3]>(v1)
        p = MatMul(q, k)  s = Add(p, table)  w = Softmax(s)  y = MatMul(w, v)"""
    weights = {"wq": (8, 8), "wk": (8, 8), "wv": (8, 8), "split": [1, 6, 2, 4], "table": (1, heads, 6, 6)}
    core = only(drawn(opscope, "float[1, 6, 8] x", body, **weights), "attention_core")
    assert core == {"kind": "attention_core", "rotary": False, "bias": bias}


def test_a_stored_mask_is_no_parameter_of_attention(opscope, fixtures):
    modules = rows(opscope, fixtures / "zoo/gemma3.onnx.gz")
    layers = [
        f"model.layers.0.self_attn.{name}" for name in ("q_proj", "k_proj", "v_proj", "o_proj", "q_norm", "k_norm")
    ]
    assert modules["model.layers.0.self_attn"]["parameters"] == sum(modules[path]["parameters"] for path in layers)


@pytest.mark.parametrize(
    ("step", "part"),
    [
        ("MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(x)", {"method": "max", "kernel": [3, 3], "stride": [2, 2]}),
        ("AveragePool<kernel_shape = [8, 8]>(x)", {"method": "average", "global": True}),
        ("GlobalMaxPool(x)", {"method": "max", "global": True}),
        ("ReduceMean(x, image)", {"method": "average", "global": True}),
        ("ReduceMean(x, channels)", None),
        ("LpPool<kernel_shape = [2, 2]>(x)", None),
    ],
)
def test_pooling_is_known_by_its_method_and_extent(opscope, step, part):
    found = only(drawn(opscope, "float[1, 4, 8, 8] x", f"y = {step}", image=[-1, -2], channels=[1]), "pool")
    assert found is None if part is None else part.items() <= found.items()


@pytest.mark.parametrize(("second", "is_found"), [("Cos(a)", True), ("Cos(t)", False), ("Sin(a)", False)])
def test_a_sinusoidal_embedding_has_the_sine_and_cosine_of_one_angle(opscope, second, is_found):
    body = f"a = Mul(t, frequencies)  s = Sin(a)  c = {second}  y = Concat<axis = 1>(s, c)"
    parts = drawn(opscope, "float[1, 1] t", body, frequencies=(16,))
    assert (only(parts, "sinusoidal_embedding") is not None) == is_found


def test_halves_of_a_vector_that_swap_are_no_window_shift(opscope):
    body = "a = Slice(x, half, end, last)  b = Slice(x, zero, half, last)  y = Concat<axis = -1>(a, b)"
    for shape, is_found in ("1, 8, 8, 8", True), ("1, 8", False):
        parts = drawn(opscope, f"float[{shape}] x", body, zero=[0], half=[4], end=[8], last=[-1])
        assert (only(parts, "shift") is not None) == is_found


@pytest.mark.parametrize(("offset", "is_found"), [(1.0, True), (2.0, False)])
def test_a_modulation_scales_by_one_more_than_it_is_given(opscope, offset, is_found):
    body = "n = LayerNormalization(x, g)  a = Add(scale, offset)  m = Mul(n, a)  y = Add(m, shift)"
    inputs = "float[1, 6, 8] x, float[1, 1, 8] scale, float[1, 1, 8] shift"
    assert (only(drawn(opscope, inputs, body, g=(8,), offset=offset), "modulation") is not None) == is_found


def test_a_perceptron_ends_where_several_layers_read_it(opscope):
    body = """a = MatMul(t, w1)  r = Relu(a)  e = MatMul(r, w2)  s = Relu(e)
        p = MatMul(s, w3)  q = MatMul(s, w4)  y = Add(p, q)"""
    found = only(drawn(opscope, "float[1, 4] t", body, w1=(4, 8), w2=(8, 8), w3=(8, 6), w4=(8, 6)), "mlp")
    assert (found["inputs"], found["hidden"], found["outputs"]) == (4, 8, 8)


def test_a_stack_that_starts_from_learned_vectors_has_equal_blocks(opscope, tmp_path):
    nodes, weights = [("Neg", "latents", "v0", "/start")], {"latents": (1, 4, 4)}
    for i in range(4):
        nodes += [
            ("MatMul", f"v{i} w{i}", f"a{i}", f"/layers.{i}/dense/MatMul"),
            ("Mul", f"a{i} x", f"b{i}", f"/layers.{i}/Mul"),
            ("Add", f"v{i} b{i}", f"v{i + 1}", f"/layers.{i}/Add"),
        ]
        weights[f"w{i}"] = (4, 4)
    model = save(tmp_path / "m.onnx", nodes, inputs=["x"], outputs=["v4"], weights=weights, shape=(1, 4, 4))
    assert rows(opscope, model)["layers.0–3"]["repeat"] == 4
    parts = [box["part"] for box in layout(opscope, model)["nodes"] if "part" in box]
    assert only(parts, "queries") == {"kind": "queries", "tokens": 4, "width": 4, "learned": True}


@pytest.mark.parametrize(("order", "groups"), [("0, 2, 1, 3, 4", 2), ("0, 1, 2, 4, 3", None)])
def test_a_channel_shuffle_swaps_groups_and_channels(opscope, order, groups):
    body = f"g = Reshape(x, split)  t = Transpose<perm = [{order}]>(g)  m = Reshape(t, back)  y = Relu(m)"
    parts = drawn(opscope, "float[1, 6, 4, 4] x", body, split=[1, 2, 3, 4, 4], back=[1, 6, 4, 4])
    assert (only(parts, "channel_shuffle") or {}).get("groups") == groups


def test_the_branches_of_queries_and_keys_are_no_chain_of_equal_blocks(opscope, tmp_path):
    nodes = []
    for name in "qkv":
        nodes += [
            ("Gemm" if name == "q" else "MatMul", f"x w{name}", f"{name}0", ""),
            ("Abs", f"{name}0", f"{name}1", ""),
        ]
        nodes += [("Neg", f"{name}1", f"{name}2", ""), ("Exp", f"{name}2", f"{name}3", "")] if name != "v" else []
    nodes += [("Sum", "q3 k3 v1", "y", "")]
    model = save(tmp_path / "m.onnx", nodes, inputs=["x"], outputs=["y"], weights={f"w{it}": (4, 4) for it in "qkv"})
    assert all(row["repeat"] == 1 or row["parallel"] for row in opscope.info(model)["modules"])


def test_experts_share_the_tokens_that_the_router_sends(opscope, fixtures):
    modules = rows(opscope, fixtures / "onnx/mixtral-40l-noweights.onnx.gz")
    experts, queries = (
        modules[f"model.layers.0.{path}"] for path in ("block_sparse_moe.experts.0–7", "self_attn.q_proj")
    )
    # Each token passes two experts of three 64×176 matrices, and one 64×64 projection.
    assert experts["macs_share"] / queries["macs_share"] == pytest.approx(2 * 3 * 64 * 176 / (64 * 64))


@pytest.mark.parametrize(("shape", "method"), [("1, 6, 8", "LayerNorm"), ("1, 6, time", "InstanceNorm")])
def test_a_mean_over_a_free_length_is_no_layer_normalization(opscope, shape, method):
    body = """m = ReduceMean(x, last)  c = Sub(x, m)  p = Mul(c, c)  v = ReduceMean(p, last)  e = Add(v, eps)
        r = Sqrt(e)  y = Div(c, r)"""
    assert only(drawn(opscope, f"float[{shape}] x", body, last=[2], eps=1e-5), "normalization")["method"] == method


@pytest.mark.parametrize(("order", "is_found"), [("0, 1, 3, 4, 2, 5", True), ("0, 2, 1, 3, 4, 5", False)])
def test_patch_merging_joins_the_channels_of_neighbours(opscope, order, is_found):
    body = f"g = Reshape(x, split)  t = Transpose<perm = [{order}]>(g)  m = Reshape(t, back)  y = Relu(m)"
    parts = drawn(opscope, "float[1, 8, 8, 3] x", body, split=[1, 4, 2, 4, 2, 3], back=[1, 4, 4, 12])
    assert (only(parts, "patch_merging") is not None) == is_found


@pytest.mark.parametrize(("order", "across"), [("0, 2, 1", True), ("0, 1, 2", None)])
def test_a_perceptron_between_transposes_mixes_tokens(opscope, order, across):
    body = f"""n = LayerNormalization(x, g)  t = Transpose<perm = [{order}]>(n)  a = MatMul(t, w1)  r = Relu(a)
        b = MatMul(r, w2)  y = Transpose<perm = [{order}]>(b)"""
    parts = drawn(opscope, "float[1, 8, 8] x", body, g=(8,), w1=(8, 12), w2=(12, 8))
    assert only(parts, "mlp").get("across_tokens") == across
