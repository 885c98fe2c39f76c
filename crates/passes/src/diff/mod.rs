//! What changed from one model to another, whatever their names and order.
//!
//! 1. `network` reduces each model to what it computes. Constants become operands, and integer operators
//!    the float ones that they stand for.
//! 2. `matching` pairs the vertices of the two networks, and `spread` carries each pair on to its neighbours.
//! 3. `operators` and `weights` say how the members of each pair differ; `numbers` measures by how much.
//!
//! Where a converter has renamed and rearranged the weights, `converted` compares those alone. Two formats have
//! no operators in common, and `across` compares their layers.
//!
//! Time grows linearly with operators and with the size of the weights.

mod across;
mod attributes;
mod converted;
mod ends;
mod matching;
mod network;
mod numbers;
mod operators;
mod packed;
mod prefixes;
mod quantized;
mod spread;
mod weights;

use opscope_ir::{Model, NodeId, SecondaryMap, ValueId};

use self::{matching::Matching, network::Network, weights::Pairs};
use crate::shapes::Shapes;
pub use converted::Conversion;
pub use numbers::Distance;
pub use packed::module_of_weight;

/// What counts as a change.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// The signal-to-noise ratio, in decibels, from which values count as the same.
    pub tolerance: Option<f64>,
    pub ignores_weights: bool,
    pub has_strict_names: bool,
}

impl Rules {
    fn tolerates(&self, distance: &Distance) -> bool {
        self.tolerance.is_some_and(|decibels| distance.is_within(decibels))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Added,
    Removed,
    Changed,
}

/// Ids are the old model's for what was removed, and otherwise the new model's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Opset,
    Input(ValueId),
    Output(ValueId),
    Operator(NodeId),
    /// With an operator that reads it.
    Weight(ValueId, Option<NodeId>),
}

#[derive(Clone, Debug)]
pub struct Change {
    pub kind: Kind,
    pub part: Part,
    /// The old name, unless it was added.
    pub subject: String,
    /// The new name of something that changed.
    pub new_name: Option<String>,
    /// All but what the distance says.
    pub message: String,
    pub distance: Option<Distance>,
    /// Whether a weight has kept all its values, though it is stored in another way.
    pub is_exact: bool,
}

#[derive(Debug, Default)]
pub struct Comparison {
    /// Opsets, inputs, operators and outputs in the order in which they run, then weights from the noisiest down.
    pub changes: Vec<Change>,
    /// The weights whose values could not be compared, each with the reason.
    pub unread: Vec<(String, String)>,
    /// For the old model's nodes and values, what they became.
    pub nodes: SecondaryMap<NodeId, Option<NodeId>>,
    pub values: SecondaryMap<ValueId, Option<ValueId>>,
    /// Whether layers were compared instead of operators.
    pub is_by_layers: bool,
    /// The old and the new inputs and outputs that were paired.
    ends: Vec<[Part; 2]>,
}

/// If either model is a checkpoint, only weights are compared, by name. Likewise those that a conversion leaves over.
pub fn compare(
    old: (&Model, &Shapes),
    new: (&Model, &Shapes),
    conversion: Option<&Conversion>,
    rules: &Rules,
) -> Comparison {
    let mut comparison = match conversion.is_none() && across::are_of_two_formats(old.0, new.0) {
        true => across::compare(old, new, rules),
        false => by_operators(old, new, conversion, rules),
    };
    if rules.has_strict_names {
        ends::add_new_names(old.0, new.0, &mut comparison);
    }
    comparison
}

fn by_operators(
    old: (&Model, &Shapes),
    new: (&Model, &Shapes),
    conversion: Option<&Conversion>,
    rules: &Rules,
) -> Comparison {
    let is_quantized = old.0.quantizations().chain(new.0.quantizations()).next().is_some();
    let network = |(model, shapes)| Network::new(model, shapes, *rules, is_quantized);
    let (old, new) = rayon::join(|| network(old), || network(new));
    let (mut comparison, mut pairs) = (Comparison::default(), Pairs::default());
    let by_name = conversion.is_some() || is_checkpoint(old.model) || is_checkpoint(new.model);
    if !by_name {
        comparison.changes.extend(opset_changes(old.model, new.model));
        operators::compare(&Matching::new(&old, &new), &mut pairs, &mut comparison);
    }
    conversion.inspect(|conversion| pairs.add_converted([&old, &new], conversion));
    pairs.compare(&old, &new, by_name, &mut comparison);
    comparison
}

/// Whether a model is weights alone.
pub fn is_checkpoint(model: &Model) -> bool {
    model.nodes.is_empty() && model.main().outputs.is_empty() && !model.main().weights.is_empty()
}

impl Change {
    /// The message and the distance together.
    pub fn sentence(&self) -> String {
        weights::sentence(&self.message, self.distance) + if self.is_exact { "; the values are exact" } else { "" }
    }

    fn new(kind: Kind, part: Part, subject: String, message: String) -> Self {
        Self { kind, part, subject, new_name: None, message, distance: None, is_exact: false }
    }

    fn changed(part: Part, [old_name, new_name]: [String; 2], message: String) -> Self {
        let new_name = (new_name != old_name).then_some(new_name);
        Self { new_name, ..Self::new(Kind::Changed, part, old_name, message) }
    }
}

/// A domain that only one model imports shows in its operators.
fn opset_changes<'a>(old: &'a Model, new: &'a Model) -> impl Iterator<Item = Change> + 'a {
    old.metadata.opsets.iter().filter_map(|was| {
        let now = new.metadata.opsets.iter().find(|now| now.domain == was.domain)?;
        let is_used = old.operators().values().any(|op| op.domain == was.domain);
        let domain = if was.domain.is_empty() { "ai.onnx" } else { &was.domain };
        let message = format!("opset {} → {}", was.version, now.version);
        (is_used && was.version != now.version).then(|| Change::new(Kind::Changed, Part::Opset, domain.into(), message))
    })
}
