//! The runs of bytes that were fetched last, and how far to read ahead of them.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    sync::Arc,
};

use bytes::Bytes;

/// A request costs as much time as many bytes, so none asks for less.
const LEAST_BYTES: u64 = 64 << 10;

/// A read this long is taken for a piece of a weight, of which threads will read the next ones in any order.
const PIECE_BYTES: u64 = 128 << 10;
const PIECES_AHEAD: u64 = 16;

const MOST_AHEAD_BYTES: u64 = 16 << 20;

/// Parts that are closer than this are fetched ahead in one request.
const GAP_BYTES: u64 = 16 << 10;

const KEPT_BYTES: usize = 256 << 20;

/// A file's name and a position in it.
type Place = (Arc<str>, u64);

#[derive(Debug, Default)]
pub struct Extents {
    runs: BTreeMap<Place, Bytes>,
    oldest_first: VecDeque<Place>,
    kept_bytes: usize,
}

impl Extents {
    /// The bytes from `position` to the end of their run. They are empty if a run ends just there.
    pub fn rest_of_run(&self, file: &Arc<str>, position: u64) -> Option<Bytes> {
        let (start, run) = self.run_reaching(file, position)?;
        Some(run.slice((position - start) as usize..))
    }

    /// What to fetch for `wanted`, which starts where nothing is kept. Reading on after a run doubles its length.
    pub fn to_fetch(&self, file: &Arc<str>, wanted: Range<u64>, size: u64) -> Range<u64> {
        let before = self.run_reaching(file, wanted.start).map_or(0, |(_, run)| run.len() as u64);
        let length = wanted.end - wanted.start;
        let pieces = if length >= PIECE_BYTES { length.saturating_mul(PIECES_AHEAD) } else { 0 };
        let ahead = wanted.start.saturating_add((2 * before).max(pieces).clamp(LEAST_BYTES, MOST_AHEAD_BYTES));
        let mut later = self.runs.range((file.clone(), wanted.end)..=(file.clone(), u64::MAX));
        wanted.start..ahead.min(later.next().map_or(size, |(place, _)| place.1)).max(wanted.end)
    }

    pub fn keep(&mut self, file: &Arc<str>, start: u64, run: Bytes) {
        self.kept_bytes += run.len();
        match self.runs.insert((file.clone(), start), run) {
            Some(replaced) => self.kept_bytes -= replaced.len(),
            None => self.oldest_first.push_back((file.clone(), start)),
        }
        while self.kept_bytes > KEPT_BYTES {
            let Some(oldest) = self.oldest_first.pop_front() else { break };
            self.kept_bytes -= self.runs.remove(&oldest).map_or(0, |run| run.len());
        }
    }

    fn run_reaching(&self, file: &Arc<str>, position: u64) -> Option<(u64, &Bytes)> {
        let ((_, start), run) = self.runs.range((file.clone(), 0)..=(file.clone(), position)).next_back()?;
        (start + run.len() as u64 >= position).then_some((*start, run))
    }
}

/// The ranges in order, with those that are close made one.
pub fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let is_near = next.start <= last.end.saturating_add(GAP_BYTES);
        last.end = if is_near { last.end.max(next.end) } else { last.end };
        is_near
    });
    ranges
}
