//! Telling ONNX's messages apart. Protobuf has no signature, so this goes by which fields occur.

use std::ops::Range;

use buffa::{
    DecodeError,
    encoding::{
        Tag, WireType,
        WireType::{LengthDelimited, Varint},
        decode_varint, skip_field,
    },
};

use super::numbers::{function, graph, model, node, tensor};
use crate::Input;
use crate::protobuf::{fields, payloads};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Model,
    Graph,
    Function,
    Tensor,
}

/// Enough fields to tell by, and few enough to look at in no time.
const SAMPLE: usize = 256;

/// A tag, then a number or a length.
const LONGEST_START: u64 = 20;

/// A field of the outermost message, whose value has not been read.
struct Field {
    number: u32,
    wire_type: WireType,
    payload: Range<u64>,
}

/// The first fields of a message.
struct Sample {
    whole: Vec<Field>,
    /// Whether the input ends after them, or within the next.
    is_last: bool,
    /// That next one, if its tag is there.
    cut: Option<Field>,
}

pub fn recognises(input: &Input) -> bool {
    !input.is_text() && sniff(input).is_some()
}

pub fn sniff(input: &Input) -> Option<Kind> {
    let sample = Sample::new(input);
    let fields = || sample.whole.iter();
    let has = |number, wire_type| fields().any(|field| field.number == number && field.wire_type == wire_type);
    let holds_node = |number| {
        let mut candidates = fields().filter(|field| field.number == number && field.wire_type == LengthDelimited);
        candidates.any(|field| is_node(&input.read(field.payload.clone())))
    };
    if has(tensor::DATA_TYPE, Varint) {
        is_tensor(&sample.whole).then_some(Kind::Tensor)
    } else if holds_node(graph::NODE) {
        Some(Kind::Graph)
    } else if has(function::NAME, LengthDelimited) {
        holds_node(function::NODE).then_some(Kind::Function)
    } else if has(model::GRAPH, LengthDelimited)
        && (has(model::IR_VERSION, Varint) || has(model::OPSET_IMPORT, LengthDelimited))
        || is_cut_model(input, &sample)
    {
        Some(Kind::Model)
    } else {
        (has(graph::OUTPUT, LengthDelimited)
            && (has(graph::INPUT, LengthDelimited) || has(graph::INITIALIZER, LengthDelimited)))
        .then_some(Kind::Graph)
    }
}

impl Sample {
    fn new(input: &Input) -> Self {
        let (mut whole, mut position) = (Vec::new(), 0);
        while whole.len() < SAMPLE {
            match field_at(input, position) {
                Ok(field) if field.payload.end <= input.size() => {
                    position = field.payload.end;
                    whole.push(field);
                }
                Ok(cut) => return Self { whole, is_last: true, cut: Some(cut) },
                Err(error) => return Self { whole, is_last: error == DecodeError::UnexpectedEof, cut: None },
            }
        }
        Self { whole, is_last: false, cut: None }
    }
}

fn field_at(input: &Input, position: u64) -> Result<Field, DecodeError> {
    let start = input.read(position..position.saturating_add(LONGEST_START));
    let mut rest = &start[..];
    let tag = Tag::decode(&mut rest)?;
    let length = match tag.wire_type() {
        LengthDelimited => decode_varint(&mut rest),
        _ => skip_field(tag, &mut rest).map(|()| 0),
    };
    let length = length.or_else(|error| if error == DecodeError::UnexpectedEof { Ok(u64::MAX) } else { Err(error) })?;
    let from = position + (start.len() - rest.len()) as u64;
    Ok(Field { number: tag.field_number(), wire_type: tag.wire_type(), payload: from..from.saturating_add(length) })
}

fn is_tensor(sample: &[Field]) -> bool {
    sample.iter().all(|field| field.number <= 16) && sample.iter().any(|field| field.number >= 4)
}

/// Whether a message is a `NodeProto` with an operator's name.
fn is_node(message: &[u8]) -> bool {
    let is_name = |bytes: &[u8]| !bytes.is_empty() && !bytes.iter().any(u8::is_ascii_control);
    fields(message).all(|part| part.is_ok_and(|part| part.wire_type == LengthDelimited))
        && payloads(message, node::OP_TYPE).any(is_name)
}

/// Whether the input starts as every model does, with an IR version and the fields before the graph, and then ends.
fn is_cut_model(input: &Input, sample: &Sample) -> bool {
    let is_early =
        |field: &Field| matches!((field.number, field.wire_type), (5, Varint) | (2..=4 | 6..=8, LengthDelimited));
    matches!(input.head(), [0x08, 1..=64, ..])
        && sample.is_last
        && sample.whole.iter().chain(&sample.cut).skip(1).all(is_early)
}
