//! The result: a model of its own, in which every name is an id.

use opscope_ir::{GraphId, Model, Node, NodeId, SecondaryMap, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{LowerError, refusal::needed_values, rewriter::Rewriter};

/// A dataflow program. Its nodes are in topological order and have one output each, which has the node's name.
/// All names are distinct.
#[derive(Debug)]
pub struct Program {
    pub model: Model,
    /// The name of the input, weight or operator in the original model that each value comes from.
    pub sources: SecondaryMap<ValueId, String>,
}

impl Program {
    pub(super) fn new(rewriter: Rewriter) -> Result<Self, LowerError> {
        let weights = number_weights(&rewriter);
        let (old, sources) = (rewriter.editor.finish(), rewriter.sources);
        let mut program = Self { model: Model::new("lowered"), sources: SecondaryMap::new() };
        let (new, needed) = (&mut program.model, needed_values(&old));
        let mut copies = SecondaryMap::new();
        for (number, &input) in old.main().inputs.iter().enumerate().filter(|&(_, &input)| needed[input]) {
            let copy = new.add_input(GraphId::MAIN, format!("input_{number}"), old[input].ty.clone());
            (copies[input], program.sources[copy]) = (Some(copy), old[input].name.clone());
        }
        for (number, weight) in weights {
            let (name, Some(tensor)) = (old[weight].name.clone(), old[weight].weight()) else { continue };
            if tensor.dtype.bits() < 8 {
                return Err(LowerError::WeightType(name, tensor.dtype));
            }
            let copy = new.add_weight(GraphId::MAIN, format!("weight_{number}"), tensor.clone());
            (copies[weight], program.sources[copy]) = (Some(copy), name);
        }
        let taken = new.values.values().map(|value| value.name.clone()).collect();
        for (&id, name) in old.main().nodes.iter().zip(distinct_names(&old, taken)) {
            let (node, result) = (&old[id], new.add_value(GraphId::MAIN, &name));
            let mut copy = Node {
                name,
                attributes: node.attributes.clone(),
                ..Node::new(new.intern(old.op(id).clone()), GraphId::MAIN)
            };
            copy.inputs = node.present_inputs().map(|input| copies[input]).collect();
            copy.outputs.push(Some(result));
            new.add_node(copy);
            program.sources[result].clone_from(&sources[id]);
            if let Some(output) = node.output(0) {
                (copies[output], new[result].ty) = (Some(result), old[output].ty.clone());
            }
        }
        new[GraphId::MAIN].outputs = old.main().outputs.iter().filter_map(|&output| copies[output]).collect();
        Ok(program)
    }
}

/// A weight's number is its place in the file. A changed copy takes that over if it is free; all others follow.
fn number_weights(rewriter: &Rewriter) -> Vec<(usize, ValueId)> {
    let mut free: FxHashMap<_, _> = rewriter.file_weights.iter().zip(0..).collect();
    let mut further = rewriter.file_weights.len()..;
    let number = |weight: &ValueId| {
        let own = free.remove(rewriter.originals.get(weight).unwrap_or(weight));
        Some((own.or_else(|| further.next())?, *weight))
    };
    let mut numbered: Vec<_> = rewriter.editor.main().weights.iter().filter_map(number).collect();
    numbered.sort_unstable();
    numbered
}

/// The names of the main graph's nodes. One that is taken gets a number, which avoids all that are in use.
fn distinct_names(model: &Model, mut taken: FxHashSet<String>) -> Vec<String> {
    let nodes = &model.main().nodes;
    // Ids rise in file order, then come the added nodes: so the file's own names win.
    let mut by_age = nodes.clone();
    by_age.sort_unstable();
    by_age.retain(|&node| !taken.insert(model[node].name.clone()));
    let mut renamed = SecondaryMap::<NodeId, Option<String>>::new();
    let mut numbers = FxHashMap::default();
    for node in by_age {
        let name = &model[node].name;
        let candidates = numbers.entry(name).or_insert(2..).map(|number: u64| format!("{name}_{number}"));
        renamed[node] = candidates.into_iter().find(|candidate| taken.insert(candidate.clone()));
    }
    nodes.iter().map(|&node| renamed[node].take().unwrap_or_else(|| model[node].name.clone())).collect()
}
