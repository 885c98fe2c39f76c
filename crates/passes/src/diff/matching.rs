//! Pairing the vertices of two networks, from the surest evidence to the least.

use std::collections::VecDeque;

use opscope_ir::{Blocks, Data, SecondaryMap, Tensor};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    network::{Element, Network, Operand, VertexId},
    spread::RULES,
    weights::stem,
};
use crate::{hashing::hash_of, modules::is_learned};

/// So many of a weight's first bytes identify it.
const SAMPLE_BYTES: u64 = 256;

pub const OLD: usize = 0;
pub const NEW: usize = 1;

pub type Pair = [VertexId; 2];

pub struct Matching<'a> {
    pub sides: [&'a Network<'a>; 2],
    partners: [SecondaryMap<VertexId, Option<VertexId>>; 2],
    /// In the order in which they were found.
    pairs: Vec<Pair>,
    /// How many pairs each rule of spreading has seen.
    seen: Vec<usize>,
}

/// What to do where several vertices of a side have one key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ties {
    Leave,
    InOrder,
}

impl<'a> Matching<'a> {
    pub fn new(old: &'a Network<'a>, new: &'a Network<'a>) -> Self {
        let sides = [old, new];
        let mut matching = Self { sides, partners: Default::default(), pairs: Vec::new(), seen: vec![0; RULES.len()] };
        let (of_old, of_new) = rayon::join(|| Context::new(old, new), || Context::new(new, old));
        let contexts = [of_old, of_new];
        let kind = |side: usize, vertex: VertexId| sides[side].vertices[vertex].kind;
        let named = |side: usize, vertex| Some(hash_of((kind(side, vertex), sides[side].name(vertex))));
        let element = |side: usize, vertex: VertexId| sides[side].vertices[vertex].element;
        let is_output = |side, vertex| matches!(element(side, vertex), Element::Output(_));
        let is_end = |side, vertex| is_output(side, vertex) || matches!(element(side, vertex), Element::Input(_));
        let ancestry = |side: usize, vertex: VertexId| Some(contexts[side].before[vertex]);

        // Where only names, order and numbers changed, this alone pairs everything.
        matching.anchor(Ties::InOrder, |side, v| Some(hash_of((contexts[side].before[v], contexts[side].after[v]))));
        matching.anchor(Ties::InOrder, |side, v| named(side, v).filter(|_| is_end(side, v)));
        matching.anchor(Ties::Leave, |side, v| by_weights(sides[side], v, |weight| sample(sides[side].tensor(weight))));
        matching.anchor(Ties::Leave, |side, v| by_weights(sides[side], v, |w| authored(&sides[side].model[w].name)));
        matching.anchor_within_modules();
        // Unless names have shifted, they tell which of many equal layers were there before.
        if matching.pairs.iter().all(|&[was, now]| old.name(was) == new.name(now)) {
            matching.anchor(Ties::Leave, |side, v| Some(hash_of((named(side, v), ancestry(side, v)))));
        }
        matching.anchor(Ties::Leave, |side, v| ancestry(side, v).filter(|_| is_output(side, v)));
        if old.model.main().outputs.len() == new.model.main().outputs.len() {
            matching.anchor(Ties::InOrder, |side, v| is_output(side, v).then_some(0));
        }
        matching.spread();
        matching.anchor(Ties::Leave, named);
        matching.anchor(Ties::InOrder, |side, v| is_end(side, v).then(|| kind(side, v)));
        matching.anchor(Ties::Leave, ancestry);
        matching.spread();
        matching
    }

    pub fn partner(&self, side: usize, vertex: VertexId) -> Option<VertexId> {
        self.partners[side][vertex]
    }

    pub fn are_free(&self, pair: Pair) -> bool {
        self.partner(OLD, pair[OLD]).is_none() && self.partner(NEW, pair[NEW]).is_none()
    }

    pub fn join(&mut self, pair: Pair) {
        if self.are_free(pair) {
            (self.partners[OLD][pair[OLD]], self.partners[NEW][pair[NEW]]) = (Some(pair[NEW]), Some(pair[OLD]));
            self.pairs.push(pair);
        }
    }

