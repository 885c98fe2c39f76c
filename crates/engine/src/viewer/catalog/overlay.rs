//! What an overlay or a comparison says, as ranked lists and as a figure for each thing.

use std::collections::BTreeMap;

use opscope_passes::modules::{GroupId, GroupKind};
use opscope_render::subject_code;
use opscope_view::{Quantity, Subject};
use serde::Serialize;

use crate::{info::node_name, viewer::scenes::Scenes};

/// A subject, its name, its figure, and a sentence.
type Row = (u32, String, String, String);

#[derive(Default, Serialize)]
pub struct Overlay {
    /// What the figures are of.
    title: String,
    /// Whether a module has the sum of the figures in it, rather than the worst.
    adds: bool,
    rankings: Vec<(String, Vec<Row>)>,
    /// By subject.
    figures: BTreeMap<u32, String>,
}

impl Overlay {
    pub fn new(scenes: &Scenes<'_>) -> Self {
        let (layers, mut overlay) = (scenes.layers(), Self::default());
        overlay.adds = layers.states_amounts;
        let labels = layers.labels.iter().map(|(&value, label)| (Subject::Value(value), label));
        let worst = layers.rankings.worst.iter().map(|(&group, figure)| (Subject::Group(group), figure));
        let figures = labels.chain(worst.filter(|_| !layers.states_amounts));
        overlay.figures.extend(figures.map(|(subject, figure)| (subject_code(subject), figure.clone())));
        for ranking in &layers.rankings.lists {
            let rows = ranking.rows.iter();
            let rows = rows.map(|it| (subject_code(it.subject), it.name.clone(), it.figure.clone(), it.detail.clone()));
            overlay.add(ranking.title.clone(), rows.collect());
        }
        overlay.title = match (&layers.quantity, layers.is_comparison) {
            (Some(quantity), _) if layers.states_amounts => {
                overlay.rank_amounts(scenes, quantity);
                quantity.title.clone()
            }
            (_, true) => "Change".to_owned(),
            (_, false) => "Run".to_owned(),
        };
        overlay
    }

    fn rank_amounts(&mut self, scenes: &Scenes<'_>, quantity: &Quantity) {
        let (ir, outline) = (&scenes.model.ir, scenes.outline);
        let sums = scenes.overview(scenes.main(), scenes.folding()).overlay(quantity);
        let measured = |subject| Some((subject, sums.of(subject))).filter(|it| it.1 != 0.0);
        let figure = |amount| scenes.layers().figure(ir, quantity, amount);
        let ranked = |mut amounts: Vec<(Subject, f64)>| {
            amounts.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
            let name = |subject| match subject {
                Subject::Node(node) => node_name(ir, node).to_owned(),
                Subject::Group(group) => outline[group].path.clone(),
                Subject::Value(_) | Subject::None => String::new(),
            };
            let row = |(subject, amount)| (subject_code(subject), name(subject), figure(amount), String::new());
            amounts.into_iter().map(row).collect()
        };
        let groups = || outline.groups().map(|(id, _)| id);
        for (subject, amount) in groups().map(Subject::Group).filter_map(measured) {
            self.figures.insert(subject_code(subject), figure(amount));
        }
        let is_layer = |&group: &GroupId| {
            let repeats = || outline.ancestors(group).filter(|&around| outline[around].kind != GroupKind::Module);
            repeats().count() == 1 && repeats().next() == outline[group].parent
        };
        let lists = [
            ("Layers", groups().filter(is_layer).map(Subject::Group).filter_map(measured).collect()),
            ("Modules", quantity.of_modules.iter().map(|it| Subject::Group(it.0)).filter_map(measured).collect()),
            ("Operators", ir.nodes.keys().map(Subject::Node).filter_map(measured).collect()),
        ];
        for (things, amounts) in lists {
            self.add(format!("{things} by {}", quantity.title), ranked(amounts));
        }
    }

    fn add(&mut self, title: String, rows: Vec<Row>) {
        for (subject, _, figure, _) in rows.iter().filter(|row| row.0 != 0) {
            self.figures.entry(*subject).or_insert_with(|| figure.clone());
        }
        self.rankings.extend((!rows.is_empty()).then_some((title, rows)));
    }
}
