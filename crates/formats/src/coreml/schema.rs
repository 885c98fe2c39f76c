//! The generated table of the messages that layers hold.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

static ROWS: LazyLock<FxHashMap<&str, Vec<Entry>>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let mut cells = line.split('\t');
        (cells.next().unwrap_or_default(), cells.map(Entry::parse).collect())
    };
    include_str!("messages.tsv").lines().map(row).collect()
});

/// A message's field, or an enum's member, which has no type.
pub struct Entry {
    pub number: u32,
    pub name: &'static str,
    pub ty: &'static str,
    pub is_repeated: bool,
    pub oneof: Option<&'static str>,
}

impl Entry {
    fn parse(cell: &'static str) -> Self {
        let mut parts = cell.split(':');
        let [number, name, ty] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        let (number, is_repeated) = (number.parse().expect("the table is sound"), ty.starts_with('['));
        Self { number, name, ty: ty.trim_matches(['[', ']']), is_repeated, oneof: parts.next() }
    }
}

pub fn entries(ty: &str) -> &'static [Entry] {
    ROWS.get(ty).map_or(&[], Vec::as_slice)
}

pub fn is_enum(ty: &str) -> bool {
    entries(ty).first().is_some_and(|entry| entry.ty.is_empty())
}

pub fn member(ty: &str, number: i64) -> Option<&'static str> {
    entries(ty).iter().find(|entry| i64::from(entry.number) == number).map(|entry| entry.name)
}
