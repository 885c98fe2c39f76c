//! What is laid over a view from outside the model: measurements, the values of a run, or changes.

use std::{fmt, sync::OnceLock};

use opscope_ir::{Category, Model, NodeId, Owner, ValueId};
use opscope_passes::modules::{GroupId, GroupKind, Outline};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Folding, Form, Legend, Opening, Overlay, Overview, Quantity, Rankings, Row, Subject, Tint, View, Wire, legible,
    numbers::{grouped, percent},
};

/// If opening every group in focus took more boxes than this, the usual overview says more.
const MOST_BOXES: usize = 70;
/// A longer repeat is not unrolled for the sake of one instance.
const MOST_INSTANCES: usize = 16;
const MOST_NOTES: usize = 3;
const LONGEST_NOTE: usize = 56;
const LONGEST_FOOTNOTE: usize = 140;

#[derive(Default)]
pub struct Layers {
    pub quantity: Option<Quantity>,
    /// Whether cards state their amount of the quantity.
    pub states_amounts: bool,
    pub marking: Option<Marking>,
    /// Further text for the wire of a value.
    pub labels: FxHashMap<ValueId, String>,
    /// Edges that the model does not have, from a value to an operator.
    pub former_edges: Vec<(ValueId, NodeId)>,
    pub footnotes: Vec<String>,
    /// The groups to open.
    pub focus: Vec<GroupId>,
    /// Whether all other groups stay closed.
    pub closes_others: bool,
    /// The groups to keep closed, as there is nothing to see in them.
    pub closed: Vec<GroupId>,
    /// The positions of the marks by the group that holds their subject, so that a part costs only what is in it.
    pub marks_by_group: OnceLock<FxHashMap<Option<GroupId>, Vec<usize>>>,
    /// How many operators have an amount of the quantity, and the sum of their sizes, which each part needs.
    pub measured: OnceLock<(usize, f64)>,
    /// For the viewer's lists.
    pub rankings: Rankings,
    /// What a page that is sent on alone must say, such as what was not compared.
    pub warnings: Vec<String>,
    /// Whether the model is put together from two.
    pub is_comparison: bool,
}

/// Tints for some cards, which leaves the others grey.
pub struct Marking {
    pub title: String,
    /// Each kind's tint and word. A card with marks of several kinds takes the first.
    pub kinds: Vec<(Tint, &'static str)>,
    pub unmarked: &'static str,
    /// The tint of a card for several operators, unless all of them have one kind of mark.
    pub partly: Option<Tint>,
    pub marks: Vec<Mark>,
}

pub struct Mark {
    pub subject: Subject,
    /// An index into the kinds.
    pub kind: usize,
    /// What the operator's own card says, in place of the kind's word.
    pub notes: Vec<String>,
    /// The kind of each finding that it stands for, such as an operator's and those of its weights.
    pub findings: Vec<usize>,
}

impl fmt::Debug for Layers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layers").finish_non_exhaustive()
    }
}

impl Layers {
    pub fn is_empty(&self) -> bool {
        self.quantity.is_none() && self.marking.is_none() && self.labels.is_empty()
    }

    /// Has these groups opened, unless they are too many for one picture.
    pub fn focus_on(&mut self, outline: &Outline, groups: impl IntoIterator<Item = GroupId>) {
        let mut opened = FxHashSet::default();
        let (mut boxes, mut focus) = (0, Vec::new());
        for group in groups {
            focus.extend(Some(group).filter(|group| !opened.contains(group)));
            for around in outline.ancestors(group).take_while(|&around| opened.insert(around)) {
                boxes += if outline[around].kind == GroupKind::Module { outline[around].children.len() } else { 1 };
            }
        }
        self.focus = if boxes <= MOST_BOXES { focus } else { Vec::new() };
    }

