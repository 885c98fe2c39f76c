//! Statements other than branches and loops.

use opscope_ir::{AttributeValue, Type};
use ruff_python_ast::{Expr, ExprAttribute, ExprTuple, Stmt, WithItem};
use ruff_text_size::Ranged;

use super::{Compiler, Result, state::Place, stored::member_path, unfollowable};
use crate::torchscript::program::{Instruction, Known, Role, Var};

impl<'a> Compiler<'a> {
    pub(super) fn statements(&mut self, statements: &'a [Stmt]) -> Result<()> {
        self.nested(|this| statements.iter().try_for_each(|statement| this.step(|this| this.statement(statement))))
    }

    fn statement(&mut self, statement: &'a Stmt) -> Result<()> {
        self.frame.position = statement.start().to_usize();
        match statement {
            Stmt::Pass(_) => Ok(()),
            Stmt::Expr(alone) => self.results(&alone.value, 0).map(drop),
            Stmt::Assign(assignment) if let [target] = &assignment.targets[..] => {
                // `a, b = f()` takes two results, and `a, b, = f()` unpacks one.
                let several = target.as_tuple_expr().filter(|_| !self.text_of(target).ends_with(','));
                let value = self.results(&assignment.value, several.map_or(1, |targets| targets.elts.len()))?;
                self.assign(target, value)
            }
            Stmt::AnnAssign(assignment) if let Some(value) = &assignment.value => {
                let value = self.expression(value)?;
                if *self.ty(value) == Type::Unknown {
                    self.program[value].ty = self.annotated(Some(&assignment.annotation));
                }
                self.assign(&assignment.target, value)
            }
            Stmt::If(branch) => match &branch.elif_else_clauses[..] {
                [] => self.branch(&branch.test, [&branch.body, &[]]),
                [otherwise] if otherwise.test.is_none() => self.branch(&branch.test, [&branch.body, &otherwise.body]),
                _ => self.not_torchscript(statement),
            },
            Stmt::For(repeat) if repeat.orelse.is_empty() => self.for_loop(repeat),
            Stmt::While(repeat) if repeat.orelse.is_empty() => self.while_loop(repeat),
            Stmt::With(with) if let [item] = &with.items[..] => self.with(item, &with.body),
            Stmt::FunctionDef(closure) if closure.parameters.is_empty() => {
                let var = self.variable(Type::Unknown, Known::Closure(&closure.body));
                self.state.set(Place::Local(self.frame.id, &closure.name), var);
                Ok(())
            }
            _ => self.not_torchscript(statement),
        }
    }

    fn results(&mut self, expression: &'a Expr, count: usize) -> Result<Var> {
        match expression {
            Expr::Call(call) => self.call(call, count),
            _ => self.expression(expression),
        }
    }

    pub(super) fn assign(&mut self, target: &'a Expr, value: Var) -> Result<()> {
        match target {
            Expr::Name(name) => self.state.set(Place::Local(self.frame.id, &name.id), value),
            Expr::Attribute(attribute) => self.set_attribute(attribute, value)?,
            Expr::Tuple(targets) => {
                let values = self.unpack(targets, value)?;
                targets
                    .iter()
                    .zip(values)
                    .try_for_each(|(target, value)| self.step(|this| this.assign(target, value)))?;
            }
            _ => return self.not_torchscript(target),
        }
        Ok(())
    }

    fn unpack(&mut self, targets: &ExprTuple, value: Var) -> Result<Vec<Var>> {
        let count = targets.elts.len();
        let (name, types) = match (self.known(value), self.ty(value)) {
            (Known::Tuple(items) | Known::List(items), _) if items.vars.len() == count => {
                return Ok(items.vars.clone());
            }
            (_, Type::Tuple(elements)) if elements.len() == count => ("prim::TupleUnpack", elements.to_vec()),
            (_, Type::Sequence(element)) => ("prim::ListUnpack", vec![(**element).clone(); count]),
            (_, Type::Unknown) => ("prim::TupleUnpack", vec![Type::Unknown; count]),
            (_, ty) => return unfollowable(format!("it unpacks a value of type {ty} into {count} parts")),
        };
        let input = self.operand(value);
        Ok(self.emit(Instruction::new(name, [input]), types))
    }

    fn set_attribute(&mut self, target: &'a ExprAttribute, value: Var) -> Result<()> {
        let (object, value) = (self.expression(&target.value)?, self.obscured(value));
        let set = |name: &str, inputs: Vec<Var>| {
            Instruction::new("prim::SetAttr", inputs).with("name", AttributeValue::text(name)).with_role(Role::Effect)
        };
        if let Known::Instance(instance) = self.known(object) {
            let path = member_path(&self.program.instances[instance].path, &target.attr);
            self.spend_on_text(path.len());
            if self.restoring {
                self.rename_weight(value, path);
            } else {
                let input = self.hand_over(value);
                self.emit(set(&path, vec![input]), []);
            }
            self.state.set(Place::Attribute(instance, &target.attr), value);
        } else {
            let inputs = self.handed_over(&[object, value]);
            let changed = self.emit_one(set(&target.attr, inputs), self.ty(object).clone());
            self.state.set(Place::Contents(object), changed);
        }
        Ok(())
    }

    fn with(&mut self, item: &'a WithItem, body: &'a [Stmt]) -> Result<()> {
        let manager = self.expression(&item.context_expr)?;
        let enter = Instruction::new("prim::Enter", [self.operand(manager)]).with_role(Role::Effect);
        let entered = self.emit(enter, item.optional_vars.iter().map(|_| Type::Unknown));
        item.optional_vars.iter().zip(entered).try_for_each(|(target, value)| self.assign(target, value))?;
        self.statements(body)?;
        let exit = Instruction::new("prim::Exit", [self.operand(manager)]).with_role(Role::Effect);
        self.emit(exit, []);
        Ok(())
    }
}
