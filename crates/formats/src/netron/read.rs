//! Reading any of the three dialects.

use opscope_ir::{
    AttributeValue, Diagnostic, Function, FunctionId, GraphId, Metadata, Model, Node, Notes, Origin, Owner, Slots,
    Subject, ValueId, limits,
};
use rustc_hash::FxHashMap;

use super::{Dialect, INPUT_PORT, OUTPUT_PORT, attributes, document, operators, values};
use crate::{
    Input, Loaded, ReadError, ReadOptions,
    assemble::{ScopePaths, imply_inputs, imply_outputs, room_for_node},
    json_keys::{JsonFormat, json_format, prepared},
    json_text::plain_text,
};

pub fn recognises(input: &Input) -> bool {
    json_format(input) == Some(JsonFormat::Netron)
}

pub fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let text = input.text().unwrap_or_default();
    let invalid = |problem: String| ReadError::new(format!("invalid Netron JSON: {problem}"));
    let mut document: document::Document =
        serde_json::from_str(&prepared(&text)?).map_err(|error| invalid(error.to_string()))?;
    let graphs = document.graphs.take().filter(|graphs| !graphs.is_empty());
    let mut reader = Reader {
        dialect: if document.signature.is_some() { Dialect::Current } else { Dialect::Hidet },
        from_onnx: document.signature.as_deref() == Some("netron:onnx"),
        model: Model::new(""),
        unread: graphs.ok_or_else(|| invalid("it has no \"graphs\"".into()))?.into_iter().map(Some).collect(),
        functions: FxHashMap::default(),
        open: Vec::new(),
        scopes: ScopePaths::default(),
        storages: <_>::default(),
        diagnostics: Vec::new(),
    };
    reader.model.metadata = metadata(document, reader.dialect);
    reader.all_graphs().map_err(invalid)?;
    Ok(Loaded { model: reader.model, diagnostics: reader.diagnostics })
}

fn metadata(stored: document::Document, dialect: Dialect) -> Metadata {
    let named = [
        ("signature", stored.signature.map(Into::into)),
        ("format", stored.format.filter(|_| dialect == Dialect::Current).map(Into::into)),
        ("version", stored.version),
        ("author", stored.author),
        ("company", stored.company),
        ("license", stored.license),
        ("domain", stored.domain),
    ];
    let named = named.into_iter().filter_map(|(name, text)| Some((name.to_owned(), plain_text(text?))));
    let listed = stored.metadata.into_iter().flatten();
    let listed = listed.map(|entry| (entry.name.unwrap_or_default(), plain_text(entry.value.unwrap_or_default())));
    Metadata {
        format: if dialect == Dialect::Hidet { "hidet" } else { "netron" }.to_owned(),
        producer: stored.producer.or(stored.source).map(plain_text).unwrap_or_default(),
        description: attributes::description(stored.description),
        properties: named.filter(|(_, text)| !text.is_empty()).chain(listed).collect(),
        ..Metadata::default()
    }
}

struct Reader {
    dialect: Dialect,
    from_onnx: bool,
    model: Model,
    unread: Vec<Option<document::Graph>>,
    /// The function that each called graph became.
    functions: FxHashMap<usize, FunctionId>,
    /// The graphs being read, outermost first.
    open: Vec<Open>,
    scopes: ScopePaths,
    storages: values::Storages,
    diagnostics: Vec<Diagnostic>,
}

struct Open {
    graph: GraphId,
    by_index: FxHashMap<u64, ValueId>,
    by_name: FxHashMap<String, ValueId>,
    table: Vec<document::Value>,
}

impl Reader {
    /// A graph that is neither the first nor a body is kept as a function.
    fn all_graphs(&mut self) -> Result<(), String> {
        self.graph(0, GraphId::MAIN)?;
        for index in 1..self.unread.len() {
            if self.unread[index].is_some() {
                let function = self.function(index);
                let graph = self.model[function].graph;
                self.graph(index, graph)?;
                self.model[function].name = self.model[graph].name.clone();
            }
        }
        Ok(())
    }

    fn function(&mut self, index: usize) -> FunctionId {
        *self.functions.entry(index).or_insert_with(|| {
            let graph = self.model.add_graph("");
            let (domain, name, overload, attributes) = Default::default();
            let function = self.model.functions.push(Function { domain, name, overload, graph, attributes });
            self.model[graph].owner = Owner::Function(function);
            function
        })
    }

    fn graph(&mut self, index: usize, graph: GraphId) -> Result<(), String> {
        let stored = self.unread.get_mut(index).and_then(Option::take);
        let stored = stored.ok_or_else(|| format!("graphs[{index}] is missing or has two owners"))?;
        if self.open.len() > limits::NESTING {
            return Err(ReadError::too_deep("bodies").message);
        }
        self.model[graph].name = stored.name.unwrap_or_default();
        let (inputs, outputs) = (stored.inputs.unwrap_or_default(), stored.outputs.unwrap_or_default());
        self.enter(graph, stored.values.unwrap_or_default(), &inputs);
        for value in self.ends(&inputs, INPUT_PORT) {
            if matches!(self.model[value].origin, Origin::Undefined) {
                self.model[value].origin = Origin::Input;
                self.model[graph].inputs.push(value);
            }
        }
        for (at, node) in stored.nodes.into_iter().flatten().enumerate() {
            self.node(graph, node).map_err(|problem| format!("graphs[{index}].nodes[{at}]: {problem}"))?;
        }
        self.model[graph].outputs = self.ends(&outputs, OUTPUT_PORT);
        if self.from_onnx && inputs.is_empty() && outputs.is_empty() {
            imply_inputs(&mut self.model, graph);
            imply_outputs(&mut self.model, graph);
            let message = "the file lists no inputs, outputs or weights; values that nothing makes are shown as inputs";
            self.diagnostics.push(Diagnostic::warning(Subject::Model, message));
        }
        self.open.pop();
        Ok(())
    }

