//! What differs between two saved runs of one model.

use std::{fmt, io};

use opscope_ir::{DType, SecondaryMap, Source, ValueId, limits::REARRANGED_ELEMENTS};
use opscope_passes::diff::Distance;
use serde::Serialize;

use super::{
    arrays::{Arrays, Member, Numbers, in_order_of_execution, unreadable},
    divergence::{Row, Status},
    names::listed,
    significant,
};
use crate::{
    Attachment, Error, Model, Result,
    info::shortened,
    json::document,
    progress,
    styled::{Cell, ERROR, FAINT, HEADING, Table, numbers::counted, printable, section},
};

const ROWS_SHOWN: usize = 24;

/// Two runs of a model, value by value in the order of execution. It displays as the text of `opscope diff --model`.
#[derive(Debug, Serialize)]
pub struct RunDiff {
    summary: String,
    tolerance_db: f64,
    first: Option<Row>,
    values: Vec<Row>,
    warnings: Vec<String>,
}

impl Model {
    /// Values agree if their signal-to-noise ratio reaches `tolerance`, which by default suits their type.
    pub fn diff_runs(&self, files: [&Attachment; 2], tolerance: Option<f64>) -> Result<RunDiff> {
        progress::phase("comparing");
        let (model, mut warnings) = (self.expanded(), Vec::new());
        let [old, new] = files.map(|file| Arrays::open(self, file, &mut warnings).map_err(|it| it.about(&file.name)));
        let mut runs = [old?, new?];
        let members = runs.each_mut().map(|run| std::mem::take(&mut run.members));
        let types = members.iter().flat_map(|members| members.values().flatten()).map(|member| member.element.dtype);
        let tolerance_db = tolerance.unwrap_or_else(|| types.map(usual_tolerance).fold(f64::MAX, f64::min));
        let (mut values, mut alone) = (Vec::new(), Vec::new());
        let mut is_tainted = SecondaryMap::<ValueId, bool>::new();
        for value in in_order_of_execution(model) {
            let node = model.ir[value].producer();
            is_tainted[value] = node.is_some_and(|node| model.ir.reads(node).any(|input| is_tainted[input]));
            let pair = match members.each_ref().map(|members| members[value].as_ref()) {
                [Some(old), Some(new)] => [old, new],
                [old, new] => {
                    alone.extend(old.or(new).map(|member| &member.name));
                    continue;
                }
            };
            let mut row = compare(&mut runs, pair, tolerance_db).map_err(|error| unreadable(&pair[0].name, &error))?;
            row.name.clone_from(&model.ir[value].name);
            row.module = match pair[1].is_of_module {
                true => pair[1].name.clone(),
                false => node.map(|node| model.authored_module(node)).unwrap_or_default(),
            };
            if row.status == Status::Starts && is_tainted[value] {
                row.status = Status::Differs;
            }
            // A value that is only close may pass a difference on, but an equal one cannot.
            is_tainted[value] = row.status != Status::Agrees || is_tainted[value] && row.snr_db.is_some();
            values.push(row);
        }
        if values.is_empty() {
            return Err(Error::new("no value of the model is in both runs").with_hint("save the same values in each"));
        }
        let count = counted(alone.len() as u64, "value");
        warnings.extend((!alone.is_empty()).then(|| format!("only one of the runs has {count}: {}", listed(&alone))));
        let first = values.iter().find(|row| row.status != Status::Agrees).cloned();
        let summary = match &first {
            None => format!("The runs agree to {tolerance_db} dB in {}", counted(values.len() as u64, "value")),
            Some(row) if row.module.is_empty() => format!("The runs first differ at {}: {}", row.name, row.error),
            Some(row) => format!("The runs first differ in {}, at {}: {}", row.module, row.name, row.error),
        };
        Ok(RunDiff { summary, tolerance_db, first, values, warnings })
    }
}

/// Some way below the noise of rounding, which grows along a run.
fn usual_tolerance(dtype: DType) -> f64 {
    if dtype.is_float() && dtype.bits() <= 16 { 40.0 } else { 90.0 }
}