    /// Draws the instances in focus, among the others where a repeat is short.
    pub fn unfold(&self, outline: &Outline, folding: &mut Folding) {
        for &group in &self.focus {
            folding.reveal(outline, group);
            let repeats = outline.ancestors(group).filter(|&around| outline[around].kind != GroupKind::Module);
            let short = repeats.filter(|&repeat| outline[repeat].children.len() <= MOST_INSTANCES);
            short.flat_map(|repeat| outline.subgroups(repeat)).for_each(|instance| folding.reveal(outline, instance));
        }
    }

    /// The groups in focus opened, on top of the `usual` opening unless the others stay closed.
    pub fn opening(&self, overview: &Overview<'_>, usual: impl FnOnce() -> Opening) -> Opening {
        let mut opening = if self.closes_others && !self.focus.is_empty() { Opening::default() } else { usual() };
        self.focus.iter().for_each(|&group| overview.expand(&mut opening, group));
        self.closed.iter().for_each(|&group| overview.collapse(&mut opening, group));
        opening
    }

    /// `overview` is the one that made the view, if any did.
    pub fn apply(&self, model: &Model, overview: Option<&Overview<'_>>, mut view: View) -> View {
        if self.is_empty() {
            return view;
        }
        let cards = Cards::new(model, overview, &view);
        if let Some(quantity) = &self.quantity {
            let overlay =
                overview.map_or_else(|| Overlay::flat(model, quantity), |overview| overview.overlay(quantity));
            overlay.apply(&mut view);
            if self.states_amounts {
                self.state_amounts(quantity, &overlay, &cards, &mut view);
            }
        }
        if let Some(marking) = &self.marking {
            marking.apply(self.marks_within(marking, overview), &cards, &mut view);
        }
        for wire in &mut view.wires {
            if let Some(label) = wire.value.and_then(|value| self.labels.get(&value)) {
                wire.label = if wire.label.is_empty() { label.clone() } else { format!("{} · {label}", wire.label) };
            }
        }
        // Between closed groups and folded repeats they would run in circles.
        if overview.is_none() || !self.focus.is_empty() {
            self.former_edges.iter().for_each(|&(value, reader)| add_former_edge(&cards, value, reader, &mut view));
        }
        view.footnotes.extend(self.footnotes.iter().map(|note| legible(note, LONGEST_FOOTNOTE)));
        view
    }

    /// Gives frames their totals, and closed modules the worst figure in them, in a view that has these layers.
    pub fn sum_up(&self, model: &Model, overview: &Overview<'_>, view: &mut View) {
        if let Some(quantity) = self.quantity.as_ref().filter(|_| self.states_amounts) {
            let (overlay, title) = (overview.overlay(quantity), legible(&quantity.title, 22));
            for frame in view.frames.iter_mut().filter(|frame| !frame.is_body && overlay.of(frame.subject) != 0.0) {
                frame.lines.push(format!("{title} {}", self.figure(model, quantity, overlay.of(frame.subject))));
            }
            view.footnotes.push(format!("%: share of the whole model's {title}"));
        }
        for card in &mut view.cards {
            let Subject::Group(group) = card.subject else { continue };
            let is_new = |worst: &&String| !card.rows.iter().any(|row| row.value.contains(*worst));
            let worst = self.rankings.worst.get(&group).filter(is_new);
            card.rows.extend(worst.map(|worst| centred(format!("worst: {worst}"))));
        }
    }

    /// An amount of the quantity with its share: `12 ms · 30%`.
    pub fn figure(&self, model: &Model, quantity: &Quantity, amount: f64) -> String {
        let share = (amount.abs() / self.total(model, quantity)).min(1.0);
        format!("{} · {}", (quantity.spell)(amount), percent(share))
    }

    fn measured(&self, model: &Model, quantity: &Quantity) -> (usize, f64) {
        let nodes = model.nodes.keys().filter(|&node| is_measured(model, quantity, node));
        *self.measured.get_or_init(|| count_and_sum(quantity, nodes))
    }

