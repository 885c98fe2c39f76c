//! A quantization in words.

use std::fmt;

use super::{Affine, Granularity, Quantization, Scheme, Tensor, Weight};
use crate::DType;

impl Weight<'_> {
    /// The type of one element or code, once unpacked: `float32`, `uint4`, `uint3`, `nf4`, `Q4_K`.
    pub fn type_name(self) -> &'static str {
        if let Some(blocks) = self.tensor.blocks() {
            return blocks.type_name();
        }
        const NARROW: [&str; 8] = ["uint0", "uint1", "uint2", "uint3", "uint4", "uint5", "uint6", "uint7"];
        let codebook = self.quantization.and_then(|by| by.as_affine()?.codebook);
        let packing = self.quantization.and_then(|by| by.packing.as_ref());
        let bits = packing.filter(|packing| packing.bits < packing.code.bits()).map(|packing| packing.bits as usize);
        codebook.map(|table| table.name()).or_else(|| NARROW.get(bits?).copied()).unwrap_or(self.dtype().name())
    }

    /// `None` if it is empty, or if its scales lie elsewhere, so that its own size does not tell.
    pub fn bits_per_element(self) -> Option<f64> {
        let is_told = self.quantization.is_none() && self.elements() > 0 && self.tensor.dtype != DType::String;
        is_told.then(|| 8.0 * self.tensor.byte_size() as f64 / self.elements() as f64)
    }

    /// "packed uint4[64, 64], a scale for each block of 1×32, …", if it is quantized.
    pub fn describe_quantization(self) -> Option<String> {
        if let Some(block_type) = self.tensor.blocks().and_then(|blocks| blocks.block_type) {
            let further = self.quantization.map(|by| format!("; {by}")).unwrap_or_default();
            return Some(format!(
                "{}, in blocks of {} in {} bytes{further}",
                block_type.name, block_type.elements, block_type.bytes
            ));
        }
        let quantization = self.quantization?;
        let shape = format!("{}{:?}", self.type_name(), self.dims());
        Some(match (quantization.packing.is_some(), self.is_transposed()) {
            (true, true) => format!("{shape}, transposed and packed; {quantization}"),
            (true, false) => format!("{shape}, packed; {quantization}"),
            (false, true) => format!("{shape}, transposed; {quantization}"),
            (false, false) => quantization.to_string(),
        })
    }
}

impl fmt::Display for Quantization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.scheme {
            Scheme::Affine(affine) => affine.fmt(f),
            Scheme::Unknown(reason) => write!(f, "unknown, because {reason}"),
        }
    }
}

impl fmt::Display for Affine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = |tensor: &Tensor| {
            let text = (tensor.elements() == 1).then(|| tensor.literal(1)).flatten()?;
            Some(text.trim_matches(['[', ']']).to_owned())
        };
        if let Some(code) = self.rounded_to {
            write!(f, "rounded to {code} as the model runs, ")?;
        }
        if self.mask.is_some() {
            f.write_str("sparse, ")?;
        }
        if let Some(palette) = &self.palette {
            let size = palette.entries().saturating_mul(palette.table.dims.last().copied().unwrap_or(1));
            match palette.table.elements().checked_div(size) {
                Some(count @ 2..) => write!(f, "{count} palettes of {}", palette.entries())?,
                _ => write!(f, "a palette of {}", palette.entries())?,
            }
            match palette.vector_length() {
                1 => f.write_str(" numbers")?,
                length => write!(f, " vectors of {length}")?,
            }
            let is_one = number(&self.scales).is_some_and(|scale| scale.parse() == Ok(1.0));
            if is_one && self.zero_points.is_none() && self.offsets.is_none() {
                return Ok(());
            }
            f.write_str(", ")?;
        }
        match number(&self.scales) {
            Some(scale) => write!(f, "scale {scale}")?,
            None => write!(f, "a scale {}", self.granularity)?,
        }
        for factor in &self.factors {
            write!(f, " times {}", number(factor).as_deref().unwrap_or("a factor"))?;
        }
        match self.offsets.as_deref() {
            Some(offsets) if let Some(offset) = number(offsets) => write!(f, ", offset {offset}")?,
            Some(_) => f.write_str(", with offsets")?,
            None => {}
        }
        match self.zero_points.as_deref() {
            Some(zeros) if let Some(zero) = number(zeros) => write!(f, ", zero point {zero}"),
            Some(_) => f.write_str(", with zero points"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Granularity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor => f.write_str("for the whole tensor"),
            Self::Axis(axis) => write!(f, "for each index of axis {axis}"),
            Self::Blocks(lengths) => {
                let length = |&length: &u64| if length == u64::MAX { "all".to_owned() } else { length.to_string() };
                write!(f, "for each block of {}", lengths.iter().map(length).collect::<Vec<_>>().join("×"))
            }
            Self::Runs(length) => write!(f, "for each run of {length}"),
            Self::Indexed { per_row, .. } => write!(f, "for each of {per_row} indexed groups in a row"),
        }
    }
}
