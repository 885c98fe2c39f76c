//! A value's quantization, to and from its stored form.

use std::sync::Arc;

use opscope_ir::{Affine, Codebook, Granularity, Packing, Palette, Quantization, Scheme, Tensor};

use super::{document, tensors};
use crate::dtype_named;

pub fn encode(quantization: &Quantization) -> document::Quantization {
    let packing = quantization.packing.as_ref().map(|packing| document::Packing {
        dtype: packing.code.to_string(),
        shape: packing.dims.clone(),
        bits: Some(packing.bits),
        row_bits: Some(packing.row_bits),
        high_bits_first: packing.high_bits_first,
        packs_zero_points: packing.packs_zero_points,
    });
    let scheme = match &quantization.scheme {
        Scheme::Affine(affine) => encode_affine(affine),
        Scheme::Unknown(reason) => document::Quantization { unknown: Some(reason.to_string()), ..<_>::default() },
    };
    document::Quantization { packing, transposed: quantization.transposed, ..scheme }
}

fn encode_affine(affine: &Affine) -> document::Quantization {
    // Scales of blocks grow with the weight, whose own values are left out.
    let is_short = matches!(affine.granularity, Granularity::Tensor | Granularity::Axis(_));
    let list = |tensor: &Arc<Tensor>| if is_short { tensors::encode_whole(tensor) } else { tensors::encode(tensor) };
    let mut stored = document::Quantization {
        scales: Some(list(&affine.scales)),
        zero_points: affine.zero_points.as_ref().map(list),
        offsets: affine.offsets.as_ref().map(list),
        palette: affine.palette.as_ref().map(|palette| tensors::encode(&palette.table)),
        vector_axis: affine.palette.as_ref().and_then(|palette| palette.vector_axis),
        mask: affine.mask.as_deref().map(tensors::encode),
        factors: affine.factors.iter().map(list).collect(),
        codebook: affine.codebook.map(|table| table.name().to_owned()),
        rounded_to: affine.rounded_to.map(|code| code.to_string()),
        ..<_>::default()
    };
    match &affine.granularity {
        Granularity::Tensor => {}
        Granularity::Axis(axis) => stored.axis = Some(*axis),
        Granularity::Blocks(lengths) => stored.block = Some(lengths.clone()),
        Granularity::Runs(length) => stored.run = Some(*length),
        Granularity::Indexed { groups, per_row } => {
            stored.groups = Some(document::Groups { indices: list(groups), per_row: *per_row });
        }
    }
    stored
}

pub fn decode(stored: document::Quantization) -> Result<Quantization, String> {
    let scheme = match &stored.unknown {
        Some(reason) => Scheme::Unknown(reason.as_str().into()),
        None => Scheme::Affine(decode_affine(&stored)?),
    };
    let packing = stored.packing.map(decode_packing).transpose()?;
    Ok(Quantization { scheme, packing, transposed: stored.transposed })
}

fn decode_affine(stored: &document::Quantization) -> Result<Affine, String> {
    let list = |tensor: &document::Tensor| tensors::decode(tensor).map(Arc::new);
    let granularity = match (stored.axis, &stored.block, stored.run, &stored.groups) {
        (None, None, None, None) => Granularity::Tensor,
        (Some(axis), None, None, None) => Granularity::Axis(axis),
        (None, Some(lengths), None, None) => Granularity::Blocks(lengths.clone()),
        (None, None, Some(length), None) => Granularity::Runs(length),
        (None, None, None, Some(by)) => Granularity::Indexed { groups: list(&by.indices)?, per_row: by.per_row },
        _ => return Err("a quantization has only one of \"axis\", \"block\", \"run\" and \"groups\"".into()),
    };
    let codebook = |name: &String| {
        let found = Codebook::ALL.into_iter().find(|table| table.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| format!("the codebook {name:?} is neither \"fp4\" nor \"nf4\""))
    };
    let table = stored.palette.as_ref().map(list).transpose()?;
    Ok(Affine {
        scales: list(stored.scales.as_ref().ok_or("a quantization needs \"scales\" or \"unknown\"")?)?,
        zero_points: stored.zero_points.as_ref().map(list).transpose()?,
        offsets: stored.offsets.as_ref().map(list).transpose()?,
        palette: table.map(|table| Palette { table, vector_axis: stored.vector_axis }),
        mask: stored.mask.as_ref().map(list).transpose()?,
        granularity,
        factors: stored.factors.iter().map(list).collect::<Result<_, _>>()?,
        codebook: stored.codebook.as_ref().map(codebook).transpose()?,
        rounded_to: stored.rounded_to.as_deref().map(dtype_named).transpose()?,
    })
}

fn decode_packing(stored: document::Packing) -> Result<Packing, String> {
    let code = dtype_named(&stored.dtype)?;
    let bits = stored.bits.unwrap_or(code.bits());
    let unpadded = stored.shape.last().copied().unwrap_or(1).saturating_mul(bits.into());
    let document::Packing { shape: dims, high_bits_first, packs_zero_points, .. } = stored;
    Ok(Packing { code, bits, dims, row_bits: stored.row_bits.unwrap_or(unpadded), high_bits_first, packs_zero_points })
}
