//! Rules for PyTorch's operators, from TorchScript and `torch.export` alike.
//!
//! A rule serves all overloads of an operator, and its in-place, private and copying variants.

mod call;
mod containers;
mod control;
mod creation;
mod element;
mod indexing;
mod layout;
mod mutation;
mod pointwise;
mod products;
mod reduction;
mod scalars;
mod signal;
mod spatial;

use call::Call;
use element::Element;
use opscope_ir::{Category, Operator};
use opscope_ops::torch::{family_name, schema_of};

use super::{
    Halt,
    rule::{Inferred, Rule},
    site::Site,
};

/// The element types of the outputs, of which the last repeats, and what gives them their shapes.
type Recipe = (&'static [Element], fn(&mut Call) -> Inferred);

/// Python's own functions, which `torch.export` applies to sizes.
const PYTHON_DOMAINS: [&str; 3] = ["_operator", "math", "torch"];

pub fn rule(operator: &Operator) -> Option<Rule> {
    if operator.opset.is_some() {
        return None;
    }
    let name = family_name(&operator.name);
    let is_known =
        schema_of(operator).is_some() || operator.domain == "prim" || PYTHON_DOMAINS.contains(&&*operator.domain);
    if let Some(rule) = control::rule(operator).or_else(|| mutation::rule(operator)) {
        Some(rule)
    } else if !is_known || operator.category == Category::Custom && operator.domain != "profiler" {
        None
    } else if matches!(operator.category, Category::Layer | Category::Attention) && !name.starts_with("embedding") {
        Some(Rule::Costly(&[], apply))
    } else {
        Some(Rule::Plain(&[], apply))
    }
}

fn apply(site: &mut Site) -> Inferred {
    let mut call = Call::new(site);
    let (elements, rule) =
        recipe(&call).unwrap_or((&[], |_| Err(Halt::unknown("opscope has no rule for the operator"))));
    call.declare_outputs(elements);
    rule(&mut call)
}

fn recipe(call: &Call) -> Option<Recipe> {
    let name = call.name();
    let of_tensors = || {
        let families = [
            pointwise::recipe,
            layout::recipe,
            products::recipe,
            spatial::recipe,
            reduction::recipe,
            indexing::recipe,
            creation::recipe,
            signal::recipe,
        ];
        families.iter().find_map(|family| family(name))
    };
    if call.domain().contains("quantized") {
        products::quantized(name).or_else(|| pointwise::quantized(name)).or_else(of_tensors)
    } else if let Some(rule) = containers::rule(call) {
        Some((&[], rule))
    } else if call.returns_tensors() {
        of_tensors()
    } else {
        scalars::rule(name).map(|rule| (&[][..], rule))
    }
}
