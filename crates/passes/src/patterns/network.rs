//! The flow of data as patterns see it, with the layers found so far.

use std::{collections::BTreeSet, sync::Arc};

use opscope_ir::{AttributeValue, Binary, Dim, Kind, Model, NodeId, Reduction, SecondaryMap, Tensor, ValueId};
use opscope_ops::{set_of, settings::Settings};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Part, Reading};
use crate::{
    modules::{Flow, Roles, is_learned},
    shapes::Shapes,
};

/// No exporter puts more conversions and rearrangements than this in a row.
pub const LONGEST_DETOUR: usize = 12;

pub type Nodes = SmallVec<[NodeId; 4]>;

pub struct Network<'a> {
    pub model: &'a Model,
    pub roles: &'a Roles,
    pub shapes: &'a Shapes,
    pub flow: &'a Flow,
    pub layers: Vec<Layer>,
    owners: SecondaryMap<NodeId, Option<u32>>,
    /// The visible node that makes each value, and its kind. Matching asks for these over and over.
    makers: SecondaryMap<ValueId, Option<(NodeId, Kind)>>,
}

/// A part with one main input and one result. No node is in two.
pub struct Layer {
    pub part: Arc<Part>,
    pub nodes: Nodes,
    pub input: ValueId,
    pub last: NodeId,
}

/// Whether the elements stay what and where they are, but for their precision.
pub fn is_conversion(kind: Kind) -> bool {
    matches!(kind, Kind::Cast | Kind::CastLike | Kind::Copy | Kind::Dropout | Kind::DynamicQuantize)
}

pub fn is_layout(kind: Kind) -> bool {
    is_conversion(kind) || matches!(kind, Kind::Reshape | Kind::ReshapeLike | Kind::Transpose)
}

pub fn is_sum(kind: Kind) -> bool {
    matches!(kind, Kind::Reduce(Reduction::Sum) | Kind::Pool(Reduction::Sum))
}

impl<'a> Network<'a> {
    pub fn new(model: &'a Model, roles: &'a Roles, shapes: &'a Shapes, flow: &'a Flow) -> Self {
        let maker = |value| model[roles.source(value)?].producer().filter(|&node| flow.rank(node) > 0);
        let (mut makers, owners) = (SecondaryMap::new(), SecondaryMap::with_capacity(model.nodes.len()));
        makers.resize(model.values.len());
        model.values.keys().for_each(|value| makers[value] = maker(value).map(|node| (node, model.op(node).kind)));
        Self { model, roles, shapes, flow, layers: Vec::new(), owners, makers }
    }

    pub fn kind(&self, node: NodeId) -> Kind {
        self.model.op(node).kind
    }

    /// The visible node that makes a value.
    pub fn maker(&self, value: ValueId) -> Option<NodeId> {
        Some(self.makers[value]?.0)
    }

    pub fn maker_if(&self, value: ValueId, is_wanted: impl Fn(Kind) -> bool) -> Option<NodeId> {
        self.makers[value].filter(|&(_, kind)| is_wanted(kind)).map(|(node, _)| node)
    }

    pub fn is_data(&self, value: ValueId) -> bool {
        self.roles.source(value).is_some()
    }

    pub fn data(&self, node: NodeId) -> impl Iterator<Item = ValueId> {
        self.model[node].present_inputs().filter_map(|value| self.roles.source(value))
    }

    /// The operands that are weights, constants or sizes.
    pub fn fixed(&self, node: NodeId) -> impl Iterator<Item = ValueId> {
        self.model[node].present_inputs().filter(|&value| !self.is_data(value))
    }

    pub fn readers(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.flow.consumers(node).iter().copied().filter(|&next| self.kind(next) != Kind::Assert)
    }

    pub fn only_reader(&self, node: NodeId) -> Option<NodeId> {
        let mut readers = self.readers(node);
        readers.next().filter(|_| readers.next().is_none())
    }

    /// The one reader past operators of the kinds to skip, which are added to `nodes`.
    pub fn next(&self, mut node: NodeId, skips: impl Fn(Kind) -> bool, nodes: &mut Nodes) -> Option<NodeId> {
        for _ in 0..LONGEST_DETOUR {
            node = self.only_reader(node)?;
            if !skips(self.kind(node)) {
                return Some(node);
            }
            nodes.push(node);
        }
        None
    }

    /// A value as it was before operators of the kinds to skip, which are added to `nodes`.
    pub fn before(&self, mut value: ValueId, skips: impl Fn(Kind) -> bool, nodes: &mut Nodes) -> ValueId {
        for _ in 0..LONGEST_DETOUR {
            let Some(node) = self.maker_if(value, &skips) else { break };
            let Some(input) = self.model[node].input(0) else { break };
            nodes.push(node);
            value = input;
        }
        self.roles.source(value).unwrap_or(value)
    }

    pub fn before_layout(&self, value: ValueId) -> ValueId {
        self.before(value, is_layout, &mut Nodes::new())
    }

