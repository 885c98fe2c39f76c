//! Why a job could not be done.

use std::fmt::Display;

use opscope_engine::Control;
use opscope_formats::ReadError;

/// The result of anything in opscope that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done. It displays as one sentence for people.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    hint: Option<String>,
}

impl Error {
    /// What to do about it, if there is any advice.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn from_read(error: ReadError) -> Self {
        Self { message: error.message, hint: error.hint }
    }

    /// Names the file or other thing that the error is about.
    pub(crate) fn about(self, subject: impl Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

#[doc(hidden)]
impl From<opscope_engine::Error> for Error {
    fn from(error: opscope_engine::Error) -> Self {
        Self { hint: error.hint(name_of), message: error.message }
    }
}

/// What the command line calls it.
pub(crate) fn name_of(control: Control) -> &'static str {
    match control {
        Control::InputShape => "--input-shape",
        Control::Sizes => "--dim or --input-shape",
        Control::Theme => "--theme",
        Control::Width => "--width",
        Control::Page => "--page",
        Control::Hide => "--hide",
        Control::ColorBy => "--color-by",
        Control::Data => "--data",
        Control::Values => "--values",
        Control::CutInputs => "--inputs",
        Control::CutOutputs => "--outputs",
        Control::DrawPart => "`opscope export --scope` and `--around`",
        Control::ExportJson => "--format json",
        Control::ListNodes => "`opscope info --nodes`",
        Control::ListLowered => "`opscope lower --help`",
        Control::Check => "`opscope check`",
        Control::Show => "`opscope show`",
    }
}
