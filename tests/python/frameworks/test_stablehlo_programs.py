"""JAX prints programs, and says what their shapes, weights and costs are."""

import flax_models
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

PRODUCTS = {
    "matmul": (lambda a, b: a @ b, [(5, 3, 4), (4, 6)]),
    "einsum": (lambda a, b: jnp.einsum("bqhd,bkhd->bhqk", a, b), [(2, 5, 3, 4), (2, 7, 3, 4)]),
    "outer": (lambda a, b: jnp.tensordot(a, b, ((0, 2), (1, 0))), [(2, 3, 4), (4, 2, 5)]),
    "grouped": (
        lambda x, w: lax.conv_general_dilated(x, w, (2, 1), "VALID", rhs_dilation=(1, 2), feature_group_count=2),
        [(2, 4, 9, 9), (6, 2, 3, 3)],
    ),
}
OTHERS = {
    "transposed": lambda x: lax.conv_transpose(x, jnp.ones((3, 3, 4, 2)), (2, 2), "SAME"),
    "padded": lambda x: lax.pad(x, 0.0, [(0, 0, 0), (1, 2, 1), (-1, 0, 0), (0, 0, 2)]),
    "sliced": lambda x: x[:, 1:5:2, ::-1, None, 2],
    "gathered": lambda x: jnp.take_along_axis(x, jnp.argsort(x, axis=1)[:, :2], axis=1),
    "scattered": lambda x: x.at[:, 1].add(1.0),
    "reduced": lambda x: jnp.argmax(jnp.cumsum(x, axis=2), axis=1),
    "largest": lambda x: lax.top_k(x, 3)[1],
    "bits": lambda x: lax.bitcast_convert_type(x, jnp.uint8),
    "branch": lambda x: lax.cond(x.sum() > 0, jnp.sin, jnp.cos, x),
    "tiled": lambda x: jnp.concatenate([jnp.tile(x, (1, 2, 1, 1)), x], axis=1).reshape(x.shape[0], -1),
    "scan": lambda x: lax.scan(lambda total, row: (total + row, total.max()), x[:, 0], x.swapaxes(0, 1))[0],
}


def saved(tmp_path, text):
    (path := tmp_path / "model.mlir").write_text(text)
    return path


@pytest.mark.parametrize("form", flax_models.FORMS)
@pytest.mark.parametrize("name", flax_models.MODELS)
def test_each_form_has_the_weights_and_results_of_a_run(opscope, tmp_path, name, form):
    (model, example), variables = flax_models.MODELS[name], flax_models.variables(name)
    path = saved(tmp_path, flax_models.printed(name, form))
    info = opscope.info(path, *["--dim=batch=2"] * (form == "polymorphic"))
    assert info["parameters"] == sum(leaf.size for leaf in jax.tree.leaves(variables))
    assert [each["shape"] for each in info["inputs"]] == [list(example.shape)]
    assert [each["shape"] for each in info["outputs"]] == [list(model.apply(variables, example).shape)]
    assert info["macs"] == {"decoder": 128_128, "scanned": 128_128, "resnet": 1_456_368}[name]
    opscope("check", path)


def test_constants_have_the_values_that_were_closed_over(opscope, tmp_path):
    opscope("weights", saved(tmp_path, flax_models.printed("resnet", "closed")), "-o", tmp_path / "weights.npz")
    found = {each.tobytes() for each in np.load(tmp_path / "weights.npz").values()}
    assert {np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(flax_models.variables("resnet"))} <= found


@pytest.mark.parametrize("name", PRODUCTS)
def test_products_cost_what_xla_counts(opscope, tmp_path, name):
    function, shapes = PRODUCTS[name]
    lowered = jax.jit(function).lower(*map(jnp.zeros, shapes))
    assert 2 * opscope.info(saved(tmp_path, lowered.as_text()))["macs"] == lowered.cost_analysis()["flops"]


@pytest.mark.parametrize("name", OTHERS)
def test_a_free_batch_gives_the_shape_of_a_run(opscope, tmp_path, name):
    free = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("b"), 6, 5, 4), jnp.float32)
    path = saved(tmp_path, jax.export.export(jax.jit(OTHERS[name]))(free).mlir_module())
    result = OTHERS[name](jnp.zeros((3, 6, 5, 4)))
    [output] = opscope.info(path, "--dim=b=3")["outputs"]
    assert (output["dtype"], output["shape"]) == (result.dtype.name, list(result.shape))
