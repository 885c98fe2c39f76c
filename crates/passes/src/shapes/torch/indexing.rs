//! Operators that cut, join and pick.

use opscope_ir::{DType, Dim, limits};

use super::{
    Call, Recipe,
    call::{UNKNOWN_ARGUMENT, shape_of},
    element::{INDEX, SAME, WITH_INDICES},
};
use crate::shapes::{
    Halt,
    algebra::{self, Dims, Listed, joined},
    contents::position,
    rule::{Inferred, require},
};

pub fn recipe(name: &str) -> Option<Recipe> {
    Some(match name {
        "cat" | "concat" | "concatenate" => (SAME, concatenate),
        "stack" => (SAME, stack),
        "hstack" => (SAME, |call| join_raised(call, 1)),
        "row_stack" | "vstack" => (SAME, |call| join_raised(call, 2)),
        "dstack" => (SAME, |call| join_raised(call, 3)),
        "take_along_dim" => (SAME, take_along),
        "unique" | "unique2" => (WITH_INDICES, unique),
        "slice" => (SAME, slice),
        "narrow" => (SAME, |call| with_length(call, call.dim("length"))),
        "select" => (SAME, select),
        "chunk" | "unsafe_chunk" => (SAME, chunk),
        "split" | "split_with_sizes" | "unsafe_split" | "unsafe_split_with_sizes" => (SAME, split),
        "tensor_split" => (SAME, tensor_split),
        "unbind" => (SAME, unbind),
        "index" | "unsafe_index" => (SAME, index),
        "index_select" => (SAME, |call| with_length(call, call.shape("index")?.iter().product())),
        "gather" | "take" => (SAME, |call| call.give(&call.shape("index")?)),
        "embedding" => (SAME, |call| {
            call.give(&joined(&[&call.shape("indices")?, call.shape("weight")?.get(1..).unwrap_or_default()]))
        }),
        "embedding_bag" | "embedding_bag_forward_only" => (WITH_INDICES, embedding_bag),
        "repeat_interleave" => (SAME, repeat_interleave),
        "topk" => (WITH_INDICES, |call| with_length(call, call.dim("k"))),
        "diff" => (SAME, differences),
        "one_hot" => (INDEX, one_hot),
        "bucketize" => (INDEX, |call| positions(call, 0)),
        "searchsorted" => (INDEX, |call| positions(call, 1)),
        "multinomial" => (INDEX, multinomial),
        "masked_select" => (SAME, some_of),
        "nms" => (INDEX, some_of),
        "argwhere" | "nonzero" => (INDEX, nonzero),
        "nonzero_numpy" => (INDEX, nonzero_tuple),
        _ => return None,
    })
}

/// The input with another length along `dim`.
fn with_length(call: &mut Call, length: Dim) -> Inferred {
    if call.shape(0)?.is_empty() {
        return call.give(&[]);
    }
    let (mut shape, axis) = call.along("dim")?;
    shape[axis] = length;
    call.give(&shape)
}

fn concatenate(call: &mut Call) -> Inferred {
    let shapes = call.shapes(0)?;
    // For old code's sake, a tensor of shape [0] joins anything.
    let real: Vec<&[Dim]> = shapes.iter().map(|shape| &**shape).filter(|shape| **shape != [Dim::ZERO]).collect();
    if real.is_empty() && !shapes.is_empty() {
        return call.give(&[Dim::ZERO]);
    }
    call.give(&algebra::concat(&real, call.int("dim")?)?)
}

fn stack(call: &mut Call) -> Inferred {
    let along = call.int("dim")?;
    let raised =
        call.shapes(0)?.iter().map(|shape| algebra::unsqueeze(shape, &[along])).collect::<Inferred<Vec<_>>>()?;
    call.give(&algebra::concat(&raised.iter().map(|shape| &shape[..]).collect::<Vec<_>>(), along)?)
}

/// `hstack` and its kin, which first give their inputs at least this rank.
fn join_raised(call: &mut Call, rank: usize) -> Inferred {
    let raised: Vec<_> = call.shapes(0)?.iter().map(|shape| super::layout::raised(shape, rank)).collect();
    let along = match rank {
        1 => i64::from(raised.first().is_some_and(|first| first.len() > 1)),
        2 => 0,
        _ => 2,
    };
    call.give(&algebra::concat(&raised.iter().map(|shape| &shape[..]).collect::<Vec<_>>(), along)?)
}

