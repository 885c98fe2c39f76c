//! A model's modules and repeats, found once, when first needed.

use std::sync::OnceLock;

use opscope_formats::Loaded;
use opscope_passes::{
    inline::{InlineError, inline},
    modules::{Outline, Roles},
};
use opscope_view::Facts;

use crate::{Model, progress};

#[derive(Default)]
pub struct Architecture {
    inlined: OnceLock<Result<Option<Box<Model>>, InlineError>>,
    roles: OnceLock<Roles>,
    outline: OnceLock<Outline>,
}

impl std::fmt::Debug for Architecture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Architecture").finish_non_exhaustive()
    }
}

impl Model {
    /// The model with each call of its own functions as a module. Calls that cannot be expanded stay calls.
    pub(crate) fn expanded(&self) -> &Model {
        self.inlined().ok().flatten().unwrap_or(self)
    }

    /// `None` if there are no calls.
    pub(crate) fn inlined(&self) -> Result<Option<&Model>, &InlineError> {
        let inlined = self.architecture.inlined.get_or_init(|| {
            let std::borrow::Cow::Owned(model) = inline(&self.ir)?.model else { return Ok(None) };
            let mut expanded = Model::new(Loaded { model, diagnostics: Vec::new() });
            expanded.analysis.overrides = self.analysis.overrides.clone();
            Ok(Some(Box::new(expanded)))
        });
        inlined.as_ref().map(Option::as_deref)
    }

    pub(crate) fn roles(&self) -> &Roles {
        self.architecture.roles.get_or_init(|| Roles::with_types(&self.ir, |value| self.shapes().ty(value)))
    }

    pub(crate) fn outline(&self) -> &Outline {
        self.architecture.outline.get_or_init(|| {
            let shapes = self.shapes();
            progress::phase("finding modules");
            Outline::new(&self.ir, self.roles(), shapes, self.attribution())
        })
    }

    pub(crate) fn facts(&self) -> Facts<'_> {
        Facts { model: &self.ir, shapes: self.shapes(), roles: self.roles() }
    }
}
