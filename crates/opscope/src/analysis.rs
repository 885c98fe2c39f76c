//! A model's shapes and costs, computed once, when first needed.

use std::sync::OnceLock;

use opscope_passes::{
    costs::Costs,
    shapes::{self, OverrideError, Overrides, Shapes},
};

use crate::{Error, Model, Result, progress};

/// A model with data-dependent lengths may have hundreds of names.
const NAMES_SHOWN: usize = 20;

#[derive(Debug, Default)]
pub struct Analysis {
    pub overrides: Overrides,
    shapes: OnceLock<Shapes>,
    costs: OnceLock<Costs>,
}

impl Model {
    pub(crate) fn shapes(&self) -> &Shapes {
        self.analysis.shapes.get_or_init(|| {
            progress::phase("inferring shapes");
            shapes::infer(&self.ir, &self.analysis.overrides)
        })
    }

    pub(crate) fn costs(&self) -> &Costs {
        self.analysis.costs.get_or_init(|| Costs::new(&self.ir, self.shapes()))
    }

    /// The model at other sizes.
    pub(crate) fn with_overrides(mut self, overrides: &Overrides) -> Result<Self> {
        overrides.check(&self.ir).map_err(explain)?;
        self.analysis = Analysis { overrides: overrides.clone(), ..Analysis::default() };
        Ok(self)
    }
}

fn explain(error: OverrideError) -> Error {
    let listed = |names: &[String]| {
        names[..names.len().min(NAMES_SHOWN)].join(", ") + if names.len() > NAMES_SHOWN { ", …" } else { "" }
    };
    let (right_ones, hint) = match &error {
        OverrideError::NoSuchDim { known, .. } if known.is_empty() => {
            ("; it names none".to_owned(), Some("to change a fixed size, use --input-shape"))
        }
        OverrideError::NoSuchInput { known, .. } if known.is_empty() => ("; it has no inputs".to_owned(), None),
        OverrideError::NoSuchDim { known, .. } | OverrideError::NoSuchInput { known, .. } => {
            (format!("; it has {}", listed(known)), None)
        }
        OverrideError::WrongRank { .. } => (String::new(), Some("give one length for each axis of a tensor input")),
        OverrideError::Disagreement { .. } => (String::new(), Some("an input's shape already sets its dimensions")),
    };
    let error = Error::new(format!("{error}{right_ones}"));
    hint.into_iter().fold(error, Error::with_hint)
}
