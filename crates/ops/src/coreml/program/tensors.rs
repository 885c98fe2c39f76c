//! Operations that make, rearrange, cut, join and reduce tensors.

use opscope_ir::{Dim, Kind, Reduction};

use crate::{
    Definition,
    coreml::{
        arguments::{fixed_list, float_or, integer_or, list, sized_list},
        rules as common,
    },
    settings::{Cut, Operands, Settings},
    shapes::{
        Inferred, Number, Site,
        algebra::{self, Dims, Listed, joined},
        require, rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    layout(name).or_else(|| indexing(name)).or_else(|| creation(name)).or_else(|| reduction(name))
}

fn layout(name: &str) -> Option<Definition> {
    Some(match name {
        "reshape" => Definition::reading(Kind::Reshape, |site| common::reshape_keeping(site, site.integers(1)?)),
        "reshape_like" => Definition::reading(Kind::Reshape, reshape_like),
        "flatten2d" => {
            Definition::reading(Kind::Reshape, |site| common::flatten_to_matrix(site, integer_or(site, "axis", 1)?))
        }
        "expand_dims" => {
            Definition::reading(Kind::Reshape, |site| Ok(Settings::Unsqueeze { axes: list(site, "axes")? }))
        }
        "squeeze" => Definition::reading(Kind::Reshape, squeeze),
        "transpose" => Definition::reading(Kind::Transpose, |site| {
            Ok(Settings::Transpose { order: Some(fixed_list(site, "perm")?) })
        }),
        "tile" => Definition::reading(Kind::Tile, |site| Ok(Settings::Tile { repeats: site.integers(1)? })),
        "pad" => Definition::reading(Kind::Pad, |site| common::pad(&site.integers(1)?)),
        "concat" => Definition::own(Kind::Concat, |site| {
            // Scalars are joined into a list.
            let are_scalars = site.shape(0).is_ok_and(<[Dim]>::is_empty);
            rules::apply(site, &if are_scalars { stack(site)? } else { concat(site)? })?;
            if site.flag("interleave") {
                site.set_contents(0, <_>::default());
            }
            Ok(())
        })
        .described_by(concat),
        "stack" => Definition::reading(Kind::Stack, stack),
        "split" => Definition::reading(Kind::Split, |site| {
            common::split(site, integer_or(site, "axis", 0)?, list(site, "split_sizes")?)
        }),
        "depth_to_space" => {
            Definition::other(|site| common::move_blocks(site, integer_or(site, "block_size", 1)?, false))
        }
        "space_to_depth" => {
            Definition::other(|site| common::move_blocks(site, integer_or(site, "block_size", 1)?, true))
        }
        "pixel_shuffle" => {
            Definition::other(|site| common::move_blocks(site, integer_or(site, "upscale_factor", 1)?, false))
        }
        "pixel_unshuffle" => {
            Definition::other(|site| common::move_blocks(site, integer_or(site, "downscale_factor", 1)?, true))
        }
        "sliding_windows" => Definition::other(|site| {
            let (axis, size) = (integer_or(site, "axis", 0)?, integer_or(site, "size", 1)?);
            common::sliding_windows(site, axis, size, integer_or(site, "stride", 1)?)
        }),
        _ => return None,
    })
}

fn indexing(name: &str) -> Option<Definition> {
    Some(match name {
        "slice_by_index" => Definition::reading(Kind::Slice, |site| {
            let [a, b, c, d, e, f] =
                ["begin", "end", "stride", "begin_mask", "end_mask", "squeeze_mask"].map(|name| list(site, name));
            common::slice([a?, b?, c?, d?, e?, f?])
        }),
        "slice_by_size" => Definition::own(Kind::Slice, slice_by_size),
        "crop" => Definition::reading(Kind::Slice, |site| {
            let (_, lengths) = common::last_axes::<2>(site, 0)?;
            let cut = |((axis, name), length): ((i64, &str), &Dim)| {
                let amounts = sized_list(site, name, 2, 0)?;
                Ok(Cut { axis, start: amounts[0].into(), end: length - amounts[1], step: Dim::ONE, drops_axis: false })
            };
            let cuts = [(-2, "crop_height"), (-1, "crop_width")].into_iter().zip(lengths).map(cut);
            Ok(Settings::Slice { cuts: cuts.collect::<Inferred<_>>()? })
        }),
        "gather" => Definition::reading(Kind::Gather, |site| {
            let (axis, shared) = (integer_or(site, "axis", 0)?, integer_or(site, "batch_dims", 0)?);
            Ok(Settings::Gather { data: 0, indices: 1, axis, batch_axes: shared.max(0) as usize })
        }),
        "gather_along_axis" => Definition::other(|site| site.copy_shape(1, 0)),
        "gather_nd" => Definition::other(|site| rules::gather_nd(site, integer_or(site, "batch_dims", 0)?)),
        "one_hot" => Definition::other(|site| common::one_hot(site, integer_or(site, "axis", -1)?, site.integer(1)?)),
        "non_zero" => Definition::other(common::non_zero),
        _ => return None,
    })
}

fn creation(name: &str) -> Option<Definition> {
    Some(match name {
        "shape" => Definition::own(Kind::Measure, common::measure),
        "fill" => Definition::reading(Kind::Fill, |site| {
            let value = site.int("value").map_or(Number::Float(float_or(site, "value", 0.0)), Number::from);
            Ok(Settings::Fill { shape: site.integers(0)?, value: (!site.has("value")).then_some(value) })
        }),
        "fill_like" => Definition::of(Kind::FillLike),
        "range_1d" => Definition::reading(Kind::Range, |site| {
            Ok(Settings::Range { start: site.number("start")?, end: site.number("end")?, step: site.number("step")? })
        }),
        "random_bernoulli" | "random_normal" | "random_uniform" => {
            Definition::own(Kind::Random, |site| common::random(site, &site.integers(0)?))
        }
        "random_categorical" => {
            Definition::own(Kind::Random, |site| common::sample(site, integer_or(site, "size", 1)?))
        }
        _ => return None,
    })
}

fn reduction(name: &str) -> Option<Definition> {
    if name == "topk" {
        return Some(Definition::reading(Kind::TopK, |site| {
            let count = list(site, "k")?.pop().unwrap_or(Dim::ONE);
            Ok(Settings::TopK { axis: integer_or(site, "axis", -1)?, count })
        }));
    }
    let function = match name.strip_prefix("reduce_")? {
        "max" => Reduction::Max,
        "mean" => Reduction::Mean,
        "min" => Reduction::Min,
        "prod" => Reduction::Product,
        "sum" => Reduction::Sum,
        "argmax" | "argmin" | "l1_norm" | "l2_norm" | "log_sum" | "log_sum_exp" | "sum_square" => Reduction::Other,
        _ => return None,
    };
    Some(Definition::reading(Kind::Reduce(function), |site| {
        let axes = match site.name().starts_with("reduce_arg") {
            true => Dims::from_iter([integer_or(site, "axis", -1)?.into()]),
            false => list(site, "axes")?,
        };
        Ok(Settings::Reduce { axes: Some(axes).filter(|axes| !axes.is_empty()), keeps_axes: site.flag("keep_dims") })
    }))
}

fn concat(site: &Site) -> Inferred<Settings> {
    Ok(Settings::Concat { parts: Operands::ALL, axis: integer_or(site, "axis", 0)?, skips_empty: false })
}

fn stack(site: &Site) -> Inferred<Settings> {
    Ok(Settings::Stack { parts: Operands::ALL, axis: integer_or(site, "axis", 0)? })
}

/// A listed axis of another length than 1 stays.
fn squeeze(site: &Site) -> Inferred<Settings> {
    let (shape, listed) = (site.shape(0)?, fixed_list(site, "axes")?);
    let axes = algebra::axes(&listed, shape.len())?.into_iter();
    let axes = axes.filter(|&axis| shape[axis].fixed().is_none_or(|length| length == 1));
    Ok(Settings::Squeeze { axes: (!listed.is_empty()).then(|| axes.map(|axis| (axis as i64).into()).collect()) })
}

/// The shape is a run of axes from each further operand.
fn reshape_like(site: &Site) -> Inferred<Settings> {
    let count = site.input_count().saturating_sub(1);
    let [begins, ends, to_end] = ["begins", "ends", "end_masks"].map(|name| sized_list(site, name, count, 0));
    let (begins, ends, to_end, mut shape) = (begins?, ends?, to_end?, Dims::new());
    for at in 0..count {
        let lengths = site.shape(at + 1)?;
        let end = if to_end[at] == 0 { ends[at] } else { i64::MAX };
        let span = algebra::slice(&(lengths.len() as i64).into(), &begins[at].into(), &end.into(), 1)?;
        let [start, count] = [span.start, span.count].map(|number| number.fixed().unwrap_or(0) as usize);
        shape = joined(&[&shape, lengths.get(start..start + count).unwrap_or_default()]);
    }
    Ok(Settings::Reshape { shape })
}

/// The sizes are the shape wherever the slice starts. A size of -1 reaches the end.
fn slice_by_size(site: &mut Site) -> Inferred {
    let (input, starts, mut sizes) = (site.shape(0)?, site.integers(1)?, site.integers(2)?);
    require!([starts.len(), sizes.len()] == [input.len(); 2], "{} is no part of {}", Listed(&sizes), Listed(input));
    let mut cuts = Vec::new();
    for (axis, ((length, start), size)) in (0..).zip(input.iter().zip(starts).zip(&mut sizes)) {
        let start = if start.fixed().is_some_and(|start| start < 0) { length + start } else { start };
        if size.fixed() == Some(-1) {
            *size = length - &start;
        }
        cuts.push(Cut { axis, end: &start + &*size, start, step: Dim::ONE, drops_axis: false });
    }
    if site.numbers(0).is_some() {
        rules::apply(site, &Settings::Slice { cuts: cuts.into() })?;
    }
    site.set_shape(0, &sizes)
}
