//! The models of frameworks that opscope does not read, where no fixed signature tells them.

use buffa::encoding::decode_varint;

use super::refusals::FROM_TENSORFLOW;
use crate::{Input, ReadError, protobuf::fields};

const SAVED_MODEL: Framework = Framework("a TensorFlow SavedModel", FROM_TENSORFLOW);
const GRAPH_DEF: Framework = Framework("a TensorFlow GraphDef", FROM_TENSORFLOW);

/// The tags of a message's first two fields, where those have a length.
const FIRST: u8 = 0x0a;
const SECOND: u8 = 0x12;

/// What a model is, and what to do about it.
struct Framework(&'static str, &'static str);

impl Framework {
    fn refusal(self) -> ReadError {
        ReadError::new(format!("this is {}, which opscope does not read", self.0)).with_hint(self.1)
    }
}

/// For a folder or an archive, by the paths in it.
pub fn of_members<'a>(paths: impl Iterator<Item = &'a str> + Clone) -> Option<ReadError> {
    let has = |name: &str| paths.clone().any(|path| path.trim_end_matches('/').rsplit('/').next() == Some(name));
    let framework = if has("saved_model.pb") || has("saved_model.pbtxt") {
        SAVED_MODEL
    } else if has("coremldata.bin") {
        return Some(super::runtimes::COMPILED_CORE_ML.refusal());
    } else {
        return None;
    };
    Some(framework.refusal())
}

pub fn of_message(input: &Input) -> Option<ReadError> {
    versioned(input).or_else(|| starts_with_node_def(input.head())?.then_some(GRAPH_DEF)).map(Framework::refusal)
}

pub fn of_text(text: &str) -> Option<ReadError> {
    if text.starts_with("saved_model_schema_version") {
        return Some(SAVED_MODEL.refusal());
    }
    // ONNX has `op_type` there.
    let mut first_node = text.strip_prefix("node {")?.lines().take(3);
    first_node.any(|line| line.trim_start().starts_with("op: \"")).then(|| GRAPH_DEF.refusal())
}

/// It starts with a version, as ONNX does, but has a message where ONNX has its producer's name.
fn versioned(input: &Input) -> Option<Framework> {
    let [0x08, version @ 1..0x80, SECOND, rest @ ..] = input.head() else { return None };
    let mut rest = rest;
    let length = decode_varint(&mut rest).ok().filter(|&length| length > 1)?;
    let end = ((input.head().len() - rest.len()) as u64).saturating_add(length);
    match decode_varint(&mut &input.read(end..end.saturating_add(4))[..]) {
        Ok(tag) if tag != u64::from(SECOND) => None,
        _ => (*version == 1 && matches!(rest, [FIRST | SECOND, ..])).then_some(SAVED_MODEL),
    }
}

/// A `NodeDef` has a name, then an operator, and perhaps a device where ONNX's nodes have their operator.
fn starts_with_node_def(head: &[u8]) -> Option<bool> {
    const DEVICE: u32 = 4;
    let mut rest = head.strip_prefix(&[FIRST])?;
    let length = usize::try_from(decode_varint(&mut rest).ok()?).ok()?;
    let parts: Vec<_> = fields(&rest[..length.min(rest.len())]).flatten().collect();
    let [name, operator, others @ ..] = &parts[..] else { return None };
    let is_word =
        operator.payload.iter().all(u8::is_ascii_alphanumeric) && operator.payload.first()?.is_ascii_uppercase();
    let mut devices = others.iter().filter(|part| part.number == DEVICE);
    Some((name.number, operator.number) == (1, 2) && is_word && devices.all(|device| device.payload.starts_with(b"/")))
}
