//! What running or training a model takes: the memory that it fills, and the work that bounds its time.

mod activations;
mod positions;
mod storage;
mod training;
mod work;

use opscope_ir::{DType, Dim, GraphId, Model, Type, ValueId};

pub use self::{
    activations::Activations,
    positions::position_limits,
    storage::{Parameter, Storage, StoredParameters},
    training::{Gradients, Optimizer},
    work::{Step, Work},
};
use crate::{costs::Costs, shapes::Shapes};

/// A model at one setting of its sizes.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub model: &'a Model,
    pub shapes: &'a Shapes,
    pub costs: &'a Costs,
    /// The type of all activations that hold reals, if not their own.
    pub reals_as: Option<DType>,
}

impl Run<'_> {
    pub fn elements(&self, value: ValueId) -> Dim {
        self.shapes.ty(value).shape().map_or(Dim::UNKNOWN, |shape| shape.iter().product())
    }

    pub fn dtype(&self, value: ValueId) -> Option<DType> {
        self.shapes.ty(value).dtype().map(|dtype| self.reals_as.filter(|_| dtype.is_float()).unwrap_or(dtype))
    }

    /// The bytes of so many elements of a tensor's type.
    fn bytes_of(&self, value: ValueId, elements: Dim) -> Dim {
        let bits = self.dtype(value).filter(|&dtype| dtype != DType::String).map(DType::bits);
        bits.map_or(Dim::UNKNOWN, |bits| (elements * i64::from(bits)).ceil_div(8))
    }

    /// Inference does not enter a branch that it knows is never taken.
    fn is_entered(&self, body: GraphId) -> bool {
        let nodes = &self.model[body].nodes;
        nodes.is_empty() || nodes.iter().any(|&node| self.shapes.is_visited(node))
    }
}

fn holds_no_tensor(ty: &Type) -> bool {
    match ty {
        Type::Scalar(_) | Type::Opaque(_) => true,
        Type::Sequence(member) | Type::Optional(member) | Type::Map(_, member) => holds_no_tensor(member),
        Type::Tuple(members) => members.iter().all(holds_no_tensor),
        Type::Unknown | Type::Tensor(_) | Type::Sparse(_) => false,
    }
}
