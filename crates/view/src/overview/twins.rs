//! Maps every instance of a repeat onto the one that is drawn, and with it the edges of all of them.

use opscope_ir::{DType, GraphId, Kind, NodeId, ValueId};
use opscope_passes::modules::{GroupId, Outline, Role};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Folding, ends::Families, exits::Exits, surroundings::Surroundings};
use crate::{Facts, sparse::Sparse};

pub struct Twins {
    pub families: Families,
    /// Absent for a node that is its own twin.
    nodes: Sparse<NodeId, Option<NodeId>>,
    /// For a drawn node, how many it stands for.
    copies: Sparse<NodeId, u32>,
    /// For a drawn node, the values that wires bring to it or to its twins, captured ones included.
    inputs: Sparse<NodeId, SmallVec<[ValueId; 2]>>,
    /// The same as pairs, since a node may have very many.
    gathered: FxHashSet<(NodeId, ValueId)>,
    /// The element type through which a hidden quantize and dequantize pair passes a drawn value.
    pub quantized: Sparse<ValueId, Option<DType>>,
    pub exits: Exits,
}

impl Twins {
    pub fn new(surroundings: &Surroundings<'_>, outline: &Outline, root: GroupId, folding: &Folding) -> Self {
        let (facts, (nodes, copies, inputs, gathered, quantized, exits)) = (surroundings.facts, Default::default());
        let is_whole = root == outline.root(GraphId::MAIN);
        let families =
            if is_whole { Families::of_model(facts) } else { Families::of_part(facts, outline.visible(root)) };
        let mut twins = Self { families, nodes, copies, inputs, gathered, quantized, exits };
        let mut waiting = vec![(root, 1)];
        let mut graphs = Vec::new();
        while let Some((top, copies)) = waiting.pop() {
            twins.pair(outline, folding, top);
            for &node in outline.visible(top) {
                twins.copies[twins.nodes[node].unwrap_or(node)] += copies;
            }
            for &node in
                outline.visible(top).iter().filter(|&&node| twins.nodes[node].is_none() && facts.model.has_bodies(node))
            {
                waiting.extend(facts.model[node].bodies().map(|(_, body)| (outline.root(body), twins.copies[node])));
            }
            graphs.push(top);
        }
        for top in graphs {
            // A node's own inputs come first, so that one value used twice keeps both its arrows.
            for is_drawn in [true, false] {
                for &node in outline.visible(top) {
                    if twins.nodes[node].is_none() == is_drawn {
                        twins.gather_inputs(facts, outline, folding, top, node);
                    }
                }
            }
        }
        let outputs = match root == outline.root(GraphId::MAIN) {
            true => facts.model.main().outputs.iter().filter_map(|&output| facts.roles.source(output)).collect(),
            false => surroundings.results(outline.visible(root), |reader| reader.is_none()),
        };
        for source in outputs {
            let producer = facts.model[source].producer().filter(|&from| outline.position(root, from).is_some());
            if let Some((from, carrier)) = producer.zip(twins.carrier(facts, source)) {
                let crossed = outline.ancestors(outline.group_of(from)).take_while(|&group| group != root);
                twins.exits.record((outline, folding), (source, carrier), crossed);
            }
        }
        twins
    }

    pub fn node(&self, node: NodeId) -> NodeId {
        self.nodes[node].unwrap_or(node)
    }

    /// 0 for a node that is hidden, outside the picture, or drawn by its twin.
    pub fn copies(&self, node: NodeId) -> usize {
        self.copies[node] as usize
    }

    pub fn inputs(&self, node: NodeId) -> &[ValueId] {
        &self.inputs[node]
    }

    /// The drawn values that leave a drawn group. This costs only what is drawn, however large the model is.
    pub fn leaving(&self, facts: Facts<'_>, outline: &Outline, group: GroupId) -> Vec<ValueId> {
        let is_inside = |node: NodeId| outline.position(group, node).is_some();
        let read = self.gathered.iter().filter(|read| !is_inside(read.0)).map(|read| read.1);
        let graph = outline.visible(group).first().map(|&node| &facts.model[facts.model[node].graph]);
        let returned = graph.iter().flat_map(|graph| &graph.outputs).filter_map(|&value| self.carrier(facts, value));
        let mut values: Vec<_> = read.chain(returned).collect();
        values.retain(|&value| facts.model[value].producer().is_some_and(is_inside));
        values.sort_unstable();
        values.dedup();
        values
    }

    /// The drawn value whose wire stands for this one's.
    pub fn carrier(&self, facts: Facts<'_>, value: ValueId) -> Option<ValueId> {
        let source = facts.roles.source(value)?;
        match facts.model[source].origin {
            opscope_ir::Origin::Node { node, slot } => {
                facts.model[self.node(node)].output(slot as usize).or(Some(source))
            }
            _ => Some(self.families.first_input(source)),
        }
    }

    /// Recurses as deep as groups nest, which is limited.
    fn pair(&mut self, outline: &Outline, folding: &Folding, group: GroupId) {
        let Some(shown) = folding.shown(outline, group) else {
            return outline.subgroups(group).for_each(|inner| self.pair(outline, folding, inner));
        };
        self.pair(outline, folding, shown);
        for other in outline.subgroups(group).filter(|&other| other != shown) {
            for (&node, &drawn) in outline.visible(other).iter().zip(outline.visible(shown)) {
                self.nodes[node] = Some(self.node(drawn));
            }
        }
    }

    fn gather_inputs(&mut self, facts: Facts<'_>, outline: &Outline, folding: &Folding, top: GroupId, node: NodeId) {
        let Facts { model, roles, .. } = facts;
        let twin = self.node(node);
        for value in model.reads(node) {
            let Some((source, carrier)) = roles.source(value).zip(self.carrier(facts, value)) else { continue };
            // The edge from one instance to the next is what the repeat's mark stands for.
            let producer = model[source].producer().filter(|&from| outline.position(top, from).is_some());
            if let Some(from) = producer.filter(|&from| self.copies(self.node(from)) > 1) {
                let meeting = meeting(outline, from, node);
                if folding.shown(outline, meeting).is_some() {
                    continue;
                }
                let crossed = outline.ancestors(outline.group_of(from)).take_while(|&group| group != meeting);
                // In another instance of a repeat around both ends, the same edge may carry another shape.
                if folding.draws(outline, meeting) {
                    self.exits.record((outline, folding), (source, carrier), crossed);
                }
            }
            if self.gathered.insert((twin, carrier)) || (twin == node && source == carrier) {
                self.inputs[twin].push(carrier);
            }
            if let Some(last) = model[value].producer().filter(|&from| roles.of(from) == Role::Quantization) {
                let narrow = if model.op(last).kind == Kind::Quantize { Some(value) } else { model[last].input(0) };
                let dtype = |value| facts.ty(value).dtype();
                self.quantized[carrier] = narrow.and_then(dtype).filter(|&narrow| Some(narrow) != dtype(carrier));
            }
        }
    }
}

/// The innermost group that holds two nodes of one graph.
fn meeting(outline: &Outline, first: NodeId, second: NodeId) -> GroupId {
    let (mut first, mut second) = (outline.group_of(first), outline.group_of(second));
    while let Some(parent) = outline[first.max(second)].parent.filter(|_| first != second) {
        (first, second) = (first.min(second), parent);
    }
    first
}
