//! Sparse tensors that are stored as a tree with one level for each axis, as in TACO and TFLite.

use std::sync::Arc;

use super::{DataError, Tensor};
use crate::limits;

pub(super) const MISFIT: DataError = DataError::Invalid("the sparse indices do not fit the values");

/// Where a sparse tensor's stored values belong. A tensor of `n` axes that is cut into blocks along `k` of them has
/// `n + k` dimensions here: the blocks, then the places within a block.
#[derive(Clone, Debug)]
pub struct SparseLayout {
    /// The dimension that each level walks, from the outermost in.
    pub traversal_order: Vec<usize>,
    /// The axis that each of the last `k` dimensions divides.
    pub block_map: Vec<usize>,
    pub levels: Vec<Level>,
}

#[derive(Clone, Debug)]
pub enum Level {
    /// Every index below this length. The dimensions of a block are always dense.
    Dense(u64),
    /// Entry `i` of the level above has the indices `indices[segments[i]..segments[i + 1]]`.
    Compressed { segments: Arc<Tensor>, indices: Arc<Tensor> },
}

/// A level that has been read and checked.
struct Walk {
    length: u64,
    /// How many elements of the dense tensor lie between two of its indices.
    stride: u64,
    compressed: Option<(Vec<i64>, Vec<i64>)>,
}

type Visit<'a> = dyn FnMut(u64) -> Result<(), DataError> + 'a;

impl SparseLayout {
    /// Gives the row-major position of each stored value in turn, in a tensor that is not empty.
    pub(super) fn visit_positions(&self, dims: &[u64], visit: &mut Visit<'_>) -> Result<(), DataError> {
        descend(&self.walks(dims)?, 0, 0, visit)
    }

    fn walks(&self, dims: &[u64]) -> Result<Vec<Walk>, DataError> {
        let (rank, count) = (dims.len(), dims.len() + self.block_map.len());
        let level_of = |dimension| self.traversal_order.iter().position(|&walked| walked == dimension);
        if count > limits::NESTING
            || [self.levels.len(), self.traversal_order.len()] != [count; 2]
            || !(0..count).all(|dimension| level_of(dimension).is_some())
        {
            return Err(MISFIT);
        }
        let mut dimensions: Vec<_> = (0..rank).map(|axis| (dims[axis], super::product(&dims[axis + 1..]))).collect();
        for (dimension, &axis) in (rank..).zip(&self.block_map) {
            let (length, stride) = *dimensions[..rank].get(axis).ok_or(MISFIT)?;
            match level_of(dimension).map(|level| &self.levels[level]) {
                Some(&Level::Dense(block)) if length.is_multiple_of(block) => {
                    dimensions[axis] = (length / block, stride * block);
                    dimensions.push((block, stride));
                }
                _ => return Err(MISFIT),
            }
        }
        let walks = self.levels.iter().zip(&self.traversal_order).map(|(level, &dimension)| {
            let (length, stride) = dimensions[dimension];
            let compressed = match level {
                Level::Dense(stored) if *stored == length => None,
                Level::Dense(_) => return Err(MISFIT),
                Level::Compressed { segments, indices } => {
                    // Overlapping segments could make the walk endless.
                    let segments = Some(segments.to_i64s()?).filter(|segments| segments.is_sorted());
                    Some((segments.ok_or(MISFIT)?, indices.to_i64s()?))
                }
            };
            Ok(Walk { length, stride, compressed })
        });
        walks.collect()
    }
}

/// Visits all that lies under entry `parent` of the level above.
fn descend(walks: &[Walk], parent: u64, position: u64, visit: &mut Visit<'_>) -> Result<(), DataError> {
    let Some((walk, inner)) = walks.split_first() else { return visit(position) };
    let Some((segments, indices)) = &walk.compressed else {
        let first = parent.checked_mul(walk.length).ok_or(MISFIT)?;
        return (0..walk.length).try_for_each(|i| descend(inner, first + i, position + i * walk.stride, visit));
    };
    let number = |list: &[i64], at: u64| list.get(at as usize).and_then(|&n| u64::try_from(n).ok()).ok_or(MISFIT);
    (number(segments, parent)?..number(segments, parent + 1)?).try_for_each(|entry| match number(indices, entry)? {
        index if index < walk.length => descend(inner, entry, position + index * walk.stride, visit),
        _ => Err(DataError::Invalid("a sparse index lies outside the tensor")),
    })
}
