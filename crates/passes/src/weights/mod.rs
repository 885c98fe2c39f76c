//! Reading tensors' values in bounded memory, and summing them up.

mod statistics;

pub use statistics::{Statistics, histogram};
