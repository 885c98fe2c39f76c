//! What a weight's codes mean, from the operators that decompress them:
//! `Convert`, perhaps `Gather` from a table or `Subtract`, `Multiply`, and perhaps `Reshape`; or `FakeQuantize`.

use std::sync::Arc;

use opscope_ir::{
    Affine, Binary, Granularity, Kind, Model, Node, Packing, Palette, Quantization, Tensor, Uses, ValueId, WeightRole,
};

use super::constants::unscaled;

/// No converter puts more operators between a constant and its reader.
const STEPS: usize = 4;

/// The ranges of `FakeQuantize` are read up to this many numbers.
const LONGEST_RANGE: u64 = 1 << 16;

/// Gives codes their quantization, and the constants that only serve it the role of no parameter.
pub fn fold(model: &mut Model, uses: &Uses) {
    for value in model.values.keys() {
        let is_narrow = |tensor: &&Arc<Tensor>| (1..=8).contains(&tensor.dtype.bits());
        if model[value].weight().filter(is_narrow).is_none() || model.weight_roles[value].is_some() {
            continue;
        }
        let mut chain = Chain { model, uses, value, helpers: Vec::new() };
        if let Some(quantization) = chain.follow() {
            chain.helpers.into_iter().for_each(|helper| model.weight_roles[helper] = Some(WeightRole::Unregistered));
            model.set_quantization(value, quantization);
        }
    }
}

/// The way from a weight's codes to its real values.
struct Chain<'a> {
    model: &'a Model,
    uses: &'a Uses,
    /// How far it has come.
    value: ValueId,
    helpers: Vec<ValueId>,
}

impl<'a> Chain<'a> {
    fn follow(&mut self) -> Option<Quantization> {
        let (model, codes) = (self.model, self.model.weight(self.value)?);
        let dims = codes.dims();
        let own = codes.quantization.cloned().unwrap_or_else(|| unscaled().into());
        let mut affine = own.as_affine().cloned().unwrap_or_else(unscaled);
        if self.step(Kind::Convolution, 1).is_some() {
            // A binary convolution takes the bits for -1 and 1.
            let number = |number| Arc::new(Tensor::from_f32s(Vec::new(), &[number]));
            let signs = Affine::new(number(2.0), Some(number(0.5)), Granularity::Tensor);
            return own.packing.is_some().then(|| Quantization { packing: own.packing, ..signs.into() });
        }
        self.step(Kind::Cast, 0);
        if let Some(node) = self.step(Kind::FakeQuantize, 0) {
            return Some(self.levels(node, &dims).map_or_else(|| Quantization::unknown(UNEVEN), Into::into));
        }
        if let Some(node) = self.step(Kind::Gather, 1) {
            let table = self.operand(node, 0).filter(|table| table.dims.len() == 1 && table.dtype.is_float())?;
            let dims = dims.iter().map(|_| 1).chain([table.elements(), 1]).collect();
            affine.palette = Some(Palette { table: Tensor { dims, ..(*table).clone() }.into(), vector_axis: None });
        }
        if let Some(node) = self.step(Kind::Binary(Binary::Subtract), 0) {
            affine.zero_points = Some(self.operand(node, 1)?);
        }
        let product = self.step(Kind::Binary(Binary::Multiply), 0)?;
        affine.scales = self.operand(product, 1).filter(|scales| scales.dtype.is_float())?;
        let lists = || [&affine.scales].into_iter().chain(&affine.zero_points);
        let largest = lists().max_by_key(|list| list.elements())?;
        affine.granularity = granularity(&dims, &largest.dims)?;
        if own.as_affine().is_none() {
            return Some(own);
        } else if !lists().all(|list| list.elements() == 1 || list.dims == largest.dims) {
            return Some(Quantization { packing: own.packing, ..Quantization::unknown(UNEVEN) });
        }
        // Groups have an axis of their own only until they are scaled.
        let merged = self.step(Kind::Reshape, 0).and_then(|node| model[node.output(0)?].ty.shape());
        let mut packing = own.packing;
        if let (&[rows, groups, size], Some([_, columns]), None) = (&dims[..], merged, &packing)
            && largest.dims == [rows, groups, 1]
            && let Some(columns) =
                columns.fixed().map(|it| it as u64).filter(|&it| Some(it) == groups.checked_mul(size))
        {
            affine.granularity = Granularity::Blocks(vec![1, size]);
            packing = Some(Packing::new(codes.dtype(), vec![rows, columns]));
            if let Some(palette) = &mut affine.palette {
                Arc::make_mut(&mut palette.table).dims.remove(0);
            }
        }
        Some(Quantization { packing, ..affine.into() })
    }

