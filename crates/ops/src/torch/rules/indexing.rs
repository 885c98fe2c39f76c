//! Operators that cut, join and pick.

use opscope_ir::{DType, Dim, Kind, limits};

use crate::{
    Definition,
    settings::{Cut, Operands, Settings},
    shapes::{
        Element::Unknown,
        Halt, Inferred, Site, UNKNOWN_ARGUMENT,
        algebra::{self, Dims, Listed, joined},
        element::{INDEX, WITH_INDICES},
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "cat" | "concat" | "concatenate" => Definition::reading(Kind::Concat, |site| {
            Ok(Settings::Concat { parts: Operands::Members(0), axis: site.fixed("dim")?, skips_empty: true })
        }),
        "stack" => Definition::reading(Kind::Stack, |site| {
            Ok(Settings::Stack { parts: Operands::Members(0), axis: site.fixed("dim")? })
        }),
        "hstack" => Definition::own(Kind::Concat, |site| join_raised(site, 1)),
        "row_stack" | "vstack" => Definition::own(Kind::Concat, |site| join_raised(site, 2)),
        "dstack" => Definition::own(Kind::Concat, |site| join_raised(site, 3)),
        "take_along_dim" => Definition::other(take_along),
        "unique" | "unique2" => Definition::other(unique).giving(WITH_INDICES),
        "slice" => Definition::reading(Kind::Slice, |site| {
            Ok(Settings::Slice { cuts: [cut(site, site.fixed("dim")?)?].into() })
        }),
        "narrow" => Definition::own(Kind::Slice, |site| with_length(site, site.length("length"))),
        "select" => Definition::reading(Kind::Slice, |site| {
            Ok(Settings::Slice { cuts: [Cut::index(site.fixed("dim")?, site.length("index"))].into() })
        }),
        "chunk" | "unsafe_chunk" => Definition::reading(Kind::Split, chunk),
        "split" | "split_with_sizes" | "unsafe_split" | "unsafe_split_with_sizes" => {
            Definition::reading(Kind::Split, split)
        }
        "tensor_split" => Definition::reading(Kind::Split, tensor_split),
        "unbind" => Definition::reading(Kind::Split, |site| Ok(Settings::Unstack { axis: site.fixed("dim")? })),
        "index" | "unsafe_index" => Definition::other(index),
        "index_select" => {
            Definition::own(Kind::Gather, |site| with_length(site, site.shape("index")?.iter().product()))
        }
        "gather" | "take" => Definition::other(|site| site.set_all(site.shape("index")?)),
        "embedding" => Definition::reading(Kind::Embedding, |_| {
            Ok(Settings::Gather { data: 0, indices: 1, axis: 0, batch_axes: 0 })
        }),
        "embedding_bag" | "embedding_bag_forward_only" => Definition::other(embedding_bag).giving(WITH_INDICES),
        "repeat_interleave" => Definition::other(repeat_interleave),
        "topk" => Definition::reading(Kind::TopK, |site| {
            Ok(Settings::TopK { axis: site.fixed("dim")?, count: site.length("k") })
        })
        .giving(WITH_INDICES),
        "diff" => Definition::other(differences),
        "histc" => Definition::other(|site| site.set_shape(0, &[site.length("bins")])),
        "bincount" => Definition::other(|site| {
            site.declare_outputs(if site.has("weights") { &[Unknown] } else { INDEX });
            some_of(site)
        }),
        "unique_consecutive" | "unique_dim" | "unique_dim_consecutive" => {
            Definition::other(unique).giving(WITH_INDICES)
        }
        "unsafe_masked_index" => Definition::other(index),
        "nonzero_static" => {
            Definition::other(|site| site.set_shape(0, &[site.length("size"), (site.shape(0)?.len() as i64).into()]))
                .giving(INDEX)
        }
        "pad_sequence" => Definition::other(pad_sequence),
        "cartesian_prod" => Definition::other(|site| {
            let factors = site.shapes(Operands::Members(0))?;
            let (count, width) = (factors.iter().copied().flatten().product(), factors.len() as i64);
            site.set_shape(0, &[count, width.into()][..if width == 1 { 1 } else { 2 }])
        }),
        "one_hot" => Definition::other(one_hot).giving(INDEX),
        "bucketize" => Definition::other(|site| positions(site, 0)).giving(INDEX),
        "searchsorted" => Definition::other(|site| positions(site, 1)).giving(INDEX),
        "multinomial" => Definition::own(Kind::Random, multinomial).giving(INDEX),
        "masked_select" => Definition::other(some_of),
        "nms" => Definition::other(some_of).giving(INDEX),
        "argwhere" | "nonzero" => Definition::other(nonzero).giving(INDEX),
        "nonzero_numpy" => Definition::other(nonzero_tuple).giving(INDEX),
        _ => return None,
    })
}

