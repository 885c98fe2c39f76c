//! The list of tensors, and where the data of each lies.

use std::{ops::Range, sync::Arc};

use opscope_ir::{BlockType, Blocks, DType, Data, Lender, Source, Tensor, limits};

use super::{
    cursor::Cursor,
    values::{Values, damaged, past_limit},
};
use crate::ReadError;

/// ggml's types by their codes. Those that it has dropped are blank.
#[rustfmt::skip]
const TYPES: [&str; 44] = [
    "float32", "float16", "Q4_0", "Q4_1", "", "", "Q5_0", "Q5_1", "Q8_0", "Q8_1",
    "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "Q8_K", "IQ2_XXS", "IQ2_XS", "IQ3_XXS", "IQ1_S",
    "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS", "int8", "int16", "int32", "int64", "float64", "IQ1_M",
    "bfloat16", "", "", "", "TQ1_0", "TQ2_0", "", "", "", "MXFP4",
    "NVFP4", "Q1_0", "Q2_0", "float8_e4m3fn",
];

/// An empty name, no axes, a type and an offset.
const LEAST_ENTRY_BYTES: u64 = 24;

struct Entry {
    name: String,
    dims: Vec<u64>,
    code: u32,
    offset: u64,
}

/// Where the tensors' data is.
struct Area {
    data: Source,
    size: u64,
    /// In order.
    offsets: Vec<u64>,
    is_big_endian: bool,
}

pub fn read(
    cursor: &mut Cursor,
    values: &mut Values,
    count: u64,
    alignment: u64,
    faults: &mut Vec<String>,
) -> Result<Vec<(String, Arc<Tensor>)>, ReadError> {
    cursor.expect(count, LEAST_ENTRY_BYTES)?;
    if count > limits::GGUF_TENSORS as u64 {
        return Err(past_limit(&format!("{} tensors", limits::GGUF_TENSORS)));
    }
    let entries = (0..count).map(|_| Entry::read(cursor, values)).collect::<Result<Vec<_>, _>>()?;
    let (start, end) = (cursor.position().next_multiple_of(alignment), cursor.input.size());
    let mut offsets: Vec<_> = entries.iter().map(|entry| entry.offset).collect();
    offsets.sort_unstable();
    let data = cursor.input.source_at(start.min(end)..end);
    let area = Area { data, size: end.saturating_sub(start), offsets, is_big_endian: cursor.is_big_endian };
    let tensors: Vec<_> = entries.iter().map(|entry| entry.tensor(&area)).collect();
    faults.extend(unreadable(&entries, &tensors, &area));
    faults.extend(misplaced(&entries, &tensors, alignment));
    Ok(entries.into_iter().zip(tensors).map(|(entry, tensor)| (entry.name, Arc::new(tensor))).collect())
}

impl Entry {
    fn read(cursor: &mut Cursor, values: &mut Values) -> Result<Self, ReadError> {
        let (name, rank) = (values.text(cursor)?, cursor.u32()?);
        if rank as usize > limits::RANK {
            return Err(damaged(&format!("a tensor has {rank} axes")));
        }
        let mut dims = (0..rank).map(|_| cursor.u64()).collect::<Result<Vec<_>, _>>()?;
        dims.reverse();
        Ok(Self { name, dims, code: cursor.u32()?, offset: cursor.u64()? })
    }

    fn tensor(&self, area: &Area) -> Tensor {
        let (name, dims) = (TYPES.get(self.code as usize).copied().unwrap_or_default(), self.dims.clone());
        let elements = dims.iter().fold(1u64, |count, &dim| count.saturating_mul(dim));
        if let Some(dtype) = DType::from_name(name) {
            let (source, width) = (area.part(self.offset, dtype.bytes_for(elements)), dtype.bytes_for(1) as usize);
            let source =
                if area.is_big_endian { swapped(source, width, std::iter::once(0..width).collect()) } else { source };
            return Tensor { dtype, dims, data: Data::Raw(source) };
        }
        let block_type = BlockType::named(name);
        let bytes = block_type.map_or_else(|| area.room_at(self.offset), |known| known.bytes_for(elements));
        let row = dims.last().copied().unwrap_or(1);
        let source = match block_type {
            None => missing(format!("its type, number {}, is not one that opscope knows", self.code)),
            Some(known) if !row.is_multiple_of(known.elements) => {
                missing(format!("its rows of {row} are not whole {name} blocks of {}", known.elements))
            }
            Some(known) if area.is_big_endian => match scales_of(known) {
                Some(scales) => swapped(area.part(self.offset, bytes), known.bytes as usize, scales),
                None => missing(format!("{name} has no agreed big-endian form")),
            },
            Some(_) => area.part(self.offset, bytes),
        };
        Tensor { dtype: DType::Float32, dims, data: Data::Blocks(Blocks { block_type, source, bytes }) }
    }
}

