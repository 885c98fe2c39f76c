//! The viewer as one file. Nothing can be laid out there, so each distinct group comes as a page of its own.

use opscope_ir::{EntityRef, SecondaryMap};
use opscope_passes::modules::GroupId;
use opscope_render::{Scene, html};
use opscope_view::{Folding, Form, Opening, Overview, Quantity, Tint, View, groups_named};
use rayon::prelude::*;
use serde_json::json;

use super::{catalog, scenes::Scenes};
use crate::{
    Error, ExportOptions, Model, Result, Theme,
    export::{colouring::Cost, selection::nodes_in},
    progress,
};

/// In a larger model, all instances of a repeat share their pages whatever their sizes, and the page says so.
const MOST_OPERATORS_FOR_OWN_PAGES: usize = 5000;

/// Colourings take three quarters of a page's time.
const MOST_COLOURED_PAGES: usize = 4096;

impl Model {
    /// The viewer as one page of HTML that makes no request, as [`Format::Html`](crate::Format::Html) writes it.
    ///
    /// Of the options, the depth, the modules to expand or collapse, the direction, the dark theme and the overlay
    /// apply.
    pub(crate) fn to_html(&self, options: &ExportOptions, warnings: &mut Vec<String>) -> Result<String> {
        let scenes = Scenes::new(self, options);
        progress::phase("laying out");
        let pages = pages(&scenes);
        let roots: Vec<_> = scenes.outline.groups().map(|(id, _)| id).filter(|&id| pages[id] == id.index()).collect();
        let is_huge = roots.len() > MOST_COLOURED_PAGES;
        if is_huge {
            warnings.push("this model has too many distinct groups for a file to hold them coloured by cost too; the served viewer can".to_owned());
        }
        let costs = if is_huge { &[][..] } else { &Cost::ALL };
        let (folding, quantities): (_, Vec<_>) =
            (scenes.folding(), costs.iter().map(|&cost| scenes.model.quantity(cost)).collect());
        let (main, catalog) = rayon::join(
            || (!scenes.is_plain()).then(|| scenes.overview(scenes.main(), folding.clone())),
            || catalog::to_json(self, &scenes, false),
        );
        let opening = main.as_ref().map(|main| main_opening(&scenes, main, options)).transpose()?.unwrap_or_default();
        let writer = PageWriter { scenes, options, folding, main, opening: &opening, quantities: &quantities };
        let parts = || {
            let usual = roots.par_iter().flat_map_iter(|&root| writer.page(root, root.index().to_string()));
            let unlike = unlike_instances(&scenes, &writer.folding).into_par_iter();
            usual
                .chain(unlike.flat_map_iter(|(repeat, instance)| writer.pages_of(repeat, instance, &pages)))
                .collect::<Vec<_>>()
        };
        let (mut parts, (figure, catalog)) =
            rayon::join(parts, || (self.default_figure(), html::pack_together([catalog], is_huge)));

        progress::phase("drawing");
        parts.push(("figure".to_owned(), html::pack(&figure?)));
        parts.push(("catalog".to_owned(), catalog));
        let boot = json!({
            "name": self.file_name,
            "operators": scenes.model.ir.nodes.len(),
            "dark": options.theme == Theme::Dark,
            "main": scenes.main().index(),
            "pages": scenes.outline.groups().map(|(id, _)| pages[id]).collect::<Vec<_>>(),
            "colours": costs,
            "overlaid": !options.layers.is_empty(),
        });
        Ok(html::offline_page(&boot, parts))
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

struct PageWriter<'a> {
    scenes: Scenes<'a>,
    options: &'a ExportOptions,
    folding: Folding,
    /// A plain model has none.
    main: Option<Overview<'a>>,
    /// Of the first page.
    opening: &'a Opening,
    /// None in a huge file.
    quantities: &'a [Quantity],
}

impl PageWriter<'_> {
    /// The parts `7` and, if it hides any shape arithmetic, `7+`: the scene as it is and in each colouring.
    fn page(&self, root: GroupId, name: String) -> Vec<(String, String)> {
        let scenes = &self.scenes;
        let Some(main) = &self.main else {
            let quantities = [None].into_iter().chain(self.quantities.iter().map(Some));
            return vec![(name, self.pack(quantities.map(|quantity| scenes.flat(root, quantity))))];
        };
        let part = (root != scenes.main()).then(|| main.of(root).omitting(scenes.omitted()));
        let overview = part.as_ref().unwrap_or(main);
        let opening = if part.is_none() { self.opening.clone() } else { Opening::default() };
        let overlays: Vec<_> = self.quantities.iter().map(|quantity| overview.overlay(quantity)).collect();
        let pack = |view: View| {
            let mut view = scenes.layered(Some(overview), view);
            if is_repeated(scenes, &self.folding, root) {
                leave_ends_unnamed(&mut view);
            }
            let plain = (!overlays.is_empty()).then(|| view.clone());
            let coloured = overlays.iter().filter_map(|overlay| {
                let mut view = plain.clone()?;
                overlay.apply(&mut view);
                Some(view)
            });
            self.pack([view].into_iter().chain(coloured))
        };
        let view = overview.view(&opening);
        let mut fuller = view.clone();
        overview.add_shape_arithmetic(&opening, &mut fuller);
        let fuller = (fuller.cards.len() > view.cards.len()).then(|| (format!("{name}+"), pack(fuller)));
        [(name, pack(view))].into_iter().chain(fuller).collect()
    }

