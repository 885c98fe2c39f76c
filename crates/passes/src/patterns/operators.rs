//! Single operators that papers have a word for: pooling, upsampling, recurrence, a learned scale, and a stack's first state.

use opscope_ir::{Dim, Kind, NodeId, Reduction};
use opscope_ops::settings::{Fused, Settings};
use smallvec::smallvec;

use super::{
    Level, Match, Part,
    layers::Found,
    network::{Network, Nodes, is_layout},
    part::Pool,
    spellings::{ADD, MEAN, MUL},
};

pub fn find(network: &Network<'_>, nodes: &[NodeId]) -> Vec<Match> {
    let found = nodes.iter().filter(|&&node| network.layer_of(node).is_none()).filter_map(|&node| {
        let part = match network.kind(node) {
            _ if network.roles.is_start(node) => queries(network, node),
            Kind::Pool(reduction) => pool(network, node, reduction),
            MEAN => mean(network, node),
            Kind::Recurrent => recurrent(network, node),
            Kind::Resize => upsampling(network, node),
            MUL => scale(network, node),
            _ => None,
        };
        Some(Match { level: Level::Layer, anchor: node, readings: vec![network.reading(part?, smallvec![node])] })
    });
    found.collect()
}

/// Average pooling, as a sum and a division.
pub fn average(network: &Network<'_>, division: NodeId) -> Option<Found> {
    let mut nodes = Nodes::new();
    let sum = network.averaged(division, &mut nodes)?;
    let part =
        if let Kind::Pool(_) = network.kind(sum) { pool(network, sum, Reduction::Mean) } else { mean(network, sum) };
    Some((part?, nodes, network.model[sum].input(0)?))
}

fn pool(network: &Network<'_>, node: NodeId, reduction: Reduction) -> Option<Part> {
    let method = match reduction {
        Reduction::Max => "max",
        Reduction::Mean => "average",
        _ => return None,
    };
    let leaves_one_place = |shape: &[Dim]| shape.iter().skip(1).filter(|length| **length != Dim::ONE).count() <= 1;
    let global = network.shape(network.model[node].output(0)?).is_some_and(leaves_one_place);
    let pool = Pool { method, ..Pool::default() };
    Some(Part::Pool(match network.shapes.settings(network.model, node)? {
        // One that halves the image is just that, even where it leaves one pixel.
        Settings::Pool { windows, .. } if !global || windows.iter().any(|window| window.stride == 2) => {
            let kernel = windows.iter().map(|window| window.kernel.fixed().filter(|_| window.dilation == 1));
            Pool {
                kernel: kernel.collect::<Option<_>>()?,
                stride: windows.iter().map(|it| it.stride).collect(),
                ..pool
            }
        }
        Settings::Resize { lengths, .. } if !global => {
            Pool { output: lengths.iter().map(Dim::fixed).collect::<Option<_>>()?, ..pool }
        }
        _ if global => Pool { global, ..pool },
        _ => return None,
    }))
}

/// Over both spatial axes of an image, whether its channels come first or last.
fn mean(network: &Network<'_>, node: NodeId) -> Option<Part> {
    network.shape(network.model[node].input(0)?).filter(|shape| shape.len() == 4)?;
    let Settings::Reduce { axes, .. } = network.shapes.settings(network.model, node)? else { return None };
    let mut axes: Vec<_> = axes?.iter().map(|axis| Some(axis.fixed()?.rem_euclid(4))).collect::<Option<_>>()?;
    axes.sort_unstable();
    matches!(axes[..], [2, 3] | [1, 2]).then(|| Part::Pool(Pool { method: "average", global: true, ..Pool::default() }))
}

fn recurrent(network: &Network<'_>, node: NodeId) -> Option<Part> {
    let Fused::Recurrent { cell, hidden, is_bidirectional } = network.shapes.fused(network.model, node)? else {
        return None;
    };
    let inputs = network.length(network.model[node].input(0)?, 1)?;
    Some(Part::Recurrent { cell, inputs, hidden, bidirectional: is_bidirectional })
}

/// By a whole number, the same along two axes.
fn upsampling(network: &Network<'_>, node: NodeId) -> Option<Part> {
    let node = &network.model[node];
    let (before, after) = (network.shape(node.input(0)?)?, network.shape(node.output(0)?)?);
    let factor = |(before, after): (&Dim, &Dim)| {
        let (before, after) = (before.fixed()?, after.fixed()?);
        (after.checked_rem(before)? == 0).then(|| after / before)
    };
    let changed = before.iter().zip(after).filter(|(before, after)| before != after);
    match changed.map(factor).collect::<Option<Vec<_>>>()?[..] {
        [down, across] if down == across => Some(Part::Upsampling { factor: down }),
        _ => None,
    }
}

/// The last step of a residual branch, as in ConvNeXt.
fn scale(network: &Network<'_>, node: NodeId) -> Option<Part> {
    let factor = network.fixed(node).find(|&factor| network.is_vector(factor))?;
    let channels = i64::try_from(network.learned_shape(factor)?.iter().copied().max()?).ok()?;
    network.layer_making(network.before_layout(network.data(node).next()?)).filter(|layer| layer.part.projects())?;
    let sum = network.next(node, is_layout, &mut smallvec![])?;
    (channels > 1 && network.kind(sum) == ADD && network.data(sum).count() == 2)
        .then_some(Part::LayerScale { channels })
}

fn queries(network: &Network<'_>, node: NodeId) -> Option<Part> {
    let (model, output) = (network.model, network.model[node].output(0)?);
    let learned = network.roles.learned(model, node).next().is_some();
    Some(Part::Queries { tokens: network.length(output, 2)?, width: network.length(output, 1)?, learned })
}
