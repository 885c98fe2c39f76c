//! Attention, in one operator or as two products around a softmax, with its projections.

mod extent;

use std::sync::Arc;

use opscope_ir::{Activation, Binary, Category, DType, Dim, Kind, NodeId, Reduction, Unary, ValueId};
use opscope_ops::{
    set_of,
    settings::{Fused, Settings},
};
use smallvec::{SmallVec, smallvec};

use super::{
    Level, Match, Part,
    masks::{Masks, Sense, tightest},
    network::{LONGEST_DETOUR, Layer, Network, Nodes, is_conversion, is_layout},
    part::{Attention, Operand},
    spellings::{ADD, DIV, MUL, SOFTMAX, SUM},
};

/// How many nodes a search visits between a projection and the scores, or between those and the softmax.
const EFFORT: usize = 96;

/// What lies between the projections.
struct Core {
    queries: ValueId,
    keys: ValueId,
    values: ValueId,
    nodes: Nodes,
    last: NodeId,
    masks: SmallVec<[(ValueId, Sense); 2]>,
    /// What is known so far.
    settings: Attention,
    /// Whether one operator makes the queries, keys and values too.
    projects: bool,
}

pub fn find(network: &mut Network<'_>, nodes: &[NodeId]) -> Vec<Match> {
    let (mut masks, mut projections) = (Masks::new(network), Vec::new());
    let found = nodes.iter().filter_map(|&node| {
        let core = match network.kind(node) {
            Kind::Softmax => spelled(network, &masks, node),
            DIV if spelled_softmax(network, node).is_some() => spelled(network, &masks, node),
            Kind::Attention => fused(network, node),
            _ => None,
        };
        Some(complete(network, &mut masks, core?, node, &mut projections))
    });
    let matches = found.flatten().collect();
    for (node, operand) in projections {
        if let Some(Part::Linear(linear)) = network.part_mut(node) {
            linear.makes = Some(operand);
        }
    }
    matches
}

fn fused(network: &Network<'_>, node: NodeId) -> Option<Core> {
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

fn is_product(network: &Network<'_>, node: NodeId) -> bool {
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
fn spelled_softmax<'a>(network: &'a Network<'_>, division: NodeId) -> Option<&'a Layer> {
    let layer = network.layer_of(division).filter(|it| *it.part == Part::Activation { function: SOFTMAX })?;
    let &sum = layer.nodes.iter().find(|&&node| network.kind(node) == SUM)?;
    let Settings::Reduce { axes, .. } = network.shapes.settings(network.model, sum)? else { return None };
    let last = network.shape(layer.input)?.len() as i64 - 1;
    matches!(&axes?[..], [axis] if [Some(-1), Some(last)].contains(&axis.fixed())).then_some(layer)
}

fn spelled(network: &Network<'_>, masks: &Masks<'_>, softmax: NodeId) -> Option<Core> {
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

/// The way back from the core to the projections.
struct Trace<'a> {
    network: &'a Network<'a>,
    nodes: Nodes,
    is_rotary: bool,
    effort: usize,
}

impl<'a> Trace<'a> {
    /// The first projection that a value comes from. All nodes on the way to any are kept.
    fn projection(&mut self, value: ValueId) -> Option<&'a Layer> {
        let network = self.network;
        let node = network.maker(value)?;
        self.effort = self.effort.checked_sub(1)?;
        if let Some(layer) = network.layer_of(node) {
            self.is_rotary |= *layer.part == Part::RotaryEmbedding;
            let found = match *layer.part {
                Part::Linear(_) | Part::Convolution(_) => layer,
                Part::RotaryEmbedding | Part::Normalization(_) => self.projection(layer.input)?,
                _ => return None,
            };
            self.nodes.extend_from_slice(&layer.nodes);
            return Some(found);
        }
        let is_private = |value| network.maker(value).is_none_or(|from| network.only_reader(from).is_some());
        let passes = match (network.kind(node), network.model.op(node).category) {
            // A residual path has other readers.
            (ADD, _) => network.data(node).all(is_private) || network.data(node).count() == 1,
            (Kind::Unary(Unary::Sin | Unary::Cos) | Kind::Reduce(Reduction::Mean), _) => false,
            (kind, category) => {
                use Category::{Data, Math, Quantization, Reduction, Shape, Tensor, Transform};
                is_layout(kind)
                    || !kind.multiplies()
                        && matches!(category, Data | Math | Quantization | Reduction | Shape | Tensor | Transform)
            }
        };
        let inputs = network.data(node).filter(|_| passes);
        let found = inputs.fold(None, |found, input| found.or(self.projection(input)))?;
        self.nodes.push(node);
        Some(found)
    }

    /// The projection to fewer channels that this one widens again.
    fn bottleneck(&mut self, up: &Layer) -> Option<&'a Layer> {
        let (network, mut nodes) = (self.network, Nodes::new());
        let skips = |kind| is_layout(kind) || matches!(kind, Kind::Split | Kind::Slice);
        let mut down = network.layer_making(network.before(up.input, skips, &mut nodes))?;
        if down.part.normalizes() {
            nodes.extend_from_slice(&down.nodes);
            down = network.layer_making(network.before(down.input, skips, &mut nodes))?;
        }
        let ((width, _), (narrow, wide)) = (down.part.widths()?, up.part.widths()?);
        let is_bottleneck = matches!(*down.part, Part::Linear(_)) && narrow < width && narrow < wide;
        let is_private = nodes
            .iter()
            .chain([&down.last])
            .all(|&node| network.readers(node).all(|next| network.kind(next) != ADD || nodes.contains(&next)));
        (is_bottleneck && is_private).then(|| {
            self.nodes.extend(nodes.into_iter().chain(down.nodes.iter().copied()));
            down
        })
    }
}

