//! Telling normalizations apart, by what their statistics are taken over.

use opscope_ir::{Dim, Kind, NodeId, Normalization, Unary, ValueId};
use opscope_ops::{
    settings::{Layout, Settings},
    shapes::algebra::{self, Dims},
};
use smallvec::smallvec;

use super::{
    Part,
    layers::Found,
    matcher::{Captures, Name},
    network::{Network, Nodes},
    part,
    spellings::{ADD, MUL, SUB},
};

pub fn spelled(
    network: &Network<'_>,
    mut method: Normalization,
    captures: &Captures,
    last: NodeId,
) -> Option<part::Normalization> {
    let mut groups = None;
    if let (Normalization::Group, Some(mean)) = (method, captures.value(Name::Mean)) {
        groups = network.length(mean, 1);
    } else if method == Normalization::Group {
        let (input, output) = (captures.value(Name::Input)?, network.model[last].output(0)?);
        let channels = |value| network.shape(value)?.get(1)?.fixed();
        groups = channels(captures.value(Name::Core)?);
        let differ = |a: Option<i64>, b: Option<i64>| a.zip(b).is_some_and(|(a, b)| a != b);
        if differ(channels(input), channels(output)) || differ(channels(input).zip(groups).and_then(remainder), Some(0))
        {
            return None;
        }
    } else if let Some(mean) = captures.value(Name::Mean).and_then(|mean| with_kept_axes(network, mean)) {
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
pub fn over_axes(network: &Network<'_>, node: NodeId) -> Option<Found> {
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

/// The shape of a mean, with a length of 1 for each axis that it was taken over.
fn with_kept_axes(network: &Network<'_>, mean: ValueId) -> Option<Dims> {
    let (node, shape) = (network.maker(mean)?, network.shape(mean)?);
    let reduction = network.averaged(node, &mut Nodes::new()).unwrap_or(node);
    match network.shapes.settings(network.model, reduction) {
        Some(Settings::Reduce { axes: Some(axes), keeps_axes: false }) => {
            algebra::unsqueeze(network.shape(network.model[reduction].output(0)?)?, &algebra::fixed(&axes)?).ok()
        }
        _ => Some(shape.into()),
    }
}

/// Only one that returns its statistics takes them from the data.
pub fn of_rows(network: &Network<'_>, captures: &Captures) -> Option<part::Normalization> {
    let (core, input) = (captures.value(Name::Core)?, captures.value(Name::Input)?);
    let [Some(_), Some(mean), Some(_)] = network.model[network.maker(core)?].outputs[..] else { return None };
    let ([one, rows, width], [statistics]) = (network.shape(core)?, network.shape(mean)?) else { return None };
    let fits = *one == Dim::ONE && rows == statistics && network.shape(input)?.last() == Some(width);
    Some(part::Normalization {
        method: Kind::Normalization(Normalization::Layer).title().filter(|_| fits)?,
        groups: None,
    })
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

/// A scale and a shift, where hidden operators work the scale out from a stored variance.
pub fn frozen(network: &Network<'_>, sum: NodeId) -> Option<Found> {
    const RSQRT: Kind = Kind::Unary(Unary::Rsqrt);
    let model = network.model;
    network.fixed(sum).find(|&shift| network.kind(sum) == ADD && network.is_vector(shift))?;
    let product = network.maker(network.data(sum).next()?).filter(|&it| network.kind(it) == MUL)?;
    let factor = network.fixed(product).find(|&it| network.is_vector(it) && network.learned_shape(it).is_some())?;
    let maker = model[network.unspread(factor).last()?].producer()?;
    let mut operands =
        model[maker].present_inputs().filter_map(|value| model[network.unspread(value).last()?].producer());
    let is_inverse_root =
        network.kind(maker) == RSQRT || network.kind(maker) == MUL && operands.any(|it| network.kind(it) == RSQRT);
    let method = Kind::Normalization(Normalization::Batch).title().filter(|_| is_inverse_root)?;
    let part = Part::Normalization(part::Normalization { method, groups: None });
    let is_centring = |&node: &NodeId| {
        network.kind(node) == SUB
            && network.only_reader(node) == Some(product)
            && model[node].input(1).is_some_and(|mean| network.is_vector(mean))
    };
    let first = network.maker(network.data(product).next()?).filter(is_centring).unwrap_or(product);
    Some((part, smallvec![first, product, sum], network.data(first).next()?))
}
