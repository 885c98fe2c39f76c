//! Each layer's kind, and where its shapes come from.

mod attention;
mod elementwise;
mod functions;
mod indexing;
mod layout;
mod merging;
mod products;
mod recurrent;
mod spatial;

pub use elementwise::activation;
pub use functions::define as function;
use opscope_ir::{Dim, Kind, Normalization};

use super::{family, variable_shape, variable_shapes::integers};
use crate::{
    Definition,
    settings::Fused,
    shapes::{Element, Halt, Inferred, Site, algebra::Dims},
};

/// The type that a layer computes in.
pub const COMPUTED: &[Element] = &[Element::FirstOf(&[Element::Named("dtype"), Element::Floating(&Element::Like(0))])];

pub fn layer(class: &str, overload: &str) -> Option<Definition> {
    let family = family(class).0;
    let others = [spatial::define, products::define, recurrent::define, attention::define, merging::define];
    (elementwise::define(&family, overload).or_else(|| layout::define(&family, overload)))
        .or_else(|| others.iter().find_map(|define| define(&family)))
}

pub fn fused(site: &Site) -> Option<Fused> {
    match site.operator().kind {
        Kind::Attention => Some(Fused::Attention(attention::settings(site))),
        Kind::Recurrent => recurrent::settings(site),
        Kind::Normalization(Normalization::Group) => Some(Fused::GroupNormalization { groups: site.int("groups")? }),
        _ => None,
    }
}

/// A setting that is one integer or a list of them, under the first of its names that the node has.
fn list(site: &Site, names: &[&str]) -> Option<Vec<i64>> {
    names.iter().find_map(|name| site.attribute(name)).map(integers)
}

fn required_list(site: &Site, names: &[&str]) -> Inferred<Vec<i64>> {
    list(site, names).ok_or_else(|| Halt::Unknown(format!("its {} is not given as numbers", names[0]).into()))
}

fn dims(numbers: &[i64]) -> Dims {
    numbers.iter().map(|&number| number.into()).collect()
}

/// The shape of a variable: as it is stored or, if it is absent or packed, as the layer builds it.
fn variable(site: &Site, name: &str) -> Inferred<Dims> {
    let position = site.operator().inputs.iter().position(|port| port.name == name);
    let value = position.and_then(|position| site.node.input(position));
    match value.filter(|&value| site.model.quantization(value).is_none_or(|it| it.packing.is_none())) {
        Some(_) => site.shape(name).map(Dims::from),
        None => variable_shape(site.operator(), site.node, name, |slot| site.shape(slot).ok())
            .map(|shape| dims(&shape))
            .ok_or(Halt::unknown("the shape of a variable is unknown")),
    }
}

fn elements(shape: &[Dim]) -> Dim {
    shape.iter().product()
}
