//! Hidet gives each attribute as Python text, with a Python type name.

use opscope_ir::{AttributeValue, Literal};

use crate::json_text::attribute_list;

/// Text that is no number, constant or flat list of those is kept as it is.
pub fn parse(text: &str, type_name: &str) -> AttributeValue {
    let trimmed = text.trim();
    let inner = trimmed.strip_prefix(['(', '[']).and_then(|rest| rest.strip_suffix([')', ']']));
    let list = |inner: &str| {
        let items = inner.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.map(scalar).collect::<Option<_>>().map(attribute_list)
    };
    let parsed = if type_name == "str" { None } else { inner.map_or_else(|| scalar(trimmed), list) };
    parsed.unwrap_or_else(|| AttributeValue::text(text))
}

/// A number or constant, in Python's or JavaScript's spelling.
pub fn scalar(text: &str) -> Option<AttributeValue> {
    match text {
        "None" | "null" => Some(AttributeValue::None),
        "True" | "true" => Some(AttributeValue::Bool(true)),
        "False" | "false" => Some(AttributeValue::Bool(false)),
        _ => text.parse().map(AttributeValue::Int).ok().or_else(|| text.parse().map(AttributeValue::Float).ok()),
    }
}

/// Hidet holds sequences as tuples.
pub fn text(value: &AttributeValue) -> String {
    let text = Literal(value).to_string();
    let length = match value {
        AttributeValue::Ints(items) => items.len(),
        AttributeValue::Floats(items) => items.len(),
        _ => return text,
    };
    format!("({}{})", &text[1..text.len() - 1], if length == 1 { "," } else { "" })
}

pub fn type_name(value: &AttributeValue) -> String {
    match value {
        AttributeValue::None => "NoneType",
        AttributeValue::Bool(_) => "bool",
        AttributeValue::Int(_) => "int",
        AttributeValue::Float(_) => "float",
        AttributeValue::Text(_) | AttributeValue::Symbol(_) | AttributeValue::Reference(_) => "str",
        AttributeValue::Tensor(_) => "Tensor",
        AttributeValue::Graph(_) => "Graph",
        AttributeValue::Type(_) => "Type",
        AttributeValue::Ints(items) if items.is_empty() => "Sequence[]",
        AttributeValue::Ints(_) => "Sequence[int]",
        AttributeValue::Floats(_) => "Sequence[float]",
        AttributeValue::List(items) => {
            return format!("Sequence[{}]", items.first().map(type_name).unwrap_or_default());
        }
    }
    .to_owned()
}
