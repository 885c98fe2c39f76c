//! Products in groups, and functions of whole matrices.

use opscope_ir::{Dim, Kind};

use crate::{
    Definition,
    settings::MatMul,
    shapes::{
        Element::Promoted,
        Halt, Inferred, Site,
        algebra::{self, Listed, Product, joined},
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "grouped_mm" | "grouped_mm_fallback" | "scaled_grouped_mm" => Definition::own(Kind::MatMul, grouped),
        "weight_int8pack_mm" => {
            Definition::reading(Kind::Linear, |_| Ok(MatMul { transposes_right: true, ..MatMul::of(0, 1) }.into()))
        }
        "inner" => Definition::other(|site| match (site.shape(0)?, site.shape(1)?) {
            ([rows @ .., inner], [columns @ .., _]) => {
                site.set_product(Product::summing(joined(&[rows, columns]), inner))
            }
            (left, right) => site.set_product(Product::summing(joined(&[left, right]), &Dim::ZERO)),
        }),
        "linalg_vecdot" => Definition::other(|site| {
            let both = algebra::broadcast(site.shape(0)?, site.shape(1)?)?;
            let axis = algebra::axis(site.fixed("dim")?, both.len())?;
            site.set_product(Product::summing(algebra::reduce(&both, &[axis], false), &both[axis]))
        }),
        "addr" => {
            Definition::other(|site| site.set_product(algebra::einsum("i,j->ij", &[site.shape(1)?, site.shape(2)?])?))
                .giving(&[Promoted(0, 2)])
        }
        "linalg_solve_triangular" => Definition::other(|site| {
            let ((batch, _), (own, matrix)) = (matrices(site.shape(0)?)?, matrices(site.shape(1)?)?);
            site.set_shape(0, &joined(&[&algebra::broadcast(batch, own)?, matrix]))
        }),
        "linalg_pinv" | "pinverse" => Definition::other(|site| {
            let (batch, [rows, columns]) = matrices(site.shape(0)?)?;
            site.set_shape(0, &joined(&[batch, &[columns.clone(), rows.clone()]]))
        }),
        "det" | "linalg_det" | "logdet" => Definition::other(|site| site.set_shape(0, matrices(site.shape(0)?)?.0)),
        "cholesky" | "linalg_cholesky" | "linalg_matrix_exp" | "matrix_exp" => Definition::of(Kind::Other),
        "diag" => Definition::other(|site| {
            let offset = site.length("diagonal");
            match site.shape(0)? {
                [length] => site.set_shape(0, &[(); 2].map(|()| length + offset.max(-&offset))),
                [rows, columns] => site.set_shape(0, &[(rows + offset.min(0)).min(columns - offset.max(0)).max(0)]),
                other => Err(Halt::Conflict(format!("{} is no vector or matrix", Listed(other)))),
            }
        }),
        _ => return None,
    })
}

fn matrices(shape: &[Dim]) -> Inferred<(&[Dim], &[Dim; 2])> {
    shape.split_last_chunk().ok_or_else(|| Halt::Conflict(format!("{} has too few axes", Listed(shape))))
}

/// A side of rank 3 has a matrix for each group. One of rank 2 is cut into groups at offsets, so that whichever they
/// are, each of its rows or columns is multiplied once. This is how `transformers` runs experts.
fn grouped(site: &mut Site) -> Inferred {
    let ((left_groups, left), (right_groups, right)) = (matrices(site.shape(0)?)?, matrices(site.shape(1)?)?);
    let mut product = algebra::matmul(left, right)?;
    match (left_groups, right_groups) {
        ([groups], [_]) => {
            product.shape.insert(0, groups.clone());
            product.macs = product.macs * groups;
        }
        ([], []) => product.shape.insert(0, site.shape("offs")?.iter().product()),
        _ => {}
    }
    site.set_product(product)
}
