//! Turns a finished program into the model, and names its nodes and values.

use opscope_ir::{
    Attribute, AttributeValue, Category, Diagnostic, GraphId, Model, Node, Notes, OpId, Port, Scope, ScopeId, Subject,
    ValueId,
};
use opscope_ops::{OperatorSet, torch};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    code::bare_name,
    program::{Block, IF, Instruction, LOOP, Program, Var},
    source_lines::SourceLines,
};
use crate::Loaded;

pub fn build<'a>(program: &Program<'a>, mut main: Block<'a>, source_lines: Option<SourceLines<'a>>) -> Loaded {
    main.sweep(&mut program.variables.iter().map(|var| var.returned || var.in_tuple).collect::<Vec<_>>());
    let mut builder = Builder {
        program,
        source_lines,
        model: Model::new("torchscript"),
        diagnostics: Vec::new(),
        values: vec![None; program.variables.len()],
        scopes: Vec::new(),
        operators: FxHashMap::default(),
        names: FxHashMap::default(),
        warned: FxHashSet::default(),
    };
    builder.add_scopes();
    builder.add_inputs(GraphId::MAIN, &main);
    builder.add_weights();
    builder.add_block(GraphId::MAIN, main);
    builder.name_outputs();
    Loaded { model: builder.model, diagnostics: builder.diagnostics }
}

/// An operator's name, its overload, and the numbers of inputs and outputs, which may exceed its schema's.
type Signature = (String, Option<&'static str>, usize, usize);

struct Builder<'p, 'a> {
    program: &'p Program<'a>,
    source_lines: Option<SourceLines<'a>>,
    model: Model,
    diagnostics: Vec<Diagnostic>,
    /// By variable.
    values: Vec<Option<ValueId>>,
    /// By instance.
    scopes: Vec<Option<ScopeId>>,
    operators: FxHashMap<Signature, OpId>,
    /// Each name in use, with the last number put after it.
    names: FxHashMap<String, usize>,
    warned: FxHashSet<String>,
}

impl<'a> Builder<'_, 'a> {
    fn add_scopes(&mut self) {
        for instance in &self.program.instances {
            let scope = instance.parent.map(|parent| {
                let name = &instance.path[self.program.instances[parent].path.len()..];
                let (name, class) = (name.strip_prefix('.').unwrap_or(name), bare_name(&instance.class));
                self.model.scopes.push(Scope { parent: self.scopes[parent], name: name.into(), class: class.into() })
            });
            self.scopes.push(scope);
        }
    }

    fn add_weights(&mut self) {
        for weight in &self.program.weights {
            let name = self.unique(weight.name.clone());
            let value = self.model.add_weight(GraphId::MAIN, name, weight.tensor.clone());
            self.model.weight_roles[value] = weight.role;
            if let Some(quantization) = &weight.quantization {
                self.model.set_quantization(value, quantization.clone());
            }
            self.values[weight.var.0 as usize] = Some(value);
        }
    }

    fn add_inputs(&mut self, graph: GraphId, block: &Block) {
        for &(name, var) in &block.inputs {
            let name = self.unique(name.to_owned());
            self.values[var.0 as usize] = Some(self.model.add_input(graph, name, self.program[var].ty.clone()));
        }
    }

    fn add_block(&mut self, graph: GraphId, block: Block<'a>) {
        block.instructions.into_iter().for_each(|instruction| self.add_node(graph, instruction));
        self.model[graph].outputs = block.outputs.iter().map(|&var| self.value(graph, var)).collect();
    }

    /// A node is named by its module and operator, as in `layer1.0/relu_1`, and so is its result.
    fn add_node(&mut self, graph: GraphId, instruction: Instruction<'a>) {
        let mut node = Node::new(self.operator(&instruction), graph);
        let (path, operator) = (&self.program.instances[instruction.instance].path, &self.model[node.op].name);
        node.name = self.unique(if path.is_empty() { operator.clone() } else { format!("{path}/{operator}") });
        node.scope = self.scopes[instruction.instance];
        node.inputs = instruction.inputs.iter().map(|input| input.map(|var| self.value(graph, var))).collect();
        node.attributes = instruction.attributes.into();
        let source =
            instruction.position.and_then(|(function, position)| self.source_lines.as_mut()?.find(function, position));
        node.notes = source.map(|source| Box::new(Notes { source, ..Notes::default() }));
        for (name, block) in instruction.bodies {
            let body = self.model.add_graph(name);
            self.add_inputs(body, &block);
            self.add_block(body, block);
            node.attributes.push(Attribute::new(name, AttributeValue::Graph(body)));
        }
        for (slot, &var) in instruction.outputs.iter().enumerate() {
            let name = if instruction.outputs.len() == 1 { node.name.clone() } else { format!("{}:{slot}", node.name) };
            let value = self.model.add_value(graph, name);
            self.model[value].ty = self.program[var].ty.clone();
            self.values[var.0 as usize] = Some(value);
            node.outputs.push(Some(value));
        }
        let node = self.model.add_node(node);
        let warning = instruction.warning.filter(|warning| self.warned.insert(warning.clone()));
        self.diagnostics.extend(warning.map(|warning| Diagnostic::warning(Subject::Node(node), warning)));
    }

    /// Code that PyTorch would not load can leave a variable undefined, which the model then reports.
    fn value(&mut self, graph: GraphId, var: Var) -> ValueId {
        *self.values[var.0 as usize].get_or_insert_with(|| self.model.add_value(graph, "undefined"))
    }

    fn name_outputs(&mut self) {
        let outputs = self.model.main().outputs.clone();
        for (index, &value) in outputs.iter().enumerate() {
            if self.model[value].producer().is_some() {
                let name = if outputs.len() == 1 { "output".to_owned() } else { format!("output_{index}") };
                self.model[value].name = self.unique(name);
            }
        }
    }

    fn unique(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        while self.names.contains_key(&name) {
            let number = self.names.entry(wanted.clone()).and_modify(|number| *number += 1).or_default();
            name = format!("{wanted}_{number}");
        }
        self.names.insert(name.clone(), 0);
        name
    }

    fn operator(&mut self, instruction: &Instruction) -> OpId {
        let Instruction { name, overload, inputs, outputs, .. } = instruction;
        let signature = (name.to_string(), *overload, inputs.len(), outputs.len());
        *self.operators.entry(signature).or_insert_with(|| self.model.intern(operator(instruction)))
    }
}

fn operator(instruction: &Instruction) -> opscope_ir::Operator {
    let mut operator = torch::operator(&instruction.name, instruction.overload.unwrap_or_default());
    if instruction.warning.is_some() {
        operator.category = Category::Custom;
    }
    let (more_inputs, more_outputs) = if instruction.overload.is_some() {
        ("bias", "changed")
    } else {
        let (named, rest): (&[_], _) = match &*instruction.name {
            IF => (&["condition"], "input"),
            LOOP => (&["max_trip_count", "condition"], "initial"),
            _ => (&[], "input"),
        };
        (operator.inputs, operator.outputs) = (named.iter().copied().map(Port::new).collect(), Vec::new());
        (rest, "output")
    };
    extend(&mut operator.inputs, instruction.inputs.len(), more_inputs);
    extend(&mut operator.outputs, instruction.outputs.len(), more_outputs);
    torch::Torch.adopt(operator)
}

/// Adds a port for the slots that have none.
fn extend(ports: &mut Vec<Port>, slots: usize, name: &str) {
    if slots > ports.len() && ports.last().is_none_or(|port| !port.variadic) {
        ports.push(Port { variadic: true, ..Port::new(name) });
    }
}
