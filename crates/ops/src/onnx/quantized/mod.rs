//! What ONNX's and onnxruntime's operators say about their quantized operands.

mod float_form;
mod linear;
mod packed;
mod site;

use std::{
    cell::LazyCell,
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

pub use float_form::float_form;
use opscope_ir::{AttributeValue, Granularity, Model, OpId, Operator, PrimaryMap, Quantization, Tensor, Uses, ValueId};
use site::Site;

use super::Onnx;
use crate::OperatorSet;

/// Scales up to this size are compared by value, where two operators read the same codes.
const COMPARED_BYTES: u64 = 1 << 20;

/// How many operators may lie between a stored tensor and the one that says what it means.
const STEPS: usize = 16;

/// Values that a node reads or makes, each with its quantization.
type Claims = Vec<(ValueId, Quantization)>;

/// Every stored tensor that an operator reads as codes, and the activations whose scales are stored.
pub fn implied_quantization(model: &Model) -> BTreeMap<ValueId, Quantization> {
    let rules: PrimaryMap<OpId, _> = model.operators().values().map(rule).collect();
    let (mut direct, mut indirect) = (BTreeMap::new(), BTreeMap::new());
    if rules.values().all(Option::is_none) {
        return direct;
    }
    let uses = LazyCell::new(|| Uses::new(model));
    for (id, node) in &model.nodes {
        let Some(rule) = rules[node.op] else { continue };
        if node.attributes.iter().any(|attribute| matches!(attribute.value, AttributeValue::Reference(_))) {
            continue;
        }
        for (value, quantization) in rule(Site { model, id }, &|| &uses) {
            let is_known = quantization.as_affine().is_some();
            if let Some(stored) = behind(model, value, &["Identity"]) {
                record(&mut direct, stored, quantization);
                continue;
            }
            if let Some(stored) = behind(model, value, MOVERS).filter(|&stored| holds_codes(model, stored)) {
                record(&mut indirect, stored, before_moving(&quantization));
            }
            if is_known {
                direct.entry(value).or_insert(quantization);
            }
        }
    }
    // A table that is packed for a product may be reshaped for a lookup too.
    indirect.append(&mut direct);
    indirect
}

/// The readers of values are only found for the few rules that look downstream.
type Rule = for<'a> fn(Site<'a>, &dyn Fn() -> &'a Uses) -> Claims;

fn rule(op: &Operator) -> Option<Rule> {
    Some(match name(op)? {
        "QuantizeLinear" => |site, uses| linear::quantize(site, uses()),
        "MatMulInteger" | "ConvInteger" => |site, uses| linear::rescaled(site, uses()),
        name if linear::OPERATORS.contains(&name) || name.starts_with("QLinear") => |site, _| linear::claims(site),
        name if packed::OPERATORS.contains(&name) => |site, _| packed::claims(site),
        _ => return None,
    })
}

/// The name, if this is one of ONNX's or onnxruntime's own operators.
fn name(op: &Operator) -> Option<&str> {
    let is_own = matches!(&*op.domain, "" | "com.microsoft" | "com.ms.internal.nhwc");
    (is_own && op.set == Onnx.name() && op.function.is_none()).then_some(&op.name)
}

/// Operators whose results are elements of their first input.
const MOVERS: &[&str] = &[
    "Expand",
    "Flatten",
    "Gather",
    "GatherElements",
    "GatherND",
    "Identity",
    "Reshape",
    "Slice",
    "Split",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
];

/// The stored value from which `value` comes, by way of the first inputs of these operators.
fn behind(model: &Model, value: ValueId, operators: &[&str]) -> Option<ValueId> {
    let source = |&value: &ValueId| {
        let node = model[value].producer()?;
        model[node].input(0).filter(|_| name(model.op(node)).is_some_and(|name| operators.contains(&name)))
    };
    std::iter::successors(Some(value), source).take(STEPS).find(|&value| model.stored_tensor(value).is_some())
}

fn holds_codes(model: &Model, stored: ValueId) -> bool {
    model.stored_tensor(stored).is_some_and(|tensor| tensor.dtype.is_integer() || tensor.dtype.bits() <= 8)
}

/// Only a single scale means the same before the codes are moved.
fn before_moving(quantization: &Quantization) -> Quantization {
    match quantization.as_affine().map(|affine| &affine.granularity) {
        Some(Granularity::Tensor) if quantization.packing.is_none() => quantization.clone(),
        _ => Quantization::unknown("it is scaled only after other operators have rearranged it"),
    }
}

fn record(found: &mut BTreeMap<ValueId, Quantization>, stored: ValueId, quantization: Quantization) {
    match found.entry(stored) {
        Entry::Vacant(entry) => drop(entry.insert(quantization)),
        Entry::Occupied(mut entry) if entry.get().as_affine().is_some() && !agree(entry.get(), &quantization) => {
            entry.get_mut().scheme = Quantization::unknown("its operators read it with different scales").scheme;
        }
        Entry::Occupied(_) => {}
    }
}

/// Whether two readings give each code the same value.
fn agree(a: &Quantization, b: &Quantization) -> bool {
    let same = |(a, b): (&Arc<Tensor>, &Arc<Tensor>)| {
        let values = |tensor: &Tensor| (tensor.byte_size() <= COMPARED_BYTES).then(|| tensor.to_f64s().ok()).flatten();
        Arc::ptr_eq(a, b) || values(a).is_some_and(|values_of_a| Some(values_of_a) == values(b))
    };
    let form = |by: &Quantization| {
        let affine = by.as_affine()?;
        let rows = by.packing.as_ref().map(|packing| (packing.bits, packing.dims.clone(), packing.row_bits));
        Some((affine.granularity.to_string(), affine.codebook, affine.rounded_to, rows, by.tensors().count()))
    };
    form(a) == form(b) && a.tensors().zip(b.tensors()).all(same)
}