    /// What shares are of.
    pub fn total(&self, model: &Model, quantity: &Quantity) -> f64 {
        let modules: f64 = quantity.of_modules.iter().map(|(_, amount)| amount.abs()).sum();
        self.measured(model, quantity).1 + modules + quantity.unplaced
    }

    /// The bar that showed a card's part of the cost now shows its part of the quantity.
    fn state_amounts(&self, quantity: &Quantity, overlay: &Overlay<'_>, cards: &Cards<'_>, view: &mut View) {
        let model = cards.model;
        let total = self.total(model, quantity);
        for (amount, card) in overlay.amounts(view).into_iter().zip(&mut view.cards) {
            let amount = amount.unwrap_or_default();
            let share = (amount.abs() / total).min(1.0);
            card.share = (amount != 0.0 && card.form == Form::Module).then_some(share as f32);
            if amount != 0.0 {
                card.rows.push(Row { key: legible(&quantity.title, 22), value: self.figure(model, quantity, amount) });
            }
        }
        let is_drawn = |&node: &NodeId| is_measured(model, quantity, node) && cards.of(Subject::Node(node)).is_some();
        let drawn = match cards.overview {
            Some(overview) => count_and_sum(quantity, overview.nodes().filter(is_drawn)),
            None => count_and_sum(quantity, model.nodes.keys().filter(is_drawn)),
        };
        let all = self.measured(model, quantity);
        if drawn.0 < all.0 {
            let share = percent((all.1 - drawn.1) / total);
            view.footnotes.push(format!("Operators that have no box here account for {share}"));
        }
        let is_closed =
            |module| cards.overview.is_some_and(|it| cards.of(Subject::Group(it.drawn_for(module))).is_some());
        let unshown: f64 = quantity.of_modules.iter().filter(|it| !is_closed(it.0)).map(|it| it.1.abs()).sum();
        if unshown > 0.0 {
            view.footnotes
                .push(format!("Modules that have no box of their own here account for {}", percent(unshown / total)));
        }
    }

    /// The positions of the marks that a view could show, in order.
    fn marks_within(&self, marking: &Marking, overview: Option<&Overview<'_>>) -> Vec<usize> {
        let Some(overview) = overview else { return (0..marking.marks.len()).collect() };
        let by_group = self.marks_by_group.get_or_init(|| {
            let mut by_group = FxHashMap::<_, Vec<_>>::default();
            (0..)
                .zip(&marking.marks)
                .for_each(|(at, mark)| by_group.entry(overview.home(mark.subject)).or_default().push(at));
            by_group
        });
        let homes = overview.groups().iter().copied().map(Some).chain([None]);
        let mut within: Vec<_> = homes.filter_map(|home| by_group.get(&home)).flatten().copied().collect();
        within.sort_unstable();
        within
    }
}

impl Marking {
    fn apply(&self, within: Vec<usize>, cards: &Cards<'_>, view: &mut View) {
        let (mut marks, mut undrawn) = (vec![Vec::new(); view.cards.len()], self.marks.len() as u64);
        for mark in within.into_iter().map(|at| &self.marks[at]) {
            if let Some(card) = cards.of(mark.subject) {
                marks[card as usize].push(mark);
                undrawn -= 1;
            }
        }
        let is_coloured = view.legend.is_some();
        for (card, marks) in view.cards.iter_mut().zip(marks) {
            let Some(first) = marks.iter().map(|mark| mark.kind).min() else {
                if !is_coloured && card.form != Form::Pill && card.tint != Tint::Quiet {
                    card.tint = Tint::Heat(0);
                }
                continue;
            };
            let is_counted = |subject| cards.overview.is_none_or(|overview| overview.counts(subject));
            let counted = marks.iter().filter(|mark| is_counted(mark.subject)).count();
            let is_whole = counted >= card.operators && marks.iter().all(|mark| mark.kind == first);
            card.tint = self.partly.filter(|_| !is_whole).unwrap_or(self.kinds[first].0);
            if card.form != Form::Pill {
                card.rows.extend(self.words(&marks, card.subject).into_iter().map(centred));
            }
        }
        view.frames.iter_mut().for_each(|frame| frame.tint = Tint::Category(Category::Other));
        let plain = || Legend {
            title: legible(&self.title, LONGEST_FOOTNOTE),
            entries: vec![(Tint::Heat(0), self.unmarked.to_owned())],
        };
        let entries = self.kinds.iter().map(|&(tint, word)| (tint, word.to_owned()));
        view.legend.get_or_insert_with(plain).entries.extend(entries);
        if undrawn > 0 {
            view.footnotes.push(format!("Marks on operators that have no box here: {}", grouped(undrawn)));
        }
    }

