//! Facts about ONNX's operators and element types.

mod category;
mod constraints;
mod dtypes;
mod quantized;
mod schema;

pub use constraints::{Constraint, input_constraints};
pub use dtypes::{dtype, dtype_code, dtype_name, dtype_named};
use opscope_ir::{Attribute, AttributeValue, Operator, Port};
pub use quantized::{FloatForm, annotate_quantization, float_form, implied_quantization};
pub use schema::{AttributeSchema, Parameter, Schema};

/// The newest opset of the default domain that the table knows.
pub const LATEST_OPSET: i64 = 29;

/// An operator with its ports and category. One that `opset` does not have yet gets those of its first version.
pub fn operator(domain: &str, name: &str, opset: i64) -> Operator {
    let schema = nearest_schema(domain, name, opset);
    let ports = |parameters: &[Parameter]| {
        parameters.iter().map(|parameter| Port { variadic: parameter.variadic, ..Port::new(parameter.name) }).collect()
    };
    Operator {
        opset: Some(opset),
        category: category::of(domain, name),
        inputs: schema.map(|schema| ports(&schema.inputs)).unwrap_or_default(),
        outputs: schema.map(|schema| ports(&schema.outputs)).unwrap_or_default(),
        ..Operator::new(domain, name)
    }
}

/// The schema in force at the operator's opset. Its `since` is later than that opset if the operator came later.
pub fn schema(operator: &Operator) -> Option<&'static Schema> {
    nearest_schema(&operator.domain, &operator.name, operator.opset.filter(|_| operator.function.is_none())?)
}

/// The value that an attribute has when a node leaves it out.
pub fn default_attribute(operator: &Operator, name: &str) -> Option<&'static AttributeValue> {
    schema(operator)?.attribute(name)?.default.as_ref()
}

/// Whether leaving the attribute out would change nothing.
pub fn is_default(operator: &Operator, attribute: &Attribute) -> bool {
    let Some(spec) = schema(operator).and_then(|schema| schema.attribute(&attribute.name)) else { return false };
    match (&spec.default, &attribute.value) {
        (Some(default), value) => same(default, value),
        // These defaults depend on the rank, so the schemas state them only in words.
        (None, AttributeValue::Ints(values)) if !spec.required => match spec.name {
            "dilations" | "strides" => values.iter().all(|&value| value == 1),
            "pads" | "output_padding" => values.iter().all(|&value| value == 0),
            _ => false,
        },
        (None, _) => false,
    }
}

/// The address of the operator's reference page.
pub fn documentation(operator: &Operator) -> Option<String> {
    let Operator { domain, name, .. } = operator;
    schema(operator)?;
    match domain.as_str() {
        "" if category::is_nonstandard(name) => None,
        "com.microsoft" => Some(format!(
            "https://github.com/microsoft/onnxruntime/blob/main/docs/ContribOperators.md#com.microsoft.{name}"
        )),
        "com.microsoft.nchwc" => None,
        _ => Some(format!("https://onnx.ai/onnx/operators/onnx_{}_{name}.html", domain.replace('.', ""))),
    }
}

/// Every operator in the table, as domain and name.
pub fn known_operators() -> impl Iterator<Item = (&'static str, &'static str)> {
    schema::names()
}

fn nearest_schema(domain: &str, name: &str, opset: i64) -> Option<&'static Schema> {
    let versions = schema::versions(domain, name);
    versions.iter().rfind(|schema| schema.since <= opset).or(versions.first())
}

fn same(a: &AttributeValue, b: &AttributeValue) -> bool {
    use AttributeValue::{Float, Int, Ints, List, Text};
    match (a, b) {
        (Int(a), Int(b)) => a == b,
        (Float(a), Float(b)) => *a as f32 == *b as f32,
        (Text(a), Text(b)) => a == b,
        (Ints(a), Ints(b)) => a == b,
        (List(a), List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        _ => false,
    }
}
