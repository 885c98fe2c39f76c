//! Giving the arguments of a call their slots, or making attributes of them.

use std::sync::Arc;

use opscope_ir::{Attribute, AttributeValue, DType, GraphId, Kind, Model, Node, Operator, Tensor, ValueId, WeightRole};
use opscope_ops::keras;
use serde_json::Value as Json;

use super::Given;
use crate::{
    json_text::{element_bytes, float_from_json},
    keras::{
        attributes,
        binding::Weights,
        calls::{Reference, leaves},
        config::{Layer, list},
    },
};

/// The keywords under which TensorFlow's functions take further operands.
const OPERANDS: [&str; 7] = ["x", "y", "b", "bias", "indices", "x1", "x2"];

pub fn connect(model: &mut Model, node: &mut Node, layer: Layer, name: &str, given: &[Given], weights: &Weights) {
    let operator = model[node.op].clone();
    let (mut positional, mut others) = (Vec::new(), Vec::new());
    for (nth, Given { argument, values }) in given.iter().enumerate() {
        let (keyword, value) = (argument.keyword, argument.value);
        let is_operand = keras::takes_numbers(&operator) && keyword.is_none_or(|it| OPERANDS.contains(&it));
        let is_index = operator.kind == Kind::Slice
            && (keyword.is_some_and(|it| it == "slice_spec" || it == "key") || nth == 1 && keyword.is_none());
        let port = keyword.and_then(|keyword| operator.inputs.iter().position(|it| it.name == keyword && !it.variadic));
        let mut number = |value| constant(model, format!("{name}/{}", keyword.unwrap_or("constant")), value);
        match (values.first(), port) {
            _ if is_index => {
                node.attributes.push(Attribute::new("key", AttributeValue::text(&attributes::index_text(value))));
                others.extend(values);
            }
            (Some(&value), Some(slot)) => put(node, slot, value),
            (None, _) if is_operand => positional.extend(number(without_marker(value))),
            (None, _) => attributes::add(&mut node.attributes, keyword.unwrap_or(&format!("argument {nth}")), value),
            // The mask of each tensor in a list would pass for one more of them.
            _ if keyword == Some("mask") && operator.inputs.len() == 1 && operator.kind != Kind::Unknown => {}
            _ if keyword.is_some() && operator.inputs.len() > 1 => others.extend(values),
            _ if value.is_null() => positional.extend(values),
            // Numbers may stand among tensors, as in a shape that is partly computed.
            _ => {
                let mut tensors = values.iter().copied();
                let leaves = leaves(value).into_iter();
                positional.extend(
                    leaves.filter_map(|it| Reference::parse(it).map_or_else(|| number(it), |_| tensors.next())),
                );
            }
        }
    }
    for (place, value) in
        layer.config["constants"].as_object().into_iter().flatten().filter(|_| layer.config["node_def"].is_object())
    {
        let place = place.parse().unwrap_or(usize::MAX).min(positional.len());
        positional.splice(place..place, constant(model, format!("{name}/constant"), value));
    }
    fill_slots(node, &operator, positional, others, weights);
}

fn fill_slots(node: &mut Node, operator: &Operator, positional: Vec<ValueId>, others: Vec<ValueId>, weights: &Weights) {
    let mut positional = positional.into_iter();
    for (&slot, value) in keras::call_order(operator).iter().zip(&mut positional) {
        put(node, slot, value);
    }
    // Without keys, attention takes the values for them.
    if let (Kind::Attention, None, Some(values)) = (operator.kind, node.input(1), node.input(2)) {
        put(node, 1, values);
    }
    let mut rest: Vec<_> = positional.chain(others).collect();
    for &(slot, weight) in weights {
        slot.map_or_else(|| rest.push(weight), |slot| put(node, slot, weight));
    }
    for (slot, value) in (operator.inputs.len() - 1..).zip(rest) {
        put(node, slot, value);
    }
}

fn put(node: &mut Node, slot: usize, value: ValueId) {
    node.inputs.resize(node.inputs.len().max(slot + 1), None);
    node.inputs[slot] = Some(value);
}

/// Keras 2 writes a first argument that is a constant as `["_CONSTANT_VALUE", -1, value, keywords]`.
fn without_marker(value: &Json) -> &Json {
    let entry = if value[0].is_array() { &value[0] } else { value };
    if entry[0].is_string() { &entry[2] } else { value }
}

/// A number or an array of them, which is no parameter.
fn constant(model: &mut Model, name: String, value: &Json) -> Option<ValueId> {
    let stated = value["config"]["dtype"].as_str().and_then(DType::from_name);
    let value = if stated.is_some() { &value["config"]["value"] } else { value };
    let rows = std::iter::successors(list(value), |row| list(row.first()?));
    let dims: Vec<_> = rows.map(|row| row.len() as u64).collect();
    let numbers = if list(value).is_some() { leaves(value) } else { vec![value] };
    let dtype = stated.unwrap_or(match numbers.first()? {
        Json::Bool(_) => DType::Bool,
        _ if numbers.iter().all(|number| number.is_i64()) => DType::Int32,
        number => float_from_json(number).and(Some(DType::Float32))?,
    });
    let bytes = numbers.iter().map(|number| element_bytes(dtype, number)).collect::<Option<Vec<_>>>()?.concat();
    let tensor = Some(Tensor::from_bytes(dtype, dims, bytes)).filter(|it| it.elements() == numbers.len() as u64)?;
    let weight = model.add_weight(GraphId::MAIN, name, Arc::new(tensor));
    model.weight_roles[weight] = Some(WeightRole::Unregistered);
    Some(weight)
}
