//! Layers that make, rearrange, cut and join tensors.

use opscope_ir::{Dim, Kind};

use super::{CHANNELS, SEQUENCE, apply_without_scalars};
use crate::{
    Definition,
    coreml::{
        ARRAY_MAPPING,
        arguments::{fixed_list, float_or, integer, list, list_at},
        rules::{self as common, last_axes},
    },
    settings::{Cut, Operands, Settings},
    shapes::{
        Inferred, Number, Site,
        algebra::{self, Dims, Listed, joined},
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    reshaping(name).or_else(|| joining(name)).or_else(|| indexing(name)).or_else(|| creation(name))
}

fn reshaping(name: &str) -> Option<Definition> {
    let reshape = |settings| Definition::reading(Kind::Reshape, settings);
    Some(match name {
        ARRAY_MAPPING => reshape(map_array),
        "reshape" => reshape(reshape_image),
        "flatten" => reshape(|site| {
            let (batch, image) = last_axes::<3>(site, 0)?;
            Ok(Settings::Reshape { shape: joined(&[batch, &[image.iter().product(), Dim::ONE, Dim::ONE]]) })
        }),
        "flattenTo2D" => reshape(|site| common::flatten_to_matrix(site, integer(site, "axis"))),
        "reshapeStatic" | "reshapeDynamic" => {
            reshape(|site| Ok(Settings::Reshape { shape: list_at(site, 1, "targetShape")? }))
        }
        "rankPreservingReshape" => reshape(|site| common::reshape_keeping(site, list(site, "targetShape")?)),
        "reshapeLike" => {
            Definition::reading(Kind::ReshapeLike, |site| Ok(Settings::Reshape { shape: site.shape(1)?.into() }))
        }
        "expandDims" => reshape(|site| Ok(Settings::Unsqueeze { axes: list(site, "axes")? })),
        "squeeze" => {
            Definition::own(Kind::Reshape, |site| apply_without_scalars(site, &squeeze(site)?)).described_by(squeeze)
        }
        "transpose" => Definition::reading(Kind::Transpose, |site| {
            Ok(Settings::Transpose { order: Some(fixed_list(site, "axes")?) })
        }),
        "permute" => Definition::reading(Kind::Transpose, permute),
        "tile" => Definition::reading(Kind::Tile, |site| Ok(Settings::Tile { repeats: list_at(site, 1, "reps")? })),
        "sequenceRepeat" => Definition::reading(Kind::Tile, |site| {
            Ok(Settings::Tile { repeats: joined(&[&[integer(site, "nRepetitions").max(1).into()], &[Dim::ONE; 4]]) })
        }),
        "broadcastToStatic" | "broadcastToDynamic" => Definition::reading(Kind::Broadcast, |site| {
            Ok(Settings::Broadcast { shape: list_at(site, 1, "targetShape")?, is_mutual: true })
        }),
        "broadcastToLike" => Definition::reading(Kind::ReshapeLike, |site| {
            Ok(Settings::Broadcast { shape: site.shape(1)?.into(), is_mutual: true })
        }),
        "slidingWindows" => Definition::other(|site| {
            common::sliding_windows(site, integer(site, "axis"), integer(site, "windowSize"), integer(site, "step"))
        }),
        _ => return None,
    })
}

fn joining(name: &str) -> Option<Definition> {
    Some(match name {
        "concat" => Definition::reading(Kind::Concat, |site| {
            Ok(concat(if site.flag("sequenceConcat") { SEQUENCE } else { CHANNELS }))
        }),
        "concatND" => Definition::own(Kind::Concat, |site| {
            rules::apply(site, &concat(integer(site, "axis")))?;
            if site.flag("interleave") {
                site.set_contents(0, <_>::default());
            }
            Ok(())
        })
        .described_by(|site| Ok(concat(integer(site, "axis")))),
        "stack" => Definition::reading(Kind::Stack, |site| {
            Ok(Settings::Stack { parts: Operands::ALL, axis: integer(site, "axis") })
        }),
        "split" => Definition::reading(Kind::Split, |site| common::split(site, CHANNELS, Dims::new())),
        "splitND" => Definition::reading(Kind::Split, |site| {
            common::split(site, integer(site, "axis"), list(site, "splitSizes")?)
        }),
        "constantPad" => Definition::reading(Kind::Pad, pad),
        _ => return None,
    })
}

fn indexing(name: &str) -> Option<Definition> {
    Some(match name {
        "slice" => Definition::reading(Kind::Slice, |site| {
            let axis = match site.text("axis") {
                Some("WIDTH_AXIS") => -1,
                Some("HEIGHT_AXIS") => -2,
                _ => CHANNELS,
            };
            let [start, end, step] = ["startIndex", "endIndex", "stride"].map(|name| integer(site, name).into());
            Ok(Settings::Slice { cuts: [Cut { axis, start, end, step, drops_axis: false }].into() })
        }),
        "sliceStatic" | "sliceDynamic" => {
            Definition::own(Kind::Slice, |site| apply_without_scalars(site, &slice(site)?)).described_by(slice)
        }
        "sliceBySize" => Definition::own(Kind::Slice, |site| {
            let mut shape = Dims::from(site.shape(0)?);
            let axis = algebra::axis(integer(site, "axis"), shape.len())?;
            shape[axis] = integer(site, "size").into();
            site.set_shape(0, &shape)
        }),
        "gather" => Definition::reading(Kind::Gather, |site| {
            Ok(Settings::Gather { data: 0, indices: 1, axis: integer(site, "axis"), batch_axes: 0 })
        }),
        "gatherND" => Definition::other(|site| rules::gather_nd(site, 0)),
        "gatherAlongAxis" => Definition::other(|site| site.copy_shape(1, 0)),
        "oneHot" => Definition::other(|site| {
            let size = list_at(site, 1, "oneHotVectorSize")?.pop().unwrap_or_default();
            common::one_hot(site, integer(site, "axis"), size)
        }),
        "whereNonZero" => Definition::other(common::non_zero),
        _ => return None,
    })
}

fn creation(name: &str) -> Option<Definition> {
    Some(match name {
        "loadConstant" | "loadConstantND" => Definition::own(Kind::Identity, |site| {
            let weight = site.node.input(0).and_then(|value| site.model.weight(value));
            match weight.filter(|weight| weight.quantization.is_some()) {
                Some(codes) => site.set_shape(0, &codes.dims().iter().map(|&it| (it as i64).into()).collect::<Dims>()),
                None => rules::map(site, Number::clone),
            }
        }),
        "getShape" => Definition::own(Kind::Measure, common::measure),
        "fillStatic" | "fillDynamic" => Definition::reading(Kind::Fill, |site| {
            let value = Some(Number::Float(float_or(site, "value", 0.0)));
            Ok(Settings::Fill { shape: list_at(site, 0, "targetShape")?, value })
        }),
        "rangeStatic" | "rangeDynamic" => Definition::reading(Kind::Range, |site| {
            let bound = |slot: usize, name| {
                if site.has(slot) { site.number(slot) } else { Ok(Number::Float(float_or(site, name, 0.0))) }
            };
            Ok(Settings::Range {
                end: bound(0, "endValue")?,
                start: bound(1, "startValue")?,
                step: bound(2, "stepSizeValue")?,
            })
        }),
        "categoricalDistribution" => {
            Definition::own(Kind::Random, |site| common::sample(site, integer(site, "numSamples")))
        }
        _ if name.starts_with("random") => {
            Definition::own(Kind::Random, |site| common::random(site, &list_at(site, 0, "outputShape")?))
        }
        _ => return None,
    })
}

fn concat(axis: i64) -> Settings {
    Settings::Concat { parts: Operands::ALL, axis, skips_empty: false }
}

fn squeeze(site: &Site) -> Inferred<Settings> {
    Ok(Settings::Squeeze { axes: Some(list(site, "axes")?).filter(|_| !site.flag("squeezeAll")) })
}

fn slice(site: &Site) -> Inferred<Settings> {
    let names = ["beginIds", "endIds", "strides", "beginMasks", "endMasks", "squeezeMasks"];
    let [a, b, c, d, e, f] = std::array::from_fn(|at| list_at(site, at + 1, names[at]));
    common::slice([a?, b?, c?, d?, e?, f?])
}

fn pad(site: &Site) -> Inferred<Settings> {
    let (input, mut amounts) = (site.shape(0)?, list_at(site, 1, "padAmounts")?);
    require!(amounts.len() == 2 * input.len(), "{} amounts do not fit the shape {}", amounts.len(), Listed(input));
    if site.flag("padToGivenOutputSizeMode") {
        amounts.iter_mut().enumerate().for_each(|(at, size)| *size = (&*size - &input[at / 2]).max(0));
    }
    common::pad(&amounts)
}

/// A list is the channels of one pixel. Axes of length 1 come or go until the array has the `rank`, if they can.
fn map_array(site: &Site) -> Inferred<Settings> {
    let (mut shape, rank) = (Dims::from(site.shape(0)?), integer(site, "rank").clamp(1, 5) as usize);
    if shape.len() == 1 {
        shape.extend([Dim::ONE; 2]);
    }
    while shape.len() < rank {
        shape.insert(0, Dim::ONE);
    }
    while shape.len() > rank.max(3) && shape[0] == Dim::ONE {
        shape.remove(0);
    }
    if rank == 1 && shape[1..] == [Dim::ONE; 2] {
        shape.truncate(1);
    }
    Ok(Settings::Reshape { shape })
}

/// The target is an image, perhaps after a sequence's length. The batch stays.
fn reshape_image(site: &Site) -> Inferred<Settings> {
    let ((batch, _), target) = (last_axes::<3>(site, 0)?, list(site, "targetShape")?);
    require!(matches!(target.len(), 3 | 4), "its target shape {} has neither 3 nor 4 axes", Listed(&target));
    let mut shape = joined(&[batch, &target[target.len() - 3..]]);
    if (target.len(), shape.len()) == (4, 5) {
        shape[0] = target[0].clone();
    }
    Ok(Settings::Reshape { shape })
}

/// Its order leaves out the batch axis.
fn permute(site: &Site) -> Inferred<Settings> {
    let order = match fixed_list(site, "axis")?[..] {
        [] => (0..site.shape(0)?.len() as i64).collect(),
        [0, c, h, w] if site.shape(0)?.len() == 4 => [0, c, h, w].into_iter().collect(),
        ref listed => {
            let mut order: Vec<_> =
                listed.iter().map(|&axis| if axis == 0 { 0 } else { axis.saturating_add(1) }).collect();
            order.insert(1, 1);
            order.into()
        }
    };
    Ok(Settings::Transpose { order: Some(order) })
}
