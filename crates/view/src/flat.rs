//! Every operator, with no modules. Only constants, and identities of constants, fold into the cards that read them.

use opscope_ir::{NodeId, SecondaryMap, Uses, ValueId};
use opscope_passes::modules::Role;
use rayon::prelude::*;

use crate::{Card, Facts, Tint, View, canvas::Canvas, operator};

/// So many cards are made at once, on all cores.
const BATCH: usize = 8192;

pub fn flat(facts: Facts<'_>) -> View {
    let graph = facts.model.main();
    let mut drawer = Drawer::new(facts);
    graph.inputs.iter().for_each(|&input| _ = drawer.canvas.input(input, None));
    drawer.nodes(&graph.nodes, None);
    drawer.finish(&graph.outputs, Canvas::pill)
}

/// Some nodes of one graph, with a pill for each value that comes from or goes to the rest.
pub fn flat_part(facts: Facts<'_>, nodes: &[NodeId]) -> View {
    let model = facts.model;
    let mut drawer = Drawer::new(facts);
    drawer.nodes(nodes, None);
    let mut is_drawn = SecondaryMap::new();
    let bodies = nodes.iter().flat_map(|&node| model[node].bodies()).flat_map(|(_, body)| model.graphs_within(body));
    nodes.iter().chain(bodies.flat_map(|body| &model[body].nodes)).for_each(|&node| is_drawn[node] = true);
    let leaves = |&value: &ValueId| {
        let is_read_outside = || drawer.uses.of(value).iter().any(|usage| !is_drawn[usage.node]);
        drawer.stored[value].is_none() && (drawer.is_output[value] || is_read_outside())
    };
    let outputs: Vec<_> = nodes.iter().flat_map(|&node| model[node].present_outputs()).filter(leaves).collect();
    drawer.finish(&outputs, Canvas::inner_pill)
}

struct Drawer<'a> {
    canvas: Canvas<'a>,
    uses: Uses,
    is_output: SecondaryMap<ValueId, bool>,
    /// For each value that is written on cards instead of coming by a wire, the weight or constant that it is.
    stored: SecondaryMap<ValueId, Option<ValueId>>,
}

impl<'a> Drawer<'a> {
    fn new(facts: Facts<'a>) -> Self {
        let model = facts.model;
        let (uses, mut is_output) = (Uses::new(model), SecondaryMap::new());
        model.graphs.values().flat_map(|graph| &graph.outputs).for_each(|&value| is_output[value] = true);
        let mut stored = SecondaryMap::with_capacity(model.values.len());
        for graph in model.graphs.values() {
            graph.weights.iter().for_each(|&weight| stored[weight] = Some(weight));
        }
        for (id, node) in &model.nodes {
            // One that nothing reads, or that is a result, would vanish if it were folded.
            let [Some(output)] = node.outputs[..] else { continue };
            if !is_output[output] && !uses.of(output).is_empty() {
                let copied = node.input(0).filter(|_| model.op(id).is_identity()).and_then(|input| stored[input]);
                stored[output] = copied.or(model.op(id).is_constant().then_some(output));
            }
        }
        Self { canvas: Canvas::new(facts), uses, is_output, stored }
    }

    fn nodes(&mut self, nodes: &[NodeId], frame: Option<u32>) {
        let model = self.canvas.facts.model;
        let is_drawn = |node: &NodeId| model[*node].output(0).is_none_or(|output| self.stored[output].is_none());
        let drawn: Vec<_> = nodes.iter().copied().filter(is_drawn).collect();
        self.canvas.view.cards.reserve(drawn.len() + model.main().outputs.len());
        for batch in drawn.chunks(BATCH) {
            for (&node, card) in batch.iter().zip(self.cards(batch, frame)) {
                let stored = &self.stored;
                for (body, frame) in self.canvas.operator(node, card, &|value| stored[value].is_none().then_some(value))
                {
                    self.nodes(&model[body].nodes, frame);
                }
            }
        }
    }

    fn cards(&self, nodes: &[NodeId], frame: Option<u32>) -> Vec<Card> {
        let facts @ Facts { model, roles, .. } = self.canvas.facts;
        let stored = &self.stored;
        let card = |&node: &NodeId| {
            let mut card = operator::card(facts, node, |value| Some(operator::stored(model, stored[value]?)));
            if roles.of(node) == Role::ShapeArithmetic {
                (card.tint, card.weight) = (Tint::Quiet, 0);
            }
            Card { frame, ..card }
        };
        nodes.par_iter().with_min_len(512).map(card).collect()
    }

    fn finish(mut self, outputs: &[ValueId], pill: fn(&mut Canvas<'a>, ValueId, Tint, Option<u32>) -> u32) -> View {
        for &output in outputs {
            let pill = pill(&mut self.canvas, output, Tint::Output, None);
            self.canvas.take(pill, output);
        }
        self.canvas.finish()
    }
}
