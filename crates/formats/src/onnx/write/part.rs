//! Writing only a part of the main graph, with new inputs and outputs.

use buffa::Message;
use opscope_ir::{FunctionId, Model, NodeId, Type, ValueId};
use opscope_onnx_proto::{GraphProto, ValueInfoProto};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Result, types::merge};
use crate::onnx::numbers::{graph, value_info};
use crate::protobuf::{Field, payloads};

/// What to keep of a model. It must hold all that its nodes read.
#[derive(Debug)]
pub struct Part {
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    pub nodes: Vec<NodeId>,
    pub weights: Vec<ValueId>,
    /// Sorted.
    pub functions: Vec<FunctionId>,
}

/// Decides on the main graph's fields, which it must be shown in order.
pub struct Sieve<'a> {
    model: &'a Model,
    part: &'a Part,
    nodes: FxHashSet<NodeId>,
    weights: FxHashSet<ValueId>,
    /// The reader lists the dense weights, then the sparse ones. These are those not yet met.
    dense: std::slice::Iter<'a, ValueId>,
    sparse: std::slice::Iter<'a, ValueId>,
    values: FxHashMap<&'a [u8], Role>,
    /// What the file says of the new inputs and outputs.
    described: FxHashMap<&'a [u8], ValueInfoProto>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    End,
    Inner,
    Weight,
}

impl<'a> Sieve<'a> {
    pub fn new(model: &'a Model, part: &'a Part, pieces: &[&[u8]]) -> Self {
        let dense = pieces.iter().flat_map(|piece| payloads(piece, graph::INITIALIZER)).count();
        let (dense, sparse) = model.main().weights.split_at(dense.min(model.main().weights.len()));
        let results = part.nodes.iter().flat_map(|&node| model[node].present_outputs());
        let roles = (results.map(|value| (value, Role::Inner)))
            .chain(part.inputs.iter().chain(&part.outputs).map(|&value| (value, Role::End)))
            .chain(part.weights.iter().map(|&value| (value, Role::Weight)));
        Self {
            model,
            part,
            nodes: part.nodes.iter().copied().collect(),
            weights: part.weights.iter().copied().collect(),
            dense: dense.iter(),
            sparse: sparse.iter(),
            values: roles.map(|(value, role)| (model[value].name.as_bytes(), role)).collect(),
            described: FxHashMap::default(),
        }
    }

    /// The results that are no outputs.
    pub fn inner_values(&self) -> Vec<ValueId> {
        let results = self.part.nodes.iter().flat_map(|&node| self.model[node].present_outputs());
        results.filter(|&value| self.values[self.model[value].name.as_bytes()] == Role::Inner).collect()
    }

    /// `node` is the node that the field holds, if it holds one.
    pub fn keeps(&mut self, field: Field, node: Option<&NodeId>) -> Result<bool> {
        let known = || {
            let name = payloads(field.payload, value_info::NAME).last().unwrap_or_default();
            self.values.get_key_value(name).map(|(&name, &role)| (name, role))
        };
        Ok(match field.number {
            graph::NODE => node.is_some_and(|node| self.nodes.contains(node)),
            graph::INITIALIZER => self.dense.next().is_some_and(|weight| self.weights.contains(weight)),
            graph::SPARSE_INITIALIZER => self.sparse.next().is_some_and(|weight| self.weights.contains(weight)),
            // An annotation has its tensor's name in the same field.
            graph::QUANTIZATION_ANNOTATION => known().is_some(),
            graph::INPUT | graph::OUTPUT | graph::VALUE_INFO => match known() {
                Some((name, Role::End)) => {
                    self.described.insert(name, ValueInfoProto::decode_from_slice(field.payload)?);
                    false
                }
                Some((_, Role::Inner)) => field.number == graph::VALUE_INFO,
                // Before IR version 4, every weight must also be an input.
                Some((_, Role::Weight)) => field.number != graph::OUTPUT,
                None => false,
            },
            _ => true,
        })
    }

    /// The fields for the part's inputs and outputs.
    pub fn ends(&self, types: impl Fn(ValueId) -> &'a Type) -> Vec<u8> {
        let describe = |&value: &ValueId| {
            let name = self.model[value].name.as_str();
            let mut info = self.described.get(name.as_bytes()).cloned().unwrap_or_default();
            info.name = Some(name.into());
            let mut ty = opscope_onnx_proto::TypeProto::clone(&info.r#type);
            merge(&mut ty, types(value));
            if ty.value.is_some() {
                info.r#type = ty.into();
            }
            info
        };
        let (input, output) = (self.part.inputs.iter().map(describe), self.part.outputs.iter().map(describe));
        GraphProto { input: input.collect(), output: output.collect(), ..Default::default() }.encode_to_vec()
    }
}
