//! Calls of `torch.…` and `ops.….…`: choosing the overload, and sorting arguments into inputs and attributes.

use opscope_ir::{Attribute, AttributeValue, Type};
use opscope_ops::torch::{self, Argument, Call, Suffix};

use super::{Compiler, state::Place};
use crate::torchscript::{
    program::{Instruction, Known, Role, Var},
    types,
};

#[derive(Default)]
pub(super) struct Arguments<'a> {
    pub positional: Vec<Var>,
    pub keywords: Vec<(&'a str, Var)>,
}

impl Arguments<'_> {
    pub fn of(positional: impl Into<Vec<Var>>) -> Self {
        Self { positional: positional.into(), keywords: Vec::new() }
    }

    pub fn all(&self) -> impl Iterator<Item = Var> {
        self.positional.iter().copied().chain(self.keywords.iter().map(|&(_, var)| var))
    }
}

impl<'a> Compiler<'a> {
    /// `results` is how many results the code takes, for an operator whose schema does not say.
    pub(super) fn operator(&mut self, name: &str, arguments: &Arguments, results: usize) -> Var {
        let foldable = name.strip_prefix("aten::").filter(|_| arguments.keywords.is_empty());
        if let Some(result) = foldable.and_then(|name| self.fold(name, &arguments.positional)) {
            return result;
        }
        let positional: Vec<_> = arguments.positional.iter().map(|&var| self.ty(var).clone()).collect();
        let keywords: Vec<_> = arguments.keywords.iter().map(|&(name, var)| (name, self.ty(var).clone())).collect();
        let outputs = match torch::resolve(name, &positional, &keywords) {
            Some(call) if self.restoring && name.contains("_prepack") => return self.pack(&call, arguments),
            Some(call) => self.known_operator(call, arguments, results),
            None => {
                let instruction = self.unknown_operator(name, arguments);
                self.emit(instruction, vec![Type::Unknown; results])
            }
        };
        if let ("prim::NumToTensor", &[tensor], &[number]) = (name, &outputs[..], &arguments.positional[..]) {
            self.program[tensor].known = Known::Boxed(number);
        }
        match outputs[..] {
            [] => self.constant(AttributeValue::None),
            [output] => output,
            _ => self.results_of_one_node(outputs),
        }
    }

    fn known_operator(&mut self, call: Call, arguments: &Arguments, results: usize) -> Vec<Var> {
        let Call { schema, slots, mut returns } = call;
        let role = role(schema, &returns);
        let mut instruction =
            Instruction { overload: Some(&schema.overload), role, ..Instruction::new(&*schema.name, []) };
        instruction.inputs.resize(schema.arguments.len().max(slots.len()), None);
        let mut changed = None;
        for (slot, var) in slots.into_iter().zip(arguments.all()) {
            let argument = schema.arguments.get(slot);
            if argument.is_some_and(is_changed_container) {
                changed = Some(var);
            }
            self.bind(&mut instruction, slot, argument, var);
        }
        if schema.variadic_returns {
            returns.resize(results.max(returns.len()), Type::Unknown);
        }
        let Some(container) = changed else { return self.emit(instruction, returns) };
        // The changed container is a result: the schema's own if it returns it, or else one more.
        let is_returned = schema.returns.first().is_some_and(|first| first.ty.is_written());
        returns.extend((!is_returned).then(|| self.ty(container).clone()));
        let mut outputs = self.emit(instruction, returns);
        let latest =
            if is_returned { std::mem::replace(&mut outputs[0], container) } else { outputs.remove(outputs.len() - 1) };
        self.state.set(Place::Contents(container), latest);
        outputs
    }

    /// Arguments past the schema's last have no `argument`.
    fn bind(&mut self, instruction: &mut Instruction, slot: usize, argument: Option<&Argument>, var: Var) {
        // A list that is passed as something else, such as an element, may be kept.
        let reader = argument.filter(|argument| match self.known(var) {
            Known::List(_) => argument.ty.is_list() && !is_changed_container(argument),
            _ => true,
        });
        if let Some((argument, value)) = reader.and_then(|argument| Some((argument, self.folded(var)?))) {
            instruction.attributes.push(Attribute::new(argument.name.as_str(), torch::spell(argument, value)));
        } else if let Some((weight, rest)) = argument.and_then(|argument| self.unpacked(argument, var)) {
            instruction.inputs[slot] = Some(weight);
            instruction.inputs.extend(rest.tensors.into_iter().map(Some));
            instruction.attributes.extend(rest.settings);
        } else {
            instruction.inputs[slot] = Some(if reader.is_some() { self.operand(var) } else { self.hand_over(var) });
        }
    }

    /// An instruction that may do anything with its arguments. Constants are attributes, named by keyword or position.
    pub(super) fn unknown_operator(&mut self, name: &str, arguments: &Arguments) -> Instruction<'a> {
        let mut instruction = Instruction::new(name.to_owned(), []).with_role(Role::Impure);
        let keywords = arguments.keywords.iter().map(|(keyword, _)| (*keyword).to_owned());
        let names = (0..arguments.positional.len()).map(|index| format!("arg{index}")).chain(keywords);
        for (name, var) in names.zip(arguments.all()) {
            let (value, known) = (self.folded(var), self.known(var));
            match (value, known) {
                (Some(value), _) => {
                    instruction.inputs.push(None);
                    instruction.attributes.push(Attribute::new(name, value));
                    self.hand_over(var);
                }
                (_, Known::Instance(instance)) => {
                    instruction.inputs.extend(self.weights_of(instance).into_iter().map(Some))
                }
                _ => instruction.inputs.push(Some(self.hand_over(var))),
            }
        }
        instruction
    }
}

fn is_changed_container(argument: &Argument) -> bool {
    let ty = &argument.ty;
    (ty.is_list() || ty.base_name() == "Dict")
        && matches!(ty.suffixes.last(), Some(Suffix::Alias(alias)) if alias.writes)
}

fn role(schema: &torch::Schema, returns: &[Type]) -> Role {
    let is_own = |namespace| schema.name.starts_with(namespace);
    let writes = schema.arguments.iter().any(|argument| argument.ty.is_written());
    if !is_own("prim::") && (!is_own("aten::") || returns.iter().any(types::may_hold_tensors)) {
        if writes || !is_own("aten::") { Role::Impure } else { Role::Computation }
    } else if writes || returns.is_empty() {
        Role::Effect
    } else {
        Role::Bookkeeping
    }
}
