//! The operators that keep their input's shape.

use opscope_ir::NodeId;

use super::{
    kinds::Kind,
    rewriter::{Outcome, Rewriter},
};

pub(super) fn add(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    // Before opset 7, the second operand could be aligned with any axis.
    if rewriter.editor[node].attribute("axis").is_some() {
        let (left, right) = (rewriter.input(node, 0)?, rewriter.input(node, 1)?);
        let (axis, rank) = (rewriter.axis(left, rewriter.int(node, "axis", 0)?)?, rewriter.rank(right)?);
        if (axis, rank) == (1, 1) && rewriter.tensor(right).is_some() {
            return rewriter.relabel(node, Kind::BiasAdd, 2);
        }
        if rewriter.rank(left)? - rank != axis {
            return Err("it does not broadcast as NumPy does".into());
        }
    }
    rewriter.relabel(node, Kind::Add, 2)
}

pub(super) fn batch_norm(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    // Before opset 14, only further outputs tell of training.
    let has_statistics = rewriter.editor[node].outputs.iter().skip(1).any(Option::is_some);
    if has_statistics || rewriter.int(node, "training_mode", 0)? != 0 {
        return Err("it is in training mode".into());
    }
    if rewriter.shape(rewriter.input(node, 1)?).is_some_and(|scale| scale.len() != 1) {
        return Err("its statistics are not one for each channel".into());
    }
    rewriter.relabel(node, Kind::BatchNorm { epsilon: rewriter.float(node, "epsilon", 1e-5)? }, 5)
}

pub(super) fn softmax(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    // Before opset 13, all axes from the given one on are normalised together.
    let (input, is_joint) = (rewriter.input(node, 0)?, rewriter.opset(node) < 13);
    let axis = rewriter.axis(input, rewriter.int(node, "axis", if is_joint { 1 } else { -1 })?)?;
    let axes = if is_joint { (axis..rewriter.rank(input)?).collect() } else { vec![axis] };
    rewriter.relabel(node, Kind::SoftMax { axes }, 1)
}

pub(super) fn clip(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    let min = rewriter.number(node, "min", 1)?.filter(|&min| min != f64::NEG_INFINITY);
    let max = rewriter.number(node, "max", 2)?.filter(|&max| max != f64::INFINITY);
    if min.into_iter().chain(max).any(|bound| !bound.is_finite()) {
        return Err("a bound is not a finite number".into());
    }
    rewriter.relabel(node, if (min, max) == (Some(0.0), None) { Kind::ReLU } else { Kind::Clip { min, max } }, 1)
}

pub(super) fn dropout(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    if rewriter.editor[node].input(2).is_some_and(|training| rewriter.integers(training) != Some(vec![0])) {
        return Err("it may be in training mode".into());
    }
    identity(rewriter, node)
}

pub(super) fn identity(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    rewriter.relabel(node, Kind::Identity, 1)
}

pub(super) fn relu(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    rewriter.relabel(node, Kind::ReLU, 1)
}

pub(super) fn tanh(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    rewriter.relabel(node, Kind::Tanh, 1)
}
