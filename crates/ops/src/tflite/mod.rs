//! TFLite's operators: the built-in ones, and the custom ones that come with its runtimes.

mod category;
mod ports;
mod requirements;
mod rules;
mod schema;

use opscope_ir::{Activation, Attribute, AttributeValue, Category, Kind, Literal, Node, Operator, TensorType, Type};
// TensorFlow has these rules too.
pub(crate) use rules::{
    SLICE_MASKS, batch_axes, builtin as builtin_definition, custom as custom_definition, divided, masked_slice,
    row_shape,
};
pub use schema::{Builtin, OptionField, Stored, builtins, options, tensor_type};

use crate::{
    AttributeRole, Definition, Fault, OperatorSet, guess_category,
    shapes::{Element, Inferred, Site},
};

/// The name of TFLite's dialect in MLIR.
const BUILTIN_DOMAIN: &str = "tfl";
const CUSTOM_DOMAIN: &str = "tfl.custom";

const FUSED_ACTIVATION: &str = "fused_activation_function";

pub struct TfLite;

pub fn builtin(name: &str) -> Operator {
    operator(BUILTIN_DOMAIN, name)
}

/// An operator that a program registers by name, or a part of the graph that was compiled for a delegate.
pub fn custom(name: &str) -> Operator {
    operator(CUSTOM_DOMAIN, name)
}

fn operator(domain: &str, name: &str) -> Operator {
    let (inputs, outputs) = ports::of(name);
    let operator = TfLite.adopt(Operator { key: name.to_owned(), inputs, outputs, ..Operator::new(domain, name) });
    let category = match (category::of(name, operator.kind), domain) {
        (Category::Other, CUSTOM_DOMAIN) if let Some(own) = name.strip_prefix("Flex") => guess_category(own),
        (Category::Other, CUSTOM_DOMAIN) => Category::Custom,
        (category, _) => category,
    };
    Operator { category, ..operator }
}

/// The ports of the kernel that a node's options choose, where an operator has two.
pub fn with_kernel(operator: &Operator, attributes: &[Attribute]) -> Option<Operator> {
    let is_basic =
        |attribute: &Attribute| &*attribute.name == "kernel_type" && attribute.value.as_str() == Some("BASIC");
    (operator.name == "LSTM" && attributes.iter().any(is_basic)).then(|| {
        let (inputs, outputs) = ports::of(ports::BASIC_LSTM);
        Operator { inputs, outputs, ..operator.clone() }
    })
}

fn option_fields(operator: &Operator) -> &'static [OptionField] {
    let builtin = schema::builtin_named(&operator.name).filter(|_| operator.domain == BUILTIN_DOMAIN);
    builtin.map_or(&[], |builtin| builtin.options)
}

