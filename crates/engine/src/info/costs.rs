//! The part of `info` that comes from shape inference: costs, dimensions and where it stopped.

use opscope_ir::{self as ir, Subject};
use opscope_passes::{costs::Total, shapes::Stop};
use serde::Serialize;

use super::{
    report::{Length, Report},
    text::{ROWS_SHOWN, note_rest, shortened},
};
use crate::{
    Model,
    styled::{
        ACCENT, Cell, FAINT, Table,
        numbers::{bytes, counted, grouped},
        section,
    },
};

/// Longer formulas are left to the JSON.
const FORMULA_WIDTH: usize = 100;
/// A longer one comes with its value at nominal sizes.
const READABLE_FORMULA: usize = 32;

#[derive(Debug, Serialize)]
pub struct CostReport {
    /// These three are `null` unless they are whole and numbers.
    pub macs: Option<i64>,
    activation_bytes: Option<i64>,
    peak_bytes: Option<i64>,
    peak_at: Option<String>,
    /// Also `null` for a model that keeps no keys and values.
    cache_elements: Option<i64>,
    formulas: Formulas,
    dimensions: Vec<Dimension>,
    stopped: Vec<Stopped>,
}

#[derive(Debug, Serialize)]
struct Formulas {
    macs: Formula,
    activation_bytes: Formula,
    peak_bytes: Formula,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_elements: Option<Formula>,
}

#[derive(Debug, Serialize)]
struct Formula {
    known: Length,
    left_out: usize,
    #[serde(skip)]
    at_nominal_sizes: f64,
}

#[derive(Debug, Serialize)]
struct Dimension {
    name: String,
    value: Option<i64>,
    depends_on_data: bool,
    #[serde(skip)]
    nominal: f64,
    /// The operator at which a length that depends on data arises.
    origin: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Stopped {
    pub name: String,
    /// `null` for an input.
    op: Option<String>,
    pub reason: String,
}

impl CostReport {
    pub fn new(model: &Model) -> Self {
        let (ir, shapes, costs) = (&model.ir, model.shapes(), model.costs());
        let (macs, activations) = (costs.total_macs(ir, shapes), costs.total_activation_bytes(ir, shapes));
        let peak = costs.peak(ir, shapes);
        let cache = costs.cache(ir, shapes).map(|cache| Total { known: cache.elements, left_out: 0 });
        let formula = |total: &Total| Formula {
            known: Length::new(&total.known),
            left_out: total.left_out,
            at_nominal_sizes: costs.at_nominal_sizes(&total.known),
        };
        let dimensions = shapes.symbols().iter().map(|symbol| Dimension {
            name: symbol.name.clone(),
            value: symbol.value,
            nominal: symbol.nominal,
            depends_on_data: !symbol.is_input,
            origin: symbol.origin.map(|node| node_name(ir, node).to_owned()),
        });
        Self {
            macs: macs.exact(),
            activation_bytes: activations.exact(),
            peak_bytes: peak.bytes.exact(),
            peak_at: peak.node.map(|node| node_name(ir, node).to_owned()),
            cache_elements: cache.as_ref().and_then(Total::exact),
            formulas: Formulas {
                cache_elements: cache.as_ref().map(formula),
                macs: formula(&macs),
                activation_bytes: formula(&activations),
                peak_bytes: formula(&peak.bytes),
            },
            dimensions: dimensions.collect(),
            stopped: shapes.stops().map(|stop| Stopped::new(ir, stop)).collect(),
        }
    }
}

impl Stopped {
    pub fn new(model: &ir::Model, stop: &Stop) -> Self {
        let (name, op) = match stop.subject {
            Subject::Node(node) => (node_name(model, node), Some(model.op(node).key.clone())),
            Subject::Value(value) => (model[value].name.as_str(), None),
            Subject::Model => ("", None),
        };
        Self { name: name.to_owned(), op, reason: stop.reason.clone() }
    }
}

/// A node without a name goes by that of its first output.
pub fn node_name(model: &ir::Model, node: ir::NodeId) -> &str {
    match (model[node].name.as_str(), model[node].present_outputs().next()) {
        ("", Some(output)) => &model[output].name,
        (name, _) => name,
    }
}

pub fn costs(report: &Report) -> Option<String> {
    let CostReport { formulas, peak_at, .. } = &report.costs;
    let place = peak_at.as_ref().filter(|name| !name.is_empty()).map(|name| format!("at {}", shortened(name)));
    let rows = [
        ("Multiply-accumulates", formulas.macs.worded(grouped, "", "operator"), None),
        ("Activations", formulas.activation_bytes.worded(bytes, " bytes", "value"), None),
        ("Peak activations", formulas.peak_bytes.worded(bytes, " bytes", "value"), place),
    ];
    let elements = |count| counted(count, "element");
    let cache =
        formulas.cache_elements.as_ref().map(|it| ("Key-value cache", it.worded(elements, " elements", ""), None));
    let mut table = Table::default();
    for (label, (figure, formula, caveat), place) in rows.into_iter().chain(cache) {
        table.row([Cell::left(label).styled(FAINT), Cell::left(figure)]);
        for remark in formula.into_iter().chain(caveat.or(place)) {
            table.row([Cell::left(""), Cell::left(remark).styled(FAINT)]);
        }
    }
    (report.nodes > 0).then(|| section("Costs", "", table))
}

impl Formula {
    /// The figure, the formula if that is an estimate of it, and what it leaves out.
    fn worded(&self, number: fn(u64) -> String, unit: &str, part: &str) -> (String, Option<String>, Option<String>) {
        let is_partial = self.left_out > 0;
        let bound = if is_partial { "at least " } else { "" };
        let estimate = format!("{bound}{} at nominal sizes", number(self.at_nominal_sizes.round() as u64));
        let (figure, formula) = match &self.known {
            Length::Fixed(0) if is_partial => return ("unknown".to_owned(), None, None),
            Length::Fixed(value) => (format!("{bound}{}", number(value.unsigned_abs())), None),
            Length::Expression(formula) if formula.len() <= READABLE_FORMULA => {
                (format!("{bound}{formula}{unit}"), None)
            }
            Length::Expression(formula) if formula.len() <= FORMULA_WIDTH => {
                (estimate, Some(format!("{formula}{unit}")))
            }
            Length::Expression(_) => (estimate, Some("a long formula: see --json".to_owned())),
            Length::Unknown => ("a long formula: set the dimensions".to_owned(), None),
        };
        let parts = counted(self.left_out as u64, part);
        (
            figure,
            formula,
            is_partial.then(|| format!("partial: leaves out {parts} whose size is unknown or depends on data")),
        )
    }

