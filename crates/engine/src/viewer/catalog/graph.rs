//! The columns of nodes and values.

use std::collections::BTreeMap;

use opscope_ir::{Attribute, Dim, EntityRef, Literal, Node, Notes, Origin, Slots, Value, ValueId};
use opscope_passes::modules::Role;
use opscope_view::legible;
use serde::Serialize;

use super::{Properties, Shared};
use crate::Model;

/// A tree ensemble's attributes have millions of characters.
const LONGEST_ATTRIBUTE: usize = 2000;

#[derive(Serialize)]
pub struct Nodes<'a> {
    names: Vec<&'a str>,
    operators: Vec<usize>,
    roles: Shared<&'static str>,
    /// An empty slot is `null`.
    inputs: Vec<Vec<Option<usize>>>,
    outputs: Vec<Vec<Option<usize>>>,
    attributes: Shared<Properties>,
    notes: Shared<Properties>,
    macs: Shared<Amount>,
    memory: Shared<Amount>,
    parameters: Vec<u64>,
}

/// A number at nominal sizes, and its formula unless it is exact. An unknown one has the formula `?`.
#[derive(Serialize)]
pub struct Amount(f64, Option<String>);

impl Amount {
    pub fn new(model: &Model, amount: &Dim) -> Self {
        Self(model.costs().at_nominal_sizes(amount), amount.fixed().is_none().then(|| amount.to_string()))
    }
}

impl<'a> Nodes<'a> {
    pub fn new(model: &'a Model) -> Self {
        let (ir, shapes, costs) = (&model.ir, model.shapes(), model.costs());
        let (ids, nodes) = (|| ir.nodes.keys(), || ir.nodes.values());
        let slots = |slots: &Slots| slots.iter().map(|value| value.map(EntityRef::index)).collect();
        let role = |role: &Role| match role {
            Role::Compute => "compute",
            Role::Constant => "constant",
            Role::ShapeArithmetic => "arithmetic",
            Role::Quantization => "quantization",
        };
        let memory = ids().map(|node| costs.activation_bytes_of(ir, shapes, node));
        Self {
            names: nodes().map(|node| node.name.as_str()).collect(),
            operators: nodes().map(|node| node.op.index()).collect(),
            roles: Shared::new(ids().map(|node| model.roles().of(node)), role),
            inputs: nodes().map(|node| slots(&node.inputs)).collect(),
            outputs: nodes().map(|node| slots(&node.outputs)).collect(),
            attributes: Shared::new(nodes().map(attributes), Clone::clone),
            notes: Shared::new(nodes().map(|node| notes(node.notes.as_deref())), Clone::clone),
            macs: Shared::new(ids().map(|node| costs.macs_of(shapes, node)), |macs| Amount::new(model, macs)),
            memory: Shared::new(memory, |bytes| Amount::new(model, bytes)),
            parameters: ids().map(|node| costs.weights_of(node).parameters).collect(),
        }
    }
}

fn attributes(node: &Node) -> Properties {
    let is_body = |attribute: &&Attribute| attribute.value.graphs().next().is_some();
    let spell = |attribute: &Attribute| legible(&Literal(&attribute.value).to_string(), LONGEST_ATTRIBUTE);
    node.attributes.iter().filter(|it| !is_body(it)).map(|it| (it.name.to_string(), spell(it))).collect()
}

fn notes(notes: Option<&Notes>) -> Properties {
    let Some(Notes { doc, source, properties, .. }) = notes else { return Vec::new() };
    let own = [("source", source), ("description", doc)].into_iter().filter(|(_, text)| !text.is_empty());
    own.map(|(name, text)| (name.to_owned(), text.clone())).chain(properties.iter().cloned()).collect()
}

#[derive(Serialize)]
pub struct Values<'a> {
    names: Vec<&'a str>,
    types: Shared<String>,
    kinds: Shared<&'static str>,
    notes: Shared<Properties>,
    /// Why a type is incomplete.
    reasons: Shared<&'a str>,
    /// The elements and bytes of each value that is stored in the file.
    tensors: BTreeMap<usize, (u64, u64)>,
    /// For a copy or other form of a weight, that weight.
    originals: BTreeMap<usize, usize>,
}

impl<'a> Values<'a> {
    pub fn new(model: &'a Model) -> Self {
        let (ir, shapes) = (&model.ir, model.shapes());
        let (ids, values) = (|| ir.values.keys(), || ir.values.values());
        let kind = |value: &Value| match value.origin {
            Origin::Input => "input",
            Origin::Weight(_) => "weight",
            Origin::Node { .. } => "value",
            Origin::Undefined => "undefined",
        };
        let size = |value| ir.weight(value).map(|weight| (weight.elements(), weight.tensor.byte_size()));
        let properties = |value| {
            let quantization = ir.describe_quantization(value).map(|text| ("quantization".to_owned(), text));
            quantization.into_iter().chain(notes(ir[value].notes.as_deref())).collect::<Properties>()
        };
        let in_blocks = |value: ValueId| ir[value].weight().filter(|it| it.blocks().is_some()).map(|it| it.type_text());
        let original = |value| model.roles().stored(value).filter(|&stored| stored != value);
        let reasons = ids().map(|value| shapes.reason(value).map_or("", |stop| &stop.reason));
        Self {
            names: values().map(|value| value.name.as_str()).collect(),
            types: Shared::new(ids().map(|value| (shapes.ty(value), in_blocks(value))), |(ty, stored)| {
                stored.clone().unwrap_or_else(|| ty.to_string())
            }),
            kinds: Shared::new(values().map(kind), |kind| *kind),
            notes: Shared::new(ids().map(properties), Clone::clone),
            reasons: Shared::new(reasons, |reason| *reason),
            tensors: ids().filter_map(|value| Some((value.index(), size(value)?))).collect(),
            originals: ids().filter_map(|value| Some((value.index(), original(value)?.index()))).collect(),
        }
    }
}
