//! A model's shapes and costs, computed once, when first needed.

use std::sync::{Arc, OnceLock};

use opscope_ir::Severity;
use opscope_passes::{
    costs::{Attribution, Costs},
    fit::{Run, position_limits},
    shapes::{self, OverrideError, Overrides, Shapes},
};

use crate::{
    Control, Error, Model, Result, progress,
    styled::numbers::{counted, grouped},
};

/// A model with data-dependent lengths may have hundreds of names.
const NAMES_SHOWN: usize = 20;
const CAUSES_SHOWN: usize = 5;
/// So many nodes.
const WORTH_A_THREAD: usize = 10_000;

#[derive(Debug, Default)]
pub struct Analysis {
    pub overrides: Overrides,
    shapes: OnceLock<Shapes>,
    attribution: OnceLock<Arc<Attribution>>,
    costs: OnceLock<Costs>,
    overrun: OnceLock<Option<String>>,
}

impl Model {
    pub(crate) fn shapes(&self) -> &Shapes {
        self.analysis.shapes.get_or_init(|| {
            progress::phase("inferring shapes");
            let infer = || shapes::infer(&self.ir, &self.analysis.overrides);
            if self.ir.nodes.len() < WORTH_A_THREAD {
                return infer();
            }
            // Most jobs go on to count parameters, and inference leaves the other core idle.
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| _ = self.attribution());
                infer()
            })
        })
    }

    pub(crate) fn attribution(&self) -> &Arc<Attribution> {
        self.analysis.attribution.get_or_init(|| Arc::new(Attribution::new(&self.ir)))
    }

    pub(crate) fn costs(&self) -> &Costs {
        self.analysis.costs.get_or_init(|| Costs::new(self.attribution().clone(), self.shapes()))
    }

    /// The warning that the sizes which are set go past a learned table of positions.
    pub(crate) fn overrun(&self) -> Option<&str> {
        let find = || {
            let model = (self.analysis.overrides != Overrides::default()).then(|| self.expanded())?;
            let run = Run { model: &model.ir, shapes: model.shapes(), costs: model.costs(), reals_as: None };
            let limits = position_limits(run).into_iter();
            let mut limits = limits.filter_map(|(needed, rows)| Some((u64::try_from(needed.fixed()?).ok()?, rows)));
            let (needed, rows) = limits.find(|(needed, rows)| needed > rows)?;
            Some(format!("the model has {}, so it cannot run on {}", counted(rows, "position"), grouped(needed)))
        };
        self.analysis.overrun.get_or_init(find).as_deref()
    }

    /// The warnings about mere weights say why they have no graph, and so no sizes to set.
    fn why_unwired(&self) -> Option<String> {
        let is_unwired = self.ir.nodes.is_empty() && self.ir.main().inputs.is_empty();
        let mut causes: Vec<_> = self.diagnostics.iter().filter(|_| is_unwired).collect();
        causes.sort_by_key(|cause| cause.severity != Severity::Error);
        let causes: Vec<_> = causes.iter().take(CAUSES_SHOWN).map(|cause| cause.message.as_str()).collect();
        (!causes.is_empty()).then(|| causes.join("; "))
    }

    /// The model at other sizes.
    pub fn with_overrides(mut self, overrides: &Overrides) -> Result<Self> {
        overrides.check(&self.ir).map_err(|error| match self.why_unwired() {
            Some(causes) => Error::new(format!("{error}, since it has no graph")).with_hint(causes),
            None => explain(error),
        })?;
        self.analysis = Analysis { overrides: overrides.clone(), ..Analysis::default() };
        Ok(self)
    }
}

pub(crate) fn explain(error: OverrideError) -> Error {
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
