//! ONNX's Slice takes four lists, which say no more than `axis 1  [128:]`.

use opscope_ir::{Model, NodeId};

use crate::Row;

/// One row per axis, if the axes and steps are stored. A bound that is computed shows as `…`.
pub fn rows(model: &Model, id: NodeId) -> Option<Vec<Row>> {
    let node = &model[id];
    let list = |slot| {
        let tensor = model.stored_tensor(node.input(slot)?).filter(|tensor| crate::text::is_at_hand(tensor))?;
        tensor.to_i64s().ok()
    };
    let (starts, ends, axes) = (list(1), list(2), list(3).filter(|_| model.op(id).standard() == Some("Slice"))?);
    let steps = if node.input(4).is_some() { list(4)? } else { vec![1; axes.len()] };
    let row = |(place, (axis, &step)): (usize, (&i64, &i64))| {
        let bound = |list: &Option<Vec<i64>>, obvious| match list.as_ref().and_then(|list| list.get(place)) {
            None => "…".to_owned(),
            Some(&bound) if Some(bound) == obvious || is_open_ended(bound, step, obvious.is_some()) => String::new(),
            Some(bound) => bound.to_string(),
        };
        let step_text = if step == 1 { String::new() } else { format!(":{step}") };
        let start = bound(&starts, Some(if step < 0 { -1 } else { 0 }));
        Row { key: format!("axis {axis}"), value: format!("[{start}:{}{step_text}]", bound(&ends, None)) }
    };
    Some(axes.iter().zip(&steps).enumerate().map(row).collect())
}

/// Exporters write a huge number for "as far as it goes".
fn is_open_ended(bound: i64, step: i64, is_start: bool) -> bool {
    bound.unsigned_abs() >= i32::MAX as u64 && ((bound > 0) == (step > 0)) != is_start
}
