//! Turns an exported graph and its bodies into the model's.

use std::sync::Arc;

use opscope_ir::{
    Attribute, AttributeValue, DType, GraphId, Model, Node, Notes, Operator, Port, ScopeId, Slots, TensorType, Type,
    ValueId,
};
use opscope_ops::torch;
use rustc_hash::FxHashMap;

use super::{
    argument::{self, Argument},
    operators::{self, OPERANDS},
    program::{self, Body},
    symbols::Symbols,
};
use crate::provenance::{Scopes, traceback_line};

pub struct Builder {
    pub model: Model,
    pub symbols: Symbols,
    scopes: Scopes,
}

/// A graph being read. Each has its own names and sees no others.
pub struct Frame<'p> {
    pub id: GraphId,
    pub graph: &'p program::Graph,
    pub values: FxHashMap<&'p str, ValueId>,
    /// Script objects, which are neither inputs nor tensors, by the name of their attribute.
    pub objects: FxHashMap<&'p str, &'p str>,
    /// The module of nodes that name none.
    scope: Option<ScopeId>,
}

impl<'p> Frame<'p> {
    pub fn new(id: GraphId, graph: &'p program::Graph, scope: Option<ScopeId>) -> Self {
        Self { id, graph, values: FxHashMap::default(), objects: FxHashMap::default(), scope }
    }
}

/// A node being put together.
struct Call {
    ports: Vec<Port>,
    slots: Slots,
    attributes: Vec<Attribute>,
    scope: Option<ScopeId>,
    /// What the last inputs of each body stand for.
    captures: Vec<ValueId>,
}

impl Builder {
    pub fn new(model: Model, symbols: Symbols) -> Self {
        Self { model, symbols, scopes: Scopes::default() }
    }

    pub fn declared_type(&mut self, graph: &program::Graph, name: &str) -> Type {
        if let Some(tensor) = graph.tensor_values.get(name) {
            let shape = tensor.sizes.iter().map(|size| self.symbols.dim(size)).collect();
            return Type::Tensor(TensorType { dtype: argument::dtype(tensor.dtype), shape: Some(shape) });
        }
        let numbers = [
            (&graph.sym_int_values, DType::Int64),
            (&graph.sym_bool_values, DType::Bool),
            (&graph.sym_float_values, DType::Float64),
        ];
        numbers
            .iter()
            .find(|(values, _)| values.contains_key(name))
            .map_or(Type::Unknown, |&(_, dtype)| Type::Scalar(dtype))
    }

