//! What an operator does to each axis of its operands.

use opscope_ir::{DType, Dim, Kind, NodeId, Normalization, Operator, Reduction};
use opscope_ops::{
    onnx,
    settings::{Cut, Layout, MatMul, Settings},
};

use crate::shapes::{
    Engine,
    algebra::{self, Padding, Window},
};

/// On an axis up to this long, the first or last position may as well be its middle or its half.
const SHORT_AXIS: i64 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    /// Each position goes its own way, to this axis of the results. Operands with the same number must agree.
    Kept(usize),
    /// It is summed together with the axes of other operands that have this number.
    Summed(usize),
    /// Its positions meet, in a way that holds at any length.
    Mixed,
    /// It is reduced to a mean or an extreme.
    Pooled,
    /// Only its length is read, if anything.
    Ignored,
    /// The operator is tied to its length, for this reason.
    Tied(&'static str),
}

use Fate::{Ignored, Kept, Mixed, Pooled, Summed, Tied};

const WEIGHTS: Fate = Tied("has weights or settings that fit only the old length");
const UNKNOWN: Fate = Tied("is an operator through which opscope cannot follow that length");
const PICKS: Fate = Tied("picks fixed positions along it, which may have been computed from the old length");
const PADS: Fate =
    Tied("pads one side more than the other, by amounts that may have been computed from the old length");

pub struct Axes {
    /// By slot, then by axis.
    pub fates: Vec<Vec<Fate>>,
    /// Whether an operand of length 1 fits any other.
    pub broadcasts: bool,
}

impl Axes {
    /// For an operator whose indices into its first axis are computed from the batch as the model runs.
    pub fn index_by_sample(&mut self, operator: &str) {
        match (operator, &mut self.fates[..]) {
            ("Gather" | "GatherND", [data, _]) if data.first() == Some(&PICKS) => data[0] = Ignored,
            ("ScatterND", [data, indices, updates]) => {
                for fates in [data, indices, updates] {
                    fates.iter_mut().take(1).for_each(|fate| *fate = Kept(0));
                }
            }
            _ => {}
        }
    }
}

