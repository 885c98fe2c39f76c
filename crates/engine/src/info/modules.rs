//! The module table of `info`.

use std::{cmp::Reverse, collections::BinaryHeap, ops::AddAssign};

use opscope_ir::{GraphId, NodeId, SecondaryMap};
use opscope_passes::modules::{GroupId, GroupKind, Outline, Repeat};
use opscope_view::Part;
use opscope_view::legible;
use serde::Serialize;

use super::{report::Report, text::shortened};
use crate::{
    Model,
    styled::{
        ACCENT, Cell, FAINT, Table,
        numbers::{bar, grouped},
        section,
    },
};

/// The text opens modules, the weightiest first, for as long as the table stays this short.
const ROWS_SHOWN: usize = 48;
const LONGEST_SHAPE: usize = 36;
const BAR_WIDTH: usize = 12;

/// A module, or a run of equal ones. The figures are those of the whole run.
#[derive(Debug, Serialize)]
pub struct ModuleRow {
    name: String,
    path: String,
    class: String,
    /// What it is and its settings, in the words of the figure.
    description: String,
    part: Option<Part>,
    /// For a stage, how many of the author's blocks it holds.
    blocks: Option<u32>,
    depth: usize,
    synthetic: bool,
    /// How many equal blocks the row itself stands for.
    repeat: usize,
    parallel: bool,
    /// That times the repeats around it.
    copies: usize,
    operators: u64,
    parameters: u64,
    weight_bytes: u64,
    /// `null` unless it is a number.
    macs: Option<u64>,
    /// What all copies together have of the model's multiply-accumulates, with unset dimensions at nominal sizes.
    /// `null` if any operator's cost is unknown.
    macs_share: Option<f64>,
    parameters_share: Option<f64>,
    /// The shape that its last operator gives, as in a picture.
    #[serde(skip)]
    output: String,
}

#[derive(Clone, Default)]
struct Work {
    fixed: u64,
    is_open: bool,
    is_partial: bool,
    estimate: f64,
}

impl AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        self.fixed = self.fixed.saturating_add(other.fixed);
        self.is_open |= other.is_open;
        self.is_partial |= other.is_partial;
        self.estimate += other.estimate;
    }
}

/// The main graph's groups in preorder, and siblings in the order in which they finish. Of a repeat, only the first instance's content is listed.
pub fn rows(model: &Model) -> Vec<ModuleRow> {
    let model = model.expanded();
    let (outline, shapes, costs) = (model.outline(), model.shapes(), model.costs());
    let work = outline.totals(|node| {
        let macs = costs.macs_of(shapes, node);
        let fixed = macs.fixed().map(i64::unsigned_abs);
        Work {
            fixed: fixed.unwrap_or(0),
            is_open: fixed.is_none(),
            is_partial: !macs.is_known(),
            estimate: costs.at_nominal_sizes(macs),
        }
    });
    // Each row stands for one group in every instance of the repeats around it.
    let (mut rows, mut pending) = (Vec::new(), vec![(vec![outline.root(GraphId::MAIN)], 0)]);
    while let Some((mut twins, depth)) = pending.pop() {
        rows.push(ModuleRow { output: output(model, twins[0]), ..ModuleRow::new(outline, &work, &twins, depth) });
        if outline[twins[0]].kind != GroupKind::Module {
            twins = twins.iter().flat_map(|&repeat| outline.subgroups(repeat)).collect();
        }
        let mut children = vec![Vec::new(); outline.subgroups(twins[0]).count()];
        for twin in twins {
            children.iter_mut().zip(outline.subgroups(twin)).for_each(|(twins, child)| twins.push(child));
        }
        children.sort_by_cached_key(|twins| last_node(outline, twins[0]));
        pending.extend(children.into_iter().rev().map(|twins| (twins, depth + 1)));
    }
    rows
}

/// Files list their operators in the order of execution.
fn last_node(outline: &Outline, group: GroupId) -> Option<NodeId> {
    outline.visible(group).iter().copied().max()
}

fn output(model: &Model, group: GroupId) -> String {
    let value = last_node(model.outline(), group).and_then(|node| model.ir[node].present_outputs().next());
    let lengths = value.and_then(|value| model.shapes().ty(value).shape()).into_iter().flatten().map(|dim| {
        let length = dim.to_string();
        if length.contains(' ') { format!("({length})") } else { length }
    });
    legible(&lengths.collect::<Vec<_>>().join("×"), LONGEST_SHAPE)
}

