//! Calls: the archive's own functions are inlined, and the printer's special forms are undone.

use opscope_ir::{AttributeValue, Type};
use ruff_python_ast::{Expr, ExprCall, Stmt, StmtFunctionDef};
use ruff_text_size::Ranged;

use super::{Caller, Compiler, Frame, Result, Stop, operators::Arguments, state::Place, unfollowable};
use crate::torchscript::{
    code::{Function, bare_name},
    program::{Block, Instruction, Known, Role, Var},
    types,
};

impl<'a> Compiler<'a> {
    /// `results` is how many results the code takes.
    pub(super) fn call(&mut self, call: &'a ExprCall, results: usize) -> Result<Var> {
        let global = self.global_name(&call.func);
        if let Some(result) = global.as_deref().map(|name| self.special_form(name, call)).transpose()?.flatten() {
            return Ok(result);
        }
        if let Some(operator) = global.as_deref().and_then(operator_name) {
            let arguments = self.arguments(call, None)?;
            return Ok(self.operator(&operator, &arguments, results));
        }
        if let (None, Expr::Attribute(method)) = (global, &*call.func) {
            let receiver = self.expression(&method.value)?;
            let arguments = self.arguments(call, Some(receiver))?;
            return self.call_method(&method.attr, &arguments);
        }
        let callee = self.expression(&call.func)?;
        let Known::Definition(name) = self.known(callee) else { return unfollowable("it calls an unknown function") };
        let arguments = self.arguments(call, None)?;
        if self.code.has_base(&name, "NamedTuple") {
            return Ok(self.tuple(arguments.all().collect()));
        }
        self.call_by_name("prim::CallFunction", &name, &arguments, self.frame.instance)
    }

