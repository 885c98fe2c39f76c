//! PyTorch as an operator set.

use opscope_ir::{Activation, AttributeValue, Category, DType, GraphId, Kind, Model, Node, Operator, TensorType, Type};

use super::{
    arguments, default_value, documentation, dtype_from_code, dtype_from_name, fitting_schema, rules, schema_of,
};
use crate::{
    AttributeRole, Definition, OperatorSet,
    settings::Fused,
    shapes::{Arguments, Element, Site},
};

pub const TUNING: &[&str] = &[
    "allow_tf32",
    "benchmark",
    "count_include_pad",
    "cudnn_enable",
    "cudnn_enabled",
    "deterministic",
    "device",
    "eps",
    "layout",
    "momentum",
    "pin_memory",
];

/// The namespaces of operators that need have no schema.
const DOMAINS: &[&str] = &["_operator", "aten", "higher_order", "math", "prim", "prims", "torch", "transformers"];

pub struct Torch;

impl OperatorSet for Torch {
    fn name(&self) -> &'static str {
        "torch"
    }

    fn claims(&self, operator: &Operator) -> bool {
        DOMAINS.contains(&&*operator.domain) || schema_of(operator).is_some()
    }

    fn define(&self, operator: &Operator) -> Option<Definition> {
        rules::define(operator)
    }

    fn fused(&self, site: &Site) -> Option<Fused> {
        super::fused::read(site)
    }

    fn documentation(&self, operator: &Operator) -> Option<String> {
        documentation(operator)
    }

    fn is_main_domain(&self, domain: &str) -> bool {
        matches!(domain, "" | "aten" | "prim")
    }

    fn default_value(&self, operator: &Operator, attribute: &str) -> Option<AttributeValue> {
        default_value(operator, attribute)
    }

    fn defaults(&self, operator: &Operator) -> Vec<(String, AttributeValue)> {
        operator
            .inputs
            .iter()
            .filter_map(|port| Some((port.name.clone(), default_value(operator, &port.name)?)))
            .collect()
    }

    fn attribute_role(&self, operator: &Operator, attribute: &str) -> AttributeRole {
        let is_quantized = operator.is_quantized || operator.category == Category::Quantization;
        match attribute {
            "dilation" | "groups" | "kernel_size" | "output_padding" | "padding" | "stride"
                if matches!(operator.kind, Kind::Convolution | Kind::Pool(_)) =>
            {
                AttributeRole::Window
            }
            _ if is_quantized && (attribute.ends_with("scale") || attribute.ends_with("zero_point")) => {
                AttributeRole::Calibration
            }
            _ if TUNING.contains(&attribute) => AttributeRole::Tuning,
            _ => AttributeRole::Setting,
        }
    }

    fn fused_activation(&self, operator: &Operator, _: &Node) -> Option<Activation> {
        (operator.is_quantized && operator.name.contains("_relu")).then_some(Activation::Relu)
    }

    fn only_branch(&self, node: &Node) -> Option<GraphId> {
        let AttributeValue::Bool(holds) = *node.attribute("condition")? else { return None };
        node.attribute(if holds { "then_branch" } else { "else_branch" })?.graphs().next()
    }

    fn arguments<'m>(&self, model: &'m Model, node: &'m Node) -> Option<Arguments<'m>> {
        Some(arguments::arguments(model, node))
    }

    /// Outputs have the schema's types. In `torch.export`, each member of a returned list is an output of its own.
    fn declare_outputs(&self, site: &mut Site, elements: &[Element]) {
        let schema = fitting_schema(site.operator());
        let returns = schema.map_or(&[][..], |schema| &schema.returns);
        let spreads = site.operator().outputs.first().is_some_and(|port| port.variadic);
        for slot in 0..site.output_count() {
            // A stored element type also covers autocast and a changed default type.
            let dtype = site.stored_dtype(slot).or_else(|| result_dtype(site, elements.get(slot).or(elements.last())?));
            let tensor = Type::Tensor(TensorType { dtype, shape: None });
            let ty = match returns.get(if spreads { 0 } else { slot }).map(|result| result.ty.to_type()) {
                Some(Type::Sequence(member)) if member.as_tensor().is_some() && !spreads => {
                    Type::Sequence(tensor.into())
                }
                Some(_) if spreads && schema.is_some_and(|schema| schema.returns_tensors()) => tensor,
                Some(Type::Tensor(_)) => tensor,
                None if schema.is_none() && !elements.is_empty() => tensor,
                other => other.unwrap_or_default(),
            };
            site.set(slot, ty);
        }
    }

    /// Operators may write in place, raise or print, and compilers leave unused sizes and constants behind as a matter
    /// of course.
    fn may_have_effects(&self, operator: &Operator, node: &Node) -> bool {
        use Category::{Activation, Attention, Layer, Normalization, Pool};
        let only_computes = matches!(operator.category, Layer | Attention | Activation | Normalization | Pool);
        let writes = operator.name.ends_with('_') || operator.overload == "out";
        !only_computes || writes || node.present_outputs().next().is_none()
    }
}

/// An argument `dtype` overrides what the inputs imply.
fn result_dtype(site: &Site, element: &Element) -> Option<DType> {
    match ["dtype", "out_dtype"].into_iter().rfind(|&name| site.has(name)) {
        Some(name) if !matches!(element, Element::Index) => match site.literal(name) {
            Some(AttributeValue::Symbol(word)) => dtype_from_name(word),
            _ => dtype_from_code(site.fixed(name).ok()?),
        },
        _ => element.dtype(site),
    }
}
