//! The tensors of `Const` layers, which stay in the weight file.

use std::sync::Arc;

use opscope_ir::{Affine, Codebook, DType, Data, Granularity, Packing, Quantization, Source, Tensor};
use opscope_ops::openvino;
use rustc_hash::FxHashMap;

use super::{attributes, xml::Element};
use crate::{Input, locations};

pub struct Constants {
    file: Source,
    /// By offset, type and shape.
    matrices: FxHashMap<(u64, DType, Vec<u64>), Arc<Tensor>>,
    /// Why there are no values.
    pub fault: Option<String>,
}

/// A tensor, with what its type alone says of its elements.
pub type Constant = (Arc<Tensor>, Option<Quantization>);

impl Constants {
    pub fn new(input: &Input, net: &Element) -> Self {
        let name = &input.name()[locations::folder_of(input.name()).len()..];
        let name = name.strip_suffix(".gz").unwrap_or(name);
        let location = format!("{}.bin", name.rsplit_once('.').map_or(name, |(stem, _)| stem));
        let needed = extent(net);
        // A file that is too short may be another one altogether, so none of it is trusted.
        let file = input.companion(&location).and_then(|file| match file.size().unwrap_or(0) {
            size if size >= needed => Ok(file),
            _ if file.read_part(0..11).is_ok_and(|start| start == "version htt") => Err("is a Git LFS pointer".into()),
            size => Err(format!("is truncated: it has {size} bytes of {needed}")),
        });
        let subject = if name.is_empty() { "the .bin file".to_owned() } else { format!("'{location}'") };
        let file = file.map_err(|fault| format!("{subject} {fault}"));
        let fault = file.as_ref().err().filter(|_| needed > 0).cloned();
        Self { file: file.unwrap_or_else(|fault| Source::Missing(fault.into())), matrices: FxHashMap::default(), fault }
    }

    /// Fails with the rest of a sentence about the constant.
    pub fn read(&mut self, layer: &Element) -> Result<Constant, String> {
        let data = layer.child("data");
        let shape = attributes::shape(data.get("shape")).unwrap_or_else(|| [Default::default()].into());
        let dims = shape.iter().map(|length| length.fixed()?.try_into().ok()).collect::<Option<Vec<u64>>>();
        let (dims, kind) = (dims.ok_or("has no fixed shape")?, data.get("element_type").trim());
        let (offset, size) = place(data).ok_or("has no place in the weight file")?;
        let source = |bytes| {
            if bytes == 0 { Source::Memory(Default::default()) } else { self.file.part(offset..offset + bytes) }
        };
        let (dtype, dims, quantization) = match kind {
            "u1" | "u3" | "u6" => (DType::Uint8, vec![size], Some(packed(kind, dims))),
            "nf4" => (DType::Uint4, dims, Some(Affine { codebook: Some(Codebook::Nf4), ..unscaled() }.into())),
            _ => (openvino::dtype(kind).ok_or_else(|| format!("has the unknown type '{kind}'"))?, dims, None),
        };
        let mut tensor = Tensor::without_data(dtype, dims, "");
        tensor.data = match tensor.byte_size() {
            _ if dtype == DType::String => strings(source(size)),
            needed if needed > size => {
                return Err(format!("holds {size} bytes, but its type {} needs {needed}", tensor.ty()));
            }
            needed => Data::Raw(source(needed)),
        };
        // Equal constants are stored once. Matrices are equal because they are tied, but vectors often by chance.
        if tensor.dims.iter().filter(|&&length| length > 1).count() < 2 || size == 0 {
            return Ok((tensor.into(), quantization));
        }
        let key = (offset, dtype, tensor.dims.clone());
        Ok((self.matrices.entry(key).or_insert_with(|| tensor.into()).clone(), quantization))
    }
}

pub fn unscaled() -> Affine {
    Affine::new(Tensor::from_f32s(Vec::new(), &[1.0]).into(), None, Granularity::Tensor)
}

fn place(data: &Element) -> Option<(u64, u64)> {
    Some((data.number("offset")?.try_into().ok()?, data.number("size")?.try_into().ok()?))
}

/// How long the weight file must be.
fn extent(element: &Element) -> u64 {
    let is_constant = |layer: &&Element| layer.tag == "layer" && layer.get("type") == "Const";
    let own = Some(element).filter(is_constant).and_then(|layer| place(layer.child("data")));
    let own = own.filter(|&(_, size)| size > 0).map_or(0, |(offset, size)| offset + size);
    element.children.iter().map(extent).fold(own, u64::max)
}

/// Codes of a width that no element type has.
fn packed(kind: &str, dims: Vec<u64>) -> Quantization {
    let bits = kind[1..].parse().unwrap_or(1);
    let row_bits = dims.last().copied().unwrap_or(1).saturating_mul(u64::from(bits));
    let packing = Some(Packing { bits, row_bits, high_bits_first: true, ..Packing::new(DType::Uint8, dims) });
    let scheme = if bits == 1 { unscaled().into() } else { Quantization::unknown("opscope does not unpack its codes") };
    Quantization { packing, ..scheme }
}

/// A count, the bounds of each string, and then their bytes.
fn strings(source: Source) -> Data {
    let unpack = || {
        let bytes = source.read().ok()?;
        let word = |index: usize| Some(u32::from_le_bytes(*bytes.get(4 * index..)?.first_chunk()?) as usize);
        let text = bytes.get(word(0)?.checked_add(2)?.checked_mul(4)?..)?;
        (1..=word(0)?).map(|index| Some(text.get(word(index)?..word(index + 1)?)?.to_vec())).collect::<Option<_>>()
    };
    unpack().map_or_else(|| Data::Raw(Source::Missing("its strings cannot be read".into())), Data::Strings)
}