impl OperatorSet for TfLite {
    fn name(&self) -> &'static str {
        "tflite"
    }

    fn claims(&self, operator: &Operator) -> bool {
        self.is_main_domain(&operator.domain)
    }

    fn define(&self, operator: &Operator) -> Option<Definition> {
        if operator.domain == BUILTIN_DOMAIN { rules::builtin(&operator.name) } else { rules::custom(&operator.name) }
    }

    fn documentation(&self, operator: &Operator) -> Option<String> {
        let name = schema::builtin_named(&operator.name).filter(|_| operator.domain == BUILTIN_DOMAIN)?.name;
        Some(match name.strip_prefix("STABLEHLO_") {
            Some(own) => format!("https://openxla.org/stablehlo/spec#{}", own.to_lowercase()),
            None => "https://www.tensorflow.org/mlir/tfl_ops".to_owned(),
        })
    }

    fn is_main_domain(&self, domain: &str) -> bool {
        matches!(domain, BUILTIN_DOMAIN | CUSTOM_DOMAIN)
    }

    fn default_value(&self, operator: &Operator, attribute: &str) -> Option<AttributeValue> {
        option_fields(operator).iter().find(|field| &*field.name == attribute && !field.is_body)?.default()
    }

    fn defaults(&self, operator: &Operator) -> Vec<(String, AttributeValue)> {
        let fields = option_fields(operator).iter().filter(|field| !field.is_body);
        fields.filter_map(|field| Some((field.name.to_string(), field.default()?))).collect()
    }

    /// The schema's default for a number is 0, also where that is a real choice, or where 1 is the one that does nothing.
    fn is_default(&self, operator: &Operator, Attribute { name, value, .. }: &Attribute) -> bool {
        match &**name {
            "stride_w" | "stride_h" | "stride_d" | "depth_multiplier" => value.as_int() == Some(1),
            "beta" if operator.kind == Kind::Softmax => value.as_float() == Some(1.0),
            FUSED_ACTIVATION if operator.name.ends_with("LSTM") => value.as_str() == Some("TANH"),
            "axis" | "dimension" | "mode" | "combiner" | "comparison_direction" => false,
            _ => self
                .default_value(operator, name)
                .is_some_and(|it| Literal(&it).to_string() == Literal(value).to_string()),
        }
    }

    fn attribute_role(&self, operator: &Operator, attribute: &str) -> AttributeRole {
        match attribute {
            _ if operator.domain != BUILTIN_DOMAIN => AttributeRole::Setting,
            FUSED_ACTIVATION => AttributeRole::Activation,
            "padding" if operator.name.starts_with("STABLEHLO") => AttributeRole::Setting,
            "padding" | "stride_w" | "stride_h" | "stride_d" | "filter_width" | "filter_height"
            | "depth_multiplier" | "dilation_w_factor" | "dilation_h_factor" | "dilation_d_factor" => {
                AttributeRole::Window
            }
            "out_data_type" | "output_type" | "out_type" | "idx_out_type" => AttributeRole::ElementType,
            "min" | "max" => AttributeRole::Calibration,
            "quantized_bias_type"
            | "asymmetric_quantize_inputs"
            | "pot_scale_int16"
            | "quant_spec"
            | "in_data_type"
            | "keep_num_dims"
            | "weights_format"
            | "cell_clip"
            | "proj_clip"
            | "values_count"
            | "num"
            | "precision_config"
            | "composite_attributes_format"
            | "version"
            | "new_shape"
            | "seed"
            | "seed2" => AttributeRole::Tuning,
            _ => AttributeRole::Setting,
        }
    }

    fn fused_activation(&self, operator: &Operator, node: &Node) -> Option<Activation> {
        // That of an LSTM is inside its cell.
        match node.attribute(FUSED_ACTIVATION).filter(|_| !operator.name.ends_with("LSTM"))?.as_str()? {
            "NONE" => None,
            "RELU" => Some(Activation::Relu),
            "RELU6" => Some(Activation::Relu6),
            "TANH" => Some(Activation::Tanh),
            _ => Some(Activation::Other),
        }
    }

    /// Every tensor's element type is stored, and kernels choose what they compute by it.
    fn declare_outputs(&self, site: &mut Site, _: &[Element]) {
        let tensor = |dtype| Type::Tensor(TensorType { dtype, shape: None });
        for slot in 0..site.output_count() {
            let ty = match site.node.output(slot).map(|output| &site.model[output].ty) {
                Some(handle @ Type::Opaque(_)) => handle.clone(),
                // These kernels overwrite it.
                _ if matches!(site.name(), "ADD" | "SUB") => tensor(site.dtype(1).or(site.stored_dtype(slot))),
                _ => tensor(site.stored_dtype(slot)),
            };
            site.set(slot, ty);
        }
    }

    fn may_have_effects(&self, operator: &Operator, node: &Node) -> bool {
        node.outputs.is_empty() || operator.kind == Kind::Unknown || node.bodies().next().is_some()
    }

    fn check_requirements(&self, site: &Site) -> Inferred {
        requirements::check(site)
    }

    fn node_faults(&self, operator: &Operator, node: &Node) -> Vec<Fault> {
        if operator.domain == BUILTIN_DOMAIN { ports::faults(operator, node) } else { Vec::new() }
    }
}
