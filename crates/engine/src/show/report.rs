//! The facts of `show`, in the shape of its JSON.

use std::collections::HashSet;

use opscope_ir::{AttributeValue, Literal, NodeId, Notes, Origin, Port, Slots, Uses, ValueId, float_literal};
use opscope_ops::set_of;
use serde::Serialize;
use serde_json::{Map, Value as Json};

use crate::{
    Model,
    info::{Length, Stopped, ValueRow, graph_title, node_name},
};

const FIRST_VALUES: usize = 8;

#[derive(Debug, Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub subject: Subject,
    pub graph: String,
    pub module: String,
    /// As `path:line`.
    pub source: String,
    pub doc: String,
    pub upstream: Vec<Neighbour>,
    pub downstream: Vec<Neighbour>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Subject {
    Node(NodeFacts),
    Value(Link),
}

#[derive(Debug, Serialize)]
pub struct NodeFacts {
    pub name: String,
    pub op: String,
    pub documentation: Option<String>,
    pub parameters: u64,
    pub macs: Length,
    pub attributes: Map<String, Json>,
    pub inputs: Vec<Link>,
    pub outputs: Vec<Link>,
}

/// A value and its two ends.
#[derive(Debug, Serialize)]
pub struct Link {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<String>,
    #[serde(flatten)]
    pub value: ValueRow,
    /// `input`, `weight`, `node` or `undefined`.
    pub origin: &'static str,
    pub producer: Option<String>,
    pub readers: Vec<String>,
    pub is_output: bool,
    /// The first elements of a stored tensor, or the lengths that a computed shape holds.
    pub values: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantization: Option<String>,
    /// The first real values of a quantized weight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dequantized: Option<String>,
    pub stopped_at: Option<Stopped>,
}

#[derive(Debug, Serialize)]
pub struct Neighbour {
    pub distance: u32,
    pub name: String,
    pub op: String,
    pub outputs: Vec<ValueRow>,
}

pub struct Reporter<'a> {
    model: &'a Model,
    uses: Uses,
    steps: u32,
}

impl<'a> Reporter<'a> {
    pub fn new(model: &'a Model, steps: u32) -> Self {
        Self { model, uses: Uses::new(&model.ir), steps }
    }

    pub fn node(&self, id: NodeId) -> Entry {
        let (ir, costs) = (&self.model.ir, self.model.costs());
        let (node, op) = (&ir[id], ir.op(id));
        let mut inputs = self.ports(&node.inputs, |slot| op.input_port(slot));
        inputs.extend(ir.captures(id).into_iter().map(|value| self.link(value, Some("captured".to_owned()))));
        let attributes = node.attributes.iter().map(|given| (given.name.to_string(), self.attribute(&given.value)));
        let facts = NodeFacts {
            name: node.name.clone(),
            op: op.key.clone(),
            documentation: set_of(op).documentation(op),
            parameters: costs.weights_of(id).parameters,
            macs: Length::new(costs.macs_of(self.model.shapes(), id)),
            attributes: attributes.collect(),
            inputs,
            outputs: self.ports(&node.outputs, |slot| op.output_port(slot)),
        };
        Entry {
            subject: Subject::Node(facts),
            graph: graph_title(ir, node.graph),
            module: self.module(id),
            source: note(&node.notes, |notes| &notes.source),
            doc: note(&node.notes, |notes| &notes.doc),
            upstream: self.spread(self.producers(id), Self::producers),
            downstream: self.spread(self.consumers(id), Self::consumers),
        }
    }

    pub fn value(&self, id: ValueId) -> Entry {
        let ir = &self.model.ir;
        let (value, producer) = (&ir[id], ir[id].producer());
        Entry {
            subject: Subject::Value(self.link(id, None)),
            graph: graph_title(ir, value.graph),
            module: producer.map(|node| self.module(node)).unwrap_or_default(),
            source: producer.map(|node| note(&ir[node].notes, |notes| &notes.source)).unwrap_or_default(),
            doc: note(&value.notes, |notes| &notes.doc),
            upstream: self.spread(producer.into_iter().collect(), Self::producers),
            downstream: self.spread(self.readers(id).collect(), Self::consumers),
        }
    }

    fn module(&self, node: NodeId) -> String {
        let outline = self.model.outline();
        let mut groups = outline.ancestors(outline.group_of(node)).map(|group| &outline[group]);
        match groups.find(|group| !group.synthetic && group.parent.is_some()) {
            Some(group) if group.class.is_empty() => group.path.clone(),
            Some(group) => format!("{} ({})", group.path, group.class),
            None => String::new(),
        }
    }

