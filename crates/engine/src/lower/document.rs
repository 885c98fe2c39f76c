//! The types of `graph.json`.

use opscope_ir::{AttributeValue, ValueId};
use opscope_passes::lower::Program;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::info::Length;

#[derive(Debug, Serialize)]
pub struct Document {
    version: u32,
    inputs: Vec<Tensor>,
    pub weights: Vec<Weight>,
    nodes: Vec<Step>,
    outputs: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Tensor {
    id: String,
    pub source: String,
    dtype: Option<&'static str>,
    shape: Option<Vec<Length>>,
}

#[derive(Debug, Serialize)]
pub struct Weight {
    #[serde(flatten)]
    pub value: Tensor,
    pub file: String,
}

#[derive(Debug, Serialize)]
struct Step {
    #[serde(flatten)]
    result: Tensor,
    kind: String,
    args: Vec<String>,
    attrs: Map<String, Value>,
}

impl Document {
    pub fn new(program: &Program) -> Self {
        let (model, graph) = (&program.model, program.model.main());
        let id = |value: ValueId| model[value].name.clone();
        let tensor = |value: ValueId| Tensor {
            id: id(value),
            source: program.sources[value].clone(),
            dtype: model[value].ty.dtype().map(|dtype| dtype.name()),
            shape: model[value].ty.shape().map(|shape| shape.iter().map(Length::new).collect()),
        };
        let weight = |&value: &ValueId| Weight { value: tensor(value), file: format!("{}_path.bin", id(value)) };
        let steps = graph.nodes.iter().map(|&node| &model[node]).filter_map(|node| {
            Some(Step {
                result: tensor(node.output(0)?),
                kind: model[node.op].name.clone(),
                args: node.present_inputs().map(id).collect(),
                attrs: node.attributes.iter().map(|it| (it.name.to_string(), setting(&it.value))).collect(),
            })
        });
        Self {
            version: 1,
            inputs: graph.inputs.iter().copied().map(tensor).collect(),
            weights: graph.weights.iter().map(weight).collect(),
            nodes: steps.collect(),
            outputs: graph.outputs.iter().copied().map(id).collect(),
        }
    }
}

fn setting(value: &AttributeValue) -> Value {
    match value {
        AttributeValue::Bool(flag) => json!(flag),
        AttributeValue::Int(number) => json!(number),
        AttributeValue::Float(number) => json!(number),
        AttributeValue::Ints(numbers) => json!(numbers),
        AttributeValue::Symbol(word) => json!(word),
        _ => Value::Null,
    }
}
