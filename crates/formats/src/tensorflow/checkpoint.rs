//! What a checkpoint says about its variables, and a checkpoint that is opened without a graph.

use std::sync::Arc;

use opscope_ir::{Data, Diagnostic, GraphId, Model, Source, Subject, WeightRole};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{bundle::Bundle, message::Message, numbers::checkpoint};
use crate::{Input, Loaded, ReadError, ReadOptions, locations};

pub use super::bundle::is_index as recognises;

/// What follows an object's path in the key of its value.
const VALUE: &str = "/.ATTRIBUTES/VARIABLE_VALUE";

/// The last steps of the names that TensorFlow 1's optimizers give their state, less any number.
const SLOT_NAMES: &[&str] = &[
    "Adam",
    "adam_m",
    "adam_v",
    "Adadelta",
    "Adagrad",
    "Ftrl",
    "Momentum",
    "RMSProp",
    "ExponentialMovingAverage",
    "beta1_power",
    "beta2_power",
    "global_step",
];

/// For each object, its variable's name and key, or else empty ones.
pub fn objects(graph: &[u8]) -> impl Iterator<Item = (&str, &str)> {
    let values = Message(graph).all(checkpoint::OBJECTS).map(|object| object.get(checkpoint::ATTRIBUTES));
    values.map(|value| (value.text(checkpoint::FULL_NAME), value.text(checkpoint::KEY)))
}

pub fn stem(name: &str) -> &str {
    name.trim_end_matches(|letter: char| letter.is_ascii_digit()).trim_end_matches('_')
}

/// A variable that was given no name is known by the attributes that lead to it.
pub fn path_if_unnamed<'k>(name: &str, key: &'k str) -> Option<&'k str> {
    key.strip_suffix(VALUE).filter(|_| matches!(stem(name), "Variable" | "variable" | ""))
}

/// Whether a key is that of an optimizer's state, or of a counter of steps or saves.
pub fn is_for_training(key: &str) -> bool {
    match key.strip_suffix(VALUE) {
        Some(path) => {
            path.split('/').any(|step| matches!(step, ".OPTIMIZER_SLOT" | "optimizer" | "save_counter" | "keras_api"))
        }
        None => key.rsplit('/').next().is_some_and(|last| SLOT_NAMES.contains(&stem(last))),
    }
}

pub fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let name = &input.name()[locations::folder_of(input.name()).len()..];
    let bundle = Bundle::new(input, name.strip_suffix(".index").unwrap_or(name), input);
    let mut bundle =
        bundle.map_err(|fault| ReadError::new(format!("this index of a TensorFlow checkpoint {fault}")))?;
    let graph = bundle.object_graph().unwrap_or_default();
    let names: FxHashMap<_, _> = objects(&graph).map(|(name, key)| (key, name)).collect();
    let (state, keys): (Vec<_>, Vec<_>) = bundle.keys().map(str::to_owned).partition(|key| is_for_training(key));
    let are_distinct = keys.iter().map(|key| names.get(&**key)).collect::<FxHashSet<_>>().len() == keys.len();
    let (mut model, mut diagnostics) = (Model::new(super::FORMAT), Vec::new());
    for key in &keys {
        let Some(tensor) = bundle.tensor(key, "") else { continue };
        let name = names.get(&**key).copied().filter(|_| are_distinct).unwrap_or_default();
        let name = path_if_unnamed(name, key).unwrap_or(if name.is_empty() { key } else { name });
        if let (Data::Raw(Source::Missing(reason)), true) = (&tensor.data, diagnostics.is_empty()) {
            diagnostics.push(Diagnostic::warning(Subject::Model, format!("'{name}' has no values: {reason}")));
        }
        let is_counted = tensor.dtype.bits() > 0;
        let weight = model.add_weight(GraphId::MAIN, name, Arc::new(tensor));
        model.weight_roles[weight] = (!is_counted).then_some(WeightRole::Unregistered);
    }
    if !state.is_empty() {
        model.metadata.properties.push(("training state".into(), format!("{} variables, left out", state.len())));
    }
    Ok(Loaded { model, diagnostics })
}