fn compare(runs: &mut [Arrays<'_>; 2], [old, new]: [&Member; 2], tolerance: f64) -> io::Result<Row> {
    let (name, module, error) = Default::default();
    let mut row =
        Row { name, module, status: Status::Starts, snr_db: None, max_difference: None, not_finite: 0, error };
    if old.dims != new.dims {
        return Ok(Row { error: format!("shape {:?} → {:?}", old.dims, new.dims), ..row });
    }
    let ([before, after], mut distance) = (runs, Distance::default());
    let (mut before, mut after) = (before.numbers(old)?, after.numbers(new)?);
    if old.is_column_major == new.is_column_major {
        while let (was @ [_, ..], now) = (&before.next_chunk()?[..], &after.next_chunk()?) {
            distance.add(was, now.get(..was.len()).ok_or(io::ErrorKind::UnexpectedEof)?);
        }
    } else {
        distance.add(&row_major(before, old)?, &row_major(after, new)?);
    }
    (row.snr_db, row.max_difference, row.not_finite) = (distance.snr(), Some(distance.largest), distance.not_finite);
    let is_close = old.element.dtype.is_float() && row.snr_db.is_some_and(|snr| snr >= tolerance);
    if distance.differing == 0 || is_close && row.not_finite == 0 {
        row.status = Status::Agrees;
    }
    row.error = match row.snr_db {
        _ if distance.differing == 0 => "equal".to_owned(),
        _ if row.not_finite > 0 => format!("{} NaN or infinite", counted(row.not_finite, "element")),
        Some(snr) => format!("SNR {snr:.1} dB"),
        None => format!("up to {} in place of 0", significant(distance.largest)),
    };
    Ok(row)
}

/// NumPy saves a transposed array as it lies in memory.
fn row_major(mut numbers: Numbers<'_>, member: &Member) -> io::Result<Vec<f64>> {
    let count = member.dims.iter().fold(1u64, |count, &length| count.saturating_mul(length));
    if count > REARRANGED_ELEMENTS {
        return Err(io::Error::other("it is too large to be rearranged; save it with numpy.ascontiguousarray"));
    }
    let mut stored = Vec::new();
    while (stored.len() as u64) < count {
        stored.extend(Some(numbers.next_chunk()?).filter(|it| !it.is_empty()).ok_or(io::ErrorKind::UnexpectedEof)?);
    }
    let position = |index: u64| {
        let step = |(position, rest): (u64, u64), &length: &u64| (position * length + rest % length, rest / length);
        if member.is_column_major { member.dims.iter().rev().fold((0, index), step).0 } else { index }
    };
    Ok((0..count).map(|index| stored[position(index) as usize]).collect())
}

impl RunDiff {
    /// Whether all values agree.
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// What could not be compared, such as a value that only one run has.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// The document that `opscope diff --model --json` prints, and that `--data` draws.
    pub fn to_json(&self) -> String {
        document(self)
    }

    /// That document as an overlay.
    #[doc(hidden)]
    pub fn overlay(&self) -> Attachment {
        Attachment { name: "the comparison".to_owned(), content: Source::Memory(self.to_json().into()) }
    }

    /// The text with its styles. Unless it has `all` rows, they start just before the first difference.
    #[doc(hidden)]
    pub fn styled(&self, all: bool) -> String {
        let heading = format!("{HEADING}{}{HEADING:#}\n", printable(&self.summary));
        let start = match self.values.iter().position(|row| row.status != Status::Agrees) {
            _ if all => 0,
            Some(first) => first.saturating_sub(3),
            None => return heading,
        };
        let is_shown = |&(index, row): &(usize, &Row)| {
            all || (start..start + ROWS_SHOWN).contains(&index)
                || index + 1 == self.values.len()
                || row.status == Status::Starts
        };
        let shown = self.values.iter().enumerate().filter(is_shown).take(if all { usize::MAX } else { 2 * ROWS_SHOWN });
        let (mut table, left_out) = (Table::default(), self.values.len() - shown.clone().count());
        table.row(["Value", "Module", "Error", "At most", ""].map(|heading| Cell::left(heading).styled(FAINT)));
        for (_, row) in shown {
            let largest = row.max_difference.filter(|&largest| largest > 0.0).map(significant).unwrap_or_default();
            let verdict = match row.status {
                Status::Starts => Cell::left("starts here").styled(ERROR),
                Status::Differs | Status::Carried => Cell::left("differs"),
                Status::Agrees => Cell::left("agrees").styled(FAINT),
            };
            let texts = [shortened(&row.name), shortened(&row.module), row.error.clone(), largest];
            table.row(texts.map(Cell::left).into_iter().chain([verdict]));
        }
        let more = if left_out > 0 { format!("; {left_out} more with --all") } else { String::new() };
        heading + &section("Values", &format!("in the order of execution{more}"), table)
    }
}

impl fmt::Display for RunDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::styled::plain(&self.styled(true)))
    }
}
