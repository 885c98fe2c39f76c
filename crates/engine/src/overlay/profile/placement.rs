//! Which node of a graph each kernel stands for. Its number tells that best, then its name, then when it ran.

use opscope_ir::{GraphId, NodeId, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    events::Kernel,
    numbering::Numbering,
    vocabulary::{INLINED, expansion},
};
use crate::Model;

/// How far upstream of the operator that it is named after a fused kernel's main operator may be.
const LONGEST_FUSION: usize = 12;

/// How many parts of an expanded operator in a row may have been computed ahead of the run.
const MOST_FOLDED_PARTS: usize = 4;

/// How many of the nodes that are due next are weighed for one kernel.
const MOST_CANDIDATES: usize = 64;

/// For each kernel, in the order in which they ran, its node.
pub fn place(model: &Model, graph: GraphId, numbering: &Numbering, kernels: &[&Kernel]) -> Vec<Option<NodeId>> {
    let mut placement = Placement { model, kernels, nodes: vec![None; kernels.len()], taken: FxHashSet::default() };
    placement.by_number(numbering);
    placement.by_name(numbering);
    // Without one sure match, this may be the profile of another model, and order would match anything.
    let is_anchored = placement.nodes.iter().any(Option::is_some);
    let is_nameless = || kernels.iter().all(|kernel| kernel.index.is_some_and(|index| index >= numbering.own));
    if placement.nodes.contains(&None) && (is_anchored || is_nameless()) {
        placement.by_order(graph);
        placement.by_neighbour();
    }
    placement.nodes
}

struct Placement<'a> {
    model: &'a Model,
    kernels: &'a [&'a Kernel<'a>],
    nodes: Vec<Option<NodeId>>,
    taken: FxHashSet<NodeId>,
}

/// A node that has no kernel yet. If one stands for it, that ran between two others.
struct Gap {
    node: NodeId,
    /// The position after the last kernel that it depends on.
    ready: usize,
    /// The position of the first kernel that depends on it.
    due: usize,
    /// How many kernels it has been given.
    parts: usize,
}

