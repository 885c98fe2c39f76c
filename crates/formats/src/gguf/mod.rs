//! GGUF: typed metadata and a list of tensors, then their data. A model may be split over several such files.

mod cursor;
mod header;
mod parts;
mod scales;
mod tensors;
mod values;

use std::sync::Arc;

pub use header::Header;
use opscope_ir::GraphId;
pub(crate) use parts::later_parts;
pub use values::{List, Value};

use crate::{Input, Loaded, ReadError, ReadOptions, described};

pub(crate) fn recognises(input: &Input) -> bool {
    input.head().starts_with(header::MAGIC)
}

pub(crate) fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let header = parts::read(input)?;
    let mut loaded = header.without_weights();
    for (name, tensor) in &header.tensors {
        loaded.model.add_weight(GraphId::MAIN, name, Arc::clone(tensor));
    }
    scales::annotate(&mut loaded.model);
    Ok(described::gguf::describe(&header, loaded))
}
