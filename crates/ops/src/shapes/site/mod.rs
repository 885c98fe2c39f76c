//! One node, as its rule sees it.

mod inputs;
mod outputs;

use std::cell::Cell;

use opscope_ir::{AttributeValue, Dim, Model, Node, NodeId, Operator, SecondaryMap, ValueId};
pub use outputs::ShapePool;

use super::{
    Arguments, Cause, Fact, Halt, Inferred, Outcome, Overrides, engine::Frame, require, rules, symbols::Symbols,
};
use crate::{Definition, OperatorSet, Rule, set_of};

/// What applying a rule gave.
pub struct Report {
    pub outcome: Outcome,
    pub halt: Option<Halt>,
    /// An input whose elements the rule needed and did not get.
    pub wanted: Option<ValueId>,
}

impl From<Inferred<Outcome>> for Report {
    fn from(result: Inferred<Outcome>) -> Self {
        match result {
            Ok(outcome) => Self { outcome, halt: None, wanted: None },
            Err(halt) => Self { outcome: Outcome::default(), halt: Some(halt), wanted: None },
        }
    }
}

/// A rule reads inputs and attributes here, and sets outputs.
///
/// Where it asks for an input's elements and they depend on data, the lengths it leaves unknown get symbols.
pub struct Site<'a, 'm> {
    pub model: &'m Model,
    pub node: &'m Node,
    pub symbols: &'a mut Symbols<'m>,
    pub(super) set: &'static dyn OperatorSet,
    pub(super) arguments: Option<&'a Arguments<'m>>,
    facts: &'a SecondaryMap<ValueId, Fact>,
    frame: Option<&'a Frame<'m>>,
    shapes: &'a mut ShapePool,
    outcome: Outcome,
    wanted: Cell<Option<ValueId>>,
}

impl<'a, 'm> Site<'a, 'm> {
    pub(super) fn new(
        (model, node): (&'m Model, NodeId),
        set: &'static dyn OperatorSet,
        arguments: Option<&'a Arguments<'m>>,
        facts: &'a SecondaryMap<ValueId, Fact>,
        frame: Option<&'a Frame<'m>>,
        symbols: &'a mut Symbols<'m>,
        shapes: &'a mut ShapePool,
    ) -> Self {
        let (outcome, wanted) = Default::default();
        Self { model, node: &model[node], symbols, set, arguments, facts, frame, shapes, outcome, wanted }
    }

    pub(super) fn apply(mut self, definition: &Definition) -> Report {
        self.outcome.macs = if definition.multiplies { Dim::UNKNOWN } else { Dim::ZERO };
        self.outcome.outputs.resize_with(self.output_count(), Fact::default);
        self.declare_outputs(definition.elements);
        let result = self.check_one_type(definition.one_type).and_then(|()| match definition.rule {
            Rule::OfKind => rules::of_kind(&mut self),
            Rule::Settings(read) => read(&self).and_then(|settings| rules::apply(&mut self, &settings)),
            Rule::Own(rule) => rule(&mut self),
            Rule::Control(_) => unreachable!("the engine applies these"),
        });
        if self.depends_on_data() {
            let kind = self.symbol_kind();
            self.outcome.outputs.iter_mut().for_each(|fact| fact.ty = self.symbols.name_unknown(&fact.ty, &kind));
        }
        Report { outcome: self.outcome, halt: result.err(), wanted: self.wanted.get() }
    }

    fn check_one_type(&self, (first, end): (usize, usize)) -> Inferred {
        let mut dtypes = (first..end.min(self.input_count())).filter_map(|position| self.dtype(position));
        let Some(first) = dtypes.next() else { return Ok(()) };
        let other = dtypes.find(|&dtype| dtype != first).unwrap_or(first);
        require!(other == first, "its inputs mix {first} and {other}");
        Ok(())
    }

    pub fn operator(&self) -> &'m Operator {
        &self.model[self.node.op]
    }

    pub fn name(&self) -> &'m str {
        &self.operator().name
    }

    /// The version that the node was written against; the newest if it has none.
    pub fn opset(&self) -> i64 {
        self.operator().opset.unwrap_or(i64::MAX)
    }

    /// A length that several outputs share: it gets its symbol now, if it depends on data.
    pub fn shared(&mut self, length: Dim) -> Dim {
        if !length.is_known() && self.depends_on_data() { self.fresh() } else { length }
    }

    /// A length that only a run decides, named after the operator.
    pub fn fresh(&mut self) -> Dim {
        self.symbols.fresh(&self.symbol_kind())
    }

    fn depends_on_data(&self) -> bool {
        self.wanted.get().is_some_and(|input| self.facts[input].cause == Cause::Data)
            && self.node.present_inputs().all(|input| self.facts[input].is_complete())
    }

    fn symbol_kind(&self) -> String {
        self.name().to_lowercase()
    }
}

/// Looks at a node after inference. Nothing for one in a function whose attributes may differ from call to call.
pub(super) fn revisit<T>(
    model: &Model,
    facts: &SecondaryMap<ValueId, Fact>,
    node: NodeId,
    look: impl FnOnce(&Site) -> T,
) -> Option<T> {
    let varies = model[node].attributes.iter().any(|it| matches!(it.value, AttributeValue::Reference(_)));
    let set = set_of(Some(model.op(node)).filter(|operator| operator.function.is_none() && !varies)?);
    let (overrides, mut shapes) = (Overrides::default(), ShapePool::default());
    let (mut symbols, arguments) = (Symbols::new(&overrides), set.arguments(model, &model[node]));
    Some(look(&Site::new((model, node), set, arguments.as_ref(), facts, None, &mut symbols, &mut shapes)))
}
