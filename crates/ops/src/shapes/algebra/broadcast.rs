//! Lengths that must agree.

use opscope_ir::Dim;

use super::{Dims, Listed};
use crate::shapes::{Halt, Inferred};

/// The plainer of two lengths that are equal in any run; `None` if they never are.
pub fn unify(a: &Dim, b: &Dim) -> Option<Dim> {
    if a == b || !b.is_known() {
        Some(a.clone())
    } else if !a.is_known() {
        Some(b.clone())
    } else if (a - b).fixed().is_some() {
        None
    } else {
        Some(if b.size() < a.size() { b } else { a }.clone())
    }
}

/// The length that two broadcast to; `None` if they cannot.
pub fn broadcast_dim(a: &Dim, b: &Dim) -> Option<Dim> {
    let never_one = |dim: &Dim| dim.lower_bound() > Some(1);
    Some(match (a.fixed(), b.fixed()) {
        (_, Some(1)) => a.clone(),
        (Some(1), _) => b.clone(),
        (Some(x), Some(y)) if x != y => return None,
        (Some(_), _) => a.clone(),
        (_, Some(_)) => b.clone(),
        _ if b.at_most(a) => a.clone(),
        _ if a.at_most(b) => b.clone(),
        _ if never_one(a) && !(never_one(b) && b.size() < a.size()) => a.clone(),
        _ if never_one(b) => b.clone(),
        _ => a.max(b),
    })
}

/// NumPy's broadcasting.
pub fn broadcast(a: &[Dim], b: &[Dim]) -> Inferred<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let (leading, shared) = long.split_at(long.len() - short.len());
    let shared = shared.iter().zip(short).map(|(x, y)| broadcast_dim(x, y));
    let dims = leading.iter().cloned().map(Some).chain(shared).collect::<Option<_>>();
    dims.ok_or_else(|| Halt::Conflict(format!("shapes {} and {} do not broadcast", Listed(a), Listed(b))))
}
