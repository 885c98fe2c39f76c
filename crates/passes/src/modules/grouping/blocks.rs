//! Bundling siblings by structure, so that no group has very many children.

use std::{collections::BTreeMap, ops::Range};

use opscope_ir::{Category, NodeId, ValueId};
use petgraph::unionfind::UnionFind;

use super::{
    pieces::{Piece, PieceId, Pieces},
    section,
    siblings::Siblings,
    synthetic,
};
use crate::{modules::names, patterns::Part};

/// No group keeps more children than this, apart from a repeat.
const WIDEST: usize = 32;
/// A longer chain would fill a page before any link of it is opened.
const LONGEST_CHAIN: usize = 16;
/// How many sections a group that is too wide is cut into, at most.
const SECTIONS: usize = 8;
/// A group with no more children than this is easy enough to read.
const PLAIN: usize = 8;
/// Fewer loose operators than this are not worth a block.
const LOOSE: usize = 4;
/// A value with this many readers, far apart, is a mask or the like, and does not tie blocks together.
const BROADCAST_READERS: usize = 5;

pub fn bundle(pieces: &mut Pieces, mut siblings: Siblings) -> Siblings {
    // Where the author has made modules, they come first.
    let is_named = |&piece: &PieceId| pieces.draft(piece).is_some_and(|draft| draft.is_named);
    if siblings.pieces.iter().any(is_named) {
        siblings = bundle_loose(pieces, siblings);
        let longest = siblings.len() / 2;
        if siblings.len() > PLAIN * 2 {
            siblings = bundle_regions(pieces, siblings, longest);
        }
        if siblings.len() > PLAIN * 2 { bundle_lists(pieces, siblings) } else { siblings }
    } else {
        if siblings.len() > PLAIN {
            let longest = (siblings.len() * 9 / 10).min(siblings.len() - 3);
            siblings = bundle_regions(pieces, siblings, longest);
        }
        bundle_loose(pieces, siblings)
    }
}

/// Makes a block of each short module list whose members differ, and so are no repeat.
fn bundle_lists(pieces: &mut Pieces, siblings: Siblings) -> Siblings {
    let list = |&piece: &PieceId| pieces.module_name(piece).and_then(names::stem).filter(|stem| stem.ends_with('.'));
    let (mut lists, mut start) = (Vec::new(), 0);
    for members in siblings.pieces.chunk_by(|a, b| list(a).is_some() && list(a) == list(b)) {
        if (3..=siblings.len() / 3).contains(&members.len()) {
            lists.push((start..start + members.len(), ()));
        }
        start += members.len();
    }
    siblings.replace(pieces, lists, |pieces, members, ()| section(pieces, members.to_vec()))
}

/// Makes a block of each region with one way in and one way out, such as a residual block.
fn bundle_regions(pieces: &mut Pieces, siblings: Siblings, longest: usize) -> Siblings {
    let bypasses = bypasses(&siblings);
    let cuts: Vec<_> = (0..=siblings.len()).filter(|&at| bypasses[at] == 0).collect();
    let is_block = |range: &Range<usize>| {
        let members = || siblings.pieces[range.clone()].iter().map(|&piece| &pieces.all[piece].contents);
        // A stack of layers is the heart of a figure, and is not to be buried.
        let buries_stack =
            siblings.len() <= WIDEST && members().any(|contents| contents.has_stack || contents.has_stage);
        (3..=longest).contains(&range.len()) && members().any(|contents| contents.has_weights) && !buries_stack
    };
    let regions = cuts.array_windows().map(|&[start, end]| start..end).filter(is_block);
    // The activation after a residual block's sum is part of it.
    let activates = |at: usize| {
        cuts.binary_search(&(at + 1)).is_ok()
            && pieces.is_sum(siblings.pieces[at - 1])
            && matches!(pieces.all[siblings.pieces[at]].part.as_deref(), Some(Part::Activation { .. }))
    };
    let regions = regions.map(|range| (range.start..range.end + usize::from(activates(range.end)), ())).collect();
    siblings.replace(pieces, regions, |pieces, members, ()| synthetic(pieces, members.to_vec()))
}

/// For each place between siblings, how many values cross it besides those of the sibling just before it.
fn bypasses(siblings: &Siblings) -> Vec<i64> {
    let mut lives: BTreeMap<ValueId, (usize, usize, usize)> = BTreeMap::new();
    for sibling in 0..siblings.len() {
        for link in siblings.links(sibling) {
            let first = link.from.map_or(sibling, |from| from.sibling + 1);
            let (_, last, readers) = lives.entry(link.value).or_insert((first, sibling, 0));
            (*last, *readers) = (sibling, *readers + 1);
        }
    }
    let mut counts = vec![0; siblings.len() + 1];
    for (first, last, readers) in lives.into_values() {
        if readers < BROADCAST_READERS || (last - first) * 2 < siblings.len() {
            counts[first + 1] += 1;
            counts[last + 1] -= 1;
        }
    }
    (1..counts.len()).for_each(|at| counts[at] += counts[at - 1]);
    counts
}

