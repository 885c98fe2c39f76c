//! Making a layer's arrays its weights.

use opscope_ir::{Attribute, GraphId, Model, Operator, ValueId, WeightRole};
use opscope_ops::keras::{self, Variable};

use super::{
    attributes,
    config::Layer,
    quantization,
    store::{Array, Holding},
};
use crate::hdf5::joined;

/// A layer's weights, each with its slot if it has a port of its own.
pub type Weights = Vec<(Option<usize>, ValueId)>;

/// `path` is the layer's name, after those of the models that it is in.
pub fn add_weights(
    model: &mut Model,
    layer: Layer,
    path: &str,
    holding: Holding,
    (operator, settings): (&Operator, &[Attribute]),
) -> Weights {
    let mode =
        attributes::policy(&layer.config["dtype"]).and_then(|name| Some(name.split_once("_from_")?.0.to_owned()));
    let variables = keras::variables(operator, settings);
    // These two put the bias first, and the kernel under another name.
    let is_reordered = mode.as_ref().is_some_and(|mode| mode.starts_with("gptq") || mode.starts_with("awq"));
    let mut arrays: Vec<_> = holding.arrays.into_iter().map(Some).collect();
    let mut weights = Weights::new();
    for (nth, &(slot, variable)) in
        variables.iter().enumerate().filter(|_| !is_reordered && layer.old_arrays().is_none())
    {
        let number = variables[..nth].iter().filter(|(_, earlier)| earlier.holder == variable.holder).count();
        let place = joined(variable.holder, &format!("vars/{number}"));
        let is_at_place = |array: &Option<Array>| array.as_ref().is_some_and(|array| array.name == place);
        let position = if holding.is_tree { arrays.iter().position(is_at_place) } else { Some(nth) };
        if let Some(array) = position.and_then(|position| arrays.get_mut(position)?.take()) {
            let weight = model.add_weight(GraphId::MAIN, joined(path, variable.name), array.tensor);
            model.weight_roles[weight] = Some(role(variable, layer.is_trainable()));
            weights.push((Some(slot), weight));
        }
    }
    for array in arrays.into_iter().flatten() {
        let name = joined(path, &own_name(&array.name, layer.name, holding.is_tree));
        weights.push((None, model.add_weight(GraphId::MAIN, name, array.tensor)));
    }
    if let Some(mode) = mode {
        quantization::annotate(model, &mode, operator, settings, &weights);
    }
    weights
}

pub fn role(variable: Variable, is_trainable: bool) -> WeightRole {
    if variable.is_state { WeightRole::Buffer } else { WeightRole::of_parameter(is_trainable) }
}

/// What an array's name says after the name of its layer.
pub fn own_name(name: &str, layer: &str, is_tree: bool) -> String {
    if is_tree {
        return name.split('/').filter(|&step| step != "vars").collect::<Vec<_>>().join("/");
    }
    name.split_once(&format!("{layer}/")).map_or(name, |(_, own)| own).to_owned()
}
