//! Dense layers and embeddings.

use opscope_ir::Kind;

use super::{COMPUTED, spatial::kernel, variable};
use crate::{
    Definition,
    settings::MatMul,
    shapes::{UNKNOWN_ARGUMENT, algebra},
};

pub fn define(family: &str) -> Option<Definition> {
    Some(match family {
        "Dense" => Definition::reading(Kind::Linear, |site| {
            Ok(MatMul { right_shape: Some(kernel(site, "kernel")?.1), bias: Some(2), ..MatMul::of(0, 1) }.into())
        }),
        "EinsumDense" => Definition::own(Kind::Einsum, |site| {
            let (equation, kernel) = (site.text("equation").ok_or(UNKNOWN_ARGUMENT)?, variable(site, "kernel")?);
            site.set_product(algebra::einsum(equation, &[site.shape(0)?, &kernel])?)
        }),
        "Embedding" => Definition::own(Kind::Embedding, |site| {
            site.set_shape(0, &algebra::joined(&[site.shape(0)?, &kernel(site, "embeddings")?.1[1..]]))
        })
        .giving(COMPUTED),
        _ => return None,
    })
}
