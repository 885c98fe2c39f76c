//! The new model, into which the removed parts of the old one are copied.

use std::iter::successors;

use opscope_ir::{self as ir, GraphId, Node, NodeId, Owner, Scope, ScopeId, SecondaryMap, Use, Uses, ValueId};
use opscope_passes::diff::{Change, Comparison, Kind, Part};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Model;

/// Removed operators of the old model, with the values of the union that go in and come out.
struct Gap {
    nodes: Vec<NodeId>,
    start: ValueId,
    end: ValueId,
}

pub struct Union<'a> {
    old: &'a ir::Model,
    pub model: ir::Model,
    nodes: SecondaryMap<NodeId, Option<NodeId>>,
    values: SecondaryMap<ValueId, Option<ValueId>>,
    scopes: FxHashMap<(Option<ScopeId>, String), ScopeId>,
    /// The old model's nodes that were copied, and whose results nothing here reads as it did before.
    copied: Vec<NodeId>,
    first_copy: NodeId,
}

impl<'a> Union<'a> {
    pub fn new(old: &'a ir::Model, new: &ir::Model, comparison: &Comparison) -> Self {
        let scopes = new.scopes.iter().map(|(id, scope)| ((scope.parent, scope.name.clone()), id)).collect();
        let (nodes, values) = (comparison.nodes.clone(), comparison.values.clone());
        Self { old, model: new.clone(), nodes, values, scopes, copied: Vec::new(), first_copy: new.nodes.next_key() }
    }

    /// Where a change is in the union.
    pub fn place(&mut self, change: &Change) -> Option<Part> {
        match change.part {
            part if change.kind != Kind::Removed => Some(part),
            Part::Input(input) => {
                let copy = self.model.add_input(GraphId::MAIN, &self.old[input].name, self.old[input].ty.clone());
                self.values[input] = Some(copy);
                Some(Part::Input(copy))
            }
            Part::Output(output) => {
                let copy = self.value(output).filter(|copy| !self.model.main().outputs.contains(copy))?;
                self.model[GraphId::MAIN].outputs.push(copy);
                Some(Part::Output(copy))
            }
            Part::Operator(node) => self.copy_node(node).map(Part::Operator),
            Part::Weight(weight, None) => self.value(weight).map(|copy| Part::Weight(copy, None)),
            Part::Weight(weight, Some(reader)) => Some(Part::Weight(self.values[weight]?, Some(self.nodes[reader]?))),
            Part::Opset => None,
        }
    }

    /// A removed operator is drawn without its bodies.
    fn copy_node(&mut self, id: NodeId) -> Option<NodeId> {
        let (old, node) = (self.old, &self.old[id]);
        let graph = self.graph(node.graph)?;
        let mut copy = Node::new(self.model.intern(ir::Operator { function: None, ..old.op(id).clone() }), graph);
        copy.name = node.name.clone();
        copy.scope = node.scope.map(|scope| self.scope(scope));
        copy.attributes =
            node.attributes.iter().filter(|attribute| attribute.value.graphs().next().is_none()).cloned().collect();
        copy.inputs = node.inputs.iter().map(|input| self.value((*input)?)).collect();
        for output in &node.outputs {
            copy.outputs
                .push(output.map(|output| *self.values[output].insert(self.model.add_value(graph, &old[output].name))));
        }
        self.copied.push(id);
        Some(*self.nodes[id].insert(self.model.add_node(copy)))
    }

    fn graph(&self, graph: GraphId) -> Option<GraphId> {
        let Owner::Node(owner) = self.old[graph].owner else { return Some(GraphId::MAIN) };
        let (name, _) = self.old[owner].bodies().find(|body| body.1 == graph)?;
        self.model[self.nodes[owner]?].bodies().find(|body| body.0 == name).map(|body| body.1)
    }

