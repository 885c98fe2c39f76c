//! A node from an operation.

use std::sync::Arc;

use opscope_ir::{AttributeValue, GraphId, Kind, Model, Node, NodeId, Notes, Tensor, ValueId, limits};
use opscope_ops::stablehlo::{self, RECTIFYING, SPLAT};

use super::{Builder, Built, Frame, regions};
use crate::{
    ReadError,
    name_scopes::Path,
    stablehlo::{
        attributes, elements,
        syntax::{Attribute, Operation},
        text_of,
    },
};

/// The attributes of which an operator's overload says all.
const OVERLOADS: [&str; 4] = ["comparison_direction", "call_target_name", "applies", "callee"];

impl<'a> Builder<'a> {
    /// Returns its results.
    pub(super) fn node(
        &mut self,
        frame: &mut Frame<'a>,
        graph: GraphId,
        operation: &'a Operation<'a>,
        operands: &[ValueId],
    ) -> Built<Vec<ValueId>> {
        if self.model.nodes.len() >= limits::OPERATORS {
            return Err(ReadError::too_many_operators());
        }
        let mut attributes = attributes::convert(&operation.attributes, &mut |elements| self.tensor(elements));
        self.spend(attributes.iter().map(|attribute| size(&attribute.value)).sum())?;
        attributes.retain(|attribute| !OVERLOADS.contains(&&*attribute.name));
        let applied = regions::only_operator(operation).or_else(|| text_of(operation, "applies")).map(bare);
        let mut overload =
            applied.or_else(|| OVERLOADS.iter().find_map(|name| text_of(operation, name))).unwrap_or_default();
        if let ([only], "constant") = (&mut attributes[..], bare(operation.name))
            && let Some(element) = only.value.as_tensor().and_then(|tensor| elements::splat(tensor))
        {
            (only.value, overload) = (AttributeValue::Tensor(Arc::new(element)), SPLAT);
        }
        if matches!((bare(operation.name), operands), ("maximum", &[_, bound]) if is_zero(&self.model, bound)) {
            overload = RECTIFYING;
        }
        let model = &mut self.model;
        let op = *(self.operators.entry((operation.name, overload)))
            .or_insert_with(|| model.intern(stablehlo::operator(operation.name, overload)));
        let mut node = Node { attributes: attributes.into(), ..Node::new(op, graph) };
        let passed = regions::passed_through(operation, operands);
        if applied.is_none() {
            node.attributes.extend(self.bodies(frame, operation, operands, &passed)?);
        }
        let passed = |slot: usize| passed.get(slot).copied().flatten();
        node.inputs =
            operands.iter().enumerate().filter(|&(slot, _)| passed(slot).is_none()).map(|it| Some(*it.1)).collect();
        let mut results = Vec::new();
        for &(name, count) in &operation.results {
            self.spend(count)?;
            for number in 0..count {
                let slot = results.len();
                results.push(passed(slot).unwrap_or_else(|| {
                    let number = if count > 1 { format!("#{number}") } else { String::new() };
                    let value = self.model.add_value(graph, format!("{}{name}{number}", frame.prefix));
                    self.declare(value, operation.result_types.get(slot).copied().unwrap_or_default());
                    node.outputs.push(Some(value));
                    value
                }));
            }
        }
        let origin = self.origin(&operation.location);
        self.spend((origin.name.len() + origin.line.map_or(0, |(file, _)| file.len())) / 16)?;
        node.name = operation.results.first().map_or_else(String::new, |(name, _)| format!("{}{name}", frame.prefix));
        node.notes =
            origin.line.map(|(file, line)| Box::new(Notes { source: format!("{file}:{line}"), ..Notes::default() }));
        let path = Path { modules: self.modules_of(frame, origin.name), operation: bare(operation.name).to_owned() };
        let id = self.model.add_node(node);
        self.paths[graph].push((id, path));
        Ok(results)
    }

    pub(super) fn tensor(&mut self, attribute: &Attribute<'a>) -> Option<Arc<Tensor>> {
        let &Attribute::Elements { content, ty, is_resource } = attribute else { return None };
        let read = || {
            let ty = self.types.of(ty).ty;
            match is_resource {
                true => {
                    elements::resource(self.input, self.document.resources.get(content.trim_matches('"')).copied(), &ty)
                }
                false => elements::tensor(self.input, content, &ty),
            }
            .map(Arc::new)
        };
        self.tensors.entry(ty.as_ptr()).or_insert_with(read).clone()
    }
}

/// Whether a value is a constant 0.0, perhaps broadcast.
fn is_zero(model: &Model, value: ValueId) -> bool {
    let spread =
        |&node: &NodeId| model[model[node].input(0).filter(|_| model.op(node).kind == Kind::Broadcast)?].producer();
    let origin = std::iter::successors(model[value].producer(), spread).take(3).last();
    let tensor = origin.and_then(|node| model[node].attribute("value")?.as_tensor());
    tensor.is_some_and(|it| it.elements() == 1 && it.dtype.is_float() && it.to_f64s().is_ok_and(|it| it == [0.0]))
}

/// Without its dialect.
fn bare(name: &str) -> &str {
    name.split_once('.').map_or(name, |(_, bare)| bare)
}

/// In words, roughly.
fn size(value: &AttributeValue) -> usize {
    match value {
        AttributeValue::List(items) => items.iter().map(|item| 1 + size(item)).sum(),
        AttributeValue::Ints(numbers) => numbers.len(),
        other => other.as_str().map_or(0, |text| text.len() / 8),
    }
}
