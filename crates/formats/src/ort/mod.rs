//! onnxruntime's own format: an ONNX graph, usually optimized, as a FlatBuffer.

mod graph;
mod schema;
mod types;

use opscope_ir::{GraphId, Metadata, Model};

use crate::{
    Input, Loaded, ReadError, ReadOptions,
    flatbuffer::{FlatBuffer, Result, has_identifier},
    onnx::builder::{ModelBuilder, opset},
};

pub fn recognises(input: &Input) -> bool {
    has_identifier(input.head(), b"ORTM")
}

pub fn read(input: &Input, _: &ReadOptions) -> std::result::Result<Loaded, ReadError> {
    let file = FlatBuffer::new(input.bytes(), "this .ort model");
    let session: schema::InferenceSession = file.root()?;
    let stored = session.model()?.ok_or_else(|| file.damaged("it holds no model"))?;
    let main = stored.graph()?.ok_or_else(|| file.damaged("it holds no graph"))?;
    let mut builder = ModelBuilder::new("ort");
    builder.model.metadata = metadata(session, stored)?;
    builder.model[GraphId::MAIN].notes = graph::notes(stored.graph_doc_string()?);
    builder.operators.import(&builder.model.metadata.opsets);
    let mut reader = graph::Reader { input, builder };
    reader.graph(GraphId::MAIN, main)?;
    let mut loaded = reader.builder.finish();
    drop_unused_opsets(&mut loaded.model);
    sort_nodes(&mut loaded.model);
    Ok(loaded)
}

fn metadata(session: schema::InferenceSession, model: schema::Model) -> Result<Metadata> {
    // onnxruntime writes the largest number for one that is not set.
    let stated = |number: i64| if matches!(number, 0 | i64::MAX) { String::new() } else { number.to_string() };
    let own = [
        ("ONNX IR version", stated(model.ir_version()?)),
        ("domain", model.domain()?),
        ("version", stated(model.model_version()?)),
    ];
    let mut properties: Vec<_> =
        own.into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key.to_owned(), value)).collect();
    for entry in model.metadata_props()? {
        properties.push((entry.key()?, entry.value()?));
    }
    let opsets = model.opset_import()?.into_iter().map(|id| Ok(opset(Some(id.domain()?), id.version()?)));
    Ok(Metadata {
        format: "ort".to_owned(),
        format_version: session.ort_version()?,
        producer: format!("{} {}", model.producer_name()?, model.producer_version()?).trim().to_owned(),
        description: model.doc_string()?,
        opsets: opsets.collect::<Result<_>>()?,
        properties,
        ..Metadata::default()
    })
}

/// onnxruntime lists every domain that it knows, in the order of a hash table.
fn drop_unused_opsets(model: &mut Model) {
    let used: rustc_hash::FxHashSet<_> = model.operators().values().map(|operator| operator.domain.clone()).collect();
    let opsets = &mut model.metadata.opsets;
    opsets.retain(|opset| opset.domain.is_empty() || used.contains(&opset.domain));
    opsets.sort_by(|a, b| a.domain.cmp(&b.domain));
}

/// The format promises no order: the nodes that the optimizer made come last.
fn sort_nodes(model: &mut Model) {
    for graph in model.graphs.keys() {
        model[graph].nodes = model.topological_order(graph);
    }
}
