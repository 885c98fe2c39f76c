//! A graph's variables: their names, their roles, and their values in the checkpoint.

use opscope_ir::{Data, Source, Tensor, WeightRole};
use opscope_ops::tensorflow::DataType;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    bundle::Bundle,
    checkpoint,
    flow::{Flow, NodeDef},
    library::Library,
    message::Message,
    numbers::{attribute, collection, meta_graph, object, objects, saved_variable, tensor, variable},
    tensors,
};
use crate::ReadError;

/// A key in the checkpoint, and the slice of it if the variable is part of a larger one.
type Place<'a> = (&'a str, &'a str);

pub struct Variables<'a> {
    /// Or a clause that says why there is none.
    bundle: Result<Bundle<'a>, String>,
    /// By the names of their nodes.
    places: FxHashMap<&'a str, Place<'a>>,
    /// The key of each object in a SavedModel of TensorFlow 2.
    keys: Vec<String>,
    /// By key where that is known, and else by name.
    is_trainable: FxHashMap<String, bool>,
    /// Whether what that lacks is not trainable.
    lists_trainable: bool,
    shared_names: FxHashMap<&'a str, usize>,
    used: FxHashSet<&'a str>,
    /// Why the first variable without values has none.
    pub fault: Option<String>,
}

pub struct Variable {
    pub name: String,
    pub tensor: Tensor,
    pub role: Option<WeightRole>,
    pub key: Option<String>,
}

impl<'a> Variables<'a> {
    pub fn new(
        mut bundle: Result<Bundle<'a>, String>,
        meta: Message<'a>,
        flow: &Flow<'a>,
        library: &Library<'a>,
    ) -> Result<Self, ReadError> {
        let graph = bundle.as_mut().ok().and_then(Bundle::object_graph).unwrap_or_default();
        let keys: Vec<_> = checkpoint::objects(&graph).map(|(_, key)| key.to_owned()).collect();
        let mut is_trainable = FxHashMap::default();
        for (id, own) in meta.get(meta_graph::OBJECTS).all(objects::NODES).enumerate() {
            if let Some(saved) = own.find(object::VARIABLE) {
                let label = keys.get(id).map_or(saved.text(saved_variable::NAME), String::as_str);
                is_trainable.insert(label.to_owned(), saved.int(saved_variable::TRAINABLE) != 0);
            }
        }
        let listed = meta.map(meta_graph::COLLECTIONS).into_iter().find(|(name, _)| *name == "trainable_variables");
        for own in listed.iter().flat_map(|(_, list)| list.get(collection::BYTES_LIST).all(collection::VALUE)) {
            is_trainable.insert(own.text(variable::NAME).trim_end_matches(":0").to_owned(), true);
        }
        let mut shared_names = FxHashMap::default();
        for node in flow.nodes.iter().filter(|node| node.is_variable()) {
            *shared_names.entry(node.text("shared_name")).or_default() += 1;
        }
        let places = if shared_names.is_empty() { FxHashMap::default() } else { restored(flow, library)? };
        let (lists_trainable, used) = (listed.is_some(), FxHashSet::default());
        Ok(Self { bundle, places, keys, is_trainable, lists_trainable, shared_names, used, fault: None })
    }

