//! Graphs, with their nodes, attributes and tensors.

use std::sync::Arc;

use buffa::Enumeration;
use opscope_ir::{Attribute, AttributeValue, DType, Data, GraphId, Node, Notes, Tensor};
use opscope_onnx_proto::attribute_proto::AttributeType as Kind;

use super::{schema, types};
use crate::{Input, flatbuffer::Result, onnx::builder::ModelBuilder};

pub struct Reader<'a> {
    pub input: &'a Input,
    pub builder: ModelBuilder<'a>,
}

impl<'a> Reader<'a> {
    pub fn graph(&mut self, id: GraphId, graph: schema::Graph<'a>) -> Result<()> {
        let (values, nodes) = (graph.node_args()?, graph.nodes()?);
        self.builder.enter(id, values.len())?;
        self.weights(id, graph)?;
        for name in graph.inputs()? {
            self.builder.graph_input(id, name);
        }
        self.builder.reserve_nodes(id, nodes.len())?;
        nodes.into_iter().try_for_each(|node| self.node(id, node))?;
        self.builder.model[id].outputs = graph.outputs()?.into_iter().map(|name| self.builder.resolve(name)).collect();
        for info in values {
            if let Some(value) = self.builder.untyped(info.name()?) {
                let value = &mut self.builder.model[value];
                (value.ty, value.notes) = (types::value_type(info.ty()?, 0)?, notes(info.doc_string()?));
            }
        }
        self.builder.leave();
        Ok(())
    }

    fn weights(&mut self, id: GraphId, graph: schema::Graph<'a>) -> Result<()> {
        for stored in graph.initializers()? {
            let first_fault = self.builder.diagnostics.len();
            let tensor = self.tensor(stored)?;
            let value = self.builder.weight(id, stored.name()?, tensor, first_fault);
            self.builder.model[value].notes = notes(stored.doc_string()?);
        }
        for sparse in graph.sparse_initializers()? {
            let Some(stored) = sparse.values()? else { continue };
            let (name, first_fault) = (stored.name()?, self.builder.diagnostics.len());
            let values = self.tensor(stored)?;
            let indices = sparse.indices()?.map(|indices| self.tensor(indices)).transpose()?;
            let tensor = self.builder.sparse_tensor(name, &sparse.dims()?, values, indices);
            self.builder.weight(id, name, tensor, first_fault);
        }
        Ok(())
    }

    fn node(&mut self, graph: GraphId, node: schema::Node<'a>) -> Result<()> {
        let op = self.builder.operator(Some(node.domain()?), Some(node.op_type()?), None);
        let inputs = self.builder.operands(&node.inputs()?);
        let mut attributes: Vec<_> =
            node.attributes()?.into_iter().map(|attribute| self.attribute(attribute)).collect::<Result<_>>()?;
        // They are stored in the order of a hash table.
        attributes.sort_by(|a, b| a.name.cmp(&b.name));
        let outputs = self.builder.results(&node.outputs()?);
        let mut notes = notes(node.doc_string()?);
        let provider = node.execution_provider_type()?;
        if !provider.is_empty() {
            notes.get_or_insert_default().properties.push(("execution provider".to_owned(), provider));
        }
        let name = node.name()?;
        self.builder.model.add_node(Node {
            op,
            name,
            graph,
            inputs,
            outputs,
            attributes: attributes.into(),
            scope: None,
            notes,
        });
        Ok(())
    }

    fn attribute(&mut self, stored: schema::Attribute<'a>) -> Result<Attribute> {
        let text = |bytes: &[u8]| AttributeValue::Text(bytes.to_vec());
        let value = match Kind::from_i32(stored.kind()?) {
            Some(Kind::FLOAT) => AttributeValue::Float(stored.f()?.into()),
            Some(Kind::INT) => AttributeValue::Int(stored.i()?),
            Some(Kind::STRING) => text(stored.s()?),
            Some(Kind::TENSOR) if let Some(tensor) = stored.t()? => AttributeValue::Tensor(self.tensor(tensor)?),
            Some(Kind::GRAPH) if let Some(graph) = stored.g()? => self.body(graph)?,
            Some(Kind::FLOATS) => AttributeValue::Floats(stored.floats()?.into_iter().map(f64::from).collect()),
            Some(Kind::INTS) => AttributeValue::Ints(stored.ints()?),
            Some(Kind::STRINGS) => AttributeValue::List(stored.strings()?.into_iter().map(text).collect()),
            Some(Kind::TENSORS) => {
                let tensors =
                    stored.tensors()?.into_iter().map(|tensor| self.tensor(tensor).map(AttributeValue::Tensor));
                AttributeValue::List(tensors.collect::<Result<_>>()?)
            }
            Some(Kind::GRAPHS) => {
                AttributeValue::List(stored.graphs()?.into_iter().map(|graph| self.body(graph)).collect::<Result<_>>()?)
            }
            _ => AttributeValue::None,
        };
        Ok(Attribute { name: stored.name()?.into(), value, notes: notes(stored.doc_string()?) })
    }

    fn body(&mut self, graph: schema::Graph<'a>) -> Result<AttributeValue> {
        let body = self.builder.model.add_graph("");
        self.graph(body, graph).map(|()| AttributeValue::Graph(body))
    }

    fn tensor(&mut self, stored: schema::Tensor<'a>) -> Result<Arc<Tensor>> {
        let (name, code) = (stored.name()?, stored.data_type()?);
        let dims = self.builder.lengths(name, &stored.dims()?);
        let Some(dtype) = types::dtype(code) else { return Ok(self.builder.tensor_of_unknown_type(name, dims, code)) };
        let data = match dtype {
            DType::String => Data::Strings(stored.string_data()?.into_iter().map(<[u8]>::to_vec).collect()),
            _ => Data::Raw(self.input.source_of(stored.raw_data()?.0)),
        };
        Ok(self.builder.checked_tensor(name, Tensor { dtype, dims, data }))
    }
}

pub fn notes(doc: String) -> Option<Box<Notes>> {
    (!doc.is_empty()).then(|| Box::new(Notes { doc, ..Notes::default() }))
}
