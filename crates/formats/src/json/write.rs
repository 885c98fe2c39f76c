//! Writing a model, one table entry to a line.

use std::{borrow::Cow, collections::BTreeMap, io, sync::Arc};

use opscope_ir::{EntityRef, GraphId, Model, NodeId, Operator, Port, Quantization, Tensor, Type, ValueId};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{FORMAT, attributes, document, notes, quantization, tensors, types};
use crate::{
    Types,
    labels::{Labels, distinct},
};

/// Writes the whole model but the values of large tensors.
pub fn write(model: &Model, types: Types, out: &mut dyn io::Write) -> io::Result<()> {
    let paths: Vec<_> = model.scopes.keys().map(|scope| model.scope_path(scope)).collect();
    let mut first_with_key = FxHashMap::default();
    for (id, operator) in model.operators() {
        first_with_key.entry(operator.key.as_str()).or_insert(id.index());
    }
    let scope_ids = distinct(paths.iter().map(String::as_str));
    let implied = opscope_ops::implied_quantization(model);
    let writer = Writer { model, implied, types, labels: Labels::new(model), scope_ids, first_with_key };
    let mut out = Lines { out, indent: " " };
    write!(out.out, "{{\"version\":{}", document::VERSION)?;
    writer.header(&mut out)?;
    writer.graph(GraphId::MAIN, &mut out)?;
    writer.other_graphs(&mut out)?;
    writer.tables(&mut out)?;
    out.out.write_all(b"}\n")
}

/// Adds keys to an object that already has one.
struct Lines<'a> {
    out: &'a mut dyn io::Write,
    indent: &'static str,
}

impl Lines<'_> {
    fn field(&mut self, key: &str, value: &impl Serialize) -> io::Result<()> {
        write!(self.out, ",\n{}\"{key}\":{}", self.indent, serde_json::to_string(value)?)
    }

    fn text(&mut self, key: &str, text: &str) -> io::Result<()> {
        if text.is_empty() { Ok(()) } else { self.field(key, &text) }
    }

    fn table(&mut self, key: &str, entries: impl Iterator<Item = impl Serialize>) -> io::Result<()> {
        write!(self.out, ",\n{}\"{key}\":[", self.indent)?;
        let mut line = Vec::new();
        for (i, entry) in entries.enumerate() {
            line.clear();
            line.extend_from_slice(if i == 0 { b"\n " } else { b",\n " });
            line.extend_from_slice(self.indent.as_bytes());
            serde_json::to_writer(&mut line, &entry)?;
            self.out.write_all(&line)?;
        }
        self.out.write_all(b"]")
    }
}

struct Writer<'a> {
    model: &'a Model,
    /// What a reader learns from the operators again.
    implied: BTreeMap<ValueId, Quantization>,
    types: Types<'a>,
    labels: Labels<'a>,
    scope_ids: Vec<Cow<'a, str>>,
    first_with_key: FxHashMap<&'a str, usize>,
}

