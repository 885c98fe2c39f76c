//! onnxruntime's fused and quantized operators: the domain `com.microsoft`.

mod attention;
mod generation;
mod layers;
mod recurrence;
mod tensors;

use opscope_ir::{Activation, Binary, DType, Kind, Normalization, Reduction};

use super::{convolution, joining, products, reduction, standard};
use crate::{
    Definition,
    settings::{MatMul, Operands},
    shapes::{
        Contents,
        Element::{FirstOf, Is, Like, Named},
        Halt, Inferred, Site,
        algebra::{self, Dims, joined},
        element::{FLOAT32, INT32},
        rules::{self, unchanged},
    },
};

const FAMILIES: &[fn(&str) -> Option<Definition>] =
    &[attention::define, generation::define, layers::define, recurrence::define, tensors::define];

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "BiasGelu" | "FastGelu" | "Gelu" | "QuickGelu" => Definition::of(Kind::Activation(Activation::Gelu)),
        "BiasAdd" | "Inverse" | "Trilu" => Definition::of(Kind::Other),
        "BiasSoftmax" => Definition::of(Kind::Softmax),
        "GroupNorm" | "SkipGroupNorm" => Definition::of(Kind::Normalization(Normalization::Group)),
        "MRotaryEmbedding" | "RotaryEmbedding" => Definition::of(Kind::RotaryEmbedding),
        "QLinearLeakyRelu" => Definition::of(Kind::Activation(Activation::LeakyRelu)).quantized(),
        "QLinearSigmoid" => Definition::of(Kind::Activation(Activation::Sigmoid)).quantized(),
        "QLinearSoftmax" => Definition::of(Kind::Softmax).quantized(),
        "NGramRepeatBlock" => Definition::other(|site| site.copy_shape(1, 0)).giving(&[Like(1)]),
        "BiasDropout" => Definition::of(Kind::Other).giving(&[Like(0), Is(DType::Bool)]),
        "BiasSplitGelu" => Definition::other(|site| {
            let [batch, length, width] = site.ranked(0)?;
            site.set_shape(0, &[batch, length, width.floor_div(2)])
        }),
        "MurmurHash3" => Definition::other(|site| {
            site.set_dtype(0, Some(if site.int("positive") == Some(0) { DType::Int32 } else { DType::Uint32 }));
            unchanged(site)
        }),
        "ComplexMul" | "ComplexMulConj" => Definition::other(|site| rules::broadcast(site, [0, 1])),
        "QLinearAdd" => Definition::own(Kind::Binary(Binary::Add), |site| rules::broadcast(site, [0, 3])).quantized(),
        "QLinearMul" => {
            Definition::own(Kind::Binary(Binary::Multiply), |site| rules::broadcast(site, [0, 3])).quantized()
        }
        "QLinearWhere" => {
            Definition::own(Kind::Select, |site| rules::broadcast(site, [0, 1, 4])).giving(&[Like(1)]).quantized()
        }
        "QLinearConcat" => Definition::own(Kind::Concat, concat_codes).giving(&[Like(1)]).quantized(),
        "QLinearReduceMean" => {
            Definition::reading(Kind::Reduce(Reduction::Mean), |site| reduction::reduce(site, usize::MAX)).quantized()
        }
        "NhwcMaxPool" | "MaxpoolWithMask" => Definition::reading(Kind::Pool(Reduction::Max), convolution::pool),
        "QLinearAveragePool" => Definition::reading(Kind::Pool(Reduction::Mean), convolution::pool).quantized(),
        "QLinearGlobalAveragePool" => {
            Definition::reading(Kind::Pool(Reduction::Mean), convolution::global_pool).quantized()
        }
        "FusedConv" | "NhwcConv" | "NhwcFusedConv" => {
            Definition::reading(Kind::Convolution, |site| convolution::convolution(site, 1, Some(2)))
        }
        "ConvTransposeWithDynamicPads" => Definition::reading(Kind::Convolution, convolution::transposed_with_pads),
        "FusedGemm" => Definition::reading(Kind::Linear, |site| products::gemm(site, 1, 2)),
        "GemmFloat8" => Definition::reading(Kind::Linear, |site| products::gemm(site, 1, 2))
            .giving(&[FirstOf(&[Named("dtype"), Is(DType::Float32)])])
            .quantized(),
        "QGemm" => Definition::reading(Kind::Linear, |site| products::gemm(site, 3, 6))
            .giving(&[FirstOf(&[Like(8), Is(DType::Float32)])])
            .quantized(),
        "FusedMatMul" | "FusedMatMulActivation" | "TransposeMatMul" => Definition::own(Kind::MatMul, fused_matmul),
        "GemmFastGelu" => Definition::reading(Kind::Linear, products::matmul),
        "DynamicQuantizeMatMul" => Definition::reading(Kind::MatMul, products::matmul).quantized(),
        "MatMulIntegerToFloat" => Definition::reading(Kind::MatMul, products::matmul).giving(&[Like(2)]).quantized(),
        "MatMulInteger16" => Definition::reading(Kind::MatMul, products::matmul).giving(INT32).quantized(),
        "CDist" => {
            Definition::reading(Kind::Other, |_| Ok(MatMul { transposes_right: true, ..MatMul::of(0, 1) }.into()))
                .costly()
        }
        "DynamicQuantizeLSTM" => Definition::own(Kind::Recurrent, |site| {
            let ([_, features, _], [_, hidden, _]) = (site.ranked(1)?, site.ranked(2)?);
            products::recurrent_outputs(site, 4, &features, hidden)
        })
        .giving(FLOAT32)
        .quantized(),
        "SkipLayerNormalization" => skipping(Normalization::Layer),
        "SkipSimplifiedLayerNormalization" => skipping(Normalization::Rms),
        "EmbedLayerNormalization" => Definition::other(embed).giving(&[Like(2), Is(DType::Int32), Like(2)]),
        "QEmbedLayerNormalization" => {
            Definition::other(embed).giving(&[Is(DType::Float32), Is(DType::Int32)]).quantized()
        }
        "GatherBlockQuantized" => Definition::own(Kind::Gather, gather_quantized).giving(&[Like(2)]).quantized(),
        "ExpandDims" => standard("Unsqueeze")?,
        "DequantizeLinear" | "GatherND" | "GridSample" | "Pad" | "QLinearConv" | "QuantizeLinear" | "Range" => {
            standard(name)?
        }
        _ => return FAMILIES.iter().find_map(|family| family(name)),
    })
}

/// Each part comes with a scale and a zero point, and is quantized anew.
fn concat_codes(site: &mut Site) -> Inferred {
    rules::apply(site, &joining::concat(site, Operands::Inputs { first: 2, step: 3 })?)?;
    site.set_contents(0, Contents::Unknown);
    Ok(())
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

fn skipping(normalization: Normalization) -> Definition {
    let elements = &[Like(0), Is(DType::Float32), Is(DType::Float32), Like(0)];
    Definition::own(Kind::Normalization(normalization), skip_normalization).giving(elements)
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
