//! OpenVINO's operators. Their versions differ in their inputs or attributes, by which the rules tell them apart.

mod ports;
mod rules;

use opscope_ir::{AttributeValue, Category, DType, Kind, Node, Operator, TensorType, Type};

use crate::{
    AttributeRole, Definition, OperatorSet, onnx,
    settings::{Attention, Fused},
    shapes::{Element, Site},
};

const DOMAIN: &str = "openvino";

pub struct OpenVino;

/// `set` is a layer's `version`: `opset8`, or the name of an extension.
pub fn operator(name: &str, set: &str) -> Operator {
    if !(set.starts_with("opset") || matches!(set, "" | "experimental")) {
        return OpenVino.adopt(Operator::new(&format!("{DOMAIN}.{set}"), name));
    }
    let [inputs, outputs] = ports::of(name);
    let operator = OpenVino.adopt(Operator { key: name.to_owned(), inputs, outputs, ..Operator::new(DOMAIN, name) });
    let category = match name {
        "ReadValue" | "Assign" => Category::Data,
        _ if name.starts_with("Scatter") || name.starts_with("Gather") || name.contains("Space") => Category::Transform,
        _ if name.contains("ROI") => Category::Pool,
        _ => operator.kind.category(),
    };
    Operator { category, ..operator }
}

/// A type as an attribute has it, such as `f16`, or as a port does, such as `FP16`.
pub fn dtype(spelling: &str) -> Option<DType> {
    let name = spelling.trim().to_ascii_lowercase().replace("fp", "f");
    if name == "nf4" { Some(DType::Uint4) } else { DType::from_spelling(&name) }
}

fn default(attribute: &str) -> Option<AttributeValue> {
    Some(match attribute {
        "auto_broadcast" => AttributeValue::text("numpy"),
        "rounding_type" => AttributeValue::text("floor"),
        "approximation_mode" => AttributeValue::text("ERF"),
        "direction" => AttributeValue::text("forward"),
        "pad_mode" => AttributeValue::text("constant"),
        "normalize_variance" => AttributeValue::Bool(true),
        "batch_dims" | "clip" => AttributeValue::Int(0),
        _ => return None,
    })
}

impl OperatorSet for OpenVino {
    fn name(&self) -> &'static str {
        "openvino"
    }

    fn claims(&self, operator: &Operator) -> bool {
        operator.domain.split('.').next() == Some(DOMAIN)
    }

    fn define(&self, operator: &Operator) -> Option<Definition> {
        self.is_main_domain(&operator.domain).then(|| rules::define(&operator.name))?
    }

    fn documentation(&self, operator: &Operator) -> Option<String> {
        let page = "https://docs.openvino.ai/2025/documentation/openvino-ir-format/operation-sets/operation-specs.html";
        (operator.kind != Kind::Unknown).then(|| page.to_owned())
    }

    fn is_main_domain(&self, domain: &str) -> bool {
        domain == DOMAIN
    }

    fn default_value(&self, _: &Operator, attribute: &str) -> Option<AttributeValue> {
        default(attribute)
    }

    fn attribute_role(&self, operator: &Operator, attribute: &str) -> AttributeRole {
        let slides = matches!(operator.kind, Kind::Convolution | Kind::Pool(_));
        match attribute {
            "strides" | "dilations" | "pads_begin" | "pads_end" | "kernel" | "auto_pad" if slides => {
                AttributeRole::Window
            }
            "destination_type" | "output_type" => AttributeRole::ElementType,
            "axis" if slides => AttributeRole::Tuning,
            "mode" if operator.kind == Kind::Broadcast => AttributeRole::Tuning,
            "pads_begin"
            | "pads_end"
            | "index_element_type"
            | "eps"
            | "eps_mode"
            | "epsilon"
            | "special_zero"
            | "m_pythondiv"
            | "exclude-pad"
            | "antialias"
            | "cube_coeff"
            | "nearest_mode"
            | "shape_calculation_mode"
            | "coordinate_transformation_mode"
            | "activations"
            | "variable_type"
            | "variable_shape"
            | "carried"
            | "slices"
            | "results"
            | "joins"
            | "condition" => AttributeRole::Tuning,
            _ if attribute.ends_with("_mask") || attribute.starts_with("activations_") => AttributeRole::Tuning,
            _ => AttributeRole::Setting,
        }
    }

    fn element_type(&self, value: &AttributeValue) -> Option<DType> {
        dtype(value.as_str()?)
    }

    fn fused(&self, site: &Site) -> Option<Fused> {
        let length = |slot, from_end: usize| site.shape(slot).ok()?.iter().nth_back(from_end - 1)?.fixed();
        let heads = |slot| length(slot, 3).filter(|_| site.shape(slot).is_ok_and(|shape| shape.len() == 4));
        // A causal one ignores its mask, and a scalar stands for none.
        let is_masked = !site.flag("causal") && site.has(3) && !site.shape(3).is_ok_and(<[_]>::is_empty);
        match site.operator().kind {
            Kind::Attention => Some(Fused::Attention(Attention {
                heads: heads(0),
                kv_heads: heads(1),
                head_size: length(0, 1),
                is_causal: (!is_masked).then(|| site.flag("causal")),
                mask: is_masked.then_some(3),
                ..Attention::default()
            })),
            _ => Some(Fused::GroupNormalization { groups: site.int("num_groups")? }),
        }
    }

    /// Names from ONNX start with a slash, and the converter adds steps after the operator's: `/stem/Conv/WithoutBiases`.
    /// The reader has found the modules in other names with slashes.
    fn source_name<'a>(&self, name: &'a str) -> &'a str {
        if !name.contains('/') {
            return name.strip_prefix("self.").unwrap_or(name);
        }
        let is_operator = |step: &str| {
            let stem = step.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok());
            onnx::is_standard(stem.map_or(step, |(stem, _)| stem))
        };
        let mut starts = name.match_indices('/').map(|(at, _)| &name[..at]).chain([name]);
        starts.find(|start| start.starts_with('/') && start.rsplit('/').next().is_some_and(is_operator)).unwrap_or("")
    }

    /// Every port's element type is stored.
    fn declare_outputs(&self, site: &mut Site, elements: &[Element]) {
        site.declare_tensors(elements);
        for slot in 0..site.output_count() {
            let dtype = site.stored_dtype(slot).or(site.output_dtype(slot));
            site.set(slot, Type::Tensor(TensorType { dtype, shape: None }));
        }
    }

    fn may_have_effects(&self, operator: &Operator, node: &Node) -> bool {
        node.outputs.is_empty() || operator.name == "Assign" || operator.kind == Kind::Unknown
    }
}
