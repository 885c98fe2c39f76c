//! `weights` for people.

use opscope_view::numbers::percent;

use super::{Figures, Row, bits_per_weight};
use crate::styled::{
    ACCENT, Cell, ERROR, FAINT, HEADING, Table, WARNING,
    numbers::{bar, bits, bytes, counted, grouped},
    printable, section,
};

const BAR_WIDTH: usize = 40;

pub(super) fn render(rows: &[Row]) -> String {
    match rows {
        [] => "The model has no weights\n".to_owned(),
        [row] if row.stored.first_values.is_some() => detail(row),
        _ => overview(rows),
    }
}

fn overview(rows: &[Row]) -> String {
    let mut table = Table::default();
    let has_blocks = rows.iter().any(|row| row.is_in_blocks);
    let figures = has_blocks.then_some("Bits").into_iter().chain(["Min", "Max", "Mean", "Std", "Zeros"]);
    let header = ["Name", "Type"].map(Cell::left).into_iter().chain(figures.map(Cell::right));
    table.row(header.map(|cell| cell.styled(FAINT)));
    for (whole, row) in rows.iter().map(|row| (row, row.real())) {
        let mut cells = vec![Cell::left(&whole.name), Cell::left(type_of(row)).styled(ACCENT)];
        cells.extend(has_blocks.then(|| Cell::right(whole.bits_per_weight.map(bits).unwrap_or_default())));
        if row.unreadable.is_some() {
            cells.push(Cell::left("no values").styled(FAINT));
        } else {
            cells.extend([row.min, row.max, row.mean, row.std].map(|figure| Cell::right(number(figure))));
            cells.push(Cell::right(zero_share(row)));
            let faults = [(row.nans, "NaN", ERROR), (row.infinities, "inf", WARNING)].into_iter();
            cells.extend(faults.filter_map(|(count, word, style)| {
                Some(Cell::left(format!("{} {word}", grouped(count.filter(|&count| count > 0)?))).styled(style))
            }));
        }
        table.row(cells);
    }
    let total = |part: fn(&Row) -> u64| rows.iter().map(part).fold(0, u64::saturating_add);
    let mut sizes = vec![
        counted(rows.len() as u64, "tensor"),
        counted(total(|row| row.real().elements), "element"),
        bytes(total(|row| row.bytes)),
    ];
    sizes.extend(bits_per_weight(rows).filter(|_| has_blocks).map(|all| format!("{} bits per weight", bits(all))));
    let remark =
        if rows.iter().any(|row| row.dequantized.is_some()) { "; figures are of dequantized values" } else { "" };
    section("Weights", &(sizes.join(", ") + remark), table).trim_start_matches('\n').to_owned()
}

fn detail(whole: &Row) -> String {
    let row = whole.real();
    let stored = Some(type_of(&whole.stored)).filter(|stored| *stored != type_of(row));
    let count = |count: Option<u64>| count.map(grouped).unwrap_or_default();
    let facts = [
        ("Elements", format!("{} ({})", grouped(row.elements), bytes(whole.bytes))),
        ("Stored as", stored.unwrap_or_default()),
        ("Quantization", whole.quantization.clone().unwrap_or_default()),
        ("Bits per weight", whole.bits_per_weight.filter(|_| whole.is_in_blocks).map(bits).unwrap_or_default()),
        ("Min", number(row.min)),
        ("Max", number(row.max)),
        ("Mean", number(row.mean)),
        ("Std", number(row.std)),
        ("Zeros", count(row.zeros)),
        ("NaNs", count(row.nans)),
        ("Infinities", count(row.infinities)),
        ("Values", row.first_values.clone().unwrap_or_default()),
        ("Unreadable", row.unreadable.clone().unwrap_or_default()),
    ];
    let mut table = Table::default();
    for (label, fact) in facts.into_iter().filter(|(_, fact)| !fact.is_empty()) {
        table.row([Cell::left(label).styled(FAINT), Cell::left(fact)]);
    }
    let title = format!("{HEADING}{}{HEADING:#}  {ACCENT}{}{ACCENT:#}", printable(&whole.name), type_of(row));
    format!("{title}\n{table}{}", distribution(row).unwrap_or_default())
}

fn distribution(row: &Figures) -> Option<String> {
    let (counts, low, high) = (row.histogram.as_ref()?, row.min?, row.max?);
    let edge = |bin| Cell::right(edge(low, high, bin, counts.len()));
    let (mut table, most) = (Table::default(), *counts.iter().max()?);
    for (bin, &count) in counts.iter().enumerate() {
        let share = Cell::left(bar(count, most, BAR_WIDTH)).styled(ACCENT);
        table.row([edge(bin), Cell::left("to").styled(FAINT), edge(bin + 1), Cell::right(grouped(count)), share]);
    }
    Some(section("Distribution", "", table))
}

/// Where one of so many bins of a histogram begins.
pub(crate) fn edge(low: f64, high: f64, bin: usize, bins: usize) -> String {
    let share = bin as f64 / bins as f64;
    number(Some(low * (1.0 - share) + high * share))
}

fn type_of(row: &Figures) -> String {
    format!("{}{:?}", row.dtype, row.shape)
}

fn zero_share(row: &Figures) -> String {
    row.zeros.filter(|&zeros| zeros > 0).map(|zeros| percent(zeros as f64 / row.elements as f64)).unwrap_or_default()
}

/// Whole numbers as they are, and others with four significant digits.
pub(crate) fn number(figure: Option<f64>) -> String {
    let Some(figure) = figure else { return String::new() };
    match figure.abs() {
        0.0 => "0".to_owned(),
        size if size < 1e7 && size.fract() == 0.0 => format!("{figure}"),
        size @ 1e-3..1e7 => format!("{figure:.*}", (3.0 - size.log10().floor()) as usize),
        _ => format!("{figure:.3e}"),
    }
}
