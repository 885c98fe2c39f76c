//! The right-hand side of a statement, as a node.

use opscope_ir::{Attribute, AttributeValue, GraphId, Node, Operator, Origin, Port, ScopeId, Slots, ValueId, limits};
use opscope_ops::torch;
use ruff_python_ast::{Arguments, CmpOp, Expr, ExprCall, UnaryOp};

use super::{Meaning, Reader, Result, number};
use crate::{operator_named, pickle::Object, python_source::dotted_name};

/// `ExportedProgram.module()` begins by calling this module, which computes nothing.
const INPUT_CHECKS: &str = "_guards_fn";

/// The prefix of an operator that has a schema.
const OPS: &str = "torch.ops.";

/// A node's arguments, each under its keyword if it has one.
type Given<'r> = Vec<(Option<&'r str>, Meaning)>;

/// A node being put together.
#[derive(Default)]
struct Call {
    ports: Vec<Port>,
    slots: Slots,
    attributes: Vec<Attribute>,
    scope: Option<ScopeId>,
}

impl<'r> Reader<'r> {
    pub(super) fn evaluate(&mut self, name: &str, expression: &'r Expr) -> Result<Meaning> {
        if let Some(path) = self.member(expression) {
            self.spend(path.len())?;
            let Some(&weight) = self.weights.get(&path) else { return Ok(Meaning::Member(path)) };
            // A plain attribute that the graph reads is one of its constants.
            self.model.weight_roles[weight].take_if(|role| !role.is_counted());
            return Ok(Meaning::Value(weight));
        }
        match expression {
            Expr::Name(source) if let Some(meaning) = self.names.get(source.id.as_str()) => Ok(meaning.clone()),
            Expr::Call(call) => self.call(name, call),
            Expr::BinOp(binary) => {
                self.apply(name, binary.op.dunder().trim_matches('_'), &[&binary.left, &binary.right])
            }
            Expr::Compare(test) if let ([operator], [right]) = (&test.ops[..], &test.comparators[..]) => {
                self.apply(name, comparison(*operator), &[&test.left, right])
            }
            Expr::UnaryOp(unary) => self.apply(name, sign(unary.op), &[&unary.operand]),
            Expr::Subscript(item) => match self.result(name, &item.value, &item.slice)? {
                Some(result) => Ok(Meaning::Value(result)),
                None => self.apply(name, "getitem", &[&item.value, &item.slice]),
            },
            Expr::Attribute(member) => {
                let field = Meaning::Constant(AttributeValue::text(&member.attr));
                let given = vec![(None, self.operand(&member.value)?), (None, field)];
                self.add(name, operator_named(self.model, "getattr"), given)
            }
            _ => Err(self.unknown(expression)),
        }
    }

