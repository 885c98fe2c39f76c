//! Reading one column of a table that is keyed by node name.

use opscope_ir::{NodeId, SecondaryMap};
use opscope_view::{Quantity, legible};

use super::{
    Measured, decimals,
    grid::{Grid, Row},
    names::{Names, listed},
    significant,
};
use crate::{Control, Error, Result, styled::numbers::counted};

/// A column with such a heading is the key, if it names any node.
const KEY_HEADINGS: [&str; 4] = ["name", "node", "node name", "node_name"];

struct Table<'a> {
    header: &'a Row,
    body: Vec<&'a Row>,
    /// The column of names.
    key: usize,
}

pub fn read(grids: Vec<Grid>, wanted: Option<&str>, names: &Names<'_>) -> Result<Measured> {
    let keyed = grids.iter().rev().filter_map(|grid| Some((grid, key_column(grid, names)?)));
    let Some((grid, (_, key))) = keyed.max_by_key(|&(_, (matches, _))| matches) else {
        return Err(names.advise(Error::new("no row holds the name of a node and a number")));
    };
    let table = Table::new(grid, key, names)?;
    let column = table.column(wanted)?;
    let title = table.header.cell(column);
    if table.body.iter().all(|row| decimals::is_blank(row.cell(column))) {
        return Err(Error::new(format!("the column {title:?} is empty")));
    }
    let mark =
        decimals::mark(table.body.iter().map(|row| row.cell(column)), grid.may_group_by_points).map_err(|cell| {
            Error::new(format!("{cell} in the column {title:?} may have three decimals or be over a thousand"))
                .with_hint("save the column without thousands separators, or with another number of decimals")
        })?;
    let (mut amounts, mut unmatched) = (SecondaryMap::<NodeId, f64>::new(), Vec::new());
    for row in &table.body {
        let (name, cell) = (row.cell(key), row.cell(column));
        match names.node(name) {
            None if name.is_empty() => unmatched.push(&*row.place),
            None => unmatched.push(name),
            Some(_) if decimals::is_blank(cell) => {}
            Some(node) => {
                amounts[node] += decimals::parse(cell, mark).ok_or_else(|| {
                    Error::new(format!("{}: {cell:?} in the column {title:?} is not a number", row.place))
                        .with_hint("write numbers without units, and with one decimal mark throughout")
                })?;
            }
        }
    }
    let summary = format!("node matches {} of the table", counted(unmatched.len() as u64, "row"));
    let summary = Some(summary).filter(|_| !unmatched.is_empty());
    Ok(Measured {
        quantity: Quantity { title: legible(title, 60), amounts, includes_bodies: false, spell: significant },
        unmatched: summary.as_ref().map(|summary| format!("no {summary}: {}", listed(&unmatched))),
        footnotes: summary.map(|summary| format!("No {summary}")).into_iter().collect(),
    })
}

fn is_key_heading(cell: &str) -> bool {
    KEY_HEADINGS.iter().any(|heading| cell.eq_ignore_ascii_case(heading))
}

/// The column that names the most nodes, after their number.
fn key_column(grid: &Grid, names: &Names<'_>) -> Option<(usize, usize)> {
    let mut scores = Vec::<(usize, bool)>::new();
    for row in grid.rows.iter().filter(|row| row.cells.len() > 1) {
        scores.resize(scores.len().max(row.cells.len()), (0, false));
        for (cell, score) in row.cells.iter().zip(&mut scores) {
            score.0 += usize::from(names.node(cell).is_some());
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
    fn new(grid: &'a Grid, key: usize, names: &Names<'_>) -> Result<Self> {
        let beside =
            |row: &'a Row| row.cells.iter().enumerate().filter(move |&(column, _)| column != key).map(|cell| cell.1);
        let has_numbers = |row: &'a Row| beside(row).any(|cell| decimals::is_number(cell));
        let words =
            |row: &'a Row| beside(row).filter(|cell| !decimals::is_blank(cell) && !decimals::is_number(cell)).count();
        let is_data = |row: &'a Row| names.node(row.cell(key)).is_some() && has_numbers(row);
        let above = &grid.rows[..grid.rows.iter().position(is_data).unwrap_or(grid.rows.len().min(1))];
        // A row of units, or a first row whose number is bad, has words too.
        let likeness = |row: &'a Row| {
            (row.place.is_empty(), is_key_heading(row.cell(key)), names.node(row.cell(key)).is_none(), words(row))
        };
        let Some((place, header)) =
            above.iter().enumerate().filter(|(_, row)| words(row) > 0).max_by_key(|(_, row)| likeness(row))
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
        let choose =
            |error: Error| error.pointing_to("give ", Control::ColorBy, format!(" one of {}", choices.join(", ")));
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
            (Some(wanted), [], _) => Err(choose(Error::new(format!("the table has no column {wanted:?}")))),
            (Some(wanted), ..) => Err(Error::new(format!("the table has several columns called {wanted:?}"))),
        }
    }
}
