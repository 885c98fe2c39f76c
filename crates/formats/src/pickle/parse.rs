//! The pickle machine, for protocols 2 to 5, without the part that calls anything.

use opscope_ir::limits::PICKLE_INSTRUCTIONS;
use rustc_hash::FxHashMap;

use super::{Call, Item, ObjectId, Pickle};
use crate::ReadError;

pub(super) enum PickleError {
    CutShort,
    Unsupported(u8),
    Damaged(&'static str),
    TooLong,
}

impl From<PickleError> for ReadError {
    fn from(error: PickleError) -> Self {
        match error {
            PickleError::CutShort => Self::truncated("the pickle"),
            PickleError::Unsupported(opcode) => {
                Self::new(format!("the pickle has an instruction, {opcode:#04x}, that opscope does not read"))
                    .with_hint("unless the file is damaged, save it again with a pickle protocol from 2 to 5")
            }
            PickleError::Damaged(how) => Self::new(format!("the pickle is damaged: {how}")),
            PickleError::TooLong => Self::new(format!(
                "the pickle has more than {PICKLE_INSTRUCTIONS} instructions, which is opscope's limit"
            )),
        }
    }
}

type Result<T> = std::result::Result<T, PickleError>;

const EMPTY_STACK: PickleError = PickleError::Damaged("an instruction lacks its operands");

/// The objects that every pickle starts with.
const NONE: ObjectId = 0;
const FALSE: ObjectId = 1;
const TRUE: ObjectId = 2;
const EMPTY_TUPLE: ObjectId = 3;

pub(super) fn parse<'a>(bytes: &mut &'a [u8]) -> Result<Pickle<'a>> {
    let items = vec![Item::None, Item::Bool(false), Item::Bool(true), Item::Tuple(Vec::new())];
    let mut machine = Machine { rest: bytes, items, stack: Vec::new(), marks: Vec::new(), memo: FxHashMap::default() };
    for _ in 0..PICKLE_INSTRUCTIONS {
        match machine.array()? {
            [b'.'] => {
                let size = std::mem::replace(bytes, machine.rest).len() - machine.rest.len();
                return Ok(Pickle { root: machine.pop()?, items: machine.items, size });
            }
            [opcode] => machine.step(opcode)?,
        }
    }
    Err(PickleError::TooLong)
}

struct Machine<'a> {
    rest: &'a [u8],
    items: Vec<Item<'a>>,
    stack: Vec<ObjectId>,
    marks: Vec<usize>,
    memo: FxHashMap<u64, ObjectId>,
}

