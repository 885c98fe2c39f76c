//! onnxruntime's fused and quantized operators: the domain `com.microsoft`.

mod attention;

use opscope_ir::{DType, Dim};

use super::{
    FLOAT, INT32, OWN, SAME, constants, convolution, elementwise::broadcast_slots, indexing, joining, layout, products,
    quantization, reduction, resizing, unchanged,
};
use crate::shapes::{
    Halt,
    algebra::{self, Dims, joined},
    rule::{
        Element::{FirstOf, Given, Is, Like},
        Inferred,
        Rule::{self, Costly, Plain},
    },
    site::Site,
};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "BiasAdd" | "BiasGelu" | "BiasSoftmax" | "FastGelu" | "Gelu" | "GroupNorm" | "Inverse" | "MRotaryEmbedding"
        | "QLinearLeakyRelu" | "QLinearSigmoid" | "QLinearSoftmax" | "QuickGelu" | "RotaryEmbedding"
        | "SkipGroupNorm" | "Trilu" => Plain(SAME, unchanged),
        "NGramRepeatBlock" => Plain(&[Like(1)], |site| site.copy_shape(1, 0)),
        "BiasDropout" => Plain(&[Like(0), Is(DType::Bool)], unchanged),
        "BiasSplitGelu" => Plain(SAME, |site| {
            let [batch, length, width] = site.ranked(0)?;
            site.set_shape(0, &[batch, length, width.floor_div(2)])
        }),
        "MurmurHash3" => Plain(OWN, |site| {
            site.set_dtype(0, Some(if site.int("positive") == Some(0) { DType::Int32 } else { DType::Uint32 }));
            unchanged(site)
        }),
        "QuantizeLinear" | "DequantizeLinear" => quantization::rule(name)?,
        "ComplexMul" | "ComplexMulConj" => Plain(SAME, |site| broadcast_slots(site, [0, 1])),
        "QLinearAdd" | "QLinearMul" => Plain(SAME, |site| broadcast_slots(site, [0, 3])),
        "QLinearWhere" => Plain(&[Like(1)], |site| broadcast_slots(site, [0, 1, 4])),
        "QLinearConcat" => {
            Plain(&[Like(1)], |site| joining::concat_slots(site, (2..site.input_count()).step_by(3)).map(drop))
        }
        "QLinearReduceMean" => Plain(SAME, |site| reduction::reduce(site, usize::MAX)),
        "QLinearAveragePool" | "NhwcMaxPool" | "MaxpoolWithMask" => Plain(SAME, convolution::pool),
        "QLinearGlobalAveragePool" => Plain(SAME, convolution::global_pool),
        "FusedConv" | "NhwcConv" | "NhwcFusedConv" => Costly(SAME, |site| convolution::convolution(site, 1, Some(2))),
        "QLinearConv" => convolution::rule(name)?,
        "FusedGemm" => Costly(SAME, |site| products::gemm(site, 1, 2)),
        "GemmFloat8" => Costly(&[FirstOf(&[Given("dtype"), Is(DType::Float32)])], |site| products::gemm(site, 1, 2)),
        "QGemm" => Costly(&[FirstOf(&[Like(8), Is(DType::Float32)])], |site| products::gemm(site, 3, 6)),
        "FusedMatMul" | "FusedMatMulActivation" | "TransposeMatMul" => Costly(SAME, fused_matmul),
        "GemmFastGelu" | "DynamicQuantizeMatMul" => Costly(SAME, |site| products::matmul(site, 1)),
        "MatMulIntegerToFloat" => Costly(&[Like(2)], |site| products::matmul(site, 1)),
        "MatMulInteger16" => Costly(INT32, |site| products::matmul(site, 1)),
        "MatMulNBits" | "MatMulBnb4" => Costly(SAME, packed_matmul),
        "CDist" => Costly(SAME, |site| {
            let [rows, width] = site.ranked(1)?;
            site.set_product(algebra::matmul(&site.ranked::<2>(0)?, &[width, rows])?)
        }),
        "DynamicQuantizeLSTM" => Costly(FLOAT, |site| {
            let ([_, features, _], [_, hidden, _]) = (site.ranked(1)?, site.ranked(2)?);
            products::recurrent_outputs(site, 4, &features, hidden)
        }),
        "MoE" => Costly(SAME, |site| experts(site, [2, 4, 6], 1)),
        "QMoE" => Costly(SAME, |site| experts(site, [2, 5, 8], 8 / site.int("expert_weight_bits").unwrap_or(4).max(1))),
        "SkipLayerNormalization" | "SkipSimplifiedLayerNormalization" => {
            Plain(&[Like(0), Is(DType::Float32), Is(DType::Float32), Like(0)], skip_normalization)
        }
        "EmbedLayerNormalization" => Plain(&[Like(2), Is(DType::Int32), Like(2)], embed),
        "QEmbedLayerNormalization" => Plain(&[Is(DType::Float32), Is(DType::Int32)], embed),
        "GatherBlockQuantized" => Plain(&[Like(2)], gather_quantized),
        "ExpandDims" => Plain(SAME, layout::unsqueeze),
        "GatherND" => Plain(SAME, indexing::gather_nd),
        "GridSample" => Plain(SAME, resizing::grid_sample),
        "Pad" => Plain(SAME, joining::pad),
        "Range" => Plain(SAME, constants::range),
        _ => return attention::rule(name),
    })
}

