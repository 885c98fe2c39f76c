//! PyTorch's operators, as TorchScript and `torch.export` share them.
//!
//! A node's input ports are its schema's arguments, in order. A constant argument leaves its slot empty and is an
//! attribute of the same name.

mod arguments;
mod category;
mod enums;
mod fused;
mod resolve;
mod rules;
mod schema;
mod set;
mod table;

pub use arguments::{element_port, given, port_argument};
pub use category::{category, family_name};
pub use enums::{dtype_code, dtype_from_code, dtype_from_name, spell};
use opscope_ir::{AttributeValue, Operator, Port};
pub use resolve::{Call, DEVICE, resolve};
pub use schema::{Alias, Argument, Base, Literal, Return, Schema, SchemaError, SchemaType, Suffix};
pub(crate) use set::TUNING;
pub use set::Torch;
pub use table::{documentation, names, overloads, schema_of};

use crate::OperatorSet;
pub use crate::shapes::{NONE, NUMBER};

/// An operator such as `aten::add`, keyed as TorchScript spells it, with its ports if the overload is known.
pub fn operator(name: &str, overload: &str) -> Operator {
    let (domain, name) = name.split_once("::").unwrap_or(("", name));
    let mut operator =
        Operator { overload: overload.to_owned(), category: category(domain, name), ..Operator::new(domain, name) };
    if let Some(schema) = schema_of(&operator) {
        let rest = |name| Port { variadic: true, ..Port::new(name) };
        let inputs =
            schema.arguments.iter().map(|argument| Port { hidden: argument.is_out(), ..Port::new(&argument.name) });
        operator.inputs = inputs.chain(schema.variadic_arguments.then(|| rest("inputs"))).collect();
        let outputs = schema.returns.iter().enumerate().map(|(index, result)| match result.name.as_str() {
            "" if schema.returns.len() == 1 => Port::new("output"),
            "" => Port::new(format!("output{index}")),
            name => Port::new(name),
        });
        operator.outputs = outputs.chain(schema.variadic_returns.then(|| rest("outputs"))).collect();
    }
    Torch.adopt(operator)
}

/// The operator's schema, unless its ports show that the call fitted no overload.
fn fitting_schema(operator: &Operator) -> Option<&'static Schema> {
    let first = operator.inputs.first().map(port_argument);
    schema_of(operator).filter(|schema| schema.arguments.first().is_none_or(|argument| first == Some(&argument.name)))
}

/// The value that an argument has when a call leaves it out.
pub fn default_value(operator: &Operator, argument: &str) -> Option<AttributeValue> {
    let argument = schema_of(operator)?.argument(argument)?;
    Some(spell(argument, argument.default.as_ref()?.value()))
}

/// A list of constants in its most compact form. An empty one is a list of integers.
pub fn list_attribute(items: Vec<AttributeValue>) -> AttributeValue {
    if items.iter().all(|item| matches!(item, AttributeValue::Int(_))) {
        AttributeValue::Ints(items.iter().filter_map(AttributeValue::as_int).collect())
    } else if items.iter().all(|item| matches!(item, AttributeValue::Float(_))) {
        AttributeValue::Floats(items.iter().filter_map(AttributeValue::as_float).collect())
    } else {
        AttributeValue::List(items)
    }
}
