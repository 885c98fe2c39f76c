//! What is to be laid out.

use crate::Size;

/// Boxes, frames and nets, which refer to one another by index.
#[derive(Clone, Debug, Default)]
pub struct Diagram {
    /// Where a cycle must be broken, edges to earlier boxes are the ones that run backwards.
    pub blocks: Vec<Block>,
    /// Each after its parent.
    pub frames: Vec<Frame>,
    pub nets: Vec<Net>,
    /// Pairs of boxes of which the first must come before the second, though no edge is drawn.
    pub precedences: Vec<(u32, u32)>,
}

/// A solid box. It may be widened to give many edges room.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub size: Size,
    pub frame: Option<u32>,
    /// The path of greatest total weight is drawn straight. It avoids boxes of weight 0.
    pub weight: u32,
}

/// An outline around boxes and other frames.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub parent: Option<u32>,
    /// Kept free of edges along the top, as far left as they allow.
    pub title: Size,
    /// Kept free of edges in the top right corner.
    pub badge: Size,
}

/// One value: the edges from one box, which share a trunk.
#[derive(Clone, Debug)]
pub struct Net {
    pub source: u32,
    /// A box that is listed twice gets two arrows.
    pub targets: Vec<u32>,
    pub label: Option<Size>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Direction {
    #[default]
    Down,
    Right,
}
