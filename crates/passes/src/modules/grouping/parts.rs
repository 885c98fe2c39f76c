//! Giving each recognised part a group: a module that is just that part, or else a new one.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    classes::Contents,
    pieces::{PieceId, Pieces},
    siblings::Siblings,
    structure,
};
use crate::{
    modules::GroupKind,
    patterns::{Import, Level, Part, Reading},
};

/// Groups the parts that lie among the members of one module, and tells whether all the module is one.
///
/// `open` lists the matches that are anchored in the module. Those that reach beyond it stay, with the readings that do.
pub fn bundle(pieces: &mut Pieces, mut siblings: Siblings, open: &mut Vec<Open>) -> (Siblings, Option<Arc<Part>>) {
    let (patterns, mut whole) = (pieces.patterns, None);
    open.sort_by_key(|it| patterns.matches[it.index].level);
    for level in open.chunk_by_mut(|a, b| patterns.matches[a.index].level == patterns.matches[b.index].level) {
        let mut search = Search::new(pieces, &siblings);
        let mut sets = Vec::new();
        for found in level {
            let readings = &patterns.matches[found.index].readings[..found.readings];
            for (index, reading) in readings.iter().enumerate() {
                let Some(members) = search.members(reading) else { continue };
                found.readings = found.readings.min(index);
                if is_all(reading, search.all, pieces) {
                    whole = Some(reading.part.clone());
                } else if search.take(reading, &members) {
                    sets.push((members, reading.part.clone()));
                } else {
                    continue;
                }
                break;
            }
        }
        siblings = gather(pieces, siblings, sets);
    }
    open.retain(|found| found.readings > 0);
    (siblings, whole)
}

/// A match, and how many of its largest readings are yet to be tried.
pub struct Open {
    pub index: usize,
    pub readings: usize,
}

impl Open {
    /// A reading of one node needs no group.
    pub fn at(pieces: &Pieces, node: opscope_ir::NodeId) -> impl Iterator<Item = Self> {
        let open = pieces.patterns.at(node).map(|(index, found)| {
            let needs_group = |reading: &&Reading| reading.nodes.len() > 1 || found.level > Level::Chain;
            Self { index, readings: found.readings.iter().filter(needs_group).count() }
        });
        open.filter(|it| it.readings > 0)
    }
}

/// Whether pieces that hold a reading have nothing else that would make them more than it.
fn is_all(reading: &Reading, contents: Contents, pieces: &Pieces) -> bool {
    let count = |least| reading.nodes.iter().filter(|&&node| pieces.patterns.import(node) >= least).count() as u32;
    match *reading.part {
        Part::Attention(_) | Part::Experts(_) | Part::StateSpace { .. } => contents.major == count(Import::Major),
        _ => contents.working == count(Import::Minor),
    }
}

type Members = SmallVec<[usize; 4]>;

struct Search<'a> {
    pieces: &'a Pieces<'a>,
    siblings: &'a Siblings,
    all: Contents,
    /// Found when first needed.
    readers: Vec<SmallVec<[usize; 2]>>,
    taken: Vec<bool>,
}

impl<'a> Search<'a> {
    fn new(pieces: &'a Pieces<'a>, siblings: &'a Siblings) -> Self {
        let all = siblings.pieces.iter().map(|&it| pieces.all[it].contents).fold(Contents::default(), Contents::merge);
        Self { pieces, siblings, all, readers: Vec::new(), taken: Vec::new() }
    }

    /// The siblings that hold a reading's nodes, in order, if all those are here.
    fn members(&self, reading: &Reading) -> Option<Members> {
        let sibling = |&node| {
            let piece = self.pieces.outermost(node)?;
            Some(self.pieces.all[piece].slot as usize).filter(|&slot| self.siblings.pieces.get(slot) == Some(&piece))
        };
        let mut members: Members = reading.nodes.iter().map(sibling).collect::<Option<_>>()?;
        members.sort_unstable();
        members.dedup();
        Some(members)
    }

    /// Reserves members for a group. It takes the place of the last, so others must read none of them before that.
    fn take(&mut self, reading: &Reading, members: &[usize]) -> bool {
        let contents = members.iter().map(|&member| self.pieces.all[self.siblings.pieces[member]].contents);
        let contents = contents.fold(Contents::default(), Contents::merge);
        let [_, .., last] = *members else { return false };
        if !reading.makes_group || !is_all(reading, contents, self.pieces) {
            return false;
        }
        if self.taken.is_empty() {
            (self.readers, self.taken) = (self.siblings.consumers(), vec![false; self.siblings.len()]);
        }
        let can_wait =
            |&reader: &usize| reader > last || members.binary_search(&reader).is_ok() || self.is_check(reader);
        let is_free = members.iter().all(|&member| !self.taken[member] && self.readers[member].iter().all(can_wait));
        members.iter().filter(|_| is_free).for_each(|&member| self.taken[member] = true);
        is_free
    }

    /// Whether nothing here depends on a sibling, as with an assertion or a cache on its way out.
    fn is_check(&self, sibling: usize) -> bool {
        self.readers[sibling].is_empty() && self.pieces.all[self.siblings.pieces[sibling]].contents.working == 0
    }
}

fn gather(pieces: &mut Pieces, siblings: Siblings, sets: Vec<(Members, Arc<Part>)>) -> Siblings {
    let (sets, parts): (Vec<_>, Vec<_>) = sets.into_iter().map(|(members, part)| (members.into_vec(), part)).unzip();
    let mut parts = parts.into_iter();
    siblings.gather(pieces, sets, |pieces, members| group(pieces, members, parts.next()))
}

fn group(pieces: &mut Pieces, members: Vec<PieceId>, part: Option<Arc<Part>>) -> PieceId {
    let siblings = Siblings::in_canonical_order(pieces, members);
    let members = arranged(pieces, siblings, part.as_deref());
    pieces.add_part(GroupKind::Module, None, members, part)
}

/// The few steps of one layer need no further groups.
pub fn arranged(pieces: &mut Pieces, siblings: Siblings, part: Option<&Part>) -> Vec<PieceId> {
    const STEPS: usize = 16;
    match part {
        Some(Part::Attention(_) | Part::Experts(_) | Part::StateSpace { .. }) | None => structure(pieces, siblings),
        Some(_) if siblings.len() > STEPS => structure(pieces, siblings),
        Some(_) => siblings.pieces,
    }
}
