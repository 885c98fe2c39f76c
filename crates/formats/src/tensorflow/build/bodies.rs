//! Nodes that run functions. A call is inlined, and the functions of a branch or loop become its bodies.
//!
//! A body reads whatever does not change from the graph around it, so that a weight is still one inside.

use std::rc::Rc;

use opscope_ir::{Attribute, AttributeValue, Diagnostic, GraphId, Subject, TensorType, Type, ValueId};

use super::{
    super::{
        flow::{Flow, NodeDef},
        library::Callee,
        numbers::{attribute, list},
    },
    Builder, Frame, Made, Result,
};

pub struct Function<'a> {
    callee: Callee<'a>,
    pub flow: Rc<Flow<'a>>,
}

impl<'a> Builder<'_, 'a> {
    /// `None` for a node that runs no function, or one that cannot be built.
    pub(super) fn with_functions(
        &mut self,
        frame: &Frame<'a>,
        own: &NodeDef<'a>,
        inputs: &[ValueId],
    ) -> Result<Option<Made>> {
        let named = |names: [&str; 2]| names.map(|name| Callee::in_attribute(own, name)).into();
        let (callees, arguments): (Vec<_>, _) = match own.op.trim_start_matches("Stateless") {
            "If" => (named(["then_branch", "else_branch"]), inputs.get(1..)),
            "While" => (named(["cond", "body"]), Some(inputs)),
            "Case" => {
                let listed = own.attribute("branches").unwrap_or_default().get(attribute::LIST);
                (listed.all(list::FUNCTIONS).map(Callee::named).collect(), inputs.get(1..))
            }
            _ if let Some(callee) = self.library.callee(own) => (vec![callee], Some(inputs)),
            _ => return Ok(None),
        };
        let Some(arguments) = arguments else { return Ok(None) };
        let mut functions = Vec::new();
        for callee in callees {
            let Some(function) = self.function(callee, own.name, arguments.len())? else { return Ok(None) };
            functions.push(function);
        }
        Ok(Some(match (own.op.trim_start_matches("Stateless"), &functions[..]) {
            ("If" | "Case", _) => self.branch(frame, own, &functions, inputs)?,
            ("While", [test, body]) => self.repeat(frame, own, [test, body], inputs)?,
            (_, functions) => self.call(frame, own, &functions[0], inputs)?,
        }))
    }

    pub(super) fn function(
        &mut self,
        callee: Callee<'a>,
        caller: &str,
        arguments: usize,
    ) -> Result<Option<Function<'a>>> {
        self.charge(1 + arguments)?;
        let fault = match self.library.function(callee.name)? {
            // It may well run, but cannot be unfolded.
            Some(_) if self.callers.contains(&callee.name) => return Ok(None),
            Some(flow) if flow.arguments == arguments => return Ok(Some(Function { callee, flow })),
            Some(flow) => format!("which takes {} arguments, with {arguments}", flow.arguments),
            None => "which the file lacks".to_owned(),
        };
        let message = format!("'{caller}' calls the function '{}', {fault}", callee.name);
        self.diagnostics.push(Diagnostic::error(Subject::Model, message));
        Ok(None)
    }

    /// Builds a function into a graph, and gives its results. `caller` is the whole name of the node that runs it.
    pub(super) fn unfold(
        &mut self,
        outer: &Frame<'a>,
        caller: &str,
        function: &Function<'a>,
        graph: GraphId,
        arguments: &[ValueId],
    ) -> Result<Vec<ValueId>> {
        let Function { callee, flow } = function;
        let scope = &caller[..caller.rfind('/').map_or(0, |slash| slash + 1)];
        // The nodes of a branch or loop have the scopes around it in their own names.
        let has_scope = flow.nodes.last().is_some_and(|node| node.name.starts_with(scope));
        let prefix = [outer.prefix.as_str(), if has_scope { "" } else { scope }].concat();
        let mut frame = Frame::new(flow.clone(), graph, prefix);
        frame.attributes = callee.attributes.iter().map(|&(name, value)| (name, outer.resolved(value))).collect();
        frame.made.extend(arguments.iter().map(|&value| Made::of([value])).enumerate());
        self.charge(4 * (flow.results.len() + flow.effects.len() + callee.attributes.len()))?;
        let effects = self.awaited_nodes(flow, &flow.effects)?;
        self.callers.push(callee.name);
        self.run(&mut frame, flow.results.iter().map(|end| end.node).chain(effects))?;
        self.callers.pop();
        Ok(self.values(&mut frame, &flow.results))
    }

    fn call(
        &mut self,
        frame: &Frame<'a>,
        own: &NodeDef<'a>,
        function: &Function<'a>,
        inputs: &[ValueId],
    ) -> Result<Made> {
        let earlier = self.model[frame.graph].nodes.len();
        let results = self.unfold(frame, own.name, function, frame.graph, inputs)?;
        let last = self.model[frame.graph].nodes[earlier..].last();
        Ok(Made { nodes: last.copied().into_iter().collect(), ..Made::of(results) })
    }

    fn branch(
        &mut self,
        frame: &Frame<'a>,
        own: &NodeDef<'a>,
        functions: &[Function<'a>],
        inputs: &[ValueId],
    ) -> Result<Made> {
        let mut bodies = Vec::new();
        for function in functions {
            let body = self.model.add_graph(function.callee.name);
            self.model[body].outputs = self.unfold(frame, own.name, function, body, &inputs[1..])?;
            bodies.push(body);
        }
        let types = self.result_types(frame, own)?;
        let id = self.add(frame, own.op, own.name, &inputs[..1], branches(own.op.ends_with("Case"), bodies), types)?;
        Ok(self.made_by(id))
    }

    fn repeat(
        &mut self,
        frame: &Frame<'a>,
        own: &NodeDef<'a>,
        functions: [&Function<'a>; 2],
        inputs: &[ValueId],
    ) -> Result<Made> {
        let step = &functions[1].flow;
        let changes = |&slot: &usize| step.results.get(slot).is_none_or(|&result| step.original(result).node != slot);
        let carried: Vec<_> = (0..inputs.len()).filter(changes).collect();
        let types = self.result_types(frame, own)?;
        let types: Vec<_> = carried.iter().map(|&slot| types.get(slot).cloned().unwrap_or_default()).collect();
        let mut attributes = Vec::new();
        for (name, function) in ["cond", "body"].into_iter().zip(functions) {
            let (body, mut arguments) = (self.model.add_graph(function.callee.name), inputs.to_vec());
            for (&slot, ty) in carried.iter().zip(&types) {
                arguments[slot] = self.model.add_input(body, function.flow.nodes[slot].name, without_shape(ty));
            }
            let results = self.unfold(frame, own.name, function, body, &arguments)?;
            let kept = || carried.iter().filter_map(|&slot| results.get(slot).copied()).collect();
            self.model[body].outputs = if name == "body" { kept() } else { results };
            attributes.push(Attribute::new(name, AttributeValue::Graph(body)));
        }
        let initial: Vec<_> = carried.iter().map(|&slot| inputs[slot]).collect();
        let id = self.add(frame, own.op, own.name, &initial, attributes, types)?;
        let mut made = Made { nodes: vec![id], ..Made::of(inputs.iter().copied()) };
        carried.iter().zip(&self.model[id].outputs).for_each(|(&slot, &value)| made.values[slot] = value);
        Ok(made)
    }
}

/// The attributes of a `Case`, or else of an `If`.
pub fn branches(is_numbered: bool, bodies: Vec<GraphId>) -> Vec<Attribute> {
    let bodies = bodies.into_iter().map(AttributeValue::Graph);
    match is_numbered {
        true => vec![Attribute::new("branches", AttributeValue::List(bodies.collect()))],
        false => {
            ["then_branch", "else_branch"].into_iter().zip(bodies).map(|(name, it)| Attribute::new(name, it)).collect()
        }
    }
}

pub fn without_shape(ty: &Type) -> Type {
    ty.as_tensor().map_or_else(|| ty.clone(), |tensor| Type::Tensor(TensorType { shape: None, ..tensor.clone() }))
}
