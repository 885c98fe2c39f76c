//! `Flatten`, and the reshapes that are one.

use opscope_ir::{Dim, Node, NodeId, ValueId};

use super::{
    kinds::Kind,
    rewriter::{Outcome, Rewriter},
};

pub(super) fn flatten(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    let (input, axis) = (rewriter.input(node, 0)?, rewriter.int(node, "axis", 1)?);
    let axis = if rewriter.rank(input) == Ok(axis) { axis } else { rewriter.axis(input, axis)? };
    rewriter.relabel(node, Kind::Flatten { axis }, 1)
}

pub(super) fn reshape(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    let axis = axis_from_shapes(rewriter, node).or_else(|| keeps_first_axis(rewriter, node).then_some(1));
    rewriter.relabel(node, Kind::Flatten { axis: axis.ok_or("it is not a flatten")? }, 1)?;
    rewriter.editor.rename(node, rewriter.name_after(node, "Flatten"));
    Ok(())
}

/// The axis at which flattening gives the node's inferred shape for every size of the inputs.
fn axis_from_shapes(rewriter: &Rewriter, node: NodeId) -> Option<i64> {
    let node = &rewriter.editor[node];
    let (before, [rows, columns]) = (rewriter.shape(node.input(0)?)?, rewriter.shape(node.output(0)?)?) else {
        return None;
    };
    let spans = |length: &Dim, axes: &[Dim]| length.is_known() && *length == axes.iter().product();
    // Where several axes fit, 1 is the one that still does for another batch size.
    let axis =
        (1..=before.len()).chain([0]).find(|&axis| spans(rows, &before[..axis]) || spans(columns, &before[axis..]));
    axis.map(|axis| axis as i64)
}

/// Whether the target is `[0, -1]` or `[x.shape[0], -1]`, which flatten whatever shape the input has.
fn keeps_first_axis(rewriter: &Rewriter, node: NodeId) -> bool {
    let (Some(input), Some(target)) = (rewriter.editor[node].input(0), rewriter.editor[node].input(1)) else {
        return false;
    };
    let copies_zero = rewriter.editor.op(node).name == "Reshape" && rewriter.int(node, "allowzero", 0) == Ok(0);
    (copies_zero && rewriter.integers(target) == Some(vec![0, -1]))
        || measured_by_idiom(rewriter, target) == Some(input)
}

/// The tensor `x`, if a value is `Concat(Unsqueeze(Gather(Shape(x), 0)), [-1])`.
fn measured_by_idiom(rewriter: &Rewriter, target: ValueId) -> Option<ValueId> {
    let model = &rewriter.editor;
    let made_by = |value: Option<ValueId>, name| {
        model[value?]
            .producer()
            .filter(|&node| opscope_ops::onnx::standard(model.op(node)) == Some(name))
            .map(|node| &model[node])
    };
    let second_is = |node: &&Node, number| {
        node.inputs.len() == 2 && node.input(1).and_then(|it| rewriter.integers(it)) == Some(vec![number])
    };
    let concat = made_by(Some(target), "Concat").filter(|concat| second_is(concat, -1))?;
    let unsqueeze = made_by(concat.input(0), "Unsqueeze")?;
    let gather = made_by(unsqueeze.input(0), "Gather").filter(|gather| second_is(gather, 0))?;
    let starts_at_zero = |shape: &&Node| shape.attribute("start").is_none_or(|start| start.as_int() == Some(0));
    made_by(gather.input(0), "Shape").filter(starts_at_zero)?.input(0)
}
