//! The walk over a stored message. The reader keeps file order, so the n-th node here is the n-th of its graph.

use std::collections::BTreeMap;

use buffa::encoding::WireType;
use bytes::Bytes;
use opscope_ir::{AttributeValue, GraphId, Model, NodeId, Source, Type, ValueId};

use super::{
    Result, WriteError,
    draft::Draft,
    part::{Part, Sieve},
    patch::Patch,
    tensors::{Pack, with_lent_data},
    types::Annotations,
};
use crate::onnx::numbers::{attribute, function, graph, model, node, sparse_tensor};
use crate::protobuf::{Field, fields, payloads};

pub struct Rewriter<'a, 'b, 'c> {
    pub model: &'a Model,
    pub original: &'b Bytes,
    pub lent: &'b BTreeMap<String, Source>,
    pub types: Option<&'a dyn Fn(ValueId) -> &'a Type>,
    pub part: Option<&'a Part>,
    pub edited: Option<&'a Model>,
    /// Where tensors' data goes, if it moves.
    pub pack: Option<&'b mut Pack<'c>>,
}

/// What becomes of one field.
pub enum Edit {
    Keep,
    Remove,
    Replace(Draft),
}

impl Edit {
    /// What is left of a field's payload.
    pub fn applied_to(self, payload: Bytes) -> Draft {
        match self {
            Self::Keep => payload.into(),
            Self::Remove => Draft::default(),
            Self::Replace(draft) => draft,
        }
    }
}

