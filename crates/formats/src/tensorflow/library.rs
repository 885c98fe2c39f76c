//! What a graph's nodes can apply: its functions, and TensorFlow's operators. Each is parsed when it is first needed.

use std::{
    cell::{OnceCell, RefCell},
    rc::Rc,
};

use opscope_ops::tensorflow::Schema;
use rustc_hash::FxHashMap;

use super::{
    flow::{Flow, NodeDef},
    message::Message,
    numbers::{argument, attribute, function, graph, library, named_function, operator},
};
use crate::ReadError;

pub struct Library<'a> {
    functions: FxHashMap<&'a str, (Message<'a>, OnceCell<Rc<Flow<'a>>>)>,
    schemas: RefCell<FxHashMap<&'a str, Rc<Schema>>>,
}

/// A function, with values for the placeholders among its nodes' attributes.
pub struct Callee<'a> {
    pub name: &'a str,
    pub attributes: Vec<(&'a str, Message<'a>)>,
}

impl<'a> Callee<'a> {
    pub fn named(stored: Message<'a>) -> Self {
        Self { name: stored.text(named_function::NAME), attributes: stored.map(named_function::ATTRIBUTES) }
    }

    pub fn in_attribute(node: &NodeDef<'a>, name: &str) -> Self {
        Self::named(node.attribute(name).unwrap_or_default().get(attribute::FUNCTION))
    }
}

impl<'a> Library<'a> {
    pub fn new(stored: Message<'a>) -> Result<Self, ReadError> {
        let functions = stored.get(graph::LIBRARY).checked("its library of functions")?.all(library::FUNCTIONS);
        let named = |it: Message<'a>| (it.get(function::SIGNATURE).text(operator::NAME), (it, OnceCell::new()));
        Ok(Self { functions: functions.map(named).collect(), schemas: RefCell::default() })
    }

    pub fn stored(&self, name: &str) -> Option<Message<'a>> {
        Some(self.functions.get(name)?.0)
    }

    pub fn function(&self, name: &str) -> Result<Option<Rc<Flow<'a>>>, ReadError> {
        let Some((stored, parsed)) = self.functions.get(name) else { return Ok(None) };
        if parsed.get().is_none() {
            _ = parsed.set(Rc::new(Flow::of_function(*stored, self)?));
        }
        Ok(parsed.get().cloned())
    }

    /// The function that a node runs once, if that is all that it does.
    pub fn callee(&self, node: &NodeDef<'a>) -> Option<Callee<'a>> {
        match node.op {
            "PartitionedCall" | "StatefulPartitionedCall" | "TPUPartitionedCall" | "BatchFunction" => {
                Some(Callee::in_attribute(node, "f"))
            }
            name => self.functions.contains_key(name).then(|| Callee { name, attributes: node.attributes.clone() }),
        }
    }

    pub fn result_position(&self, function: &str, result: &str) -> Option<usize> {
        let mut results = self.stored(function)?.get(function::SIGNATURE).all(operator::OUTPUTS);
        results.position(|own| own.text(argument::NAME) == result)
    }

    /// That of an unknown operator is empty.
    pub fn schema(&self, op: &'a str) -> Rc<Schema> {
        self.schemas.borrow_mut().entry(op).or_insert_with(|| Schema::of(op).unwrap_or_default().into()).clone()
    }
}
