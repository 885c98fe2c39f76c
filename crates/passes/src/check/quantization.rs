//! Quantizations that do not fit their weights.

use std::sync::Arc;

use opscope_ir::{DataError, Diagnostic, Subject, Tensor};
use rustc_hash::FxHashSet;

use super::Findings;
use crate::weights::Statistics;

/// Data that is missing or short is reported elsewhere, and so are NaNs in scales that are weights of their own.
pub(super) fn check(findings: &mut Findings) {
    let model = findings.model;
    if model.quantizations().next().is_none() {
        return;
    }
    let stored = model.values.keys().filter_map(|value| model.stored_tensor(value));
    let mut searched: FxHashSet<_> = stored.map(Arc::as_ptr).collect();
    let is_not_finite = |scales: &Tensor| {
        scales.dtype.is_float() && Statistics::of(scales.into()).is_ok_and(|found| found.nans + found.infinities() > 0)
    };
    for (value, quantization) in model.quantizations() {
        let name = &model[value].name;
        let mut report = |message| findings.found.push(Diagnostic::error(Subject::Value(value), message));
        if let Some(Err(DataError::Invalid(reason))) = model.weight(value).map(|weight| weight.decoder()) {
            report(format!("the quantized weight '{name}' cannot be decoded: {reason}"));
        }
        if quantization.tensors().any(|scales| searched.insert(Arc::as_ptr(scales)) && is_not_finite(scales)) {
            report(format!("a scale of '{name}' is NaN or infinite"));
        }
    }
}
