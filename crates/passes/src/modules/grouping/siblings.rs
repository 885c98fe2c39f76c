//! The graph between the children of one group.

use std::{
    cmp::Reverse,
    hash::{Hash, Hasher},
    ops::Range,
};

use opscope_ir::ValueId;
use smallvec::SmallVec;

use super::pieces::{Numbering, PieceId, Pieces};
use crate::hashing::Portable;

/// A value with at least this many equal readers is taken for one that every layer shares, such as a mask.
const SHARED_READERS: usize = 4;

/// Fewer readers will do if they are this many nodes apart, and so in different layers.
const LAYER_DEPTH: u64 = 8;

/// One input of a sibling.
#[derive(Clone, Copy)]
pub struct Link {
    pub value: ValueId,
    pub from: Option<Outlet>,
}

/// Where among the siblings a value is made.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Outlet {
    pub sibling: usize,
    node: u32,
    slot: u32,
}

impl Outlet {
    /// The same outlet, counted from the start of a range, if it lies in that range.
    pub fn within(self, range: &Range<usize>) -> Option<Self> {
        range.contains(&self.sibling).then(|| Self { sibling: self.sibling - range.start, ..self })
    }
}

pub struct Siblings {
    pub pieces: Vec<PieceId>,
    starts: Vec<usize>,
    links: Vec<Link>,
}

impl Siblings {
    pub fn new(all: &mut Pieces, pieces: Vec<PieceId>) -> Self {
        (0..).zip(&pieces).for_each(|(slot, &piece)| all.all[piece].slot = slot);
        let (mut starts, mut links) = (Vec::with_capacity(pieces.len() + 1), Vec::with_capacity(pieces.len() * 2));
        starts.push(0);
        for &piece in &pieces {
            links.extend(all.all[piece].inputs.iter().map(|&value| {
                let from = all.locate(value).and_then(|(maker, node, slot)| {
                    let sibling = all.all[maker].slot as usize;
                    (pieces.get(sibling) == Some(&maker)).then_some(Outlet { sibling, node, slot })
                });
                Link { value, from }
            }));
            starts.push(links.len());
        }
        Self { pieces, starts, links }
    }

    /// Siblings in a topological order that depends on their structure, not on the file's order. The main path comes
    /// first and side branches just before they are needed, so that repeated blocks give repeated sequences.
    pub fn in_canonical_order(all: &mut Pieces, pieces: Vec<PieceId>) -> Self {
        let given = Self::new(all, pieces);
        if given.is_chain() {
            return given;
        }
        let mut depths = vec![0; given.len()];
        for sibling in given.postorder(0..given.len(), |_| 0) {
            let own = u64::from(all.all[given.pieces[sibling]].size);
            depths[sibling] = own + given.producers(sibling).map(|from| depths[from]).max().unwrap_or(0);
        }
        let order = given.postorder(given.starting_points(all, &depths), |sibling| depths[sibling]);
        Self::new(all, order.into_iter().map(|sibling| given.pieces[sibling]).collect())
    }

    /// First what many layers share, so that it does not land inside the first of them; then the results.
    fn starting_points(&self, all: &Pieces, depths: &[u64]) -> Vec<usize> {
        let hash = |sibling: usize| all.all[self.pieces[sibling]].hash;
        let consumers = self.consumers();
        let deepest: Vec<_> = (0..self.len()).map(|it| self.producers(it).map(|from| depths[from]).max()).collect();
        let is_shared = |&sibling: &usize| {
            let readers = &consumers[sibling];
            let alike = readers.len() > 1 && readers.iter().all(|&next| hash(next) == hash(readers[0]));
            let is_side_input = || readers.iter().all(|&next| deepest[next] > Some(depths[sibling]));
            let is_spread = || readers.iter().any(|&next| depths[next].abs_diff(depths[readers[0]]) >= LAYER_DEPTH);
            alike && (readers.len() >= SHARED_READERS || (is_side_input() && is_spread()))
        };
        let mut shared: Vec<_> = (0..self.len()).filter(is_shared).collect();
        shared.sort_by_key(|&sibling| (depths[sibling], hash(sibling)));
        let mut results: Vec<_> = (0..self.len()).filter(|&sibling| consumers[sibling].is_empty()).collect();
        results.sort_by_key(|&sibling| (Reverse(depths[sibling]), hash(sibling)));
        [shared, results].concat()
    }