impl Area {
    fn part(&self, offset: u64, bytes: u64) -> Source {
        // Forks of llama.cpp give some codes to types of another size, whose values would be wrong.
        if self.next_after(offset).is_some_and(|next| next - offset < bytes) {
            return missing("its data overlaps the next tensor's".to_owned());
        }
        self.data.part(offset..offset.saturating_add(bytes))
    }

    fn next_after(&self, offset: u64) -> Option<u64> {
        self.offsets.get(self.offsets.partition_point(|&other| other <= offset)).copied()
    }

    /// The bytes up to the next tensor.
    fn room_at(&self, offset: u64) -> u64 {
        self.next_after(offset).unwrap_or(self.size).saturating_sub(offset)
    }
}

fn missing(reason: String) -> Source {
    Source::Missing(reason.into())
}

/// The numbers of several bytes in a block, for the types that llama.cpp's tools convert between byte orders.
fn scales_of(block_type: &BlockType) -> Option<Vec<Range<usize>>> {
    let starts: &[usize] = match block_type.name {
        "Q4_0" | "Q8_0" => &[0],
        "Q4_K" => &[0, 2],
        "Q6_K" => &[208],
        "MXFP4" | "NVFP4" => &[],
        _ => return None,
    };
    Some(starts.iter().map(|&start| start..start + 2).collect())
}

/// The source with the bytes of these numbers reversed in each record of `width` bytes.
fn swapped(source: Source, width: usize, numbers: Vec<Range<usize>>) -> Source {
    let Ok(size) = source.size() else { return source };
    let read = move |range: Range<u64>| {
        let lead = range.start % width as u64;
        let records = source.read_part(range.start - lead..range.end.next_multiple_of(width as u64));
        let mut bytes = records.map_err(|error| error.to_string())?.to_vec();
        for record in bytes.chunks_exact_mut(width) {
            numbers.iter().for_each(|number| record[number.clone()].reverse());
        }
        Ok(bytes[lead as usize..][..(range.end - range.start) as usize].to_vec())
    };
    Source::Lent(Lender::new(read), 0..size)
}

fn unreadable(entries: &[Entry], tensors: &[Tensor], area: &Area) -> Option<String> {
    let placed = || entries.iter().zip(tensors);
    let mut lacking = placed().filter_map(|(entry, tensor)| match &tensor.data {
        Data::Raw(Source::Missing(reason)) | Data::Blocks(Blocks { source: Source::Missing(reason), .. }) => {
            Some((&entry.name, reason))
        }
        _ => None,
    });
    let ((name, reason), count) = (lacking.next()?, 1 + lacking.count());
    let fault = format!("the values of {count} of the weights cannot be read, starting with '{name}': {reason}");
    let needed = placed().map(|(entry, tensor)| entry.offset.saturating_add(tensor.byte_size())).max()?;
    Some(match needed.saturating_sub(area.size) {
        0 => fault,
        short => format!("the file is {short} bytes too short, so {fault}"),
    })
}

/// ggml loads a file only if each tensor starts where the one before it ends, after padding.
fn misplaced(entries: &[Entry], tensors: &[Tensor], alignment: u64) -> Option<String> {
    let mut places: Vec<_> =
        entries.iter().zip(tensors).map(|(it, tensor)| (it.offset, tensor.byte_size(), &it.name)).collect();
    places.sort_unstable();
    let mut before: Option<(u64, &String)> = None;
    for (start, bytes, name) in places {
        match (before, start.saturating_sub(before.map_or(0, |(end, _)| end))) {
            (Some((end, other)), _) if start < end => return Some(format!("'{name}' overlaps '{other}'")),
            _ if !start.is_multiple_of(alignment) => {
                return Some(format!("'{name}' is not aligned to {alignment} bytes"));
            }
            (_, gap) if gap >= alignment => return Some(format!("{gap} bytes before '{name}' belong to no weight")),
            _ => before = Some((start.saturating_add(bytes), name)),
        }
    }
    None
}
