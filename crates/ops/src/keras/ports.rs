//! What a layer is called with, and what it gives.

use opscope_ir::{Attribute, AttributeValue, Kind, Operator, Port};

use super::{function, setting, variables};

/// The tensors of the call, then the variables, then whatever else the layer has or gets, such as masks.
pub fn of(operator: &Operator) -> (Vec<Port>, Vec<Port>) {
    let rest = |name| Port { variadic: true, ..Port::new(name) };
    let inputs = match arguments(operator) {
        [] => vec![rest("inputs")],
        named => {
            let variables = variables::all(operator).iter().map(|variable| variable.name);
            named.iter().copied().chain(variables).map(Port::new).chain([rest("others")]).collect()
        }
    };
    let outputs = match operator.kind {
        Kind::Recurrent => vec![Port::new("output"), rest("states")],
        Kind::Attention => vec![Port::new("output"), Port::new("attention_scores")],
        _ => vec![rest("output")],
    };
    (inputs, outputs)
}

/// None for an operator that takes any number.
pub(super) fn arguments(operator: &Operator) -> &'static [&'static str] {
    match operator.kind {
        Kind::Attention => &["query", "key", "value", "attention_mask"],
        _ if function(operator).is_some() => &[],
        _ if !variables::all(operator).is_empty() => &["inputs"],
        Kind::Unknown | Kind::Binary(_) | Kind::Concat | Kind::MatMul | Kind::Other | Kind::ReshapeLike => &[],
        _ => &["inputs"],
    }
}

/// The slots of the tensors that a call gives by position. Attention layers take the values before the keys.
pub fn call_order(operator: &Operator) -> &'static [usize] {
    match operator.kind {
        Kind::Attention if function(operator).is_none() => &[0, 2, 1],
        _ => &[0, 1, 2][..arguments(operator).len().min(3)],
    }
}

/// How many results a call has at least. The file tells only which of them are used.
pub fn output_count(operator: &Operator, attributes: &[Attribute]) -> usize {
    let value = |name| setting(attributes, name);
    let is_set = |name| value(name).and_then(AttributeValue::as_int) == Some(1);
    let count = |number: i64| usize::try_from(number).unwrap_or(1);
    match (operator.kind, value("indices_or_sections"), value("num_or_size_splits").or(value("num"))) {
        (Kind::Recurrent, ..) if is_set("return_state") || operator.name == "Bidirectional" => {
            let directions = if operator.name == "Bidirectional" { 2 } else { 1 };
            let states = if variables::cell(operator, attributes).contains("LSTM") { 2 } else { 1 };
            let outputs = if value("merge_mode").is_some() { 1 } else { directions };
            outputs + if is_set("return_state") { directions * states } else { 0 }
        }
        (Kind::Attention, ..) if is_set("return_attention_scores") => 2,
        (Kind::TopK, ..) => 2,
        (Kind::Split, Some(AttributeValue::Ints(cuts)), _) => cuts.len() + 1,
        (Kind::Split, _, Some(AttributeValue::Ints(lengths))) => lengths.len(),
        (Kind::Split, Some(AttributeValue::Int(pieces)), _) | (Kind::Split, _, Some(AttributeValue::Int(pieces))) => {
            count(*pieces)
        }
        _ => 1,
    }
}
