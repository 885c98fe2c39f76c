//! Protobuf's text form, turned into the binary one. Fields that opscope does not read are passed over.

use std::sync::LazyLock;

use buffa::{
    encoding::{Tag, WireType, encode_varint},
    text::{ParseError, Token, TokenKind, Tokenizer, unescape},
};
use opscope_ops::tensorflow::DataType;
use rustc_hash::FxHashMap;

use super::sniff::Container;
use crate::ReadError;

/// A field's number and type.
type Declaration = (u32, &'static str);

/// By the names of a message and of its field.
static FIELDS: LazyLock<FxHashMap<(&str, &str), Declaration>> = LazyLock::new(|| {
    let rows = include_str!("fields.tsv").lines().filter_map(|row| row.split_once('\t'));
    let words = rows.flat_map(|(message, fields)| fields.split(' ').map(move |word| (message, word)));
    let field = |(message, word): (_, &'static str)| {
        let mut parts = word.split(':');
        Some(((message, parts.next()?), (parts.next()?.parse().ok()?, parts.next()?)))
    };
    words.filter_map(field).collect()
});

pub fn container(text: &str) -> Option<Container> {
    const NAMES_LOOKED_AT: usize = 256;
    let mut tokens = Tokenizer::new(text);
    let tokens = std::iter::from_fn(|| tokens.read().ok().filter(|token| token.kind != TokenKind::Eof));
    let mut names = tokens.filter(|token| token.kind == TokenKind::Name).map(|token| token.raw).take(NAMES_LOOKED_AT);
    match names.next()? {
        "saved_model_schema_version" | "meta_graphs" => Some(Container::SavedModel),
        "meta_info_def" | "graph_def" => Some(Container::MetaGraph),
        // ONNX and MediaPipe have nodes too, but call their operators otherwise.
        "node" | "library" | "versions" => names.any(|name| name == "op").then_some(Container::Graph),
        _ => None,
    }
}

pub fn to_binary(text: &str, container: Container) -> Result<Vec<u8>, ReadError> {
    let message = match container {
        Container::SavedModel => "SavedModel",
        Container::MetaGraph => "MetaGraphDef",
        Container::Graph => "GraphDef",
    };
    Encoder { text, tokens: Tokenizer::new(text) }.message(message)
}

struct Encoder<'a> {
    text: &'a str,
    tokens: Tokenizer<'a>,
}

impl<'a> Encoder<'a> {
    fn next(&mut self) -> Result<Token<'a>, ReadError> {
        let failed = |ParseError { line, col, kind, .. }| ReadError::new(format!("line {line}, column {col}: {kind}"));
        self.tokens.read().map_err(failed)
    }

    /// The tokenizer bounds how deep this recurses.
    fn message(&mut self, message: &str) -> Result<Vec<u8>, ReadError> {
        let mut bytes = Vec::new();
        loop {
            let name = self.next()?;
            if name.kind != TokenKind::Name {
                return Ok(bytes);
            }
            let (field, value) = (FIELDS.get(&(message, name.raw)).copied(), self.next()?);
            self.value(field, value, &mut bytes)?;
        }
    }

    fn value(&mut self, field: Option<(u32, &str)>, token: Token, bytes: &mut Vec<u8>) -> Result<(), ReadError> {
        let is_message = |ty: &str| ty.starts_with(char::is_uppercase);
        let (number, wire_type, payload) = match (token.kind, field) {
            (TokenKind::ListOpen, _) => loop {
                match self.next()? {
                    Token { kind: TokenKind::ListClose | TokenKind::Eof, .. } => return Ok(()),
                    member => self.value(field, member, bytes)?,
                }
            },
            (TokenKind::MessageOpen, None) => return self.message("").map(drop),
            (_, None) => return Ok(()),
            (TokenKind::MessageOpen, Some((number, ty))) if is_message(ty) => {
                (number, WireType::LengthDelimited, self.message(ty)?)
            }
            (_, Some((number, ty))) => {
                let misfit = || ReadError::at(self.text, token.pos, &format!("this is no value of the type {ty}"));
                let (wire_type, payload) = scalar(ty, token.raw).ok_or_else(misfit)?;
                (number, wire_type, payload)
            }
        };
        Tag::new(number, wire_type).encode(bytes);
        if wire_type == WireType::LengthDelimited {
            encode_varint(payload.len() as u64, bytes);
        }
        bytes.extend(payload);
        Ok(())
    }
}

fn scalar(ty: &str, written: &str) -> Option<(WireType, Vec<u8>)> {
    let real = || written.parse::<f64>().or_else(|_| written.trim_end_matches(['f', 'F']).parse()).ok();
    let number = match (ty, written) {
        ("bytes", _) if written.starts_with(['"', '\'']) => {
            return Some((WireType::LengthDelimited, unescape(written).ok()?));
        }
        ("float", _) => return Some((WireType::Fixed32, (real()? as f32).to_le_bytes().into())),
        ("double", _) => return Some((WireType::Fixed64, real()?.to_le_bytes().into())),
        ("bool", "true" | "True" | "t") => 1,
        ("bool", "false" | "False" | "f") => 0,
        ("type", _) if let Some(name) = written.strip_prefix("DT_") => data_type(name),
        ("int" | "bool" | "type", _) => integer(written)?,
        _ => return None,
    };
    let mut bytes = Vec::new();
    encode_varint(number as u64, &mut bytes);
    Some((WireType::Varint, bytes))
}

fn integer(written: &str) -> Option<i64> {
    let (sign, digits) = written.strip_prefix('-').map_or((1, written), |digits| (-1, digits.trim_start()));
    let size = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    Some((size.ok()? as i64).wrapping_mul(sign))
}

/// A type that is newer than opscope is an invalid one.
fn data_type(name: &str) -> i64 {
    let name = name.trim_end_matches("_REF").to_ascii_lowercase();
    let name = match name.as_str() {
        "half" => "float16",
        "float" => "float32",
        "double" => "float64",
        other => other,
    };
    DataType::named(name).map_or(0, |ty| ty.0)
}
