//! The calls of a functional model's layers, in the spellings of Keras 2 and Keras 3.

use std::{cmp::Reverse, collections::BinaryHeap};

use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::config::{Layer, items, list};

/// One result of one call of a layer.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub layer: &'a str,
    pub call: usize,
    pub result: usize,
    /// What Keras 3 records of its shape and type.
    pub recorded: &'a Json,
}

#[derive(Clone)]
pub struct Argument<'a> {
    pub keyword: Option<&'a str>,
    pub value: &'a Json,
}

pub struct Call<'a> {
    /// The layer's position in its model.
    pub layer: usize,
    /// How many calls of that layer come before it.
    pub number: usize,
    pub arguments: Vec<Argument<'a>>,
    /// How many of its results are read.
    pub results: usize,
}

pub struct Calls<'a> {
    /// Each after those that it reads, as far as that is possible.
    pub ordered: Vec<Call<'a>>,
    /// For each layer, the number that references give its first call.
    first_numbers: FxHashMap<&'a str, usize>,
}

const CONSTANT: &str = "_CONSTANT_VALUE";

impl<'a> Reference<'a> {
    /// `["dense", 0, 0]`, or a `__keras_tensor__` that has that as its history.
    pub fn parse(json: &'a Json) -> Option<Self> {
        let recorded = if json["class_name"] == "__keras_tensor__" { &json["config"] } else { &Json::Null };
        let [layer, call, result, ..] = list(recorded.get("keras_history").unwrap_or(json))? else { return None };
        let number = |json: &Json| usize::try_from(json.as_u64()?).ok();
        Some(Self { layer: layer.as_str()?, call: number(call)?, result: number(result)?, recorded })
    }
}

/// The tensors and numbers in lists and dictionaries of any depth, in Keras's order.
pub fn leaves(json: &Json) -> Vec<&Json> {
    match (list(json), json.as_object()) {
        _ if Reference::parse(json).is_some() => vec![json],
        (Some([marker, _, constant, ..]), _) if marker == CONSTANT => vec![constant],
        (Some(items), _) => items.iter().flat_map(leaves).collect(),
        (_, Some(members)) if matches!(json["class_name"].as_str(), None | Some("__slice__")) => {
            let mut members: Vec<_> = members.iter().filter(|&(key, _)| key != "class_name").collect();
            members.sort_by_key(|&(key, _)| key);
            members.into_iter().flat_map(|(_, member)| leaves(member)).collect()
        }
        _ => vec![json],
    }
}

pub fn references(json: &Json) -> impl Iterator<Item = Reference<'_>> {
    leaves(json).into_iter().filter_map(Reference::parse)
}

/// Keras 2 lists the tensors of the first argument, each followed by all other arguments by keyword.
fn arguments(node: &Json) -> Vec<Argument<'_>> {
    let positional = |value| Argument { keyword: None, value };
    let (mut all, keywords) = match node.get("args") {
        Some(given) => (items(given).iter().map(positional).collect(), &node["kwargs"]),
        None => {
            let first = std::iter::successors(Some(node), |&outer| outer.get(0).filter(|inner| !inner.is_string()));
            let first = first.last().map(|first| first.as_object().and_then(|it| it.values().next()).unwrap_or(first));
            (vec![positional(node)], first.map_or(&Json::Null, |first| &first[3]))
        }
    };
    let keywords = keywords.as_object().into_iter().flatten();
    all.extend(keywords.map(|(keyword, value)| Argument { keyword: Some(keyword), value }));
    all
}

impl<'a> Calls<'a> {
    pub fn new(model: Layer<'a>, layers: &[Layer<'a>]) -> Self {
        let mut calls = Vec::new();
        for (position, layer) in layers.iter().enumerate() {
            let nodes = items(&layer.entry["inbound_nodes"]).iter().enumerate();
            calls.extend(nodes.map(|(number, node)| Call {
                layer: position,
                number,
                arguments: arguments(node),
                results: 1,
            }));
        }
        let read = |call: &Call<'a>| call.arguments.iter().flat_map(|it| references(it.value)).collect::<Vec<_>>();
        let reads: Vec<_> = calls.iter().map(read).collect();
        let outputs: Vec<_> = references(&model.config["output_layers"]).collect();
        // A nested model may count its own graph as its first call. Keras 3 does so among the outputs alone.
        let mut first_numbers: FxHashMap<_, _> =
            layers.iter().filter(|it| it.is_model()).map(|it| (it.name, 1)).collect();
        for reference in reads.iter().flatten().chain(&outputs).filter(|it| it.call == 0 && it.recorded.is_null()) {
            first_numbers.remove(reference.layer);
        }
        for layer in layers.iter().filter(|it| it.entry["inbound_nodes"][0].is_object() && !it.is_functional()) {
            first_numbers.remove(layer.name);
        }
        let mut all = Self { ordered: Vec::new(), first_numbers };
        let positions: FxHashMap<_, _> =
            calls.iter().enumerate().map(|(at, it)| ((layers[it.layer].name, it.number), at)).collect();
        let maker = |reference: &Reference<'a>| positions.get(&all.call_of(*reference)).copied();
        for reference in reads.iter().flatten().chain(&outputs) {
            if let Some(at) = maker(reference) {
                calls[at].results = calls[at].results.max(reference.result.saturating_add(1));
            }
        }
        let order = sorted(reads.iter().map(|read| read.iter().filter_map(maker).collect()).collect());
        let mut calls: Vec<_> = calls.into_iter().map(Some).collect();
        all.ordered = order.into_iter().filter_map(|at| calls[at].take()).collect();
        all
    }

    /// The layer's name and the call's [number](Call::number).
    pub fn call_of(&self, reference: Reference<'a>) -> (&'a str, usize) {
        let first = self.first_numbers.get(reference.layer).filter(|_| reference.recorded.is_null());
        (reference.layer, reference.call.saturating_sub(first.copied().unwrap_or(0)))
    }
}

/// The positions in their own order, but each after those that it needs. Those in a cycle come last.
fn sorted(needs: Vec<Vec<usize>>) -> Vec<usize> {
    let mut open: Vec<_> = needs.iter().map(Vec::len).collect();
    let mut readers = vec![Vec::new(); needs.len()];
    for (reader, needed) in needs.iter().enumerate() {
        needed.iter().for_each(|&maker| readers[maker].push(reader));
    }
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter(|&at| open[at] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(next)) = ready.pop() {
        order.push(next);
        for &reader in &readers[next] {
            open[reader] -= 1;
            ready.extend((open[reader] == 0).then_some(Reverse(reader)));
        }
    }
    order.extend((0..needs.len()).filter(|&at| open[at] > 0));
    order
}
