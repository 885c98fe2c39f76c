//! Operators and nodes against their schemas at the model's opset.

use opscope_ir::{AttributeValue, Node, Operator, Severity, Slots};

use super::{Parameter, Schema, latest_opset, schema};
use crate::Fault;

/// onnxruntime had these in the default domain before the standard did.
const EARLY_IN_RUNTIME: [&str; 3] = ["LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu"];

/// Whether the tables are the last word on an operator. Vendors change theirs without a new version.
pub fn is_settled(operator: &Operator) -> bool {
    matches!(operator.domain.as_str(), "" | "ai.onnx.ml") && operator.opset <= latest_opset(&operator.domain)
}

fn severity(operator: &Operator) -> Severity {
    if is_settled(operator) { Severity::Error } else { Severity::Warning }
}

pub fn operator_fault(operator: &Operator) -> Option<Fault> {
    let (opset, severity) = (operator.opset?, severity(operator));
    let (severity, predicate) = match schema(operator) {
        None if severity == Severity::Error => (severity, format!("is no operator of opset {opset}")),
        None => (severity, "is an operator that opscope does not know, so it was not checked".to_owned()),
        Some(schema) if schema.since > opset => {
            let predicate = format!("needs opset {}, but the model imports opset {opset}", schema.since);
            match EARLY_IN_RUNTIME.contains(&operator.name.as_str()) {
                true => (Severity::Warning, predicate + "; onnxruntime accepts that"),
                false => (severity, predicate),
            }
        }
        Some(schema) if schema.deprecated => (severity, format!("was withdrawn in opset {}", schema.since)),
        Some(_) => return None,
    };
    Some(Fault { severity, predicate })
}

pub fn node_faults(operator: &Operator, node: &Node) -> Vec<Fault> {
    let Some((schema, opset)) = schema(operator).zip(operator.opset) else { return Vec::new() };
    departures(node, schema, opset)
        .into_iter()
        .map(|predicate| Fault { severity: severity(operator), predicate })
        .collect()
}

fn departures(node: &Node, schema: &Schema, opset: i64) -> Vec<String> {
    let ports = [(&node.inputs, &schema.inputs, "input"), (&node.outputs, &schema.outputs, "output")];
    let mut faults: Vec<_> =
        ports.into_iter().filter_map(|(slots, ports, noun)| port_fault(slots, ports, noun, opset)).collect();
    // Names with two underscores are reserved for tools.
    for (position, attribute) in node.attributes.iter().enumerate().filter(|(_, given)| !given.name.starts_with("__")) {
        let name = &attribute.name;
        faults.extend(match (schema.attribute(name), kind_of(&attribute.value)) {
            (None, _) => Some(format!("has the attribute '{name}', which it does not take in opset {opset}")),
            (Some(spec), Some(kind)) if kind != spec.kind => {
                Some(format!("has the attribute '{name}' as {kind}, but needs it as {}", spec.kind))
            }
            _ if node.attributes[..position].iter().rev().any(|earlier| earlier.name == *name) => {
                Some(format!("has the attribute '{name}' twice"))
            }
            _ => None,
        });
    }
    let lacking = schema.attributes.iter().filter(|spec| spec.required && node.attribute(spec.name).is_none());
    faults.extend(lacking.map(|spec| format!("lacks the attribute '{}'", spec.name)));
    faults
}

fn port_fault(slots: &Slots, ports: &[Parameter], noun: &str, opset: i64) -> Option<String> {
    let given = slots.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    if given > ports.len() && !ports.last().is_some_and(|port| port.variadic) {
        let plural = if given == 1 { "" } else { "s" };
        return Some(format!("has {given} {noun}{plural}, but at most {} in opset {opset}", ports.len()));
    }
    let is_given = |slot: usize, port: &Parameter| match port.variadic {
        true => slots.len() > slot,
        false => slots.get(slot).is_some_and(Option::is_some),
    };
    let (_, lacking) = ports.iter().enumerate().find(|&(slot, port)| !port.optional && !is_given(slot, port))?;
    Some(format!("lacks its {noun} {}", lacking.name))
}

/// ONNX's name for the value's type, where the value tells it.
fn kind_of(value: &AttributeValue) -> Option<&'static str> {
    Some(match value {
        AttributeValue::Int(_) => "int",
        AttributeValue::Float(_) => "float",
        AttributeValue::Text(_) => "string",
        AttributeValue::Graph(_) => "graph",
        AttributeValue::Type(_) => "type_proto",
        AttributeValue::Tensor(tensor) if !matches!(tensor.data, opscope_ir::Data::Sparse { .. }) => "tensor",
        AttributeValue::Ints(values) if !values.is_empty() => "ints",
        AttributeValue::Floats(values) if !values.is_empty() => "floats",
        AttributeValue::List(values) if matches!(values.first(), Some(AttributeValue::Text(_))) => "strings",
        _ => return None,
    })
}
