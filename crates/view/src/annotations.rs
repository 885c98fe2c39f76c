//! What the user adds to the text of a picture, and leaves out of it.

use crate::{NoMatch, View, legible};

const LONGEST_TITLE: usize = 120;
const LONGEST_LABEL: usize = 60;

/// The kinds of small print that a picture does without.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Omitted {
    pub parameters: bool,
    pub shares: bool,
    pub shapes: bool,
    pub footnote: bool,
    /// Only the footnote's counts of parameters and operators.
    pub totals: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Annotations {
    pub title: Option<String>,
    /// The title of boxes and frames, or the end of their path, with the title that they get.
    pub labels: Vec<(String, String)>,
    pub omitted: Omitted,
}

impl Annotations {
    /// Parameters and shares are left out earlier, by the [overview](crate::Overview::omitting).
    pub fn apply(&self, view: &mut View) -> Result<(), NoMatch> {
        view.title = self.title.as_deref().map(|title| legible(title, LONGEST_TITLE)).unwrap_or_default();
        if self.omitted.shapes {
            view.wires.iter_mut().for_each(|wire| wire.label.clear());
        }
        if self.omitted.footnote {
            view.footnotes.clear();
        }
        if self.labels.is_empty() {
            return Ok(());
        }
        let cards = view.cards.iter_mut().map(|card| (&mut card.title, card.name.as_str()));
        let mut titles: Vec<_> = cards.chain(view.frames.iter_mut().map(|frame| (&mut frame.title, ""))).collect();
        // A keyboard has no dash for `layers.0–31`.
        let plain = |name: &str| name.replace('–', "-");
        let mut changes = Vec::new();
        for (name, label) in &self.labels {
            let (before, name) = (changes.len(), plain(name));
            let is_meant = |&at: &usize| {
                let path = plain(titles[at].1);
                !name.is_empty() && (plain(titles[at].0) == name || path == name || path.ends_with(&format!(".{name}")))
            };
            changes.extend((0..titles.len()).filter(is_meant).map(|at| (at, label)));
            if changes.len() == before {
                return Err(NoMatch::new("box", &name, titles.iter().flat_map(|title| [title.0.as_str(), title.1])));
            }
        }
        changes.into_iter().for_each(|(at, label)| *titles[at].0 = legible(label, LONGEST_LABEL));
        Ok(())
    }
}
