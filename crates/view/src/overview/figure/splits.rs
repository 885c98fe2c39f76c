//! Shows where channels part ways in a convolutional block or a mixer, be that in one operator or a slice for each way.

use opscope_ir::{Category, Kind, NodeId, ValueId};

use super::Author;
use crate::{Card, Facts, Form, Subject, Tint, View};

/// More widths than this are not listed.
const MOST_WAYS: usize = 4;

impl Author<'_> {
    pub(super) fn draw_channel_splits(&self, view: &mut View) {
        let cut = |card: &Card| {
            let nodes = self.nodes(&card.subject);
            let is_plumbing =
                card.part.is_none() && nodes.iter().all(|&node| self.is_plumbing(node)) && !self.is_spelled_out(card);
            let cuts = nodes.iter().filter(|_| is_plumbing).filter_map(|&node| self.cut(node));
            cuts.reduce(|mut first, next| {
                first.widths.extend(next.widths.iter().filter(|_| next.input == first.input));
                first
            })
        };
        let cuts: Vec<_> = view.cards.iter().map(cut).collect();
        let cuts = || cuts.iter().enumerate().filter_map(|(card, cut)| Some((card, cut.as_ref()?)));
        let mut hosts = Vec::from_iter(0..view.cards.len() as u32);
        for (index, own) in cuts() {
            let alike = || cuts().filter(|(_, other)| (other.input, other.whole) == (own.input, own.whole));
            let widths: Vec<_> = alike().flat_map(|(_, cut)| cut.widths.iter().copied()).collect();
            if (2..=MOST_WAYS).contains(&widths.len()) && widths.iter().sum::<i64>() == own.whole {
                hosts[index] = alike().next().map_or(index, |(first, _)| first) as u32;
                let card = &mut view.cards[index];
                card.subtitle = widths.iter().map(i64::to_string).collect::<Vec<_>>().join(" + ");
                (card.title, card.rows, card.subject) = ("Split".to_owned(), Vec::new(), Subject::None);
                (card.form, card.tint) = (Form::Operator, Tint::Category(Category::Tensor));
            }
        }
        view.merge(&hosts);
    }

    fn cut(&self, node: NodeId) -> Option<Cut> {
        let (facts @ Facts { model, .. }, outline) = (self.overview.facts, self.overview.outline);
        let input = model[node].input(0).filter(|_| matches!(model.op(node).kind, Kind::Split | Kind::Slice))?;
        let module =
            outline.ancestors(outline.group_of(node)).find(|&group| self.overview.has_learned_weights(group))?;
        Some(self.traits(module)).filter(|traits| traits.convolves() && !traits.attends())?;
        let before = facts.ty(input).shape()?;
        let first = facts.ty(model[node].output(0)?).shape().filter(|after| after.len() == before.len())?;
        let axis = (1..before.len()).find(|&axis| before[axis] != first[axis])?;
        let width = |value| facts.ty(value).shape()?.get(axis)?.fixed();
        let widths = model[node].present_outputs().map(width).collect::<Option<_>>()?;
        (axis == 1 || axis == before.len() - 1).then_some(Cut { input, whole: width(input)?, widths })
    }
}

struct Cut {
    input: ValueId,
    whole: i64,
    widths: Vec<i64>,
}
