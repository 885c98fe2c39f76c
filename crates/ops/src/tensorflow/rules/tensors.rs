//! Operators that measure, join, rearrange and make tensors, where TFLite has them otherwise or not at all.

use opscope_ir::{Dim, Kind};

use super::{layers::layout, setting, stated};
use crate::{
    Definition,
    settings::{Operands, Settings},
    shapes::{
        Fact, Halt, Inferred, Number, Site,
        algebra::{self, Dims, Listed, joined, unify},
        require, rules,
    },
    tflite,
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "ConcatV2" => Definition::reading(Kind::Concat, |site| {
            let count = site.input_count().saturating_sub(1);
            Ok(Settings::Concat { parts: Operands::Leading(count), axis: site.fixed(count)?, skips_empty: false })
        }),
        "Concat" => Definition::reading(Kind::Concat, |site| {
            let parts = Operands::Inputs { first: 1, step: 1 };
            Ok(Settings::Concat { parts, axis: site.fixed(0)?, skips_empty: false })
        }),
        "GatherV2" => Definition::reading(Kind::Gather, |site| {
            Ok(Settings::Gather { data: 0, indices: 1, axis: site.fixed(2)?, batch_axes: tflite::batch_axes(site)? })
        }),
        "OneHot" => Definition::other(|site| {
            let mut shape = Dims::from(site.shape(0)?);
            shape.insert(algebra::axis(setting(site, "axis")?, shape.len() + 1)?, site.integer(1)?);
            site.set_shape(0, &shape)
        }),
        "Size" => Definition::own(Kind::Measure, |site| {
            site.set_shape(0, &[])?;
            site.shape(0).map(|shape| site.set_numbers(&[shape.iter().product::<Dim>().into()]))
        }),
        "ShapeN" => Definition::own(Kind::Measure, |site| {
            (0..site.input_count()).try_for_each(|slot| {
                let shape = site.shape(slot)?;
                site.set_shape(slot, &[(shape.len() as i64).into()])?;
                site.fill(slot, |index| shape[index[0]].clone().into());
                Ok(())
            })
        }),
        "EnsureShape" => Definition::own(Kind::Identity, ensure_shape),
        "IdentityN" => Definition::other(|site| {
            (0..site.input_count()).try_for_each(|slot| site.required(slot).map(|fact| site.set(slot, fact.clone())))
        }),
        "SpaceToDepth" | "DepthToSpace" => Definition::other(move_blocks),
        "Empty" => Definition::reading(Kind::Fill, |site| Ok(Settings::Fill { shape: site.integers(0)?, value: None })),
        "LinSpace" => Definition::own(Kind::Range, |site| site.set_shape(0, &[site.integer(2)?])),
        "Diag" => Definition::other(|site| site.set_shape(0, &joined(&[site.shape(0)?, site.shape(0)?]))),
        "DiagPart" => Definition::other(|site| site.shape(0).and_then(|it| site.set_shape(0, &it[..it.len() / 2]))),
        "MatrixDiagV2" | "MatrixDiagV3" => Definition::other(|site| {
            let (input, offset) = (site.shape(0)?, only_diagonal(site)?);
            let (length, batch) = input.split_last().ok_or(Halt::Conflict("a scalar is no diagonal".into()))?;
            let [rows, columns] = [site.integer(2)?, site.integer(3)?];
            let least = [length - offset.min(0), length + offset.max(0)];
            let sides = match [&rows, &columns].map(|side| side.fixed() == Some(-1)) {
                [true, true] => [least[0].clone().max(&least[1]), least[0].clone().max(&least[1])],
                _ => [rows.max(&least[0]), columns.max(&least[1])],
            };
            site.set_shape(0, &joined(&[batch, &sides]))
        }),
        "MatrixDiagPart" | "MatrixDiagPartV2" | "MatrixDiagPartV3" => Definition::other(|site| {
            let offset = if site.has(1) { only_diagonal(site)? } else { 0 };
            let [batch @ .., rows, columns] = site.shape(0)? else {
                return Err(Halt::Conflict("it needs a matrix".into()));
            };
            site.set_shape(0, &joined(&[batch, &[(rows + offset.min(0)).min(columns - offset.max(0))]]))
        }),
        "MatrixDeterminant" => {
            Definition::other(|site| site.shape(0).and_then(|it| site.set_shape(0, &it[..it.len().saturating_sub(2)])))
        }
        "RFFT" | "RFFT2D" | "RFFT3D" => Definition::other(|site| transform(site, |length| length.floor_div(2) + 1)),
        "IRFFT" | "IRFFT2D" | "IRFFT3D" => Definition::other(|site| transform(site, Dim::clone)),
        "Mfcc" => Definition::other(|site| {
            let [channels, frames, _] = site.ranked(0)?;
            site.set_shape(0, &[channels, frames, setting(site, "dct_coefficient_count")?.into()])
        }),
        "AudioSpectrogram" => tflite::custom_definition(name)?,
        "DecodeWav" => Definition::other(|site| {
            let shape = ["desired_samples", "desired_channels"]
                .map(|name| site.int(name).filter(|&count| count > 0).map_or_else(|| site.fresh(), Dim::from));
            site.set_shape(1, &[])?;
            site.set_shape(0, &shape)
        }),
        "CropAndResize" => Definition::other(|site| {
            let ([.., channels], [boxes, _], size) = (site.ranked::<4>(0)?, site.ranked(1)?, site.integers(3)?);
            site.set_shape(0, &joined(&[&[boxes], &size, &[channels]]))
        }),
        "DecodeJpeg" | "DecodePng" | "DecodeBmp" => Definition::other(|site| {
            let channels = site.int("channels").filter(|&count| count > 0).map_or_else(|| site.fresh(), Dim::from);
            let shape = [site.fresh(), site.fresh(), channels];
            site.set_shape(0, &shape)
        }),
        "StatelessRandomGetKeyCounter" => Definition::other(|site| site.set_each(&[[Dim::ONE], [2.into()]])),
        "StatelessRandomGetAlg" | "L2Loss" | "StringFormat" | "ReadFile" => Definition::other(super::scalars),
        "SoftmaxCrossEntropyWithLogits" | "SparseSoftmaxCrossEntropyWithLogits" => Definition::other(|site| {
            let logits = site.ranked::<2>(0)?;
            site.set_each(&[&logits[..1], &logits])
        }),
        _ => return None,
    })
}

