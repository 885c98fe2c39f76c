//! Operators that work element by element. They also compute, as shape arithmetic is made of them.

use std::ops::Range;

use opscope_ir::Binary;
use smallvec::SmallVec;

use super::arithmetic;
use crate::shapes::{
    Fact, Inferred, Number, Site,
    algebra::{self, Dims},
};

/// Every output has the first input's shape.
pub fn unchanged(site: &mut Site) -> Inferred {
    (0..site.output_count()).try_for_each(|slot| site.copy_shape(0, slot))
}

/// Applies a function to each element of the first input.
pub fn map(site: &mut Site, function: impl Fn(&Number) -> Number) -> Inferred {
    unchanged(site)?;
    if let Some((array, dtype)) = site.known_array(0).zip(site.output_dtype(0)) {
        site.fill(0, |index| function(array.at(index)).cast(dtype));
    }
    Ok(())
}

/// Gives the first output the shape to which the inputs at these positions broadcast.
pub fn broadcast(site: &mut Site, positions: impl IntoIterator<Item = usize>) -> Inferred {
    let mut dims = Dims::new();
    for position in positions {
        dims = algebra::broadcast(&dims, site.shape(position)?)?;
    }
    site.set_shape(0, &dims)
}

/// Combines the broadcast inputs from the left.
pub fn fold(site: &mut Site, positions: Range<usize>, function: Binary) -> Inferred {
    let operands: SmallVec<[&Fact; 3]> = positions.clone().map(|at| site.required(at)).collect::<Inferred<_>>()?;
    match operands[..] {
        // Most operands have one shape, or are scalars.
        [a, b]
            if let (Ok(a), Ok(b)) = (a.shape(), b.shape())
                && (b.is_empty() || std::ptr::eq(a, b)) =>
        {
            site.copy_shape(positions.start, 0)?;
        }
        _ => broadcast(site, positions)?,
    }
    if let Some(dtype) = site.output_dtype(0) {
        let step = |result: Number, next: &&Number| arithmetic::binary(function, &result, next, dtype);
        site.combine(&operands, |numbers| numbers[1..].iter().fold(numbers[0].clone(), step));
    }
    Ok(())
}

/// The inputs are the mask, what is taken where it holds, and what is taken elsewhere.
pub fn select(site: &mut Site) -> Inferred {
    broadcast(site, 0..3)?;
    site.combine(&[site.required(0)?, site.required(1)?, site.required(2)?], |numbers| match numbers[0].truth() {
        Some(false) => numbers[2].clone(),
        None if numbers[1] != numbers[2] => Number::UNKNOWN,
        _ => numbers[1].clone(),
    });
    Ok(())
}
