//! Why a rule could not finish.

use std::borrow::Cow;

/// Whatever a rule had set by then is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The operator may well run, but too little is known.
    Unknown(Cow<'static, str>),
    /// The operator cannot run on these inputs.
    Conflict(String),
}

impl Halt {
    pub const fn unknown(reason: &'static str) -> Self {
        Self::Unknown(Cow::Borrowed(reason))
    }
}

pub const UNKNOWN_ARGUMENT: Halt = Halt::unknown("the value of an argument is unknown");

pub type Inferred<T = ()> = Result<T, Halt>;

/// Returns a [`Halt::Conflict`] with a formatted clause, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($clause:tt)+) => {
        if !$condition {
            return Err($crate::shapes::Halt::Conflict(format!($($clause)+)));
        }
    };
}
pub(crate) use require;
