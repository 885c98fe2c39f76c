//! Counts crossings.

use super::Order;
use crate::grid::Grid;

/// Up to this length, comparing all pairs is quicker than merging.
const SHORT: usize = 24;

impl Order {
    pub(super) fn recount(&mut self, grid: &Grid) {
        let (mut ends, mut bottoms) = (Vec::new(), Vec::new());
        for rank in 0..grid.ranks {
            ends.clear();
            let links = &grid.links()[grid.channel(rank)];
            ends.extend(links.iter().map(|link| (self.top_key(link), self.bottom_key(link))));
            if ends.len() <= SHORT {
                let crosses = |a: (u64, u64), b: (u64, u64)| (a.0 < b.0) & (a.1 > b.1) | (a.0 > b.0) & (a.1 < b.1);
                let earlier = |i: usize| ends[..i].iter().filter(|&&other| crosses(other, ends[i])).count() as u64;
                self.crossings[rank as usize] = (1..ends.len()).map(earlier).sum();
                continue;
            }
            ends.sort_unstable();
            bottoms.clear();
            bottoms.extend(ends.iter().map(|end| end.1));
            self.crossings[rank as usize] = inversions(&mut bottoms);
        }
    }
}

/// Counts the pairs that are out of order, and may reorder the keys.
pub fn inversions(keys: &mut [u64]) -> u64 {
    if keys.len() <= SHORT {
        return (1..keys.len()).map(|i| keys[..i].iter().filter(|&&earlier| earlier > keys[i]).count() as u64).sum();
    }
    let (left, right) = keys.split_at_mut(keys.len() / 2);
    let within = inversions(left) + inversions(right);
    left.sort_unstable();
    within + right.iter().map(|&key| (left.len() - left.partition_point(|&other| other <= key)) as u64).sum::<u64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_are_counted_like_short_ones() {
        let mut keys: Vec<u64> = (0..300).map(|i| i * 37 % 101).collect();
        let pairs = (0..300).flat_map(|i| (0..i).map(move |j| (j, i))).filter(|&(j, i)| keys[j] > keys[i]).count();
        assert_eq!(inversions(&mut keys), pairs as u64);
    }
}
