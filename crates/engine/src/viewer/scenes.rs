//! Turns what the viewer asks for into scenes.

use std::sync::{Mutex, PoisonError};

use opscope_ir::{EntityRef, GraphId};
use opscope_passes::modules::{GroupId, Outline};
use opscope_render::Scene;
use opscope_view::{Folding, Hidden, Layers, Omitted, Opening, Overlay, Overview, Quantity, View, legible};
use serde::Deserialize;

use super::wording::for_page;
use crate::{
    Error, ExportOptions, Model, Result,
    export::{
        colouring::Cost,
        selection::{MOST_BOXES, nodes_in, with_page},
    },
    progress,
};

const LONGEST_WARNING: usize = 140;

/// What the viewer wants to see. Groups go by their index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Request {
    /// The group that fills the picture, if not the whole model.
    pub scope: Option<usize>,
    pub flat: bool,
    pub arithmetic: bool,
    pub colour: Option<Cost>,
    /// The groups that were opened or closed, in that order.
    pub edits: Vec<(usize, bool)>,
    /// The instances to draw for their repeats.
    pub shown: Vec<usize>,
}

/// The opening that each scope starts from. Finding it takes many trial layouts, so it is kept.
#[derive(Default)]
pub struct FirstOpenings(Mutex<Vec<(GroupId, Opening)>>);

/// A model whose calls of functions are expanded, so that they open like modules.
#[derive(Clone, Copy)]
pub struct Scenes<'a> {
    pub model: &'a Model,
    pub outline: &'a Outline,
    options: &'a ExportOptions,
}

impl<'a> Scenes<'a> {
    pub fn new(stored: &'a Model, options: &'a ExportOptions) -> Self {
        let model = stored.expanded();
        Self { model, outline: model.outline(), options }
    }

    pub fn main(&self) -> GroupId {
        self.outline.root(GraphId::MAIN)
    }

    /// A small model is shown whole, with no repeat folded.
    fn is_small(&self) -> bool {
        !self.model.ir.nodes.is_empty() && self.outline.visible(self.main()).len() <= MOST_BOXES
    }

    /// Whether the model is so small and bare that its groups would only be in the way.
    pub fn is_plain(&self) -> bool {
        self.is_small()
            && self.model.ir.nodes.len() <= MOST_BOXES
            && self.outline.groups().all(|(_, group)| group.synthetic || group.parent.is_none())
    }

    /// Whether every cost is known, so that parts have a share of the whole.
    pub fn has_shares(&self) -> bool {
        self.model.ir.main().nodes.iter().all(|&node| self.model.shapes().macs(node).is_known())
    }

    pub fn layers(&self) -> &'a Layers {
        &self.options.layers
    }

    pub fn folding(&self) -> Folding {
        // Under layers, the instances of a repeat differ.
        if self.is_small() || !self.layers().is_empty() { Folding::unrolled() } else { Folding::default() }
    }

    pub fn layered(&self, overview: Option<&Overview<'_>>, view: View) -> View {
        let mut view = self.layers().apply(&self.model.ir, overview, view);
        overview.inspect(|overview| self.layers().sum_up(&self.model.ir, overview, &mut view));
        view.footnotes
            .extend(self.layers().warnings.iter().map(|warning| legible(&for_page(warning), LONGEST_WARNING)));
        view
    }

    /// Where cards state shares of a measurement, they state none of the cost.
    pub fn overview(&self, root: GroupId, folding: Folding) -> Overview<'a> {
        Overview::new(self.model.facts(), self.outline, self.model.costs(), root, folding, Hidden::default())
            .omitting(self.omitted())
    }

    pub fn omitted(&self) -> Omitted {
        Omitted { shares: self.layers().states_amounts, totals: self.layers().is_comparison, ..Omitted::default() }
    }

    pub fn first_opening(&self, overview: &Overview<'_>) -> Opening {
        match self.options.depth {
            Some(depth) => overview.open_to_depth(depth),
            None if self.is_small() => self.options.layers.opening(overview, || overview.open_all_but_atoms()),
            None => self.options.layers.opening(overview, || with_page(self.options, |page| overview.fill(page))),
        }
    }

    pub fn flat(&self, root: GroupId, quantity: Option<&Quantity>) -> View {
        let facts = self.model.facts();
        let part = || opscope_view::flat_part(facts, &nodes_in(self.outline, root));
        let mut view = self.layered(None, if root == self.main() { opscope_view::flat(facts) } else { part() });
        quantity.inspect(|quantity| Overlay::flat(facts.model, quantity).apply(&mut view));
        view
    }

    fn packet(&self, view: View) -> Vec<u8> {
        progress::phase("laying out");
        Scene::new(view, self.options.direction).to_packet()
    }

    pub fn answer(&self, request: &Request, first_openings: &FirstOpenings) -> Result<Vec<u8>> {
        let root = request.scope.map_or(Ok(self.main()), |scope| self.group(scope))?;
        let quantity = request.colour.map(|cost| self.model.quantity(cost));
        let is_flat = request.flat || (self.is_plain() && request.edits.is_empty());
        if is_flat && !self.model.ir.nodes.is_empty() {
            return Ok(self.packet(self.flat(root, quantity.as_ref())));
        }
        let mut folding = self.folding();
        for &instance in &request.shown {
            folding.switch_to(self.outline, self.group(instance)?);
        }
        let overview = self.overview(root, folding);
        let mut opening = first_openings.get(root, || self.first_opening(&overview));
        for &(group, is_open) in &request.edits {
            let edit = if is_open { Overview::expand } else { Overview::collapse };
            edit(&overview, &mut opening, self.group(group)?);
        }
        let mut view = overview.view(&opening);
        if request.arithmetic {
            overview.add_shape_arithmetic(&opening, &mut view);
        }
        let mut view = self.layered(Some(&overview), view);
        quantity.inspect(|quantity| overview.overlay(quantity).apply(&mut view));
        Ok(self.packet(view))
    }

    fn group(&self, index: usize) -> Result<GroupId> {
        let last = self.outline.groups().next_back().filter(|(last, _)| index <= last.index());
        last.map(|_| GroupId::new(index)).ok_or_else(|| Error::new(format!("the model has no group {index}")))
    }
}

impl FirstOpenings {
    fn get(&self, root: GroupId, find: impl FnOnce() -> Opening) -> Opening {
        let openings = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = openings().iter().find(|known| known.0 == root).map(|known| known.1.clone());
        known.unwrap_or_else(|| {
            let opening = find();
            openings().push((root, opening.clone()));
            opening
        })
    }
}
