//! What the names of arguments say about them.

use opscope_ir::{WeightRole, limits};
use serde::Deserialize;

use crate::Input;

/// A name for people, and a role if it is a weight's.
pub type Named = (String, Option<WeightRole>);

const COLLECTIONS: &[&str] = &["batch_stats", "param", "parameters", "params", "weights"];
const LEAVES: &[&str] = &["bias", "embedding", "kernel", "weight"];
const STATISTICS: &[&str] = &["mean", "num_batches_tracked", "running_mean", "running_var", "var"];
/// These mirror the tree of the parameters.
const OTHER_TREES: &[&str] = &["cache", "grads", "mu", "nu", "opt_state", "optimizer_state", "updates"];

/// `path` is as JAX prints a leaf of a tree: `variables['params']['Dense_0']['kernel']`, `model.layers[0].weight`.
pub fn of_path(path: &str) -> Named {
    let mut steps: Vec<_> = path.split(['[', ']', '.', '\'']).filter(|step| !step.is_empty()).collect();
    // NNX wraps each array in a variable.
    steps.pop_if(|last| matches!(*last, "value" | "raw_value") && path.ends_with("value"));
    let input = (path.to_owned(), None);
    let Some((leaf, branches)) = steps.split_last().filter(|(_, branches)| !branches.is_empty()) else { return input };
    let collection = branches.iter().rposition(|step| COLLECTIONS.contains(step));
    let is_statistic = STATISTICS.contains(leaf);
    let is_in_layer = branches.len() > 1 && (is_statistic || *leaf == "scale");
    if branches.iter().any(|step| OTHER_TREES.contains(step))
        || collection.is_none() && !LEAVES.contains(leaf) && !is_in_layer
    {
        return input;
    }
    let role =
        if is_statistic || branches.contains(&"batch_stats") { WeightRole::Buffer } else { WeightRole::Trainable };
    (steps[collection.unwrap_or(0) + 1..].join("."), Some(role))
}

#[derive(Deserialize)]
struct Meta {
    input_locations: Vec<Place>,
}

#[derive(Deserialize)]
struct Place {
    type_: String,
    position: i64,
    name: String,
}

/// What PyTorch/XLA writes into `forward.meta` beside `forward.mlir`.
pub fn listed(input: &Input) -> Option<Vec<Option<Named>>> {
    let stem = input.name().rsplit('/').next()?.strip_suffix(".mlir")?;
    let file = input.open_companion(&format!("{stem}.meta")).ok().filter(|file| file.size() <= limits::CONFIG_BYTES)?;
    let meta: Meta = serde_json::from_str(&file.text()?).ok()?;
    let named = |Place { type_, position, name }| match &*type_ {
        "parameter" if STATISTICS.iter().any(|end| name.ends_with(end)) => (name, Some(WeightRole::Buffer)),
        "parameter" => (name, Some(WeightRole::Trainable)),
        "constant" => (format!("constant_{position}"), Some(WeightRole::Unregistered)),
        _ => (format!("input_{position}"), None),
    };
    Some(meta.input_locations.into_iter().map(named).map(Some).collect())
}
