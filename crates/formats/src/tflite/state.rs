//! The zeros that a loop or a recurrent layer starts from. They are stored as weights are, but are no parameters.

use opscope_ir::{Data, Kind, Model, Node, SecondaryMap, Tensor, ValueId, WeightRole};

/// So many of a tensor's first elements tell a filled one from a learned one.
const SAMPLE: u64 = 64;

pub fn mark_initial_states(model: &mut Model) {
    if !model.operators().values().any(|operator| matches!(operator.kind, Kind::Loop | Kind::Recurrent)) {
        return;
    }
    let originals = Originals::new(model);
    // `None` for a value that nothing reads.
    let mut is_only_state = SecondaryMap::<ValueId, Option<bool>>::new();
    model.graphs.values().flat_map(|graph| &graph.outputs).for_each(|&output| is_only_state[output] = Some(false));
    for node in model.nodes.values().rev() {
        let operator = &model[node.op];
        for (slot, input) in node.inputs.iter().enumerate().filter_map(|(slot, input)| Some((slot, (*input)?))) {
            let is_state = match operator.kind {
                Kind::Loop => originals.is_passed_through(model, node, slot) == Some(false),
                Kind::Recurrent => operator
                    .input_port(slot)
                    .is_some_and(|port| port.name.ends_with("state") || port.name.starts_with("previous")),
                kind => hands_on(kind) && node.output(0).is_some_and(|output| is_only_state[output] == Some(true)),
            };
            is_only_state[input] = Some(is_state && is_only_state[input] != Some(false));
        }
    }
    for (value, _) in is_only_state.iter().filter(|(_, is_state)| **is_state == Some(true)) {
        if model[value].weight().is_some_and(|tensor| !is_varied(tensor)) {
            model.weight_roles[value] = Some(WeightRole::Unregistered);
        }
    }
}

fn hands_on(kind: Kind) -> bool {
    kind.only_rearranges() || matches!(kind, Kind::Identity | Kind::Quantize | Kind::Dequantize)
}

/// An initial state may be learned too.
fn is_varied(tensor: &Tensor) -> bool {
    let Data::Raw(source) = &tensor.data else { return false };
    let length = tensor.dtype.bytes_for(tensor.elements().min(SAMPLE));
    let Ok(start) = source.size().and_then(|size| source.read_part(0..length.min(size))) else { return false };
    let width = tensor.dtype.bytes_for(1) as usize;
    start.iter().zip(start.iter().skip(width)).any(|(byte, next)| byte != next)
}

/// For each value that is only another handed on, that other.
struct Originals(SecondaryMap<ValueId, Option<ValueId>>);

impl Originals {
    /// The nodes of a body come before its owner.
    fn new(model: &Model) -> Self {
        let mut originals = Self(SecondaryMap::new());
        for node in model.nodes.values() {
            let kind = model[node.op].kind;
            for (slot, ends) in node.inputs.iter().zip(&node.outputs).enumerate() {
                if let (&Some(input), &Some(output)) = ends
                    && (hands_on(kind)
                        || kind == Kind::Loop && originals.is_passed_through(model, node, slot) == Some(true))
                {
                    originals.0[output] = Some(originals.of(input));
                }
            }
        }
        originals
    }

    fn of(&self, value: ValueId) -> ValueId {
        self.0[value].unwrap_or(value)
    }

    /// `None` if the loop's body does not fit it.
    fn is_passed_through(&self, model: &Model, node: &Node, slot: usize) -> Option<bool> {
        let body = &model[node.attribute("body_subgraph")?.graphs().next()?];
        Some(self.of(*body.outputs.get(slot)?) == *body.inputs.get(slot)?)
    }
}
