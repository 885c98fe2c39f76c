//! A node's attributes from an operation's.

use std::sync::Arc;

use opscope_ir::{Attribute, AttributeValue, Literal, Tensor, limits};

use super::syntax::{self, Entries};

/// `tensor` gives the elements that an attribute holds.
type Elements<'f, 'a> = &'f mut dyn FnMut(&'a syntax::Attribute<'a>) -> Option<Arc<Tensor>>;

/// The fields of dimension numbers become attributes of their own, as in the specification.
pub fn convert<'a>(entries: &'a Entries<'a>, tensor: Elements<'_, 'a>) -> Vec<Attribute> {
    let mut attributes = Vec::new();
    for (name, value) in entries {
        match value {
            syntax::Attribute::Fields(fields) => attributes.extend(convert(fields, tensor)),
            syntax::Attribute::Dictionary(members) => attributes.extend(
                convert(members, tensor).into_iter().map(|it| Attribute::new(format!("{name}.{}", it.name), it.value)),
            ),
            _ => attributes.push(Attribute::new(*name, value_of(value, name.starts_with("value"), tensor))),
        }
    }
    attributes
}

pub fn as_text<'a>(entries: &'a Entries<'a>) -> Vec<(String, String)> {
    let text = |value: &AttributeValue| value.as_str().map_or_else(|| Literal(value).to_string(), str::to_owned);
    convert(entries, &mut |_| None).iter().map(|it| (it.name.replace("sym_name", "module"), text(&it.value))).collect()
}

/// Unless `is_data`, a short tensor of integers is a list, as which newer versions write it.
fn value_of<'a>(value: &'a syntax::Attribute<'a>, is_data: bool, tensor: Elements<'_, 'a>) -> AttributeValue {
    use syntax::Attribute::*;
    match value {
        Bool(truth) => AttributeValue::Bool(*truth),
        Int(number) => AttributeValue::Int(*number),
        Float(number) => AttributeValue::Float(*number),
        Text(text) => AttributeValue::text(text),
        Symbol(word) | Word(word) => AttributeValue::Symbol((*word).to_owned()),
        List(items) => joined(items.iter().map(|item| value_of(item, false, tensor)).collect()),
        Dictionary(entries) | Fields(entries) => {
            let members = convert(entries, tensor).into_iter();
            AttributeValue::List(
                members.map(|it| AttributeValue::Symbol(format!("{}={}", it.name, Literal(&it.value)))).collect(),
            )
        }
        Elements { ty, .. } => {
            let Some(tensor) = tensor(value) else { return AttributeValue::Symbol((*ty).to_owned()) };
            let is_list = !is_data && !tensor.dtype.is_float() && tensor.elements() <= 2 * limits::RANK as u64;
            is_list
                .then(|| tensor.to_i64s().ok())
                .flatten()
                .map_or(AttributeValue::Tensor(tensor), AttributeValue::Ints)
        }
    }
}

/// Pairs of integers, as paddings are, make one list.
fn joined(items: Vec<AttributeValue>) -> AttributeValue {
    let mut integers = Vec::new();
    for item in &items {
        match (item.as_int(), item.as_ints()) {
            (Some(number), _) => integers.push(number),
            (_, Some(pair @ [_, _])) => integers.extend(pair),
            _ => return AttributeValue::List(items),
        }
    }
    AttributeValue::Ints(integers)
}
