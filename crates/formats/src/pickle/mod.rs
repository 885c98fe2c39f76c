//! Python pickles as inert data.
//!
//! A class or function is only its name, and a call is only a record of what would be called with what. Objects live in
//! one flat table and refer to each other by index, so sharing costs nothing and cycles are harmless. Whoever walks
//! them must bound the walk.

mod archive;
mod arrays;
mod parse;
mod tensors;

pub use archive::TorchArchive;
pub use tensors::{ON_META, Storage, Tensors, View};

use crate::ReadError;

/// An object's place in its pickle, which is its identity.
pub type ObjectId = u32;

pub struct Pickle<'a> {
    items: Vec<Item<'a>>,
    root: ObjectId,
    size: usize,
}

enum Item<'a> {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Text or bytes, which Python 2 did not tell apart.
    Text(&'a [u8]),
    Tuple(Vec<ObjectId>),
    /// A list or a set.
    List(Vec<ObjectId>),
    /// Keys and values alternate.
    Dict(Vec<ObjectId>),
    Global(&'a str, &'a str),
    Call(Box<Call>),
    /// A reference to something stored outside the pickle.
    Persistent(ObjectId),
    /// Something whose value no reader needs, such as a huge integer.
    Other,
}

#[derive(Default)]
struct Call {
    callee: ObjectId,
    arguments: ObjectId,
    state: Option<ObjectId>,
    /// What was added afterwards, if the result is a kind of list.
    items: Vec<ObjectId>,
    /// Likewise for a kind of dictionary.
    entries: Vec<ObjectId>,
}

impl<'a> Pickle<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ReadError> {
        Self::parse_next(&mut { bytes })
    }

    /// Reads one pickle off the front of `bytes`.
    pub fn parse_next(bytes: &mut &'a [u8]) -> Result<Self, ReadError> {
        Ok(parse::parse(bytes)?)
    }

    /// The length in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn root(&self) -> Object<'_> {
        Object { pickle: self, id: self.root }
    }

    /// Every object, reachable or not.
    pub fn objects(&self) -> impl ExactSizeIterator<Item = Object<'_>> {
        (0..self.items.len() as ObjectId).map(|id| Object { pickle: self, id })
    }
}

/// One object of a pickle. An accessor gives nothing when the object is of another kind.
#[derive(Clone, Copy)]
pub struct Object<'p> {
    pickle: &'p Pickle<'p>,
    id: ObjectId,
}

impl<'p> Object<'p> {
    pub fn id(self) -> ObjectId {
        self.id
    }

    fn item(self) -> &'p Item<'p> {
        &self.pickle.items[self.id as usize]
    }

    fn at(self, id: ObjectId) -> Self {
        Self { id, ..self }
    }

    pub fn is_none(self) -> bool {
        matches!(self.item(), Item::None)
    }

    pub fn is_tuple(self) -> bool {
        matches!(self.item(), Item::Tuple(_))
    }

    pub fn is_list(self) -> bool {
        matches!(self.item(), Item::List(_))
    }

    pub fn is_dict(self) -> bool {
        matches!(self.item(), Item::Dict(_))
    }

    pub fn as_bool(self) -> Option<bool> {
        if let Item::Bool(value) = *self.item() { Some(value) } else { None }
    }

    pub fn as_int(self) -> Option<i64> {
        if let Item::Int(value) = *self.item() { Some(value) } else { None }
    }

    pub fn as_float(self) -> Option<f64> {
        if let Item::Float(value) = *self.item() { Some(value) } else { None }
    }

    pub fn as_str(self) -> Option<&'p str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    pub fn as_bytes(self) -> Option<&'p [u8]> {
        if let Item::Text(bytes) = self.item() { Some(bytes) } else { None }
    }

    /// A number, boolean or string as text.
    pub fn scalar_text(self) -> Option<String> {
        match *self.item() {
            Item::Bool(value) => Some(value.to_string()),
            Item::Int(value) => Some(value.to_string()),
            Item::Float(value) => Some(format!("{value:?}")),
            _ => self.as_str().map(str::to_owned),
        }
    }

    /// The module and name of a class or function.
    pub fn as_global(self) -> Option<(&'p str, &'p str)> {
        // The older checkpoint format stores a module's class beside its source code.
        let global = self.persistent("module").and_then(|id| id.item_at(1)).unwrap_or(self);
        if let Item::Global(module, name) = global.item() { Some((module, name)) } else { None }
    }

    /// The tuple by which this refers to an outside object of the given kind.
    pub fn persistent(self, kind: &str) -> Option<Self> {
        let Item::Persistent(id) = *self.item() else { return None };
        Some(self.at(id)).filter(|id| id.item_at(0).and_then(Self::as_str) == Some(kind))
    }

    fn call(self) -> Option<&'p Call> {
        if let Item::Call(call) = self.item() { Some(call) } else { None }
    }

    /// The module and name of the class or function that would make this object.
    pub fn callee(self) -> Option<(&'p str, &'p str)> {
        self.at(self.call()?.callee).as_global()
    }

    /// The tuple that the [`callee`](Self::callee) would be given.
    pub fn arguments(self) -> Option<Self> {
        Some(self.at(self.call()?.arguments))
    }

    /// What `__setstate__` would be given: usually the dictionary of attributes.
    pub fn state(self) -> Option<Self> {
        Some(self.at(self.call()?.state?))
    }

    /// The container itself, without the call by which TorchScript records the type of its items.
    pub fn untagged(self) -> Self {
        let tagged = self.callee().is_some_and(|(module, _)| module == "torch.jit._pickle");
        self.arguments().and_then(|arguments| arguments.item_at(0)).filter(|_| tagged).unwrap_or(self)
    }

    fn item_ids(self) -> &'p [ObjectId] {
        match self.item() {
            Item::Tuple(items) | Item::List(items) => items,
            Item::Call(call) => &call.items,
            _ => &[],
        }
    }

    /// The items of a tuple or of any kind of list.
    pub fn items(self) -> impl ExactSizeIterator<Item = Self> {
        self.item_ids().iter().map(move |&id| self.at(id))
    }

    pub fn item_at(self, index: usize) -> Option<Self> {
        self.item_ids().get(index).map(|&id| self.at(id))
    }

    /// The keys and values of any kind of dictionary, in order.
    pub fn entries(self) -> impl ExactSizeIterator<Item = (Self, Self)> {
        let ids: &[ObjectId] = match self.item() {
            Item::Dict(entries) => entries,
            Item::Call(call) => &call.entries,
            _ => &[],
        };
        ids.as_chunks().0.iter().map(move |&[key, value]| (self.at(key), self.at(value)))
    }

    /// Searches the entries one by one.
    pub fn get(self, key: &str) -> Option<Self> {
        self.entries().find(|(found, _)| found.as_str() == Some(key)).map(|(_, value)| value)
    }
}