impl ModuleRow {
    fn new(outline: &Outline, work: &SecondaryMap<GroupId, Work>, twins: &[GroupId], depth: usize) -> Self {
        let (group, own) = (&outline[twins[0]], &work[twins[0]]);
        let repeat = if group.kind == GroupKind::Module { 1 } else { group.children.len() };
        let instance = outline.subgroups(twins[0]).next().filter(|_| repeat > 1).map_or(group, |first| &outline[first]);
        let share = |figure: &dyn Fn(GroupId) -> f64| {
            let (part, whole): (f64, _) =
                (twins.iter().copied().map(figure).sum(), figure(outline.root(GraphId::MAIN)));
            (whole > 0.0).then(|| part / whole)
        };
        // Calls of one module share their weights, which must not count for each.
        let calls = twins.iter().filter(|&&twin| !group.synthetic && outline[twin].path == group.path).count().max(1);
        Self {
            name: group.name.clone(),
            path: group.path.clone(),
            class: group.class.clone(),
            description: outline.describe(twins[0]).to_string(),
            part: instance.part.as_deref().cloned(),
            blocks: Some(instance.blocks.saturating_mul(repeat as u32)).filter(|&blocks| blocks > 1),
            depth,
            synthetic: group.synthetic,
            repeat,
            parallel: group.kind == GroupKind::Repeat(Repeat::Parallel),
            copies: twins.len() * repeat,
            operators: group.operators,
            parameters: group.parameters,
            weight_bytes: group.weight_bytes,
            macs: (!own.is_open).then_some(own.fixed),
            macs_share: share(&|id| work[id].estimate).filter(|_| !work[outline.root(GraphId::MAIN)].is_partial),
            parameters_share: share(&|id| outline[id].parameters as f64).map(|share| (share / calls as f64).min(1.0)),
            output: String::new(),
        }
    }

    fn share(&self) -> f64 {
        self.macs_share.or(self.parameters_share).unwrap_or(0.0)
    }

    fn cells(&self, whole: &Self) -> Vec<Cell> {
        let mut cells = vec![
            Cell::left("  ".repeat(self.depth - 1) + &shortened(&self.name)),
            Cell::left(if self.repeat > 1 { format!("× {}", self.repeat) } else { String::new() }).styled(ACCENT),
            Cell::left(if self.class == self.name { String::new() } else { shortened(&self.class) }).styled(FAINT),
            Cell::left(&self.output).styled(ACCENT),
        ];
        let figures = FIGURES.iter().filter(|(_, figure)| figure(whole) > 0).map(|(_, figure)| figure(self));
        cells.extend(figures.map(|number| Cell::right(if number == 0 { String::new() } else { grouped(number) })));
        if self.share() > 0.0 {
            cells.push(Cell::right(format!("{:.1}%", self.share() * 100.0)));
            cells.push(Cell::left(bar(self.per_mille(), 1000, BAR_WIDTH)).styled(ACCENT));
        }
        cells
    }

    fn per_mille(&self) -> u64 {
        (self.share() * 1000.0).round() as u64
    }
}

type Figure = fn(&ModuleRow) -> u64;

/// A column appears if the whole model has that figure.
const FIGURES: [(&str, Figure); 3] =
    [("operators", |row| row.operators), ("parameters", |row| row.parameters), ("MACs", |row| row.macs.unwrap_or(0))];

pub fn text(report: &Report) -> Option<String> {
    let (whole, _) = report.modules.split_first().filter(|(_, rest)| !rest.is_empty())?;
    let shown = shown_rows(&report.modules);
    let mut table = Table::default();
    let figures = FIGURES.iter().filter(|(_, figure)| figure(whole) > 0).map(|&(heading, _)| heading);
    let has_outputs = shown.iter().any(|&row| !report.modules[row].output.is_empty());
    let texts = ["", "", "", if has_outputs { "output" } else { "" }].map(Cell::left);
    let mut headings: Vec<_> = texts.into_iter().chain(figures.map(Cell::right)).collect();
    if whole.share() > 0.0 {
        headings.extend([
            Cell::right("share"),
            Cell::left(if whole.macs_share.is_some() { "of MACs" } else { "of parameters" }),
        ]);
    }
    table.row(headings.into_iter().map(|heading| heading.styled(FAINT)));
    shown.iter().take(ROWS_SHOWN).for_each(|&row| table.row(report.modules[row].cells(whole)));
    let left_out = report.modules.len() - 1 - shown.len().min(ROWS_SHOWN);
    let has_copies = shown.iter().any(|&row| report.modules[row].copies > report.modules[row].repeat);
    let remarks = [
        has_copies.then(|| "below a ×, figures are of one instance and shares of all".to_owned()),
        (left_out > 0).then(|| format!("{} more in --json", grouped(left_out as u64))),
    ];
    Some(section("Modules", &remarks.into_iter().flatten().collect::<Vec<_>>().join("; "), table))
}

/// The indices of the rows that the text has room for.
fn shown_rows(rows: &[ModuleRow]) -> Vec<usize> {
    let children = |parent: usize| {
        let inside = (parent + 1..rows.len()).take_while(move |&row| rows[row].depth > rows[parent].depth);
        inside.filter(move |&row| rows[row].depth == rows[parent].depth + 1)
    };
    let weight = |row: usize| (rows[row].per_mille(), rows[row].operators, Reverse(row));
    let (mut shown, mut closed) = (Vec::new(), BinaryHeap::from([weight(0)]));
    while let Some((.., Reverse(row))) = closed.pop() {
        if row == 0 || shown.len() + children(row).count() <= ROWS_SHOWN {
            shown.extend(children(row));
            closed.extend(children(row).map(weight));
        }
    }
    shown.sort_unstable();
    shown
}
