//! The weights that a model's layers read, with batch normalizations folded in where the other model has done so.

use std::{ops::Range, sync::Arc};

use opscope_ir::{DataError, Kind, NodeId, SecondaryMap, ValueId, Weight, WeightRole, limits};
use opscope_ops::settings::{Layout, Settings};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Side, normalization,
    steps::{Family, Step},
};
use crate::modules::is_learned;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Importance {
    /// The main weight of a product or an embedding.
    Kernel,
    /// Another weight of a layer, such as a bias.
    Member,
    /// Anything else, which a converter may well have computed with.
    Minor,
}

/// One use of a weight.
#[derive(Clone)]
pub struct Array {
    pub value: ValueId,
    pub reader: NodeId,
    pub importance: Importance,
    /// Without the axes of length 1.
    pub dims: Vec<u64>,
    /// All of the weight, or the part that is read, as of a joint matrix for queries, keys and values.
    pub elements: Range<u64>,
    pub channels: Option<Channels>,
    pub folded: Option<Folded>,
}

/// The output channel of the element at `position` is `position / stride % count`.
#[derive(Clone, Copy)]
pub struct Channels {
    pub stride: u64,
    pub count: u64,
}

#[derive(Clone)]
pub struct Folded {
    pub normalization: NodeId,
    /// For each channel, a kernel's factor. For a bias, its values.
    numbers: Arc<[f64]>,
}

/// Removes the steps of the normalizations that it folds.
pub fn of(side: &mut Side, folds: bool) -> Vec<Array> {
    let mut arrays = stored(side);
    if folds {
        let mut by_reader = FxHashMap::<NodeId, Vec<usize>>::default();
        arrays.iter().enumerate().for_each(|(index, array)| by_reader.entry(array.reader).or_default().push(index));
        let norms = side.steps.iter().filter(|step| step.is_batch_norm());
        let norms: FxHashMap<_, _> = norms.map(|step| (step.nodes[0], step)).collect();
        let (mut folded, mut absorbed) = (FxHashSet::default(), FxHashSet::default());
        let own = |step: &Step| -> Vec<_> {
            step.nodes.iter().filter_map(|it| by_reader.get(it)).flatten().copied().collect()
        };
        for product in side.steps.iter().filter(|step| step.has_kernel) {
            let Some(next) = normalization::next(side, product.last) else { continue };
            let bare = normalization::bare(side, next);
            let Some(norm) = norms.get(&next).copied().or(bare.as_ref()) else { continue };
            if let Some(rest) = fold(side, norm, &own(product), &own(norm), &mut arrays) {
                folded.insert(norm.node);
                absorbed.extend(rest);
            }
        }
        side.steps.retain(|step| !step.is_batch_norm() || !folded.contains(&step.node));
        let mut indices = 0..;
        arrays.retain(|_| indices.next().is_some_and(|index| !absorbed.contains(&index)));
    }
    arrays
}

