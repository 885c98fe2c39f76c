//! Attributes and tensors as text, in Python's notation.

use std::fmt::{self, Write};

use crate::{AttributeValue, DType, Data, Tensor, Weight};

/// Larger tensors are not read for the sake of an attribute's text.
const SHOWN_ELEMENTS: u64 = 64;

/// An attribute's value as Python would print it: `True`, `1e-07`, `[1, 2]`.
pub struct Literal<'a>(pub &'a AttributeValue);

impl fmt::Display for Literal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            AttributeValue::None => f.write_str("None"),
            AttributeValue::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            AttributeValue::Int(value) => write!(f, "{value}"),
            AttributeValue::Float(value) => f.write_str(&float_literal(*value)),
            AttributeValue::Text(bytes) => match str::from_utf8(bytes) {
                Ok(text) => f.write_str(text),
                Err(_) => write!(f, "b'{}'", bytes.escape_ascii()),
            },
            AttributeValue::Symbol(word) => f.write_str(word),
            AttributeValue::Tensor(tensor) => {
                let values = (tensor.elements() <= SHOWN_ELEMENTS).then(|| tensor.literal(usize::MAX)).flatten();
                f.write_str(&values.unwrap_or_else(|| tensor.ty().to_string()))
            }
            AttributeValue::Graph(_) => f.write_str("<graph>"),
            AttributeValue::Type(ty) => write!(f, "{ty}"),
            AttributeValue::Ints(values) => list(f, values.iter()),
            AttributeValue::Floats(values) => list(f, values.iter().map(|&value| float_literal(value))),
            AttributeValue::List(values) => list(f, values.iter().map(element)),
            AttributeValue::Reference(name) => write!(f, "@{name}"),
        }
    }
}

fn element(value: &AttributeValue) -> String {
    match value {
        AttributeValue::Text(bytes) if str::from_utf8(bytes).is_ok() => quoted(bytes),
        _ => Literal(value).to_string(),
    }
}

fn quoted(bytes: &[u8]) -> String {
    format!("'{}'", String::from_utf8_lossy(bytes).replace('\\', "\\\\").replace('\'', "\\'"))
}

fn list(f: &mut fmt::Formatter<'_>, items: impl Iterator<Item = impl fmt::Display>) -> fmt::Result {
    f.write_char('[')?;
    for (i, item) in items.enumerate() {
        write!(f, "{}{item}", if i == 0 { "" } else { ", " })?;
    }
    f.write_char(']')
}

/// A number as Python's `repr` gives it. One that was widened from 32 bits gets the digits of that width.
pub fn float_literal(value: f64) -> String {
    let narrow = value as f32;
    let text =
        if f64::from(narrow) == value && value.fract() != 0.0 { format!("{narrow:?}") } else { format!("{value:?}") };
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text.to_lowercase(),
    }
}

impl Tensor {
    /// The elements as nested lists, stopping with `...` after `most`. `None` if they cannot be had cheaply.
    pub fn literal(&self, most: usize) -> Option<String> {
        Some(nested(&self.dims, &self.first_elements(most)?))
    }

    fn first_elements(&self, most: usize) -> Option<Vec<String>> {
        let count = self.elements().min(most as u64);
        let bytes = match &self.data {
            Data::Strings(strings) => return Some(strings.iter().take(most).map(|bytes| quoted(bytes)).collect()),
            Data::Raw(source) => source.read_part(0..self.dtype.bytes_for(count)).ok()?,
            Data::Blocks(_) => {
                let numbers = Weight::from(self).decoder().ok()?.read(0..count).ok()?;
                return Some(numbers.into_iter().map(float_literal).collect());
            }
            _ if self.elements() > 1 << 20 => return None,
            _ => self.dense_bytes().ok()?.slice(..self.dtype.bytes_for(count) as usize),
        };
        let head = Tensor::from_bytes(self.dtype, vec![count], bytes);
        Some(match self.dtype {
            DType::Bool => {
                head.to_i64s().ok()?.iter().map(|&bit| if bit == 0 { "False" } else { "True" }.into()).collect()
            }
            dtype if dtype.is_integer() => head.to_i64s().ok()?.iter().map(i64::to_string).collect(),
            dtype if dtype.is_complex() => {
                head.to_f64s().ok()?.chunks(2).map(|z| format!("({}{:+}j)", z[0] as f32, z[1] as f32)).collect()
            }
            _ => head.to_f64s().ok()?.into_iter().map(float_literal).collect(),
        })
    }
}

impl Weight<'_> {
    /// The first real values, as [`Tensor::literal`] writes them.
    pub fn literal(self, most: usize) -> Option<String> {
        if self.quantization.is_none() {
            return self.tensor.literal(most);
        }
        let numbers = self.decoder().ok()?.read_logical(0..self.elements().min(most as u64)).ok()?;
        let elements: Vec<_> = numbers.into_iter().map(|number| float_literal((number as f32).into())).collect();
        Some(nested(&self.dims(), &elements))
    }
}

fn nested(dims: &[u64], elements: &[String]) -> String {
    // An axis opens or closes wherever the position is a multiple of what one step along it covers.
    let spans = dims.iter().rev().scan(1u64, |span, &dim| {
        *span = span.saturating_mul(dim);
        Some(*span)
    });
    let spans: Vec<_> = spans.collect();
    let edges = |position: u64| spans.iter().filter(|&&span| position.is_multiple_of(span)).count();
    let parts = (0..).zip(elements).map(|(i, text)| "[".repeat(edges(i)) + text + &"]".repeat(edges(i + 1)));
    let text = parts.collect::<Vec<_>>().join(", ");
    match spans.last().copied().unwrap_or(1) {
        0 => "[]".to_owned(),
        all if all > elements.len() as u64 => text + ", ...",
        _ => text,
    }
}
