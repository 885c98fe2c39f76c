//! The largest length of a dimension that a memory holds.

use opscope_ir::Severity;
use opscope_passes::{fit::position_limits, shapes::Shapes};
use serde::{Serialize, Serializer};

use super::memory::{Question, number};

/// A dimension that fits at this length is not what fills the memory.
const UNBOUNDED: u64 = 1 << 40;

/// A model may run only at multiples of its patch or its stride, so this many shorter lengths are tried.
const NEIGHBOURS: u64 = 64;

/// In JSON it is the length, or `null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Largest {
    /// The next does not fit. It is 0 if none does.
    ByMemory(u64),
    /// A longer one would fit, but the model cannot run on it.
    ByModel(u64),
    Unbounded,
    /// The model cannot run on the others as they are set.
    CannotRun,
    /// Another dimension, which is no batch size, is unset.
    NeedsOthers,
    Unknown,
}

impl Question<'_> {
    /// Whether the sizes that are set are what keeps the model from running.
    pub fn cannot_run(&self) -> bool {
        let (dimensions, found) = (self.dimensions(), faults(self.model.shapes()));
        let free: Vec<_> = dimensions.iter().map(|(name, _)| (name.as_str(), None)).collect();
        self.model.overrun().is_some() || found > 0 && found > faults(&self.shapes_with(&free))
    }

    /// The search goes by formulas, which is quick. Inference at its result then tells whether the model runs there.
    pub fn largest(&self, name: &str, memory: u64) -> Largest {
        let symbols = self.model.shapes().symbols().iter();
        let unset: Vec<_> = symbols.filter(|it| it.is_input && it.value.is_none() && it.name != name).collect();
        if unset.iter().any(|symbol| symbol.nominal > 1.0) {
            return Largest::NeedsOthers;
        }
        let lengths = |length: u64| {
            let unset = &unset;
            move |other: &str| {
                if other == name { Some(length) } else { unset.iter().find(|it| it.name == other).map(|_| 1) }
            }
        };
        let free = self.shapes_with(&[(name, None)]);
        let at = |length| self.shapes_with(&[(name, Some(length))]);
        let plan = self.plan(&free, Some((name, None)));
        let start = self.length(name).unwrap_or(1).clamp(1, UNBOUNDED);
        let by_formula = |length| self.measure(&plan, lengths(length)).0.total().exact();
        let by_inference = |length| {
            self.measure(&self.plan(&at(length), Some((name, Some(length)))), lengths(length)).0.total().exact()
        };
        // Some shapes are known only for numbers. Past any that is known, a size has overflowed.
        let total: &dyn Fn(u64) -> Option<u64> = match by_formula(start) {
            Some(_) => &by_formula,
            None if by_inference(start).is_some() => &by_inference,
            None => return Largest::Unknown,
        };
        let by_memory = last_that(0, UNBOUNDED, |length| total(length).is_some_and(|bytes| bytes <= memory));
        let limits = position_limits(self.run(&free));
        let has_positions =
            |length| limits.iter().all(|(needed, rows)| number(needed, lengths(length)).is_none_or(|it| it <= *rows));
        let by_positions = last_that(0, by_memory, has_positions);
        if by_positions == UNBOUNDED {
            return Largest::Unbounded;
        }
        let known_faults = faults(&free);
        let runs = |length| length == 0 || faults(&at(length)) <= known_faults;
        let start = if runs(start) { start } else { 1 };
        let is_monotonic = start < by_positions && !runs(by_positions) && runs(start) && runs(start + 1);
        let neighbours = (by_positions.saturating_sub(NEIGHBOURS)..=by_positions).rev();
        let near = neighbours.filter(|_| !is_monotonic).find(|&length| runs(length));
        match near.or_else(|| is_monotonic.then(|| last_that(start, by_positions, runs))) {
            Some(length) if length == by_memory => Largest::ByMemory(length),
            Some(0) => Largest::CannotRun,
            Some(length) => Largest::ByModel(length),
            None => Largest::Unknown,
        }
    }
}

fn faults(shapes: &Shapes) -> usize {
    shapes.diagnostics().iter().filter(|fault| fault.severity == Severity::Error).count()
}

/// The last length up to `most` that passes. All before it do, and `passing` is taken to.
fn last_that(mut passing: u64, most: u64, passes: impl Fn(u64) -> bool) -> u64 {
    let mut failing = most + 1;
    while failing - passing > 1 {
        // Doubling first keeps the trials near the answer.
        let trial = passing.midpoint(failing).min(2 * passing + 1);
        *if passes(trial) { &mut passing } else { &mut failing } = trial;
    }
    passing
}

impl Largest {
    pub fn length(self) -> Option<u64> {
        match self {
            Self::ByMemory(length) | Self::ByModel(length) => Some(length),
            Self::Unbounded | Self::CannotRun | Self::NeedsOthers | Self::Unknown => None,
        }
    }
}

impl Serialize for Largest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.length().serialize(serializer)
    }
}
