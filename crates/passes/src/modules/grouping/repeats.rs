//! Folding equal siblings into repeats.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use rustc_hash::FxHashMap;

use super::{
    periods::{self, Run},
    pieces::{PieceId, Pieces},
    siblings::{Link, Siblings},
    stages, synthetic,
};
use crate::{
    hashing::hash_of,
    modules::{GroupKind, Repeat, names},
};

/// Fewer nameless branches than this are more likely queries, keys and values than experts.
const NAMELESS_BRANCHES: usize = 4;
/// A repeat that no names suggest must spare this many boxes, or twice as many if it has no weights.
const SPARED: u64 = 4;
/// Smaller modules that share a value are projections of it, not layers under one mask.
const SMALLEST_BLOCK: u32 = 3;

/// Folds equal members of a module list that do not depend on each other, such as experts.
pub fn fold_module_lists(pieces: &mut Pieces, siblings: Siblings) -> Siblings {
    let name = |sibling: usize| pieces.module_name(siblings.pieces[sibling]);
    let mut lists: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (sibling, level) in siblings.levels(|sibling| name(sibling).is_some()).into_iter().enumerate() {
        if let Some(name) = name(sibling) {
            let key = (level, names::stem(name).unwrap_or(name), pieces.all[siblings.pieces[sibling]].hash);
            lists.entry(key).or_default().push(sibling);
        }
    }
    // `w1` and `w3` are two things; `experts.0` and `experts.1` are two of a kind.
    let is_list = |stem: &str, members: &[usize]| members.len() > if stem.ends_with('.') { 1 } else { 2 };
    let sets = lists.into_iter().filter(|((_, stem, _), members)| is_list(stem, members)).map(|(_, members)| members);
    let sets = sets.collect();
    siblings.gather(pieces, sets, |pieces, mut members| {
        members.sort_by_key(|&member| pieces.module_name(member).and_then(names::numbered));
        pieces.add_group(GroupKind::Repeat(Repeat::Parallel), None, members)
    })
}

/// Folds stretches in which one sibling, or one sequence of siblings, comes again and again.
pub fn fold_runs(pieces: &mut Pieces, siblings: Siblings) -> Siblings {
    let tokens = tokens(pieces, &siblings);
    let mut runs = periods::runs(&tokens);
    if runs.is_empty() {
        return siblings;
    }
    let finder = Finder::new(pieces, &siblings);
    runs.sort_by_key(|run| (Reverse(finder.spared(run)), run.period));
    let mut taken = BTreeMap::new();
    for run in runs {
        for range in free_ranges(&taken, run.range) {
            let found = finder.repeats_in(&Run { range, period: run.period });
            taken.extend(found.into_iter().map(|(range, kind)| (range.start, (range, (run.period, kind)))));
        }
    }
    siblings.replace(pieces, taken.into_values().collect(), |pieces, members, (period, kind)| {
        let instances = members.chunks(period).map(|instance| as_instance(pieces, instance)).collect();
        pieces.add_group(GroupKind::Repeat(kind), None, instances)
    })
}

/// What each sibling is. Equal modules differ if they read different shared values, such as a local and a global mask.
fn tokens(pieces: &Pieces, siblings: &Siblings) -> Vec<u64> {
    let hash = |sibling: usize| pieces.all[siblings.pieces[sibling]].hash;
    let reads = |sibling: usize| {
        let piece = siblings.pieces[sibling];
        let is_block = pieces.all[piece].size >= SMALLEST_BLOCK && pieces.module_name(piece).is_some();
        siblings.links(sibling).iter().filter(move |_| is_block).map(move |link| (hash(sibling), link.value))
    };
    let mut readers = FxHashMap::default();
    (0..siblings.len()).flat_map(reads).for_each(|read| *readers.entry(read).or_insert(0) += 1);
    let token = |sibling| {
        reads(sibling).filter(|read| readers[read] > 1).fold(hash(sibling), |token, read| hash_of((token, read)))
    };
    (0..siblings.len()).map(token).collect()
}

fn as_instance(pieces: &mut Pieces, members: &[PieceId]) -> PieceId {
    match *members {
        [group] if pieces.draft(group).is_some() => group,
        _ => synthetic(pieces, members.to_vec()),
    }
}

/// The stretches of `range` that no taken range covers.
fn free_ranges<T>(taken: &BTreeMap<usize, (Range<usize>, T)>, range: Range<usize>) -> Vec<Range<usize>> {
    let mut start = taken.range(..range.start).next_back().map_or(0, |(_, (before, _))| before.end).max(range.start);
    let mut free = Vec::new();
    for (inside, _) in taken.range(range.clone()).map(|(_, entry)| entry) {
        free.push(start..inside.start);
        start = inside.end;
    }
    free.push(start..range.end);
    free
}

struct Finder<'a> {
    pieces: &'a Pieces<'a>,
    siblings: &'a Siblings,
    /// How many nodes come before each sibling.
    sizes: Vec<u64>,
}

impl<'a> Finder<'a> {
    fn new(pieces: &'a Pieces<'a>, siblings: &'a Siblings) -> Self {
        let mut sizes = vec![0];
        for (sibling, &piece) in siblings.pieces.iter().enumerate() {
            sizes.push(sizes[sibling] + u64::from(pieces.all[piece].size));
        }
        Self { pieces, siblings, sizes }
    }

