//! Operators whose codes are whole elements, with scales and zero points among their inputs.

use std::sync::Arc;

use opscope_ir::{Affine, DType, Granularity, NodeId, Quantization, Tensor, Use, Uses, ValueId};

use super::{
    Claims,
    site::{Reason, Site, UNFIT, broadcast, claim, from_start},
};

/// Besides those whose names start with `QLinear`.
pub const OPERATORS: &[&str] = &[
    "DequantizeLinear",
    "DynamicQuantizeLSTM",
    "DynamicQuantizeMatMul",
    "MatMulIntegerToFloat",
    "QAttention",
    "QEmbedLayerNormalization",
    "QGemm",
];

pub fn claims(site: Site) -> Claims {
    let scaled = |codes, scale, zero, axis| {
        claim(site.input(codes), site.scaled(site.input(codes), [site.input(scale), site.input(zero)], axis))
    };
    // Codes that are followed by their scale and zero point.
    let triple = |slot, axis| scaled(slot, slot + 1, slot + 2, axis);
    let result = |slot| {
        let output = site.model[site.id].output(0);
        claim(output, site.scaled(output, [site.input(slot), site.input(slot + 1)], 1))
    };
    let bias = |slot| claim(site.input(slot), bias(site));
    let parts = match site.name() {
        "DequantizeLinear" => vec![claim(site.input(0), by_attributes(site))],
        "QLinearConv" => vec![triple(0, 1), triple(3, 0), bias(8), result(6)],
        "QLinearConvTranspose" => vec![triple(0, 1), triple(3, 1), bias(8), result(6)],
        "QLinearMatMul" | "QLinearAdd" | "QLinearMul" => vec![triple(0, -2), triple(3, -1), result(6)],
        "QGemm" => {
            vec![triple(0, 0), triple(3, i64::from(site.integer("transB").unwrap_or(0) == 0)), bias(6), result(7)]
        }
        "QLinearWhere" => vec![triple(1, 0), triple(4, 0), result(7)],
        "QLinearConcat" => {
            (2..site.model[site.id].inputs.len()).step_by(3).map(|slot| triple(slot, 0)).chain([result(0)]).collect()
        }
        "DynamicQuantizeMatMul" => vec![triple(1, -1)],
        "MatMulIntegerToFloat" => vec![scaled(0, 2, 4, -2), scaled(1, 3, 5, -1)],
        "QAttention" => vec![scaled(0, 3, 6, -1), scaled(1, 4, 7, -1)],
        "QEmbedLayerNormalization" => (2..=6).map(|slot| scaled(slot, slot + 6, slot + 11, -1)).collect(),
        "DynamicQuantizeLSTM" => vec![gates(site, 1, 8), gates(site, 2, 10)],
        _ => vec![triple(0, 1), result(3)],
    };
    parts.concat()
}

/// A weight that nothing else reads is as good as quantized, though it is stored in floats.
pub fn quantize(site: Site, uses: &Uses) -> Claims {
    let model = site.model;
    let mut claims = claim(model[site.id].output(0), by_attributes(site));
    let is_only_reader = |&value: &ValueId| {
        let same_kind = |usage: &Use| usage.slot == 0 && model[usage.node].op == model[site.id].op;
        model.stored_tensor(value).is_some() && uses.of(value).iter().take(super::STEPS).all(same_kind)
    };
    if let Some(weight) = site.input(0).filter(is_only_reader)
        && let Ok(affine) = by_attributes(site)
    {
        let declared = site.integer("output_dtype").and_then(crate::onnx::dtype);
        let code = affine.zero_points.as_ref().map(|zeros| zeros.dtype).or(declared).unwrap_or(DType::Uint8);
        claims.push((weight, Affine { rounded_to: Some(code), ..affine }.into()));
    }
    claims
}

/// `QuantizeLinear` and `DequantizeLinear`.
fn by_attributes(site: Site) -> Result<Affine, Reason> {
    let axis = site.integer("axis").unwrap_or(1);
    let mut affine = site.scaled(site.input(0), [site.input(1), site.input(2)], axis)?;
    if let Some(block) = site.size("block_size").filter(|&block| block > 0) {
        let rank = site.input(0).and_then(|codes| site.dims(codes)).map_or(affine.scales.dims.len(), |dims| dims.len());
        if affine.scales.elements() != 1 {
            affine.granularity = Granularity::blocks_along(from_start(axis, Some(rank))?, block, rank);
        }
    }
    Ok(affine)
}

