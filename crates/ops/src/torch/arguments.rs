//! A node's arguments by name, whichever format stored them.
//!
//! TorchScript builds a list of values with a `prim::ListConstruct` node. `torch.export` has no such node, so there
//! each element has a port of its own, `size[0]`, `size[1]`…, and constants among them are in the attribute `size`.

use std::borrow::Cow;

use opscope_ir::{AttributeValue, Model, Node, Port};

use super::{default_value, fitting_schema};
use crate::shapes::{Arguments, Given};

/// The port for one element of a list argument.
pub fn element_port(argument: &str, index: usize) -> Port {
    Port::new(format!("{argument}[{index}]"))
}

/// The argument that a port belongs to.
pub fn port_argument(port: &Port) -> &str {
    port.name.split('[').next().unwrap_or_default()
}

/// The schema's arguments, or else the ports, by position. Any other ports and attributes follow by name.
pub(super) fn arguments<'m>(model: &'m Model, node: &'m Node) -> Arguments<'m> {
    let operator = &model[node.op];
    let mut names: Vec<&str> = match fitting_schema(operator) {
        Some(schema) => schema.arguments.iter().map(|argument| &*argument.name).collect(),
        None => operator.inputs.iter().map(|port| &*port.name).collect(),
    };
    let positional = names.len();
    let others = operator.inputs.iter().map(port_argument).chain(node.attributes.iter().map(|it| &*it.name));
    for name in others {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    Arguments::new(names.into_iter().map(|name| (name, given(model, node, name))), positional)
}

/// The argument called `name`; nothing if the operator has none, or if it was left out and has no default.
pub fn given<'a>(model: &'a Model, node: &'a Node, name: &str) -> Option<Given<'a>> {
    let operator = &model[node.op];
    let attribute = node.attribute(name);
    let mut slots = operator.inputs.iter().enumerate().filter(|(_, port)| port_argument(port) == name).peekable();
    match slots.peek() {
        Some((_, port)) if port.name != name => {
            let element = |(index, (slot, _))| match (node.input(slot), attribute) {
                (Some(value), _) => Some(Given::Value(value)),
                (None, Some(AttributeValue::List(items))) => items.get(index).map(Cow::Borrowed).map(Given::Constant),
                (None, _) => None,
            };
            slots.enumerate().map(element).collect::<Option<_>>().map(Given::List)
        }
        first => first.and_then(|&(slot, _)| node.input(slot)).map(Given::Value).or_else(|| {
            attribute.map(Cow::Borrowed).or_else(|| default_value(operator, name).map(Cow::Owned)).map(Given::Constant)
        }),
    }
}
