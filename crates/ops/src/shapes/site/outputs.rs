//! Setting a node's outputs. Setters ignore slots that the node lacks.

use std::sync::Arc;

use opscope_ir::{DType, Dim, Shape, Tensor, TensorType, Type, ValueId, limits};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Site;
use crate::shapes::{
    Cause, Contents, Element, Fact, Halt, Inferred,
    algebra::{Dims, Listed, Product},
    require,
};

/// Keeps each distinct shape once.
#[derive(Default)]
pub struct ShapePool {
    shapes: FxHashSet<Shape>,
    /// Thousands of constants may hold one tensor. It is kept, so that no other takes its address.
    constants: FxHashMap<*const Tensor, (Arc<Tensor>, Fact)>,
}

impl ShapePool {
    pub fn of(&mut self, dims: &[Dim]) -> Shape {
        self.shapes.get(dims).cloned().unwrap_or_else(|| {
            let shape = Shape::from(dims);
            self.shapes.insert(shape.clone());
            shape
        })
    }

    pub fn of_tensor(&mut self, tensor: &Tensor) -> Shape {
        self.of(&tensor.dims.iter().map(|&dim| i64::try_from(dim).map_or(Dim::UNKNOWN, Dim::from)).collect::<Dims>())
    }

    fn constant(&mut self, value: ValueId, tensor: &Arc<Tensor>) -> Fact {
        if let Some((_, known)) = self.constants.get(&Arc::as_ptr(tensor)) {
            return known.clone();
        }
        let fact = Fact::stored(value, tensor, self.of_tensor(tensor));
        if fact.numbers().is_some() {
            self.constants.insert(Arc::as_ptr(tensor), (tensor.clone(), fact.clone()));
        }
        fact
    }
}

impl Site<'_, '_> {
    pub fn output_count(&self) -> usize {
        self.node.outputs.len()
    }

    pub fn output(&self, slot: usize) -> Option<&Fact> {
        self.outcome.outputs.get(slot)
    }

    pub fn output_dtype(&self, slot: usize) -> Option<DType> {
        self.output(slot)?.ty.dtype()
    }

    /// The element type that the file stores for an output.
    pub fn stored_dtype(&self, slot: usize) -> Option<DType> {
        self.model[self.node.output(slot)?].ty.as_tensor()?.dtype
    }

    /// Starts the outputs afresh with these element types, in the way of the operator's set.
    pub fn declare_outputs(&mut self, elements: &[Element]) {
        self.set.declare_outputs(self, elements);
    }

    /// Makes each output a tensor of its element type, of which the last repeats.
    pub fn declare_tensors(&mut self, elements: &[Element]) {
        for slot in 0..self.output_count() {
            if let Some(element) = elements.get(slot).or(elements.last()) {
                self.set(slot, Type::Tensor(TensorType { dtype: element.dtype(self), shape: None }));
            }
        }
    }

    /// Replaces all that is known of an output.
    pub fn set(&mut self, slot: usize, fact: impl Into<Fact>) {
        if let Some(output) = self.outcome.outputs.get_mut(slot) {
            *output = fact.into();
        }
    }

    /// Ends a rule with this as the first output.
    pub fn set_result(&mut self, fact: impl Into<Fact>) -> Inferred {
        self.set(0, fact);
        Ok(())
    }

    fn tensor_mut(&mut self, slot: usize) -> Option<&mut TensorType> {
        let ty = &mut self.outcome.outputs.get_mut(slot)?.ty;
        if !matches!(ty, Type::Tensor(_)) {
            *ty = Type::Tensor(TensorType::default());
        }
        if let Type::Tensor(tensor) = ty { Some(tensor) } else { None }
    }

    pub fn set_dtype(&mut self, slot: usize, dtype: Option<DType>) {
        if let Some(tensor) = self.tensor_mut(slot) {
            tensor.dtype = dtype;
        }
    }

    pub fn set_shape(&mut self, slot: usize, dims: &[Dim]) -> Inferred {
        require!(dims.iter().all(|dim| dim.fixed().is_none_or(|n| n >= 0)), "the shape would be {}", Listed(dims));
        if dims.len() > limits::RANK {
            return Err(Halt::unknown("the result has too many axes"));
        }
        let shape = self.shapes.of(dims);
        if let Some(tensor) = self.tensor_mut(slot) {
            tensor.shape = Some(shape);
        }
        Ok(())
    }

    /// Gives every output this shape.
    pub fn set_all(&mut self, dims: &[Dim]) -> Inferred {
        if self.output_count() == 1 {
            return self.set_shape(0, dims);
        }
        let dims: Dims = dims.iter().map(|dim| self.shared(dim.clone())).collect();
        (0..self.output_count()).try_for_each(|slot| self.set_shape(slot, &dims))
    }

    /// Gives tensors of these shapes: as one list if the first output is declared as such, and else one in each slot.
    pub fn set_each(&mut self, shapes: &[impl AsRef<[Dim]>]) -> Inferred {
        let Some(Type::Sequence(member)) = self.output(0).map(|output| &output.ty) else {
            return shapes.iter().enumerate().try_for_each(|(slot, shape)| self.set_shape(slot, shape.as_ref()));
        };
        let dtype = member.dtype();
        let members = shapes.iter().map(|shape| TensorType { dtype, shape: Some(shape.as_ref().into()) });
        self.set_result(Fact::list(members.map(|member| Type::Tensor(member).into()).collect()))
    }

    /// Gives an output so many axes, of unknown lengths.
    pub fn set_rank(&mut self, slot: usize, rank: usize) -> Inferred {
        self.set_shape(slot, &vec![Dim::UNKNOWN; rank])
    }

    /// Gives an output the shape of an input.
    pub fn copy_shape(&mut self, input: usize, slot: usize) -> Inferred {
        let input = self.required(input)?;
        let shape = input.ty.as_tensor().map_or_else(|| input.shape().ok().map(Shape::from), |it| it.shape.clone());
        if let Some(tensor) = self.tensor_mut(slot) {
            tensor.shape = shape;
        }
        Ok(())
    }

    pub fn set_tensor(&mut self, slot: usize, tensor: &Arc<Tensor>) {
        if let Some(value) = self.node.output(slot) {
            let fact = self.shapes.constant(value, tensor);
            self.set(slot, fact);
        }
    }

    pub fn set_contents(&mut self, slot: usize, contents: Contents) {
        if let Some(output) = self.outcome.outputs.get_mut(slot) {
            output.contents = contents;
        }
    }

    /// Says that the outputs differ from run to run, whatever the inputs.
    pub fn set_random(&mut self) {
        self.outcome.outputs.iter_mut().for_each(|output| output.cause = Cause::Data);
    }

    pub fn set_macs(&mut self, macs: Dim) {
        self.outcome.macs = macs;
    }

    /// Sets the first output's shape and the cost.
    pub fn set_product(&mut self, product: Product) -> Inferred {
        self.set_macs(product.macs);
        self.set_shape(0, &product.shape)
    }
}