    pub(super) fn apply(&mut self, name: &str, operator: &str, operands: &[&'r Expr]) -> Result<Meaning> {
        let given = operands.iter().map(|operand| Ok((None, self.operand(operand)?))).collect::<Result<_>>()?;
        self.add(name, operator_named(self.model, operator), given)
    }

    /// The path of `self.a.b`, or of `getattr(self.a, "0")`.
    fn member(&self, expression: &Expr) -> Option<String> {
        let (owner, name) = match expression {
            Expr::Name(name) if let Meaning::Member(path) = self.names.get(name.id.as_str())? => {
                return Some(path.clone());
            }
            Expr::Attribute(member) => (&*member.value, member.attr.as_str()),
            Expr::Call(call) if call.func.as_name_expr()?.id == "getattr" => {
                (call.arguments.args.first()?, call.arguments.args.get(1)?.as_string_literal_expr()?.value.to_str())
            }
            _ => return None,
        };
        self.member(owner).map(|owner| if owner.is_empty() { name.to_owned() } else { format!("{owner}.{name}") })
    }

    fn call(&mut self, name: &str, call: &'r ExprCall) -> Result<Meaning> {
        let mut given = self.arguments(&call.arguments)?;
        if let Some(path) = self.member(&call.func) {
            return self.call_module(name, path, given);
        }
        let method = call.func.as_attribute_expr();
        let receiver = method.and_then(|method| self.names.get(method.value.as_name_expr()?.id.as_str()));
        given.splice(..0, receiver.map(|receiver| (None, receiver.clone())));
        let target = dotted_name(&call.func).ok_or_else(|| self.unknown(call))?;
        let key = match target.strip_prefix(OPS) {
            Some(qualified) => qualified.trim_end_matches(".default").replacen('.', "::", 1),
            None => target.rsplit('.').next().unwrap_or_default().to_owned(),
        };
        self.add(name, operator_named(self.model, &key), given)
    }

    /// A leaf module is one operator, named by its class, that reads all its weights.
    fn call_module(&mut self, name: &str, path: String, given: Given<'r>) -> Result<Meaning> {
        let Some(module) = self.modules.get(&path).filter(|_| path != INPUT_CHECKS) else {
            return if path == INPUT_CHECKS {
                Ok(Meaning::Member(path))
            } else {
                Err(format!("'{path}' is no module"))
            };
        };
        self.spend(module.state.map_or(0, |state| state.entries().len()))?;
        let settings = module.state.into_iter().flat_map(Object::entries).filter_map(|(key, value)| {
            let key = key.as_str().filter(|key| !key.starts_with('_') && *key != "training")?;
            Some(Attribute::new(key, setting(value)?))
        });
        let mut call = Call { scope: module.scope, ..self.pass_all(&[], given)? };
        call.attributes.extend(settings);
        for index in module.weights.clone() {
            let weight = self.model.main().weights[index];
            if self.model.weight_roles[weight].is_none_or(|role| role.is_counted()) {
                let port = self.model[weight].name.get(path.len() + 1..).unwrap_or_default().to_owned();
                self.spend(1 + port.len())?;
                call.ports.push(Port::new(port));
                call.slots.push(Some(weight));
            }
        }
        Ok(self.finish(name, operator_named(self.model, module.class), call))
    }

    fn arguments(&mut self, arguments: &'r Arguments) -> Result<Given<'r>> {
        let named = arguments.keywords.iter().map(|keyword| (keyword.arg.as_deref(), &keyword.value));
        let all = arguments.args.iter().map(|argument| (None, argument)).chain(named);
        all.map(|(keyword, argument)| Ok((keyword, self.operand(argument)?))).collect()
    }

    /// Picking one of the results of an operator that has several is an edge, not a node.
    fn result(&mut self, name: &str, results: &'r Expr, index: &Expr) -> Result<Option<ValueId>> {
        let slot = number(index).and_then(|index| usize::try_from(index.as_int()?).ok());
        let (Meaning::Value(first), Some(slot @ ..limits::LIST_MEMBERS)) = (self.operand(results)?, slot) else {
            return Ok(None);
        };
        let Origin::Node { node, slot: 0 } = self.model[first].origin else { return Ok(None) };
        let mut operator = self.model.op(node).clone();
        if operator.domain.is_empty() {
            return Ok(None);
        }
        self.spend(slot + operator.inputs.len())?;
        if operator.outputs.len() <= 1 {
            operator.outputs = vec![Port { variadic: true, ..Port::new("outputs") }];
        }
        while self.model[node].outputs.len() <= slot.max(operator.outputs.len() - 1) {
            let position = self.model[node].outputs.len();
            let value = self.model.add_value(GraphId::MAIN, format!("{}:{position}", self.model[node].name));
            self.model[value].origin = Origin::Node { node, slot: position as u32 };
            self.model[node].outputs.push(Some(value));
        }
        self.model[node].op = self.model.intern(operator);
        Ok(self.model[node].output(slot).inspect(|&value| name.clone_into(&mut self.model[value].name)))
    }

    fn add(&mut self, name: &str, operator: Operator, given: Given<'r>) -> Result<Meaning> {
        let call = self.pass_all(&operator.inputs, given)?;
        Ok(self.finish(name, operator, call))
    }

    /// Values become inputs and constants attributes, in the order of the schema if there is one.
    fn pass_all(&mut self, ports: &[Port], given: Given<'r>) -> Result<Call> {
        let mut call = Call::default();
        let named = given.into_iter().enumerate().map(|(position, (keyword, meaning))| {
            let name = keyword.or(ports.get(position).map(|port| port.name.as_str()));
            (name.map_or_else(|| format!("arg{position}"), str::to_owned), Some(meaning))
        });
        let mut named: Vec<_> = named.collect();
        let mut take = |port: &Port| named.iter_mut().find(|it| it.0 == port.name).and_then(|it| it.1.take());
        let mut ordered: Vec<_> = ports.iter().map(|port| (port.clone(), take(port))).collect();
        ordered.extend(named.into_iter().filter(|it| it.1.is_some()).map(|(name, it)| (Port::new(name), it)));
        for (port, meaning) in ordered {
            let slots = meaning.as_ref().map_or(vec![None], Meaning::slots);
            self.spend(slots.len() * (1 + port.name.len()))?;
            if let Some(meaning) = meaning.as_ref().filter(|_| slots.is_empty() || slots.contains(&None)) {
                call.attributes.push(Attribute::new(port.name.as_str(), meaning.attribute(self.model)));
            }
            if matches!(meaning, Some(Meaning::List(_))) && slots.iter().any(Option::is_some) {
                call.ports.extend((0..slots.len()).map(|index| torch::element_port(&port.name, index)));
                call.slots.extend(slots);
            } else {
                call.ports.push(port);
                call.slots.push(slots.first().copied().flatten());
            }
        }
        Ok(call)
    }

    fn finish(&mut self, name: &str, operator: Operator, Call { ports, slots, attributes, scope }: Call) -> Meaning {
        let op = self.model.intern(Operator { inputs: ports, ..operator });
        let result = self.model.add_value(GraphId::MAIN, name);
        let (name, outputs) = (name.to_owned(), [Some(result)].into_iter().collect());
        self.model.add_node(Node {
            name,
            inputs: slots,
            outputs,
            attributes: attributes.into(),
            scope,
            ..Node::new(op, GraphId::MAIN)
        });
        Meaning::Value(result)
    }
}

/// A module's attribute, if it is a number, a word or a short tuple of lengths.
fn setting(value: Object) -> Option<AttributeValue> {
    const LONGEST: usize = 64;
    let lengths = || value.items().map(Object::as_int).collect::<Option<_>>().map(AttributeValue::Ints);
    (value.as_bool().map(AttributeValue::Bool))
        .or(value.as_int().map(AttributeValue::Int))
        .or(value.as_float().map(AttributeValue::Float))
        .or(value.as_bytes().filter(|text| text.len() <= LONGEST).map(|text| AttributeValue::Text(text.to_vec())))
        .or_else(|| (value.is_tuple() && value.items().len() <= LONGEST).then(lengths)?)
}

fn comparison(operator: CmpOp) -> &'static str {
    match operator {
        CmpOp::Eq => "eq",
        CmpOp::NotEq => "ne",
        CmpOp::Lt => "lt",
        CmpOp::LtE => "le",
        CmpOp::Gt => "gt",
        CmpOp::GtE => "ge",
        CmpOp::Is => "is_",
        CmpOp::IsNot => "is_not",
        CmpOp::In => "in",
        CmpOp::NotIn => "not_in",
    }
}

fn sign(operator: UnaryOp) -> &'static str {
    match operator {
        UnaryOp::Invert => "invert",
        UnaryOp::Not => "not_",
        UnaryOp::UAdd => "pos",
        UnaryOp::USub => "neg",
    }
}
