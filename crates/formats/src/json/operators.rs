//! Reading the table of operators, and making up an entry for an operator that it lacks.

use opscope_ir::{Category, EntityRef, FunctionId, Model, OpId, Operator, Port};
use rustc_hash::FxHashMap;

use super::document;
use crate::assemble::{category_named, operator_named};

#[derive(Default)]
pub struct Operators {
    declared: Vec<OpId>,
    by_key: FxHashMap<String, OpId>,
    /// By domain and name.
    functions: FxHashMap<(String, String), FunctionId>,
}

impl Operators {
    pub fn declare(model: &mut Model, stored: Vec<document::Operator>) -> Result<Self, String> {
        let mut operators = Self::default();
        for (id, function) in &model.functions {
            operators.functions.entry((function.domain.clone(), function.name.clone())).or_insert(id);
        }
        for (index, entry) in stored.into_iter().enumerate() {
            let operator =
                operators.decode(model, entry).map_err(|problem| format!("operators[{index}]: {problem}"))?;
            let id = model.intern(operator);
            operators.declared.push(id);
            operators.by_key.entry(model[id].key.clone()).or_insert(id);
        }
        Ok(operators)
    }

    pub fn of(&mut self, model: &mut Model, node: &document::Node) -> Result<OpId, String> {
        let id = match (node.operator, self.by_key.get(&*node.op)) {
            (Some(index), _) => *self.declared.get(index).ok_or_else(|| format!("there is no operators[{index}]"))?,
            (None, Some(&id)) => id,
            (None, None) => {
                let id = model.intern(self.named(model, &node.op));
                self.by_key.insert(node.op.to_string(), id);
                id
            }
        };
        let Some(category) = &node.category else { return Ok(id) };
        Ok(model.intern(Operator { category: category_named(category)?, ..model[id].clone() }))
    }

    fn named(&self, model: &Model, key: &str) -> Operator {
        let (domain, name) = key.rsplit_once("::").unwrap_or(("", key));
        match self.functions.get(&(domain.to_owned(), name.to_owned())) {
            Some(&id) => Operator { category: Category::Custom, ..Operator::new(domain, name).calling(id) },
            None => operator_named(model, key),
        }
    }

    /// An entry with a `name` is complete. One without adds to what is known of its `op`.
    fn decode(&self, model: &Model, stored: document::Operator) -> Result<Operator, String> {
        let mut operator = match stored.name {
            Some(name) => {
                Operator { name: name.into(), key: stored.op.into(), category: Category::Other, ..<_>::default() }
            }
            None => self.named(model, &stored.op),
        };
        operator.domain = stored.domain.map_or(operator.domain, Into::into);
        operator.opset = stored.opset.or(operator.opset);
        if !stored.overload.is_empty() {
            operator.overload = stored.overload.into();
        }
        if let Some(category) = stored.category {
            operator.category = category_named(&category)?;
        }
        for (ports, stored) in [(&mut operator.inputs, stored.inputs), (&mut operator.outputs, stored.outputs)] {
            if !stored.is_empty() {
                *ports = stored
                    .into_iter()
                    .map(|p| Port { name: p.name.into(), variadic: p.variadic, hidden: p.hidden })
                    .collect();
            }
        }
        match stored.function {
            Some(index) if index >= model.functions.len() => return Err(format!("there is no functions[{index}]")),
            index => operator.function = index.map(FunctionId::new).or(operator.function),
        }
        // A set that a later release added leaves its operators unknown.
        Ok(match stored.set {
            Some(name) => opscope_ops::set_named(&name).adopt(operator),
            None => opscope_ops::claim(operator),
        })
    }
}
