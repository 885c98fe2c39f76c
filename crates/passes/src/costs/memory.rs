//! The sizes of activations, and how many are alive at once.

use std::ops::RangeInclusive;

use opscope_ir::{DType, Dim, GraphId, Model, NodeId, Type, ValueId};
use rustc_hash::FxHashMap;

use super::{Costs, Total, total::tally};
use crate::shapes::Shapes;

/// The most activation memory in use at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peak {
    /// While dimensions are unset, this is the memory at the place where their nominal sizes peak.
    pub bytes: Total,
    /// The operator that is running then.
    pub node: Option<NodeId>,
}

/// The size of a value. Those of strings and containers are unknown.
pub(super) fn bytes(ty: &Type) -> Dim {
    match (ty, ty.dtype().filter(|&dtype| dtype != DType::String).zip(ty.shape())) {
        (Type::Scalar(_), _) => Dim::ZERO,
        (_, Some((dtype, shape))) => (shape.iter().product::<Dim>() * i64::from(dtype.bits())).ceil_div(8),
        _ => Dim::UNKNOWN,
    }
}

impl Costs {
    /// The steps at which each activation of a graph is alive, if its operators run in file order: from its producer
    /// to its last reader, or to the end if it is an output.
    pub fn lifetimes(&self, model: &Model, graph: GraphId) -> Vec<(ValueId, RangeInclusive<usize>)> {
        let (graph, mut last_step) = (&model[graph], FxHashMap::default());
        for (step, &node) in graph.nodes.iter().enumerate() {
            let captures = if model[node].bodies().next().is_some() { model.captures(node) } else { Vec::new() };
            let touched = model[node].present_inputs().chain(model[node].present_outputs()).chain(captures);
            last_step.extend(touched.map(|value| (value, step)));
        }
        last_step.extend(graph.outputs.iter().map(|&output| (output, graph.nodes.len())));
        let steps = graph.nodes.iter().enumerate();
        let made = steps.flat_map(|(step, &node)| self.activations(model, node).map(move |value| (step, value)));
        let births = graph.inputs.iter().map(|&input| (0, input)).chain(made);
        births.map(|(step, value)| (value, step..=last_step.get(&value).copied().unwrap_or(0))).collect()
    }

    /// Over the [`lifetimes`](Self::lifetimes) of the main graph. Nothing is computed in place, and values inside
    /// bodies are not counted.
    pub fn peak(&self, model: &Model, shapes: &Shapes) -> Peak {
        let (graph, lifetimes) = (model.main(), self.lifetimes(model, GraphId::MAIN));
        let mut changes = vec![0.0; graph.nodes.len() + 2];
        for (value, steps) in &lifetimes {
            let size = self.estimate_bytes(shapes, *value);
            changes[*steps.start()] += size;
            changes[*steps.end() + 1] -= size;
        }
        let (mut alive, mut most, mut peak) = (0.0, 0.0, 0);
        for (step, change) in changes.into_iter().enumerate().take(graph.nodes.len()) {
            alive += change;
            if alive > most {
                (most, peak) = (alive, step);
            }
        }
        let living = lifetimes.iter().filter(|(_, steps)| steps.contains(&peak));
        let mut bytes = self.total_bytes(shapes, living.map(|it| it.0));
        // A value whose size is no formula over the inputs could make the true peak lie elsewhere.
        bytes.left_out = self.total_bytes(shapes, lifetimes.iter().map(|it| it.0)).left_out.max(bytes.left_out);
        Peak { bytes, node: graph.nodes.get(peak).copied() }
    }

    pub(super) fn estimate_bytes(&self, shapes: &Shapes, value: ValueId) -> f64 {
        let ty = shapes.ty(value);
        let Some((dtype, shape)) = ty.dtype().zip(ty.shape()) else { return 0.0 };
        (shape.iter().map(|dim| self.at_nominal_sizes(dim)).product::<f64>() * f64::from(dtype.bits()) / 8.0).ceil()
    }

    pub(super) fn total_bytes(&self, shapes: &Shapes, values: impl Iterator<Item = ValueId>) -> Total {
        let types = tally(values.map(|value| shapes.ty(value)));
        self.weighted_total(&types.into_iter().map(|(ty, count)| (bytes(ty), count)).collect::<Vec<_>>())
    }
}
