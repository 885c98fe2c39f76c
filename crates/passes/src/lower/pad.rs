//! `Pad`, which disappears if it adds nothing.

use opscope_ir::{AttributeValue, NodeId};

use super::{
    kinds::Kind,
    rewriter::{Outcome, Rewriter},
};

pub(super) fn pad(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    let name = if rewriter.opset(node) < 2 { "paddings" } else { "pads" };
    let given = rewriter.list(node, name, 1)?.ok_or("it has no pads")?;
    if given.iter().all(|&amount| amount == 0) {
        rewriter.editor.redirect(rewriter.output(node)?, rewriter.input(node, 0)?);
        return Ok(());
    }
    if given.iter().any(|&amount| amount < 0) {
        return Err("it has negative pads, which crop".into());
    }
    let pads = for_all_axes(rewriter, node, given)?;
    let known = |mode: &&str| matches!(*mode, "constant" | "reflect" | "edge" | "wrap");
    let mode =
        rewriter.attribute(node, "mode", |mode| AttributeValue::as_str(mode).filter(known))?.unwrap_or("constant");
    let value = if mode == "constant" { rewriter.number(node, "value", 2)?.unwrap_or(0.0) } else { 0.0 };
    if !value.is_finite() {
        return Err(format!("it fills with {value}, which JSON cannot hold"));
    }
    rewriter.relabel(node, Kind::Pad { pads, mode: mode.to_owned(), value }, 1)
}

fn for_all_axes(rewriter: &Rewriter, node: NodeId, given: Vec<i64>) -> Outcome<Vec<i64>> {
    let input = rewriter.input(node, 0)?;
    let axes = rewriter.list(node, "axes", 3)?;
    let padded = axes.as_ref().map(Vec::len).or(rewriter.shape(input).map(<[_]>::len)).unwrap_or(given.len() / 2);
    if given.len() != padded * 2 {
        return Err("it does not have two pads for each axis".into());
    }
    let Some(axes) = axes else { return Ok(given) };
    let rank = rewriter.rank(input)? as usize;
    let mut pads = vec![0; rank * 2];
    for (index, axis) in axes.into_iter().enumerate() {
        let axis = rewriter.axis(input, axis)? as usize;
        (pads[axis], pads[rank + axis]) = (given[index], given[padded + index]);
    }
    Ok(pads)
}
