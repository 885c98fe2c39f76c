//! Telling ONNX's messages apart. Protobuf has no signature, so this goes by which fields occur.

use buffa::{
    DecodeError,
    encoding::{
        Tag,
        WireType::{LengthDelimited, Varint},
        decode_varint,
    },
};

use super::{
    numbers::{function, graph, model, node, tensor},
    wire::{Field, fields, payloads},
};
use crate::Input;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Model,
    Graph,
    Function,
    Tensor,
}

/// Enough fields to tell by, and few enough to look at in no time.
const SAMPLE: usize = 256;

pub fn recognises(input: &Input) -> bool {
    input.text().is_none() && sniff(input.bytes()).is_some()
}

pub fn sniff(bytes: &[u8]) -> Option<Kind> {
    let sample: Vec<_> = fields(bytes).take(SAMPLE).map_while(Result::ok).collect();
    let has = |number, wire_type| sample.iter().any(|field| field.number == number && field.wire_type == wire_type);
    let holds_node = |number| sample.iter().any(|field| field.number == number && is_node(field));
    if has(tensor::DATA_TYPE, Varint) {
        is_tensor(&sample).then_some(Kind::Tensor)
    } else if holds_node(graph::NODE) {
        Some(Kind::Graph)
    } else if has(function::NAME, LengthDelimited) {
        holds_node(function::NODE).then_some(Kind::Function)
    } else if has(model::GRAPH, LengthDelimited)
        && (has(model::IR_VERSION, Varint) || has(model::OPSET_IMPORT, LengthDelimited))
        || is_cut_model(bytes)
    {
        Some(Kind::Model)
    } else {
        (has(graph::OUTPUT, LengthDelimited)
            && (has(graph::INPUT, LengthDelimited) || has(graph::INITIALIZER, LengthDelimited)))
        .then_some(Kind::Graph)
    }
}

fn is_tensor(sample: &[Field]) -> bool {
    sample.iter().all(|field| field.number <= 16) && sample.iter().any(|field| field.number >= 4)
}

/// Whether a field is a `NodeProto` with an operator's name.
fn is_node(field: &Field) -> bool {
    let is_name = |bytes: &[u8]| !bytes.is_empty() && !bytes.iter().any(u8::is_ascii_control);
    field.wire_type == LengthDelimited
        && fields(field.payload).all(|part| part.is_ok_and(|part| part.wire_type == LengthDelimited))
        && payloads(field.payload, node::OP_TYPE).any(is_name)
}

/// Whether the bytes start as every model does, with an IR version and the fields before the graph, and then end.
fn is_cut_model(bytes: &[u8]) -> bool {
    let [0x08, 1..=64, rest @ ..] = bytes else { return false };
    let mut rest = rest;
    loop {
        match skip_header_field(&mut rest) {
            Ok(true) => {}
            Ok(false) => return false,
            Err(error) => return error == DecodeError::UnexpectedEof,
        }
    }
}

fn skip_header_field(rest: &mut &[u8]) -> Result<bool, DecodeError> {
    let tag = Tag::decode(rest)?;
    match (tag.field_number(), tag.wire_type()) {
        (5, Varint) => decode_varint(rest).map(|_| true),
        (2..=4 | 6..=8, LengthDelimited) => buffa::types::borrow_bytes(rest).map(|_| true),
        _ => Ok(false),
    }
}
