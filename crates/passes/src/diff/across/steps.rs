//! A model's layers, in words that belong to no format.

use opscope_ir::{Activation, Binary, Kind, NodeId, Normalization, Reduction, SecondaryMap};
use opscope_ops::set_of;

use super::Side;
use crate::patterns::{Level, Part, Patterns};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Product,
    Embedding,
    Normalization,
    Activation,
    Pool,
    Sum,
}

pub struct Step {
    /// The one that reads the main weight, or else the last.
    pub node: NodeId,
    pub last: NodeId,
    pub nodes: Vec<NodeId>,
    pub family: Family,
    pub title: String,
    pub has_kernel: bool,
    /// Only those that both sides state are compared.
    pub settings: Vec<(&'static str, String)>,
    pub epsilon: Option<f64>,
}

pub fn of(side: &Side, patterns: &Patterns) -> Vec<Step> {
    let (model, mut steps) = (side.model, Vec::new());
    let [mut is_taken, mut is_inner]: [SecondaryMap<NodeId, bool>; 2] = Default::default();
    for found in &patterns.matches {
        let reading = &found.readings[0];
        match &*reading.part {
            Part::AttentionCore { .. } => {
                let sums = reading.nodes.iter().filter(|&&node| model.op(node).kind == Kind::Binary(Binary::Add));
                sums.for_each(|&node| is_taken[node] = true);
            }
            part if found.level == Level::Layer => {
                reading.nodes.iter().for_each(|&node| is_taken[node] = true);
                let inner = reading.nodes.iter().rev().skip(1).filter(|&&node| !model.op(node).kind.multiplies());
                inner.for_each(|&node| is_inner[node] = true);
                steps.extend(layer(side, part, &reading.nodes));
            }
            _ => {}
        }
    }
    let mut follows_layer = SecondaryMap::<NodeId, bool>::new();
    for &node in &side.order {
        let (op, producers) = (model.op(node), side.flow.producers(node));
        let is_residual = producers.len() == 2 && producers.iter().all(|&from| follows_layer[from]);
        follows_layer[node] =
            op.kind.multiplies() && side.varies[node] || producers.iter().any(|&from| follows_layer[from]);
        let own = match op.kind {
            _ if is_taken[node] => None,
            Kind::Softmax | Kind::Attention => Some((Family::Activation, "Softmax")),
            Kind::LogSoftmax => Some((Family::Activation, "LogSoftmax")),
            Kind::Binary(Binary::Add) if is_residual => Some((Family::Sum, "Add")),
            Kind::Normalization(_) => op.kind.title().map(|title| (Family::Normalization, title)),
            Kind::Pool(Reduction::Mean) => Some((Family::Pool, "AveragePool")),
            Kind::Pool(Reduction::Max) => Some((Family::Pool, "MaxPool")),
            _ => None,
        };
        let fused = set_of(op)
            .fused_activation(op, &model[node])
            .filter(|_| !matches!(op.kind, Kind::Activation(_) | Kind::Recurrent));
        let fused =
            fused.filter(|_| !is_inner[node]).and_then(Activation::title).map(|title| (Family::Activation, title));
        steps.extend(own.into_iter().chain(fused).map(|(family, title)| Step::new(family, title, &[node])));
    }
    // Exporters drop a pool that changes nothing.
    steps.retain(|step| {
        let shape = |value: Option<_>| side.shapes.ty(value?).shape();
        step.family != Family::Pool || shape(model[step.node].input(0)) != shape(model[step.node].output(0))
    });
    steps.sort_by_key(|step| (model[step.node].graph, side.flow.rank(step.node)));
    steps
}

fn layer(side: &Side, part: &Part, nodes: &[NodeId]) -> Option<Step> {
    let weighted = |family, title, settings| {
        let reads_kernel = |kind: Kind| kind.multiplies() || matches!(kind, Kind::Gather | Kind::Embedding);
        let node = *nodes.iter().find(|&&node| reads_kernel(side.model.op(node).kind))?;
        Some(Step { node, has_kernel: true, settings, ..Step::new(family, title, nodes) })
    };
    // Some formats have one-dimensional layers only as two-dimensional ones.
    let sides = |name, lengths: &[i64]| match lengths.iter().filter(|&&length| length != 1).collect::<Vec<_>>() {
        long if long.is_empty() => (name, "1".to_owned()),
        long => (name, long.iter().map(|length| length.to_string()).collect::<Vec<_>>().join("×")),
    };
    match part {
        Part::Linear(it) => {
            let mut settings = vec![("inputs", it.inputs.to_string()), ("outputs", it.outputs.to_string())];
            settings.extend(it.makes.map(|operand| ("makes", format!("{operand:?}").to_lowercase())));
            weighted(Family::Product, "Linear", settings)
        }
        Part::Convolution(it) => {
            let windows = [sides("kernel", &it.kernel), sides("stride", &it.stride), sides("dilation", &it.dilation)];
            let counts = [("inputs", it.inputs), ("outputs", it.outputs), ("groups", it.groups)];
            let counts = counts.into_iter().filter(|_| !it.separable).map(|(name, count)| (name, count.to_string()));
            weighted(
                Family::Product,
                if it.transposed { "ConvTranspose" } else { "Conv" },
                counts.chain(windows).collect(),
            )
        }
        Part::Embedding { rows, width } => {
            weighted(Family::Embedding, "Embedding", vec![("rows", rows.to_string()), ("width", width.to_string())])
        }
        Part::Normalization(it) => {
            let settings = it.groups.map(|groups| ("groups", groups.to_string())).into_iter().collect();
            Some(Step { settings, epsilon: epsilon(side, nodes), ..Step::new(Family::Normalization, it.method, nodes) })
        }
        Part::Activation { function: "ReLU" } if is_clamped(side, nodes[0]) => {
            Some(Step::new(Family::Activation, "ReLU6", nodes))
        }
        Part::Activation { function } => Some(Step::new(Family::Activation, function, nodes)),
        Part::Pool(it) => {
            let windows = [sides("kernel", &it.kernel), sides("stride", &it.stride)];
            let settings = windows.into_iter().filter(|_| !it.kernel.is_empty()).collect();
            let title = if it.method == "max" { "MaxPool" } else { "AveragePool" };
            Some(Step { settings, ..Step::new(Family::Pool, title, nodes) })
        }
        _ => None,
    }
}

/// Where a format has no minimum, a ReLU is negated, held above -6 and negated again.
fn is_clamped(side: &Side, relu: NodeId) -> bool {
    let next = |&node: &NodeId| side.flow.consumers(node).first().copied();
    let has = |node: NodeId, number| side.model[node].attributes.iter().any(|it| it.value.as_float() == Some(number));
    let after = std::iter::successors(next(&relu), next);
    after.zip([-1.0, -6.0, -1.0]).filter(|&(node, number)| has(node, number)).count() == 3
}

/// A setting of the one operator, or the number that a spelled-out normalization adds.
fn epsilon(side: &Side, nodes: &[NodeId]) -> Option<f64> {
    let model = side.model;
    let states_it =
        |&&node: &&NodeId| matches!(model.op(node).kind, Kind::Normalization(_) | Kind::Binary(Binary::Add));
    nodes.iter().filter(states_it).find_map(|&node| {
        let (op, names) = (model.op(node), ["epsilon", "eps"]);
        let is_sum = op.kind == Kind::Binary(Binary::Add);
        let is_it = |slot: &usize| is_sum || op.input_port(*slot).is_some_and(|port| names.contains(&&*port.name));
        let mut operands = (0..model[node].inputs.len()).filter(is_it).filter_map(|slot| model[node].input(slot));
        let read =
            operands.find_map(|value| model.stored_tensor(value).filter(|it| it.elements() == 1)?.to_f64s().ok());
        let mut attributes = model[node].attributes.iter().filter(|it| is_sum || names.contains(&&*it.name));
        let written = || attributes.find_map(|it| it.value.as_float().filter(|&number| number != 1.0));
        let usual = || names.iter().find_map(|name| set_of(op).default_value(op, name)?.as_float());
        read.and_then(|numbers| numbers.first().copied()).or_else(written).or_else(usual)
    })
}

impl Step {
    pub fn new(family: Family, title: &str, nodes: &[NodeId]) -> Self {
        let (last, title, nodes) = (nodes[nodes.len() - 1], title.to_owned(), nodes.to_vec());
        Self { node: last, last, nodes, family, title, has_kernel: false, settings: Vec::new(), epsilon: None }
    }

    pub fn is_batch_norm(&self) -> bool {
        Kind::Normalization(Normalization::Batch).title() == Some(&self.title)
    }

    pub fn difference(&self, new: &Self) -> Option<String> {
        // A convolution of 1×1 may stand for a linear layer.
        if self.title != new.title && !self.has_kernel {
            return Some(format!("{} → {}", self.title, new.title));
        }
        let changed = |(name, was): &(&str, String)| {
            let (_, now) = new.settings.iter().find(|setting| setting.0 == *name && setting.1 != *was)?;
            Some(format!("{name} {was} → {now}"))
        };
        // Half precision rounds a small epsilon coarsely.
        let epsilons = self.epsilon.zip(new.epsilon).filter(|(was, now)| (was - now).abs() > 6e-8 + 0.01 * was);
        let epsilons = epsilons.map(|(was, now)| format!("epsilon {:e} → {:e}", was as f32, now as f32));
        let phrases: Vec<_> = self.settings.iter().filter_map(changed).chain(epsilons).collect();
        (!phrases.is_empty()).then(|| phrases.join("; "))
    }
}
