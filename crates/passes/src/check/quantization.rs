//! Quantizations that do not fit their values.

use std::sync::Arc;

use opscope_ir::{Affine, DataError, Diagnostic, Dim, Granularity, Subject, Tensor, Type};
use rustc_hash::FxHashSet;

use super::Findings;
use crate::{shapes::Shapes, weights::Statistics};

/// Data that is missing or short is reported elsewhere, and so are NaNs in scales that are weights of their own.
pub(super) fn check(findings: &mut Findings, shapes: &Shapes) {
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
        let lengths = || shapes.ty(value).shape()?.iter().map(length).collect::<Option<Vec<_>>>();
        let activation = quantization.as_affine().filter(|_| model.weight(value).is_none());
        if let Some(affine) = activation.filter(|_| quantization.packing.is_none())
            && let Some(dims) = lengths().or_else(|| along_axis(affine, shapes.ty(value)))
            && !affine.fits(&dims)
        {
            report(format!("the scales or zero points of '{name}' do not fit its shape {}", shapes.ty(value)));
        }
        if quantization.tensors().any(|scales| searched.insert(Arc::as_ptr(scales)) && is_not_finite(scales)) {
            report(format!("a scale of '{name}' is NaN or infinite"));
        }
    }
}

/// A shape that is as good as the real one for scales along one axis, if that axis has a fixed length.
fn along_axis(affine: &Affine, ty: &Type) -> Option<Vec<u64>> {
    let Granularity::Axis(axis) = affine.granularity else { return None };
    let lengths = ty.shape()?.iter().enumerate();
    lengths.map(|(other, dim)| if other == axis { length(dim) } else { Some(1) }).collect()
}

fn length(dim: &Dim) -> Option<u64> {
    dim.fixed()?.try_into().ok()
}