/// `before` has visited the node at the old sizes. `after` knows its operands at the new ones.
pub fn of(before: &Engine, after: &mut Engine, id: NodeId) -> Axes {
    let settings = after.settings(id);
    let (model, after) = (before.model, &*after);
    let (node, op) = (&model[id], model.op(id));
    let shape = |slot| node.input(slot).and_then(|value| before.facts[value].ty.shape()).unwrap_or_default();
    let rank = node.output(0).and_then(|value| before.facts[value].ty.shape()).map_or(0, <[_]>::len);
    let int = |name| node.attribute(name).and_then(|value| value.as_int());
    let own = |axis: i64| algebra::axis(axis, shape(0).len()).unwrap_or(0);
    let all = |fate: &dyn Fn(usize, usize) -> Fate| -> Vec<Vec<_>> {
        (0..node.inputs.len()).map(|slot| (0..shape(slot).len()).map(|axis| fate(slot, axis)).collect()).collect()
    };
    let first = |fate: &dyn Fn(usize) -> Fate| all(&|slot, axis| if slot == 0 { fate(axis) } else { WEIGHTS });
    let but = |along: usize, fate: Fate| first(&|axis| if axis == along { fate } else { Kept(axis) });
    let aligned = |slot: usize, axis: usize| (axis + rank).checked_sub(shape(slot).len()).map_or(UNKNOWN, Kept);
    let is_stored = |slot| node.input(slot).is_some_and(|value| model.stored_tensor(value).is_some());
    let name = onnx::standard(op).unwrap_or_default();

    let mut broadcasts = false;
    let fates = match (op.kind, &settings) {
        _ if model.has_bodies(id) || op.function.is_some() => {
            all(&|_, _| Tied("has a body, in which opscope repairs no lengths"))
        }
        (Kind::Measure, _) => all(&|_, _| Ignored),
        (Kind::CastLike, _) => all(&|slot, axis| if slot == 0 { Kept(axis) } else { Ignored }),
        (
            Kind::FakeQuantize | Kind::Unary(_) | Kind::Binary(_) | Kind::Activation(_) | Kind::Select | Kind::Clip,
            _,
        ) => {
            broadcasts = true;
            all(&aligned)
        }
        (Kind::Identity | Kind::Copy | Kind::Cast | Kind::Dropout | Kind::DynamicQuantize, _) => first(&Kept),
        (Kind::Quantize | Kind::Dequantize, _) if shape(1).iter().all(|length| *length == Dim::ONE) => first(&Kept),
        (Kind::Quantize | Kind::Dequantize, _) => but(own(int("axis").unwrap_or(1)), WEIGHTS),
        (_, Some(Settings::Broadcast { .. })) => first(&|axis| aligned(0, axis)),
        (_, Some(Settings::Tile { repeats })) => {
            first(&|axis| if repeats.get(axis) == Some(&Dim::ONE) { Kept(axis) } else { Mixed })
        }
        (_, Some(Settings::Transpose { order })) => first(&|axis| match order {
            Some(order) => order.iter().position(|&from| own(from) == axis).map_or(UNKNOWN, Kept),
            None => Kept(rank.saturating_sub(1 + axis)),
        }),
        (_, Some(Settings::Concat { axis: along, .. })) => {
            all(&|_, axis| if axis == own(*along) { Mixed } else { Kept(axis) })
        }
        (_, Some(Settings::Split { axis, lengths, .. })) => {
            but(own(*axis), if lengths.iter().all(|length| length.fixed().is_some()) { PICKS } else { Mixed })
        }
        (_, Some(Settings::Slice { cuts })) => first(&|axis| match cuts.iter().find(|cut| own(cut.axis) == axis) {
            Some(cut) => sliced(cut, axis, &shape(0)[axis]),
            None => Kept(axis),
        }),
        (_, Some(Settings::Pad { amounts })) => first(&|axis| match amounts.iter().find(|it| own(it.0) == axis) {
            Some((_, a, b)) if a.fixed().zip(b.fixed()).is_some_and(|(a, b)| a != b) => PADS,
            Some((_, a, b)) if *a != Dim::ZERO || *b != Dim::ZERO => Mixed,
            _ => Kept(axis),
        }),
        (_, &Some(Settings::Gather { data: 0, indices: 1, axis: along, batch_axes: 0 })) => {
            let (along, added) = (own(along), shape(1).len());
            let index = node.input(1).map(|value| &after.facts[value]);
            let picked = match index.and_then(|index| index.number()?.as_int()) {
                Some(index) if !index.is_known() => PICKS,
                Some(index) if index.fixed().is_none() => Mixed,
                Some(index) if matches!(index.fixed(), Some(0 | -1)) && is_long(shape(0).get(along)) => Mixed,
                _ if index.is_some_and(|index| index.cause == crate::shapes::Cause::Data) => Mixed,
                _ => PICKS,
            };
            all(&|slot, axis| match axis {
                _ if slot == 1 => Kept(along + axis),
                _ if axis == along => picked,
                _ => Kept(if axis < along { axis } else { axis + added - 1 }),
            })
        }
        (_, Some(Settings::Along { axis: along })) if let Some(along) = along.fixed().map(own) => {
            let flattens = op.opset.is_some_and(|opset| opset < 13);
            first(&|axis| if axis == along || flattens && axis > along { Mixed } else { Kept(axis) })
        }
        (_, &Some(Settings::TopK { axis, .. })) => but(own(axis), Tied("takes a count that may be the old length")),
        (Kind::Reduce(reduction), Some(Settings::Reduce { axes, keeps_axes })) => {
            let is_reduced =
                |axis| axes.as_ref().is_none_or(|it| it.iter().any(|it| it.fixed().map(own) == Some(axis)));
            first(&|axis| match is_reduced(axis) {
                true if matches!(reduction, Reduction::Mean | Reduction::Max | Reduction::Min) => Pooled,
                true => Mixed,
                false => Kept((0..axis).filter(|&earlier| *keeps_axes || !is_reduced(earlier)).count()),
            })
        }
        (_, Some(Settings::MatMul(product))) => {
            broadcasts = true;
            let ranks = [product.left, product.right].map(|slot| shape(slot).len());
            let right = node.input(product.right).and_then(|value| after.facts[value].ty.shape());
            let right_shape = product.right_shape.clone().filter(|stated| Some(&stated[..]) != right);
            let product = &MatMul { right_shape, ..product.clone() };
            all(&|slot, axis| match slot {
                _ if Some(slot) == product.bias => aligned(slot, axis),
                _ => multiplied(product, ranks, rank, slot, axis),
            })
        }
        (_, Some(Settings::Einsum { equation, .. })) => {
            broadcasts = true;
            let ranks: Vec<_> = (0..node.inputs.len()).map(|slot| shape(slot).len()).collect();
            let numbers = algebra::einsum_axes(equation, &ranks).unwrap_or_default();
            all(&|slot, axis| match numbers.get(slot).and_then(|operand| operand.get(axis)) {
                Some(&number) if number < rank => Kept(number),
                number => number.map_or(UNKNOWN, |&number| Summed(number)),
            })
        }
        (_, Some(Settings::Convolution(it))) if it.layout == Layout::ChannelsFirst && name != "DeformConv" => {
            let is_dictated = it.transposed.as_ref().is_some_and(|how| !how.output_lengths.is_empty());
            first(&|axis| match axis {
                0 => Kept(0),
                _ if axis == 1 || is_dictated => WEIGHTS,
                _ => it.windows.get(axis - 2).map_or(UNKNOWN, slid),
            })
        }
        (Kind::Pool(_), _) if name.starts_with("Global") => first(&|axis| if axis < 2 { Kept(axis) } else { Mixed }),
        (_, Some(Settings::Pool { windows, layout: Layout::ChannelsFirst })) => {
            first(&|axis| match axis.checked_sub(2).and_then(|axis| windows.get(axis)) {
                Some(window) if window.kernel == shape(0)[axis] || windows.iter().all(|it| it.kernel == Dim::ONE) => {
                    Tied("has a window that may have been computed from the old length")
                }
                Some(window) => slid(window),
                None => Kept(axis),
            })
        }
        (Kind::Resize, _) => {
            let sizes = node.input(3).and_then(|value| after.facts[value].numbers()).unwrap_or_default();
            let is_fixed = |axis: usize| sizes.get(axis).and_then(|size| size.as_int()?.fixed()).is_some();
            let result = node.output(0).and_then(|value| before.facts[value].ty.shape()).unwrap_or_default();
            first(&|axis| match axis {
                0 if result.first() == shape(0).first() => Kept(0),
                _ if is_fixed(axis) || !sizes.is_empty() && sizes.len() != rank => {
                    Tied("resizes to a fixed size, which may have been computed from the old length")
                }
                _ => Mixed,
            })
        }
        (Kind::Normalization(Normalization::Batch), _) if !op.name.contains("Skip") => but(1, WEIGHTS),
        (Kind::Normalization(Normalization::Layer | Normalization::Rms), _) if !op.name.contains("Embed") => {
            let normalized = own(int("axis").unwrap_or(-1));
            all(&|slot, axis| if axis < normalized && shape(slot).len() == rank { Kept(axis) } else { WEIGHTS })
        }
        (Kind::Normalization(_), _) if !name.is_empty() && name != "MeanVarianceNormalization" => {
            let along = if name == "LpNormalization" { own(int("axis").unwrap_or(-1)) } else { 1 };
            first(&|axis| match axis {
                0 if along != 0 => Kept(0),
                1 if node.inputs.len() > 1 => WEIGHTS,
                _ => Mixed,
            })
        }
        (Kind::Recurrent, _) if int("layout").unwrap_or(0) == 0 => all(&|slot, axis| match (slot, axis) {
            (0 | 5 | 6, 1) | (4, 0) => Kept(1),
            (0, 0) if node.input(4).is_none() => Mixed,
            _ => WEIGHTS,
        }),
        _ if name == "CumSum" => {
            let along = node.input(1).and_then(|value| before.facts[value].number()?.as_int()?.fixed());
            along.map_or_else(|| first(&|_| UNKNOWN), |along| but(own(along), Mixed))
        }
        _ if name == "Trilu" => first(&|axis| if axis + 2 < rank { Kept(axis) } else { Mixed }),
        _ if matches!(name, "DepthToSpace" | "SpaceToDepth") => {
            first(&|axis| [Kept(0), WEIGHTS].get(axis).copied().unwrap_or(Mixed))
        }
        _ if name == "GatherElements" => {
            let along = own(int("axis").unwrap_or(0));
            all(&|slot, axis| if slot == 0 && axis == along { PICKS } else { Kept(axis) })
        }
        _ if name == "GatherND" => {
            let (shared, leading) = (int("batch_dims").unwrap_or(0) as usize, shape(1).len().saturating_sub(1));
            let depth = shape(1).last().and_then(Dim::fixed).unwrap_or(i64::MAX / 2) as usize;
            all(&|slot, axis| match slot {
                1 if axis < leading => Kept(axis),
                0 if axis < shared => Kept(axis),
                0 if axis >= shared + depth => Kept(axis - shared - depth + leading),
                _ => PICKS,
            })
        }
        _ if op.name == "GatherBlockQuantized" && int("gather_axis").unwrap_or(0) == 0 => {
            all(&|slot, axis| if slot == 1 { Kept(axis) } else { WEIGHTS })
        }
        _ if has_batch_first(op) => {
            let dtype = |slot| node.input(slot).and_then(|value| before.facts[value].ty.dtype());
            let is_total = |slot| op.input_port(slot).is_some_and(|port| port.name.starts_with("total"));
            let is_batched = |slot| match (op.kind, shape(slot).len()) {
                _ if slot == 0 => true,
                (Kind::Attention, count) if slot == 3 && name == "Attention" => count == 4,
                (Kind::Convolution | Kind::Experts, _) => !is_stored(slot),
                (_, count) => count >= 3 || matches!(dtype(slot), Some(DType::Int32 | DType::Int64)) && !is_total(slot),
            };
            all(&|slot, axis| if axis == 0 && is_batched(slot) { Kept(0) } else { UNKNOWN })
        }

        _ => all(&|_, _| UNKNOWN),
    };
    Axes { fates, broadcasts }
}

