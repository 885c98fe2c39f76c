//! Matrix products, tables and recurrent layers. Their settings give the shapes of their weights, which may be packed.

use opscope_ir::{Dim, Kind};

use crate::{
    Definition,
    coreml::{
        arguments::integer,
        rules::{last_axes, recurrent_macs},
    },
    settings::{MatMul, Settings},
    shapes::{
        Inferred, Site,
        algebra::{self, Listed, joined, unify},
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    let table = |_: &Site| Ok(Settings::Gather { data: 1, indices: 0, axis: 1, batch_axes: 0 });
    Some(match name {
        "innerProduct" => Definition::own(Kind::Linear, inner_product)
            .described_by(|site| Ok(by_weight(site, ["inputChannels", "outputChannels"]).into())),
        "batchedMatmul" => Definition::own(Kind::MatMul, batched_product).described_by(|site| Ok(product(site).into())),
        "dot" => Definition::other(|site| {
            let (batch, [channels, _, _]) = last_axes(site, 0)?;
            site.set_product(algebra::Product::summing(joined(&[batch, &[Dim::ONE; 3]]), channels))
        })
        .costly(),
        "embedding" => Definition::own(Kind::Embedding, |site| {
            let (batch, [_, _, _]) = last_axes(site, 0)?;
            site.set_shape(0, &joined(&[batch, &[integer(site, "outputChannels").into(), Dim::ONE, Dim::ONE]]))
        })
        .described_by(table),
        "embeddingND" => Definition::own(Kind::Embedding, |site| {
            let (batch, [_]) = last_axes(site, 0)?;
            site.set_shape(0, &joined(&[batch, &[integer(site, "embeddingSize").into()]]))
        })
        .described_by(table),
        "simpleRecurrent" => Definition::own(Kind::Recurrent, |site| recurrent(site, 1, 1)),
        "gru" => Definition::own(Kind::Recurrent, |site| recurrent(site, 3, 1)),
        "uniDirectionalLSTM" => Definition::own(Kind::Recurrent, |site| recurrent(site, 4, 1)),
        "biDirectionalLSTM" => Definition::own(Kind::Recurrent, |site| recurrent(site, 4, 2)),
        _ => return None,
    })
}

/// The weight has a row for each output.
fn by_weight(site: &Site, [inputs, outputs]: [&str; 2]) -> MatMul {
    let right_shape = Some([outputs, inputs].map(|name| integer(site, name).into()));
    MatMul { right_shape, transposes_right: true, ..MatMul::of(0, 1) }
}

fn product(site: &Site) -> MatMul {
    match site.has("weights") {
        true => by_weight(site, ["weightMatrixFirstDimension", "weightMatrixSecondDimension"]),
        false => {
            let (transposes_left, transposes_right) = (site.flag("transposeA"), site.flag("transposeB"));
            MatMul { transposes_left, transposes_right, ..MatMul::of(0, 1) }
        }
    }
}

/// Of two inputs, a list counts as one row or column, and keeps that axis.
fn batched_product(site: &mut Site) -> Inferred {
    let (left, right) = (site.shape(0)?, site.shape(1)?);
    if site.has("weights") || left.len() > 1 && right.len() > 1 {
        return rules::apply(site, &product(site).into());
    }
    let matrix = |shape: &[Dim], axis, flag| {
        let mut matrix = if shape.len() == 1 { algebra::unsqueeze(shape, &[axis])? } else { shape.into() };
        if let ([.., rows, columns], true) = (&mut matrix[..], site.flag(flag)) {
            std::mem::swap(rows, columns);
        }
        Inferred::Ok(matrix)
    };
    site.set_product(algebra::matmul(&matrix(left, 0, "transposeA")?, &matrix(right, 1, "transposeB")?)?)
}

/// An image is flattened, and the result is an image of one pixel.
fn inner_product(site: &mut Site) -> Inferred {
    let shape = site.shape(0)?;
    let (inputs, outputs) = (Dim::from(integer(site, "inputChannels")), integer(site, "outputChannels").into());
    let (batch, features) = shape.split_at(shape.len().saturating_sub(if shape.len() > 3 { 3 } else { 1 }));
    let fits = unify(&features.iter().product(), &inputs).is_some();
    require!(fits, "the shape {} does not have the {inputs} features that the weight takes", Listed(shape));
    let result = [outputs, Dim::ONE, Dim::ONE];
    site.set_product(algebra::Product::summing(joined(&[batch, &result[..features.len()]]), &inputs))
}

fn recurrent(site: &mut Site, gates: i64, directions: i64) -> Inferred {
    let [steps, batch, given, _, _] = site.ranked(0)?;
    let [inputs, hidden] = ["inputVectorSize", "outputVectorSize"].map(|name| Dim::from(integer(site, name)));
    require!(unify(&given, &inputs).is_some(), "the input has {given} channels, but the weights take {inputs}");
    site.set_macs(recurrent_macs(&steps * &batch * directions, &inputs, &hidden, gates));
    site.set_all(&[Dim::ONE, batch.clone(), hidden.clone(), Dim::ONE, Dim::ONE])?;
    let steps = if site.flag("sequenceOutput") { steps } else { Dim::ONE };
    site.set_shape(0, &[steps, batch, hidden * directions, Dim::ONE, Dim::ONE])
}
