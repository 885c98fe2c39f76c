//! The viewer as one file. Nothing can be laid out there, so each distinct group comes as a page of its own.

use opscope_ir::{EntityRef, SecondaryMap};
use opscope_passes::modules::GroupId;
use opscope_render::{Scene, html};
use opscope_view::{Folding, Form, Opening, Overview, Quantity, Tint, View, groups_named};
use rayon::prelude::*;
use serde_json::json;

use super::{catalog, scenes::Scenes};
use crate::{Error, ExportOptions, Model, Result, Theme, export::colouring::Cost, progress};

impl Model {
    /// The viewer as one page of HTML that makes no request, as [`Format::Html`](crate::Format::Html) writes it.
    ///
    /// Of the options, the depth, the modules to expand or collapse, the direction, the dark theme and the overlay
    /// apply.
    pub(crate) fn to_html(&self, options: &ExportOptions) -> Result<String> {
        let scenes = Scenes::new(self, options);
        progress::phase("laying out");
        let pages = pages(&scenes);
        let roots: Vec<_> = scenes.outline.groups().map(|(id, _)| id).filter(|&id| pages[id] == id.index()).collect();
        let (folding, quantities) = (scenes.folding(), Cost::ALL.map(|cost| scenes.model.quantity(cost)));
        let main = (!scenes.is_plain()).then(|| scenes.overview(scenes.main(), folding.clone()));
        let book = Book { scenes, options, folding, main, quantities };
        let parts = || roots.par_iter().map(|&root| book.page(root)).collect::<Result<Vec<_>>>();
        let (parts, figure) = rayon::join(parts, || self.default_figure());

        progress::phase("drawing");
        let mut parts: Vec<_> = parts?.into_iter().flatten().collect();
        parts.push(("figure".to_owned(), html::pack(&figure?)));
        parts.push(("catalog".to_owned(), html::pack(&catalog::to_json(self, &scenes, false))));
        let boot = json!({
            "name": self.file_name,
            "operators": scenes.model.ir.nodes.len(),
            "dark": options.theme == Theme::Dark,
            "main": scenes.main().index(),
            "pages": scenes.outline.groups().map(|(id, _)| pages[id]).collect::<Vec<_>>(),
            "colours": Cost::ALL,
            "overlaid": !options.layers.is_empty(),
        });
        Ok(html::offline_page(boot, parts))
    }
}

/// For each group, the group whose page shows its contents.
fn pages(scenes: &Scenes<'_>) -> SecondaryMap<GroupId, usize> {
    let (outline, folding) = (scenes.outline, scenes.folding());
    let mut pages = SecondaryMap::new();
    for (id, group) in outline.groups() {
        let canonical = folding.canonical(outline, id);
        pages[id] = match group.parent {
            _ if canonical != id => pages[canonical],
            Some(parent) if scenes.is_plain() || !folding.opens_apart(outline, id) => pages[parent],
            _ => id.index(),
        };
    }
    pages
}

struct Book<'a> {
    scenes: Scenes<'a>,
    options: &'a ExportOptions,
    folding: Folding,
    /// A plain model has none.
    main: Option<Overview<'a>>,
    quantities: [Quantity; Cost::ALL.len()],
}

impl Book<'_> {
    /// The parts `7` and, if it hides any shape arithmetic, `7+`: the scene as it is and in each colouring.
    fn page(&self, root: GroupId) -> Result<Vec<(String, String)>> {
        let scenes = &self.scenes;
        let name = root.index().to_string();
        let Some(main) = &self.main else {
            let quantities = [None].into_iter().chain(self.quantities.iter().map(Some));
            return Ok(vec![(name, self.pack(quantities.map(|quantity| scenes.flat(root, quantity))))]);
        };
        let part = (root != scenes.main()).then(|| main.of(root).omitting(scenes.omitted()));
        let overview = part.as_ref().unwrap_or(main);
        let opening = if part.is_none() { self.main_opening(overview)? } else { Opening::default() };
        let overlays = self.quantities.each_ref().map(|quantity| overview.overlay(quantity));
        let pack = |view: View| {
            let mut view = scenes.layered(Some(overview), view);
            if is_repeated(scenes, &self.folding, root) {
                leave_ends_unnamed(&mut view);
            }
            let coloured = overlays.iter().map(|overlay| {
                let mut view = view.clone();
                overlay.apply(&mut view);
                view
            });
            self.pack([view.clone()].into_iter().chain(coloured))
        };
        let view = overview.view(&opening);
        let mut fuller = view.clone();
        overview.add_shape_arithmetic(&opening, &mut fuller);
        let fuller = (fuller.cards.len() > view.cards.len()).then(|| (format!("{name}+"), pack(fuller)));
        Ok([(name, pack(view))].into_iter().chain(fuller).collect())
    }

    fn main_opening(&self, overview: &Overview<'_>) -> Result<Opening> {
        let mut opening = self.scenes.first_opening(overview);
        let named = |pattern| groups_named(self.scenes.outline, pattern).map_err(Error::no_match);
        for pattern in &self.options.expand {
            named(pattern)?.into_iter().for_each(|group| overview.expand(&mut opening, group));
        }
        for pattern in &self.options.collapse {
            named(pattern)?.into_iter().for_each(|group| overview.collapse(&mut opening, group));
        }
        Ok(opening)
    }

    /// Packets that differ only in colour take little more room than one.
    fn pack(&self, views: impl Iterator<Item = View>) -> String {
        let scenes = Scene::of_colourings(views, self.options.direction);
        html::pack_together(scenes.map(|scene| scene.to_packet()))
    }
}

fn is_repeated(scenes: &Scenes<'_>, folding: &Folding, group: GroupId) -> bool {
    scenes.outline.ancestors(group).any(|outer| folding.shown(scenes.outline, outer).is_some())
}

/// One page serves all instances of a repeat, and each of them reads and gives values of other names.
fn leave_ends_unnamed(view: &mut View) {
    let is_in_body = |frame: Option<u32>| frame.is_some_and(|frame| view.frames[frame as usize].is_body);
    for card in view.cards.iter_mut().filter(|card| card.form == Form::Pill && !is_in_body(card.frame)) {
        card.title = if card.tint == Tint::Output { "output" } else { "input" }.to_owned();
    }
}