/// Makes a block of each connected cluster of operators that lies between layers, such as the core of attention.
fn bundle_loose(pieces: &mut Pieces, siblings: Siblings) -> Siblings {
    if siblings.len() <= LOOSE {
        return siblings;
    }
    let anchors = anchors(pieces, &siblings);
    // Every path through an anchor climbs a level, so clusters within one level cannot make a cycle.
    let levels = siblings.levels(|sibling| anchors[sibling]);
    let mut clusters = UnionFind::new(siblings.len());
    for to in (0..siblings.len()).filter(|&to| !anchors[to]) {
        for from in siblings.producers(to).filter(|&from| !anchors[from] && levels[from] == levels[to]) {
            clusters.union(from, to);
        }
    }
    let mut labels = clusters.into_labeling();
    let mut sizes = vec![0; labels.len()];
    labels.iter().for_each(|&label| sizes[label] += 1);
    // A stray operator that only one cluster reads joins it.
    for (stray, readers) in siblings.consumers().iter().enumerate().rev() {
        let is_stray = !anchors[stray] && sizes[labels[stray]] < LOOSE;
        let home = readers.first().map(|&next| labels[next]).filter(|&home| is_stray && sizes[home] >= LOOSE);
        if let Some(home) = home.filter(|&home| readers.iter().all(|&next| labels[next] == home)) {
            labels[stray] = home;
        }
    }
    let mut sets = vec![Vec::new(); labels.len()];
    labels.iter().enumerate().for_each(|(sibling, &label)| sets[label].push(sibling));
    sets.retain(|set| (LOOSE..siblings.len()).contains(&set.len()));
    siblings.gather(pieces, sets, synthetic)
}

/// The siblings that deserve to be seen: modules, layers, control flow, and the sums that close a residual path.
fn anchors(pieces: &Pieces, siblings: &Siblings) -> Vec<bool> {
    let is_layer = |sibling: usize| {
        let piece = siblings.pieces[sibling];
        let is_control =
            pieces.node(piece).is_some_and(|node| pieces.model.has_bodies(node) && !is_aside(pieces, node));
        let is_part = pieces.all[piece].part.as_ref().is_some_and(|part| match **part {
            Part::Activation { .. } => pieces.draft(piece).is_some(),
            Part::RotaryEmbedding => false,
            _ => true,
        });
        pieces.all[piece].contents.has_weights
            || is_part
            || pieces.draft(piece).is_some_and(|draft| draft.is_named)
            || is_control
    };
    let is_residual = |sibling| {
        let ends_branch = |piece: &Piece| {
            piece.contents.has_weights || matches!(piece.part.as_deref(), Some(Part::Shift | Part::Windows { .. }))
        };
        let after_layer = |from: usize| from + 1 == sibling && ends_branch(&pieces.all[siblings.pieces[from]]);
        pieces.is_sum(siblings.pieces[sibling]) && siblings.producers(sibling).any(after_layer)
    };
    (0..siblings.len()).map(|sibling| is_layer(sibling) || is_residual(sibling)).collect()
}

/// Whether a node only chooses between a few cheap operators, as a script does to check its arguments.
fn is_aside(pieces: &Pieces, node: NodeId) -> bool {
    let model = pieces.model;
    let is_cheap = |&inner: &NodeId| {
        !matches!(model.op(inner).category, Category::Layer | Category::Attention | Category::Custom)
            && pieces.roles.learned(model, inner).next().is_none()
    };
    let graphs = model[node].bodies().flat_map(|(_, body)| model.graphs_within(body));
    let mut inner = graphs.flat_map(|graph| &model[graph].nodes).filter(|&&inner| pieces.roles.is_visible(inner));
    model[node].bodies().count() == 2 && inner.by_ref().take(PLAIN * 2).all(is_cheap) && inner.next().is_none()
}

/// Cuts a group that is still too wide into sections of similar length, where few values cross.
pub fn cut_into_sections(pieces: &mut Pieces, siblings: Siblings) -> Siblings {
    let length = siblings.len();
    let most = if length > LONGEST_CHAIN && siblings.is_chain() { LONGEST_CHAIN } else { WIDEST };
    if length <= most {
        return siblings;
    }
    let sections = (length * 2).div_ceil(most).min(SECTIONS);
    let (bypasses, leeway) = (bypasses(&siblings), length / sections / 3);
    let contents = |sibling: usize| &pieces.all[siblings.pieces[sibling]].contents;
    let best_near = |ideal: usize| {
        let awkwardness = |&at: &usize| {
            (bypasses[at], contents(at - 1).category != Category::Pool, !contents(at).has_weights, at.abs_diff(ideal))
        };
        (ideal - leeway..=ideal + leeway).min_by_key(awkwardness).unwrap_or(ideal)
    };
    let inner = (1..sections).map(|section| best_near(length * section / sections));
    let cuts: Vec<_> = std::iter::once(0).chain(inner).chain([length]).collect();
    let ranges = cuts.array_windows().map(|&[start, end]| (start..end, ())).collect();
    siblings.replace(pieces, ranges, |pieces, members, ()| section(pieces, members.to_vec()))
}
