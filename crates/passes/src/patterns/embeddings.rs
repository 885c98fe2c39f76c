//! Tables of tokens and positions, and learned tokens.

use opscope_ir::{Binary, Kind, NodeId, Reduction, Unary, ValueId};
use opscope_ops::{set_of, settings::Settings};
use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::{
    Level, Match, Part, Reading,
    layers::Found,
    masks::counts_up,
    matcher::{
        Name,
        Pattern::{self, AnyOf, Exactly, Fixed, Op},
    },
    network::{LONGEST_DETOUR, Network, Nodes, is_conversion, is_layout},
    spellings::{ADD, MUL, X},
};

/// JAX counts a negative index from the end, and fills the rows for those that are out of range.
const WRAPPED: Pattern =
    AnyOf(&[Op(Kind::Select, &[Op(Kind::Binary(Binary::Less), &[X, Exactly(0.0)]), Op(ADD, &[X, Fixed]), X]), X]);
const INDICES: Pattern = AnyOf(&[Op(Kind::Broadcast, &[WRAPPED]), WRAPPED]);
const LOOKUP: Pattern = Op(Kind::Gather, &[Fixed, INDICES]);
const BOUNDS: &[Pattern] = &[
    Op(Kind::Binary(Binary::GreaterOrEqual), &[INDICES, Fixed]),
    Op(Kind::Binary(Binary::LessOrEqual), &[INDICES, Fixed]),
];
const IN_RANGE: Pattern = Op(Kind::Reduce(Reduction::Other), &[Op(Kind::Binary(Binary::BitwiseAnd), BOUNDS)]);
const GUARDED_LOOKUP: Pattern = Op(Kind::Select, &[IN_RANGE, LOOKUP, Fixed]);

/// The table that a node looks rows up in, and the indices.
fn operands(network: &Network<'_>, node: NodeId) -> Option<(ValueId, ValueId)> {
    let kind = Some(network.kind(node)).filter(|kind| matches!(kind, Kind::Gather | Kind::Embedding))?;
    let table =
        network.fixed(node).find(|&value| network.learned_shape(value).is_some_and(|shape| shape.len() == 2))?;
    let input = |slot| network.model[node].input(slot);
    match network.shapes.settings(network.model, node) {
        Some(Settings::Gather { data, indices, axis: 0, .. }) => input(data).zip(input(indices)),
        _ if kind == Kind::Embedding => Some(table).zip(network.model[node].present_inputs().find(|&it| it != table)),
        _ => None,
    }
    .filter(|&(data, _)| network.learned_shape(data).is_some())
}

pub fn table(network: &Network<'_>, node: NodeId) -> Option<ValueId> {
    network.roles.stored(operands(network, node)?.0)
}

pub fn lookup(network: &Network<'_>, node: NodeId) -> Option<Found> {
    let (table, indices) = operands(network, node)?;
    let (rows, width) = match network.shapes.settings(network.model, node) {
        // The table has a column for each token, and may be packed.
        Some(Settings::Gather { axis: 1, .. }) => {
            let [width, rows] = network.model.weight(table)?.dims()[..] else { return None };
            (rows.try_into().ok()?, width.try_into().ok()?)
        }
        _ => {
            let [rows, width] = network.shape(table)? else { return None };
            (rows.fixed()?, width.fixed()?)
        }
    };
    let part = match counts_up(network, indices, true) {
        true => Part::PositionEmbedding { positions: rows, width, added: false },
        false if !network.is_data(indices) && biases_scores(network, node) => {
            Part::RelativePositions { distances: rows, heads: width }
        }
        false => Part::Embedding { rows, width },
    };
    let whole = || GUARDED_LOOKUP.at(network, network.only_reader(node)?);
    let is_spelled = set_of(network.model.op(node)).broadcasts_explicitly();
    match is_spelled.then(|| whole().or_else(|| LOOKUP.at(network, node))).flatten() {
        Some(captures) if network.is_closed(&network.ordered(captures.nodes.clone())) => {
            Some((part, captures.nodes.clone(), captures.value(Name::Input)?))
        }
        _ => Some((part, smallvec![node], indices)),
    }
}

/// Whether a node's result reaches a softmax by nothing but rearranging, adding and masking.
fn biases_scores(network: &Network<'_>, node: NodeId) -> bool {
    let way = std::iter::successors(network.readers(node).next(), |&node| network.readers(node).next());
    let passes = |kind| is_layout(kind) || matches!(kind, ADD | Kind::Select | Kind::Slice | Kind::Broadcast);
    let end = way.take(LONGEST_DETOUR).map(|node| network.kind(node)).find(|&kind| !passes(kind));
    matches!(end, Some(Kind::Softmax | Kind::Attention))
}

