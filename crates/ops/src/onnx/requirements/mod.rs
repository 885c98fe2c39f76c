//! What an operator requires of its attributes and inputs, beyond its signature and what its result's shape needs.
//!
//! Only `check` looks at these. Where onnxruntime is more lenient than the standard, so are they.

mod attention;
mod attributes;
mod fused;
mod indexing;
mod layers;
mod patterns;

use opscope_ir::Dim;
use rustc_hash::FxHashMap;

use crate::shapes::{
    Inferred, Site,
    algebra::{Listed, broadcast_dim, unify},
    require,
};

pub fn check(site: &Site) -> Inferred {
    let operator = site.operator();
    match &*operator.domain {
        "" | "ai.onnx.ml" => {
            attributes::check(site)?;
            patterns::check(site)?;
            layers::check(site).and_then(|()| attention::check(site)).and_then(|()| indexing::check(site))
        }
        "com.microsoft" => fused::check(site),
        _ => Ok(()),
    }
}

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

type ByOperator<T> = FxHashMap<&'static str, Vec<&'static T>>;

/// A table's entries, under each of the operators that they list.
fn by_operator<T>(table: &'static [T], operators: fn(&T) -> &'static str) -> ByOperator<T> {
    let mut index = ByOperator::default();
    for entry in table {
        operators(entry).split_whitespace().for_each(|name| index.entry(name).or_default().push(entry));
    }
    index
}

fn port<'m>(site: &Site<'_, 'm>, slot: usize) -> &'m str {
    site.operator().input_port(slot).map_or("", |port| &port.name)
}

/// An input that is there, and of known rank, must have this shape.
fn has_shape(site: &Site, slot: usize, needed: &[Dim]) -> Inferred {
    let Ok(shape) = site.shape(slot) else { return Ok(()) };
    let fits = shape.len() == needed.len() && shape.iter().zip(needed).all(|(a, b)| unify(a, b).is_some());
    require!(fits, "input {} has shape {}, but needs {}", port(site, slot), Listed(shape), Listed(needed));
    Ok(())
}

/// An input that is there must broadcast to this shape without making it larger.
fn stretches_to(site: &Site, slot: usize, whole: &[Dim]) -> Inferred {
    let Ok(shape) = site.shape(slot) else { return Ok(()) };
    let stays =
        |(own, whole): (&Dim, &Dim)| broadcast_dim(own, whole).is_some_and(|both| unify(&both, whole).is_some());
    let fits = shape.len() <= whole.len() && shape.iter().rev().zip(whole.iter().rev()).all(stays);
    require!(
        fits,
        "input {} has shape {}, which does not broadcast to {}",
        port(site, slot),
        Listed(shape),
        Listed(whole)
    );
    Ok(())
}

fn divides(divisor: i64, length: &Dim, what: &str) -> Inferred {
    let rest = length.fixed().and_then(|length| length.checked_rem(divisor));
    require!(rest.is_none_or(|rest| rest == 0), "{what} is {divisor}, which does not divide {length}");
    Ok(())
}

/// Those elements of an input that are known must lie within these bounds, where they are numbers.
fn has_elements_within(site: &Site, slot: usize, least: &Dim, most: &Dim) -> Inferred {
    let Some((least, most)) = least.fixed().zip(most.fixed()) else { return Ok(()) };
    let mut known = site.numbers(slot).unwrap_or_default().iter().filter_map(|number| number.as_int()?.fixed());
    known.try_for_each(|number| {
        let name = port(site, slot);
        require!(
            (least..=most).contains(&number),
            "input {name} holds {number}, which is not between {least} and {most}"
        );
        Ok(())
    })
}
