//! Matrix products and recurrent layers.

use opscope_ir::Dim;

use super::{INT32, SAME, check_same_type};
use crate::shapes::{
    algebra::{self, Dims, Listed, Product, unify},
    rule::{
        Element::Like,
        Inferred,
        Rule::{self, Costly},
        require,
    },
    site::Site,
};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "MatMul" => Costly(SAME, |site| check_same_type(site, 0..2).and_then(|()| matmul(site, 1))),
        "MatMulInteger" => Costly(INT32, |site| matmul(site, 1)),
        "QLinearMatMul" => Costly(&[Like(7)], |site| matmul(site, 3)),
        "Gemm" => Costly(SAME, |site| check_same_type(site, 0..3).and_then(|()| gemm(site, 1, 2))),
        "GroupedMatMul" => Costly(SAME, grouped),
        "Einsum" => Costly(SAME, einsum),
        "RNN" => Costly(SAME, |site| recurrent(site, 1)),
        "GRU" => Costly(SAME, |site| recurrent(site, 3)),
        "LSTM" => Costly(SAME, |site| recurrent(site, 4)),
        _ => return None,
    })
}

/// The first input times the one in this slot.
pub fn matmul(site: &mut Site, right: usize) -> Inferred {
    site.set_product(algebra::matmul(site.shape(0)?, site.shape(right)?)?)
}

/// The shape with its last two axes swapped, if the attribute says so.
pub fn transposed_if(site: &Site, flag: &str, shape: &[Dim]) -> Dims {
    let mut dims = Dims::from(shape);
    if let ([.., rows, columns], true) = (&mut dims[..], site.flag(flag)) {
        std::mem::swap(rows, columns);
    }
    dims
}

pub fn gemm(site: &mut Site, right: usize, bias: usize) -> Inferred {
    // From opset 29 the left side may have any rank. Before opset 7, exporters relied on it being flattened.
    let a: Dims = match site.shape(0) {
        _ if site.opset() >= 29 => site.shape(0)?.into(),
        Ok([rows, rest @ ..]) if site.opset() < 7 && rest.len() > 1 => {
            [rows.clone(), rest.iter().product()].into_iter().collect()
        }
        _ => site.ranked::<2>(0)?.into_iter().collect(),
    };
    let b = transposed_if(site, "transB", &site.ranked::<2>(right)?);
    let product = algebra::matmul(&transposed_if(site, "transA", &a), &b)?;
    if let Some(bias) = site.input(bias).and_then(|bias| bias.ty.shape()) {
        algebra::broadcast(&product.shape, bias)?;
    }
    site.set_product(product)
}

fn grouped(site: &mut Site) -> Inferred {
    let ([rows, inner], [_, choices]) = (site.ranked(0)?, site.ranked(2)?);
    let weights = transposed_if(site, "transB", &site.ranked::<3>(1)?);
    site.set_product(algebra::matmul(&[rows, choices, inner], &weights[1..])?)
}

fn einsum(site: &mut Site) -> Inferred {
    let operands: Vec<_> = (0..site.input_count()).map(|slot| site.shape(slot)).collect::<Inferred<_>>()?;
    site.set_product(algebra::einsum(site.text("equation").unwrap_or_default(), &operands)?)
}

fn recurrent(site: &mut Site, gates: i64) -> Inferred {
    let ([_, _, features], weight @ [_, _, taken], [_, _, hidden]) =
        (&site.ranked(0)?, &site.ranked(1)?, site.ranked(2)?);
    require!(unify(features, taken).is_some(), "{features} features do not fit a weight of shape {}", Listed(weight));
    recurrent_outputs(site, gates, taken, site.int("hidden_size").map_or(hidden, Dim::from))
}

pub fn recurrent_outputs(site: &mut Site, gates: i64, features: &Dim, hidden: Dim) -> Inferred {
    let directions = Dim::from(if site.text("direction") == Some("bidirectional") { 2 } else { 1 });
    let [first, second, _] = site.ranked(0)?;
    let (all, last) = if site.flag("layout") {
        ([&first, &second, &directions, &hidden], [&first, &directions, &hidden])
    } else {
        ([&first, &directions, &second, &hidden], [&directions, &second, &hidden])
    };
    (1..3).try_for_each(|slot| site.set_shape(slot, &last.map(Dim::clone)))?;
    site.set_product(Product::summing(all.into_iter().cloned().collect(), &((features + &hidden) * gates)))
}
