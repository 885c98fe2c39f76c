//! The main graph: an entry's inputs and outputs, and all that lies between them.

use std::rc::Rc;

use opscope_ir::{DType, Diagnostic, GraphId, Kind, SecondaryMap, Subject, Type, ValueId};
use opscope_ops::tensorflow::DataType;

use super::{
    super::{
        checkpoint::stem,
        constants,
        entries::{Entry, Start, Terminal, terminals},
        flow::Flow,
        library::Callee,
        message::{Message, damaged},
        network,
        numbers::{argument, attribute, function, meta_graph, object, objects, operator, signature, trace},
        tensors,
    },
    Builder, Frame, Made, Result, add_note,
};
use crate::{Loaded, name_scopes};

const MAIN: GraphId = GraphId::MAIN;

impl<'a> Builder<'_, 'a> {
    pub fn build(mut self, flow: Flow<'a>, entry: &Entry<'a>) -> Result<Loaded> {
        if let Some(name) = flow.repeated {
            self.diagnostics.push(Diagnostic::error(Subject::Model, format!("several nodes have the name '{name}'")));
        }
        let has_variables = flow.nodes.iter().any(|node| node.is_variable());
        match entry.start {
            Start::Signature(stored) => self.signature(flow, stored)?,
            Start::Trace(name, stored) => self.trace(flow, entry.meta, name, stored)?,
            Start::WholeGraph => self.whole_graph(flow)?,
        }
        constants::quantize(&mut self.model);
        constants::assign_roles(&mut self.model, &self.constants, has_variables);
        constants::set_states_apart(&mut self.model);
        name_scopes::assign_by_names(&mut self.model);
        if let Some(reason) = &self.variables.fault {
            self.diagnostics.push(Diagnostic::warning(Subject::Model, format!("variables have no values: {reason}")));
        }
        for (name, count) in ["training state", "other variables"].into_iter().zip(self.variables.left_out()) {
            if count > 0 {
                self.model.metadata.properties.push((name.to_owned(), format!("{count} in the checkpoint, left out")));
            }
        }
        Ok(Loaded { model: self.model, diagnostics: self.diagnostics })
    }

    fn signature(&mut self, mut flow: Flow<'a>, stored: Message<'a>) -> Result {
        let [inputs, outputs] = [signature::INPUTS, signature::OUTPUTS].map(|field| {
            let ends = terminals(stored, field).into_iter().map(|own| (flow.resolve(own.tensor, self.library), own));
            ends.collect::<Vec<_>>()
        });
        let flow = Rc::new(flow);
        let mut frame = Frame::new(flow.clone(), MAIN, String::new());
        for (end, Terminal { name, tensor, shape }) in inputs {
            let mut ty = self.input_type(&frame, &flow.nodes[end.node], end.slot)?;
            if let Type::Tensor(own) = &mut ty {
                own.shape = own.shape.take().or(shape);
            }
            self.charge(end.slot)?;
            let value = self.model.add_input(MAIN, name, ty);
            add_note(&mut self.model[value].notes, "tensor", tensor);
            let Made { values, .. } = frame.made.entry(end.node).or_default();
            values.resize(values.len().max(end.slot + 1), None);
            values[end.slot] = Some(value);
        }
        self.run(&mut frame, outputs.iter().map(|(end, _)| end.node))?;
        for (end, Terminal { name, tensor, .. }) in outputs {
            // That of a signature which only runs something has no value.
            if flow.nodes[end.node].op == "NoOp" {
                continue;
            }
            let mut value = self.value(&mut frame, end);
            // Its name is taken, by an input, a weight or another output.
            let is_named = self.model[value].producer().is_none() || self.model[value].notes.is_some();
            if is_named && !flow.nodes[end.node].op.is_empty() {
                let id = self.add(&frame, "Identity", &name, &[value], Vec::new(), vec![Type::Unknown])?;
                value = self.model[id].output(0).unwrap_or(value);
            }
            self.model[value].name = name;
            add_note(&mut self.model[value].notes, "tensor", tensor);
            self.model[MAIN].outputs.push(value);
        }
        self.drop_unread_weights();
        Ok(())
    }

    /// A function's last arguments are the objects that it has captured.
    fn trace(&mut self, flow: Flow<'a>, meta: Message<'a>, name: &'a str, stored: Message<'a>) -> Result {
        let definition = self.library.stored(name).ok_or_else(|| damaged(&format!("the function '{name}'")))?;
        let declared: Vec<_> = definition.get(function::SIGNATURE).all(operator::INPUTS).collect();
        let shapes = definition.map(function::ATTRIBUTES).into_iter().find(|(name, _)| *name == "_input_shapes");
        let mut shapes = shapes.unwrap_or_default().1.get(attribute::LIST).all(attribute::SHAPE);
        let objects: Vec<_> = meta.get(meta_graph::OBJECTS).all(objects::NODES).collect();
        let variables = self.variables.nodes_of_objects(meta, &flow);
        let node_of = |id: i64| {
            let constant = objects.get(id as usize)?.find(object::CONSTANT).map(|own| own.text(object::NAMES));
            flow.position(constant.or(variables[id as usize])?)
        };
        let bound: Vec<_> = stored.ints(trace::BOUND_INPUTS).map(node_of).collect();
        let given = std::iter::repeat_n(None, declared.len().saturating_sub(bound.len())).chain(bound.iter().copied());
        let mut frame = Frame::new(Rc::new(flow), MAIN, String::new());
        self.run(&mut frame, bound.iter().flatten().copied())?;
        let mut arguments = Vec::new();
        for (own, node) in declared.iter().zip(given) {
            let (mut ty, shape) = (DataType(own.int(argument::TYPE)).ty(), shapes.next());
            if let Type::Tensor(tensor) = &mut ty {
                tensor.shape = shape.and_then(tensors::shape);
            }
            let captured = node.and_then(|node| *frame.made.get(&node)?.values.first()?);
            arguments.push(captured.unwrap_or_else(|| self.model.add_input(MAIN, own.text(argument::NAME), ty)));
        }
        if let Some(function) = self.function(Callee { name, attributes: Vec::new() }, name, arguments.len())? {
            self.model[MAIN].outputs = self.unfold(&frame, "", &function, MAIN, &arguments)?;
        }
        self.drop_unread_weights();
        Ok(())
    }

    fn whole_graph(&mut self, flow: Flow<'a>) -> Result {
        let (network, flow) = (network::find(&flow), Rc::new(flow));
        let mut frame = Frame::new(flow.clone(), MAIN, String::new());
        // Inputs keep the file's order, and so do the layers where they can.
        let is_input = |&node: &usize| flow.nodes[node].op == "Placeholder" && !network.has_apparatus;
        self.run(&mut frame, (0..flow.nodes.len()).filter(is_input).chain(network.ends.iter().copied()))?;
        let is_read = self.values_read();
        let mut outputs = Vec::new();
        for &end in &network.ends {
            let own = frame.made.get(&end).into_iter().flat_map(|made| made.values.iter().flatten());
            let is_result = |value: &&ValueId| {
                let Some(node) = self.model[**value].producer() else { return false };
                match self.model.op(node).kind {
                    // It gives all its variables, whichever were asked for.
                    Kind::If | Kind::Loop => !self.model[node].present_outputs().any(|output| is_read[output]),
                    _ => true,
                }
            };
            outputs.extend(own.filter(is_result));
        }
        // A traced function ends in identities. Sizes and lists that it left unread are no results.
        let is_returned = |value: &ValueId| stem(&self.model[*value].name) == "Identity";
        if outputs.iter().any(is_returned) {
            outputs.retain(|value| is_returned(value) || self.model[*value].ty.dtype().is_some_and(DType::is_float));
        }
        self.model[MAIN].outputs = outputs;
        // Freezing leaves these in place of the variables that a loop was handed.
        let is_needed =
            |&input: &ValueId| is_read[input] || stem(&self.model[input].name) != "unused_control_flow_input";
        self.model[MAIN].inputs = self.model.main().inputs.iter().copied().filter(is_needed).collect();
        if self.model.nodes.is_empty() && self.model.main().inputs.is_empty() {
            let message = "the file holds weights, but no signature, traced function or operator that uses them";
            self.diagnostics.push(Diagnostic::warning(Subject::Model, message));
        }
        if network.has_apparatus {
            let text = "the nodes that train, initialize, save and restore the network".to_owned();
            self.model.metadata.properties.push(("left out".to_owned(), text));
        }
        let is_end = |value: &ValueId| self.model[*value].weight().is_some();
        let unread =
            network.ends.iter().filter_map(|end| *frame.made.get(end)?.values.first()?).filter(is_end).collect();
        self.drop_weights_but(unread);
        Ok(())
    }

    fn values_read(&self) -> SecondaryMap<ValueId, bool> {
        let mut is_read = SecondaryMap::new();
        let outputs = self.model.graphs.values().flat_map(|graph| graph.outputs.iter().copied());
        self.model
            .nodes
            .values()
            .flat_map(|node| node.present_inputs())
            .chain(outputs)
            .for_each(|it| is_read[it] = true);
        is_read
    }

    fn drop_unread_weights(&mut self) {
        self.drop_weights_but(Vec::new());
    }

    /// A call is handed all of a model's variables, and a loop its limits, whether or not it reads them.
    fn drop_weights_but(&mut self, unread: Vec<ValueId>) {
        let mut is_kept = self.values_read();
        unread.into_iter().for_each(|weight| is_kept[weight] = true);
        self.model.graphs.values_mut().for_each(|graph| graph.weights.retain(|&weight| is_kept[weight]));
    }
}
