//! The types that a file records for results, which carry shapes past a layer whose code is unknown.

use opscope_ir::{DType, Dim, Kind, Model, NodeId, Type, ValueId};
use opscope_ops::keras;
use serde_json::Value as Json;

use crate::keras::config::{Layer, batch, lengths, tensor_type};

/// Keras 3 records a tensor's type wherever it is read.
pub fn keep(model: &mut Model, value: ValueId, recorded: &Json) {
    let Some(node) = model[value].producer().filter(|_| model[value].ty == Type::Unknown) else { return };
    let Some(shape) = lengths(&recorded["shape"]) else { return };
    let is_batched = keeps_batch(model, node, &shape);
    // Of any other result, inference knows the element type better: Keras records a custom policy's wrongly.
    let dtype = recorded["dtype"].as_str().and_then(DType::from_name).filter(|_| model.op(node).kind == Kind::Unknown);
    model[value].ty = tensor_type(dtype, shape, is_batched);
}

/// A Lambda of Keras 2 may declare the shape of one sample.
pub fn keep_declared(model: &mut Model, layer: Layer, value: ValueId) {
    let is_declared = layer.class == "Lambda" && layer.config["output_shape_type"] == "raw";
    if let Some(sample) = lengths(&layer.config["output_shape"]).filter(|_| is_declared) {
        let first = model.main().inputs.first().and_then(|&input| model[input].ty.shape()?.first().cloned());
        model[value].ty = tensor_type(None, [first.unwrap_or_default()].into_iter().chain(sample).collect(), false);
    }
}

/// Whether a first length of `None` is the batch. Cutting samples into windows also gives that, with fewer elements to
/// a row and the same channels.
fn keeps_batch(model: &Model, node: NodeId, shape: &[Dim]) -> bool {
    let operator = model.op(node);
    let input = model[node].input(usize::from(operator.kind == Kind::ReshapeLike)).and_then(|it| model[it].ty.shape());
    let (Some((first, before)), Some((_, after))) = (input.and_then(<[_]>::split_first), shape.split_first()) else {
        return false;
    };
    let elements = |shape: &[Dim]| shape.iter().product::<Dim>().fixed();
    let may_be_windows = before.last() == after.last() && elements(after) <= elements(before);
    *first == batch()
        && match operator.kind {
            _ if before == after => true,
            Kind::Unknown => !may_be_windows,
            kind => kind == Kind::ReshapeLike || keras::keeps_batch(operator),
        }
}
