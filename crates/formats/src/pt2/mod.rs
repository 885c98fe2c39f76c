//! The archives that `torch.export.save` writes.

mod argument;
mod graph;
mod operators;
mod program;
mod signature;
mod symbols;
mod ties;
mod weights;

use graph::Builder;
use opscope_ir::{Diagnostic, Metadata, Model, Opset, Subject};
use program::Program;
use serde::de::DeserializeOwned;
use symbols::Symbols;
use weights::Weights;

use crate::{Claim, Input, Loaded, ReadError, ReadOptions, json_text::tag_non_finite, pickle::TorchArchive};

/// Where torch 2.7 and earlier keep the program.
const LEGACY_PROGRAM: &str = "serialized_exported_program.json";

/// What `torch.export.save` calls its one program.
const USUAL_PROGRAM: &str = "model";

/// The schema's major version changes when old readers would misread it.
const NEWEST_SCHEMA: u32 = 8;

/// Longer extra files are only named in the metadata.
const EXTRA_FILE_BYTES: usize = 4096;

fn archive(input: &Input) -> Option<TorchArchive<'_>> {
    TorchArchive::with_member(input, "archive_format").or_else(|| TorchArchive::with_member(input, LEGACY_PROGRAM))
}

pub fn recognises(input: &Input) -> bool {
    archive(input).is_some()
}

/// An unzipped archive.
pub fn claims(members: &[String]) -> Option<Claim> {
    members.iter().any(|member| member == "archive_format" || member == LEGACY_PROGRAM).then_some(Claim::Folder)
}

pub fn read(input: &Input, options: &ReadOptions) -> Result<Loaded, ReadError> {
    let archive = archive(input).ok_or_else(|| ReadError::new("this is no torch.export archive"))?;
    let mut diagnostics = Vec::new();
    let is_legacy = archive.contains(LEGACY_PROGRAM);
    let names = if is_legacy { vec![USUAL_PROGRAM] } else { programs(&archive)? };
    let asked = options.choose_entry(&names)?;
    let name = names[asked.or_else(|| names.iter().position(|&name| name == USUAL_PROGRAM)).unwrap_or(0)];
    if asked.is_none() && names.len() > 1 {
        let message = format!("the archive holds the entries {}; this is '{name}'", names.join(", "));
        diagnostics.push(Diagnostic::warning(Subject::Model, message));
    }
    let program: Program = if is_legacy {
        let json = archive.member(LEGACY_PROGRAM)?;
        parse_json(tag_non_finite(&String::from_utf8_lossy(json.bytes())).as_bytes())?
    } else {
        parse_json(archive.member(&format!("models/{name}.json"))?.bytes())?
    };
    if program.schema_version.major() > NEWEST_SCHEMA {
        let message = format!("export schema {} is newer than opscope knows", program.schema_version.major());
        diagnostics.push(Diagnostic::warning(Subject::Model, message));
    }
    let symbols = Symbols::new(&program);
    let mut model = Model::new("pt2");
    describe(&mut model.metadata, &program, &archive);
    model.metadata.entries = names.iter().map(|&name| name.to_owned()).collect();
    model.metadata.entry = Some(name.to_owned());
    model.metadata.properties.extend(symbols.describe(&program.range_constraints));
    let weights = Weights::read(&archive, name);
    let mut builder = Builder::new(model, symbols);
    let absent = builder.add_main_graph(&program.graph_module, &weights);
    // A live module's weights are stand-ins too, but those that are tied are one object.
    if options.lenders.is_empty() {
        ties::restore(&mut builder.model);
    }
    diagnostics.extend(weights.diagnostics.into_iter().chain(absent));
    Ok(Loaded { model: builder.model, diagnostics })
}

/// `package_pt2` can store several programs, or compiled code and none.
fn programs<'a>(archive: &TorchArchive<'a>) -> Result<Vec<&'a str>, ReadError> {
    let names: Vec<_> =
        archive.names().filter_map(|path| path.strip_prefix("models/")?.strip_suffix(".json")).collect();
    if !names.is_empty() {
        return Ok(names);
    }
    let message = match archive.names().any(|path| path.starts_with("data/aotinductor/")) {
        true => "the archive holds AOTInductor's compiled code and no graph",
        false => "the archive holds no program",
    };
    Err(ReadError::new(message).with_hint("save the exported program itself, with torch.export.save"))
}

fn describe(metadata: &mut Metadata, program: &Program, archive: &TorchArchive) {
    metadata.format_version = program.schema_version.to_string();
    metadata.producer = format!("pytorch {}", program.torch_version).trim_end().to_owned();
    metadata.opsets =
        program.opset_version.iter().map(|(domain, &version)| Opset { domain: domain.clone(), version }).collect();
    for path in archive.names().filter(|path| !path.ends_with('/')) {
        if let Some(name) = path.strip_prefix("extra/").or_else(|| path.strip_prefix("extra_files/")) {
            let text = archive.text(path).filter(|text| text.len() <= EXTRA_FILE_BYTES);
            metadata.properties.push((name.to_owned(), text.unwrap_or_else(|| "(an extra file)".to_owned())));
        }
    }
}

fn parse_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, ReadError> {
    serde_json::from_slice(json).map_err(|error| {
        ReadError::new(format!("the archive's JSON is not that of an exported program: {error}"))
            .with_hint("the file is damaged, or older than torch 2.2; export the model again")
    })
}
