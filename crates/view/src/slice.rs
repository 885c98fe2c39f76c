//! A slice's lists of bounds say no more than `axis 1  [128:]`.

use opscope_ir::{Dim, NodeId};
use opscope_ops::settings::{Cut, Settings};

use crate::{Facts, Row};

/// One row per axis, if the axes and steps are known. A bound that is no number shows as `…`.
pub fn rows(facts: Facts<'_>, node: NodeId) -> Option<Vec<Row>> {
    let Settings::Slice { cuts } = facts.shapes.settings(facts.model, node)? else { return None };
    cuts.iter().map(|cut| Some(Row { key: format!("axis {}", cut.axis), value: bounds(cut)? })).collect()
}

fn bounds(cut: &Cut) -> Option<String> {
    let step = cut.step.fixed()?;
    let bound = |bound: &Dim, obvious| match bound.fixed() {
        None => "…".to_owned(),
        Some(bound) if Some(bound) == obvious || is_open_ended(bound, step, obvious.is_some()) => String::new(),
        Some(bound) => bound.to_string(),
    };
    if cut.drops_axis {
        return Some(format!("[{}]", bound(&cut.start, None)));
    }
    let (start, end) = (bound(&cut.start, Some(if step < 0 { -1 } else { 0 })), bound(&cut.end, None));
    Some(if step == 1 { format!("[{start}:{end}]") } else { format!("[{start}:{end}:{step}]") })
}

/// Exporters write a huge number for "as far as it goes".
fn is_open_ended(bound: i64, step: i64, is_start: bool) -> bool {
    bound.unsigned_abs() >= i32::MAX as u64 && ((bound > 0) == (step > 0)) != is_start
}
