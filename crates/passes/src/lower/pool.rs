//! Pools, and the reductions that are pools over a whole image.

use opscope_ir::{AttributeValue, Dim, NodeId, TensorType, Type};

use super::{
    kinds::{Kind, Pair},
    rewriter::{Outcome, Rewriter},
    window::{Window, image_size},
};

pub(super) fn pool(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    let kernel = rewriter.attribute(node, "kernel_shape", AttributeValue::as_ints)?.unwrap_or_default();
    let mut window = Window::of(rewriter, node, kernel)?;
    if window.dilations != [1, 1] {
        return Err("its window is dilated".into());
    }
    let mut counts_pads = rewriter.int(node, "count_include_pad", 0)? != 0;
    if rewriter.int(node, "ceil_mode", 0)? != 0 && window.strides != [1, 1] {
        // Rounding up is padding at the end, which no average counts.
        let given = window.pads;
        pad_to_ceiling(&mut window, image_size(rewriter, rewriter.input(node, 0)?)?);
        if window.pads != given && std::mem::take(&mut counts_pads) && given != [0; 4] {
            return Err("it rounds its size up and also counts its padding".into());
        }
    }
    rewriter.relabel(node, kind(rewriter, node, &window, counts_pads), 1)
}

fn pad_to_ceiling(window: &mut Window, sizes: Pair) {
    for (axis, size) in sizes.into_iter().enumerate() {
        let (stride, end) = (window.strides[axis], window.pads[axis] + size);
        let room = end + window.pads[axis + 2] - window.kernel[axis];
        let extra = (-room).rem_euclid(stride);
        // A window that would start past the image is dropped.
        if room + extra < end {
            window.pads[axis + 2] += extra;
        }
    }
}

pub(super) fn global(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    let kernel = image_size(rewriter, rewriter.input(node, 0)?)?;
    let window = Window { kernel, strides: [1, 1], dilations: [1, 1], pads: [0; 4] };
    rewriter.relabel(node, kind(rewriter, node, &window, false), 1)
}

pub(super) fn reduction(rewriter: &mut Rewriter, node: NodeId) -> Outcome {
    let (image, keeps_axes) = (rewriter.input(node, 0)?, rewriter.int(node, "keepdims", 1)? != 0);
    let axes = rewriter.list(node, "axes", 1)?.unwrap_or_default();
    let axes = axes.into_iter().map(|axis| rewriter.axis(image, axis)).collect::<Outcome<Vec<_>>>()?;
    let dtype = rewriter.editor[image].ty.dtype();
    if !matches!(*axes, [2, 3] | [3, 2]) || dtype.is_some_and(|dtype| !dtype.is_float()) {
        return Err("it does not reduce just the rows and columns of a floating-point image".into());
    }
    global(rewriter, node)?;
    if keeps_axes {
        return Ok(());
    }
    let shape = rewriter.shape(image).map(|shape| shape[..2].iter().cloned().chain([1, 1].map(Dim::from)).collect());
    rewriter.append(node, Type::Tensor(TensorType { dtype, shape }), "Flatten", Kind::Flatten { axis: 1 }, Vec::new())
}

fn kind(rewriter: &Rewriter, node: NodeId, window: &Window, count_include_pad: bool) -> Kind {
    let &Window { kernel, pads, strides, .. } = window;
    if rewriter.editor.op(node).name.contains("Max") {
        Kind::MaxPool2D { kernel, pads, strides }
    } else {
        Kind::AveragePool2D { kernel, pads, strides, count_include_pad }
    }
}
