//! Aligned columns.

use std::fmt;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::printable;

/// Rows of cells, indented under a heading.
#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<Cell>>,
}

/// Its text is made safe for a terminal.
pub struct Cell {
    text: String,
    style: Style,
    right_aligned: bool,
}

impl Cell {
    pub fn left(text: impl AsRef<str>) -> Self {
        Self { text: printable(text.as_ref()).into_owned(), style: Style::new(), right_aligned: false }
    }

    pub fn right(text: impl AsRef<str>) -> Self {
        Self { right_aligned: true, ..Self::left(text) }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }
}

impl Table {
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// A row's last cell may run on without widening its column.
    fn widths(&self) -> Vec<usize> {
        let mut widths = vec![0; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.rows {
            let padded = row.iter().enumerate().filter(|(i, cell)| cell.right_aligned || i + 1 < row.len());
            padded.for_each(|(i, cell)| widths[i] = widths[i].max(cell.text.width()));
        }
        widths
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths = self.widths();
        for row in &self.rows {
            // Spaces are owed until text follows, so that no line ends in them.
            let mut owed = 0;
            for (Cell { text, style, right_aligned }, width) in row.iter().zip(&widths) {
                let padding = width.saturating_sub(text.width());
                owed += 2 + if *right_aligned { padding } else { 0 };
                if !text.is_empty() {
                    write!(f, "{}{style}{text}{style:#}", " ".repeat(std::mem::take(&mut owed)))?;
                }
                owed += if *right_aligned { 0 } else { padding };
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
