//! The cards and frames of modules.

use opscope_ir::{AttributeValue, Category, DType, Dim, NodeId, ValueId};
use opscope_passes::modules::{GroupId, GroupKind, Role, is_setting};

use super::{Load, Overview, folding::Unit};
use crate::{
    Card, Facts, Form, Frame, Row, Subject, Tint, legible,
    numbers::{compact, counted},
    operator::{self, LONGEST_NAME},
    settings, text,
};

/// Classes that only hold other modules.
const CONTAINERS: &[&str] = &["", "Sequential", "ModuleList", "ModuleDict"];
/// Of a longer path through wrappers, a title keeps only the end.
const LONGEST_PATH: usize = 26;

impl Overview<'_> {
    pub(super) fn operator_card(&self, node: NodeId) -> Card {
        let load = self.load_of(node);
        let mut card = operator::card(self.facts, node, |value| self.operand(value, self.twins.copies(node)));
        card.operators = load.operators;
        card.part = self.outline.part_of(node).cloned();
        card.file_index = card.file_index.filter(|_| load.operators == 1);
        card.share = self.share_bar(load);
        card.rows.extend(self.share_text(load).map(|value| Row { key: "cost".to_owned(), value }));
        card.weight += self.heft(load, 0);
        card
    }

    /// What a card says of an input that comes by no wire. This marks where hidden operators feed in.
    fn operand(&self, value: ValueId, copies: usize) -> Option<String> {
        let Facts { model, roles, .. } = self.facts;
        if roles.source(value).is_some() {
            return None;
        }
        let follows_sizes = model[value].producer().is_some_and(|node| roles.of(node) == Role::ShapeArithmetic);
        let numbers = || self.facts.shapes.integers(value)?.iter().map(Dim::fixed).collect::<Option<Vec<_>>>();
        let computed = || match numbers().and_then(|numbers| text::attribute(&AttributeValue::Ints(numbers))) {
            _ if follows_sizes => "from sizes".to_owned(),
            Some(list) if self.facts.ty(value).shape().is_some_and(|shape| shape.len() == 1) => format!("= {list}"),
            _ => "constant".to_owned(),
        };
        // Equal blocks have equal settings, but each has weights of its own.
        let stored = |stored| match is_setting(model, stored) || copies == 1 {
            true => operator::stored(model, stored),
            false => text::value_type(self.facts.ty(stored), Some(DType::Float32)),
        };
        let elements =
            |value| self.facts.ty(value).shape()?.iter().try_fold(1i64, |all, dim| all.checked_mul(dim.fixed()?));
        let is_resized =
            |stored| follows_sizes || elements(value).zip(elements(stored)).is_some_and(|(own, all)| own != all);
        let form = |whole| format!("{}{}", if is_resized(whole) { "from " } else { "" }, stored(whole));
        Some(roles.stored(value).map_or_else(computed, form))
    }

    /// A module of one operator is shown as a module if it has weights, and else as that operator.
    pub(super) fn lone_card(&self, unit: Unit, node: NodeId) -> Card {
        let (group, has_bodies) = (&self.outline[unit.inner], self.facts.model[node].bodies().next().is_some());
        let card = self.operator_card(node);
        if group.synthetic || group.parent.is_none() || has_bodies || !self.has_learned_weights(unit.inner) {
            return Card { repeat: unit.repeat, ..card };
        }
        Card { subject: card.subject, file_index: card.file_index, ..self.module_card(unit) }
    }

    pub(super) fn module_card(&self, unit: Unit) -> Card {
        let (group, load) = (&self.outline[unit.inner], self.loads[unit.inner]);
        let (title, class) = self.heading(unit);
        let mut card = Card::new(Form::Module, Tint::Category(group.category), &title);
        let mut details = vec![class];
        if self.is_atom(unit.inner) {
            // An exporter that folds a normalization into a convolution leaves the result in the normalization.
            let operators = || self.outline.visible(unit.inner).iter().map(|&node| self.facts.model.op(node));
            let is_folded = details[0].contains("Norm") && operators().all(|op| op.category != Category::Normalization);
            let layer = operators().find(|op| is_folded && op.category == Category::Layer);
            if let Some(layer) = layer.filter(|layer| !details[0].contains(&layer.name)) {
                details[0] = legible(&format!("{} + {}", layer.name, details[0]), 36);
            }
            let weight = self.largest_weight(unit.inner).filter(|weight| weight.dims().len() > 1);
            details.extend(weight.map(text::weight));
            let nodes = self.outline.visible(unit.inner).iter();
            details.extend(nodes.filter_map(|&node| settings::stride(self.facts, node)).take(1));
        } else if details[0].is_empty() && unit.repeat == 1 {
            details.extend(self.main_repeat(unit.inner));
        }
        card.name = legible(&self.outline[unit.outer].path, LONGEST_NAME);
        card.subject = Subject::Group(unit.outer);
        (card.blocks, card.part) = (self.blocks(unit), group.part.clone());
        (card.operators, card.repeat) = (load.operators, unit.repeat);
        card.weight = operator::weight(group.category) + self.heft(load, group.parameters);
        card.share = self.share_bar(load);

        details.retain(|detail| !detail.is_empty());
        let count = self.outline.visible(unit.inner).len() as u64;
        let operators =
            (count > 0 && (details.is_empty() || self.share_text(load).is_some())).then(|| counted(count, "operator"));
        match (self.parameters(unit).or(operators), self.share_text(load)) {
            (Some(size), Some(share)) => card.rows.push(Row { key: size, value: share }),
            (Some(size), None) if details.len() > 1 => card.rows.push(Row { key: String::new(), value: size }),
            (size, _) => details.extend(size),
        }
        card.subtitle = details.join(" · ");
        card
    }

    /// How many of the author's blocks a stage, or a repeat of stages, stands for.
    pub(super) fn blocks(&self, unit: Unit) -> u32 {
        self.outline[unit.inner].blocks.saturating_mul(unit.repeat)
    }

    /// What a closed module mostly is, such as `with 12 × TransformerLayer`.
    fn main_repeat(&self, id: GroupId) -> Option<String> {
        let (outline, half) = (self.outline, self.outline.visible(id).len() / 2);
        let main_part = |&group: &GroupId| outline.subgroups(group).find(|&inner| outline.visible(inner).len() > half);
        let mut parts = std::iter::successors(Some(id), main_part).map(|group| &outline[group]);
        let repeat = parts.find(|group| group.kind != GroupKind::Module)?;
        let class = Some(&repeat.class).filter(|class| !CONTAINERS.contains(&class.as_str()))?;
        Some(format!("with {} × {}", repeat.children.len(), legible(class, 28)))
    }

    pub(super) fn frame(&self, unit: Unit, parent: Option<u32>) -> Frame {
        let (title, class) = self.heading(unit);
        let figures = [self.parameters(unit), self.share_text(self.loads[unit.inner])];
        let figures = figures.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let category = self.outline[unit.inner].category;
        Frame {
            title,
            lines: [class, figures].into_iter().filter(|line| !line.is_empty()).collect(),
            tint: Tint::Category(if self.is_mixed(unit) { Category::Other } else { category }),
            is_body: false,
            subject: Subject::Group(unit.outer),
            parent,
            repeat: unit.repeat,
            blocks: self.blocks(unit),
            part: self.outline[unit.inner].part.clone(),
        }
    }

    /// The card of a node whose bodies, if any, are closed. A choice that always runs one operator shows as that.
    pub(super) fn closed_card(&self, node: NodeId, mut card: Card) -> Card {
        match self.facts.roles.effective(self.facts.model, node) {
            Some(inner) if inner != node => {
                let Card { title, subtitle, tint, rows, .. } = self.operator_card(inner);
                Card { title, subtitle, tint, rows, ..card }
            }
            _ => {
                card.rows.extend(self.body_rows(node));
                card
            }
        }
    }

    fn body_rows(&self, node: NodeId) -> impl Iterator<Item = Row> {
        let size = |body| match &self.outline[self.outline.root(body)] {
            group if self.has_learned_weights(self.outline.root(body)) => {
                format!("{} params", compact(group.parameters))
            }
            group => counted(group.operators, "operator"),
        };
        self.facts.model[node]
            .bodies()
            .take(4)
            .map(move |(name, body)| Row { key: legible(name, 22), value: size(body) })
    }

    /// The title, and the class if the title does not already say it.
    pub(super) fn heading(&self, unit: Unit) -> (String, String) {
        let outline = self.outline;
        let groups: Vec<_> = unit.groups(outline).collect();
        let mut title = String::new();
        for &id in groups.iter().rev() {
            let group = &outline[id];
            let is_instance =
                id != unit.outer && group.parent.is_some_and(|parent| outline[parent].kind != GroupKind::Module);
            if title.is_empty() || (!is_instance && group.name.starts_with(&title)) {
                title.clone_from(&group.name);
            } else if !is_instance && !group.synthetic {
                // A list's name is already the start of its members'.
                let list = group.name.split('.').next().unwrap_or_default();
                let title_so_far = title.strip_suffix(list).and_then(|rest| rest.strip_suffix('.')).unwrap_or(&title);
                let is_short = title.len() + group.name.len() < LONGEST_PATH;
                title = if is_short { format!("{title_so_far}.{}", group.name) } else { group.name.clone() };
            }
        }
        let mut classes = groups.iter().map(|&id| outline[id].class.as_str());
        let class = classes.find(|class| !CONTAINERS.contains(class)).unwrap_or_default();
        let class = if class.eq_ignore_ascii_case(&title) { "" } else { class };
        (legible(&title, 36), legible(class, 36))
    }

    fn parameters(&self, unit: Unit) -> Option<String> {
        let (each, all) = (self.outline[unit.inner].parameters, self.outline[unit.outer].parameters);
        let remark = match unit.repeat {
            1 => "",
            _ if all == each => ", shared",
            _ => " each",
        };
        (each > 0 && self.has_learned_weights(unit.inner)).then(|| format!("{} params{remark}", compact(each)))
    }

    /// How strongly a part pulls the main path through itself.
    fn heft(&self, load: Load, parameters: u64) -> u32 {
        let stored = parameters as f64 / self.outline[self.root].parameters.max(1) as f64;
        (self.share(load).unwrap_or(0.0) * 200.0 + stored * 50.0) as u32
    }
}
