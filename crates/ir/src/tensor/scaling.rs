//! Giving each code its scale and zero point.

use std::ops::Range;

use super::{Affine, DataError, Granularity, Packing, Tensor, product, reader::Reader, rounding::Rounding};
use crate::DType;

const MISFIT: DataError = DataError::Invalid("its scales or zero points do not fit it");

/// An [`Affine`] scheme that has been found to fit its codes.
pub(super) struct Scaling {
    scales: Reader,
    zero_points: Option<Reader>,
    offsets: Option<Reader>,
    mask: Option<Reader>,
    factor: f64,
    codebook: Option<[f32; 16]>,
    rounding: Option<Rounding>,
    grid: Grid,
}

/// The codes as rows, cut into groups that are numbered in row-major order.
pub(super) struct Grid {
    /// The length of each axis but the last, and of a block along it.
    outer: Vec<(u64, u64)>,
    row_length: u64,
    columns: Columns,
    groups_per_row: u64,
}

enum Columns {
    Blocks(u64),
    Indexed(Vec<u64>),
}

impl Scaling {
    pub fn new(affine: &Affine, code: DType, dims: &[u64], packing: Option<&Packing>) -> Result<Self, DataError> {
        let grid = Grid::new(&affine.granularity, dims)?;
        let read_zero_points = |tensor: &Tensor| match packing.filter(|packing| packing.packs_zero_points) {
            Some(packing) => Reader::packed(tensor, &grid.packing_of_zero_points(packing)),
            None => Reader::new(tensor),
        };
        let scales = Reader::new(&affine.scales)?.kept_if_small()?;
        let zero_points = affine.zero_points.as_deref().map(|tensor| read_zero_points(tensor)?.kept_if_small());
        let zero_points = zero_points.transpose()?;
        let offsets = affine.offsets.as_deref().map(|tensor| Reader::new(tensor)?.kept_if_small()).transpose()?;
        let bits = Packing { bits: 1, row_bits: product(dims), ..Packing::new(DType::Uint8, vec![product(dims)]) };
        let mask = affine.mask.as_deref().map(|tensor| Reader::packed(tensor, &bits)).transpose()?;
        let fits = |list: &Reader| !list.dtype.is_complex() && [1, grid.groups()].contains(&list.elements);
        let fits_codes = !code.is_complex() && (affine.codebook.is_none() || code == DType::Uint4);
        if !fits_codes || !std::iter::once(&scales).chain(&zero_points).chain(&offsets).all(fits) {
            return Err(MISFIT);
        }
        let factors = affine.factors.iter().map(|factor| match factor.elements() {
            1 => factor.to_f64s()?.first().copied().ok_or(MISFIT),
            _ => Err(MISFIT),
        });
        let factor = factors.product::<Result<_, _>>()?;
        let (codebook, rounding) = (affine.codebook.map(|table| table.values()), affine.rounded_to.map(Rounding::to));
        Ok(Self { scales, zero_points, offsets, mask, factor, codebook, rounding: rounding.transpose()?, grid })
    }

    /// Turns the codes from index `start` on into real values.
    pub fn apply(&self, start: u64, codes: &mut [f64]) -> Result<(), DataError> {
        self.rescale(start, codes)?;
        if let Some(mask) = &self.mask {
            let bits = mask.numbers(start..start + codes.len() as u64)?;
            codes.iter_mut().zip(bits).filter(|(_, bit)| *bit == 0.0).for_each(|(code, _)| *code = 0.0);
        }
        Ok(())
    }

    fn rescale(&self, start: u64, mut codes: &mut [f64]) -> Result<(), DataError> {
        let spans = self.grid.spans(start..start + codes.len() as u64);
        let groups = spans.iter().map(|span| span.0);
        let Some((first, last)) = groups.clone().min().zip(groups.max()) else { return Ok(()) };
        let read = |list: &Reader| list.numbers(if list.elements == 1 { 0..1 } else { first..last + 1 });
        let (scales, zero_points) = (read(&self.scales)?, self.zero_points.as_ref().map_or(Ok(vec![0.0]), read)?);
        let offsets = self.offsets.as_ref().map(read).transpose()?;
        if let Some(codebook) = &self.codebook {
            codes.iter_mut().for_each(|code| *code = codebook[*code as usize].into());
        }
        for (group, length) in spans {
            let pick = |list: &[f64]| list[if list.len() == 1 { 0 } else { (group - first) as usize }];
            let (scale, zero_point) = (pick(&scales) * self.factor, pick(&zero_points));
            let span;
            (span, codes) = codes.split_at_mut(length);
            if let Some(rounding) = &self.rounding {
                span.iter_mut().for_each(|number| *number = rounding.code(*number, scale, zero_point));
            }
            span.iter_mut().for_each(|code| *code = (*code - zero_point) * scale);
            if let Some(offset) = offsets.as_deref().map(pick) {
                span.iter_mut().for_each(|number| *number += offset);
            }
        }
        Ok(())
    }
}

