//! Functions defined in the model.

use opscope_ir::{Attribute, AttributeValue, Function, FunctionId, GraphId, Owner, Subject};
use opscope_onnx_proto::FunctionProtoLazyView;

use super::{Reader, Result, decode, notes, opsets, text};
use crate::onnx::builder::domain;

impl<'a> Reader<'a> {
    /// Makes every function known before any graph is read, because a call may come before its definition.
    pub(super) fn declare_functions(
        &mut self,
        messages: &[&'a [u8]],
    ) -> Result<Vec<(FunctionId, FunctionProtoLazyView<'a>)>> {
        let mut declared = Vec::new();
        for message in messages {
            let proto: FunctionProtoLazyView = decode(message)?;
            let name = text(proto.name);
            let (domain, overload) = (text(domain(proto.domain)), text(proto.overload));
            let graph = self.builder.model.add_graph(&name);
            let id =
                self.builder.model.functions.push(Function { domain, name, overload, graph, attributes: Vec::new() });
            self.builder.model[graph].owner = Owner::Function(id);
            if !self.builder.operators.declare(id, &proto) {
                self.builder.fault(
                    Subject::Model,
                    format!("the function '{}' is defined more than once", self.builder.model[id].name),
                );
            }
            declared.push((id, proto));
        }
        Ok(declared)
    }

    pub(super) fn define_function(&mut self, id: FunctionId, proto: &FunctionProtoLazyView<'a>) -> Result<()> {
        self.builder.operators.import(self.builder.model.metadata.opsets.iter().chain(&opsets(&proto.opset_import)?));
        self.function_body(self.builder.model[id].graph, proto)?;
        let required = proto.attribute.iter().map(|&name| Attribute::new(text(name), AttributeValue::None));
        let mut attributes: Vec<_> = required.collect();
        for message in proto.attribute_proto.raw_elements() {
            attributes.extend(self.attribute_list(&[message])?);
        }
        self.builder.model[id].attributes = attributes;
        Ok(())
    }

    /// Reads a function with no model around it as the main graph.
    pub(super) fn bare_function(&mut self) -> Result<()> {
        let proto: FunctionProtoLazyView = decode(self.input.bytes())?;
        self.builder.model.metadata.opsets = opsets(&proto.opset_import)?;
        if self.builder.model.metadata.opsets.is_empty() {
            self.builder.assume_opset(None);
        }
        self.builder.operators.import(&self.builder.model.metadata.opsets);
        self.builder.model[GraphId::MAIN].name = text(proto.name);
        self.function_body(GraphId::MAIN, &proto)
    }

    fn function_body(&mut self, graph: GraphId, proto: &FunctionProtoLazyView<'a>) -> Result<()> {
        self.builder.model[graph].notes = notes::plain(proto.doc_string, &proto.metadata_props)?;
        self.builder.enter(graph, proto.node.len() + proto.input.len())?;
        for name in proto.input.iter() {
            self.builder.input(graph, name);
        }
        self.nodes(graph, proto.node.raw_elements())?;
        self.value_infos(proto.value_info.raw_elements())?;
        self.builder.model[graph].outputs = proto.output.iter().map(|name| self.builder.resolve(name)).collect();
        self.builder.leave();
        Ok(())
    }
}
