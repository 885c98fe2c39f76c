//! Side inputs and outputs stand to the left of a column, at the height of the box that they serve.

use super::sheet::Sheet;
use crate::{Diagram, Drawing, Point, Rect};

const GAP: i32 = 22;
/// Between the wings and their column, besides a lane for each.
const GUTTER: i32 = 16;
const LANE: i32 = 10;

pub struct Wing {
    sheet: Sheet,
    /// The first box of the main part that it has an edge with.
    pub partner: u32,
}

/// One wing for each set of `asides` that edges join.
pub fn find(diagram: &Diagram, asides: &[u32]) -> Vec<Wing> {
    let edges = || diagram.nets.iter().flat_map(|net| net.targets.iter().map(|&target| (net.source, target)));
    let neighbours = |block: u32| edges().flat_map(|(a, b)| [(a, b), (b, a)]).filter(move |it| it.0 == block);
    let (mut wings, mut seen) = (Vec::new(), Vec::new());
    for &first in asides {
        let (mut blocks, mut partners, mut waiting) = (Vec::new(), Vec::new(), vec![first]);
        while let Some(block) = waiting.pop() {
            if !asides.contains(&block) {
                partners.push(block);
            } else if !seen.contains(&block) {
                seen.push(block);
                blocks.push(block);
                waiting.extend(neighbours(block).map(|it| it.1));
            }
        }
        if !blocks.is_empty() {
            wings.push(Wing {
                sheet: Sheet::new(diagram, blocks),
                partner: partners.into_iter().min().unwrap_or(first),
            });
        }
    }
    wings
}

/// The room that wings take beside their column.
pub fn width(wings: &[&Wing]) -> i32 {
    let widest = wings.iter().map(|wing| wing.sheet.size().width).max();
    widest.map_or(0, |widest| widest + GUTTER + LANE * wings.len() as i32)
}

/// Stacks them from `left` on, once their column is drawn. Returns the area that they take.
pub fn paste(wings: &[&Wing], drawing: &mut Drawing, left: i32) -> Option<Rect> {
    let widest = wings.iter().map(|wing| wing.sheet.size().width).max()?;
    let mut wings = wings.to_vec();
    wings.sort_by_key(|wing| drawing.blocks[wing.partner as usize].y);
    let mut bottom = 0;
    for sharing in wings.chunk_by(|a, b| a.partner == b.partner) {
        let height: i32 = sharing.iter().map(|wing| wing.sheet.size().height + GAP).sum();
        // Edges leave a wing at its foot.
        let head = sharing[0].sheet.size().height - GAP;
        bottom = bottom.max(drawing.blocks[sharing[0].partner as usize].centre().y - (height - GAP + head) / 2);
        for wing in sharing {
            wing.sheet.paste(drawing, Point::new(left + (widest - wing.sheet.size().width) / 2, bottom));
            bottom += wing.sheet.size().height + GAP;
        }
    }
    Some(Rect::new(left, 0, widest, bottom - GAP))
}
