//! Stacks the horizontal runs of one channel, so that they cross least and never overlap.

/// Runs closer than this look like one line.
const NEAR: i32 = 5;
/// Two runs on one level stay this far apart.
const APART: i32 = 10;
/// With more runs than this, tracks would be a wall; the edges fan out as slanted lines instead.
const MOST_TRACKS: usize = 300;
/// The cost of two nets running along one another, against 1 for a crossing.
const OVERLAP: i64 = 1 << 24;

/// One net within a channel: it comes down at `top` and goes on down at each of `bottoms`.
pub struct Bus {
    top: i32,
    bottoms: Vec<i32>,
    left: i32,
    right: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Track {
    /// The net runs straight through.
    None,
    Level(i32),
    /// No level would keep the net off another's line, as when two nets swap places.
    Slanted,
}

impl Bus {
    pub fn new(top: i32, bottoms: impl Iterator<Item = i32>) -> Self {
        let mut bottoms: Vec<_> = bottoms.collect();
        bottoms.sort_unstable();
        let left = bottoms.first().map_or(top, |&first| first.min(top));
        let right = bottoms.last().map_or(top, |&last| last.max(top));
        Self { top, bottoms, left, right }
    }

    fn meets(&self, other: &Self) -> bool {
        self.left < other.right + APART && other.left < self.right + APART
    }

    fn bottoms_within(&self, left: i32, right: i32) -> i64 {
        (self.bottoms.partition_point(|&x| x <= right) - self.bottoms.partition_point(|&x| x < left)) as i64
    }

    fn cost_above(&self, lower: &Self) -> i64 {
        self.bottoms_within(lower.left, lower.right)
            + i64::from((self.left..=self.right).contains(&lower.top))
            + OVERLAP * self.bottoms_within(lower.top - NEAR + 1, lower.top + NEAR - 1)
    }
}

pub fn assign(buses: &[Bus]) -> Vec<Track> {
    let mut tracks = vec![Track::None; buses.len()];
    let mut waiting: Vec<usize> = (0..buses.len()).filter(|&bus| buses[bus].left < buses[bus].right).collect();
    if waiting.len() > MOST_TRACKS {
        waiting.iter().for_each(|&bus| tracks[bus] = Track::Slanted);
        return tracks;
    }
    // What it would lose to put one bus above another rather than below it.
    let regret = |upper: usize, lower: usize| {
        let (upper, lower) = (&buses[upper], &buses[lower]);
        if std::ptr::eq(upper, lower) || !upper.meets(lower) {
            return 0;
        }
        let cost = upper.cost_above(lower);
        if cost >= OVERLAP { OVERLAP } else { (cost - lower.cost_above(upper)).max(0) }
    };
    let mut regrets = vec![0; buses.len()];
    waiting.iter().for_each(|&bus| regrets[bus] = waiting.iter().map(|&other| regret(bus, other)).sum());
    let mut levels = vec![0; buses.len()];
    while let Some(place) = (0..waiting.len()).min_by_key(|&place| regrets[waiting[place]]) {
        let bus = waiting.remove(place);
        tracks[bus] = if regrets[bus] >= OVERLAP { Track::Slanted } else { Track::Level(levels[bus]) };
        for &other in &waiting {
            regrets[other] -= regret(other, bus);
            if buses[bus].meets(&buses[other]) {
                levels[other] = levels[other].max(levels[bus] + 1);
            }
        }
    }
    tracks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tracks(edges: &[(i32, i32)]) -> Vec<Track> {
        assign(&edges.iter().map(|&(top, bottom)| Bus::new(top, [bottom].into_iter())).collect::<Vec<_>>())
    }

    #[test]
    fn parallel_runs_nest_without_crossing() {
        assert_eq!(tracks(&[(0, 100), (20, 120)]), [Track::Level(1), Track::Level(0)]);
        assert_eq!(tracks(&[(100, 0), (120, 20)]), [Track::Level(0), Track::Level(1)]);
    }

    #[test]
    fn distant_runs_share_a_level_and_straight_ones_need_none() {
        assert_eq!(tracks(&[(0, 20), (50, 50), (80, 100)]), [Track::Level(0), Track::None, Track::Level(0)]);
    }

    #[test]
    fn a_swap_slants_one_net() {
        assert_eq!(tracks(&[(0, 40), (40, 0)]), [Track::Slanted, Track::Level(1)]);
    }
}
