//! Graphs and nodes.

use std::sync::Arc;

use opscope_ir::{GraphId, Node, Slots, Subject, Tensor, Type, ValueId, limits};
use opscope_onnx_proto::{GraphProtoLazyView, NodeProtoLazyView, TensorHeaderLazyView, ValueInfoProtoLazyView};

use super::{Reader, Result, decode, decode_merged, notes, text};
use crate::ReadError;

impl<'a> Reader<'a> {
    pub(super) fn graph(&mut self, id: GraphId, pieces: &[&'a [u8]]) -> Result<()> {
        if self.names.depth() > limits::NESTING {
            return Err(ReadError::too_deep("bodies"));
        }
        let proto: GraphProtoLazyView = decode_merged(pieces)?;
        self.model[id].name = text(proto.name);
        self.model[id].notes = notes::plain(proto.doc_string, &proto.metadata_props)?;
        self.names.enter(id, proto.node.len() + proto.initializer.len() + proto.input.len());
        self.weights(id, &proto)?;
        proto.input.iter().try_for_each(|input| self.graph_input(id, &input?))?;
        self.nodes(id, proto.node.raw_elements())?;
        self.value_infos(proto.value_info.raw_elements())?;
        for output in &proto.output {
            let output = output?;
            let value = self.names.resolve(output.name.unwrap_or_default(), &mut self.model);
            self.describe(value, &output)?;
            self.model[id].outputs.push(value);
        }
        self.names.leave(&mut self.model);
        Ok(())
    }

    fn weights(&mut self, graph: GraphId, proto: &GraphProtoLazyView<'a>) -> Result<()> {
        for &message in proto.initializer.raw_elements() {
            let header: TensorHeaderLazyView = decode(message)?;
            let known_faults = self.diagnostics.len();
            let tensor = self.tensor(&header, &[message])?;
            let weight = Subject::Value(self.model.values.next_key());
            self.diagnostics[known_faults..].iter_mut().for_each(|fault| fault.subject = weight);
            self.weight(graph, &header, tensor)?;
        }
        for sparse in &proto.sparse_initializer {
            let sparse = sparse?;
            let tensor = self.sparse_tensor(&sparse)?;
            self.weight(graph, &decode_merged(sparse.values.fragments())?, tensor)?;
        }
        Ok(())
    }

    fn weight(&mut self, graph: GraphId, header: &TensorHeaderLazyView<'a>, tensor: Arc<Tensor>) -> Result<()> {
        let name = header.name.unwrap_or_default();
        let value = self.model.add_weight(graph, text(name), tensor);
        self.model[value].notes = notes::plain(header.doc_string, &header.metadata_props)?;
        if self.names.bind(name, value).is_some() {
            self.report_redefined(value);
        }
        Ok(())
    }

    fn graph_input(&mut self, graph: GraphId, info: &ValueInfoProtoLazyView<'a>) -> Result<()> {
        let name = info.name.unwrap_or_default();
        // Before IR version 4 every weight is also an input; since then, one that a caller may replace.
        if self.names.local(name).is_some_and(|value| self.model[value].weight().is_some()) {
            return Ok(());
        }
        let value = self.named_input(graph, name);
        self.describe(value, info)
    }

    pub(super) fn named_input(&mut self, graph: GraphId, name: &'a [u8]) -> ValueId {
        let value = self.model.add_input(graph, text(name), Type::Unknown);
        if self.names.bind(name, value).is_some() && !name.is_empty() {
            self.report_redefined(value);
        }
        value
    }

    pub(super) fn value_infos(&mut self, messages: &[&'a [u8]]) -> Result<()> {
        for message in messages {
            let info: ValueInfoProtoLazyView = decode(message)?;
            // Editors leave entries behind for values that are gone.
            let value = self.names.local(info.name.unwrap_or_default());
            if let Some(value) = value.filter(|&value| self.model[value].ty == Type::Unknown) {
                self.describe(value, &info)?;
            }
        }
        Ok(())
    }

    /// Gives a value its declared type, unless it is a weight or already has a fuller one.
    fn describe(&mut self, value: ValueId, info: &ValueInfoProtoLazyView<'a>) -> Result<()> {
        let ty = self.value_type(info.r#type.fragments())?;
        let value = &mut self.model[value];
        let says_less = ty == Type::Unknown || (ty.shape().is_none() && value.ty.shape().is_some());
        if !says_less && value.weight().is_none() && (value.producer().is_some() || value.ty == Type::Unknown) {
            value.ty = ty;
        }
        if value.notes.is_none() {
            value.notes = notes::plain(info.doc_string, &info.metadata_props)?;
        }
        Ok(())
    }

    pub(super) fn nodes(&mut self, graph: GraphId, messages: &[&'a [u8]]) -> Result<()> {
        if self.model.nodes.len() + messages.len() > limits::OPERATORS {
            return Err(ReadError::too_many_operators());
        }
        self.model.nodes.reserve(messages.len());
        self.model.values.reserve(messages.len());
        self.model[graph].nodes.reserve(messages.len());
        messages.iter().try_for_each(|message| self.node(graph, &decode(message)?))
    }

    fn node(&mut self, graph: GraphId, proto: &NodeProtoLazyView<'a>) -> Result<()> {
        let op = self.operator(proto);
        let resolve = |name: &&'a [u8]| (!name.is_empty()).then(|| self.names.resolve(name, &mut self.model));
        let inputs = proto.input.iter().map(resolve).collect();
        let mut attributes = Vec::with_capacity(proto.attribute.len());
        for message in proto.attribute.raw_elements() {
            attributes.push(self.attribute(message)?);
        }
        let outputs = self.results(&proto.output);
        let (scope, notes) = self.modules.place(proto, &mut self.model)?;
        self.model.add_node(Node { op, name: text(proto.name), graph, inputs, outputs, attributes, scope, notes });
        Ok(())
    }

    fn results(&mut self, names: &[&'a [u8]]) -> Slots {
        let mut define = |name| {
            let (value, taken) = self.names.define(name, &mut self.model);
            if taken {
                self.report_redefined(value);
            }
            value
        };
        names.iter().map(|&name| (!name.is_empty()).then(|| define(name))).collect()
    }

    fn report_redefined(&mut self, value: ValueId) {
        let message = format!("the value '{}' is defined more than once", self.model[value].name);
        self.fault(Subject::Value(value), message);
    }
}
