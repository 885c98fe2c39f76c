//! Stages: blocks of one list that follow each other and are alike, though perhaps not equal.

use opscope_ir::Type;

use super::{
    pieces::{PieceId, Pieces},
    siblings::Siblings,
};
use crate::modules::{GroupKind, Repeat, names, scopes::paths::PathId};

/// What a run of blocks is called after.
#[derive(Clone, Copy)]
pub enum Label {
    Modules {
        first: PathId,
        last: PathId,
    },
    /// Its place among the stages of a model without names.
    Number(usize),
}

/// One or more blocks in a row.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub label: Label,
    pub count: u32,
    /// The last block.
    pub sample: PieceId,
}

/// Makes a group of each stage that no module stands for.
pub fn bundle(pieces: &mut Pieces, siblings: Siblings) -> Siblings {
    let (mut stages, mut start) = (Vec::new(), 0);
    for end in 1..=siblings.len() {
        if end == siblings.len() || !continues(pieces, &siblings, end) {
            if (2..siblings.len()).contains(&(end - start)) {
                stages.push((start..end, ()));
            }
            start = end;
        }
    }
    siblings.replace(pieces, stages, |pieces, members, ()| super::section(pieces, members.to_vec()))
}

/// Without names, a stage is a residual block that changes the size, with the like blocks after it.
pub fn bundle_nameless(pieces: &mut Pieces, siblings: Siblings) -> Siblings {
    let runs: Vec<_> = siblings.pieces.iter().map(|&piece| residual_blocks(pieces, piece)).collect();
    let (mut stages, mut number, mut start) = (Vec::new(), 0, 0);
    while runs.len() > 2 && start < runs.len() {
        if let [Some((1, first)), Some((count, sample)), ..] = runs[start..]
            && let (own, other) = (pieces.all[first].contents.layers, pieces.all[sample].contents.layers)
            && (other + 1..=other + 2).contains(&own)
            && siblings.producers(start + 1).any(|from| from == start)
            && result(pieces, first) == result(pieces, sample)
        {
            number += 1;
            stages.push((start..start + 2, Blocks { label: Label::Number(number), count: count + 1, sample }));
            start += 2;
        } else {
            // A repeat on its own is a stage too.
            number += usize::from(matches!(runs[start], Some((2.., _))));
            start += 1;
        }
    }
    siblings.replace(pieces, stages, |pieces, members, blocks| pieces.add_stage(members.to_vec(), blocks))
}

/// How many nameless residual blocks a piece is, and the last of them.
fn residual_blocks(pieces: &Pieces, piece: PieceId) -> Option<(u32, PieceId)> {
    let draft = pieces.draft(piece).filter(|draft| !draft.is_named && draft.class == "Residual")?;
    let (count, sample) = match draft.kind {
        GroupKind::Module => (1, piece),
        GroupKind::Repeat(Repeat::Sequential) => (draft.children.len() as u32, *draft.children.last()?),
        GroupKind::Repeat(_) => return None,
    };
    let contents = &pieces.all[sample].contents;
    (contents.layers > 1 && !contents.has_stack && !contents.has_stage).then_some((count, sample))
}

/// The blocks of a group that is a stage or a repeat, and nothing more.
pub fn of_group(pieces: &Pieces, kind: GroupKind, children: &Siblings) -> Option<Blocks> {
    let members = &children.pieces;
    let is_run = match kind {
        GroupKind::Repeat(repeat) => repeat == Repeat::Sequential,
        GroupKind::Module => members.len() > 1 && (1..members.len()).all(|next| continues(pieces, children, next)),
    };
    let mut runs = members.iter().map(|&member| blocks(pieces, member));
    let first = runs.next().filter(|_| is_run)??;
    runs.try_fold(first, |all, next| {
        let next = next?;
        let (Label::Modules { first, .. }, Label::Modules { last, .. }) = (all.label, next.label) else { return None };
        Some(Blocks { label: Label::Modules { first, last }, count: all.count + next.count, ..next })
    })
}

/// A block is a numbered module of several layers, with no stage inside.
pub fn blocks(pieces: &Pieces, piece: PieceId) -> Option<Blocks> {
    let (draft, contents) = (pieces.draft(piece)?, &pieces.all[piece].contents);
    let Some(scope) = draft.scope else { return draft.blocks };
    names::stem(&pieces.paths[scope].name)?;
    (contents.layers > 1 && !contents.has_stage).then_some(Blocks {
        label: Label::Modules { first: scope, last: scope },
        count: 1,
        sample: piece,
    })
}

/// Whether a sibling goes on with the stage of the one before. A first block may have a layer or two on its shortcut.
fn continues(pieces: &Pieces, siblings: &Siblings, next: usize) -> bool {
    let Some(before) = blocks(pieces, siblings.pieces[next - 1]) else { return false };
    let Some(after) = blocks(pieces, siblings.pieces[next]) else { return false };
    let (Label::Modules { last, .. }, Label::Modules { first, .. }) = (before.label, after.label) else { return false };
    let (earlier, later) = (&pieces.paths[last], &pieces.paths[first]);
    let (own, other) = (&pieces.all[before.sample].contents, &pieces.all[after.sample].contents);
    let following = names::numbered(&earlier.name).and_then(|(stem, number)| Some((stem, number.checked_add(1)?)));
    following == names::numbered(&later.name)
        && earlier.class == later.class
        && own.layers.abs_diff(other.layers) <= if before.count == 1 && own.layers > other.layers { 2 } else { 1 }
        && (own.attentions, own.mixtures) == (other.attentions, other.mixtures)
        && siblings.producers(next).any(|from| from + 1 == next)
        && result(pieces, before.sample) == result(pieces, after.sample)
}

fn result<'a>(pieces: &Pieces<'a>, mut piece: PieceId) -> Option<&'a Type> {
    while let Some(draft) = pieces.draft(piece) {
        piece = *draft.children.iter().rfind(|&&child| pieces.all[child].contents.working > 0)?;
    }
    Some(pieces.shapes.ty(pieces.model[pieces.node(piece)?].output(0)?))
}
