//! The figure that a model's authors would draw: a spine of stages, and panels that enlarge each distinct block.
//!
//! `spine` chooses what is opened in place and `panels` what is enlarged, both by the `nature` of groups. Each of
//! these sheets is made `tidy`, and a spine that goes down and up through resolutions is set out as a `pyramid`.

mod emphasis;
mod light;
mod loops;
mod mixtures;
mod nature;
mod panels;
mod pyramid;
mod sheets;
mod signs;
mod spine;
mod splits;
mod tidy;

use std::cell::RefCell;

use opscope_passes::modules::GroupId;
use rustc_hash::FxHashMap;

use self::{nature::Traits, panels::Enlargement};
use super::{Overview, Page, bundles};
use crate::{PageKind, Panel, View};

/// The boxes that a spine may have. Each is tried in turn, until the figure fits its page.
const SPINE_BOXES: [usize; 3] = [40, 28, 18];

/// The groups that the user wants open or closed, whatever the figure would do with them.
#[derive(Default)]
pub struct Wishes {
    pub expanded: Vec<GroupId>,
    pub collapsed: Vec<GroupId>,
}

struct Author<'a> {
    overview: &'a Overview<'a>,
    wishes: &'a Wishes,
    traits: RefCell<FxHashMap<GroupId, Traits>>,
}

impl Overview<'_> {
    /// `None` for a model that has no such figure within the page.
    pub fn figure(&self, kind: PageKind, page: &Page<'_>, wishes: &Wishes) -> Option<View> {
        if self.is_checkpoint() {
            return None;
        }
        let folding = Author { overview: self, wishes, traits: RefCell::default() }.folding_by_level();
        let refolded = folding.map(|folding| {
            let Self { outline, costs, root, .. } = *self;
            Self::within(self.surroundings.clone(), outline, costs, root, folding, self.hidden.clone())
                .omitting(self.omitted)
        });
        let author = Author { overview: refolded.as_ref().unwrap_or(self), wishes, traits: RefCell::default() };
        let mut tried = usize::MAX;
        for boxes in SPINE_BOXES {
            if tried <= boxes {
                continue;
            }
            let mut spine = author.spine(boxes)?;
            tried = spine.cards.len();
            emphasis::set_conditioning_aside(&mut spine);
            let mut on_a_grid = spine.clone();
            author.set_out_by_resolution(&mut on_a_grid);
            if kind != PageKind::Column || page.holds(&author.join(kind, &on_a_grid, &[])) {
                spine = on_a_grid;
            }
            let panels = author.panels(&spine, page.boxes);
            let mut figures = (0..=panels.len()).rev().map(|count| author.join(kind, &spine, &panels[..count]));
            // What the user opens is drawn even if the page overflows.
            if let Some(figure) = figures.find(|figure| !wishes.expanded.is_empty() || page.holds(figure)) {
                return Some(figure);
            }
        }
        None
    }
}

impl Author<'_> {
    fn join(&self, kind: PageKind, spine: &View, panels: &[Enlargement]) -> View {
        let mut figure = View { page: Some(kind), ..spine.clone() };
        for Enlargement { of, sheet } in panels {
            self.point_to_panel(&mut figure.cards[..spine.cards.len()], *of as usize, &sheet.frames[0]);
            let (cards, frames, mut sheet) = (figure.cards.len() as u32, figure.frames.len() as u32, sheet.clone());
            for card in &mut sheet.cards {
                (card.frame, card.operators, card.file_index) = (Some(frames + card.frame.unwrap_or(0)), 0, None);
            }
            sheet.frames.iter_mut().for_each(|frame| frame.parent = frame.parent.map(|parent| frames + parent));
            for wire in &mut sheet.wires {
                wire.to.iter_mut().chain([&mut wire.from]).for_each(|card| *card += cards);
            }
            figure.panels.push(Panel { frame: frames, enlarges: *of });
            figure.cards.append(&mut sheet.cards);
            figure.frames.append(&mut sheet.frames);
            figure.wires.append(&mut sheet.wires);
        }
        let left_out = std::mem::take(&mut figure.footnotes);
        bundles::label(self.overview, &mut figure);
        emphasis::keep_shapes_that_change(&mut figure);
        figure.footnotes.extend(self.overview.footnotes());
        figure.footnotes.extend(left_out);
        figure
    }
}
