//! Hashing what a node does, apart from its name, its weights' values and where its data comes from.

use std::{
    hash::{Hash, Hasher},
    mem::discriminant,
};

use opscope_ir::{AttributeValue, Category, GraphId, Kind, Model, NodeId, Origin, SecondaryMap, Tensor, ValueId};
use opscope_ops::{AttributeRole, set_of};

use super::sizes;
use crate::{
    hashing::Portable,
    modules::{Roles, is_learned, is_setting},
    shapes::Shapes,
};

pub struct Fingerprints<'a> {
    pub model: &'a Model,
    pub roles: &'a Roles,
    /// Of the values that depend on no data. Equal for equal expressions, whether the exporter shared them or not.
    pub operands: SecondaryMap<ValueId, u64>,
    /// Filled from the innermost graph outwards.
    pub bodies: SecondaryMap<GraphId, u64>,
}

impl<'a> Fingerprints<'a> {
    pub fn new(model: &'a Model, roles: &'a Roles, shapes: &Shapes, graphs: &[GraphId]) -> Self {
        let operands = SecondaryMap::with_capacity(model.values.len());
        let mut prints = Self { model, roles, operands, bodies: SecondaryMap::new() };
        // Small integers hash by what they come to, however they are made.
        let setting = |value| {
            let is_learned = roles.stored(value).is_some_and(|stored| !is_setting(model, stored));
            if is_learned { None } else { sizes::inferred(shapes, value) }
        };
        for &graph in graphs {
            for &weight in &model[graph].weights {
                prints.operands[weight] = setting(weight).or_else(|| prints.of_stored(weight)).unwrap_or_default();
            }
            for &node in roles.order(graph) {
                for value in model[node].present_outputs().filter(|&value| roles.is_constant(value)) {
                    prints.operands[value] = setting(value).or_else(|| prints.of_constant(node)).unwrap_or_default();
                }
            }
        }
        for (value, print) in sizes::operands(&prints, shapes, graphs) {
            prints.operands[value] = print;
        }
        prints
    }

    /// The same for a weight and for a constant, since exporters choose freely between them.
    fn of_stored(&self, value: ValueId) -> Option<u64> {
        let mut hasher = Portable::default();
        hash_tensor(self.model.stored_tensor(value)?, is_setting(self.model, value), &mut hasher);
        Some(hasher.finish())
    }

    fn of_constant(&self, id: NodeId) -> Option<u64> {
        let (node, op) = (&self.model[id], self.model.op(id));
        let output = node.output(0).filter(|&output| self.roles.is_constant(output))?;
        match self.roles.stored(output) {
            Some(weight) if weight != output => Some(self.operands[weight]),
            _ if let Some(print) = self.of_stored(output) => Some(print),
            _ if op.is_identity() => node.input(0).map(|input| self.operands[input]),
            _ => Some(self.of(id)),
        }
    }

    pub fn of(&self, id: NodeId) -> u64 {
        let (node, op) = (&self.model[id], self.model.op(id));
        let mut hasher = Portable::default();
        (node.op, node.outputs.len()).hash(&mut hasher);
        // Scales and zero points are calibrated for each layer, as weights are trained.
        let quantized = op.is_quantized || op.category == Category::Quantization;
        let is_calibration = |name| quantized && set_of(op).attribute_role(op, name) == AttributeRole::Calibration;
        let compared = node.attributes.iter().filter(|attribute| !is_calibration(&attribute.name));
        let unordered = compared.fold(0u64, |sum, attribute| {
            let mut hasher = Portable::default();
            attribute.name.hash(&mut hasher);
            self.hash_attribute(&attribute.value, &mut hasher);
            sum.wrapping_add(hasher.finish())
        });
        hasher.write_u64(unordered);
        let picks_own_part = self.picks_from_input(id);
        for input in &node.inputs {
            hasher.write_u64(match *input {
                None => 1,
                Some(value) if self.roles.source(value).is_some() => 2,
                Some(value) if (quantized || picks_own_part) && !self.holds_weight(value) => 3,
                Some(value) => self.operands[value],
            });
        }
        hasher.finish()
    }

    fn holds_weight(&self, value: ValueId) -> bool {
        self.roles.stored(value).is_some_and(|stored| is_learned(self.model, stored))
    }

    /// Whether a node indexes one of the graph's inputs, as each layer does with a cache that is one tensor.
    fn picks_from_input(&self, node: NodeId) -> bool {
        let is_input = |value: ValueId| matches!(self.model[value].origin, Origin::Input);
        let is_scalar = |value| self.model.stored_tensor(value).is_some_and(|tensor| tensor.dims.is_empty());
        self.model.op(node).kind == Kind::Gather
            && self.model[node].input(0).is_some_and(is_input)
            && self.model[node].input(1).is_some_and(is_scalar)
    }

    fn hash_attribute(&self, value: &AttributeValue, hasher: &mut Portable) {
        discriminant(value).hash(hasher);
        match value {
            AttributeValue::None => {}
            AttributeValue::Bool(value) => value.hash(hasher),
            AttributeValue::Int(value) => value.hash(hasher),
            AttributeValue::Float(value) => value.to_bits().hash(hasher),
            AttributeValue::Text(bytes) => bytes.hash(hasher),
            AttributeValue::Symbol(word) | AttributeValue::Reference(word) => word.hash(hasher),
            AttributeValue::Tensor(tensor) => hash_tensor(tensor, tensor.elements() == 1, hasher),
            AttributeValue::Graph(body) => self.bodies[*body].hash(hasher),
            AttributeValue::Type(ty) => ty.hash(hasher),
            AttributeValue::Ints(values) => values.hash(hasher),
            AttributeValue::Floats(values) => values.iter().for_each(|value| value.to_bits().hash(hasher)),
            AttributeValue::List(values) => values.iter().for_each(|value| self.hash_attribute(value, hasher)),
        }
    }
}

fn hash_tensor(tensor: &Tensor, with_elements: bool, hasher: &mut Portable) {
    (tensor.dtype, &tensor.dims).hash(hasher);
    if with_elements {
        tensor.dense_bytes().ok().hash(hasher);
    }
}
