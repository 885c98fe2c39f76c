//! Old lengths in the settings of operators that otherwise leave an axis alone.

use opscope_ir::{Binary, Dim, Kind, NodeId, Reduction};
use opscope_ops::settings::Settings;

use super::{Factor, Obstacle, Step, axes, regroup, repairs::Repair, walk::Walk};
use crate::shapes::algebra;

impl Walk<'_> {
    /// Repairs the lists of lengths in which an operator has the old one, and refuses a count that became a number.
    pub fn unbake(&mut self, node: NodeId, placed: &[Factor]) -> Step {
        let model = self.model;
        let Some((first, output)) = placed.first().zip(model[node].output(0)) else { return self.vet_count(node) };
        let old = self.old_shape(output, first)?;
        let on = |axis: usize| placed.iter().find(|factor| factor.axis == axis);
        let list = |walk: &Self, slot| -> Option<Vec<Dim>> {
            walk.after.facts[model[node].input(slot)?].numbers()?.iter().map(|it| it.as_int().cloned()).collect()
        };
        let settings = self.after.settings(node);
        let (slot, changes): (usize, Vec<(usize, Dim)>) = match (model.op(node).kind, &settings) {
            (_, Some(Settings::Broadcast { shape, .. })) => {
                let is_baked = |entry: usize| {
                    let axis = entry + old.len() - shape.len();
                    on(axis).is_some() && shape[entry] == old[axis] && shape[entry] != Dim::ONE
                };
                (1, (0..shape.len()).filter(|&entry| is_baked(entry)).map(|entry| (entry, Dim::ONE)).collect())
            }
            (_, Some(Settings::Slice { cuts })) => {
                let mut changes = Vec::new();
                for (entry, cut) in cuts.iter().enumerate() {
                    let axis = algebra::axis(cut.axis, old.len()).unwrap_or(0);
                    let is_baked = cut.end.fixed().is_some() && !axes::is_open(&cut.end);
                    if let Some(factor) = on(axis).filter(|_| is_baked) {
                        if !self.variables[factor.variable].is_batch || list(self, 2).is_none() {
                            return Err(Obstacle::new(factor, "ends at a fixed position, which may be the old length"));
                        }
                        changes.push((entry, i64::MAX.into()));
                    }
                }
                (2, changes)
            }
            (Kind::Resize, _) if list(self, 3).is_some_and(|it| it.len() == old.len() && it[0] == old[0]) => {
                (3, on(0).map(|_| (0, regroup::new_shape(&old, placed).swap_remove(0))).into_iter().collect())
            }
            _ => return self.vet_count(node),
        };
        if let Some(mut lengths) = list(self, slot).filter(|_| !changes.is_empty()) {
            changes.into_iter().for_each(|(entry, length)| lengths[entry] = length);
            self.repairs[node].push((slot, Repair::Lengths(lengths)));
        }
        Ok(())
    }

    /// Refuses a sum or a mean over a changing axis that is then scaled by a number made of the old count.
    fn vet_count(&self, node: NodeId) -> Step {
        let model = self.model;
        let (Kind::Reduce(Reduction::Sum | Reduction::Mean), Some(input), Some(output)) =
            (model.op(node).kind, model[node].input(0), model[node].output(0))
        else {
            return Ok(());
        };
        let (Some(from), Some(to)) = (self.before.facts[input].ty.shape(), self.before.facts[output].ty.shape()) else {
            return Ok(());
        };
        let Some(count) = from.iter().product::<Dim>().floor_div(to.iter().product::<Dim>()).fixed() else {
            return Ok(());
        };
        let is_reduced =
            |factor: &&Factor| count > 1 && factor.old.fixed().is_some_and(|old| old > 1 && count % old == 0);
        let Some(factor) = self.factors[input].iter().find(is_reduced) else { return Ok(()) };
        let count = count as f64;
        let is_count = |number: f64| {
            let kin = [count, count - 1.0, count / (count - 1.0)].into_iter().filter(|&it| it != 1.0);
            kin.flat_map(|it| [it, 1.0 / it]).any(|it| (number / it - 1.0).abs() < 1e-3 / count.sqrt())
        };
        let scales =
            |&reader: &NodeId| matches!(model.op(reader).kind, Kind::Binary(Binary::Multiply | Binary::Divide));
        let readers = self.uses.of(output).iter().map(|usage| usage.node).filter(scales);
        let mut numbers =
            readers.flat_map(|reader| model[reader].present_inputs()).filter(|&it| model.stored_tensor(it).is_some());
        match numbers.any(|value| self.before.facts[value].number().and_then(|it| it.as_float()).is_some_and(is_count))
        {
            true => Err(Obstacle::new(factor, "is then scaled by a number that was computed from the old length")),
            false => Ok(()),
        }
    }
}
