//! The definition of each PyTorch operator, from TorchScript and `torch.export` alike.
//!
//! A rule serves an operator's in-place, private and copying variants too.

mod containers;
mod control;
mod creation;
mod indexing;
mod layout;
mod linear_algebra;
mod mutation;
mod pointwise;
mod products;
mod reduction;
mod scalars;
mod signal;
mod spatial;

use opscope_ir::{AttributeValue, Category, Operator};

use crate::{
    Definition,
    shapes::{Halt, Inferred, Key, Site, UNKNOWN_ARGUMENT, element::OWN},
    torch::{Schema, family_name, fitting_schema, schema_of},
};

/// Python's own functions, which `torch.export` applies to sizes.
const PYTHON_DOMAINS: [&str; 3] = ["_operator", "math", "torch"];

pub fn define(operator: &Operator) -> Option<Definition> {
    control::define(operator).or_else(|| Some(mutation::track_writes(operator, without_writes(operator)?)))
}

fn without_writes(operator: &Operator) -> Option<Definition> {
    // The one operator that `transformers` registers for a CPU has no schema in the table.
    if operator.domain == "transformers" {
        return linear_algebra::define(&operator.name);
    }
    let is_known =
        schema_of(operator).is_some() || operator.domain == "prim" || PYTHON_DOMAINS.contains(&&*operator.domain);
    if !is_known || operator.category == Category::Custom && operator.domain != "profiler" {
        return None;
    }
    let (name, schema) = (family_name(&operator.name), fitting_schema(operator));
    let is_quantized = operator.domain.contains("quantized");
    let found = if is_quantized {
        products::quantized(name).or_else(|| pointwise::quantized(name)).or_else(|| of_tensors(name, schema?))
    } else if let Some(definition) = containers::define(name, schema) {
        Some(definition)
    } else if let Some(schema) = schema.filter(|schema| schema.returns_tensors()) {
        of_tensors(name, schema)
    } else {
        scalars::define(name)
    };
    let no_rule = |_: &mut Site| Err(Halt::unknown("opscope has no rule for the operator"));
    let definition = found.unwrap_or_else(|| Definition::own(scalars::kind_without_rule(name), no_rule).giving(OWN));
    let is_layer = matches!(operator.category, Category::Layer | Category::Attention);
    Some(Definition { multiplies: is_layer && !name.starts_with("embedding"), is_quantized, ..definition })
}

fn of_tensors(name: &str, schema: &Schema) -> Option<Definition> {
    let by_name = [
        products::define,
        linear_algebra::define,
        spatial::define,
        reduction::define,
        indexing::define,
        creation::define,
        signal::define,
    ];
    let by_overload = [pointwise::define, layout::define];
    by_overload
        .iter()
        .find_map(|family| family(name, schema))
        .or_else(|| by_name.iter().find_map(|family| family(name)))
}

/// The name that the operator's variants share.
fn family<'m>(site: &Site<'_, 'm>) -> &'m str {
    family_name(site.name())
}

/// The 2 of `max_pool2d`.
fn rank_in_name(site: &Site) -> Inferred<usize> {
    site.name().chars().find_map(|c| c.to_digit(10)).map(|rank| rank as usize).ok_or(UNKNOWN_ARGUMENT)
}

fn text<'a>(site: &Site<'a, '_>, key: impl Key) -> Inferred<&'a str> {
    site.literal(key).and_then(AttributeValue::as_str).ok_or(UNKNOWN_ARGUMENT)
}
