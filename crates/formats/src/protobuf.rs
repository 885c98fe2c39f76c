//! A protobuf message as a run of fields, for the jobs that must neither copy nor drop any.

use buffa::{
    DecodeError,
    encoding::{Tag, WireType, decode_varint, skip_field},
};

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub number: u32,
    pub wire_type: WireType,
    /// The value's bytes, without tag or length.
    pub payload: &'a [u8],
    /// With tag and length.
    pub size: usize,
}

/// Ends after the first error.
pub fn fields(mut message: &[u8]) -> impl Iterator<Item = Result<Field<'_>, DecodeError>> {
    std::iter::from_fn(move || (!message.is_empty()).then(|| next_field(&mut message).inspect_err(|_| message = &[])))
}

/// The payloads of the fields with this number, in a message that is known to be sound.
pub fn payloads(message: &[u8], number: u32) -> impl Iterator<Item = &[u8]> {
    fields(message).flatten().filter(move |field| field.number == number).map(|field| field.payload)
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Result<Field<'a>, DecodeError> {
    let before = rest.len();
    let tag = Tag::decode(rest)?;
    let value = *rest;
    skip_field(tag, rest)?;
    let mut payload = &value[..value.len() - rest.len()];
    if tag.wire_type() == WireType::LengthDelimited {
        decode_varint(&mut payload)?;
    }
    Ok(Field { number: tag.field_number(), wire_type: tag.wire_type(), payload, size: before - rest.len() })
}
