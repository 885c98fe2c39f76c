//! The memory that a run needs besides weights and cache, in a form that is quick to ask at many sizes.

use std::ops::RangeInclusive;

use opscope_ir::{Dim, GraphId, Kind, NodeId, SecondaryMap, Type, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Gradients, Run, holds_no_tensor};

/// An index into [`Activations::sizes`].
type Size = usize;

pub struct Activations {
    /// Each distinct number of bytes, with the first value that has it.
    sizes: Vec<(Dim, ValueId)>,
    main: Timeline,
    /// What the backward pass needs from the forward pass.
    saved: Vec<Size>,
}

/// What is alive at each step of one graph.
struct Timeline {
    steps: usize,
    spans: Vec<(Size, RangeInclusive<usize>)>,
    /// One at a time of those with the same step runs.
    bodies: Vec<(usize, Timeline)>,
}

/// The bytes at one setting of the sizes.
pub struct Measured {
    pub bytes: u64,
    /// The first value whose size is no number. It and its like count as nothing.
    pub unknown: Option<ValueId>,
}

struct Planner<'a> {
    run: Run<'a>,
    cache: &'a FxHashSet<ValueId>,
    sizes: Vec<(Dim, ValueId)>,
    places: FxHashMap<Dim, Size>,
    by_type: FxHashMap<&'a Type, Size>,
    of_value: SecondaryMap<ValueId, Option<Size>>,
}

impl Activations {
    /// The values in `cache` are left out. With `gradients`, those that are saved for them count on top of the peak.
    pub fn new(run: Run, cache: &FxHashSet<ValueId>, gradients: Option<&Gradients>) -> Self {
        let (sizes, places, by_type, of_value) = Default::default();
        let mut planner = Planner { run, cache, sizes, places, by_type, of_value };
        let main = planner.timeline(GraphId::MAIN);
        let mut saved = Vec::new();
        if let Some(gradients) = gradients {
            saved.extend(gradients.saved(run).into_iter().map(|value| planner.size(value)));
            for &node in run.model.main().nodes.iter().filter(|&&node| gradients.pass_through(run.model, node)) {
                let is_opaque = run.model.has_bodies(node) || run.model.op(node).kind == Kind::Recurrent;
                let unknown = run.model[node].output(0).filter(|_| is_opaque).map(|value| (Dim::UNKNOWN, value));
                saved.extend(unknown.or_else(|| planner.scratch(node)).map(|(bytes, value)| planner.add(bytes, value)));
            }
        }
        Self { sizes: planner.sizes, main, saved }
    }

    /// `number` gives a formula's value.
    pub fn measure(&self, number: impl Fn(&Dim) -> Option<u64>) -> Measured {
        let sizes: Vec<_> = self.sizes.iter().map(|(bytes, _)| number(bytes)).collect();
        let unknown = sizes.iter().position(Option::is_none).map(|size| self.sizes[size].1);
        let sizes: Vec<_> = sizes.into_iter().map(|bytes| i128::from(bytes.unwrap_or(0))).collect();
        let bytes = self.main.peak(&sizes) + self.saved.iter().map(|&size| sizes[size]).sum::<i128>();
        Measured { bytes: bytes.try_into().unwrap_or(u64::MAX), unknown }
    }
}

impl Timeline {
    fn peak(&self, sizes: &[i128]) -> i128 {
        let (mut changes, mut inside) = (vec![0; self.steps + 2], vec![0; self.steps + 2]);
        for (size, steps) in &self.spans {
            changes[*steps.start()] += sizes[*size];
            changes[*steps.end() + 1] -= sizes[*size];
        }
        self.bodies.iter().for_each(|(step, body)| inside[*step] = body.peak(sizes).max(inside[*step]));
        let mut alive = 0;
        let at_step = |(change, inside): (i128, i128)| {
            alive += change;
            alive + inside
        };
        changes.into_iter().zip(inside).map(at_step).max().unwrap_or(0)
    }
}

impl<'a> Planner<'a> {
    /// A body's inputs and outputs are those of its owner, and count there.
    fn timeline(&mut self, graph: GraphId) -> Timeline {
        let Run { model, costs, .. } = self.run;
        let (mut spans, mut bodies) = (Vec::new(), Vec::new());
        for (value, steps) in costs.lifetimes(model, graph) {
            let is_handed = || model[value].producer().is_none() || *steps.end() == model[graph].nodes.len();
            if !self.cache.contains(&value) && (graph == GraphId::MAIN || !is_handed()) && !self.is_void(value) {
                spans.push((self.size(value), steps));
            }
        }
        for (step, &node) in model[graph].nodes.iter().enumerate() {
            spans.extend(self.scratch(node).map(|(bytes, value)| (self.add(bytes, value), step..=step)));
            for (_, body) in model[node].bodies() {
                bodies.extend(self.run.is_entered(body).then(|| (step, self.timeline(body))));
            }
        }
        Timeline { steps: model[graph].nodes.len(), spans, bodies }
    }

    /// What is only an operator's way to say that it has run, or an optional result that nothing is known of.
    fn is_void(&self, value: ValueId) -> bool {
        let Run { model, shapes, .. } = self.run;
        let is_assertion = model[value].producer().is_some_and(|node| model.op(node).kind == Kind::Assert);
        is_assertion || holds_no_tensor(shapes.ty(value))
    }

    fn size(&mut self, value: ValueId) -> Size {
        let (run, ty) = (self.run, self.run.shapes.ty(value));
        let size = match (self.of_value[value].or_else(|| self.by_type.get(ty).copied()), ty) {
            (Some(size), _) => size,
            (None, Type::Tensor(_) | Type::Sparse(_) | Type::Unknown) => {
                let size = self.add(run.bytes_of(value, run.elements(value)), value);
                *self.by_type.entry(ty).or_insert(size)
            }
            (None, _) => self.add(self.contents(value), value),
        };
        *self.of_value[value].insert(size)
    }

    /// A list or a tuple is as large as what it was gathered or cut from.
    fn contents(&self, container: ValueId) -> Dim {
        let Run { model, shapes, costs, .. } = self.run;
        let Some(node) = model[container].producer().filter(|&node| !model.has_bodies(node)) else {
            return Dim::UNKNOWN;
        };
        let is_activation = |&value: &ValueId| !costs.is_stored(value) && !holds_no_tensor(shapes.ty(value));
        let bytes = |value| match self.of_value[value] {
            Some(size) => self.sizes[size].0.clone(),
            None if self.cache.contains(&value) => Dim::ZERO,
            None => self.run.bytes_of(value, self.run.elements(value)),
        };
        model[node].present_inputs().filter(is_activation).map(bytes).sum()
    }

    /// The hidden values of fused experts: one for each output of their products, as a spelled-out MLP has.
    fn scratch(&self, node: NodeId) -> Option<(Dim, ValueId)> {
        let Run { model, shapes, .. } = self.run;
        let (input, output) = model[node].input(0).zip(model[node].output(0))?;
        let width = shapes.ty(input).shape().filter(|_| model.op(node).kind == Kind::Experts)?.last()?;
        Some((self.run.bytes_of(input, shapes.macs(node).floor_div(width)), output))
    }

    fn add(&mut self, bytes: Dim, value: ValueId) -> Size {
        *self.places.entry(bytes).or_insert_with_key(|bytes| {
            self.sizes.push((bytes.clone(), value));
            self.sizes.len() - 1
        })
    }
}