fn fused_matmul(site: &mut Site) -> Inferred {
    let operand = |slot, batch_flag, flag| {
        let mut dims = Dims::from(site.shape(slot)?);
        if let ([leading @ .., _], true) = (&mut dims[..], site.flag(batch_flag)) {
            leading.rotate_left(leading.len().min(1));
        }
        Ok(products::transposed_if(site, flag, &dims))
    };
    site.set_product(algebra::matmul(&operand(0, "transBatchA", "transA")?, &operand(1, "transBatchB", "transB")?)?)
}

/// The weight is a blob; attributes give its shape.
fn packed_matmul(site: &mut Site) -> Inferred {
    let mut weight = [site.required_int("K")?, site.required_int("N")?].map(Dim::from);
    if site.int("transB") == Some(0) {
        weight.reverse();
    }
    site.set_product(algebra::matmul(site.shape(0)?, &weight)?)
}

/// Each token passes through `k` experts. The weights, in these slots, hold so many elements per stored one.
fn experts(site: &mut Site, weights: [usize; 3], packing: i64) -> Inferred {
    unchanged(site)?;
    let input = site.shape(0)?;
    let tokens: Dim = input[..algebra::axis(-1, input.len())?].iter().product();
    let size = |slot| site.ranked(slot).map(|[_, rows, columns]| rows * columns * packing);
    let per_expert: Dim = weights.into_iter().filter(|&slot| site.has(slot)).map(size).sum::<Inferred<_>>()?;
    site.set_macs(tokens * per_expert * site.int("k").unwrap_or(1));
    Ok(())
}

fn skip_normalization(site: &mut Site) -> Inferred {
    unchanged(site)?;
    let input = site.shape(0)?;
    let statistics = algebra::reduce(input, &[algebra::axis(-1, input.len())?], true);
    (1..3).try_for_each(|slot| site.set_shape(slot, &statistics))
}

fn embed(site: &mut Site) -> Inferred {
    let ([batch, length], [_, width]) = (site.ranked(0)?, site.ranked(2)?);
    let dims = [batch, length, width];
    site.set_shape(1, &dims[..1])?;
    [0, 2].into_iter().try_for_each(|slot| site.set_shape(slot, &dims))
}

fn gather_quantized(site: &mut Site) -> Inferred {
    let mut data = Dims::from(site.shape(0)?);
    let axis = algebra::axis(site.int("gather_axis").unwrap_or(0), data.len())?;
    // Bytes hold several narrower elements.
    if site.dtype(0).ok_or(Halt::unknown("the type of the table is unknown"))? == DType::Uint8 {
        let last = data.len() - 1;
        data[last] = (&data[last] * 8).floor_div(site.int("bits").unwrap_or(4));
    }
    site.set_shape(0, &joined(&[&data[..axis], site.shape(1)?, &data[axis + 1..]]))
}
