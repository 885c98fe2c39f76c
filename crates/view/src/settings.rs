//! Picks the attributes that are worth a line on a card.

use opscope_ir::{Attribute, AttributeValue, Category, Model, NodeId, Operator};
use opscope_ops::{onnx, torch};

use crate::{Row, legible, text};

const MOST_ROWS: usize = 4;

/// These tune how a result is computed, and say nothing about the network.
const UNTELLING: &[&str] = &[
    "allow_tf32",
    "allowzero",
    "benchmark",
    "coordinate_transformation_mode",
    "count_include_pad",
    "cubic_coeff_a",
    "cudnn_enable",
    "cudnn_enabled",
    "deterministic",
    "device",
    "eps",
    "epsilon",
    "layout",
    "momentum",
    "nearest_mode",
    "pin_memory",
    "stash_type",
];

/// The attributes of a sliding window, each with its word and the value at which it goes without saying.
const WINDOW: &[(&[&str], &str, Option<i64>)] = &[
    (&["kernel_shape", "kernel_size"], "", None),
    (&["strides", "stride"], "stride ", Some(1)),
    (&["pads", "padding"], "pad ", Some(0)),
    (&["dilations", "dilation"], "dilation ", Some(1)),
    (&["group", "groups"], "groups ", Some(1)),
    (&["output_padding"], "extra ", Some(0)),
];

/// A node's rows of attributes. A kernel's size is left out where the weight already `shows_kernel`.
pub fn rows(model: &Model, node: NodeId, shows_kernel: bool) -> Vec<Row> {
    let op = model.op(node);
    let slides = matches!(op.category, Category::Layer | Category::Pool);
    let (mut window, mut rows) = (Vec::new(), Vec::new());
    for attribute in model[node].attributes.iter().filter(|attribute| is_telling(op, attribute)) {
        let part = WINDOW.iter().position(|part| slides && part.0.contains(&&*attribute.name));
        match part.zip(integers(&attribute.value)) {
            Some((0, _)) if shows_kernel => {}
            Some(entry) => window.push(entry),
            None => rows.extend(spelled(op, attribute).map(|value| Row { key: legible(&attribute.name, 22), value })),
        }
    }
    shorten(&mut rows, MOST_ROWS);
    window.sort_unstable();
    let phrases: Vec<_> = window.into_iter().filter_map(|(part, values)| window_phrase(part, values)).collect();
    let lines = phrases.chunks(2).map(|pair| Row { key: String::new(), value: legible(&pair.join(" · "), 40) });
    rows.splice(0..0, lines);
    rows
}

/// A sliding window's stride, unless it is 1.
pub fn stride(model: &Model, node: NodeId) -> Option<String> {
    window_phrase(1, integers(WINDOW[1].0.iter().find_map(|name| model[node].attribute(name))?)?)
}

/// Keeps `most` rows, of which the last then counts the rest.
pub fn shorten(rows: &mut Vec<Row>, most: usize) {
    if rows.len() > most {
        let value = format!("and {} more", rows.len() - most + 1);
        rows.truncate(most - 1);
        rows.push(Row { key: String::new(), value });
    }
}

fn is_telling(op: &Operator, attribute: &Attribute) -> bool {
    let is_default = if op.opset.is_some() {
        onnx::is_default(op, attribute)
    } else {
        let default = torch::default_value(op, &attribute.name);
        let is_off = matches!(attribute.value, AttributeValue::None | AttributeValue::Bool(false));
        default.map_or(is_off, |default| text::attribute(&default) == text::attribute(&attribute.value))
    };
    !is_default && !UNTELLING.contains(&&*attribute.name) && !attribute.notes.as_ref().is_some_and(|notes| notes.hidden)
}

fn spelled(op: &Operator, attribute: &Attribute) -> Option<String> {
    let names_a_type = op.opset.is_some() && matches!(&*attribute.name, "to" | "dtype" | "output_dtype");
    let dtype = attribute.value.as_int().filter(|_| names_a_type).and_then(onnx::dtype);
    dtype.map(|dtype| dtype.name().to_owned()).or_else(|| text::attribute(&attribute.value))
}

fn integers(value: &AttributeValue) -> Option<&[i64]> {
    match value {
        AttributeValue::Int(value) => Some(std::slice::from_ref(value)),
        _ => value.as_ints().filter(|values| !values.is_empty()),
    }
}

fn window_phrase(part: usize, values: &[i64]) -> Option<String> {
    let (_, word, obvious) = WINDOW[part];
    let is_uniform = values.iter().all(|&value| value == values[0]);
    let shown = if is_uniform && obvious.is_some() { &values[..1] } else { values };
    let numbers: Vec<_> = shown.iter().map(i64::to_string).collect();
    (!is_uniform || obvious != Some(values[0]))
        .then(|| format!("{word}{}", numbers.join(if part == 0 { "×" } else { "," })))
}
