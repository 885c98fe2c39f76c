//! The room that a level takes, with its frame's padding and title.

use crate::{
    Size,
    grid::Grid,
    level::{Border, Level},
    place::Placement,
};

const PADDING: i32 = 14;

/// A frame grows by up to this much to keep its title in the corner.
const WORTH_GROWING: i32 = 36;

pub struct Bounds {
    /// The `x` of the left side.
    pub origin: i32,
    /// The width, and the least height.
    pub size: Size,
    /// From the left side to the title.
    pub title: i32,
}

pub fn horizontal(level: &Level, grid: &Grid, placement: &Placement) -> Bounds {
    let cells = || placement.x.iter().zip(&placement.extents);
    let mut left = cells().map(|(x, extent)| x - extent.left).min().unwrap_or(0);
    let mut right = cells().map(|(x, extent)| x + extent.reach).max().unwrap_or(0);
    let Some(Border { title, badge, sideways, .. }) = level.border else {
        return Bounds { origin: left, size: Size::new(right - left, 0), title: 0 };
    };
    right += PADDING;
    if sideways {
        left -= PADDING.max(title.width).max(badge.width);
        return Bounds { origin: left, size: Size::new(right - left, title.height + badge.height), title: 0 };
    }
    left -= PADDING;
    let mut entries = placement.x[grid.rank(0)].to_vec();
    entries.sort_unstable();
    if let (Some(&first), Some(&last)) = (entries.first(), entries.last()) {
        right = right.max(last + badge.width);
        let gap = entries.windows(2).find(|pair| pair[1] - pair[0] >= title.width);
        if let Some(gap) = gap.filter(|_| first - left + WORTH_GROWING < title.width) {
            return Bounds { origin: left, size: Size::new(right - left, 0), title: gap[0] - left };
        }
        left = left.min(first - title.width);
    }
    let missing = (title.width + badge.width - (right - left)).max(0);
    Bounds { origin: left - missing / 2, size: Size::new(right - left + missing, 0), title: 0 }
}

/// The height that the frame itself takes above its contents.
pub fn head_room(level: &Level) -> i32 {
    match &level.border {
        None => 0,
        Some(border) if border.sideways => PADDING,
        Some(border) => PADDING.max(border.title.height).max(border.badge.height),
    }
}
