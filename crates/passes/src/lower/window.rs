//! The sliding window that convolutions and pools share.

use opscope_ir::{AttributeValue, NodeId, ValueId};

use super::{
    kinds::{Margins, Pair},
    rewriter::{Outcome, Rewriter},
};

/// No real window or margin is larger, and below this their arithmetic cannot overflow.
const LARGEST: i64 = i32::MAX as i64;

pub(super) struct Window {
    pub kernel: Pair,
    pub strides: Pair,
    pub dilations: Pair,
    pub pads: Margins,
}

impl Window {
    /// A node's window, with automatic padding worked out.
    pub fn of(rewriter: &Rewriter, node: NodeId, kernel: &[i64]) -> Outcome<Self> {
        let pair = |name| {
            Ok::<_, String>(rewriter.attribute(node, name, |value| amounts(value.as_ints()?, 1))?.unwrap_or([1, 1]))
        };
        let kernel = amounts(kernel, 1).ok_or("its window is not two-dimensional")?;
        let mut window = Self { kernel, strides: pair("strides")?, dilations: pair("dilations")?, pads: [0; 4] };
        match rewriter.attribute(node, "auto_pad", AttributeValue::as_str)?.unwrap_or_default() {
            "" | "NOTSET" => {
                window.pads =
                    rewriter.attribute(node, "pads", |value| amounts(value.as_ints()?, 0))?.unwrap_or_default();
            }
            "VALID" => {}
            "SAME_UPPER" => window.pad_to_same(rewriter, node, 0)?,
            "SAME_LOWER" => window.pad_to_same(rewriter, node, 1)?,
            _ => return Err("its attribute 'auto_pad' is not valid".into()),
        }
        Ok(window)
    }

    /// `odd_first` is 1 if an odd element of padding goes at the beginning.
    fn pad_to_same(&mut self, rewriter: &Rewriter, node: NodeId, odd_first: i64) -> Outcome {
        // Without strides, the padding is the same for every size.
        let sizes = if self.strides == [1, 1] { [1, 1] } else { image_size(rewriter, rewriter.input(node, 0)?)? };
        for (axis, size) in sizes.into_iter().enumerate() {
            let reach = (self.kernel[axis] - 1) * self.dilations[axis] + 1;
            let total = (reach - 1 - (size - 1) % self.strides[axis]).max(0);
            self.pads[axis] = (total + odd_first) / 2;
            self.pads[axis + 2] = total - self.pads[axis];
        }
        Ok(())
    }
}

fn amounts<const N: usize>(values: &[i64], least: i64) -> Option<[i64; N]> {
    values.try_into().ok().filter(|_| values.iter().all(|value| (least..=LARGEST).contains(value)))
}

/// The rows and columns of a batch of images.
pub(super) fn image_size(rewriter: &Rewriter, value: ValueId) -> Outcome<Pair> {
    let size = match rewriter.shape(value) {
        Some([_, _, rows, columns]) => rows.fixed().zip(columns.fixed()).and_then(|size| amounts(&Pair::from(size), 1)),
        Some(_) => return Err("its input is not a batch of two-dimensional images".into()),
        None => None,
    };
    size.ok_or_else(|| format!("it depends on the image's size, {}", super::Unsupported::UNSET))
}
