//! Building the model from the nodes that an entry needs, with every call inlined.

mod attributes;
mod bodies;
mod entry;
mod nodes;
mod regions;

use std::{rc::Rc, sync::Arc};

use opscope_ir::{Diagnostic, GraphId, Model, NodeId, Notes, OpId, Tensor, ValueId, limits};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    flow::{End, Flow},
    library::Library,
    message::Message,
    variables::Variables,
};
use crate::{Input, ReadError};

type Result<T = ()> = std::result::Result<T, ReadError>;

pub struct Builder<'l, 'a> {
    input: &'a Input,
    library: &'l Library<'a>,
    variables: Variables<'a>,
    /// The version of the GraphDef.
    version: i64,
    model: Model,
    diagnostics: Vec<Diagnostic>,
    operators: FxHashMap<&'a str, OpId>,
    attribute_names: FxHashMap<&'a str, Arc<str>>,
    /// How many nodes have wanted each name.
    names: FxHashMap<String, usize>,
    /// By their addresses, so that the constants of a function count once however often it is called.
    tensors: FxHashMap<*const u8, Arc<Tensor>>,
    /// Each with whether it was a variable before the graph was frozen.
    constants: Vec<(ValueId, bool)>,
    /// The functions that are being built, from the outermost in.
    callers: Vec<&'a str>,
    depth: usize,
    steps_left: usize,
    room_for_repeats: u64,
}

/// One use of a graph, a function or a region of either.
struct Frame<'a> {
    flow: Rc<Flow<'a>>,
    graph: GraphId,
    /// What comes before the names of its nodes.
    prefix: String,
    /// The values of the placeholders among attributes.
    attributes: Vec<(&'a str, Message<'a>)>,
    made: FxHashMap<usize, Made>,
    /// The results that were read before they were made, because of a cycle.
    awaited: FxHashMap<End, ValueId>,
}

/// What a stored node has become.
#[derive(Clone, Default)]
struct Made {
    values: Vec<Option<ValueId>>,
    /// What a control edge from it waits for.
    nodes: Vec<NodeId>,
}

impl Made {
    fn of(values: impl IntoIterator<Item = ValueId>) -> Self {
        Self { values: values.into_iter().map(Some).collect(), nodes: Vec::new() }
    }
}

impl<'a> Frame<'a> {
    fn new(flow: Rc<Flow<'a>>, graph: GraphId, prefix: String) -> Self {
        let (attributes, made, awaited) = Default::default();
        Self { flow, graph, prefix, attributes, made, awaited }
    }
}

impl<'l, 'a> Builder<'l, 'a> {
    pub fn new(input: &'a Input, library: &'l Library<'a>, variables: Variables<'a>, version: i64) -> Self {
        let (diagnostics, operators, attribute_names, names, tensors, constants, callers) = Default::default();
        Self {
            input,
            library,
            variables,
            version,
            model: Model::new(super::FORMAT),
            diagnostics,
            operators,
            attribute_names,
            names,
            tensors,
            constants,
            callers,
            depth: 0,
            steps_left: limits::unfolding_steps(input.bytes().len()),
            room_for_repeats: limits::dense_bytes(0),
        }
    }

    fn charge(&mut self, steps: usize) -> Result {
        self.steps_left =
            self.steps_left.checked_sub(steps).ok_or_else(|| ReadError::unfolds_too_far("the calls and loops"))?;
        Ok(())
    }

    /// Builds these nodes, each after all that it needs.
    fn run(&mut self, frame: &mut Frame<'a>, targets: impl IntoIterator<Item = usize>) -> Result {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(ReadError::too_deep("calls, loops and branches"));
        }
        let mut stack = vec![(None, targets.into_iter().collect::<Vec<_>>().into_iter())];
        let mut seen = FxHashSet::default();
        while let Some((node, waiting)) = stack.last_mut() {
            if let Some(next) = waiting.find(|&next| !frame.made.contains_key(&next) && seen.insert(next)) {
                let needs = self.needs(frame, next)?;
                stack.push((Some(next), needs.into_iter()));
            } else {
                node.filter(|node| !frame.made.contains_key(node)).map_or(Ok(()), |node| self.node(frame, node))?;
                stack.pop();
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn needs(&mut self, frame: &Frame<'a>, node: usize) -> Result<Vec<usize>> {
        const STEPS_PER_NODE: usize = 64;
        let (flow, own) = (&frame.flow, &frame.flow.nodes[node]);
        let needs = match flow.regions.by_result.get(&node) {
            Some(&region) => self.region_needs(flow, &flow.regions.all[region])?,
            // Its control inputs only say in which loop or branch it is.
            None if own.op == "Const" => Vec::new(),
            None if own.is_feeder() => Vec::new(),
            None => own.inputs.iter().map(|end| end.node).chain(self.awaited_nodes(flow, &own.after)?).collect(),
        };
        self.charge(STEPS_PER_NODE + frame.prefix.len() + own.name.len() + own.device.len() + 4 * needs.len())?;
        Ok(needs)
    }

    /// What control edges from these nodes wait for. An identity that only passes one on need not be built.
    fn awaited_nodes(&mut self, flow: &Flow, nodes: &[usize]) -> Result<Vec<usize>> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let mut waiting: Vec<_> = nodes.iter().rev().copied().collect();
        while let Some(node) = waiting.pop() {
            self.charge(1)?;
            match seen.insert(node) {
                true if flow.nodes[node].is("Identity") => waiting.extend(flow.nodes[node].sources()),
                true => found.push(node),
                false => {}
            }
        }
        Ok(found)
    }

    /// One that was not made is a new value that nothing defines yet.
    fn value(&mut self, frame: &mut Frame<'a>, end: End) -> ValueId {
        frame.made.get(&end.node).and_then(|made| *made.values.get(end.slot)?).unwrap_or_else(|| {
            let name = result_name(frame.flow.nodes[end.node].name, end.slot);
            *frame.awaited.entry(end).or_insert_with(|| self.model.add_value(frame.graph, name))
        })
    }

    fn values(&mut self, frame: &mut Frame<'a>, ends: &[End]) -> Vec<ValueId> {
        ends.iter().map(|&end| self.value(frame, end)).collect()
    }

    /// A function that is called twice would give two nodes one name.
    fn unique(&mut self, frame: &Frame, own: &str) -> String {
        let wanted = [&frame.prefix, own].concat();
        let mut name = wanted.clone();
        while self.names.contains_key(&name) {
            let count = self.names.entry(wanted.clone()).or_default();
            *count += 1;
            name = format!("{wanted}_{count}");
        }
        self.names.insert(name.clone(), 0);
        name
    }
}

fn result_name(node: &str, slot: usize) -> String {
    if slot == 0 { node.to_owned() } else { format!("{node}:{slot}") }
}

fn add_note(notes: &mut Option<Box<Notes>>, key: &str, text: impl Into<String>) {
    notes.get_or_insert_default().properties.push((key.to_owned(), text.into()));
}