/// A bias is added to the integer products, so it has their scale.
fn bias(site: Site) -> Result<Affine, Reason> {
    let scales = site.numbers(site.input(4))?;
    let rank = site.tensor(if site.name() == "QGemm" { 6 } else { 8 }).map_or(1, |bias| bias.dims.len().max(1));
    let granularity = if scales.elements() == 1 { Granularity::Tensor } else { Granularity::Axis(rank - 1) };
    let alpha = site.attribute("alpha").and_then(|alpha| alpha.as_float()).filter(|&alpha| alpha != 1.0);
    let mut factors = vec![site.numbers(site.input(1))?];
    factors.extend(alpha.map(|alpha| Arc::new(Tensor::from_f32s(Vec::new(), &[alpha as f32]))));
    Ok(Affine { factors, ..Affine::new(scales, None, granularity) })
}

/// An LSTM's matrices are stored transposed, with scales for each direction and perhaps each column.
fn gates(site: Site, slot: usize, scale: usize) -> Claims {
    let affine = || {
        let (scales, dims) = (site.numbers(site.input(scale))?, &site.tensor(slot).ok_or(UNFIT)?.dims);
        let &[directions, _, columns] = &dims[..] else { return Err(UNFIT) };
        let per_column = scales.elements() > directions;
        let granularity = broadcast(dims, &[directions, 1, if per_column { columns } else { 1 }]);
        Ok(Affine::new(scales, site.optional_numbers(site.input(scale + 1))?, granularity))
    };
    let transposed = |(value, by)| (value, Quantization { transposed: true, ..by });
    claim(site.input(slot), affine()).into_iter().map(transposed).collect()
}

/// What follows an integer product in dynamic quantization: it is cast, and multiplied by the product of two scales.
pub struct Rescaling {
    pub cast: NodeId,
    pub scales: NodeId,
    pub product: NodeId,
}

impl Rescaling {
    pub fn after(site: Site, uses: &Uses) -> Option<Self> {
        let cast = only_reader(site, uses, "Cast")?.node;
        let product = only_reader(Site { id: cast, ..site }, uses, "Mul")?;
        Some(Self { cast, scales: other_operand(site, product, "Mul")?, product: product.node })
    }
}

pub fn only_reader(site: Site, uses: &Uses, name: &str) -> Option<Use> {
    match uses.of(site.model[site.id].output(0)?) {
        [only] if crate::onnx::standard(site.model.op(only.node)) == Some(name) => Some(*only),
        _ => None,
    }
}

/// What makes the other input of a binary operator.
pub fn other_operand(Site { model, .. }: Site, usage: Use, name: &str) -> Option<NodeId> {
    let other = model[usage.node].input(usize::from(usage.slot == 0))?;
    model[other].producer().filter(|&node| crate::onnx::standard(model.op(node)) == Some(name))
}

/// `MatMulInteger` and `ConvInteger`.
pub fn rescaled(site: Site, uses: &Uses) -> Claims {
    let scales = Rescaling::after(site, uses).map(|rescaling| &site.model[rescaling.scales]);
    let operand = |slot: usize, axis| {
        let affine = || {
            let scales = scales.ok_or("the result of its operator is not rescaled in a way that is known")?;
            let own_first = [scales.input(slot), scales.input(1 - slot)].into_iter();
            // Beside an activation with a computed scale, the stored scale is the weight's in either place.
            let mut candidates = own_first.take(if site.tensor(slot).is_some() { 2 } else { 1 });
            let scale = candidates.find(|&scale| site.numbers(scale).is_ok()).unwrap_or(scales.input(slot));
            site.scaled(site.input(slot), [scale, site.input(slot + 2)], axis)
        };
        if site.tensor(slot).is_some() { claim(site.input(slot), affine()) } else { Claims::new() }
    };
    let [first, second] = if site.name() == "ConvInteger" { [1, 0] } else { [-2, -1] };
    [operand(0, first), operand(1, second)].concat()
}
