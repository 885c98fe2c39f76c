//! The operations of ML programs. Their types are stored, but without formulas for the lengths that are flexible.

mod control;
mod elementwise;
mod layers;
mod tensors;

pub use layers::attention;
use opscope_ir::Kind;

use super::{operands, rules::as_declared};
use crate::Definition;

pub fn define(name: &str) -> Option<Definition> {
    if name.starts_with("constexpr_") {
        return Some(Definition::own(Kind::Dequantize, |site| {
            let (model, node) = (site.model, site.node);
            let shapes = node.present_outputs().filter_map(|output| model[output].ty.shape());
            site.set_each(&shapes.collect::<Vec<_>>())
        }));
    }
    let families = [elementwise::define, layers::define, tensors::define, control::define];
    families.iter().find_map(|define| define(name)).or_else(|| operands(name).map(|_| Definition::other(as_declared)))
}
