//! Quantized weights in a checkpoint. Each library stores codes and scales as plain tensors with names of its own.

use std::sync::Arc;

use opscope_ir::{
    Affine, Codebook, DType, Data, DataError, Granularity, Lender, Model, Packing, Quantization, Source, Tensor,
    ValueId, Weight, WeightRole,
};
use rustc_hash::FxHashMap;
use serde::Deserialize;

/// The side of the square blocks of 8-bit floats, which only a model's configuration states.
const FP8_BLOCK: u64 = 128;
/// bitsandbytes' settings are a line of JSON.
const SETTINGS_BYTES: u64 = 1024;

/// The weights whose names start with one stem.
struct Family<'a> {
    model: &'a Model,
    names: &'a FxHashMap<&'a str, ValueId>,
    stem: &'a str,
}

/// The ending of a name that marks a convention, and those of the codes and of the other tensors that belong to it.
struct Convention {
    marker: &'static str,
    codes: &'static str,
    others: &'static [&'static str],
    read: fn(&Family, &Tensor) -> Option<Quantization>,
}

const BITSANDBYTES: &[&str] = &[".absmax", ".quant_map", ".nested_absmax", ".nested_quant_map"];
const COMPRESSED: &[&str] = &["weight_shape", "weight_zero_point", "weight_g_idx", "weight_global_scale"];

#[rustfmt::skip]
const CONVENTIONS: &[Convention] = &[
    Convention { marker: NF4, codes: "", others: BITSANDBYTES, read: bitsandbytes },
    Convention { marker: FP4, codes: "", others: BITSANDBYTES, read: bitsandbytes },
    Convention { marker: "qzeros", codes: "qweight", others: &["scales", "g_idx"], read: gptq_or_awq },
    Convention { marker: "weight_scale", codes: "weight_packed", others: COMPRESSED, read: compressed_tensors },
    Convention { marker: "_scales", codes: "_blocks", others: &[], read: mxfp4 },
    Convention { marker: "_scale_inv", codes: "", others: &[], read: fp8_blocks },
];

const NF4: &str = ".quant_state.bitsandbytes__nf4";
const FP4: &str = ".quant_state.bitsandbytes__fp4";

pub(crate) fn annotate(model: &mut Model) {
    let named = || model.main().weights.iter().map(|&weight| (model[weight].name.as_str(), weight));
    let marked =
        named().filter_map(|(name, _)| CONVENTIONS.iter().find_map(|it| Some((it, name.strip_suffix(it.marker)?))));
    let marked: Vec<_> = marked.collect();
    if marked.is_empty() {
        return;
    }
    let names = named().collect();
    let found = marked.into_iter().filter_map(|(convention, stem)| {
        let family = Family { model, names: &names, stem };
        let quantization = (convention.read)(&family, family.tensor(convention.codes)?)?;
        let others = convention.others.iter().chain([&convention.marker]).filter_map(|ending| family.value(ending));
        Some((family.value(convention.codes)?, quantization, others.collect::<Vec<_>>()))
    });
    for (codes, quantization, others) in found.collect::<Vec<_>>() {
        model.set_quantization(codes, quantization);
        others.into_iter().for_each(|other| model.weight_roles[other] = Some(WeightRole::Quantization));
    }
}

impl Family<'_> {
    fn value(&self, ending: &str) -> Option<ValueId> {
        self.names.get([self.stem, ending].concat().as_str()).copied()
    }

    fn tensor(&self, ending: &str) -> Option<&Arc<Tensor>> {
        self.model[self.value(ending)?].weight()
    }
}

fn bitsandbytes(family: &Family, _: &Tensor) -> Option<Quantization> {
    #[derive(Deserialize)]
    struct Settings {
        shape: Vec<u64>,
        blocksize: u64,
        nested_blocksize: Option<u64>,
        #[serde(default)]
        nested_offset: f64,
    }
    let codebook = if family.value(NF4).is_some() { Codebook::Nf4 } else { Codebook::Fp4 };
    let stored = family.tensor(NF4).or(family.tensor(FP4)).filter(|stored| stored.byte_size() <= SETTINGS_BYTES)?;
    let settings: Settings = serde_json::from_slice(&stored.dense_bytes().ok()?).ok()?;
    let scales = match settings.nested_blocksize {
        Some(run) => nested_scales(family, run, settings.nested_offset)?,
        None => family.tensor(".absmax")?.clone(),
    };
    let affine =
        Affine { codebook: Some(codebook), ..Affine::new(scales, None, Granularity::Runs(settings.blocksize)) };
    let packing = Packing { high_bits_first: true, ..Packing::new(DType::Uint4, settings.shape) };
    Some(Quantization { packing: Some(packing), ..affine.into() })
}

