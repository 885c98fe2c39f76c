//! Cutting an image into windows, putting it together again, and shifting it in between.

use opscope_ir::{Dim, Kind, NodeId, ValueId};
use opscope_ops::settings::{Cut, Settings};
use smallvec::smallvec;

use super::{
    Part,
    layers::Found,
    network::{LONGEST_DETOUR, Network, Nodes, is_conversion},
};

/// Of `[batch, rows of windows, rows, columns of windows, columns, channels]`, the middle two swap.
const SWAP: [i64; 6] = [0, 1, 3, 2, 4, 5];

/// A transpose between reshapes, with the padding before a cut or the cropping after a merge.
pub fn regrouping(network: &Network<'_>, node: NodeId) -> Option<Found> {
    let grid =
        network.model[node].input(0).filter(|&grid| network.shape(grid).is_some_and(|it| it.len() == SWAP.len()))?;
    let Settings::Transpose { order } = network.shapes.settings(network.model, node)? else { return None };
    order.filter(|order| order[..] == SWAP)?;
    let reshapes = |kind| kind == Kind::Reshape || is_conversion(kind);
    let mut nodes: Nodes = smallvec![node];
    let mut input = network.before(grid, reshapes, &mut nodes);
    let after =
        |node| std::iter::successors(network.only_reader(node), |&it| network.only_reader(it)).take(LONGEST_DETOUR);
    let last = after(node).take_while(|&next| reshapes(network.kind(next))).inspect(|&next| nodes.push(next)).last()?;
    let (rows, columns) = ([4, 3].map(|axis| network.length(grid, axis)), network.length(grid, 2)?);
    let holds_windows = |value, rows: i64| match network.shape(value) {
        Some([_, tokens, _]) => tokens.fixed() == rows.checked_mul(columns),
        _ => false,
    };
    let cuts = rows[0].filter(|&rows| network.model[last].output(0).is_some_and(|it| holds_windows(it, rows)));
    let (rows, merges) = match (cuts, rows[1].filter(|&rows| holds_windows(input, rows))) {
        (Some(rows), _) if network.shape(input)?.len() == 4 => (rows, false),
        (_, Some(rows)) => (rows, true),
        _ => return None,
    };
    if merges {
        nodes.extend(
            after(last).take_while(|&next| network.kind(next) == Kind::Slice && network.layer_of(next).is_none()),
        );
    } else {
        input = network.before(input, |kind| kind == Kind::Pad, &mut nodes);
    }
    Some((Part::Windows { size: [rows, columns], merges }, nodes, input))
}

/// A roll along one axis or two, spelled as a tail that is put before its head.
pub fn shift(network: &Network<'_>, node: NodeId) -> Option<Found> {
    let (mut nodes, mut input) = rolled(network, node)?;
    if let Some((earlier, start)) = network.maker(input).and_then(|from| rolled(network, from)) {
        let both = network.ordered(nodes.iter().copied().chain(earlier).collect());
        if network.is_closed(&both) {
            (nodes, input) = (both, start);
        }
    }
    Some((Part::Shift, nodes, input))
}

fn rolled(network: &Network<'_>, node: NodeId) -> Option<(Nodes, ValueId)> {
    let [Some(tail), Some(head)] = network.model[node].inputs[..] else { return None };
    let slice = |value| -> Option<(NodeId, ValueId, Cut)> {
        let slice =
            network.maker(value).filter(|&it| network.kind(node) == Kind::Concat && network.kind(it) == Kind::Slice)?;
        let Settings::Slice { cuts } = network.shapes.settings(network.model, slice)? else { return None };
        let [cut] = cuts.into_inner().ok()?;
        Some((slice, network.data(slice).next()?, cut))
    };
    let ((first, input, tail), (second, other, head)) = (slice(tail)?, slice(head)?);
    let is_whole =
        network.shape(input).filter(|shape| shape.len() > 2)? == network.shape(network.model[node].output(0)?)?;
    let meet = tail.start.is_known() && tail.start == head.end && head.start == Dim::ZERO && tail.axis == head.axis;
    (input == other && is_whole && meet).then(|| (smallvec![first, second, node], input))
}
