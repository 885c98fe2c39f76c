//! Which arrays of a weight file belong to which layer.
//!
//! An `.h5` file lists each layer's weights under its name. A `.weights.h5` file has a tree of Python attributes, in
//! which a model's layers go by class and count, and variables by number.

use std::sync::Arc;

use indexmap::IndexMap;
use opscope_ir::Tensor;
use opscope_ops::keras::{self, snake_case};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{attributes, config::Layer};
use crate::hdf5::{Hdf5, joined};

/// Where files have what training keeps beside the model.
const OPTIMIZER: [&str; 2] = ["optimizer", "optimizer_weights"];
const METRICS: [&str; 4] = ["metrics", "compile_metrics", "compiled_metrics", "loss_tracker"];

/// What Keras 2.12 and 2.13 call `layers`. They count many layers twice.
const OLD_LAYERS: &str = "layer_checkpoint_dependencies";

#[derive(Clone)]
pub struct Array {
    /// In a list, the weight's name. In a tree, its path below the layer, such as `cell/vars/0`.
    pub name: String,
    pub tensor: Arc<Tensor>,
}

/// The weights of a layer or a model.
#[derive(Clone, Default)]
pub struct Holding {
    pub arrays: Vec<Array>,
    /// In a tree, the paths of the groups below it, each with the name that its layer was given.
    pub groups: Vec<(String, String)>,
    pub is_tree: bool,
    /// Whether the file has a place for it at all. A layer that several models share has one in the first.
    pub is_present: bool,
}

pub struct Store {
    pub top: Holding,
    /// In a list, the weights of each layer of the top model.
    pub listed: IndexMap<String, Holding, FxBuildHasher>,
    optimizer: Vec<Arc<Tensor>>,
}

impl Store {
    pub fn new(file: Hdf5) -> Self {
        let is_in = |path: &str, places: &[&str]| path.split('/').next().is_some_and(|first| places.contains(&first));
        let arrays =
            || file.arrays.iter().map(|(path, tensor)| Array { name: normalized(path), tensor: tensor.clone() });
        let optimizer = arrays().filter(|array| is_in(&array.name, &OPTIMIZER)).map(|array| array.tensor).collect();
        let mut store = Self { top: Holding::default(), listed: IndexMap::default(), optimizer };
        let root = if file.groups.contains_key("model_weights") { "model_weights" } else { "" };
        if let Some(names) = file.list(root, "layer_names") {
            store.listed =
                names.into_iter().map(|name| (name.to_owned(), listed(&file, &joined(root, name)))).collect();
            store.top = listed(&file, &joined(root, "top_level_model_weights"));
        } else {
            let is_model = |array: &Array| !is_in(&array.name, &OPTIMIZER) && !is_in(&array.name, &METRICS);
            let given = |path: &String| file.text(&joined(path, "vars"), "name").unwrap_or_default().to_owned();
            let groups = file.groups.keys().map(|path| (normalized(path), given(path))).collect();
            store.top =
                Holding { arrays: arrays().filter(is_model).collect(), groups, is_tree: true, is_present: true };
        }
        store
    }

    pub fn is_empty(&self) -> bool {
        self.listed.values().chain([&self.top]).all(|holding| holding.arrays.is_empty())
    }

    pub fn describe_optimizer(&self) -> Option<(String, String)> {
        let numbers = self.optimizer.iter().fold(0u64, |sum, tensor| sum.saturating_add(tensor.elements()));
        let text = format!("{} arrays of {numbers} numbers in all, not counted as parameters", self.optimizer.len());
        (!self.optimizer.is_empty()).then(|| ("optimizer state".to_owned(), text))
    }

    /// The holding of each of the top model's layers, and what is left.
    pub fn divide(mut self, layers: &[Layer]) -> (Vec<Holding>, Holding) {
        if self.top.is_tree {
            return self.top.divide(layers);
        }
        let holdings = layers.iter().map(|layer| self.listed.swap_remove(layer.name).unwrap_or_default()).collect();
        self.top.arrays.extend(self.listed.into_values().flat_map(|holding| holding.arrays));
        (holdings, self.top)
    }
}

/// Windows has left backslashes in some paths, and some attributes were private in earlier versions.
fn normalized(path: &str) -> String {
    path.split(['/', '\\']).map(|step| step.trim_start_matches('_')).collect::<Vec<_>>().join("/")
}

fn listed(file: &Hdf5, group: &str) -> Holding {
    let array = |name: &str| {
        let tensor = file.arrays.get(&joined(group, name))?.clone();
        Some(Array { name: name.strip_suffix(":0").unwrap_or(name).to_owned(), tensor })
    };
    let arrays = file.list(group, "weight_names").unwrap_or_default().into_iter().filter_map(array).collect();
    Holding { arrays, is_present: file.groups.contains_key(group), ..Holding::default() }
}

impl Holding {
    /// The holding of each of a model's layers, and what is left.
    pub fn divide(self, layers: &[Layer]) -> (Vec<Self>, Self) {
        if self.is_tree {
            let places = self.places(layers);
            return self.split(&places);
        }
        let owners = self.owners_by_order(layers).unwrap_or_else(|| self.owners_by_name(layers));
        let mut parts = vec![Self { is_present: self.is_present, ..Self::default() }; layers.len() + 1];
        for (array, owner) in self.arrays.into_iter().zip(owners) {
            parts[owner].arrays.push(array);
        }
        let rest = parts.pop().unwrap_or_default();
        (parts, rest)
    }