/// In all its operands but weights and tables.
fn has_batch_first(op: &Operator) -> bool {
    use Kind::{Attention, Convolution, Experts, Normalization, Pool, RotaryEmbedding};
    matches!(op.kind, Attention | Convolution | Experts | Normalization(_) | Pool(_) | RotaryEmbedding)
        && op.name != "MeanVarianceNormalization"
        || op.domain == "ai.onnx.ml" && op.name != "ArrayFeatureExtractor"
        || matches!(&*op.name, "GridSample" | "EmbedLayerNormalization")
}

fn is_long(length: Option<&Dim>) -> bool {
    length.and_then(Dim::fixed).is_none_or(|length| length > SHORT_AXIS)
}

/// Whether a cut took the whole axis at its old length.
pub fn takes_all(cut: &Cut, length: &Dim) -> bool {
    cut.start == Dim::ZERO && cut.step == Dim::ONE && length.at_most(&cut.end)
}

pub fn is_open(bound: &Dim) -> bool {
    bound.fixed().is_some_and(|bound| bound.unsigned_abs() >= 999_999_999)
}

fn sliced(cut: &Cut, axis: usize, length: &Dim) -> Fate {
    let is_at_an_end = |bound: &Dim| match bound.fixed() {
        Some(0) => true,
        Some(-1 | 1) => is_long(Some(length)),
        Some(_) => is_open(bound),
        None => bound.is_known(),
    };
    match takes_all(cut, length) {
        true => Kept(axis),
        false if is_at_an_end(&cut.start) && is_at_an_end(&cut.end) => Mixed,
        false => PICKS,
    }
}

fn slid(window: &Window) -> Fate {
    match window.padding {
        Padding::Explicit(before, after) if before != after && window.stride > 1 => PADS,

        _ => Mixed,
    }
}

fn multiplied(product: &MatMul, [left, right]: [usize; 2], rank: usize, slot: usize, axis: usize) -> Fate {
    let is_packed = product.right_shape.is_some();
    let right = if is_packed { 2 } else { right };
    let (own, is_transposed) = match slot {
        _ if slot == product.left && (!product.flattens_left || left == 2) => (left, product.transposes_left),
        _ if slot == product.right && !is_packed => (right, product.transposes_right),
        _ => return WEIGHTS,
    };
    let is_left = slot == product.left;
    let batch_rank = rank.saturating_sub(usize::from(left > 1) + usize::from(right > 1));
    if axis + 2 < own {
        return (axis + 2 + batch_rank).checked_sub(own).map_or(UNKNOWN, Kept);
    }
    let is_last = (axis + 1 == own) != is_transposed;
    match own == 1 || is_last == is_left {
        true if is_packed => WEIGHTS,
        true => Summed(rank),
        false if is_left => Kept(batch_rank),
        false => Kept(rank.saturating_sub(1)),
    }
}
