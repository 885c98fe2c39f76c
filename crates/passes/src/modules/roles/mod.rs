//! Which operators compute, and which are plumbing that a picture may hide.

mod broadcasts;
pub mod flow;
mod starts;
pub mod stored;
mod visibility;

use opscope_ir::{Category, GraphId, Kind, Model, NodeId, Origin, Owner, SecondaryMap, Type, ValueId};
use opscope_ops::set_of;
use rustc_hash::{FxHashMap, FxHashSet};

use self::{
    stored::is_learned,
    visibility::{is_cheap, is_essential, measures_others, only_measures},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    /// Works on the model's data. Only these nodes are visible.
    #[default]
    Compute,
    /// A constant, an identity, a cast to the same type, or an operator that reads nothing but weights and constants.
    Constant,
    /// Reads a size, is only measured, or reads nothing but sizes and constants, as a causal mask does.
    ShapeArithmetic,
    /// Half of a quantize and dequantize pair, or a conversion between quantized types, through which a value passes.
    Quantization,
}

/// What a value depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Basis {
    /// Weights and constants alone, with the stored value that it is a form of, if any.
    Constants(Option<ValueId>),
    /// Sizes too.
    Sizes(Option<ValueId>),
    /// Data, handed on unchanged from this value.
    Passed(ValueId),
    #[default]
    Data,
}

/// The most that any reader wants of a value.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Demand {
    #[default]
    Nothing,
    Size,
    Elements,
}

/// The role of every node of a model, in all its graphs.
pub struct Roles {
    roles: SecondaryMap<NodeId, Role>,
    bases: SecondaryMap<ValueId, Basis>,
    /// Whether a weight or constant holds learned numbers.
    learned: SecondaryMap<ValueId, bool>,
    orders: SecondaryMap<GraphId, Vec<NodeId>>,
    /// The nodes that make the first state of a stack from no data.
    starts: Vec<NodeId>,
}

impl Roles {
    pub fn new(model: &Model) -> Self {
        Self::with_types(model, |value| &model[value].ty)
    }

