//! The operators of tensor expressions.

mod rules;

use opscope_ir::{AttributeValue, Category, Kind, Literal, Model, NodeId, Operator};

use crate::{Definition, OperatorSet};

pub const DOMAIN: &str = "expr";

pub struct Expressions;

impl OperatorSet for Expressions {
    fn name(&self) -> &'static str {
        DOMAIN
    }

    fn claims(&self, operator: &Operator) -> bool {
        operator.domain == DOMAIN
    }

    fn define(&self, operator: &Operator) -> Option<Definition> {
        rules::define(&operator.name)
    }
}

pub fn operator(name: &str) -> Operator {
    let category = match name {
        "Einsum" | "MatMul" => Category::Layer,
        "Scalar" | "Constant" | "Identity" | "Ones" | "OnesLike" | "ZerosLike" => Category::Constant,
        "Norm" | "Sum" => Category::Reduction,
        "Clone" | "Transpose" => Category::Transform,
        _ => Category::Math,
    };
    Expressions.adopt(Operator { key: name.to_owned(), category, ..Operator::new(DOMAIN, name) })
}

/// AutoHOOT's labels, with the constants that it leaves out.
pub fn label(model: &Model, node: NodeId) -> String {
    let (operator, attributes) = (model.op(node), &model[node].attributes);
    if let Some(equation) = model[node].attribute("equation").filter(|_| operator.kind == Kind::Einsum) {
        return format!("Einsum(\"{}\")", Literal(equation));
    }
    if operator.domain != DOMAIN {
        return operator.name.clone();
    }
    let arguments = attributes.iter().filter_map(|attribute| match (&*attribute.name, &attribute.value) {
        ("copy", _) | ("order", AttributeValue::Int(2)) => None,
        ("value" | "size" | "shape" | "constant" | "exponent", value) => Some(Literal(value).to_string()),
        (name, value) => Some(format!("{name}={}", Literal(value))),
    });
    let arguments = arguments.collect::<Vec<_>>().join(", ");
    let name = match operator.name.as_str() {
        "Scalar" | "Constant" => return arguments,
        "Identity" => "T.identity",
        "Ones" => "T.ones",
        "MatMul" => "Matmul",
        "OnesLike" => "Oneslike",
        "ZerosLike" => "Zeroslike",
        name => name,
    };
    if arguments.is_empty() { name.to_owned() } else { format!("{name}({arguments})") }
}
