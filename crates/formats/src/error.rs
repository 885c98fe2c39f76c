//! Why a file gives no model.

use opscope_ir::{FileError, limits};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ReadError {
    /// What is wrong, in lower case and without the file's name, which the caller puts in front.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
}

impl ReadError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// A fault at a byte offset of a text, with its line, column and surroundings.
    pub fn at(text: &str, offset: usize, message: &str) -> Self {
        const CONTEXT: usize = 24;
        let (before, after) = text.split_at(offset);
        let line = before.matches('\n').count() + 1;
        let before: Vec<_> = before.rsplit('\n').next().unwrap_or_default().chars().collect();
        let left: String = before[before.len().saturating_sub(CONTEXT)..].iter().collect();
        let right: String = after.lines().next().unwrap_or_default().chars().take(CONTEXT).collect();
        Self::new(format!("line {line}, column {}: {message}", before.len() + 1))
            .with_hint(format!("here: {}▸{right}", left.trim_start()))
    }

    /// `what` is a plural, such as "bodies".
    pub fn too_deep(what: &str) -> Self {
        Self::new(format!("{what} are nested more than {} deep, which is opscope's limit", limits::NESTING))
    }

    /// `what` is a plural, such as "the calls".
    pub fn unfolds_too_far(what: &str) -> Self {
        Self::new(format!("{what} unfold to more than opscope's limit for a file of this size"))
    }

    pub fn unpacks_too_far() -> Self {
        Self::new(format!(
            "the content unpacks to more than {} GiB, which is opscope's limit",
            limits::UNPACKED_BYTES >> 30
        ))
        .with_hint("unpack the file first; a plain file may have any size")
    }

    pub fn too_many_operators() -> Self {
        Self::new(format!("the model has more than {} operators, which is opscope's limit", limits::OPERATORS))
    }

    pub(crate) fn of_folder(folder: &str, error: &FileError) -> Self {
        Self::new(if folder.is_empty() {
            format!("the folder {error}")
        } else {
            format!("the folder '{folder}' {error}")
        })
    }

    /// `what` is a noun with its article, such as "the archive".
    pub fn truncated(what: &str) -> Self {
        Self::new(format!("{what} is truncated"))
            .with_hint("the download or copy was probably interrupted; fetch the file again and compare its size")
    }
}
