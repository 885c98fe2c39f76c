//! A model reduced to what it computes: no constants, identities or changes of precision.

use opscope_ir::{
    Data, EntityRef, GraphId, Kind, Model, NodeId, PrimaryMap, SecondaryMap, Tensor, Uses, ValueId, Weight,
};
use opscope_ops::{FloatForm, described, set_of};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Rules, attributes, quantized};
use crate::{hashing::hash_of, shapes::Shapes};

/// Constants up to this long are settings, which read better as numbers than as statistics.
pub const SHORT: u64 = 8;

opscope_ir::ids!(VertexId "x");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Input(ValueId),
    Output(ValueId),
    Node(NodeId),
    /// An input or output of a body. These are further operands of the body's owner.
    Port(ValueId),
}

pub struct Vertex {
    pub element: Element,
    pub operands: SmallVec<[Operand; 2]>,
    /// Equal for one operator at any precision.
    pub kind: u64,
    /// Equal if the attributes are.
    pub settings: u64,
    /// Equal if kind, settings and the shapes of weights are.
    pub label: u64,
    pub is_commutative: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Operand {
    /// Left out, or in a broken model not made before it is read.
    #[default]
    Absent,
    /// One of a vertex's results.
    Result(VertexId, u32),
    Stored(ValueId),
}

pub struct Network<'a> {
    pub model: &'a Model,
    pub shapes: &'a Shapes,
    pub rules: Rules,
    /// Each after its operands.
    pub vertices: PrimaryMap<VertexId, Vertex>,
    pub readers: SecondaryMap<VertexId, SmallVec<[VertexId; 2]>>,
    /// The nodes that change the precision of a vertex's results.
    pub conversions: FxHashMap<VertexId, Vec<NodeId>>,
    /// The same for weights that are converted as the model runs.
    pub weight_conversions: FxHashMap<ValueId, Vec<NodeId>>,
    /// Weights and constants that only serve quantization.
    pub is_auxiliary: SecondaryMap<ValueId, bool>,
    /// Where among the operands of an owner each of its bodies' inputs and outputs start.
    run_starts: FxHashMap<VertexId, Vec<usize>>,
    operands: SecondaryMap<ValueId, Operand>,
    is_helper: SecondaryMap<NodeId, bool>,
    /// Whether a matrix that is transposed as the model runs counts as that matrix. Quantizers add such steps.
    sees_through_transposes: bool,
}

impl<'a> Network<'a> {
    pub fn new(model: &'a Model, shapes: &'a Shapes, rules: Rules, sees_through_transposes: bool) -> Self {
        let (readers, conversions, weight_conversions, is_auxiliary, operands, is_helper) = Default::default();
        let vertices = PrimaryMap::with_capacity(model.nodes.len());
        let mut network = Self {
            model,
            shapes,
            rules,
            vertices,
            readers,
            conversions,
            weight_conversions,
            is_auxiliary,
            run_starts: FxHashMap::default(),
            operands,
            is_helper,
            sees_through_transposes,
        };
        network.add_graph(GraphId::MAIN, &Uses::new(model));
        network
    }

    pub fn operand(&self, value: ValueId) -> Operand {
        if self.model.stored_tensor(value).is_some() { Operand::Stored(value) } else { self.operands[value] }
    }

    /// A vertex's own operands, and then the inputs and the outputs of each body. Each run may grow by itself.
    pub fn runs(&self, vertex: VertexId) -> SmallVec<[&[Operand]; 1]> {
        let operands = &self.vertices[vertex].operands;
        let starts = self.run_starts.get(&vertex).into_iter().flatten().copied();
        let mut start = 0;
        starts.chain([operands.len()]).map(|end| &operands[std::mem::replace(&mut start, end)..end]).collect()
    }

    /// The weight or constant that a value is, perhaps by way of identities.
    pub fn stored(&self, value: ValueId) -> Option<ValueId> {
        self.operand(value).stored()
    }