fn take_along(call: &mut Call) -> Inferred {
    let indices = call.shape("indices")?;
    if !call.has("dim") {
        return call.give(&[indices.iter().product()]);
    }
    let (shape, axis) = call.along("dim")?;
    call.give(&algebra::broadcast(&algebra::reduce(&shape, &[axis], true), &indices)?)
}

/// The distinct elements, then each element's place among them and their counts, if asked for.
fn unique(call: &mut Call) -> Inferred {
    let (count, input) = ([call.site.fresh()], call.shape(0)?);
    call.site.set_shape(0, &count)?;
    if call.flag("return_inverse")? {
        call.site.set_shape(1, &input)?;
    }
    if call.flag("return_counts")? { call.site.set_shape(2, &count) } else { Ok(()) }
}

/// The span that the arguments `start`, `end` and `step` take of a length.
pub fn span(call: &Call, length: &Dim) -> Inferred<algebra::Span> {
    let step = call.int_or("step", 1)?;
    let bound = |name, open: i64| if call.has(name) { call.dim(name) } else { open.into() };
    let (first, last) = if step > 0 { (0, i64::MAX) } else { (i64::MAX, -i64::MAX) };
    algebra::slice(length, &bound("start", first), &bound("end", last), step)
}

fn slice(call: &mut Call) -> Inferred {
    let (shape, axis) = call.along("dim")?;
    with_length(call, span(call, &shape[axis])?.count)
}

fn select(call: &mut Call) -> Inferred {
    let (shape, axis) = call.along("dim")?;
    call.give(&algebra::reduce(&shape, &[axis], false))?;
    if let Some(numbers) = call.fact(0)?.numbers().filter(|_| shape.len() == 1)
        && let Some(at) = position(&call.number("index"), numbers.len())
    {
        call.give_numbers(&numbers[at..=at]);
    }
    Ok(())
}

fn pieces(call: &mut Call, lengths: impl IntoIterator<Item = Dim>) -> Inferred {
    let (shape, axis) = call.along("dim")?;
    let piece = |length| joined(&[&shape[..axis], &[length], &shape[axis + 1..]]);
    call.give_list(&lengths.into_iter().map(piece).collect::<Vec<_>>())
}

fn count(pieces: &Dim) -> Inferred<i64> {
    pieces
        .fixed()
        .filter(|&count| (0..=limits::LIST_MEMBERS as i64).contains(&count))
        .ok_or(Halt::unknown("the number of pieces is unknown"))
}

/// Pieces of one size, of which the last may be shorter.
fn even_pieces(call: &mut Call, length: &Dim, size: &Dim, count: i64) -> Inferred {
    pieces(call, (1..=count).map(|piece| if piece < count { size.clone() } else { length - size * (count - 1) }))
}

fn chunk(call: &mut Call) -> Inferred {
    let ((shape, axis), chunks) = (call.along("dim")?, call.dim("chunks"));
    let (length, size) = (&shape[axis], shape[axis].ceil_div(&chunks));
    // Fewer pieces than asked for may cover the axis.
    let pieces = if length.exact_div(&chunks).is_some() { chunks } else { length.ceil_div(&size) };
    even_pieces(call, length, &size, count(&pieces)?)
}

fn split(call: &mut Call) -> Inferred {
    let (shape, axis) = call.along("dim")?;
    if call.fact(1)?.items().is_some() {
        let sizes = call.dims(1)?;
        require!(
            algebra::unify(&sizes.iter().sum(), &shape[axis]).is_some(),
            "{} do not add up to {}",
            Listed(&sizes),
            shape[axis]
        );
        return pieces(call, sizes);
    }
    let (length, size) = (&shape[axis], call.dim(1));
    let pieces =
        if *length == Dim::ZERO { Dim::ONE } else { length.exact_div(&size).unwrap_or_else(|| length.ceil_div(&size)) };
    even_pieces(call, length, &size, count(&pieces)?)
}

fn tensor_split(call: &mut Call) -> Inferred {
    let ((shape, axis), cuts) = (call.along("dim")?, call.dims(1)?);
    let length = &shape[axis];
    if let ([sections], Ok([])) = (&cuts[..], call.shape(1).as_deref()) {
        return pieces(call, (0..count(sections)?).map(|piece| (length - piece).ceil_div(sections)));
    }
    let bounds = joined(&[&[Dim::ZERO], &cuts, std::slice::from_ref(length)]);
    let lengths = bounds.windows(2).map(|pair| Ok(algebra::slice(length, &pair[0], &pair[1], 1)?.count));
    pieces(call, lengths.collect::<Inferred<Vec<_>>>()?)
}

