//! The method that the graph shows.

use opscope_ir::{AttributeValue, Type};
use rustc_hash::FxHashSet;

use super::{Compiler, Result, operators::Arguments, state::Place, stored::member_path};
use crate::torchscript::{
    program::{Block, Instruction, Known, Var},
    types,
};

impl<'a> Compiler<'a> {
    /// The main graph. The object that the method belongs to is no input of it.
    pub fn method(&mut self, instance: usize, name: &str) -> Result<Block<'a>> {
        let class = self.program.instances[instance].class.clone();
        let function = self.code.functions.get(&format!("{class}.{name}"));
        let definition = function.and_then(|function| function.parsed().definition.as_ref());
        let mut inputs = Vec::new();
        for parameter in definition.iter().flat_map(|definition| definition.parameters.args.iter().skip(1)) {
            let ty = self.annotated(parameter.annotation());
            inputs.push((parameter.name().as_str(), self.variable(ty, Known::Nothing)));
        }
        let mut arguments = Arguments::of([self.variable(Type::Opaque(class), Known::Instance(instance))]);
        arguments.positional.extend(inputs.iter().map(|&(_, var)| var));
        let (first_inner, mut seen) = (self.next_var(), FxHashSet::default());
        loop {
            let call = self.isolated(|this| this.call_method(name, &arguments).map(|result| this.outputs(result)))?;
            let mut settled = true;
            for &(place, _) in call.changes.iter().filter(|(place, _)| seen.insert(*place)) {
                settled &= !self.forget(place, first_inner);
            }
            if settled {
                let mut instructions = std::mem::take(&mut self.instructions);
                instructions.extend(call.instructions);
                return Ok(Block { inputs, instructions, outputs: call.result });
            }
        }
    }

    /// What the method changes holds its stored value only in the first call, so it must not count as a constant.
    /// Returns whether it did.
    fn forget(&mut self, place: Place<'a>, first_inner: Var) -> bool {
        let Some(stored) = self.state.get(place) else { return false };
        match (place, self.known(stored)) {
            (Place::Attribute(instance, name), _) => self.forget_attribute(instance, name, stored),
            (Place::Contents(list), Known::List(_)) if list < first_inner => self.hand_over(list) != list,
            _ => false,
        }
    }

    fn forget_attribute(&mut self, instance: usize, name: &'a str, stored: Var) -> bool {
        let owner = &self.program.instances[instance];
        let path = AttributeValue::text(&member_path(&owner.path, name));
        let ty = self.field_type(&owner.class.clone(), name);
        let is_foldable = matches!(self.known(stored), Known::Constant(_) | Known::List(_) | Known::Tuple(_));
        if !is_foldable && !matches!(ty, Type::Optional(_)) {
            return false;
        }
        let instruction = match self.folded(stored) {
            Some(value) => Instruction::new("prim::GetAttr", []).with("name", path).with("stored", value),
            None => Instruction::new("prim::GetAttr", [self.operand(stored)]).with("name", path),
        };
        let current = self.emit_one(instruction, ty);
        self.state.set(Place::Attribute(instance, name), current);
        true
    }

    /// A tuple gives one output for each item, and `None` gives none.
    fn outputs(&mut self, result: Var) -> Vec<Var> {
        match self.known(result) {
            Known::Tuple(items) => items.vars.iter().flat_map(|&item| self.outputs(item)).collect(),
            Known::Constant(_) if types::is_none(self.ty(result)) => Vec::new(),
            _ => vec![self.operand(result)],
        }
    }
}
