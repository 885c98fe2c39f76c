//! Writing a model in the current dialect or in Hidet's.

use std::io;

use opscope_ir::{AttributeValue, GraphId, Metadata, Model, NodeId, Owner, Port, ValueId};
use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::{Dialect, INPUT_PORT, OUTPUT_PORT, attributes, document, operators, property, values};
use crate::{
    Types,
    labels::{Labels, mentioned},
};

/// Writes the main graph, then each body and function as a further graph.
pub fn write(model: &Model, types: Types, dialect: Dialect, out: &mut dyn io::Write) -> io::Result<()> {
    let (labels, storages) = (Labels::new(model), &values::number_storages(model));
    let graph = |&graph| {
        Writer { model, types, dialect, labels: &labels, storages, indices: <_>::default(), table: Vec::new() }
            .graph(graph)
    };
    let graphs = Some(labels.graphs.iter().map(graph).collect());
    let document = document::Document { graphs, ..header(&model.metadata, dialect) };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    out.write_all(b"\n")
}

fn header(metadata: &Metadata, dialect: Dialect) -> document::Document {
    let mut rest = metadata.properties.clone();
    let mut take = |key: &str| {
        let at = rest.iter().position(|(name, _)| name.eq_ignore_ascii_case(key))?;
        Some(rest.remove(at).1)
    };
    let given = |text: &str| (!text.is_empty()).then(|| Json::from(text));
    let (signature, format) = (take("signature"), take("format"));
    let mut document = match dialect {
        Dialect::Current => document::Document {
            // Netron looks for the signature in the first 64 bytes only.
            signature: signature
                .filter(|s| s.starts_with("netron:") && s.len() <= 32)
                .or(Some("netron:opscope".into())),
            format: Some(format_name(
                &format.unwrap_or_else(|| format!("{} {}", metadata.format, metadata.format_version)),
            )),
            description: given(&metadata.description),
            producer: given(&producer_name(&metadata.producer)),
            version: take("version").map(Json::from),
            ..<_>::default()
        },
        Dialect::Hidet => {
            let [author, company, license, domain] =
                ["author", "company", "license", "domain"].map(|key| Some(take(key).unwrap_or_default().into()));
            let (description, source) =
                (Some(metadata.description.as_str().into()), Some(metadata.producer.as_str().into()));
            let format = Some("netron".into());
            document::Document { description, author, company, license, domain, source, format, ..<_>::default() }
        }
    };
    let entry = |(name, text): (String, String)| document::Property { name: Some(name), value: Some(text.into()) };
    document.metadata = (!rest.is_empty()).then(|| rest.into_iter().map(entry).collect());
    document
}

/// Netron refuses a file unless each word of its format is a letter, then letters, digits, `-` and `.`.
fn format_name(text: &str) -> String {
    let word = |word: &str| {
        let word = word.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-").replace("undefined", "unknown");
        if word.starts_with(|c: char| c.is_ascii_alphabetic()) { word } else { format!("v{word}") }
    };
    let name = text.split_whitespace().map(word).collect::<Vec<_>>().join(" ");
    if name.is_empty() { "opscope".to_owned() } else { name }
}

/// Netron refuses a file whose producer has other than Latin and Greek letters.
fn producer_name(text: &str) -> String {
    text.replace(|c| !matches!(c, ' '..='~' | '\u{c0}'..='\u{ff}' | '\u{370}'..='\u{3ff}'), "?")
}

/// Writes one graph.
struct Writer<'a> {
    model: &'a Model,
    types: Types<'a>,
    dialect: Dialect,
    labels: &'a Labels<'a>,
    storages: &'a FxHashMap<ValueId, u64>,
    indices: FxHashMap<ValueId, u64>,
    table: Vec<document::Value>,
}

