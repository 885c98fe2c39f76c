//! A node's settings, in one spelling for all operator sets.
//!
//! The data is the first input, unless a field gives its position. An `i64` axis may count from the end. Lengths and
//! axes that are computed as the model runs are `Dim`s, and may be unknown.

use std::borrow::Cow;

use opscope_ir::{DType, Dim};
use smallvec::SmallVec;

use crate::shapes::{
    Number,
    algebra::{Dims, Window},
};

pub type Windows = SmallVec<[Window; 2]>;
pub type SignedAxes = SmallVec<[i64; 6]>;

#[derive(Clone, Debug)]
pub enum Settings {
    Convolution(Box<Convolution>),
    /// A depthwise convolution, and then one of 1×1 to so many channels.
    SeparableConvolution {
        depthwise: Box<Convolution>,
        outputs: Dim,
    },
    Pool {
        windows: Windows,
        layout: Layout,
    },
    /// Gives the last spatial axes these lengths, as resampling and adaptive pooling do.
    Resize {
        lengths: Dims,
        layout: Layout,
    },
    MatMul(MatMul),
    Einsum {
        equation: Cow<'static, str>,
        operands: Operands,
    },
    /// Keeps the shape and works along one axis, as a softmax does.
    Along {
        axis: Dim,
    },
    /// Without a list, all axes are reduced.
    Reduce {
        axes: Option<Dims>,
        keeps_axes: bool,
    },
    TopK {
        axis: i64,
        count: Dim,
    },
    /// One length may be -1, for whatever is left.
    Reshape {
        shape: Dims,
    },
    /// Without a list, all axes of length 1 go.
    Squeeze {
        axes: Option<Dims>,
    },
    /// The axes are positions in the result.
    Unsqueeze {
        axes: Dims,
    },
    /// Without an order, the axes are reversed.
    Transpose {
        order: Option<SignedAxes>,
    },
    /// To exactly this shape, in which -1 keeps a length; or, if `is_mutual`, to what both shapes broadcast to.
    Broadcast {
        shape: Dims,
        is_mutual: bool,
    },
    /// Lined up with the last axes.
    Tile {
        repeats: Dims,
    },
    /// With `skips_empty`, a part of shape `[0]` joins anything.
    Concat {
        parts: Operands,
        axis: i64,
        skips_empty: bool,
    },
    Stack {
        parts: Operands,
        axis: i64,
    },
    Split {
        input: usize,
        axis: i64,
        lengths: Dims,
    },
    /// One piece for each index along the axis, which the pieces lack.
    Unstack {
        axis: i64,
    },
    Slice {
        cuts: SmallVec<[Cut; 1]>,
    },
    /// For some axes, how much is added before and after.
    Pad {
        amounts: Vec<(i64, Dim, Dim)>,
    },
    /// The first `batch_axes` axes are shared by the data and the indices.
    Gather {
        data: usize,
        indices: usize,
        axis: i64,
        batch_axes: usize,
    },
    /// `value` is given if the elements are to be followed.
    Fill {
        shape: Dims,
        value: Option<Number>,
    },
    Range {
        start: Number,
        end: Number,
        step: Number,
    },
}

/// What an operator that is a whole layer says about that layer. None of it bears on a shape rule.
#[derive(Clone, Debug)]
pub enum Fused {
    Recurrent { cell: &'static str, hidden: i64, is_bidirectional: bool },
    Attention(Attention),
    GroupNormalization { groups: i64 },
    Experts { chosen: Option<i64> },
}

/// Softmax attention. The queries, keys and values are the first three inputs.
#[derive(Clone, Debug, Default)]
pub struct Attention {
    pub heads: Option<i64>,
    pub kv_heads: Option<i64>,
    pub head_size: Option<i64>,
    /// Unknown if it is up to a mask.
    pub is_causal: Option<bool>,
    /// How many keys a query sees at most.
    pub window: Option<i64>,
    /// How many elements it keeps for each token, where that is stated and no output shows it.
    pub cached: Option<i64>,
    /// Their type, if it is not that of the keys.
    pub cache_dtype: Option<DType>,
    pub is_rotary: bool,
    /// The position of a mask that is true for the keys that count, or is added to the scores.
    pub mask: Option<usize>,
    /// Whether the first input stands for all three.
    pub has_one_input: bool,
    /// Whether it applies the projections too.
    pub projects: bool,
}

/// Where an image has its channels. The spatial axes are in order, and the batch comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    ChannelsFirst,
    ChannelsLast,
    /// Channels first, and perhaps no batch axis.
    OptionalBatch,
    /// Channels first, after any number of batch axes.
    AnyBatch,
}

impl Layout {
    pub fn has_one_batch_axis(self) -> bool {
        matches!(self, Self::ChannelsFirst | Self::ChannelsLast)
    }
}

#[derive(Clone, Debug)]
pub struct Convolution {
    pub input: usize,
    pub bias: Option<usize>,
    /// The weight's shape as `[output channels, input channels / groups, kernel…]`, however it is stored. That of a
    /// transposed convolution is `[input channels, output channels / groups, kernel…]`.
    pub filter: Dims,
    /// The kernel, stride, dilation and padding of each spatial axis.
    pub windows: Windows,
    pub groups: i64,
    pub layout: Layout,
    pub transposed: Option<Transposed>,
}

#[derive(Clone, Debug, Default)]
pub struct Transposed {
    /// Added to the spatial lengths.
    pub output_padding: SignedAxes,
    /// The last spatial lengths, where the node dictates them.
    pub output_lengths: Dims,
}

/// NumPy's `matmul` of the inputs at two positions.
#[derive(Clone, Debug, Default)]
pub struct MatMul {
    pub left: usize,
    pub right: usize,
    /// Whether the last two axes are swapped first.
    pub transposes_left: bool,
    pub transposes_right: bool,
    /// Whether the left side is first reshaped to a matrix that fits the right.
    pub flattens_left: bool,
    /// The right side's shape, where the input does not tell it, as when it is packed.
    pub right_shape: Option<[Dim; 2]>,
    /// An input that is broadcast to the result and added.
    pub bias: Option<usize>,
}

impl MatMul {
    pub fn of(left: usize, right: usize) -> Self {
        Self { left, right, ..Self::default() }
    }
}

/// `[start:end:step]` along one axis. Negative bounds count from the end, and all are clamped.
#[derive(Clone, Debug)]
pub struct Cut {
    pub axis: i64,
    pub start: Dim,
    pub end: Dim,
    pub step: Dim,
    /// Whether it takes the one index `start`, and drops the axis.
    pub drops_axis: bool,
}

impl Cut {
    pub fn index(axis: i64, index: Dim) -> Self {
        Self { axis, start: index, end: i64::MAX.into(), step: Dim::ONE, drops_axis: true }
    }
}

/// Where an operator with any number of operands has them.
#[derive(Clone, Copy, Debug)]
pub enum Operands {
    /// Every `step`th input, from position `first` on.
    Inputs { first: usize, step: usize },
    /// So many inputs, from the first on.
    Leading(usize),
    /// The members of the list at this position.
    Members(usize),
}

impl Operands {
    pub const ALL: Self = Self::Inputs { first: 0, step: 1 };
}

impl From<Convolution> for Settings {
    fn from(convolution: Convolution) -> Self {
        Self::Convolution(Box::new(convolution))
    }
}

impl From<MatMul> for Settings {
    fn from(product: MatMul) -> Self {
        Self::MatMul(product)
    }
}
