//! Files that people take for models, and what to tell them.

use super::runtimes;
use crate::{Input, ReadError};

const UNPACK: &str = "unpack it and open the model inside; opscope opens only gzip and zip by itself";
const TO_GGUF: &str = "open a GGUF file of the same model, or the weights that it was converted from";

/// How a dictionary, a list or an object starts in the pickle protocols that have no header.
const OLD_PICKLES: &[&[u8]] =
    &[b"(dp", b"(lp", b"}q", b"]q", b"ccopy_reg\n", b"ccollections\n", b"cnumpy.", b"(cnumpy.", b"ctorch."];

/// An offset, the bytes found there, what such a file is, and any advice but the list of formats.
#[rustfmt::skip]
const SIGNATURES: &[(usize, &[u8], &str, Option<&str>)] = &[
    (0, b"\xfd7zXZ\0", "an xz archive", Some(UNPACK)),
    (0, b"\x28\xb5\x2f\xfd", "a Zstandard archive", Some(UNPACK)),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", Some(UNPACK)),
    (0, b"Rar!\x1a\x07", "a RAR archive", Some(UNPACK)),
    (4, b"1AY&SY", "a bzip2 archive", Some(UNPACK)),
    (257, b"ustar\0", "a tar archive", Some(UNPACK)),
    (257, b"ustar  \0", "a tar archive", Some(UNPACK)),
    (0, b"lmgg", "a model in the GGML format that came before GGUF", Some(TO_GGUF)),
    (0, b"fmgg", "a model in the GGMF format that came before GGUF", Some(TO_GGUF)),
    (0, b"tjgg", "a model in the GGJT format that came before GGUF", Some(TO_GGUF)),
    (0, b"\x93NUMPY", "a NumPy array", None),
    (0, b"\x89PNG", "a PNG picture", None),
    (0, b"\xff\xd8\xff", "a JPEG picture", None),
    (0, b"%PDF-", "a PDF document", None),
    (0, b"\x7fELF", "a compiled program or library", None),
];

/// The error for a file that is certainly something else.
pub fn identify(input: &Input) -> Option<ReadError> {
    let bytes = input.head();
    if bytes.is_empty() {
        return Some(empty());
    }
    if let Some(refusal) = runtimes::of_content(input) {
        return Some(refusal);
    }
    let signed = SIGNATURES.iter().find(|(at, magic, ..)| bytes.get(*at..at + magic.len()) == Some(magic));
    match signed {
        Some((.., what, advice)) => {
            Some(ReadError::new(format!("this is {what}")).with_hint(advice.map_or_else(supported, str::to_owned)))
        }
        None if let Some(refusal) = old_pickle(input) => Some(refusal),
        None => match input.head_text()?.trim() {
            "" => (input.size() == bytes.len() as u64).then(empty),
            _ if crate::openvino::recognises(input) => None,
            text => identify_text(text),
        },
    }
}

fn identify_text(text: &str) -> Option<ReadError> {
    let start = text.chars().take(40).collect::<String>().to_ascii_lowercase();
    let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| start.starts_with(prefix));
    if starts_with(&["version https://git-lfs", "version https://hawser"]) {
        let hint = "run `git lfs install` and `git lfs pull` in the repository, or download the file itself";
        Some(ReadError::new("this is a Git LFS pointer, not the model that it stands for").with_hint(hint))
    } else if starts_with(&["<!doctype html", "<html", "<head", "<body", "<!--", "<meta", "<script"]) {
        let hint = "download the raw file: on Hugging Face, change /blob/ in the address to /resolve/; \
                    on GitHub, to /raw/";
        Some(ReadError::new("this is a saved web page (HTML), not a model").with_hint(hint))
    } else if starts_with(&["<?xml", "<svg", "<error"]) {
        Some(ReadError::new("this is an XML document, not a model that opscope reads").with_hint(supported()))
    } else if starts_with(&["entry not found", "not found", "404: not found", "invalid username", "access to model"]) {
        let message = format!("this is a server's reply, not a model: \"{}\"", first_line(text));
        Some(ReadError::new(message).with_hint("check the address and your access, then download the file again"))
    } else {
        None
    }
}

fn old_pickle(input: &Input) -> Option<ReadError> {
    let starts = OLD_PICKLES.iter().any(|start| input.head().starts_with(start));
    (starts && input.read(input.size() - 1..input.size()) == ".").then(|| {
        ReadError::new("this is a Python pickle of protocol 0 or 1, and opscope reads only protocols 2 to 5")
            .with_hint("if you trust it, load it in Python and save it again with pickle.dump(…, protocol=4)")
    })
}

/// The error for a file that no reader knows.
pub fn unknown(input: &Input) -> ReadError {
    if let Some(refusal) = runtimes::of_unknown(input) {
        return refusal;
    }
    if input.head().iter().all(|&byte| byte == 0) {
        return ReadError::new("the file starts with nothing but zeros")
            .with_hint("the download may not have finished, or this is a model's weight file");
    }
    if input.head().get(64..68) == Some(b"\xef\xbe\xad\xde") {
        return ReadError::new("this is the weight file of a Core ML model, which holds no graph")
            .with_hint("open the .mlpackage folder that it is in");
    }
    if let Some(model) = [".data", "_data"].iter().find_map(|ending| input.name().strip_suffix(ending)) {
        return ReadError::new("this looks like a model's weight file, which holds no graph")
            .with_hint(format!("open {model}, which refers to it"));
    }
    let message = match input.head_text() {
        Some(text) => format!("this text is no model that opscope reads; it starts \"{}\"", first_line(text.trim())),
        None => "this is no model that opscope reads".to_owned(),
    };
    ReadError::new(message).with_hint(supported())
}

pub fn supported() -> String {
    format!("the formats that opscope reads are {}", super::format_list("and"))
}

fn empty() -> ReadError {
    ReadError::new("the file is empty").with_hint("the download or export probably failed; do it again")
}

fn first_line(text: &str) -> String {
    text.chars().take_while(|c| !matches!(c, '\r' | '\n')).take(60).collect()
}
