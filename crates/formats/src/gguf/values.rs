//! The values of metadata. Of a long list only the start is read, and its place is kept.

use opscope_ir::{MetadataList, Source, limits};
use serde_json::Value as Json;

use super::cursor::Cursor;
use crate::{Input, ReadError, json_text::float_to_json};

/// Each type's name and size, by its code. A string or a list has at least that size.
#[rustfmt::skip]
const TYPES: [(&str, u64); 13] = [
    ("uint8", 1), ("int8", 1), ("uint16", 2), ("int16", 2), ("uint32", 4), ("int32", 4), ("float32", 4), ("bool", 1),
    ("string", 8), ("list", 12), ("uint64", 8), ("int64", 8), ("float64", 8),
];
const STRING: u32 = 8;
const LIST: u32 = 9;

/// A list with a member for each layer is read whole.
const SHORT_LIST: u64 = 512;
/// How many members of a longer one are read.
const FIRST_MEMBERS: u64 = 4;

#[derive(Clone, Debug)]
pub enum Value {
    Bool(bool),
    Integer(i128),
    /// A float32 is held as the shortest decimal that gives it, so that 1e-5 stays 1e-5.
    Float(f64),
    Text(String),
    List(Box<List>),
}

#[derive(Clone, Debug)]
pub struct List {
    pub length: u64,
    member_type: &'static str,
    members: Vec<Value>,
    /// Where the whole is, if some of it was passed over, and whether it is big-endian.
    whole: Option<(Source, bool)>,
}

impl Value {
    pub fn as_u64(&self) -> Option<u64> {
        if let Self::Integer(number) = self { (*number).try_into().ok() } else { None }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(truth) = self { Some(*truth) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    /// As a model's metadata holds it: `string[128256]: ["!", "#", …]` for a long list.
    pub fn summary(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Float(number) if !number.is_finite() => number.to_string(),
            Self::List(list) => {
                let member = |member: &Self| member.as_str().map_or_else(|| member.summary(), |_| member.json());
                let members = list.members.iter().map(member).collect::<Vec<_>>().join(", ");
                match list.members.len() as u64 == list.length {
                    true => format!("[{members}]"),
                    false => format!("{}[{}]: [{members}, …]", list.member_type, list.length),
                }
            }
            _ => self.json(),
        }
    }

    fn json(&self) -> String {
        match self {
            Self::Bool(truth) => truth.to_string(),
            Self::Integer(number) => number.to_string(),
            Self::Float(number) => float_to_json(*number).to_string(),
            Self::Text(text) => Json::from(text.as_str()).to_string(),
            Self::List(list) => format!("[{}]", list.members.iter().map(Self::json).collect::<Vec<_>>().join(",")),
        }
    }
}

impl List {
    /// `None` for a long list, such as a vocabulary.
    pub fn members(&self) -> Option<&[Value]> {
        self.whole.is_none().then_some(&self.members)
    }

    /// The way to all of it.
    pub(super) fn deferred(&self) -> MetadataList {
        let list = Box::new(self.clone());
        MetadataList::new(move || {
            let Some((source, is_big_endian)) = &list.whole else { return Ok(Value::List(list.clone()).json()) };
            let input = Input::new(Source::Memory(source.read().map_err(|error| error.to_string())?));
            let mut reader = Values { reads_long_lists: true, ..Values::default() };
            let list = reader.value(&mut Cursor::new(&input, *is_big_endian), LIST, 0);
            list.map(|list| list.json()).map_err(|error| error.message)
        })
    }
}

/// Reads values, and counts them against the limits.
#[derive(Default)]
pub struct Values {
    reads_long_lists: bool,
    count: usize,
    text_bytes: u64,
}

impl Values {
    pub fn text(&mut self, cursor: &mut Cursor) -> Result<String, ReadError> {
        let length = cursor.u64()?;
        self.text_bytes += cursor.expect(length, 1)?;
        if self.text_bytes > limits::GGUF_TEXT_BYTES {
            return Err(past_limit(&format!("{} MiB of text", limits::GGUF_TEXT_BYTES >> 20)));
        }
        Ok(String::from_utf8_lossy(cursor.take(length)?).into_owned())
    }

