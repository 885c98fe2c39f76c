//! ONNX as an operator set.

use std::collections::BTreeMap;

use opscope_ir::{
    Activation, Attribute, AttributeValue, DType, Kind, Model, Node, NodeId, Operator, Quantization, Uses, ValueId,
};

use super::{category, constraints, element_type, quantized, requirements, rules, schema, signatures};
use crate::{
    AttributeRole, Constraint, Definition, Fault, FloatForm, OperatorSet,
    settings::Fused,
    shapes::{Inferred, Site},
};

pub const TUNING: &[&str] = &[
    "allowzero",
    "coordinate_transformation_mode",
    "count_include_pad",
    "cubic_coeff_a",
    "epsilon",
    "layout",
    "momentum",
    "nearest_mode",
    "stash_type",
];

pub struct Onnx;

impl OperatorSet for Onnx {
    fn name(&self) -> &'static str {
        "onnx"
    }

    fn claims(&self, operator: &Operator) -> bool {
        operator.opset.is_some()
    }

    fn define(&self, operator: &Operator) -> Option<Definition> {
        rules::define(operator)
    }

    fn fused(&self, site: &Site) -> Option<Fused> {
        super::fused::read(site)
    }

    fn documentation(&self, operator: &Operator) -> Option<String> {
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

    fn default_value(&self, operator: &Operator, attribute: &str) -> Option<AttributeValue> {
        schema(operator)?.attribute(attribute)?.default.clone()
    }

    fn defaults(&self, operator: &Operator) -> Vec<(String, AttributeValue)> {
        let attributes = schema(operator).into_iter().flat_map(|schema| &schema.attributes);
        attributes.filter_map(|attribute| Some((attribute.name.to_owned(), attribute.default.clone()?))).collect()
    }

    fn is_default(&self, operator: &Operator, attribute: &Attribute) -> bool {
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

    fn attribute_role(&self, operator: &Operator, attribute: &str) -> AttributeRole {
        match attribute {
            "auto_pad" | "dilations" | "group" | "kernel_shape" | "output_padding" | "pads" | "strides"
                if matches!(operator.kind, Kind::Convolution | Kind::Pool(_)) =>
            {
                AttributeRole::Window
            }
            "dtype" | "output_dtype" | "to" => AttributeRole::ElementType,
            "activation" => AttributeRole::Activation,
            _ if TUNING.contains(&attribute) => AttributeRole::Tuning,
            _ => AttributeRole::Setting,
        }
    }

    fn element_type(&self, value: &AttributeValue) -> Option<DType> {
        element_type(value)
    }

    fn fused_activation(&self, operator: &Operator, node: &Node) -> Option<Activation> {
        rules::activation(node.attribute("activation").filter(|_| operator.kind.multiplies())?.as_str()?)
    }

    fn learned_attributes(&self, operator: &Operator) -> &'static [&'static str] {
        super::learned::learned_attributes(operator)
    }

    fn implied_quantization(&self, model: &Model) -> BTreeMap<ValueId, Quantization> {
        quantized::implied_quantization(model)
    }

    fn float_form<'m>(&self, model: &'m Model, uses: &Uses, node: NodeId) -> Option<FloatForm<'m>> {
        quantized::float_form(model, uses, node)
    }

    fn operator_fault(&self, operator: &Operator) -> Option<Fault> {
        signatures::operator_fault(operator)
    }

    fn node_faults(&self, operator: &Operator, node: &Node) -> Vec<Fault> {
        signatures::node_faults(operator, node)
    }

    fn check_requirements(&self, site: &Site) -> Inferred {
        requirements::check(site)
    }

    fn input_constraints(&self, operator: &Operator) -> Vec<Option<Constraint>> {
        let is_known = signatures::is_settled(operator) && schema(operator).is_some();
        if is_known { constraints::input_constraints(operator) } else { Vec::new() }
    }

    fn enforces_stored_types(&self) -> bool {
        true
    }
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
