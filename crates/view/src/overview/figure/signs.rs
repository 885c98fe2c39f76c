//! Draws single operators as a paper does: sums and products as ⊕ and ⊗, and the others with one line of settings.

use opscope_ir::{Binary, Dim, Kind, NodeId};

use super::Author;
use crate::{Card, Form, Part, Row, Subject, View, Wire, legible, rewire::Links};

const LONGEST_SETTINGS: usize = 36;

impl Author<'_> {
    pub(super) fn draw_symbols(&self, view: &mut View) {
        let (links, model) = (Links::new(view), self.overview.facts.model);
        for (index, sources) in links.sources.iter().enumerate() {
            let card = &view.cards[index];
            let real = self.nodes(&card.subject).iter().filter(|&&node| !self.is_plumbing(node)).take(2);
            let [&node] = real.collect::<Vec<_>>()[..] else { continue };
            let op = model.op(node);
            let (form, words) = match op.kind {
                Kind::Binary(Binary::Add) => (Form::Sum, "element-wise sum"),
                Kind::Binary(Binary::Multiply) => (Form::Product, "element-wise product"),
                _ => continue,
            };
            let is_plain = opscope_ops::set_of(op).fused_activation(op, &model[node]).is_none() && card.repeat == 1;
            let adds_table = sources.len() == 1 && matches!(card.part.as_deref(), Some(Part::PositionEmbedding { .. }));
            if !is_plain || (sources.len() < 2 && !adds_table) {
                continue;
            }
            if adds_table {
                let table = Card { operators: 0, file_index: None, weight: 0, subject: Subject::None, ..card.clone() };
                let from = view.add_card(Card { title: card.title.trim_start_matches("+ ").to_owned(), ..table });
                view.wires.push(Wire { value: None, from, to: vec![index as u32], label: String::new(), quiet: false });
            }
            let card = &mut view.cards[index];
            (card.form, card.title, card.subtitle) = (form, legible(&op.name, 6), words.to_owned());
            (card.share, card.part, card.rows) = (None, None, Vec::new());
        }
    }

    pub(super) fn put_settings_on_one_line(&self, card: &mut Card, is_panel: bool) {
        let (Form::Operator, &[node]) = (card.form, self.nodes(&card.subject)) else { return };
        let op = self.overview.facts.model.op(node);
        if op.kind == Kind::Gather && !self.is_light(card) && !self.is_spelled_out(card) {
            "Lookup".clone_into(&mut card.title);
        }
        if self.is_light(card) && !self.is_spelled_out(card) && card.subtitle.is_empty() && card.share.is_none() {
            let factor = self.resizing(node);
            // An operand that hidden operators compute says nothing here, and nor does one that the factor replaces.
            let is_telling = |row: &&Row| {
                !(row.value == "from sizes"
                    || row.value == "constant"
                    || factor.is_some() && row.value.starts_with('='))
            };
            let phrase = |row: &Row| format!("{} {}", row.key, row.value).trim().to_owned();
            let phrases = factor.clone().into_iter().chain(card.rows.iter().filter(is_telling).map(phrase));
            let line = phrases.collect::<Vec<_>>().join(" · ");
            if line.chars().count() <= LONGEST_SETTINGS {
                (card.subtitle, card.rows) = (line, Vec::new());
            }
        }
        if card.subtitle.is_empty() && card.part.is_none() && card.operators > 1 && !is_panel {
            op.category.name().clone_into(&mut card.subtitle);
        }
    }

    /// By how much a resize enlarges a feature map, if that is a whole number and the same along both axes.
    fn resizing(&self, node: NodeId) -> Option<String> {
        let facts = self.overview.facts;
        let node = Some(&facts.model[node]).filter(|_| facts.model.op(node).kind == Kind::Resize)?;
        let (before, after) = (facts.ty(node.input(0)?).shape()?, facts.ty(node.output(0)?).shape()?);
        let changed = before.iter().zip(after).filter(|(before, after)| before != after);
        let factor = |(before, after): (&Dim, &Dim)| {
            let (before, after) = (before.fixed()?, after.fixed()?);
            (after.checked_rem(before)? == 0).then(|| after / before)
        };
        match changed.map(factor).collect::<Option<Vec<_>>>()?[..] {
            [down, across] if down == across => Some(format!("{down}× up")),
            _ => None,
        }
    }
}
