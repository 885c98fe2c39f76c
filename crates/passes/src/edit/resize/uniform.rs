//! Proving that a value which no input affects is the same for each sample.

use opscope_ir::{Dim, Kind, Tensor, ValueId};
use rustc_hash::FxHashSet;

use super::{
    Factor,
    axes::{self, Fate},
    regroup,
    walk::Walk,
};

impl Walk<'_> {
    /// Whether a value repeats itself along the part of an axis that `factor` describes.
    pub fn is_uniform(&mut self, value: ValueId, factor: &Factor) -> bool {
        let (mut pending, mut seen) = (vec![(value, factor.clone())], FxHashSet::default());
        while let Some((value, factor)) = pending.pop().filter(|_| factor.old != Dim::ONE) {
            if seen.insert((value, factor.axis, factor.outer.clone())) {
                let Some(sources) = self.sources(value, &factor) else { return false };
                pending.extend(sources);
            }
        }
        true
    }

    /// What must be uniform for a value to be so.
    fn sources(&mut self, value: ValueId, factor: &Factor) -> Option<Vec<(ValueId, Factor)>> {
        let model = self.model;
        if let Some(tensor) = model.stored_tensor(value) {
            return repeats(tensor, factor)?.then(Vec::new);
        }
        let node = model[value].producer()?;
        let fates = axes::of(&self.before, &mut self.after, node).fates;
        let shape = |value: ValueId| self.before.facts[value].ty.shape();
        match model.op(node).kind {
            Kind::Fill => Some(Vec::new()),
            Kind::Recurrent => None,
            Kind::Reshape => {
                let input = model[node].input(0)?;
                Some(vec![(input, regroup::places(factor, shape(value)?, shape(input)?).pop()?)])
            }
            Kind::Tile if fates.first()?.get(factor.axis) == Some(&Fate::Mixed) => {
                let inner = shape(value)?[factor.axis].exact_div(&(&factor.outer * &factor.old))?;
                inner.exact_div(&shape(model[node].input(0)?)?[factor.axis]).map(|_| Vec::new())
            }
            kind => {
                let (mut sources, mut is_explained) = (Vec::new(), kind == Kind::Broadcast);
                for (input, fates) in model[node].inputs.iter().zip(&fates) {
                    for axis in (0..fates.len()).filter(|&axis| fates[axis] == Fate::Kept(factor.axis)) {
                        is_explained = true;
                        match &shape((*input)?)?[axis] {
                            length if *length == Dim::ONE => {}
                            length if *length != shape(value)?[factor.axis] => return None,
                            _ => sources.push(((*input)?, Factor { axis, ..factor.clone() })),
                        }
                    }
                }
                is_explained.then_some(sources)
            }
        }
    }
}

fn repeats(tensor: &Tensor, factor: &Factor) -> Option<bool> {
    let bytes = tensor.dense_bytes().ok().filter(|_| tensor.dtype.bits() >= 8)?;
    let runs = tensor.dims.get(..factor.axis)?.iter().product::<u64>() as usize * factor.outer.fixed()? as usize;
    let run = bytes.len().checked_div(runs)?;
    let sample = run.checked_div(factor.old.fixed()? as usize).filter(|&sample| sample > 0)?;
    Some(bytes.chunks(run).all(|run| run.chunks(sample).all(|other| other == &run[..sample])))
}
