//! The cards and frames of modules.

use std::sync::Arc;

use opscope_ir::{AttributeValue, Category, DType, Dim, NodeId, ValueId};
use opscope_passes::costs::Weights;
use opscope_passes::modules::{GroupId, GroupKind, Role, is_container, is_learned, is_setting};

use opscope_passes::patterns::Description;

use super::{Load, Overview, captions, folding::Unit};
use crate::{
    Card, Facts, Form, Frame, Part, Row, Subject, Tint, legible,
    numbers::{compact, counted},
    operator::{self, LONGEST_NAME},
    settings, text,
};

/// Of a longer path through wrappers, a title keeps only the end.
const LONGEST_PATH: usize = 26;

impl Overview<'_> {
    pub(super) fn operator_card(&self, node: NodeId) -> Card {
        let load = self.load_of(node);
        let mut card = operator::card(self.facts, node, |value| self.operand(value, self.twins.copies(node)));
        card.operators = load.operators;
        card.file_index = card.file_index.filter(|_| load.operators == 1);
        card.share = self.share_bar(load);
        card.rows.extend(self.share_text(load).map(|value| Row { key: captions::SHARE_KEY.to_owned(), value }));
        card.weight += self.heft(load, 0);
        self.name_part(&mut card, node);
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
        let is_resized = |stored| follows_sizes || self.is_resized(value, stored);
        let form = |whole| format!("{}{}", if is_resized(whole) { "from " } else { "" }, stored(whole));
        Some(roles.stored(value).map_or_else(computed, form))
    }

    /// Whether a value has another number of elements than the stored one that it is made of.
    fn is_resized(&self, value: ValueId, stored: ValueId) -> bool {
        let elements =
            |value| self.facts.ty(value).shape()?.iter().try_fold(1i64, |all, dim| all.checked_mul(dim.fixed()?));
        elements(value).zip(elements(stored)).is_some_and(|(own, all)| own != all)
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
        let Description { title: what, mut details } = self.description(unit);
        let is_known = group.part.is_some() || self.outline.describe_row(unit.inner).is_some();
        let title = if is_known { what.clone() } else { self.heading(unit).0 };
        let mut card = Card::new(Form::Module, Tint::Category(group.category), &title);
        card.name = legible(&self.outline[unit.outer].path, LONGEST_NAME);
        card.subject = Subject::Group(unit.outer);
        (card.blocks, card.part) = (self.blocks(unit), group.part.clone());
        (card.operators, card.repeat) = (load.operators, unit.repeat / self.uses(unit));
        card.weight = operator::weight(group.category) + self.heft(load, group.parameters);
        card.share = self.share_bar(load);

        let name = self.author_name(unit).filter(|name| is_known && !name.eq_ignore_ascii_case(&title));
        if !is_known {
            self.sum_up(unit, what, &mut details);
        }
        self.write_small_print(&mut card, details, [name, self.parameters(unit)], load);
        card
    }

    /// One card in place of those that show a part's `nodes`, of which it is the last.
    pub(super) fn card_of_cut_part(&self, part: &Arc<Part>, nodes: &[NodeId], cards: &[&Card]) -> Card {
        let last = cards[cards.len() - 1];
        let (Description { title, details }, mut load) = (part.describe(), Load::default());
        nodes.iter().for_each(|&node| load += self.load_of(node));
        let mut card = Card {
            name: last.name.clone(),
            frame: last.frame,
            operators: last.operators,
            part: Some(part.clone()),
            weight: cards.iter().map(|card| card.weight).sum(),
            share: self.share_bar(load),
            ..Card::new(Form::Module, Tint::Category(part.category()), &title)
        };
        let ends = [nodes[0], nodes[nodes.len() - 1]].map(|node| self.outline.group_of(node));
        let around =
            self.outline.ancestors(ends[0]).find(|&it| self.outline.ancestors(ends[1]).any(|other| other == it));
        let outer = around.map_or("", |group| &self.outline[group].path);
        let [first, last] = ends
            .map(|it| self.outline[it].path.strip_prefix(outer).and_then(|it| it.split('.').find(|it| !it.is_empty())));
        let name = first.zip(last).map(|(first, last)| legible(&format!("{first} … {last}"), LONGEST_PATH));
        self.write_small_print(&mut card, details, [name, self.parameters_read_by(nodes)], load);
        card
    }

    /// For nodes that are no group of their own. `None` if they read only a piece of a weight.
    pub(super) fn parameters_read_by(&self, nodes: &[NodeId]) -> Option<String> {
        let Facts { model, roles, .. } = self.facts;
        let read_by = |&node: &NodeId| {
            let listed = &self.outline[self.outline.group_of(node)].weights;
            let stored = model[node].present_inputs().filter_map(|input| Some((input, roles.stored(input)?)));
            let stored = stored.filter(|(_, weight)| listed.binary_search(weight).is_ok());
            stored.map(|(input, weight)| (!self.is_resized(input, weight)).then_some(weight))
        };
        let mut weights = nodes.iter().flat_map(read_by).collect::<Option<Vec<_>>>()?;
        weights.sort_unstable();
        weights.dedup();
        let size: Weights = weights.iter().filter_map(|&weight| model.weight(weight)).map(Weights::of).sum();
        (weights.iter().any(|&weight| is_learned(model, weight)) && !self.omitted.parameters)
            .then(|| format!("{} params", compact(size.parameters)))
    }

    /// What a module is stands under its title. Its name, parameters and share have a row of their own.
    pub(super) fn write_small_print(
        &self,
        card: &mut Card,
        mut details: Vec<String>,
        figures: [Option<String>; 2],
        load: Load,
    ) {
        let figures: Vec<_> = figures.into_iter().flatten().collect();
        match (self.share_text(load), &figures[..]) {
            (Some(share), []) => card.rows.push(Row { key: captions::SHARE_KEY.to_owned(), value: share }),
            (Some(share), _) => card.rows.push(Row { key: figures.join(" · "), value: share }),
            (None, [name, parameters]) if details.iter().any(|it| !it.is_empty()) => {
                card.rows.push(Row { key: name.clone(), value: parameters.clone() });
            }
            (None, _) => details.push(figures.join(" · ")),
        }
        captions::write(card, details);
    }

    /// On how many inputs a unit's one set of weights is run.
    pub(super) fn uses(&self, unit: Unit) -> u32 {
        let is_folded = |&id: &GroupId| id != unit.inner && self.folding.shown(self.outline, id).is_some();
        let shared = unit.groups(self.outline).filter(is_folded).filter(|&id| self.outline.is_shared_by_inputs(id));
        shared.fold(1, |uses, id| uses.saturating_mul(self.outline[id].children.len() as u32))
    }

    /// Completes what is said of a module that is no one part.
    fn sum_up(&self, unit: Unit, class: String, details: &mut Vec<String>) {
        if self.is_atom(unit.inner) && details.is_empty() {
            let weight = self.largest_weight(unit.inner).filter(|weight| weight.dims().len() > 1);
            details.extend(weight.map(text::weight));
            let nodes = self.outline.visible(unit.inner).iter();
            details.extend(nodes.filter_map(|&node| settings::stride(self.facts, node)).take(1));
        }
        let is_plain = class.is_empty() && unit.repeat == 1 && self.blocks(unit) == 0;
        details.insert(0, is_plain.then(|| self.main_repeat(unit.inner)).flatten().unwrap_or(class));
        if self.outline[unit.inner].class == "Attention" && !self.has_learned_weights(unit.inner) {
            details.push("softmax(QKᵀ) V".to_owned());
        }
        if details.iter().all(String::is_empty) {
            // A group without a name is called after its operators already.
            let count = self.outline.visible(unit.inner).len() as u64;
            let is_listed = self.outline[unit.inner].name.ends_with('…') && count > 0;
            details.push(if is_listed { counted(count, "operator") } else { self.main_operators(unit.inner) });
        }
    }

    /// How many of the author's blocks a stage, or a repeat of stages, stands for.
    pub(super) fn blocks(&self, unit: Unit) -> u32 {
        self.outline[unit.inner].blocks.saturating_mul(unit.repeat)
    }

    pub(super) fn frame(&self, unit: Unit, parent: Option<u32>) -> Frame {
        let (group, mut title) = (&self.outline[unit.inner], self.heading(unit).0);
        let Description { title: mut what, details } = self.description(unit);
        if group.part.is_some() && unit.groups(self.outline).all(|id| self.outline[id].synthetic) {
            title = legible(&std::mem::take(&mut what), 44);
        }
        // What is inside speaks for itself, but not a part's settings, nor how a stage's layers differ.
        let is_telling = group.part.is_some() || (group.blocks > 1 && group.category == Category::Attention);
        let what = Some(what).filter(|what| group.part.is_some() || !what.contains(" + ")).unwrap_or_default();
        let mut lines = captions::lines(std::iter::once(what).chain(details.into_iter().filter(|_| is_telling)));
        let figures = [self.parameters(unit), self.share_text(self.loads[unit.inner])];
        lines.extend(captions::lines(figures.into_iter().flatten()));
        Frame {
            title,
            lines,
            tint: Tint::Category(if self.is_mixed(unit) { Category::Other } else { group.category }),
            is_body: false,
            subject: Subject::Group(unit.outer),
            parent,
            repeat: unit.repeat,
            blocks: self.blocks(unit),
            part: group.part.clone(),
        }
    }

    /// A panel is headed as the box that it enlarges is.
    pub(super) fn title_by_part(&self, frame: &mut Frame, unit: Unit) {
        if frame.part.is_some() {
            let Description { title, details } = self.description(unit);
            let name = self.author_name(unit).filter(|name| !name.eq_ignore_ascii_case(&title));
            let figures = [name, self.parameters(unit), self.share_text(self.loads[unit.inner])];
            frame.title = legible(&title, 44);
            frame.lines = [captions::lines(details), captions::lines(figures.into_iter().flatten())].concat();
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
            // The first member of `blocks.0–1` may hold a `blocks.0.0`, which adds nothing to that name.
            let is_in_first = title.split_once('–').is_some_and(|(first, _)| group.name.starts_with(first));
            if is_in_first && outline[id].kind == GroupKind::Module {
                continue;
            }
            if title.is_empty() || (!is_instance && group.name.starts_with(&title)) {
                title.clone_from(&group.name);
            } else if !is_instance && !group.synthetic {
                // A list's name is already the start of its members'.
                let list = group.name.split('.').next().unwrap_or_default();
                let title_so_far = title.strip_suffix(list).and_then(|rest| rest.strip_suffix('.')).unwrap_or(&title);
                // A numbered module is no mere wrapper, and its number tells it from its neighbours.
                let is_numbered = title.ends_with(|letter: char| letter.is_ascii_digit());
                let is_short = is_numbered || title.len() + group.name.len() < LONGEST_PATH;
                title = if is_short { format!("{title_so_far}.{}", group.name) } else { group.name.clone() };
            }
        }
        let mut classes = groups.iter().map(|&id| outline[id].class.as_str());
        let class = classes.find(|class| !is_container(class)).unwrap_or_default();
        let class = if class.eq_ignore_ascii_case(&title) { "" } else { class };
        (legible(&title, 36), legible(class, 36))
    }

    fn parameters(&self, unit: Unit) -> Option<String> {
        let (each, all) = (self.outline[unit.inner].parameters, self.outline[unit.outer].parameters);
        // An exporter may also store equal biases once, but that saves little.
        let (each, remark) = match unit.repeat / self.uses(unit) {
            1 => (each, ""),
            repeat if all.saturating_mul(2) <= each.saturating_mul(repeat.into()) => (all, ", shared"),
            // A table that all of them read would seem to be there several times.
            repeat if all.saturating_add(all / 50) < each.saturating_mul(repeat.into()) => (all, " in all"),
            _ => (each, " each"),
        };
        (each > 0 && !self.omitted.parameters && self.has_learned_weights(unit.inner))
            .then(|| format!("{} params{remark}", compact(each)))
    }

    /// How strongly a part pulls the main path through itself.
    fn heft(&self, load: Load, parameters: u64) -> u32 {
        let stored = parameters as f64 / self.outline[self.root].parameters.max(1) as f64;
        (self.share(load).unwrap_or(0.0) * 200.0 + stored * 50.0) as u32
    }
}
