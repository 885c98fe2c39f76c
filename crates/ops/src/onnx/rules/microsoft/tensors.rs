//! onnxruntime's operators that pick, cut and pack.

use opscope_ir::{DType, Dim, Kind, Reduction};

use crate::{
    Definition,
    onnx::rules::reduction,
    settings::Settings,
    shapes::{
        Element::{Is, Like, Named, Unknown},
        Inferred, Site,
        algebra::{self, Dims, joined},
        element::{BOOL, INT32, WITH_INDICES},
        rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "SampleOp" | "QOrderedGelu" | "QOrderedLayerNormalization" => Definition::of(Kind::Other),
        "QuantizeWithOrder" => Definition::of(Kind::Quantize).giving(&[Is(DType::Int8)]).quantized(),
        "DequantizeWithOrder" => Definition::of(Kind::Dequantize).giving(&[Named("to")]).quantized(),
        "BitmaskDropout" | "BitmaskBiasDropout" => Definition::other(|site| {
            site.set_shape(1, &[site.shape(0)?.iter().product::<Dim>().ceil_div(32)])?;
            site.copy_shape(0, 0)
        })
        .giving(&[Like(0), Is(DType::Uint32)]),
        "IsAllFinite" => Definition::other(|site| site.set_shape(0, &[])).giving(BOOL),
        "MulInteger" => Definition::other(|site| rules::broadcast(site, [0, 2])).giving(INT32).quantized(),
        "ReduceSumInteger" => {
            Definition::reading(Kind::Reduce(Reduction::Other), |site| reduction::reduce(site, usize::MAX))
                .giving(&[Unknown])
        }
        "TorchEmbedding" => Definition::reading(Kind::Embedding, |_| {
            Ok(Settings::Gather { data: 0, indices: 1, axis: 0, batch_axes: 0 })
        }),
        "WordConvEmbedding" => Definition::other(|site| {
            let ([words, _], [filters, ..]) = (site.ranked(0)?, site.ranked::<4>(1)?);
            site.set_shape(0, &[words, filters])
        })
        .giving(&[Like(1)])
        .costly(),
        "CropAndResize" => Definition::other(|site| {
            let ([_, channels, _, _], [regions, _]) = (site.ranked(0)?, site.ranked(1)?);
            site.set_shape(0, &joined(&[&[regions, channels], &site.integers(3)?]))
        }),
        "UnfoldTensor" => Definition::other(unfold),
        "Unique" => Definition::other(|site| {
            let distinct = [site.fresh()];
            site.set_each(&[&distinct, site.shape(0)?, &distinct])
        })
        .giving(WITH_INDICES),
        "Tokenizer" => Definition::other(|site| {
            let tokens = [site.symbols.fresh("tokens")];
            site.set_shape(0, &joined(&[site.shape(0)?, &tokens]))
        }),
        "DynamicTimeWarping" => Definition::other(|site| {
            let steps = site.symbols.fresh("steps");
            site.set_shape(0, &[2.into(), steps])
        })
        .giving(INT32),
        "BifurcationDetector" => Definition::other(|site| {
            let tokens = site.symbols.fresh("tokens");
            site.set_shape(0, &[tokens])?;
            site.copy_shape(2, 1)
        }),
        "RemovePadding" => Definition::other(|site| {
            let ([batch, length, width], tokens) = (site.ranked(0)?, site.symbols.fresh("tokens"));
            site.set_each(&[&[tokens, width][..], &[batch.clone(), length], &[batch + 1], &[Dim::ONE]])
        })
        .giving(&[Like(0), Is(DType::Int32)]),
        "RestorePadding" => Definition::other(|site| {
            let ([_, width], [batch, length]) = (site.ranked(0)?, site.ranked(1)?);
            site.set_shape(0, &[batch, length, width])
        }),
        _ => return None,
    })
}

fn unfold(site: &mut Site) -> Inferred {
    let (mut shape, size) = (Dims::from(site.shape(0)?), site.required_int("size")?);
    let axis = algebra::axis(site.int("dim").unwrap_or(-1), shape.len())?;
    shape[axis] = (&shape[axis] - size).floor_div(site.int("step").unwrap_or(1)) + 1;
    shape.push(size.into());
    site.set_shape(0, &shape)
}
