//! A model from one function, with all that it calls inlined.

mod calls;
mod globals;
mod nodes;
mod regions;

use std::sync::Arc;

use opscope_ir::{Diagnostic, GraphId, Model, NodeId, OpId, SecondaryMap, Tensor, Type, ValueId, limits};
use rustc_hash::FxHashMap;

use super::{
    Symbols, arguments,
    origins::{Origin, origin},
    syntax::{Argument, Attribute, Document, Location, Operation, Use, find},
    types::Types,
};
use crate::{
    Input, Loaded, ReadError,
    name_scopes::{Module, Path, Scopes, name_after_paths},
};

type Built<T> = Result<T, ReadError>;

struct Builder<'a> {
    input: &'a Input,
    document: &'a Document<'a>,
    symbols: &'a Symbols<'a>,
    types: Types<'a>,
    model: Model,
    diagnostics: Vec<Diagnostic>,
    /// The functions that are being inlined, from the outermost on.
    callers: Vec<&'a str>,
    /// How many calls and regions are open.
    depth: usize,
    /// How many more operands, attributes and words of names may be copied.
    budget: usize,
    operators: FxHashMap<(&'a str, &'a str), OpId>,
    /// By where the text has them, so that all calls of a function share its constants.
    tensors: FxHashMap<*const u8, Option<Arc<Tensor>>>,
    /// The globals that have become weights.
    loaded: FxHashMap<&'a str, ValueId>,
    paths: SecondaryMap<GraphId, Vec<(NodeId, Path)>>,
    argument_names: FxHashMap<ValueId, &'a str>,
}

/// One call of a function.
#[derive(Default)]
struct Frame<'a> {
    values: FxHashMap<&'a str, Vec<ValueId>>,
    /// What the names of its values start with.
    prefix: String,
    /// Those around the call.
    modules: Vec<Module>,
}

/// Without an entry, the `loose` operations are the graph.
pub fn model<'a>(
    input: &'a Input,
    document: &'a Document<'a>,
    symbols: &'a Symbols<'a>,
    entry: Option<&'a Operation<'a>>,
    loose: &'a [Operation<'a>],
) -> Built<Loaded> {
    let mut builder = Builder {
        input,
        document,
        symbols,
        types: Types::new(&document.type_aliases),
        model: Model::new("stablehlo"),
        diagnostics: Vec::new(),
        callers: entry.and_then(|entry| super::text_of(entry, "sym_name")).into_iter().collect(),
        depth: 0,
        budget: limits::unfolding_steps(input.size() as usize / 16),
        operators: FxHashMap::default(),
        tensors: FxHashMap::default(),
        loaded: FxHashMap::default(),
        paths: SecondaryMap::new(),
        argument_names: FxHashMap::default(),
    };
    let mut frame = Frame { prefix: "%".to_owned(), ..Frame::default() };
    let region = entry.map(|entry| &entry.regions[0]);
    for argument in region.iter().flat_map(|region| &region.arguments) {
        let value = builder.argument(&mut frame, GraphId::MAIN, argument, None);
        builder.model[value].name = argument.name.to_owned();
        builder.note_name(value, argument);
    }
    builder.model[GraphId::MAIN].outputs =
        builder.block(&mut frame, GraphId::MAIN, region.map_or(loose, |it| &it.operations))?;
    match entry {
        Some(entry) => builder.name_results(entry),
        None => crate::imply_outputs(&mut builder.model, GraphId::MAIN),
    }
    Ok(builder.finish())
}

