//! Reading one column of a table that is keyed by the names of nodes or modules.

use opscope_ir::{NodeId, SecondaryMap, limits::TABLE_COLUMNS};
use opscope_passes::modules::GroupId;
use opscope_view::{Quantity, legible};
use rustc_hash::FxHashMap;

use super::{
    Measured, decimals,
    grid::{Grid, Row},
    modules,
    names::{Names, listed},
    own_table, significant,
};
use crate::{Control, Error, Model, Result, info::csv, styled::numbers::counted};

/// A column with such a heading is the key, if it names any node.
const KEY_HEADINGS: [&str; 5] = ["name", "module", "node", "node name", "node_name"];

struct Table<'a> {
    header: &'a Row,
    body: Vec<&'a Row>,
    /// The column of names.
    key: usize,
}

/// What a row may be about.
struct Keys<'a> {
    names: &'a Names<'a>,
    modules: FxHashMap<&'a str, Vec<GroupId>>,
}

impl Keys<'_> {
    /// An exporter may name a value after the module that computes it, and then the module is meant.
    fn modules(&self, name: &str) -> Option<&[GroupId]> {
        self.modules.get(name).filter(|_| !self.names.is_node(name)).map(Vec::as_slice)
    }

    fn knows(&self, name: &str) -> bool {
        self.names.node(name).is_some() || self.modules(name).is_some()
    }
}

pub fn read(mut grids: Vec<Grid>, wanted: Option<&str>, stored: &Model, names: &Names<'_>) -> Result<Measured> {
    let is_own = grids.iter_mut().any(|grid| own_table::restore(grid, stored));
    let keys = Keys { names, modules: modules::by_name(stored) };
    let keyed = grids.iter().rev().filter_map(|grid| Some((grid, key_column(grid, &keys)?)));
    let Some((grid, (_, key))) = keyed.max_by_key(|&(_, (matches, _))| matches) else {
        return Err(names.advise(Error::new("no row holds the name of a node or module and a number")));
    };
    refuse_open_quote(grid, key, &keys)?;
    let table = Table::new(grid, key, wanted, &keys)?;
    let column = table.column(wanted)?;
    let title = table.header.cell(column);
    if table.body.iter().all(|row| decimals::is_blank(row.cell(column))) {
        return Err(Error::new(format!("the column {title:?} is empty")));
    }
    let cells = || table.body.iter().map(|row| row.cell(column));
    let mark = decimals::mark(cells(), grid.delimiter == Some(b';')).map_err(|cell| {
        Error::new(format!("{cell} in the column {title:?} may have three decimals or be over a thousand"))
            .with_hint("save the column without thousands separators, or with another number of decimals")
    })?;
    let (mut amounts, mut of_modules) = (SecondaryMap::<NodeId, f64>::new(), FxHashMap::<GroupId, f64>::default());
    let mut unmatched = Vec::new();
    for row in &table.body {
        let (name, cell) = (row.cell(key), row.cell(column));
        let number = || {
            decimals::parse(cell, mark).ok_or_else(|| {
                Error::new(format!("{}: {cell:?} in the column {title:?} is not a number", row.place))
                    .with_hint("write numbers without units, and with one decimal mark throughout")
            })
        };
        match (keys.modules(name), names.node(name)) {
            (None, None) => unmatched.push(if name.is_empty() { &*row.place } else { name }),
            _ if decimals::is_blank(cell) => {}
            (Some(calls), _) => {
                let each = number()? / calls.len() as f64;
                calls.iter().for_each(|&call| *of_modules.entry(call).or_default() += each);
            }
            (None, Some(node)) => amounts[node] += number()?,
        }
    }
    let quantity = Quantity::new(&legible(title, 60), amounts, is_own && title == csv::WITH_BODIES, significant);
    let mut measured = Measured { quantity, warnings: Vec::new(), closed: Vec::new(), footnotes: Vec::new() };
    if !unmatched.is_empty() {
        let summary = format!("node matches {} of the table", counted(unmatched.len() as u64, "row"));
        measured.warnings.push(format!("no {summary}: {}", listed(&unmatched)));
        measured.footnotes.push(format!("No {summary}"));
    }
    // With tabs or bars, nothing tells in which country the table was saved.
    if let Some(cell) = decimals::may_be_thousands(cells()).filter(|_| matches!(grid.delimiter, Some(b'\t' | b'|'))) {
        let warning =
            format!("{cell} in the column {title:?} is read with three decimals, though it could be over a thousand");
        measured.warnings.push(warning);
    }
    if !of_modules.is_empty() {
        modules::add(stored.expanded(), &of_modules, &mut measured);
    }
    Ok(measured)
}

/// A quote that is not closed makes one cell of the rows that follow it.
fn refuse_open_quote(grid: &Grid, key: usize, keys: &Keys<'_>) -> Result<()> {
    let Some(delimiter) = grid.delimiter.map(char::from) else { return Ok(()) };
    let is_row =
        |line: &str| line.contains(delimiter) && line.split(delimiter).nth(key).is_some_and(|it| keys.knows(it.trim()));
    let holds_rows = |cell: &String| !keys.knows(cell) && cell.lines().skip(1).any(is_row);
    match grid.rows.iter().find(|row| row.cells.iter().any(holds_rows)) {
        Some(row) => Err(Error::new(format!("{} opens a quote that takes in the rows after it", row.place))
            .with_hint("close the quote, and write a quote within a cell twice")),
        None => Ok(()),
    }
}