    /// Visits producers before their consumers, those of higher priority first.
    fn postorder(&self, starts: impl IntoIterator<Item = usize>, priority: impl Fn(usize) -> u64) -> Vec<usize> {
        let visit = |sibling| {
            let mut producers: SmallVec<[usize; 4]> = self.producers(sibling).collect();
            producers.sort_by_key(|&from| Reverse(priority(from)));
            (sibling, producers.into_iter())
        };
        let (mut order, mut seen, mut stack) = (Vec::with_capacity(self.len()), vec![false; self.len()], Vec::new());
        let mut is_new = |sibling: &usize| !std::mem::replace(&mut seen[*sibling], true);
        for start in starts {
            stack.extend(Some(start).filter(&mut is_new).map(visit));
            while let Some((sibling, pending)) = stack.last_mut() {
                if let Some(from) = pending.find(&mut is_new) {
                    stack.push(visit(from));
                } else {
                    order.push(*sibling);
                    stack.pop();
                }
            }
        }
        order
    }

    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    /// Whether each sibling reads the one before it.
    pub fn is_chain(&self) -> bool {
        (1..self.len()).all(|sibling| self.producers(sibling).any(|from| from + 1 == sibling))
    }

    pub fn links(&self, sibling: usize) -> &[Link] {
        &self.links[self.starts[sibling]..self.starts[sibling + 1]]
    }

    pub fn producers(&self, sibling: usize) -> impl Iterator<Item = usize> {
        self.links(sibling).iter().filter_map(|link| Some(link.from?.sibling))
    }

    /// Each sibling's readers, in order.
    pub fn consumers(&self) -> Vec<SmallVec<[usize; 2]>> {
        let mut consumers = vec![SmallVec::new(); self.len()];
        for sibling in 0..self.len() {
            for from in self.producers(sibling) {
                if consumers[from].last() != Some(&sibling) {
                    consumers[from].push(sibling);
                }
            }
        }
        consumers
    }

    /// For each sibling, the most marked ones on a path that leads to it.
    pub fn levels(&self, is_marked: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut levels = vec![0; self.len()];
        for sibling in 0..self.len() {
            let after = self.producers(sibling).map(|from| levels[from] + usize::from(is_marked(from)));
            levels[sibling] = after.max().unwrap_or(0);
        }
        levels
    }

    /// The hash of a range of siblings with the wiring between them, and what the range reads from outside.
    pub fn signature(&self, all: &Pieces, range: Range<usize>) -> (u64, Vec<Link>) {
        let (mut hasher, mut numbering, mut inputs) = (Portable::default(), Numbering::default(), Vec::new());
        for sibling in range.clone() {
            hasher.write_u64(all.all[self.pieces[sibling]].hash);
            for link in self.links(sibling) {
                if let Some(outlet) = link.from.and_then(|from| from.within(&range)) {
                    (outlet.sibling as u32, outlet.node, outlet.slot).hash(&mut hasher);
                } else {
                    let number = numbering.number(link.value);
                    inputs.extend((number == inputs.len()).then_some(*link));
                    (u32::MAX, number as u32).hash(&mut hasher);
                }
            }
        }
        (hasher.finish(), inputs)
    }

    /// Replaces each of the ranges, which are in order and apart, by the piece that `make` builds from it.
    pub fn replace<T>(
        self,
        all: &mut Pieces,
        ranges: Vec<(Range<usize>, T)>,
        mut make: impl FnMut(&mut Pieces, &[PieceId], T) -> PieceId,
    ) -> Self {
        if ranges.is_empty() {
            return self;
        }
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (range, detail) in ranges {
            pieces.extend(&self.pieces[done..range.start]);
            done = range.end;
            pieces.push(make(all, &self.pieces[range], detail));
        }
        pieces.extend(&self.pieces[done..]);
        Self::new(all, pieces)
    }

    /// Replaces each of the sets by the piece that `make` builds from it. That must not make a cycle.
    pub fn gather(
        self,
        all: &mut Pieces,
        sets: Vec<Vec<usize>>,
        mut make: impl FnMut(&mut Pieces, Vec<PieceId>) -> PieceId,
    ) -> Self {
        if sets.is_empty() {
            return self;
        }
        let mut pieces: Vec<_> = self.pieces.into_iter().map(Some).collect();
        for set in sets {
            let members = set.iter().filter_map(|&sibling| pieces[sibling].take()).collect();
            pieces[set[0]] = Some(make(all, members));
        }
        Self::in_canonical_order(all, pieces.into_iter().flatten().collect())
    }
}
