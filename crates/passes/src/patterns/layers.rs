//! Single layers: normalizations, activations, products with a weight, rotations and shifts.

use opscope_ir::{Activation, Dim, Kind, NodeId, Normalization, SecondaryMap, ValueId, WeightRole};
use opscope_ops::{
    set_of,
    settings::{Fused, Settings},
};
use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::{
    Part, convolution, embeddings,
    matcher::Name,
    merging,
    network::{Network, Nodes, is_conversion},
    normalizations, operators,
    part::{self, Linear},
    spellings::{self, ADD, MUL, SPELLINGS, Spelled},
    windows,
};

/// A part, its nodes and its input.
pub type Found = (Part, Nodes, ValueId);

pub fn find(network: &mut Network<'_>, nodes: &[NodeId]) {
    let tables: FxHashSet<_> = nodes.iter().filter_map(|&node| embeddings::table(network, node)).collect();
    // No spelling reaches back across a product.
    let mut clues = SecondaryMap::<NodeId, u8>::new();
    for &node in nodes.iter().filter(|&&node| !network.kind(node).multiplies()) {
        let own = spellings::clue(network.kind(node));
        clues[node] = network.flow.producers(node).iter().fold(own, |all, &from| all | clues[from]);
    }
    // From the end, so that the longest spelling is met first.
    for &node in nodes.iter().rev() {
        if network.layer_of(node).is_some() {
            continue;
        }
        let found = match network.kind(node) {
            Kind::MatMul | Kind::Linear => {
                linear(network, node, &tables).or_else(|| contraction(network, node, &tables))
            }
            Kind::Einsum => contraction(network, node, &tables),
            Kind::Transpose => windows::regrouping(network, node)
                .or_else(|| convolution::shuffle(network, node))
                .or_else(|| merging::layer(network, node)),
            Kind::Convolution => convolution::layer(network, node),
            Kind::Gather | Kind::Embedding | Kind::Slice => {
                embeddings::lookup(network, node).or_else(|| embeddings::token(network, node))
            }
            Kind::Normalization(Normalization::Other) => normalizations::over_axes(network, node),
            kind if spellings::may_end(kind) => spelled(network, node, clues[node])
                .or_else(|| normalizations::frozen(network, node))
                .or_else(|| operators::average(network, node))
                .or_else(|| windows::shift(network, node))
                .or_else(|| merging::layer(network, node)),
            _ => single(network, node),
        };
        if let Some((part, nodes, input)) = found {
            network.add_layer(part, nodes, input);
        }
    }
}

fn single(network: &Network<'_>, node: NodeId) -> Option<Found> {
    let is_relu6 = || {
        let bounds = network.fixed(node).filter_map(|bound| network.number(bound)).chain(network.written_numbers(node));
        matches!(bounds.collect::<Vec<_>>()[..], [0.0, 6.0] | [6.0, 0.0])
    };
    let is_unlearned = |slope| {
        let mut way =
            std::iter::successors(Some(slope), |&it: &ValueId| network.model[network.model[it].producer()?].input(0))
                .take(3);
        way.any(|it| network.model.weight_roles[it] == Some(WeightRole::Unregistered))
    };
    let part = match network.kind(node) {
        Kind::Clip | Kind::Activation(Activation::Other) if is_relu6() => Part::Activation { function: "ReLU6" },
        Kind::Activation(Activation::PRelu) if network.fixed(node).any(is_unlearned) => {
            Part::Activation { function: "LeakyReLU" }
        }
        Kind::Activation(Activation::Silu) if let Some(factor) = network.fixed(node).next() => {
            match network.number(factor)? {
                1.0 => Part::Activation { function: "SiLU" },
                1.701..1.703 => Part::Activation { function: "QuickGELU" },
                _ => return None,
            }
        }
        Kind::Activation(activation) => Part::Activation { function: activation.title()? },
        // One that also adds a skip connection is more than a normalization.
        kind @ Kind::Normalization(method) if network.data(node).count() <= 1 => {
            let groups = match (method == Normalization::Group).then(|| network.shapes.fused(network.model, node)) {
                Some(Some(Fused::GroupNormalization { groups })) => Some(groups),
                _ => None,
            };
            Part::Normalization(part::Normalization { method: kind.title()?, groups })
        }
        Kind::RotaryEmbedding => Part::RotaryEmbedding,
        Kind::Roll => Part::Shift,
        _ => return None,
    };
    Some((part, smallvec![node], network.data(node).next().or(network.model[node].input(0))?))
}

fn spelled(network: &Network<'_>, node: NodeId, clues: u8) -> Option<Found> {
    SPELLINGS.iter().filter(|(spelled, _)| spelled.clue() & clues != 0).find_map(|(spelled, pattern)| {
        let captures = pattern.at(network, node)?;
        let part = match *spelled {
            Spelled::Activation(function) | Spelled::Rectifier(function) => Part::Activation { function },
            Spelled::Rows => Part::Normalization(normalizations::of_rows(network, &captures)?),
            Spelled::Rotation => Part::RotaryEmbedding,
            Spelled::Sinusoid => Part::SinusoidalEmbedding,
            Spelled::Modulation => Part::Modulation,
            Spelled::UnitLength => Part::Normalization(part::Normalization { method: "L2Norm", groups: None }),
            Spelled::Normalization(method) => {
                Part::Normalization(normalizations::spelled(network, method, &captures, node)?)
            }
        };
        Some((part, captures.nodes.clone(), captures.value(Name::Input)?))
    })
}

