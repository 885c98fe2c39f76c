//! Finding where the factors of a value lie once its axes are regrouped.

use opscope_ir::Dim;

use super::Factor;

/// More ways than this are not tried for one operator.
const MOST_WAYS: usize = 16;

/// Each way to put the factors of the shape `from` into the shape `to`, the likeliest first. Both have the old lengths.
/// There are several only for a factor that was 1, and none if one is split.
pub fn ways(factors: &[Factor], from: &[Dim], to: &[Dim]) -> Vec<Vec<Factor>> {
    let mut ways = vec![Vec::<Factor>::new()];
    for factor in factors {
        let places = places(factor, from, to);
        let extend = |way: &Vec<Factor>| -> Vec<_> {
            let in_order = places.iter().filter(|place| way.last().is_none_or(|last| last.axis <= place.axis));
            let mut places: Vec<_> = in_order.collect();
            places.sort_by_key(|place| place.old == Dim::ONE && way.last().is_some_and(|last| last.axis == place.axis));
            places.into_iter().map(|place| way.iter().chain([place]).cloned().collect()).collect()
        };
        ways = ways.iter().flat_map(extend).take(MOST_WAYS).collect();
    }
    ways
}

/// An axis of its own comes first, then one that it leads.
pub fn places(factor: &Factor, from: &[Dim], to: &[Dim]) -> Vec<Factor> {
    let outside = from.iter().take(factor.axis).product::<Dim>() * &factor.outer;
    let holds = |axis: usize| {
        let outer = outside.exact_div(&to[..axis].iter().product())?;
        to[axis].exact_div(&(&outer * &factor.old))?;
        Some(Factor { axis, outer, ..factor.clone() })
    };
    let mut places: Vec<_> = (0..to.len()).filter_map(holds).collect();
    places.sort_by_key(|place| (to[place.axis] != place.old, place.outer != Dim::ONE));
    places
}

/// What a shape with the old lengths becomes.
pub fn new_shape(old: &[Dim], factors: &[Factor]) -> Vec<Dim> {
    let mut shape = old.to_vec();
    factors.iter().for_each(|factor| shape[factor.axis] = shape[factor.axis].floor_div(&factor.old));
    factors.iter().for_each(|factor| shape[factor.axis] = &shape[factor.axis] * &factor.new);
    shape
}
