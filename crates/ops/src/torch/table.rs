//! The schemas that PyTorch registers. `scripts/generate_torch_tables.py` writes the tables.

use std::sync::{LazyLock, OnceLock};

use opscope_ir::Operator;

use super::Schema;

/// A block for each name, in order of name: a heading of the name and its documented function, then its overloads in
/// the order in which PyTorch tries them.
const TABLE: &str = include_str!("schemas.txt");

struct Entry {
    name: &'static str,
    documented_as: &'static str,
    lines: &'static str,
    /// A model uses a few dozen of the thousands of schemas, so only those are parsed.
    parsed: OnceLock<Vec<Schema>>,
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let entries = TABLE.split('#').filter_map(|block| {
        let (heading, lines) = block.split_once('\n')?;
        let (name, documented_as) = heading.trim().split_once(' ').unwrap_or((heading.trim(), ""));
        Some(Entry { name, documented_as, lines, parsed: OnceLock::new() })
    });
    entries.collect()
});

fn entry(name: &str) -> Option<&'static Entry> {
    ENTRIES.binary_search_by_key(&name, |entry| entry.name).ok().map(|index| &ENTRIES[index])
}

/// The names of all known operators, such as `aten::add`, in order.
pub fn names() -> impl Iterator<Item = &'static str> {
    ENTRIES.iter().map(|entry| entry.name)
}

/// Every overload of an operator such as `aten::add`; none if it is unknown.
pub fn overloads(name: &str) -> &'static [Schema] {
    entry(name).map_or(&[], |entry| {
        let parse = |line: &str| line.parse().expect("the table holds only valid schemas");
        entry.parsed.get_or_init(|| entry.lines.lines().map(parse).collect())
    })
}

/// The schema that an operator of a model was given.
pub fn schema_of(operator: &Operator) -> Option<&'static Schema> {
    let name = format!("{}::{}", operator.domain, operator.name);
    overloads(&name).iter().find(|schema| schema.overload == operator.overload)
}

/// The address of the page about the Python function that an operator stands for.
pub fn documentation(operator: &Operator) -> Option<String> {
    let function = entry(&format!("{}::{}", operator.domain, operator.name))?.documented_as;
    let page = match function {
        "" => return None,
        _ if function.starts_with("torchvision.") => format!("vision/stable/generated/{function}.html"),
        _ if function.starts_with("torch.special.") => format!("docs/stable/special.html#{function}"),
        _ => format!("docs/stable/generated/{function}.html"),
    };
    Some(format!("https://docs.pytorch.org/{page}"))
}
