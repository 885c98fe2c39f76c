//! Nodes that follow ONNX's schemas in form, with any shapes and numbers.

use std::sync::LazyLock;

use opscope_ops::onnx::{self as table, AttributeSchema, LATEST_OPSET, Parameter};
use serde_json::{Map, Value, json};

use super::{Choices, Draft, node};

static OPERATORS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| table::known_operators().collect());

/// Those that compute with lengths, which exporters string together.
const PLUMBING: &str = "Shape Gather Concat Reshape Slice Unsqueeze Squeeze Add Sub Mul Div Mod Neg Cast Range Expand \
    ConstantOfShape Where Equal Pow Tile Split Pad Resize If Loop Scan SplitToSequence SequenceAt Conv MaxPool";

pub fn onnx(input: &[u8]) -> Vec<u8> {
    let mut draft = Draft::new(input, make_node);
    draft.opset = LATEST_OPSET - draft.choices.below(LATEST_OPSET as usize) as i64;
    let mut domains: Vec<_> = OPERATORS.iter().map(|operator| operator.0).collect();
    domains.dedup();
    let opsets = domains.iter().map(|domain| json!({"domain": domain, "version": draft.opset})).collect();
    draft.finish(opsets)
}

fn make_node(draft: &mut Draft) -> (Value, usize) {
    let (domain, name) = match draft.choices.one_in(3) {
        true => ("", draft.choices.among(&PLUMBING.split(' ').collect::<Vec<_>>())),
        false => draft.choices.among(&OPERATORS),
    };
    let schema = table::schema(&table::operator(domain, name, draft.opset)).expect("the operator is in the table");
    let inputs = (0..count(&mut draft.choices, &schema.inputs)).map(|slot| operand(draft, slot)).collect();
    let mut attributes = Map::new();
    for wanted in &schema.attributes {
        if !draft.choices.one_in(if wanted.required { 32 } else { 2 }) {
            attributes.insert(wanted.name.to_owned(), attribute(draft, wanted));
        }
    }
    let key = if domain.is_empty() { name.to_owned() } else { format!("{domain}::{name}") };
    (node(&key, inputs, attributes), count(&mut draft.choices, &schema.outputs))
}

fn count(choices: &mut Choices, parameters: &[Parameter]) -> usize {
    let required = parameters.iter().filter(|parameter| !parameter.optional).count();
    let more = if parameters.iter().any(|parameter| parameter.variadic) { 3 } else { 0 };
    if choices.one_in(32) { choices.below(5) } else { required + choices.below(parameters.len() - required + more + 1) }
}

/// The first is mostly data, and the others mostly say what to do with it.
fn operand(draft: &mut Draft, slot: usize) -> Value {
    match (draft.choices.below(16), slot) {
        (0..8, 0) | (0..4, _) => draft.input(),
        (4..12, 1..) | (8..11, 0) => draft.constant(),
        (15, 1..) => Value::Null,
        _ => draft.earlier(),
    }
}

fn attribute(draft: &mut Draft, wanted: &AttributeSchema) -> Value {
    let choices = &mut draft.choices;
    match wanted.kind {
        _ if choices.one_in(32) => choices.anything(),
        "int" => choices.integer(),
        "float" => choices.float(),
        "string" => choices.word(),
        "ints" => choices.list(Choices::integer).into(),
        "floats" => choices.list(Choices::float).into(),
        "strings" => choices.list(Choices::word).into(),
        "tensor" => json!({"tensor": choices.tensor()}),
        "graph" => draft.body(),
        _ => choices.anything(),
    }
}
