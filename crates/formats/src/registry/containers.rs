//! Models inside gzip and zip.

use super::FORMATS;
use crate::{Archive, Input, ReadError, archive::ZIP_MAGIC};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// What a container holds, or `None` if the input is no container.
pub fn unwrap(input: &Input, is_model: impl Fn(&Input) -> bool) -> Result<Option<Input>, ReadError> {
    if input.bytes().starts_with(GZIP_MAGIC) {
        Ok(Some(input.with_bytes(input.allowance.gunzip(input.bytes())?)))
    } else if input.bytes().starts_with(ZIP_MAGIC) {
        only_model(input.archive().ok_or_else(|| ReadError::truncated("the zip archive"))?, is_model).map(Some)
    } else {
        Ok(None)
    }
}

fn only_model(archive: &Archive, is_model: impl Fn(&Input) -> bool) -> Result<Input, ReadError> {
    // macOS adds a twin of every file.
    let files = || archive.names().filter(|name| !name.ends_with('/') && !name.starts_with("__MACOSX/"));
    let is_named_model = |name: &&str| FORMATS.iter().any(|format| format.names(name));
    let mut models: Vec<_> = files().filter(is_named_model).map(|name| (name, None)).collect();
    if models.is_empty() {
        let model = |name| Some((name, Some(archive.member(name).ok().filter(&is_model)?)));
        models.extend(files().filter_map(model));
    }
    match &models[..] {
        [(name, unpacked)] => unpacked.clone().map_or_else(|| archive.member(name), Ok),
        [] => Err(ReadError::new(format!("the zip archive holds no model, only {}", some_of(files())))),
        _ => Err(ReadError::new(format!(
            "the zip archive holds several models: {}",
            some_of(models.iter().map(|model| model.0))
        ))
        .with_hint("unzip it and open one of them")),
    }
}

fn some_of<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let shown = names.by_ref().take(5).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 if shown.is_empty() => "folders".to_owned(),
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
