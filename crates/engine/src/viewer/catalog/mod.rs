//! All that search, the module tree and the inspector know of a model, in columns. `web/catalog.js` reads it.

mod flows;
mod graph;
mod groups;
mod operators;
mod overlay;
mod summary;

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::scenes::Scenes;
use crate::Model;

/// Names with their values, as the inspector lists them.
type Properties = Vec<(String, String)>;

#[derive(Serialize)]
struct Catalog<'a> {
    summary: summary::Summary<'a>,
    operators: Vec<operators::Operator<'a>>,
    nodes: graph::Nodes<'a>,
    values: graph::Values<'a>,
    groups: Vec<groups::Group<'a>>,
    flows: Vec<[u32; 2]>,
    overlay: overlay::Overlay,
}

/// `stored` is the model of `scenes` before its functions were expanded. A thorough catalog checks even large weights.
pub fn to_json(stored: &Model, scenes: &Scenes<'_>, is_thorough: bool) -> Vec<u8> {
    let model = scenes.model;
    let catalog = Catalog {
        summary: summary::Summary::new(stored, scenes, is_thorough),
        operators: model.ir.operators().values().map(operators::Operator::new).collect(),
        nodes: graph::Nodes::new(model),
        values: graph::Values::new(model),
        groups: groups::all(scenes),
        flows: flows::all(&model.ir),
        overlay: overlay::Overlay::new(scenes),
    };
    serde_json::to_vec(&catalog).expect("a catalog has only string keys")
}

/// A column in which few entries occur many times.
#[derive(Serialize)]
struct Shared<T> {
    entries: Vec<T>,
    indices: Vec<u32>,
}

impl<T> Shared<T> {
    /// `describe` is called once for each distinct key.
    fn new<K: Eq + Hash>(keys: impl Iterator<Item = K>, describe: impl Fn(&K) -> T) -> Self {
        let (mut entries, mut known) = (Vec::new(), FxHashMap::default());
        let index = |key| {
            *known.entry(key).or_insert_with_key(|key| {
                entries.push(describe(key));
                entries.len() as u32 - 1
            })
        };
        let indices = keys.map(index).collect();
        Self { entries, indices }
    }
}
