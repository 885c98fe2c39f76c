//! The ways in which a file can be read as rows of cells. The one that names the most nodes is the right one.

use opscope_ir::limits::TABLE_COLUMNS;
use serde_json::{Map, Value};

pub struct Grid {
    pub rows: Vec<Row>,
    /// JSON has none.
    pub delimiter: Option<u8>,
}

pub struct Row {
    /// `line 7`, for messages.
    pub place: String,
    pub cells: Vec<String>,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// The line beneath the header of a Markdown table.
    fn is_rule(&self) -> bool {
        self.cells.iter().flat_map(|cell| cell.chars()).all(|mark| matches!(mark, '-' | ':'))
    }
}

pub fn from_csv(text: &str) -> Vec<Grid> {
    let read = |delimiter: u8| {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
        let row = |record: csv::StringRecord| Row {
            place: format!("line {}", record.position().map_or(0, csv::Position::line)),
            // A quote that follows a space is not taken as one.
            cells: record.iter().map(|cell| cell.trim_matches('"').to_owned()).collect(),
        };
        // Reading valid UTF-8 from memory with any number of cells cannot fail.
        let rows = reader.from_reader(text.as_bytes()).into_records().flatten().map(row);
        Grid { rows: rows.filter(|row| !row.is_rule()).collect(), delimiter: Some(delimiter) }
    };
    [b',', b';', b'\t', b'|'].into_iter().filter(|delimiter| text.as_bytes().contains(delimiter)).map(read).collect()
}

/// A list of records or pairs, an object from names to numbers or records, or from columns to such objects or to lists.
/// Any of these may also be a member of the top object.
pub fn from_json(json: &Value) -> Vec<Grid> {
    let mut grids = vec![tabulate(json)];
    let members = || entries(json).filter(|(_, member)| member.is_array() || member.is_object()).take(TABLE_COLUMNS);
    let mut records = Map::new();
    for (column, cells) in members() {
        for (name, cell) in entries(cells) {
            records.entry(name).or_insert_with(|| Map::new().into())[column] = cell.clone();
        }
    }
    grids.push(tabulate(&records.into()));
    grids.push(tabulate(&zipped(members()).into()));
    grids.extend(members().map(|(_, member)| tabulate(member)));
    grids
}

/// Records out of a list for each column.
fn zipped<'a>(columns: impl Iterator<Item = (&'a String, &'a Value)>) -> Vec<Value> {
    let mut records = Vec::<Value>::new();
    for (column, cells) in columns {
        let cells = cells.as_array().into_iter().flatten().take_while(|cell| !cell.is_object() && !cell.is_array());
        for (index, cell) in cells.enumerate() {
            records.resize(records.len().max(index + 1), Value::Null);
            records[index][column] = cell.clone();
        }
    }
    records
}

fn named_record(item: &Value) -> (&str, &Value) {
    match item.as_array().map(Vec::as_slice) {
        Some([Value::String(name), record]) => (name, record),
        _ => ("", item),
    }
}

fn entries(json: &Value) -> impl Iterator<Item = (&String, &Value)> {
    json.as_object().into_iter().flatten()
}

fn tabulate(json: &Value) -> Grid {
    let records: Vec<(&str, &Value)> = match json {
        Value::Array(records) => records.iter().map(named_record).collect(),
        _ => entries(json).map(|(name, record)| (name.as_str(), record)).collect(),
    };
    let mut header = vec![String::new()];
    let mut rows = Vec::new();
    for (index, (name, record)) in records.into_iter().enumerate() {
        let mut cells = vec![name.to_owned()];
        let lone = (!record.is_object()).then_some(("value", record));
        for (column, cell) in
            entries(record).map(|(column, cell)| (column.as_str(), cell)).chain(lone).take(TABLE_COLUMNS)
        {
            let place = header.iter().skip(1).position(|known| known == column).map_or(header.len(), |place| place + 1);
            if place > TABLE_COLUMNS {
                continue;
            }
            header.extend((place == header.len()).then(|| column.to_owned()));
            cells.resize(cells.len().max(place + 1), String::new());
            cells[place] = match cell {
                Value::String(text) => text.trim().to_owned(),
                Value::Null => String::new(),
                other => other.to_string(),
            };
        }
        rows.push(Row { place: format!("entry {}", index + 1), cells });
    }
    rows.insert(0, Row { place: String::new(), cells: header });
    Grid { rows, delimiter: None }
}