    pub fn add_input<'p>(&mut self, frame: &mut Frame<'p>, name: &'p str) {
        let ty = self.declared_type(frame.graph, name);
        frame.values.insert(name, self.model.add_input(frame.id, name, ty));
    }

    /// Adds the nodes and outputs of a graph whose inputs are in place.
    pub fn fill(&mut self, frame: &mut Frame) {
        for node in &frame.graph.nodes {
            self.add_node(frame, node);
        }
        for name in frame.graph.outputs.iter().flat_map(Argument::leaves).filter_map(Argument::name) {
            let value = self.value(frame, name);
            self.model[frame.id].outputs.push(value);
        }
    }

    fn value<'p>(&mut self, frame: &mut Frame<'p>, name: &'p str) -> ValueId {
        *frame.values.entry(name).or_insert_with(|| self.model.add_value(frame.id, name))
    }

    fn add_node<'p>(&mut self, frame: &mut Frame<'p>, source: &'p program::Node) {
        let mut operator = operators::operator(&source.target);
        let scope = self.scopes.enter(&mut self.model, source.metadata.modules()).or(frame.scope);
        let line = traceback_line(&source.metadata.stack_trace);
        let call = self.call(frame, source, &operator, scope);
        operator.inputs = call.ports;
        let outputs = self.outputs(frame, source, &mut operator);
        let first_output = outputs.iter().flatten().next().map(|&value| self.model[value].name.clone());
        let op = self.model.intern(operator);
        self.model.add_node(Node {
            name: source.name.clone().or(first_output).unwrap_or_default(),
            inputs: call.slots,
            outputs,
            attributes: call.attributes.into(),
            scope,
            notes: (!line.is_empty()).then(|| Box::new(Notes { source: line, ..Notes::default() })),
            ..Node::new(op, frame.id)
        });
    }

    /// A list of results, as `split` has, takes a slot for each element.
    fn outputs<'p>(&mut self, frame: &mut Frame<'p>, source: &'p program::Node, operator: &mut Operator) -> Slots {
        if source.outputs.iter().any(|output| matches!(output, Argument::List(_))) {
            operator.outputs = vec![Port { variadic: true, ..Port::new("outputs") }];
        }
        let define = |output: &'p Argument| {
            let name = output.name()?;
            let value = self.model.add_value(frame.id, name);
            self.model[value].ty = self.declared_type(frame.graph, name);
            frame.values.insert(name, value);
            Some(value)
        };
        source.outputs.iter().flat_map(Argument::leaves).map(define).collect()
    }

    /// Puts arguments in the order of the schema's ports, followed by any that the schema does not have.
    fn call<'p>(
        &mut self,
        frame: &mut Frame<'p>,
        source: &'p program::Node,
        op: &Operator,
        scope: Option<ScopeId>,
    ) -> Call {
        let name = |(position, input): (usize, &'p program::NamedArgument)| match input.name.as_str() {
            "" => (operators::positional_name(op, position), &input.arg),
            name => (name.to_owned(), &input.arg),
        };
        let mut given: Vec<_> = source.inputs.iter().enumerate().map(name).collect();
        let captures = if op.domain == "higher_order" { self.take_captures(frame, &mut given) } else { Vec::new() };
        let mut call = Call { ports: Vec::new(), slots: Slots::new(), attributes: Vec::new(), scope, captures };
        for port in &op.inputs {
            match given.iter().position(|(name, _)| *name == port.name) {
                Some(index) => self.pass(frame, &mut call, port.clone(), given.remove(index).1),
                None => call.push(port.clone(), None),
            }
        }
        for (name, argument) in given {
            self.pass(frame, &mut call, Port::new(name), argument);
        }
        call
    }

    /// An exported body is handed everything that it uses. In the model it refers to outer values directly.
    fn take_captures<'p>(&mut self, frame: &mut Frame<'p>, given: &mut Vec<(String, &'p Argument)>) -> Vec<ValueId> {
        let operands = given.iter().filter(|(name, _)| name == OPERANDS).flat_map(|(_, argument)| argument.leaves());
        let Some(names) = operands.map(Argument::name).collect::<Option<Vec<_>>>() else { return Vec::new() };
        let too_few =
            |argument: &Argument| matches!(argument, Argument::Body(body) if body.graph.inputs.len() < names.len());
        if given.iter().any(|(_, argument)| too_few(argument))
            || names.iter().any(|name| frame.objects.contains_key(name))
        {
            return Vec::new();
        }
        given.retain(|(name, _)| name != OPERANDS);
        names.into_iter().map(|name| self.value(frame, name)).collect()
    }

    fn pass<'p>(&mut self, frame: &mut Frame<'p>, call: &mut Call, port: Port, argument: &'p Argument) {
        let leaves = argument.leaves();
        let mut slot = |leaf: &&'p Argument| {
            leaf.name().filter(|name| !frame.objects.contains_key(name)).map(|name| self.value(frame, name))
        };
        let slots: Vec<_> = leaves.iter().map(&mut slot).collect();
        if slots.is_empty() || slots.contains(&None) {
            let value = self.attribute(frame, call, argument);
            call.attributes.push(Attribute::new(Arc::from(port.name.as_str()), value));
        }
        match argument {
            Argument::Body(_) => {}
            Argument::List(_) if slots.iter().any(Option::is_some) => {
                (0..).zip(slots).for_each(|(index, slot)| call.push(torch::element_port(&port.name, index), slot));
            }
            _ => call.push(port, slots.first().copied().flatten()),
        }
    }

    /// A value among constants is shown by its name: `[sym_size_int, -1, 64]`.
    fn attribute(&mut self, frame: &Frame, call: &Call, argument: &Argument) -> AttributeValue {
        match argument {
            Argument::Constant(value) => value.clone(),
            Argument::Value(name) => {
                AttributeValue::Symbol(frame.objects.get(&**name).copied().unwrap_or(name).to_owned())
            }
            Argument::Formula(_) => AttributeValue::Symbol(self.symbols.dim(argument).to_string()),
            Argument::Body(body) => AttributeValue::Graph(self.add_body(body, call)),
            Argument::List(items) => {
                torch::list_attribute(items.iter().map(|item| self.attribute(frame, call, item)).collect())
            }
        }
    }

    /// The depth of this recursion is bounded by that of the JSON.
    fn add_body(&mut self, body: &Body, call: &Call) -> GraphId {
        let mut frame = Frame::new(self.model.add_graph(&body.name), &body.graph, call.scope);
        let own = body.graph.inputs.len().saturating_sub(call.captures.len());
        for (position, input) in body.graph.inputs.iter().enumerate() {
            match (input.name(), position.checked_sub(own)) {
                (Some(name), Some(capture)) => drop(frame.values.insert(name, call.captures[capture])),
                (Some(name), None) => self.add_input(&mut frame, name),
                (None, _) => {}
            }
        }
        self.fill(&mut frame);
        frame.id
    }
}

impl Call {
    fn push(&mut self, port: Port, slot: Option<ValueId>) {
        self.ports.push(port);
        self.slots.push(slot);
    }
}
