//! What a model offers to run: its signatures or, where it has none, the functions of its top object.

use opscope_ir::Shape;
use rustc_hash::FxHashMap;

use super::{
    message::Message,
    numbers::{child, meta_graph, meta_info, object, objects, structure, tensor_info, trace},
    tensors,
};

const USUAL_SIGNATURE: &str = "serving_default";
const USUAL_FUNCTION: &str = "__call__";

pub struct Entry<'a> {
    pub name: String,
    pub meta: Message<'a>,
    pub start: Start<'a>,
}

#[derive(Clone, Copy)]
pub enum Start<'a> {
    Signature(Message<'a>),
    /// A function's name, and the `SavedConcreteFunction` that lists what it captures.
    Trace(&'a str, Message<'a>),
    WholeGraph,
}

pub fn tags(meta: Message<'_>) -> Vec<&str> {
    meta.get(meta_graph::INFO).all(meta_info::TAGS).map(Message::as_str).collect()
}

/// The usual one comes first. Those of further meta graphs have its tags before their names.
pub fn list(mut metas: Vec<Message<'_>>) -> Vec<Entry<'_>> {
    metas.sort_by_key(|&meta| (!tags(meta).contains(&"serve"), tags(meta).len()));
    let mut entries = Vec::new();
    for (position, meta) in metas.into_iter().enumerate() {
        let signatures =
            meta.map(meta_graph::SIGNATURES).into_iter().filter(|(name, _)| !name.starts_with("__saved_model"));
        let mut own: Vec<_> = signatures.map(|(name, stored)| (name.to_owned(), Start::Signature(stored))).collect();
        if own.is_empty() {
            own = traces(meta.get(meta_graph::OBJECTS));
        }
        if own.is_empty() {
            own.push(("graph".to_owned(), Start::WholeGraph));
        }
        own.sort_by_key(|(name, _)| name != USUAL_SIGNATURE && name != USUAL_FUNCTION);
        let prefix = if position == 0 { String::new() } else { tags(meta).join(",") + "/" };
        entries.extend(own.into_iter().map(|(name, start)| Entry { name: format!("{prefix}{name}"), meta, start }));
    }
    entries
}

/// A function is traced once for each kind of arguments. The first trace has its name, and the next `name:1`.
fn traces(graph: Message<'_>) -> Vec<(String, Start<'_>)> {
    let all: Vec<_> = graph.all(objects::NODES).collect();
    let saved: FxHashMap<_, _> = graph.map(objects::TRACES).into_iter().collect();
    let (mut found, mut unlisted) = (Vec::new(), saved.clone());
    for member in all.first().into_iter().flat_map(|top| top.all(object::CHILDREN)) {
        let (name, own) =
            (member.text(child::NAME), all.get(member.int(child::ID) as usize).copied().unwrap_or_default());
        let functions = own.all(object::FUNCTION).chain(own.all(object::TRACE)).flat_map(|it| it.all(object::NAMES));
        let mut own: Vec<_> = functions.filter_map(|function| unlisted.remove_entry(function.as_str())).collect();
        own.sort_by_key(|(_, stored)| is_for_training(stored.get(trace::ARGUMENTS)));
        for (number, (function, stored)) in own.into_iter().enumerate() {
            let name = if number == 0 { name.to_owned() } else { format!("{name}:{number}") };
            found.push((name, Start::Trace(function, stored)));
        }
    }
    found
}

/// Whether a flag, such as `training`, is set. The arguments are a tuple of the positional ones and the named ones.
fn is_for_training(arguments: Message) -> bool {
    arguments.get(structure::TUPLE).all(structure::VALUES).any(|group| {
        let named = group.get(structure::DICT).map(structure::VALUES).into_iter().map(|(_, value)| value);
        group.get(structure::TUPLE).all(structure::VALUES).chain(named).any(|value| value.int(structure::BOOL) != 0)
    })
}

/// An input or output of a signature.
pub struct Terminal<'a> {
    pub name: String,
    pub tensor: &'a str,
    pub shape: Option<Shape>,
}

/// A sparse or ragged tensor gives one for each of its parts.
pub fn terminals(signature: Message<'_>, field: u32) -> Vec<Terminal<'_>> {
    let shape = |info: Message| info.find(tensor_info::SHAPE).and_then(tensors::shape);
    let mut all = Vec::new();
    for (name, info) in signature.map(field) {
        if let Some(sparse) = info.find(tensor_info::SPARSE) {
            let parts = (1..).zip(["values", "indices", "dense_shape"]);
            all.extend(parts.map(|(at, part)| Terminal {
                name: format!("{name}/{part}"),
                tensor: sparse.text(at),
                shape: None,
            }));
        } else if let Some(composite) = info.find(tensor_info::COMPOSITE) {
            all.extend(composite.all(tensor_info::COMPONENTS).enumerate().map(|(at, part)| Terminal {
                name: format!("{name}/{at}"),
                tensor: part.text(tensor_info::NAME),
                shape: shape(part),
            }));
        } else {
            all.push(Terminal { name: name.to_owned(), tensor: info.text(tensor_info::NAME), shape: shape(info) });
        }
    }
    all
}