    pub fn tensor(&self, stored: ValueId) -> &'a Tensor {
        self.model.stored_tensor(stored).expect("only values with a tensor become stored operands")
    }

    pub fn weight(&self, stored: ValueId) -> Weight<'a> {
        self.model.weight(stored).expect("only values with a tensor become stored operands")
    }

    /// A node without a name goes by its first result's.
    pub fn name(&self, vertex: VertexId) -> &'a str {
        let model = self.model;
        match self.vertices[vertex].element {
            Element::Input(value) | Element::Output(value) | Element::Port(value) => &model[value].name,
            Element::Node(node) if !model[node].name.is_empty() => &model[node].name,
            Element::Node(node) => {
                model[node].present_outputs().next().map_or(&model.op(node).name, |v| &model[v].name)
            }
        }
    }

    /// Returns the graph's ends. Recurses as deep as bodies nest, which is limited.
    fn add_graph(&mut self, graph: GraphId, uses: &Uses) -> Vec<VertexId> {
        let (model, is_main) = (self.model, graph == GraphId::MAIN);
        let mut ends = Vec::new();
        for (position, &input) in model[graph].inputs.iter().enumerate() {
            let element = if is_main { Element::Input(input) } else { Element::Port(input) };
            let vertex = self.push(element, hash_of(("input", (!is_main).then_some(position))), SmallVec::new());
            self.operands[input] = Operand::Result(vertex, 0);
            ends.push(vertex);
        }
        let order = model.topological_order(graph);
        let readings: FxHashMap<_, _> = order
            .iter()
            .filter_map(|&node| Some((node, set_of(model.op(node)).float_form(model, uses, node)?)))
            .inspect(|(_, reading)| reading.helpers.iter().for_each(|&helper| self.absorb(helper)))
            .collect();
        order.into_iter().for_each(|node| self.add_node(node, readings.get(&node), uses));
        for &output in &model[graph].outputs {
            let element = if is_main { Element::Output(output) } else { Element::Port(output) };
            ends.push(self.push(element, hash_of(("output", is_main)), [self.operand(output)].into_iter().collect()));
        }
        ends
    }

    fn add_node(&mut self, id: NodeId, reading: Option<&FloatForm>, uses: &Uses) {
        let (model, node, op) = (self.model, &self.model[id], self.model.op(id));
        let holds_tensor = op.is_constant() && node.output(0).is_some_and(|value| model.stored_tensor(value).is_some());
        if self.is_helper[id] || holds_tensor || self.pass_through(id) {
            return;
        }
        let mut operands: SmallVec<[Operand; 2]> = match reading {
            Some(reading) => self.quantized_operands(id, reading),
            None => node.inputs.iter().map(|value| value.map_or(Operand::Absent, |v| self.operand(v))).collect(),
        };
        while operands.last() == Some(&Operand::Absent) {
            operands.pop();
        }
        let mut bodies: Vec<_> = node.bodies().collect();
        bodies.sort_by_key(|body| body.0);
        let mut run_starts = Vec::new();
        for (_, body) in bodies {
            run_starts.extend([operands.len(), operands.len() + model[body].inputs.len()]);
            operands.extend(self.add_graph(body, uses).into_iter().map(|end| Operand::Result(end, 0)));
        }
        let name = reading.map_or((&*op.domain, &*op.name), |reading| (reading.domain, reading.name));
        let vertex = self.push(Element::Node(id), hash_of(name), operands);
        if !run_starts.is_empty() {
            self.run_starts.insert(vertex, run_starts);
        }
        self.vertices[vertex].is_commutative = matches!(op.kind, Kind::Binary(function) if function.is_commutative());
        let last = reading.and_then(|reading| reading.helpers.last()).map_or(node, |&helper| &model[helper]);
        for (slot, output) in (0..).zip(&last.outputs) {
            output.inspect(|&output| self.operands[output] = Operand::Result(vertex, slot));
        }
    }

    /// Whether a node only hands a value on, perhaps at another precision.
    fn pass_through(&mut self, id: NodeId) -> bool {
        let (model, shapes) = (self.model, self.shapes);
        let Some((input, output)) = model[id].input(0).zip(model[id].output(0)) else { return false };
        let is_identity = model.op(id).is_identity();
        let is_matrix = || self.stored(input).is_some_and(|stored| self.tensor(stored).dims.len() == 2);
        let turns = self.sees_through_transposes && model.op(id).kind == Kind::Transpose && is_matrix();
        if !is_identity && !turns && !quantized::converts(model, id, |value| shapes.ty(value).dtype()) {
            return false;
        }
        let operand = self.operand(input);
        self.operands[output] = operand;
        if is_identity {
            return true;
        }
        self.mark_auxiliary(model[id].present_inputs().skip(1));
        // A description reads each weight in one way, however it is stored.
        let is_decoded = model.op(id).kind == Kind::Dequantize
            && (model.op(id).set == described::DOMAIN || self.holds_known_codes(input));
        match operand {
            _ if is_decoded => {}
            Operand::Result(vertex, _) => self.conversions.entry(vertex).or_default().push(id),
            Operand::Stored(weight) => self.weight_conversions.entry(weight).or_default().push(id),
            Operand::Absent => {}
        }
        true
    }

    /// Whether a value is stored codes that can be decoded, or was looked up in such.
    fn holds_known_codes(&self, value: ValueId) -> bool {
        let table = || self.stored(self.model[self.model[value].producer()?].input(0)?);
        let affine = self.stored(value).or_else(table).and_then(|stored| self.weight(stored).quantization?.as_affine());
        affine.is_some_and(|affine| affine.rounded_to.is_none())
    }

    fn quantized_operands(&mut self, id: NodeId, reading: &FloatForm) -> SmallVec<[Operand; 2]> {
        let model = self.model;
        self.mark_auxiliary(model[id].present_inputs().filter(|&value| !reading.operands.contains(&Some(value))));
        reading.operands.iter().map(|value| value.map_or(Operand::Absent, |value| self.operand(value))).collect()
    }

    fn absorb(&mut self, helper: NodeId) {
        let model = self.model;
        self.is_helper[helper] = true;
        self.mark_auxiliary(model[helper].present_inputs());
    }

    fn mark_auxiliary(&mut self, values: impl Iterator<Item = ValueId>) {
        for value in values {
            self.stored(value).inspect(|&stored| self.is_auxiliary[stored] = true);
        }
    }

    fn push(&mut self, element: Element, kind: u64, operands: SmallVec<[Operand; 2]>) -> VertexId {
        let id = VertexId::new(self.vertices.len());
        let settings = if let Element::Node(node) = element { attributes::fingerprint(self.model, node) } else { 0 };
        let mut label = hash_of((kind, settings));
        for operand in &operands {
            match *operand {
                Operand::Result(source, _) if self.readers[source].last() != Some(&id) => self.readers[source].push(id),
                Operand::Stored(stored) => label = hash_of((label, self.weight(stored).dims(), self.indices(stored))),
                _ => {}
            }
        }
        self.vertices.push(Vertex { element, operands, kind, settings, label, is_commutative: false })
    }

    /// Axes and sizes tell operators apart, where they can be had without reading a file.
    fn indices(&self, stored: ValueId) -> Option<u64> {
        let tensor = self.tensor(stored);
        let in_memory = matches!(&tensor.data, Data::Raw(source) | Data::Varints(source) if source.is_in_memory());
        let is_indices = tensor.dtype == opscope_ir::DType::Int64 && tensor.elements() <= SHORT;
        (in_memory && is_indices).then(|| attributes::of_tensor(tensor))
    }
}

impl Operand {
    pub fn source(self) -> Option<VertexId> {
        if let Self::Result(vertex, _) = self { Some(vertex) } else { None }
    }

    pub fn stored(self) -> Option<ValueId> {
        if let Self::Stored(value) = self { Some(value) } else { None }
    }
}

impl Vertex {
    pub fn sources(&self) -> impl Iterator<Item = VertexId> + '_ {
        self.operands.iter().filter_map(|operand| operand.source())
    }

    pub fn weights(&self) -> impl Iterator<Item = ValueId> + '_ {
        self.operands.iter().filter_map(|operand| operand.stored())
    }
}
