//! Graphs and nodes.

use std::sync::Arc;

use opscope_ir::{GraphId, Node, Tensor, Type, ValueId};
use opscope_onnx_proto::{GraphProtoLazyView, NodeProtoLazyView, TensorHeaderLazyView, ValueInfoProtoLazyView};

use super::{Reader, Result, decode, decode_merged, notes, text};

impl<'a> Reader<'a> {
    pub(super) fn graph(&mut self, id: GraphId, pieces: &[&'a [u8]]) -> Result<()> {
        let proto: GraphProtoLazyView = decode_merged(pieces)?;
        self.builder.model[id].name = text(proto.name);
        self.builder.model[id].notes = notes::plain(proto.doc_string, &proto.metadata_props)?;
        self.builder.enter(id, proto.node.len() + proto.initializer.len() + proto.input.len())?;
        self.weights(id, &proto)?;
        proto.input.iter().try_for_each(|input| self.graph_input(id, &input?))?;
        self.nodes(id, proto.node.raw_elements())?;
        self.value_infos(proto.value_info.raw_elements())?;
        for output in &proto.output {
            let output = output?;
            let value = self.builder.resolve(output.name.unwrap_or_default());
            self.describe(value, &output)?;
            self.builder.model[id].outputs.push(value);
        }
        self.builder.leave();
        Ok(())
    }

    fn weights(&mut self, graph: GraphId, proto: &GraphProtoLazyView<'a>) -> Result<()> {
        for &message in proto.initializer.raw_elements() {
            let header: TensorHeaderLazyView = decode(message)?;
            let first_fault = self.builder.diagnostics.len();
            let tensor = self.tensor(&header, &[message])?;
            self.weight(graph, &header, tensor, first_fault)?;
        }
        for sparse in &proto.sparse_initializer {
            let (sparse, first_fault) = (sparse?, self.builder.diagnostics.len());
            let tensor = self.sparse_tensor(&sparse)?;
            self.weight(graph, &decode_merged(sparse.values.fragments())?, tensor, first_fault)?;
        }
        Ok(())
    }

    fn weight(
        &mut self,
        graph: GraphId,
        header: &TensorHeaderLazyView<'a>,
        tensor: Arc<Tensor>,
        first_fault: usize,
    ) -> Result<()> {
        let value = self.builder.weight(graph, header.name.unwrap_or_default(), tensor, first_fault);
        self.builder.model[value].notes = notes::plain(header.doc_string, &header.metadata_props)?;
        Ok(())
    }

    fn graph_input(&mut self, graph: GraphId, info: &ValueInfoProtoLazyView<'a>) -> Result<()> {
        let value = self.builder.graph_input(graph, info.name.unwrap_or_default());
        value.map_or(Ok(()), |value| self.describe(value, info))
    }

    pub(super) fn value_infos(&mut self, messages: &[&'a [u8]]) -> Result<()> {
        for message in messages {
            let info: ValueInfoProtoLazyView = decode(message)?;
            if let Some(value) = self.builder.untyped(info.name.unwrap_or_default()) {
                self.describe(value, &info)?;
            }
        }
        Ok(())
    }

    /// Gives a value its declared type, unless it is a weight or already has a fuller one.
    fn describe(&mut self, value: ValueId, info: &ValueInfoProtoLazyView<'a>) -> Result<()> {
        let ty = self.value_type(info.r#type.fragments())?;
        let value = &mut self.builder.model[value];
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
        self.builder.reserve_nodes(graph, messages.len())?;
        messages.iter().try_for_each(|message| self.node(graph, &decode(message)?))
    }

    fn node(&mut self, graph: GraphId, proto: &NodeProtoLazyView<'a>) -> Result<()> {
        let op = self.builder.operator(proto.domain, proto.op_type, proto.overload);
        let inputs = self.builder.operands(&proto.input);
        let attributes = self.attribute_list(proto.attribute.raw_elements())?;
        let outputs = self.builder.results(&proto.output);
        let (scope, notes) = self.modules.place(proto, &mut self.builder.model)?;
        self.builder.model.add_node(Node {
            op,
            name: text(proto.name),
            graph,
            inputs,
            outputs,
            attributes,
            scope,
            notes,
        });
        Ok(())
    }
}
