//! Writing an ONNX model back.

use opscope_formats::onnx::{Destination, OnnxFile, Part, WriteError, WriteOptions};

use super::{Export, Remarks};
use crate::{Control, Error, Model, Result, progress};

pub(crate) fn export(
    model: &Model,
    destination: Option<&Destination>,
    infers_shapes: bool,
    part: Option<&Part>,
    remarks: Remarks,
) -> Result<Export<'static>> {
    let shapes = infers_shapes.then(|| model.shapes());
    let types = shapes.map(|shapes| move |value| shapes.ty(value));
    let options =
        WriteOptions { destination, part, types: types.as_ref().map(|types| types as _), ..Default::default() };
    write(model, &options, remarks)
}

pub(crate) fn write<'a>(model: &'a Model, options: &WriteOptions<'a>, mut remarks: Remarks) -> Result<Export<'static>> {
    progress::phase("writing");
    let mut file = OnnxFile::new(&model.ir, options).map_err(explain)?;
    if options.destination.is_none()
        && let Some((location, _)) = model.ir.stored.as_ref().and_then(|stored| stored.companions.first())
    {
        let warning = format!("the model needs '{location}' beside it; only an output file takes weight files along");
        remarks.warnings.push(warning);
    }
    let companions = std::mem::take(&mut file.companions);
    Ok(Export { remarks, companions, job: Box::new(move |out| file.write_to(out)) })
}

fn explain(cause: WriteError) -> Error {
    let error = Error::new(cause.to_string());
    match cause {
        WriteError::NotOnnx => {
            error.pointing_to("", Control::ExportJson, " keeps any graph; torch.onnx.export converts from PyTorch")
        }
        WriteError::TooLarge => error.with_hint("name an output file, so that the weights can go beside it"),
        WriteError::WouldDestroy(_) => error.with_hint("choose another name"),
        WriteError::BareFunction | WriteError::Training | WriteError::Data(_) | WriteError::Damaged(_) => error,
    }
}
