//! The operators, options and enums of TFLite's schema. `scripts/generate_tflite_tables.py` writes their tables.

use std::sync::{Arc, LazyLock};

use opscope_ir::AttributeValue;

/// A built-in operator.
pub struct Builtin {
    pub name: &'static str,
    pub options: &'static [OptionField],
}

/// One field of a table of options.
pub struct OptionField {
    /// Its place in the table.
    pub slot: usize,
    /// The attribute's name. That of a body lacks the `_index` that the schema has.
    pub name: Arc<str>,
    pub stored_as: Stored,
    pub is_list: bool,
    /// Whether its numbers are those of subgraphs.
    pub is_body: bool,
    members: &'static [&'static str],
    default: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Bool,
    Byte,
    Int32,
    Int64,
    Float32,
    String,
}

struct Options {
    union: u8,
    tag: u8,
    name: &'static str,
    fields: Vec<OptionField>,
}

fn rows(table: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    table.lines().map(|line| line.split('\t').collect())
}

static ENUMS: LazyLock<Vec<(&str, Vec<&str>)>> =
    LazyLock::new(|| rows(include_str!("enums.tsv")).map(|row| (row[0], row[1].split(',').collect())).collect());

static OPTIONS: LazyLock<Vec<Options>> = LazyLock::new(|| {
    let options = |row: Vec<&'static str>| Options {
        union: number(row[0]),
        tag: number(row[1]),
        name: row[2],
        fields: row[3].split(',').map(OptionField::parse).collect(),
    };
    rows(include_str!("options.tsv")).map(options).collect()
});

/// In the order of their codes, which have no gaps.
static BUILTINS: LazyLock<Vec<Builtin>> = LazyLock::new(|| {
    let builtin = |row: Vec<&'static str>| {
        let options = OPTIONS.iter().find(|options| Some(&options.name) == row.get(2));
        Builtin { name: row[1], options: options.map_or(&[], |options| &options.fields) }
    };
    rows(include_str!("operators.tsv")).map(builtin).collect()
});

/// Every built-in operator, at the position of its code.
pub fn builtins() -> &'static [Builtin] {
    &BUILTINS
}

pub fn builtin_named(name: &str) -> Option<&'static Builtin> {
    BUILTINS.iter().find(|builtin| builtin.name == name)
}

/// The fields of the table that has this tag in `BuiltinOptions` (1) or `BuiltinOptions2` (2).
pub fn options(union: u8, tag: u8) -> &'static [OptionField] {
    OPTIONS.iter().find(|options| (options.union, options.tag) == (union, tag)).map_or(&[], |options| &options.fields)
}

/// The name of a member of `TensorType`, such as `FLOAT32`.
pub fn tensor_type(code: u8) -> Option<&'static str> {
    members("TensorType").get(usize::from(code)).copied()
}

fn members(name: &str) -> &'static [&'static str] {
    ENUMS.iter().find(|(own, _)| *own == name).map_or(&[], |(_, members)| members)
}

fn number<T: std::str::FromStr>(text: &str) -> T {
    text.parse().ok().expect("the generated table has a number here")
}

impl OptionField {
    fn parse(word: &'static str) -> Self {
        let (word, default) = word.split_once('=').unwrap_or((word, "0"));
        let (word, enumeration) = word.split_once('/').unwrap_or((word, ""));
        let parts: Vec<_> = word.split(':').collect();
        let stored_as = match parts[2].trim_matches(['[', ']']) {
            "bool" => Stored::Bool,
            "int8" | "uint8" => Stored::Byte,
            "int32" | "uint32" => Stored::Int32,
            "int64" => Stored::Int64,
            "float32" => Stored::Float32,
            "string" => Stored::String,
            other => unreachable!("the generated table has the new type {other}"),
        };
        let name = parts[1].replace("subgraph_index", "subgraph").replace("subgraph_indices", "subgraphs");
        Self {
            slot: number(parts[0]),
            is_body: name.contains("subgraph") || name == "called_computations",
            name: name.into(),
            stored_as,
            is_list: parts[2].starts_with('['),
            members: members(enumeration),
            default: number(default),
        }
    }

    /// A stored integer as what it stands for: a flag, an enum's member or itself.
    pub fn value(&self, number: i64) -> AttributeValue {
        match usize::try_from(number).ok().and_then(|index| self.members.get(index)) {
            Some(&member) => AttributeValue::Symbol(member.to_owned()),
            None if self.stored_as == Stored::Bool => AttributeValue::Bool(number != 0),
            None => AttributeValue::Int(number),
        }
    }

    pub fn list(&self, numbers: Vec<i64>) -> AttributeValue {
        match self.members.is_empty() {
            true => AttributeValue::Ints(numbers),
            false => AttributeValue::List(numbers.into_iter().map(|number| self.value(number)).collect()),
        }
    }

    /// What a number has when a file leaves it out. Lists and strings have nothing.
    pub fn default(&self) -> Option<AttributeValue> {
        match self.stored_as {
            _ if self.is_list => None,
            Stored::String => None,
            Stored::Float32 => Some(AttributeValue::Float(self.default as f64)),
            _ => Some(self.value(self.default)),
        }
    }
}
