//! What kind of group a group is, as far as a figure cares.

use std::hash::BuildHasher;

use opscope_ir::{Category, DType, Weight};
use opscope_passes::{
    modules::{Child, GroupId, is_learned},
    patterns::Part,
};
use rustc_hash::FxBuildHasher;

use super::{Overview, folding::Unit};

/// Everyone knows what is inside a class that ends like these.
const ATOMS: &[&str] = &["Linear", "Embedding", "Norm", "GELU", "SiLU", "Swish", "Activation", "Conv1D"];
/// A layer, its normalization, its activation and a dropout.
const LONGEST_ATOM: usize = 4;
/// A frame around this much of a model only repeats the picture's own border.
const NEARLY_ALL: f64 = 0.9;

impl Overview<'_> {
    /// Whether a box says as much as its contents would: one layer at most, with what commonly follows it.
    pub(super) fn is_atom(&self, group: GroupId) -> bool {
        let inner = self.folding.unit(self.outline, group).inner;
        let (group, nodes) = (&self.outline[inner], self.outline.visible(inner));
        let weighted = self.outline.subgroups(inner).filter(|&child| self.outline[child].parameters > 0).count();
        let is_activation = matches!(group.part.as_deref(), Some(Part::Activation { .. }));
        if is_activation || weighted <= 1 && ATOMS.iter().any(|atom| group.class.ends_with(atom)) {
            return true;
        }
        let is_layer = |child: &&Child| match **child {
            Child::Node(node) => {
                self.facts.model.op(node).category == Category::Layer
                    || self.outline.part_of(node).is_some_and(|part| part.embeds())
            }
            Child::Group(child) => self.outline[child].category == Category::Layer,
        };
        let is_link = |child: &Child| match *child {
            Child::Node(node) => self.twins.inputs(node).len() < 2 && self.facts.model[node].bodies().next().is_none(),
            Child::Group(child) => self.folding.unit(self.outline, child).repeat == 1 && self.is_atom(child),
        };
        let children = &group.children;
        (!nodes.is_empty() || children.is_empty())
            && children.len() <= if self.has_learned_weights(inner) { LONGEST_ATOM } else { 1 }
            && children.iter().filter(is_layer).count() <= 1
            && children.iter().all(is_link)
    }

    /// Whether it holds whole modules of its own, and so has no one colour.
    pub(super) fn is_mixed(&self, unit: Unit) -> bool {
        let is_compound = |inner: GroupId| self.has_learned_weights(inner) && !self.is_atom(inner);
        unit.repeat > 1 || self.outline.subgroups(unit.inner).any(is_compound)
    }

    /// Whether an opened group is clearer without its frame.
    pub(super) fn needs_no_frame(&self, unit: Unit, is_outermost: bool) -> bool {
        let group = &self.outline[unit.inner];
        let (title, _) = self.heading(unit);
        let names_it = |child: &Child| {
            let rest = |child: GroupId| self.outline[child].name.strip_prefix(&title);
            matches!(*child, Child::Group(child) if rest(child).is_some_and(|rest| rest.starts_with('.')))
        };
        let part = self.loads[unit.inner].operators as f64 / self.loads[self.root].operators as f64;
        let is_wrapper = is_outermost && part >= NEARLY_ALL && self.is_mixed(unit);
        let is_section = unit.groups(self.outline).all(|id| self.outline[id].synthetic) && group.class.is_empty();
        let has_namesake = self.outline.subgroups(unit.inner).any(|inner| self.outline[inner].name == group.name);
        unit.repeat == 1
            && (is_wrapper || (has_namesake && !group.synthetic) || is_section || group.children.iter().all(names_it))
    }

    /// A few stored numbers, such as an exponent or a target shape, are nothing that was learned.
    pub(super) fn has_learned_weights(&self, id: GroupId) -> bool {
        self.outline[id].parameters > 0
            && (self.outline[id].weights.iter().any(|&weight| is_learned(self.facts.model, weight))
                || self.outline.subgroups(id).any(|inner| self.has_learned_weights(inner)))
    }

    /// Buffers of indices, such as BERT's token types, can be larger than the table that they index.
    pub(super) fn largest_weight(&self, id: GroupId) -> Option<Weight<'_>> {
        let own = self.outline[id].weights.iter().filter_map(|&weight| self.facts.model.weight(weight));
        let inner = self.outline.subgroups(id).filter_map(|inner| self.largest_weight(inner));
        own.filter(|weight| weight.dtype() != DType::Int64)
            .chain(inner)
            .reduce(|best, next| if next.elements() > best.elements() { next } else { best })
    }

    /// Equal for blocks that would look the same opened but for their sizes. A mere list of modules has none.
    pub(super) fn look(&self, unit: Unit) -> Option<u64> {
        let group = &self.outline[unit.inner];
        let kind = |child: &Child| match *child {
            Child::Node(node) => self.facts.model.op(node).name.as_str(),
            Child::Group(inner) => self.outline[inner].class.as_str(),
        };
        let mut kinds: Vec<_> = group.children.iter().map(kind).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let is_list =
            self.needs_no_frame(unit, false) || group.class.is_empty() && self.is_mixed(Unit { repeat: 1, ..unit });
        // A few boxes, such as a projection with its sum and norm, are worth seeing twice.
        (!is_list && (group.children.len() > 3 || unit.repeat > 1 || self.is_mixed(unit)))
            .then(|| FxBuildHasher.hash_one((&group.class, kinds)))
    }
}
