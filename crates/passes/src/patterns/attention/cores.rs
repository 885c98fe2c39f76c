//! The core of attention: one operator, or two products around a softmax.

use super::EFFORT;
use crate::patterns::{
    Part,
    masks::{Masks, Sense},
    network::{LONGEST_DETOUR, Layer, Network, Nodes, is_layout},
    part::Attention,
    spellings::{ADD, MUL, SOFTMAX, SUM},
};
use opscope_ir::{Activation, Binary, Category, DType, Dim, Kind, NodeId, Unary, ValueId};
use opscope_ops::{
    set_of,
    settings::{Fused, Settings},
};
use smallvec::{SmallVec, smallvec};

/// What lies between the projections.
pub(super) struct Core {
    pub queries: ValueId,
    pub keys: ValueId,
    pub values: ValueId,
    pub nodes: Nodes,
    pub last: NodeId,
    pub masks: SmallVec<[(ValueId, Sense); 2]>,
    /// What is known so far.
    pub settings: Attention,
    /// Whether one operator makes the queries, keys and values too.
    pub projects: bool,
}

pub(super) fn fused(network: &Network<'_>, node: NodeId) -> Option<Core> {
    let Fused::Attention(fused) = network.shapes.fused(network.model, node)? else { return None };
    let input = |slot| network.model[node].input(slot);
    let queries = input(0)?;
    let operand = |slot| input(slot).filter(|&value| network.is_data(value)).unwrap_or(queries);
    let (keys, values) = if fused.has_one_input { (queries, queries) } else { (operand(1), operand(2)) };
    let sense = |mask| if network.shapes.ty(mask).dtype() == Some(DType::Bool) { Sense::Keeps } else { Sense::Added };
    let settings = Attention {
        heads: fused.heads,
        kv_heads: fused.kv_heads.and_then(|heads| unrepeated(network, values, heads)),
        head_size: fused.head_size,
        rotary: fused.is_rotary,
        causal: fused.is_causal,
        window: fused.window,
        ..Attention::default()
    };
    let masks = fused.mask.and_then(input).map(|mask| (mask, sense(mask))).into_iter().collect();
    Some(Core { queries, keys, values, nodes: smallvec![node], last: node, masks, settings, projects: fused.projects })
}

pub(super) fn is_product(network: &Network<'_>, node: NodeId) -> bool {
    matches!(network.kind(node), Kind::MatMul | Kind::Linear | Kind::Einsum) && factors(network, node).is_some()
}

/// The two computed factors of a product.
fn factors(network: &Network<'_>, node: NodeId) -> Option<[ValueId; 2]> {
    let input = |slot| network.roles.source(network.model[node].input(slot)?);
    network.data(node).nth(1)?;
    match network.shapes.settings(network.model, node) {
        Some(Settings::MatMul(product)) => Some([input(product.left)?, input(product.right)?]),
        _ => network.data(node).collect::<SmallVec<[_; 2]>>().into_inner().ok(),
    }
}

/// The layer that ends in a division, if it is a softmax over the last axis.
pub(super) fn spelled_softmax<'a>(network: &'a Network<'_>, division: NodeId) -> Option<&'a Layer> {
    let layer = network.layer_of(division).filter(|it| *it.part == Part::Activation { function: SOFTMAX })?;
    let &sum = layer.nodes.iter().find(|&&node| network.kind(node) == SUM)?;
    let Settings::Reduce { axes, .. } = network.shapes.settings(network.model, sum)? else { return None };
    let last = network.shape(layer.input)?.len() as i64 - 1;
    matches!(&axes?[..], [axis] if [Some(-1), Some(last)].contains(&axis.fixed())).then_some(layer)
}

pub(super) fn spelled(network: &Network<'_>, masks: &Masks<'_>, softmax: NodeId) -> Option<Core> {
    let steps = spelled_softmax(network, softmax);
    let logits = steps.map(|layer| layer.input).or_else(|| network.data(softmax).next())?;
    if let Some(Settings::Along { axis }) = network.shapes.settings(network.model, softmax) {
        let rank = network.shape(logits).map(|shape| shape.len() as i64);
        axis.fixed().filter(|&axis| axis == -1 || rank.is_none_or(|rank| axis == rank - 1))?;
    }
    let mut nodes = Nodes::new();
    let scores = scoring(network, logits, &mut nodes, &mut { EFFORT })?;
    let mut found = SmallVec::new();
    let mut is_altered = network.model[scores].present_inputs().count() > 2;
    for pair in nodes.windows(2) {
        let others = network.model[pair[1]].present_inputs().filter(|&value| network.maker(value) != Some(pair[0]));
        match network.kind(pair[1]) {
            ADD => found.extend(others.map(|mask| (mask, Sense::Added))),
            Kind::Select => found.extend(masks.condition(pair[1])),
            _ => {}
        }
        let kind = network.kind(pair[1]);
        let scales = matches!(kind, MUL | Kind::Binary(Binary::Divide)) && others_are_numbers(network, pair[1]);
        is_altered |= !is_layout(kind) && !scales;
    }
    nodes.extend(steps.into_iter().flat_map(|layer| layer.nodes.iter().copied()).chain([softmax]));
    let (last, weights) = weighting(network, softmax, &mut nodes)?;
    let [mut queries, mut keys] = factors(network, scores)?;
    let [first, second] = factors(network, last)?;
    let values = if network.maker(first) == Some(weights) { second } else { first };
    let mut settings = Attention { causal: (!is_altered).then_some(false), ..Attention::default() };
    let transposes =
        matches!(network.shapes.settings(network.model, scores), Some(Settings::MatMul(it)) if it.transposes_left);
    if let Some(([first, second], result)) = network.einsum_terms(scores) {
        // The softmax runs over the keys.
        let has_keys_first = result.chars().last().is_some_and(|last| !second.contains(last));
        if has_keys_first {
            (queries, keys) = (keys, queries);
        }
        let term = if has_keys_first { &second } else { &first };
        let lengths = network.shape(queries).filter(|shape| shape.len() == 4 && term.len() == 4).unwrap_or_default();
        // Both have the axis of the heads, which is kept, and that of a head's width, which is summed over.
        let shared = |is_kept| {
            let is_wanted = |it: char| first.contains(it) && second.contains(it) && result.contains(it) == is_kept;
            let mut found = term.chars().zip(lengths).skip(1).filter(|&(letter, _)| is_wanted(letter));
            found.next().filter(|_| found.next().is_none())?.1.fixed()
        };
        (settings.heads, settings.head_size) = shared(true).zip(shared(false)).unzip();
        settings.kv_heads = settings.heads.and_then(|heads| unrepeated(network, values, heads));
        if let Some([kv_heads, group, size]) =
            grouped(network, queries, term, if has_keys_first { &first } else { &second })
        {
            (settings.heads, settings.kv_heads, settings.head_size) =
                (kv_heads.checked_mul(group), Some(kv_heads), Some(size));
        }
    } else if network.kind(scores) != Kind::Einsum && !transposes {
        settings.head_size = network.length(queries, 1);
        if network.shape(logits).is_some_and(|shape| shape.len() == 4) {
            settings.heads = network.length(logits, 3);
            let own = network
                .length(values, 3)
                .filter(|_| values == second && network.shape(values).is_some_and(|it| it.len() == 4));
            settings.kv_heads = own.and_then(|heads| unrepeated(network, values, heads));
        }
    }
    Some(Core { queries, keys, values, nodes, last, masks: found, settings, projects: false })
}