    /// Goes on to the result of the value's only reader, if that is of this kind and has it in this place.
    fn step(&mut self, kind: Kind, slot: usize) -> Option<&'a Node> {
        let [only] = self.uses.of(self.value) else { return None };
        let node = &self.model[only.node];
        self.value = node.output(0).filter(|_| self.model[node.op].kind == kind && only.slot as usize == slot)?;
        Some(node)
    }

    /// The constant that an input is, but for its type.
    fn operand(&mut self, node: &Node, slot: usize) -> Option<Arc<Tensor>> {
        let model = self.model;
        let source =
            |&value: &ValueId| model[model[value].producer().filter(|&it| model.op(it).kind == Kind::Cast)?].input(0);
        let stored = std::iter::successors(node.input(slot), source).take(STEPS).last()?;
        self.helpers.push(stored);
        model[stored].weight().cloned()
    }

    /// Earlier tools stored codes, and had `FakeQuantize` spread them over their range.
    fn levels(&mut self, node: &Node, dims: &[u64]) -> Option<Affine> {
        let ranges = [1, 2, 3, 4].map(|slot| self.operand(node, slot).filter(|it| it.elements() <= LONGEST_RANGE));
        let [Some(first), Some(last), Some(low), Some(high)] = ranges else { return None };
        let steps = node.attribute("levels")?.as_float()? - 1.0;
        let [firsts, lasts, lows, highs] = [&first, &last, &low, &high].map(|it| it.to_f64s().unwrap_or_default());
        let &first = firsts.first().filter(|&&first| firsts.iter().all(|&it| it == first))?;
        if lasts.iter().any(|&last| last != first + steps) || low.dims != high.dims || lows.len() != highs.len() {
            return None;
        }
        let list = |numbers: Vec<f64>| {
            let numbers: Vec<_> = numbers.into_iter().map(|number| number as f32).collect();
            Arc::new(Tensor::from_f32s(vec![numbers.len() as u64], &numbers))
        };
        let scales = list(lows.iter().zip(&highs).map(|(low, high)| (high - low) / steps).collect());
        let affine = Affine::new(scales, Some(list(vec![first])), granularity(dims, &low.dims)?);
        Some(Affine { offsets: Some(low), ..affine })
    }
}

const UNEVEN: &str = "its ranges or scales are missing, or of a form that opscope does not decode";

/// Which codes share a number of a tensor that is broadcast over them.
fn granularity(dims: &[u64], scales: &[u64]) -> Option<Granularity> {
    let lengths: Vec<_> = std::iter::repeat_n(&1, dims.len().checked_sub(scales.len())?).chain(scales).collect();
    let varying: Vec<_> = (0..dims.len()).filter(|&axis| *lengths[axis] != 1).collect();
    varying.iter().all(|&axis| *lengths[axis] == dims[axis]).then(|| match varying[..] {
        [] => Granularity::Tensor,
        [axis] => Granularity::Axis(axis),
        _ => Granularity::Blocks(
            (0..dims.len()).map(|axis| if varying.contains(&axis) { 1 } else { dims[axis] }).collect(),
        ),
    })
}
