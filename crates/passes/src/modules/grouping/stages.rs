//! Stages: blocks of one list that follow each other and are alike, though perhaps not equal.

use opscope_ir::Type;

use super::{
    pieces::{PieceId, Pieces},
    siblings::Siblings,
};
use crate::modules::{GroupKind, Repeat, names, scopes::paths::PathId};

/// One or more of the author's blocks in a row.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub first: PathId,
    pub last: PathId,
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
        next.map(|next| Blocks { first: all.first, count: all.count + next.count, ..next })
    })
}

/// A block is a numbered module of several layers, with no stage inside.
pub fn blocks(pieces: &Pieces, piece: PieceId) -> Option<Blocks> {
    let (draft, contents) = (pieces.draft(piece)?, &pieces.all[piece].contents);
    let Some(scope) = draft.scope else { return draft.blocks };
    names::stem(&pieces.paths[scope].name)?;
    (contents.layers > 1 && !contents.has_stage).then_some(Blocks {
        first: scope,
        last: scope,
        count: 1,
        sample: piece,
    })
}

/// Whether a sibling goes on with the stage of the one before. A first block may have a layer or two on its shortcut.
fn continues(pieces: &Pieces, siblings: &Siblings, next: usize) -> bool {
    let Some(before) = blocks(pieces, siblings.pieces[next - 1]) else { return false };
    let Some(after) = blocks(pieces, siblings.pieces[next]) else { return false };
    let (earlier, later) = (&pieces.paths[before.last], &pieces.paths[after.first]);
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