    fn arguments(&mut self, call: &'a ExprCall, receiver: Option<Var>) -> Result<Arguments<'a>> {
        let mut arguments = Arguments::of(receiver.as_slice());
        arguments.positional.extend(self.expressions(&call.arguments.args)?);
        for keyword in &call.arguments.keywords {
            let Some(name) = &keyword.arg else { return unfollowable("it passes a dictionary as keywords") };
            arguments.keywords.push((name, self.expression(&keyword.value)?));
        }
        self.frame.position = call.start().to_usize();
        Ok(arguments)
    }

    /// The receiver is the first argument.
    pub(super) fn call_method(&mut self, method: &str, arguments: &Arguments) -> Result<Var> {
        let receiver = arguments.positional[0];
        if (method, self.ty(receiver)) == ("tolist", &types::TENSOR) {
            let tensor = self.operand(receiver);
            return Ok(self.emit_one(Instruction::new("prim::tolist", [tensor]), Type::Unknown));
        }
        let (class, instance) = match self.known(receiver) {
            Known::Instance(instance) => (Some(self.program.instances[instance].class.clone()), instance),
            _ => (types::class_name(self.ty(receiver)), self.frame.instance),
        };
        let name = class.map_or_else(|| method.to_owned(), |class| format!("{class}.{method}"));
        self.call_by_name("prim::CallMethod", &name, arguments, instance)
    }

    /// Inlines a function or, if its code cannot be followed, makes one node of the given kind for the whole call.
    fn call_by_name(&mut self, kind: &str, name: &str, arguments: &Arguments, instance: usize) -> Result<Var> {
        self.spend_on_text(name.len());
        let function = self.code.functions.get(name);
        let (owner, bare) = name.rsplit_once('.').unwrap_or_default();
        let (kept, mark) = (self.instructions.len(), self.state.mark());
        let outcome = match function {
            _ if ["Interface", "ModuleInterface"].iter().any(|base| self.code.has_base(owner, base)) => {
                unfollowable("its object is only chosen when the model runs")
            }
            Some(function) => self.inline(function, arguments, instance),
            None => unfollowable("the archive does not hold its code"),
        };
        let Err(Stop::Unfollowable(reason)) = outcome else { return outcome };
        self.instructions.truncate(kept);
        self.state.undo(mark);
        let title = if self.code.classes.contains_key(owner) {
            format!("{}.{bare}", bare_name(owner))
        } else {
            bare_name(name).to_owned()
        };
        let definition = function.and_then(|function| function.parsed().definition.as_ref());
        let result = self.annotated(definition.and_then(|definition| definition.returns.as_deref()));
        let mut instruction = self.unknown_operator(kind, arguments).with("name", AttributeValue::text(&title));
        instruction.warning = Some(format!("{title} is shown as one node, because {reason}"));
        let outer = std::mem::replace(&mut self.frame.instance, instance);
        let result = self.emit_one(instruction, result);
        self.frame.instance = outer;
        Ok(result)
    }

    pub(super) fn inline(&mut self, function: &'a Function, arguments: &Arguments, instance: usize) -> Result<Var> {
        let parsed = function.parsed();
        let definition = match (&parsed.definition, &parsed.fault) {
            (Some(definition), None) => definition,
            (_, fault) => return unfollowable(fault.as_deref().unwrap_or("it has a syntax error")),
        };
        if self.callers.iter().any(|caller| std::ptr::eq(caller.function, function) && caller.instance == instance) {
            return unfollowable("it calls itself");
        }
        self.spend_on_text(function.range.len());
        self.frames_made += 1;
        let frame = Frame { id: self.frames_made, function: Some(function), position: 0, instance };
        let outer = std::mem::replace(&mut self.frame, frame);
        let (first_instruction, first_var) = (self.instructions.len(), self.next_var());
        self.callers.push(Caller { function, instance, first_var, simplified: false, diverged: false });
        let result = self.bind_parameters(definition, arguments).and_then(|()| self.function_body(&definition.body));
        if let (Some(Caller { simplified: true, diverged: false, .. }), &Ok(result)) = (self.callers.pop(), &result) {
            self.drop_dead_code(first_instruction, first_var, result);
        }
        self.frame = outer;
        result.map(|result| if self.is_in_top_method() { self.obscured(result) } else { result })
    }

    fn bind_parameters(&mut self, definition: &'a StmtFunctionDef, arguments: &Arguments) -> Result<()> {
        let parameters = &definition.parameters.args;
        if arguments.positional.len() > parameters.len() || !arguments.keywords.is_empty() {
            return unfollowable("its arguments do not fit its signature");
        }
        for (index, parameter) in parameters.iter().enumerate() {
            let var = match (arguments.positional.get(index), &parameter.default) {
                (Some(&var), _) => var,
                (None, Some(default)) => self.expression(default)?,
                (None, None) => return unfollowable("its arguments do not fit its signature"),
            };
            self.spend(1);
            self.state.set(Place::Local(self.frame.id, parameter.name()), var);
        }
        Ok(())
    }

    /// The printer turns early returns into branches, so only the last statement returns.
    fn function_body(&mut self, body: &'a [Stmt]) -> Result<Var> {
        let (statements, result) = match body {
            [statements @ .., Stmt::Return(last)] => (statements, last.value.as_deref()),
            _ => (body, None),
        };
        self.statements(statements)?;
        match result {
            Some(result) => self.nested(|this| this.expression(result)),
            None => Ok(self.constant(AttributeValue::None)),
        }
    }

    /// The built-in functions that take a type, a name or a function rather than values.
    fn special_form(&mut self, name: &str, call: &'a ExprCall) -> Result<Option<Var>> {
        self.frame.position = call.start().to_usize();
        let result = match (name, &*call.arguments.args) {
            ("annotate", [ty, value]) => self.annotate(ty, value)?,
            ("unchecked_cast", [ty, value]) => self.cast(ty, value)?,
            ("uninitialized", [ty]) => {
                let ty = self.annotated(Some(ty));
                self.emit_one(Instruction::new("prim::Uninitialized", []), ty)
            }
            ("getattr", [object, Expr::StringLiteral(name)]) => {
                let object = self.expression(object)?;
                self.attribute(object, name.value.to_str())?
            }
            ("isinstance", [value, classes]) => {
                let value = self.expression(value)?;
                let classes = AttributeValue::Symbol(self.text_of(classes).to_owned());
                let instruction = Instruction::new("prim::isinstance", [self.operand(value)]).with("types", classes);
                self.emit_one(instruction, types::BOOL)
            }
            ("fork", [function]) => self.fork("prim::fork", function, "Future")?,
            ("awaitable", [function]) => self.fork("prim::awaitable", function, "Await")?,
            (_, [class]) if name.ends_with(".__new__") => {
                let ty = self.annotated(Some(class));
                let class = AttributeValue::Symbol(bare_name(self.text_of(class)).to_owned());
                self.emit_one(Instruction::new("prim::CreateObject", []).with("class", class), ty)
            }
            _ => return Ok(None),
        };
        Ok(Some(result))
    }

    /// Gives a literal its type, or reads a number out of a tensor.
    fn annotate(&mut self, annotation: &Expr, value: &'a Expr) -> Result<Var> {
        let (ty, first_new) = (self.annotated(Some(annotation)), self.next_var());
        let var = self.expression(value)?;
        let conversion = match self.text_of(annotation) {
            "int" => Some("aten::IntImplicit"),
            "float" => Some("aten::FloatImplicit"),
            "complex" => Some("aten::ComplexImplicit"),
            "number" => Some("aten::ScalarImplicit"),
            _ => None,
        };
        match conversion {
            Some(name) if *self.ty(var) == types::TENSOR => return Ok(self.operator(name, &Arguments::of([var]), 1)),
            _ if var >= first_new => self.program[var].ty = ty,
            _ => {}
        }
        Ok(var)
    }

    fn cast(&mut self, annotation: &Expr, value: &'a Expr) -> Result<Var> {
        let (ty, var) = (self.annotated(Some(annotation)), self.expression(value)?);
        if self.is_none(var) == Some(false) && std::mem::discriminant(self.ty(var)) == std::mem::discriminant(&ty) {
            return Ok(var);
        }
        let input = self.hand_over(var);
        Ok(self.emit_one(Instruction::new("prim::unchecked_cast", [input]), ty))
    }

    fn fork(&mut self, name: &'static str, function: &'a Expr, result: &str) -> Result<Var> {
        let function = self.expression(function)?;
        let Known::Closure(body) = self.known(function) else { return unfollowable("it forks an unknown function") };
        let task = self.isolated(|this| this.function_body(body).map(|result| this.operand(result)))?;
        let body = Block { inputs: Vec::new(), instructions: task.instructions, outputs: vec![task.result] };
        let instruction = Instruction { bodies: vec![("body", body)], ..Instruction::new(name, []) };
        Ok(self.emit_one(instruction.with_role(Role::Effect), Type::Opaque(result.into())))
    }
}

/// The operator that a global name stands for.
fn operator_name(global: &str) -> Option<String> {
    Some(match global.split('.').collect::<Vec<_>>()[..] {
        ["torch", name] | ["torch", "autograd", name] | [name @ ("str" | "sorted")] => format!("aten::{name}"),
        ["ops", namespace, name] => format!("{namespace}::{name}"),
        ["int"] => "aten::Int".to_owned(),
        ["float"] => "aten::Float".to_owned(),
        ["bool"] => "aten::Bool".to_owned(),
        ["print"] => "prim::Print".to_owned(),
        _ => return None,
    })
}
