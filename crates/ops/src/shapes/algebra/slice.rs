//! Slices and ranges.

use opscope_ir::Dim;

use crate::shapes::{Inferred, require};

/// Exporters write "to the end" as a number at least this large. No named length is taken to reach it.
const OPEN_END: i64 = 999_999_999;

/// The part of an axis that a slice takes.
pub struct Span {
    pub start: Dim,
    pub count: Dim,
}

/// `axis[start:end:step]`, where negative bounds count from the end and all are clamped.
pub fn slice(length: &Dim, start: &Dim, end: &Dim, step: i64) -> Inferred<Span> {
    require!(step != 0, "the step is 0");
    let (start, end) = (bound(length, start), bound(length, end));
    if step > 0 && start == Dim::ZERO && end == *length && end.is_known() {
        Ok(Span { start, count: length.ceil_div(step) })
    } else if step > 0 {
        let start = start.max(0);
        Ok(Span { count: (end.min(length) - &start).max(0).ceil_div(step), start })
    } else {
        let start = start.max(0).min(length - 1);
        Ok(Span { count: (&start - end.max(-1)).max(0).ceil_div(step.saturating_neg()), start })
    }
}

/// A bound counted from the start of the axis. It may still lie outside.
fn bound(length: &Dim, bound: &Dim) -> Dim {
    match bound.fixed() {
        Some(OPEN_END..) if length.fixed().is_none() => length.clone(),
        Some(index) if index <= -OPEN_END && length.fixed().is_none() => Dim::from(-1),
        Some(index) if index < 0 => length + index.max(-i64::MAX / 2),
        _ if Dim::ZERO.at_most(bound) => bound.clone(),
        // The factor is 1 where the bound is negative and 0 elsewhere.
        _ => bound + length * (-bound).max(0).min(1),
    }
}

/// The length of Python's `range`.
pub fn range_length(start: &Dim, end: &Dim, step: &Dim) -> Dim {
    (end - start).ceil_div(step).max(0)
}
