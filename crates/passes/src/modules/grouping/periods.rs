//! Finding the stretches of a sequence that repeat.

use std::{hash::BuildHasher, ops::Range};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// A period is guessed from the distance between equal windows of these widths.
const WINDOWS: [usize; 4] = [1, 4, 32, 256];
/// Comparisons allowed for each token and window, which keeps the search linear.
const EFFORT: usize = 64;

/// A stretch of at least two periods, which cannot be extended. It may end in a partial period.
#[derive(Clone)]
pub struct Run {
    pub range: Range<usize>,
    pub period: usize,
}

pub fn runs(tokens: &[u64]) -> Vec<Run> {
    let mut runs = Vec::new();
    let (mut windows, mut width) = (tokens.to_vec(), 1);
    for wanted in WINDOWS.into_iter().filter(|wanted| wanted * 2 <= tokens.len()) {
        while width < wanted {
            windows = windows.iter().zip(&windows[width..]).map(|pair| FxBuildHasher.hash_one(pair)).collect();
            width *= 2;
        }
        extend_guesses(tokens, &windows, &mut runs);
    }
    runs.sort_by_key(|run| (run.range.start, run.period));
    runs.dedup_by_key(|run| (run.range.start, run.period));
    runs
}

fn extend_guesses(tokens: &[u64], windows: &[u64], runs: &mut Vec<Run>) {
    let mut previous = FxHashMap::default();
    let mut examined = vec![0; tokens.len()];
    let mut effort = EFFORT * tokens.len();
    for (at, window) in windows.iter().enumerate() {
        let guess = previous.insert(window, at).map(|earlier| at - earlier);
        let Some(period) = guess.filter(|&period| examined[period] <= at && period * 2 <= tokens.len()) else {
            continue;
        };
        let repeats = |&index: &usize| tokens[index] == tokens[index - period];
        let start = at - (period..at).rev().take_while(repeats).count();
        let end = at + (at..tokens.len()).take_while(repeats).count();
        examined[period] = end;
        if end - start >= period {
            runs.push(Run { range: start - period..end, period });
        }
        let Some(left) = effort.checked_sub(end - start) else { return };
        effort = left;
    }
}
