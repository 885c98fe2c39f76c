//! When two nodes do the same.

pub mod fingerprint;
mod sizes;
