//! The room that a level takes, with its frame's padding and title.

use crate::{
    Size,
    grid::Grid,
    level::{Border, Level},
    place::Placement,
};

const PADDING: i32 = 14;

/// The `x` of the left side, the width, and the least height.
pub fn horizontal(level: &Level, grid: &Grid, placement: &Placement) -> (i32, Size) {
    let cells = || placement.x.iter().zip(&placement.extents);
    let mut left = cells().map(|(x, extent)| x - extent.left).min().unwrap_or(0);
    let mut right = cells().map(|(x, extent)| x + extent.reach).max().unwrap_or(0);
    let Some(Border { title, badge, sideways, .. }) = level.border else {
        return (left, Size::new(right - left, 0));
    };
    right += PADDING;
    if sideways {
        left -= PADDING.max(title.width).max(badge.width);
        return (left, Size::new(right - left, title.height + badge.height));
    }
    left -= PADDING;
    let entries = &placement.x[grid.rank(0)];
    if let (Some(first), Some(last)) = (entries.first(), entries.last()) {
        let (first, last) = entries.iter().fold((*first, *last), |(low, high), &x| (low.min(x), high.max(x)));
        left = left.min(first - title.width);
        right = right.max(last + badge.width);
    }
    let missing = (title.width + badge.width - (right - left)).max(0);
    (left - missing / 2, Size::new(right - left + missing, 0))
}

/// The height that the frame itself takes above its contents.
pub fn head_room(level: &Level) -> i32 {
    match &level.border {
        None => 0,
        Some(border) if border.sideways => PADDING,
        Some(border) => PADDING.max(border.title.height).max(border.badge.height),
    }
}
