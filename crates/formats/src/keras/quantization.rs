//! What `model.quantize()` leaves: codes in place of a kernel, and the numbers that divide them after the variables.

use std::sync::Arc;

use opscope_ir::{
    Attribute, DType, Granularity, Kind, Model, Operator, Packing, Quantization, Tensor, ValueId, WeightRole,
};

use super::binding::Weights;

pub fn annotate(model: &mut Model, mode: &str, operator: &Operator, settings: &[Attribute], weights: &Weights) {
    let others = || weights.iter().filter(|(slot, _)| slot.is_none()).map(|&(_, weight)| weight);
    let is_codes = |&weight: &ValueId| model[weight].ty.dtype().is_some_and(DType::is_integer);
    let Some(codes) = weights.first().and_then(|&(slot, weight)| slot.and(Some(weight))).filter(is_codes) else {
        return;
    };
    others().for_each(|weight| model.weight_roles[weight] = Some(WeightRole::Quantization));
    let divisors = others().next().and_then(|weight| model[weight].weight()?.to_f64s().ok());
    let quantization = match (mode, operator.kind, divisors) {
        ("int8", kind @ (Kind::Linear | Kind::Embedding), Some(divisors)) => {
            let scales: Vec<_> = divisors.iter().map(|divisor| divisor.recip() as f32).collect();
            let scales = Arc::new(Tensor::from_f32s(vec![scales.len() as u64], &scales));
            Quantization::affine(scales, None, Granularity::Axis(usize::from(kind == Kind::Linear)))
        }
        _ => Quantization {
            packing: model[codes].weight().filter(|_| mode.starts_with("int4")).map(|it| halves(it, settings)),
            ..Quantization::unknown(&format!("opscope does not decode Keras's {mode} form of {}", operator.name))
        },
    };
    model.set_quantization(codes, quantization);
}

/// Each byte holds two codes, along the axis that is shorter than the layer says.
fn halves(tensor: &Tensor, settings: &[Attribute]) -> Packing {
    let width = settings.iter().find(|it| matches!(&*it.name, "units" | "output_dim")).and_then(|it| it.value.as_int());
    let mut dims = tensor.dims.clone();
    match (&mut dims[..], width.and_then(|width| u64::try_from(width).ok())) {
        ([.., last], Some(width)) if *last != width => *last = width,
        ([first, ..], _) => *first = first.saturating_mul(2),
        _ => {}
    }
    Packing::new(DType::Int4, dims)
}
