//! Constants, tuples and lists have no node until something needs them as an input.

use std::rc::Rc;

use opscope_ir::{AttributeValue, DType, Type};
use opscope_ops::torch;

use super::{Compiler, state::Place};
use crate::torchscript::{
    program::{Instruction, Items, Known, Var},
    types,
};

/// A container that nests deeper, or shares more of its parts, gets its node at once, which keeps walks short.
const KNOWN_DEPTH: usize = 16;
const KNOWN_NESTED_ITEMS: usize = 1000;

impl<'a> Compiler<'a> {
    pub(super) fn tuple(&mut self, vars: Vec<Var>) -> Var {
        vars.iter().for_each(|&var| self.program[var].in_tuple = *self.ty(var) == types::TENSOR);
        self.results_of_one_node(vars)
    }

    /// A tuple that PyTorch's graph does not have.
    pub(super) fn results_of_one_node(&mut self, vars: Vec<Var>) -> Var {
        let ty = Type::Tuple(vars.iter().map(|&var| self.ty(var).clone()).collect());
        self.container(vars, ty, Known::Tuple)
    }

    pub(super) fn list(&mut self, vars: Vec<Var>) -> Var {
        let ty = Type::Sequence(types::common(vars.iter().map(|&var| self.ty(var))));
        self.container(vars, ty, Known::List)
    }

    fn container(&mut self, vars: Vec<Var>, ty: Type, kind: fn(Rc<Items>) -> Known<'a>) -> Var {
        let vars: Vec<_> = vars.into_iter().map(|var| self.obscured(var)).collect();
        let (mut nested, mut depth) = (0, 0);
        for &var in &vars {
            if let Known::Tuple(inner) | Known::List(inner) = self.known(var) {
                (nested, depth) = (nested + inner.total, depth.max(inner.depth + 1));
            }
        }
        self.spend(vars.len());
        let var = self.variable(ty, kind(Rc::new(Items { total: vars.len() + nested, depth, vars })));
        if depth < KNOWN_DEPTH && nested < KNOWN_NESTED_ITEMS { var } else { self.operand(var) }
    }

    /// Keys and values alternate. Nothing is ever folded from a dictionary, so it gets its node at once.
    pub(super) fn dict(&mut self, vars: &[Var]) -> Var {
        let key = vars.first().and_then(|&key| self.ty(key).dtype()).unwrap_or(DType::String);
        let ty = Type::Map(key, types::common(vars.iter().skip(1).step_by(2).map(|&var| self.ty(var))));
        let pair = |pair: &[Var]| pair.iter().map(|&var| self.folded(var)).collect::<Option<_>>();
        let instruction = match vars.chunks(2).map(pair).map(|pair| pair.map(AttributeValue::List)).collect() {
            Some(pairs) if !vars.is_empty() => constant_node(AttributeValue::List(pairs)),
            _ => Instruction::new("prim::DictConstruct", self.handed_over(vars)),
        };
        self.emit_one(instruction, ty)
    }

    /// The value, if it is a constant or a container of constants.
    pub(super) fn folded(&mut self, var: Var) -> Option<AttributeValue> {
        self.spend(1);
        match self.known(var) {
            Known::Constant(value) => Some(self.copy_of(&value)),
            Known::Tuple(items) | Known::List(items) => {
                items.vars.iter().map(|&item| self.folded(item)).collect::<Option<_>>().map(torch::list_attribute)
            }
            _ => None,
        }
    }

    fn copy_of(&mut self, constant: &AttributeValue) -> AttributeValue {
        self.spend_on_text(constant.as_str().map_or(0, str::len));
        constant.clone()
    }

    /// A value of the graph for something that only reads it.
    pub(super) fn operand(&mut self, var: Var) -> Var {
        let var = self.state.latest(var);
        let instruction = match self.known(var) {
            Known::Nothing | Known::Boxed(_) | Known::Weight(_) => return var,
            Known::Constant(value) => constant_node(self.copy_of(&value)),
            Known::Tuple(items) => self.construction("prim::TupleConstruct", var, &items),
            Known::List(items) => self.construction("prim::ListConstruct", var, &items),
            Known::Instance(instance) => {
                let path = AttributeValue::text(&self.program.instances[instance].path);
                Instruction::new("prim::GetAttr", self.weights_of(instance)).with("name", path)
            }
            Known::Packed(packed) => {
                let tensors: Vec<_> = packed.tensors.iter().map(|&tensor| self.operand(tensor)).collect();
                Instruction { attributes: packed.settings.clone(), ..Instruction::new("prim::CreateObject", tensors) }
            }
            Known::Definition(name) => constant_node(AttributeValue::Symbol(name.to_string())),
            Known::Closure(_) => Instruction::new("prim::Closure", []),
        };
        self.emit_one(instruction, self.ty(var).clone())
    }

    /// A value of the graph for something that may keep it. A list can then change unseen, so it is folded no more.
    pub(super) fn hand_over(&mut self, var: Var) -> Var {
        let (was_list, operand) = (matches!(self.known(var), Known::List(_)), self.operand(var));
        if was_list {
            self.state.set(Place::Contents(var), operand);
        }
        operand
    }

    pub(super) fn handed_over(&mut self, vars: &[Var]) -> Vec<Var> {
        vars.iter().map(|&var| self.hand_over(var)).collect()
    }

    pub(super) fn weights_of(&self, instance: usize) -> Vec<Var> {
        self.program.weights[self.program.instances[instance].weights.clone()].iter().map(|weight| weight.var).collect()
    }

    fn construction(&mut self, name: &'static str, container: Var, items: &Items) -> Instruction<'a> {
        match (items.depth == 0 && items.total > 0).then(|| self.folded(container)).flatten() {
            Some(value) => constant_node(value),
            None => Instruction::new(name, self.handed_over(&items.vars)),
        }
    }
}

fn constant_node<'a>(value: AttributeValue) -> Instruction<'a> {
    Instruction::new("prim::Constant", []).with("value", value)
}