    /// That of the layer in a wrapper.
    pub fn wrapped(self) -> Self {
        if self.is_tree { self.split(&["layer".to_owned()]).0.remove(0) } else { self }
    }

    /// Each layer's path in a tree.
    fn places(&self, layers: &[Layer]) -> Vec<String> {
        let is_old = self.groups.iter().any(|(path, _)| path == OLD_LAYERS);
        let mut old = FxHashMap::<&str, Vec<(u32, &str)>>::default();
        for (path, _) in self.groups.iter().filter(|(path, _)| is_old && path.matches('/').count() == 1) {
            let (class, number) = counted(path.rsplit('/').next().unwrap_or_default());
            old.entry(class).or_default().push((number, path));
        }
        let mut counts = FxHashMap::<String, usize>::default();
        let place = |layer: &Layer| {
            let class = snake_case(layer.class);
            let count = counts.entry(class.clone()).and_modify(|count| *count += 1).or_default();
            match (old.get_mut(class.as_str()), *count) {
                (Some(paths), nth) => {
                    paths.sort_unstable();
                    paths.get(nth).map_or_else(String::new, |&(_, path)| path.to_owned())
                }
                (None, 0) => format!("layers/{class}"),
                (None, nth) => format!("layers/{class}_{nth}"),
            }
        };
        let mut places = layers.iter().filter(|layer| !layer.is_operation()).map(place);
        layers.iter().map(|layer| if layer.is_operation() { None } else { places.next() }.unwrap_or_default()).collect()
    }

    /// The parts of a tree below these paths, which have one or two steps, and what is left.
    fn split(self, places: &[String]) -> (Vec<Self>, Self) {
        let positions: FxHashMap<_, _> = places.iter().enumerate().map(|(at, place)| (place.as_str(), at)).collect();
        let locate = |path: &str| {
            let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]).take(2);
            let found = ends.filter(|&end| end > 0).find_map(|end| Some((*positions.get(&path[..end])?, end + 1)));
            let (at, start) = found.unwrap_or((places.len(), 0));
            (at, path.get(start..).unwrap_or_default().to_owned())
        };
        let mut parts = vec![Self { is_tree: true, ..Self::default() }; places.len() + 1];
        for Array { name, tensor } in self.arrays {
            let (at, name) = locate(&name);
            parts[at].arrays.push(Array { name, tensor });
        }
        for (path, given) in self.groups {
            let (at, path) = locate(&path);
            parts[at].groups.push((path, given));
            parts[at].is_present = true;
        }
        let rest = parts.pop().unwrap_or_default();
        (parts, rest)
    }

    /// A nested model lists all that is trained, then the rest. That tells whose each is if all layers are known.
    fn owners_by_order(&self, layers: &[Layer]) -> Option<Vec<usize>> {
        let mut expected = Vec::new();
        for (owner, layer) in layers.iter().enumerate() {
            expected.extend(untrained_flags(*layer).into_iter().map(|is_untrained| (is_untrained, owner)));
        }
        expected.sort_by_key(|&(is_untrained, _)| is_untrained);
        (expected.len() == self.arrays.len()).then(|| expected.into_iter().map(|(_, owner)| owner).collect())
    }

    /// The first step of a weight's name that names a layer, or a layer in one.
    fn owners_by_name(&self, layers: &[Layer]) -> Vec<usize> {
        let mut owners: FxHashMap<_, _> = layers.iter().enumerate().map(|(at, layer)| (layer.name, at)).collect();
        let mut inner: Vec<_> = layers.iter().copied().enumerate().collect();
        while let Some((at, layer)) = inner.pop() {
            owners.entry(layer.name).or_insert(at);
            inner.extend(layer.members().filter(|_| layer.is_model()).map(|member| (at, member)));
        }
        let owner = |name: &str| {
            let ends: Vec<_> = name.match_indices('/').map(|(end, _)| end).take(opscope_ir::limits::NESTING).collect();
            let mut starts = [0].into_iter().chain(ends.iter().map(|end| end + 1));
            starts.find_map(|start| ends.iter().rev().find_map(|&end| owners.get(name.get(start..end)?)).copied())
        };
        self.arrays.iter().map(|array| owner(&array.name).unwrap_or(layers.len())).collect()
    }
}

/// For each variable of a layer and the layers in it.
fn untrained_flags(layer: Layer) -> Vec<bool> {
    if let Some(inner) = layer.distributed() {
        return untrained_flags(inner);
    } else if layer.is_model() {
        return layer.members().flat_map(untrained_flags).collect();
    } else if let Some(count) = layer.old_arrays() {
        return vec![!layer.is_trainable(); count.into()];
    }
    let attributes = attributes::of_layer(layer);
    let variables = keras::variables(&layer.operator(&attributes), &attributes);
    variables.iter().map(|(_, variable)| variable.is_state || !layer.is_trainable()).collect()
}

/// `dense_2` as `dense` and 2, and `dense` as itself and 0.
pub fn counted(name: &str) -> (&str, u32) {
    name.rsplit_once('_').and_then(|(stem, number)| Some((stem, number.parse().ok()?))).unwrap_or((name, 0))
}
