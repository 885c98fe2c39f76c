//! Which module each node belongs to, and which call of it.

pub mod calls;
mod neighbours;
pub mod paths;
pub mod placement;
