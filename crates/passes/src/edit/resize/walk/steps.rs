//! Where the factors of a node's inputs go in its results.

use super::Walk;
use crate::edit::resize::{
    Factor, Obstacle, Step,
    axes::{self, Fate},
    regroup,
    repairs::Repair,
};
use crate::shapes::algebra::Listed;
use opscope_ir::{Dim, Kind, NodeId, ValueId};
use opscope_ops::onnx;
use std::collections::BTreeMap;

impl Walk<'_> {
    /// Takes the factors through a reshape, whose target is repaired if it does not give their lengths.
    pub(super) fn regroup(&mut self, position: usize, node: NodeId) -> Step<Vec<Factor>> {
        let model = self.model;
        let Some((input, output)) = model[node].input(0).zip(model[node].output(0)) else { return Ok(Vec::new()) };
        let factors = self.factors[input].clone();
        let Some(first) = factors.first() else { return Ok(Vec::new()) };
        let (from, to) = (self.old_shape(input, first)?, self.old_shape(output, first)?);
        let mut ways = regroup::ways(&factors, &from, &to);
        let as_it_is = self.infer(node).ok().and_then(|()| self.after.facts[output].ty.shape().map(<[_]>::to_vec));
        let gives = |way: &Vec<Factor>| as_it_is.as_ref() == Some(&regroup::new_shape(&to, way));
        let target = model[node].input(1).filter(|_| onnx::standard(model.op(node)) == Some("Reshape"));
        let entries = target.and_then(|target| self.after.facts[target].numbers()).unwrap_or_default();
        let is_computed = |factor: &Factor| {
            let symbol = &self.variables[factor.variable].symbol;
            entries.iter().filter_map(|entry| entry.as_int()).any(|entry| entry.mentions(&mut |name| name == symbol))
        };
        if target.is_none() || factors.iter().all(is_computed) {
            if let Some(way) = ways.iter().find(|way| gives(way)) {
                return Ok(way.clone());
            } else if target.is_none() {
                return Err(Obstacle::new(first, "removes that axis"));
            } else if ways.is_empty() && as_it_is.is_some() {
                return factors.iter().try_for_each(|factor| self.mix(factor)).map(|()| Vec::new());
            }
        }
        let is_lost = |factor: &&Factor| match regroup::places(factor, &from, &to).len() {
            0 => true,
            count => count > 1 && !self.variables[factor.variable].is_batch,
        };
        if let Some(factor) = factors.iter().find(is_lost).or(ways.is_empty().then_some(first)) {
            let (from, to) = (Listed(&from), Listed(&to));
            return Err(Obstacle::new(
                factor,
                format!("turns {from} into {to}, which does not tell which length follows"),
            ));
        }
        let chosen = self.guesses.get(&position).map_or(0, |trial| trial.chosen);
        let (count, way) = (ways.len(), ways.swap_remove(chosen.min(ways.len() - 1)));
        if factors.iter().any(|factor| factor.old == Dim::ONE) && (count > 1 || !gives(&way)) {
            self.guesses.entry(position).or_default().count = count;
            self.suspects.insert(position);
        }
        if !gives(&way) {
            self.repairs[node].push((1, Repair::Target(regroup::new_shape(&to, &way))));
        }
        Ok(way)
    }

    /// Takes the factors through any other operator, and makes its other operands agree with them.
    pub(super) fn carry(&mut self, node: NodeId) -> Step<Vec<Factor>> {
        let model = self.model;
        let mut axes = axes::of(&self.before, &mut self.after, node);
        if let Some((data, indices)) = model[node].input(0).zip(model[node].input(1))
            && self.counts_samples[indices]
            && !self.along(data, 0).is_empty()
        {
            axes.index_by_sample(onnx::standard(model.op(node)).unwrap_or_default());
        }
        let mut joints = BTreeMap::<usize, Vec<(usize, ValueId, usize)>>::new();
        let mut in_place = Vec::new();
        for (slot, fates) in axes.fates.iter().enumerate() {
            let Some(value) = model[node].input(slot) else { continue };
            for (axis, &fate) in fates.iter().enumerate() {
                if let Fate::Kept(joint) | Fate::Summed(joint) = fate {
                    joints.entry(joint).or_default().push((slot, value, axis));
                }
                for factor in self.along(value, axis) {
                    let is_part = self.before.facts[value].ty.shape().is_some_and(|it| it[axis] != factor.old);
                    match fate {
                        Fate::Tied(reason) => return Err(Obstacle::new(&factor, reason)),
                        Fate::Mixed if is_part && slot == 0 && model.op(node).kind == Kind::Gather => {
                            return Err(Obstacle::new(
                                &factor,
                                "picks from an axis that holds it together with another",
                            ));
                        }
                        Fate::Mixed
                            if matches!(
                                model.op(node).kind,
                                Kind::Softmax | Kind::LogSoftmax | Kind::Normalization(_)
                            ) =>
                        {
                            self.mix(&factor)?;
                            in_place.push(factor);
                        }
                        Fate::Pooled if self.suspects.is_empty() => {}
                        Fate::Mixed | Fate::Pooled | Fate::Summed(_) => self.mix(&factor)?,
                        Fate::Kept(_) | Fate::Ignored => {}
                    }
                }
            }
        }
        let mut placed = in_place;
        for (joint, operands) in joints {
            let factors = self.agree(node, &operands, axes.broadcasts)?;
            if axes.fates[operands[0].0][operands[0].2] == Fate::Kept(joint) {
                placed.extend(factors.into_iter().map(|factor| Factor { axis: joint, ..factor }));
            }
        }
        for (index, factor) in placed.iter().enumerate() {
            if placed[..index].iter().any(|earlier| earlier.variable == factor.variable) {
                self.mix(factor)?;
            }
        }
        self.unbake(node, &placed)?;
        Ok(placed)
    }

    /// The factors of an axis that several operands share.
    pub(super) fn agree(
        &mut self,
        node: NodeId,
        operands: &[(usize, ValueId, usize)],
        broadcasts: bool,
    ) -> Step<Vec<Factor>> {
        let mut each = operands.iter().map(|&(_, value, axis)| (value, self.along(value, axis)));
        let Some((leader, factors)) = each.find(|(_, factors)| !factors.is_empty()) else { return Ok(Vec::new()) };
        let first = &factors[0];
        let whole = self.old_shape(leader, first)?[first.axis].clone();
        let is_batch: Vec<_> = self.variables.iter().map(|variable| variable.is_batch).collect();
        let of_batches = |factors: &[Factor]| -> Vec<_> {
            let batches = factors.iter().filter(|factor| is_batch[factor.variable]);
            batches.map(|factor| (factor.variable, factor.outer.clone())).collect()
        };
        let mut repairs = Vec::new();
        for &(slot, value, axis) in operands {
            let (own, length) = (self.along(value, axis), self.old_shape(value, first)?[axis].clone());
            let factor = Factor { axis, ..first.clone() };
            let name = &self.model[value].name;
            let fixed = || Obstacle::new(first, format!("also reads '{name}', which fits only the old length"));
            if !own.is_empty() {
                if of_batches(&own) != of_batches(&factors) {
                    own.iter().chain(&factors).try_for_each(|factor| self.mix(factor))?;
                }
            } else if length == Dim::ONE && (broadcasts || whole != Dim::ONE) {
                continue;
            } else if of_batches(&factors).len() == 1 && factors.len() == 1 && length == whole {
                let is_repaired = self.repairs[node].iter().chain(&repairs).any(|repair| repair.0 == slot);
                if is_repaired || !self.is_uniform(value, &factor) {
                    return Err(fixed());
                }
                let mut shape = self.after.facts[value].ty.shape().ok_or_else(fixed)?.to_vec();
                shape[axis] = whole.floor_div(&factor.old) * &factor.new;
                if broadcasts && whole == factor.old {
                    shape[axis] = Dim::ONE;
                }
                repairs.push((slot, Repair::Spread { factor, shape }));
            } else {
                return Err(fixed());
            }
        }
        self.repairs[node].extend(repairs);
        Ok(factors)
    }
}
