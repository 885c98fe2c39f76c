//! From the options of a picture to what it shows.

use opscope_ir::GraphId;
use opscope_passes::modules::{Child, GroupId, Outline};
use opscope_render::{Scene, Size, largest_page};
use opscope_view::{Card, Folding, Hidden, NoMatch, Opening, Overview, Page, Subject, View, Wishes, groups_named};

use super::Remarks;
use crate::{Control, Direction, Error, ExportOptions, Model, Result, progress};

/// A figure with more boxes than this is a wall.
pub(crate) const MOST_BOXES: usize = 40;
/// With panels, a page holds more.
const MOST_IN_A_FIGURE: usize = 64;
/// A small model that is taller than this is set out on a page.
const TALLEST_STRIP: u32 = 950;
const UPRIGHT_PAGE: (u32, u32) = (1400, 1800);
/// Cards are wider than they are tall, so the same figure takes more room from left to right.
const WIDE_PAGE: (u32, u32) = (3600, 1400);
const DEFAULT_RADIUS: u32 = 3;

impl Model {
    /// What the options ask a picture to show. Only one that `is_laid_out` here can have columns and panels.
    pub(crate) fn view(&self, options: &ExportOptions, is_laid_out: bool, remarks: &mut Remarks) -> Result<View> {
        let model = self.expanded();
        let facts = model.facts();
        let hidden = Hidden::new(&model.ir, &options.hide).map_err(Error::no_match)?;
        let finish = |view| options.layers.apply(&model.ir, None, hidden.apply(&model.ir, view));
        let is_flat = options.flat && !model.ir.nodes.is_empty();
        let mut view = match (&options.around, &options.scope) {
            (Some(name), _) => {
                let near = opscope_view::around(facts, model.outline(), name, options.radius.unwrap_or(DEFAULT_RADIUS));
                finish(near.map_err(Error::no_match)?)
            }
            (None, Some(name)) if is_flat => {
                let nodes = nodes_in(model.outline(), scope_named(model.outline(), name)?);
                finish(opscope_view::flat_part(facts, &nodes))
            }
            (None, None) if is_flat => {
                progress::phase("making cards");
                finish(opscope_view::flat(facts))
            }
            _ => model.architecture_figure(options, is_laid_out, hidden)?,
        };
        if !std::ptr::eq(model, self) {
            view.cards.iter_mut().for_each(|card| card.file_index = None);
        }
        if !options.hide.is_empty() && view.left_out == 0 {
            remarks.idle.push((Control::Hide, "no such operator has a box of its own here"));
        }
        Ok(view)
    }

