//! Reading tensors' values in bounded memory, and summing them up.

mod pieces;
mod statistics;

pub use pieces::{Piece, Pieces};
pub use statistics::{Statistics, histogram};
