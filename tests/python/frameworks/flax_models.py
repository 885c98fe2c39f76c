"""Small networks in Flax, and the ways in which JAX prints them."""

import flax.linen as nn
import jax
import jax.numpy as jnp


class Block(nn.Module):
    @nn.compact
    def __call__(self, x, _=None):
        mask = nn.make_causal_mask(x[..., 0])
        x = x + nn.MultiHeadDotProductAttention(num_heads=2)(nn.LayerNorm()(x), mask=mask)
        hidden = nn.gelu(nn.Dense(48)(nn.LayerNorm()(x)))
        return x + nn.Dense(16)(hidden), None


class Decoder(nn.Module):
    scans: bool = False

    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(50, 16)(tokens)
        if self.scans:
            stack = nn.scan(Block, variable_axes={"params": 0}, split_rngs={"params": True}, length=3)
            return nn.Dense(50)(stack(name="layers")(x, None)[0])
        for _ in range(3):
            x, _ = Block()(x)
        return nn.Dense(50)(x)


class Residual(nn.Module):
    @nn.compact
    def __call__(self, x):
        y = nn.relu(nn.BatchNorm(True)(nn.Conv(12, (3, 3), use_bias=False)(x)))
        return nn.relu(x + nn.BatchNorm(True)(nn.Conv(12, (3, 3), use_bias=False)(y)))


class ResNet(nn.Module):
    @nn.compact
    def __call__(self, image):
        x = nn.max_pool(nn.Conv(12, (5, 5), 2, name="stem")(image), (3, 3), (2, 2), "SAME")
        for _ in range(3):
            x = Residual()(x)
        x = nn.silu(nn.GroupNorm(4)(nn.avg_pool(x, (2, 2), (2, 2))))
        return nn.softmax(nn.Dense(10)(x.mean((1, 2))))


MODELS = {
    "decoder": (Decoder(), jnp.zeros((2, 7), jnp.int32)),
    "scanned": (Decoder(scans=True), jnp.zeros((2, 7), jnp.int32)),
    "resnet": (ResNet(), jnp.zeros((2, 32, 32, 3))),
}
FORMS = ["located", "bare", "generic", "closed", "polymorphic"]


def variables(name):
    """None of them is zero or one throughout, as after training."""
    model, example = MODELS[name]
    key = jax.random.key(0)
    return jax.tree.map(lambda leaf: leaf + jax.random.uniform(key, leaf.shape), model.init(key, example))


def printed(name, form):
    (model, example), weights = MODELS[name], variables(name)
    if form == "polymorphic":
        free = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("batch"), *example.shape[1:]), example.dtype)
        return jax.export.export(jax.jit(model.apply))(weights, free).mlir_module()
    if form == "closed":
        return jax.jit(lambda x: model.apply(weights, x)).lower(example).as_text(debug_info=True)
    lowered = jax.jit(model.apply).lower(weights, example)
    if form == "generic":
        return lowered.compiler_ir().operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
    return lowered.as_text(debug_info=form == "located")
