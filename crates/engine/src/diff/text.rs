//! A comparison as people read it.

use std::hash::Hash;

use anstyle::{AnsiColor, Style};
use opscope_passes::diff::{Change, Kind, Part};
use opscope_view::{legible, numbers::percent};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Diff, KINDS, word};
use crate::{
    Model,
    styled::{Cell, FAINT, HEADING, Table, numbers::grouped, printable, section},
};

const MOST_ROWS: usize = 40;
const MOST_MODULES: usize = 16;
/// Fewer changes than this need no summary.
const FEW: usize = 6;
const LONGEST_NAME: usize = 64;

impl Diff<'_> {
    /// The text with its styles. Unless it is `whole`, long lists are shortened.
    pub fn styled(&self, whole: bool) -> String {
        let mut text = format!("{HEADING}{}{HEADING:#}\n{}\n", printable(&self.title()), self.tally());
        let of = |wanted: fn(Part) -> bool| -> Vec<_> {
            self.comparison.changes.iter().filter(|change| wanted(change.part)).collect()
        };
        let ends = of(|part| matches!(part, Part::Opset | Part::Input(_) | Part::Output(_)));
        let weights: Vec<_> = self.changes().filter(|(change, _)| matches!(change.part, Part::Weight(..))).collect();
        let sections = [
            ("Modules", "", self.module_table()),
            ("Interface", "", list(&ends, whole)),
            ("Operators", "", list(&of(|part| matches!(part, Part::Operator(_))), whole)),
            ("Weights", "noisiest first", weight_table(&weights, whole)),
        ];
        for (title, remark, table) in sections.into_iter().filter(|section| !section.2.is_empty()) {
            text += &section(title, remark, table);
        }
        text
    }

    pub(super) fn title(&self) -> String {
        let name = |model: &Model, otherwise: &str| {
            if model.file_name.is_empty() { otherwise.to_owned() } else { model.file_name.clone() }
        };
        format!("{} → {}", name(self.old, "old"), name(self.new, "new"))
    }

    /// `2 added, 1 changed`
    pub(super) fn tally(&self) -> String {
        let count = |kind| self.comparison.changes.iter().filter(|change| change.kind == kind).count() as u64;
        let present = KINDS.into_iter().filter(|&kind| count(kind) > 0);
        let parts: Vec<_> = present.map(|kind| format!("{} {}", grouped(count(kind)), word(kind))).collect();
        if parts.is_empty() { "No differences".to_owned() } else { parts.join(", ") }
    }

    /// Modules are told apart as deep as a short table allows.
    fn module_table(&self) -> Table {
        let mut table = Table::default();
        if self.modules.len() < FEW || self.modules.iter().all(String::is_empty) {
            return table;
        }
        let rows_at = |depth| self.modules.iter().map(|path| prefix(path, depth)).collect::<FxHashSet<_>>().len();
        let deepest = self.modules.iter().map(|path| path.split('.').count()).max().unwrap_or(1);
        let depth = (2..=deepest).take_while(|&depth| rows_at(depth) <= MOST_MODULES).last().unwrap_or(1);
        let mut modules = gather(self.changes().map(|(change, path)| (prefix(path, depth), change)));
        // Layer 10 follows layer 9.
        modules.sort_by_cached_key(|&(path, _)| {
            path.split('.').map(|part| (part.parse::<u64>().ok(), part)).collect::<Vec<_>>()
        });
        let has_noise = self.comparison.changes.iter().any(|change| snr(change).is_some());
        let headings = KINDS.map(word).into_iter().chain(has_noise.then_some("lowest SNR"));
        table.row([Cell::left("")].into_iter().chain(headings.map(|heading| Cell::right(heading).styled(FAINT))));
        for (path, changes) in modules.iter().take(MOST_ROWS) {
            let counts = KINDS.map(|kind| match changes.iter().filter(|change| change.kind == kind).count() {
                0 => Cell::right(""),
                count => Cell::right(grouped(count as u64)).styled(look(kind).1),
            });
            let lowest = changes.iter().filter_map(|change| snr(change)).min_by(f64::total_cmp);
            let name = Cell::left(if path.is_empty() { "(top level)" } else { path });
            table.row([name].into_iter().chain(counts).chain([decibels(lowest)]));
        }
        if modules.len() > MOST_ROWS {
            table.row([Cell::left(format!("and {} more", modules.len() - MOST_ROWS)).styled(FAINT)]);
        }
        table
    }
}

