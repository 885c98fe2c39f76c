//! Which constants PyTorch itself sees through, so that the graph keeps the operators that `inlined_graph` has.
//!
//! PyTorch propagates literals within each method that it inlines, but not within the top method, and not through
//! attributes or containers. A branch on such an evident constant goes whole. A branch on any other constant stays if
//! its idle arm has an operator on tensors. And where PyTorch could simplify a method, it also drops its dead code.

use super::Compiler;
use crate::torchscript::{
    program::{Instruction, Known, Var},
    types,
};

impl Compiler<'_> {
    pub(super) fn is_evident(&self, var: Var) -> bool {
        self.program[var].evident
    }

    pub(super) fn is_in_top_method(&self) -> bool {
        self.callers.len() <= 1
    }

    /// Records a simplification in the innermost call that made all the variables that it rests on.
    pub(super) fn note_simplification(&mut self, inputs: &[Var]) {
        let mut callers = self.callers.iter_mut().skip(1).rev();
        if let Some(caller) = callers.find(|caller| inputs.iter().all(|&input| input >= caller.first_var)) {
            caller.simplified = true;
        }
    }

    /// After something that PyTorch does not resolve is resolved, code can look dead that it keeps.
    pub(super) fn note_divergence(&mut self) {
        self.callers.iter_mut().for_each(|caller| caller.diverged = true);
    }

    /// Lets a finished call's operators go unless its result needs them.
    pub(super) fn drop_dead_code(&mut self, first_instruction: usize, first_var: Var, result: Var) {
        self.spend((self.next_var().0 - first_var.0) as usize / 4);
        self.instructions[first_instruction..].iter_mut().for_each(Instruction::make_droppable);
        self.program.variables[first_var.0 as usize..].iter_mut().for_each(|variable| variable.returned = false);
        self.pin(result);
    }

    fn pin(&mut self, var: Var) {
        let var = self.state.latest(var);
        match self.known(var) {
            Known::Tuple(items) | Known::List(items) => items.vars.iter().for_each(|&item| self.pin(item)),
            _ => self.program[var].returned = types::may_hold_tensors(self.ty(var)),
        }
    }

    /// The same value, but not evident.
    pub(super) fn obscured(&mut self, var: Var) -> Var {
        if self.is_evident(var) { self.variable(self.ty(var).clone(), self.known(var)) } else { var }
    }
}