/// The whole attention and, if it has projections of its own, its core. Adds those to `projections` if they are three.
fn complete(
    network: &Network<'_>,
    masks: &mut Masks<'_>,
    mut core: Core,
    anchor: NodeId,
    projections: &mut Vec<(NodeId, Operand)>,
) -> Vec<Match> {
    if let Some(nodes) = extent::second_term(network, anchor, core.last) {
        core.nodes.extend_from_slice(&nodes);
        core.last = nodes[nodes.len() - 1];
    }
    let mut settings = core.settings;
    let mut trace = Trace { network, nodes: core.nodes.clone(), is_rotary: settings.rotary, effort: 0 };
    let [queries, keys, values] = [core.queries, core.keys, core.values].map(|value| {
        trace.effort = if core.projects { 0 } else { EFFORT };
        trace.projection(value)
    });
    // If all come from one layer, what is before it is the model's own width.
    let are_apart = queries.zip(values).is_some_and(|(queries, values)| queries.input != values.input);
    let [low_queries, low_values] = [queries, values].map(|up| trace.bottleneck(up.filter(|_| are_apart)?));
    settings.latent = low_values.and(values).and_then(|up| Some(up.part.widths()?.0));
    settings.rotary = trace.is_rotary;
    settings.cross = match (low_queries.or(queries), low_values.or(keys)) {
        (Some(queries), Some(keys)) => Some(!shares_source(network, queries.input, keys.input)),
        _ if core.projects => Some(!shares_source(network, core.queries, core.keys)),
        _ => shares_source(network, core.queries, core.keys).then_some(false),
    };
    if let Some(causal) = tightest(core.masks.iter().map(|&(mask, sense)| masks.causal(mask, sense))) {
        (settings.causal, settings.window) = (Some(true), settings.window.or(causal.window));
    }
    let (inner, mut whole) = (trace.nodes.clone(), trace.nodes);
    let output = network.layer_after(core.last, is_layout, &mut whole).filter(|layer| layer.part.projects());
    if settings.heads.is_none() && settings.head_size.is_some() && settings.head_size == network.length(core.values, 1)
    {
        // The heads share an axis with the batch, and are side by side again in the last projection.
        let (width, size) = (output.and_then(|layer| layer.part.widths()), settings.head_size.filter(|&size| size > 0));
        settings.heads =
            width.zip(size).filter(|((width, _), size)| width % size == 0).map(|((width, _), size)| width / size);
    }
    let found = |level, part: Part, extents: Vec<Nodes>| {
        let part = Arc::new(part);
        Match { level, anchor, readings: extents.into_iter().map(|it| network.reading(part.clone(), it)).collect() }
    };
    let mut matches = Vec::new();
    if let [Some(queries), Some(keys), Some(values)] = [queries, keys, values].map(|it| it.map(|layer| layer.last)) {
        if queries != keys && keys != values && values != queries {
            projections.extend([(queries, Operand::Queries), (keys, Operand::Keys), (values, Operand::Values)]);
        }
        let is_bias = |&(mask, sense): &(ValueId, Sense)| {
            let is_per_head = |value| network.shape(value).is_some_and(|it| it.iter().rev().nth(2) != Some(&Dim::ONE));
            let stored = network.roles.stored(mask).filter(|_| sense == Sense::Added && is_per_head(mask));
            stored.is_some_and(|stored| network.learned_shape(stored).is_some() && is_per_head(stored))
                && network.length(mask, 3) == settings.heads
        };
        let part = Part::AttentionCore { rotary: settings.rotary, bias: core.masks.iter().any(is_bias) };
        matches.push(found(Level::Chain, part, extent::of_core(network, &core.nodes, core.last, &inner).into()));
    }
    let has_side_branches = settings.cross == Some(false) && output.is_some();
    let input = low_queries
        .or(queries)
        .filter(|_| has_side_branches)
        .map(|it| network.before(it.input, is_conversion, &mut Nodes::new()));
    let widest = input.and_then(|input| extent::with_side_branches(network, &whole, input));
    let extents = [widest, output.map(|_| whole), Some(inner)].into_iter().flatten().collect();
    matches.push(found(Level::Block, Part::Attention(settings), extents));
    matches
}

/// Whether the keys are made from the sequence that the queries are, whatever positions are added to either.
fn shares_source(network: &Network<'_>, queries: ValueId, keys: ValueId) -> bool {
    let skips = |kind| is_layout(kind) || matches!(kind, Kind::Split | Kind::Slice | Kind::Gather);
    let start = network.before(queries, skips, &mut Nodes::new());
    let mut sources: SmallVec<[ValueId; 4]> = smallvec![start, network.before_layout(queries)];
    match (network.layer_making(start), network.maker(start)) {
        (Some(layer), _) if layer.part.normalizes() => sources.push(network.before_layout(layer.input)),
        (None, Some(sum)) if network.kind(sum) == ADD => {
            sources.extend(network.data(sum).next().map(|value| network.before_layout(value)));
        }
        _ => {}
    }
    // Keys may be pooled or convolved first, which takes a few steps.
    let mut pending: Vec<_> = vec![network.roles.source(keys).unwrap_or(keys)];
    for next in 0..LONGEST_DETOUR * 2 {
        let Some(&value) = pending.get(next) else { break };
        if sources.contains(&value) {
            return true;
        }
        let maker =
            network.maker(value).filter(|&node| !is_product(network, node) && network.kind(node) != Kind::Attention);
        pending.extend(maker.into_iter().flat_map(|node| network.data(node).take(LONGEST_DETOUR)));
    }
    false
}
