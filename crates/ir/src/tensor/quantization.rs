//! How stored codes stand for real numbers.

use std::sync::Arc;

use super::{Palette, Tensor};
use crate::DType;

/// What the codes of a weight or an activation mean.
#[derive(Clone, Debug)]
pub struct Quantization {
    pub scheme: Scheme,
    /// Without it, each stored element is one code.
    pub packing: Option<Packing>,
    /// Whether the last two axes of the codes are swapped against the weight that they stand for. The scheme and the
    /// packing describe the codes as they lie.
    pub transposed: bool,
}

#[derive(Clone, Debug)]
pub enum Scheme {
    Affine(Affine),
    /// The real values cannot be known. Holds the reason, as a clause: "its scale is computed as the model runs".
    Unknown(Arc<str>),
}

/// `(code - zero point) * scale + offset`.
#[derive(Clone, Debug)]
pub struct Affine {
    /// One in all, or one for each group of codes in row-major order. Their own shape does not matter.
    pub scales: Arc<Tensor>,
    /// Likewise. Without any, they are 0.
    pub zero_points: Option<Arc<Tensor>>,
    /// Likewise.
    pub offsets: Option<Arc<Tensor>>,
    pub granularity: Granularity,
    /// Single numbers that multiply every scale, as an input's scale does a bias's.
    pub factors: Vec<Arc<Tensor>>,
    /// A table in which each code is looked up first.
    pub codebook: Option<Codebook>,
    /// The same with a table that the model stores. Scales and the mask then go by the elements that it gives.
    pub palette: Option<Palette>,
    /// Bytes with a bit for each element, from the low bits up. Where that is 0, so is the element, whatever its code.
    pub mask: Option<Arc<Tensor>>,
    /// The type of the codes, if floats are stored and only become codes as the model runs.
    pub rounded_to: Option<DType>,
}

/// Which codes share a scale and a zero point.
#[derive(Clone, Debug)]
pub enum Granularity {
    Tensor,
    /// Those with the same index along this axis.
    Axis(usize),
    /// Those in a block with these lengths, one for each axis. An axis's last block may be shorter.
    Blocks(Vec<u64>),
    /// Runs of this many in row-major order, whatever the shape.
    Runs(u64),
    /// Those of one row, which is a run along the last axis, that have the same entry in `groups`.
    Indexed {
        groups: Arc<Tensor>,
        per_row: u64,
    },
}

/// Codes that lie in the bytes of a tensor of another type and shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packing {
    pub code: DType,
    /// The width of a code, which for an unsigned one may be less than its type's.
    pub bits: u32,
    pub dims: Vec<u64>,
    /// The room that each run along the last axis takes, padding included.
    pub row_bits: u64,
    /// Whether a byte's first code is in its high bits.
    pub high_bits_first: bool,
    /// Whether the zero points are packed codes too, with each row of them padded to whole bytes.
    pub packs_zero_points: bool,
}

/// The 4-bit tables of bitsandbytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codebook {
    Fp4,
    Nf4,
}

impl Quantization {
    pub fn affine(scales: Arc<Tensor>, zero_points: Option<Arc<Tensor>>, granularity: Granularity) -> Self {
        Affine::new(scales, zero_points, granularity).into()
    }

    pub fn unknown(reason: &str) -> Self {
        Self { scheme: Scheme::Unknown(reason.into()), packing: None, transposed: false }
    }

    pub fn as_affine(&self) -> Option<&Affine> {
        match &self.scheme {
            Scheme::Affine(affine) => Some(affine),
            Scheme::Unknown(_) => None,
        }
    }

    /// The scales, zero points and other tensors that it takes to read the codes.
    pub fn tensors(&self) -> impl Iterator<Item = &Arc<Tensor>> {
        self.as_affine().into_iter().flat_map(|affine| {
            let groups = match &affine.granularity {
                Granularity::Indexed { groups, .. } => Some(groups),
                _ => None,
            };
            let lists = std::iter::once(&affine.scales).chain(&affine.zero_points).chain(&affine.offsets);
            let palette = affine.palette.as_ref().map(|palette| &palette.table);
            lists.chain(&affine.factors).chain(groups).chain(palette).chain(&affine.mask)
        })
    }
}

impl Affine {
    pub fn new(scales: Arc<Tensor>, zero_points: Option<Arc<Tensor>>, granularity: Granularity) -> Self {
        let (offsets, factors, codebook, palette, mask, rounded_to) = Default::default();
        Self { scales, zero_points, offsets, granularity, factors, codebook, palette, mask, rounded_to }
    }

    /// A palette's entries as they are.
    pub fn of_palette(palette: Palette) -> Self {
        let one = Arc::new(Tensor::from_f32s(Vec::new(), &[1.0]));
        Self { palette: Some(palette), ..Self::new(one, None, Granularity::Tensor) }
    }
}

impl From<Affine> for Quantization {
    fn from(affine: Affine) -> Self {
        Self { scheme: Scheme::Affine(affine), packing: None, transposed: false }
    }
}

impl Granularity {
    /// Blocks of `length` along one of `rank` axes.
    pub fn blocks_along(axis: usize, length: u64, rank: usize) -> Self {
        Self::Blocks((0..rank).map(|other| if other == axis { length } else { 1 }).collect())
    }
}

impl Packing {
    /// Codes from the low bits of each byte up, with no padding.
    pub fn new(code: DType, dims: Vec<u64>) -> Self {
        let row_bits = dims.last().copied().unwrap_or(1).saturating_mul(code.bits().into());
        Self { code, bits: code.bits(), dims, row_bits, high_bits_first: false, packs_zero_points: false }
    }
}

impl Codebook {
    pub const ALL: [Self; 2] = [Self::Fp4, Self::Nf4];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fp4 => "fp4",
            Self::Nf4 => "nf4",
        }
    }

    pub(super) fn values(self) -> [f32; 16] {
        match self {
            Self::Fp4 => {
                let twelfths = [0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0];
                std::array::from_fn(|code| twelfths[code % 8] / if code < 8 { 12.0 } else { -12.0 })
            }
            // Quantiles of the normal distribution.
            Self::Nf4 => [
                -1.0,
                -0.696_192_8,
                -0.525_073_05,
                -0.394_917_5,
                -0.284_441_38,
                -0.184_773_43,
                -0.091_050_036,
                0.0,
                0.079_580_3,
                0.160_930_2,
                0.246_112_3,
                0.337_915_24,
                0.440_709_83,
                0.562_617,
                0.722_956_84,
                1.0,
            ],
        }
    }
}