    /// A pair's operands side by side. Those of a sum or product are swapped if they then agree better.
    pub fn operands(&self, pair: Pair) -> impl Iterator<Item = [Operand; 2]> + use<'a> {
        let [old, new] = [OLD, NEW].map(|side| &self.sides[side].vertices[pair[side]]);
        let is_swapped = match (&old.operands[..], &new.operands[..]) {
            (&[a, b], &[c, d]) if new.is_commutative => {
                self.likeness(a, d) + self.likeness(b, c) > self.likeness(a, c) + self.likeness(b, d)
            }
            _ => false,
        };
        let sides = self.sides;
        let [olds, news] = [OLD, NEW].map(|side| sides[side].runs(pair[side]));
        (0..olds.len().max(news.len())).flat_map(move |run| {
            let [old, new] = [&olds, &news].map(|runs| runs.get(run).copied().unwrap_or_default());
            (0..old.len().max(new.len())).map(move |slot| {
                let other = if is_swapped { slot ^ 1 } else { slot };
                [old.get(slot), new.get(other)].map(|operand| operand.copied().unwrap_or_default())
            })
        })
    }

    fn likeness(&self, old: Operand, new: Operand) -> u32 {
        match (old, new) {
            (Operand::Result(old, a), Operand::Result(new, b)) if self.partner(OLD, old) == Some(new) => {
                3 + u32::from(a == b)
            }
            (Operand::Result(old, _), Operand::Result(new, _)) if self.are_free([old, new]) => {
                u32::from(self.sides[OLD].vertices[old].label == self.sides[NEW].vertices[new].label)
            }
            (Operand::Stored(_), Operand::Stored(_)) => 2,
            _ => 0,
        }
    }

    fn anchor(&mut self, ties: Ties, key: impl Fn(usize, VertexId) -> Option<u64>) {
        let found = self.by_key(self.sides.map(|side| side.vertices.keys()), ties, key);
        found.into_iter().for_each(|pair| self.join(pair));
    }

    /// Unless modules have shifted, pairs what is alike in those whose weights are paired. Otherwise a last norm would be
    /// taken for the start of a layer that was added before it.
    fn anchor_within_modules(&mut self) {
        let sides = self.sides;
        if sides.iter().any(|side| side.vertices.len() == self.pairs.len()) {
            return;
        }
        let modules = sides.map(modules);
        if self.pairs.iter().all(|&[was, now]| modules[OLD][was] == modules[NEW][now]) {
            let weighted = self.pairs.iter().filter(|pair| sides[OLD].vertices[pair[OLD]].weights().next().is_some());
            let known: FxHashSet<_> = weighted.filter_map(|pair| modules[OLD][pair[OLD]]).collect();
            let module = |side: usize, vertex| modules[side][vertex].filter(|module| known.contains(module));
            self.anchor(Ties::Leave, |side, v| Some(hash_of((module(side, v)?, sides[side].vertices[v].label))));
        }
    }

    /// The free candidates that have equal keys.
    pub fn by_key(
        &self,
        candidates: [impl Iterator<Item = VertexId>; 2],
        ties: Ties,
        key: impl Fn(usize, VertexId) -> Option<u64>,
    ) -> Vec<Pair> {
        let mut places = FxHashMap::default();
        let mut classes = Vec::<[smallvec::SmallVec<[VertexId; 2]>; 2]>::new();
        for (side, vertices) in candidates.into_iter().enumerate() {
            for vertex in vertices.filter(|&vertex| self.partner(side, vertex).is_none()) {
                let Some(key) = key(side, vertex) else { continue };
                let place = *places.entry(key).or_insert(classes.len());
                classes.resize_with(places.len(), Default::default);
                classes[place][side].push(vertex);
            }
        }
        classes.retain(|class| ties == Ties::InOrder || class.iter().all(|members| members.len() == 1));
        classes.into_iter().flat_map(|[old, new]| old.into_iter().zip(new).map(Pair::from)).collect()
    }

    /// Each rule sees each pair once, and only when the surer rules have nothing left to do.
    fn spread(&mut self) {
        while let Some(rule) = self.seen.iter().position(|&seen| seen < self.pairs.len()) {
            let pair = self.pairs[self.seen[rule]];
            self.seen[rule] += 1;
            if self.sides.iter().all(|side| side.vertices.len() > self.pairs.len()) {
                RULES[rule](self, pair);
            }
        }
    }

    /// The free vertices at and just above one, nearest first, each with its distance.
    pub fn free_above(&self, side: usize, start: VertexId, most: usize) -> Vec<(VertexId, usize)> {
        let (mut found, mut waiting) = (Vec::<(VertexId, usize)>::new(), VecDeque::from([(start, 0)]));
        while let Some((vertex, distance)) = waiting.pop_front().filter(|_| found.len() < most) {
            if self.partner(side, vertex).is_none() && found.iter().all(|known| known.0 != vertex) {
                found.push((vertex, distance));
                waiting.extend(self.sides[side].vertices[vertex].sources().take(most).map(|from| (from, distance + 1)));
            }
        }
        found
    }
}

