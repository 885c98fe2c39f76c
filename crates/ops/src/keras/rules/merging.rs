//! Layers that take a list of tensors.

use opscope_ir::{Binary, Dim, Kind};

use super::required_list;
use crate::{
    Definition,
    settings::{Operands, Settings},
    shapes::{
        Inferred, Site,
        algebra::{self, Dims, Listed, Product, joined, unify},
        require,
    },
};

pub fn define(family: &str) -> Option<Definition> {
    let function = match family {
        "Add" => Binary::Add,
        "Subtract" => Binary::Subtract,
        "Multiply" => Binary::Multiply,
        "Maximum" => Binary::Max,
        "Minimum" => Binary::Min,
        "Average" => Binary::Other,
        // Inception-ResNet's sum of a shortcut and a scaled branch.
        "CustomScaleLayer" => Binary::Add,
        "Concatenate" => return Some(Definition::reading(Kind::Concat, |site| concatenation(site, -1))),
        "Dot" => return Some(Definition::own(Kind::MatMul, dot)),
        _ => return None,
    };
    Some(Definition::own(Kind::Binary(function), merge))
}

pub fn concatenation(site: &Site, default_axis: i64) -> Inferred<Settings> {
    Ok(Settings::Concat { parts: Operands::ALL, axis: site.int("axis").unwrap_or(default_axis), skips_empty: false })
}

/// A tensor of lower rank keeps its batch in front, and gains axes after it.
fn merge(site: &mut Site) -> Inferred {
    let shapes = site.shapes(Operands::ALL)?;
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let mut merged = Dims::new();
    for shape in shapes {
        let mut raised = Dims::from(shape);
        (shape.len()..rank).for_each(|_| raised.insert(shape.len().min(1), Dim::ONE));
        merged = algebra::broadcast(&merged, &raised)?;
    }
    site.set_shape(0, &merged)
}

fn dot(site: &mut Site) -> Inferred {
    let (left, right, axes) = (site.shape(0)?, site.shape(1)?, required_list(site, &["axes"])?);
    let along =
        |nth: usize, shape: &[Dim]| algebra::axis(axes.get(nth).or(axes.first()).copied().unwrap_or(-1), shape.len());
    let (first, second) = (along(0, left)?, along(1, right)?);
    let fits = first > 0 && second > 0 && unify(&left[first], &right[second]).is_some();
    require!(fits, "{} and {} have no product along the axes {axes:?}", Listed(left), Listed(right));
    let mut shape = joined(&[&algebra::reduce(left, &[first], false), &algebra::reduce(right, &[0, second], false)]);
    shape.extend((shape.len() == 1).then_some(Dim::ONE));
    site.set_product(Product::summing(shape, &left[first]))
}
