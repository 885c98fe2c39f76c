//! ONNX's operators and element types, with onnxruntime's additions.

mod category;
mod constraints;
mod dtypes;
mod fused;
mod learned;
mod quantized;
mod requirements;
mod rules;
mod schema;
mod set;
mod signatures;

pub use dtypes::{dtype, dtype_code, dtype_name, dtype_named, element_type};
use opscope_ir::{Operator, Port};
pub use schema::{AttributeSchema, Parameter, Schema};
pub use set::Onnx;
pub(crate) use set::TUNING;

use crate::OperatorSet;

/// The newest opset of the default domain that the table knows.
pub const LATEST_OPSET: i64 = 29;

/// The newest version of the file format that the reader knows.
pub const LATEST_IR_VERSION: i64 = 14;

/// The newest opset that the table knows, for a domain whose operators it has.
pub fn latest_opset(domain: &str) -> Option<i64> {
    match domain {
        "" => Some(LATEST_OPSET),
        "ai.onnx.ml" => Some(5),
        "ai.onnx.preview" | "ai.onnx.preview.training" | "com.microsoft" | "com.microsoft.nchwc" => Some(1),
        _ => None,
    }
}

/// An operator with its ports and category. One that `opset` does not have yet gets those of its first version.
pub fn operator(domain: &str, name: &str, opset: i64) -> Operator {
    let schema = nearest_schema(domain, name, opset);
    let ports = |parameters: &[Parameter]| {
        parameters.iter().map(|parameter| Port { variadic: parameter.variadic, ..Port::new(parameter.name) }).collect()
    };
    Onnx.adopt(Operator {
        opset: Some(opset),
        category: category::of(domain, name),
        inputs: schema.map(|schema| ports(&schema.inputs)).unwrap_or_default(),
        outputs: schema.map(|schema| ports(&schema.outputs)).unwrap_or_default(),
        ..Operator::new(domain, name)
    })
}

/// The name, if this is an operator of the default domain.
pub fn standard(operator: &Operator) -> Option<&str> {
    (operator.set == Onnx.name() && operator.domain.is_empty() && operator.function.is_none()).then_some(&operator.name)
}

/// Whether the default domain has an operator of this name.
pub(crate) fn is_standard(name: &str) -> bool {
    !schema::versions("", name).is_empty()
}

/// The schema in force at the operator's opset. Its `since` is later than that opset if the operator came later.
pub fn schema(operator: &Operator) -> Option<&'static Schema> {
    nearest_schema(&operator.domain, &operator.name, operator.opset.filter(|_| operator.function.is_none())?)
}

/// Every operator in the table, as domain and name.
pub fn known_operators() -> impl Iterator<Item = (&'static str, &'static str)> {
    schema::names()
}

fn nearest_schema(domain: &str, name: &str, opset: i64) -> Option<&'static Schema> {
    let versions = schema::versions(domain, name);
    versions.iter().rfind(|schema| schema.since <= opset).or(versions.first())
}
