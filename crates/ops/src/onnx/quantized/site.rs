//! A node, as the rules about its quantized operands see it.

use std::sync::Arc;

use opscope_ir::{Affine, AttributeValue, Granularity, Model, NodeId, Quantization, Tensor, ValueId};

use super::{Claims, behind};

/// Why codes cannot be decoded.
pub type Reason = &'static str;

pub const UNFIT: Reason = "its operator's attributes do not fit it";

#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub model: &'a Model,
    pub id: NodeId,
}

impl<'a> Site<'a> {
    pub fn name(self) -> &'a str {
        &self.model.op(self.id).name
    }

    pub fn input(self, slot: usize) -> Option<ValueId> {
        self.model[self.id].input(slot)
    }

    pub fn attribute(self, name: &str) -> Option<&'a AttributeValue> {
        self.model[self.id].attribute(name)
    }

    pub fn integer(self, name: &str) -> Option<i64> {
        self.attribute(name)?.as_int()
    }

    pub fn size(self, name: &str) -> Option<u64> {
        self.integer(name)?.try_into().ok()
    }

    /// The stored tensor that an input is.
    pub fn tensor(self, slot: usize) -> Option<&'a Arc<Tensor>> {
        self.model.stored_tensor(behind(self.model, self.input(slot)?, &["Identity"])?)
    }

    /// Scales or zero points, perhaps in another shape, or widened from half precision.
    pub fn numbers(self, value: Option<ValueId>) -> Result<Arc<Tensor>, Reason> {
        let model = self.model;
        let widens = |node: &NodeId| {
            let target = Self { id: *node, ..self }.integer("to").and_then(crate::onnx::dtype);
            crate::onnx::standard(model.op(*node)) == Some("Cast")
                && target.is_some_and(|to| to.is_float() && to.bits() >= 32)
        };
        let value = value.ok_or("its operator has no scale for it")?;
        let value = model[value].producer().filter(widens).and_then(|cast| model[cast].input(0)).unwrap_or(value);
        let stored = behind(model, value, &["Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"]);
        let tensor = stored.and_then(|stored| model.stored_tensor(stored));
        tensor.cloned().ok_or("its scale or zero point is only known when the model runs")
    }

    pub fn optional_numbers(self, value: Option<ValueId>) -> Result<Option<Arc<Tensor>>, Reason> {
        value.map(|value| self.numbers(Some(value))).transpose()
    }

    /// Codes with one scale, one for each index of `axis`, or scales that are broadcast.
    pub fn scaled(
        self,
        codes: Option<ValueId>,
        [scale, zero]: [Option<ValueId>; 2],
        axis: i64,
    ) -> Result<Affine, Reason> {
        let (scales, zero_points) = (self.numbers(scale)?, self.optional_numbers(zero)?);
        let most = zero_points.iter().fold(&scales, |a, b| if b.elements() > a.elements() { b } else { a });
        let granularity = match codes.and_then(|codes| self.dims(codes)) {
            _ if most.elements() == 1 => Granularity::Tensor,
            Some(dims) if most.dims.len() > 1 && most.dims.len() == dims.len() => broadcast(&dims, &most.dims),
            dims => Granularity::Axis(from_start(axis, dims.map(|dims| dims.len()))?),
        };
        Ok(Affine::new(scales, zero_points, granularity))
    }

    /// A value's lengths as far as the file gives them, with `u64::MAX` for those that vary.
    pub fn dims(self, value: ValueId) -> Option<Vec<u64>> {
        let stored = behind(self.model, value, &["Identity"]).and_then(|stored| self.model.stored_tensor(stored));
        let length = |dim: &opscope_ir::Dim| dim.fixed().and_then(|length| length.try_into().ok()).unwrap_or(u64::MAX);
        stored
            .map(|tensor| tensor.dims.clone())
            .or_else(|| Some(self.model[value].ty.shape()?.iter().map(length).collect()))
    }
}

/// Blocks that span each axis along which the scales have length 1.
pub fn broadcast(dims: &[u64], scales: &[u64]) -> Granularity {
    Granularity::Blocks(dims.iter().zip(scales).map(|(&dim, &count)| if count == 1 { dim.max(1) } else { 1 }).collect())
}

pub fn from_start(axis: i64, rank: Option<usize>) -> Result<usize, Reason> {
    let counted_back = || rank?.checked_sub(axis.unsigned_abs().try_into().ok()?);
    usize::try_from(axis).ok().or_else(counted_back).ok_or(UNFIT)
}

pub fn claim(value: Option<ValueId>, found: Result<impl Into<Quantization>, Reason>) -> Claims {
    value.map(|value| (value, found.map_or_else(Quantization::unknown, Into::into))).into_iter().collect()
}
