//! Keeps symbols such as ⊕ round. The layered layout widens a box for its edges, and these then reach in to the symbol.

use crate::{Diagram, Drawing, Point, Rect};

/// A block that is no wider is a symbol.
const WIDEST: i32 = 30;
/// Wide enough for an edge on either side of the middle one, so that the symbol stays on the axis.
const ROOM: i32 = 52;
/// Room beside a symbol for a corner and an arrowhead.
const APPROACH: i32 = 15;
const STEP_ABOVE: i32 = 8;

/// Lays a diagram out with room around its symbols.
pub fn with_room(mut diagram: Diagram, lay_out: impl FnOnce(&Diagram) -> Drawing) -> Drawing {
    let widths: Vec<_> = diagram.blocks.iter().map(|block| block.size.width).collect();
    diagram.blocks.iter_mut().filter(|block| block.size.width <= WIDEST).for_each(|block| block.size.width = ROOM);
    let mut drawing = lay_out(&diagram);
    for (block, width) in (0..).zip(widths).filter(|it| it.1 <= WIDEST) {
        let room = drawing.blocks[block as usize];
        let own_route = diagram.nets.iter().zip(&drawing.routes).find(|it| it.0.source == block);
        let axis = own_route.map_or(room.centre().x, |it| it.1.point(0).x);
        let symbol = Rect { x: axis - width / 2, width, ..room };
        drawing.blocks[block as usize] = symbol;
        for (net, route) in diagram.nets.iter().zip(&mut drawing.routes) {
            for target in (0..net.targets.len()).filter(|&target| net.targets[target] == block) {
                let [.., before, tip] = route.path(target)[..] else { continue };
                let side = if tip.x < axis { symbol.x } else { symbol.right() };
                if before.y == tip.y {
                    route.move_end(target, &[Point::new(side, tip.y)]);
                } else if tip.x != axis {
                    // It steps aside, to come in level with the middle.
                    let (aside, y) = (side + (tip.x - axis).signum() * APPROACH, symbol.centre().y);
                    if let [.., far, _, _] = route.path(target)[..]
                        && far.y == before.y
                        && (far.x - aside).signum() == (aside - axis).signum()
                    {
                        route.move_last_stretch(target, aside);
                        route.move_end(target, &[Point::new(aside, y), Point::new(side, y)]);
                        continue;
                    }
                    let high = (symbol.y - STEP_ABOVE).max(before.y);
                    let corners = [(tip.x, high), (aside, high), (aside, y), (side, y)];
                    route.move_end(target, &corners.map(|(x, y)| Point::new(x, y)));
                }
            }
        }
    }
    drawing
}