    pub fn read(&mut self, node: &NodeDef<'a>) -> Variable {
        let shared = Some(node.text("shared_name")).filter(|name| self.shared_names.get(name) == Some(&1));
        let name = shared.filter(|name| !name.is_empty()).unwrap_or(node.name);
        let (key, slice) = self.places.get(node.name).copied().unwrap_or((name, ""));
        self.used.insert(key);
        let stored = self.bundle.as_mut().map(|bundle| bundle.tensor(key, slice)).map_err(|fault| fault.clone());
        let tensor =
            stored.and_then(|it| it.ok_or_else(|| format!("the checkpoint lacks '{key}'"))).unwrap_or_else(|reason| {
                let [dtype, shape] = ["dtype", "shape"].map(|name| node.attribute(name).unwrap_or_default());
                tensors::declared(DataType(dtype.int(attribute::TYPE)), shape.get(attribute::SHAPE), &reason)
            });
        if let (Data::Raw(Source::Missing(reason)), true) = (&tensor.data, tensor.dtype.bits() > 0) {
            self.fault.get_or_insert_with(|| reason.to_string());
        }
        let stated = [key, name, node.name].iter().find_map(|label| self.is_trainable.get(*label)).copied();
        let role = stated.or(self.lists_trainable.then_some(false)).map(|is_trainable| match is_trainable {
            true => WeightRole::Trainable,
            false if name.contains("moving_") || !tensor.dtype.is_float() => WeightRole::Buffer,
            false => WeightRole::Frozen,
        });
        let name = checkpoint::path_if_unnamed(name, key).unwrap_or(name).to_owned();
        Variable { key: (key != name).then(|| key.to_owned()), name, tensor, role }
    }

    /// The name of the node of each object that is a variable.
    pub fn nodes_of_objects(&self, meta: Message<'a>, flow: &Flow<'a>) -> Vec<Option<&'a str>> {
        let mut nodes = FxHashMap::default();
        for node in flow.nodes.iter().filter(|node| node.is_variable()) {
            nodes.entry(node.text("shared_name")).or_insert(node.name);
            nodes.extend(self.places.get(node.name).map(|place| (place.0, node.name)));
        }
        let node = |(id, own): (usize, Message)| {
            let name = own.find(object::VARIABLE)?.text(saved_variable::NAME);
            self.keys.get(id).and_then(|key| nodes.get(&**key)).or(nodes.get(name)).copied()
        };
        meta.get(meta_graph::OBJECTS).all(objects::NODES).enumerate().map(node).collect()
    }

    /// How many of the checkpoint's variables were not read: those for training, and others.
    pub fn left_out(&self) -> [usize; 2] {
        let keys = || self.bundle.iter().flat_map(Bundle::keys).filter(|key| !self.used.contains(key));
        let for_training = keys().filter(|key| checkpoint::is_for_training(key)).count();
        [for_training, keys().count() - for_training]
    }
}

/// Where the saver restores each variable from. TensorFlow 1 does so in the graph, and TensorFlow 2 in a function.
fn restored<'a>(flow: &Flow<'a>, library: &Library<'a>) -> Result<FxHashMap<&'a str, Place<'a>>, ReadError> {
    let mut places: FxHashMap<_, _> = assignments(flow).map(|(node, place)| (flow.nodes[node].name, place)).collect();
    let restores = |node| Some((node, library.callee(node).filter(|callee| callee.name.contains("traced_restore"))?));
    if let Some((call, callee)) = flow.nodes.iter().rev().find_map(restores)
        && let Some(function) = library.function(callee.name)?
    {
        let given = |(argument, place)| Some((flow.nodes[call.inputs.get::<usize>(argument)?.node].name, place));
        places.extend(assignments(&function).filter(|&(node, _)| node < function.arguments).filter_map(given));
    }
    Ok(places)
}

fn assignments<'a>(flow: &Flow<'a>) -> impl Iterator<Item = (usize, Place<'a>)> {
    let mut lists = FxHashMap::<usize, Vec<&str>>::default();
    flow.nodes.iter().filter(|node| matches!(node.op, "Assign" | "AssignVariableOp")).filter_map(move |node| {
        let [variable, value] = node.inputs[..] else { return None };
        let value = flow.original(value);
        let restore = Some(&flow.nodes[value.node]).filter(|source| source.op == "RestoreV2")?;
        let mut listed = |slot: usize| {
            let constant = restore.inputs.get(slot)?.node;
            let strings = lists.entry(constant).or_insert_with(|| {
                let stored = flow.nodes[constant].attribute("value").unwrap_or_default().get(attribute::TENSOR);
                stored.all(tensor::STRINGS).map(Message::as_str).collect()
            });
            strings.get(value.slot).or(strings.last()).copied()
        };
        Some((variable.node, (listed(1)?, listed(2).unwrap_or_default())))
    })
}
