//! GGUF's metadata and tensors in the terms of `transformers`.

pub(crate) mod lineage;
mod metadata;
mod names;

use opscope_ir::Notes;

use super::{Known, architecture::Architecture, unwired, weights::Weights, wire};
use crate::{Loaded, gguf::Header};

/// The property of a weight that holds its path from the base model, as `transformers` has it.
const PATH_PROPERTY: &str = "transformers path";

/// Gives the weights of a file the graph that its metadata describes.
pub fn describe(header: &Header, stored: Loaded) -> Loaded {
    wired(header, &stored).unwrap_or_else(|doubt| unwired(stored, doubt))
}

fn wired(header: &Header, stored: &Loaded) -> Known<Loaded> {
    let architecture = Architecture::new(&metadata::settings(header)?)?;
    let path = |name: &str| names::path(architecture.family, name);
    let mut loaded = wire(stored, &architecture, Weights::of_gguf(&stored.model, path))?;
    for &weight in &stored.model.main().weights {
        let properties = path(&stored.model[weight].name).map(|path| vec![(PATH_PROPERTY.to_owned(), path)]);
        loaded.model[weight].notes = properties.map(|properties| Box::new(Notes { properties, ..Notes::default() }));
    }
    Ok(loaded)
}
