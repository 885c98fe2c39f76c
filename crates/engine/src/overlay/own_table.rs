//! Reading back the table of operators that opscope writes, perhaps with further columns.

use opscope_ir::{Dim, EntityRef, GraphId, Owner};

use super::grid::{Grid, Row};
use crate::{Model, info::csv};

/// Undoes what was done for spreadsheets' sake, and gives formulas their values. Returns whether the table is ours.
pub fn restore(grid: &mut Grid, stored: &Model) -> bool {
    let Some((header, rows)) = grid.rows.split_first_mut() else { return false };
    let column = |heading| header.cells.iter().position(|cell| cell == heading);
    let [Some(name), Some(_), Some(graph), Some(outputs)] = [0, 1, 2, 3].map(|at| column(csv::HEADER[at])) else {
        return false;
    };
    let figures: Vec<_> = csv::FORMULAS.into_iter().filter_map(column).collect();
    for row in rows {
        row.cells.iter_mut().for_each(|cell| *cell = csv::active(cell).to_owned());
        if row.cell(name).is_empty() && name < row.cells.len() {
            row.cells[name] = row.cell(outputs).split(csv::BETWEEN_OUTPUTS).next().unwrap_or_default().to_owned();
        }
        for &figure in &figures {
            if let Some(value) = formula_value(stored, row.cell(figure)) {
                row.cells[figure] = value.round().to_string();
            }
        }
    }
    // Each call has a row of its own, with the costs of all that it runs.
    let in_function = |row: &Row| row.cell(graph).parse().is_ok_and(|graph| is_in_function(stored, graph));
    grid.rows.retain(|row| !in_function(row));
    true
}

fn formula_value(model: &Model, cell: &str) -> Option<f64> {
    let formula = Dim::parse(cell).filter(|formula| formula.fixed().is_none())?;
    let symbol = |name: &str| model.shapes().symbols().iter().find(|symbol| symbol.name == name);
    let size = |name: &str| symbol(name).map_or(f64::NAN, |it| it.value.map_or(it.nominal, |value| value as f64));
    formula.estimate(&size).filter(|value| value.is_finite())
}

fn is_in_function(model: &Model, graph: usize) -> bool {
    let ir = &model.ir;
    let outer = |&graph: &GraphId| if let Owner::Node(node) = ir[graph].owner { Some(ir[node].graph) } else { None };
    let outermost = std::iter::successors((graph < ir.graphs.len()).then(|| GraphId::new(graph)), outer).last();
    outermost.is_some_and(|graph| matches!(ir[graph].owner, Owner::Function(_)))
}
