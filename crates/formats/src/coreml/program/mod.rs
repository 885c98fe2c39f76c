//! ML programs. Constants become weights where they are operands, and attributes where they are settings.

mod blobs;
mod compression;
mod sparse;
mod values;

use std::borrow::Cow;

pub use blobs::Blobs;
use opscope_ir::{Attribute, AttributeValue, GraphId, Node, Port, Quantization, ValueId, WeightRole, limits};
use opscope_ops::coreml;
use rustc_hash::FxHashMap;

use super::{
    Outputs, Reader, add_note,
    codes::Codes,
    features::default_function,
    message::{Message, Result, damaged},
};

const FUNCTIONS: u32 = 2;
const OPERATIONS: u32 = 3;
const OUTPUTS: u32 = 3;
const ATTRIBUTES: u32 = 5;

/// The default comes first.
pub fn entries(program: Message, description: Message) -> Result<Vec<String>> {
    let mut names: Vec<_> = program.map(FUNCTIONS)?.into_iter().map(|(name, _)| name.into_owned()).collect();
    let default = default_function(description);
    names.sort_by_key(|name| *name != default);
    Ok(names)
}

/// What is known of the values of one function, beyond the model.
#[derive(Default)]
struct Function<'a> {
    constants: Vec<Constant<'a>>,
    /// The position of each among them, by name.
    positions: FxHashMap<String, usize>,
    /// The results of `constexpr_…` operations.
    decompressed: FxHashMap<ValueId, compression::Decompressed>,
}

struct Constant<'a> {
    name: String,
    graph: GraphId,
    stored: Message<'a>,
    /// What it became when it was first an operand.
    weight: Option<ValueId>,
}

/// What an operation is given.
#[derive(Clone, Copy)]
enum Binding<'a> {
    Computed(ValueId),
    /// With the `const` that names it, unless it is written in place.
    Constant(Message<'a>, Option<usize>),
}

type Arguments<'a> = Vec<(Cow<'a, str>, Vec<Binding<'a>>)>;

impl<'a> Reader<'a> {
    pub(super) fn program(&mut self, program: Message<'a>, description: Message) -> Result<Outputs> {
        let name = self.model.metadata.entry.clone().unwrap_or_else(|| default_function(description));
        let function = program.map(FUNCTIONS)?.into_iter().find(|(own, _)| *own == name);
        let (_, function) = function.ok_or_else(|| damaged(&format!("its program has no function '{name}'")))?;
        let (opset, mut blocks) = (function.text(2), function.map(3)?);
        blocks.retain(|(own, _)| *own == opset);
        let (_, block) = blocks.pop().ok_or_else(|| damaged(&format!("the function '{name}' has no block")))?;
        for input in function.children(1).filter(|_| self.stage.is_none()).collect::<Result<Vec<_>>>()? {
            let (name, ty) = (input.text(1), values::type_of(input.child(2)?, 0)?);
            let value =
                self.names.find(&name).unwrap_or_else(|| self.model.add_input(GraphId::MAIN, &*name, ty.clone()));
            self.model[value].ty = ty;
            self.names.define(&name, value);
        }
        if self.stage.is_none() {
            self.model.metadata.properties.insert(1, ("operator set".to_owned(), opset.into()));
        }
        self.announce_blobs(block)?;
        self.block(block, GraphId::MAIN, &mut Function::default())
    }

    fn block(&mut self, block: Message<'a>, graph: GraphId, function: &mut Function<'a>) -> Result<Outputs> {
        for input in block.children(1) {
            let input = input?;
            let value = self.model.add_input(graph, input.text(1), values::type_of(input.child(2)?, 0)?);
            self.names.define(&input.text(1), value);
            function.positions.remove(&*input.text(1));
        }
        block.children(OPERATIONS).try_for_each(|operation| self.operation(operation?, graph, function))?;
        let output = |name: Cow<str>| {
            let binding = self.named(&name, function);
            Ok((name.to_string(), self.operand(binding, graph, &name, function)?))
        };
        block.texts(2).map(output).collect()
    }

    fn operation(&mut self, stored: Message<'a>, graph: GraphId, function: &mut Function<'a>) -> Result<()> {
        let (kind, mut attributes) = (stored.text(1), stored.map(ATTRIBUTES)?);
        let result = stored.children(OUTPUTS).next().transpose()?.unwrap_or_default().text(1);
        let mut take = |key: &str| attributes.iter().position(|it| it.0 == key).map(|at| attributes.remove(at).1);
        if kind == "const" {
            let stored = take("val").ok_or_else(|| damaged(&format!("the constant '{result}' has no value")))?;
            function.positions.insert(result.to_string(), function.constants.len());
            function.constants.push(Constant { name: result.into(), graph, stored, weight: None });
            return Ok(());
        }
        let name = take("name").map(|name| self.setting(name, 0)).transpose()?;
        let name = name.as_ref().and_then(AttributeValue::as_str).unwrap_or(&result);
        let mut arguments = self.arguments(stored, function)?;
        let is_compression = kind.starts_with("constexpr_");
        if is_compression {
            arguments.extend(attributes.drain(..).map(|(key, value)| (key, vec![Binding::Constant(value, None)])));
        }
        let (mut node, decompressed) = match is_compression {
            true => {
                self.decompression(&kind, name, &result, &arguments, graph, function).map(|it| (it.0, Some(it.1)))?
            }
            false => (self.application(&kind, name, arguments, graph, function)?, None),
        };
        for (key, value) in attributes {
            node.attributes.push(Attribute::new(&*key, self.setting(value, 0)?));
        }
        self.bodies(stored, &kind, &mut node, function)?;
        for output in stored.children(OUTPUTS) {
            let output = output?;
            let value = self.output(&mut node, &output.text(1), values::type_of(output.child(2)?, 0)?);
            function.positions.remove(&*output.text(1));
            function.decompressed.extend(decompressed.clone().map(|decompressed| (value, decompressed)));
        }
        // What is read from the state later depends on this.
        if let ("write_state", Some(state)) = (&*kind, node.input(0)) {
            let (name, ty) = (self.model[state].name.clone(), self.model[state].ty.clone());
            let written = self.output(&mut node, &name, ty);
            add_note(&mut self.model[written].notes, "state", "as it is after this operation");
        }
        self.add(node).map(drop)
    }

