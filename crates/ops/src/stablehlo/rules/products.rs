//! Products of tensors.

use opscope_ir::{Dim, Kind};

use super::list;
use crate::{
    Definition,
    settings::{MatMul, Operands, Settings},
    shapes::{
        Halt, Inferred, Site,
        algebra::{self, Axes, Dims, Listed, Product, joined, unify},
        require,
    },
};

pub fn define(name: &str, _: &str) -> Option<Definition> {
    Some(match name {
        "dot" => Definition::reading(Kind::MatMul, |_| Ok(MatMul::of(0, 1).into())),
        "dot_general" => Definition::own(Kind::MatMul, multiply).described_by(describe),
        "einsum" => Definition::reading(Kind::Einsum, |site| {
            let equation = site.text("einsum_config").unwrap_or_default().to_owned().into();
            Ok(Settings::Einsum { equation, operands: Operands::ALL })
        }),
        _ => return None,
    })
}

/// One operand of `dot_general`.
struct Factor<'a> {
    shape: &'a [Dim],
    batch: Axes,
    contracted: Axes,
    others: Axes,
}

impl Factor<'_> {
    fn lengths(&self, axes: &[usize]) -> Dims {
        axes.iter().map(|&axis| self.shape[axis].clone()).collect()
    }
}

fn factors<'a>(site: &Site<'a, '_>) -> Inferred<[Factor<'a>; 2]> {
    let factor = |position: usize, batch, contracted| {
        let shape = site.shape(position)?;
        let batch = algebra::axes(list(site, batch), shape.len())?;
        let contracted = algebra::axes(list(site, contracted), shape.len())?;
        let others = (0..shape.len()).filter(|axis| !batch.contains(axis) && !contracted.contains(axis)).collect();
        Ok(Factor { shape, batch, contracted, others })
    };
    let left = factor(0, "lhs_batching_dimensions", "lhs_contracting_dimensions")?;
    let right = factor(1, "rhs_batching_dimensions", "rhs_contracting_dimensions")?;
    for (own, other) in [(&left.batch, &right.batch), (&left.contracted, &right.contracted)] {
        let (own, other) = (left.lengths(own), right.lengths(other));
        let agree = own.len() == other.len() && own.iter().zip(&other).all(|(a, b)| unify(a, b).is_some());
        require!(agree, "the lengths {} and {} of the paired axes differ", Listed(&own), Listed(&other));
    }
    Ok([left, right])
}

fn multiply(site: &mut Site) -> Inferred {
    let [left, right] = factors(site)?;
    let shape = joined(&[&left.lengths(&left.batch), &left.lengths(&left.others), &right.lengths(&right.others)]);
    site.set_product(Product::summing(shape, &left.lengths(&left.contracted).iter().product()))
}

/// As a product of matrices if it is one, and else as an equation.
fn describe(site: &Site) -> Inferred<Settings> {
    let [left, right] = factors(site)?;
    let leading = left.batch.len();
    let has_batch_first = left.batch.iter().copied().eq(0..leading) && left.batch == right.batch;
    if let ([summed], [other], [_]) = (&left.contracted[..], &right.contracted[..], &right.others[..])
        && has_batch_first
        && summed + 1 == left.shape.len()
        && (leading == 0 || left.others.len() == 1)
    {
        return Ok(MatMul { transposes_right: *other > leading, ..MatMul::of(0, 1) }.into());
    }
    let letters: Vec<_> = ('a'..='z').collect();
    let (first, unused) = letters
        .get(..left.shape.len() + right.shape.len())
        .ok_or(Halt::unknown("it has too many axes for an equation"))?
        .split_at(left.shape.len());
    let mut second = unused.to_vec();
    let pairs = left.batch.iter().zip(&right.batch).chain(left.contracted.iter().zip(&right.contracted));
    pairs.for_each(|(&own, &other)| second[other] = first[own]);
    let kept = left.batch.iter().chain(&left.others).map(|&axis| first[axis]);
    let result: String = kept.chain(right.others.iter().map(|&axis| second[axis])).collect();
    let equation = format!("{},{}->{result}", String::from_iter(first), String::from_iter(second));
    Ok(Settings::Einsum { equation: equation.into(), operands: Operands::ALL })
}
