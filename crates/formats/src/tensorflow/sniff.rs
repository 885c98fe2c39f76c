//! Telling TensorFlow's messages from others. Protobuf has no signature, so this goes by their first fields.

use buffa::encoding::decode_varint;

use super::{message::Message, numbers::node, text};
use crate::Input;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Container {
    SavedModel,
    MetaGraph,
    Graph,
}

/// The tags of a message's first two fields, where those have a length.
const FIRST: u8 = 0x0a;
const SECOND: u8 = 0x12;

const SCHEMA_VERSION: &[u8] = &[0x08, 1];

/// Enough of a graph to hold the name and operator of its first node.
const GRAPH_START: u64 = 4096;

pub fn container(input: &Input) -> Option<Container> {
    if starts_graph(input.head()).is_some() {
        Some(Container::Graph)
    } else if is_meta_graph(input, 0).is_some() {
        Some(Container::MetaGraph)
    } else if is_saved_model(input).is_some() {
        Some(Container::SavedModel)
    } else {
        None
    }
}

pub fn text_container(input: &Input) -> Option<Container> {
    text::container(&input.text()?)
}

/// Where the payload of the field at this offset starts and ends, if the field has this tag.
fn field(input: &Input, offset: u64, tag: u8) -> Option<(u64, u64)> {
    let bytes = input.read(offset..offset.saturating_add(11));
    let mut rest = bytes.strip_prefix(&[tag])?;
    let length = decode_varint(&mut rest).ok()?;
    let start = offset + (bytes.len() - rest.len()) as u64;
    Some((start, start.saturating_add(length)))
}

/// ONNX and Core ML start with a version too. One has text after it, and the other a field with a high number later.
fn is_saved_model(input: &Input) -> Option<()> {
    let has_version = input.head().starts_with(SCHEMA_VERSION);
    let (start, end) = field(input, if has_version { 2 } else { 0 }, SECOND)?;
    let starts_with_message = any_field(input, start).is_some();
    let has_nothing_else = end >= input.size() || field(input, end, SECOND).is_some();
    (has_version && starts_with_message && has_nothing_else).then_some(()).or_else(|| is_meta_graph(input, start))
}

/// The same for any field of a meta graph. Some writers put the last one first.
fn any_field(input: &Input, offset: u64) -> Option<(u64, u64)> {
    const LAST: u8 = 0x3a;
    let tag = *input
        .read(offset..offset.saturating_add(1))
        .first()
        .filter(|&&tag| tag % 8 == 2 && (FIRST..=LAST).contains(&tag))?;
    field(input, offset, tag)
}

fn is_meta_graph(input: &Input, offset: u64) -> Option<()> {
    let after_info = field(input, offset, FIRST).map_or(offset, |(_, end)| end);
    let (graph, _) = field(input, after_info, SECOND)?;
    starts_graph(&input.read(graph..graph + GRAPH_START))
}

/// A `NodeDef` has a name, then an operator, and perhaps a device where ONNX's nodes have their operator.
fn starts_graph(head: &[u8]) -> Option<()> {
    let mut rest = head.strip_prefix(&[FIRST])?;
    let length = usize::try_from(decode_varint(&mut rest).ok()?).ok()?;
    let first = Message(&rest[..length.min(rest.len())]);
    let numbers = first.fields().map(|field| field.number).take(2);
    let op = first.text(node::OP);
    let is_word = op.bytes().all(|it| it.is_ascii_alphanumeric() || b"_>".contains(&it))
        && op.trim_start_matches('_').starts_with(|letter: char| letter.is_ascii_uppercase());
    let has_devices = first.all(node::DEVICE).all(|device| device.0.is_empty() || device.0.contains(&b':'));
    let is_placed = first.text(node::DEVICE).starts_with('/');
    (numbers.eq([node::NAME, node::OP]) && is_word && (has_devices || is_placed)).then_some(())
}
