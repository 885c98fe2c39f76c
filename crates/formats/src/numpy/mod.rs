//! NumPy's `.npz` archives, as weights without a graph.

mod header;
mod layout;

use std::sync::Arc;

pub use header::Header;
pub use layout::{ElementType, Layout};
use opscope_ir::{Data, Diagnostic, GraphId, Model, Source, Subject};

use crate::{Input, Loaded, ReadError, ReadOptions, checkpoint};

const SUFFIX: &str = ".npy";

pub fn recognises(input: &Input) -> bool {
    input.archive().is_some_and(|archive| archive.names().next().is_some() && archive.names().all(is_array))
}

fn is_array(member: &str) -> bool {
    member.ends_with(SUFFIX)
}

pub fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let archive = input.archive().ok_or_else(|| ReadError::truncated("the zip archive"))?;
    let mut loaded = Loaded { model: Model::new("npz"), diagnostics: Vec::new() };
    let (mut left_out, mut faults) = (Vec::new(), Vec::new());
    for member in archive.names() {
        let (name, before) = (member.strip_suffix(SUFFIX).unwrap_or(member), loaded.model.values.len());
        match add_array(&mut loaded.model, name, &archive.member(member)?) {
            Err(error) => faults.push(format!("'{name}': {error}")),
            Ok(()) if loaded.model.values.len() == before => left_out.push(name),
            Ok(()) => {}
        }
    }
    if let Some(first) = left_out.first() {
        let message = format!("{} of the arrays hold no numbers of a known type, such as '{first}'", left_out.len());
        loaded.diagnostics.push(Diagnostic::warning(Subject::Model, message + ", and are left out"));
    }
    if let Some(first) = faults.first() {
        let message = format!("{} of the arrays cannot be read, starting with {first}", faults.len());
        loaded.diagnostics.push(Diagnostic::error(Subject::Model, message));
    }
    Ok(checkpoint::without_graph(loaded))
}

fn add_array(model: &mut Model, name: &str, file: &Input) -> Result<(), ReadError> {
    let header = Header::read(&mut file.reader()).map_err(|error| ReadError::new(error.to_string()))?;
    if header.holds_objects {
        return checkpoint::add_pickled(model, name, &file.part(header.size..file.size()));
    }
    let Some(element) = header.element else { return Ok(()) };
    let dims = header.dims.ok_or_else(|| ReadError::new("its header has no valid shape"))?;
    let source = element.little_endian(file.source_at(header.size..file.size()));
    let tensor = Layout { dtype: element.dtype, dims, is_column_major: header.is_column_major }.tensor(source);
    let fault = if let Data::Raw(Source::Missing(reason)) = &tensor.data { Some(reason.clone()) } else { None };
    model.add_weight(GraphId::MAIN, name, Arc::new(tensor));
    fault.map_or(Ok(()), |reason| Err(ReadError::new(&*reason)))
}