impl<'a> Machine<'a> {
    /// Opcodes are named as in Python's `pickletools`.
    fn step(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            0x80 /* PROTO */ => drop(self.take(1)?),
            0x95 /* FRAME */ => drop(self.take(8)?),
            b'(' /* MARK */ => self.marks.push(self.stack.len()),
            b'0' /* POP */ => drop(self.pop()?),
            b'1' /* POP_MARK */ => drop(self.pop_marked()?),
            b'2' /* DUP */ => self.stack.push(self.top()?),
            b'N' /* NONE */ => self.stack.push(NONE),
            0x88 /* NEWTRUE */ => self.stack.push(TRUE),
            0x89 /* NEWFALSE */ => self.stack.push(FALSE),
            b')' /* EMPTY_TUPLE */ => self.stack.push(EMPTY_TUPLE),
            b'q' /* BINPUT */ => self.unsigned(1).and_then(|slot| self.remember(slot))?,
            b'r' /* LONG_BINPUT */ => self.unsigned(4).and_then(|slot| self.remember(slot))?,
            0x94 /* MEMOIZE */ => self.remember(self.memo.len() as u64)?,
            b'h' /* BINGET */ => self.recall(1)?,
            b'j' /* LONG_BINGET */ => self.recall(4)?,
            b'a' /* APPEND */ => self.pop_last(1).and_then(|items| self.append(items))?,
            b'e' /* APPENDS */ | 0x90 /* ADDITEMS */ => self.pop_marked().and_then(|items| self.append(items))?,
            b's' /* SETITEM */ => self.pop_last(2).and_then(|entries| self.insert(entries))?,
            b'u' /* SETITEMS */ => self.pop_marked().and_then(|entries| self.insert(entries))?,
            b'b' /* BUILD */ => {
                let state = self.pop()?;
                if let Item::Call(call) = self.top_item()? {
                    call.state = Some(state);
                }
            }
            _ => {
                let item = self.make(opcode)?;
                self.stack.push(self.items.len() as ObjectId);
                self.items.push(item);
            }
        }
        Ok(())
    }

    fn make(&mut self, opcode: u8) -> Result<Item<'a>> {
        Ok(match opcode {
            b'K' /* BININT1 */ => Item::Int(self.unsigned(1)? as i64),
            b'M' /* BININT2 */ => Item::Int(self.unsigned(2)? as i64),
            b'J' /* BININT */ => Item::Int(i32::from_le_bytes(self.array()?).into()),
            0x8a /* LONG1 */ => long(self.counted(1)?),
            0x8b /* LONG4 */ => long(self.counted(4)?),
            b'G' /* BINFLOAT */ => Item::Float(f64::from_be_bytes(self.array()?)),
            // Unicode, bytes and Python 2 strings, by the width of their length.
            0x8c | b'C' | b'U' => Item::Text(self.counted(1)?),
            b'X' | b'B' | b'T' => Item::Text(self.counted(4)?),
            0x8d | 0x8e | 0x96 => Item::Text(self.counted(8)?),
            b't' /* TUPLE */ => Item::Tuple(self.pop_marked()?),
            0x85..=0x87 /* TUPLE1 to TUPLE3 */ => Item::Tuple(self.pop_last(usize::from(opcode - 0x84))?),
            b']' /* EMPTY_LIST */ | 0x8f /* EMPTY_SET */ => Item::List(Vec::new()),
            b'l' /* LIST */ | 0x91 /* FROZENSET */ => Item::List(self.pop_marked()?),
            b'}' /* EMPTY_DICT */ => Item::Dict(Vec::new()),
            b'd' /* DICT */ => Item::Dict(self.pop_marked()?),
            b'c' /* GLOBAL */ => Item::Global(self.line()?, self.line()?),
            0x93 /* STACK_GLOBAL */ => {
                let name = self.pop_text()?;
                Item::Global(self.pop_text()?, name)
            }
            b'R' /* REDUCE */ | 0x81 /* NEWOBJ */ => self.call()?,
            0x92 /* NEWOBJ_EX */ => self.pop().and_then(|_keywords| self.call())?,
            b'o' /* OBJ */ => {
                let callee = *self.pop_marked()?.first().ok_or(EMPTY_STACK)?;
                Item::Call(Box::new(Call { callee, arguments: EMPTY_TUPLE, ..Call::default() }))
            }
            b'Q' /* BINPERSID */ => Item::Persistent(self.pop()?),
            _ => return Err(PickleError::Unsupported(opcode)),
        })
    }

    fn call(&mut self) -> Result<Item<'a>> {
        let (arguments, callee) = (self.pop()?, self.pop()?);
        Ok(Item::Call(Box::new(Call { callee, arguments, ..Call::default() })))
    }

    fn append(&mut self, more: Vec<ObjectId>) -> Result<()> {
        match self.top_item()? {
            Item::List(items) => items.extend(more),
            Item::Call(call) => call.items.extend(more),
            _ => return Err(PickleError::Damaged("it appends to something that is no list")),
        }
        Ok(())
    }

    fn insert(&mut self, more: Vec<ObjectId>) -> Result<()> {
        match self.top_item()? {
            _ if more.len() % 2 == 1 => return Err(PickleError::Damaged("a key has no value")),
            Item::Dict(entries) => entries.extend(more),
            Item::Call(call) => call.entries.extend(more),
            _ => return Err(PickleError::Damaged("it sets a key of something that is no dictionary")),
        }
        Ok(())
    }

    fn remember(&mut self, slot: u64) -> Result<()> {
        self.memo.insert(slot, self.top()?);
        Ok(())
    }

    fn recall(&mut self, width: u64) -> Result<()> {
        let slot = self.unsigned(width)?;
        let id = self.memo.get(&slot).ok_or(PickleError::Damaged("it refers to an object that it never stored"))?;
        self.stack.push(*id);
        Ok(())
    }

    fn top(&self) -> Result<ObjectId> {
        self.stack.last().copied().ok_or(EMPTY_STACK)
    }

    fn top_item(&mut self) -> Result<&mut Item<'a>> {
        let id = self.top()?;
        Ok(&mut self.items[id as usize])
    }

    fn pop(&mut self) -> Result<ObjectId> {
        self.stack.pop().ok_or(EMPTY_STACK)
    }

    fn pop_text(&mut self) -> Result<&'a str> {
        let id = self.pop()?;
        if let Item::Text(bytes) = self.items[id as usize] { name(bytes) } else { Err(EMPTY_STACK) }
    }

    fn pop_last(&mut self, count: usize) -> Result<Vec<ObjectId>> {
        Ok(self.stack.split_off(self.stack.len().checked_sub(count).ok_or(EMPTY_STACK)?))
    }

    fn pop_marked(&mut self) -> Result<Vec<ObjectId>> {
        let mark = self.marks.pop().filter(|&mark| mark <= self.stack.len()).ok_or(EMPTY_STACK)?;
        Ok(self.stack.split_off(mark))
    }

    fn take(&mut self, length: u64) -> Result<&'a [u8]> {
        usize::try_from(length).ok().and_then(|length| self.rest.split_off(..length)).ok_or(PickleError::CutShort)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N as u64)?.try_into().map_err(|_| PickleError::CutShort)
    }

    fn unsigned(&mut self, width: u64) -> Result<u64> {
        Ok(self.take(width)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Bytes that follow their own length.
    fn counted(&mut self, width: u64) -> Result<&'a [u8]> {
        let length = self.unsigned(width)?;
        self.take(length)
    }

    fn line(&mut self) -> Result<&'a str> {
        let length = self.rest.iter().position(|&byte| byte == b'\n').ok_or(PickleError::CutShort)?;
        name(&self.take(length as u64 + 1)?[..length])
    }
}

fn name(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| PickleError::Damaged("a class name is not UTF-8"))
}

/// A little-endian integer in two's complement.
fn long(bytes: &[u8]) -> Item<'static> {
    let sign = if bytes.last().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
    match bytes.len() {
        0..=8 => Item::Int(bytes.iter().rfold(sign, |number, &byte| number << 8 | i64::from(byte))),
        _ => Item::Other,
    }
}
