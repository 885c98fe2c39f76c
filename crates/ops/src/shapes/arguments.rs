//! The arguments of a node in a set where one may be an input, an attribute, or a list of both.

use std::{borrow::Cow, cell::OnceCell};

use opscope_ir::{AttributeValue, SecondaryMap, ValueId};

use super::{Fact, Site};

/// What a node was given for one argument.
#[derive(Clone, Debug)]
pub enum Given<'m> {
    Value(ValueId),
    /// Written in the file, or else the default.
    Constant(Cow<'m, AttributeValue>),
    /// A list with a slot for each element.
    List(Vec<Given<'m>>),
}

impl Given<'_> {
    fn fact(&self, facts: &SecondaryMap<ValueId, Fact>) -> Fact {
        match self {
            Self::Value(value) => facts[*value].clone(),
            Self::Constant(value) => Fact::literal(value),
            Self::List(items) => Fact::list(items.iter().map(|item| item.fact(facts)).collect()),
        }
    }
}

pub struct Arguments<'m> {
    list: Vec<Argument<'m>>,
    /// So many have a position. The rest have only their names.
    pub(super) positional: usize,
}

struct Argument<'m> {
    name: &'m str,
    given: Option<Given<'m>>,
    /// Most arguments are never looked at.
    fact: OnceCell<Fact>,
}

impl<'m> Arguments<'m> {
    pub fn new(all: impl Iterator<Item = (&'m str, Option<Given<'m>>)>, positional: usize) -> Self {
        Self { list: all.map(|(name, given)| Argument { name, given, fact: OnceCell::new() }).collect(), positional }
    }

    pub(super) fn given(&self, position: usize) -> Option<&Given<'m>> {
        self.list.get(position)?.given.as_ref()
    }

    pub(super) fn fact<'a>(&'a self, position: usize, facts: &'a SecondaryMap<ValueId, Fact>) -> Option<&'a Fact> {
        Some(match self.given(position)? {
            Given::Value(value) => &facts[*value],
            given => self.list[position].fact.get_or_init(|| given.fact(facts)),
        })
    }
}

/// An input's position or name.
pub trait Key: Copy {
    fn position(self, site: &Site) -> Option<usize>;
}

impl Key for usize {
    fn position(self, site: &Site) -> Option<usize> {
        site.arguments.is_none_or(|arguments| self < arguments.positional).then_some(self)
    }
}

impl Key for &str {
    fn position(self, site: &Site) -> Option<usize> {
        match site.arguments {
            Some(arguments) => arguments.list.iter().position(|argument| argument.name == self),
            None => site.operator().inputs.iter().position(|port| port.name == self),
        }
    }
}