/// A product with a matrix of weights, and its bias. `tables` are those of embeddings.
fn linear(network: &Network<'_>, node: NodeId, tables: &FxHashSet<ValueId>) -> Option<Found> {
    network.fixed(node).next()?;
    let Settings::MatMul(product) = network.shapes.settings(network.model, node)? else { return None };
    let (left, right) = (network.model[node].input(product.left)?, network.model[node].input(product.right)?);
    let (input, weight, shape, is_transposed) = match &product.right_shape {
        _ if network.is_data(right) => (right, left, network.shape(left)?, !product.transposes_left),
        Some(packed) => (left, right, &packed[..], product.transposes_right),
        None => (left, right, network.shape(right)?, product.transposes_right),
    };
    // One matrix may be broadcast to a whole batch.
    let is_matrix = shape.len() == 2
        || network.learned_shape(weight).is_some_and(|stored| stored.len() == 2)
            && network.unspread(weight).any(|form| network.shape(form) == shape.last_chunk::<2>().map(|it| &it[..]));
    let [rows, columns] = shape.last_chunk().filter(|_| is_matrix)?;
    let (rows, columns) = (rows.fixed()?, columns.fixed()?);
    let (inputs, outputs) = if is_transposed { (columns, rows) } else { (rows, columns) };
    let stored = network.roles.stored(weight)?;
    let mut nodes: Nodes = smallvec![node];
    let last = rescaled(network, node, &mut nodes).unwrap_or(node);
    nodes.extend(
        bias(network, last, outputs).map_or_else(|| regrouped_bias(network, last, outputs), |sum| smallvec![sum]),
    );
    let activation = fused_activation(network, node);
    Some((
        Part::Linear(Linear { inputs, outputs, activation, makes: None, tied: tables.contains(&stored) }),
        nodes,
        input,
    ))
}

/// An `Einsum` of data and a weight, each of whose axes is either summed over or new.
fn contraction(network: &Network<'_>, node: NodeId, tables: &FxHashSet<ValueId>) -> Option<Found> {
    let ([data_term, weight_term], result) = network.einsum_terms(node)?;
    let [Some(input), Some(weight)] = network.model[node].inputs[..] else { return None };
    network.learned_shape(weight).filter(|_| network.is_data(input))?;
    let shape = network.shape(weight).filter(|shape| shape.len() == weight_term.len())?;
    let (mut inputs, mut outputs) = (1i64, 1i64);
    for (letter, length) in weight_term.chars().zip(shape) {
        let side = match (data_term.contains(letter), result.contains(letter)) {
            (true, false) => &mut inputs,
            (false, true) => &mut outputs,
            _ => return None,
        };
        *side = side.checked_mul(length.fixed()?)?;
    }
    let nodes = std::iter::once(node).chain(regrouped_bias(network, node, outputs)).collect();
    let tied = tables.contains(&network.roles.stored(weight)?);
    Some((Part::Linear(Linear { inputs, outputs, activation: None, makes: None, tied }), nodes, input))
}

/// The sum that adds one number to each channel, perhaps once those are regrouped into heads or rows into sequences.
fn regrouped_bias(network: &Network<'_>, product: NodeId, channels: i64) -> Nodes {
    let mut nodes = Nodes::new();
    let is_bias = |value| {
        let count = |form| network.shape(form).and_then(|shape| shape.iter().product::<Dim>().fixed());
        network.learned_shape(value).is_some() && network.unspread(value).any(|form| count(form) == Some(channels))
    };
    let sum = network.next(product, |kind| kind == Kind::Reshape, &mut nodes);
    let sum =
        sum.filter(|&it| network.kind(it) == ADD && network.layer_of(it).is_none() && network.fixed(it).any(is_bias));
    sum.map_or_else(Nodes::new, |sum| nodes.into_iter().chain([sum]).collect())
}

/// The operators that turn an integer product into real numbers.
fn rescaled(network: &Network<'_>, product: NodeId, nodes: &mut Nodes) -> Option<NodeId> {
    let mut steps = Nodes::new();
    network.model.op(product).is_quantized.then_some(())?;
    let scaling = network.next(product, is_conversion, &mut steps).filter(|&next| network.kind(next) == MUL)?;
    steps.first()?;
    let is_scale = |&from: &NodeId| network.kind(from) == MUL && network.only_reader(from) == Some(scaling);
    nodes.extend(network.flow.producers(scaling).iter().copied().filter(is_scale).chain(steps).chain([scaling]));
    Some(scaling)
}

/// The sum that adds a vector to a node's result.
pub fn bias(network: &Network<'_>, node: NodeId, channels: i64) -> Option<NodeId> {
    let is_bias = |value| {
        let has_channels = |shape: &[Dim]| shape.iter().any(|length| length.fixed() == Some(channels));
        network.is_vector(value)
            && network.unspread(value).last().and_then(|it| network.shape(it)).is_some_and(has_channels)
    };
    let sum = network.only_reader(node).filter(|&sum| network.kind(sum) == ADD && network.layer_of(sum).is_none())?;
    network.fixed(sum).any(is_bias).then_some(sum)
}

pub fn fused_activation(network: &Network<'_>, node: NodeId) -> Option<&'static str> {
    let op = network.model.op(node);
    set_of(op).fused_activation(op, &network.model[node])?.title()
}