fn is_key_heading(cell: &str) -> bool {
    KEY_HEADINGS.iter().any(|heading| cell.eq_ignore_ascii_case(heading))
}

/// The column that names the most nodes or modules, after their number.
fn key_column(grid: &Grid, keys: &Keys<'_>) -> Option<(usize, usize)> {
    let mut scores = Vec::<(usize, bool)>::new();
    for row in grid.rows.iter().filter(|row| row.cells.len() > 1) {
        scores.resize(scores.len().max(row.cells.len()), (0, false));
        for (cell, score) in row.cells.iter().zip(&mut scores) {
            score.0 += usize::from(keys.knows(cell));
            score.1 |= is_key_heading(cell);
        }
    }
    // Values may be named by numbers, which a column of measurements then seems to hold.
    let best =
        scores.iter().enumerate().rev().filter(|(_, score)| score.0 > 0).max_by_key(|(_, score)| (score.1, score.0));
    best.map(|(column, score)| (score.0, column))
}

impl<'a> Table<'a> {
    /// The header is a row of words above the first node with a number. Any above it are titles.
    fn new(grid: &'a Grid, key: usize, wanted: Option<&str>, keys: &Keys<'_>) -> Result<Self> {
        let beside =
            |row: &'a Row| row.cells.iter().enumerate().filter(move |&(column, _)| column != key).map(|cell| cell.1);
        let has_numbers = |row: &'a Row| beside(row).any(|cell| decimals::is_number(cell));
        let words =
            |row: &'a Row| beside(row).filter(|cell| !decimals::is_blank(cell) && !decimals::is_number(cell)).count();
        let is_data = |row: &'a Row| keys.knows(row.cell(key)) && has_numbers(row);
        let above = &grid.rows[..grid.rows.iter().position(is_data).unwrap_or(grid.rows.len().min(1))];
        // A row of units, or a first row whose number is bad, has words too.
        let likeness = |row: &'a Row| {
            (row.place.is_empty(), is_key_heading(row.cell(key)), !keys.knows(row.cell(key)), words(row))
        };
        // Columns may be named by numbers, such as batch sizes.
        let may_be_header = |row: &'a Row| {
            words(row) > 0 || is_key_heading(row.cell(key)) || beside(row).any(|cell| wanted == Some(cell))
        };
        let Some((place, header)) =
            above.iter().enumerate().filter(|(_, row)| may_be_header(row)).max_by_key(|(_, row)| likeness(row))
        else {
            return Err(Error::new("the table has no header").with_hint("add a first row that names the columns"));
        };
        let is_filled = |row: &&Row| row.cells.iter().any(|cell| !cell.is_empty()) && row.cells != header.cells;
        let body: Vec<_> = grid.rows[place + 1..].iter().filter(is_filled).collect();
        let is_long = |row: &&&Row| row.cells.iter().skip(header.cells.len()).any(|cell| !cell.is_empty());
        if let Some(row) = body.iter().find(is_long) {
            return Err(Error::new(format!("{} has more cells than the header", row.place))
                .with_hint("quote numbers that hold a comma, or separate the cells by semicolons"));
        }
        Ok(Self { header, body, key })
    }

    /// The wanted column in any letter case, or else the only one with numbers.
    fn column(&self, wanted: Option<&str>) -> Result<usize> {
        let columns = || (0..self.header.cells.len()).filter(|&column| column != self.key);
        let holds_numbers = |&column: &usize| self.body.iter().any(|row| decimals::is_number(row.cell(column)));
        let numeric: Vec<_> =
            columns().filter(|&column| !self.header.cell(column).is_empty()).filter(holds_numbers).collect();
        let choices: Vec<_> = numeric.iter().map(|&column| self.header.cell(column)).collect();
        let choose = |error: Error| {
            error.pointing_to("give ", Control::ColorBy, format!(" one of {}", choices.join(", "))).offering(&choices)
        };
        let plain = |heading: &str| heading.to_lowercase().replace([' ', '_', '-', '\n', '\r', '\u{a0}'], "");
        let named: Vec<_> =
            columns().filter(|&column| wanted.map(plain) == Some(plain(self.header.cell(column)))).collect();
        match (wanted, &named[..], &numeric[..]) {
            (_, &[only], _) | (None, _, &[only]) => Ok(only),
            // A JSON object from names to numbers has no headings.
            (Some(_), [], &[only]) if self.header.place.is_empty() && self.header.cell(only) == "value" => Ok(only),
            (_, [], []) => {
                Err(Error::new("no column of the table holds numbers").with_hint("write them without units"))
            }
            (None, ..) => Err(choose(Error::new("the table has several columns of numbers"))),
            (Some(wanted), [], _) if self.header.place.is_empty() && self.header.cells.len() > TABLE_COLUMNS => {
                Err(Error::new(format!(
                    "{wanted:?} is not among the first {TABLE_COLUMNS} columns, which is opscope's limit for JSON"
                )))
            }
            (Some(wanted), [], _) => Err(choose(Error::new(format!("the table has no column {wanted:?}")))),
            (Some(wanted), ..) => Err(Error::new(format!("the table has several columns called {wanted:?}"))),
        }
    }
}
