//! Telling ONNX's messages apart. Protobuf has no signature, so this goes by which fields occur.

use buffa::{
    DecodeError,
    encoding::{
        Tag,
        WireType::{LengthDelimited, Varint},
        decode_varint,
    },
};

use super::wire::{Field, fields};
use crate::Input;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Message {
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

pub fn sniff(bytes: &[u8]) -> Option<Message> {
    let sample: Vec<_> = fields(bytes).take(SAMPLE).map_while(Result::ok).collect();
    let has = |number, wire_type| sample.iter().any(|field| field.number == number && field.wire_type == wire_type);
    let holds_node = |number| sample.iter().any(|field| field.number == number && is_node(field));
    if has(2, Varint) {
        is_tensor(&sample).then_some(Message::Tensor)
    } else if holds_node(1) {
        Some(Message::Graph)
    } else if has(1, LengthDelimited) {
        holds_node(7).then_some(Message::Function)
    } else if has(7, LengthDelimited) && (has(1, Varint) || has(8, LengthDelimited)) || is_cut_model(bytes) {
        Some(Message::Model)
    } else {
        (has(11, LengthDelimited) || has(5, LengthDelimited) && has(12, LengthDelimited)).then_some(Message::Graph)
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
        && fields(field.payload).flatten().any(|part| part.number == 4 && is_name(part.payload))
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
