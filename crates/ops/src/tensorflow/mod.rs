//! TensorFlow's operators.

mod category;
mod rules;
mod schema;

use opscope_ir::{Activation, AttributeValue, DType, Kind, Node, Operator, Port, Severity, TensorType, Type};
pub use schema::{Argument, DataType, Schema, Typed};

use crate::{
    AttributeRole, Definition, Fault, OperatorSet,
    shapes::{Element, Site},
};

/// The name of TensorFlow's dialect in MLIR.
const DOMAIN: &str = "tf";

pub struct TensorFlow;

pub fn operator(name: &str) -> Operator {
    let Schema { inputs, outputs, .. } = Schema::of(name).unwrap_or_default();
    let (inputs, outputs) = (ports(&inputs), ports(&outputs));
    let operator = TensorFlow.adopt(Operator { key: name.to_owned(), inputs, outputs, ..Operator::new(DOMAIN, name) });
    Operator { category: category::of(name, operator.kind), ..operator }
}

/// Only a last port can take many values, so a list's port also takes all that follows it.
fn ports(arguments: &[Argument]) -> Vec<Port> {
    let count = arguments.iter().position(Argument::is_list).map_or(arguments.len(), |list| list + 1);
    arguments[..count].iter().map(|it| Port { variadic: it.is_list(), ..Port::new(it.name) }).collect()
}

/// The operators that were merged into a node, after its own.
fn fused_operators(node: &Node) -> impl Iterator<Item = &str> {
    let list = if let Some(AttributeValue::List(names)) = node.attribute("fused_ops") { &names[..] } else { &[] };
    list.iter().chain(node.attribute("activation_mode")).filter_map(AttributeValue::as_str)
}

impl OperatorSet for TensorFlow {
    fn name(&self) -> &'static str {
        "tensorflow"
    }

    fn claims(&self, operator: &Operator) -> bool {
        operator.domain == DOMAIN
    }

    fn define(&self, operator: &Operator) -> Option<Definition> {
        rules::define(&operator.name)
    }

    fn documentation(&self, Operator { name, .. }: &Operator) -> Option<String> {
        let is_public = schema::exists(name) && !name.starts_with('_');
        is_public.then(|| format!("https://www.tensorflow.org/api_docs/python/tf/raw_ops/{name}"))
    }

    fn is_main_domain(&self, domain: &str) -> bool {
        domain == DOMAIN
    }

    fn default_value(&self, operator: &Operator, attribute: &str) -> Option<AttributeValue> {
        schema::default(&operator.name, attribute)
    }

    fn defaults(&self, operator: &Operator) -> Vec<(String, AttributeValue)> {
        let schema = Schema::of(&operator.name).unwrap_or_default();
        let defaults = schema::defaults(&operator.name).filter(|(name, _)| !schema.is_implied(name));
        defaults.map(|(name, value)| (name.to_owned(), value)).collect()
    }

    fn attribute_role(&self, operator: &Operator, attribute: &str) -> AttributeRole {
        let slides = matches!(operator.kind, Kind::Convolution | Kind::Pool(_));
        match attribute {
            "strides" | "ksize" | "padding" | "explicit_paddings" | "dilations" if slides => AttributeRole::Window,
            "fused_ops" | "activation_mode" => AttributeRole::Activation,
            "DstT" | "out_type" | "output_type" | "dtype" => AttributeRole::ElementType,
            "min" | "max" | "input_min" | "input_max" => AttributeRole::Calibration,
            "epsilon"
            | "exponential_avg_factor"
            | "is_training"
            | "use_cudnn_on_gpu"
            | "seed"
            | "seed2"
            | "grad_a"
            | "grad_b"
            | "grad_x"
            | "grad_y"
            | "num_args"
            | "parallel_iterations"
            | "num"
            | "num_split"
            | "begin_mask"
            | "end_mask"
            | "ellipsis_mask"
            | "new_axis_mask"
            | "shrink_axis_mask"
            | "element_dtype"
            | "shape_type"
            | "half_pixel_centers"
            | "validate_shape"
            | "use_locking"
            | "summarize" => AttributeRole::Tuning,
            _ => AttributeRole::Setting,
        }
    }

    fn element_type(&self, value: &AttributeValue) -> Option<DType> {
        schema::dtype_named(value.as_str()?)
    }

    fn fused_activation(&self, _: &Operator, node: &Node) -> Option<Activation> {
        match fused_operators(node).last()? {
            "GeluApproximate" | "GeluExact" => Some(Activation::Gelu),
            "Prelu" => Some(Activation::PRelu),
            name => rules::activation(name),
        }
    }

    /// A node's attributes name every element type, and the reader has stored them with its results.
    fn declare_outputs(&self, site: &mut Site, _: &[Element]) {
        for slot in 0..site.output_count() {
            let ty = match site.node.output(slot).map(|output| &site.model[output].ty) {
                Some(handle @ Type::Opaque(_)) => handle.clone(),
                _ => {
                    // The later results of an operator on codes are the ends of their range.
                    let shape = (slot > 0 && site.operator().is_quantized).then(|| [].into());
                    Type::Tensor(TensorType { dtype: site.stored_dtype(slot).or(site.dtype(0)), shape })
                }
            };
            site.set(slot, ty);
        }
    }

    fn may_have_effects(&self, operator: &Operator, node: &Node) -> bool {
        let changes_state =
            ["Assign", "Scatter", "Stack", "Print", "Check"].iter().any(|it| operator.name.contains(it));
        node.outputs.is_empty() || changes_state || operator.kind == Kind::Unknown || node.bodies().next().is_some()
    }

    fn node_faults(&self, operator: &Operator, node: &Node) -> Vec<Fault> {
        let (given, needed) = (node.inputs.len(), operator.inputs.len());
        let fits = given == needed || needed == 0 || operator.inputs.iter().any(|port| port.variadic);
        let fault =
            || Fault { severity: Severity::Error, predicate: format!("has {given} inputs, but takes {needed}") };
        (!fits).then(fault).into_iter().collect()
    }
}
