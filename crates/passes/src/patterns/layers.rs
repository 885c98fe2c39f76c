//! Single layers: normalizations, activations, products with a weight, rotations and shifts.

use opscope_ir::{Activation, Dim, Kind, NodeId, Normalization, SecondaryMap, Unary, ValueId, WeightRole};
use opscope_ops::{
    set_of,
    settings::{Fused, Layout, Settings},
};
use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::{
    Part, convolution, embeddings,
    matcher::{Captures, Name},
    merging,
    network::{Network, Nodes, is_conversion},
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
            Kind::MatMul | Kind::Linear => linear(network, node, &tables),
            Kind::Einsum => contraction(network, node, &tables),
            Kind::Transpose => windows::regrouping(network, node)
                .or_else(|| convolution::shuffle(network, node))
                .or_else(|| merging::layer(network, node)),
            Kind::Convolution => convolution::layer(network, node),
            Kind::Gather | Kind::Embedding | Kind::Slice => {
                embeddings::lookup(network, node).or_else(|| embeddings::token(network, node))
            }
            Kind::Normalization(Normalization::Other) => standardization(network, node),
            kind if spellings::may_end(kind) => spelled(network, node, clues[node])
                .or_else(|| batch_normalization(network, node))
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
    Some((part, smallvec![node], network.model[node].input(0)?))
}

fn spelled(network: &Network<'_>, node: NodeId, clues: u8) -> Option<Found> {
    SPELLINGS.iter().filter(|(spelled, _)| spelled.clue() & clues != 0).find_map(|(spelled, pattern)| {
        let captures = pattern.at(network, node)?;
        let part = match *spelled {
            Spelled::Activation(function) => Part::Activation { function },
            Spelled::Rotation => Part::RotaryEmbedding,
            Spelled::Sinusoid => Part::SinusoidalEmbedding,
            Spelled::Modulation => Part::Modulation,
            Spelled::UnitLength => Part::Normalization(part::Normalization { method: "L2Norm", groups: None }),
            Spelled::Normalization(method) => Part::Normalization(normalization(network, method, &captures, node)?),
        };
        Some((part, captures.nodes.clone(), captures.value(Name::Input)?))
    })
}

fn normalization(
    network: &Network<'_>,
    mut method: Normalization,
    captures: &Captures,
    last: NodeId,
) -> Option<part::Normalization> {
    let mut groups = None;
    if method == Normalization::Group {
        let (input, output) = (captures.value(Name::Input)?, network.model[last].output(0)?);
        let channels = |value| network.shape(value)?.get(1)?.fixed();
        groups = channels(captures.value(Name::Core)?);
        let differ = |a: Option<i64>, b: Option<i64>| a.zip(b).is_some_and(|(a, b)| a != b);
        if differ(channels(input), channels(output)) || differ(channels(input).zip(groups).and_then(remainder), Some(0))
        {
            return None;
        }
    } else if let Some(mean) = captures.value(Name::Mean).and_then(|mean| network.shape(mean)) {
        // A mean for each channel of an image is taken over its pixels, and one for all samples over the batch.
        let input = network.shape(captures.value(Name::Input)?).filter(|input| input.len() == mean.len());
        let reduced = |axis: &usize| input.is_some_and(|input| input[*axis] != mean[*axis]);
        match (0..mean.len()).filter(reduced).collect::<Vec<_>>()[..] {
            [0, ..] if mean.len() > 1 => method = Normalization::Batch,
            [1, 2] | [2, 3] if mean.len() == 4 => method = Normalization::Instance,
            [2] if mean.len() == 3 && is_time(network, captures.value(Name::Input)?) => {
                method = Normalization::Instance
            }
            [_, _, ..] if mean.len() > 4 => return None,
            _ => {}
        }
    }
    Some(part::Normalization { method: Kind::Normalization(method).title()?, groups })
}

