//! Parameters, which may be written on a node or be among its inputs.

use opscope_ir::{AttributeValue, Dim};

use crate::{
    settings::SignedAxes,
    shapes::{
        Inferred, Site, UNKNOWN_ARGUMENT,
        algebra::{self, Dims},
        require,
    },
};

/// Empty if it is left out.
pub fn list(site: &Site, name: &str) -> Inferred<Dims> {
    match site.attribute(name) {
        _ if site.has(name) => site.integers(name),
        Some(AttributeValue::Ints(numbers)) => Ok(numbers.iter().map(|&number| number.into()).collect()),
        Some(other) => Ok(other.as_int().map(Dim::from).into_iter().collect()),
        None => Ok(Dims::new()),
    }
}

/// The input at a position if there is one, and else the attribute.
pub fn list_at(site: &Site, position: usize, name: &str) -> Inferred<Dims> {
    if site.has(position) { site.integers(position) } else { list(site, name) }
}

pub fn fixed_list(site: &Site, name: &str) -> Inferred<SignedAxes> {
    algebra::fixed(&list(site, name)?).ok_or(UNKNOWN_ARGUMENT)
}

/// So many numbers, which are all `default` if the list is left out.
pub fn sized_list(site: &Site, name: &str, count: usize, default: i64) -> Inferred<SignedAxes> {
    let numbers = fixed_list(site, name)?;
    require!([0, count].contains(&numbers.len()), "its {name} has {} elements, but needs {count}", numbers.len());
    Ok(if numbers.is_empty() { SignedAxes::from_elem(default, count) } else { numbers })
}

pub fn integer_or(site: &Site, name: &str, default: i64) -> Inferred<i64> {
    Ok(fixed_list(site, name)?.first().copied().unwrap_or(default))
}

/// Protobuf leaves out a number that is 0.
pub fn integer(site: &Site, name: &str) -> i64 {
    site.int(name).unwrap_or(0)
}

pub fn float_or(site: &Site, name: &str, default: f64) -> f64 {
    site.attribute(name).and_then(AttributeValue::as_float).unwrap_or(default)
}
