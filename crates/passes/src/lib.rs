//! opscope's analyses and rewrites of computation graphs.

pub mod check;
pub mod costs;
pub mod diff;
pub mod edit;
pub mod extract;
pub mod fit;
mod hashing;
pub mod inline;
pub mod lower;
pub mod modules;
pub mod patterns;

pub mod weights;

pub use opscope_ops::shapes;
