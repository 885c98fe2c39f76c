//! The graph of a pickled `torch.fx.GraphModule`, which holds it as generated Python: one call to a statement.
//!
//! The code is only parsed. Operators get the names that a live `GraphModule` gives them.

mod calls;

use opscope_ir::{AttributeValue, GraphId, Model, Type, ValueId, limits};
use opscope_ops::torch;
use ruff_python_ast::{Expr, Number, Stmt, StmtFunctionDef, UnaryOp};
use ruff_text_size::Ranged;
use rustc_hash::FxHashMap;

use super::walk::Modules;
use crate::{
    pickle::Object,
    python_source::{dotted_name, parse_module},
};

/// The end of the sentence "its code cannot be followed, because …".
type Result<T> = std::result::Result<T, String>;

/// The attributes of the `GraphModule` that an object stands for, if it is one.
pub(super) fn attributes(object: Object) -> Option<Object> {
    object.callee().filter(|&(module, _)| matches!(module, "torch.fx.graph_module" | "torch.fx._lazy_graph_module"))?;
    object.arguments()?.item_at(0).filter(|state| state.is_dict())
}

/// Adds the graph to a model that has the module's weights. It may take `allowance` steps.
pub(super) fn add_graph(model: &mut Model, code: &str, modules: &Modules, allowance: usize) -> Result<()> {
    let statements = parse_module(code)?;
    let forward = statements.iter().find_map(Stmt::as_function_def_stmt).ok_or("it has no function")?;
    let weights = model.main().weights.iter().map(|&weight| (model[weight].name.clone(), weight)).collect();
    Reader { model, code, modules, weights, names: FxHashMap::default(), allowance }.function(forward)
}

#[derive(Clone)]
enum Meaning {
    Value(ValueId),
    /// A submodule or other attribute, by its dotted path.
    Member(String),
    Constant(AttributeValue),
    List(Vec<Meaning>),
}

struct Reader<'r> {
    model: &'r mut Model,
    code: &'r str,
    modules: &'r Modules<'r>,
    weights: FxHashMap<String, ValueId>,
    names: FxHashMap<&'r str, Meaning>,
    allowance: usize,
}

impl<'r> Reader<'r> {
    fn function(&mut self, function: &'r StmtFunctionDef) -> Result<()> {
        self.names.insert("self", Meaning::Member(String::new()));
        // An exported module starts by flattening its arguments, and the parts are its inputs.
        let flattened = function.body.first().and_then(Stmt::as_assign_stmt).filter(|first| {
            let callee = first.value.as_call_expr().and_then(|call| dotted_name(&call.func));
            callee.is_some_and(|name| name.ends_with("tree_flatten_spec"))
        });
        let inputs: Vec<_> = match flattened.and_then(|first| first.targets.first()?.as_tuple_expr()) {
            Some(parts) => parts.iter().filter_map(|part| Some(part.as_name_expr()?.id.as_str())).collect(),
            None => function.parameters.iter().skip(1).map(|parameter| parameter.name().as_str()).collect(),
        };
        for name in inputs {
            self.names.insert(name, Meaning::Value(self.model.add_input(GraphId::MAIN, name, Type::Unknown)));
        }
        function.body.iter().skip(usize::from(flattened.is_some())).try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &'r Stmt) -> Result<()> {
        match statement {
            // Names are released after their last use.
            Stmt::Assign(assign) if assign.value.is_none_literal_expr() => Ok(()),
            Stmt::Assign(assign) if let [target] = &assign.targets[..] => self.assign(target, &assign.value),
            Stmt::AnnAssign(assign) if let Some(value) = &assign.value => self.assign(&assign.target, value),
            Stmt::AugAssign(assign) => {
                let operator = format!("i{}", assign.op.dunder().trim_matches('_'));
                self.mutate(&operator, &assign.target, &[&assign.value])
            }
            Stmt::Return(result) => result.value.iter().try_for_each(|value| self.outputs(value)),
            Stmt::Pass(_) => Ok(()),
            _ => Err(self.unknown(statement)),
        }
    }

    fn assign(&mut self, target: &'r Expr, value: &'r Expr) -> Result<()> {
        match target {
            Expr::Name(name) => {
                let meaning = self.evaluate(name.id.as_str(), value)?;
                self.names.insert(name.id.as_str(), meaning);
                Ok(())
            }
            Expr::Subscript(item) => self.mutate("setitem", &item.value, &[&item.slice, value]),
            _ => Err(self.unknown(target)),
        }
    }