fn unbind(call: &mut Call) -> Inferred {
    let (shape, axis) = call.along("dim")?;
    call.give_list(&vec![algebra::reduce(&shape, &[axis], false); count(&shape[axis])? as usize])
}

/// NumPy's advanced indexing: the indices' shape takes their place if they are adjacent, and else comes first.
fn index(call: &mut Call) -> Inferred {
    let shape = call.shape(0)?;
    let (mut indexed, mut picked, mut next) = (Vec::new(), Dims::new(), 0);
    for index in call.items("indices")?.iter() {
        if index.is_absent() {
            next += 1;
            continue;
        }
        let own = shape_of(index)?;
        let is_mask =
            matches!(index.ty.dtype().ok_or(Halt::unknown("an index may be a mask"))?, DType::Bool | DType::Uint8);
        let width = if is_mask { own.len() } else { 1 };
        indexed.extend(next..next + width);
        next += width;
        picked = algebra::broadcast(&picked, &if is_mask { [call.site.fresh()].into() } else { own })?;
    }
    require!(next <= shape.len(), "{} has too few axes for the indices", Listed(&shape));
    let rest = algebra::reduce(&shape, &indexed, false);
    let adjacent = indexed.windows(2).all(|pair| pair[1] == pair[0] + 1);
    let at = indexed.first().copied().filter(|_| adjacent).unwrap_or(0);
    call.give(&joined(&[&rest[..at], &picked, &rest[at..]]))
}

fn embedding_bag(call: &mut Call) -> Inferred {
    let bags = call.shape("offsets")?.iter().product::<Dim>() - i64::from(call.flag("include_last_offset")?);
    call.give_each(&[&[bags, call.shape("weight")?.last().cloned().unwrap_or_default()]])
}

fn repeat_interleave(call: &mut Call) -> Inferred {
    let (mut shape, axis) =
        if call.has("dim") { call.along("dim")? } else { (Dims::from_iter([call.shape(0)?.iter().product()]), 0) };
    shape[axis] = match call.fact("repeats")?.number() {
        _ if call.has("output_size") => call.dim("output_size"),
        Some(times) if call.has("self") => &shape[axis] * times.truncated(),
        _ if call.fact("repeats")?.ty.as_tensor().is_some() => call.site.fresh(),
        _ => return Err(UNKNOWN_ARGUMENT),
    };
    call.give(&shape)
}

fn differences(call: &mut Call) -> Inferred {
    let ((shape, axis), order) = (call.along("dim")?, call.int("n")?);
    let mut length = shape[axis].clone();
    for name in ["prepend", "append"].into_iter().filter(|&name| order > 0 && call.has(name)) {
        length = length + call.shape(name)?.get(axis).cloned().unwrap_or_default();
    }
    with_length(call, (length - order).max(0))
}

fn one_hot(call: &mut Call) -> Inferred {
    let classes = Some(call.dim("num_classes"))
        .filter(|classes| classes.fixed() != Some(-1))
        .unwrap_or_else(|| call.site.fresh());
    call.give(&joined(&[&call.shape(0)?, &[classes]]))
}

fn positions(call: &mut Call, values: usize) -> Inferred {
    if call.flag("out_int32")? {
        call.site.set_dtype(0, Some(DType::Int32));
    }
    call.give(&call.shape(values)?)
}

fn multinomial(call: &mut Call) -> Inferred {
    let shape = call.shape(0)?;
    call.give(&joined(&[&shape[..shape.len().saturating_sub(1)], &[call.dim("num_samples")]]))
}

fn some_of(call: &mut Call) -> Inferred {
    let count = call.site.fresh();
    call.give(&[count])
}

fn nonzero(call: &mut Call) -> Inferred {
    let shape = [call.site.fresh(), call.shape(0).map_or(Dim::UNKNOWN, |shape| (shape.len() as i64).into())];
    call.give(&shape)
}

pub fn nonzero_tuple(call: &mut Call) -> Inferred {
    call.declare_outputs(INDEX);
    let (rank, count) = (call.shape(0)?.len().max(1), call.site.fresh());
    call.give_list(&vec![Dims::from_iter([count]); rank])
}