fn ensure_shape(site: &mut Site) -> Inferred {
    let input = site.required(0)?;
    site.set(0, input.clone());
    let Some(wanted) = site.ints("shape").map(stated) else { return Ok(()) };
    let Some(given) = input.ty.shape() else { return site.set_shape(0, &wanted) };
    let agreed: Option<Dims> = given.iter().zip(&wanted).map(|(given, wanted)| unify(given, wanted)).collect();
    let agreed = agreed.filter(|_| given.len() == wanted.len());
    let misfit = || Halt::Conflict(format!("its input has shape {}, not {}", Listed(given), Listed(&wanted)));
    site.set_shape(0, &agreed.ok_or_else(misfit)?)
}

fn move_blocks(site: &mut Site) -> Inferred {
    let layout = layout(site)?;
    site.ranked::<4>(0)?;
    let (mut shape, block) = (rules::image(site, 0, layout, Some(2))?, Dim::from(site.required_int("block_size")?));
    let (area, to_depth) = (&block * &block, site.name() == "SpaceToDepth");
    shape[1] = if to_depth { &shape[1] * area } else { tflite::divided(&shape[1], &area)? };
    for length in &mut shape[2..] {
        *length = if to_depth { tflite::divided(length, &block)? } else { &*length * &block };
    }
    rules::set_image(site, shape, layout)
}

fn only_diagonal(site: &Site) -> Inferred<i64> {
    match site.input(1).and_then(Fact::numbers).unwrap_or_default() {
        [Number::Int(offset)] if let Some(offset) = offset.fixed() => Ok(offset),
        _ => Err(Halt::unknown("it has a band of diagonals")),
    }
}

/// The second input has the lengths of the last axes. `last` turns the very last into the result's.
fn transform(site: &mut Site, last: fn(&Dim) -> Dim) -> Inferred {
    let (input, mut lengths) = (site.shape(0)?, site.integers(1)?);
    require!((1..=input.len()).contains(&lengths.len()), "{} has no transform of {}", Listed(input), Listed(&lengths));
    lengths.iter_mut().rev().take(1).for_each(|length| *length = last(length));
    site.set_shape(0, &joined(&[&input[..input.len() - lengths.len()], &lengths]))
}
