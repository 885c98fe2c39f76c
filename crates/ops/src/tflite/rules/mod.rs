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
mod stablehlo;

pub use custom::define as custom;
pub use indexing::{batch_axes, row_shape};
pub use layout::divided;
pub use slicing::{SLICE_MASKS, masked_slice};

use crate::{
    Definition,
    shapes::{Inferred, Site, algebra::Dims},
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
        stablehlo::define,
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

/// For outputs whose stored shapes are part of the program, and hold whatever sizes the model's inputs have.
fn as_stored(site: &mut Site) -> Inferred {
    let (model, node) = (site.model, site.node);
    let shapes =
        node.outputs.iter().enumerate().filter_map(|(slot, output)| Some((slot, model[(*output)?].ty.shape()?)));
    shapes.into_iter().try_for_each(|(slot, shape)| site.set_shape(slot, shape))
}
