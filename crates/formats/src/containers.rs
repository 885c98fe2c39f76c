//! Models inside gzip and zip.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use opscope_ir::limits;

use crate::{Archive, Input, ReadError, archive::ZIP_MAGIC};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Members with these endings are tried before any other.
const MODEL_ENDINGS: &[&str] = &[".onnx", ".onnx.gz", ".pt2", ".pt"];

/// What a container holds, or `None` if the input is no container.
pub fn unwrap(input: &Input, is_model: impl Fn(&Input) -> bool) -> Result<Option<Input>, ReadError> {
    if input.bytes().starts_with(GZIP_MAGIC) {
        Ok(Some(input.with_bytes(inflate(MultiGzDecoder::new(input.bytes()))?)))
    } else if input.bytes().starts_with(ZIP_MAGIC) {
        only_model(input.archive().ok_or_else(|| ReadError::truncated("the zip archive"))?, is_model).map(Some)
    } else {
        Ok(None)
    }
}

pub fn inflate(packed: impl Read) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    match packed.take(limits::UNPACKED_BYTES + 1).read_to_end(&mut bytes) {
        Ok(size) if size as u64 <= limits::UNPACKED_BYTES => Ok(bytes),
        Ok(_) => {
            let message = format!("the content unpacks to more than {} GiB", limits::UNPACKED_BYTES >> 30);
            Err(ReadError::new(message).with_hint("unpack the file first; a plain file may have any size"))
        }
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(ReadError::truncated("the compressed data")),
        Err(error) => Err(ReadError::new(format!("cannot unpack the compressed data: {error}"))),
    }
}

fn only_model(archive: &Archive, is_model: impl Fn(&Input) -> bool) -> Result<Input, ReadError> {
    // macOS adds a twin of every file.
    let files = || archive.names().filter(|name| !name.ends_with('/') && !name.starts_with("__MACOSX/"));
    let is_named_model = |name: &&str| MODEL_ENDINGS.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending));
    let mut models: Vec<_> = files().filter(is_named_model).collect();
    if models.is_empty() {
        models.extend(files().filter(|name| archive.member(name).is_ok_and(|member| is_model(&member))));
    }
    match models[..] {
        [name] => archive.member(name),
        [] => Err(ReadError::new(format!("the zip archive holds no model, only {}", some_of(files())))),
        _ => Err(ReadError::new(format!("the zip archive holds several models: {}", some_of(models.into_iter())))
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
