//! Puts the solved frames in their places, and joins the pieces of each net.

use std::rc::Rc;

use super::{Member, Onward, Part, solve::Solved};
use crate::{Drawing, Point, Rect, Route};

/// `targets` has the number of those for each net of the diagram.
pub fn drawing(blocks: usize, targets: &[usize], parts: &[Part], whole: Rc<Solved>) -> Drawing {
    // Without frames, and with a piece for each net, the one level is the drawing.
    if parts.len() == 1 && parts[0].pieces.len() == targets.len() {
        let solution = Rc::unwrap_or_clone(Rc::unwrap_or_clone(whole).solution);
        return Drawing { size: solution.size, blocks: solution.nodes, routes: solution.routes, ..Drawing::default() };
    }
    let mut drawing = Drawing {
        size: whole.solution.size,
        blocks: vec![Rect::default(); blocks],
        frames: vec![Rect::default(); parts.len() - 1],
        titles: vec![Point::default(); parts.len() - 1],
        routes: vec![Route::default(); targets.len()],
    };
    let mut placed = vec![(&*whole.solution, Point::default()); parts.len()];
    let mut waiting = vec![(&*whole, Point::default())];
    while let Some((solved, origin)) = waiting.pop() {
        placed[solved.part] = (&solved.solution, origin);
        if let Some(frame) = solved.part.checked_sub(1) {
            drawing.titles[frame] = origin + Point::new(solved.solution.title, 0);
        }
        for (member, rect) in parts[solved.part].members.iter().zip(&solved.solution.nodes) {
            match *member {
                Member::Block(block) => drawing.blocks[block as usize] = rect.moved(origin),
                Member::Part(part) => drawing.frames[part - 1] = rect.moved(origin),
                Member::Port => {}
            }
        }
        waiting.extend(solved.children.iter().map(|(_, child)| (&**child, drawing.frames[child.part - 1].corner())));
    }

    let mut branches = Vec::new();
    for (part, Part { pieces, .. }) in parts.iter().enumerate() {
        for (piece, first) in pieces.iter().enumerate().filter(|(_, piece)| piece.is_first) {
            let (solution, origin) = placed[part];
            let mut route = Route::new(solution.routes[piece].point(0) + origin, targets[first.net as usize]);
            branches.push((0, Onward::Piece { part, piece }));
            while let Some((corner, onward)) = branches.pop() {
                match onward {
                    Onward::Target(target) => route.ends[target as usize] = corner,
                    Onward::Piece { part, piece } => {
                        let ends = route.graft(corner, &placed[part].0.routes[piece], placed[part].1);
                        branches.extend(ends.into_iter().zip(parts[part].pieces[piece].onward.iter().copied()));
                    }
                }
            }
            drawing.routes[first.net as usize] = route;
        }
    }
    drawing
}
