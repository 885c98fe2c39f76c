//! The sizes of activations, and how many are alive at once.

use opscope_ir::{DType, Dim, Model, NodeId, SecondaryMap, Type, ValueId};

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
    /// Runs the main graph in file order. A value lives from its producer to its last reader, or to the end if it is
    /// an output; nothing is computed in place, and values inside bodies are not counted.
    pub fn peak(&self, model: &Model, shapes: &Shapes) -> Peak {
        let graph = model.main();
        let mut last_step = SecondaryMap::<ValueId, usize>::new();
        for (step, &node) in graph.nodes.iter().enumerate() {
            let captures = if model[node].bodies().next().is_some() { model.captures(node) } else { Vec::new() };
            let touched = model[node].present_inputs().chain(model[node].present_outputs()).chain(captures);
            touched.for_each(|value| last_step[value] = step);
        }
        graph.outputs.iter().for_each(|&output| last_step[output] = graph.nodes.len());
        let births = || {
            let made = graph
                .nodes
                .iter()
                .enumerate()
                .flat_map(|(step, &node)| self.activations(model, node).map(move |v| (step, v)));
            graph.inputs.iter().map(|&input| (0, input)).chain(made)
        };
        let mut changes = vec![0.0; graph.nodes.len() + 2];
        for (step, value) in births() {
            let size = self.estimate_bytes(shapes, value);
            changes[step] += size;
            changes[last_step[value] + 1] -= size;
        }
        let (mut alive, mut most, mut peak) = (0.0, 0.0, 0);
        for (step, change) in changes.into_iter().enumerate().take(graph.nodes.len()) {
            alive += change;
            if alive > most {
                (most, peak) = (alive, step);
            }
        }
        let living = births().filter(|&(step, value)| (step..=last_step[value]).contains(&peak));
        let mut bytes = self.total_bytes(shapes, living.map(|(_, value)| value));
        // A value whose size is no formula over the inputs could make the true peak lie elsewhere.
        bytes.left_out = self.total_bytes(shapes, births().map(|(_, value)| value)).left_out.max(bytes.left_out);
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
