//! The arithmetic and the reading that no runtime can avoid.

use opscope_ir::{Dim, GraphId, Kind, NodeId, SecondaryMap, ValueId};
use opscope_ops::settings::{Attention, Fused, Settings};

use super::{Gradients, Run, StoredParameters};

/// What a run is taken for.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Forward,
    /// Forward and backward.
    Training(&'a Gradients),
    /// The run is that of one chunk of a prompt. It stands for `count` in a row, which follow `before` tokens.
    Chunks {
        before: u64,
        count: u64,
    },
    /// The run is that of one token, and so many have come before it.
    Token {
        context: u64,
    },
}

/// One operator's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub macs: f64,
    /// Of parameters.
    pub bytes: f64,
    pub cache_elements: f64,
}

struct Meter<'a> {
    run: Run<'a>,
    /// The bytes of the parameters that a stored value is made from.
    behind: SecondaryMap<ValueId, f64>,
}

impl Work {
    /// For each operator of the main graph that has any. `None` if a cost is no number.
    ///
    /// The outputs in `cache` are keys and values that a run reads once.
    pub fn of(run: Run, parameters: &StoredParameters, cache: &[ValueId], step: Step) -> Option<Vec<(NodeId, Self)>> {
        let (model, meter) = (run.model, Meter::new(run, parameters));
        let mut all = Vec::new();
        for &node in &model.main().nodes {
            let mut work = Self { macs: number(run.shapes.macs(node))?, bytes: meter.read(node), cache_elements: 0.0 };
            if let Step::Chunks { count, .. } = step {
                work = Self { macs: work.macs * count as f64, bytes: work.bytes * count as f64, ..work };
            }
            let is_attention = model.op(node).kind == Kind::Attention;
            if let Some(Fused::Attention(attention)) = is_attention.then(|| run.shapes.fused(model, node)).flatten() {
                work = attending(run, node, &attention, step, work).unwrap_or(work);
            }
            let handed_out = model[node].present_outputs().filter(|output| cache.contains(output));
            work.cache_elements += handed_out.map(|output| number(&run.elements(output))).sum::<Option<f64>>()?;
            if let Step::Training(gradients) = step {
                let factors = model[node].present_inputs().take(2).filter(|&input| gradients.has(input)).count();
                work = Self { macs: work.macs * (1 + factors) as f64, cache_elements: 0.0, ..work };
            }
            all.extend((work.macs + work.bytes + work.cache_elements > 0.0).then_some((node, work)));
        }
        Some(all)
    }
}

/// A kernel skips the keys that a causal mask or a window hides.
fn attending(run: Run, node: NodeId, attention: &Attention, step: Step, whole: Work) -> Option<Work> {
    let lengths = |slot| match run.shapes.ty(run.model[node].input(slot)?).shape()? {
        [batch, _, tokens, _] => number(batch).zip(number(tokens)),
        _ => None,
    };
    let ((batch, queries), (_, keys)) = (lengths(0)?, lengths(1)?);
    let window = attention.window.map_or(f64::INFINITY, |window| window.max(1) as f64);
    let pairs_within = |tokens: f64| {
        let most = window.min(tokens);
        most * tokens - most * (most - 1.0) / 2.0
    };
    let is_masked = attention.is_causal == Some(true) && !attention.projects && queries == keys && keys > 0.0;
    let (kept, seen_by_each) = match step {
        Step::Token { context } if attention.cached.is_some() => {
            ((window - 1.0).min(context as f64), window.min(context as f64 + 1.0))
        }
        // Each chunk reads the cache as it is at its end, which grows until the window is full.
        Step::Chunks { before, count } if is_masked => {
            let (before, count) = (before as f64, count as f64);
            let end = before + count * keys;
            let most = end.min(window - 1.0);
            let growing = ((most - before) / keys).floor().max(0.0);
            let kept = growing * (before + keys * (growing + 1.0) / 2.0) + (count - growing) * most;
            (kept, (pairs_within(end) - pairs_within(before)) / (count * keys))
        }
        _ if is_masked => (keys.min(window - 1.0), pairs_within(keys) / keys),
        _ => return None,
    };
    let cache_elements = batch * kept * attention.cached.unwrap_or(0) as f64;
    Some(Work { macs: whole.macs * seen_by_each / keys, cache_elements, ..whole })
}

impl<'a> Meter<'a> {
    fn new(run: Run<'a>, parameters: &StoredParameters) -> Self {
        let (model, mut behind) = (run.model, SecondaryMap::new());
        for value in model.values.keys() {
            behind[value] = parameters.of(value).map_or(0.0, |parameter| parameter.bytes as f64);
        }
        let mut meter = Self { run, behind };
        for &node in model.graphs_within(GraphId::MAIN).iter().flat_map(|&graph| &model[graph].nodes) {
            let outputs: Vec<_> = model[node].present_outputs().filter(|&it| run.costs.is_stored(it)).collect();
            let bytes = if outputs.is_empty() { 0.0 } else { meter.operands(node) / outputs.len() as f64 };
            outputs.into_iter().for_each(|output| meter.behind[output] += bytes);
        }
        meter
    }

    /// What only prepares a weight does so once, or within the operator that reads the result.
    fn read(&self, node: NodeId) -> f64 {
        let Run { model, costs, .. } = self.run;
        if model[node].present_outputs().all(|output| costs.is_stored(output)) {
            return 0.0;
        }
        let bodies = model[node].bodies().map(|(_, body)| body).filter(|&body| self.run.is_entered(body));
        let inside = bodies.map(|body| model[body].nodes.iter().map(|&inner| self.read(inner)).sum());
        inside.reduce(f64::min).unwrap_or_else(|| self.operands(node))
    }

    fn operands(&self, node: NodeId) -> f64 {
        let bytes: f64 = self.run.model[node].present_inputs().map(|input| self.behind[input]).sum();
        if bytes > 0.0 { bytes * self.share_read(node).unwrap_or(1.0).min(1.0) } else { 0.0 }
    }

    /// How much of its weights an operator reads, if not all.
    fn share_read(&self, node: NodeId) -> Option<f64> {
        let Run { model, shapes, .. } = self.run;
        let elements = |value: Option<ValueId>| number(&self.run.elements(value?));
        match model.op(node).kind {
            Kind::Measure | Kind::FillLike => Some(0.0),
            Kind::Gather | Kind::Embedding | Kind::Slice => {
                let slot =
                    if let Some(Settings::Gather { data, .. }) = shapes.settings(model, node) { data } else { 0 };
                Some(elements(model[node].output(0))? / elements(model[node].input(slot))?)
            }
            Kind::Experts => {
                let Fused::Experts { chosen } = shapes.fused(model, node)? else { return None };
                let shape = |value| shapes.ty(value).shape();
                let stacks = model[node].present_inputs().filter(|&input| self.behind[input] > 0.0);
                let experts = number(&stacks.filter_map(shape).find(|shape| shape.len() == 3)?[0])?;
                let tokens = elements(model[node].input(0))? / number(shape(model[node].input(0)?)?.last()?)?;
                // The chance that any token picks a given expert.
                Some(1.0 - (1.0 - (chosen? as f64 / experts).min(1.0)).powf(tokens))
            }
            _ => None,
        }
    }
}

fn number(dim: &Dim) -> Option<f64> {
    dim.fixed().map(|number| number.max(0) as f64)
}
