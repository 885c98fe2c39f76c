//! The architecture figure: modules as boxes, each repeat drawn once, and plumbing left out.
//!
//! A [`Folding`] says how repeats are drawn and an [`Opening`] which groups are open. An [`Overview`] reduces the
//! model to one instance of each repeat, once; after that, a view for any opening costs only what it shows.

mod arithmetic;
mod bundles;
mod captions;
mod cards;
mod character;
mod checkpoint;
mod compose;
mod condense;
mod ends;
mod exits;
mod figure;
mod folding;
mod opening;
mod page;
mod stand_ins;
mod surroundings;
mod symbols;
mod twins;
mod wording;

use std::sync::Arc;

use opscope_ir::NodeId;
use opscope_passes::{
    costs::Costs,
    modules::{GroupId, Outline},
};

pub use self::{ends::families, figure::Wishes, folding::Folding, opening::Opening, page::Page};
use self::{
    surroundings::{Surroundings, groups_within, own_nodes, totals},
    twins::Twins,
};
use crate::{Facts, Hidden, Omitted, Overlay, Quantity, View, numbers::percent, sparse::Sparse};

pub struct Overview<'a> {
    facts: Facts<'a>,
    outline: &'a Outline,
    costs: &'a Costs,
    surroundings: Arc<Surroundings<'a>>,
    /// The group that fills the picture.
    root: GroupId,
    /// That and all within it.
    groups: Vec<GroupId>,
    folding: Folding,
    hidden: Hidden,
    omitted: Omitted,
    twins: Twins,
    /// For each group that is drawn, what it holds in all instances of the repeats around it.
    loads: Sparse<GroupId, Load>,
    node_macs: Sparse<NodeId, f64>,
    footnotes: wording::Footnotes,
}

#[derive(Clone, Copy, Default)]
struct Load {
    /// Visible ones only, with those in bodies.
    operators: usize,
    /// At nominal sizes.
    macs: f64,
    /// Whether the cost of some operator is unknown.
    is_partial: bool,
}

impl std::ops::AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        (self.operators, self.macs) = (self.operators + other.operators, self.macs + other.macs);
        self.is_partial |= other.is_partial;
    }
}

impl<'a> Overview<'a> {
    pub fn new(
        facts: Facts<'a>,
        outline: &'a Outline,
        costs: &'a Costs,
        root: GroupId,
        folding: Folding,
        hidden: Hidden,
    ) -> Self {
        Self::within(Arc::new(Surroundings::new(facts)), outline, costs, root, folding, hidden)
    }

    /// An overview with the same settings that another group fills.
    pub fn of(&self, root: GroupId) -> Self {
        Self::within(
            self.surroundings.clone(),
            self.outline,
            self.costs,
            root,
            self.folding.clone(),
            self.hidden.clone(),
        )
    }

    fn within(
        surroundings: Arc<Surroundings<'a>>,
        outline: &'a Outline,
        costs: &'a Costs,
        root: GroupId,
        folding: Folding,
        hidden: Hidden,
    ) -> Self {
        let facts = surroundings.facts;
        let twins = Twins::new(&surroundings, outline, root, &folding);
        let groups = groups_within(facts.model, outline, root);
        let footnotes = wording::footnotes(facts, outline, costs, &groups);
        let (loads, mut node_macs) = (Sparse::default(), Sparse::default());
        // A body's cost is its owner's: a branch may never run, and a loop's body runs many times.
        for &node in outline.visible(root) {
            node_macs[twins.node(node)] += costs.at_nominal_sizes(costs.macs_of(facts.shapes, node));
        }
        let mut overview = Self {
            facts,
            outline,
            costs,
            surroundings,
            root,
            groups,
            folding,
            hidden,
            omitted: Omitted::default(),
            twins,
            loads,
            node_macs,
            footnotes,
        };
        overview.loads = totals(outline, &overview.groups, |node| overview.load_of(node));
        overview
    }

    #[must_use]
    pub fn omitting(self, omitted: Omitted) -> Self {
        Self { omitted, ..self }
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
    pub fn overlay<'q>(&self, quantity: &'q Quantity) -> Overlay<'q> {
        let nodes = self.groups.iter().flat_map(|&group| own_nodes(self.outline, group));
        let mut overlay = Overlay::new(self.facts.model, quantity, nodes.map(|node| (node, self.twins.node(node))));
        overlay.groups = totals(self.outline, &self.groups, |node| overlay.closed[node]);
        for &(module, amount) in &quantity.of_modules {
            let around = self.outline.ancestors(self.drawn_for(module));
            around.for_each(|group| overlay.groups[group] += amount);
        }
        overlay
    }

    fn footnotes(&self) -> impl Iterator<Item = String> {
        let wording::Footnotes { shares, totals, origin } = &self.footnotes;
        let shares = shares.iter().filter(|_| self.loads[self.root].macs > 0.0 && !self.omitted.shares);
        shares.chain(totals.iter().filter(|_| !self.omitted.totals)).chain(origin).cloned()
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
        let is_partial = !self.facts.shapes.macs(node).is_known();
        Load { operators: self.twins.copies(node) * (1 + inner), macs: self.node_macs[node], is_partial }
    }

    /// A part of all the multiply-accumulates in the picture.
    fn share(&self, load: Load) -> Option<f64> {
        (load.macs > 0.0).then(|| (load.macs / self.loads[self.root].macs).min(1.0))
    }

    /// A share of a total that is partial is only an upper bound, and that of a part that is partial is not even that.
    fn share_text(&self, load: Load) -> Option<String> {
        let text = percent(self.share(load).filter(|_| !load.is_partial && !self.omitted.shares)?);
        match self.loads[self.root].is_partial && !text.starts_with('<') {
            true => (!text.starts_with('>') && text != percent(1.0)).then(|| format!("≤{text}")),
            false => Some(text),
        }
    }

    fn share_bar(&self, load: Load) -> Option<f32> {
        self.share(load).filter(|_| !self.loads[self.root].is_partial && !self.omitted.shares).map(|share| share as f32)
    }
}
