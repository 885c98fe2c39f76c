//! One network in two formats. Their operators have other names and are cut in other places, so layers are compared.
//!
//! `steps` lists a model's layers by kind, and `arrays` the weights that they read. `pairing` finds each weight's
//! like, by its values where names do not tell, and `arrangement` compares two whatever the order of their axes.
//! A layer without weights is then looked for after the same layer with weights.

mod arrangement;
mod arrays;
mod normalization;
mod pairing;
mod steps;

use std::collections::BTreeMap;

use opscope_ir::{Model, NodeId, SecondaryMap, ValueId};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::{
    arrays::{Array, Importance},
    steps::{Family, Step},
};
use super::{Change, Comparison, Kind, Part, Rules, operators::retyped, weights};
use crate::{
    modules::{Flow, Roles},
    patterns::Patterns,
    shapes::Shapes,
};

const FOLDED: &str = "a converter seems to have computed with it in advance";

/// Whether an old and a new one belong together.
type Test<'a, T> = &'a dyn Fn(&T, &T) -> bool;

struct Side<'a> {
    model: &'a Model,
    shapes: &'a Shapes,
    roles: Roles,
    flow: Flow,
    /// The visible nodes that lead to an output, each after those that it reads.
    order: Vec<NodeId>,
    steps: Vec<Step>,
    /// Whether an input affects each node. An exporter may have computed the others in advance.
    varies: SecondaryMap<NodeId, bool>,
}

/// Whether the two have no operators in common to match.
pub fn are_of_two_formats(old: &Model, new: &Model) -> bool {
    let main_set = |model: &Model| {
        let mut counts = BTreeMap::<_, usize>::new();
        let known = model.nodes.keys().filter(|&node| model.op(node).kind != opscope_ir::Kind::Unknown);
        known.for_each(|node| *counts.entry(model.op(node).set).or_default() += 1);
        counts.into_iter().max_by_key(|it| it.1).map(|it| it.0)
    };
    let products = |model: &'_ Model| -> FxHashSet<String> {
        model.operators().values().filter(|op| op.kind.multiplies()).map(|op| op.key.clone()).collect()
    };
    let (Some(was), Some(now), before, after) = (main_set(old), main_set(new), products(old), products(new)) else {
        return false;
    };
    let is_respelled = !before.is_empty() && !after.is_empty() && before.is_disjoint(&after);
    was != now || is_respelled && old.metadata.format == "coreml" && new.metadata.format == "coreml"
}

pub fn compare(old: (&Model, &Shapes), new: (&Model, &Shapes), rules: &Rules) -> Comparison {
    let (old, new) = rayon::join(|| Side::new(old), || Side::new(new));
    let mut sides = [old, new];
    // Converters fold a batch normalization into the layer before it.
    let [was, now] = sides.each_ref().map(|side| side.steps.iter().filter(|step| step.is_batch_norm()).count());
    let arrays = sides.each_mut().map(|side| arrays::of(side, was != now));
    let pairs = pairing::pair(&sides, &arrays, rules);

    let mut comparison = Comparison { is_by_layers: true, ..Comparison::default() };
    let inputs = sides.each_ref().map(|side| &side.model.main().inputs[..]);
    compare_ends(&sides, inputs, Part::Input, "input", &mut comparison);
    compare_steps(&sides, &arrays, &pairs, &mut comparison);
    let outputs = sides.each_ref().map(|side| &side.model.main().outputs[..]);
    compare_ends(&sides, outputs, Part::Output, "output", &mut comparison);
    compare_arrays(&sides, &arrays, &pairs, rules, &mut comparison);
    comparison
}

impl<'a> Side<'a> {
    fn new((model, shapes): (&'a Model, &'a Shapes)) -> Self {
        let roles = Roles::with_types(model, |value| shapes.ty(value));
        let flow = Flow::new(model, &roles);
        let graphs = model.graphs_within(opscope_ir::GraphId::MAIN);
        let mut order: Vec<_> = graphs.into_iter().flat_map(|graph| flow.nodes(graph)).copied().collect();
        let (mut is_needed, mut varies) = (SecondaryMap::<_, bool>::new(), SecondaryMap::<_, bool>::new());
        let is_in_body = |node: NodeId| model[node].graph != opscope_ir::GraphId::MAIN;
        let mut pending = model.main().outputs.clone();
        while let Some(value) = pending.pop() {
            if let Some(node) = model[value].producer().filter(|&node| !std::mem::replace(&mut is_needed[node], true)) {
                pending.extend(model.reads(node));
            }
        }
        order.retain(|&node| is_needed[node] || is_in_body(node));
        for &node in &order {
            let is_input = |value| {
                roles
                    .source(value)
                    .is_some_and(|source| model[source].producer().is_none() && model[source].weight().is_none())
            };
            varies[node] = is_in_body(node)
                || model.reads(node).any(is_input)
                || flow.producers(node).iter().any(|&from| varies[from]);
        }
        let patterns = Patterns::new(model, &roles, shapes, &flow);
        let mut side = Self { model, shapes, roles, flow, order, steps: Vec::new(), varies };
        side.steps = steps::of(&side, &patterns);
        side.steps.retain(|step| is_needed[step.node] || is_in_body(step.node));
        side
    }

