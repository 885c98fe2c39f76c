//! Patch merging: each 2×2 square of a feature map becomes one place with four times the channels.

use opscope_ir::{Dim, Kind, NodeId, ValueId};
use opscope_ops::settings::Settings;
use smallvec::smallvec;

use super::{
    Part,
    layers::Found,
    network::{Network, Nodes, is_conversion},
};

const SQUARE: usize = 4;

pub fn layer(network: &Network<'_>, node: NodeId) -> Option<Found> {
    let (mut nodes, image) = match network.kind(node) {
        Kind::Transpose => regrouped(network, node)?,
        Kind::Concat => sliced(network, node)?,
        _ => return None,
    };
    // Maps of odd size are padded first.
    let input = network.before(image, |kind| kind == Kind::Pad, &mut nodes);
    Some((Part::PatchMerging, nodes, input))
}

/// Of `[batch, rows, 2, columns, 2, channels]`, the twos move next to the channels and join them.
fn regrouped(network: &Network<'_>, node: NodeId) -> Option<(Nodes, ValueId)> {
    let grid = network.model[node].input(0)?;
    let [_, _, down, _, across, channels] = network.shape(grid)? else { return None };
    let Settings::Transpose { order: Some(order) } = network.shapes.settings(network.model, node)? else { return None };
    let mut nodes: Nodes = smallvec![node];
    let split = network.maker(grid).filter(|&it| network.kind(it) == Kind::Reshape)?;
    let join = network.next(node, is_conversion, &mut nodes).filter(|&it| network.kind(it) == Kind::Reshape)?;
    let joined = network.length(network.model[join].output(0)?, 1)?;
    nodes.extend([split, join]);
    let is_square = [down, across].map(Dim::fixed) == [Some(2); 2] && matches!(order[..], [0, 1, 3, _, _, 5]);
    (is_square && Some(joined) == channels.fixed()?.checked_mul(SQUARE as i64))
        .then_some((nodes, network.model[split].input(0)?))
}

/// Four cuts of one map, each of every second row and column, joined along the channels.
fn sliced(network: &Network<'_>, node: NodeId) -> Option<(Nodes, ValueId)> {
    let (mut nodes, mut image): (Nodes, _) = (smallvec![node], None);
    network.data(node).nth(SQUARE - 1).filter(|_| network.data(node).nth(SQUARE).is_none())?;
    for quarter in network.data(node) {
        let whole = network.before(quarter, |kind| kind == Kind::Slice, &mut nodes);
        let ([_, rows, columns, channels], [_, down, across, own]) = (network.shape(whole)?, network.shape(quarter)?)
        else {
            return None;
        };
        let halves = |whole: &Dim, half: &Dim| {
            whole.fixed().is_some() && whole.fixed() == half.fixed().and_then(|it| it.checked_mul(2))
        };
        (*image.get_or_insert(whole) == whole && halves(rows, down) && halves(columns, across) && channels == own)
            .then_some(())?;
    }
    let takes_every_second = |&slice: &NodeId| match network.shapes.settings(network.model, slice) {
        Some(Settings::Slice { cuts }) => cuts.iter().any(|cut| cut.step.fixed() == Some(2)),
        _ => false,
    };
    let joined = network.length(network.model[node].output(0)?, 1)?;
    (nodes.iter().any(takes_every_second) && Some(joined) == network.length(image?, 1)?.checked_mul(SQUARE as i64))
        .then_some((nodes, image?))
}
