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
        let is_model = |member: &Input| refusals::identify(member).is_none() && Format::of(member).is_some();
        input = containers::unwrap(&input, is_model)?.ok_or_else(|| refusals::unknown(&input))?;
    }
    Err(ReadError::new(format!("archives are nested more than {} deep", limits::CONTAINERS))
        .with_hint("unpack the file first"))
}
