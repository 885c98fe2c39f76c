//! The shape arithmetic that frameworks share. Unknown lengths pass through; impossible ones are conflicts.

mod axes;
mod broadcast;
mod einsum;
mod product;
mod slice;
mod window;

use std::fmt;

use opscope_ir::Dim;
use smallvec::SmallVec;

pub use axes::{Axes, axes, axis, concat, fixed, reduce, reshape, squeeze, transpose, unsqueeze};
pub use broadcast::{broadcast, broadcast_dim, unify};
pub use einsum::{einsum, einsum_axes};
pub use product::{Product, attention_macs, matmul};
pub use slice::{Span, range_length, slice};
pub use window::{Padding, Window, convolution, dilated, places, pool, scaled, transposed_convolution};

/// A shape under construction.
pub type Dims = SmallVec<[Dim; 6]>;

/// Joins runs of lengths into one shape.
pub fn joined(parts: &[&[Dim]]) -> Dims {
    parts.iter().copied().flatten().cloned().collect()
}

/// Prints a shape as `[batch, 3]`.
pub struct Listed<'a>(pub &'a [Dim]);

impl fmt::Display for Listed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", self.0.iter().map(Dim::to_string).collect::<Vec<_>>().join(", "))
    }
}