impl Writer<'_> {
    fn header(&self, out: &mut Lines) -> io::Result<()> {
        let metadata = &self.model.metadata;
        out.text("producer", &metadata.producer)?;
        out.text("description", &metadata.description)?;
        out.text("class", &metadata.class)?;
        let opsets =
            metadata.opsets.iter().map(|o| document::Opset { domain: o.domain.as_str().into(), version: o.version });
        out.field("opsets", &opsets.collect::<Vec<_>>())?;
        let origin = format!("{} {}", metadata.format, metadata.format_version).trim().to_owned();
        let origin = (metadata.format != FORMAT).then(|| ("converted from".to_owned(), origin));
        out.field("metadata", &notes::encode_properties(origin.iter().chain(&metadata.properties)))
    }

    fn graph(&self, graph: GraphId, out: &mut Lines) -> io::Result<()> {
        let graph = &self.model[graph];
        let references = |values: &[ValueId]| values.iter().map(|&value| self.labels.of(value)).collect::<Vec<_>>();
        out.text("name", &graph.name)?;
        if let Some(notes) = notes::encode(&graph.notes) {
            out.field("notes", &notes)?;
        }
        out.field("inputs", &references(&graph.inputs))?;
        out.field("outputs", &references(&graph.outputs))?;
        out.table("nodes", graph.nodes.iter().map(|&node| self.node(node)))
    }

    fn other_graphs(&self, out: &mut Lines) -> io::Result<()> {
        out.out.write_all(b",\n \"graphs\":[")?;
        for (id, &graph) in self.labels.graphs.iter().enumerate().skip(1) {
            write!(out.out, "{}\n  {{\"id\":{id}", if id == 1 { "" } else { "," })?;
            self.graph(graph, &mut Lines { out: out.out, indent: "   " })?;
            out.out.write_all(b"}")?;
        }
        out.out.write_all(b"]")
    }

    fn tables(&self, out: &mut Lines) -> io::Result<()> {
        let functions = self.model.functions.values().map(|function| document::Function {
            domain: function.domain.as_str().into(),
            name: function.name.as_str().into(),
            overload: function.overload.as_str().into(),
            graph: self.labels.position(function.graph) as u64,
            attributes: attributes::encode(&function.attributes, &self.labels),
        });
        out.table("functions", functions)?;
        out.table("operators", self.model.operators().values().map(operator))?;
        let scopes = self.model.scopes.values().zip(&self.scope_ids).map(|(scope, id)| document::Scope {
            id: Cow::Borrowed(id),
            name: Some(scope.name.as_str().into()),
            parent: scope.parent.map(|parent| Cow::Borrowed(&*self.scope_ids[parent.index()])),
            class: scope.class.as_str().into(),
        });
        out.table("scopes", scopes)?;
        let mut first_holders = FxHashMap::default();
        out.table("values", self.labels.values.iter().map(|&value| self.value(value, &mut first_holders)))
    }

    fn node(&self, id: NodeId) -> document::Node<'_> {
        let (node, key) = (&self.model[id], self.model.op(id).key.as_str());
        let references = |slots: &[Option<ValueId>]| {
            slots.iter().map(|slot| slot.map(|value| self.labels.of(value).into())).collect()
        };
        document::Node {
            op: key.into(),
            operator: Some(node.op.index()).filter(|&index| index != self.first_with_key[key]),
            name: node.name.as_str().into(),
            inputs: references(&node.inputs),
            outputs: references(&node.outputs),
            attributes: attributes::encode(&node.attributes, &self.labels),
            scope: node.scope.map(|scope| Cow::Borrowed(&*self.scope_ids[scope.index()])),
            category: None,
            notes: notes::encode(&node.notes),
        }
    }

    fn value(&self, id: ValueId, first_holders: &mut FxHashMap<*const Tensor, ValueId>) -> document::Value<'_> {
        let (value, label) = (&self.model[id], self.labels.of(id));
        // Inference treats a sparse weight as dense.
        let sparse = value.weight().map(|tensor| tensor.ty()).filter(|ty| matches!(ty, Type::Sparse(_)));
        let ty = sparse.as_ref().unwrap_or(&self.types[id]);
        let weight = value.weight().map(|tensor| match *first_holders.entry(Arc::as_ptr(tensor)).or_insert(id) {
            first if first == id => weight(tensor, ty),
            first => document::Tensor { tied: Some(self.labels.of(first).to_owned()), ..<_>::default() },
        });
        let own_quantization = self.model.quantization(id).filter(|_| !self.implied.contains_key(&id));
        document::Value {
            name: value.name.as_str().into(),
            id: (label != value.name).then_some(label.into()),
            graph: self.labels.position(value.graph) as u64,
            dtype: ty.dtype().map(|dtype| dtype.name().into()),
            shape: types::encode_shape(ty),
            ty: (!types::is_plain(ty)).then(|| types::encode(ty)),
            weight: weight.map(Box::new),
            role: self.model.weight_roles[id].map(|role| role.name().into()),
            quantization: own_quantization.map(|by| Box::new(quantization::encode(by))),
            notes: notes::encode(&value.notes),
        }
    }
}

/// Leaves out what the value's type already says.
fn weight(tensor: &Tensor, ty: &Type) -> document::Tensor {
    let mut stored = tensors::encode(tensor);
    stored.dtype.take_if(|_| ty.dtype() == Some(tensor.dtype));
    // A type cannot hold a length of 2⁶³ or more.
    stored
        .shape
        .take_if(|dims| ty.shape() == tensor.ty().shape() && dims.iter().all(|&dim| i64::try_from(dim).is_ok()));
    stored
}

fn operator(operator: &Operator) -> document::Operator<'_> {
    fn ports(ports: &[Port]) -> Vec<document::Port<'_>> {
        ports
            .iter()
            .map(|p| document::Port { name: p.name.as_str().into(), variadic: p.variadic, hidden: p.hidden })
            .collect()
    }
    document::Operator {
        op: operator.key.as_str().into(),
        domain: Some(operator.domain.as_str().into()),
        name: Some(operator.name.as_str().into()),
        overload: operator.overload.as_str().into(),
        set: (opscope_ops::claim(operator.clone()).set != operator.set).then(|| operator.set.into()),
        opset: operator.opset,
        category: Some(operator.category.name().into()),
        inputs: ports(&operator.inputs),
        outputs: ports(&operator.outputs),
        function: operator.function.map(EntityRef::index),
    }
}
