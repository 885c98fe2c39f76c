//! The table of schemas. `scripts/generate_onnx_tables.py` writes it and describes its lines.

use std::sync::{LazyLock, OnceLock};

use opscope_ir::AttributeValue;

/// An operator's ports and attributes, from opset `since` on.
#[derive(Debug)]
pub struct Schema {
    pub since: i64,
    pub inputs: Vec<Parameter>,
    pub outputs: Vec<Parameter>,
    pub attributes: Vec<AttributeSchema>,
    pub deprecated: bool,
}

/// An input or output.
#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub optional: bool,
    /// Whether this parameter, the last, takes any number of further values.
    pub variadic: bool,
}

#[derive(Debug)]
pub struct AttributeSchema {
    pub name: &'static str,
    /// ONNX's name for the attribute's type, in lower case: `int`, `floats`, `graph`.
    pub kind: &'static str,
    pub required: bool,
    pub default: Option<AttributeValue>,
}

/// One operator's lines, which are parsed only if a model uses it.
struct Entry {
    key: (&'static str, &'static str),
    lines: Vec<&'static str>,
    versions: OnceLock<Vec<Schema>>,
}

/// Sorted by key.
static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let split = |line: &'static str| {
        let (domain, rest) = line.split_once('\t')?;
        rest.split_once('\t').map(|(name, rest)| ((domain, name), rest))
    };
    let lines: Vec<_> = include_str!("schemas.tsv").lines().filter_map(split).collect();
    let entry = |run: &[(_, _)]| Entry {
        key: run[0].0,
        lines: run.iter().map(|line| line.1).collect(),
        versions: OnceLock::new(),
    };
    lines.chunk_by(|a, b| a.0 == b.0).map(entry).collect()
});

pub fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.iter().map(|entry| entry.key)
}

/// An operator's schemas, oldest first.
pub fn versions(domain: &str, name: &str) -> &'static [Schema] {
    // The domain is mostly empty, and memcmp stalls on the dangling pointer of an empty string.
    let order = |entry: &Entry| entry.key.0.bytes().cmp(domain.bytes()).then_with(|| entry.key.1.cmp(name));
    let Ok(index) = TABLE.binary_search_by(order) else { return &[] };
    let entry = &TABLE[index];
    let parse = |line: &&'static str| Schema::parse(line).expect("the generated table is well formed");
    entry.versions.get_or_init(|| entry.lines.iter().map(parse).collect())
}

impl Schema {
    pub fn attribute(&self, name: &str) -> Option<&AttributeSchema> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    fn parse(line: &'static str) -> Option<Self> {
        let mut fields = line.split('\t');
        Some(Self {
            since: fields.next()?.parse().ok()?,
            inputs: fields.next()?.split_terminator(',').map(Parameter::parse).collect(),
            outputs: fields.next()?.split_terminator(',').map(Parameter::parse).collect(),
            attributes: fields.next()?.split_terminator(',').map(AttributeSchema::parse).collect::<Option<_>>()?,
            deprecated: fields.next().is_some(),
        })
    }
}

impl Parameter {
    fn parse(word: &'static str) -> Self {
        let name = word.trim_end_matches(['?', '+', '*']);
        Self { name, optional: word.ends_with(['?', '*']), variadic: word.ends_with(['+', '*']) }
    }
}

impl AttributeSchema {
    fn parse(word: &'static str) -> Option<Self> {
        let (name, rest) = word.split_once(':')?;
        let (kind, default) = match rest.split_once('=') {
            Some((kind, text)) => (kind, Some(literal(kind, text)?)),
            None => (rest.trim_end_matches('!'), None),
        };
        Some(Self { name, kind, required: default.is_none() && rest.ends_with('!'), default })
    }
}

fn literal(kind: &str, text: &str) -> Option<AttributeValue> {
    let items = text.split_terminator(';');
    Some(match kind {
        "int" => AttributeValue::Int(text.parse().ok()?),
        "float" => AttributeValue::Float(text.parse::<f32>().ok()?.into()),
        "string" => AttributeValue::text(text),
        "ints" => AttributeValue::Ints(items.map(|item| item.parse().ok()).collect::<Option<_>>()?),
        "strings" => AttributeValue::List(items.map(AttributeValue::text).collect()),
        _ => return None,
    })
}
