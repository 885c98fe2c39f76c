//! Short, safe wording for cards and wires.

use std::fmt::Write;

use opscope_ir::{AttributeValue, DType, Data, Dim, Tensor, Type, Weight};

/// Longer lists are cut, and longer tensors show their shape instead of their values.
const LISTED: usize = 6;
const LONGEST_VALUE: usize = 32;
const LONGEST_DIM: usize = 28;

/// A model's text on one line of at most `most` characters, with nothing in it that could steer a renderer.
///
/// It is cut in the middle, because names differ at their ends.
pub fn legible(text: &str, most: usize) -> String {
    if text.len() <= most && text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.to_owned();
    }
    let safe = |c: char| match c {
        '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    let length = text.chars().count();
    if length <= most {
        return text.chars().map(safe).collect();
    }
    let (head, tail) = (most / 2, (most - 1) / 2);
    text.chars().take(head).chain(['…']).chain(text.chars().skip(length - tail)).map(safe).collect()
}

/// `64×3×7×7`
pub fn shape(dims: &[Dim]) -> String {
    if dims.is_empty() {
        return "scalar".to_owned();
    }
    let mut text = String::new();
    for (axis, dim) in dims.iter().enumerate().take(2 * LISTED) {
        text.push_str(if axis == 0 { "" } else { "×" });
        let _ = match dim.fixed() {
            Some(length) => write!(text, "{length}"),
            None => {
                let name = legible(&dim.to_string().replace(' ', "").replace('*', "·"), LONGEST_DIM);
                let is_sum = dims.len() > 1 && name.contains(['+', '-', '·', '/']);
                if is_sum { write!(text, "({name})") } else { write!(text, "{name}") }
            }
        };
    }
    text + if dims.len() > 2 * LISTED { "×…" } else { "" }
}

/// The label of a wire. The element type is left out where it is `implied`.
pub fn value_type(ty: &Type, implied: Option<DType>) -> String {
    match ty {
        Type::Unknown => String::new(),
        Type::Tensor(tensor) | Type::Sparse(tensor) => {
            // One length alone would read as a value.
            if let (Type::Tensor(_), Some(dims @ [_])) = (ty, tensor.shape.as_deref()) {
                return format!("{}[{}]", tensor.dtype.map_or("", DType::short_name), shape(dims));
            }
            let mut words = Vec::with_capacity(3);
            words.extend(matches!(ty, Type::Sparse(_)).then_some("sparse"));
            let dims = tensor.shape.as_deref().map(shape);
            words.extend(tensor.dtype.filter(|&dtype| dims.is_none() || implied != Some(dtype)).map(DType::short_name));
            words.extend(dims.as_deref());
            words.join(" ")
        }
        Type::Scalar(dtype) => dtype.short_name().to_owned(),
        Type::Sequence(element) => container("sequence", element),
        Type::Optional(element) => container("optional", element),
        Type::Map(key, value) => container(&format!("map from {}", key.short_name()), value),
        Type::Tuple(elements) => format!("tuple of {}", elements.len()),
        Type::Opaque(name) => legible(name, LONGEST_VALUE),
    }
}

fn container(kind: &str, element: &Type) -> String {
    match value_type(element, None) {
        element if element.is_empty() => kind.to_owned(),
        element => format!("{kind} of {}", legible(&element, 2 * LONGEST_VALUE)),
    }
}

/// Whether a tensor is a short list that can be had without reading a file.
pub(crate) fn is_at_hand(tensor: &Tensor) -> bool {
    let in_memory = matches!(&tensor.data, Data::Raw(source) | Data::Varints(source) if source.is_in_memory());
    in_memory && tensor.dims.len() <= 1 && tensor.elements() <= LISTED as u64
}

/// Like [`tensor`], with a packed or transposed weight as the one that it stands for.
pub fn weight(weight: Weight) -> String {
    match weight.quantization {
        Some(by) if by.packing.is_some() || by.transposed => {
            let shape = value_type(&Tensor::without_data(weight.dtype(), weight.dims(), "").ty(), Some(weight.dtype()));
            format!("{} {shape}", weight.type_name())
        }
        _ => tensor(weight.tensor),
    }
}