impl Writer<'_> {
    fn graph(mut self, id: GraphId) -> document::Graph {
        let (model, graph) = (self.model, &self.model[id]);
        if self.dialect == Dialect::Current {
            mentioned(model, id).for_each(|value| drop(self.reference(value)));
        }
        let mut inputs: Vec<_> = graph.inputs.iter().map(|&value| self.end(value, INPUT_PORT)).collect();
        let nodes = graph.nodes.iter().map(|&node| self.node(node)).collect();
        let outputs = graph.outputs.iter().map(|&value| self.end(value, OUTPUT_PORT)).collect();
        if matches!(graph.owner, Owner::Node(_)) {
            let within = graph.nodes.iter().flat_map(|&node| model.captures(node));
            let mut outer: Vec<_> =
                mentioned(model, id).chain(within).filter(|&value| model[value].graph != id).collect();
            outer.sort_unstable();
            outer.dedup();
            inputs.extend(outer.into_iter().map(|value| self.captured(value)));
        }
        let name = self.graph_name(id);
        document::Graph {
            name: (self.dialect == Dialect::Hidet || !name.is_empty()).then_some(name),
            values: (self.dialect == Dialect::Current).then_some(self.table),
            inputs: Some(inputs),
            outputs: Some(outputs),
            nodes: Some(nodes),
        }
    }

    fn graph_name(&self, graph: GraphId) -> String {
        match self.model[graph].owner {
            Owner::Function(function) => self.model[function].name.clone(),
            _ => self.model[graph].name.clone(),
        }
    }

    fn reference(&mut self, value: ValueId) -> document::Reference {
        let storage = self.storages.get(&value).copied();
        let encode =
            || values::encode(self.model, value, self.labels.of(value), &self.types[value], storage, self.dialect);
        match self.dialect {
            Dialect::Hidet => document::Reference::Inline(encode().into()),
            Dialect::Current => document::Reference::Index(*self.indices.entry(value).or_insert_with(|| {
                self.table.push(encode());
                self.table.len() as u64 - 1
            })),
        }
    }

    fn port(&mut self, name: &str, hidden: bool, slots: &[Option<ValueId>]) -> document::Port {
        let references = Some(slots.iter().flatten().map(|&value| self.reference(value)).collect());
        let (value, arguments) = if self.dialect == Dialect::Current { (references, None) } else { (None, references) };
        document::Port {
            name: Some(name.to_owned()),
            value,
            arguments,
            visible: self.dialect.visible(hidden),
            captured: None,
        }
    }

    /// An input or output of the graph.
    fn end(&mut self, value: ValueId, key: &str) -> document::Port {
        let notes = &self.model[value].notes;
        let name = property(notes, key).unwrap_or(self.labels.of(value));
        self.port(name, notes.as_ref().is_some_and(|notes| notes.hidden), &[Some(value)])
    }

    fn captured(&mut self, value: ValueId) -> document::Port {
        document::Port { captured: Some(true), ..self.port(self.labels.of(value), false, &[Some(value)]) }
    }

    /// Slots under one variadic port are written together, but Netron shows a weight only in a port of its own.
    fn ports<'p>(
        &mut self,
        slots: &[Option<ValueId>],
        port_at: impl Fn(usize) -> Option<&'p Port>,
    ) -> Vec<document::Port> {
        let (mut ports, mut start) = (Vec::new(), 0);
        while start < slots.len() {
            let port = port_at(start);
            let joined = |&slot: &usize| {
                slots[slot].is_some_and(|value| self.model[value].weight().is_none())
                    && port.is_some_and(|port| port.variadic)
                    && port_at(slot) == port
            };
            let end = start + (start..slots.len()).take_while(joined).count().max(1);
            let name = port.map_or_else(|| start.to_string(), |port| port.name.clone());
            ports.push(self.port(&name, port.is_some_and(|port| port.hidden), &slots[start..end]));
            start = end;
        }
        ports
    }

    fn node(&mut self, id: NodeId) -> document::Node {
        let (model, node, operator) = (self.model, &self.model[id], self.model.op(id));
        let mut inputs = self.ports(&node.inputs, |slot| operator.input_port(slot));
        inputs.extend(model.captures(id).into_iter().map(|value| self.captured(value)));
        let doc = node.notes.as_ref().map_or("", |notes| &notes.doc);
        document::Node {
            name: (self.dialect == Dialect::Hidet || !node.name.is_empty()).then(|| node.name.clone()),
            r#type: Some(operators::encode(operator, model, self.labels, self.dialect)),
            inputs: Some(inputs),
            outputs: Some(self.ports(&node.outputs, |slot| operator.output_port(slot))),
            attributes: Some(node.attributes.iter().map(|attribute| self.attribute(attribute)).collect()),
            description: match self.dialect {
                Dialect::Current => (!doc.is_empty()).then(|| doc.into()),
                Dialect::Hidet => Some(doc.split('\n').collect()),
            },
            scope: node.scope.map(|scope| model.scope_path(scope)),
        }
    }

    /// Netron crashes on an attribute of type `graph`, so a body is named in text.
    fn attribute(&self, attribute: &opscope_ir::Attribute) -> document::Attribute {
        let bodies: Vec<_> = attribute.value.graphs().collect();
        if bodies.is_empty() {
            return attributes::encode(attribute, self.labels, self.dialect);
        }
        let name = |&body: &GraphId| {
            format!("graph {} {}", self.labels.position(body), self.graph_name(body)).trim().to_owned()
        };
        let value = AttributeValue::text(&bodies.iter().map(name).collect::<Vec<_>>().join(", "));
        let graphs = Some(bodies.iter().map(|&body| self.labels.position(body)).collect());
        document::Attribute {
            graphs,
            ..attributes::encode(&opscope_ir::Attribute { value, ..attribute.clone() }, self.labels, self.dialect)
        }
    }
}
