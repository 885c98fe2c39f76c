//! Telling which of the main function's arguments are weights.

mod names;
mod uses;

use std::sync::Arc;

use opscope_ir::{Diagnostic, GraphId, Model, Origin, Subject, Tensor, ValueId, WeightRole};
use rustc_hash::FxHashMap;

use crate::{Input, Loaded};

/// `paths` has the name that a location gives an argument, where there is one.
pub fn find_weights(input: &Input, loaded: &mut Loaded, paths: &FxHashMap<ValueId, &str>) {
    let model = &mut loaded.model;
    let inputs = model.main().inputs.clone();
    let listed = names::listed(input).filter(|list| list.len() == inputs.len());
    let is_stated = listed.is_some();
    let named =
        listed.unwrap_or_else(|| inputs.iter().map(|it| paths.get(it).map(|path| names::of_path(path))).collect());
    let mut weights = Vec::new();
    for (&value, named) in inputs.iter().zip(named) {
        let Some((name, role)) = named else { continue };
        model[value].name = name;
        weights.extend(role.map(|role| (value, Some(role))));
    }
    if weights.is_empty() && !is_stated {
        let guessed = uses::weights(model);
        if guessed.is_none() {
            let message = "neither the text nor their use tells which arguments are weights, so none are counted";
            loaded.diagnostics.push(Diagnostic::warning(Subject::Model, message));
        }
        weights.extend(guessed.into_iter().flatten().map(|value| (value, None)));
        if !weights.is_empty() {
            let message = format!(
                "the text does not say which arguments are weights, so {} of {} were taken for weights by how they are \
                 used; JAX says it in as_text(debug_info=True), and PyTorch/XLA in the .meta file",
                weights.len(),
                inputs.len()
            );
            loaded.diagnostics.push(Diagnostic::warning(Subject::Model, message));
        }
    }
    weights.into_iter().for_each(|(value, role)| make_weight(model, value, role));
    let inputs = inputs.into_iter().filter(|&value| model[value].weight().is_none()).collect();
    model[GraphId::MAIN].inputs = inputs;
}

/// One whose size is free stays an input.
fn make_weight(model: &mut Model, value: ValueId, role: Option<WeightRole>) {
    let ty = &model[value].ty;
    let dims = ty.shape().and_then(|shape| shape.iter().map(|it| u64::try_from(it.fixed()?).ok()).collect());
    let Some((dtype, dims)) = ty.dtype().zip(dims) else { return };
    let tensor = Tensor::without_data(dtype, dims, "it is an argument, whose values the text does not hold");
    (model[value].origin, model.weight_roles[value]) = (Origin::Weight(Arc::new(tensor)), role);
    model[GraphId::MAIN].weights.push(value);
}
