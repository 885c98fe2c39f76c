//! ONNX as text: its own syntax, and protobuf's JSON and text forms. Each is turned into the binary form and read so.

mod syntax;

use buffa::{
    Message,
    text::{TextFormat, decode_from_str_with_element_memory_limit},
};
use opscope_onnx_proto::{GraphProto, ModelProto, strings};
use serde::de::DeserializeOwned;

use super::{read::read_message, sniff::Kind};
use crate::{
    Input, Loaded, ReadError, ReadOptions,
    json_keys::{JsonFormat, json_format},
};

/// The fields that a model or a graph in protobuf's text form may start with.
const MODEL_FIELDS: &str = "ir_version opset_import producer_name producer_version domain model_version graph";
const GRAPH_FIELDS: &str = "node name initializer input output value_info";

#[derive(Clone, Copy)]
enum Form {
    Syntax,
    Json(Kind),
    Protobuf(Kind),
}

pub fn recognises(input: &Input) -> bool {
    input.text().is_some_and(|text| form(input, &text).is_some())
}

pub fn read(input: &Input, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let text = input.text().unwrap_or_default();
    let (kind, binary) = match form(input, &text).unwrap_or(Form::Syntax) {
        Form::Syntax => syntax::parse(&text)?,
        Form::Json(Kind::Model) => (Kind::Model, from_json::<strings::ModelProto>(&text)?),
        Form::Json(kind) => (kind, from_json::<strings::GraphProto>(&text)?),
        Form::Protobuf(Kind::Model) => (Kind::Model, from_protobuf_text::<ModelProto>(&text)?),
        Form::Protobuf(kind) => (kind, from_protobuf_text::<GraphProto>(&text)?),
    };
    read_message(&input.with_bytes(binary), kind, options)
}

fn form(input: &Input, text: &str) -> Option<Form> {
    match json_format(input) {
        Some(JsonFormat::OnnxModel) => Some(Form::Json(Kind::Model)),
        Some(JsonFormat::OnnxGraph) => Some(Form::Json(Kind::Graph)),
        _ if syntax::recognises(text) => Some(Form::Syntax),
        _ => protobuf_kind(text).map(Form::Protobuf),
    }
}

/// TensorFlow's and Caffe's text files start with some of the same words, but name their operators otherwise.
fn protobuf_kind(text: &str) -> Option<Kind> {
    let first = syntax::first_word(text);
    let is_one_of = |fields: &str| fields.split(' ').any(|field| field == first);
    if first != "ir_version" && !text.contains("op_type") {
        None
    } else if is_one_of(MODEL_FIELDS) {
        Some(Kind::Model)
    } else {
        is_one_of(GRAPH_FIELDS).then_some(Kind::Graph)
    }
}

fn from_json<M: Message + DeserializeOwned>(text: &str) -> Result<Vec<u8>, ReadError> {
    let failed = |error| ReadError::new(format!("this is not ONNX in protobuf's JSON form: {error}"));
    encode(&serde_json::from_str::<M>(text).map_err(failed)?)
}

fn from_protobuf_text<M: TextFormat + Default>(text: &str) -> Result<Vec<u8>, ReadError> {
    let message = decode_from_str_with_element_memory_limit::<M>(text, usize::MAX);
    encode(
        &message
            .map_err(|error| ReadError::new(format!("line {}, column {}: {}", error.line, error.col, error.kind)))?,
    )
}

fn encode(message: &impl Message) -> Result<Vec<u8>, ReadError> {
    message.try_encode_to_vec().map_err(|_| {
        ReadError::new("the model is over 2 GiB, which is the limit for ONNX as text")
            .with_hint("save it in the binary form, with external data")
    })
}