/// The input with another length along `dim`.
fn with_length(site: &mut Site, length: Dim) -> Inferred {
    if site.shape(0)?.is_empty() {
        return site.set_all(&[]);
    }
    let (mut shape, axis) = site.along("dim")?;
    shape[axis] = length;
    site.set_all(&shape)
}

/// `hstack` and its kin, which first give their inputs at least this rank.
fn join_raised(site: &mut Site, rank: usize) -> Inferred {
    let raised: Vec<_> =
        site.shapes(Operands::Members(0))?.iter().map(|shape| super::layout::raised(shape, rank)).collect();
    let along = match rank {
        1 => i64::from(raised.first().is_some_and(|first| first.len() > 1)),
        2 => 0,
        _ => 2,
    };
    site.set_all(&algebra::concat(&raised.iter().map(|shape| &shape[..]).collect::<Vec<_>>(), along)?)
}

fn take_along(site: &mut Site) -> Inferred {
    let indices = site.shape("indices")?;
    if !site.has("dim") {
        return site.set_all(&[indices.iter().product()]);
    }
    let (shape, axis) = site.along("dim")?;
    site.set_all(&algebra::broadcast(&algebra::reduce(&shape, &[axis], true), indices)?)
}

/// The distinct elements, or slices along `dim`; then each one's place among them and their counts, if asked for.
fn unique(site: &mut Site) -> Inferred {
    let (count, input) = ([site.fresh()], site.shape(0)?);
    let axis = site.has("dim").then(|| site.along("dim")).transpose()?.map(|(_, axis)| axis);
    site.set_shape(
        0,
        &axis.map_or_else(|| count[..].into(), |axis| joined(&[&input[..axis], &count, &input[axis + 1..]])),
    )?;
    if site.is_true("return_inverse")? {
        site.set_shape(1, axis.map_or(input, |axis| &input[axis..=axis]))?;
    }
    if site.is_true("return_counts")? { site.set_shape(2, &count) } else { Ok(()) }
}

fn pad_sequence(site: &mut Site) -> Inferred {
    let sequences = site.shapes(Operands::Members(0))?;
    let longest = sequences.iter().filter_map(|shape| shape.first()).fold(Dim::ZERO, |longest, own| longest.max(own));
    let mut leading = [longest, (sequences.len() as i64).into()];
    leading.rotate_left(site.is_true("batch_first")?.into());
    site.set_shape(0, &joined(&[&leading, sequences.first().and_then(|shape| shape.get(1..)).unwrap_or_default()]))
}

/// What the arguments `start`, `end` and `step` take.
pub fn cut(site: &Site, axis: i64) -> Inferred<Cut> {
    let step = site.fixed_or("step", 1)?;
    let bound = |name, open: i64| if site.has(name) { site.length(name) } else { open.into() };
    let (first, last) = if step > 0 { (0, i64::MAX) } else { (i64::MAX, -i64::MAX) };
    Ok(Cut { axis, start: bound("start", first), end: bound("end", last), step: step.into(), drops_axis: false })
}

fn pieces(site: &Site, lengths: impl IntoIterator<Item = Dim>) -> Inferred<Settings> {
    Ok(Settings::Split { input: 0, axis: site.fixed("dim")?, lengths: lengths.into_iter().collect() })
}

fn count(pieces: &Dim) -> Inferred<i64> {
    pieces
        .fixed()
        .filter(|&count| (0..=limits::LIST_MEMBERS as i64).contains(&count))
        .ok_or(Halt::unknown("the number of pieces is unknown"))
}

/// Pieces of one size, of which the last may be shorter.
fn even_pieces(site: &Site, length: &Dim, size: &Dim, count: i64) -> Inferred<Settings> {
    pieces(site, (1..=count).map(|piece| if piece < count { size.clone() } else { length - size * (count - 1) }))
}

fn chunk(site: &Site) -> Inferred<Settings> {
    let ((shape, axis), chunks) = (site.along("dim")?, site.length("chunks"));
    let (length, size) = (&shape[axis], shape[axis].ceil_div(&chunks));
    // Fewer pieces than asked for may cover the axis.
    let pieces = if length.exact_div(&chunks).is_some() { chunks } else { length.ceil_div(&size) };
    even_pieces(site, length, &size, count(&pieces)?)
}

fn split(site: &Site) -> Inferred<Settings> {
    let (shape, axis) = site.along("dim")?;
    if site.required(1)?.items().is_some() {
        return pieces(site, site.integers(1)?);
    }
    let (length, size) = (&shape[axis], site.length(1));
    let pieces =
        if *length == Dim::ZERO { Dim::ONE } else { length.exact_div(&size).unwrap_or_else(|| length.ceil_div(&size)) };
    even_pieces(site, length, &size, count(&pieces)?)
}