    /// Later readers of the changed name read the operator's result.
    fn mutate(&mut self, operator: &str, target: &'r Expr, operands: &[&'r Expr]) -> Result<()> {
        let changed = target.as_name_expr().ok_or_else(|| self.unknown(target))?.id.as_str();
        let name = format!("{operator}_{}", self.model.nodes.len());
        let result = self.apply(&name, operator, &[&[target], operands].concat())?;
        self.names.insert(changed, result);
        Ok(())
    }

    fn outputs(&mut self, result: &'r Expr) -> Result<()> {
        let unflattened = result.as_call_expr().and_then(|call| call.arguments.args.first());
        let outputs: Vec<_> = self.operand(unflattened.unwrap_or(result))?.slots().into_iter().flatten().collect();
        self.model[GraphId::MAIN].outputs.extend(outputs);
        Ok(())
    }

    /// An argument, which computes nothing. This recurses as deep as the code nests, which is limited.
    fn operand(&mut self, expression: &'r Expr) -> Result<Meaning> {
        let constant = match expression {
            Expr::Name(name) if let Some(meaning) = self.names.get(name.id.as_str()).cloned() => {
                return self.spend(meaning.size()).map(|()| meaning);
            }
            Expr::Tuple(tuple) => return self.operands(tuple.iter()),
            Expr::List(list) => return self.operands(list.iter()),
            Expr::Dict(dict) => return self.operands(dict.iter_values()),
            Expr::NoneLiteral(_) => AttributeValue::None,
            Expr::BooleanLiteral(truth) => AttributeValue::Bool(truth.value),
            Expr::StringLiteral(text) => AttributeValue::text(text.value.to_str()),
            _ if let Some(number) = number(expression) => number,
            _ => {
                // A slice or a named tuple may hold computed values.
                let parts = match expression {
                    Expr::Call(call) => {
                        let named = call.arguments.keywords.iter().map(|keyword| &keyword.value);
                        self.operands(call.arguments.args.iter().chain(named))?
                    }
                    Expr::Slice(slice) => {
                        self.operands([&slice.lower, &slice.upper, &slice.step].into_iter().flatten().map(Box::as_ref))?
                    }
                    _ => Meaning::List(Vec::new()),
                };
                if parts.slots().iter().any(Option::is_some) {
                    return Ok(parts);
                }
                let text = &self.code[expression.range()];
                AttributeValue::Symbol(text.strip_prefix("torch.").unwrap_or(text).to_owned())
            }
        };
        Ok(Meaning::Constant(constant))
    }

    fn operands(&mut self, items: impl Iterator<Item = &'r Expr>) -> Result<Meaning> {
        items.map(|item| self.operand(item)).collect::<Result<_>>().map(Meaning::List)
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        let left = self.allowance.checked_sub(steps).filter(|_| self.model.nodes.len() < limits::OPERATORS);
        self.allowance = left.ok_or("it unfolds past opscope's limit")?;
        Ok(())
    }

    fn unknown(&self, part: &impl Ranged) -> String {
        let line = self.code[..part.start().to_usize()].matches('\n').count() + 1;
        format!("line {line} is not one that torch.fx writes")
    }
}

impl Meaning {
    /// One for each leaf, which is empty unless the leaf is a value.
    fn slots(&self) -> Vec<Option<ValueId>> {
        match self {
            Self::Value(value) => vec![Some(*value)],
            Self::List(items) => items.iter().flat_map(Self::slots).collect(),
            Self::Member(_) | Self::Constant(_) => vec![None],
        }
    }

    /// A value among constants is shown by its name.
    fn attribute(&self, model: &Model) -> AttributeValue {
        match self {
            Self::Value(value) => AttributeValue::Symbol(model[*value].name.clone()),
            Self::Member(path) => AttributeValue::Symbol(path.clone()),
            Self::Constant(value) => value.clone(),
            Self::List(items) => torch::list_attribute(items.iter().map(|item| item.attribute(model)).collect()),
        }
    }

    /// What a copy costs. Only values and members are given names.
    fn size(&self) -> usize {
        if let Self::Member(path) = self { 1 + path.len() } else { 1 }
    }
}

fn number(expression: &Expr) -> Option<AttributeValue> {
    match expression {
        Expr::NumberLiteral(literal) => match &literal.value {
            Number::Int(integer) => integer.as_i64().map(AttributeValue::Int),
            Number::Float(float) => Some(AttributeValue::Float(*float)),
            Number::Complex { .. } => None,
        },
        Expr::Name(name) if matches!(name.id.as_str(), "inf" | "nan") => {
            name.id.parse().ok().map(AttributeValue::Float)
        }
        Expr::UnaryOp(unary) if unary.op == UnaryOp::USub => match number(&unary.operand)? {
            AttributeValue::Int(integer) => Some(AttributeValue::Int(-integer)),
            other => Some(AttributeValue::Float(-other.as_float()?)),
        },
        _ => None,
    }
}
