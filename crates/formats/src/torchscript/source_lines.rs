//! Which line of the author's Python each piece of the archive's code came from.
//!
//! Beside each code file is a pickle of records `(offset in the code, (source, start, end), …)`, where a source is
//! `(text, file name, first line)`. From PyTorch 1.12 on, its strings are indices into a table that comes first.

use std::rc::Rc;

use opscope_ir::limits;
use rustc_hash::FxHashMap;

use super::code::Function;
use crate::pickle::{Object, ObjectId, Pickle, TorchArchive};

/// A longer file name is no file name.
const PATH_BYTES: usize = 4096;

pub struct SourceLines<'a> {
    archive: &'a TorchArchive<'a>,
    by_file: FxHashMap<&'a str, Vec<Record>>,
}

struct Record {
    offset: usize,
    path: Rc<str>,
    line: usize,
}

struct Source {
    path: Rc<str>,
    first_line: usize,
    line_breaks: Vec<usize>,
}

impl<'a> SourceLines<'a> {
    pub fn new(archive: &'a TorchArchive<'a>) -> Self {
        Self { archive, by_file: FxHashMap::default() }
    }

    /// `path:line` for a position in a function. Records are optional, so damaged ones count as none.
    pub fn find(&mut self, function: &'a Function, position: usize) -> Option<String> {
        let name = &function.file.name;
        let records = self.by_file.entry(name).or_insert_with(|| read(self.archive, name).unwrap_or_default());
        let record =
            records[..records.partition_point(|record| record.offset <= function.range.start + position)].last()?;
        (!record.path.is_empty()).then(|| format!("{}:{}", record.path, record.line))
    }
}

fn read(archive: &TorchArchive, code_file: &str) -> Option<Vec<Record>> {
    let member = archive.member(&format!("{code_file}.debug_pkl")).ok()?;
    let pickle = Pickle::parse(member.bytes()).ok()?;
    let root = pickle.root();
    let has_table = root.item_at(0)?.as_str().is_some();
    let (table, records) = if has_table { (root.item_at(1), root.item_at(2)?) } else { (None, root) };
    let mut allowance = limits::unfolding_steps(pickle.size());
    let mut sources: FxHashMap<ObjectId, Option<Source>> = FxHashMap::default();
    let record = |record: Object| {
        let range = record.item_at(1)?;
        let source = range.item_at(0)?;
        let source =
            sources.entry(source.id()).or_insert_with(|| Source::read(source, table, &mut allowance)).as_ref()?;
        let start = number(range.item_at(1)?)?;
        let line = source.first_line.saturating_add(source.line_breaks.partition_point(|&at| at < start));
        Some(Record { offset: number(record.item_at(0)?)?, path: source.path.clone(), line })
    };
    records.items().map(record).collect()
}

impl Source {
    fn read<'p>(source: Object<'p>, table: Option<Object<'p>>, allowance: &mut usize) -> Option<Self> {
        let string = |object: Object<'p>| table.map_or(Some(object), |table| table.item_at(number(object)?))?.as_str();
        let text = source.item_at(0)?;
        let pieces = if table.is_some() { text.untagged().items().collect() } else { vec![text] };
        let (mut line_breaks, mut length) = (Vec::new(), 0);
        for piece in pieces.into_iter().map(string) {
            let piece = piece?;
            *allowance = allowance.checked_sub(1 + piece.len())?;
            line_breaks.extend(piece.match_indices('\n').map(|(at, _)| length + at));
            length += piece.len();
        }
        let path = source.item_at(1).and_then(string).filter(|path| path.len() <= PATH_BYTES).unwrap_or_default();
        Some(Self { path: path.into(), first_line: number(source.item_at(2)?)?, line_breaks })
    }
}

fn number(object: Object) -> Option<usize> {
    object.as_int()?.try_into().ok()
}