    /// With better types than the file declares, more casts and concatenations turn out to be identities.
    pub fn with_types<'t>(model: &Model, ty: impl Fn(ValueId) -> &'t Type) -> Self {
        let roles = Self::starting_from(model, &ty, &FxHashMap::default());
        let starts = starts::find(model, &roles, &ty);
        if starts.is_empty() { roles } else { Self::starting_from(model, &ty, &starts) }
    }

    fn starting_from<'t>(
        model: &Model,
        ty: &impl Fn(ValueId) -> &'t Type,
        starts: &FxHashMap<ValueId, ValueId>,
    ) -> Self {
        let as_start =
            |value| starts.get(&value).map(|&first| if first == value { Basis::Data } else { Basis::Passed(first) });
        let dtype = |value| ty(value).dtype();
        let mut roles = Self {
            roles: SecondaryMap::with_capacity(model.nodes.len()),
            bases: SecondaryMap::with_capacity(model.values.len()),
            learned: SecondaryMap::with_capacity(model.values.len()),
            orders: SecondaryMap::new(),
            starts: Vec::new(),
        };
        for (id, value) in &model.values {
            if matches!(value.origin, Origin::Weight(_)) {
                roles.bases[id] = as_start(id).unwrap_or(Basis::Constants(Some(id)));
                roles.learned[id] = is_learned(model, id);
            }
        }
        let kept = values_kept_quantized(model);
        let implicit = broadcasts::implicit(model, ty);
        let mut demands = SecondaryMap::new();
        for graph in graphs_outside_in(model) {
            let order = model.topological_order(graph);
            if matches!(model[graph].owner, Owner::Node(owner) if !roles.is_visible(owner)) {
                order.iter().for_each(|&node| roles.hide(model, node));
                roles.orders[graph] = order;
                continue;
            }
            for &id in &order {
                let (node, kind) = (&model[id], model.op(id).kind);
                if let Some((value, basis)) = node.output(0).and_then(|value| Some((value, as_start(value)?))) {
                    roles.bases[value] = basis;
                    match basis {
                        Basis::Data => roles.starts.push(id),
                        _ => roles.roles[id] = Role::Constant,
                    }
                    continue;
                }
                if let Some(source) = only_part(model, id, ty)
                    .or(node.input(0).filter(|_| implicit[id]))
                    .and_then(|part| roles.source(part))
                {
                    roles.roles[id] = Role::Constant;
                    node.present_outputs().for_each(|value| roles.bases[value] = Basis::Passed(source));
                    continue;
                }
                let dtypes = || node.input(0).and_then(dtype).zip(node.output(0).and_then(dtype));
                let is_idle =
                    matches!(kind, Kind::Cast | Kind::CastLike) && dtypes().is_some_and(|(from, to)| from == to);
                roles.classify(model, id, if is_idle { Kind::Identity } else { kind }, &kept);
            }
            roles.reveal_outputs(model, graph);
            roles.hide_measured(model, graph, &order, &mut demands);
            roles.orders[graph] = order;
        }
        roles
    }

    #[inline]
    pub fn of(&self, node: NodeId) -> Role {
        self.roles[node]
    }

    #[inline]
    pub fn is_visible(&self, node: NodeId) -> bool {
        self.roles[node] == Role::Compute
    }

    /// Where an edge that carries this value starts: an input, or a visible node's result. It looks through
    /// identities and quantization pairs. Weights, constants and sizes have no edge.
    #[inline]
    pub fn source(&self, value: ValueId) -> Option<ValueId> {
        match self.bases[value] {
            Basis::Data => Some(value),
            Basis::Passed(source) => Some(source),
            Basis::Constants(_) | Basis::Sizes(_) => None,
        }
    }

    /// The weight or constant that this value is, or is a transposed, dequantized or sliced form of.
    #[inline]
    pub fn stored(&self, value: ValueId) -> Option<ValueId> {
        match self.bases[value] {
            Basis::Constants(stored) | Basis::Sizes(stored) => stored,
            Basis::Data | Basis::Passed(_) => None,
        }
    }

    /// The node itself or, for an If that always takes a branch of one visible operator, that operator.
    /// `None` if that branch computes nothing.
    pub fn effective(&self, model: &Model, node: NodeId) -> Option<NodeId> {
        let taken = model.has_bodies(node).then(|| set_of(model.op(node)).only_branch(&model[node])).flatten();
        let Some(taken) = taken else { return Some(node) };
        let nodes = model[taken].nodes.iter();
        let mut visible =
            nodes.filter(|&&inner| self.is_visible(inner)).filter_map(|&inner| self.effective(model, inner));
        let first = visible.next()?;
        Some(if visible.next().is_none() { first } else { node })
    }

    pub(crate) fn is_start(&self, node: NodeId) -> bool {
        self.starts.contains(&node)
    }

    /// Whether a value is the same in every run.
    pub fn is_constant(&self, value: ValueId) -> bool {
        matches!(self.bases[value], Basis::Constants(_))
    }

    /// All nodes of a graph, in topological order.
    pub(crate) fn order(&self, graph: GraphId) -> &[NodeId] {
        &self.orders[graph]
    }

    /// The learned weights that a node reads, directly or through hidden nodes.
    pub(crate) fn learned(&self, model: &Model, node: NodeId) -> impl Iterator<Item = ValueId> {
        model[node].present_inputs().filter_map(|value| self.stored(value)).filter(|&value| self.learned[value])
    }

    fn classify(&mut self, model: &Model, id: NodeId, kind: Kind, kept: &SecondaryMap<ValueId, bool>) {
        let node = &model[id];
        let source = node.input(0).and_then(|value| self.source(value));
        let fixed_scale = || node.present_inputs().skip(1).all(|value| self.source(value).is_none());
        let (role, basis) = match (kind, source) {
            (Kind::Constant, _) => {
                node.present_outputs().for_each(|value| self.learned[value] = is_learned(model, value));
                (Role::Constant, Basis::Constants(node.output(0)))
            }
            _ if only_measures(kind) => (Role::ShapeArithmetic, Basis::Sizes(None)),
            (Kind::Identity, Some(source)) => (Role::Constant, Basis::Passed(source)),
            (Kind::Identity, None) if let Some(input) = node.input(0) => {
                (role_of(self.bases[input]), self.bases[input])
            }
            (Kind::Quantize | Kind::Dequantize, Some(source)) if only_changes_type(model, id) => {
                (Role::Quantization, Basis::Passed(source))
            }
            (Kind::Quantize, Some(source)) if fixed_scale() && node.present_outputs().all(|value| !kept[value]) => {
                (Role::Quantization, Basis::Passed(source))
            }
            (Kind::Dequantize, Some(source)) if self.is_pair(model, id) => (Role::Quantization, Basis::Passed(source)),
            (Kind::FakeQuantize, Some(source)) if fixed_scale() => (Role::Quantization, Basis::Passed(source)),
            (Kind::If | Kind::Loop, _) if self.only_checks(model, id) => (Role::ShapeArithmetic, Basis::Sizes(None)),
            (_, Some(_)) => return,
            (Kind::Slice, None) if let Some(stack) = self.scanned(model, id) => {
                (Role::ShapeArithmetic, Basis::Sizes(Some(stack)))
            }
            // It sets something up, and could have no edge.
            _ if node.outputs.is_empty() && model.has_bodies(id) && model.reads(id).next().is_none() => {
                (Role::Constant, Basis::Constants(None))
            }
            _ if is_essential(model.op(id)) => return,
            _ => match self.derived(model, id, kind) {
                Some(basis) => (role_of(basis), basis),
                None => return,
            },
        };
        self.roles[id] = role;
        node.present_outputs().for_each(|value| self.bases[value] = basis);
    }

    /// The stacked weights of which a node in a loop takes those for one pass.
    fn scanned(&self, model: &Model, id: NodeId) -> Option<ValueId> {
        let is_in_loop =
            matches!(model[model[id].graph].owner, Owner::Node(owner) if model.op(owner).kind == Kind::Loop);
        self.stored(model[id].input(0).filter(|_| is_in_loop)?).filter(|&stack| self.learned[stack])
    }

    fn hide(&mut self, model: &Model, node: NodeId) {
        self.roles[node] = Role::ShapeArithmetic;
        model[node].present_outputs().for_each(|value| self.bases[value] = Basis::Sizes(None));
    }

    /// Whether a node and its bodies make no tensor and only measure data, as `if x.dim() != 4: raise …` does.
    fn only_checks(&self, model: &Model, id: NodeId) -> bool {
        let graphs: FxHashSet<_> = model[id].bodies().flat_map(|(_, body)| model.graphs_within(body)).collect();
        let reads_no_data = |value: ValueId| graphs.contains(&model[value].graph) || self.source(value).is_none();
        let is_harmless = |node: NodeId| {
            let results = model[node].bodies().flat_map(|(_, body)| model[body].outputs.iter().copied());
            model[node].present_outputs().all(|value| is_bookkeeping(&model[value].ty))
                && (only_measures(model.op(node).kind)
                    || model[node].present_inputs().chain(results).all(reads_no_data))
        };
        is_harmless(id) && graphs.iter().flat_map(|&graph| &model[graph].nodes).all(|&node| is_harmless(node))
    }

    fn is_pair(&self, model: &Model, dequantize: NodeId) -> bool {
        let producer = model[dequantize].input(0).and_then(|value| model[value].producer());
        producer.is_some_and(|node| self.roles[node] == Role::Quantization)
    }

    /// The basis of a node's results, if it reads no data.
    fn derived(&self, model: &Model, id: NodeId, kind: Kind) -> Option<Basis> {
        let node = &model[id];
        let inputs = || node.present_inputs().take(if measures_others(kind) { 1 } else { usize::MAX });
        if inputs().any(|value| self.source(value).is_some()) || model.has_bodies(id) {
            return None;
        }
        let sized = inputs().any(|value| !self.is_constant(value));
        let weights = inputs().filter_map(|value| self.stored(value)).filter(|&value| self.learned[value]);
        let largest = weights
            .filter_map(|value| Some((value, model.stored_tensor(value)?)))
            .reduce(|best, next| if next.1.elements() > best.1.elements() { next } else { best });
        // A position embedding reads only sizes, yet it is a layer.
        let is_table = largest.is_some_and(|(value, tensor)| model[value].weight().is_some() && tensor.dims.len() == 2);
        if is_table && (kind == Kind::Embedding || kind == Kind::Gather && sized) {
            return None;
        }
        // A weight that is cut to size is still that weight; a table of angles made from one is not.
        let is_mixed = sized && matches!(model.op(id).category, Category::Math | Category::Activation);
        let stored = largest.map(|(value, _)| value).filter(|_| !is_mixed);
        Some(if sized { Basis::Sizes(stored) } else { Basis::Constants(stored) })
    }

    /// Hides the cheap operators whose results are only ever measured.
    fn hide_measured(
        &mut self,
        model: &Model,
        graph: GraphId,
        order: &[NodeId],
        demands: &mut SecondaryMap<ValueId, Demand>,
    ) {
        model[graph].outputs.iter().for_each(|&output| demands[output] = Demand::Elements);
        for &node in order.iter().rev() {
            let demand = || model[node].present_outputs().map(|value| demands[value]).max();
            if self.is_visible(node) && is_cheap(model.op(node)) && demand() == Some(Demand::Size) {
                self.hide(model, node);
            }
            let own = if self.roles[node] == Role::ShapeArithmetic { Demand::Size } else { Demand::Elements };
            model.reads(node).for_each(|value| demands[value] = demands[value].max(own));
        }
    }

    /// Shows how an output is made, if no data goes into it.
    fn reveal_outputs(&mut self, model: &Model, graph: GraphId) {
        let mut pending = model[graph].outputs.clone();
        while let Some(value) = pending.pop() {
            let hidden = model[value].producer().filter(|_| self.source(value).is_none());
            let Some(node) = hidden.filter(|&node| model[node].graph == graph) else { continue };
            let sized = !self.is_constant(value);
            self.roles[node] = Role::Compute;
            model[node].present_outputs().for_each(|output| self.bases[output] = Basis::Data);
            pending.extend(model[node].present_inputs().filter(|&input| {
                let literal = model[input].producer().is_some_and(|from| model.op(from).is_constant());
                !(literal || sized && self.is_constant(input))
            }));
        }
    }
}

