//! Telling the constants that are weights from the masks, grids and zeros that exporters compute.

use opscope_ir::{Activation, Binary, Category, DType, Kind, Model, Node, NodeId, SecondaryMap, ValueId, Weight};
use rustc_hash::FxHashSet;

use crate::modules::NUMBER_LIST;

/// What a stored value is read as, from the weakest sign that it was learned to the strongest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    #[default]
    Other,
    /// Exporters also pass ones and zeros to a normalization that has no weights.
    Normalization,
    /// Added to the result of a layer.
    Bias,
    Kernel,
}

type Stored = SecondaryMap<ValueId, bool>;

pub(super) fn learned_constants(model: &Model) -> FxHashSet<ValueId> {
    if !model.operators().values().any(|operator| operator.is_constant()) {
        return FxHashSet::default();
    }
    let (purposes, results) = purposes(model);
    let candidate = |&value: &ValueId| Some((value, model.weight(value).filter(may_be_learned)?));
    // Most constants are axes and sizes, and looking at each one's tensor would be most of the work.
    let (likely, unlikely): (Vec<_>, Vec<_>) = results
        .into_iter()
        .partition(|&value| purposes[value] != Purpose::Other || model.quantization(value).is_some());
    let (mut learned, others): (Vec<_>, Vec<_>) =
        likely.iter().filter_map(candidate).partition(|&(value, weight)| match purposes[value] {
            Purpose::Kernel => true,
            Purpose::Bias => weight.dims().iter().filter(|&&dim| dim > 1).count() <= 1,
            Purpose::Normalization | Purpose::Other => weight.quantization.is_some(),
        });
    // A converter that keeps the layers' weights in constants keeps all others there too.
    let weights = model.graphs.values().flat_map(|graph| &graph.weights).filter_map(|&value| model.weight(value));
    if elements(learned.iter().map(|&(_, weight)| weight)) >= elements(weights) {
        learned.extend(others.into_iter().chain(unlikely.iter().filter_map(candidate)).filter(|&(value, weight)| {
            holds_reals(weight.dtype()) && (weight.elements() > NUMBER_LIST || purposes[value] != Purpose::Other)
        }));
    }
    learned.into_iter().map(|(value, _)| value).collect()
}

pub(super) fn holds_reals(dtype: DType) -> bool {
    dtype.is_float() || dtype.is_complex()
}

fn may_be_learned(weight: &Weight) -> bool {
    let holds_codes = weight.quantization.is_some() || (weight.dtype().is_integer() && weight.dtype().bits() <= 8);
    !weight.tensor.dims.is_empty() && (holds_codes || holds_reals(weight.dtype()))
}

fn elements<'a>(weights: impl Iterator<Item = Weight<'a>>) -> u64 {
    weights.map(Weight::elements).fold(0, u64::saturating_add)
}

/// A purpose carries over to what a value is rearranged, converted or combined from. Also gives the constants' results.
fn purposes(model: &Model) -> (SecondaryMap<ValueId, Purpose>, Vec<ValueId>) {
    let (mut is_stored, mut constants) = (Stored::with_capacity(model.values.len()), Vec::new());
    model.graphs.values().flat_map(|graph| &graph.weights).for_each(|&weight| is_stored[weight] = true);
    let mut readers = Vec::new();
    for node in model.nodes.values() {
        let kind = model[node.op].kind;
        if kind == Kind::Constant || carries(kind) && node.present_inputs().all(|input| is_stored[input]) {
            node.present_outputs().for_each(|output| is_stored[output] = true);
        }
        constants.extend(node.output(0).filter(|_| kind == Kind::Constant));
        readers.extend(node.present_inputs().any(|input| is_stored[input]).then_some(node));
    }
    let mut purposes = SecondaryMap::<_, Purpose>::new();
    for node in readers.into_iter().rev() {
        let of_results = node.present_outputs().map(|output| purposes[output]).max().unwrap_or_default();
        let inputs = node.inputs.iter().enumerate().filter_map(|(slot, input)| Some((slot, (*input)?)));
        for (slot, input) in inputs.filter(|&(_, input)| is_stored[input]) {
            purposes[input] = purposes[input].max(of_results).max(purpose(model, node, slot, &is_stored));
        }
    }
    (purposes, constants)
}

fn carries(kind: Kind) -> bool {
    use Kind::*;
    kind.only_rearranges()
        || matches!(kind, Identity | Quantize | Dequantize | FakeQuantize | Slice | Split | Concat | Binary(_))
}

fn purpose(model: &Model, node: &Node, slot: usize, is_stored: &Stored) -> Purpose {
    let op = &model[node.op];
    let is_matrix = || node.input(slot).and_then(|value| model.weight(value)).is_some_and(|it| it.dims().len() == 2);
    let has_kernel = |from: NodeId| model[from].input(1).is_some_and(|kernel| is_stored[kernel]);
    let is_layer = |from: NodeId| model.op(from).kind.multiplies() && has_kernel(from);
    let sources = || node.inputs.iter().take(2).flatten().filter_map(|&input| model[input].producer());
    match op.kind {
        Kind::Binary(Binary::Add) if sources().any(is_layer) => Purpose::Bias,
        Kind::Normalization(_) if slot > 0 => Purpose::Normalization,
        Kind::Activation(Activation::PRelu) if slot > 0 => Purpose::Kernel,
        Kind::Gather | Kind::Embedding if slot == 0 && is_matrix() => Purpose::Kernel,
        // Its later operands are masks and the tables of a rotation.
        Kind::Attention if slot > 2 => Purpose::Other,
        kind if (kind.multiplies() || op.category == Category::Layer) && (slot > 0 || is_matrix()) => Purpose::Kernel,
        _ => Purpose::Other,
    }
}