/// One place of each sequence, on its way into a head or out of the model.
pub fn token(network: &Network<'_>, node: NodeId) -> Option<Found> {
    let input = network.model[node].input(0).filter(|&input| network.shape(input).is_some_and(|it| it.len() == 3))?;
    if !network.model.main().outputs.contains(&network.model[node].output(0)?) {
        let head = network.layer_after(node, is_conversion, &mut Nodes::new());
        head.filter(|it| it.part.projects() || it.part.normalizes())?;
    }
    network.shape(network.model[node].output(0)?).filter(|shape| shape.len() == 2)?;
    let index = match network.shapes.settings(network.model, node)? {
        Settings::Gather { indices, axis: 1, .. } => {
            network.shapes.integers(network.model[node].input(indices)?)?.pop()?
        }
        Settings::Slice { cuts } => cuts.into_iter().find(|cut| cut.drops_axis && cut.axis == 1)?.start,
        _ => return None,
    };
    Some((Part::Token { index: index.fixed()? }, smallvec![node], input))
}

/// Adds the stored sequences that are added or joined to the data, other than within attention.
pub fn find(network: &mut Network<'_>, nodes: &[NodeId], attention: &[Match]) {
    let inside: FxHashSet<_> = attention.iter().flat_map(|found| &found.readings[0].nodes).collect();
    for &node in nodes {
        if let Some((part, input)) =
            sines(network, node).or_else(|| stored_sequence(network, node)).filter(|_| !inside.contains(&node))
        {
            network.add_layer(part, smallvec![node], input);
        }
    }
}

/// The sum of a sequence and as many vectors that hidden operators make of sines.
fn sines(network: &Network<'_>, node: NodeId) -> Option<(Part, ValueId)> {
    let model = network.model;
    let table = network.fixed(node).next().filter(|&it| network.kind(node) == ADD && !network.is_vector(it))?;
    let input = network.data(node).next().filter(|&input| network.shape(input).is_some_and(|it| it.len() == 3))?;
    let (positions, width) = (network.length(table, 2)?, network.length(table, 1)?);
    let way = std::iter::successors(model[table].producer(), |&node| model[model[node].input(0)?].producer());
    let joins = |kind| is_layout(kind) || matches!(kind, Kind::Concat | Kind::Stack | Kind::Tile | Kind::Broadcast);
    let origin = way.take(LONGEST_DETOUR * 2).map(|node| network.kind(node)).find(|&kind| !joins(kind));
    matches!(origin, Some(Kind::Unary(Unary::Sin | Unary::Cos)))
        .then_some((Part::PositionEmbedding { positions, width, added: true }, input))
}

fn stored_sequence(network: &Network<'_>, node: NodeId) -> Option<(Part, ValueId)> {
    let kind = Some(network.kind(node)).filter(|&kind| matches!(kind, ADD | Kind::Concat))?;
    let (input, stored) = (network.data(node).next()?, network.fixed(node).next()?);
    let (rows, width) = match (network.learned_shape(stored)?, network.shape(input)?) {
        (&[.., rows, width], [_, _, _]) => (rows, width),
        (&[width], [_, _, _]) => (1, width),
        _ => return None,
    };
    let (rows, width) = (i64::try_from(rows).ok()?, i64::try_from(width).ok()?);
    let output = network.model[node].output(0)?;
    if [input, stored, output].iter().any(|&value| network.length(value, 1) != Some(width)) || width < 2 {
        return None;
    }
    let is_one_sequence = network.learned_shape(stored)?.iter().rev().skip(2).all(|&length| length == 1);
    let part = match kind {
        ADD if rows > 1 && !network.is_vector(stored) => {
            Part::PositionEmbedding { positions: rows, width, added: true }
        }
        Kind::Concat if network.length(stored, 2) == Some(rows) => Part::LearnedTokens { tokens: rows, width },
        _ => return None,
    };
    is_one_sequence.then_some((part, input))
}

/// Embeddings whose rows are then multiplied by a number.
pub fn scaled(network: &Network<'_>) -> Vec<Match> {
    let embeddings = network.layers.iter().filter(|layer| matches!(*layer.part, Part::Embedding { .. }));
    let scaled = embeddings.filter_map(|layer| {
        let mut nodes = layer.nodes.clone();
        let product = network.next(layer.last, is_conversion, &mut nodes)?;
        nodes.push(product);
        let reading = Reading { makes_group: false, ..network.reading(layer.part.clone(), nodes) };
        (network.kind(product) == MUL && network.data(product).count() == 1).then(|| Match {
            level: Level::Chain,
            anchor: layer.last,
            readings: vec![reading],
        })
    });
    scaled.collect()
}
