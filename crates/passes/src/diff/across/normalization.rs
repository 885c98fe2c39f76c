//! A batch normalization as the factor and the shift that it gives each channel.

use opscope_ir::{Binary, Kind, NodeId, Unary, ValueId};

use super::{
    Side,
    steps::{Family, Step},
};

/// A spelled-out one computes its constants through at most so many operators in a row.
const DEEPEST: usize = 8;

/// The only reader of a node's result, past changes of layout.
pub fn next(side: &Side, node: NodeId) -> Option<NodeId> {
    let only = |&node: &NodeId| if let [reader] = side.flow.consumers(node) { Some(*reader) } else { None };
    std::iter::successors(only(&node), only).find(|&reader| !side.model.op(reader).kind.only_rearranges())
}

/// A product with a constant and then a sum with one, which is all that some converters leave of it.
pub fn bare(side: &Side, first: NodeId) -> Option<Step> {
    let nodes = [first, next(side, first)?];
    let kinds = nodes.map(|node| side.model.op(node).kind);
    (kinds == [Binary::Multiply, Binary::Add].map(Kind::Binary)).then(|| Step::new(Family::Normalization, "", &nodes))
}

/// The factors, then the shifts.
pub fn affine(side: &Side, norm: &Step, count: usize) -> Option<[Vec<f64>; 2]> {
    let model = side.model;
    let (mut factors, mut shifts) = (vec![1.0; count], vec![0.0; count]);
    for &node in &norm.nodes {
        let is_data = |slot| model[node].input(slot).is_some_and(|value| side.roles.source(value).is_some());
        let constant = || evaluate(side, model[node].input(usize::from(is_data(0)))?, count, DEEPEST);
        let (ones, zeros) = (vec![1.0; count], vec![0.0; count]);
        let [times, plus] = match model.op(node).kind {
            Kind::Normalization(_) => of_operator(side, node, norm.epsilon?, count)?,
            Kind::Binary(Binary::Multiply) => [constant()?, zeros],
            Kind::Binary(Binary::Add) => [ones, constant()?],
            Kind::Binary(Binary::Divide) if is_data(0) => [constant()?.into_iter().map(f64::recip).collect(), zeros],
            Kind::Binary(Binary::Subtract) if is_data(0) => [ones, constant()?.iter().map(|it| -it).collect()],
            kind if kind.only_rearranges() => continue,
            _ => return None,
        };
        for at in 0..count {
            (factors[at], shifts[at]) = (factors[at] * times[at], shifts[at] * times[at] + plus[at]);
        }
    }
    Some([factors, shifts])
}

fn of_operator(side: &Side, node: NodeId, epsilon: f64, count: usize) -> Option<[Vec<f64>; 2]> {
    let operand = |words: &[&str], otherwise: Option<f64>| {
        let is_it = |&value: &ValueId| side.port(node, value).split('_').any(|word| words.contains(&word));
        let found = side.model[node].present_inputs().find(is_it);
        found.map_or_else(|| Some(vec![otherwise?; count]), |value| evaluate(side, value, count, DEEPEST))
    };
    let (mean, variance) = (operand(&["mean"], None)?, operand(&["var", "variance"], None)?);
    let scale = operand(&["scale", "weight", "gamma"], Some(1.0))?;
    let shift = operand(&["b", "bias", "beta", "offset"], Some(0.0))?;
    let factors: Vec<_> = (0..count).map(|at| scale[at] / (variance[at] + epsilon).sqrt()).collect();
    let shifts = (0..count).map(|at| shift[at] - mean[at] * factors[at]).collect();
    Some([factors, shifts])
}

/// A constant with one number for each channel, or one for all.
fn evaluate(side: &Side, value: ValueId, count: usize, depth: usize) -> Option<Vec<f64>> {
    let model = side.model;
    if let Some(weight) = model.weight(value) {
        let length = [1, count as u64].into_iter().find(|&length| length == weight.elements())?;
        return Some(weight.decoder().ok()?.read(0..length).ok()?.into_iter().cycle().take(count).collect());
    }
    let node = model[value].producer()?;
    let operand = |slot| evaluate(side, model[node].input(slot)?, count, depth.checked_sub(1)?);
    let each = |apply: fn(f64) -> f64| Some(operand(0)?.into_iter().map(apply).collect());
    let both =
        |apply: fn(f64, f64) -> f64| Some(operand(0)?.iter().zip(operand(1)?).map(|(&a, b)| apply(a, b)).collect());
    match model.op(node).kind {
        Kind::Unary(Unary::Sqrt) => each(f64::sqrt),
        Kind::Unary(Unary::Rsqrt) => each(|number| number.sqrt().recip()),
        Kind::Unary(Unary::Reciprocal) => each(f64::recip),
        Kind::Unary(Unary::Negate) => each(|number| -number),
        Kind::Binary(Binary::Add) => both(|a, b| a + b),
        Kind::Binary(Binary::Subtract) => both(|a, b| a - b),
        Kind::Binary(Binary::Multiply) => both(|a, b| a * b),
        Kind::Binary(Binary::Divide) => both(|a, b| a / b),
        kind if kind.only_rearranges() || matches!(kind, Kind::Identity | Kind::Dequantize) => operand(0),
        _ => None,
    }
}

/// The weights from which a normalization's constant operand is computed.
pub fn ingredients(side: &Side, operand: ValueId) -> Vec<ValueId> {
    let (mut level, mut found) = (vec![operand], Vec::new());
    for _ in 0..DEEPEST {
        let (stored, computed): (Vec<_>, Vec<_>) = level.into_iter().partition(|&it| side.model.weight(it).is_some());
        found.extend(stored);
        let makers = computed.into_iter().filter_map(|value| side.model[value].producer());
        level = makers.flat_map(|node| side.model[node].present_inputs().take(2)).collect();
    }
    found
}
