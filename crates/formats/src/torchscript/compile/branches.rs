//! `if`, as `prim::If`: its results are whatever the two arms leave different.

use opscope_ir::AttributeValue;
use ruff_python_ast::{Expr, Stmt};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Compiler, Isolated, Result, Stop, state::Place};
use crate::torchscript::{
    program::{Block, IF, Instruction, Var},
    types,
};

type Arm<'a> = Isolated<'a, ()>;

/// A place, with its value after each arm.
type Difference<'a> = (Place<'a>, [Var; 2]);

impl<'a> Compiler<'a> {
    /// A constant condition is resolved, unless that would hide an operator on tensors that PyTorch shows.
    pub(super) fn branch(&mut self, test: &'a Expr, bodies: [&'a [Stmt]; 2]) -> Result<()> {
        let position = self.frame.position;
        let condition = self.expression(test)?;
        let taken = self.scalar(condition).and_then(|value| value.as_int()).map(|value| usize::from(value == 0));
        let first_inner = self.next_var();
        let arms = match taken {
            None => [self.arm(bodies[0])?, self.arm(bodies[1])?],
            Some(taken) if self.restoring || self.is_evident(condition) => {
                self.note_simplification(&[condition]);
                return self.statements(bodies[taken]);
            }
            Some(taken) => {
                self.note_divergence();
                let Some(idle) = self.idle_arm(bodies[1 - taken])? else { return self.only_arm(bodies[taken]) };
                let mut arms = [self.arm(bodies[taken])?, idle];
                arms.rotate_left(taken);
                arms
            }
        };
        self.frame.position = position;
        let differences = self.reconcile(&arms, first_inner, taken);
        let mut instruction = match taken {
            Some(taken) => Instruction { inputs: vec![None], ..Instruction::new(IF, []) }
                .with("condition", AttributeValue::Bool(taken == 0)),
            None => Instruction::new(IF, [self.operand(condition)]),
        };
        for (side, (name, arm)) in ["then_branch", "else_branch"].into_iter().zip(arms).enumerate() {
            let outputs: Vec<_> = differences.iter().map(|(_, values)| values[side]).collect();
            instruction.bodies.push((name, self.close(arm, &outputs, first_inner)?));
        }
        let types: Vec<_> = differences.iter().map(|(_, [a, b])| types::unify(self.ty(*a), self.ty(*b))).collect();
        let results = self.emit(instruction, types);
        differences.iter().zip(results).for_each(|(&(place, _), result)| self.state.set(place, result));
        Ok(())
    }

    fn arm(&mut self, body: &'a [Stmt]) -> Result<Arm<'a>> {
        self.isolated(|this| this.statements(body))
    }

    /// Puts an arm in place of a branch that PyTorch keeps.
    fn only_arm(&mut self, body: &'a [Stmt]) -> Result<()> {
        let arm = self.arm(body)?;
        self.instructions.extend(arm.instructions);
        arm.changes.into_iter().for_each(|(place, var)| self.settle(place, var));
        Ok(())
    }

    fn settle(&mut self, place: Place<'a>, var: Var) {
        let var = self.obscured(var);
        self.state.set(place, var);
    }

    /// An arm that is never taken, if it is worth showing.
    fn idle_arm(&mut self, body: &'a [Stmt]) -> Result<Option<Arm<'a>>> {
        match self.arm(body) {
            Ok(arm) => Ok(arm.instructions.iter().any(Instruction::computes).then_some(arm)),
            Err(Stop::Unfollowable(_)) => Ok(None),
            Err(refused) => Err(refused),
        }
    }

    /// Assigns what is the same whichever arm runs, and returns the rest, the code's own variables first.
    fn reconcile(&mut self, arms: &[Arm<'a>; 2], first_inner: Var, taken: Option<usize>) -> Vec<Difference<'a>> {
        let after = arms.each_ref().map(|arm| arm.changes.iter().copied().collect::<FxHashMap<_, _>>());
        let (mut seen, mut differences) = (FxHashSet::default(), Vec::new());
        for &(place, _) in arms.iter().flat_map(|arm| &arm.changes).filter(|(place, _)| seen.insert(*place)) {
            let values = after.each_ref().map(|after| after.get(&place).copied().or(self.state.get(place)));
            let [Some(a), Some(b)] = values else { continue };
            match (place, taken.map(|taken| [a, b][taken])) {
                (Place::Contents(container), _) if container >= first_inner => {}
                _ if a == b || self.are_equal_constants(a, b) => self.settle(place, a),
                (_, Some(certain)) if self.scalar(certain).is_some() => self.settle(place, certain),
                _ => differences.push((place, [a, b])),
            }
        }
        differences.sort_by_key(|(place, _)| !matches!(place, Place::Local(..)));
        differences
    }

    /// Ends an arm with its outputs.
    fn close(&mut self, arm: Arm<'a>, outputs: &[Var], first_inner: Var) -> Result<Block<'a>> {
        let Arm { mut instructions, changes, .. } = arm;
        let ending = self.isolated(|this| {
            changes.into_iter().for_each(|(place, var)| this.state.set(place, var));
            Ok(this.handed_over(outputs))
        })?;
        // A list from before the branch that leaves through an output has a second name from now on.
        for (place, _) in ending.changes {
            if let Place::Contents(list) = place
                && list < first_inner
            {
                self.hand_over(list);
            }
        }
        instructions.extend(ending.instructions);
        Ok(Block { inputs: Vec::new(), instructions, outputs: ending.result })
    }
}
