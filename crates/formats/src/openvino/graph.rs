//! Layers and edges as a graph. `Parameter`, `Const` and `Result` layers become its inputs, weights and outputs.

use std::sync::Arc;

use opscope_ir::{Attribute, Diagnostic, GraphId, Model, Node, OpId, Subject, TensorType, Type, ValueId};
use opscope_ops::openvino;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{attributes, constants::Constants, damaged, xml::Element};
use crate::{Loaded, ReadError, assemble::room_for_node};

/// Values by the ids of layers.
pub type Terminals = FxHashMap<i64, ValueId>;

/// Each `Result` with its id and what it reads, in the file's order.
pub type Results<'a> = Vec<(i64, ValueId, &'a Element<'a>)>;

pub struct Builder<'a> {
    pub model: Model,
    pub diagnostics: Vec<Diagnostic>,
    pub newest_opset: Option<i64>,
    constants: Constants,
    operators: FxHashMap<(&'a str, &'a str), OpId>,
    attribute_names: FxHashMap<&'a str, Arc<str>>,
    /// The inputs that stand for variables, and what is assigned to those.
    variables: FxHashMap<&'a str, ValueId>,
    assigned: Vec<(ValueId, Option<&'a str>)>,
}

pub fn ports<'e, 'a>(layer: &'e Element<'a>, side: &str) -> impl Iterator<Item = (i64, &'e Element<'a>)> {
    layer.child(side).all("port").map(|port| (port.number("id").unwrap_or(-1), port))
}

/// A cache that was made a variable is named after both its former input and its former output.
fn variable_names<'a>(layer: &'a Element) -> (&'a str, Option<&'a str>) {
    let id = layer.child("data").get("variable_id");
    id.find("present.").filter(|&at| at > 0).map_or((id, None), |at| (&id[..at], Some(&id[at..])))
}

impl<'a> Builder<'a> {
    pub fn new(constants: Constants) -> Self {
        let (diagnostics, newest_opset, operators, attribute_names, variables, assigned) = Default::default();
        let model = Model::new(super::FORMAT);
        Self { model, diagnostics, newest_opset, constants, operators, attribute_names, variables, assigned }
    }

