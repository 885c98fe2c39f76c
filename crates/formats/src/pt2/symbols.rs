//! Symbolic sizes. The archive calls them `s70` and `s72`, whatever names their author gave them.

use std::collections::BTreeMap;

use opscope_ir::{DType, Dim};
use rustc_hash::FxHashMap;

use super::{
    argument::{self, Argument},
    program::{Program, Range, TensorMeta},
};

#[derive(Default)]
pub struct Symbols {
    /// The new name of each symbol that is an axis of an input.
    names: BTreeMap<String, String>,
    formulas: FxHashMap<String, Dim>,
}

impl Symbols {
    /// Names each symbol after the first axis of an input that has it as its length.
    pub fn new(program: &Program) -> Self {
        let graph = &program.graph_module.graph;
        let mut symbols = Self::default();
        let mut taken = rustc_hash::FxHashSet::default();
        for input in graph.inputs.iter().filter_map(Argument::name) {
            let mut name = |size: &Argument, usual: Option<&str>, fallback: String| {
                let Some(symbol) = parse(size).name().map(str::to_owned) else { return };
                symbols.names.entry(symbol).or_insert_with(|| {
                    let wishes = usual.map(str::to_owned).into_iter().chain([fallback.clone()]);
                    let mut names = wishes.chain((2..).map(|number| format!("{fallback}_{number}")));
                    names.find(|name| taken.insert(name.clone())).unwrap_or_default()
                });
            };
            if let Some(size) = graph.sym_int_values.get(input) {
                name(size, None, input.to_owned());
            }
            let Some(tensor) = graph.tensor_values.get(input) else { continue };
            for (axis, size) in tensor.sizes.iter().enumerate() {
                name(size, usual_name(tensor, axis), format!("{input}_dim{axis}"));
            }
        }
        symbols
    }

    pub fn dim(&mut self, size: &Argument) -> Dim {
        let Argument::Formula(text) = size else { return parse(size) };
        if let Some(known) = self.formulas.get(text) {
            return known.clone();
        }
        // Sizes that depend on data are `u0`, `u1`…, and may be 0.
        let rename = |symbol: &str| match self.names.get(symbol) {
            Some(name) => Some(Dim::named(name)),
            None => symbol.starts_with('u').then(|| Dim::count(symbol)),
        };
        self.formulas.entry(text.clone()).or_insert(parse(size).substitute(&rename)).clone()
    }

    /// What the archive calls each renamed symbol, and the range that the program was exported for.
    pub fn describe(&self, ranges: &BTreeMap<String, Range>) -> Vec<(String, String)> {
        let describe = |(symbol, name): (&String, &String)| {
            let range = match ranges.get(symbol) {
                Some(Range { min_val: Some(min), max_val: Some(max) }) => format!(", from {min} to {max}"),
                Some(Range { min_val: Some(min), .. }) => format!(", from {min}"),
                Some(Range { max_val: Some(max), .. }) => format!(", up to {max}"),
                _ => String::new(),
            };
            (format!("dimension {name}"), format!("{symbol}{range}"))
        };
        let mut described: Vec<_> = self.names.iter().map(describe).collect();
        described.sort();
        described
    }
}

/// The name of an axis where PyTorch's conventions leave little doubt. Rank 3 may be batch-first or sequence-first.
fn usual_name(tensor: &TensorMeta, axis: usize) -> Option<&'static str> {
    let tokens = argument::dtype(tensor.dtype).is_some_and(|dtype| dtype.is_integer() || dtype == DType::Bool);
    let image = tensor.sizes.get(1).and_then(Argument::as_count).is_some_and(|channels| matches!(channels, 1 | 3));
    match (tensor.sizes.len(), axis) {
        (2 | 4 | 5, 0) => Some("batch"),
        (2, 1) if tokens => Some("sequence"),
        (4, 2) if image => Some("height"),
        (4, 3) if image => Some("width"),
        _ => None,
    }
}

/// Reads a number, `2*s0`, or `Mul(Integer(2), Symbol('s0', positive=True))`.
fn parse(size: &Argument) -> Dim {
    match size {
        Argument::Constant(value) => value.as_int().map(Dim::from),
        Argument::Formula(text) => {
            let mut parts = text.split("Symbol('");
            let start = parts.next().unwrap_or_default().to_owned();
            let bare = |text, part: &str| Some(text + part.split_once('\'')?.0 + part.split_once(')')?.1);
            parts.try_fold(start, bare).and_then(|text: String| Dim::parse(&text))
        }
        _ => None,
    }
    .unwrap_or_default()
}
