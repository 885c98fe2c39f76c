//! The module table of `info`.

use std::{cmp::Reverse, collections::BinaryHeap};

use opscope_ir::GraphId;
use opscope_passes::{
    inline::inline,
    modules::{GroupId, GroupKind, Outline, Repeat, Roles},
};
use serde::Serialize;

use super::{report::Report, text::shortened};
use crate::terminal::{
    ACCENT, Cell, FAINT, Table,
    numbers::{bar, grouped},
    section,
};

/// The text opens modules, the weightiest first, for as long as the table stays this short.
const ROWS_SHOWN: usize = 48;
const BAR_WIDTH: usize = 12;

/// A module, or a run of equal ones. The figures are those of the whole run.
#[derive(Debug, Serialize)]
pub struct ModuleRow {
    name: String,
    path: String,
    class: String,
    depth: usize,
    synthetic: bool,
    /// How many equal blocks the row itself stands for.
    repeat: usize,
    parallel: bool,
    /// That times the repeats around it.
    copies: u64,
    operators: u64,
    parameters: u64,
    weight_bytes: u64,
}

/// The main graph's groups in preorder. Of a repeat, only the first instance's content is listed.
pub fn rows(model: &opscope_ir::Model) -> Vec<ModuleRow> {
    let inlined = inline(model);
    let model = inlined.as_ref().map_or(model, |inlined| &inlined.model);
    let outline = Outline::new(model, &Roles::new(model));
    let mut rows = Vec::new();
    let mut pending = vec![(outline.root(GraphId::MAIN), 0, 1)];
    while let Some((id, depth, copies)) = pending.pop() {
        let row = ModuleRow::new(&outline, id, depth, copies);
        let shown = outline.subgroups(id).next().filter(|_| row.repeat > 1).unwrap_or(id);
        let first = pending.len();
        pending.extend(outline.subgroups(shown).map(|child| (child, depth + 1, row.copies)));
        pending[first..].reverse();
        rows.push(row);
    }
    rows
}

impl ModuleRow {
    fn new(outline: &Outline, id: GroupId, depth: usize, copies: u64) -> Self {
        let group = &outline[id];
        let repeat = if group.kind == GroupKind::Module { 1 } else { group.children.len() };
        Self {
            name: group.name.clone(),
            path: group.path.clone(),
            class: group.class.clone(),
            depth,
            synthetic: group.synthetic,
            repeat,
            parallel: group.kind == GroupKind::Repeat(Repeat::Parallel),
            copies: copies * repeat as u64,
            operators: group.operators,
            parameters: group.parameters,
            weight_bytes: group.weight_bytes,
        }
    }

    /// What the row amounts to in all instances of the repeats around it.
    fn everywhere(&self, figure: u64) -> u64 {
        figure.saturating_mul(self.copies / self.repeat as u64)
    }
}

pub fn text(report: &Report) -> Option<String> {
    let (whole, _) = report.modules.split_first().filter(|(_, rest)| !rest.is_empty())?;
    let shown = shown_rows(&report.modules);
    let mut table = Table::default();
    let headings =
        [Cell::left(""), Cell::left(""), Cell::left(""), Cell::right("operators"), Cell::right("parameters")];
    table.row(headings.map(|heading| heading.styled(FAINT)));
    for row in shown.iter().take(ROWS_SHOWN).map(|&index| &report.modules[index]) {
        let count = |number| if number == 0 { String::new() } else { grouped(number) };
        table.row([
            Cell::left("  ".repeat(row.depth - 1) + &shortened(&row.name)),
            Cell::left(if row.repeat > 1 { format!("× {}", row.repeat) } else { String::new() }).styled(ACCENT),
            Cell::left(if row.class == row.name { String::new() } else { shortened(&row.class) }).styled(FAINT),
            Cell::right(count(row.operators)),
            Cell::right(count(row.parameters)),
            Cell::left(bar(row.everywhere(row.parameters).min(whole.parameters), whole.parameters, BAR_WIDTH))
                .styled(ACCENT),
        ]);
    }
    let left_out = report.modules.len() - 1 - shown.len().min(ROWS_SHOWN);
    let remark = if left_out == 0 { String::new() } else { format!("{} more in --json", grouped(left_out as u64)) };
    Some(section("Modules", &remark, table))
}

/// The indices of the rows that the text has room for.
fn shown_rows(rows: &[ModuleRow]) -> Vec<usize> {
    let children = |parent: usize| {
        let inside = (parent + 1..rows.len()).take_while(move |&row| rows[row].depth > rows[parent].depth);
        inside.filter(move |&row| rows[row].depth == rows[parent].depth + 1)
    };
    let weight = |row: usize| (rows[row].everywhere(rows[row].parameters), rows[row].operators, Reverse(row));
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