/// An operator that takes the mean and variance over any axes, with the scale and shift after it.
fn standardization(network: &Network<'_>, node: NodeId) -> Option<Found> {
    let Settings::Reduce { axes, .. } = network.shapes.settings(network.model, node)? else { return None };
    let (axes, mut input) = (axes?, network.model[node].input(0)?);
    let rank = network.shape(input)?.len() as i64;
    let are_last =
        axes.iter().all(|axis| axis.fixed().is_none_or(|it| it.rem_euclid(rank.max(1)) >= rank - axes.len() as i64));
    let (mut nodes, mut groups): (Nodes, _) = (smallvec![node], None);
    let is_reshape = |it: &NodeId| network.kind(*it) == Kind::Reshape;
    let method = match (network.maker(input).filter(is_reshape), network.only_reader(node).filter(is_reshape)) {
        _ if !are_last => return None,
        (Some(split), Some(merge))
            if rank == axes.len() as i64 + 2
                && network.shape(network.model[split].input(0)?) == network.shape(network.model[merge].output(0)?) =>
        {
            (groups, input) = (network.shape(input)?[1].fixed(), network.model[split].input(0)?);
            nodes.extend([split, merge]);
            Normalization::Group
        }
        _ if rank == axes.len() as i64 + 2 && (rank > 3 || is_time(network, input)) => Normalization::Instance,
        _ => Normalization::Layer,
    };
    for kind in [MUL, ADD] {
        let is_step = |&it: &NodeId| {
            network.kind(it) == kind
                && network.layer_of(it).is_none()
                && network.fixed(it).any(|it| network.is_vector(it))
        };
        nodes.extend(network.only_reader(*nodes.last()?).filter(is_step));
    }
    Some((
        Part::Normalization(part::Normalization { method: Kind::Normalization(method).title()?, groups }),
        nodes,
        input,
    ))
}

/// Whether the last axis of a sequence is its length: it is no number, or a convolution has put the channels first.
fn is_time(network: &Network<'_>, value: ValueId) -> bool {
    let is_channels_first = |node| matches!(network.shapes.settings(network.model, node), Some(Settings::Convolution(it)) if it.layout != Layout::ChannelsLast);
    let is_free = |length: &Dim| length.is_known() && length.fixed().is_none();
    network.shape(value).and_then(<[Dim]>::last).is_some_and(is_free)
        || network.maker(value).is_some_and(is_channels_first)
}

fn remainder((whole, divisor): (i64, i64)) -> Option<i64> {
    whole.checked_rem(divisor)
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
    let [rows, columns] = shape else { return None };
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
        let count = network.shape(value).and_then(|shape| shape.iter().product::<Dim>().fixed());
        network.learned_shape(value).is_some() && count == Some(channels)
    };
    let sum = network.next(product, |kind| kind == Kind::Reshape, &mut nodes);
    let sum =
        sum.filter(|&it| network.kind(it) == ADD && network.layer_of(it).is_none() && network.fixed(it).any(is_bias));
    sum.map_or_else(Nodes::new, |sum| nodes.into_iter().chain([sum]).collect())
}

/// A scale and a shift, where hidden operators work the scale out from a stored variance.
fn batch_normalization(network: &Network<'_>, sum: NodeId) -> Option<Found> {
    const RSQRT: Kind = Kind::Unary(Unary::Rsqrt);
    let model = network.model;
    network.fixed(sum).find(|&shift| network.kind(sum) == ADD && network.is_vector(shift))?;
    let product = network.maker(network.data(sum).next()?).filter(|&it| network.kind(it) == MUL)?;
    let factor = network.fixed(product).find(|&it| network.is_vector(it) && network.learned_shape(it).is_some())?;
    let maker = model[factor].producer()?;
    let mut operands = model[maker].present_inputs().filter_map(|value| model[value].producer());
    let is_inverse_root =
        network.kind(maker) == RSQRT || network.kind(maker) == MUL && operands.any(|it| network.kind(it) == RSQRT);
    let method = Kind::Normalization(Normalization::Batch).title().filter(|_| is_inverse_root)?;
    let part = Part::Normalization(part::Normalization { method, groups: None });
    Some((part, smallvec![product, sum], network.data(product).next()?))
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
        network.is_vector(value) && network.shape(value).is_some_and(has_channels)
    };
    let sum = network.only_reader(node).filter(|&sum| network.kind(sum) == ADD && network.layer_of(sum).is_none())?;
    network.fixed(sum).any(is_bias).then_some(sum)
}

pub fn fused_activation(network: &Network<'_>, node: NodeId) -> Option<&'static str> {
    let op = network.model.op(node);
    set_of(op).fused_activation(op, &network.model[node])?.title()
}
