//! Shapes that inputs must have, as patterns.
//!
//! A pattern lists axes: a number, `?` for any length, or a letter for one that is the same throughout the node. A last
//! `*` stands for any further axes, `.` for a scalar, and `|` parts alternatives. An empty pattern allows anything.

use std::sync::LazyLock;

use opscope_ir::Dim;

use super::{ByOperator, by_operator, port};
use crate::shapes::{
    Inferred, Site,
    algebra::{Listed, unify},
    require,
};

const ONE: &str = ". | 1";
const LIST: &str = ". | ?";

/// Operators, the opset from which the entry holds, and a pattern for each input.
type Entry = (&'static str, i64, &'static [&'static str]);

static BY_OPERATOR: LazyLock<ByOperator<Entry>> = LazyLock::new(|| by_operator(PATTERNS, |entry| entry.0));

#[rustfmt::skip]
const PATTERNS: &[Entry] = &[
    ("AffineGrid", 1, &["N 2 3 | N 3 4", "4 | 5"]),
    ("BatchNormalization", 9, &["? C * | ?", "C", "C", "C", "C"]),
    ("CausalConvWithState", 1, &["N C ?", "C 1 ?", "C", "N C ?"]),
    ("CenterCropPad", 1, &["", "?"]),
    ("Clip", 11, &["", ONE, ONE]),
    ("Col2Im", 1, &["? ? ?", "A", "A"]),
    ("DFT", 20, &["", ".", "."]),
    ("DeformConv", 1, &["N *", "", "N *", "", "N *"]),
    ("Dropout", 12, &["", ".", "."]),
    ("GridSample", 1, &["N ? ? | N ? ? ? | N ? ? ? ?", "N ? 1 | N ? ? 2 | N ? ? ? 3"]),
    ("InstanceNormalization", 1, &["? C *", "C", "C"]),
    ("LinearAttention", 1, &["N T ?", "N T ?", "N T ?", "N ? ? ?", "N T ?", "N T ?"]),
    ("MatMulInteger", 1, &["", "", ONE]),
    ("MaxUnpool", 1, &["", "", "?"]),
    ("NonMaxSuppression", 1, &["N B 4", "N ? B"]),
    ("OneHot", 1, &["", ONE, "2"]),
    ("Pad", 11, &["", "? | 1 ?"]),
    ("QLinearConv", 1, &["", ONE, ONE, "M *", ". | 1 | M", ". | 1 | M", ONE, ONE]),
    ("QLinearMatMul", 1, &["", ONE, ONE, "", "", "", ONE, ONE]),
    ("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum \
        ReduceSumSquare", 13, &["", "?"]),
    ("Reshape", 5, &["", "?"]),
    ("RoiAlign", 1, &["? ? ? ?", "R 4", "R"]),
    ("STFT", 1, &["", "", "?", "."]),
    ("Slice", 10, &["", "A", "A", "A", "A"]),
    ("Squeeze Unsqueeze", 13, &["", LIST]),
    ("TensorScatter", 1, &["N *", "N *", "N"]),
    ("Tile", 6, &["", "?"]),
    ("TopK", 10, &["", "1"]),
];

type Bindings<'a> = Vec<(&'static str, &'a Dim)>;

pub fn check(site: &Site) -> Inferred {
    let mut entries = BY_OPERATOR.get(site.name()).into_iter().flatten();
    let Some((.., patterns)) = entries.find(|entry| site.opset() >= entry.1) else { return Ok(()) };
    let mut bound = Bindings::new();
    for (slot, pattern) in patterns.iter().enumerate().filter(|(_, pattern)| !pattern.is_empty()) {
        let Ok(shape) = site.shape(slot) else { continue };
        let more = pattern.split('|').find_map(|alternative| matches(alternative, shape, &bound));
        let needed = || pattern.split('|').map(|it| spelled(it, &bound)).collect::<Vec<_>>().join(" or ");
        require!(more.is_some(), "input {} has shape {}, but needs {}", port(site, slot), Listed(shape), needed());
        bound.extend(more.into_iter().flatten());
    }
    Ok(())
}

fn axes(pattern: &'static str) -> impl Iterator<Item = &'static str> {
    pattern.split_whitespace().filter(|&axis| axis != ".")
}

fn length(axis: &str, bound: &Bindings) -> Option<Dim> {
    axis.parse::<i64>().ok().map(Dim::from).or_else(|| Some(bound.iter().find(|it| it.0 == axis)?.1.clone()))
}

/// The letters that a shape gives their lengths, if it fits.
fn matches<'a>(pattern: &'static str, shape: &'a [Dim], bound: &Bindings) -> Option<Bindings<'a>> {
    let rank = axes(pattern).filter(|&axis| axis != "*").count();
    let mut more = Bindings::new();
    for (axis, dim) in axes(pattern).zip(shape).filter(|(axis, _)| !matches!(*axis, "?" | "*")) {
        match length(axis, bound) {
            Some(needed) => _ = unify(&needed, dim)?,
            None => more.push((axis, dim)),
        }
    }
    (shape.len() == rank || shape.len() > rank && pattern.contains('*')).then_some(more)
}

fn spelled(pattern: &'static str, bound: &Bindings) -> String {
    let spell =
        |axis| length(axis, bound).map_or(if axis == "*" { "…" } else { "?" }.to_owned(), |dim| dim.to_string());
    format!("[{}]", axes(pattern).map(spell).collect::<Vec<_>>().join(", "))
}
