//! Codes that stand for the entries of a stored table.

use std::{ops::Range, sync::Arc};

use super::{DataError, Granularity, Tensor, product, reader::Reader, scaling::Grid};

const MISFIT: DataError = DataError::Invalid("its palette does not fit it");

#[derive(Clone, Debug)]
pub struct Palette {
    /// `[groups…, entries, vector]`, with an axis of groups for each axis of the codes, which they divide evenly.
    pub table: Arc<Tensor>,
    /// Where an entry is a vector, the axis of the weight along which its elements lie.
    pub vector_axis: Option<usize>,
}

impl Palette {
    /// How many elements of the weight one code stands for.
    pub fn vector_length(&self) -> u64 {
        self.vector_axis.and(self.table.dims.last().copied()).unwrap_or(1)
    }

    pub fn entries(&self) -> u64 {
        self.table.dims.iter().nth_back(1).copied().unwrap_or(0)
    }
}

/// A [`Palette`] that has been found to fit its codes.
pub(super) struct Lookup {
    table: Reader,
    grid: Grid,
    entries: u64,
    pub vector_length: u64,
    /// How far apart the elements of a vector lie.
    stride: u64,
}

impl Lookup {
    pub fn new(palette: &Palette, dims: &[u64]) -> Result<Self, DataError> {
        let (groups, &[entries, vector_length]) = palette.table.dims.split_last_chunk().ok_or(MISFIT)?;
        let block = |(&length, &groups): (&u64, &u64)| (length.checked_rem(groups)? == 0).then(|| length / groups);
        let blocks = dims.iter().zip(groups).map(block).collect::<Option<_>>().filter(|_| dims.len() == groups.len());
        let stride = match palette.vector_axis {
            _ if vector_length == 1 => 1,
            Some(axis) if axis < dims.len() && vector_length > 1 => product(&dims[axis + 1..]),
            _ => return Err(MISFIT),
        };
        let grid = Grid::new(&Granularity::Blocks(blocks.ok_or(MISFIT)?), dims)?;
        let table = Reader::new(&palette.table)?.kept_if_small()?;
        if table.dtype.is_complex() { Err(MISFIT) } else { Ok(Self { table, grid, entries, vector_length, stride }) }
    }

    /// A run of the weight's elements.
    pub fn read(&self, codes: &Reader, run: Range<u64>) -> Result<Vec<f64>, DataError> {
        let code_of = |at: u64| at / self.stride / self.vector_length * self.stride + at % self.stride;
        let positions = || run.clone().map(code_of);
        let Some((first, last)) = positions().min().zip(positions().max()) else { return Ok(Vec::new()) };
        let (numbers, spans) = (codes.numbers(first..last + 1)?, self.grid.spans(first..last + 1));
        let groups: Vec<_> = spans.into_iter().flat_map(|(group, length)| std::iter::repeat_n(group, length)).collect();
        let (lowest, highest) = groups.iter().min().zip(groups.iter().max()).ok_or(MISFIT)?;
        let size = self.entries * self.vector_length;
        let table = self.table.numbers(lowest * size..(highest + 1) * size)?;
        let element = |(at, position): (u64, u64)| {
            let (code, group) = (numbers[(position - first) as usize], groups[(position - first) as usize] - lowest);
            let entry = Some(code as u64).filter(|&entry| code >= 0.0 && entry < self.entries).ok_or(MISFIT)?;
            Ok(table[(group * size + entry * self.vector_length + at / self.stride % self.vector_length) as usize])
        };
        run.clone().zip(positions()).map(element).collect()
    }
}