    fn arguments(&mut self, operation: Message<'a>, function: &Function<'a>) -> Result<Arguments<'a>> {
        let mut binding = |stored: Result<Message<'a>>| {
            let stored = stored?;
            Ok(stored
                .optional(2)?
                .map_or_else(|| self.named(&stored.text(1), function), |it| Binding::Constant(it, None)))
        };
        let arguments = operation.map(2)?.into_iter();
        arguments.map(|(key, it)| Ok((key, it.children(1).map(&mut binding).collect::<Result<_>>()?))).collect()
    }

    fn named(&mut self, name: &str, function: &Function<'a>) -> Binding<'a> {
        match function.positions.get(name) {
            Some(&position) => Binding::Constant(function.constants[position].stored, Some(position)),
            None => Binding::Computed(self.value(name)),
        }
    }

    fn application(
        &mut self,
        kind: &str,
        name: &str,
        mut arguments: Arguments<'a>,
        graph: GraphId,
        function: &mut Function<'a>,
    ) -> Result<Node> {
        let (mut ports, mut operands, mut attributes) =
            (coreml::operands(kind).unwrap_or_default(), Vec::new(), Vec::new());
        for port in &ports {
            let given = arguments.iter().position(|it| it.0 == port.name).map(|at| arguments.remove(at).1);
            match given.filter(|given| !given.is_empty()) {
                Some(given) => operands.extend(given.into_iter().map(|binding| Some((binding, port.name.clone())))),
                None => operands.push(None),
            }
        }
        for (key, given) in arguments {
            let constant = |binding: &Binding<'a>| match binding {
                Binding::Constant(stored, _) if !values::is_in_blob(*stored) => Some(*stored),
                _ => None,
            };
            let Some(constants) = given.iter().map(constant).collect::<Option<Vec<_>>>() else {
                ports.extend(given.iter().map(|_| Port::new(&*key)));
                operands.extend(given.into_iter().map(|binding| Some((binding, key.to_string()))));
                continue;
            };
            let settings = constants.into_iter().map(|it| self.setting(it, 0)).collect::<Result<_>>()?;
            attributes.push(Attribute::new(&*key, values::one_or_list(settings)));
        }
        let mut node = Node { attributes: attributes.into(), ..self.node(coreml::operation(kind, ports), graph, name) };
        for operand in operands {
            let value =
                operand.map(|(binding, port)| self.operand(binding, graph, &format!("{name}_{port}"), function));
            node.inputs.push(value.transpose()?);
        }
        while node.inputs.last() == Some(&None) {
            node.inputs.pop();
        }
        Ok(node)
    }

    fn bodies(&mut self, stored: Message<'a>, kind: &str, node: &mut Node, function: &mut Function<'a>) -> Result<()> {
        for (position, block) in stored.children(4).enumerate() {
            let name = match (kind, position) {
                ("cond", 0..2) => ["true_block", "false_block"][position].to_owned(),
                ("while_loop", 0..2) => ["cond", "body"][position].to_owned(),
                _ => format!("block{position}"),
            };
            let body = self.model.add_graph(&name);
            self.names.enter();
            let outputs = self.nested(|reader| reader.block(block?, body, function))?;
            self.names.leave();
            self.model[body].outputs = outputs.into_iter().map(|(_, value)| value).collect();
            node.attributes.push(Attribute::new(name, AttributeValue::Graph(body)));
        }
        Ok(())
    }

    /// `graph` and `name` are for a constant that is written in place.
    fn operand(
        &mut self,
        binding: Binding<'a>,
        graph: GraphId,
        name: &str,
        function: &mut Function<'a>,
    ) -> Result<ValueId> {
        let (stored, position) = match binding {
            Binding::Computed(value) => return Ok(value),
            Binding::Constant(stored, position) => (stored, position),
        };
        let constant = position.map(|position| &mut function.constants[position]);
        if let Some(weight) = constant.as_ref().and_then(|constant| constant.weight) {
            return Ok(weight);
        }
        let (graph, name) = constant.as_ref().map_or((graph, name), |it| (it.graph, &it.name));
        let Codes { tensor, packing } = self.codes(stored)?;
        let holds_indices = !tensor.dtype.is_float() && tensor.elements() <= limits::FOLLOWED_ELEMENTS as u64;
        let is_literal = tensor.dims.is_empty() || holds_indices;
        let weight = self.weight(graph, name, tensor);
        self.model.weight_roles[weight] = is_literal.then_some(WeightRole::Unregistered);
        if packing.is_some() {
            self.model
                .set_quantization(weight, Quantization { packing, ..Quantization::unknown("no operation decodes it") });
        }
        constant.into_iter().for_each(|constant| constant.weight = Some(weight));
        Ok(weight)
    }
}
