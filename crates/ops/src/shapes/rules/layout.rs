//! Operators that change a shape and keep the elements.

use opscope_ir::Dim;

use crate::shapes::{
    Halt, Index, Inferred, Site,
    algebra::{self, Axes, Dims, Listed, fixed},
    require,
};

/// Gives the first output this shape, and the first input's elements in their order.
pub fn regroup(site: &mut Site, dims: &[Dim]) -> Inferred {
    site.set_shape(0, dims)?;
    site.keep_contents();
    Ok(())
}

pub fn squeeze(site: &mut Site, axes: Option<&[Dim]>) -> Inferred {
    let input = site.shape(0)?;
    let dims = match axes {
        None => algebra::squeeze(input, None)?,
        Some(axes) if let Some(axes) = fixed(axes) => algebra::squeeze(input, Some(&axes))?,
        Some(axes) => return site.set_rank(0, input.len().saturating_sub(axes.len())),
    };
    regroup(site, &dims)
}

pub fn unsqueeze(site: &mut Site, axes: &[Dim]) -> Inferred {
    let input = site.shape(0)?;
    let Some(axes) = fixed(axes) else { return site.set_rank(0, input.len() + axes.len()) };
    regroup(site, &algebra::unsqueeze(input, &axes)?)
}

pub fn transpose(site: &mut Site, order: Option<&[i64]>) -> Inferred {
    let input = match (site.shape(0), order) {
        (Err(Halt::Unknown(_)), Some(order)) => return site.set_rank(0, order.len()),
        (input, _) => input?,
    };
    let order: Axes =
        order.map_or_else(|| Ok((0..input.len()).rev().collect()), |order| algebra::axes(order, input.len()))?;
    site.set_shape(0, &algebra::transpose(input, &order)?)?;
    site.rearrange(0, 0, |index| {
        let mut source = Index::from(index);
        order.iter().zip(index).for_each(|(&axis, &i)| source[axis] = i);
        Some(source)
    });
    Ok(())
}

pub fn broadcast(site: &mut Site, target: &[Dim], is_mutual: bool) -> Inferred {
    let shape =
        if is_mutual { algebra::broadcast(site.shape(0)?, target)? } else { stretched(site.shape(0).ok(), target)? };
    site.set_shape(0, &shape)?;
    site.rearrange(0, 0, |index| Some(index.into()));
    Ok(())
}

fn stretched(input: Option<&[Dim]>, target: &[Dim]) -> Inferred<Dims> {
    let input = input.unwrap_or_default();
    require!(input.len() <= target.len(), "{} cannot be expanded to {}", Listed(input), Listed(target));
    let (mut dims, mut own) = (Dims::from(target), input.iter().rev());
    for dim in dims.iter_mut().rev() {
        let own = own.next().cloned().unwrap_or_default();
        if dim.fixed() == Some(-1) || !dim.is_known() && own.lower_bound() > Some(1) {
            *dim = own;
        } else {
            let fits = own.fixed().zip(dim.fixed()).is_none_or(|(own, new)| own == 1 || own == new);
            require!(fits, "a length of {own} cannot be expanded to {dim}");
        }
    }
    Ok(dims)
}

pub fn tile(site: &mut Site, repeats: &[Dim]) -> Inferred {
    let input = site.shape(0)?;
    let from_end =
        |dims: &[Dim], back: usize| dims.len().checked_sub(back + 1).map_or(Dim::ONE, |axis| dims[axis].clone());
    let lengths = (0..input.len().max(repeats.len())).rev().map(|back| from_end(input, back) * from_end(repeats, back));
    site.set_shape(0, &lengths.collect::<Dims>())?;
    site.rearrange(0, 0, |index| {
        let own = index[index.len() - input.len()..].iter().zip(input);
        own.map(|(i, dim)| i.checked_rem(dim.fixed()? as usize)).collect()
    });
    Ok(())
}
