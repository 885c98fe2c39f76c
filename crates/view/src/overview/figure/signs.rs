//! Draws single operators as a paper does: sums and products as ⊕ and ⊗, and the others with one line of settings.

use opscope_ir::{Attribute, AttributeValue, Binary, Kind, NodeId};
use opscope_ops::settings::Settings;

use super::Author;
use crate::{Card, Facts, Form, Part, Row, Subject, View, Wire, legible, overview::captions, rewire::Links, text};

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

    /// A model's only output needs no name such as `1161` or `linear_36`, which a tracer gave it.
    pub(super) fn name_output(&self, card: &mut Card) {
        let model = self.overview.facts.model;
        let (Subject::Value(value), &[only]) = (card.subject, &model.main().outputs[..]) else { return };
        let Some(op) = model[value].producer().filter(|_| value == only).map(|node| &model.op(node).name) else {
            return;
        };
        let name = &model[value].name;
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        if matches!(stem, "" | "Result_") || name.contains("::") || stem.strip_suffix('_').unwrap_or(name) == op {
            "output".clone_into(&mut card.title);
        }
    }

    pub(super) fn put_settings_on_one_line(&self, card: &mut Card, is_panel: bool) {
        let (Form::Operator, &[node]) = (card.form, self.nodes(&card.subject)) else { return };
        let op = self.overview.facts.model.op(node);
        match card.part.as_deref() {
            _ if self.is_spelled_out(card) => {}
            Some(Part::Activation { function }) => (*function).clone_into(&mut card.title),
            None if card.title == op.name => captions::word(op).clone_into(&mut card.title),
            _ => {}
        }
        if op.kind == Kind::Gather && card.part.is_none() && !self.is_light(card) && !self.is_spelled_out(card) {
            "Lookup".clone_into(&mut card.title);
        }
        if card.part.is_none()
            && !self.is_spelled_out(card)
            && let Some((title, subtitle)) = self.with_a_number(node)
        {
            (card.title, card.subtitle, card.rows) = (title.to_owned(), subtitle, Vec::new());
        }
        if self.is_light(card) && !self.is_spelled_out(card) && card.subtitle.is_empty() && card.share.is_none() {
            // An operand that hidden operators compute says nothing here.
            let is_telling = |row: &&Row| row.value != "from sizes" && row.value != "constant";
            let phrase = |row: &Row| format!("{} {}", row.key, row.value).trim().to_owned();
            let line = card.rows.iter().filter(is_telling).map(phrase).collect::<Vec<_>>().join(" · ");
            if line.chars().count() <= LONGEST_SETTINGS {
                (card.subtitle, card.rows) =
                    (self.axes(node).filter(|_| card.part.is_none()).unwrap_or(line), Vec::new());
            }
        }
        if op.kind == Kind::Recurrent && !self.is_spelled_out(card) {
            card.rows.retain(|row| row.value != "from sizes");
        }
        if card.subtitle.is_empty() && card.part.is_none() && card.operators > 1 && !is_panel {
            op.category.name().clone_into(&mut card.subtitle);
        }
    }

    /// `Scale` and `× 0.125`, for an operator that applies one number to the data.
    fn with_a_number(&self, node: NodeId) -> Option<(&'static str, String)> {
        let Facts { model, roles, .. } = self.overview.facts;
        let (title, sign) = match model.op(node).kind {
            Kind::Binary(Binary::Multiply) => ("Scale", '×'),
            Kind::Binary(Binary::Divide) if roles.source(model[node].input(0)?).is_some() => ("Scale", '÷'),
            Kind::Binary(Binary::Add) => ("Add", '+'),
            _ => return None,
        };
        let number = text::attribute(&AttributeValue::Float(self.number_of(node)?))?;
        Some((title, format!("{sign} {number}")))
    }

    /// The one number that is a node's only operand besides the data.
    pub(super) fn number_of(&self, node: NodeId) -> Option<f64> {
        let Facts { model, roles, .. } = self.overview.facts;
        let written = |attribute: &Attribute| match attribute.value {
            AttributeValue::Int(number) => Some(number as f64),
            AttributeValue::Float(number) => Some(number),
            _ => None,
        };
        let stored = |value| {
            let tensor = model.stored_tensor(value).filter(|tensor| tensor.elements() == 1)?;
            tensor.to_f64s().ok()?.first().copied()
        };
        let (data, fixed): (Vec<_>, Vec<_>) = model[node].present_inputs().partition(|&it| roles.source(it).is_some());
        match (&data[..], &fixed[..], &model[node].attributes[..]) {
            ([_], &[value], []) => stored(value),
            ([_], [], [attribute]) => written(attribute),
            _ => None,
        }
    }

    /// The axes that an operator joins or reduces, in one spelling.
    fn axes(&self, node: NodeId) -> Option<String> {
        let Facts { model, shapes, .. } = self.overview.facts;
        let axes: Vec<_> = match shapes.settings(model, node)? {
            Settings::Concat { axis, .. } => vec![axis.to_string()],
            Settings::Reduce { axes, .. } => {
                axes?.iter().map(|it| Some(it.fixed()?.to_string())).collect::<Option<_>>()?
            }
            _ => return None,
        };
        (!axes.is_empty()).then(|| format!("{} {}", if axes.len() == 1 { "axis" } else { "axes" }, axes.join(", ")))
    }
}
