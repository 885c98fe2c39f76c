//! Sums over operators, some of which may be unknown.

use std::hash::Hash;

use opscope_ir::Dim;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Costs;

/// A formula over more data-dependent lengths than this helps nobody, so those terms are left out.
const READABLE_SYMBOLS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Total {
    /// The sum of the parts that are counted.
    pub known: Dim,
    /// How many parts are left out, because they are unknown or depend on many lengths that a run decides.
    pub left_out: usize,
}

impl Total {
    /// The total, if it is whole and a number.
    pub fn exact(&self) -> Option<i64> {
        self.known.fixed().filter(|_| self.left_out == 0)
    }
}

impl Costs {
    pub(super) fn total(&self, parts: impl Iterator<Item = Dim>) -> Total {
        self.weighted_total(&tally(parts.filter(|part| *part != Dim::ZERO)))
    }

    /// Sums parts that each occur so many times.
    pub(super) fn weighted_total(&self, parts: &[(Dim, usize)]) -> Total {
        let from_data = |name: &str| !self.nominal.get(name).is_some_and(|&(_, is_input)| is_input);
        let symbols = parts.iter().flat_map(|(part, _)| part.symbols());
        let is_readable = symbols.filter(|name| from_data(name)).collect::<FxHashSet<_>>().len() <= READABLE_SYMBOLS;
        let mut total = Total { known: Dim::ZERO, left_out: 0 };
        for (part, count) in parts {
            let counts = is_readable || !part.mentions(&mut |name| from_data(name));
            match counts.then(|| part * *count as i64 + &total.known).filter(Dim::is_known) {
                Some(sum) => total.known = sum,
                None => total.left_out += count,
            }
        }
        total
    }
}

/// The distinct items in order of first occurrence, each with its count.
pub(super) fn tally<T: Clone + Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let (mut counts, mut positions) = (Vec::new(), FxHashMap::default());
    for item in items {
        let position = *positions.entry(item).or_insert_with_key(|item| {
            counts.push((item.clone(), 0));
            counts.len() - 1
        });
        counts[position].1 += 1;
    }
    counts
}
