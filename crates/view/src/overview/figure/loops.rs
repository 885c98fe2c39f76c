//! Loops that only count, as a scan over stacked layers does, drawn as the repeats that they are.

use opscope_ir::NodeId;

use super::Author;
use crate::{
    Form, Subject, View,
    rewire::{Links, reach},
};

impl Author<'_> {
    pub(super) fn draw_counted_loops(&self, view: &mut View) {
        let shapes = self.overview.facts.shapes;
        let counted = view.cards.iter().filter_map(|card| match card.subject {
            Subject::Node(node) => Some((node, u32::try_from(shapes.passes(node)?.fixed()?).ok()?)),
            _ => None,
        });
        for (node, passes) in counted.collect::<Vec<_>>() {
            self.draw_as_repeat(view, node, passes);
        }
    }

    /// Leaves out the test and the counter. With one other carried value, the loop's own box goes too.
    fn draw_as_repeat(&self, view: &mut View, node: NodeId, passes: u32) -> Option<()> {
        let (facts, subject) = (self.overview.facts, Subject::Node(node));
        let owner = view.cards.iter().position(|card| card.subject == subject)?;
        let frames: Vec<_> = (0..view.frames.len()).filter(|&frame| view.frames[frame].subject == subject).collect();
        let [test, body] = frames[..] else { return None };
        let is_in = |frame, card: usize| view.frames_around(&view.cards[card]).any(|around| around == frame);
        let is_pill = |card: usize| view.cards[card].form == Form::Pill && view.cards[card].frame == Some(body as u32);
        let is_counter = |card: usize| match view.cards[card].subject {
            Subject::Value(value) => {
                facts.ty(value).shape() == Some(&[]) && facts.ty(value).dtype().is_some_and(|it| it.is_integer())
            }
            _ => false,
        };
        let (links, cards) = (Links::new(view), 0..view.cards.len());
        let is_counting_pill = |card| is_pill(card) && is_counter(card);
        let starts = cards
            .clone()
            .filter(|&card| !is_in(body, card) || links.sources[card].is_empty() && !is_counting_pill(card));
        let works = reach(&links.readers, starts.filter(|&card| !is_in(test, card)));
        let counts: Vec<_> = cards.clone().map(|card| is_in(test, card) || is_in(body, card) && !works[card]).collect();
        let carries_one = links.sources[owner].iter().filter(|&&source| !counts[source]).count() == 1;
        let is_joint = |card: usize| carries_one && (card == owner || is_pill(card) && !links.sources[card].is_empty());
        let gone: Vec<_> = cards.map(|card| counts[card] || is_joint(card)).collect();
        let share = view.cards[owner].rows.iter().find(|row| row.key == "MACs").map(|row| row.value.clone());
        view.wires.retain(|wire| !counts[wire.from as usize]);
        view.folded += view.bypass(&gone).iter().map(|card| card.operators).sum::<usize>();
        let frame = &mut view.frames[body];
        (frame.title, frame.repeat) = ("Loop".to_owned(), passes);
        frame.lines =
            vec![share.into_iter().fold("figures are of all passes".to_owned(), |line, share| line + " · " + &share)];
        let is_test: Vec<_> = (0..view.frames.len())
            .map(|frame| {
                std::iter::successors(Some(frame), |&it| view.frames[it].parent.map(|it| it as usize))
                    .any(|it| it == test)
            })
            .collect();
        view.dissolve(&is_test);
        Some(())
    }
}
