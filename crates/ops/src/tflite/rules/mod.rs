//! Each operator's kind, and where its shapes come from. Element types are always the stored ones.

mod control;
mod creation;
mod custom;
mod elementwise;
mod indexing;
mod layers;
mod layout;
mod lists;
mod recurrent;
mod reduction;
mod slicing;

pub use custom::define as custom;
pub use indexing::{batch_axes, row_shape};
pub use layout::divided;
pub use slicing::{SLICE_MASKS, masked_slice};

use crate::{
    Definition,
    shapes::{Site, algebra::Dims},
    stablehlo::rules::{as_stored, on_axes},
};

pub fn builtin(name: &str) -> Option<Definition> {
    let families = [
        layers::define,
        elementwise::define,
        layout::define,
        slicing::define,
        indexing::define,
        reduction::define,
        recurrent::define,
        creation::define,
        control::define,
        |name: &str| on_axes(&name.strip_prefix("STABLEHLO_")?.to_ascii_lowercase(), ""),
    ];
    families.iter().find_map(|define| define(name))
}

/// An option that is 0 if it is left out.
fn option(site: &Site, name: &str) -> i64 {
    site.int(name).unwrap_or(0)
}

fn dims(numbers: &[i64]) -> Dims {
    numbers.iter().map(|&number| number.into()).collect()
}