    pub fn shape(&self, value: ValueId) -> Option<&'a [Dim]> {
        self.shapes.ty(value).shape()
    }

    /// The length of an axis that is counted from the end, where 1 is the last.
    pub fn length(&self, value: ValueId, from_end: usize) -> Option<i64> {
        self.shape(value)?.iter().nth_back(from_end - 1)?.fixed()
    }

    /// The letters of the two operands of an `Einsum`, and those of its result.
    pub fn einsum_terms(&self, node: NodeId) -> Option<([String; 2], String)> {
        let Settings::Einsum { equation, .. } = self.shapes.settings(self.model, node)? else { return None };
        let equation = equation.replace(' ', "");
        let (operands, result) = equation.split_once("->")?;
        let (first, second) = operands.split_once(',').filter(|(_, second)| !second.contains(','))?;
        Some(([first.to_owned(), second.to_owned()], result.to_owned()))
    }

    /// The shape of the learned tensor that a value is a form of.
    pub fn learned_shape(&self, value: ValueId) -> Option<&'a [u64]> {
        let stored = self.roles.stored(value).filter(|&stored| is_learned(self.model, stored))?;
        Some(&self.model.stored_tensor(stored)?.dims)
    }

    /// A value, and then what it was before each of the hidden operators that reshape it or broadcast it explicitly.
    pub fn unspread(&self, value: ValueId) -> impl Iterator<Item = ValueId> {
        let before = |&value: &ValueId| {
            let node = self.model[value].producer()?;
            let spreads =
                matches!(self.kind(node), Kind::Broadcast | Kind::Reshape | Kind::Cast) && !self.roles.is_visible(node);
            self.model[node].input(0).filter(|_| spreads && set_of(self.model.op(node)).broadcasts_explicitly())
        };
        std::iter::successors(Some(value), before).take(LONGEST_DETOUR)
    }

    /// Whether a value is no data, and varies along one axis at most.
    pub fn is_vector(&self, value: ValueId) -> bool {
        let is_flat = |shape: &[Dim]| shape.iter().filter(|length| length.fixed() != Some(1)).count() <= 1;
        let is_even = |value: ValueId| self.model[value].producer().is_some_and(|node| self.filling(node).is_some());
        !self.is_data(value) && self.unspread(value).any(|form| self.shape(form).is_none_or(is_flat) || is_even(form))
    }

    /// The element of a fill that needs no input.
    fn filling(&self, node: NodeId) -> Option<&'a Tensor> {
        let is_written = self.kind(node) == Kind::Fill && self.model[node].inputs.is_empty();
        self.model[node].attributes.iter().filter(|_| is_written).find_map(|it| Some(&**it.value.as_tensor()?))
    }

    /// The reduction whose sums a division, or a product with the inverse, turns into means.
    pub fn averaged(&self, division: NodeId, nodes: &mut Nodes) -> Option<NodeId> {
        let [Some(total), Some(divisor)] = self.model[division].inputs[..] else { return None };
        let Kind::Binary(function @ (Binary::Divide | Binary::Multiply)) = self.kind(division) else { return None };
        self.is_vector(divisor).then_some(())?;
        let sum = self.maker(self.before(total, is_conversion, nodes))?;
        let count: Dim = match self.shapes.settings(self.model, sum).filter(|_| is_sum(self.kind(sum)))? {
            Settings::Pool { windows, .. } => windows.iter().map(|window| &window.kernel).product(),
            _ => {
                let size = |value: Option<ValueId>| Some(self.shape(value?)?.iter().product::<Dim>());
                size(self.model[sum].input(0))?.exact_div(&size(self.model[sum].output(0))?)?
            }
        };
        nodes.extend([sum, division]);
        let is_count = match count.fixed() {
            Some(count) if function == Binary::Divide => self.difference(divisor) == Some(count as f64),
            Some(count) => self.number(divisor).is_some_and(|factor| (factor * count as f64 - 1.0).abs() < 1e-3),
            None => function == Binary::Divide && !self.roles.is_constant(divisor),
        };
        is_count.then_some(sum)
    }

    /// A number, or one less another, as a variance's count is less its correction.
    fn difference(&self, value: ValueId) -> Option<f64> {
        let maker = self.unspread(value).last().and_then(|form| self.model[form].producer());
        match maker.filter(|&node| self.kind(node) == Kind::Binary(Binary::Subtract)) {
            Some(node) => Some(self.number(self.model[node].input(0)?)? - self.number(self.model[node].input(1)?)?),
            None => self.number(value),
        }
    }

    /// The element of a constant that has one.
    pub fn number(&self, mut value: ValueId) -> Option<f64> {
        for _ in 0..LONGEST_DETOUR {
            if let Some(tensor) = self.model.stored_tensor(value) {
                return Some(tensor).filter(|tensor| tensor.elements() == 1)?.to_f64s().ok()?.first().copied();
            }
            let node = self.model[value].producer()?;
            match self.kind(node) {
                Kind::Constant => return self.written_numbers(node).next(),
                Kind::Fill => return self.filling(node)?.to_f64s().ok()?.first().copied(),
                kind if is_layout(kind) || matches!(kind, Kind::Identity | Kind::Broadcast) => {
                    value = self.model[node].input(0)?
                }
                _ => return None,
            }
        }
        None
    }

    /// The numbers that are written on a node, as PyTorch does with a scalar operand.
    pub fn written_numbers(&self, node: NodeId) -> impl Iterator<Item = f64> {
        self.model[node].attributes.iter().filter_map(|attribute| match attribute.value {
            AttributeValue::Int(number) => Some(number as f64),
            AttributeValue::Float(number) => Some(number),
            _ => None,
        })
    }

    pub fn layer_of(&self, node: NodeId) -> Option<&Layer> {
        Some(&self.layers[self.owners[node]? as usize])
    }

    pub fn part_mut(&mut self, node: NodeId) -> Option<&mut Part> {
        Some(Arc::make_mut(&mut self.layers[self.owners[node]? as usize].part))
    }

    pub fn layer_making(&self, value: ValueId) -> Option<&Layer> {
        let node = self.maker(value)?;
        self.layer_of(node).filter(|layer| layer.last == node)
    }

    /// The layer that alone reads a node's result, past operators of the kinds to skip. Adds all of that to `nodes`.
    pub fn layer_after(&self, mut node: NodeId, skips: impl Fn(Kind) -> bool, nodes: &mut Nodes) -> Option<&Layer> {
        for _ in 0..LONGEST_DETOUR {
            let first = self.readers(node).next()?;
            if let Some(layer) = self.layer_of(first) {
                nodes.extend_from_slice(&layer.nodes);
                return self.readers(node).all(|reader| layer.nodes.contains(&reader)).then_some(layer);
            }
            node = self.only_reader(node).filter(|&next| skips(self.kind(next)))?;
            nodes.push(node);
        }
        None
    }

    /// Adds a layer, unless its nodes are taken or something else reads its inner results.
    pub fn add_layer(&mut self, part: Part, nodes: Nodes, input: ValueId) -> bool {
        let nodes = self.ordered(nodes);
        let Some(&last) = nodes.last() else { return false };
        if nodes.iter().any(|&node| self.owners[node].is_some()) || !self.is_closed(&nodes) {
            return false;
        }
        nodes.iter().for_each(|&node| self.owners[node] = Some(self.layers.len() as u32));
        self.layers.push(Layer { part: Arc::new(part), nodes, input, last });
        true
    }

    /// Whether only the last of these ordered nodes has readers elsewhere.
    pub fn is_closed(&self, nodes: &[NodeId]) -> bool {
        let is_inside = |next| nodes.binary_search_by_key(&self.flow.rank(next), |&it| self.flow.rank(it)).is_ok();
        nodes.iter().rev().skip(1).all(|&node| self.readers(node).all(is_inside))
    }

    pub fn ordered(&self, mut nodes: Nodes) -> Nodes {
        nodes.sort_unstable_by_key(|&node| self.flow.rank(node));
        nodes.dedup();
        nodes
    }

    pub fn reading(&self, part: impl Into<Arc<Part>>, nodes: Nodes) -> Reading {
        Reading { part: part.into(), nodes: self.ordered(nodes), makes_group: true }
    }

    /// The nodes in which all paths from `start` meet again, among the next `most`.
    pub fn junctions(&self, start: NodeId, most: usize) -> impl Iterator<Item = NodeId> {
        let ranked = |node| (self.flow.rank(node), node);
        let mut front: BTreeSet<_> = self.readers(start).map(ranked).collect();
        let visits = std::iter::from_fn(move || {
            let (_, node) = front.pop_first()?;
            let is_junction = front.is_empty() && self.flow.producers(node).len() > 1;
            front.extend(self.readers(node).take(most).map(ranked));
            Some(is_junction.then_some(node))
        });
        visits.take(most).flatten()
    }

    /// A node and all that leads to it through nodes that are `inside`, unless those are more than `most`.
    pub fn leading_to(&self, last: NodeId, most: usize, inside: impl Fn(NodeId) -> bool) -> Option<Nodes> {
        let (mut nodes, mut seen, mut done) = (Nodes::from_slice(&[last]), FxHashSet::default(), 0);
        while let Some(&node) = nodes.get(done) {
            nodes.extend(self.flow.producers(node).iter().copied().filter(|&from| inside(from) && seen.insert(from)));
            done += 1;
            if nodes.len() > most {
                return None;
            }
        }
        Some(self.ordered(nodes))
    }

    /// Those of these ordered nodes that depend on a value.
    pub fn following(&self, value: ValueId, mut nodes: Nodes) -> Nodes {
        let mut reached = FxHashSet::default();
        nodes.retain(|&mut node| {
            let follows = self.data(node).any(|input| input == value)
                || self.flow.producers(node).iter().any(|from| reached.contains(from));
            follows && reached.insert(node)
        });
        nodes
    }
}
