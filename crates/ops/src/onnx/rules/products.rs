//! Matrix products and recurrent layers.

use opscope_ir::{Dim, Kind};

use crate::{
    Definition,
    settings::{MatMul, Operands, Settings},
    shapes::{
        Element::Like,
        Inferred, Site,
        algebra::{self, Dims, Listed, Product, unify},
        element::INT32,
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "MatMul" => Definition::reading(Kind::MatMul, matmul).of_one_type(0..2),
        "MatMulInteger" => Definition::reading(Kind::MatMul, matmul).giving(INT32).quantized(),
        "QLinearMatMul" => {
            Definition::reading(Kind::MatMul, |_| Ok(MatMul::of(0, 3).into())).giving(&[Like(7)]).quantized()
        }
        "Gemm" => Definition::reading(Kind::Linear, |site| gemm(site, 1, 2)).of_one_type(0..3),
        "GroupedMatMul" => Definition::other(grouped).costly(),
        "Einsum" => Definition::reading(Kind::Einsum, |site| {
            Ok(Settings::Einsum {
                equation: site.text("equation").unwrap_or_default().to_owned().into(),
                operands: Operands::ALL,
            })
        }),
        "RNN" => Definition::own(Kind::Recurrent, |site| recurrent(site, 1)),
        "GRU" => Definition::own(Kind::Recurrent, |site| recurrent(site, 3)),
        "LSTM" => Definition::own(Kind::Recurrent, |site| recurrent(site, 4)),
        _ => return None,
    })
}

pub fn matmul(_: &Site) -> Inferred<Settings> {
    Ok(MatMul::of(0, 1).into())
}

/// The shape with its last two axes swapped, if the attribute says so.
pub fn transposed_if(site: &Site, flag: &str, shape: &[Dim]) -> Dims {
    let mut dims = Dims::from(shape);
    if let ([.., rows, columns], true) = (&mut dims[..], site.flag(flag)) {
        std::mem::swap(rows, columns);
    }
    dims
}

pub fn gemm(site: &Site, right: usize, bias: usize) -> Inferred<Settings> {
    // From opset 29 the left side may have any rank. Before opset 7, exporters relied on it being flattened.
    let flattens_left = site.opset() < 29;
    if flattens_left && !(site.opset() < 7 && site.shape(0).is_ok_and(|left| left.len() > 2)) {
        site.ranked::<2>(0)?;
    }
    let (transposes_left, transposes_right) = (site.flag("transA"), site.flag("transB"));
    let (right_shape, bias) = (Some(site.ranked(right)?), Some(bias));
    let flattens_left = flattens_left && !site.shape(0).is_ok_and(|left| left.len() == 2);
    Ok(MatMul { left: 0, right, transposes_left, transposes_right, flattens_left, right_shape, bias }.into())
}

fn grouped(site: &mut Site) -> Inferred {
    let ([rows, inner], [_, choices]) = (site.ranked(0)?, site.ranked(2)?);
    let weights = transposed_if(site, "transB", &site.ranked::<3>(1)?);
    site.set_product(algebra::matmul(&[rows, choices, inner], &weights[1..])?)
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
