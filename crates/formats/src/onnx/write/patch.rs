//! Writing what an edit changed in one graph. The edited model has the ids of the one that was read.

use buffa::Message;
use bytes::Bytes;
use opscope_ir::{AttributeValue, GraphId, Model, NodeId, Tensor, Type, ValueId};
use opscope_onnx_proto::{
    AttributeProto, GraphProto, NodeProto, TensorProto, TypeProto, ValueInfoProto, attribute_proto::AttributeType,
};
use opscope_ops::onnx::dtype_code;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Result,
    draft::Draft,
    rewrite::{Edit, edit},
    types::{merge, overwrite},
};
use crate::onnx::{
    numbers::{graph, node, sparse_tensor, tensor, value_info},
    read::text,
};
use crate::protobuf::{Field, payloads};

/// Before this IR version, every weight must also be an input.
const WEIGHTS_APART: i64 = 4;

pub struct Patch<'a> {
    old: &'a Model,
    new: &'a Model,
    graph: GraphId,
    /// By their old names.
    values: FxHashMap<&'a str, ValueId>,
    removed: FxHashSet<ValueId>,
    nodes: FxHashMap<NodeId, Draft>,
}

impl<'a> Patch<'a> {
    pub fn new(old: &'a Model, new: &'a Model, graph: GraphId) -> Self {
        let defined = |model: &'a Model| {
            let results = model[graph].nodes.iter().flat_map(|&node| model[node].present_outputs());
            model[graph].inputs.iter().chain(&model[graph].weights).copied().chain(results)
        };
        let read = old[graph].nodes.iter().flat_map(|&node| old[node].present_inputs());
        let named = read.chain(old[graph].outputs.iter().copied()).chain(defined(old));
        let kept: FxHashSet<_> = defined(new).collect();
        Self {
            old,
            new,
            graph,
            values: named.map(|value| (old[value].name.as_str(), value)).collect(),
            removed: defined(old).filter(|value| !kept.contains(value)).collect(),
            nodes: FxHashMap::default(),
        }
    }

    /// Takes a field of the graph, and what has been decided about it so far. Nodes are held back for `finish`.
    pub fn field(&mut self, field: Field, message: Bytes, node: Option<&NodeId>, so_far: Edit) -> Result<Edit> {
        let name = |message: &[u8], number| text(payloads(message, number).last());
        let name = match field.number {
            graph::NODE => {
                let Some(&node) = node else { return Ok(so_far) };
                let draft = self.node(node, so_far.applied_to(message))?;
                self.nodes.insert(node, draft);
                return Ok(Edit::Remove);
            }
            graph::INITIALIZER => name(&message, tensor::NAME),
            graph::SPARSE_INITIALIZER => {
                name(payloads(&message, sparse_tensor::VALUES).last().unwrap_or_default(), tensor::NAME)
            }
            graph::INPUT | graph::OUTPUT | graph::VALUE_INFO | graph::QUANTIZATION_ANNOTATION => {
                name(&message, value_info::NAME)
            }
            _ => return Ok(so_far),
        };
        let Some(&value) = self.values.get(name.as_str()) else { return Ok(so_far) };
        let (was, now) = (&self.old[value], &self.new[value]);
        if self.removed.contains(&value) {
            return Ok(Edit::Remove);
        } else if was.name == now.name && was.ty == now.ty && field.number != graph::QUANTIZATION_ANNOTATION {
            return Ok(so_far);
        }
        let message = so_far.applied_to(message).into_bytes();
        let rename = |message: &Bytes, number| {
            edit(message, |it| Ok(if it.number == number { replace_text(&now.name) } else { Edit::Keep }))
        };
        let draft = match field.number {
            graph::INITIALIZER => rename(&message, tensor::NAME),
            graph::SPARSE_INITIALIZER => edit(&message, |it| match it.number {
                sparse_tensor::VALUES => rename(&message.slice_ref(it.payload), tensor::NAME).map(Edit::Replace),
                _ => Ok(Edit::Keep),
            }),
            graph::QUANTIZATION_ANNOTATION => edit(&message, |it| match it.number {
                value_info::NAME => Ok(replace_text(&now.name)),
                _ => edit(&message.slice_ref(it.payload), |entry| Ok(self.parameter(entry))).map(Edit::Replace),
            }),
            _ => edit(&message, |it| match it.number {
                value_info::NAME if was.name != now.name => Ok(replace_text(&now.name)),
                value_info::TYPE if was.ty != now.ty => {
                    let mut ty = TypeProto::decode_from_slice(it.payload)?;
                    overwrite(&mut ty, &was.ty, &now.ty);
                    Ok(Edit::Replace(ty.encode_to_vec().into()))
                }
                _ => Ok(Edit::Keep),
            }),
        };
        draft.map(Edit::Replace)
    }

    /// An annotation names the tensors of its scale and zero point.
    fn parameter(&self, entry: Field) -> Edit {
        const VALUE: u32 = 2;
        let value = self.values.get(text(entry.payload).as_str()).filter(|_| entry.number == VALUE);
        value.map_or(Edit::Keep, |&value| replace_text(&self.new[value].name))
    }

    fn node(&self, id: NodeId, draft: Draft) -> Result<Draft> {
        let (was, now) = (&self.old[id], &self.new[id]);
        let renamed = |was: &[Option<ValueId>], now: &[Option<ValueId>]| -> Vec<Option<&str>> {
            let names = was.iter().zip(now).map(|(was, now)| Some((&self.old[(*was)?].name, &self.new[(*now)?].name)));
            names.map(|names| names.filter(|(was, now)| was != now).map(|(_, now)| now.as_str())).collect()
        };
        let (inputs, outputs) = (renamed(&was.inputs, &now.inputs), renamed(&was.outputs, &now.outputs));
        if was.name == now.name && inputs.iter().chain(&outputs).all(Option::is_none) {
            return Ok(draft);
        }
        let (mut inputs, mut outputs) = (inputs.into_iter(), outputs.into_iter());
        edit(&draft.into_bytes(), |field| {
            let name = match field.number {
                node::INPUT => inputs.next().flatten(),
                node::OUTPUT => outputs.next().flatten(),
                node::NAME if was.name != now.name => Some(now.name.as_str()),
                _ => None,
            };
            Ok(name.map_or(Edit::Keep, replace_text))
        })
    }

    /// The nodes in their new order, then the graph's other fields, then the new constants.
    pub fn finish(mut self, others: Draft) -> Result<Draft> {
        let (model, mut draft) = (self.new, Draft::default());
        for &node in &model[self.graph].nodes {
            draft.push_message(graph::NODE, self.nodes.remove(&node).unwrap_or_else(|| new_node(model, node)));
        }
        draft.append(others);
        let lists_weights = model.metadata.format_version.parse().is_ok_and(|version: i64| version < WEIGHTS_APART);
        let mut added = GraphProto::default();
        for &weight in model[self.graph].weights.iter().filter(|&&weight| !self.old.values.is_valid(weight)) {
            let value = &model[weight];
            added.initializer.extend(value.weight().map(|tensor| new_tensor(&value.name, tensor)).transpose()?);
            added.input.extend(lists_weights.then(|| new_input(&value.name, &value.ty)));
        }
        draft.push(added.encode_to_vec());
        Ok(draft)
    }
}