impl Placement<'_> {
    fn op(&self, node: NodeId) -> &str {
        &self.model.ir.op(node).name
    }

    fn set(&mut self, position: usize, node: NodeId) {
        self.nodes[position] = Some(node);
        self.taken.insert(node);
    }

    fn by_number(&mut self, numbering: &Numbering) {
        let numbered = |kernel: &Kernel| {
            let (node, name) = (*numbering.nodes.get(kernel.index?)?)?;
            let is_named_so = match name {
                "" => kernel.is_unnamed(),
                _ => kernel.name == name || (kernel.name.starts_with(INLINED) && kernel.name.ends_with(name)),
            };
            (is_named_so && self.op(node) == kernel.op).then_some(node)
        };
        let mut found: Vec<_> = self.kernels.iter().map(|kernel| numbered(kernel)).collect();
        // Operators without a kernel are inlined along with the calls, and shift the numbers of all that follows.
        let is_inlined =
            |kernel: &Kernel| kernel.index.is_some_and(|it| (numbering.own..numbering.nodes.len()).contains(&it));
        if self.kernels.iter().zip(&found).any(|(kernel, node)| is_inlined(kernel) && node.is_none()) {
            self.kernels.iter().zip(&mut found).filter(|(kernel, _)| is_inlined(kernel)).for_each(|it| *it.1 = None);
        }
        found
            .into_iter()
            .enumerate()
            .for_each(|(position, node)| node.into_iter().for_each(|it| self.set(position, it)));
    }

    fn by_name(&mut self, numbering: &Numbering) {
        let has_shifted = self.kernels.iter().zip(&self.nodes).any(|(kernel, node)| {
            node.is_none() && kernel.index.is_some_and(|index| (numbering.own..numbering.nodes.len()).contains(&index))
        });
        for is_whole_name in [true, false] {
            for (position, kernel) in self.kernels.iter().enumerate() {
                // The counter that tells calls apart shifts as the numbers do.
                let is_doubtful = kernel.is_conversion() || (has_shifted && kernel.name.starts_with(INLINED));
                if self.nodes[position].is_some() || is_doubtful {
                    continue;
                }
                let mut stems = kernel.stems().take(if is_whole_name { 1 } else { usize::MAX });
                let Some(&named) = stems.find_map(|stem| numbering.names.get(stem)) else { continue };
                // `Gather_token_3` is no part of a node `Gather` that has a kernel of its own.
                if kernel.is_duplicate() || !self.taken.contains(&named) {
                    self.set(position, self.main_operator(kernel, named).unwrap_or(named));
                }
            }
        }
    }

    /// The product or convolution that the operators up to `end` were fused into.
    fn main_operator(&self, kernel: &Kernel, end: NodeId) -> Option<NodeId> {
        let (ir, mut fused) = (&self.model.ir, vec![end]);
        for next in (0..LONGEST_FUSION).take_while(|_| kernel.is_named_after_its_end()) {
            let node = *fused.get(next)?;
            if kernel.replaces().any(|op| op == self.op(node)) {
                return Some(node);
            }
            let inputs = ir[node].present_inputs().filter(|&value| !self.model.roles().is_constant(value));
            fused.extend(inputs.filter_map(|value| ir[value].producer()).filter(|node| !self.taken.contains(node)));
        }
        None
    }

    /// onnxruntime computes a value just before its first reader needs it. So a kernel stands for the node of its kind
    /// that is ready and is due soonest.
    fn by_order(&mut self, graph: GraphId) {
        let (model, kernels) = (self.model, self.kernels);
        let mut gaps = self.gaps(graph);
        // Each list has the gap that is due first at its end.
        let (mut by_op, mut expandable) = (FxHashMap::<&str, Vec<usize>>::default(), Vec::new());
        for (index, gap) in gaps.iter().enumerate().rev() {
            let op = model.ir.op(gap.node).name.as_str();
            by_op.entry(op).or_default().push(index);
            expandable.extend(expansion(op).map(|_| index));
        }
        for (position, kernel) in kernels.iter().enumerate() {
            if self.nodes[position].is_some() || kernel.is_conversion() {
                continue;
            }
            let mut candidates = Vec::new();
            for op in kernel.replaces() {
                let Some(list) = by_op.get_mut(op) else { continue };
                candidates.extend(ready(list, &gaps, position, |gap| gap.parts == 0));
            }
            let whole =
                candidates.into_iter().min_by_key(|&gap| (gaps[gap].due, self.misfits(kernel, gaps[gap].node), gap));
            let mut part = || {
                let is_open =
                    |gap: &Gap| expansion(self.op(gap.node)).is_some_and(|it| it.is_empty() || gap.parts < it.len());
                let candidates = ready(&mut expandable, &gaps, position, is_open);
                let parts = |gap: usize| expansion(self.op(gaps[gap].node)).unwrap_or_default();
                let is_next = |&gap: &usize| parts(gap).get(gaps[gap].parts) == Some(&kernel.op);
                let is_begun = |&gap: &usize| gaps[gap].parts > 0;
                let (listed, open_ended) = (candidates.iter().copied().filter(is_next), candidates.iter().copied());
                let open_ended = open_ended.filter(|&gap| parts(gap).is_empty());
                (listed.clone().find(is_begun)).or_else(|| listed.chain(open_ended).min_by_key(|&gap| gaps[gap].due))
            };
            let found = if kernel.is_unnamed() && !kernel.is_fusion() { part().or(whole) } else { whole };
            if let Some(gap) = found {
                gaps[gap].parts += 1;
                self.nodes[position] = Some(gaps[gap].node);
            }
        }
    }

    /// The parts of an expanded operator that read only weights run early, but are numbered along with the rest.
    fn by_neighbour(&mut self) {
        let unnamed = (0..self.kernels.len()).filter(|&position| self.kernels[position].is_unnamed());
        let mut numbered: Vec<_> = unnamed.map(|position| (self.kernels[position].index, position)).collect();
        numbered.sort_unstable();
        let forwards = numbered.windows(2).map(|pair| (pair[0], pair[1]));
        for (from, to) in forwards.clone().chain(forwards.rev().map(|(first, second)| (second, first))) {
            let is_next = from.0.zip(to.0).is_some_and(|(from, to)| from.abs_diff(to) <= MOST_FOLDED_PARTS + 1);
            let owner = self.nodes[from.1].filter(|&node| is_next && expansion(self.op(node)) == Some(&[]));
            self.nodes[to.1] = self.nodes[to.1].or(owner);
        }
    }

    /// In the order in which they are due, and else in that of the graph.
    fn gaps(&self, graph: GraphId) -> Vec<Gap> {
        let (ir, roles) = (&self.model.ir, self.model.roles());
        let order = ir.topological_order(graph);
        let placed = self.nodes.iter().enumerate().rev().filter_map(|(position, node)| Some(((*node)?, position)));
        let positions: FxHashMap<_, _> = placed.collect();
        let producers = |node| ir.reads(node).filter_map(|value| ir[value].producer());
        let (mut done, mut due) = (FxHashMap::<NodeId, usize>::default(), FxHashMap::<NodeId, usize>::default());
        for &node in &order {
            let ready = || producers(node).filter_map(|producer| done.get(&producer).copied()).max().unwrap_or(0);
            done.insert(node, positions.get(&node).map_or_else(ready, |position| position + 1));
        }
        for &node in order.iter().rev() {
            let Some(&needed) = positions.get(&node).or(due.get(&node)) else { continue };
            producers(node)
                .for_each(|producer| _ = due.entry(producer).and_modify(|it| *it = needed.min(*it)).or_insert(needed));
        }
        let is_folded = |node: NodeId| ir[node].present_outputs().all(|value| roles.is_constant(value));
        let untimed = order.into_iter().filter(|&node| !positions.contains_key(&node) && !is_folded(node));
        let gap = |node| Gap { node, ready: done[&node], due: due.get(&node).copied().unwrap_or(usize::MAX), parts: 0 };
        let mut gaps: Vec<_> = untimed.map(gap).collect();
        gaps.sort_by_key(|gap| gap.due);
        gaps
    }

    /// How many of the kernel's sizes the node cannot have had.
    fn misfits(&self, kernel: &Kernel, node: NodeId) -> usize {
        let fits = |value: ValueId, elements: u64| {
            let Some(shape) = self.model.shapes().ty(value).shape() else { return true };
            let fixed =
                shape.iter().filter_map(|dim| dim.fixed()).fold(1, |it: u64, n| it.saturating_mul(n.unsigned_abs()));
            if shape.iter().all(|dim| dim.fixed().is_some()) {
                elements == fixed
            } else {
                elements.is_multiple_of(fixed)
            }
        };
        let ends = [self.model.ir[node].input(0), self.model.ir[node].output(0)];
        ends.into_iter()
            .zip(kernel.sizes)
            .filter_map(|(value, size)| value.zip(size))
            .filter(|it| !fits(it.0, it.1))
            .count()
    }
}

/// The gaps in `list` that a kernel at `position` could fill, the first due first. Those that none can any more go.
fn ready(list: &mut Vec<usize>, gaps: &[Gap], position: usize, is_open: impl Fn(&Gap) -> bool) -> Vec<usize> {
    let is_live = |&gap: &usize| gaps[gap].due > position && is_open(&gaps[gap]);
    let live: Vec<_> = std::iter::from_fn(|| list.pop()).filter(is_live).take(MOST_CANDIDATES).collect();
    list.extend(live.iter().rev());
    live.into_iter().filter(|&gap| gaps[gap].ready <= position).collect()
}
