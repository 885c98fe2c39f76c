//! Models inside gzip and zip, and among other files.

use super::{
    FORMATS,
    detect::{is_data, is_model},
    runtimes,
};
use crate::{Archive, Input, ReadError, archive::ZIP_MAGIC, locations};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

const NAMES_SHOWN: usize = 12;

/// What a container holds, or `None` if the input is no container.
pub fn unwrap(input: &Input) -> Result<Option<Input>, ReadError> {
    if input.head().starts_with(GZIP_MAGIC) {
        Ok(Some(input.with_bytes(input.allowance().gunzip(input.bytes())?)))
    } else if input.head().starts_with(ZIP_MAGIC) {
        only_model(input.archive().ok_or_else(|| ReadError::truncated("the zip archive"))?).map(Some)
    } else {
        Ok(None)
    }
}

fn only_model(archive: &Archive) -> Result<Input, ReadError> {
    let files: Vec<_> = archive.names().filter(|name| !locations::is_folder(name) && !is_twin(name)).collect();
    let mut named = named_models(&files, |name| archive.member(name).ok());
    let is_preferred = |name: &&str| FORMATS.iter().any(|format| format.is_preferred && format.names(name));
    if named.iter().any(is_preferred) {
        named.retain(is_preferred);
    }
    if named.is_empty() {
        runtimes::of_members(files.iter().copied()).map_or(Ok(()), Err)?;
    }
    let mut models: Vec<_> = named.into_iter().map(|name| (name, None)).collect();
    for is_wanted in [is_model, is_data] {
        if models.is_empty() {
            let model = |&name| Some((name, Some(archive.member(name).ok().filter(is_wanted)?)));
            models.extend(files.iter().filter_map(model));
        }
    }
    match &models[..] {
        [(name, unpacked)] => unpacked.clone().map_or_else(|| archive.member(name), Ok),
        [] if files.is_empty() => Err(ReadError::new("the zip archive holds no model, only folders")),
        [] if let Some(refusal) = runtimes::of_names(files.iter().copied()) => Err(refusal),
        [] => Err(ReadError::new(format!("the zip archive holds no model, only {}", some_of(files)))),
        _ => Err(ReadError::new(format!(
            "the zip archive holds several models: {}",
            some_of(models.iter().map(|model| model.0))
        ))
        .with_hint("unzip it and open one of them")),
    }
}

/// macOS adds one for every file that it zips, or copies to another system's disk.
pub fn is_twin(path: &str) -> bool {
    path.starts_with("__MACOSX/") || path[locations::folder_of(path).len()..].starts_with("._")
}

/// The files that have a format's extension, but for the weight files of others among them.
pub fn named_models<'a>(files: &[&'a str], open: impl Fn(&str) -> Option<Input>) -> Vec<&'a str> {
    let format_of = |file: &str| FORMATS.iter().find(|format| format.names(file));
    let named: Vec<_> = files.iter().filter_map(|&file| Some((file, format_of(file)?))).collect();
    let weight_files = named.iter().flat_map(|&(file, format)| {
        let listed = format.weight_files.and_then(|list| Some(list(&open(file)?))).unwrap_or_default();
        let relative = listed.into_iter().filter_map(|location| locations::relative_path(&location).ok());
        relative.map(move |relative| format!("{}{relative}", locations::folder_of(file)))
    });
    let weight_files: rustc_hash::FxHashSet<_> = weight_files.collect();
    named.into_iter().map(|(file, _)| file).filter(|&file| !weight_files.contains(file)).collect()
}

pub fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(NAMES_SHOWN).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
