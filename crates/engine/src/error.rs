//! Why a job could not be done.

use std::fmt::Display;

use opscope_formats::ReadError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    /// One sentence for people.
    pub message: String,
    /// What to do about it. A control, and then more text, may follow.
    hint: Option<(String, Option<(Control, String)>)>,
    /// The values for that control of which any would do, if they are few enough to offer.
    pub choices: Vec<String>,
}

/// A setting or job that a message points to. Each front end has its own name for it, such as a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    InputShape,
    Sizes,
    Theme,
    Width,
    Page,
    Hide,
    ColorBy,
    Data,
    Values,
    CutInputs,
    CutOutputs,
    DrawPart,
    ExportJson,
    ListNodes,
    ListLowered,
    Check,
    Show,
}

impl Error {
    pub fn hint(&self, name: impl Fn(Control) -> &'static str) -> Option<String> {
        self.hint.as_ref().map(|(start, rest)| match rest {
            Some((control, end)) => format!("{start}{}{end}", name(*control)),
            None => start.clone(),
        })
    }

    /// The clauses of the hint that come before any control.
    pub(crate) fn hint_without_control(&self) -> Option<&str> {
        let (start, control) = self.hint.as_ref()?;
        if control.is_some() { Some(start.rsplit_once("; ")?.0) } else { Some(start) }
    }

    pub(crate) fn offering(self, choices: &[&str]) -> Self {
        Self { choices: choices.iter().map(|&choice| choice.to_owned()).collect(), ..self }
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, choices: Vec::new() }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some((hint.into(), None)), ..self }
    }

    /// A hint with a control's name between `start` and `end`.
    pub(crate) fn pointing_to(self, start: impl Into<String>, control: Control, end: impl Into<String>) -> Self {
        Self { hint: Some((start.into(), Some((control, end.into())))), ..self }
    }

    pub(crate) fn from_read(error: ReadError) -> Self {
        error.hint.into_iter().fold(Self::new(error.message), Self::with_hint)
    }

    /// Names the file or other thing that the error is about.
    pub fn about(self, subject: impl Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}
