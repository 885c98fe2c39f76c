//! Says in the panel of a mixture of experts which box routes, which holds the experts, and which adds them up.

use opscope_ir::{Category, Dim, Kind, NodeId};
use opscope_passes::patterns::part::Experts;

use super::Author;
use crate::{Card, Form, Part, Tint, View, overview::captions, rewire::Links};

impl Author<'_> {
    pub(super) fn name_steps_of_mixture(&self, sheet: &mut View) {
        let mut parts = sheet.frames.iter().filter_map(|frame| frame.part.as_deref());
        let Some(mixture) = parts.find_map(|part| if let Part::Experts(it) = part { Some(it.clone()) } else { None })
        else {
            return;
        };
        let mixture = &mixture;
        let mut router = None;
        let (links, model) = (Links::new(sheet), self.overview.facts.model);
        let holds_experts: Vec<_> = (sheet.cards.iter())
            .map(|card| {
                matches!(card.part.as_deref(), Some(Part::Mlp(_) | Part::Experts(_)))
                    || !self.stacks(card, mixture).is_empty()
            })
            .collect();
        for (index, card) in sheet
            .cards
            .iter_mut()
            .enumerate()
            .filter(|(_, card)| matches!(card.part.as_deref(), None | Some(Part::Experts(_))))
        {
            let is_index = |value| self.overview.facts.ty(value).dtype().is_some_and(|dtype| !dtype.is_float());
            let routes = |node: NodeId| self.reads_learned_weights(node) && model[node].present_outputs().any(is_index);
            let chooses = |&node: &NodeId| model.op(node).kind == Kind::TopK || routes(node);
            let follows_experts = links.sources[index].iter().any(|&source| holds_experts[source]);
            let (title, category, details) = match (self.nodes(&card.subject).iter().any(chooses), holds_experts[index])
            {
                (true, false) => {
                    router = Some(index as u32);
                    ("Router", Category::Reduction, Part::Experts(mixture.clone()).describe().details)
                }
                (false, true) => {
                    let details = Some(self.stacks(card, mixture).join(" and "))
                        .filter(|stacks| !stacks.is_empty())
                        .map(|stacks| format!("weights {stacks}"));
                    (
                        "Experts",
                        Category::Layer,
                        ["weighted sum of the chosen".to_owned()].into_iter().chain(details).collect(),
                    )
                }
                (false, false) if follows_experts && card.form == Form::Module && self.is_light(card) => {
                    ("Weighted sum", Category::Math, vec!["of the chosen experts".to_owned()])
                }
                _ => continue,
            };
            let name = std::mem::replace(&mut card.title, title.to_owned());
            let is_titled_by_name = card.part.take().is_none() && !self.is_unnamed(&card.subject);
            card.rows.retain(|row| !row.key.is_empty());
            if let Some(row) = card.rows.first_mut().filter(|_| is_titled_by_name) {
                row.key = format!("{name} · {}", row.key);
            }
            card.tint = Tint::Category(category);
            captions::write(card, details);
        }
        let is_apart: Vec<_> = sheet.cards.iter().map(|card| card.repeat > 1).collect();
        sheet.label_wires(|wire| match wire.to[..] {
            _ if Some(wire.from) != router => is_apart[wire.from as usize].then_some(""),
            [to] if is_apart[to as usize] => Some("each one's tokens"),
            [to] if !holds_experts[to as usize] => Some("weights"),
            _ => Some("routed tokens"),
        });
    }

    /// The shapes of the weights that hold a matrix for each expert.
    fn stacks(&self, card: &Card, mixture: &Experts) -> Vec<String> {
        let facts = self.overview.facts;
        let inputs = self.nodes(&card.subject).iter().flat_map(|&node| facts.model[node].present_inputs());
        let shapes = inputs.filter(|&value| facts.roles.stored(value).is_some()).filter_map(|it| facts.ty(it).shape());
        let stack = |shape: &[Dim]| match shape {
            [count, rows, columns] if count.fixed() == Some(mixture.experts) => {
                Some(format!("{count}×{rows}×{columns}"))
            }
            _ => None,
        };
        shapes.filter_map(stack).collect()
    }
}