    fn mentions(&self, name: &str) -> bool {
        matches!(&self.known, Length::Expression(formula) if mentions(formula, name))
    }
}

fn mentions(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
}

/// The inputs' dimensions, and the other symbols that the summary shows.
pub fn dimensions(report: &Report) -> Option<String> {
    let Formulas { macs, activation_bytes, peak_bytes, .. } = &report.costs.formulas;
    let is_shown = |dimension: &&Dimension| {
        !dimension.depends_on_data
            || dimension.value.is_some()
            || [macs, activation_bytes, peak_bytes].iter().any(|formula| formula.mentions(&dimension.name))
            || report.outputs.iter().take(ROWS_SHOWN).any(|output| mentions(&output.ty, &dimension.name))
    };
    let shown: Vec<_> = report.costs.dimensions.iter().filter(is_shown).collect();
    let mut table = Table::default();
    for Dimension { name, value, origin, nominal, .. } in shown.iter().take(ROWS_SHOWN) {
        let state = match (value, origin) {
            (Some(value), _) => Cell::left(grouped(value.unsigned_abs())),
            (None, Some(origin)) => {
                Cell::left(format!("decided during a run, at {}; nominally {nominal}", shortened(origin))).styled(FAINT)
            }
            (None, None) => Cell::left(format!("not set; nominally {nominal}")).styled(FAINT),
        };
        table.row([Cell::left(shortened(name)).styled(ACCENT), state]);
    }
    note_rest(&mut table, shown.len());
    (!table.is_empty()).then(|| section("Dimensions", "set with --dim NAME=N", table))
}

pub fn stopped(report: &Report) -> Option<String> {
    let stops = &report.costs.stopped;
    let mut table = Table::default();
    for Stopped { name, op, reason } in stops.iter().take(ROWS_SHOWN) {
        let op = Cell::left(shortened(op.as_deref().unwrap_or("value"))).styled(ACCENT);
        table.row([Cell::left(shortened(name)), op, Cell::left(reason)]);
    }
    note_rest(&mut table, stops.len());
    (!table.is_empty()).then(|| section("Shape inference stopped at", "", table))
}