    /// The nodes of the products that read a node's normalization, perhaps by way of a reshape.
    fn products_after_normalization(&self, node: NodeId) -> Vec<NodeId> {
        let step_of = |node| self.steps.iter().find(|step| step.nodes.contains(&node));
        let norm = step_of(node).filter(|step| step.family == Family::Normalization);
        let (mut pending, mut found) = (Vec::from_iter(norm.map(|step| step.last)), Vec::new());
        while let Some(node) = pending.pop() {
            for &reader in self.flow.consumers(node) {
                match self.model.op(reader).kind {
                    kind if kind.multiplies() => {
                        found.extend(step_of(reader).map_or(&[reader][..], |step| &step.nodes))
                    }
                    kind if kind.only_rearranges() && self.flow.producers(reader).len() == 1 => pending.push(reader),
                    _ => {}
                }
            }
        }
        found
    }

    /// The name of the port at which a node reads a value, in lower case.
    fn port(&self, reader: NodeId, operand: ValueId) -> String {
        let slot = self.model[reader].inputs.iter().position(|&input| input == Some(operand));
        slot.and_then(|slot| self.model.op(reader).input_port(slot))
            .map(|port| port.name.to_lowercase())
            .unwrap_or_default()
    }

    fn name(&self, node: NodeId) -> String {
        let result = self.model[node].present_outputs().next().filter(|_| self.model[node].name.is_empty());
        result.map_or(&self.model[node].name, |result| &self.model[result].name).clone()
    }
}

/// By name, then by shape, then in order.
fn compare_ends(sides: &[Side; 2], ends: [&[ValueId]; 2], part: fn(ValueId) -> Part, what: &str, out: &mut Comparison) {
    let name = |side: usize, value: ValueId| sides[side].model[value].name.clone();
    let ty = |side: usize, value: ValueId| sides[side].shapes.ty(value);
    let sample = |side: usize, value| ty(side, value).shape().and_then(|shape| shape.get(1..));
    let tests: [&dyn Fn(ValueId, ValueId) -> bool; 4] = [
        &|a, b| name(0, a) == name(1, b),
        &|a, b| retyped(what, ty(0, a), ty(1, b)).is_none(),
        &|a, b| sample(0, a) == sample(1, b),
        &|_, _| true,
    ];
    let [mut olds, mut news] = ends.map(<[_]>::to_vec);
    for test in tests {
        olds.retain(|&was| {
            let Some(at) = news.iter().position(|&now| test(was, now)) else { return true };
            let now = news.remove(at);
            out.ends.push([part(was), part(now)]);
            if let Part::Input(_) = part(was) {
                out.values[was] = Some(now);
            }
            let phrase = retyped(what, ty(0, was), ty(1, now));
            out.changes.extend(phrase.map(|phrase| Change::changed(part(now), [name(0, was), name(1, now)], phrase)));
            false
        });
    }
    for (side, (kind, rest)) in [(Kind::Removed, olds), (Kind::Added, news)].into_iter().enumerate() {
        let change = |end| Change::new(kind, part(end), name(side, end), format!("{what} {}", ty(side, end)));
        out.changes.extend(rest.into_iter().map(change));
    }
}

/// For each node, a number that stands for the latest paired layer at or before it. Both sides use the same numbers.
fn anchors(sides: &[Side; 2], arrays: &[Vec<Array>; 2], pairs: &[[usize; 2]]) -> [SecondaryMap<NodeId, usize>; 2] {
    let mut own: [SecondaryMap<NodeId, usize>; 2] = Default::default();
    let mut kernels: Vec<_> = pairs.iter().filter(|pair| arrays[0][pair[0]].is_kernel()).collect();
    kernels.sort_unstable();
    // One operator may hold what is several in the other format, as Keras's attention does.
    for (number, pair) in (1..).zip(kernels) {
        let nodes = [0, 1].map(|side| arrays[side][pair[side]].reader);
        let shared = [own[0][nodes[0]], own[1][nodes[1]], number].into_iter().find(|&it| it > 0).unwrap_or(number);
        (own[0][nodes[0]], own[1][nodes[1]]) = (shared, shared);
    }
    for (side, anchors) in sides.iter().zip(&mut own) {
        for &node in &side.order {
            if anchors[node] == 0 {
                anchors[node] = side.flow.producers(node).iter().map(|&from| anchors[from]).max().unwrap_or(0);
            }
        }
    }
    own
}

