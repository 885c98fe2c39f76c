//! Tensors as NumPy's files, written piece by piece.

use std::{
    cell::Cell,
    collections::HashSet,
    io::{self, Write},
};

use npyz::{WriteOptions, WriterBuilder};
use opscope_ir::{DType, Data, DataError, Weight};
use zip::{CompressionMethod, DateTime, ZipWriter, write::SimpleFileOptions};

/// A band of a transposed weight takes a read for each stored row, so it is longer than a piece.
const BAND_ELEMENTS: u64 = 1 << 22;

/// Weights with their names.
pub struct Arrays<'a>(pub(super) Vec<(&'a str, Weight<'a>)>);

impl Arrays<'_> {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn write_npz(&self, out: &mut dyn Write) -> io::Result<()> {
        write_archive(&self.0, out)
    }

    /// One file after the other, so there should be only one.
    pub fn write_npy(&self, out: &mut dyn Write) -> io::Result<()> {
        self.0.iter().try_for_each(|&(name, weight)| write_array(name, weight, out))
    }
}

/// A `.npz` file. A name that is taken gets `#2`, `#3` and so on.
fn write_archive(weights: &[(&str, Weight)], out: &mut dyn Write) -> io::Result<()> {
    let is_abandoned = Cell::new(false);
    let mut archive = ZipWriter::new_stream(Abandonable { out, is_abandoned: &is_abandoned });
    add_members(weights, &mut archive).inspect_err(|_| is_abandoned.set(true))?;
    archive.finish()?;
    Ok(())
}

/// A zip writer that is dropped tries to finish its file, and prints the error if it cannot. After a failure, this
/// takes those bytes and drops them.
struct Abandonable<'a> {
    out: &'a mut dyn Write,
    is_abandoned: &'a Cell<bool>,
}

impl Write for Abandonable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.is_abandoned.get() {
            self.out.write_all(bytes).inspect_err(|_| self.is_abandoned.set(true))?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn add_members(weights: &[(&str, Weight)], archive: &mut ZipWriter<impl Write + io::Seek>) -> io::Result<()> {
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let options = stored.last_modified_time(DateTime::default()).large_file(true);
    let mut taken = HashSet::new();
    for &(name, weight) in weights {
        // Whoever unzips the file must not be led out of the folder.
        let stem = name.replace("../", "__/").replace("..\\", "__\\");
        let (mut key, mut number) = (stem.clone(), 1);
        while !taken.insert(key.clone()) {
            number += 1;
            key = format!("{stem}#{number}");
        }
        archive.start_file(key + ".npy", options)?;
        write_array(name, weight, archive)?;
    }
    Ok(())
}

/// A `.npy` file. An element type that NumPy lacks is widened to one that holds its values exactly.
pub fn write_array(name: &str, weight: Weight, out: &mut dyn Write) -> io::Result<()> {
    let tensor = weight.tensor;
    if let Data::Strings(strings) = &tensor.data {
        let width = strings.iter().map(Vec::len).max().unwrap_or(0).max(1);
        write_header(&format!("|S{width}"), &tensor.dims, out)?;
        return strings
            .iter()
            .try_for_each(|string| out.write_all(&[&string[..], &vec![0; width - string.len()][..]].concat()));
    }
    let unreadable = |error: DataError| io::Error::other(format!("'{name}' cannot be read: {error}"));
    let decoder = weight.decoder().map_err(unreadable)?;
    let dtype = if weight.quantization.is_some() { DType::Float32 } else { widened(tensor.dtype) };
    write_header(&type_code(dtype), &weight.dims(), out)?;
    let bands = (0..decoder.elements()).step_by(BAND_ELEMENTS as usize);
    let bands = bands.map(|start| start..decoder.elements().min(start + BAND_ELEMENTS));
    let runs: Vec<_> = if weight.is_transposed() { bands.collect() } else { decoder.pieces().collect() };
    for run in runs {
        if let Some(bytes) = (dtype == tensor.dtype).then(|| decoder.plain_bytes(run.clone())).flatten() {
            out.write_all(&bytes.map_err(unreadable)?)?;
            continue;
        }
        let numbers = decoder.read_logical(run).map_err(unreadable)?.into_iter();
        out.write_all(&match dtype.is_integer() {
            true => numbers.map(|number| number as i8 as u8).collect::<Vec<_>>(),
            false => numbers.flat_map(|number| (number as f32).to_le_bytes()).collect(),
        })?;
    }
    Ok(())
}

fn write_header(code: &str, dims: &[u64], out: &mut dyn Write) -> io::Result<()> {
    let dtype = npyz::DType::Plain(code.parse::<npyz::TypeStr>().map_err(io::Error::other)?);
    WriteOptions::new_header_only().dtype(dtype).shape(dims).writer(out).write_header_only()?;
    Ok(())
}

fn widened(dtype: DType) -> DType {
    match dtype {
        DType::Int2 | DType::Int4 => DType::Int8,
        DType::Uint2 | DType::Uint4 => DType::Uint8,
        DType::Complex32 => DType::Complex64,
        DType::Float16 | DType::Float64 => dtype,
        _ if dtype.is_float() => DType::Float32,
        _ => dtype,
    }
}

fn type_code(dtype: DType) -> String {
    let kind = match dtype {
        DType::Bool => 'b',
        _ if dtype.is_complex() => 'c',
        _ if dtype.is_float() => 'f',
        _ if dtype.is_signed_integer() => 'i',
        _ => 'u',
    };
    format!("{}{kind}{}", if dtype.bits() == 8 { '|' } else { '<' }, dtype.bits() / 8)
}
