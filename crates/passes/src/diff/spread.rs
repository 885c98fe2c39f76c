//! The rules by which a pair of vertices leads to more, from the surest to the boldest.

use super::{
    matching::{Matching, NEW, OLD, Pair, Ties},
    network::{Element, Operand, Vertex, VertexId},
};
use crate::hashing::hash_of;

/// How many operators above a difference are searched for the place where two models agree again.
const LOOKAHEAD: usize = 16;

pub const RULES: [fn(&mut Matching<'_>, Pair); 5] = [equal, similar, beyond_a_gap, duplicates, replaced];

/// Neighbours that are the same in every way, and read nothing that speaks against it.
fn equal(matching: &mut Matching<'_>, pair: Pair) {
    join_sources(matching, pair, |matching, sources| {
        let [old, new] = vertices(matching, sources);
        old.label == new.label && !contradicts(matching, sources)
    });
    join_readers(matching, pair, Ties::Leave, |vertex| vertex.label);
}

/// Neighbours that apply the same operator.
fn similar(matching: &mut Matching<'_>, pair: Pair) {
    join_sources(matching, pair, |matching, sources| {
        let [old, new] = vertices(matching, sources);
        old.kind == new.kind && !reads_other_results(matching, sources)
    });
    join_readers(matching, pair, Ties::Leave, |vertex| vertex.kind);
}

/// The nearest equal operators above some that were inserted, removed or replaced.
fn beyond_a_gap(matching: &mut Matching<'_>, pair: Pair) {
    for sources in matching.operands(pair).filter_map(sources) {
        if !matching.are_free(sources) {
            continue;
        }
        let [olds, news] = [OLD, NEW].map(|side| matching.free_above(side, sources[side], LOOKAHEAD));
        let all = olds.iter().flat_map(|old| news.iter().map(move |new| ([old.0, new.0], old.1, new.1)));
        let equal = all.filter(|&(found, ..)| {
            let [old, new] = vertices(matching, found);
            old.label == new.label && (!contradicts(matching, found) || shares_a_source(matching, found))
        });
        if let Some((found, ..)) = equal.min_by_key(|&(_, old, new)| (old + new, old.abs_diff(new))) {
            matching.join(found);
        }
    }
}

/// Readers that nothing tells apart.
fn duplicates(matching: &mut Matching<'_>, pair: Pair) {
    join_readers(matching, pair, Ties::InOrder, |vertex| vertex.label);
}

/// Different operators in the same place.
fn replaced(matching: &mut Matching<'_>, pair: Pair) {
    join_sources(matching, pair, |matching, sources| {
        let [old, new] = vertices(matching, sources);
        let are_operators = [old, new].iter().all(|vertex| matches!(vertex.element, Element::Node(_)));
        are_operators && old.sources().map(|source| matching.partner(OLD, source)).eq(new.sources().map(Some))
    });
}

fn join_sources(matching: &mut Matching<'_>, pair: Pair, accept: impl Fn(&Matching<'_>, Pair) -> bool) {
    for sources in matching.operands(pair).filter_map(sources) {
        if matching.are_free(sources) && accept(matching, sources) {
            matching.join(sources);
        }
    }
}

/// Joins the readers that have equal keys and read the same results of operators that are all paired.
fn join_readers(matching: &mut Matching<'_>, pair: Pair, ties: Ties, key: impl Fn(&Vertex) -> u64) {
    let readers = [OLD, NEW].map(|side| matching.sides[side].readers[pair[side]].iter().copied());
    let found = matching.by_key(readers, ties, |side, reader: VertexId| {
        // Only its first sources are looked at, since each source of a wide operator leads here.
        let vertex = &matching.sides[side].vertices[reader];
        vertex.operands.iter().take(LOOKAHEAD).try_fold(key(vertex), |all, operand| match *operand {
            Operand::Result(source, slot) => {
                let partner = matching.partner(side, source)?;
                Some(hash_of((all, if side == OLD { source } else { partner }, slot)))
            }
            _ => Some(all),
        })
    });
    found.into_iter().for_each(|pair| matching.join(pair));
}

/// Whether two vertices read other results, or operators that are paired but not with each other.
fn contradicts(matching: &Matching<'_>, pair: Pair) -> bool {
    let mut sources = matching.operands(pair).take(LOOKAHEAD).filter_map(sources);
    sources.any(|sources| !matching.are_free(sources) && matching.partner(OLD, sources[OLD]) != Some(sources[NEW]))
        || reads_other_results(matching, pair)
}

/// Whether they read different results of what is, or may yet be, one operator, as two gates do of a split.
fn reads_other_results(matching: &Matching<'_>, pair: Pair) -> bool {
    matching.operands(pair).take(LOOKAHEAD).any(|operands| match operands {
        [Operand::Result(old, a), Operand::Result(new, b)] if a != b => {
            let [was, now] = vertices(matching, [old, new]);
            matching.partner(OLD, old) == Some(new) || matching.are_free([old, new]) && was.kind == now.kind
        }
        _ => false,
    })
}

fn shares_a_source(matching: &Matching<'_>, pair: Pair) -> bool {
    let mut sources = matching.operands(pair).take(LOOKAHEAD).filter_map(sources);
    sources.any(|sources| matching.partner(OLD, sources[OLD]) == Some(sources[NEW]))
        && !reads_other_results(matching, pair)
}

fn sources([old, new]: [Operand; 2]) -> Option<Pair> {
    Some([old.source()?, new.source()?])
}

fn vertices<'a>(matching: &Matching<'a>, pair: Pair) -> [&'a Vertex; 2] {
    [OLD, NEW].map(|side| &matching.sides[side].vertices[pair[side]])
}
