//! `info` for people.

use std::cmp::Reverse;

use opscope_ir::BlockType;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    costs::{costs, dimensions, stopped},
    report::{Report, ValueRow, WeightRow},
};
use crate::styled::{
    ACCENT, Cell, FAINT, HEADING, Table,
    numbers::{bar, bits, bytes, counted, grouped},
    printable, section,
};

/// Each gives a block of text, or nothing if the model has no such thing.
const SECTIONS: &[fn(&Report) -> Option<String>] =
    &[summary, inputs, outputs, dimensions, costs, stopped, super::modules::text, operators, weights, metadata];

/// Longer lists and texts are cut; the JSON has them whole.
pub const ROWS_SHOWN: usize = 20;
const CHARACTERS_SHOWN: usize = 80;
/// Fewer than this are clearer apart.
const SMALLEST_FAMILY: usize = 4;
const BAR_WIDTH: usize = 24;

pub fn render(report: &Report) -> String {
    SECTIONS.iter().filter_map(|section| section(report)).collect()
}

fn summary(report: &Report) -> Option<String> {
    let opsets: Vec<_> = report.opsets.iter().map(|(domain, version)| format!("{domain} {version}")).collect();
    let format = match (report.format.as_str(), report.format_version.as_str()) {
        ("onnx", "") => "ONNX".to_owned(),
        ("onnx", version) => format!("ONNX, IR version {version}"),
        ("gguf", version) => format!("GGUF, version {version}"),
        (format, version) => format!("{format} {version}").trim_end().to_owned(),
    };
    let facts = [
        ("Format", format),
        ("Opsets", opsets.join(", ")),
        ("Entry", entries(report)),
        ("Producer", report.producer.clone()),
        ("Description", report.description.clone()),
        ("Wiring", if report.described { "from the architecture's description".into() } else { String::new() }),
        ("Operators", operator_total(report)),
        ("Parameters", report.stored.summary()),
        (
            "Active",
            report
                .active_parameters
                .map(|it| format!("{} for each token", counted(it, "parameter")))
                .unwrap_or_default(),
        ),
        ("Bits per weight", report.stored.bits().unwrap_or_default()),
    ];
    let name = if report.name.is_empty() { "Model".into() } else { shortened(&report.name) };
    let table = pairs(facts.iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| (*label, value)));
    Some(format!("{HEADING}{}{HEADING:#}\n{table}", printable(&name)))
}

/// Nothing where there is no choice.
fn entries(report: &Report) -> String {
    let Some(entry) = &report.entry else { return String::new() };
    let others: Vec<_> = report.entries.iter().filter(|&other| other != entry).map(String::as_str).collect();
    if others.is_empty() { String::new() } else { format!("{entry}; there is also {}", others.join(", ")) }
}

fn operator_total(report: &Report) -> String {
    let mut text = grouped(report.nodes_total as u64);
    if report.nodes_total > report.nodes {
        text += &format!(", {} of them in bodies", grouped((report.nodes_total - report.nodes) as u64));
    }
    if report.functions > 0 {
        text += &format!(", and {}", counted(report.functions as u64, "function"));
    }
    text
}

fn inputs(report: &Report) -> Option<String> {
    ends("Inputs", &report.inputs)
}

fn outputs(report: &Report) -> Option<String> {
    ends("Outputs", &report.outputs)
}

/// Those of one type that differ from a number on, as a key-value cache's do, share a row.
pub fn ends(title: &str, rows: &[ValueRow]) -> Option<String> {
    let stem = |row: &'_ ValueRow| row.name.find(|c: char| c.is_ascii_digit()).map(|end| row.name[..end].to_owned());
    let mut sizes = FxHashMap::<_, usize>::default();
    rows.iter().filter_map(|row| Some((stem(row)?, &row.ty))).for_each(|family| *sizes.entry(family).or_default() += 1);
    let mut seen = FxHashSet::default();
    let lines = rows.iter().filter_map(|row| {
        match stem(row).map(|stem| (stem, &row.ty)).filter(|family| sizes[family] >= SMALLEST_FAMILY) {
            Some(family) => {
                seen.insert(family.clone()).then(|| (format!("{}* × {}", family.0, sizes[&family]), &*row.ty))
            }
            None => Some((row.name.clone(), &*row.ty)),
        }
    });
    typed(title, lines.collect())
}

fn tensors(rows: &[WeightRow]) -> Option<String> {
    typed("Tensors", rows.iter().map(|row| (row.value.name.clone(), &*row.value.ty)).collect())
}

fn typed(title: &str, rows: Vec<(String, &str)>) -> Option<String> {
    let mut table = Table::default();
    for (name, ty) in rows.iter().take(ROWS_SHOWN) {
        table.row([Cell::left(shortened(name)), Cell::left(ty).styled(ACCENT)]);
    }
    note_rest(&mut table, rows.len());
    (!table.is_empty()).then(|| section(title, "", table))
}

fn operators(report: &Report) -> Option<String> {
    let mut counts: Vec<_> = report.ops_total.iter().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    let most = *counts.first()?.1;
    let mut table = Table::default();
    for &(name, &count) in &counts {
        let share = Cell::left(bar(count, most, BAR_WIDTH)).styled(ACCENT);
        table.row([Cell::left(shortened(name)), Cell::right(grouped(count)), share]);
    }
    Some(section("Operators", &counted(counts.len() as u64, "kind"), table))
}

/// Totals by element type, and the weights themselves where they are all that the file holds.
fn weights(report: &Report) -> Option<String> {
    let mut totals: Vec<_> = report.stored.weights_by_dtype.iter().collect();
    totals.sort_by_key(|(_, total)| Reverse(total.bytes));
    let mut table = Table::default();
    for (dtype, total) in totals {
        let figures = [counted(total.tensors, "tensor"), counted(total.parameters, "parameter"), bytes(total.bytes)];
        let each =
            BlockType::named(dtype).map(|it| format!("{} bits each", bits(8.0 * it.bytes as f64 / it.elements as f64)));
        let cells = [Cell::left(dtype).styled(ACCENT)].into_iter().chain(figures.map(Cell::right));
        table.row(cells.chain(each.map(|each| Cell::right(each).styled(FAINT))));
    }
    let listed = if report.nodes == 0 { tensors(&report.weights) } else { None };
    (!table.is_empty()).then(|| section("Weights", "", table) + &listed.unwrap_or_default())
}

fn metadata(report: &Report) -> Option<String> {
    let mut table = pairs(report.metadata.iter().take(ROWS_SHOWN).map(|(key, value)| (key.as_str(), value)));
    note_rest(&mut table, report.metadata.len());
    let remark = if report.has_lists { "`opscope show MODEL KEY` prints a whole value" } else { "" };
    (!table.is_empty()).then(|| section("Metadata", remark, table))
}

fn pairs<'a>(pairs: impl Iterator<Item = (&'a str, &'a String)>) -> Table {
    let mut table = Table::default();
    pairs.for_each(|(key, value)| table.row([Cell::left(shortened(key)).styled(FAINT), Cell::left(shortened(value))]));
    table
}

pub fn note_rest(table: &mut Table, rows: usize) {
    if rows > ROWS_SHOWN {
        table
            .row([Cell::left(format!("… and {} more; see --json", grouped((rows - ROWS_SHOWN) as u64))).styled(FAINT)]);
    }
}

pub fn shortened(text: &str) -> String {
    let text = text.trim();
    match text.char_indices().nth(CHARACTERS_SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
