//! Which constants are parameters. The file has one kind of layer for those and for every axis, bound and exponent.

use opscope_ir::{Activation, Binary, Kind, Model, SecondaryMap, Uses, ValueId, WeightRole};

/// The most that any reader makes of a constant.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Reading {
    #[default]
    Setting,
    /// It is a parameter unless it is a single number.
    Operand,
    Weight,
}

pub fn assign(model: &mut Model, uses: &Uses) {
    let mut readings = SecondaryMap::<ValueId, Reading>::new();
    let graphs: Vec<_> = model.graphs.keys().collect();
    for node in graphs.into_iter().rev().flat_map(|graph| model.topological_order(graph).into_iter().rev()) {
        let (node, kind) = (&model[node], model.op(node).kind);
        let passed = node.output(0).map_or(Reading::Setting, |output| readings[output]);
        let follows_product = || {
            node.present_inputs().filter_map(|it| model[it].producer()).any(|it| {
                let result = model[it].output(0).and_then(|it| model[it].ty.shape()).unwrap_or_default();
                let channels = if model.op(it).kind == Kind::Convolution { result.get(1) } else { result.last() };
                model.op(it).kind.multiplies() && channels.is_some_and(|count| count.fixed() == Some(1))
            })
        };
        for (slot, input) in node.inputs.iter().enumerate() {
            let reading = match (kind, slot) {
                (Kind::Cast | Kind::Reshape | Kind::Transpose | Kind::FakeQuantize | Kind::Identity, 0) => passed,
                (Kind::Recurrent, _) if model[node.op].input_port(slot).is_some_and(|it| it.name.len() > 1) => {
                    Reading::Setting
                }
                (Kind::Convolution | Kind::MatMul | Kind::Einsum | Kind::Recurrent, _) => Reading::Weight,
                // The bias of a layer with one result.
                (Kind::Binary(Binary::Add), _) if follows_product() => Reading::Weight,
                (Kind::Binary(Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide), _)
                | (
                    Kind::Normalization(_)
                    | Kind::Activation(Activation::PRelu)
                    | Kind::Concat
                    | Kind::Loop
                    | Kind::Unknown,
                    _,
                )
                | (
                    Kind::Gather
                    | Kind::Slice
                    | Kind::Split
                    | Kind::Broadcast
                    | Kind::Tile
                    | Kind::Resize
                    | Kind::Other,
                    0,
                )
                | (Kind::Unary(_) | Kind::Activation(_) | Kind::Softmax | Kind::Attention, 0) => Reading::Operand,
                _ => Reading::Setting,
            };
            input.iter().for_each(|&input| readings[input] = readings[input].max(reading));
        }
    }
    for value in model.values.keys() {
        let Some(weight) = model.weight(value) else { continue };
        let holds_reals = weight.tensor.dtype.is_float() || weight.quantization.is_some();
        let is_learned = match readings[value] {
            Reading::Setting => weight.quantization.is_some() && !uses.of(value).is_empty(),
            Reading::Operand => weight.elements() > 1,
            Reading::Weight => true,
        };
        if !(holds_reals && is_learned) {
            model.weight_roles[value] = Some(WeightRole::Unregistered);
        }
    }
}
