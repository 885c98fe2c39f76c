//! Core ML: a specification in protobuf, alone or in a package with its weights.

mod codes;
mod features;
mod message;
mod names;
mod network;
mod package;
mod program;
mod schema;

use buffa::encoding::decode_varint;
use features::{Feature, Interface};
use message::{Message, Result};
use names::Names;
use opscope_ir::{
    Diagnostic, GraphId, Model, Node, NodeId, Notes, Operator, Port, Scope, ScopeId, Subject, Type, ValueId, limits,
};
use opscope_ops::coreml;
pub use package::claims;

use crate::{Input, Loaded, ReadError, ReadOptions};

const VERSION: u32 = 1;
const DESCRIPTION: u32 = 2;
const IS_UPDATABLE: u32 = 10;
/// The fields from this number on are the kinds of model.
const FIRST_KIND: u32 = 200;

/// ONNX starts with a version too, but has its producer's name where this has a message, and no such fields after it.
pub fn recognises(input: &Input) -> bool {
    let [0x08, 1..0x80, 0x12, rest @ ..] = input.head() else { return package::is_folder(input) };
    let mut rest = rest;
    let Ok(length) = decode_varint(&mut rest) else { return false };
    let end = ((input.head().len() - rest.len()) as u64).saturating_add(length);
    let next = input.read(end..end.saturating_add(8));
    let mut next = next.strip_prefix(&[(IS_UPDATABLE << 3) as u8, 1]).unwrap_or(&next);
    match decode_varint(&mut next) {
        Ok(tag) => tag >> 3 >= FIRST_KIND.into(),
        Err(_) => input.name().to_ascii_lowercase().ends_with(".mlmodel"),
    }
}

pub fn read(input: &Input, options: &ReadOptions) -> Result<Loaded> {
    let input = &if package::is_folder(input) { package::specification(input)? } else { input.clone() };
    let specification = Message::new(input.bytes()).map_err(|_| ReadError::truncated("this Core ML model"))?;
    let mut reader = Reader {
        input,
        model: Model::new("coreml"),
        diagnostics: Vec::new(),
        names: Names::default(),
        stage: None,
        depth: 0,
        blobs: program::Blobs::default(),
    };
    let (kind, content) = kind_of(specification)?;
    let description = specification.child(DESCRIPTION)?;
    features::describe(&mut reader.model.metadata, specification, description, &kind)?;
    if kind == "mlProgram" {
        let entries = program::entries(content, description)?;
        let chosen = options.choose_entry(&entries)?.unwrap_or(0);
        (reader.model.metadata.entry, reader.model.metadata.entries) = (entries.get(chosen).cloned(), entries);
    }
    let interface = Interface::new(description, reader.model.metadata.entry.as_deref())?;
    for Feature { name, ty, notes } in &interface.inputs {
        let value = reader.model.add_input(GraphId::MAIN, name, ty.clone());
        reader.model[value].notes = notes.clone();
        reader.names.define(name, value);
    }
    let outputs = reader.content(specification, &interface)?;
    reader.model[GraphId::MAIN].outputs = outputs.into_iter().map(|(_, value)| value).collect();
    Ok(Loaded { model: reader.model, diagnostics: reader.diagnostics })
}

fn kind_of(specification: Message) -> Result<(String, Message)> {
    let field = specification.fields().find(|field| field.number >= FIRST_KIND);
    let field = field.ok_or_else(|| ReadError::truncated("this Core ML model"))?;
    let name =
        schema::member("Model", field.number.into()).map_or_else(|| format!("model_{}", field.number), str::to_owned);
    Ok((name, Message::new(field.payload)?))
}

/// A model's results, under the names that it declares.
type Outputs = Vec<(String, ValueId)>;

struct Reader<'a> {
    input: &'a Input,
    model: Model,
    diagnostics: Vec<Diagnostic>,
    names: Names,
    /// The model of a pipeline that is being read.
    stage: Option<ScopeId>,
    /// How many pipelines and bodies are being read, one inside the other.
    depth: usize,
    blobs: program::Blobs,
}

