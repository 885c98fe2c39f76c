//! Telling a format from content.

use opscope_ir::limits;

use crate::{
    Archive, Input, Loaded, ReadError, ReadOptions, checkpoint, containers, expr, impostors, json, netron, onnx, pt2,
    safetensors, torchscript,
};

/// Whether the input is meant to be of this format, even if broken. It must not read a large binary file whole.
type Recognise = fn(&Input) -> bool;
type Read = fn(&Input, &ReadOptions) -> Result<Loaded, ReadError>;

/// The first match reads the file, so formats with a signature come before those without.
#[rustfmt::skip]
const FORMATS: &[(Recognise, Read)] = &[
    (torchscript::recognises, torchscript::read),
    (pt2::recognises, pt2::read),
    (checkpoint::recognises, checkpoint::read),
    (safetensors::recognises, safetensors::read),
    (checkpoint::shards::recognises, checkpoint::shards::read),
    (netron::recognises, netron::read),
    (json::recognises, json::read),
    (onnx::text::recognises, onnx::text::read),
    (onnx::recognises, onnx::read),
    (expr::recognises, expr::read),
];

pub fn read(input: &Input, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut input = input.clone();
    for _ in 0..=limits::CONTAINERS {
        input.archive().map_or(Ok(()), Archive::check_size)?;
        if let Some(error) = impostors::identify(&input) {
            return Err(error);
        }
        if let Some(read) = reader(&input) {
            return read(&input, options);
        }
        let is_model = |member: &Input| impostors::identify(member).is_none() && reader(member).is_some();
        input = containers::unwrap(&input, is_model)?.ok_or_else(|| impostors::unknown(&input))?;
    }
    Err(ReadError::new(format!("archives are nested more than {} deep", limits::CONTAINERS))
        .with_hint("unpack the file first"))
}

fn reader(input: &Input) -> Option<Read> {
    FORMATS.iter().find(|(recognises, _)| recognises(input)).map(|&(_, read)| read)
}
