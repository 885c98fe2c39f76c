//! onnxruntime's operators whose weights are quantized in blocks, and mostly packed into bytes.

use std::sync::Arc;

use opscope_ir::{Affine, Codebook, DType, Granularity, Packing, Quantization, Tensor};

use super::{
    Claims,
    site::{Reason, Site, UNFIT, claim, from_start},
};

const PREPACKED: Reason = "it is laid out for one execution provider's kernels";

pub const OPERATORS: &[&str] = &[
    "GatherBlockQuantized",
    "MatMulBlockQuantizedFp4Weight",
    "MatMulBlockQuantizedFp8Weight",
    "MatMulBnb4",
    "MatMulFpQ4",
    "MatMulNBits",
    "MatMulNBitsMlp",
    "MatMulNBitsQLoRA",
    "MatMulNBitsQkv",
    "MatMulPacked",
    "QMoE",
];

pub fn claims(site: Site) -> Claims {
    let projection = |slot, columns| (slot, n_bits(site, slot, columns));
    let found = match site.name() {
        "MatMulNBits" | "MatMulNBitsQLoRA" => vec![projection(1, "N")],
        "MatMulNBitsMlp" => vec![projection(3, "N"), projection(6, "N")],
        "MatMulNBitsQkv" => vec![projection(3, "Nq"), projection(6, "Nkv"), projection(9, "Nkv")],
        "MatMulBnb4" => vec![(1, bitsandbytes(site))],
        "GatherBlockQuantized" => vec![(0, table(site))],
        "QMoE" => (0..3).map(|layer| (2 + 3 * layer, experts(site, layer))).collect(),
        "MatMulFpQ4" | "MatMulPacked" => vec![(1, prepacked(site))],
        _ => vec![(1, narrow_floats(site))],
    };
    // An empty tensor stands for a projection that is left out.
    let present = found.into_iter().filter(|&(slot, _)| site.tensor(slot).is_none_or(|codes| codes.elements() > 0));
    present.flat_map(|(slot, found)| claim(site.input(slot), found)).collect()
}

/// The logical shape is known even where the values are not.
fn packed(affine: Result<Affine, Reason>, packing: Option<Packing>, transposed: bool) -> Quantization {
    Quantization { packing, transposed, ..affine.map_or_else(Quantization::unknown, Into::into) }
}

/// Unsigned codes in rows that each have room for `padded_length` of them, and end on a byte.
fn unsigned(
    bits: u64,
    dims: Vec<u64>,
    padded_length: u64,
    zero_points: Option<&Arc<Tensor>>,
) -> Result<Packing, Reason> {
    let code = match bits {
        2 => DType::Uint2,
        4 => DType::Uint4,
        1..=8 => DType::Uint8,
        _ => return Err(UNFIT),
    };
    Ok(Packing {
        bits: bits as u32,
        row_bits: padded_length.saturating_mul(bits).div_ceil(8).saturating_mul(8),
        packs_zero_points: zero_points.is_some_and(|zeros| zeros.dtype == DType::Uint8),
        ..Packing::new(code, dims)
    })
}

/// Without zero points, the middle code is zero.
fn centred(mut affine: Affine, bits: u64) -> Affine {
    affine.zero_points.get_or_insert_with(|| Arc::new(Tensor::from_i64s(Vec::new(), &[1 << (bits - 1)])));
    affine
}

/// The same bytes as a list of another type.
fn reinterpreted(bytes: &Tensor, dtype: DType) -> Arc<Tensor> {
    let count = bytes.byte_size().saturating_mul(8) / u64::from(dtype.bits());
    Arc::new(Tensor { dtype, dims: vec![count], data: bytes.data.clone() })
}

/// Each column of the matrix is packed in whole blocks.
fn n_bits(site: Site, slot: usize, columns: &str) -> Result<Quantization, Reason> {
    let (rows, columns) = site.size("K").zip(site.size(columns)).ok_or(UNFIT)?;
    let (bits, block) =
        (site.size("bits").unwrap_or(4), site.size("block_size").filter(|&size| size > 0).ok_or(UNFIT)?);
    let [zero_points, groups] = [3, 4].map(|slot| site.input(slot).filter(|_| site.name() == "MatMulNBits"));
    let (zero_points, per_row) = (site.optional_numbers(zero_points), rows.div_ceil(block));
    let stored_zero_points = zero_points.as_ref().ok().and_then(Option::as_ref);
    let packing = unsigned(bits, vec![columns, rows], per_row.saturating_mul(block), stored_zero_points)?;
    let affine = || {
        if site.integer("weight_prepacked").is_some_and(|layout| layout != 0) {
            return Err(PREPACKED);
        }
        let granularity = match site.optional_numbers(groups)? {
            Some(groups) => Granularity::Indexed { groups, per_row },
            None => Granularity::Blocks(vec![1, block]),
        };
        Ok(centred(Affine::new(site.numbers(site.input(slot + 1))?, zero_points?, granularity), bits))
    };
    Ok(packed(affine(), Some(packing), true))
}

fn bitsandbytes(site: Site) -> Result<Quantization, Reason> {
    let (rows, columns) = site.size("K").zip(site.size("N")).ok_or(UNFIT)?;
    let affine = || {
        let codebook = match site.integer("quant_type") {
            Some(0) => Codebook::Fp4,
            Some(1) => Codebook::Nf4,
            _ => return Err("its quant_type is neither FP4 nor NF4"),
        };
        let runs = Granularity::Runs(site.size("block_size").ok_or(UNFIT)?);
        Ok(Affine { codebook: Some(codebook), ..Affine::new(site.numbers(site.input(2))?, None, runs) })
    };
    let packing = Packing { high_bits_first: true, ..Packing::new(DType::Uint4, vec![columns, rows]) };
    Ok(packed(affine(), Some(packing), site.integer("transB") != Some(0)))
}