    /// `given` has the values of a body's parameters.
    pub fn graph(&mut self, net: &'a Element<'a>, graph: GraphId, given: &Terminals) -> Result<Results<'a>, ReadError> {
        let (mut layers, mut ids, mut values) = (Vec::new(), FxHashSet::default(), FxHashMap::default());
        for layer in net.child("layers").all("layer") {
            let id = layer.number("id").filter(|&id| ids.insert(id));
            let id = id.ok_or_else(|| damaged(&format!("the layer '{}' has no id of its own", layer.get("name"))))?;
            for (slot, (port, stored)) in ports(layer, "output").enumerate() {
                let known = given.get(&id).copied();
                values.insert((id, port), known.unwrap_or_else(|| self.value(graph, layer, slot, stored)));
            }
            layers.push((id, layer));
        }
        let mut sources = FxHashMap::default();
        for edge in net.child("edges").all("edge") {
            let end = |layer, port| edge.number(layer).zip(edge.number(port));
            let source = end("from-layer", "from-port").and_then(|from| values.get(&from).copied());
            sources.extend(end("to-layer", "to-port").zip(source));
        }
        let mut results = Vec::new();
        for (id, layer) in layers {
            let mut inputs = Vec::new();
            for (port, stored) in ports(layer, "input") {
                inputs.push(
                    sources.get(&(id, port)).copied().unwrap_or_else(|| self.unconnected(graph, layer, port, stored)),
                );
            }
            match layer.get("type") {
                "Parameter" | "Const" => {}
                "Result" => results.extend(inputs.first().map(|&value| (id, value, layer))),
                _ => {
                    let outputs = ports(layer, "output").map(|(port, _)| values[&(id, port)]).collect();
                    self.node(graph, layer, inputs, outputs)?;
                }
            }
        }
        Ok(results)
    }

    fn value(&mut self, graph: GraphId, layer: &'a Element<'a>, slot: usize, port: &Element) -> ValueId {
        let own = layer.get("name");
        let name = attributes::best_name(port.get("names"));
        let value = match layer.get("type") {
            "Parameter" => return self.input(graph, layer),
            "Const" => match self.constants.read(layer) {
                Ok((tensor, quantization)) => {
                    // Saving as float16 renames it, which would keep it from its match in another file.
                    let weight = self.model.add_weight(graph, own.strip_suffix("_compressed").unwrap_or(own), tensor);
                    quantization.into_iter().for_each(|it| self.model.set_quantization(weight, it));
                    return weight;
                }
                Err(fault) => {
                    let value = self.model.add_value(graph, own);
                    self.diagnostics
                        .push(Diagnostic::error(Subject::Value(value), format!("the constant '{own}' {fault}")));
                    value
                }
            },
            _ => match name.filter(|name| name.contains(char::is_alphabetic)) {
                Some(name) => self.model.add_value(graph, name),
                None if slot == 0 => self.model.add_value(graph, own),
                None => self.model.add_value(graph, format!("{own}.{slot}")),
            },
        };
        self.model[value].ty = attributes::port_type(port);
        value
    }

    /// What a `Parameter` stands for.
    pub fn input(&mut self, graph: GraphId, layer: &Element) -> ValueId {
        let (data, port) = (layer.child("data"), layer.child("output").child("port"));
        let (own, names) = (layer.get("name"), port.get("names"));
        let name = attributes::best_name(names).filter(|_| !names.split(',').any(|name| name == own));
        let name = name.unwrap_or_else(|| own.to_owned());
        if data.get("shape").contains("..") && attributes::shape(data.get("shape")).is_some() && graph == GraphId::MAIN
        {
            self.model.metadata.properties.push((format!("bounds of {name}"), data.get("shape").to_owned()));
        }
        let ty = TensorType {
            dtype: openvino::dtype(data.get("element_type")),
            shape: attributes::shape(data.get("shape")),
        };
        let ty = if data.attributes.is_empty() { attributes::port_type(port) } else { Type::Tensor(ty) };
        self.model.add_input(graph, name, ty)
    }

    fn unconnected(&mut self, graph: GraphId, layer: &Element, port: i64, stored: &Element) -> ValueId {
        let value = self.model.add_value(graph, format!("{}:{port}", layer.get("name")));
        self.model[value].ty = attributes::port_type(stored);
        value
    }

    fn node(
        &mut self,
        graph: GraphId,
        layer: &'a Element<'a>,
        mut inputs: Vec<ValueId>,
        outputs: Vec<ValueId>,
    ) -> Result<(), ReadError> {
        room_for_node(&self.model).map_err(ReadError::new)?;
        let (kind, set) = (layer.get("type"), layer.get("version"));
        let op = *self.operators.entry((kind, set)).or_insert_with(|| self.model.intern(openvino::operator(kind, set)));
        self.newest_opset = self.newest_opset.max(set.strip_prefix("opset").and_then(|number| number.parse().ok()));
        let mut node = Node { name: layer.get("name").to_owned(), ..Node::new(op, graph) };
        for (name, text) in layer.child("data").attributes.iter().filter(|(_, text)| !text.is_empty()) {
            let name = self.attribute_names.entry(name).or_insert_with(|| (*name).into());
            node.attributes.push(Attribute::new(name.clone(), attributes::value(text)));
        }
        match kind {
            "If" => node.attributes.extend(self.branches(layer, &mut inputs)?),
            "Loop" | "TensorIterator" => node.attributes.extend(self.loop_body(layer, &mut inputs)?),
            "ReadValue" => inputs.insert(0, self.variable(layer)),
            "Assign" if let (Some(&value), GraphId::MAIN) = (inputs.first(), graph) => {
                self.assigned.push((value, variable_names(layer).1));
            }
            _ => {}
        }
        node.inputs = inputs.into_iter().map(Some).collect();
        node.outputs = outputs.into_iter().map(Some).collect();
        self.model.add_node(node);
        Ok(())
    }

    /// What a model keeps between runs is an input and an output here, as it is in other formats.
    fn variable(&mut self, layer: &'a Element<'a>) -> ValueId {
        let (name, _) = variable_names(layer);
        let ty = attributes::port_type(layer.child("output").child("port"));
        *self.variables.entry(name).or_insert_with(|| self.model.add_input(GraphId::MAIN, name, ty))
    }

    pub fn finish(self, results: &Results) -> Loaded {
        let Self { mut model, mut diagnostics, constants, assigned, .. } = self;
        for &(_, value, layer) in results {
            let name = attributes::best_name(layer.get("output_names"));
            if let Some(name) = name.filter(|_| model[value].producer().is_some()) {
                model[value].name = name;
            }
            model[GraphId::MAIN].outputs.push(value);
        }
        let mut listed: FxHashSet<_> = model.main().outputs.iter().copied().collect();
        for (value, name) in assigned.into_iter().filter(|&(value, _)| listed.insert(value)) {
            if let Some(name) = name.filter(|_| model[value].producer().is_some()) {
                name.clone_into(&mut model[value].name);
            }
            model[GraphId::MAIN].outputs.push(value);
        }
        let warn = |fault| Diagnostic::warning(Subject::Model, format!("constants have no values: {fault}"));
        diagnostics.extend(constants.fault.map(warn));
        Loaded { model, diagnostics }
    }
}
