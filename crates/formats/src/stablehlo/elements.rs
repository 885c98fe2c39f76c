//! The elements of constants. Long ones are written in hexadecimal, and are decoded only when they are needed.

use half::{bf16, f16};
use opscope_ir::{DType, Data, Lender, Source, Tensor, Type};

use crate::Input;

/// Shorter data is decoded at once.
const EAGER_DIGITS: usize = 2048;

/// `None` unless the type has a fixed shape and a known element type.
pub fn tensor(input: &Input, content: &str, ty: &Type) -> Option<Tensor> {
    let dims = ty.shape()?.iter().map(|length| u64::try_from(length.fixed()?).ok()).collect::<Option<Vec<_>>>()?;
    let unread = Tensor::without_data(ty.dtype()?, dims, "its elements do not fit its type");
    let data = match content.strip_prefix("\"0x").and_then(|quoted| quoted.strip_suffix('"')) {
        Some(digits) => from_digits(input, digits, &unread),
        None => from_literals(content, &unread),
    };
    Some(if let Some(data) = data { Tensor { data, ..unread } } else { unread })
}

/// The first four bytes of a resource are its alignment.
pub fn resource(input: &Input, blob: Option<&str>, ty: &Type) -> Option<Tensor> {
    let unread = tensor(input, "", ty)?;
    let unread = Tensor::without_data(unread.dtype, unread.dims, "its elements were left out of the text");
    let data = blob.and_then(|blob| from_digits(input, blob.get("0x".len() + 8..)?, &unread));
    Some(if let Some(data) = data { Tensor { data, ..unread } } else { unread })
}

fn from_digits(input: &Input, digits: &str, like: &Tensor) -> Option<Data> {
    let (size, dtype) = (digits.len() as u64 / 2, like.dtype);
    if size != like.byte_size() || dtype.bits() < 8 {
        let bytes = hex::decode(digits).ok()?;
        let is_packed = dtype == DType::Bool && size == like.elements().div_ceil(8);
        let bit = |nth: u64| bytes[nth as usize / 8] >> (nth % 8) & 1;
        return laid_out(if is_packed { (0..like.elements()).map(bit).collect() } else { bytes }, like);
    }
    // The text is the file's own bytes, unless it had to be converted.
    let in_file = digits.as_bytes().first().and_then(|first| input.bytes().element_offset(first));
    if digits.len() <= EAGER_DIGITS || in_file.is_none() {
        return Some(Data::Raw(Source::Memory(hex::decode(digits).ok()?.into())));
    }
    let stored = input.source_of(digits.as_bytes());
    let decode = Lender::new(move |range| {
        let digits = stored.read_part(2 * range.start..2 * range.end).map_err(|error| error.to_string())?;
        hex::decode(digits).map_err(|_| "its data is not hexadecimal".to_owned())
    });
    Some(Data::Raw(Source::Lent(decode, 0..size)))
}

fn from_literals(content: &str, like: &Tensor) -> Option<Data> {
    let part = match like.dtype {
        DType::Complex64 => DType::Float32,
        DType::Complex128 => DType::Float64,
        real => real,
    };
    let mut bytes = Vec::new();
    for literal in content.split(['[', ']', '(', ')', ',']).map(str::trim).filter(|literal| !literal.is_empty()) {
        bytes.extend(&bits(literal, part)?.to_le_bytes()[..part.bits().div_ceil(8) as usize]);
    }
    laid_out(bytes, like)
}

fn bits(literal: &str, dtype: DType) -> Option<u64> {
    match (literal, dtype) {
        ("true" | "false", _) => Some((literal == "true").into()),
        _ if let Some(digits) = literal.strip_prefix("0x") => u64::from_str_radix(digits, 16).ok(),
        (_, DType::Float64) => literal.parse().ok().map(f64::to_bits),
        (_, DType::Float32) => literal.parse::<f32>().ok().map(|number| number.to_bits().into()),
        (_, DType::Float16) => literal.parse().ok().map(|number| f16::from_f64(number).to_bits().into()),
        (_, DType::Bfloat16) => literal.parse().ok().map(|number| bf16::from_f64(number).to_bits().into()),
        _ if dtype.is_float() => narrow_float(literal.parse().ok()?, dtype),
        _ => literal.parse::<i128>().ok().map(|number| number as u64),
    }
}

/// The nearest of a type's few codes.
fn narrow_float(number: f64, dtype: DType) -> Option<u64> {
    let value = |code: u8| Tensor::from_bytes(dtype, Vec::new(), vec![code]).to_f64s().ok()?.first().copied();
    let codes = (0..=u8::MAX >> (8 - dtype.bits())).filter_map(|code| Some((code, (value(code)? - number).abs())));
    codes.filter(|(_, distance)| !distance.is_nan()).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(code, _)| code.into())
}

/// `bytes` has whole bytes for each element, or for the one that stands for all.
fn laid_out(mut bytes: Vec<u8>, like: &Tensor) -> Option<Data> {
    let bits = like.dtype.bits();
    let count = (bytes.len() as u64).checked_div(bits.div_ceil(8).into())?;
    if matches!(bits, 2 | 4) {
        let pack = |codes: &[u8]| codes.iter().rev().fold(0, |byte: u8, code| byte << bits | code & ((1 << bits) - 1));
        bytes = bytes.chunks(8 / bits as usize).map(pack).collect();
    }
    let source = Source::Memory(bytes.into());
    match count {
        _ if bits == 6 => None,
        _ if count == like.elements() => Some(Data::Raw(source)),
        1 => Some(Data::Strided { source, offset: 0, strides: vec![0; like.dims.len()] }),
        _ => None,
    }
}

/// The one element of a matrix or more that has it throughout. Nobody learned such a tensor.
pub fn splat(tensor: &Tensor) -> Option<Tensor> {
    let Data::Strided { source, .. } = &tensor.data else { return None };
    (tensor.dims.len() > 1).then(|| Tensor { dtype: tensor.dtype, dims: Vec::new(), data: Data::Raw(source.clone()) })
}
