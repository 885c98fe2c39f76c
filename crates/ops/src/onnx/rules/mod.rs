//! The definition of each ONNX operator, by family.

mod attention;
mod constants;
mod containers;
mod control;
mod convolution;
mod elementwise;
mod indexing;
mod joining;
mod layout;
mod microsoft;
mod ml;
mod normalization;
mod products;
mod qonnx;
mod quantization;
mod reduction;
mod relayout;
mod resizing;
mod signal;

pub use elementwise::activation;
use opscope_ir::{Dim, Kind, Operator};
pub use qonnx::DOMAINS as QONNX_DOMAINS;

use crate::{
    Definition,
    shapes::{Inferred, Site, algebra::Dims, element::OWN},
};

const STANDARD_FAMILIES: &[fn(&str) -> Option<Definition>] = &[
    attention::define,
    constants::define,
    containers::define,
    control::define,
    convolution::define,
    elementwise::define,
    indexing::define,
    joining::define,
    layout::define,
    normalization::define,
    products::define,
    quantization::define,
    reduction::define,
    resizing::define,
    signal::define,
];

pub fn define(operator: &Operator) -> Option<Definition> {
    let name = operator.name.as_str();
    match operator.domain.as_str() {
        "" if operator.opset < Some(7) => standard(name).map(elementwise::with_old_broadcasting),
        "" => standard(name),
        "ai.onnx.ml" => ml::define(name),
        "com.microsoft" => microsoft::define(name),
        "com.microsoft.nchwc" => relayout::blocked(name),
        "com.ms.internal.nhwc" | "qonnx.custom_op.channels_last" => relayout::channels_last(name),
        domain if QONNX_DOMAINS.contains(&domain) => qonnx::define(name),
        "ai.onnx.preview" if name == "FlexAttention" => Some(Definition::control(Kind::Attention, attention::flex)),
        "ai.onnx.preview.training" if matches!(name, "Adagrad" | "Adam" | "Momentum") => {
            Some(Definition::other(optimizer).giving(OWN))
        }
        "ai.onnx.preview.training" if name == "Gradient" => Some(Definition::other(gradient).giving(OWN)),
        _ => None,
    }
}

fn standard(name: &str) -> Option<Definition> {
    STANDARD_FAMILIES.iter().find_map(|family| family(name))
}

/// A list that older opsets hold in an attribute and newer ones take as an input.
fn listed(site: &Site, attribute: &str, slot: usize) -> Inferred<Option<Dims>> {
    match site.ints(attribute) {
        Some(values) => Ok(Some(dims(values))),
        None => site.has(slot).then(|| site.integers(slot)).transpose(),
    }
}

/// [`listed`], for a list that the operator needs.
fn required_list(site: &Site, attribute: &str, slot: usize) -> Inferred<Dims> {
    site.ints(attribute).map_or_else(|| site.integers(slot), |values| Ok(dims(values)))
}

fn dims(values: &[i64]) -> Dims {
    values.iter().copied().map(Dim::from).collect()
}

/// The inputs are a rate, a step count, tensors, their gradients and their states; the outputs tensors and states.
fn optimizer(site: &mut Site) -> Inferred {
    let tensors = site.input_count().saturating_sub(2 + site.output_count());
    for slot in 0..site.output_count() {
        site.set(slot, site.required(2 + slot + if slot < tensors { 0 } else { tensors })?.ty.clone());
    }
    Ok(())
}

fn gradient(site: &mut Site) -> Inferred {
    for slot in 0..site.output_count() {
        site.set(slot, site.required(slot)?.ty.clone());
    }
    Ok(())
}
