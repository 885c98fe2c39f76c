//! The keys and values that a model keeps from one run to the next.

use std::collections::BTreeSet;

use opscope_ir::{Binary, DType, Dim, Kind, Model, NodeId, Origin, Uses, ValueId};
use opscope_ops::settings::Fused;
use rustc_hash::FxHashSet;

use super::Costs;
use crate::shapes::Shapes;

/// No exporter puts more steps between a cache and the product that reads it, or between that and the softmax.
const LONGEST_WAY: usize = 10;
/// How many readers of one value are followed, in the first half of that way.
const MOST_READERS: usize = 3;

/// The key-value cache after one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    /// A formula, while dimensions are unset.
    pub elements: Dim,
    pub dtype: Option<DType>,
    /// The outputs that hold it, which count among the activations too. A graph from a description has none.
    pub outputs: Vec<ValueId>,
}

impl Costs {
    /// `None` unless attention says what it keeps, or the model hands out the keys and values of its attention.
    pub fn cache(&self, model: &Model, shapes: &Shapes) -> Option<Cache> {
        let attention = model.main().nodes.iter().filter(|&&node| model.op(node).kind == Kind::Attention);
        let stated: Vec<_> = attention.filter_map(|&node| stated(model, shapes, node)).collect();
        if let Some(&(_, dtype)) = stated.first() {
            let elements = stated.into_iter().map(|(elements, _)| elements).sum();
            return Some(Cache { elements, dtype, outputs: Vec::new() });
        }
        let (outputs, inputs) = exchanged(model, shapes)?;
        let size = |&value: &ValueId| shapes.ty(value).shape().map_or(Dim::UNKNOWN, |shape| shape.iter().product());
        let elements = outputs.iter().chain(&inputs).map(size).sum();
        Some(Cache { elements, dtype: shapes.ty(*outputs.first()?).dtype(), outputs })
    }
}

fn stated(model: &Model, shapes: &Shapes, node: NodeId) -> Option<(Dim, Option<DType>)> {
    let Fused::Attention(attention) = shapes.fused(model, node)? else { return None };
    let (per_token, keys) = (attention.cached?, shapes.ty(model[node].input(1)?));
    let [batch, _, tokens, _] = keys.shape()? else { return None };
    // The next token is the last of its own window.
    let kept = attention.window.map_or_else(|| tokens.clone(), |window| tokens.min(window.max(1) - 1));
    Some((batch * kept * per_token, attention.cache_dtype.or(keys.dtype())))
}

/// The outputs that hold keys and values, and the inputs that hold those which stay as they are, as an encoder's do.
fn exchanged(model: &Model, shapes: &Shapes) -> Option<(Vec<ValueId>, Vec<ValueId>)> {
    let has_heads = |&value: &ValueId| shapes.ty(value).shape().is_some_and(|shape| shape.len() >= 4);
    let candidates: BTreeSet<_> = model.main().outputs.iter().copied().filter(has_heads).collect();
    candidates.first()?;
    let (search, mut operands) = (Search { model, uses: Uses::new(model) }, FxHashSet::default());
    let mut is_attended = |value| search.operand(value, LONGEST_WAY).is_some_and(|operand| operands.insert(operand));
    let (outputs, others): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|&output| is_attended(output) | search.is_kept_by_attention(output));
    let inputs: Vec<_> = model.main().inputs.iter().copied().filter(|&it| has_heads(&it) && is_attended(it)).collect();
    // An output that is like the others may be a part of the cache that was missed, and a part is no answer.
    let types: FxHashSet<_> = outputs.iter().map(|&output| shapes.ty(output)).collect();
    others.into_iter().all(|other| !types.contains(shapes.ty(other))).then_some((outputs, inputs))
}

struct Search<'a> {
    model: &'a Model,
    uses: Uses,
}

impl Search<'_> {
    /// An operator of attention gives its cache in the two outputs after its result.
    fn is_kept_by_attention(&self, value: ValueId) -> bool {
        let Origin::Node { node, slot: slot @ (1 | 2) } = self.model[value].origin else { return false };
        let op = self.model.op(node);
        op.kind == Kind::Attention && op.output_port(slot as usize).is_some_and(|port| port.name.starts_with("present"))
    }

    /// The node and slot at which a value is the keys or values of attention, once rearranged, repeated or scaled.
    fn operand(&self, value: ValueId, steps: usize) -> Option<(NodeId, usize)> {
        self.readers(value, steps).find_map(|(node, slot)| match self.model.op(node).kind {
            // One with outputs for its cache has these in those.
            Kind::Attention => (matches!(slot, 1 | 2) && self.model[node].output(1).is_none()).then_some((node, slot)),
            Kind::MatMul if slot == 1 => {
                let attends = self.reaches_softmax(self.model[node].output(0)?, LONGEST_WAY)
                    || self.follows_softmax(self.model[node].input(0)?);
                attends.then_some((node, slot))
            }
            kind if slot == 0 && (keeps_elements(kind) || kind == Kind::Binary(Binary::Multiply)) => {
                self.operand(self.model[node].output(0)?, steps - 1)
            }
            _ => None,
        })
    }

    fn reaches_softmax(&self, scores: ValueId, steps: usize) -> bool {
        self.readers(scores, steps).any(|(node, _)| match self.model.op(node).kind {
            Kind::Softmax => true,
            kind if kind.multiplies() => false,
            _ => self.model[node].output(0).is_some_and(|next| self.reaches_softmax(next, steps - 1)),
        })
    }

    fn follows_softmax(&self, shares: ValueId) -> bool {
        let earlier = |&node: &NodeId| {
            let slot = if self.model.op(node).kind == Kind::Select { 2 } else { 0 };
            self.model[self.model[node].input(slot)?].producer()
        };
        let makers = std::iter::successors(self.model[shares].producer(), earlier).take(LONGEST_WAY);
        let mut kinds = makers.map(|node| self.model.op(node).kind).take_while(|kind| !kind.multiplies());
        kinds.any(|kind| kind == Kind::Softmax)
    }

    fn readers(&self, value: ValueId, steps: usize) -> impl Iterator<Item = (NodeId, usize)> {
        let uses = self.uses.of(value).iter().filter(|it| self.model.op(it.node).kind != Kind::Measure);
        uses.take(if steps > LONGEST_WAY / 2 { MOST_READERS } else { steps.min(1) })
            .map(|it| (it.node, it.slot as usize))
    }
}

fn keeps_elements(kind: Kind) -> bool {
    kind.only_rearranges() || matches!(kind, Kind::Identity | Kind::Cast | Kind::Broadcast | Kind::Tile | Kind::Slice)
}
