//! Sets boxes out on a grid.

use super::{Cell, Setting, blank};
use crate::{Diagram, Net, Point, Rect};

const COLUMN_GAP: i32 = 60;
const LANE: i32 = 12;
const MOST_LANES: usize = 5;
const ROW_GAP: i32 = 30;
const FRAME_PADDING: i32 = 16;

pub fn set(diagram: &Diagram, cells: &[Option<Cell>]) -> Setting {
    let placed = || diagram.blocks.iter().zip(cells).filter_map(|(block, cell)| Some((block, (*cell)?)));
    let columns = placed().map(|(_, cell)| cell.column as usize + 1).max().unwrap_or(0);
    let rows = placed().map(|(_, cell)| cell.row as usize + 1).max().unwrap_or(0);
    let (mut widths, mut heights) = (vec![0; columns], vec![0; rows]);
    for (block, Cell { column, row }) in placed() {
        widths[column as usize] = block.size.width.max(widths[column as usize]);
        heights[row as usize] = block.size.height.max(heights[row as usize]);
    }
    let (mut above, mut below) = (vec![0; rows], vec![0; rows]);
    for (index, frame) in (0..).zip(&diagram.frames) {
        let own = || placed().filter(|(block, _)| block.frame == Some(index)).map(|(_, cell)| cell.row as usize);
        if let Some((first, last)) = own().min().zip(own().max()) {
            (above[first], below[last]) = (frame.title.height.max(above[first]), FRAME_PADDING);
        }
    }
    // Each value that has to change rows on its way into a column needs a lane before it.
    let lanes = |column: usize| {
        let turns = |net: &&Net| {
            let turns_in = |(from, to): (Cell, Cell)| {
                to.column as usize == column && from.column < to.column && from.row != to.row
            };
            net.targets.iter().any(|&to| cells[net.source as usize].zip(cells[to as usize]).is_some_and(turns_in))
        };
        diagram.nets.iter().filter(turns).count().min(MOST_LANES) as i32
    };
    let xs = centres((0..columns).map(|column| (LANE * lanes(column), widths[column], COLUMN_GAP)));
    let ys = centres((0..rows).map(|row| (above[row], heights[row], below[row] + ROW_GAP)));

    let (mut drawing, mut areas) = (blank(diagram), Vec::new());
    let mut contents = vec![None::<Rect>; diagram.frames.len()];
    for ((block, cell), rect) in diagram.blocks.iter().zip(cells).zip(&mut drawing.blocks) {
        let Some(Cell { column, row }) = *cell else { continue };
        let corner = Point::new(xs[column as usize] - block.size.width / 2, ys[row as usize] - block.size.height / 2);
        *rect = Rect::at(corner, block.size);
        areas.push(*rect);
        if let Some(frame) = block.frame.map(|frame| &mut contents[frame as usize]) {
            *frame = Some(frame.map_or(*rect, |others| others.union(*rect)));
        }
    }
    for (index, inner) in contents.into_iter().enumerate() {
        let (Some(inner), frame) = (inner, diagram.frames[index]) else { continue };
        let lacking = (frame.title.width + frame.badge.width - inner.width) / 2;
        let rect = inner.grown(lacking.max(FRAME_PADDING), 0);
        // An edge that comes down the middle passes the title.
        let rect = rect.union(Rect { x: rect.centre().x - frame.title.width - 4, width: 0, ..rect });
        let height = frame.title.height + rect.height + FRAME_PADDING;
        drawing.frames[index] = Rect { y: rect.y - frame.title.height, height, ..rect };
        drawing.titles[index] = drawing.frames[index].corner();
        areas.push(drawing.frames[index]);
    }
    // An edge mostly keeps between its ends.
    for net in diagram.nets.iter().filter(|net| cells[net.source as usize].is_some()) {
        let ends = net.targets.iter().chain([&net.source]).map(|&block| drawing.blocks[block as usize]);
        areas.extend(ends.reduce(Rect::union));
    }
    Setting { drawing, areas, cost: 0.0 }
}

/// The middle of each track, given the room before it, its own size and the room after it.
fn centres(tracks: impl Iterator<Item = (i32, i32, i32)>) -> Vec<i32> {
    let centre = |at: &mut i32, (before, size, after)| {
        let centre = *at + before + size / 2;
        *at += if size > 0 { before + size + after } else { 0 };
        Some(centre)
    };
    tracks.scan(0, centre).collect()
}