    fn architecture_figure(&self, options: &ExportOptions, is_laid_out: bool, hidden: Hidden) -> Result<View> {
        self.outline();
        progress::phase("choosing the view");
        let is_default = options.depth.is_none() && options.scope.is_none() && !options.flat;
        // Under an overlay, each operator needs a box to be coloured in.
        let is_figure = is_default && is_laid_out && options.layers.is_empty() && options.direction == Direction::Down;
        let kind = options.page.unwrap_or_default();
        let whole = |page: &Page<'_>| {
            let view = self.whole(options, &hidden, page).filter(|view| page.holds(view))?;
            let is_a_strip = is_figure && (page.measure)(&view).1 > TALLEST_STRIP;
            Some(View { page: is_a_strip.then_some(kind), ..view })
        };
        let is_untouched = is_default && options.expand.is_empty() && options.collapse.is_empty();
        let whole = match is_untouched.then(|| with_page(options, whole)).flatten() {
            Some(view) if view.page.is_none() => return Ok(view),
            whole => whole,
        };
        let (overview, wishes) = self.overview(options, hidden)?;
        let figure = || {
            with_page(options, |page| {
                let Size { width, height } = largest_page(kind);
                let (width, height) = (options.width.unwrap_or(width as u32), height as u32);
                overview.figure(kind, &Page { width, height, boxes: MOST_IN_A_FIGURE, ..*page }, &wishes)
            })
        };
        // A small model that plumbing makes a strip is clearer as its modules, and a small U-Net as a U.
        let figure = (is_figure && !options.unroll).then(figure).flatten();
        let has_modules = self.outline().groups().any(|(_, group)| !group.synthetic && group.parent.is_some());
        let is_plumbing =
            |card: &Card| matches!(card.subject, Subject::Node(node) if self.ir.op(node).kind.only_rearranges());
        let is_enough = whole.as_ref().is_some_and(|whole| !(has_modules && whole.cards.iter().any(is_plumbing)));
        if let Some(view) = figure.filter(|figure| !is_enough || !figure.cells.is_empty()).or(whole) {
            return Ok(view);
        }
        let opening = opening(options, &overview, &wishes);
        Ok(options.layers.apply(&self.ir, Some(&overview), overview.view(&opening)))
    }

    /// A small model with nothing folded: flat if it has no modules, and else with all of them open.
    fn whole(&self, options: &ExportOptions, hidden: &Hidden, page: &Page<'_>) -> Option<View> {
        let (outline, layers) = (self.outline(), &options.layers);
        let root = outline.root(GraphId::MAIN);
        if self.ir.nodes.is_empty() || outline.visible(root).len() > page.boxes {
            return None;
        }
        if self.ir.nodes.len() <= page.boxes
            && outline.groups().all(|(_, group)| group.synthetic || group.parent.is_none())
        {
            return Some(layers.apply(&self.ir, None, hidden.apply(&self.ir, opscope_view::flat(self.facts()))));
        }
        let overview = Overview::new(self.facts(), outline, self.costs(), root, Folding::unrolled(), hidden.clone())
            .omitting(options.annotations.omitted);
        let opening = layers.opening(&overview, || overview.open_all_but_atoms());
        Some(layers.apply(&self.ir, Some(&overview), overview.view(&opening)))
    }

    /// The overview that the options ask for, and the groups that they name.
    fn overview(&self, options: &ExportOptions, hidden: Hidden) -> Result<(Overview<'_>, Wishes)> {
        let outline = self.outline();
        let root = options.scope.as_ref().map_or(Ok(outline.root(GraphId::MAIN)), |name| scope_named(outline, name))?;
        let named = |patterns: &[String]| {
            patterns
                .iter()
                .map(|pattern| groups_named(outline, pattern))
                .collect::<Result<Vec<_>, _>>()
                .map_err(Error::no_match)
        };
        let (expanded, collapsed) = (named(&options.expand)?, named(&options.collapse)?);
        let mut folding = if options.unroll || options.flat { Folding::unrolled() } else { Folding::default() };
        expanded.iter().for_each(|groups| folding.reveal(outline, groups[0]));
        options.layers.unfold(outline, &mut folding);

        let overview = Overview::new(self.facts(), outline, self.costs(), root, folding, hidden);
        let wishes = Wishes { expanded: expanded.concat(), collapsed: collapsed.concat() };
        Ok((overview.omitting(options.annotations.omitted), wishes))
    }
}

/// Which groups are open in a picture that opens them all in place.
fn opening(options: &ExportOptions, overview: &Overview<'_>, wishes: &Wishes) -> Opening {
    let depth = options.depth.or(options.flat.then_some(u32::MAX));
    let is_plain = options.layers.is_empty() && wishes.expanded.is_empty();
    let fill = |page: &Page<'_>| if is_plain { overview.fill_tightly(page) } else { overview.fill(page) };
    let filled = || options.layers.opening(overview, || with_page(options, fill));
    let mut opening = depth.map_or_else(filled, |depth| overview.open_to_depth(depth));
    wishes.expanded.iter().for_each(|&group| overview.expand(&mut opening, group));
    wishes.collapsed.iter().for_each(|&group| overview.collapse(&mut opening, group));
    opening
}

pub(crate) fn with_page<T>(options: &ExportOptions, job: impl FnOnce(&Page<'_>) -> T) -> T {
    let (width, height) = if options.direction == Direction::Right { WIDE_PAGE } else { UPRIGHT_PAGE };
    let measure = |view: &View| {
        let size = Scene::size_of(view, options.direction);
        (size.width as u32, size.height as u32)
    };
    job(&Page { width: options.width.unwrap_or(width), height, boxes: MOST_BOXES, measure: &measure })
}

/// Of several matches, such as the calls of one module, the largest, and of equals the first.
pub(crate) fn scope_named(outline: &Outline, name: &str) -> Result<GroupId> {
    let matches = groups_named(outline, name).map_err(Error::no_match)?;
    Ok(matches.iter().copied().rev().max_by_key(|&group| outline.visible(group).len()).unwrap_or(matches[0]))
}

/// All of a group's nodes, the hidden ones too, in file order.
pub(crate) fn nodes_in(outline: &Outline, group: GroupId) -> Vec<opscope_ir::NodeId> {
    let (mut nodes, mut waiting) = (Vec::new(), vec![Child::Group(group)]);
    while let Some(child) = waiting.pop() {
        match child {
            Child::Node(node) => nodes.push(node),
            Child::Group(group) => {
                nodes.extend(&outline[group].hidden);
                waiting.extend(&outline[group].children);
            }
        }
    }
    nodes.sort_unstable();
    nodes
}

impl Error {
    pub(crate) fn no_match(NoMatch { kind, name, near }: NoMatch) -> Self {
        let error = Self::new(format!("no {kind} matches {name:?}"));
        match near[..] {
            [] => error,
            _ => error.with_hint(format!("did you mean {}?", near.join(", "))),
        }
    }
}
