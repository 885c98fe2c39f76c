//! Products with packed weights, experts, and the gates around them.

use opscope_ir::{Activation, DType, Dim, Kind, Normalization};

use crate::{
    Definition,
    settings::{MatMul, Settings},
    shapes::{
        Element::{FirstOf, Is, Like, Named},
        Halt, Inferred, Site, UNKNOWN_ARGUMENT,
        algebra::{self, Dims, Product, joined},
        rules::unchanged,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    let packed = |settings| Definition::reading(Kind::MatMul, settings).quantized();
    Some(match name {
        "MatMulNBits" | "MatMulBnb4" | "MatMulPacked" => packed(packed_matmul),
        "MatMulFpQ4" => packed(|site| {
            let [rows, columns] = &site.integers(2)?[..] else {
                return Err(Halt::Conflict("B_shape needs two lengths".to_owned()));
            };
            Ok(with_right([rows.clone(), columns.clone()]))
        }),
        "MatMulBlockQuantizedFp4Weight" => {
            packed(|site| site.ranked(1).map(|[rows, bytes]| with_right([bytes * 2, rows])))
        }
        "MatMulBlockQuantizedFp8Weight" => packed(|_| Ok(MatMul { transposes_right: true, ..MatMul::of(0, 1) }.into())),
        "QOrderedMatMul" => packed(|_| Ok(MatMul::of(0, 2).into())),
        "MatMulNBitsMlp" => Definition::other(|site| projections(site, &["N"], 2)).costly().quantized(),
        "MatMulNBitsQkv" => Definition::other(|site| projections(site, &["Nq", "Nkv", "Nkv"], 1)).costly().quantized(),
        "MatMulNBitsQLoRA" => Definition::own(Kind::MatMul, adapted).quantized(),
        "SparseToDenseMatMul" => Definition::reading(Kind::MatMul, |site| {
            Ok(MatMul {
                transposes_left: site.flag("transA"),
                transposes_right: site.flag("transB"),
                ..MatMul::of(0, 1)
            }
            .into())
        })
        .giving(&[Like(1)]),
        "GatherPacked" => Definition::own(Kind::Gather, |site| {
            site.set_shape(0, &joined(&[site.shape(1)?, &[site.required_int("K")?.into()]]))
        })
        .giving(&[FirstOf(&[Named("output_dtype"), Is(DType::Bfloat16)])])
        .quantized(),
        "MoE" => Definition::own(Kind::Experts, |site| experts(site, weights_per_expert(site, [2, 4, 6]))),
        "QMoE" => Definition::own(Kind::Experts, |site| experts(site, weights_per_expert(site, [2, 5, 8]))).quantized(),
        "MoEPacked" => Definition::own(Kind::Experts, |site| {
            let ([_, hidden, _], [_, width, _]) = (site.ranked(2)?, site.ranked(4)?);
            experts(site, Ok(hidden * width * (2 + i64::from(site.has(3)))))
        })
        .quantized(),
        "MoEGroupRouter" => Definition::other(router).giving(&[Like(0), Is(DType::Float32)]).costly(),
        "BranchwiseRMSNorm" | "GatedRMSNorm" => Definition::of(Kind::Normalization(Normalization::Rms)),
        "ScaledSiLU" => Definition::of(Kind::Activation(Activation::Silu)),
        "EngramGate" => Definition::of(Kind::Other),
        "SwiGLU" => Definition::other(|site| {
            with_width(site, |width| width.floor_div(if site.has(1) { 1 } else { 2 }))
                .and_then(|shape| site.set_shape(0, &shape))
        }),
        "GatedAdd" => Definition::other(|site| {
            site.set_macs(if site.has(3) { site.shape(2)?.iter().product() } else { Dim::ZERO });
            unchanged(site)
        })
        .costly(),
        "HyperConnectionPreMix" => Definition::other(|site| {
            let streams = site.shape(0)?;
            let shape = match site.int("num_branches").filter(|&branches| branches > 0) {
                Some(branches) => with_width(site, |width| width.floor_div(branches))?,
                None => algebra::reduce(streams, &[algebra::axis(-2, streams.len())?], false),
            };
            site.set_shape(0, &shape)
        }),
        "HyperConnectionPostMix" => Definition::other(|site| {
            let branches = if site.has(3) { site.shape(3)?.last().cloned().unwrap_or_default() } else { Dim::ZERO };
            site.set_product(Product::summing(site.shape(0)?.into(), &branches))
        })
        .costly(),
        _ => return None,
    })
}

fn with_right(shape: [Dim; 2]) -> Settings {
    MatMul { right_shape: Some(shape), ..MatMul::of(0, 1) }.into()
}

/// The weight is a blob; attributes give its shape.
fn packed_matmul(site: &Site) -> Inferred<Settings> {
    let mut weight = [site.required_int("K")?, site.required_int("N")?].map(Dim::from);
    if site.int("transB") == Some(0) {
        weight.reverse();
    }
    Ok(with_right(weight))
}

/// The first input's shape with another last length.
fn with_width(site: &Site, width: impl FnOnce(&Dim) -> Dim) -> Inferred<Dims> {
    let mut shape = Dims::from(site.shape(0)?);
    let last = algebra::axis(-1, shape.len())?;
    shape[last] = width(&shape[last]);
    Ok(shape)
}

/// An output for each of these attributes, made by so many products. A last output is the input with its skip added.
fn projections(site: &mut Site, widths: &[&str], products: i64) -> Inferred {
    let mut macs = Dim::ZERO;
    site.copy_shape(0, widths.len())?;
    for (slot, width) in widths.iter().enumerate() {
        let product =
            algebra::matmul(site.shape(0)?, &[site.required_int("K")?, site.required_int(width)?].map(Dim::from))?;
        site.set_shape(slot, &product.shape)?;
        macs = macs + product.macs * products;
    }
    site.set_macs(macs);
    Ok(())
}

/// A product, and beside it two through a low rank.
fn adapted(site: &mut Site) -> Inferred {
    let (inner, width) = (Dim::from(site.required_int("K")?), Dim::from(site.required_int("N")?));
    let (rank, product) =
        (site.ranked::<3>(3)?[0].clone(), algebra::matmul(site.shape(0)?, &[inner.clone(), width.clone()])?);
    let tokens: Dim = with_width(site, |_| Dim::ONE)?.iter().product();
    site.set_product(Product { macs: product.macs + tokens * rank * (inner + width), ..product })
}

/// The logical elements of one expert's matrices, which are in these slots.
fn weights_per_expert(site: &Site, slots: [usize; 3]) -> Inferred<Dim> {
    let size = |(layer, slot): (usize, usize)| {
        let ([_, rows, columns], stored) = (site.ranked(slot)?, site.dtype(slot).ok_or(UNKNOWN_ARGUMENT)?);
        let stated = site
            .int(&format!("fc{layer}_expert_weight_bits"))
            .filter(|&bits| bits > 0)
            .or(site.int("expert_weight_bits"));
        let bits = match site.text("quant_type") {
            _ if stored != DType::Uint8 => stored.bits().into(),
            Some("fp8") => 8,
            Some("fp4" | "nvfp4" | "wfp4afp8") => 4,
            _ => stated.unwrap_or(4),
        };
        Ok((rows * columns * i64::from(stored.bits())).floor_div(bits))
    };
    (1..).zip(slots).filter(|&(_, slot)| site.has(slot)).map(size).sum()
}

/// Each token passes through `k` experts.
fn experts(site: &mut Site, per_expert: Inferred<Dim>) -> Inferred {
    unchanged(site)?;
    let tokens: Dim = with_width(site, |_| Dim::ONE)?.iter().product();
    site.set_macs(tokens * per_expert? * site.int("k").unwrap_or(1));
    Ok(())
}

/// With a projection, it computes the logits too.
fn router(site: &mut Site) -> Inferred {
    let ([experts], tokens) = (site.ranked(1)?, with_width(site, |_| Dim::ONE)?.iter().product::<Dim>());
    site.set_macs(if site.has(2) { site.shape(0)?.iter().product::<Dim>() * &experts } else { Dim::ZERO });
    site.set_all(&[tokens, experts])
}