impl<'a> Reader<'a> {
    /// Adds a model to the main graph. Its inputs have been defined.
    fn content(&mut self, specification: Message<'a>, interface: &Interface) -> Result<Outputs> {
        let (kind, content) = kind_of(specification)?;
        self.names.enter();
        let outputs = match kind.as_str() {
            "neuralNetwork" | "neuralNetworkRegressor" => self.network(content, interface, false)?,
            "neuralNetworkClassifier" => self.network(content, interface, true)?,
            "mlProgram" => self.program(content, specification.child(DESCRIPTION)?)?,
            "pipeline" => self.pipeline(content, interface)?,
            "pipelineClassifier" | "pipelineRegressor" => self.pipeline(content.child(1)?, interface)?,
            _ => self.interface_only(&kind, interface)?,
        };
        self.names.leave();
        for Feature { name, notes, .. } in interface.outputs.iter().filter(|feature| feature.notes.is_some()) {
            if let Some((_, value)) = outputs.iter().find(|output| output.0 == *name) {
                self.model[*value].notes = notes.clone();
            }
        }
        Ok(outputs)
    }

    fn pipeline(&mut self, pipeline: Message<'a>, interface: &Interface) -> Result<Outputs> {
        let (parent, mut titles) = (self.stage, pipeline.texts(2));
        for (position, stage) in pipeline.children(1).enumerate() {
            let stage = stage?;
            let name =
                titles.next().filter(|it| !it.is_empty()).map_or_else(|| format!("model{position}"), String::from);
            self.stage = Some(self.model.scopes.push(Scope { parent, name, class: kind_of(stage)?.0 }));
            let interface = Interface::new(stage.child(DESCRIPTION)?, None)?;
            for (name, value) in self.nested(|reader| reader.content(stage, &interface))? {
                self.names.define(&name, value);
            }
        }
        self.stage = parent;
        Ok(interface.outputs.iter().map(|output| (output.name.clone(), self.value(&output.name))).collect())
    }

    fn interface_only(&mut self, kind: &str, interface: &Interface) -> Result<Outputs> {
        let ports = interface.inputs.iter().map(|input| Port::new(&input.name)).collect();
        let mut node = self.node(coreml::layer(kind, "", ports), GraphId::MAIN, kind);
        node.inputs = interface.inputs.iter().map(|input| Some(self.value(&input.name))).collect();
        let outputs = self.results(&mut node, &interface.outputs);
        let node = self.add(node)?;
        if self.model.op(node).kind == opscope_ir::Kind::Unknown {
            let message = format!("only the interface of the {kind} is shown, and its parameters are not counted");
            self.diagnostics.push(Diagnostic::warning(Subject::Node(node), message));
        }
        Ok(outputs)
    }

    /// Gives a node these features as its outputs.
    fn results<'f>(&mut self, node: &mut Node, features: impl IntoIterator<Item = &'f Feature>) -> Outputs {
        let result = |feature: &Feature| (feature.name.clone(), self.output(node, &feature.name, feature.ty.clone()));
        features.into_iter().map(result).collect()
    }

    /// Gives a node one more output, which the name means from now on.
    fn output(&mut self, node: &mut Node, name: &str, ty: Type) -> ValueId {
        let value = self.model.add_value(node.graph, name);
        self.model[value].ty = ty;
        self.names.define(name, value);
        node.outputs.push(Some(value));
        value
    }

    /// What a name means here. That is an undefined value in a broken model.
    fn value(&mut self, name: &str) -> ValueId {
        self.names.find(name).unwrap_or_else(|| {
            let value = self.model.add_value(GraphId::MAIN, name);
            self.names.define(name, value);
            value
        })
    }

    /// The models of a pipeline name their parts independently.
    fn qualified(&self, name: &str) -> String {
        self.stage.map_or_else(|| name.to_owned(), |stage| format!("{}.{name}", self.model.scope_path(stage)))
    }

    fn node(&mut self, operator: Operator, graph: GraphId, name: &str) -> Node {
        Node { name: self.qualified(name), scope: self.stage, ..Node::new(self.model.intern(operator), graph) }
    }

    fn add(&mut self, node: Node) -> Result<NodeId> {
        if self.model.nodes.len() >= limits::OPERATORS {
            return Err(ReadError::too_many_operators());
        }
        Ok(self.model.add_node(node))
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            return Err(ReadError::too_deep("bodies and pipelines"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}

fn add_note(notes: &mut Option<Box<Notes>>, key: &str, text: impl Into<String>) {
    let doc = &mut notes.get_or_insert_default().doc;
    *doc += &format!("{}{key}: {}", if doc.is_empty() { "" } else { "; " }, text.into());
}
