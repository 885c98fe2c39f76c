//! Drawing a comparison of two runs, from the document that reports it.

use opscope_view::{Layers, Mark, Marking, Tint};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{names::Names, run::ranked};
use crate::{Error, Model, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It differs, though what it was computed from agrees.
    Starts,
    /// It differs, and so does something before it.
    Differs,
    /// It differs only because something before it does.
    Carried,
    Agrees,
}

/// One value in two runs.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Row {
    pub name: String,
    pub module: String,
    pub status: Status,
    /// `null` if the finite elements are equal, or the shapes are not.
    pub snr_db: Option<f64>,
    pub max_difference: Option<f64>,
    /// How many elements differ where either is NaN or infinite.
    pub not_finite: u64,
    /// The error in a few words.
    pub error: String,
}

#[derive(Deserialize)]
struct Document {
    summary: String,
    values: Vec<Row>,
}

pub fn is_comparison(json: &Value) -> bool {
    json["tolerance_db"].is_number() && json["values"].is_array()
}

pub fn draw(json: &Value, model: &Model, names: &Names<'_>, layers: &mut Layers) -> Result<()> {
    let Document { summary, values } =
        Document::deserialize(json).map_err(|error| Error::new(format!("this comparison is damaged: {error}")))?;
    let mut rows: Vec<_> = values.iter().filter_map(|row| Some((names.value(&row.name)?, row))).collect();
    if rows.is_empty() && !values.is_empty() {
        return Err(Error::new("the comparison names no value of the model").with_hint("draw it on the second model"));
    }
    // Several modules may return one value.
    rows.sort_by_key(|&(_, row)| row.status as u8);
    let mut seen = FxHashSet::default();
    rows.retain(|&(value, row)| seen.insert(value) && row.status != Status::Agrees);
    layers.labels.extend(rows.iter().map(|&(value, row)| (value, row.error.clone())));
    let marks = rows.iter().map(|&(value, row)| {
        let (subject, kind) = (ranked(model, value, String::new()).subject, usize::from(row.status != Status::Starts));
        let notes = (kind == 0).then(|| format!("first seen here: {}", row.error));
        Mark { subject, kind, notes: notes.into_iter().collect(), findings: vec![kind] }
    });
    let kinds = vec![(Tint::Fault, "starting to differ"), (Tint::Changed, "differing")];
    let (title, unmarked) = ("The two runs".to_owned(), "no difference seen");
    layers.marking = Some(Marking { title, kinds, unmarked, partly: None, marks: marks.collect() });
    let (starts, later) = rows.split_at(rows.partition_point(|(_, row)| row.status == Status::Starts));
    let [starts, later] = [starts, later]
        .map(|rows| rows.iter().map(|&(value, row)| ranked(model, value, row.error.clone())).collect::<Vec<_>>());
    layers.focus_on(model.outline(), starts.first().and_then(|row| row.group));
    layers.closes_others = true;
    layers.rankings.add(model.outline(), "Where differences start", starts);
    layers.rankings.add(model.outline(), "Later differences", later);
    layers.footnotes.push(summary);
    Ok(())
}