fn replace_text(text: &str) -> Edit {
    Edit::Replace(text.as_bytes().to_vec().into())
}

/// An edit adds only standard operators, with integers for attributes.
fn new_node(model: &Model, id: NodeId) -> Draft {
    let (node, name) = (&model[id], |value: ValueId| model[value].name.clone().into());
    let attribute = |attribute: &opscope_ir::Attribute| AttributeProto {
        name: Some(attribute.name.as_bytes().into()),
        r#type: Some(AttributeType::INT),
        i: AttributeValue::as_int(&attribute.value),
        ..Default::default()
    };
    let proto = NodeProto {
        input: node.present_inputs().map(name).collect(),
        output: node.present_outputs().map(name).collect(),
        name: Some(node.name.clone().into()),
        op_type: Some(model.op(id).name.clone().into()),
        attribute: node.attributes.iter().map(attribute).collect(),
        ..Default::default()
    };
    proto.encode_to_vec().into()
}

fn new_tensor(name: &str, tensor: &Tensor) -> Result<TensorProto> {
    Ok(TensorProto {
        name: Some(name.into()),
        dims: tensor.dims.iter().map(|&length| length as i64).collect(),
        data_type: dtype_code(tensor.dtype),
        raw_data: Some(tensor.dense_bytes()?.into()),
        ..Default::default()
    })
}

fn new_input(name: &str, ty: &Type) -> ValueInfoProto {
    let mut proto = TypeProto::default();
    merge(&mut proto, ty);
    ValueInfoProto { name: Some(name.into()), r#type: proto.into(), ..Default::default() }
}