    /// Joins a body's captures to the outer values of the same name, then adds the rest of its table.
    fn enter(&mut self, graph: GraphId, table: Vec<document::Value>, inputs: &[document::Port]) {
        let mut open = Open { graph, by_index: <_>::default(), by_name: <_>::default(), table };
        let captures = inputs.iter().filter(|port| port.captured == Some(true)).flat_map(document::Port::references);
        for reference in captures {
            let (index, stored) = match reference {
                document::Reference::Index(index) => (Some(*index), open.table.get(*index as usize)),
                document::Reference::Inline(stored) => (None, Some(&**stored)),
            };
            let name = stored.map(values::name).unwrap_or_default();
            if let Some(&outer) = self.open.last().and_then(|outer| outer.by_name.get(&name)) {
                open.by_index.extend(index.map(|index| (index, outer)));
                open.by_name.insert(name, outer);
            }
        }
        for (index, stored) in (0..).zip(&open.table) {
            let value = *open
                .by_index
                .entry(index)
                .or_insert_with(|| values::add(&mut self.model, &mut self.storages, graph, stored));
            open.by_name.entry(values::name(stored)).or_insert(value);
        }
        self.open.push(open);
    }

    /// As in Netron, an index past the table is a value of which nothing more is known.
    fn value(&mut self, reference: &document::Reference) -> ValueId {
        let open = self.open.last_mut().expect("ports are read inside a graph");
        match reference {
            document::Reference::Index(index) => {
                *open.by_index.entry(*index).or_insert_with(|| self.model.add_value(open.graph, index.to_string()))
            }
            document::Reference::Inline(stored) => match values::name(stored) {
                name if name.is_empty() => values::add(&mut self.model, &mut self.storages, open.graph, stored),
                name => *open
                    .by_name
                    .entry(name)
                    .or_insert_with(|| values::add(&mut self.model, &mut self.storages, open.graph, stored)),
            },
        }
    }

    /// The graph's inputs or outputs. A port's own name and visibility go to its value's notes.
    fn ends(&mut self, ports: &[document::Port], key: &str) -> Vec<ValueId> {
        let mut ends = Vec::new();
        for port in ports.iter().filter(|port| port.captured != Some(true)) {
            for reference in port.references() {
                let id = self.value(reference);
                let value = &mut self.model[id];
                if let Some(name) = port.name.as_ref().filter(|name| !name.is_empty() && **name != value.name) {
                    value.notes.get_or_insert_default().properties.push((key.to_owned(), name.clone()));
                }
                if port.visible == Some(false) {
                    value.notes.get_or_insert_default().hidden = true;
                }
                ends.push(id);
            }
        }
        ends
    }

    fn slots(&mut self, ports: Option<Vec<document::Port>>) -> Slots {
        let mut slots = Slots::new();
        for port in ports.into_iter().flatten() {
            let values: Slots = port.references().iter().map(|reference| Some(self.value(reference))).collect();
            match port.captured {
                Some(true) => {}
                _ if values.is_empty() => slots.push(None),
                _ => slots.extend(values),
            }
        }
        slots
    }

    fn node(&mut self, graph: GraphId, stored: document::Node) -> Result<(), String> {
        room_for_node(&self.model)?;
        let mut operator = operators::decode(&stored, self.dialect, self.from_onnx)?;
        let callee = stored.r#type.and_then(|ty| ty.graph).filter(|index| (1..self.unread.len()).contains(index));
        if let Some(function) = callee.map(|index| self.function(index)) {
            operator = operator.calling(function);
            self.model[function].domain.clone_from(&operator.domain);
        }
        let mut node = Node::new(self.model.intern(operator), graph);
        node.name = stored.name.unwrap_or_default();
        (node.inputs, node.outputs) = (self.slots(stored.inputs), self.slots(stored.outputs));
        node.notes = attributes::boxed(Notes { doc: attributes::description(stored.description), ..<_>::default() });
        node.scope = self.scopes.find_or_add(&mut self.model, &stored.scope.unwrap_or_default())?;
        for mut attribute in stored.attributes.into_iter().flatten() {
            let bodies = attribute.graphs.take().map(|indices| self.bodies(&indices)).transpose()?;
            let mut attribute = attributes::decode(attribute, self.dialect);
            attribute.value = bodies.unwrap_or(attribute.value);
            node.attributes.push(attribute);
        }
        self.keep_one_maker(&mut node);
        self.model.add_node(node);
        Ok(())
    }

    /// An output that something else has made becomes a value of its own.
    fn keep_one_maker(&mut self, node: &mut Node) {
        for output in node.outputs.iter_mut().flatten() {
            if !matches!(self.model[*output].origin, Origin::Undefined) {
                let (name, ty) = (self.model[*output].name.clone(), self.model[*output].ty.clone());
                let message = format!("the value {name:?} is made more than once; its readers get the first");
                *output = self.model.add_value(node.graph, name);
                self.model[*output].ty = ty;
                self.diagnostics.push(Diagnostic::error(Subject::Value(*output), message));
            }
        }
    }

    fn bodies(&mut self, indices: &[usize]) -> Result<AttributeValue, String> {
        let mut bodies = Vec::new();
        for &index in indices {
            let body = self.model.add_graph("");
            self.graph(index, body)?;
            bodies.push(AttributeValue::Graph(body));
        }
        Ok(if bodies.len() == 1 { bodies.remove(0) } else { AttributeValue::List(bodies) })
    }
}
