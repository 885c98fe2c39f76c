//! How many tokens an expert can expect, where an export leaves that to the run.

use opscope_ir::{Kind, Model, NodeId, Origin};
use rustc_hash::FxHashMap;

use super::{Shapes, Symbol};

/// No more operators than this turn a router's choices into one expert's mask.
const LONGEST_WAY: usize = 8;

/// Gives each length that counts the choices of one among several an even share of them as its nominal size.
pub fn spread_evenly(model: &Model, shapes: &mut Shapes) {
    let inputs = shapes.symbols.iter().filter(|symbol| symbol.is_input);
    let sizes: FxHashMap<_, _> = inputs.map(|symbol| (symbol.name.as_str(), symbol.nominal)).collect();
    let even_share = |count: NodeId| {
        let way = std::iter::successors(model[count].input(0), |&value| model[model[value].producer()?].input(0));
        let (router, choices) = way.take(LONGEST_WAY).find_map(|value| match model[value].origin {
            Origin::Node { node, slot: 1 } if model.op(node).kind == Kind::TopK => Some((node, value)),
            _ => None,
        })?;
        let experts = shapes.ty(model[router].input(0)?).shape()?.last()?.fixed().filter(|&experts| experts > 1)?;
        let size = |name: &str| sizes.get(name).copied().unwrap_or(Symbol::NOMINAL);
        let lengths =
            shapes.ty(choices).shape()?.iter().map(|it| it.fixed().map(|it| it as f64).or(it.estimate(&size)));
        Some(lengths.product::<Option<f64>>()? / experts as f64)
    };
    let shares: Vec<_> = shapes.symbols.iter().map(|it| even_share(it.origin.filter(|_| !it.is_input)?)).collect();
    for (symbol, share) in shapes.symbols.iter_mut().zip(shares) {
        (symbol.nominal, symbol.is_routed) = (share.unwrap_or(symbol.nominal), share.is_some());
    }
}
