//! The text of `fit`.

use super::{
    Report, SEQUENCE,
    largest::Largest,
    memory::Bytes,
    time::{Bound, Time},
};
use crate::{
    info::shortened,
    styled::{
        ACCENT, Cell, ERROR, FAINT, HEADING, Table, WARNING,
        numbers::{bar, bytes, grouped},
        section,
    },
};

const BAR_WIDTH: usize = 20;

/// The JSON has them all.
const MODULES_SHOWN: usize = 6;

pub fn render(report: &Report) -> String {
    let times =
        report.time.iter().flat_map(|times| [(times.run_title, &times.run), ("Each further token", &times.token)]);
    let times = times.filter_map(|(title, bound)| Some(time(title, bound.as_ref()?)));
    let unknown = list("Not known", &report.unknown, WARNING.effects(anstyle::Effects::new()));
    let sections = [memory(report)].into_iter().chain(largest(report)).chain(times).chain(unknown);
    sections.chain(list("Assumptions", &report.assumptions, FAINT)).collect::<String>().trim_start().to_owned()
}

fn memory(report: &Report) -> String {
    let (needed, [weights, cache, activations]) = (&report.needed, &report.types);
    let is_training = needed.gradient_bytes.least > 0;
    let activations =
        format!("{activations}{}", if is_training { ", saved and at their peak" } else { ", at their peak" });
    let rows = [
        ("Weights", needed.weight_bytes, weights.as_str()),
        ("Gradients", needed.gradient_bytes, ""),
        ("Optimizer", needed.optimizer_bytes, ""),
        ("Cache", needed.cache_bytes, cache),
        ("Activations", needed.activation_bytes, activations.trim_start_matches(", ")),
    ];
    let mut table = Table::default();
    for (label, size, remark) in rows.into_iter().filter(|row| row.1.exact() != Some(0)) {
        let share = Cell::left(bar(size.least, report.least_bytes, BAR_WIDTH)).styled(ACCENT);
        let remark = Cell::left(if size.least > 0 { remark } else { "" }).styled(FAINT);
        table.row([Cell::left(label).styled(FAINT), Cell::right(worded(size)), share, remark]);
    }
    table.row([Cell::left("Total").styled(HEADING), Cell::right(worded(report.total_bytes)).styled(HEADING)]);
    let set = report.dimensions.iter().filter_map(|(name, length)| Some(format!("{name} {}", grouped((*length)?))));
    let set = set.collect::<Vec<_>>().join(", ");
    section("Memory", &if set.is_empty() { set } else { format!("at {set}") }, table) + &verdict(report)
}

fn verdict(report: &Report) -> String {
    let Some(memory) = report.memory_bytes else { return String::new() };
    let gap = worded(Bytes { least: memory.abs_diff(report.least_bytes), ..report.total_bytes });
    match report.fits {
        Some(true) => format!("\n{HEADING}It fits{HEADING:#} in {}, with {gap} to spare.\n", bytes(memory)),
        Some(false) => format!("\n{ERROR}It does not fit{ERROR:#} in {}: it needs {gap} more.\n", bytes(memory)),
        None => String::new(),
    }
}

fn worded(size: Bytes) -> String {
    match size {
        Bytes { least, is_exact: true } => bytes(least),
        Bytes { least: 0, .. } => "unknown".to_owned(),
        Bytes { least, .. } => format!("at least {}", bytes(least)),
    }
}

fn largest(report: &Report) -> Option<String> {
    let mut table = Table::default();
    for (name, _) in &report.dimensions {
        let largest = *report.largest.get(name)?;
        let others = report.dimensions.iter().filter(|other| other.0 != *name);
        let others: Vec<_> = others.map(|(name, set)| format!("{name} {}", grouped(set.unwrap_or(1)))).collect();
        let mut remark = if others.is_empty() { String::new() } else { format!("at {}", others.join(", ")) };
        let made_for =
            report.context_length.filter(|&most| name == SEQUENCE && largest.length().is_none_or(|it| it > most));
        let (length, note) = match largest {
            Largest::ByMemory(0) => ("none".to_owned(), None),
            Largest::ByMemory(length) => (grouped(length), made_for),
            Largest::Unbounded => ("any".to_owned(), made_for),
            Largest::ByModel(length) => {
                remark += "; more would fit, but the model cannot run on that";
                (grouped(length), None)
            }
            Largest::CannotRun => {
                remark += ", which the model cannot run on";
                ("none".to_owned(), None)
            }
            Largest::NeedsOthers => {
                "until the other dimensions are set".clone_into(&mut remark);
                ("unknown".to_owned(), None)
            }
            Largest::Unknown => ("unknown".to_owned(), None),
        };
        remark.extend(note.map(|most| format!("; the model was made for {}", grouped(most))));
        let remark = Cell::left(remark.trim_start_matches("; ")).styled(FAINT);
        table.row([Cell::left(shortened(name)).styled(ACCENT), Cell::right(length), remark]);
    }
    let memory = bytes(report.memory_bytes.filter(|_| !table.is_empty())?);
    Some(section("Largest that fits", &format!("in {memory}"), table))
}

fn time(title: &str, Bound { whole, modules, done: (count, unit) }: &Bound) -> String {
    let mut table = Table::default();
    let limit = |time: &Time| Cell::left(format!("limited by {}", time.limit));
    for module in modules.iter().take(MODULES_SHOWN) {
        let (path, seconds) = (Cell::left(shortened(&module.path)), Cell::right(duration(module.time.seconds)));
        table.row([path.styled(ACCENT), seconds, limit(&module.time).styled(FAINT)]);
    }
    if let Some(rest @ [_, ..]) = modules.get(MODULES_SHOWN..) {
        let seconds = Cell::right(duration(rest.iter().map(|module| module.time.seconds).sum()));
        table.row([Cell::left(format!("{} more", rest.len())).styled(FAINT), seconds]);
    }
    let total = Cell::right(duration(whole.seconds)).styled(HEADING);
    table.row([Cell::left("At least").styled(HEADING), total, limit(whole)]);
    let rate = count / whole.seconds;
    let rate = rate.is_normal().then(|| format!("at most {} {unit} a second", significant(rate)));
    section(title, &rate.unwrap_or_default(), table)
}

fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (unit, name) = units.into_iter().find(|&(unit, _)| seconds >= unit).unwrap_or((1e-9, "ns"));
    format!("{} {name}", significant(seconds / unit))
}

/// Three digits, or all before the point.
fn significant(number: f64) -> String {
    match (2.0 - number.log10().floor()).clamp(0.0, 6.0) as usize {
        0 => grouped(number.round() as u64),
        decimals => format!("{number:.decimals$}"),
    }
}

fn list(title: &str, items: &[String], style: anstyle::Style) -> Option<String> {
    let mut table = Table::default();
    items.iter().for_each(|item| table.row([Cell::left(item).styled(style)]));
    (!table.is_empty()).then(|| section(title, "", table))
}
