//! `for` and `while`, as `prim::Loop`.
//!
//! The node takes a trip count, a condition and the carried values. Its body takes the iteration's number and the
//! carried values, and gives the next condition and the carried values.

use opscope_ir::{AttributeValue, Type};
use ruff_python_ast::{Expr, Stmt, StmtFor, StmtWhile};
use ruff_text_size::Ranged;
use rustc_hash::FxHashSet;

use super::{Compiler, Isolated, Result, state::Place};
use crate::torchscript::{
    program::{Block, Instruction, Known, LOOP, Var},
    types,
};

/// A `for` loop has only a counter, and a `while` loop only a test.
#[derive(Clone, Copy)]
struct Loop<'a> {
    counter: Option<&'a Expr>,
    test: Option<&'a Expr>,
    body: &'a [Stmt],
}

/// Something that one iteration hands to the next.
struct Carried<'a> {
    place: Place<'a>,
    initial: Var,
    ty: Type,
}

impl<'a> Compiler<'a> {
    pub(super) fn for_loop(&mut self, repeat: &'a StmtFor) -> Result<()> {
        let range = repeat.iter.as_call_expr().filter(|call| self.text_of(&*call.func) == "range");
        let Some([count]) = range.map(|call| &*call.arguments.args) else { return self.not_torchscript(repeat) };
        let (position, count) = (self.frame.position, self.expression(count)?);
        self.frame.position = position;
        let mut instruction = Instruction { inputs: vec![None, None], ..Instruction::new(LOOP, []) };
        match self.folded(count) {
            Some(count) => instruction = instruction.with("max_trip_count", count),
            None => instruction.inputs[0] = Some(self.operand(count)),
        }
        self.repeat(instruction, Loop { counter: Some(&repeat.target), test: None, body: &repeat.body })
    }

    pub(super) fn while_loop(&mut self, repeat: &'a StmtWhile) -> Result<()> {
        let condition = self.expression(&repeat.test)?;
        let mut instruction = Instruction { inputs: vec![None, None], ..Instruction::new(LOOP, []) };
        match self.folded(condition) {
            Some(condition) => instruction = instruction.with("condition", condition),
            None => instruction.inputs[1] = Some(self.operand(condition)),
        }
        self.repeat(instruction, Loop { counter: None, test: Some(&repeat.test), body: &repeat.body })?;
        self.assume(Some(&repeat.test), false);
        Ok(())
    }

    /// What a loop changes shows only once its body is followed, so that is done again until nothing new turns up.
    fn repeat(&mut self, mut instruction: Instruction<'a>, repeat: Loop<'a>) -> Result<()> {
        let position = self.frame.position;
        let mut seen: FxHashSet<_> = repeat.test.and_then(|test| self.local(test)).into_iter().collect();
        let mut carried = Vec::new();
        // The printer ends a body by assigning all its carried variables, which usually saves the second pass.
        let last_targets = repeat.body.last().and_then(Stmt::as_assign_stmt).map_or(&[][..], |last| &last.targets);
        let names =
            last_targets.iter().flat_map(|all| all.as_tuple_expr().map_or(std::slice::from_ref(all), |all| &all.elts));
        let places: Vec<_> = names.filter_map(|name| self.local(name)).collect();
        self.carry(places, &mut seen, &mut carried);
        let body = loop {
            let first_inner = self.next_var();
            let Isolated { result, instructions, changes } = self.isolated(|this| this.iteration(repeat, &carried))?;
            let is_outer = |place: &Place| !matches!(place, Place::Contents(container) if *container >= first_inner);
            let widened = self.widen(&mut carried, &result.outputs[1..]);
            if !self.carry(changes.into_iter().map(|(place, _)| place).filter(is_outer), &mut seen, &mut carried)
                && !widened
            {
                break Block { instructions, ..result };
            }
        };
        self.frame.position = position;
        instruction.inputs.extend(carried.iter().map(|carried| Some(carried.initial)));
        instruction.bodies.push(("body", body));
        let results = self.emit(instruction, carried.iter().map(|carried| carried.ty.clone()));
        carried.iter().zip(results).for_each(|(carried, result)| self.state.set(carried.place, result));
        Ok(())
    }

    /// Adds the new places that have a value before the loop, and tells whether there were any.
    fn carry(
        &mut self,
        places: impl IntoIterator<Item = Place<'a>>,
        seen: &mut FxHashSet<Place<'a>>,
        carried: &mut Vec<Carried<'a>>,
    ) -> bool {
        let before = carried.len();
        for place in places {
            if let Some(var) = self.state.get(place).filter(|_| seen.insert(place)) {
                carried.push(Carried { place, initial: self.hand_over(var), ty: self.ty(var).clone() });
            }
        }
        carried.len() > before
    }

    /// Makes room in each type for what an iteration gives, and tells whether any changed.
    fn widen(&self, carried: &mut [Carried], outputs: &[Var]) -> bool {
        let mut widened = false;
        for (carried, &output) in carried.iter_mut().zip(outputs) {
            let ty = types::unify(&carried.ty, self.ty(output));
            widened |= ty != carried.ty;
            carried.ty = ty;
        }
        widened
    }

    /// The body's inputs and outputs.
    fn iteration(&mut self, repeat: Loop<'a>, carried: &[Carried<'a>]) -> Result<Block<'a>> {
        self.spend_on_text(repeat.body.iter().map(|statement| statement.range().len().to_usize()).sum());
        let counter = self.variable(types::INT, Known::Nothing);
        let mut inputs = vec![(repeat.counter.map_or("iteration", |name| self.text_of(name)), counter)];
        for Carried { place, ty, .. } in carried {
            let input = self.variable(ty.clone(), Known::Nothing);
            self.state.set(*place, input);
            inputs.push(match *place {
                Place::Local(_, name) | Place::Attribute(_, name) => (name, input),
                Place::Contents(_) => ("contents", input),
            });
        }
        repeat.counter.into_iter().try_for_each(|name| self.assign(name, counter))?;
        self.assume(repeat.test, true);
        self.statements(repeat.body)?;
        let condition = match repeat.test {
            Some(test) => self.expression(test)?,
            None => self.constant(AttributeValue::Bool(true)),
        };
        let values = carried.iter().filter_map(|carried| self.state.get(carried.place));
        let outputs: Vec<_> = [condition].into_iter().chain(values).collect();
        Ok(Block { inputs, instructions: Vec::new(), outputs: self.handed_over(&outputs) })
    }

    /// The variable that a `while` loop tests need not be carried: it is true in the body and false afterwards.
    fn assume(&mut self, test: Option<&'a Expr>, value: bool) {
        if let Some(place) = test.and_then(|test| self.local(test)) {
            let value = self.constant(AttributeValue::Bool(value));
            self.state.set(place, value);
        }
    }

    fn local(&self, name: &'a Expr) -> Option<Place<'a>> {
        Some(Place::Local(self.frame.id, &name.as_name_expr()?.id))
    }
}