fn stored(side: &Side) -> Vec<Array> {
    let model = side.model;
    let mut families = SecondaryMap::<NodeId, Option<Family>>::new();
    side.steps.iter().rev().for_each(|step| step.nodes.iter().for_each(|&node| families[node] = Some(step.family)));
    side.steps.iter().filter(|step| step.has_kernel).for_each(|step| families[step.node] = Some(step.family));
    let scales: FxHashSet<_> = model.quantizations().flat_map(|(_, by)| by.tensors()).map(Arc::as_ptr).collect();
    let (mut arrays, mut pieces) = (Vec::new(), FxHashMap::<ValueId, u64>::default());
    for &reader in &side.order {
        let kind = model.op(reader).kind;
        let is_spelled = families[reader] == Some(Family::Normalization) && matches!(kind, Kind::Binary(_));
        let operands = model[reader].present_inputs().flat_map(|operand| match side.roles.stored(operand) {
            Some(_) if is_spelled => normalization::ingredients(side, operand),
            _ => vec![operand],
        });
        for operand in operands {
            let Some((value, weight)) = side.roles.stored(operand).and_then(|it| Some((it, model.weight(it)?))) else {
                continue;
            };
            let is_real = weight.quantization.is_some() || weight.dtype().is_float();
            let is_scale =
                scales.contains(&(weight.tensor as _)) || model.weight_roles[value] == Some(WeightRole::Quantization);
            let is_in_layer = kind.multiplies() || families[reader].is_some_and(|it| it != Family::Activation);
            let is_learned = is_learned(model, value)
                || is_in_layer && weight.elements() > 1
                || (kind.multiplies() || matches!(kind, Kind::Normalization(_))) && !weight.tensor.dims.is_empty();
            if !is_real || is_scale || !is_learned || weight.elements() == 0 {
                continue;
            }
            let read = side.shapes.ty(operand).shape().and_then(|it| it.iter().product::<opscope_ir::Dim>().fixed());
            let read = read.map(|count| count as u64).filter(|&count| count > 0 && weight.quantization.is_none());
            let (whole, mut dims) = (weight.elements(), weight.dims());
            let mut elements = 0..whole;
            if let Some(count) = read.filter(|&count| kind.multiplies() && count < whole && whole % count == 0)
                && dims[0] % (whole / count) == 0
            {
                let piece = pieces.entry(value).or_default();
                let start = std::mem::replace(piece, (*piece + count) % whole);
                (elements, dims[0]) = (start..start + count, dims[0] / (whole / count));
            }
            let is_derived = read.is_some_and(|count| count != elements.end - elements.start);
            let channels = channels(side, reader, operand, value, &dims);
            dims.retain(|&length| length != 1);
            let is_table = families[reader] == Some(Family::Embedding);
            let is_main = channels.is_some()
                || is_table
                || kind.multiplies() && dims.len() > 1 && !is_bias(side, reader, operand);
            let importance = match kind {
                _ if is_derived || !is_in_layer => Importance::Minor,
                // Each format orders the gates in its own way, and a mask is no weight.
                Kind::Recurrent => Importance::Minor,
                Kind::Attention if side.flow.producers(reader).len() > 2 && !projects(side, reader) => {
                    Importance::Minor
                }
                _ if is_main => Importance::Kernel,
                _ => Importance::Member,
            };
            arrays.push(Array { value, reader, importance, dims, elements, channels, folded: None });
        }
    }
    arrays
}

fn projects(side: &Side, node: NodeId) -> bool {
    matches!(side.shapes.fused(side.model, node), Some(opscope_ops::settings::Fused::Attention(it)) if it.projects)
}

fn is_bias(side: &Side, reader: NodeId, operand: ValueId) -> bool {
    side.port(reader, operand).contains("bias")
        || side.roles.stored(operand).is_some_and(|it| side.model[it].name.ends_with("bias"))
}

/// Where a product's main weight has its output channels, if that can be told.
fn channels(side: &Side, reader: NodeId, operand: ValueId, stored: ValueId, dims: &[u64]) -> Option<Channels> {
    let model = side.model;
    let along = |axis: usize| Some(Channels { stride: dims.get(axis + 1..)?.iter().product(), count: dims[axis] });
    match side.shapes.settings(model, reader)? {
        Settings::MatMul(product) if dims.len() == 2 && model[reader].input(product.right) == Some(operand) => {
            let (mut value, mut is_transposed) = (operand, product.transposes_right);
            for _ in 0..limits::NESTING {
                let Some(node) = model[value].producer().filter(|_| value != stored) else { break };
                match model.op(node).kind {
                    Kind::Reshape => return None,
                    kind => is_transposed ^= kind == Kind::Transpose,
                }
                value = model[node].input(0)?;
            }
            // A packed matrix has the axes of the product's right side only once it is decoded.
            let is_packed = product.right_shape.is_some_and(|it| side.shapes.ty(operand).shape() != Some(&it[..]));
            along(usize::from(!is_transposed)).filter(|_| value == stored && !is_packed)
        }
        Settings::Convolution(it) => {
            let filter: Vec<_> = it.filter.iter().map(|length| Some(length.fixed()? as u64)).collect::<Option<_>>()?;
            let (kernel, is_transposed) = (filter.get(2..)?, it.transposed.is_some());
            (dims.len() == filter.len() && (!is_transposed || it.groups == 1)).then_some(())?;
            let (outputs, last) = (filter[usize::from(is_transposed)], kernel.len() + 1);
            if dims == filter && it.layout != Layout::ChannelsLast {
                return along(is_transposed.into());
            }
            let kernel_first = match (dims.starts_with(kernel), is_transposed) {
                (true, true) => along(last - 1),
                // A depthwise kernel may have its outputs in the last two axes.
                (true, false) if [dims[last], dims[last] * dims[last - 1]].contains(&outputs) => {
                    Some(Channels { stride: 1, count: outputs })
                }
                _ => None,
            };
            let kernel_inside =
                along(if dims[0] == 1 && it.groups > 1 { last } else { 0 }).filter(|_| dims[1..last] == *kernel);
            let [a, b] = [kernel_first, kernel_inside].map(|it| it.filter(|it| it.count == outputs));
            a.xor(b).or(a.filter(|a| b.is_some_and(|b| a.stride == b.stride)))
        }
        _ => None,
    }
}