    fn ports<'p>(&self, slots: &Slots, port: impl Fn(usize) -> Option<&'p Port>) -> Vec<Link> {
        let name = |slot| port(slot).map_or_else(|| format!("{slot}"), |port| port.name.clone());
        slots.iter().enumerate().filter_map(|(slot, value)| Some(self.link((*value)?, Some(name(slot))))).collect()
    }

    fn link(&self, id: ValueId, port: Option<String>) -> Link {
        let (ir, shapes) = (&self.model.ir, self.model.shapes());
        let mut readers: Vec<_> = self.readers(id).collect();
        readers.dedup();
        let computed = || {
            let lengths: Vec<_> = shapes.integers(id)?.iter().map(ToString::to_string).collect();
            Some(if shapes.ty(id).shape().is_none_or(<[_]>::is_empty) {
                lengths.concat()
            } else {
                format!("[{}]", lengths.join(", "))
            })
        };
        Link {
            port,
            value: self.row(id),
            origin: match ir[id].origin {
                Origin::Input => "input",
                Origin::Weight(_) => "weight",
                Origin::Node { .. } => "node",
                Origin::Undefined => "undefined",
            },
            producer: ir[id].producer().map(|node| node_name(ir, node).to_owned()),
            readers: readers.into_iter().map(|node| node_name(ir, node).to_owned()).collect(),
            is_output: ir[ir[id].graph].outputs.contains(&id),
            values: ir.stored_tensor(id).map_or_else(computed, |tensor| tensor.literal(FIRST_VALUES)),
            quantization: ir.describe_quantization(id),
            dequantized: ir.quantization(id).and_then(|_| ir.weight(id)?.literal(FIRST_VALUES)),
            stopped_at: shapes.reason(id).map(|stop| Stopped::new(ir, stop)),
        }
    }

    fn row(&self, value: ValueId) -> ValueRow {
        ValueRow::as_stored(&self.model.ir, value, self.model.shapes().ty(value))
    }

    fn attribute(&self, value: &AttributeValue) -> Json {
        // The shortest digits, so that a 32-bit 0.1 stays 0.1. JSON has no number for NaN or infinity.
        let float =
            |number: f64| float_literal(number).parse().map_or_else(|_| float_literal(number).into(), Json::Number);
        match value {
            AttributeValue::None => Json::Null,
            AttributeValue::Bool(value) => (*value).into(),
            AttributeValue::Int(value) => (*value).into(),
            AttributeValue::Float(value) => float(*value),
            AttributeValue::Ints(values) => values.clone().into(),
            AttributeValue::Floats(values) => values.iter().copied().map(float).collect(),
            AttributeValue::List(values) => values.iter().map(|value| self.attribute(value)).collect(),
            AttributeValue::Graph(body) => format!(
                "a graph of {}",
                opscope_view::numbers::counted(self.model.ir[*body].nodes.len() as u64, "operator")
            )
            .into(),
            other => Literal(other).to_string().into(),
        }
    }

    fn readers(&self, value: ValueId) -> impl Iterator<Item = NodeId> {
        self.uses.of(value).iter().map(|usage| usage.node)
    }

    fn producers(&self, node: NodeId) -> Vec<NodeId> {
        self.model.ir.reads(node).filter_map(|value| self.model.ir[value].producer()).collect()
    }

    fn consumers(&self, node: NodeId) -> Vec<NodeId> {
        self.model.ir[node].present_outputs().flat_map(|value| self.readers(value)).collect()
    }

    /// Breadth first, from the nodes that are one step away.
    fn spread(&self, mut edge: Vec<NodeId>, step: fn(&Self, NodeId) -> Vec<NodeId>) -> Vec<Neighbour> {
        let (ir, mut seen, mut found) = (&self.model.ir, HashSet::new(), Vec::new());
        for distance in 1..=self.steps {
            edge.retain(|&node| seen.insert(node));
            if edge.is_empty() {
                break;
            }
            found.extend(edge.iter().map(|&node| Neighbour {
                distance,
                name: node_name(ir, node).to_owned(),
                op: ir.op(node).key.clone(),
                outputs: ir[node].present_outputs().map(|value| self.row(value)).collect(),
            }));
            edge = edge.into_iter().flat_map(|node| step(self, node)).collect();
        }
        found
    }
}

fn note(notes: &Option<Box<Notes>>, part: fn(&Notes) -> &String) -> String {
    notes.as_deref().map(part).cloned().unwrap_or_default()
}
