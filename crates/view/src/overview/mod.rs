//! The architecture figure: modules as boxes, each repeat drawn once, and plumbing left out.
//!
//! A [`Folding`] says how repeats are drawn and an [`Opening`] which groups are open. An [`Overview`] reduces the
//! model to one instance of each repeat, once; after that, a view for any opening costs only what it shows.

mod arithmetic;
mod bundles;
mod cards;
mod character;
mod checkpoint;
mod compose;
mod condense;
mod ends;
mod exits;
mod folding;
mod opening;
mod page;
mod stand_ins;
mod symbols;
mod twins;
mod wording;

use opscope_ir::{GraphId, NodeId, SecondaryMap};
use opscope_passes::{
    costs::Costs,
    modules::{GroupId, Outline},
};

use self::twins::Twins;
pub use self::{folding::Folding, opening::Opening, page::Page};
use crate::{Facts, Hidden, View};

pub struct Overview<'a> {
    facts: Facts<'a>,
    outline: &'a Outline,
    /// The group that fills the picture.
    root: GroupId,
    folding: Folding,
    hidden: Hidden,
    twins: Twins,
    /// For each group that is drawn, what it holds in all instances of the repeats around it.
    loads: SecondaryMap<GroupId, Load>,
    node_macs: SecondaryMap<NodeId, f64>,
    footnotes: Vec<String>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    /// Visible ones only, with those in bodies.
    operators: usize,
    /// At nominal sizes.
    macs: f64,
}

impl std::ops::AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        (self.operators, self.macs) = (self.operators + other.operators, self.macs + other.macs);
    }
}

impl<'a> Overview<'a> {
    pub fn new(
        facts: Facts<'a>,
        outline: &'a Outline,
        costs: &Costs,
        root: GroupId,
        folding: Folding,
        hidden: Hidden,
    ) -> Self {
        let twins = Twins::new(facts, outline, root, &folding);
        // A body's cost is its owner's: a branch may never run, and a loop's body runs many times.
        let graph = outline.visible(root).first().map_or(GraphId::MAIN, |&node| facts.model[node].graph);
        let mut node_macs = SecondaryMap::new();
        for node in
            facts.model.nodes.keys().filter(|&node| facts.roles.is_visible(node) && facts.model[node].graph == graph)
        {
            node_macs[twins.node(node)] += costs.at_nominal_sizes(costs.macs_of(facts.shapes, node));
        }
        let footnotes = wording::footnotes(facts, outline, costs, root);
        let mut overview =
            Self { facts, outline, root, folding, hidden, twins, loads: SecondaryMap::new(), node_macs, footnotes };
        overview.loads = outline.totals(|node| overview.load_of(node));
        overview
    }

    pub fn view(&self, opening: &Opening) -> View {
        let view = if self.is_checkpoint() { checkpoint::view(self, opening) } else { compose::view(self, opening) };
        let mut view = self.hidden.apply(self.facts.model, view);
        if opening.is_condensed {
            condense::apply(self.facts, &mut view);
        }
        view
    }

    /// A card counts the quantity of all instances that it stands for.
    pub fn overlay<'q>(&self, quantity: &'q crate::Quantity) -> crate::Overlay<'q> {
        crate::Overlay::new(self.facts.model, Some(self.outline), quantity, |node| self.twins.node(node))
    }

    fn is_checkpoint(&self) -> bool {
        let main = self.facts.model.main();
        main.nodes.is_empty() && main.outputs.is_empty() && !main.weights.is_empty()
    }

    /// What a node's closed card stands for: itself, its twins, and their bodies.
    fn load_of(&self, node: NodeId) -> Load {
        let Facts { model, roles, .. } = self.facts;
        if self.twins.copies(node) == 0 {
            return Load::default();
        }
        let bodies = model[node].bodies().flat_map(|(_, body)| model.graphs_within(body));
        let inner = bodies.flat_map(|body| &model[body].nodes).filter(|&&inner| roles.is_visible(inner)).count();
        Load { operators: self.twins.copies(node) * (1 + inner), macs: self.node_macs[node] }
    }

    /// A part of all the multiply-accumulates in the picture.
    fn share(&self, load: Load) -> Option<f64> {
        (load.macs > 0.0).then(|| (load.macs / self.loads[self.root].macs).min(1.0))
    }
}
