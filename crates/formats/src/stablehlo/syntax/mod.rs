//! MLIR's text, in its generic syntax and in the custom ones of its dialects.
//!
//! A custom syntax is known only to its dialect. Nearly all are made of the same pieces, which is enough to tell an
//! operation's operands, attributes, regions and types. Line ends mean nothing.

mod attributes;
mod cursor;
mod custom;
mod locations;
mod operations;

use rustc_hash::FxHashMap;

use crate::ReadError;
use cursor::Cursor;

type Parsed<T> = Result<T, ReadError>;

/// Names and types are kept as they are written.
#[derive(Default)]
pub struct Document<'a> {
    pub operations: Vec<Operation<'a>>,
    pub locations: FxHashMap<&'a str, Location<'a>>,
    pub type_aliases: FxHashMap<&'a str, &'a str>,
    /// The hexadecimal digits of each resource.
    pub resources: FxHashMap<&'a str, &'a str>,
}

#[derive(Default)]
pub struct Operation<'a> {
    pub name: &'a str,
    /// Each name with how many results it stands for.
    pub results: Vec<(&'a str, usize)>,
    pub operands: Vec<Use<'a>>,
    /// Under the names that the generic syntax gives them.
    pub attributes: Entries<'a>,
    pub regions: Vec<Region<'a>>,
    /// Empty if the syntax does not tell.
    pub result_types: Vec<&'a str>,
    pub location: Location<'a>,
}

/// `%name#number`.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub name: &'a str,
    pub number: usize,
}

/// Its blocks, one after the other.
#[derive(Default)]
pub struct Region<'a> {
    pub arguments: Vec<Argument<'a>>,
    pub operations: Vec<Operation<'a>>,
}

#[derive(Clone, Default)]
pub struct Argument<'a> {
    pub name: &'a str,
    pub ty: &'a str,
    pub attributes: Entries<'a>,
    pub location: Location<'a>,
}

pub type Entries<'a> = Vec<(&'a str, Attribute<'a>)>;

#[derive(Clone)]
pub enum Attribute<'a> {
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Without its quotes, and with its escapes.
    Text(&'a str),
    /// `@name`.
    Symbol(&'a str),
    /// An enumerator, a type, or something that is not understood.
    Word(&'a str),
    List(Vec<Attribute<'a>>),
    Dictionary(Entries<'a>),
    /// One of a dialect's own that has named fields, such as the dimension numbers of a product.
    Fields(Entries<'a>),
    /// `dense<content> : type`, or `dense_resource<content> : type`.
    Elements {
        content: &'a str,
        ty: &'a str,
        is_resource: bool,
    },
}

#[derive(Clone, Default)]
pub enum Location<'a> {
    #[default]
    Unknown,
    Alias(&'a str),
    Line(&'a str, &'a str),
    Named(&'a str, Box<Location<'a>>),
    /// A call's callee and caller, or what was fused.
    Several(Vec<Location<'a>>),
}

pub fn find<'e, 'a>(entries: &'e [(&'a str, Attribute<'a>)], name: &str) -> Option<&'e Attribute<'a>> {
    entries.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
}

impl<'a> Attribute<'a> {
    pub fn text(&self) -> Option<&'a str> {
        if let Self::Text(text) | Self::Symbol(text) | Self::Word(text) = self { Some(text) } else { None }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }
}

/// One document for each program in the text, and at least one.
pub fn parse(text: &str) -> Parsed<Vec<Document<'_>>> {
    let (mut cursor, mut document, mut all) = (Cursor::new(text), Document::default(), Vec::new());
    while !cursor.is_at_end() {
        if cursor.follows_divider() && !document.operations.is_empty() {
            all.push(std::mem::take(&mut document));
        }
        if cursor.eat("{-#") {
            resources(&mut cursor, &mut document)?;
        } else if let Some(alias) = cursor.prefixed(b'#') {
            cursor.expect("=")?;
            match cursor.sees("loc(") {
                true => _ = document.locations.insert(alias, cursor.location()?),
                false => _ = cursor.attribute(true)?,
            }
        } else if let Some(alias) = cursor.prefixed(b'!') {
            cursor.expect("=")?;
            document.type_aliases.insert(alias, cursor.ty()?);
        } else {
            document.operations.push(cursor.operation()?);
        }
    }
    all.push(document);
    Ok(all)
}

/// The file's last part: `dialect_resources: { builtin: { name: "0x…" } } #-}`.
fn resources<'a>(cursor: &mut Cursor<'a>, document: &mut Document<'a>) -> Parsed<()> {
    while !cursor.eat("#-}") {
        if ["{", "}", ",", ":"].iter().any(|mark| cursor.eat(mark)) {
            continue;
        }
        let key = cursor.key().ok_or_else(|| cursor.error("expected the name of a resource"))?;
        if cursor.eat(":") && cursor.sees("\"") {
            document.resources.insert(key, cursor.string()?);
        }
    }
    Ok(())
}

/// Whether a text starts as MLIR does, after any comments.
pub fn starts_as_mlir(text: &str) -> bool {
    let mut cursor = Cursor::new(text);
    if cursor.prefixed(b'#').or_else(|| cursor.prefixed(b'!')).is_some() {
        return cursor.eat("=")
            && (cursor.sees("#")
                || cursor.sees("!")
                || cursor.word().is_some() && (cursor.sees("(") || cursor.sees("<")));
    }
    match cursor.key() {
        Some("module" | "builtin.module") => ["@", "{", "(", "attributes"].iter().any(|next| cursor.sees(next)),
        Some(name) => name.ends_with(".func") || (name == "func" || name.ends_with(".module")) && cursor.sees("@"),
        None => false,
    }
}
