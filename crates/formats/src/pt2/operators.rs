//! Operators by the names that `torch.export` gives them.

use opscope_ir::Operator;
use opscope_ops::torch;

/// The name of the argument whose values every body receives unchanged, as its last inputs.
pub const OPERANDS: &str = "operands";

/// The operator for a target such as `torch.ops.aten.add.Tensor` or `_operator.mul`.
pub fn operator(target: &str) -> Operator {
    let (domain, name, overload) = match target.strip_prefix("torch.ops.").and_then(|rest| rest.split_once('.')) {
        Some((domain, rest)) => {
            rest.split_once('.').map_or((domain, rest, ""), |(name, overload)| (domain, name, overload))
        }
        None => target.rsplit_once('.').map_or(("", target, ""), |(module, name)| (module, name, "")),
    };
    let operator = torch::operator(&format!("{domain}::{name}"), if overload == "default" { "" } else { overload });
    Operator { key: target.strip_prefix("torch.ops.").unwrap_or(target).to_owned(), ..operator }
}

/// The name of an argument that the archive leaves nameless. Bodies are called what ONNX and TorchScript call them.
pub fn positional_name(operator: &Operator, position: usize) -> String {
    let names: &[&str] = match (operator.domain.as_str(), operator.name.as_str()) {
        ("higher_order", "cond") => &["pred", "then_branch", "else_branch", OPERANDS],
        ("higher_order", "while_loop") => &["condition", "body", "carried_inputs", OPERANDS],
        ("higher_order", "map_impl" | "associative_scan") => &["body", "xs", OPERANDS],
        ("higher_order", "scan") => &["body", "init", "xs", OPERANDS],
        ("higher_order", "wrap_with_set_grad_enabled") => &["enabled", "body", OPERANDS],
        ("higher_order", "wrap_with_autocast") => {
            &["device_type", "dtype", "enabled", "cache_enabled", "body", OPERANDS]
        }
        ("higher_order", "invoke_subgraph") => &["body", "identifier", OPERANDS],
        ("higher_order", "wrap" | "strict_mode" | "tag_activation_checkpoint") => &["body", OPERANDS],
        ("higher_order", "flex_attention") => &["query", "key", "value", "score_mod", "block_mask", "scale"],
        _ => &[],
    };
    let name = names.get(position).or(names.last().filter(|&&last| last == OPERANDS));
    name.map_or_else(|| format!("arg{position}"), |&name| name.to_owned())
}
