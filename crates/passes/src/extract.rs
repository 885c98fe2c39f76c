//! Choosing the part of a model's main graph that lies between some values.

use opscope_ir::{FunctionId, GraphId, Model, NodeId, Origin, SecondaryMap, ValueId};

type Marks<K> = SecondaryMap<K, bool>;

/// A part that can run alone. Nodes, weights and functions are in file order.
#[derive(Debug)]
pub struct Cut {
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    pub nodes: Vec<NodeId>,
    pub weights: Vec<ValueId>,
    pub functions: Vec<FunctionId>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum CutError {
    /// The outputs also depend on these inputs of the model. Cutting at `nearer` would serve as well.
    NeedsInputs {
        inputs: Vec<ValueId>,
        nearer: Vec<ValueId>,
    },
    /// One operator makes both, so it cannot stay for `needed` while `given` becomes an input.
    SplitsOperator {
        given: ValueId,
        needed: ValueId,
    },
    Undefined(ValueId),
}

impl Cut {
    pub fn whole(model: &Model) -> Self {
        let main = model.main();
        Self {
            inputs: main.inputs.clone(),
            outputs: main.outputs.clone(),
            nodes: main.nodes.clone(),
            weights: main.weights.clone(),
            functions: model.functions.keys().collect(),
        }
    }

    /// What it takes to compute `outputs` from `inputs`, all of which the cut then has.
    pub fn between(model: &Model, inputs: &[ValueId], outputs: &[ValueId]) -> Result<Self, CutError> {
        let (given, needed) = (marks(inputs), needed(model, inputs, outputs));
        let is_wanted = |value: &ValueId| needed[*value] && !given[*value];
        if let Some(value) =
            model.values.keys().filter(is_wanted).find(|&v| matches!(model[v].origin, Origin::Undefined))
        {
            return Err(CutError::Undefined(value));
        }
        let main = model.main();
        let wanted_of = |node: NodeId| model[node].present_outputs().find(is_wanted);
        for &input in inputs {
            if let Some(needed) = model[input].producer().and_then(wanted_of) {
                return Err(CutError::SplitsOperator { given: input, needed });
            }
        }
        let nodes: Vec<_> = main.nodes.iter().copied().filter(|&node| wanted_of(node).is_some()).collect();
        let lacking: Vec<_> = main.inputs.iter().copied().filter(is_wanted).collect();
        if !lacking.is_empty() {
            return Err(CutError::NeedsInputs { nearer: frontier(model, &nodes, inputs, &lacking), inputs: lacking });
        }
        let weights = main.weights.iter().copied().filter(is_wanted).collect();
        Ok(Self {
            inputs: inputs.to_vec(),
            outputs: outputs.to_vec(),
            functions: called(model, &nodes),
            nodes,
            weights,
        })
    }

    /// What it takes to compute `outputs` from those of the model's inputs that matter.
    pub fn up_to(model: &Model, outputs: &[ValueId]) -> Result<Self, CutError> {
        Self::from_some(model, model.main().inputs.clone(), outputs)
    }

    /// A set of nodes, with the constants that they need. Its outputs are the results that are used outside: those
    /// that `is_data` accepts or, failing any, all.
    pub fn around(model: &Model, nodes: &[NodeId], is_data: impl Fn(ValueId) -> bool) -> Result<Self, CutError> {
        let (main, inside) = (model.main(), marks(nodes));
        let varies = dependents(model, &main.inputs);
        let enters = |&value: &ValueId| varies[value] && !model[value].producer().is_some_and(|node| inside[node]);
        let inputs = distinct(nodes.iter().flat_map(|&node| model.reads(node)).filter(enters));
        let outside = main.nodes.iter().filter(|&&node| !inside[node]).flat_map(|&node| model.reads(node));
        let leaves = marks(&outside.chain(main.outputs.iter().copied()).collect::<Vec<_>>());
        let mut outputs: Vec<_> = nodes.iter().flat_map(|&node| model[node].present_outputs()).collect();
        outputs.retain(|&value| leaves[value]);
        if outputs.iter().any(|&value| is_data(value)) {
            outputs.retain(|&value| is_data(value));
        }
        Self::from_some(model, inputs, &outputs)
    }

    /// The inputs that no output depends on.
    pub fn idle_inputs(&self, model: &Model) -> Vec<ValueId> {
        let needed = needed(model, &self.inputs, &self.outputs);
        self.inputs.iter().copied().filter(|&input| !needed[input]).collect()
    }

    fn from_some(model: &Model, mut inputs: Vec<ValueId>, outputs: &[ValueId]) -> Result<Self, CutError> {
        let needed = needed(model, &inputs, outputs);
        inputs.retain(|&input| needed[input]);
        Self::between(model, &inputs, outputs)
    }
}

/// Marks `sources` and the values of the main graph that are computed from them.
pub fn dependents(model: &Model, sources: &[ValueId]) -> Marks<ValueId> {
    let mut depends = marks(sources);
    for node in model.topological_order(GraphId::MAIN) {
        if model.reads(node).any(|value| depends[value]) {
            model[node].present_outputs().for_each(|output| depends[output] = true);
        }
    }
    depends
}

/// Each value once, in order of first appearance.
pub fn distinct(values: impl IntoIterator<Item = ValueId>) -> Vec<ValueId> {
    let mut seen = Marks::new();
    values.into_iter().filter(|&value| !std::mem::replace(&mut seen[value], true)).collect()
}

fn marks<K: opscope_ir::EntityRef>(keys: &[K]) -> Marks<K> {
    let mut marks = Marks::new();
    keys.iter().for_each(|&key| marks[key] = true);
    marks
}

/// The values met on the way back from `outputs`, which ends at `inputs`.
fn needed(model: &Model, inputs: &[ValueId], outputs: &[ValueId]) -> Marks<ValueId> {
    let (given, mut needed, mut visited) = (marks(inputs), Marks::new(), Marks::new());
    let mut waiting = outputs.to_vec();
    while let Some(value) = waiting.pop() {
        needed[value] = true;
        if let Some(node) = model[value].producer().filter(|_| !given[value])
            && !std::mem::replace(&mut visited[node], true)
        {
            waiting.extend(model.reads(node));
        }
    }
    needed
}

/// The values at which what comes from `lacking` joins what comes from `inputs`.
fn frontier(model: &Model, nodes: &[NodeId], inputs: &[ValueId], lacking: &[ValueId]) -> Vec<ValueId> {
    let (within, beside) = (dependents(model, inputs), dependents(model, lacking));
    let joining = nodes.iter().filter(|&&node| model.reads(node).any(|value| within[value]));
    distinct(joining.flat_map(|&node| model.reads(node)).filter(|&value| beside[value] && !within[value]))
}

/// The functions that these nodes call, directly or not.
fn called(model: &Model, nodes: &[NodeId]) -> Vec<FunctionId> {
    let (mut is_called, mut waiting) = (Marks::new(), nodes.to_vec());
    while let Some(node) = waiting.pop() {
        let callee = model.op(node).function.filter(|&function| !std::mem::replace(&mut is_called[function], true));
        let graphs = model[node].bodies().map(|(_, body)| body).chain(callee.map(|function| model[function].graph));
        graphs.for_each(|graph| waiting.extend(&model[graph].nodes));
    }
    model.functions.keys().filter(|&function| is_called[function]).collect()
}
