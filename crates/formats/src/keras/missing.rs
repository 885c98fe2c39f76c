//! The variables that a file does not hold, with the shapes that Keras would build.

use std::sync::Arc;

use opscope_ir::{DType, GraphId, Kind, Tensor};
use opscope_ops::{keras, shapes};
use rustc_hash::FxHashMap;

use super::{binding::role, graph::layer_path, warn};
use crate::{Loaded, hdf5::joined};

pub fn add_variables(loaded: &mut Loaded) {
    let model = &mut loaded.model;
    let mut lacking = Vec::new();
    for node in model.nodes.keys() {
        let variables = keras::variables(model.op(node), &model[node].attributes).into_iter();
        let has_others = model[node].inputs.len() >= model.op(node).inputs.len()
            && model[node].present_inputs().any(|it| model[it].weight().is_some());
        lacking.extend(
            variables.filter(|&(slot, _)| !has_others && model[node].input(slot).is_none()).map(|it| (node, it)),
        );
    }
    if lacking.is_empty() {
        return;
    }
    // Where a variable is absent, the rules go by the configuration.
    let shapes = shapes::infer(model, &shapes::Overrides::default());
    let (mut added, mut unknown) = (FxHashMap::default(), 0);
    for (node, (slot, variable)) in lacking {
        let shape = |slot| shapes.ty(model[node].input(slot)?).shape();
        let dims = keras::variable_shape(model.op(node), &model[node], variable.name, shape);
        let Some(dims) = dims.and_then(|dims| dims.into_iter().map(|it| u64::try_from(it).ok()).collect()) else {
            unknown += 1;
            continue;
        };
        let weight = *added.entry(joined(&layer_path(&model[node].name), variable.name)).or_insert_with_key(|name| {
            let tensor = Tensor::without_data(DType::Float32, dims, "the file does not hold it");
            let weight = model.add_weight(GraphId::MAIN, name, Arc::new(tensor));
            model.weight_roles[weight] = variable.is_state.then(|| role(variable, true));
            weight
        });
        let inputs = &mut model[node].inputs;
        inputs.resize(inputs.len().max(slot + 1), None);
        inputs[slot] = Some(weight);
    }
    let built = format!(
        "{} weights have no values in the file, and are taken to be float32 of the shapes that the layers build",
        added.len()
    );
    let message = match (added.len(), unknown) {
        (_, 0) => built,
        (0, _) => {
            format!("{unknown} weights are not in the file and their shapes are unknown, so they are not counted")
        }
        _ => format!("{built}; the shapes of {unknown} more are unknown, so they are not counted"),
    };
    warn(loaded, message);
}

/// Without a weight file, nothing tells what a layer of unknown code builds.
pub fn note_custom_layers(loaded: &mut Loaded) {
    let mut operators = loaded.model.operators().values();
    if let Some(first) = operators.find(|it| it.kind == Kind::Unknown && keras::may_have_variables(it)) {
        let message =
            format!("any weights of custom layers such as {} are not in the file, and not counted", first.name);
        warn(loaded, message);
    }
}
