//! Keras's layers, and the operations that a functional model applies between them.
//!
//! A node's attributes are its layer's configuration and the arguments of its call that are no tensors.

mod ports;
mod rules;
mod variable_shapes;
mod variables;

use opscope_ir::{Activation, Attribute, AttributeValue, Category, Kind, Node, Operator};
pub use ports::{call_order, output_count};
pub use variable_shapes::variable_shape;
pub use variables::{Variable, class_saved_as, snake_case, variables};

use crate::{
    AttributeRole, Definition, OperatorSet, guess_category,
    settings::Fused,
    shapes::{Element, Inferred, Site},
};

const LAYERS: &str = "keras";
const OPERATIONS: &str = "keras.ops";
const CUSTOM: &str = "keras.custom";

/// Keras 2's layers that stand for one of TensorFlow's functions, which is then the overload.
const FUNCTION_LAYERS: [&str; 4] = ["TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer", "ClassMethod"];

pub struct Keras;

/// A built-in layer. Where its configuration decides what kind it is, that choice is its overload.
pub fn layer(class: &str, attributes: &[Attribute]) -> Operator {
    let number = |name| setting(attributes, name).and_then(AttributeValue::as_float).filter(|&number| number != 0.0);
    let text = |name| setting(attributes, name).and_then(AttributeValue::as_str).unwrap_or_default();
    let overload = match class {
        "Activation" => text("activation"),
        "ReLU" => match (number("max_value"), number("negative_slope"), number("threshold")) {
            (None, None, None) => "",
            (Some(6.0), None, None) => "relu6",
            (None, Some(_), None) => "leaky_relu",
            _ => "bounded",
        },
        "LayerNormalization" if setting(attributes, "rms_scaling").and_then(AttributeValue::as_int) == Some(1) => "rms",
        "GroupNormalization" if number("groups") == Some(-1.0) => "instance",
        _ if FUNCTION_LAYERS.contains(&class) => text("function"),
        _ => "",
    };
    described(LAYERS, class, overload)
}

/// One of `keras.ops`.
pub fn operation(class: &str) -> Operator {
    Operator { key: format!("ops.{class}"), ..described(OPERATIONS, class, "") }
}

/// A layer whose code is not in the file.
pub fn custom(class: &str) -> Operator {
    described(CUSTOM, class, "")
}

/// The steps before and after the layer in a `TimeDistributed`, which sees every step in time as a sample.
pub fn time_distribution() -> [Operator; 2] {
    ["merge", "split"].map(|step| described(LAYERS, "TimeDistributed", step))
}

/// Whether it is a layer of Keras's own that leaves the batch as the first axis.
pub fn keeps_batch(operator: &Operator) -> bool {
    operator.domain == LAYERS && function(operator).is_none() && operator.name != "TimeDistributed"
}

/// Whether it is a layer, and not a function or a lambda.
pub fn may_have_variables(operator: &Operator) -> bool {
    function(operator).is_none() && operator.name != "Lambda"
}

/// Whether numbers among the arguments of a call are operands, as in `x * 2`.
pub fn takes_numbers(operator: &Operator) -> bool {
    let is_arithmetic = matches!(operator.kind, Kind::Binary(_) | Kind::Select | Kind::MatMul | Kind::Gather);
    is_arithmetic && function(operator).is_some()
}

fn described(domain: &str, class: &str, overload: &str) -> Operator {
    let operator = Operator { key: class.to_owned(), overload: overload.to_owned(), ..Operator::new(domain, class) };
    let operator = Keras.adopt(operator);
    let category = match operator.kind {
        Kind::Unknown => Category::Custom,
        Kind::Other => guess_category(class),
        kind => kind.category(),
    };
    let (inputs, outputs) = ports::of(&operator);
    Operator { category, inputs, outputs, ..operator }
}

fn setting<'a>(attributes: &'a [Attribute], name: &str) -> Option<&'a AttributeValue> {
    attributes.iter().find(|attribute| &*attribute.name == name).map(|attribute| &attribute.value)
}

/// The function that an operator is, in the one spelling that `LeakyRelu`, `leaky_relu` and `nn.leaky_relu` share.
fn function(operator: &Operator) -> Option<String> {
    let name = match operator.domain.as_str() {
        OPERATIONS => &operator.name,
        LAYERS if FUNCTION_LAYERS.contains(&operator.name.as_str()) => operator.overload.rsplit('.').next()?,
        _ => return None,
    };
    Some(plain(name))
}

fn plain(name: &str) -> String {
    name.chars().filter(|&letter| letter != '_').map(|letter| letter.to_ascii_lowercase()).collect()
}

/// `Conv2D` as `Conv` and 2, `Conv2DTranspose` as `ConvTranspose` and 2, and `Dense` as itself and 0.
fn family(class: &str) -> (String, usize) {
    let split =
        [(1, "1D"), (2, "2D"), (3, "3D")].iter().find_map(|&(rank, mark)| Some((class.split_once(mark)?, rank)));
    split.map_or((class.to_owned(), 0), |((before, after), rank)| (format!("{before}{after}"), rank))
}

