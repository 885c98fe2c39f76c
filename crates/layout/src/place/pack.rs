//! Finds an `x` for each rigid column of cells.

use super::Extent;
use crate::{
    grid::Grid,
    lists::{Lists, topological_order},
    order::Order,
};

const BOX_GAP: i32 = 22;
const TRUNK_BESIDE_BOX: i32 = 18;
const TRUNK_GAP: i32 = 11;
/// Text needs less air than a box does.
const AFTER_LABEL: i32 = 9;
const EASING_PASSES: usize = 6;

/// Another column, and a distance from this one.
type Relation = (u32, i32);

pub fn columns(
    grid: &Grid,
    order: &Order,
    straight: &[bool],
    extents: &[Extent],
    offsets: &[(i32, i32)],
    anchor: Option<u32>,
) -> Vec<i32> {
    // Each cell's column, and its place within it.
    let mut members: Vec<Relation> = Vec::with_capacity(extents.len());
    let mut count = 0;
    for cell in 0..extents.len() as u32 {
        members.push(match grid.above(cell).iter().find(|&&link| straight[link as usize]) {
            Some(&link) => {
                let (column, shift) = members[grid.links()[link as usize].top as usize];
                (column, shift + offsets[link as usize].0 - offsets[link as usize].1)
            }
            None => {
                count += 1;
                (count as u32 - 1, 0)
            }
        });
    }

    let mut gaps: Vec<(u32, Relation)> = Vec::new();
    let mut latest = vec![usize::MAX; count];
    for pair in (0..grid.ranks).flat_map(|rank| order.rank(grid, rank).windows(2)) {
        let ((left, left_shift), (right, right_shift)) = (members[pair[0] as usize], members[pair[1] as usize]);
        let gap = left_shift + distance(extents[pair[0] as usize], extents[pair[1] as usize]) - right_shift;
        // Two columns stay neighbours for many ranks, and only their widest gap matters.
        match gaps.get_mut(latest[left as usize]) {
            Some((_, (known, widest))) if *known == right => *widest = gap.max(*widest),
            _ => {
                latest[left as usize] = gaps.len();
                gaps.push((left, (right, gap)));
            }
        }
    }
    let pulls = (grid.links().iter().zip(offsets).zip(straight)).filter(|(_, straight)| !**straight).flat_map(
        |((link, offsets), _)| {
            let ((top, top_shift), (bottom, bottom_shift)) =
                (members[link.top as usize], members[link.bottom as usize]);
            let apart = top_shift + offsets.0 - bottom_shift - offsets.1;
            [(bottom, (top, apart)), (top, (bottom, -apart))].into_iter().filter(move |_| top != bottom)
        },
    );
    let columns = Columns {
        right: Lists::new(count, gaps.iter().copied()),
        left: Lists::new(count, gaps.iter().map(|&(left, (right, gap))| (right, (left, gap)))),
        pulls: Lists::new(count, pulls),
    };

    let sequence = topological_order(count, &columns.right, |relation| relation.0);
    let mut x = columns.pack(&sequence, anchor.map(|cell| members[cell as usize].0));
    columns.ease(&sequence, &mut x);
    members.iter().map(|&(column, shift)| x[column as usize] + shift).collect()
}

/// The least distance between the `x` of two neighbouring cells.
fn distance(left: Extent, right: Extent) -> i32 {
    let gap = match (left.is_solid(), right.is_solid()) {
        (true, true) => BOX_GAP,
        (false, false) => TRUNK_GAP,
        _ => TRUNK_BESIDE_BOX,
    };
    (left.right + gap).max(left.reach + AFTER_LABEL) + right.left
}

struct Columns {
    left: Lists<Relation>,
    right: Lists<Relation>,
    /// Where each bent link would have the column be, for it to be straight.
    pulls: Lists<Relation>,
}

impl Columns {
    /// Packs what lies right of the anchor against it, and everything else against that.
    fn pack(&self, sequence: &[u32], anchor: Option<u32>) -> Vec<i32> {
        let mut x: Vec<Option<i32>> = vec![None; sequence.len()];
        for &column in sequence {
            let least = self.left[column].iter().filter_map(|&(left, gap)| Some(x[left as usize]? + gap)).max();
            x[column as usize] = least.or((anchor == Some(column)).then_some(0));
        }
        for &column in sequence.iter().rev() {
            let most = self.right[column].iter().filter_map(|&(right, gap)| Some(x[right as usize]? - gap)).min();
            x[column as usize].get_or_insert(most.unwrap_or(0));
        }
        x.into_iter().flatten().collect()
    }

    /// Moves each column as near to the median of its pulls as its neighbours allow.
    fn ease(&self, sequence: &[u32], x: &mut [i32]) {
        let mut wishes = Vec::new();
        for pass in 0..EASING_PASSES {
            for step in 0..sequence.len() {
                let column = sequence[if pass % 2 == 0 { step } else { sequence.len() - 1 - step }];
                wishes.clear();
                wishes.extend(self.pulls[column].iter().map(|&(other, apart)| x[other as usize] + apart));
                if wishes.is_empty() {
                    continue;
                }
                wishes.sort_unstable();
                let wish = x[column as usize].clamp(wishes[(wishes.len() - 1) / 2], wishes[wishes.len() / 2]);
                let least = self.left[column].iter().map(|&(left, gap)| x[left as usize] + gap).fold(wish, i32::max);
                x[column as usize] =
                    self.right[column].iter().map(|&(right, gap)| x[right as usize] - gap).fold(least, i32::min);
            }
        }
    }
}
