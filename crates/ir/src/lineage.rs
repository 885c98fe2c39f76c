//! How a converter made one model's weights from those of another.

use crate::ValueId;

#[derive(Debug, Default)]
pub struct Lineage {
    pub derivations: Vec<Derivation>,
    /// The original's weights, then the converted model's, that need no counterpart: buffers, scales and tied copies.
    pub incidental: [Vec<ValueId>; 2],
}

/// One weight of the converted model.
#[derive(Debug)]
pub struct Derivation {
    pub weight: ValueId,
    /// The original's weights that went into it. There is at least one.
    pub sources: Vec<ValueId>,
    /// Their name, with `*` for an index.
    pub source_name: String,
    /// What it has of them, if they went into several weights: "the gate half".
    pub portion: Option<&'static str>,
    /// The shape that they would give it.
    pub dims: Vec<u64>,
    /// What its first elements were, in order. Empty if the shapes do not allow them to be paired.
    pub excerpts: Vec<Excerpt>,
    /// Whether 1 was added to each, in float32.
    pub adds_one: bool,
}

/// Elements of a weight, by their row-major positions in its logical shape.
#[derive(Clone, Debug)]
pub struct Excerpt {
    pub of: ValueId,
    pub offset: u64,
    /// A length and a stride for each axis, of which there is at least one.
    pub axes: Vec<(u64, u64)>,
}

impl Excerpt {
    pub fn elements(&self) -> u64 {
        self.axes.iter().fold(1, |count, &(length, _)| count.saturating_mul(length))
    }
}
