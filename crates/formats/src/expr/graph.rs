//! From terms to a model, and from an expression to its place in one.

use opscope_ir::{DType, GraphId, Model, Node, Origin, TensorType, Type, ValueId, limits};
use opscope_ops::expr::{self, operator};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    statements::{self, Program},
    terms::{Meaning, Term, fingerprint},
};
use crate::{ReadError, assemble::imply_outputs};

/// The property of a value that holds a further name bound to it.
const ALIAS: &str = "also bound to";

pub fn build(mut program: Program) -> Result<Model, ReadError> {
    if program.terms.all.len() > limits::OPERATORS {
        return Err(ReadError::too_many_operators());
    }
    let mut model = Model::new("expr");
    let (mut values, mut inputs) = (Vec::<ValueId>::new(), Vec::new());
    let mut operators = FxHashMap::default();
    let dtype = common_dtype(&program);
    for (id, term) in std::mem::take(&mut program.terms.all).into_iter().enumerate() {
        values.push(match term {
            Term::Variable { name, at } => {
                let value =
                    model.add_input(GraphId::MAIN, name, program.types.remove(&id).map_or(Type::Unknown, Type::Tensor));
                inputs.push((at, value));
                value
            }
            Term::Apply { op, operands, attributes } => {
                let op = *operators.entry(op).or_insert_with(|| model.intern(operator(op)));
                let value = model.add_value(GraphId::MAIN, "");
                if operands.is_empty() && dtype.is_some() {
                    model[value].ty = Type::Tensor(TensorType { dtype, shape: None });
                }
                let inputs = operands.into_iter().map(|operand| Some(values[operand])).collect();
                let outputs = [Some(value)].into_iter().collect();
                model.add_node(Node { inputs, outputs, attributes: attributes.into(), ..Node::new(op, GraphId::MAIN) });
                value
            }
        });
    }
    inputs.sort_unstable();
    model[GraphId::MAIN].inputs = inputs.into_iter().map(|(_, value)| value).collect();
    let mut seen = FxHashSet::default();
    model[GraphId::MAIN].outputs =
        program.outputs.iter().map(|&term| values[term]).filter(|&value| seen.insert(value)).collect();
    if program.outputs.is_empty() {
        imply_outputs(&mut model, GraphId::MAIN);
    }
    name_bound(&mut model, &program, &values);
    name_the_rest(&mut model);
    Ok(model)
}

/// Numbers and constant tensors take the element type of what they meet, which is known if all variables have one.
fn common_dtype(program: &Program) -> Option<DType> {
    let declared = || program.types.values().filter_map(|ty| ty.dtype);
    declared().min().filter(|&least| Some(least) == declared().max())
}

fn name_bound(model: &mut Model, program: &Program, values: &[ValueId]) {
    let mut seen = FxHashSet::default();
    for &name in program.bound.iter().filter(|&&name| seen.insert(name)) {
        let Meaning::Term(term) = program.bindings[name] else { continue };
        let value = &mut model[values[term]];
        match value.origin {
            Origin::Node { node, .. } if value.name.is_empty() => {
                value.name = name.to_owned();
                model[node].name = name.to_owned();
            }
            _ => value.notes.get_or_insert_default().properties.push((ALIAS.to_owned(), name.to_owned())),
        }
    }
}

/// No variable can have these names.
fn name_the_rest(model: &mut Model) {
    for (index, output) in model.main().outputs.clone().into_iter().enumerate() {
        if model[output].name.is_empty() {
            model[output].name = format!("output:{index}");
        }
    }
    for (id, value) in model.values.iter_mut().filter(|(_, value)| value.name.is_empty()) {
        value.name = format!("%{}", id.as_u32());
    }
}

/// The values that a text stands for: the name of a value or node, or subexpressions as the model computes them.
pub fn find(model: &Model, text: &str) -> Result<Vec<ValueId>, ReadError> {
    let names = names(model);
    let of_node = || model.nodes.values().find(|node| node.name == text).map(|node| node.present_outputs().collect());
    if let Some(values) = names.get(text).map(|&value| vec![value]).or_else(of_node).filter(|_| !text.is_empty()) {
        return Ok(values);
    }
    let unknown = |name: &str| {
        let similar = names.keys().map(|other| (strsim::damerau_levenshtein(other, name), other)).min();
        let hint = similar.filter(|&(distance, _)| distance <= 2).map(|(_, other)| format!("did you mean '{other}'?"));
        ReadError { message: format!("nothing in the model is called '{name}'"), hint }
    };
    if !model.operators().values().any(|operator| operator.domain == expr::DOMAIN) {
        return Err(unknown(text));
    }
    let program = statements::parse(text).map_err(|fault| fault.explain(text))?;
    let results = model.nodes.iter().filter_map(|(id, node)| {
        let operands: Vec<_> = node.present_inputs().collect();
        Some(((model.op(id).name.as_str(), operands, fingerprint(&node.attributes)), node.output(0)?))
    });
    let results: FxHashMap<_, _> = results.collect();
    let mut values = Vec::new();
    for term in &program.terms.all {
        values.push(match term {
            Term::Variable { name, .. } => *names.get(name).ok_or_else(|| unknown(name))?,
            Term::Apply { op, operands, attributes } => {
                let key = (*op, operands.iter().map(|&operand| values[operand]).collect(), fingerprint(attributes));
                *results.get(&key).ok_or_else(|| {
                    ReadError::new(format!("the model has no such {op}"))
                        .with_hint("operands count in the order written")
                })?
            }
        });
    }
    Ok(program.outputs.iter().map(|&term| values[term]).collect())
}

/// The main graph's values by name. A later one hides an earlier.
fn names(model: &Model) -> FxHashMap<&str, ValueId> {
    let named = model.values.iter().filter(|(_, value)| value.graph == GraphId::MAIN).flat_map(|(id, value)| {
        let properties = value.notes.iter().flat_map(|notes| &notes.properties);
        let aliases = properties.filter(|(key, _)| key == ALIAS).map(|(_, alias)| alias);
        aliases.chain([&value.name]).map(move |name| (name.as_str(), id))
    });
    named.collect()
}
