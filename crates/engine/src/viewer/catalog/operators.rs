//! What is known of each distinct operator.

use opscope_ir::{self as ir, Literal, Port};
use opscope_ops::set_of;
use opscope_render::{Colours, tint_colours};
use opscope_view::Tint;
use serde::Serialize;

use super::Properties;

#[derive(Serialize)]
pub struct Operator<'a> {
    name: &'a str,
    key: &'a str,
    opset: Option<i64>,
    category: &'static str,
    colours: Colours,
    /// Each port's name, and whether it takes all further slots.
    inputs: Vec<(&'a str, bool)>,
    outputs: Vec<(&'a str, bool)>,
    defaults: Properties,
    documentation: Option<String>,
}

impl<'a> Operator<'a> {
    pub fn new(operator: &'a ir::Operator) -> Self {
        let ports = |ports: &'a [Port]| ports.iter().map(|port| (port.name.as_str(), port.variadic)).collect();
        Self {
            name: &operator.name,
            key: &operator.key,
            opset: operator.opset,
            category: operator.category.name(),
            colours: tint_colours(Tint::Category(operator.category)),
            inputs: ports(&operator.inputs),
            outputs: ports(&operator.outputs),
            defaults: defaults(operator),
            documentation: set_of(operator).documentation(operator),
        }
    }
}

fn defaults(operator: &ir::Operator) -> Properties {
    set_of(operator).defaults(operator).into_iter().map(|(name, value)| (name, Literal(&value).to_string())).collect()
}