impl<'a> Builder<'a> {
    /// Returns what its terminator hands back.
    fn block(&mut self, frame: &mut Frame<'a>, graph: GraphId, operations: &'a [Operation<'a>]) -> Built<Vec<ValueId>> {
        let mut returned = Vec::new();
        for operation in operations {
            let names = frame.modules.iter().map(|it| 1 + it.name.len() / 8).sum::<usize>() + frame.prefix.len() / 8;
            self.spend(1 + operation.operands.len() + operation.attributes.len() + names)?;
            let operands: Vec<_> =
                operation.operands.iter().map(|&operand| self.value(frame, graph, operand)).collect();
            if is_terminator(operation) {
                returned = operands;
                continue;
            }
            let mut results = match self.inline(frame, graph, operation, &operands)? {
                Some(results) => results,
                None if let Some(weight) = self.load(operation, &operands) => vec![weight],
                None => self.node(frame, graph, operation, &operands)?,
            }
            .into_iter();
            for &(name, count) in &operation.results {
                frame.values.insert(name, results.by_ref().take(count).collect());
            }
        }
        Ok(returned)
    }

    fn spend(&mut self, steps: usize) -> Built<()> {
        self.budget = self.budget.checked_sub(steps).ok_or_else(|| ReadError::unfolds_too_far("the calls"))?;
        Ok(())
    }

    /// One that nothing defines is left without an origin, which is reported later.
    fn value(&mut self, frame: &mut Frame<'a>, graph: GraphId, Use { name, number }: Use<'a>) -> ValueId {
        let known = frame.values.get(name).and_then(|values| values.get(number)).copied();
        known.unwrap_or_else(|| {
            let value = self.model.add_value(graph, format!("{}{name}", frame.prefix));
            frame.values.entry(name).or_insert_with(|| vec![value]);
            value
        })
    }

    /// Where the syntax leaves its type out, it has that of the value that it starts `like`.
    fn argument(
        &mut self,
        frame: &mut Frame<'a>,
        graph: GraphId,
        argument: &Argument<'a>,
        like: Option<ValueId>,
    ) -> ValueId {
        let value = self.model.add_input(graph, format!("{}{}", frame.prefix, argument.name), Type::Unknown);
        match like.filter(|_| argument.ty.is_empty()) {
            Some(like) => self.model[value].ty = self.model[like].ty.clone(),
            None => self.declare(value, argument.ty),
        }
        frame.values.insert(argument.name, vec![value]);
        value
    }

    fn declare(&mut self, value: ValueId, ty: &'a str) {
        let typed = self.types.of(ty);
        self.model[value].ty = typed.ty;
        if let Some(quantization) = typed.quantization {
            self.model.set_quantization(value, quantization);
        }
    }

    fn origin(&self, location: &'a Location<'a>) -> Origin<'a> {
        origin(location, &self.document.locations)
    }

    /// Older versions of JAX give the name in an attribute.
    fn note_name(&mut self, value: ValueId, argument: &'a Argument<'a>) {
        let stated = find(&argument.attributes, "jax.arg_info").and_then(Attribute::text);
        let name = stated.unwrap_or_else(|| self.origin(&argument.location).name);
        if !name.is_empty() {
            self.argument_names.entry(value).or_insert(name);
        }
    }

    fn name_results(&mut self, function: &Operation<'a>) {
        let results = find(&function.attributes, "res_attrs").map_or(&[][..], Attribute::items);
        for (value, result) in self.model.main().outputs.clone().into_iter().zip(results) {
            let Attribute::Dictionary(entries) = result else { continue };
            let name = find(entries, "jax.result_info").and_then(Attribute::text).filter(|name| !name.is_empty());
            if let Some(name) = name.filter(|_| self.model[value].producer().is_some()) {
                self.model[value].name =
                    if name.starts_with(['[', '.']) { format!("result{name}") } else { name.to_owned() };
            }
        }
    }

    fn finish(mut self) -> Loaded {
        let mut scopes = Scopes::default();
        for graph in self.model.graphs.keys() {
            let mut paths = std::mem::take(&mut self.paths[graph]);
            scopes.assign(&mut self.model, graph, &mut paths);
            paths.retain(|(_, path)| !path.modules.is_empty());
            name_after_paths(&mut self.model, paths);
        }
        let mut loaded = Loaded { model: self.model, diagnostics: self.diagnostics };
        arguments::find_weights(self.input, &mut loaded, &self.argument_names);
        loaded
    }
}

fn is_terminator(operation: &Operation) -> bool {
    matches!(operation.name.rsplit('.').next(), Some("return" | "yield")) && operation.results.is_empty()
}
