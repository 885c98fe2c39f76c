//! Every operator, with no modules. Only constants, and identities of constants, fold into the cards that read them.

use opscope_ir::{GraphId, Model, NodeId, SecondaryMap, Uses, ValueId};

use crate::{Card, Facts, Tint, View, canvas::Canvas, operator};

pub fn flat(facts: Facts<'_>) -> View {
    let model = facts.model;
    let mut drawer = Drawer { canvas: Canvas::new(facts), stored: stored_values(model) };
    model.main().inputs.iter().for_each(|&input| _ = drawer.canvas.input(input, None));
    drawer.nodes(&model.main().nodes, None);
    for &output in &model.main().outputs {
        let pill = drawer.canvas.pill(output, Tint::Output, None);
        drawer.canvas.take(pill, output);
    }
    drawer.canvas.finish()
}

struct Drawer<'a> {
    canvas: Canvas<'a>,
    /// For each value that is written on cards instead of coming by a wire, the weight or constant that it is.
    stored: SecondaryMap<ValueId, Option<ValueId>>,
}

impl Drawer<'_> {
    fn nodes(&mut self, nodes: &[NodeId], frame: Option<u32>) {
        let model = self.canvas.facts.model;
        for &node in nodes {
            let stored = &self.stored;
            if model[node].output(0).is_some_and(|output| stored[output].is_some()) {
                self.canvas.view.folded += 1;
                continue;
            }
            let card =
                Card { frame, ..operator::card(model, node, |value| Some(operator::stored(model, stored[value]?))) };
            for (body, frame) in self.canvas.operator(node, card, &|value| stored[value].is_none().then_some(value)) {
                self.nodes(&model[body].nodes, frame);
            }
        }
    }
}

fn stored_values(model: &Model) -> SecondaryMap<ValueId, Option<ValueId>> {
    let uses = Uses::new(model);
    let mut is_output = SecondaryMap::new();
    model.graphs.values().flat_map(|graph| &graph.outputs).for_each(|&value| is_output[value] = true);
    let mut stored = SecondaryMap::with_capacity(model.values.len());
    for graph in model.graphs_within(GraphId::MAIN) {
        model[graph].weights.iter().for_each(|&weight| stored[weight] = Some(weight));
        for &id in &model[graph].nodes {
            let (node, op) = (&model[id], model.op(id));
            // One that nothing reads, or that is a result, would vanish if it were folded.
            let [Some(output)] = node.outputs[..] else { continue };
            if !is_output[output] && !uses.of(output).is_empty() {
                let copied = node.input(0).filter(|_| op.is_identity()).and_then(|input| stored[input]);
                stored[output] = copied.or(op.is_constant().then_some(output));
            }
        }
    }
    stored
}
