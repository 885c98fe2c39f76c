//! The rules for tensor expressions, which follow NumPy.

use opscope_ir::{AttributeValue, Dim, Operator};
use opscope_ops::EXPRESSION_DOMAIN;

use super::{
    Halt,
    algebra::{self, Dims, Listed},
    rule::{Element, Inferred, Rule, require},
    site::Site,
};

pub fn rule(operator: &Operator) -> Option<Rule> {
    if operator.domain != EXPRESSION_DOMAIN {
        return None;
    }
    const FIRST: &[Element] = &[Element::Like(0)];
    Some(match operator.name.as_str() {
        "Add" | "Sub" | "Mul" | "Div" | "Power" => Rule::Plain(&[], elementwise),
        "Negative" | "Clone" | "OnesLike" | "ZerosLike" => Rule::Plain(FIRST, |site| site.copy_shape(0, 0)),
        "Scalar" => Rule::Plain(&[], |site| site.set_shape(0, &[])),
        // Its shape is declared.
        "Constant" => Rule::Plain(&[], |_| Ok(())),
        "Identity" => Rule::Plain(&[], identity),
        "Ones" => Rule::Plain(&[], ones),
        "Einsum" => Rule::Costly(&[], einsum),
        "MatMul" => Rule::Costly(&[], matmul),
        "Norm" | "Sum" => Rule::Plain(FIRST, reduce),
        "Transpose" => Rule::Plain(FIRST, transpose),
        "TensorInverse" => Rule::Plain(FIRST, inverse),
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

fn reduce(site: &mut Site) -> Inferred {
    let Some(listed) = site.ints("axis") else { return site.set_shape(0, &[]) };
    let shape = site.shape(0)?;
    site.set_shape(0, &algebra::reduce(shape, &algebra::axes(listed, shape.len())?, false))
}

fn transpose(site: &mut Site) -> Inferred {
    let shape = site.shape(0)?;
    let order = match site.ints("axes") {
        Some(listed) => algebra::axes(listed, shape.len())?,
        None => (0..shape.len()).rev().collect(),
    };
    site.set_shape(0, &algebra::transpose(shape, &order)?)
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
