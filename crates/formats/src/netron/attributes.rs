//! Attributes and descriptions, in either dialect.

use opscope_ir::{Attribute, AttributeValue, Literal, Notes};
use serde_json::Value as Json;

use super::{Dialect, TYPE_NAME, document, property, python};
use crate::{
    json,
    json_text::{attribute_from_json, attribute_list, float_to_json, plain_text},
    labels::Labels,
};

/// The largest integer that JavaScript holds exactly.
const EXACT_INTEGER: u64 = 1 << 53;

pub fn decode(stored: document::Attribute, dialect: Dialect) -> Attribute {
    let (type_name, given) = (stored.r#type.unwrap_or_default(), stored.value.unwrap_or_default());
    let exact = stored.exact.and_then(|exact| json::decode_value(&exact, &mut |_| Err(String::new())).ok());
    let value = exact.unwrap_or_else(|| match (dialect, &given) {
        (Dialect::Hidet, Json::String(text)) => python::parse(text, &type_name),
        _ => typed(&given, &type_name),
    });
    let mut notes =
        Notes { doc: description(stored.description), hidden: stored.visible == Some(false), ..<_>::default() };
    if dialect == Dialect::Hidet && !type_name.is_empty() && type_name != python::type_name(&value) {
        notes.properties.push((TYPE_NAME.to_owned(), type_name));
    }
    Attribute { name: stored.name.unwrap_or_default().into(), value, notes: boxed(notes) }
}

/// The type undoes what writers do to values: booleans as 0 and 1, numbers as strings.
fn typed(given: &Json, type_name: &str) -> AttributeValue {
    if let Json::Array(items) = given {
        let element = type_name.strip_suffix("[]").unwrap_or(type_name);
        return attribute_list(items.iter().map(|item| typed(item, element)).collect());
    }
    let is_scalar = ["bool", "int", "uint", "float", "none"].iter().any(|start| type_name.starts_with(start));
    let parsed = given.as_str().filter(|_| is_scalar).and_then(python::scalar);
    match parsed.unwrap_or_else(|| attribute_from_json(given)) {
        AttributeValue::Int(bit @ (0 | 1)) if type_name.starts_with("bool") => AttributeValue::Bool(bit == 1),
        AttributeValue::Int(whole) if type_name.starts_with("float") => AttributeValue::Float(whole as f64),
        value => value,
    }
}

pub fn encode(attribute: &Attribute, labels: &Labels, dialect: Dialect) -> document::Attribute {
    let (doc, hidden) = attribute.notes.as_ref().map_or(("", false), |notes| (&notes.doc, notes.hidden));
    let (type_name, value) = match dialect {
        Dialect::Current => (type_name(&attribute.value), shown(&attribute.value)),
        Dialect::Hidet => {
            let given = property(&attribute.notes, TYPE_NAME).map(str::to_owned);
            (given.or_else(|| Some(python::type_name(&attribute.value))), python::text(&attribute.value).into())
        }
    };
    document::Attribute {
        name: Some(attribute.name.to_string()),
        r#type: type_name,
        value: Some(value),
        visible: dialect.visible(hidden),
        description: (dialect == Dialect::Hidet || !doc.is_empty()).then(|| doc.into()),
        graphs: None,
        exact: (!is_plain(&attribute.value)).then(|| json::encode_value(&attribute.value, labels)),
    }
}

/// Whether both dialects can say the value itself.
fn is_plain(value: &AttributeValue) -> bool {
    match value {
        AttributeValue::Text(bytes) => str::from_utf8(bytes).is_ok(),
        AttributeValue::Symbol(_) | AttributeValue::Tensor(_) | AttributeValue::Type(_) => false,
        AttributeValue::Reference(_) | AttributeValue::List(_) => false,
        _ => true,
    }
}

/// Netron expects live objects under the types `tensor`, `graph` and `type`, so those get none.
fn type_name(value: &AttributeValue) -> Option<String> {
    let name = match value {
        AttributeValue::None => "none",
        AttributeValue::Bool(_) => "boolean",
        AttributeValue::Int(_) => "int64",
        AttributeValue::Float(_) => "float32",
        AttributeValue::Text(_) => "string",
        AttributeValue::Ints(_) => "int64[]",
        AttributeValue::Floats(_) => "float32[]",
        AttributeValue::List(items) => {
            let first = type_name(items.first()?)?;
            return items.iter().all(|item| type_name(item).as_ref() == Some(&first)).then(|| first + "[]");
        }
        _ => return None,
    };
    Some(name.to_owned())
}

/// Netron shows nothing for `0`, `false`, `null` and `""`, so all but the last go as text.
fn shown(value: &AttributeValue) -> Json {
    match plain(value) {
        Json::Null => "null".into(),
        Json::Bool(false) => "false".into(),
        Json::Number(zero) if zero.as_f64() == Some(0.0) => zero.to_string().into(),
        other => other,
    }
}

fn plain(value: &AttributeValue) -> Json {
    let integer =
        |value: i64| if value.unsigned_abs() > EXACT_INTEGER { value.to_string().into() } else { value.into() };
    match value {
        AttributeValue::None => Json::Null,
        AttributeValue::Bool(value) => (*value).into(),
        AttributeValue::Int(value) => integer(*value),
        AttributeValue::Float(value) => float_to_json(*value),
        AttributeValue::Ints(values) => values.iter().map(|&value| integer(value)).collect(),
        AttributeValue::Floats(values) => values.iter().map(|&value| float_to_json(value)).collect(),
        AttributeValue::List(values) => values.iter().map(plain).collect(),
        _ => Literal(value).to_string().into(),
    }
}

/// A description is a string or a list of lines.
pub fn description(stored: Option<Json>) -> String {
    match stored.unwrap_or_default() {
        Json::Array(lines) => lines.into_iter().map(plain_text).collect::<Vec<_>>().join("\n"),
        text => plain_text(text),
    }
}

pub fn boxed(notes: Notes) -> Option<Box<Notes>> {
    (notes != Notes::default()).then(|| notes.into())
}

impl Dialect {
    /// Hidet always says whether something is visible.
    pub(super) fn visible(self, hidden: bool) -> Option<bool> {
        (hidden || self == Self::Hidet).then_some(!hidden)
    }
}
