//! Frames: a diagram is split into levels, these are solved from the inside out, and their drawings are joined.

mod join;
mod solve;
mod split;

use smallvec::SmallVec;

use crate::{Diagram, Direction, Drawing, Rect, level::Level};

pub fn lay_out(diagram: Diagram, direction: Direction) -> Drawing {
    let sideways = direction == Direction::Right;
    let mut parts = split::into_parts(&diagram, sideways);
    let (blocks, targets) =
        (diagram.blocks.len(), diagram.nets.iter().map(|net| net.targets.len()).collect::<Vec<_>>());
    // Solving needs the most memory.
    drop(diagram);
    let solved = solve::all(&mut parts);
    let mut drawing = join::drawing(blocks, &targets, &parts, solved);
    if sideways {
        drawing.size = drawing.size.transposed();
        drawing.blocks.iter_mut().chain(&mut drawing.frames).for_each(|rect| *rect = Rect::transposed(*rect));
        drawing.titles.iter_mut().for_each(|title| *title = title.transposed());
        drawing.routes.iter_mut().for_each(crate::Route::transpose);
    }
    drawing
}

/// The contents of one frame. Part 0 is the whole picture, and part `n + 1` is frame `n`.
#[derive(Default)]
struct Part {
    level: Level,
    /// What each node of the level stands for.
    members: Vec<Member>,
    /// For each net of the level, the diagram's net that it is a piece of, and where each of its targets leads.
    pieces: Vec<Piece>,
    /// The part that holds this one, and the node that stands for it there.
    parent: Option<(usize, u32)>,
}

#[derive(Clone, Copy)]
enum Member {
    Block(u32),
    Part(usize),
    Port,
}

struct Piece {
    net: u32,
    /// Whether this piece leaves the net's source.
    is_first: bool,
    onward: SmallVec<[Onward; 1]>,
}

#[derive(Clone, Copy)]
enum Onward {
    /// This target of the diagram's net.
    Target(u32),
    Piece {
        part: usize,
        piece: usize,
    },
}
