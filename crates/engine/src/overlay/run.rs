//! The statistics of a real run's values, and where its infinities and NaNs begin.

use std::io;

use opscope_ir::{Binary, DType, Kind, SecondaryMap, ValueId};
use opscope_passes::weights::Statistics;
use opscope_view::{Layers, Mark, Marking, Ranked, Subject, Tint};

use super::{
    arrays::{Arrays, Member, Numbers, in_order_of_execution, unreadable},
    significant,
};
use crate::{Attachment, Model, Result, info::node_name, styled::numbers::grouped};

/// A mask that is added to scores is at most zero, and at least this low somewhere.
const MASK_DEPTH: f64 = -1e4;

/// The words of the marks: each fault where it begins, and then where it is carried on.
const WORDS: [&str; 4] = ["first NaN", "first infinity", "with NaN", "with infinity"];

#[derive(Clone, Copy)]
pub enum Fault {
    Nan,
    Infinity,
}

pub struct Run<'a> {
    model: &'a Model,
    pub arrays: SecondaryMap<ValueId, Option<(Member, Statistics)>>,
    /// The values that have each [`Fault`], in the order of execution.
    faulty: [Vec<ValueId>; 2],
    /// The faults that occur, the earlier first.
    pub faults: Vec<Fault>,
}

impl<'a> Run<'a> {
    /// Its values are those of the expanded model.
    pub fn read(stored: &'a Model, file: &Attachment, warnings: &mut Vec<String>) -> Result<Self> {
        let mut saved = Arrays::open(stored, file, warnings)?;
        let (arrays, faulty, faults) = Default::default();
        let mut run = Self { model: stored.expanded(), arrays, faulty, faults };
        for (value, member) in std::mem::take(&mut saved.members).iter() {
            let Some(member) = member else { continue };
            let statistics = saved.numbers(member).and_then(statistics).map_err(|it| unreadable(&member.name, &it))?;
            run.arrays[value] = Some((member.clone(), statistics));
        }
        let mut is_masked = SecondaryMap::new();
        for value in in_order_of_execution(run.model) {
            let Some(statistics) = run.statistics(value) else { continue };
            is_masked[value] = run.is_masked(value, statistics, &is_masked);
            let has_infinity = statistics.infinities() > 0 && !is_masked[value];
            for (fault, occurs) in [(Fault::Infinity, has_infinity), (Fault::Nan, statistics.nans > 0)] {
                run.faults.extend((occurs && run.faulty[fault as usize].is_empty()).then_some(fault));
                run.faulty[fault as usize].extend(occurs.then_some(value));
            }
        }
        Ok(run)
    }

    fn statistics(&self, value: ValueId) -> Option<Statistics> {
        Some(self.arrays[value].as_ref()?.1)
    }

    /// Whether its infinities are those of a mask, and so meant.
    fn is_masked(&self, value: ValueId, own: Statistics, known: &SecondaryMap<ValueId, bool>) -> bool {
        let (ir, roles) = (&self.model.ir, self.model.roles());
        if own.negative_infinities == 0 || own.positive_infinities > 0 {
            return false;
        }
        let Some(node) = ir[value].producer() else { return true };
        let may_be_mask = |input: ValueId| {
            let stored = || Statistics::of(ir.weight(roles.stored(input)?)?).ok();
            self.statistics(input).or_else(stored).map_or(roles.source(input).is_none(), |it| {
                let is_deep = it.negative_infinities > 0 || it.min().is_some_and(|least| least <= MASK_DEPTH);
                is_deep && it.max().is_none_or(|most| most == 0.0)
            })
        };
        match ir.op(node).kind {
            _ if ir[node].present_inputs().any(|input| known[input]) => true,
            Kind::Select | Kind::Fill | Kind::FillLike | Kind::Pad | Kind::Constant => {
                !ir[node].present_inputs().any(|input| self.faulty[Fault::Infinity as usize].contains(&input))
            }
            Kind::Binary(Binary::Add) if ir[node].present_inputs().any(may_be_mask) => true,
            _ => own.finite > 0 && own.finite == own.zeros,
        }
    }

    /// The value in which a fault is first seen.
    pub fn first(&self, fault: Fault) -> Option<ValueId> {
        self.faulty[fault as usize].first().copied()
    }

    /// `first NaN comes from …`, for each fault.
    pub fn origins(&self) -> impl Iterator<Item = String> {
        let origin =
            |&fault: &Fault| Some(format!("{} comes from {}", WORDS[fault as usize], self.origin(self.first(fault)?)));
        self.faults.iter().filter_map(origin)
    }

