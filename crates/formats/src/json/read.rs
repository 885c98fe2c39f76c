//! Reading a document: its syntax, version and tables.

use std::collections::BTreeSet;

use opscope_ir::{Diagnostic, Function, GraphId, Model, Opset, Owner, Subject};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{
    FORMAT, attributes,
    document::{self, Document, VERSION},
    graphs::Reader,
    notes,
    operators::Operators,
    values::Values,
};
use crate::{
    Input, Loaded, ReadError, ReadOptions,
    json_keys::{JsonFormat, json_format, prepared},
    json_text::float_from_json,
};

pub fn recognises(input: &Input) -> bool {
    json_format(input) == Some(JsonFormat::Own)
}

pub fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let text = input.text().unwrap_or_default();
    let text = prepared(&text)?;
    let (document, mut diagnostics) = parse(&text)?;
    let (model, found) = build(document).map_err(invalid)?;
    diagnostics.extend(found);
    Ok(Loaded { model, diagnostics })
}

fn invalid(problem: impl std::fmt::Display) -> ReadError {
    let example = r#"{"version": 1, "inputs": ["x"], "outputs": ["y"], "nodes": [{"op": "Relu", "inputs": ["x"], "outputs": ["y"]}]}"#;
    ReadError::new(format!("invalid graph JSON: {problem}")).with_hint(format!("the smallest graph is {example}"))
}

/// Unknown keys only warn: they may be slips, or additions of a later release.
fn parse(text: &str) -> Result<(Document<'static>, Vec<Diagnostic>), ReadError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<Json>,
    }
    let mut unknown = BTreeSet::new();
    let mut source = serde_json::Deserializer::from_str(text);
    let parsed: Result<Document, _> = serde_ignored::deserialize(&mut source, |path| {
        let path = path.to_string();
        let keys = path.split('.').filter(|step| *step != "?" && step.parse::<usize>().is_err());
        unknown.insert(keys.collect::<Vec<_>>().join("."));
    });
    let version = match &parsed {
        Ok(document) => document.version.clone(),
        Err(_) => serde_json::from_str::<Versioned>(text).ok().and_then(|document| document.version),
    };
    if let Some(version) = version.filter(|version| float_from_json(version) != Some(VERSION as f64)) {
        let message = format!("the graph JSON has version {version}, and this opscope reads version {VERSION}");
        return Err(
            ReadError::new(message).with_hint("\"version\" is the format's version; a newer opscope may read it")
        );
    }
    let document = parsed.and_then(|document| source.end().map(|()| document)).map_err(invalid)?;
    let warning = |key| Diagnostic::warning(Subject::Model, format!("the key {key:?} is unknown and was ignored"));
    Ok((document, unknown.iter().map(warning).collect()))
}

fn build(document: Document<'static>) -> Result<(Model, Vec<Diagnostic>), String> {
    let mut model = Model::new(FORMAT);
    let metadata = &mut model.metadata;
    metadata.format_version = VERSION.to_string();
    (metadata.producer, metadata.description, metadata.class) =
        (document.producer, document.description, document.class);
    metadata.opsets =
        document.opsets.into_iter().map(|o| Opset { domain: o.domain.into(), version: o.version }).collect();
    metadata.properties = notes::decode_properties(document.metadata);

    let Document { name, notes, inputs, outputs, nodes, .. } = document;
    let nodes = nodes.ok_or("it has no \"nodes\" (keys are in lower case)")?;
    let main = document::Graph { id: 0, name, notes, inputs, outputs, nodes };
    let mut reader = Reader::new(model, [main].into_iter().chain(document.graphs))?;
    let mut definitions = Vec::new();
    for function in document.functions {
        let context = |problem| format!("function {:?}: {problem}", function.name);
        let graph = reader.graphs.claim(function.graph).map_err(context)?;
        let attributes = attributes::decode(function.attributes, &mut |id| reader.graphs.claim(id)).map_err(context)?;
        definitions.push(graph);
        definitions.extend(attributes.iter().flat_map(|attribute| attribute.value.graphs()));
        let (domain, name, overload) = (function.domain.into(), function.name.into(), function.overload.into());
        let id = reader.model.functions.push(Function { domain, name, overload, graph, attributes });
        reader.model[graph].owner = Owner::Function(id);
    }
    reader.operators = Operators::declare(&mut reader.model, document.operators)?;
    reader.declare_scopes(document.scopes)?;
    reader.values = Values::declare(&mut reader.model, document.values, &reader.graphs)?;
    for root in [GraphId::MAIN].into_iter().chain(definitions) {
        reader.graph(root)?;
    }
    reader.finish()
}