    /// A value that follows its type.
    pub fn typed(&mut self, cursor: &mut Cursor) -> Result<Value, ReadError> {
        let code = cursor.u32()?;
        self.value(cursor, code, 0)
    }

    fn count_one(&mut self) -> Result<(), ReadError> {
        self.count += 1;
        if self.count > limits::GGUF_VALUES {
            Err(past_limit(&format!("{} values", limits::GGUF_VALUES)))
        } else {
            Ok(())
        }
    }

    fn value(&mut self, cursor: &mut Cursor, code: u32, depth: usize) -> Result<Value, ReadError> {
        self.count_one()?;
        Ok(match code {
            0 => Value::Integer(u8::from_le_bytes(cursor.number()?).into()),
            1 => Value::Integer(i8::from_le_bytes(cursor.number()?).into()),
            2 => Value::Integer(u16::from_le_bytes(cursor.number()?).into()),
            3 => Value::Integer(i16::from_le_bytes(cursor.number()?).into()),
            4 => Value::Integer(cursor.u32()?.into()),
            5 => Value::Integer(i32::from_le_bytes(cursor.number()?).into()),
            6 => Value::Float(format!("{:e}", f32::from_le_bytes(cursor.number()?)).parse().unwrap_or(f64::NAN)),
            7 => Value::Bool(cursor.number()? != [0]),
            STRING => Value::Text(self.text(cursor)?),
            LIST => Value::List(Box::new(self.list(cursor, depth)?)),
            10 => Value::Integer(cursor.u64()?.into()),
            11 => Value::Integer(i64::from_le_bytes(cursor.number()?).into()),
            12 => Value::Float(f64::from_le_bytes(cursor.number()?)),
            _ => return Err(unknown_type(code)),
        })
    }

    fn list(&mut self, cursor: &mut Cursor, depth: usize) -> Result<List, ReadError> {
        if depth >= limits::GGUF_LIST_NESTING {
            return Err(past_limit(&format!("{} lists within each other", limits::GGUF_LIST_NESTING)));
        }
        let (start, code, length) = (cursor.position(), cursor.u32()?, cursor.u64()?);
        let &(member_type, size) = TYPES.get(code as usize).ok_or_else(|| unknown_type(code))?;
        cursor.expect(length, size)?;
        let read = if length <= SHORT_LIST || self.reads_long_lists { length } else { FIRST_MEMBERS };
        let members = (0..read).map(|_| self.value(cursor, code, depth + 1)).collect::<Result<Vec<_>, _>>()?;
        match code {
            STRING if length > limits::GGUF_VALUES as u64 => {
                return Err(past_limit(&format!("{} values", limits::GGUF_VALUES)));
            }
            STRING => cursor.skip_strings(length - read)?,
            LIST => (read..length).try_for_each(|_| self.value(cursor, code, depth + 1).map(drop))?,
            _ => cursor.skip(length - read, size)?,
        }
        let is_cut = read < length || members.iter().filter_map(Value::as_list).any(|inner| inner.whole.is_some());
        let whole = is_cut.then(|| (cursor.input.source_at(start..cursor.position()), cursor.is_big_endian));
        Ok(List { length, member_type, members, whole })
    }
}

pub fn past_limit(amount: &str) -> ReadError {
    ReadError::new(format!("the GGUF header has more than {amount}, which is opscope's limit"))
        .with_hint("no model has so many, so the file is probably damaged; fetch it again")
}

pub fn damaged(fault: &str) -> ReadError {
    ReadError::new(format!("the GGUF header is damaged: {fault}"))
        .with_hint("fetch or convert the file again, and compare its checksum")
}

fn unknown_type(code: u32) -> ReadError {
    damaged(&format!("a value has the type {code}, which GGUF does not define"))
}