/// The other operand of a concatenation with an empty constant, as which PyTorch starts a key-value cache.
fn only_part<'t>(model: &Model, node: NodeId, ty: impl Fn(ValueId) -> &'t Type) -> Option<ValueId> {
    let is_empty = |value| matches!(ty(value).shape(), Some([length]) if length.fixed() == Some(0));
    let [Some(first), Some(second)] = model[node].inputs[..] else { return None };
    (model.op(node).kind == Kind::Concat && is_empty(first)).then_some(second)
}

/// Whether a conversion has no scale of its own, because the values on either side carry their quantization.
fn only_changes_type(model: &Model, node: NodeId) -> bool {
    let node = &model[node];
    node.inputs.len() == 1
        && node.present_inputs().chain(node.present_outputs()).any(|end| model.quantization(end).is_some())
}

fn is_bookkeeping(ty: &Type) -> bool {
    match ty {
        Type::Scalar(_) | Type::Opaque(_) => true,
        Type::Sequence(inner) | Type::Optional(inner) => is_bookkeeping(inner),
        Type::Tuple(members) => members.iter().all(is_bookkeeping),
        _ => false,
    }
}

fn role_of(basis: Basis) -> Role {
    if matches!(basis, Basis::Sizes(_)) { Role::ShapeArithmetic } else { Role::Constant }
}

/// Every graph that is in use, each after the graph that holds it.
pub(crate) fn graphs_outside_in(model: &Model) -> Vec<GraphId> {
    let tops = std::iter::once(GraphId::MAIN).chain(model.functions.values().map(|function| function.graph));
    tops.flat_map(|top| model.graphs_within(top)).collect()
}

/// The values that something other than a dequantization reads.
fn values_kept_quantized(model: &Model) -> SecondaryMap<ValueId, bool> {
    let mut kept = SecondaryMap::new();
    if model.operators().values().any(|op| op.kind == Kind::Quantize) {
        let readers = model.nodes.values().filter(|node| model[node.op].kind != Kind::Dequantize);
        let outputs = model.graphs.values().flat_map(|graph| graph.outputs.iter().copied());
        readers.flat_map(|node| node.present_inputs()).chain(outputs).for_each(|value| kept[value] = true);
    }
    kept
}