/// The last three lengths of queries that are `[batch, tokens, heads of keys, group, size]`, by the terms of the scores.
fn grouped(network: &Network<'_>, queries: ValueId, own: &str, keys: &str) -> Option<[i64; 3]> {
    let [_, _, heads, group, size] = network.shape(queries)? else { return None };
    let fits = keys.len() == 4 && own.chars().map(|letter| keys.contains(letter)).eq([true, false, true, false, true]);
    Some([heads.fixed()?, group.fixed()?, size.fixed()?]).filter(|_| fits && own.chars().last() == keys.chars().last())
}

fn others_are_numbers(network: &Network<'_>, node: NodeId) -> bool {
    network.data(node).count() == 1 && network.fixed(node).all(|value| network.is_vector(value))
}

/// The product that a softmax's input comes from. `path` gets it and then the nodes after it.
fn scoring(network: &Network<'_>, value: ValueId, path: &mut Nodes, effort: &mut usize) -> Option<NodeId> {
    use Binary::{Add, Divide, Max, Multiply, Subtract};
    let node = network.maker(value)?;
    *effort = effort.checked_sub(1)?;
    let scores = match network.kind(node) {
        _ if is_product(network, node) => node,
        Kind::Binary(Add | Divide | Max | Multiply | Subtract)
        | Kind::Select
        | Kind::Clip
        | Kind::Concat
        | Kind::Activation(Activation::Tanh) => network.data(node).find_map(|it| scoring(network, it, path, effort))?,
        kind if is_layout(kind) => scoring(network, network.data(node).next()?, path, effort)?,
        _ => return None,
    };
    path.push(node);
    Some(scores)
}

/// The product that a softmax's result goes into, and the node that hands it over.
fn weighting(network: &Network<'_>, softmax: NodeId, nodes: &mut Nodes) -> Option<(NodeId, NodeId)> {
    let mut last = softmax;
    for _ in 0..LONGEST_DETOUR {
        if let Some(product) = network.readers(last).take(EFFORT).find(|&next| is_product(network, next)) {
            nodes.push(product);
            return Some((product, last));
        }
        // Rows without any key are tested for, and set to zero.
        let is_test = |next: &NodeId| network.kind(*next) == Kind::Unary(Unary::Other);
        nodes.extend(network.readers(last).take(EFFORT).filter(is_test));
        let passes = |kind| is_layout(kind) || matches!(kind, Kind::Select | Kind::Slice | Kind::Broadcast | MUL);
        last = network.readers(last).take(EFFORT).find(|&next| passes(network.kind(next)))?;
        nodes.push(last);
    }
    None
}

/// How many heads there were before each was repeated for a group of queries.
fn unrepeated(network: &Network<'_>, mut value: ValueId, mut heads: i64) -> Option<i64> {
    for _ in 0..LONGEST_DETOUR {
        let Some(node) = network.maker(network.before_layout(value)) else { break };
        let (input, output) = (network.data(node).next(), network.model[node].output(0));
        match network.kind(node) {
            Kind::Broadcast | Kind::Tile => {
                let (before, after) = (network.shape(input?)?, network.shape(output?)?);
                if set_of(network.model.op(node)).broadcasts_explicitly() {
                    // Its new axes may be anywhere.
                    let size = |shape: &[Dim]| shape.iter().product::<Dim>();
                    return heads
                        .checked_div(size(after).exact_div(&size(before))?.fixed()?)
                        .filter(|&heads| heads > 0);
                }
                // The first axis is the batch.
                for (before, after) in before.iter().rev().zip(after.get(1..)?.iter().rev()) {
                    if let Some(before) = before.fixed() {
                        heads = heads.checked_mul(before)?.checked_div(after.fixed()?)?;
                    }
                }
            }
            Kind::Slice if network.shape(input?) == network.shape(output?) => {}
            Kind::Other | Kind::Unknown if network.model.op(node).category != Category::Data => return None,
            _ => break,
        }
        value = input?;
    }
    Some(heads).filter(|&heads| heads > 0)
}
