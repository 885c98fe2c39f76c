//! TensorFlow: SavedModels, MetaGraphs and GraphDefs, binary or as text, and checkpoints.

mod build;
mod bundle;
pub mod checkpoint;
mod constants;
mod entries;
mod flow;
mod library;
mod message;
mod network;
mod numbers;
mod regions;
mod sniff;
mod tensors;
mod text;
mod variables;

use opscope_ir::Metadata;

use self::{
    build::Builder,
    bundle::Bundle,
    entries::{Entry, Start},
    flow::Flow,
    library::Library,
    message::Message,
    numbers::{asset, graph, meta_graph, meta_info, saved_model, signature},
    sniff::Container,
    variables::Variables,
};
use crate::{Claim, Input, Loaded, ReadError, ReadOptions, is_named_as_model, locations};

const FORMAT: &str = "tensorflow";

const SAVED_MODELS: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];

pub fn recognises(input: &Input) -> bool {
    zipped(input).is_some() || sniff::container(input).or_else(|| sniff::text_container(input)).is_some()
}

/// A model that was converted into the same folder is the one that is meant.
pub fn claims(members: &[String]) -> Option<Claim> {
    let name = SAVED_MODELS.into_iter().find(|name| members.iter().any(|member| member == name))?;
    (!members.iter().any(|member| is_named_as_model(member))).then(|| Claim::File(name.to_owned()))
}

/// The name of the only SavedModel in a zip archive.
fn zipped(input: &Input) -> Option<&str> {
    let archive = input.archive().filter(|archive| !archive.names().any(is_named_as_model))?;
    let mut found = archive.names().filter(|name| SAVED_MODELS.contains(&&name[locations::folder_of(name).len()..]));
    found.next().filter(|_| found.next().is_none())
}

pub fn read(input: &Input, options: &ReadOptions) -> Result<Loaded, ReadError> {
    if let Some((archive, name)) = input.archive().zip(zipped(input)) {
        return read_file(&archive.member(name)?, options);
    }
    read_file(input, options)
}

fn read_file(input: &Input, options: &ReadOptions) -> Result<Loaded, ReadError> {
    if let Some(container) = sniff::container(input) {
        return read_binary(input, container, options);
    }
    let container = sniff::text_container(input).ok_or_else(|| message::damaged("its start"))?;
    read_binary(&input.with_bytes(text::to_binary(&input.text().unwrap_or_default(), container)?), container, options)
}

fn read_binary(input: &Input, container: Container, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let file = Message(input.bytes()).checked("").map_err(|_| ReadError::truncated("this TensorFlow model"))?;
    let entries = entries::list(match container {
        Container::SavedModel => file.all(saved_model::META_GRAPHS).collect(),
        Container::MetaGraph => vec![file],
        Container::Graph => vec![Message::default()],
    });
    let names: Vec<_> = match entries[..] {
        [Entry { start: Start::WholeGraph, .. }] => Vec::new(),
        _ => entries.iter().map(|entry| entry.name.clone()).collect(),
    };
    let entry = entries.get(options.choose_entry(&names)?.unwrap_or(0)).ok_or_else(|| message::damaged("its graph"))?;
    let meta = entry.meta.checked("its meta graph")?;
    let stored = if container == Container::Graph { file } else { meta.get(meta_graph::GRAPH).checked("its graph")? };
    let library = Library::new(stored)?;
    let flow = Flow::of_graph(stored, &library)?;
    if flow.nodes.is_empty() {
        return Err(ReadError::new("this TensorFlow model holds no graph"));
    }
    let variables = Variables::new(open_bundle(input, container), meta, &flow, &library)?;
    let version = stored.get(graph::VERSIONS).int(graph::PRODUCER);
    let mut loaded = Builder::new(input, &library, variables, version).build(flow, entry)?;
    let metadata = &mut loaded.model.metadata;
    (metadata.entry, metadata.entries) = ((!names.is_empty()).then(|| entry.name.clone()), names);
    describe(metadata, entry, version);
    Ok(loaded)
}

/// A SavedModel has its variables in a folder, and `model.ckpt.meta` has them in `model.ckpt.index`.
fn open_bundle(input: &Input, container: Container) -> Result<Bundle<'_>, String> {
    let name = &input.name()[locations::folder_of(input.name()).len()..];
    let prefix = match container {
        Container::SavedModel => "variables/variables",
        Container::MetaGraph => name.rsplit_once('.').map_or(name, |(stem, _)| stem),
        Container::Graph => {
            return Err("a GraphDef holds none; open the SavedModel or the checkpoint's .meta file".into());
        }
    };
    let location = format!("{prefix}.index");
    let bundle = input.open_companion(&location).and_then(|index| Bundle::new(input, prefix, &index));
    bundle.map_err(|fault| format!("'{location}' {fault}"))
}

fn describe(metadata: &mut Metadata, entry: &Entry, version: i64) {
    if version > 0 {
        metadata.format_version = version.to_string();
    }
    let release = entry.meta.get(meta_graph::INFO).text(meta_info::VERSION);
    if !release.is_empty() {
        metadata.producer = format!("TensorFlow {release}");
    }
    let method = if let Start::Signature(stored) = entry.start { stored.text(signature::METHOD) } else { "" };
    let assets: Vec<_> = entry.meta.all(meta_graph::ASSETS).map(|own| own.text(asset::FILENAME)).collect();
    let properties =
        [("tags", entries::tags(entry.meta).join(", ")), ("method", method.into()), ("assets", assets.join(", "))];
    let given = properties.into_iter().filter(|(_, text)| !text.is_empty());
    metadata.properties.splice(..0, given.map(|(name, text)| (name.to_owned(), text)));
}
