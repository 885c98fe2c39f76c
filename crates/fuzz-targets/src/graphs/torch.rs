//! Nodes that follow PyTorch's schemas in form, with any shapes and numbers.

use std::sync::LazyLock;

use opscope_ops::torch::{self as table, SchemaType};
use serde_json::{Map, Value, json};

use super::{Choices, Draft, node};

/// Graph JSON gives ports to these two domains. Variants in place share their rules.
static OPERATORS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let is_wanted = |name: &&str| {
        (name.starts_with("aten::") || name.starts_with("prim::"))
            && !["backward", "foreach", "cudnn", "miopen", "mkldnn", "sparse"].iter().any(|word| name.contains(word))
            && (!name.ends_with('_') || name.ends_with("__"))
    };
    table::names().filter(is_wanted).collect()
});

/// Those that compute with lengths and lists, which scripts string together.
const PLUMBING: &str = "size view reshape slice select cat split __getitem__ len add mul floordiv remainder Int append \
    arange expand index unsqueeze flatten pad conv2d max_pool2d";

/// Those without a schema.
const PRIMITIVES: &str = "ListConstruct ListUnpack TupleConstruct TupleUnpack ConstantChunk Constant If Loop";

pub fn torch(input: &[u8]) -> Vec<u8> {
    Draft::new(input, make_node).finish(json!([]))
}

fn make_node(draft: &mut Draft) -> (Value, usize) {
    let name = match draft.choices.below(8) {
        0..5 => draft.choices.among(&OPERATORS).to_owned(),
        5..7 => format!("aten::{}", draft.choices.among(&PLUMBING.split(' ').collect::<Vec<_>>())),
        _ => return primitive(draft),
    };
    let overloads: Vec<_> = table::overloads(&name).iter().collect();
    let schema = draft.choices.among(&overloads);
    let (mut inputs, mut attributes) = (Vec::new(), Map::new());
    for argument in &schema.arguments {
        let is_left_out = argument.default.is_some() && draft.choices.one_in(3);
        let value = if is_left_out { Value::Null } else { operand(draft, &argument.ty) };
        if value.is_null() && !is_left_out {
            attributes.insert(argument.name.clone(), literal(&mut draft.choices, &argument.ty));
        }
        inputs.push(value);
    }
    let key = format!("{name}.{}", schema.overload);
    (node(key.trim_end_matches('.'), inputs, attributes), schema.returns.len())
}

fn primitive(draft: &mut Draft) -> (Value, usize) {
    let name = draft.choices.among(&PRIMITIVES.split(' ').collect::<Vec<_>>());
    let inputs = (0..draft.choices.below(5)).map(|_| draft.earlier()).collect();
    let attributes = match name {
        "If" => vec![("then_branch", draft.body()), ("else_branch", draft.body())],
        "Loop" => vec![("body", draft.body())],
        "Constant" => vec![("value", draft.choices.anything())],
        "ConstantChunk" => vec![("chunks", draft.choices.integer()), ("dim", draft.choices.integer())],
        _ => Vec::new(),
    };
    let attributes = attributes.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    (node(&format!("prim::{name}"), inputs, attributes), draft.choices.among(&[1, 1, 1, 2, 3, 0]))
}

/// Null for an argument that is to be a literal.
fn operand(draft: &mut Draft, ty: &SchemaType) -> Value {
    match (ty.base_name(), ty.is_list()) {
        _ if draft.choices.one_in(5) => draft.earlier(),
        ("Tensor", true) => {
            let members = (0..draft.choices.below(4)).map(|_| tensor(draft)).collect();
            draft.add(node("prim::ListConstruct", members, Map::new()), 1).remove(0).into()
        }
        ("Tensor", false) => tensor(draft),
        _ => Value::Null,
    }
}

fn tensor(draft: &mut Draft) -> Value {
    if draft.choices.one_in(5) { draft.constant() } else { draft.input() }
}

fn literal(choices: &mut Choices, ty: &SchemaType) -> Value {
    let item: fn(&mut Choices) -> Value = match ty.base_name() {
        _ if ty.is_optional() && choices.one_in(3) => return Value::Null,
        _ if choices.one_in(32) => return choices.anything(),
        "float" => |choices| choices.float(),
        "Scalar" if choices.one_in(3) => |choices| choices.float(),
        "bool" => |choices| choices.one_in(2).into(),
        "str" => |choices| choices.word(),
        _ => |choices| choices.integer(),
    };
    if ty.is_list() { choices.list(item).into() } else { item(choices) }
}
