//! Scales and zero points.

use std::sync::Arc;

use opscope_ir::{Granularity, Quantization, Subject, Tensor, ValueId};

use super::{Reader, add_note, at, graph::Tensors, schema, tensors::dtype};
use crate::flatbuffer::Result;

/// The tensors of its subgraph that hold a tensor's scales and zero points, where it has them so.
pub fn parameter_tensors(stored: schema::Tensor) -> Result<Option<[i32; 2]>> {
    let Some(parameters) = stored.quantization()? else { return Ok(None) };
    // Both kinds start with the same two fields.
    let details = parameters.details()?.map(schema::BlockwiseQuantization::from);
    match (parameters.details_type()?, details) {
        (schema::BLOCKWISE | schema::MULTI_AXIS, Some(details)) => {
            Ok(Some([details.scales()?, details.zero_points()?]))
        }
        _ => Ok(None),
    }
}

impl<'a> Reader<'a> {
    pub(super) fn quantize(&mut self, value: ValueId, stored: schema::Tensor<'a>, tensors: &Tensors<'a>) -> Result<()> {
        let Some(parameters) = stored.quantization()? else { return Ok(()) };
        if let ([least], [greatest]) = (&parameters.min()?[..], &parameters.max()?[..]) {
            add_note(&mut self.model[value].notes, "calibrated range", format!("{least} to {greatest}"));
        }
        let quantization = match parameters.details_type()? {
            0 => self.listed(value, stored, parameters)?,
            _ => Some(self.in_tensors(stored, parameters, tensors)?),
        };
        if let Some(quantization) = quantization {
            self.model.set_quantization(value, quantization);
        }
        Ok(())
    }

    fn listed(
        &mut self,
        value: ValueId,
        stored: schema::Tensor,
        parameters: schema::QuantizationParameters,
    ) -> Result<Option<Quantization>> {
        let (scales, zero_points) = (parameters.scale()?, parameters.zero_point()?);
        // Converters leave scales on floats, and write 0 for none.
        let holds_codes =
            dtype(stored)?.is_some_and(|dtype| dtype.is_integer() || dtype.is_float() && dtype.bits() <= 8);
        if !holds_codes || scales.is_empty() || scales == [0.0] {
            return Ok(None);
        }
        let shape = stored.shape()?;
        // Early converters gave a bias the axis of its filter.
        let axis = if shape.len() == 1 { 0 } else { parameters.quantized_dimension()? };
        let misfit = if scales.len() > 1 && at(&shape, axis) != i32::try_from(scales.len()).ok() {
            Some(format!("{} scales do not fit axis {axis} of its shape {shape:?}", scales.len()))
        } else if zero_points.len() > 1 && zero_points.len() != scales.len() {
            Some(format!("{} scales do not fit its {} zero points", scales.len(), zero_points.len()))
        } else {
            None
        };
        if let Some(misfit) = misfit {
            let message = format!("the tensor '{}' is wrongly quantized: its {misfit}", self.model[value].name);
            self.fault(Subject::Value(value), message);
            return Ok(Some(Quantization::unknown(&format!("its {misfit}"))));
        }
        let granularity = if scales.len() == 1 { Granularity::Tensor } else { Granularity::Axis(axis as usize) };
        let zero_points = (zero_points.iter().any(|&point| point != 0))
            .then(|| Arc::new(Tensor::from_i64s(vec![zero_points.len() as u64], &zero_points)));
        Ok(Some(Quantization::affine(
            Arc::new(Tensor::from_f32s(vec![scales.len() as u64], &scales)),
            zero_points,
            granularity,
        )))
    }

    fn in_tensors(
        &mut self,
        stored: schema::Tensor<'a>,
        parameters: schema::QuantizationParameters<'a>,
        tensors: &Tensors<'a>,
    ) -> Result<Quantization> {
        let Some((indices, granularity)) = parameter_tensors(stored)?.zip(blocks(stored, parameters)?) else {
            return Ok(Quantization::unknown("its quantization is of a kind that opscope does not know"));
        };
        let [scales, zero_points] =
            indices.map(|index| at(&tensors.stored, index).map_or(Ok(None), |it| self.constant(it)));
        Ok(match (scales?, zero_points?) {
            (Some(scales), zero_points) if zero_points.is_some() || indices[1] < 0 => {
                Quantization::affine(scales, zero_points, granularity)
            }
            _ => Quantization::unknown("its scales or zero points are not stored"),
        })
    }
}

fn blocks(stored: schema::Tensor, parameters: schema::QuantizationParameters) -> Result<Option<Granularity>> {
    let (Some(details), shape) = (parameters.details()?, stored.shape()?) else { return Ok(None) };
    let lengths = match parameters.details_type()? {
        schema::BLOCKWISE => {
            let details = schema::BlockwiseQuantization::from(details);
            let (size, stated) = (details.block_size()?, details.block_shape()?);
            // Kernels cut the last axis, whatever `quantized_dimension` says.
            let along_last = (1..=shape.len()).map(|axis| if axis == shape.len() { size } else { 1 });
            if stated.is_empty() { along_last.collect() } else { stated }
        }
        schema::MULTI_AXIS => {
            let details = schema::MultiAxisQuantization::from(details);
            let axes = details.quantized_dimensions()?;
            // The schema does not say which axis its blocks divide.
            if details.block_size()? != 0 || !axes.is_sorted() {
                return Ok(None);
            }
            (0..)
                .zip(&shape)
                .map(|(axis, &length)| if axes.binary_search(&axis).is_ok() { 1 } else { length })
                .collect()
        }
        _ => return Ok(None),
    };
    let fits = lengths.len() == shape.len() && lengths.iter().all(|&length: &i32| length > 0);
    Ok(fits.then(|| Granularity::Blocks(lengths.into_iter().map(|length| length as u64).collect())))
}
