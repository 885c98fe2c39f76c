//! Telling a format from content.

use opscope_ir::limits;

use super::{Format, containers, refusals};
use crate::{Archive, Input, Loaded, ReadError, ReadOptions};

pub fn read(input: &Input, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let mut input = input.clone();
    for _ in 0..=limits::CONTAINERS {
        input.archive().map_or(Ok(()), Archive::check_size)?;
        if let Some(error) = refusals::identify(&input) {
            return Err(error);
        }
        if let Some(format) = Format::of(&input) {
            return (format.read)(&input, options);
        }
        input = containers::unwrap(&input)?.ok_or_else(|| refusals::unknown(&input))?;
    }
    Err(ReadError::new(format!("archives are nested more than {} deep", limits::CONTAINERS))
        .with_hint("unpack the file first"))
}

pub fn read_folder(folder: &Input, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let format = Format::of(folder).ok_or_else(|| ReadError::new("the folder is not itself a model"))?;
    (format.read)(folder, options)
}

fn format_of(input: &Input) -> Option<&'static Format> {
    refusals::identify(input).is_none().then(|| Format::of(input))?
}

pub fn is_model(input: &Input) -> bool {
    format_of(input).is_some_and(|format| !format.is_often_data)
}

/// Whether it holds arrays, which may or may not be a model's weights.
pub fn is_data(input: &Input) -> bool {
    format_of(input).is_some_and(|format| format.is_often_data)
}
