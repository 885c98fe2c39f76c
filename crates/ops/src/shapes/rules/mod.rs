//! The rule for each kind, written once for all operator sets.

mod arithmetic;
mod creation;
mod elementwise;
mod indexing;
mod joining;
mod layout;
mod products;
mod reduction;
mod spatial;

pub use arithmetic::{binary, unary};
pub use elementwise::{broadcast, fold, map, unchanged};
pub use indexing::gather_nd;
pub use layout::regroup;
use opscope_ir::{Activation, Kind};
pub use spatial::{image, set_image};

use super::{Inferred, Number, Site, algebra};
use crate::settings::Settings;

/// The rule of a kind that needs no settings.
pub fn of_kind(site: &mut Site) -> Inferred {
    match site.operator().kind {
        Kind::Identity | Kind::Copy => site.set_result(site.required(0)?.clone()),
        Kind::Cast | Kind::CastLike => map(site, Number::clone),
        Kind::Unary(function) => map(site, |x| unary(function, x)),
        Kind::Activation(Activation::Relu) => map(site, |x| x.max(&0.into())),
        Kind::Binary(function) => fold(site, 0..2, function),
        Kind::Select => elementwise::select(site),
        Kind::Random => {
            site.set_random();
            unchanged(site)
        }
        _ => unchanged(site),
    }
}

pub fn apply(site: &mut Site, settings: &Settings) -> Inferred {
    match settings {
        Settings::Convolution(convolution) => spatial::convolve(site, convolution),
        Settings::SeparableConvolution { depthwise, outputs } => spatial::convolve_separably(site, depthwise, outputs),
        Settings::Pool { windows, layout } => spatial::pool(site, windows, *layout),
        Settings::Resize { lengths, layout } => spatial::resize(site, lengths, *layout),
        Settings::MatMul(product) => products::matmul(site, product),
        Settings::Einsum { equation, operands } => {
            site.set_product(algebra::einsum(equation, &site.shapes(*operands)?)?)
        }
        Settings::Along { axis } => reduction::along(site, axis),
        Settings::Reduce { axes, keeps_axes } => reduction::reduce(site, axes.as_deref(), *keeps_axes),
        Settings::TopK { axis, count } => reduction::top_k(site, *axis, count),
        Settings::Reshape { shape } => regroup(site, &algebra::reshape(site.required(0)?.ty.shape(), shape)?),
        Settings::Squeeze { axes } => layout::squeeze(site, axes.as_deref()),
        Settings::Unsqueeze { axes } => layout::unsqueeze(site, axes),
        Settings::Transpose { order } => layout::transpose(site, order.as_deref()),
        Settings::Broadcast { shape, is_mutual } => layout::broadcast(site, shape, *is_mutual),
        Settings::Tile { repeats } => layout::tile(site, repeats),
        Settings::Concat { parts, axis, skips_empty } => joining::concat(site, *parts, *axis, *skips_empty),
        Settings::Stack { parts, axis } => joining::stack(site, *parts, *axis),
        Settings::Split { input, axis, lengths } => joining::split(site, *input, *axis, lengths),
        Settings::Unstack { axis } => joining::unstack(site, *axis),
        Settings::Pad { amounts } => joining::pad(site, amounts),
        Settings::Slice { cuts } => indexing::slice(site, cuts),
        Settings::Gather { data, indices, axis, batch_axes } => {
            indexing::gather(site, [*data, *indices], *axis, *batch_axes)
        }
        Settings::Fill { shape, value } => creation::fill(site, shape, value.as_ref()),
        Settings::Range { start, end, step } => creation::range(site, start, end, step),
    }
}