    /// The parts such as `7@12`: each page that shows the inside of a repeat, for another instance than the first.
    fn pages_of(
        &self,
        repeat: GroupId,
        instance: GroupId,
        pages: &SecondaryMap<GroupId, usize>,
    ) -> Vec<(String, String)> {
        let (scenes, mut folding) = (self.scenes, self.folding.clone());
        folding.switch_to(scenes.outline, instance);
        let writer = Self { main: Some(scenes.overview(scenes.main(), folding.clone())), folding, ..*self };
        let around = |group| group == scenes.main() || group == GroupId::new(pages[repeat]);
        let inside = |group| scenes.outline.ancestors(group).any(|outer| outer == instance);
        let is_page = |group: GroupId| pages[group] == self.folding.canonical(scenes.outline, group).index();
        let roots = scenes.outline.groups().map(|(id, _)| id).filter(|&id| around(id) || inside(id) && is_page(id));
        roots.flat_map(|root| writer.page(root, format!("{}@{}", pages[root], instance.index()))).collect()
    }

    /// Packets that differ only in colour take little more room than one.
    fn pack(&self, views: impl Iterator<Item = View>) -> String {
        let scenes = Scene::of_colourings(views, self.options.direction);
        html::pack_together(scenes.map(|scene| scene.to_packet()), self.quantities.is_empty())
    }
}

fn main_opening(scenes: &Scenes<'_>, overview: &Overview<'_>, options: &ExportOptions) -> Result<Opening> {
    let mut opening = scenes.first_opening(overview);
    let named = |pattern| groups_named(scenes.outline, pattern).map_err(Error::no_match);
    for pattern in &options.expand {
        named(pattern)?.into_iter().for_each(|group| overview.expand(&mut opening, group));
    }
    for pattern in &options.collapse {
        named(pattern)?.into_iter().for_each(|group| overview.collapse(&mut opening, group));
    }
    Ok(opening)
}

/// The instances that work at other sizes than the first of their repeat, each after that repeat.
fn unlike_instances(scenes: &Scenes<'_>, folding: &Folding) -> Vec<(GroupId, GroupId)> {
    let (model, outline) = (scenes.model, scenes.outline);
    if model.ir.nodes.len() > MOST_OPERATORS_FOR_OWN_PAGES || scenes.is_plain() {
        return Vec::new();
    }
    let sizes = |group| -> Vec<_> {
        let size = |node| model.costs().estimate(&model.ir, model.shapes(), node).activation_bytes;
        nodes_in(outline, group).into_iter().map(size).collect()
    };
    let repeats = outline.groups().map(|(id, _)| id).filter(|&id| folding.canonical(outline, id) == id);
    let firsts = repeats.filter_map(|repeat| Some((repeat, sizes(folding.shown(outline, repeat)?))));
    let unlike = firsts.flat_map(|(repeat, first)| {
        outline
            .subgroups(repeat)
            .filter(move |&instance| sizes(instance) != first)
            .map(move |instance| (repeat, instance))
    });
    unlike.collect()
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
