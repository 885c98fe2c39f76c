//! FlexBuffers, the schemaless form of custom options.
//!
//! The `flexbuffers` crate panics on offsets that are out of bounds, and options may be any bytes at all.

use crate::flatbuffer::FlatBuffer;

/// Options are flat or nearly so.
const DEEPEST: usize = 16;

pub enum Flex<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A string, a key or a blob.
    Bytes(&'a [u8]),
    List(Vec<Flex<'a>>),
    Map(Vec<(&'a [u8], Flex<'a>)>),
}

mod kind {
    pub const NULL: u8 = 0;
    pub const INT: u8 = 1;
    pub const UINT: u8 = 2;
    pub const FLOAT: u8 = 3;
    pub const KEY: u8 = 4;
    pub const STRING: u8 = 5;
    pub const INDIRECT_INT: u8 = 6;
    pub const INDIRECT_FLOAT: u8 = 8;
    pub const MAP: u8 = 9;
    pub const VECTOR: u8 = 10;
    pub const VECTOR_INT: u8 = 11;
    pub const VECTOR_STRING: u8 = 15;
    pub const VECTOR_INT2: u8 = 16;
    pub const VECTOR_FLOAT4: u8 = 24;
    pub const BLOB: u8 = 25;
    pub const BOOL: u8 = 26;
    pub const VECTOR_BOOL: u8 = 36;
}

/// `None` if the bytes are no FlexBuffer. Its parts can be shared too, so they are charged to the allowance of `file`.
pub fn parse<'a>(file: &FlatBuffer, bytes: &'a [u8]) -> Option<Flex<'a>> {
    let &[.., packed, width] = bytes else { return None };
    let width = usize::from(width);
    Parser { file, bytes }.value(bytes.len().checked_sub(2 + width)?, width, packed, 0)
}

struct Parser<'a, 'f> {
    file: &'f FlatBuffer<'f>,
    bytes: &'a [u8],
}

impl<'a> Parser<'a, '_> {
    /// The value in the slot of `width` bytes at `at`. `packed` has its kind, and the width of what it points to.
    fn value(&self, at: usize, width: usize, packed: u8, depth: usize) -> Option<Flex<'a>> {
        self.file.charge(size_of::<u64>()).ok().filter(|()| depth <= DEEPEST)?;
        let (kind, inner) = (packed >> 2, 1 << (packed & 3));
        let number = self.unsigned(at, width)?;
        let target = || at.checked_sub(number.try_into().ok()?);
        let length = || self.before(target()?, 1, inner);
        let typed = |element: u8, count| self.list(target()?, count, inner, |_| Some(element << 2 | packed & 3), depth);
        Some(match kind {
            kind::NULL => Flex::Null,
            kind::BOOL => Flex::Bool(number != 0),
            kind::INT => Flex::Int((number as i64) << (64 - 8 * width) >> (64 - 8 * width)),
            kind::UINT => Flex::Int(number as i64),
            kind::FLOAT if width == 4 => Flex::Float(f32::from_bits(number as u32).into()),
            kind::FLOAT if width == 8 => Flex::Float(f64::from_bits(number)),
            kind::INDIRECT_INT..=kind::INDIRECT_FLOAT => {
                self.value(target()?, inner, (kind - kind::INDIRECT_INT + kind::INT) << 2, depth)?
            }
            kind::KEY => self.counted(self.bytes.get(target()?..)?.split(|&byte| byte == 0).next()?)?,
            kind::STRING | kind::BLOB => self.counted(self.bytes.get(target()?..)?.get(..length()?)?)?,
            kind::VECTOR => Flex::List(self.mixed(target()?, inner, depth)?),
            kind::MAP => Flex::Map(self.map(target()?, inner, depth)?),
            // The width of these strings' lengths is not recorded. Writers use the least that will do.
            kind::VECTOR_STRING => Flex::List(self.strings(target()?, length()?, inner)?),
            kind::VECTOR_INT..kind::VECTOR_STRING => Flex::List(typed(kind - kind::VECTOR_INT + kind::INT, length()?)?),
            kind::VECTOR_BOOL => Flex::List(typed(kind::BOOL, length()?)?),
            kind::VECTOR_INT2..=kind::VECTOR_FLOAT4 => {
                let rank = kind - kind::VECTOR_INT2;
                Flex::List(typed(rank % 3 + kind::INT, usize::from(rank / 3 + 2))?)
            }
            _ => return None,
        })
    }

    fn unsigned(&self, at: usize, width: usize) -> Option<u64> {
        let bytes = self.bytes.get(at..)?.get(..width).filter(|_| matches!(width, 1 | 2 | 4 | 8))?;
        Some(bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// The number that lies so many slots before `at`.
    fn before(&self, at: usize, slots: usize, width: usize) -> Option<usize> {
        self.unsigned(at.checked_sub(slots * width)?, width)?.try_into().ok()
    }

    fn counted(&self, bytes: &'a [u8]) -> Option<Flex<'a>> {
        self.file.charge(bytes.len()).ok().map(|()| Flex::Bytes(bytes))
    }

    fn list(
        &self,
        at: usize,
        count: usize,
        width: usize,
        packed: impl Fn(usize) -> Option<u8>,
        depth: usize,
    ) -> Option<Vec<Flex<'a>>> {
        (0..count).map(|index| self.value(at + index * width, width, packed(index)?, depth + 1)).collect()
    }

    /// A list whose elements' kinds follow it.
    fn mixed(&self, at: usize, width: usize, depth: usize) -> Option<Vec<Flex<'a>>> {
        let count = self.before(at, 1, width)?;
        let kinds = self.bytes.get(at..)?.get(count.checked_mul(width)?..)?;
        self.list(at, count, width, |index| kinds.get(index).copied(), depth)
    }

    fn map(&self, at: usize, width: usize, depth: usize) -> Option<Vec<(&'a [u8], Flex<'a>)>> {
        let values = self.mixed(at, width, depth)?;
        let keys = at.checked_sub(3 * width)?.checked_sub(self.before(at, 3, width)?)?;
        let keys = self.list(keys, values.len(), self.before(at, 2, width)?, |_| Some(kind::KEY << 2), depth)?;
        let entry = |(key, value)| if let Flex::Bytes(key) = key { Some((key, value)) } else { None };
        keys.into_iter().zip(values).map(entry).collect()
    }

    /// A string ends in a zero, which tells the right width of its length from the wrong ones.
    fn strings(&self, at: usize, count: usize, width: usize) -> Option<Vec<Flex<'a>>> {
        let string = |index: usize| {
            let slot = at + index * width;
            let start = slot.checked_sub(self.unsigned(slot, width)?.try_into().ok()?)?;
            let rest = &self.bytes[start..slot];
            let mut lengths = [4, 2, 1].into_iter().filter_map(|width| self.before(start, 1, width));
            self.file.charge(size_of::<u64>()).ok()?;
            self.counted(&rest[..lengths.find(|&length| rest.get(length) == Some(&0))?])
        };
        (0..count).map(string).collect()
    }
}
