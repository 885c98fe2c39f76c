//! Weights without a graph, under the names of their layers.

use opscope_ir::{GraphId, Model, limits};
use opscope_ops::keras;
use rustc_hash::FxHashMap;

use super::{
    binding::own_name,
    store::{Holding, Store, counted},
};
use crate::hdf5::joined;

pub fn add_weights(model: &mut Model, store: &Store) {
    for (layer, holding) in &store.listed {
        for array in &holding.arrays {
            model.add_weight(GraphId::MAIN, joined(layer, &own_name(&array.name, layer, false)), array.tensor.clone());
        }
    }
    add_holding(model, "", &store.top);
}

pub fn add_holding(model: &mut Model, path: &str, holding: &Holding) {
    let given: FxHashMap<_, _> = holding.groups.iter().map(|(path, name)| (path.as_str(), name.as_str())).collect();
    let mut counts = FxHashMap::<&str, usize>::default();
    for array in &holding.arrays {
        *counts.entry(array.name.rsplit_once('/').map_or("", |(group, _)| group)).or_default() += 1;
    }
    for array in &holding.arrays {
        let name = match array.name.rsplit_once("/vars/") {
            Some((layer, number)) => {
                let own = variable_name(layer, number, counts[&array.name[..array.name.len() - number.len() - 1]]);
                joined(&layer_name(layer, &given), own.unwrap_or(number))
            }
            None => array.name.clone(),
        };
        model.add_weight(GraphId::MAIN, joined(path, &name), array.tensor.clone());
    }
}

/// A member of `layers` goes by the name that it was given, if the file has that. Other steps are Python's attributes.
fn layer_name(path: &str, given: &FxHashMap<&str, &str>) -> String {
    let (mut names, mut end) = (Vec::new(), 0);
    for step in path.split('/').take(limits::NESTING) {
        end += step.len();
        match given.get(&path[..end]).filter(|name| !name.is_empty()) {
            Some(name) if names.last() == Some(&"layers") => *names.last_mut().expect("it was just seen") = name,
            _ => names.push(step),
        }
        end += 1;
    }
    names.join("/")
}

/// A path tells the class of a layer in a list. If that has all its variables, or only the first, their order tells theirs.
fn variable_name(layer: &str, number: &str, count: usize) -> Option<&'static str> {
    let steps: Vec<_> = layer.rsplit('/').take(2).collect();
    let (operator, holder) = match keras::class_saved_as(counted(steps[0]).0) {
        Some(operator) => (operator, ""),
        None => (keras::class_saved_as(counted(steps.get(1)?).0)?, steps[0]),
    };
    let all = keras::variables(&operator, &[]).into_iter().map(|(_, variable)| variable);
    let held: Vec<_> = all.filter(|variable| variable.holder == holder).collect();
    let lacks_bias = count + 1 == held.len() && held[count].name.ends_with("bias");
    held.get(number.parse::<usize>().ok()?).filter(|_| count == held.len() || lacks_bias)?.name.rsplit('/').next()
}
