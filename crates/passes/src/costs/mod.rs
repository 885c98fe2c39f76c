//! What each operator, and the whole model, costs in arithmetic and memory.

mod cache;
mod constants;
mod memory;
mod parameters;
mod total;
mod weights;

use std::sync::Arc;

use opscope_ir::{Dim, Model, NodeId, ValueId};
use rustc_hash::FxHashMap;

use crate::shapes::{Shapes, Symbol};
pub use cache::Cache;
pub use memory::Peak;
pub use parameters::{Array, Parameters};
pub use total::Total;
pub use weights::{Attribution, Weights};

/// Costs per operator and in total. The methods take the model and shapes that it was made from.
///
/// The multiply-accumulates of an operator with bodies, or of a call, include all that it runs; an operator inside
/// has those of one run.
#[derive(Debug)]
pub struct Costs {
    attribution: Arc<Attribution>,
    /// The nominal size of each length, and whether it is an input's.
    nominal: FxHashMap<String, (f64, bool)>,
}

/// An operator's costs with unset dimensions at their nominal sizes, for ranking. What is unknown counts as 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub macs: f64,
    pub activation_bytes: f64,
}

impl Costs {
    pub fn new(attribution: Arc<Attribution>, shapes: &Shapes) -> Self {
        let nominal = shapes.symbols().iter().map(|it| (it.name.clone(), (it.nominal, it.is_input))).collect();
        Self { attribution, nominal }
    }

    pub fn parameters(&self) -> &Parameters {
        &self.attribution.parameters
    }

    /// All parameters, with tied ones counted once.
    pub fn weights(&self) -> Weights {
        self.attribution.total
    }

    /// The weights of which this operator is the first reader, so that sums over operators count each once.
    pub fn weights_of(&self, node: NodeId) -> Weights {
        self.attribution.owned.get(&node).copied().unwrap_or_default()
    }

    /// Whether a value is a weight or a constant, or is made from those alone.
    pub fn is_stored(&self, value: ValueId) -> bool {
        self.attribution.is_stored[value]
    }

    pub fn macs_of<'a>(&self, shapes: &'a Shapes, node: NodeId) -> &'a Dim {
        shapes.macs(node)
    }

    /// The size of an operator's outputs. Constants have none.
    pub fn activation_bytes_of(&self, model: &Model, shapes: &Shapes, node: NodeId) -> Dim {
        self.activations(model, node).map(|value| memory::bytes(shapes.ty(value))).sum()
    }

    pub fn estimate(&self, model: &Model, shapes: &Shapes, node: NodeId) -> Estimate {
        let bytes = self.activations(model, node).map(|value| self.estimate_bytes(shapes, value));
        Estimate { macs: self.at_nominal_sizes(shapes.macs(node)), activation_bytes: bytes.fold(0.0, |sum, n| sum + n) }
    }

    /// A formula's value with unset dimensions at their nominal sizes; 0 if it is unknown.
    pub fn at_nominal_sizes(&self, dim: &Dim) -> f64 {
        let size = |name: &str| self.nominal.get(name).map_or(Symbol::NOMINAL, |&(size, _)| size);
        dim.fixed().map(|fixed| fixed as f64).or_else(|| dim.estimate(&size)).unwrap_or(0.0).max(0.0)
    }

    pub fn total_macs(&self, model: &Model, shapes: &Shapes) -> Total {
        self.total(model.main().nodes.iter().map(|&node| shapes.macs(node).clone()))
    }

    /// The size of all that the main graph's operators produce.
    pub fn total_activation_bytes(&self, model: &Model, shapes: &Shapes) -> Total {
        let values = model.main().nodes.iter().flat_map(|&node| self.activations(model, node));
        self.total_bytes(shapes, values)
    }

    fn activations<'a>(&'a self, model: &'a Model, node: NodeId) -> impl Iterator<Item = ValueId> + 'a {
        model[node].present_outputs().filter(|&value| !self.is_stored(value))
    }
}