impl Rewriter<'_, '_, '_> {
    pub fn model(&mut self, message: &[u8]) -> Result<Draft> {
        if self.types.is_none() && self.part.is_none() && self.edited.is_none() && !self.changes_tensors() {
            return Ok(self.original.slice_ref(message).into());
        }
        // Protobuf merges a graph that is stored in pieces.
        let pieces: Vec<_> = payloads(message, model::GRAPH).collect();
        let mut main = Some(self.graph(&pieces, GraphId::MAIN)?);
        let mut functions = self.model.functions.iter();
        self.edit(message, |this, field| match field.number {
            model::GRAPH => Ok(main.take().map_or(Edit::Remove, Edit::Replace)),
            model::FUNCTIONS => match functions.next() {
                Some((id, _)) if this.part.is_some_and(|part| part.functions.binary_search(&id).is_err()) => {
                    Ok(Edit::Remove)
                }
                Some((_, function)) => this.function(field.payload, function.graph).map(Edit::Replace),
                None => Ok(Edit::Keep),
            },
            // It refers to the whole graph.
            model::TRAINING_INFO if this.part.is_some() => Ok(Edit::Remove),
            model::TRAINING_INFO if this.edited.is_some() => Err(WriteError::Training),
            _ => Ok(Edit::Keep),
        })
    }

    /// A function's types depend on its caller, so only its tensors change.
    pub fn function(&mut self, message: &[u8], id: GraphId) -> Result<Draft> {
        let (types, mut nodes) = (self.types.take(), self.model[id].nodes.iter());
        let draft = self.edit(message, |this, field| match field.number {
            function::NODE => this.node(field.payload, nodes.next()),
            function::ATTRIBUTE_PROTO => this.attribute(field.payload, None).map(Edit::Replace),
            _ => Ok(Edit::Keep),
        });
        self.types = types;
        draft
    }

    pub fn graph(&mut self, pieces: &[&[u8]], id: GraphId) -> Result<Draft> {
        let model = self.model;
        let mut sieve = self.part.filter(|_| id == GraphId::MAIN).map(|part| Sieve::new(model, part, pieces));
        let mut annotations = self.types.map(|types| match &sieve {
            Some(sieve) => Annotations::of(model, sieve.inner_values().into_iter(), types),
            None => Annotations::new(model, id, types),
        });
        let mut patch = self.edited.map(|edited| Patch::new(model, edited, id));
        let (mut draft, mut nodes) = (Draft::default(), model[id].nodes.iter());
        for piece in pieces {
            draft.append(self.edit(piece, |this, field| {
                let node = if field.number == graph::NODE { nodes.next() } else { None };
                if !sieve.as_mut().map_or(Ok(true), |sieve| sieve.keeps(field, node))? {
                    return Ok(Edit::Remove);
                }
                let edit = match (field.number, &mut annotations) {
                    (graph::NODE, _) => this.node(field.payload, node),
                    (graph::INITIALIZER, _) => this.tensor(field.payload),
                    (graph::SPARSE_INITIALIZER, _) => this.sparse_tensor(field.payload),
                    (graph::INPUT | graph::OUTPUT | graph::VALUE_INFO, Some(annotations)) => {
                        annotations.update(&this.original.slice_ref(field.payload))
                    }
                    _ => Ok(Edit::Keep),
                }?;
                match &mut patch {
                    Some(patch) => patch.field(field, this.original.slice_ref(field.payload), node, edit),
                    None => Ok(edit),
                }
            })?);
        }
        if let Some(sieve) = sieve {
            draft.push(sieve.ends(|value| self.types.map_or(&model[value].ty, |types| types(value))));
        }
        draft.push(annotations.map(Annotations::missing).unwrap_or_default());
        match patch {
            Some(patch) => patch.finish(draft),
            None => Ok(draft),
        }
    }

    fn node(&mut self, message: &[u8], id: Option<&NodeId>) -> Result<Edit> {
        let node = id.map(|&id| &self.model[id]);
        let Some(node) = node.filter(|node| self.changes_tensors() || node.bodies().next().is_some()) else {
            return Ok(Edit::Keep);
        };
        let mut values = node.attributes.iter().map(|attribute| &attribute.value);
        let draft = self.edit(message, |this, field| match field.number {
            node::ATTRIBUTE => this.attribute(field.payload, values.next()).map(Edit::Replace),
            _ => Ok(Edit::Keep),
        });
        draft.map(Edit::Replace)
    }

    fn attribute(&mut self, message: &[u8], value: Option<&AttributeValue>) -> Result<Draft> {
        let mut bodies = value.into_iter().flat_map(AttributeValue::graphs);
        self.edit(message, |this, field| match field.number {
            attribute::G | attribute::GRAPHS => match bodies.next() {
                Some(body) => this.graph(&[field.payload], body).map(Edit::Replace),
                None => Ok(Edit::Keep),
            },
            attribute::T | attribute::TENSORS => this.tensor(field.payload),
            attribute::SPARSE_TENSOR | attribute::SPARSE_TENSORS => this.sparse_tensor(field.payload),
            _ => Ok(Edit::Keep),
        })
    }

    fn sparse_tensor(&mut self, message: &[u8]) -> Result<Edit> {
        let draft = self.edit(message, |this, field| match field.number {
            sparse_tensor::VALUES | sparse_tensor::INDICES => this.tensor(field.payload),
            _ => Ok(Edit::Keep),
        });
        draft.map(Edit::Replace)
    }

    fn tensor(&mut self, message: &[u8]) -> Result<Edit> {
        let message = self.original.slice_ref(message);
        match self.pack.as_mut().map_or(Ok(Edit::Keep), |pack| pack.relocate(&message))? {
            Edit::Keep => with_lent_data(&message, self.lent),
            moved => Ok(moved),
        }
    }

    fn changes_tensors(&self) -> bool {
        self.pack.is_some() || !self.lent.is_empty()
    }

    fn edit(&mut self, message: &[u8], mut decide: impl FnMut(&mut Self, Field) -> Result<Edit>) -> Result<Draft> {
        let message = self.original.slice_ref(message);
        edit(&message, |field| match field.wire_type {
            WireType::LengthDelimited => decide(self, field),
            _ => Ok(Edit::Keep),
        })
    }
}

/// A copy of `message` in which `decide` has had its way with each field.
pub fn edit(message: &Bytes, mut decide: impl FnMut(Field) -> Result<Edit>) -> Result<Draft> {
    let (mut draft, mut kept) = (Draft::default(), 0..0);
    for field in fields(message) {
        let field = field?;
        let decision = decide(field)?;
        let end = kept.end + field.size;
        if matches!(decision, Edit::Keep) {
            kept.end = end;
            continue;
        }
        draft.push(message.slice(std::mem::replace(&mut kept, end..end)));
        if let Edit::Replace(replacement) = decision {
            draft.push_message(field.number, replacement);
        }
    }
    draft.push(message.slice(kept));
    Ok(draft)
}
