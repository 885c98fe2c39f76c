//! Convolutions.

use opscope_ir::{Activation, Kind, Model, NodeId};
use opscope_ops::{set_of, settings::Settings};

use super::part::Convolution;
use crate::shapes::Shapes;

pub(crate) fn convolution(model: &Model, shapes: &Shapes, node: NodeId) -> Option<Convolution> {
    let op = Some(model.op(node)).filter(|op| op.kind == Kind::Convolution)?;
    let Settings::Convolution(settings) = shapes.settings(model, node)? else { return None };
    let (windows, groups, transposed) = (&settings.windows, settings.groups, settings.transposed.is_some());
    let (whole, grouped) = (settings.filter.first()?.fixed()?, settings.filter.get(1)?.fixed()?.checked_mul(groups)?);
    let (inputs, outputs) = if transposed { (whole, grouped) } else { (grouped, whole) };
    Some(Convolution {
        kernel: windows.iter().map(|window| window.kernel.fixed()).collect::<Option<_>>()?,
        stride: windows.iter().map(|window| window.stride).collect(),
        dilation: windows.iter().map(|window| window.dilation).collect(),
        depthwise: groups > 1 && groups == inputs,
        transposed,
        groups,
        inputs,
        outputs,
        normalization: None,
        activation: set_of(op).fused_activation(op, &model[node]).and_then(Activation::title),
    })
}
