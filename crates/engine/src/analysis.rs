//! A model's shapes and costs, computed once, when first needed.

use std::sync::OnceLock;

use opscope_passes::{
    costs::Costs,
    shapes::{self, OverrideError, Overrides, Shapes},
};

use crate::{Control, Error, Model, Result, progress};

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
    pub fn with_overrides(mut self, overrides: &Overrides) -> Result<Self> {
        // The first warning about mere weights says why they have no graph, and so no sizes to set.
        let cause = self.diagnostics.first().filter(|_| self.ir.nodes.is_empty() && self.ir.main().inputs.is_empty());
        overrides.check(&self.ir).map_err(|error| match cause {
            Some(cause) => Error::new(error.to_string()).with_hint(&cause.message),
            None => explain(error),
        })?;
        self.analysis = Analysis { overrides: overrides.clone(), ..Analysis::default() };
        Ok(self)
    }
}

fn explain(error: OverrideError) -> Error {
    let listed = |names: &[String]| {
        names[..names.len().min(NAMES_SHOWN)].join(", ") + if names.len() > NAMES_SHOWN { ", …" } else { "" }
    };
    let saying = |more: &str| Error::new(format!("{error}{more}"));
    match &error {
        OverrideError::NoSuchDim { known, .. } if known.is_empty() => {
            saying("; it names none").pointing_to("to change a fixed size, use ", Control::InputShape, "")
        }
        OverrideError::NoSuchInput { known, .. } if known.is_empty() => saying("; it has no inputs"),
        OverrideError::NoSuchDim { known, .. } | OverrideError::NoSuchInput { known, .. } => {
            saying(&format!("; it has {}", listed(known)))
        }
        OverrideError::WrongRank { .. } => saying("").with_hint("give one length for each axis of a tensor input"),
        OverrideError::Disagreement { .. } => saying("").with_hint("an input's shape already sets its dimensions"),
    }
}