    /// Identities and conversions have no partners, so their inputs stand for them. A cycle of them ends the search.
    fn value(&mut self, value: ValueId) -> Option<ValueId> {
        let old = self.old;
        for value in successors(Some(value), |&value| old[old[value].producer()?].input(0)).take(ir::limits::NESTING) {
            if let Some(tensor) = old.stored_tensor(value).filter(|_| self.values[value].is_none()) {
                self.values[value] = Some(self.model.add_weight(GraphId::MAIN, &old[value].name, tensor.clone()));
            }
            if self.values[value].is_some() {
                return self.values[value];
            }
        }
        None
    }

    /// Recurses as deep as modules nest, which is limited.
    fn scope(&mut self, id: ScopeId) -> ScopeId {
        let scope = &self.old[id];
        let parent = scope.parent.map(|parent| self.scope(parent));
        let add = || self.model.scopes.push(Scope { parent, ..scope.clone() });
        *self.scopes.entry((parent, scope.name.clone())).or_insert_with(add)
    }

    /// Puts removed operators back into the path that now skips them, where they would otherwise hang beside it.
    pub fn rejoin(&mut self, old: &Model, new: &Model) {
        if self.copied.is_empty() {
            return;
        }
        let (old_uses, new_uses) = (Uses::new(self.old), Uses::new(&new.ir));
        let mut rejoined = FxHashSet::default();
        for &first in &self.copied {
            let Some(Gap { nodes, start, end }) = self.gap(old, new, &old_uses, first) else { continue };
            for usage in new_uses.of(start) {
                self.model[usage.node].inputs[usage.slot as usize] = Some(end);
            }
            self.model[end].ty = new.shapes().ty(start).clone();
            rejoined.extend(nodes);
        }
        self.copied.retain(|node| !rejoined.contains(node));
    }

    /// The row of removed operators from this one on, if it changed no shape and all its readers now read its input.
    fn gap(&self, old: &Model, new: &Model, uses: &Uses, first: NodeId) -> Option<Gap> {
        let (was, now) = (old.roles(), new.roles());
        let is_step = |&node: &NodeId| {
            was.is_visible(node)
                && self.nodes[node].is_some_and(|copy| copy >= self.first_copy)
                && self.old[node].present_outputs().count() == 1
                && self.old[node].inputs.iter().skip(1).flatten().all(|&input| was.source(input).is_none())
        };
        let only_reader = |value| match uses.of(value) {
            [only] if only.slot == 0 => Some(only.node).filter(is_step),
            _ => None,
        };
        let input = self.old[first].input(0)?;
        let start = self.values[input].filter(|&start| new.ir.values.is_valid(start))?;
        let steps = successors(only_reader(input), |&node| only_reader(self.old[node].output(0)?));
        let nodes: Vec<_> = steps.take(self.copied.len()).collect();
        let result = self.old[*nodes.last()?].output(0)?;

        let source = now.source(start)?;
        let reads_start = |usage: &Use| {
            let reader = self.nodes[usage.node].filter(|&reader| reader < self.first_copy);
            let reads_at = |slot| reader.and_then(|reader| now.source(new.ir[reader].input(slot)?)) == Some(source);
            // Two operands may have changed places.
            reads_at(usage.slot as usize) || (usage.slot < 2 && reads_at(1 - usage.slot as usize))
        };
        let is_skipped = !uses.of(result).is_empty() && uses.of(result).iter().all(reads_start);
        let keeps_shape = old.shapes().ty(input) == old.shapes().ty(result);
        (is_skipped && keeps_shape).then_some(Gap { nodes, start, end: self.values[result]? })
    }

    /// From removed operators to those that read them and remain.
    pub fn former_edges(&self) -> Vec<(ValueId, NodeId)> {
        let uses = Uses::new(self.old);
        let results = self.copied.iter().flat_map(|&node| self.old[node].present_outputs());
        let edges = results.flat_map(|value| uses.of(value).iter().map(move |usage| (value, usage.node)));
        let edges = edges.filter_map(|(value, reader)| self.values[value].zip(self.nodes[reader]));
        edges.filter(|&(_, reader)| reader < self.first_copy).collect()
    }
}