impl Affine {
    /// Whether it has the right number of scales and plain zero points for codes of this shape.
    pub fn fits(&self, dims: &[u64]) -> bool {
        let mut lists = std::iter::once(&self.scales).chain(&self.zero_points);
        match Grid::new(&self.granularity, dims) {
            Ok(grid) => lists.all(|list| [1, grid.groups()].contains(&list.elements())),
            Err(error) => !matches!(error, DataError::Invalid(_)),
        }
    }
}

impl Grid {
    pub fn new(granularity: &Granularity, dims: &[u64]) -> Result<Self, DataError> {
        match granularity {
            Granularity::Tensor => Self::of_blocks(&[product(dims)], &[u64::MAX]),
            Granularity::Runs(length) => Self::of_blocks(&[product(dims)], &[*length]),
            &Granularity::Axis(axis) if axis + 1 == dims.len() => {
                Self::of_blocks(&[product(&dims[..axis]), dims[axis]], &[u64::MAX, 1])
            }
            &Granularity::Axis(axis) if axis < dims.len() => {
                let dims = [product(&dims[..axis]), dims[axis], product(&dims[axis + 1..])];
                Self::of_blocks(&dims, &[u64::MAX, 1, u64::MAX])
            }
            Granularity::Axis(_) => Err(MISFIT),
            Granularity::Blocks(lengths) => Self::of_blocks(dims, lengths),
            &Granularity::Indexed { ref groups, per_row } => {
                let rows = Self::of_blocks(dims, &vec![1; dims.len()])?;
                let group = |index| u64::try_from(index).ok().filter(|&group| group < per_row);
                let groups: Option<Vec<_>> = groups.to_i64s()?.into_iter().map(group).collect();
                let groups = groups.filter(|groups| groups.len() as u64 >= rows.row_length).ok_or(MISFIT)?;
                let grid = Self { columns: Columns::Indexed(groups), groups_per_row: per_row, ..rows };
                Some(grid).filter(|grid| grid.groups() < u64::MAX).ok_or(MISFIT)
            }
        }
    }

    fn of_blocks(dims: &[u64], blocks: &[u64]) -> Result<Self, DataError> {
        if dims.len() != blocks.len() || blocks.contains(&0) {
            return Err(MISFIT);
        }
        let mut outer: Vec<_> = dims.iter().copied().zip(blocks.iter().copied()).collect();
        let (row_length, block) = outer.pop().unwrap_or((1, 1));
        Ok(Self { outer, row_length, columns: Columns::Blocks(block), groups_per_row: row_length.div_ceil(block) })
    }

    fn rows_of_groups(&self) -> u64 {
        self.outer.iter().fold(1, |rows, &(length, block)| rows.saturating_mul(length.div_ceil(block)))
    }

    fn groups(&self) -> u64 {
        self.rows_of_groups().saturating_mul(self.groups_per_row)
    }

    fn packing_of_zero_points(&self, codes: &Packing) -> Packing {
        let row_bits = self.groups_per_row.saturating_mul(codes.bits.into()).div_ceil(8).saturating_mul(8);
        Packing { dims: vec![self.rows_of_groups(), self.groups_per_row], row_bits, ..*codes }
    }

    /// Cuts a run of codes into spans that lie in one group: the group and the length of each.
    pub fn spans(&self, run: Range<u64>) -> Vec<(u64, usize)> {
        let (mut spans, mut at) = (Vec::new(), run.start);
        while at < run.end {
            let (first_group, mut column) = (self.first_group_of(at / self.row_length), at % self.row_length);
            let end = self.row_length.min(column + (run.end - at));
            at += end - column;
            while column < end {
                let (group, room) = match &self.columns {
                    Columns::Blocks(block) => (column / block, block - column % block),
                    Columns::Indexed(groups) => (groups[column as usize], 1),
                };
                let length = room.min(end - column);
                spans.push((first_group + group, length as usize));
                column += length;
            }
        }
        spans
    }

    fn first_group_of(&self, mut row: u64) -> u64 {
        let (mut group, mut step) = (0, self.groups_per_row);
        for &(length, block) in self.outer.iter().rev() {
            group += row % length / block * step;
            (row, step) = (row / length, step * length.div_ceil(block));
        }
        group
    }
}
