//! Faults in how a model is wired, whatever format it came in.

use std::hash::BuildHasher;

use opscope_ir::{Diagnostic, GraphId, Model, NodeId, Origin, SecondaryMap, Subject, ValueId};
use petgraph::{algo::kosaraju_scc, graph::DiGraph};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// So many nodes.
const WORTH_A_THREAD: usize = 10_000;

/// Undefined values, repeated node names, cycles and nodes out of order.
pub fn structural_faults(model: &Model) -> Vec<Diagnostic> {
    let mut faults = Faults { model, positions: SecondaryMap::new(), reported: SecondaryMap::new(), found: Vec::new() };
    for graph in model.graphs.values() {
        (0..).zip(&graph.nodes).for_each(|(position, &node)| faults.positions[node] = position);
    }
    let wiring = || {
        for graph in model.graphs.keys() {
            faults.undefined_values(graph);
            faults.order(graph);
        }
        faults.found
    };
    let names = || model.graphs.keys().flat_map(|graph| repeated_names(model, graph)).collect();
    let (wiring, names) =
        if model.nodes.len() < WORTH_A_THREAD { (wiring(), names()) } else { rayon::join(wiring, names) };
    [wiring, names].concat()
}

fn repeated_names(model: &Model, graph: GraphId) -> Vec<Diagnostic> {
    let named = || model[graph].nodes.iter().copied().filter(|&node| !model[node].name.is_empty());
    // Sorting hashes is much quicker than a table of names, and nearly always shows that none repeats.
    let mut hashes: Vec<_> = named().map(|node| FxBuildHasher.hash_one(&model[node].name)).collect();
    hashes.sort_unstable();
    if hashes.array_windows().all(|[hash, next]| hash != next) {
        return Vec::new();
    }
    let (mut counts, mut repeated) = (FxHashMap::default(), Vec::new());
    for node in named() {
        let count = counts.entry(model[node].name.as_str()).or_insert(0u32);
        *count += 1;
        if *count == 2 {
            repeated.push(node);
        }
    }
    let warning = |node: NodeId| {
        let name = model[node].name.as_str();
        Diagnostic::warning(Subject::Node(node), format!("{} nodes share the name '{name}'", counts[name]))
    };
    repeated.into_iter().map(warning).collect()
}

struct Faults<'a> {
    model: &'a Model,
    /// Each node's place in its graph.
    positions: SecondaryMap<NodeId, u32>,
    reported: SecondaryMap<ValueId, bool>,
    found: Vec<Diagnostic>,
}

impl Faults<'_> {
    fn undefined_values(&mut self, graph: GraphId) {
        let model = self.model;
        let inputs =
            model[graph].nodes.iter().flat_map(|&node| model[node].present_inputs().zip(std::iter::repeat(Some(node))));
        for (value, reader) in inputs.chain(model[graph].outputs.iter().map(|&value| (value, None))) {
            if !matches!(model[value].origin, Origin::Undefined) || std::mem::replace(&mut self.reported[value], true) {
                continue;
            }
            let name = &model[value].name;
            let message = match reader {
                Some(node) => format!("{} reads '{name}', which nothing defines", self.describe(node)),
                None => format!("nothing defines the output '{name}'"),
            };
            self.found.push(Diagnostic::error(Subject::Value(value), message));
        }
    }

    fn order(&mut self, graph: GraphId) {
        if self.edges(graph).all(|(from, to)| from < to) {
            return;
        }
        let nodes = &self.model[graph].nodes;
        let edges: Vec<_> = self.edges(graph).collect();
        let mut components = kosaraju_scc(&DiGraph::<(), ()>::from_edges(&edges));
        components.iter_mut().for_each(|members| members.sort());
        components.sort();
        let mut component_of = vec![0; nodes.len()];
        for (component, members) in components.iter().enumerate() {
            members.iter().for_each(|member| component_of[member.index()] = component);
        }
        let (mut cyclic, mut early) = (vec![false; components.len()], None);
        for (from, to) in edges.iter().filter(|(from, to)| from >= to).map(|&(a, b)| (a as usize, b as usize)) {
            if component_of[from] == component_of[to] {
                cyclic[component_of[from]] = true;
            } else {
                early.get_or_insert((nodes[from], nodes[to]));
            }
        }
        for (members, _) in components.iter().zip(cyclic).filter(|(_, cyclic)| *cyclic) {
            self.report_cycle(&members.iter().map(|member| nodes[member.index()]).collect::<Vec<_>>());
        }
        if let Some((producer, reader)) = early {
            let (first, second) = (self.describe(reader), self.describe(producer));
            let message =
                format!("the nodes are not in topological order: {first} comes before {second}, which feeds it");
            self.found.push(Diagnostic::warning(Subject::Node(reader), message));
        }
    }

    /// The positions of producer and reader for each use in a graph, those by its nodes' bodies included.
    fn edges(&self, graph: GraphId) -> impl Iterator<Item = (u32, u32)> + '_ {
        let model = self.model;
        model[graph].nodes.iter().flat_map(move |&node| {
            let captured = if model.has_bodies(node) { model.captures(node) } else { Vec::new() };
            let values = model[node].present_inputs().chain(captured).filter(move |&value| model[value].graph == graph);
            values.filter_map(move |value| Some((self.positions[model[value].producer()?], self.positions[node])))
        })
    }

    fn report_cycle(&mut self, members: &[NodeId]) {
        let first = self.describe(members[0]);
        let message = match members {
            [_] => format!("{first} reads its own result, which is a cycle"),
            [_, second] => format!("{first} and {} form a cycle", self.describe(*second)),
            _ => format!("{first} and {} other nodes form a cycle", members.len() - 1),
        };
        self.found.push(Diagnostic::error(Subject::Node(members[0]), message));
    }

    fn describe(&self, node: NodeId) -> String {
        let operator = &self.model.op(node).name;
        match self.model[node].name.as_str() {
            "" => format!("node {} ({operator})", self.positions[node]),
            name => format!("node '{name}' ({operator})"),
        }
    }
}
