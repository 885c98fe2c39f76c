//! Tensors made from sizes and numbers.

use opscope_ir::{DType, Dim};

use crate::shapes::{Inferred, Number, Site, algebra, require};

pub fn fill(site: &mut Site, shape: &[Dim], value: Option<&Number>) -> Inferred {
    site.set_shape(0, shape)?;
    if let Some(value) = value {
        site.fill(0, |_| value.clone());
    }
    Ok(())
}

pub fn range(site: &mut Site, start: &Number, end: &Number, step: &Number) -> Inferred {
    require!(step.truth() != Some(false), "the step is 0");
    let length = match (start, end, step) {
        (Number::Int(start), Number::Int(end), Number::Int(step)) => algebra::range_length(start, end, step),
        _ => {
            // Bounds that are tensors are subtracted at their own precision.
            let precision = site.input(0).and_then(|start| start.ty.as_tensor()?.dtype).filter(|it| it.is_float());
            end.minus(start).cast(precision.unwrap_or(DType::Float64)).over(step).ceil().truncated().max(0)
        }
    };
    site.set_shape(0, &[length])?;
    if let Some(dtype) = site.output_dtype(0) {
        site.fill(0, |index| start.plus(&step.times(&(index[0] as i64).into())).cast(dtype));
    }
    Ok(())
}
