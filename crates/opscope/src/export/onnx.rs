//! Writing an ONNX model back.

use std::path::Path;

use opscope_formats::onnx::{Destination, OnnxFile, Part, WriteError, WriteOptions};

use super::Job;
use crate::{
    Error, Model, Result,
    disk::{self, Disk},
    output::{self, Drafts},
    progress,
};

/// Adds the weight files that belong beside `destination` to `drafts`, and prepares to write the model.
pub(crate) fn job(
    model: &Model,
    destination: Option<&Path>,
    infers_shapes: bool,
    part: Option<&Part>,
    drafts: &mut Drafts,
    warnings: &mut Vec<String>,
) -> Result<Job<'static>> {
    let destination = destination.filter(|path| !output::is_stream(path));
    let shapes = infers_shapes.then(|| model.shapes());
    let types = shapes.map(|shapes| move |value| shapes.ty(value));
    progress::phase("writing");
    let place = destination.map(|path| Destination {
        folder: Disk::unconfined(&disk::folder_of(path)).shared(),
        name: disk::file_name(path),
    });
    let write = WriteOptions {
        destination: place.as_ref(),
        part,
        types: types.as_ref().map(|types| types as _),
        ..Default::default()
    };
    let mut file = OnnxFile::new(&model.ir, &write).map_err(explain)?;
    for companion in std::mem::take(&mut file.companions) {
        output::draft(drafts, &destination.unwrap_or(Path::new("")).with_file_name(&companion.name), |out| {
            companion.write_to(out)
        })?;
    }
    if destination.is_none()
        && let Some((location, _)) = model.ir.stored.as_ref().and_then(|stored| stored.companions.first())
    {
        warnings.push(format!("the model needs '{location}' beside it; only an output file takes weight files along"));
    }
    Ok(Box::new(move |out| file.write_to(out)))
}

fn explain(cause: WriteError) -> Error {
    let error = Error::new(cause.to_string());
    match cause {
        WriteError::NotOnnx => {
            error.with_hint("--format json keeps any graph; torch.onnx.export converts from PyTorch")
        }
        WriteError::TooLarge => error.with_hint("name an output file, so that the weights can go beside it"),
        WriteError::WouldDestroy(_) => error.with_hint("choose another name"),
        WriteError::BareFunction | WriteError::Data(_) | WriteError::Damaged(_) => error,
    }
}