/// Bytes hold packed codes; the narrow types are their own.
fn table(site: Site) -> Result<Quantization, Reason> {
    let (codes, bits) = (site.tensor(0).ok_or(UNFIT)?, site.size("bits").unwrap_or(4));
    let mut dims = codes.dims.clone();
    let mut packing = None;
    if codes.dtype == DType::Uint8 {
        let length = dims.last_mut().ok_or(UNFIT)?;
        *length = length.saturating_mul(8).checked_div(bits).ok_or(UNFIT)?;
        packing = Some(unsigned(bits, dims.clone(), dims[dims.len() - 1], site.tensor(3))?);
    }
    let affine = || {
        let (scales, zero_points) = (site.numbers(site.input(2))?, site.optional_numbers(site.input(3))?);
        let axis = from_start(site.integer("quantize_axis").unwrap_or(1), Some(dims.len()))?;
        let block = site.size("block_size").unwrap_or(128);
        let length = |(other, &dim): (usize, &u64)| match other == axis {
            true if block > 0 => block,
            false if scales.dims.get(other) != Some(&1) => 1,
            _ => dim,
        };
        let granularity = Granularity::Blocks(dims.iter().enumerate().map(length).collect());
        let affine = Affine::new(scales, zero_points, granularity);
        Ok(if packing.is_some() { centred(affine, bits) } else { affine })
    };
    Ok(packed(affine(), packing, false))
}

/// One of the three layers of `QMoE`, as experts × outputs × inputs.
fn experts(site: Site, layer: usize) -> Result<Quantization, Reason> {
    let codes = site.tensor(2 + 3 * layer).ok_or(UNFIT)?;
    let &[count, outputs, stored_inputs] = &codes.dims[..] else { return Err(UNFIT) };
    let (scales, block) = (site.input(3 + 3 * layer), site.size("block_size").filter(|&block| block > 0));
    match site.attribute("quant_type").and_then(|name| name.as_str()).unwrap_or("int") {
        "int" => {}
        "fp8" if let Some(block) = block => {
            return Ok(Quantization::affine(site.numbers(scales)?, None, Granularity::Blocks(vec![1, block, block])));
        }
        "fp8" => {
            let scales = site.numbers(site.input(15 + layer).filter(|_| layer < 2))?;
            return Ok(Quantization::affine(scales, None, Granularity::Axis(0)));
        }
        _ => {
            let packing = Packing::new(DType::Float4E2M1Fn, vec![count, outputs, stored_inputs.saturating_mul(2)]);
            return Ok(packed(Err(PREPACKED), Some(packing), false));
        }
    }
    let own_bits = site.size(&format!("fc{}_expert_weight_bits", layer + 1));
    let bits = own_bits.or_else(|| site.size("expert_weight_bits")).unwrap_or(4);
    let inputs = stored_inputs.saturating_mul(8).checked_div(bits).ok_or(UNFIT)?;
    let zero_points_of_blocks = site.tensor(11 + layer).filter(|_| block.is_some());
    let packing = unsigned(bits, vec![count, outputs, inputs], inputs, zero_points_of_blocks)?;
    let affine = || {
        if site.integer("weights_prepacked") != Some(0) {
            return Err("weights_prepacked is not 0, so its layout depends on the execution provider");
        }
        let mut zero_points = site.optional_numbers(site.input(11 + layer))?;
        // With one for each output, they are packed along the outputs.
        if let Some(zeros) = zero_points.as_mut().filter(|zeros| block.is_none() && zeros.dtype == DType::Uint8) {
            let fill_bytes = packing.bits == packing.code.bits() && outputs.is_multiple_of(8 / bits);
            *zeros = fill_bytes.then(|| reinterpreted(zeros, packing.code)).ok_or("its zero points are padded")?;
        }
        let granularity = Granularity::Blocks(vec![1, 1, block.unwrap_or(inputs)]);
        Ok(centred(Affine::new(site.numbers(scales)?, zero_points, granularity), bits))
    };
    Ok(packed(affine(), Some(packing), false))
}

/// A transposed matrix of 8-bit floats, or of packed 4-bit ones whose scales are 8-bit floats in bytes.
fn narrow_floats(site: Site) -> Result<Quantization, Reason> {
    let &[columns, stored_rows] = &site.tensor(1).ok_or(UNFIT)?.dims[..] else { return Err(UNFIT) };
    let blocks = |default| Granularity::Blocks(vec![1, site.size("block_size").unwrap_or(default)]);
    let scales = site.numbers(site.input(2));
    if site.name() == "MatMulBlockQuantizedFp8Weight" {
        return Ok(packed(scales.map(|scales| Affine::new(scales, None, blocks(128))), None, true));
    }
    let affine = || {
        let (scales, factors) = (reinterpreted(&*scales?, DType::Float8E4M3Fn), vec![site.numbers(site.input(3))?]);
        Ok(Affine { factors, ..Affine::new(scales, None, blocks(16)) })
    };
    Ok(packed(affine(), Some(Packing::new(DType::Float4E2M1Fn, vec![columns, stored_rows.saturating_mul(2)])), true))
}

/// A blob of which only the matrix's shape is known.
fn prepacked(site: Site) -> Result<Quantization, Reason> {
    let listed = || {
        let lengths = site.tensor(2).filter(|shape| shape.dims == [2])?.to_i64s().ok()?;
        lengths.into_iter().map(|length| length.try_into().ok()).collect()
    };
    let dims = site.size("K").zip(site.size("N")).map(|(rows, columns)| vec![rows, columns]).or_else(listed);
    Ok(packed(Err(PREPACKED), dims.map(|dims| Packing::new(DType::Uint8, dims)), false))
}
