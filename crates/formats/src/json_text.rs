//! What the JSON formats share: numbers, dimensions and plain attribute values.

use std::borrow::Cow;

use half::{bf16, f16};
use opscope_ir::{AttributeValue, DType, Dim, float_literal};
use serde_json::Value as Json;

/// Python's `json` module writes these bare words, which JSON lacks. Each becomes `{"float":"word"}`.
pub(crate) fn tag_non_finite(text: &str) -> Cow<'_, str> {
    wrap_non_finite(text, "{\"float\":\"", "\"}")
}

/// Makes strings of Python's bare `NaN` and `Infinity`.
pub fn quote_non_finite(text: &str) -> Cow<'_, str> {
    wrap_non_finite(text, "\"", "\"")
}

fn wrap_non_finite<'a>(text: &'a str, before: &str, after: &str) -> Cow<'a, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return Cow::Borrowed(text);
    }
    let (mut tagged, mut copied, mut in_string, mut at) = (String::new(), 0, false, 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => at += 1,
            b'N' | b'I' | b'-' if !in_string => {
                if let Some(word) =
                    ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| text[at..].starts_with(word))
                {
                    tagged.extend([&text[copied..at], before, word, after]);
                    at += word.len() - 1;
                    copied = at + 1;
                }
            }
            _ => {}
        }
        at += 1;
    }
    Cow::Owned(tagged + &text[copied..])
}

/// A number, or `"nan"`, `"inf"` or `"-inf"`.
pub(crate) fn float_to_json(value: f64) -> Json {
    if value.is_finite() { value.into() } else { float_literal(value).into() }
}

pub(crate) fn float_from_json(value: &Json) -> Option<f64> {
    let value = value.get("float").unwrap_or(value);
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// One element as a raw tensor holds it, if it fits the type.
pub(crate) fn element_bytes(dtype: DType, element: &Json) -> Option<Vec<u8>> {
    Some(element_bits(dtype, element)?.to_le_bytes()[..dtype.bits() as usize / 8].to_vec())
}

fn element_bits(dtype: DType, element: &Json) -> Option<u64> {
    match dtype {
        DType::Bool => element.as_bool().map(u64::from).or(element.as_u64().filter(|&bit| bit <= 1)),
        DType::Float64 => float_from_json(element).map(f64::to_bits),
        DType::Float32 => float_from_json(element).map(|value| (value as f32).to_bits().into()),
        DType::Float16 => float_from_json(element).map(|value| f16::from_f64(value).to_bits().into()),
        DType::Bfloat16 => float_from_json(element).map(|value| bf16::from_f64(value).to_bits().into()),
        _ if dtype.is_integer() && dtype.bits() >= 8 => {
            let (value, count) = (element.as_number()?.as_i128()?, 1i128 << dtype.bits());
            let least = if dtype.is_signed_integer() { -count / 2 } else { 0 };
            (least..least + count).contains(&value).then_some(value as u64)
        }
        _ => None,
    }
}

pub(crate) fn dim_to_json(dim: &Dim) -> Json {
    match dim.fixed() {
        Some(length) => length.into(),
        None if dim.is_known() => dim.to_string().into(),
        None => Json::Null,
    }
}

/// Numbers may be quoted. A negative one and `"?"` are other tools' ways to say unknown.
pub(crate) fn dim_from_json(dim: &Json) -> Option<Dim> {
    let fixed = |length: i64| if length < 0 { Dim::UNKNOWN } else { length.into() };
    match dim {
        Json::Null => Some(Dim::UNKNOWN),
        Json::Number(number) => {
            number.as_i64().or(number.as_f64().filter(|n| n.fract() == 0.0).map(|n| n as i64)).map(fixed)
        }
        Json::String(text) if matches!(text.trim(), "" | "?") => Some(Dim::UNKNOWN),
        Json::String(text) => Some(text.trim().parse().map_or_else(|_| Dim::named(text), fixed)),
        _ => None,
    }
}

/// A string's own text, and JSON for anything else.
pub(crate) fn plain_text(value: Json) -> String {
    match value {
        Json::String(text) => text,
        Json::Null => String::new(),
        other => other.to_string(),
    }
}

/// An untyped JSON value as an attribute. An object is kept as its text.
pub(crate) fn attribute_from_json(value: &Json) -> AttributeValue {
    match value {
        Json::Null => AttributeValue::None,
        Json::Bool(value) => AttributeValue::Bool(*value),
        Json::String(text) => AttributeValue::text(text),
        Json::Array(items) => attribute_list(items.iter().map(attribute_from_json).collect()),
        _ => (value.as_i64().map(AttributeValue::Int))
            .or_else(|| float_from_json(value).map(AttributeValue::Float))
            .unwrap_or_else(|| AttributeValue::text(&value.to_string())),
    }
}

/// The narrowest kind of list that holds these items.
pub fn attribute_list(items: Vec<AttributeValue>) -> AttributeValue {
    if items.iter().all(|item| matches!(item, AttributeValue::Int(_))) {
        AttributeValue::Ints(items.iter().filter_map(AttributeValue::as_int).collect())
    } else if items.iter().all(|item| matches!(item, AttributeValue::Int(_) | AttributeValue::Float(_))) {
        AttributeValue::Floats(items.iter().filter_map(AttributeValue::as_float).collect())
    } else {
        AttributeValue::List(items)
    }
}
