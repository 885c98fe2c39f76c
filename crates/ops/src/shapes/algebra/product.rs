//! Matrix products.

use opscope_ir::Dim;

use super::{Dims, Listed, broadcast, unify};
use crate::shapes::{Halt, Inferred, require};

/// The result of an operator that multiplies and accumulates.
pub struct Product {
    pub shape: Dims,
    pub macs: Dim,
}

impl Product {
    /// A result of which each element sums so many products.
    pub fn summing(shape: Dims, inner: &Dim) -> Self {
        Self { macs: shape.iter().chain([inner]).product(), shape }
    }
}

/// NumPy's `matmul`.
pub fn matmul(a: &[Dim], b: &[Dim]) -> Inferred<Product> {
    require!(!a.is_empty() && !b.is_empty(), "a scalar is no matrix");
    let (a_batch, a_matrix) = a.split_at(a.len().saturating_sub(2));
    let (b_batch, b_matrix) = b.split_at(b.len().saturating_sub(2));
    let (rows, a_inner) = a_matrix.split_at(a_matrix.len() - 1);
    let (b_inner, columns) = b_matrix.split_at(1);
    let inner = unify(&a_inner[0], &b_inner[0])
        .ok_or_else(|| Halt::Conflict(format!("the inner lengths of {} and {} differ", Listed(a), Listed(b))))?;
    let mut shape = broadcast(a_batch, b_batch)?;
    shape.extend(rows.iter().chain(columns).cloned());
    Ok(Product::summing(shape, &inner))
}

/// Attention's two products, unmasked. `queries` counts them over batch and heads; the widths are per head.
pub fn attention_macs(queries: &Dim, keys: &Dim, key_width: &Dim, value_width: &Dim) -> Dim {
    queries * keys * (key_width + value_width)
}
