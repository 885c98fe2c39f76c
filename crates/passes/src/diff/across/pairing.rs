//! Pairing the weights of two formats, from the surest evidence to the least.

use opscope_ir::NodeId;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{
    Side, anchors,
    arrays::{Array, Importance},
};
use crate::diff::Rules;

/// Signatures this close are of the same values. Unrelated ones are about 1 apart, and 8-bit copies 0.05.
pub const SAME: f64 = 1e-3;
const ALIKE: f64 = 0.25;
/// So many free weights of the same size are looked at for each.
const CANDIDATES: usize = 4096;

/// Figures of a weight that do not depend on the order of its elements.
#[derive(Clone, Copy)]
pub struct Signature {
    size: f64,
    waves: [f64; 4],
}

impl Signature {
    pub fn of(numbers: &[f64]) -> Self {
        let finite = || numbers.iter().filter(|number| number.is_finite());
        let size = (finite().map(|number| number * number).sum::<f64>() / numbers.len() as f64).sqrt();
        let mut waves = [0.0; 4];
        for number in finite().filter(|_| size > 0.0).map(|number| number / size) {
            for (sum, frequency) in waves.iter_mut().zip([0.11, 0.29, 0.53, 0.83]) {
                let turns = number * frequency + 0.25;
                *sum += 1.0 - 4.0 * (turns - turns.floor() - 0.5).abs();
            }
        }
        Self { size, waves: waves.map(|sum| sum / (numbers.len() as f64).sqrt()) }
    }

    pub fn distance(self, other: Self) -> f64 {
        let sizes = (self.size - other.size).abs() / self.size.max(other.size).max(f64::MIN_POSITIVE);
        self.waves.iter().zip(other.waves).fold(sizes, |largest, (a, b)| largest.max((a - b).abs()))
    }
}

struct Pairing<'a> {
    arrays: &'a [Vec<Array>; 2],
    is_taken: [Vec<bool>; 2],
    pairs: Vec<[usize; 2]>,
}

pub fn pair(sides: &[Side; 2], arrays: &[Vec<Array>; 2], rules: &Rules) -> Vec<[usize; 2]> {
    let mut pairing =
        Pairing { arrays, is_taken: arrays.each_ref().map(|all| vec![false; all.len()]), pairs: Vec::new() };
    let name = |side: usize, array: &Array| &sides[side].model[array.value].name;
    let is_authored = |side, array: &Array| name(side, array).contains('.') && array.folded.is_none();
    pairing.join(|side, array| is_authored(side, array).then(|| name(side, array)), |_| Some(0.0));

    let signatures = [0, 1].map(|side| {
        let sign = |(array, &is_taken): (&Array, &bool)| {
            let numbers = (!is_taken).then(|| array.read(&sides[side]).ok())??;
            Some(Signature::of(&numbers))
        };
        arrays[side].par_iter().zip(&pairing.is_taken[side]).map(sign).collect::<Vec<_>>()
    });
    let distance = |[a, b]: [usize; 2]| Some(signatures[0][a]?.distance(signatures[1][b]?));
    let within =
        |most: f64| move |pair| distance(pair).filter(|&it| it < most).map(|it| if it < SAME { 0.0 } else { it });
    let sorted = |array: &Array| {
        let mut dims = array.dims.clone();
        dims.sort_unstable();
        dims
    };
    let products = sides.each_ref().map(|side| {
        let products = side.steps.iter().filter(|step| step.has_kernel);
        products
            .flat_map(|step| step.nodes.iter().map(move |&node| (node, &step.settings)))
            .collect::<FxHashMap<_, _>>()
    });
    // One kernel may serve layers with other strides, which each format runs in its own order.
    pairing.join(|side, array| products[side].get(&array.reader).filter(|_| array.is_kernel()), within(SAME));
    pairing.join(|_, array| array.is_kernel().then_some(()), within(SAME));
    // Where every weight is another, as with `ignores_weights` it may be, likeness is chance and order tells more.
    let kernels = arrays[0].iter().filter(|array| array.is_kernel()).count();
    let alike = pairing.candidates(|_, array| array.is_kernel().then_some(()), within(ALIKE));
    let mut found: Vec<_> = alike.iter().map(|(_, pair)| pair[0]).collect();
    found.sort_unstable();
    found.dedup();
    if !rules.ignores_weights || 2 * (found.len() + pairing.pairs.len()) > kernels {
        pairing.take(alike);
    }
    pairing.join(|_, array| array.is_kernel().then(|| sorted(array)), |_| Some(0.0));
    pairing.join(|_, array| array.is_kernel().then_some(()), |_| Some(0.0));

    let anchors = anchors(sides, arrays, &pairing.pairs);
    let place = |side: usize, reader: NodeId| anchors[side][reader];
    let near = |side, array: &Array| Some(place(side, array.reader));
    pairing.join(near, within(SAME));
    pairing.join(|side, array| (!array.is_neutral(&sides[side])).then_some(()), within(SAME));
    let is_member = |array: &Array| array.importance == Importance::Member;
    let role = |side: usize, array: &Array| {
        let is_product =
            products[side].contains_key(&array.reader) || sides[side].model.op(array.reader).kind.multiplies();
        (place(side, array.reader), is_product)
    };
    pairing.join(|side, array| is_member(array).then(|| role(side, array)), |pair| distance(pair).or(Some(0.0)));

    let is_recurrent =
        |side: usize, array: &Array| sides[side].model.op(array.reader).kind == opscope_ir::Kind::Recurrent;
    pairing.join(
        |side, array| {
            (!is_member(array) && !is_recurrent(side, array)).then(|| (place(side, array.reader), array.dims.clone()))
        },
        |_| Some(0.0),
    );
    pairing.pairs
}

impl<'a> Pairing<'a> {
    /// Pairs free weights of one size and key, those of the lowest cost first and equal ones in order.
    fn join<K: Eq + std::hash::Hash>(
        &mut self,
        key: impl Fn(usize, &'a Array) -> Option<K>,
        cost: impl Fn([usize; 2]) -> Option<f64>,
    ) {
        self.take(self.candidates(key, cost));
    }

    fn candidates<K: Eq + std::hash::Hash>(
        &self,
        key: impl Fn(usize, &'a Array) -> Option<K>,
        cost: impl Fn([usize; 2]) -> Option<f64>,
    ) -> Vec<(f64, [usize; 2])> {
        let (mut places, mut classes) = (FxHashMap::default(), Vec::<[Vec<usize>; 2]>::new());
        for side in 0..2 {
            for (index, array) in self.arrays[side].iter().enumerate().filter(|it| !self.is_taken[side][it.0]) {
                if let Some(key) = key(side, array) {
                    let place = *places.entry((array.count(), key)).or_insert(classes.len());
                    classes.resize_with(places.len(), Default::default);
                    classes[place][side].push(index);
                }
            }
        }
        let mut found = Vec::new();
        for [olds, news] in &classes {
            let reach = (CANDIDATES * 256 / olds.len().max(1)).clamp(16, CANDIDATES);
            for (at, &old) in olds.iter().enumerate() {
                let near = news.iter().skip(at.saturating_sub(reach / 2)).take(reach);
                found.extend(near.filter_map(|&new| Some((cost([old, new])?, [old, new]))));
            }
        }
        found
    }

    fn take(&mut self, mut candidates: Vec<(f64, [usize; 2])>) {
        candidates.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        for (_, pair @ [old, new]) in candidates {
            if !self.is_taken[0][old] && !self.is_taken[1][new] {
                (self.is_taken[0][old], self.is_taken[1][new]) = (true, true);
                self.pairs.push(pair);
            }
        }
    }
}
