//! Inlining.

use opscope_ir::{Diagnostic, Dim, GraphId, Kind, Origin, Subject, TensorType, Type, ValueId, limits};

use super::{Builder, Built, Frame};
use crate::{
    ReadError,
    name_scopes::Module,
    stablehlo::{
        origins,
        syntax::{Attribute, Operation, find},
        text_of,
    },
};

impl<'a> Builder<'a> {
    /// The results of a call, or of a composite's decomposition. `None` if the operation has to stay.
    pub(super) fn inline(
        &mut self,
        caller: &Frame<'a>,
        graph: GraphId,
        call: &'a Operation<'a>,
        operands: &[ValueId],
    ) -> Built<Option<Vec<ValueId>>> {
        let (callee, composite) = match call.name {
            "call" | "func.call" | "util.call" => (text_of(call, "callee"), None),
            "stablehlo.composite" => (text_of(call, "decomposition"), text_of(call, "name")),
            _ => return Ok(None),
        };
        let Some((&name, function)) = callee.and_then(|name| self.symbols.functions.get_key_value(name)) else {
            return Ok(None);
        };
        let region = &function.regions[0];
        if self.callers.contains(&name) || region.arguments.len() != operands.len() {
            let fault = if self.callers.contains(&name) {
                "calls itself"
            } else {
                "takes another number of arguments than it is given"
            };
            self.diagnostics.push(Diagnostic::warning(
                Subject::Model,
                format!("the function '{name}' {fault}, so that call is not inlined"),
            ));
            return Ok(None);
        }
        let is_wrapper = name.starts_with("_wrapped_jax_export");
        let own = call.results.first().map_or(name, |result| result.0);
        let (prefix, modules) =
            (format!("{}{own}.", caller.prefix), self.modules_of(caller, self.origin(&call.location).name));
        let mut frame = Frame { prefix, modules, ..Frame::default() };
        frame.modules.extend(composite.map(|class| {
            let class = class.rsplit('.').next().unwrap_or(class);
            Module { name: format!("{class}_{own}"), class: class.to_owned() }
        }));
        for (argument, &value) in region.arguments.iter().zip(operands) {
            frame.values.insert(argument.name, vec![value]);
            if let Some(dimension) = find(&argument.attributes, "jax.global_constant").and_then(Attribute::text) {
                self.name_dimension(value, dimension);
            } else if is_wrapper {
                self.note_name(value, argument);
            }
        }
        self.callers.push(name);
        let results = self.deeper(|builder| builder.block(&mut frame, graph, &region.operations))?;
        self.callers.pop();
        Ok(Some(results))
    }

    pub(super) fn deeper<T>(&mut self, build: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        if self.depth >= limits::NESTING {
            return Err(ReadError::too_deep("calls and regions"));
        }
        self.depth += 1;
        let built = build(self);
        self.depth -= 1;
        built
    }

    /// A function that has several callers may still carry the whole stack of names of the first.
    pub(super) fn modules_of(&self, frame: &Frame<'a>, stack: &str) -> Vec<Module> {
        let is_foreign = !frame.modules.is_empty() && stack.starts_with("jit(") && stack.contains('/');
        let own = if is_foreign { Vec::new() } else { origins::modules(stack) };
        frame.modules.iter().cloned().chain(own).take(limits::NESTING).collect()
    }

    /// JAX measures an input, and hands the length on under the name that its author gave it.
    fn name_dimension(&mut self, length: ValueId, name: &str) -> Option<()> {
        let model = &mut self.model;
        let measuring = &model[model[length].producer().filter(|&node| model.op(node).kind == Kind::Measure)?];
        let (input, axis) = (measuring.input(0)?, usize::try_from(measuring.attribute("dimension")?.as_int()?).ok()?);
        let mut shape = model[input].ty.shape().filter(|_| matches!(model[input].origin, Origin::Input))?.to_vec();
        *shape.get_mut(axis).filter(|length| !length.is_known())? = Dim::named(name);
        model[input].ty = Type::Tensor(TensorType { dtype: model[input].ty.dtype(), shape: Some(shape.into()) });
        Some(())
    }
}
