//! Comparing two weights whose formats order their axes differently.

use opscope_ir::{DataError, Kind, limits};

use super::{
    Side,
    arrays::{Array, Channels},
    pairing::{SAME, Signature},
};
use crate::diff::{Distance, Rules, numbers, weights::Difference};

/// An order of axes is judged by so many elements.
const SAMPLES: u64 = 512;
/// No weight has more axes that are longer than 1.
const MOST_AXES: usize = 5;
/// What float32 leaves of a converter's arithmetic, in decibels.
const ROUNDING_DB: f64 = 100.0;

/// The length and the stride with which each axis of one weight is read, to give the order of the other.
type Order = Vec<(u64, u64)>;

pub fn difference(sides: &[Side; 2], arrays: [&Array; 2], rules: &Rules) -> Difference {
    let [was, now] = [0, 1].map(|side| arrays[side].weight(&sides[side]).type_name());
    let mut phrases: Vec<_> = (was != now).then(|| format!("{was} → {now}")).into_iter().collect();
    let mut difference = Difference::default();
    let folded = (0..2).find_map(|side| Some(sides[side].name(arrays[side].folded.as_ref()?.normalization)));
    match (!rules.ignores_weights).then(|| measure(sides, arrays)) {
        None => {}
        Some(Ok((distance, remark))) => {
            let is_rounding = distance.is_within(rules.tolerance.unwrap_or(ROUNDING_DB));
            phrases.extend(remark.clone().filter(|_| !is_rounding));
            difference.is_exact = distance.differing == 0 && remark.is_none();
            difference.distance = Some(distance).filter(|it| it.differing > 0 && !is_rounding);
            phrases
                .extend(folded.filter(|_| difference.distance.is_some()).map(|name| format!("with {name} folded in")));
        }
        Some(Err(reason)) => difference.unread = Some(reason.to_string()),
    }
    Difference { message: phrases.join(", "), ..difference }
}

fn measure(sides: &[Side; 2], arrays: [&Array; 2]) -> Result<(Distance, Option<String>), DataError> {
    let weights = [0, 1].map(|side| arrays[side].weight(&sides[side]));
    if arrays[0].count() > limits::REARRANGED_ELEMENTS && weights[0].dims() == weights[1].dims() {
        return Ok((numbers::distance(weights[0], weights[1])?.unwrap_or_default(), None));
    }
    let numbers = [arrays[0].read(&sides[0])?, arrays[1].read(&sides[1])?];
    // The one with more axes is read in the order of the other.
    let moved = usize::from(arrays[1].dims.len() >= arrays[0].dims.len());
    let (source, target) = (arrays[moved], arrays[1 - moved]);
    let samples = || (0..SAMPLES).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15) % source.count());
    let noise = |order: &&Order| {
        let errors = samples().map(|at| numbers[moved][position(order, at) as usize] - numbers[1 - moved][at as usize]);
        errors.map(|error| if error.is_finite() { error * error } else { 1.0 }).sum::<f64>()
    };
    let channel = |it: Channels, at: u64| at / it.stride % it.count;
    let keeps_channels = |order: &&Order| match source.channels.zip(target.channels) {
        Some((from, to)) => samples().all(|at| channel(from, position(order, at)) == channel(to, at)),
        None => true,
    };
    let orders = orders(&source.dims, &target.dims);
    let best = orders.iter().filter(keeps_channels).min_by(|a, b| noise(a).total_cmp(&noise(b)));
    let in_place = vec![(source.count(), 1)];
    let order = best.unwrap_or(&in_place);
    let mut distance = Distance::default();
    for (chunk, own) in (0..).step_by(1 << 16).zip(numbers[1 - moved].chunks(1 << 16)) {
        let other: Vec<_> =
            (chunk..chunk + own.len() as u64).map(|at| numbers[moved][position(order, at) as usize]).collect();
        if moved == 0 { distance.add(&other, own) } else { distance.add(own, &other) }
    }
    if distance.is_unrelated() && Signature::of(&numbers[0]).distance(Signature::of(&numbers[1])) < 10.0 * SAME {
        if sides[0].model.op(arrays[0].reader).kind == Kind::Recurrent {
            return Err(DataError::Missing("the formats order a recurrent layer's gates differently".into()));
        }
        let is_transposed = orders.iter().any(|other| 100.0 * noise(&other) < noise(&order));
        return Ok((
            distance,
            Some(if is_transposed { "transposed" } else { "the same values in another order" }.into()),
        ));
    }
    let pairs = || samples().map(|at| (numbers[moved][position(order, at) as usize], numbers[1 - moved][at as usize]));
    let pairs = || pairs().map(|(a, b)| if moved == 0 { (a, b) } else { (b, a) });
    let factor = pairs().map(|(was, now)| was * now).sum::<f64>() / pairs().map(|(was, _)| was * was).sum::<f64>();
    let is_multiple = pairs().all(|(was, now)| (was * factor - now).abs() <= 1e-5 * now.abs());
    let is_scaled = is_multiple && source.count() > 1 && (factor - 1.0).abs() > 1e-3;
    Ok((distance, is_scaled.then(|| format!("multiplied by {}", factor as f32))))
}

fn position(order: &Order, mut at: u64) -> u64 {
    order.iter().rev().fold(0, |position, &(length, stride)| {
        let index = at % length;
        at /= length;
        position + index * stride
    })
}

/// The orders of the axes `from` that give the shape `to`, where neighbours may merge.
fn orders(from: &[u64], to: &[u64]) -> Vec<Order> {
    let axes: Order = (0..from.len()).map(|axis| (from[axis], from[axis + 1..].iter().product())).collect();
    let mut orders = vec![axes];
    for place in (0..from.len()).filter(|_| from.len() <= MOST_AXES) {
        let swapped = |order: &Order, other: usize| {
            let mut order = order.clone();
            order.swap(place, other);
            order
        };
        orders = orders.iter().flat_map(|order| (place..order.len()).map(|other| swapped(order, other))).collect();
    }
    let ends = |lengths: &mut dyn Iterator<Item = u64>| -> Vec<u64> {
        let running = |product: &mut u64, length| {
            *product *= length;
            Some(*product)
        };
        lengths.scan(1, running).collect()
    };
    let wanted = ends(&mut to.iter().copied());
    orders.retain(|order| {
        let own = ends(&mut order.iter().map(|axis| axis.0));
        wanted.iter().all(|end| own.contains(end))
    });
    orders
}