fn compare_steps(sides: &[Side; 2], arrays: &[Vec<Array>; 2], pairs: &[[usize; 2]], out: &mut Comparison) {
    let anchors = anchors(sides, arrays, pairs);
    let mut is_paired: [SecondaryMap<NodeId, bool>; 2] = Default::default();
    let mut twins = FxHashMap::default();
    for pair in pairs.iter().filter(|pair| arrays[0][pair[0]].is_kernel()) {
        let [was, now] = [0, 1].map(|side| arrays[side][pair[side]].reader);
        (is_paired[0][was], is_paired[1][now]) = (true, true);
        twins.insert(was, now);
    }
    let mut groups = BTreeMap::<usize, [Vec<&Step>; 2]>::new();
    for (index, side) in sides.iter().enumerate() {
        for step in &side.steps {
            // The softmax inside a fused attention comes before its values.
            let is_fused = side.model.op(step.node).kind == opscope_ir::Kind::Attention && !is_paired[index][step.node];
            let values = side.model[step.node].input(2).filter(|_| is_fused);
            let mut sources = side.model[step.node]
                .present_inputs()
                .filter(|&input| Some(input) != values || side.model[step.node].input(1) == values);
            let source = |value| Some(anchors[index][side.model[side.roles.source(value)?].producer()?]);
            let anchor =
                values.and_then(|_| sources.by_ref().filter_map(source).max()).unwrap_or(anchors[index][step.node]);
            groups.entry(anchor).or_default()[index].push(step);
        }
    }
    for [mut olds, mut news] in groups.into_values() {
        let is_free = |side: usize, step: &Step| !step.has_kernel || !is_paired[side][step.node];
        let tests: [Test<Step>; 3] = [
            &|a, b| a.has_kernel && b.has_kernel && twins.get(&a.node) == Some(&b.node),
            &|a, b| is_free(0, a) && is_free(1, b) && a.title == b.title && !a.has_kernel,
            &|a, b| is_free(0, a) && is_free(1, b) && a.family == b.family,
        ];
        for test in tests {
            olds.retain(|was| {
                let Some(at) = news.iter().position(|now| test(was, now)) else { return true };
                let now = news.remove(at);
                let names = [sides[0].name(was.node), sides[1].name(now.node)];
                out.changes.extend(was.difference(now).map(|it| Change::changed(Part::Operator(now.node), names, it)));
                out.nodes[was.node] = Some(now.node);
                if let Some((from, to)) = sides[0].model[was.last].output(0).zip(sides[1].model[now.last].output(0)) {
                    out.values[from] = Some(to);
                }
                false
            });
        }
        for (index, (kind, rest)) in [(Kind::Removed, olds), (Kind::Added, news)].into_iter().enumerate() {
            for step in rest.into_iter().filter(|step| is_free(index, step) && sides[index].varies[step.node]) {
                let side = &sides[index];
                let place = side.flow.producers(step.node).first().map(|&from| format!(" after {}", side.name(from)));
                let message = step.title.clone() + &place.unwrap_or_default();
                out.changes.push(Change::new(kind, Part::Operator(step.node), side.name(step.node), message));
            }
        }
    }
}

fn compare_arrays(
    sides: &[Side; 2],
    arrays: &[Vec<Array>; 2],
    pairs: &[[usize; 2]],
    rules: &Rules,
    out: &mut Comparison,
) {
    let name = |side: usize, array: &Array| sides[side].model[array.value].name.clone();
    let part = |array: &Array| Part::Weight(array.value, Some(array.reader));
    let mut seen = FxHashSet::default();
    let both = pairs.iter().map(|pair| [&arrays[0][pair[0]], &arrays[1][pair[1]]]);
    let distinct: Vec<_> = both.filter(|pair| seen.insert(pair.map(Array::identity))).collect();
    let mut differences: Vec<_> =
        distinct.par_iter().map(|&pair| arrangement::difference(sides, pair, rules)).collect();
    let is_changed: Vec<_> = differences.iter().map(|it| it.distance.is_some() || rules.ignores_weights).collect();
    for (side, kind) in [Kind::Removed, Kind::Added].into_iter().enumerate() {
        let paired: FxHashSet<_> = pairs.iter().map(|pair| arrays[side][pair[side]].identity()).collect();
        let mut seen = FxHashSet::default();
        let rest = arrays[side].iter().filter(|array| !paired.contains(&array.identity()));
        for array in rest.filter(|array| !array.is_neutral(&sides[side]) && seen.insert(array.value)) {
            // A normalization's shift may have gone into the biases of the layers that read it.
            let next = sides[side].products_after_normalization(array.reader);
            let took_it = |&at: &usize| {
                is_changed[at] && !distinct[at][side].is_kernel() && next.contains(&distinct[at][side].reader)
            };
            let takers: Vec<_> = (0..distinct.len()).filter(took_it).collect();
            for &at in &takers {
                differences[at] = weights::Difference { unread: Some(FOLDED.to_owned()), ..Default::default() };
            }
            if array.importance == Importance::Minor || !sides[side].varies[array.reader] || !takers.is_empty() {
                out.unread.push((name(side, array), FOLDED.to_owned()));
            } else {
                out.changes.push(Change::new(kind, part(array), name(side, array), array.type_text(&sides[side])));
            }
        }
    }
    let named = distinct.iter().zip(differences).map(|([was, now], it)| (part(now), [name(0, was), name(1, now)], it));
    let changed = weights::ranked(named.collect(), out);
    out.changes.extend(changed);
}
