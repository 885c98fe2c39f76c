//! Matrix products. `Gemm`'s transpositions and factors go into its weights, and its bias into a step of its own.

use opscope_ir::{NodeId, ValueId};

use super::{
    constants::Change,
    kinds::Kind,
    rewriter::{Outcome, Rewriter},
};

pub(super) fn matmul(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    rewriter.relabel(node, Kind::MatMul, 2)
}

pub(super) fn gemm(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    let mut operands = vec![operand(rewriter, node, 0, "transA")?, operand(rewriter, node, 1, "transB")?];
    let alpha = rewriter.float(node, "alpha", 1.0)?;
    if alpha != 1.0 {
        let weight = operands.iter_mut().rfind(|operand| rewriter.tensor(**operand).is_some());
        let weight = weight.ok_or("it has an alpha, and no constant operand to take it")?;
        *weight = rewriter.scaled(*weight, alpha)?;
    }
    let bias = bias(rewriter, node)?;
    rewriter.replace(node, Kind::MatMul, operands);
    bias.map_or(Ok(()), |(kind, bias)| rewriter.append_bias(node, kind, bias))
}

fn operand(rewriter: &mut Rewriter, node: NodeId, slot: usize, flag: &str) -> Outcome<ValueId> {
    let value = rewriter.input(node, slot)?;
    match (rewriter.int(node, flag, 0)?, rewriter.tensor(value)) {
        (0, _) => Ok(value),
        (_, Some(_)) => rewriter.changed(value, Change::Transpose(vec![1, 0])),
        (_, None) => Err(format!("its {flag} applies to an operand that is not constant")),
    }
}

/// One constant for each column is a `BiasAdd`. Anything else that broadcasts is an `Add`.
fn bias(rewriter: &mut Rewriter, node: NodeId) -> Outcome<Option<(Kind, ValueId)>> {
    let beta = rewriter.float(node, "beta", 1.0)?;
    let Some(bias) = rewriter.editor[node].input(2).filter(|_| beta != 0.0) else { return Ok(None) };
    let Some(dims) = rewriter.tensor(bias).map(|tensor| tensor.dims.clone()) else {
        return if beta == 1.0 {
            Ok(Some((Kind::Add, bias)))
        } else {
            Err("it has a beta, and its bias is not constant".into())
        };
    };
    let bias = rewriter.scaled(bias, beta)?;
    let columns = rewriter.shape(rewriter.output(node)?).and_then(|shape| shape.get(1)?.fixed());
    let is_per_column = |length: u64| length > 1 || columns == Some(1);
    Ok(Some(match *dims {
        [length] if is_per_column(length) => (Kind::BiasAdd, bias),
        [1, length] if is_per_column(length) => (Kind::BiasAdd, rewriter.changed(bias, Change::Reshape(vec![length]))?),
        _ => (Kind::Add, bias),
    }))
}