/// For each vertex, digests of all that leads to it and of all that follows from it.
struct Context {
    before: SecondaryMap<VertexId, u64>,
    after: SecondaryMap<VertexId, u64>,
}

impl Context {
    /// An input or output goes by its name if the other model has that name too.
    fn new(network: &Network<'_>, other: &Network<'_>) -> Self {
        let ends = other.model.main().inputs.iter().chain(&other.model.main().outputs);
        let names: FxHashSet<_> = ends.map(|&end| &*other.model[end].name).collect();
        let shared = |vertex| Some(network.name(vertex)).filter(|name| names.contains(name));
        let (mut before, mut after) = (SecondaryMap::<_, u64>::new(), SecondaryMap::<_, u64>::new());
        for (id, vertex) in &network.vertices {
            let name = matches!(vertex.element, Element::Input(_)).then(|| shared(id));
            before[id] = vertex.operands.iter().fold(hash_of((vertex.label, name)), |all, operand| match *operand {
                Operand::Result(source, slot) => hash_of((all, before[source], slot)),
                _ => all.rotate_left(1),
            });
        }
        let mut unnamed = 0..;
        for (id, vertex) in network.vertices.iter().rev() {
            let name = matches!(vertex.element, Element::Output(_)).then(|| shared(id).ok_or_else(|| unnamed.next()));
            after[id] = hash_of((after[id], vertex.label, name));
            for (slot, source) in vertex.sources().enumerate() {
                after[source] = after[source].wrapping_add(hash_of((after[id], slot)));
            }
        }
        Self { before, after }
    }
}

/// A digest of the path of each operator's module, which is its scope or else the start of its name.
fn modules(network: &Network<'_>) -> SecondaryMap<VertexId, Option<u64>> {
    let (model, mut paths, mut modules) = (network.model, FxHashMap::default(), SecondaryMap::new());
    for (id, vertex) in &network.vertices {
        let Element::Node(node) = vertex.element else { continue };
        modules[id] = match model[node].scope {
            Some(scope) => Some(*paths.entry(scope).or_insert_with(|| hash_of(model.scope_path(scope)))),
            None => model[node].name.rsplit_once('/').map(|(path, _)| hash_of(path)),
        };
    }
    modules
}

/// A key from an operator's largest weight.
fn by_weights(
    network: &Network<'_>,
    vertex: VertexId,
    key: impl Fn(opscope_ir::ValueId) -> Option<u64>,
) -> Option<u64> {
    let vertex = &network.vertices[vertex];
    let learned = vertex.weights().filter(|&weight| is_learned(network.model, weight));
    Some(hash_of((vertex.kind, key(learned.max_by_key(|&weight| network.tensor(weight).elements())?)?)))
}

pub fn sample(tensor: &Tensor) -> Option<u64> {
    let (Data::Raw(source)
    | Data::Varints(source)
    | Data::Strided { source, .. }
    | Data::Blocks(Blocks { source, .. })) = &tensor.data
    else {
        return None;
    };
    Some(hash_of((&tensor.dims, source.read_part(0..source.size().ok()?.min(SAMPLE_BYTES)).ok()?)))
}

/// Exporters number the weights that they make up, and the numbers shift with any edit.
fn authored(name: &str) -> Option<u64> {
    Some(stem(name)).filter(|name| !name.ends_with(|c: char| c.is_ascii_digit())).map(hash_of)
}