/// Changes a product's kernel and bias. Returns the arrays that are then needed no more.
fn fold(side: &Side, norm: &Step, of_product: &[usize], of_norm: &[usize], arrays: &mut [Array]) -> Option<Vec<usize>> {
    let kernel = *of_product.iter().find(|&&index| arrays[index].is_kernel())?;
    let count = arrays[kernel].channels?.count as usize;
    let [factors, shifts] = normalization::affine(side, norm, count)?;
    let own_bias = of_product.iter().copied().find(|&index| index != kernel);
    let bias = own_bias.map_or_else(|| Some(vec![0.0; count]), |index| arrays[index].read(side).ok())?;
    (bias.len() == count).then_some(())?;
    let biases = (0..count).map(|at| bias[at] * factors[at] + shifts[at]).collect();

    let is_shift =
        |&index: &usize| ["bias", "beta"].iter().any(|it| side.model[arrays[index].value].name.ends_with(it));
    let holder = own_bias.or(of_norm.iter().copied().find(is_shift)).or(of_norm.first().copied())?;
    arrays[kernel].folded = Some(Folded { normalization: norm.node, numbers: factors.into() });
    arrays[holder].folded = Some(Folded { normalization: norm.node, numbers: biases });
    (arrays[holder].reader, arrays[holder].importance) = (arrays[kernel].reader, Importance::Member);
    Some(of_norm.iter().copied().filter(|&index| index != holder).collect())
}

impl Array {
    pub fn is_kernel(&self) -> bool {
        self.importance == Importance::Kernel
    }

    pub fn count(&self) -> u64 {
        self.elements.end - self.elements.start
    }

    /// Equal for two uses that have the same values.
    pub fn identity(&self) -> (ValueId, u64, Option<NodeId>) {
        (self.value, self.elements.start, self.folded.as_ref().map(|folded| folded.normalization))
    }

    pub fn weight<'a>(&self, side: &Side<'a>) -> Weight<'a> {
        side.model.weight(self.value).expect("only values with a tensor become arrays")
    }

    pub fn type_text(&self, side: &Side) -> String {
        self.weight(side).tensor.type_text()
    }

    pub fn read(&self, side: &Side) -> Result<Vec<f64>, DataError> {
        if self.count() > limits::REARRANGED_ELEMENTS {
            return Err(DataError::Missing("it is larger than opscope's limit for a matrix that is rearranged".into()));
        } else if let Some(folded) = self.folded.as_ref().filter(|_| !self.is_kernel()) {
            return Ok(folded.numbers.to_vec());
        }
        let mut numbers = self.weight(side).decoder()?.read_logical(self.elements.clone())?;
        if let Some((folded, channels)) = self.folded.as_ref().zip(self.channels) {
            for (run, factor) in numbers.chunks_mut(channels.stride as usize).zip(folded.numbers.iter().cycle()) {
                run.iter_mut().for_each(|number| *number *= factor);
            }
        }
        Ok(numbers)
    }

    /// Converters add and drop biases of zeros and scales of ones.
    pub fn is_neutral(&self, side: &Side) -> bool {
        let is_all = |numbers: &[f64], same: f64| numbers.iter().all(|&number| number == same);
        !self.is_kernel() && self.read(side).is_ok_and(|numbers| is_all(&numbers, 0.0) || is_all(&numbers, 1.0))
    }
}