impl OperatorSet for Keras {
    fn name(&self) -> &'static str {
        "keras"
    }

    fn claims(&self, operator: &Operator) -> bool {
        self.is_main_domain(&operator.domain)
    }

    fn define(&self, operator: &Operator) -> Option<Definition> {
        match function(operator) {
            Some(function) => rules::function(&function),
            None if operator.domain == LAYERS => rules::layer(&operator.name, &operator.overload),
            None => None,
        }
    }

    fn documentation(&self, operator: &Operator) -> Option<String> {
        let is_layer = keeps_batch(operator) && operator.kind != Kind::Unknown;
        is_layer.then(|| format!("https://www.tensorflow.org/api_docs/python/tf/keras/layers/{}", operator.name))
    }

    fn is_main_domain(&self, domain: &str) -> bool {
        matches!(domain, LAYERS | OPERATIONS | CUSTOM)
    }

    fn default_value(&self, operator: &Operator, attribute: &str) -> Option<AttributeValue> {
        let is_recurrent = operator.kind == Kind::Recurrent;
        Some(match attribute {
            _ if operator.domain == CUSTOM => return None,
            "activation" => AttributeValue::text(if is_recurrent { "tanh" } else { "linear" }),
            "recurrent_activation" => AttributeValue::text("sigmoid"),
            "data_format" => AttributeValue::text("channels_last"),
            "merge_mode" => AttributeValue::text("concat"),
            "negative_slope" | "threshold" | "offset" if operator.name != "LeakyReLU" => AttributeValue::Float(0.0),
            _ => return None,
        })
    }

    fn attribute_role(&self, operator: &Operator, attribute: &str) -> AttributeRole {
        let slides = matches!(operator.kind, Kind::Convolution | Kind::Pool(_));
        let is_about_training = ["initializer", "regularizer", "constraint"].iter().any(|end| attribute.ends_with(end));
        match attribute {
            "dtype" if operator.kind == Kind::Cast => AttributeRole::ElementType,
            _ if is_about_training || attribute == "dtype" => AttributeRole::Tuning,
            _ if operator.domain == CUSTOM => AttributeRole::Setting,
            // The title says it.
            "activation" | "max_value" if operator.kind.title().is_some() && operator.overload != "bounded" => {
                AttributeRole::Tuning
            }
            "activation" if self.fuses(operator) => AttributeRole::Activation,
            "kernel_size" | "pool_size" | "strides" | "padding" | "dilation_rate" | "groups" | "output_padding"
            | "depth_multiplier"
                if slides =>
            {
                AttributeRole::Window
            }
            // The weights show these.
            "filters" | "use_bias" | "center" | "input_dim" | "output_dim" | "bias_axes" => AttributeRole::Tuning,
            "units" if operator.kind == Kind::Linear => AttributeRole::Tuning,
            "axis" | "scale" if matches!(operator.kind, Kind::Normalization(_)) => AttributeRole::Tuning,
            "momentum"
            | "renorm_momentum"
            | "epsilon"
            | "seed"
            | "rate"
            | "noise_shape"
            | "drop_path_rate"
            | "dropout"
            | "recurrent_dropout"
            | "implementation"
            | "unit_forget_bias"
            | "reset_after"
            | "zero_output_for_mask"
            | "attention_axes"
            | "training"
            | "query_shape"
            | "key_shape"
            | "value_shape" => AttributeRole::Tuning,
            _ => AttributeRole::Setting,
        }
    }

    fn fused_activation(&self, operator: &Operator, node: &Node) -> Option<Activation> {
        match plain(node.attribute("activation").filter(|_| self.fuses(operator))?.as_str()?).as_str() {
            "linear" => None,
            "softmax" => Some(Activation::Softmax),
            function => Some(rules::activation(function).unwrap_or(Activation::Other)),
        }
    }

    fn fused(&self, site: &Site) -> Option<Fused> {
        rules::fused(site)
    }

    /// A layer casts floats to the type that it computes in, and one that multiplies casts whatever it gets.
    fn declare_outputs(&self, site: &mut Site, elements: &[Element]) {
        let (operator, is_float) = (site.operator(), site.dtype(0).is_none_or(|dtype| dtype.is_float()));
        let casts = matches!(elements, [Element::Like(0)])
            && keeps_batch(operator)
            && (is_float || operator.kind.multiplies() || matches!(operator.kind, Kind::Normalization(_)));
        site.declare_tensors(if casts { rules::COMPUTED } else { elements });
    }

    fn may_have_effects(&self, operator: &Operator, _: &Node) -> bool {
        operator.kind == Kind::Unknown
    }

    fn check_requirements(&self, site: &Site) -> Inferred {
        variable_shapes::check(site)
    }
}

impl Keras {
    /// Whether `activation` is applied to the layer's result. That of a recurrent layer is inside its cell.
    fn fuses(&self, operator: &Operator) -> bool {
        matches!(operator.kind, Kind::Convolution | Kind::Linear | Kind::Einsum)
    }
}
