//! The rules for tensor expressions, which follow NumPy.

use opscope_ir::{AttributeValue, Binary, Dim, Kind, Reduction, Unary};

use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Halt, Inferred, Site,
        algebra::{self, Dims, Listed},
        element::OWN,
        require,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    let binary = |function| Definition::own(Kind::Binary(function), elementwise).giving(OWN);
    Some(match name {
        "Add" => binary(Binary::Add),
        "Sub" => binary(Binary::Subtract),
        "Mul" => binary(Binary::Multiply),
        "Div" => binary(Binary::Divide),
        "Power" => binary(Binary::Power),
        "Negative" => Definition::of(Kind::Unary(Unary::Negate)),
        "Clone" => Definition::of(Kind::Copy),
        "OnesLike" | "ZerosLike" => Definition::of(Kind::Other),
        "Scalar" => Definition::other(|site| site.set_shape(0, &[])).giving(OWN),
        // Its shape is declared.
        "Constant" => Definition::other(|_| Ok(())).giving(OWN),
        "Identity" => Definition::other(identity).giving(OWN),
        "Ones" => Definition::own(Kind::Fill, ones).giving(OWN),
        "Einsum" => Definition::own(Kind::Einsum, einsum).giving(OWN),
        "MatMul" => Definition::own(Kind::MatMul, matmul).giving(OWN),
        "Norm" => Definition::reading(Kind::Reduce(Reduction::Other), reduce),
        "Sum" => Definition::reading(Kind::Reduce(Reduction::Sum), reduce),
        "Transpose" => Definition::reading(Kind::Transpose, |site| {
            Ok(Settings::Transpose { order: site.ints("axes").map(Into::into) })
        }),
        "TensorInverse" => Definition::other(inverse),
        _ => return None,
    })
}

/// Numbers and constant tensors have no element type, so they take that of the other operands.
fn operand_shapes<'a>(site: &mut Site<'a, '_>) -> Inferred<Vec<&'a [Dim]>> {
    let widest = (0..site.input_count()).filter_map(|slot| site.dtype(slot)).max();
    site.set_dtype(0, widest);
    (0..site.input_count()).map(|slot| site.shape(slot)).collect()
}

fn elementwise(site: &mut Site) -> Inferred {
    let shape =
        operand_shapes(site)?.into_iter().try_fold(Dims::new(), |shape, next| algebra::broadcast(&shape, next))?;
    site.set_shape(0, &shape)
}

fn einsum(site: &mut Site) -> Inferred {
    let equation = site.text("equation").ok_or_else(|| Halt::Conflict("the subscripts are missing".into()))?;
    let product = algebra::einsum(equation, &operand_shapes(site)?)?;
    site.set_product(product)
}

fn matmul(site: &mut Site) -> Inferred {
    operand_shapes(site)?;
    site.set_product(algebra::matmul(site.shape(0)?, site.shape(1)?)?)
}

fn size(value: &AttributeValue) -> Dim {
    value.as_int().map(Dim::from).or_else(|| value.as_str().map(Dim::named)).unwrap_or_default()
}

fn identity(site: &mut Site) -> Inferred {
    let side = site.attribute("size").map(size).unwrap_or_default();
    site.set_shape(0, &[side.clone(), side])
}

fn ones(site: &mut Site) -> Inferred {
    let shape: Dims = match site.attribute("shape") {
        Some(AttributeValue::Ints(sizes)) => sizes.iter().map(|&size| size.into()).collect(),
        Some(AttributeValue::List(sizes)) => sizes.iter().map(size).collect(),
        _ => return Err(Halt::unknown("the shape is missing")),
    };
    site.set_shape(0, &shape)
}

fn reduce(site: &Site) -> Inferred<Settings> {
    let axes = site.ints("axis").map(|axes| axes.iter().map(|&axis| axis.into()).collect());
    Ok(Settings::Reduce { axes, keeps_axes: false })
}

/// The first `ind` axes, by default half of them, change places with the rest.
fn inverse(site: &mut Site) -> Inferred {
    let shape = site.shape(0)?;
    let split = site.int("ind").map_or(shape.len() / 2, |ind| ind as usize);
    require!(split <= shape.len(), "ind is {split}, but the shape is {}", Listed(shape));
    let (rows, columns) = shape.split_at(split);
    let is_square = algebra::unify(&rows.iter().product(), &columns.iter().product()).is_some();
    require!(is_square, "{} and {} do not make a square matrix", Listed(rows), Listed(columns));
    site.set_shape(0, &algebra::joined(&[columns, rows]))
}