    fn origin(&self, value: ValueId) -> String {
        let (model, ir) = (self.model, &self.model.ir);
        let Some(node) = ir[value].producer() else { return format!("the input {}", ir[value].name) };
        let may_hide_one = |input: ValueId| {
            let is_float = model.shapes().ty(input).dtype().is_none_or(DType::is_float);
            is_float
                && self.arrays[input].is_none()
                && ir[input].producer().is_some()
                && !model.roles().is_constant(input)
        };
        match &self.arrays[value] {
            Some((member, _)) if member.is_of_module && !member.name.is_empty() => {
                format!("the module {}, or from code since the last module that was saved", member.name)
            }
            _ => {
                let (name, module) = (node_name(ir, node), model.authored_module(node));
                // A name such as `/layers.7/fc2/Add` says it already.
                let place =
                    if module.is_empty() || name.contains('/') { String::new() } else { format!(" in {module}") };
                let is_unsure = ir[node].present_inputs().any(may_hide_one);
                let doubt = if is_unsure { ", or before it: its inputs were not saved" } else { "" };
                format!("{name} ({}){place}{doubt}", ir.op(node).key)
            }
        }
    }

    pub fn draw(&self, layers: &mut Layers) {
        for (value, statistics) in self.arrays.keys().filter_map(|value| Some((value, self.statistics(value)?))) {
            layers.labels.insert(value, label(statistics));
            // An edge that passes through an identity is drawn as its source.
            layers.labels.entry(self.model.roles().source(value).unwrap_or(value)).or_insert_with(|| label(statistics));
        }
        layers.footnotes.push("Edges show the range and the mean of their values in the run".to_owned());
        layers.footnotes.extend(self.origins().map(|origin| format!("The {origin}")));
        if !self.faults.is_empty() {
            self.mark(layers);
        }
    }

    fn mark(&self, layers: &mut Layers) {
        let (outline, count) = (self.model.outline(), self.faults.len());
        let (mut marks, mut focus) = (Vec::new(), Vec::new());
        for (index, &fault) in self.faults.iter().enumerate() {
            let mut values = self.faulty[fault as usize].clone();
            values.dedup_by_key(|&mut value| subject(self.model, value));
            let mut rows = Vec::new();
            for value in values {
                let (kind, word) = match rows.is_empty() {
                    true => (index, WORDS[fault as usize]),
                    false => (count + index, WORDS[2 + fault as usize]),
                };
                let (row, notes) =
                    (ranked(self.model, value, word.to_owned()), rows.is_empty().then(|| word.to_owned()));
                focus.extend(row.group.filter(|_| rows.is_empty() && index == 0));
                marks.push(Mark {
                    subject: row.subject,
                    kind,
                    notes: notes.into_iter().collect(),
                    findings: vec![kind],
                });
                rows.push(row);
            }
            layers.rankings.add(
                outline,
                &format!("{}, in the order of the run", ["NaN", "Infinity"][fault as usize]),
                rows,
            );
        }
        layers.focus_on(outline, focus);
        let words = |tint, offset: usize| self.faults.iter().map(move |&fault| (tint, WORDS[offset + fault as usize]));
        let kinds = words(Tint::Fault, 0).chain(words(Tint::Changed, 2)).collect();
        let unmarked = if self.first(Fault::Infinity).is_some() { "none seen" } else { "no NaN seen" };
        layers.marking = Some(Marking { title: "The run".to_owned(), kinds, unmarked, partly: None, marks });
    }
}

/// A value's operator stands for it, if it has one.
fn subject(model: &Model, value: ValueId) -> Subject {
    model.ir[value].producer().map_or(Subject::Value(value), Subject::Node)
}

pub fn ranked(model: &Model, value: ValueId, figure: String) -> Ranked {
    let (ir, node) = (&model.ir, model.ir[value].producer());
    Ranked {
        subject: subject(model, value),
        group: node.map(|node| model.outline().group_of(node)),
        name: node.map_or(&*ir[value].name, |node| node_name(ir, node)).to_owned(),
        figure,
        detail: String::new(),
    }
}

fn statistics(mut numbers: Numbers<'_>) -> io::Result<Statistics> {
    let mut statistics = Statistics::default();
    while let chunk @ [_, ..] = &numbers.next_chunk()?[..] {
        statistics = statistics.merged(Statistics::of_numbers(chunk));
    }
    Ok(statistics)
}

/// `3 NaN, -1.5 … 2, mean 0.25`
fn label(statistics: Statistics) -> String {
    let faults = [(statistics.nans, "NaN"), (statistics.infinities(), "inf")].into_iter().filter(|fault| fault.0 > 0);
    let range = match [statistics.min(), statistics.max(), statistics.mean()].map(|figure| figure.map(significant)) {
        [Some(least), ..] if statistics.min() == statistics.max() => Some(format!("= {least}")),
        [Some(least), Some(most), Some(mean)] => Some(format!("{least} … {most}, mean {mean}")),
        _ => None,
    };
    let parts: Vec<_> = faults.map(|(count, word)| format!("{} {word}", grouped(count))).chain(range).collect();
    if parts.is_empty() { "empty".to_owned() } else { parts.join(", ") }
}