/// Double quantization stores the scales as bytes, with a table and scales of their own. They are decoded when read.
fn nested_scales(family: &Family, run: u64, offset: f64) -> Option<Arc<Tensor>> {
    const WIDTH: u64 = size_of::<f32>() as u64;
    let [codes, table, scales] =
        [".absmax", ".nested_quant_map", ".nested_absmax"].map(|it| family.tensor(it).cloned());
    let (codes, table, scales) = (codes.filter(|codes| codes.dtype == DType::Uint8 && run > 0)?, table?, scales?);
    let (dims, size) = (vec![codes.elements()], codes.elements().saturating_mul(WIDTH));
    let decode = move |first: u64, end: u64| {
        let read = |tensor: &Tensor, part| Weight::from(tensor).decoder()?.read(part);
        let (table, scales) = (read(&table, 0..256)?, read(&scales, first / run..end.div_ceil(run))?);
        let scale = |(at, code): (u64, f64)| table[code as usize] * scales[(at / run - first / run) as usize] + offset;
        let numbers = (first..).zip(read(&codes, first..end)?).map(scale);
        Ok::<_, DataError>(numbers.flat_map(|number| (number as f32).to_le_bytes()).collect())
    };
    let lender = Lender::new(move |bytes| decode(bytes.start / WIDTH, bytes.end / WIDTH).map_err(|it| it.to_string()));
    Some(Arc::new(Tensor { dtype: DType::Float32, dims, data: Data::Raw(Source::Lent(lender, 0..size)) }))
}

/// Both pack a linear layer's matrix into 32-bit words, and its zero points likewise along the outputs.
fn gptq_or_awq(family: &Family, codes: &Tensor) -> Option<Quantization> {
    let (zeros, scales) = (family.tensor("qzeros")?, family.tensor("scales")?);
    let (&[groups, outputs], &[zero_groups, words]) = (&scales.dims[..], &zeros.dims[..]) else { return None };
    let is_packed = groups == zero_groups && [codes.dtype, zeros.dtype] == [DType::Int32; 2];
    let bits = words.checked_mul(32)?.checked_div(outputs).filter(|_| is_packed)?;
    let inputs = codes.byte_size().checked_mul(8)?.checked_div(bits.checked_mul(outputs)?)?;
    let reason = "the order of its codes and the meaning of its zero points depend on the library's configuration";
    undecoded(reason, bits, vec![outputs, inputs])
}

fn compressed_tensors(family: &Family, codes: &Tensor) -> Option<Quantization> {
    const REASON: &str = "opscope does not decode the format of compressed-tensors";
    let &[outputs, words] = &codes.dims[..] else { return None };
    if codes.dtype == DType::Uint8 {
        let packing = Packing::new(DType::Float4E2M1Fn, vec![outputs, words.checked_mul(2)?]);
        return Some(Quantization { packing: Some(packing), ..Quantization::unknown(REASON) });
    }
    let shape = family.tensor("weight_shape").filter(|shape| shape.dims == [2])?.to_i64s().ok()?;
    let inputs = u64::try_from(shape[1]).ok()?;
    undecoded(REASON, words.checked_mul(32)?.checked_div(inputs)?, vec![outputs, inputs])
}

fn undecoded(reason: &str, bits: u64, dims: Vec<u64>) -> Option<Quantization> {
    let bits = u32::try_from(bits).ok().filter(|bits| (1..=8).contains(bits))?;
    let row_bits = dims.last()?.checked_mul(bits.into())?;
    let packing = Packing { bits, row_bits, ..Packing::new(DType::Uint8, dims) };
    Some(Quantization { packing: Some(packing), ..Quantization::unknown(reason) })
}

/// Blocks of 32 4-bit floats, each with a power of two in a byte. They are the columns of the float weight.
fn mxfp4(family: &Family, codes: &Tensor) -> Option<Quantization> {
    let (exponents, (&16, groups)) = (family.tensor("_scales")?, codes.dims.split_last()?) else { return None };
    if [codes.dtype, exponents.dtype] != [DType::Uint8; 2] || exponents.dims != groups {
        return None;
    }
    let mut dims = groups.to_vec();
    *dims.last_mut()? = groups.last()?.checked_mul(32)?;
    let scales = Arc::new(Tensor { dtype: DType::Float8E8M0Fnu, ..Tensor::clone(exponents) });
    let packing = Some(Packing::new(DType::Float4E2M1Fn, dims));
    Some(Quantization { packing, transposed: true, ..Quantization::affine(scales, None, Granularity::Runs(32)) })
}

fn fp8_blocks(family: &Family, codes: &Tensor) -> Option<Quantization> {
    let scales = family.tensor("_scale_inv").filter(|_| codes.dtype.is_float() && codes.dtype.bits() == 8)?;
    let leading = codes.dims.len().checked_sub(2)?;
    let block: Vec<_> = std::iter::repeat_n(1, leading).chain([FP8_BLOCK; 2]).collect();
    let fits = codes.dims.iter().zip(&block).map(|(dim, &block)| dim.div_ceil(block)).eq(scales.dims.iter().copied());
    Some(match scales.elements() {
        _ if !scales.dtype.is_float() => Quantization::unknown("its scales are stored as integers"),
        1 => Quantization::affine(scales.clone(), None, Granularity::Tensor),
        _ if fits => Quantization::affine(scales.clone(), None, Granularity::Blocks(block)),
        _ => Quantization::unknown("only the model's configuration gives the size of its blocks"),
    })
}
