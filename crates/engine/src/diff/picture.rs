//! The picture of a comparison: the new model, with what was removed put back in.

use std::sync::Arc;

use opscope_formats::Loaded;
use opscope_ir::ValueId;
use opscope_passes::diff::{Change, Kind, Part, is_checkpoint};
use opscope_passes::modules::GroupId;
use opscope_view::{Layers, Mark, Marking, Ranked, Subject, Tint};
use rustc_hash::FxHashMap;

use super::{Diff, KINDS, union::Union, word};
use crate::{ExportOptions, Model};

impl Diff<'_> {
    /// A model and options to export it with, which together draw the changes, with unchanged modules closed.
    pub fn drawing(&self, options: &ExportOptions) -> (Model, ExportOptions) {
        let (old, new) = (self.old.expanded(), self.new.expanded());
        let mut union = Union::new(&old.ir, &new.ir, &self.comparison);
        let parts: Vec<_> = self.comparison.changes.iter().map(|change| union.place(change)).collect();
        union.rejoin(old, new);
        let former_edges = union.former_edges();
        let mut model = Model::new(Loaded { model: union.model, diagnostics: Vec::new() });
        (model.file_name, model.analysis.overrides) = (self.title(), new.analysis.overrides.clone());

        let (outline, holders) = (model.outline(), holders(&model));
        let changes = || self.comparison.changes.iter().zip(parts.iter().copied());
        let marks = marks(&holders, changes());
        let mut layers = Layers {
            former_edges,
            footnotes: vec![self.tally()],
            closes_others: true,
            warnings: self.warnings.clone(),
            is_comparison: true,
            ..Layers::default()
        };
        for (title, of_weights) in [("Weights, noisiest first", true), ("Changes of structure", false)] {
            let listed = changes().filter(|(change, _)| matches!(change.part, Part::Weight(..)) == of_weights);
            let rows = listed.map(|(change, part)| ranked(&model, &holders, change, part));
            layers.rankings.add(outline, title, rows.collect());
        }
        let focus = marks.iter().filter_map(|mark| match mark.subject {
            Subject::Node(node) => Some(outline.group_of(node)),
            Subject::Group(group) => Some(group),
            Subject::Value(_) | Subject::None => None,
        });
        layers.focus_on(outline, focus);
        let kinds = [Tint::Added, Tint::Removed, Tint::Changed].into_iter().zip(KINDS.map(word)).collect();
        layers.marking =
            Some(Marking { title: self.title(), kinds, unmarked: "unchanged", partly: Some(Tint::Changed), marks });
        let mut options = ExportOptions { layers: Arc::new(layers), ..options.clone() };
        // Those of the union are neither model's.
        options.annotations.omitted.totals = true;
        (model, options)
    }
}

type Holders = FxHashMap<ValueId, GroupId>;

/// The module of each weight of a checkpoint.
fn holders(model: &Model) -> Holders {
    let groups = is_checkpoint(&model.ir).then(|| model.outline().groups()).into_iter().flatten();
    groups.flat_map(|(id, group)| group.weights.iter().map(move |&weight| (weight, id))).collect()
}

fn ranked(model: &Model, holders: &Holders, change: &Change, part: Option<Part>) -> Ranked {
    let (subject, group) = match part {
        Some(Part::Input(value) | Part::Output(value)) => (Subject::Value(value), None),
        Some(Part::Operator(node)) => (Subject::Node(node), None),
        Some(Part::Weight(weight, Some(reader))) => (Subject::Value(weight), Some(model.outline().group_of(reader))),
        Some(Part::Weight(weight, None)) => (Subject::Value(weight), holders.get(&weight).copied()),
        Some(Part::Opset) | None => (Subject::None, None),
    };
    Ranked {
        subject,
        group: group.filter(|_| change.distance.is_some()),
        name: change.subject.clone(),
        figure: noise(change).unwrap_or_else(|| word(change.kind).to_owned()),
        detail: change.sentence(),
    }
}

/// One mark for each operator, on which the changes of its weights show too.
fn marks<'a>(holders: &Holders, changes: impl Iterator<Item = (&'a Change, Option<Part>)>) -> Vec<Mark> {
    let (mut places, mut marks) = (FxHashMap::default(), Vec::<Mark>::new());
    for (change, part) in changes {
        let (subject, kind) = match part {
            Some(Part::Input(value) | Part::Output(value)) => (Subject::Value(value), change.kind),
            Some(Part::Operator(node)) => (Subject::Node(node), change.kind),
            Some(Part::Weight(_, Some(reader))) => (Subject::Node(reader), Kind::Changed),
            Some(Part::Weight(weight, None)) if let Some(&group) = holders.get(&weight) => {
                (Subject::Group(group), change.kind)
            }
            _ => continue,
        };
        let [kind, found] =
            [kind, change.kind].map(|it| KINDS.iter().position(|&known| known == it).unwrap_or_default());
        let place = *places.entry(subject).or_insert(marks.len());
        if place == marks.len() {
            marks.push(Mark { subject, kind, notes: Vec::new(), findings: Vec::new() });
        }
        marks[place].findings.push(found);
        if change.kind == Kind::Changed && KINDS[marks[place].kind] == Kind::Changed {
            marks[place].notes.extend(notes(change));
        }
    }
    marks
}

fn noise(change: &Change) -> Option<String> {
    change.distance.map(|distance| match distance.snr() {
        _ if distance.not_finite > 0 => "NaN or infinite values".to_owned(),
        Some(snr) => format!("SNR {snr:.1} dB"),
        None => "other values".to_owned(),
    })
}

fn notes(change: &Change) -> Vec<String> {
    let phrases =
        change.message.split("; ").filter(|phrase| !phrase.is_empty()).map(str::to_owned).chain(noise(change));
    match change.part {
        Part::Weight(..) => {
            let role = change.subject.rsplit_once('.').map_or("weight", |(_, last)| last);
            vec![format!("{role}: {}", phrases.collect::<Vec<_>>().join(", "))]
        }
        _ => phrases.collect(),
    }
}
