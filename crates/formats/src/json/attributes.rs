//! Attributes, to and from their stored form: plain JSON where that is exact, else an object with one tag.

use opscope_ir::{Attribute, AttributeValue, GraphId};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{document::Object, notes, tensors, types};
use crate::{
    json_text::{attribute_from_json, attribute_list, float_from_json, float_to_json},
    labels::{Labels, distinct},
};

pub fn encode(attributes: &[Attribute], labels: &Labels) -> Object {
    let keys = distinct(attributes.iter().map(|attribute| &*attribute.name));
    let entries = attributes.iter().zip(keys).map(|(attribute, key)| {
        let (value, notes) = (encode_value(&attribute.value, labels), notes::encode(&attribute.notes));
        let stored = match notes {
            Some(notes) => json!({ "name": &*attribute.name, "value": value, "notes": notes }),
            None if key != *attribute.name => json!({ "name": &*attribute.name, "value": value }),
            None => value,
        };
        (key.into_owned(), stored)
    });
    entries.collect()
}

pub fn encode_value(value: &AttributeValue, labels: &Labels) -> Json {
    let float = |value: f64| if value.is_finite() { value.into() } else { json!({ "float": float_to_json(value) }) };
    match value {
        AttributeValue::None => Json::Null,
        AttributeValue::Bool(value) => (*value).into(),
        AttributeValue::Int(value) => (*value).into(),
        AttributeValue::Float(value) => float(*value),
        AttributeValue::Text(bytes) => tensors::encode_text(bytes),
        AttributeValue::Symbol(word) => json!({ "symbol": word }),
        AttributeValue::Tensor(tensor) => json!({ "tensor": tensors::encode(tensor) }),
        AttributeValue::Graph(graph) => json!({ "graph": labels.position(*graph) }),
        AttributeValue::Type(ty) => json!({ "type": types::encode(ty) }),
        AttributeValue::Ints(values) => values.as_slice().into(),
        AttributeValue::Floats(values) if values.is_empty() => json!({ "floats": [] }),
        AttributeValue::Floats(values) => values.iter().map(|&value| float(value)).collect(),
        AttributeValue::List(values) => {
            let stored = values.iter().map(|value| encode_value(value, labels)).collect::<Json>();
            let numeric = values.iter().all(|value| matches!(value, AttributeValue::Int(_) | AttributeValue::Float(_)));
            if numeric { json!({ "list": stored }) } else { stored }
        }
        AttributeValue::Reference(name) => json!({ "reference": name }),
    }
}

/// Gives the graph that has an id.
pub type FindGraph<'a> = &'a mut dyn FnMut(u64) -> Result<GraphId, String>;

pub fn decode(stored: Object, find_graph: FindGraph) -> Result<Vec<Attribute>, String> {
    let attribute = |(key, stored): (String, Json)| {
        decode_entry(&key, &stored, find_graph).map_err(|problem| format!("attribute {key:?}: {problem}"))
    };
    stored.into_iter().map(attribute).collect()
}

fn decode_entry(key: &str, stored: &Json, find_graph: FindGraph) -> Result<Attribute, String> {
    let long_form = stored.as_object().filter(|object| {
        object.contains_key("value") && object.keys().all(|key| matches!(key.as_str(), "name" | "value" | "notes"))
    });
    if long_form.is_none() {
        return Ok(Attribute::new(key, decode_value(stored, find_graph)?));
    }
    Ok(Attribute {
        name: stored["name"].as_str().unwrap_or(key).into(),
        value: decode_value(&stored["value"], find_graph)?,
        notes: notes::decode(parse(&stored["notes"])?),
    })
}

pub fn decode_value(stored: &Json, find_graph: FindGraph) -> Result<AttributeValue, String> {
    let mut list = |items: &[Json]| items.iter().map(|item| decode_value(item, find_graph)).collect::<Result<_, _>>();
    let tagged = stored.as_object().filter(|object| object.len() == 1).and_then(|object| object.iter().next());
    let Some((tag, inner)) = tagged else {
        return stored
            .as_array()
            .map_or_else(|| Ok(attribute_from_json(stored)), |items| list(items).map(attribute_list));
    };
    let float = |value: &Json| float_from_json(value).ok_or_else(|| format!("{value} is not a number"));
    Ok(match tag.as_str() {
        "float" => AttributeValue::Float(float(inner)?),
        "floats" => AttributeValue::Floats(parse::<Vec<_>>(inner)?.iter().map(float).collect::<Result<_, _>>()?),
        "list" => AttributeValue::List(list(&parse::<Vec<_>>(inner)?)?),
        "bytes" => AttributeValue::Text(tensors::decode_text(stored).ok_or("\"bytes\" must be hexadecimal")?),
        "symbol" => AttributeValue::Symbol(parse(inner)?),
        "tensor" => AttributeValue::Tensor(tensors::decode(&parse(inner)?)?.into()),
        "graph" => AttributeValue::Graph(find_graph(inner.as_u64().ok_or("\"graph\" must be an id in \"graphs\"")?)?),
        "type" => match parse(inner) {
            Ok(ty) => AttributeValue::Type(types::decode(&ty)?),
            // Other programs' settings often have this key.
            Err(_) => attribute_from_json(stored),
        },
        "reference" => AttributeValue::Reference(parse(inner)?),
        _ => attribute_from_json(stored),
    })
}

fn parse<'a, T: Deserialize<'a>>(stored: &'a Json) -> Result<T, String> {
    T::deserialize(stored).map_err(|error| error.to_string())
}
