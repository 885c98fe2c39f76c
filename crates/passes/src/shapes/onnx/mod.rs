//! Rules for ONNX operators, by family.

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
mod quantization;
mod reduction;
mod resizing;
mod signal;

use opscope_ir::{AttributeValue, DType, Dim, Operator};

use super::{
    algebra::Dims,
    rule::{Element, Inferred, Rule, require},
    site::Site,
};

const SAME: &[Element] = &[Element::Like(0)];
const BOOL: &[Element] = &[Element::Is(DType::Bool)];
const FLOAT: &[Element] = &[Element::Is(DType::Float32)];
const INT32: &[Element] = &[Element::Is(DType::Int32)];
const INT64: &[Element] = &[Element::Is(DType::Int64)];
const STRING: &[Element] = &[Element::Is(DType::String)];
/// For rules that set whole types themselves.
const OWN: &[Element] = &[];

const STANDARD_FAMILIES: &[fn(&str) -> Option<Rule>] = &[
    attention::rule,
    constants::rule,
    containers::rule,
    control::rule,
    convolution::rule,
    elementwise::rule,
    indexing::rule,
    joining::rule,
    layout::rule,
    normalization::rule,
    products::rule,
    quantization::rule,
    reduction::rule,
    resizing::rule,
    signal::rule,
];

pub fn rule(operator: &Operator) -> Option<Rule> {
    let name = operator.name.as_str();
    operator.opset?;
    match operator.domain.as_str() {
        "" => STANDARD_FAMILIES.iter().find_map(|family| family(name)),
        "ai.onnx.ml" => ml::rule(name),
        "com.microsoft" => microsoft::rule(name),
        "ai.onnx.preview" if name == "FlexAttention" => Some(Rule::Control(attention::flex)),
        "ai.onnx.preview.training" if matches!(name, "Adagrad" | "Adam" | "Momentum") => {
            Some(Rule::Plain(OWN, optimizer))
        }
        "ai.onnx.preview.training" if name == "Gradient" => Some(Rule::Plain(OWN, gradient)),
        _ => None,
    }
}

/// The element type that an attribute names, by code or, in opset 1, by name.
pub fn element_type(attribute: &AttributeValue) -> Option<DType> {
    match attribute.as_int() {
        Some(code) => opscope_ops::onnx::dtype(code),
        None => opscope_ops::onnx::dtype_named(attribute.as_str()?),
    }
}

/// Every output has the first input's shape.
fn unchanged(site: &mut Site) -> Inferred {
    (0..site.output_count()).try_for_each(|slot| site.copy_shape(0, slot))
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

/// Operators convert nothing, so these inputs must have one element type.
fn check_same_type(site: &Site, slots: impl IntoIterator<Item = usize>) -> Inferred {
    let mut dtypes = slots.into_iter().filter_map(|slot| site.dtype(slot));
    let Some(first) = dtypes.next() else { return Ok(()) };
    let other = dtypes.find(|&dtype| dtype != first).unwrap_or(first);
    require!(other == first, "its inputs mix {first} and {other}");
    Ok(())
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
