//! Operator names, categories and ports.

use opscope_ir::{Category, Operator, Port};
use serde_json::Value as Json;

use super::{Dialect, document};
use crate::labels::Labels;

/// `from_onnx` is for Netron's Python ONNX backend, which calls every port `X`.
pub fn decode(node: &document::Node, dialect: Dialect, from_onnx: bool) -> Result<Operator, String> {
    let stored = node.r#type.as_ref().ok_or("it has no \"type\"")?;
    let shown = stored.name.as_deref().ok_or("its \"type\" has no \"name\"")?;
    let (domain, name) = shown.rsplit_once("::").unwrap_or(("", shown));
    let domain = stored.module.as_deref().unwrap_or(domain);
    let given = stored.category.as_ref().and_then(Json::as_str).and_then(Category::from_name);
    let default = || (dialect == Dialect::Hidet && stored.version.is_none()).then(|| hidet_category(name)).flatten();
    let mut operator = Operator {
        key: stored.identifier.as_deref().unwrap_or(shown).to_owned(),
        overload: stored.overload.clone().unwrap_or_default(),
        opset: stored.version,
        category: given.or_else(default).unwrap_or_else(|| opscope_ops::guess_category(name)),
        inputs: ports(&node.inputs),
        outputs: ports(&node.outputs),
        ..Operator::new(domain, name)
    };
    if from_onnx && operator.inputs.iter().chain(&operator.outputs).all(|port| port.name == "X") {
        let known = opscope_ops::onnx::operator("", name, opscope_ops::onnx::LATEST_OPSET);
        (operator.inputs, operator.outputs) = (known.inputs, known.outputs);
    }
    Ok(opscope_ops::claim(operator))
}

/// One port for each slot. A port without values is a slot left out.
fn ports(stored: &Option<Vec<document::Port>>) -> Vec<Port> {
    let stored = stored.iter().flatten().filter(|port| port.captured != Some(true));
    let slots = stored.flat_map(|port| {
        let count = port.references().len().max(1);
        let name = port.name.clone().unwrap_or_default();
        std::iter::repeat_n(Port { name, variadic: count > 1, hidden: port.visible == Some(false) }, count)
    });
    slots.collect()
}

/// The colours that Hidet's users know, and those of the operators whose names are Hidet's alone.
fn hidet_category(name: &str) -> Option<Category> {
    match name {
        _ if name.starts_with("Fused") || name.contains(' ') => Some(Category::Dropout),
        _ if name.starts_with("Conv2dGemm") || name.starts_with("Conv2dWinograd") => Some(Category::Custom),
        "Squeeze" | "Unsqueeze" | "Add" | "Sub" | "Subtract" | "Multiply" | "Divide" | "Rsqrt" => {
            Some(Category::Transform)
        }
        "PermuteDims" | "TransposeOp2D" | "Transfer" => Some(Category::Transform),
        "Attn" => Some(Category::Attention),
        "SoftSign" | "TanhShrink" => Some(Category::Activation),
        "CumulativeSum" => Some(Category::Reduction),
        "IdxSel" | "Tri" => Some(Category::Tensor),
        "Cube" | "LeftShift" | "RightShift" | "RSubScalar" | "SubScalar" => Some(Category::Math),
        _ if name.starts_with("Where") || name.ends_with("Elementwise") => Some(Category::Math),
        _ => None,
    }
}

pub fn encode(operator: &Operator, model: &opscope_ir::Model, labels: &Labels, dialect: Dialect) -> document::Operator {
    // Netron shows only what follows a name's last dot.
    let qualified = !operator.domain.is_empty() && !operator.domain.contains('.');
    let name = if qualified { format!("{}::{}", operator.domain, operator.name) } else { operator.name.clone() };
    let category = operator.category.name();
    document::Operator {
        category: match (operator.category, dialect) {
            (Category::Other, Dialect::Current) => None,
            (Category::Other, Dialect::Hidet) => Some(Json::Null),
            (_, Dialect::Current) => Some((category[..1].to_uppercase() + &category[1..]).into()),
            (_, Dialect::Hidet) => Some(category.into()),
        },
        identifier: (operator.key != name).then(|| operator.key.clone()),
        module: (!qualified && !operator.domain.is_empty()).then(|| operator.domain.clone()),
        overload: (!operator.overload.is_empty()).then(|| operator.overload.clone()),
        version: operator.opset,
        graph: operator.function.map(|function| labels.position(model[function].graph)),
        name: Some(name),
    }
}
