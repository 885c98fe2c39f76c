//! Values, types and names from the text of attributes.

use opscope_ir::{AttributeValue, Dim, Shape, TensorType, Type};
use opscope_ops::openvino;

use super::xml::Element;

/// The file does not say what type an attribute has, so it goes by how it looks.
pub fn value(text: &str) -> AttributeValue {
    fn all<T: std::str::FromStr>(text: &str) -> Option<Vec<T>> {
        text.split(',').map(|part| part.trim().parse().ok()).collect()
    }
    match text.trim() {
        "true" | "True" => AttributeValue::Bool(true),
        "false" | "False" => AttributeValue::Bool(false),
        _ if let Some(ints) = all::<i64>(text) => {
            if let [only] = ints[..] {
                AttributeValue::Int(only)
            } else {
                AttributeValue::Ints(ints)
            }
        }
        _ if let Some(floats) = all::<f64>(text) => {
            if let [only] = floats[..] {
                AttributeValue::Float(only)
            } else {
                AttributeValue::Floats(floats)
            }
        }
        _ => AttributeValue::text(text),
    }
}

/// A length that is not fixed is `?`, `-1` or a range, and a shape of any rank is `...`.
pub fn shape(text: &str) -> Option<Shape> {
    let text = text.trim().trim_matches(['[', ']']);
    (text != "...").then(|| text.split(',').filter(|part| !part.trim().is_empty()).map(length).collect())
}

fn length(text: &str) -> Dim {
    text.trim().parse::<i64>().ok().filter(|&length| length >= 0).map_or(Dim::UNKNOWN, Dim::from)
}

/// A port without lengths may be a scalar or have any rank.
pub fn port_type(port: &Element) -> Type {
    let shape: Shape = port.all("dim").map(|dim| length(&dim.text)).collect();
    let dtype = openvino::dtype(port.get("precision"));
    Type::Tensor(TensorType { dtype, shape: Some(shape).filter(|shape| !shape.is_empty()) })
}

/// The most telling of a tensor's names. Tracing gives it many, such as `48` and `input.7`.
pub fn best_name(list: &str) -> Option<String> {
    let names = list.replace("\\,", "\0");
    let is_numbered = |name: &str| name.rsplit_once('.').is_some_and(|(_, last)| last.parse::<u64>().is_ok());
    let rank = |name: &&str| (!name.contains(char::is_alphabetic), is_numbered(name));
    Some(names.split(',').map(str::trim).filter(|name| !name.is_empty()).min_by_key(rank)?.replace('\0', ","))
}