fn tensor_split(site: &Site) -> Inferred<Settings> {
    let ((shape, axis), cuts) = (site.along("dim")?, site.integers(1)?);
    let length = &shape[axis];
    if let ([sections], Ok([])) = (&cuts[..], site.shape(1)) {
        return pieces(site, (0..count(sections)?).map(|piece| (length - piece).ceil_div(sections)));
    }
    let bounds = joined(&[&[Dim::ZERO], &cuts, std::slice::from_ref(length)]);
    let lengths = bounds.windows(2).map(|pair| Ok(algebra::slice(length, &pair[0], &pair[1], 1)?.count));
    pieces(site, lengths.collect::<Inferred<Vec<_>>>()?)
}

/// NumPy's advanced indexing: the indices' shape takes their place if they are adjacent, and else comes first.
fn index(site: &mut Site) -> Inferred {
    let shape = site.shape(0)?;
    let (mut indexed, mut picked, mut next) = (Vec::new(), Dims::new(), 0);
    for index in site.items("indices")?.iter() {
        if index.is_absent() {
            next += 1;
            continue;
        }
        let own = index.shape()?;
        let is_mask =
            matches!(index.ty.dtype().ok_or(Halt::unknown("an index may be a mask"))?, DType::Bool | DType::Uint8);
        let width = if is_mask { own.len() } else { 1 };
        indexed.extend(next..next + width);
        next += width;
        picked = algebra::broadcast(&picked, &if is_mask { Dims::from_iter([site.fresh()]) } else { own.into() })?;
    }
    require!(next <= shape.len(), "{} has too few axes for the indices", Listed(shape));
    let rest = algebra::reduce(shape, &indexed, false);
    let adjacent = indexed.windows(2).all(|pair| pair[1] == pair[0] + 1);
    let at = indexed.first().copied().filter(|_| adjacent).unwrap_or(0);
    site.set_all(&joined(&[&rest[..at], &picked, &rest[at..]]))
}

fn embedding_bag(site: &mut Site) -> Inferred {
    let bags = site.shape("offsets")?.iter().product::<Dim>() - i64::from(site.is_true("include_last_offset")?);
    site.set_each(&[&[bags, site.shape("weight")?.last().cloned().unwrap_or_default()]])
}

fn repeat_interleave(site: &mut Site) -> Inferred {
    let (mut shape, axis) =
        if site.has("dim") { site.along("dim")? } else { (Dims::from_iter([site.shape(0)?.iter().product()]), 0) };
    shape[axis] = match site.required("repeats")?.number() {
        _ if site.has("output_size") => site.length("output_size"),
        Some(times) if site.has("self") => &shape[axis] * times.truncated(),
        _ if site.required("repeats")?.ty.as_tensor().is_some() => site.fresh(),
        _ => return Err(UNKNOWN_ARGUMENT),
    };
    site.set_all(&shape)
}

fn differences(site: &mut Site) -> Inferred {
    let ((shape, axis), order) = (site.along("dim")?, site.fixed("n")?);
    let mut length = shape[axis].clone();
    for name in ["prepend", "append"].into_iter().filter(|&name| order > 0 && site.has(name)) {
        length = length + site.shape(name)?.get(axis).cloned().unwrap_or_default();
    }
    with_length(site, (length - order).max(0))
}

fn one_hot(site: &mut Site) -> Inferred {
    let classes =
        Some(site.length("num_classes")).filter(|classes| classes.fixed() != Some(-1)).unwrap_or_else(|| site.fresh());
    site.set_all(&joined(&[site.shape(0)?, &[classes]]))
}

fn positions(site: &mut Site, values: usize) -> Inferred {
    if site.is_true("out_int32")? {
        site.set_dtype(0, Some(DType::Int32));
    }
    site.set_all(site.shape(values)?)
}

fn multinomial(site: &mut Site) -> Inferred {
    let shape = site.shape(0)?;
    site.set_all(&joined(&[&shape[..shape.len().saturating_sub(1)], &[site.length("num_samples")]]))
}

fn some_of(site: &mut Site) -> Inferred {
    let count = site.fresh();
    site.set_all(&[count])
}

fn nonzero(site: &mut Site) -> Inferred {
    let shape = [site.fresh(), site.shape(0).map_or(Dim::UNKNOWN, |shape| (shape.len() as i64).into())];
    site.set_all(&shape)
}

pub fn nonzero_tuple(site: &mut Site) -> Inferred {
    site.declare_outputs(INDEX);
    let (rank, count) = (site.shape(0)?.len().max(1), site.fresh());
    site.set_each(&vec![Dims::from_iter([count]); rank])
}