/// In a long list, changes that read the same share a row.
fn list(changes: &[&Change], whole: bool) -> Table {
    let is_condensed = !whole && changes.len() > MOST_ROWS;
    let keyed = changes.iter().enumerate().map(|(index, &change)| {
        let gist = if change.kind == Kind::Changed { &*change.message } else { operator_of(change) };
        ((word(change.kind), gist, if is_condensed { 0 } else { index }), change)
    });
    let mut table = Table::default();
    let rows = gather(keyed);
    let shown = if whole { rows.len() } else { rows.len().min(MOST_ROWS) };
    for ((_, gist, _), alike) in &rows[..shown] {
        let (mut name, mut message) = (name(alike[0], whole), &*alike[0].message);
        if alike.len() > 1 {
            (name, message) = (format!("{name} and {} more", grouped(alike.len() as u64 - 1)), *gist);
        }
        table.row([sign(alike[0].kind), Cell::left(name), Cell::left(message)]);
    }
    count_rest(&mut table, rows[shown..].iter().map(|row| row.1.len()).sum());
    table
}

/// The message of something added or removed starts with what it is.
fn operator_of(change: &Change) -> &str {
    change.message.split(' ').next().unwrap_or_default()
}

/// A weight's module is given where its name does not tell it.
fn weight_table(changes: &[(&Change, &str)], whole: bool) -> Table {
    let mut table = Table::default();
    let is_measured = changes.iter().any(|(change, _)| change.distance.is_some());
    if is_measured {
        table.row(["", "", "SNR", "max diff", "differ"].map(|heading| Cell::right(heading).styled(FAINT)));
    }
    let shown = if whole { changes.len() } else { changes.len().min(MOST_ROWS) };
    for &(change, module) in &changes[..shown] {
        let (mut figures, mut remark) = (["", "", ""].map(Cell::right), change.message.clone());
        if let Some(distance) = change.distance {
            let share = percent(distance.differing as f64 / distance.elements as f64);
            let largest = if distance.largest > 0.0 { format!("{:.1e}", distance.largest) } else { String::new() };
            figures = [decibels(distance.snr()), Cell::right(largest), Cell::right(share)];
            if distance.not_finite > 0 {
                let comma = if remark.is_empty() { "" } else { ", " };
                remark += &format!("{comma}{} NaN or infinite", grouped(distance.not_finite));
            }
        } else if change.is_exact && is_measured {
            figures[0] = Cell::right("exact");
        } else {
            remark = change.sentence();
        }
        let figures = figures.into_iter().filter(|_| is_measured);
        let start = [sign(change.kind), Cell::left(name(change, whole))];
        let module = Cell::left(if change.subject.contains(module) { "" } else { module }).styled(FAINT);
        table.row(start.into_iter().chain(figures).chain([Cell::left(remark), module]));
    }
    count_rest(&mut table, changes.len() - shown);
    table
}

fn count_rest(table: &mut Table, rest: usize) {
    if rest > 0 {
        let text = format!("and {} more; --all lists them", grouped(rest as u64));
        table.row([Cell::left(""), Cell::left(text).styled(FAINT)]);
    }
}

/// Changes by key, in the order in which the keys first come.
fn gather<'a, K: Copy + Eq + Hash>(keyed: impl Iterator<Item = (K, &'a Change)>) -> Vec<(K, Vec<&'a Change>)> {
    let (mut places, mut groups) = (FxHashMap::default(), Vec::<(K, Vec<_>)>::new());
    for (key, change) in keyed {
        let place = *places.entry(key).or_insert_with(|| {
            groups.push((key, Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(change);
    }
    groups
}

fn prefix(path: &str, depth: usize) -> &str {
    path.match_indices('.').nth(depth - 1).map_or(path, |(end, _)| &path[..end])
}

fn name(change: &Change, whole: bool) -> String {
    if whole { change.subject.clone() } else { legible(&change.subject, LONGEST_NAME) }
}

fn snr(change: &Change) -> Option<f64> {
    change.distance?.snr()
}

fn decibels(snr: Option<f64>) -> Cell {
    Cell::right(snr.map(|snr| format!("{snr:.1} dB")).unwrap_or_default())
}

fn sign(kind: Kind) -> Cell {
    let (sign, style) = look(kind);
    Cell::left(sign).styled(style)
}

fn look(kind: Kind) -> (&'static str, Style) {
    match kind {
        Kind::Added => ("+", AnsiColor::Green.on_default()),
        Kind::Removed => ("-", AnsiColor::Red.on_default()),
        Kind::Changed => ("~", AnsiColor::Yellow.on_default()),
    }
}