/// A few numbers as they are, and anything else by its shape. No file is read for it.
pub fn tensor(tensor: &Tensor) -> String {
    let numbers = match tensor.dtype {
        _ if !is_at_hand(tensor) => None,
        DType::Bool => tensor.to_i64s().ok().map(|bits| bits.iter().map(|&bit| (bit != 0).to_string()).collect()),
        dtype if dtype.is_integer() => tensor.to_i64s().ok().map(|values| values.into_iter().map(integer).collect()),
        dtype if dtype.is_float() => {
            // Round numbers, such as the scales of a Resize, were chosen rather than learned.
            let are_telling =
                |values: &Vec<f64>| values.len() == 1 || values.iter().all(|value| (value * 4.0).fract() == 0.0);
            tensor.to_f64s().ok().filter(are_telling).map(|values| values.into_iter().map(float).collect::<Vec<_>>())
        }
        _ => None,
    };
    match numbers {
        Some(numbers) if tensor.dims.is_empty() => format!("= {}", numbers.concat()),
        Some(numbers) => format!("= [{}]", numbers.join(", ")),
        None => value_type(&tensor.ty(), Some(DType::Float32)),
    }
}

/// `None` for bodies, which are drawn as frames.
pub fn attribute(value: &AttributeValue) -> Option<String> {
    let text = match value {
        AttributeValue::Graph(_) => return None,
        AttributeValue::None => "None".to_owned(),
        AttributeValue::Bool(value) => value.to_string(),
        AttributeValue::Int(value) => integer(*value),
        AttributeValue::Float(value) => float(*value),
        AttributeValue::Text(bytes) => str::from_utf8(bytes).map_or(format!("{} bytes", bytes.len()), str::to_owned),
        AttributeValue::Symbol(word) => word.clone(),
        AttributeValue::Reference(name) => format!("@{name}"),
        AttributeValue::Tensor(value) => tensor(value).trim_start_matches("= ").to_owned(),
        AttributeValue::Type(ty) => value_type(ty, None),
        AttributeValue::Ints(values) => list(values, |&value| Some(integer(value)))?,
        AttributeValue::Floats(values) => list(values, |&value| Some(float(value)))?,
        AttributeValue::List(values) => list(values, attribute)?,
    };
    Some(legible(&text, LONGEST_VALUE))
}

fn list<T>(items: &[T], spell: impl Fn(&T) -> Option<String>) -> Option<String> {
    if items.len() > LISTED + 2 {
        return Some(format!("{} values", items.len()));
    }
    Some(format!("[{}]", items.iter().map(spell).collect::<Option<Vec<_>>>()?.join(", ")))
}

/// Exporters write the ends of the 64-bit range for "no bound".
fn integer(value: i64) -> String {
    match value {
        i64::MAX => "max".to_owned(),
        _ if value <= -i64::MAX => "min".to_owned(),
        _ => value.to_string(),
    }
}

/// Four significant digits.
fn float(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_keep_both_ends_and_lose_control_characters() {
        assert_eq!(legible("past_key_values.31.value", 15), "past_ke…1.value");
        assert_eq!(legible("a\nb\u{1b}c", 9), "a b\u{fffd}c");
    }

    #[test]
    fn small_tensors_show_their_values() {
        assert_eq!(tensor(&Tensor::from_f32s(vec![], &[1e-5])), "= 1e-5");
        assert_eq!(tensor(&Tensor::from_i64s(vec![2], &[-1, i64::MAX])), "= [-1, max]");
        assert_eq!(tensor(&Tensor::from_f32s(vec![2], &[1.0, 2.0])), "= [1, 2]");
        assert_eq!(tensor(&Tensor::from_f32s(vec![2], &[0.123, 2.0])), "f32[2]");
    }
}
