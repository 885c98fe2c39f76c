//! Finding the prefixes that alone tell two checkpoints' names apart.

use std::{cmp::Reverse, collections::BTreeMap};

use rustc_hash::FxHashSet;

/// As in `state_dict._orig_mod.module.`
const DEPTH: usize = 3;
/// A training checkpoint may hold an optimizer's state and an average beside the weights.
const CANDIDATES: usize = 12;

/// The old and the new prefix behind which the most names agree, if those are most of one file's.
pub fn differing<'a>(names: &[Vec<&'a str>; 2]) -> Option<[&'a str; 2]> {
    let [olds, news] = names.each_ref().map(|names| candidates(names));
    let pairs = olds.iter().flat_map(|old| news.iter().map(move |new| (old, new)));
    let scored = pairs.filter_map(|((was, old), (now, new))| {
        let shared = old.intersection(new).count();
        (2 * shared > names[0].len().min(names[1].len())).then_some((
            Reverse(shared),
            was.len() + now.len(),
            [*was, *now],
        ))
    });
    scored.min().map(|(.., prefixes)| prefixes).filter(|prefixes| !prefixes.iter().any(|prefix| is_layer(prefix)))
}

/// No prefix and the most common ones, each with what follows it.
fn candidates<'a>(names: &[&'a str]) -> Vec<(&'a str, FxHashSet<&'a str>)> {
    let mut rests = BTreeMap::<_, FxHashSet<_>>::new();
    for name in names {
        for end in std::iter::once(0).chain(name.match_indices('.').take(DEPTH).map(|(dot, _)| dot + 1)) {
            rests.entry(&name[..end]).or_default().insert(&name[end..]);
        }
    }
    let mut candidates: Vec<_> = rests.into_iter().collect();
    candidates.sort_by_key(|(_, rests)| Reverse(rests.len()));
    candidates.truncate(CANDIDATES);
    candidates
}

/// A number is a place in a list of layers, never a wrapper.
fn is_layer(prefix: &str) -> bool {
    prefix.split('.').any(|step| step.parse::<u64>().is_ok())
}