    /// How many nodes need no box once a run is folded.
    fn spared(&self, run: &Run) -> u64 {
        let one = self.sizes[run.range.start + run.period] - self.sizes[run.range.start];
        one * (run.range.len() / run.period - 1) as u64
    }

    /// The stretches of a run whose instances are wired alike, inside and to each other.
    fn repeats_in(&self, run: &Run) -> Vec<(Range<usize>, Repeat)> {
        let (period, mut found) = (run.period, Vec::new());
        if run.range.len() < period * 2 {
            return found;
        }
        let starts = (run.range.start + self.phase(run)..=run.range.end - period).step_by(period);
        let instances: Vec<_> = starts.map(|at| (at, self.siblings.signature(self.pieces, at..at + period))).collect();
        let joints: Vec<_> = instances
            .array_windows()
            .map(|[(at, (hash, inputs)), (_, (next_hash, next_inputs))]| {
                (*at, (hash == next_hash).then(|| joint(*at..at + period, inputs, next_inputs)))
            })
            .collect();
        let mut done = 0;
        for alike in joints.chunk_by(|a, b| a.1 == b.1) {
            let Some((_, kind)) = alike[0].1 else { continue };
            let range = alike[0].0.max(done)..alike[alike.len() - 1].0 + period * 2;
            if self.is_worthwhile(&Run { range: range.clone(), period }, kind) {
                done = range.end;
                found.push((range, kind));
            }
        }
        found
    }

    /// Where instances start: where the fewest values cross, and of those places at the start of the longest skip.
    fn phase(&self, run: &Run) -> usize {
        let (start, period) = (run.range.start, run.period);
        // Between whole blocks one place is as good as another, and the author's pattern starts with the first.
        if self.siblings.pieces[start..start + period].iter().all(|&it| stages::blocks(self.pieces, it).is_some()) {
            return 0;
        }
        let mut reach = vec![0; period];
        for sibling in start + period..start + period * 2 {
            for from in self.siblings.producers(sibling).filter(|&from| from + period >= sibling) {
                let own = &mut reach[(from - start) % period];
                *own = (sibling - from).max(*own);
            }
        }
        let mut changes = vec![0i64; period * 2 + 1];
        for (from, length) in reach.iter().enumerate() {
            changes[from + 1] += 1;
            changes[from + 1 + length] -= 1;
        }
        (1..changes.len()).for_each(|at| changes[at] += changes[at - 1]);
        let width = |phase: usize| changes[phase] + changes[phase + period];
        // A clean boundary is worth the loss of one instance in many.
        let phases = if run.range.len() / period > 3 { period } else { run.range.len() % period + 1 };
        let loses_one = |phase: usize| phase > run.range.len() % period;
        let best = (0..phases).min_by_key(|&it| (width(it), loses_one(it), Reverse(reach[(it + period - 1) % period])));
        best.unwrap_or(0)
    }

    fn is_worthwhile(&self, run: &Run, kind: Repeat) -> bool {
        let count = run.range.len() / run.period;
        if count < 2 || (kind == Repeat::Parallel && (count < NAMELESS_BRANCHES || !self.is_independent(run))) {
            return false;
        }
        if kind == Repeat::Sequential && !self.hands_on_what_it_takes(run) {
            return false;
        }
        let first = &self.siblings.pieces[run.range.start..][..run.period];
        let is_module = run.period == 1 && self.pieces.author_name(first[0]).is_some();
        let has_weights = first.iter().any(|&piece| self.pieces.all[piece].contents.has_weights);
        self.spared(run) >= if is_module { 2 } else { SPARED << u32::from(!has_weights) }
    }

    /// Whether a path leads through an instance, from the one before to the next. The end of one branch and the start
    /// of another, as of queries and keys, are no link of a chain.
    fn hands_on_what_it_takes(&self, run: &Run) -> bool {
        let (first, second) = (run.range.start, run.range.start + run.period);
        let (mut is_reached, mut hands_on) = (vec![false; run.period], vec![false; run.period]);
        for sibling in second..second + run.period {
            for from in self.siblings.producers(sibling).filter(|&from| from >= first) {
                match from.checked_sub(second) {
                    Some(place) => is_reached[sibling - second] |= is_reached[place],
                    None => (is_reached[sibling - second], hands_on[from - first]) = (true, true),
                }
            }
        }
        is_reached.iter().zip(hands_on).any(|(&is_reached, hands_on)| is_reached && hands_on)
    }

    fn is_independent(&self, run: &Run) -> bool {
        let instance = |sibling: usize| sibling.checked_sub(run.range.start).map(|offset| offset / run.period);
        run.range
            .clone()
            .all(|to| self.siblings.producers(to).all(|from| instance(from).is_none_or(|it| Some(it) == instance(to))))
    }
}

/// How an instance hangs on the one before: each input is that one's result, or the same as its input, or new.
fn joint(before: Range<usize>, inputs: &[Link], next_inputs: &[Link]) -> (u64, Repeat) {
    let carried = |link: &Link| link.from.and_then(|from| from.within(&before));
    let pairs = inputs.iter().zip(next_inputs);
    let hash = pairs.fold(0, |hash, (own, next)| hash_of((hash, carried(next), own.value == next.value)));
    let is_chained = next_inputs.iter().any(|link| carried(link).is_some());
    (hash, if is_chained { Repeat::Sequential } else { Repeat::Parallel })
}
