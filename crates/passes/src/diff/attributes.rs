//! Comparing attributes, in any order, with a default that is spelled out equal to one that is left out.

use opscope_ir::{Attribute, AttributeValue, Data, Literal, Model, NodeId, Operator, Tensor, Weight, limits};
use opscope_ops::{AttributeRole, set_of};

use crate::hashing::hash_of;

const LONGEST_VALUE: usize = 60;

/// Equal for nodes whose attributes are, bodies apart.
pub fn fingerprint(model: &Model, node: NodeId) -> u64 {
    given(model, node)
        .map(|attribute| hash_of((&attribute.name, of_value(&attribute.value))))
        .fold(0, u64::wrapping_add)
}

/// A phrase such as `strides [1, 1] → [2, 2]` for each attribute that differs.
pub fn differences(old: (&Model, NodeId), new: (&Model, NodeId)) -> Vec<String> {
    let mut names: Vec<_> = given(old.0, old.1).chain(given(new.0, new.1)).map(|attribute| &*attribute.name).collect();
    names.sort_unstable();
    names.dedup();
    let phrase = |name: &str| {
        let [was, now] = [old, new].map(|(model, node)| {
            model[node].attribute(name).cloned().or_else(|| set_of(model.op(node)).default_value(model.op(node), name))
        });
        if was.as_ref().map(of_value) == now.as_ref().map(of_value) {
            return None;
        }
        let (was, now) = (spell(old.0.op(old.1), name, was), spell(new.0.op(new.1), name, now));
        Some(if was == now { format!("{name} has other values") } else { format!("{name} {was} → {now}") })
    };
    names.into_iter().filter_map(phrase).collect()
}

fn given(model: &Model, node: NodeId) -> impl Iterator<Item = &Attribute> {
    let op = model.op(node);
    model[node].attributes.iter().filter(move |attribute| !set_of(op).is_default(op, attribute))
}

fn spell(op: &Operator, name: &str, value: Option<AttributeValue>) -> String {
    let Some(value) = value else { return "unset".to_owned() };
    let set = set_of(op);
    if let Some(dtype) = set.element_type(&value).filter(|_| set.attribute_role(op, name) == AttributeRole::ElementType)
    {
        return dtype.to_string();
    }
    let text = Literal(&value).to_string();
    text.char_indices().nth(LONGEST_VALUE).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

fn of_value(value: &AttributeValue) -> u64 {
    match value {
        AttributeValue::Int(number) => hash_of(number),
        AttributeValue::Ints(numbers) => hash_of((0, numbers)),
        AttributeValue::Tensor(tensor) => of_tensor(tensor),
        AttributeValue::List(values) => hash_of(values.iter().map(of_value).collect::<Vec<_>>()),
        _ => hash_of(Literal(value).to_string()),
    }
}

/// This reads the whole tensor.
pub fn of_tensor(tensor: &Tensor) -> u64 {
    match &tensor.data {
        Data::Strings(strings) => hash_of((&tensor.dims, strings)),
        _ if tensor.elements() > limits::JSON_ELEMENTS => {
            hash_of((tensor.dtype, &tensor.dims, Weight::from(tensor).checksum().ok()))
        }
        _ => hash_of((tensor.dtype, &tensor.dims, tensor.dense_bytes().ok())),
    }
}