    fn words(&self, marks: &[&Mark], subject: Subject) -> Vec<String> {
        match marks {
            [only] if only.subject == subject && only.notes.is_empty() => vec![self.kinds[only.kind].1.to_owned()],
            [only] if !only.notes.is_empty() && (only.subject == subject || only.findings.len() == 1) => {
                only.notes.iter().take(MOST_NOTES).cloned().collect()
            }
            _ => {
                let count =
                    |kind| marks.iter().flat_map(|mark| &mark.findings).filter(|&&it| it == kind).count() as u64;
                let present = (0..self.kinds.len()).filter(|&kind| count(kind) > 0);
                let counts: Vec<_> =
                    present.map(|kind| format!("{} {}", grouped(count(kind)), self.kinds[kind].1)).collect();
                vec![counts.join(", ")]
            }
        }
    }
}

fn centred(text: String) -> Row {
    Row { key: String::new(), value: legible(&text, LONGEST_NOTE) }
}

/// Whether an operator has an amount that no other's includes.
fn is_measured(model: &Model, quantity: &Quantity, node: NodeId) -> bool {
    quantity.amounts[node] != 0.0 && (!quantity.includes_bodies || model[model[node].graph].owner == Owner::Model)
}

fn count_and_sum(quantity: &Quantity, nodes: impl Iterator<Item = NodeId>) -> (usize, f64) {
    nodes.fold((0, 0.0), |(count, sum), node| (count + 1, sum + quantity.amounts[node].abs()))
}

fn add_former_edge(cards: &Cards<'_>, value: ValueId, reader: NodeId, view: &mut View) {
    let from = cards.model[value].producer().and_then(|node| cards.of(Subject::Node(node)));
    let Some((from, to)) = from.zip(cards.of(Subject::Node(reader))).filter(|(from, to)| from != to) else { return };
    match view.wires.iter_mut().find(|wire| wire.from == from && (wire.value == Some(value) || wire.to.contains(&to))) {
        Some(wire) if wire.to.contains(&to) => {}
        Some(wire) => wire.to.push(to),
        None => view.wires.push(Wire { value: Some(value), from, to: vec![to], label: String::new(), quiet: true }),
    }
}

/// Finds the card that shows something, or stands for it.
struct Cards<'a> {
    model: &'a Model,
    overview: Option<&'a Overview<'a>>,
    by_subject: FxHashMap<Subject, u32>,
}

impl<'a> Cards<'a> {
    fn new(model: &'a Model, overview: Option<&'a Overview<'a>>, view: &View) -> Self {
        Self { model, overview, by_subject: view.cards.iter().map(|card| card.subject).zip(0..).collect() }
    }

    fn of(&self, subject: Subject) -> Option<u32> {
        let owner = |subject: &Subject| match *subject {
            Subject::Node(node) if let Owner::Node(owner) = self.model[self.model[node].graph].owner => {
                Some(Subject::Node(owner))
            }
            _ => None,
        };
        std::iter::successors(Some(subject), owner)
            .flat_map(|subject| self.overview.map_or_else(|| vec![subject], |overview| overview.stand_ins(subject)))
            .find_map(|subject| self.by_subject.get(&subject).copied())
    }
}
