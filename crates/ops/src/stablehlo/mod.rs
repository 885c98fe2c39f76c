//! StableHLO's operators, with those of CHLO above it and of MHLO, which it grew from.
//!
//! An operator's overload is what picks its function: a comparison's direction, the operator that a reduction applies,
//! or the target of a custom call.

pub(crate) mod rules;

use opscope_ir::{Attribute, AttributeValue, Category, Kind, Node, Operator, Port, TensorType, Type};

use crate::{
    AttributeRole, Definition, OperatorSet, guess_category,
    shapes::{Element, Site},
};

/// The overload of a constant that has one value throughout.
pub const SPLAT: &str = "splat";

/// The overload of a maximum whose second operand is zero throughout.
pub const RECTIFYING: &str = "relu";

pub struct StableHlo;

/// `key` starts with the dialect, which may be any.
pub fn operator(key: &str, overload: &str) -> Operator {
    let (dialect, name) = key.split_once('.').unwrap_or(("builtin", key));
    let named = Operator { key: key.to_owned(), overload: overload.to_owned(), ..Operator::new(dialect, name) };
    if !StableHlo.claims(&named) {
        return Operator { category: guess_category(name.rsplit('.').next().unwrap_or(name)), ..named };
    }
    let operator = StableHlo.adopt(Operator { inputs: ports(name), ..named });
    let category = match (operator.kind, name) {
        (Kind::Unknown, _) => Category::Custom,
        (Kind::Other, "tuple" | "get_tuple_element") => Category::Data,
        (Kind::Other, "sort" | "select_and_scatter") => Category::Reduction,
        (Kind::Other, "scatter" | "dynamic_update_slice" | "reverse" | "bitcast_convert") => Category::Transform,
        (kind, _) => kind.category(),
    };
    Operator { category, ..operator }
}

/// Only where the specification's names tell more than positions do.
fn ports(name: &str) -> Vec<Port> {
    let names = match name {
        "convolution" | "dynamic_conv" | "dot" | "dot_general" => "lhs rhs",
        "batch_norm_inference" | "batch_norm_training" => "operand scale offset mean variance",
        "clamp" => "min operand max",
        "gather" | "dynamic_gather" => "operand start_indices slice_sizes",
        "pad" => "operand padding_value",
        "select" => "pred on_true on_false",
        _ => "",
    };
    names.split_whitespace().map(Port::new).collect()
}

/// The weights of torch-mlir, and the numbers and lists that are other dialects' attributes.
fn is_torch_constant(name: &str) -> bool {
    name.starts_with("constant.") || matches!(name, "vtensor.literal" | "prim.ListConstruct")
}

impl OperatorSet for StableHlo {
    fn name(&self) -> &'static str {
        "stablehlo"
    }

    fn claims(&self, operator: &Operator) -> bool {
        matches!(&*operator.domain, "stablehlo" | "chlo" | "mhlo" | "check" | "sdy")
            || matches!(
                (&*operator.domain, &*operator.name),
                ("arith", "constant") | ("tosa", "const") | ("onnx", "Constant")
            )
            || operator.domain == "torch" && is_torch_constant(&operator.name)
    }

    fn define(&self, operator: &Operator) -> Option<Definition> {
        match (&*operator.domain, &*operator.name) {
            ("torch", "prim.ListConstruct") => Some(Definition::other(rules::as_stored)),
            ("torch" | "onnx", _) => rules::define("constant", ""),
            ("check", _) => Some(Definition::of(Kind::Assert)),
            ("sdy", "sharding_constraint" | "reshard") => Some(Definition::of(Kind::Identity)),
            (_, name) => rules::define(name, &operator.overload),
        }
    }

    fn documentation(&self, operator: &Operator) -> Option<String> {
        match &*operator.domain {
            "stablehlo" => Some(format!("https://openxla.org/stablehlo/spec#{}", operator.name)),
            "chlo" => Some("https://openxla.org/stablehlo/generated/chlo".to_owned()),
            _ => None,
        }
    }

    fn is_main_domain(&self, domain: &str) -> bool {
        domain.ends_with("hlo")
    }

    fn is_default(&self, _: &Operator, Attribute { name, value, .. }: &Attribute) -> bool {
        let is_all = |usual: i64| value.as_ints().is_some_and(|list| list.iter().all(|&entry| entry == usual));
        match &**name {
            "strides" | "window_strides" | "lhs_dilation" | "rhs_dilation" | "base_dilations" | "window_dilations" => {
                is_all(1)
            }
            "padding" | "window_reversal" | "interior_padding" => is_all(0),
            "feature_group_count" | "batch_group_count" => value.as_int() == Some(1),
            _ => matches!(value, AttributeValue::Bool(false)) || value.as_ints().is_some_and(<[_]>::is_empty),
        }
    }

    fn attribute_role(&self, operator: &Operator, attribute: &str) -> AttributeRole {
        match attribute {
            "precision_config" | "compare_type" | "epsilon" | "indices_are_sorted" | "unique_indices" | "is_stable"
            | "api_version" | "backend_config" | "has_side_effect" | "error_message" | "result_layout"
            | "xla_shape" => AttributeRole::Tuning,
            _ if attribute.contains('.') => AttributeRole::Tuning,
            _ if matches!(operator.kind, Kind::Convolution | Kind::Pool(_)) => AttributeRole::Window,
            _ => AttributeRole::Setting,
        }
    }

    fn broadcasts_explicitly(&self) -> bool {
        true
    }

    /// Every result's type is in the text.
    fn declare_outputs(&self, site: &mut Site, _: &[Element]) {
        for slot in 0..site.output_count() {
            let ty = match site.node.output(slot).map(|output| &site.model[output].ty) {
                Some(Type::Tensor(stored)) => Type::Tensor(TensorType { dtype: stored.dtype, shape: None }),
                stored => stored.cloned().unwrap_or_default(),
            };
            site.set(slot, ty);
        }
    }

    fn may_have_effects(&self, operator: &Operator, node: &Node) -> bool {
        node.outputs.is_empty() || matches!(operator.kind, Kind::Unknown | Kind::Loop | Kind::If)
    }
}
