//! `Conv`, split from its bias.

use opscope_ir::NodeId;

use super::{
    kinds::Kind,
    rewriter::{Outcome, Rewriter},
    window::Window,
};

pub(super) fn convolution(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    let weight = rewriter.tensor(rewriter.input(node, 1)?).ok_or("its weight is not constant")?;
    let kernel: Vec<_> = weight.dims.iter().skip(2).map(|&length| length as i64).collect();
    let Window { strides, dilations, pads, .. } = Window::of(rewriter, node, &kernel)?;
    let bias = rewriter.editor[node].input(2);
    if bias.is_some_and(|bias| rewriter.tensor(bias).is_none_or(|bias| bias.dims != weight.dims[..1])) {
        return Err("its bias is not a constant with one number for each channel".into());
    }
    let group = rewriter.int(node, "group", 1)?;
    rewriter.relabel(node, Kind::Conv2D { pads, strides, dilations, group }, 2)?;
    bias.map_or(Ok(()), |bias| rewriter.append_bias(node, Kind::BiasAdd, bias))
}
