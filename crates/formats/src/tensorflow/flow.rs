//! The nodes of a graph or function, with the names by which they read each other resolved.

use opscope_ops::tensorflow::{Argument, Schema, Typed};
use rustc_hash::FxHashMap;

use super::{
    library::Library,
    message::{Message, damaged},
    numbers::{argument, attribute, function, graph, node, operator},
    regions::Regions,
};
use crate::{ReadError, protobuf::fields};

/// The operator of the nodes that stand for a function's arguments.
pub const ARGUMENT: &str = "_Arg";

/// One result of a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct End {
    pub node: usize,
    pub slot: usize,
}

#[derive(Default)]
pub struct NodeDef<'a> {
    pub name: &'a str,
    /// Empty for a node that is only mentioned.
    pub op: &'a str,
    pub device: &'a str,
    pub inputs: Vec<End>,
    /// Its control inputs.
    pub after: Vec<usize>,
    pub attributes: Vec<(&'a str, Message<'a>)>,
    /// One more than the last slot that anything reads.
    pub slots_read: usize,
    /// Whether its function returns it.
    pub is_result: bool,
}

impl<'a> NodeDef<'a> {
    pub fn attribute(&self, name: &str) -> Option<Message<'a>> {
        self.attributes.iter().find(|(own, _)| *own == name).map(|&(_, value)| value)
    }

    pub fn text(&self, name: &str) -> &'a str {
        self.attribute(name).unwrap_or_default().text(attribute::TEXT)
    }

    /// The nodes that must run before it.
    pub fn sources(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().map(|end| end.node).chain(self.after.iter().copied())
    }

    /// Whether it is this operator, for values or for references to variables.
    pub fn is(&self, op: &str) -> bool {
        self.op.strip_prefix("Ref").unwrap_or(self.op) == op
    }

    /// Whether it hands out the batches of an input pipeline.
    pub fn is_feeder(&self) -> bool {
        self.op.starts_with("IteratorGetNext") || self.op.starts_with("QueueDequeue")
    }

    pub fn is_variable(&self) -> bool {
        matches!(self.op, "VarHandleOp" | "VariableV2" | "Variable")
    }

    /// How many tensors one of its operator's arguments stands for.
    pub fn count(&self, argument: &Argument) -> usize {
        let value = |name| self.attribute(name).unwrap_or_default();
        match (argument.counted_by, argument.typed) {
            (Some(count), _) => value(count).int(attribute::INT).clamp(0, i32::MAX.into()) as usize,
            (_, Typed::ByList(types)) => value(types).get(attribute::LIST).ints(attribute::TYPE).count(),
            _ => 1,
        }
    }
}

#[derive(Default)]
pub struct Flow<'a> {
    /// A function's arguments come first.
    pub nodes: Vec<NodeDef<'a>>,
    pub arguments: usize,
    pub results: Vec<End>,
    /// The nodes that a function runs whether or not its results need them.
    pub effects: Vec<usize>,
    pub regions: Regions,
    /// The first name that two nodes have.
    pub repeated: Option<&'a str>,
    positions: FxHashMap<&'a str, usize>,
    /// The results of operators without a schema, which get their slots in the order in which they are first read.
    guessed: FxHashMap<&'a str, usize>,
}

impl<'a> Flow<'a> {
    pub fn of_graph(stored: Message<'a>, library: &Library<'a>) -> Result<Self, ReadError> {
        Self::default().with_nodes(stored.all(graph::NODES), library)
    }

    pub fn of_function(stored: Message<'a>, library: &Library<'a>) -> Result<Self, ReadError> {
        let (mut flow, signature) = (Self::default(), stored.checked("a function")?.get(function::SIGNATURE));
        for input in signature.all(operator::INPUTS) {
            flow.add(NodeDef { name: input.text(argument::NAME), op: ARGUMENT, ..NodeDef::default() });
        }
        flow.arguments = flow.nodes.len();
        let mut flow = flow.with_nodes(stored.all(function::NODES), library)?;
        let results: FxHashMap<_, _> = stored.map(function::RESULTS).into_iter().collect();
        for name in signature.all(operator::OUTPUTS).map(|output| output.text(argument::NAME)) {
            let end = flow.resolve(results.get(name).map_or(name, |result| result.as_str()), library);
            flow.nodes[end.node].is_result = true;
            flow.results.push(end);
        }
        flow.effects = stored.map(function::EFFECTS).iter().filter_map(|(_, it)| flow.position(it.as_str())).collect();
        flow.effects.sort_unstable();
        Ok(flow)
    }

    fn with_nodes(
        mut self,
        stored: impl Iterator<Item = Message<'a>>,
        library: &Library<'a>,
    ) -> Result<Self, ReadError> {
        let mut references = Vec::new();
        for message in stored {
            let mut own = NodeDef::default();
            for field in fields(message.0) {
                let field = field.map_err(|_| damaged("a node"))?;
                let value = Message(field.payload);
                match field.number {
                    node::NAME => own.name = value.as_str(),
                    node::OP => own.op = value.as_str(),
                    node::DEVICE => own.device = value.as_str(),
                    node::INPUTS => references.push((self.nodes.len(), value.as_str())),
                    node::ATTRIBUTES => own.attributes.push((value.text(1), value.get(2))),
                    _ => {}
                }
            }
            own.attributes.sort_unstable_by_key(|attribute| attribute.0);
            self.add(own);
        }
        for (reader, reference) in references {
            let end = self.resolve(reference.trim_start_matches('^'), library);
            match reference.starts_with('^') {
                true => self.nodes[reader].after.push(end.node),
                false => self.nodes[reader].inputs.push(end),
            }
        }
        self.regions = Regions::find(&self);
        Ok(self)
    }

    fn add(&mut self, node: NodeDef<'a>) -> usize {
        if self.positions.insert(node.name, self.nodes.len()).is_some() {
            self.repeated.get_or_insert(node.name);
        }
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// A graph writes `node` or `node:1`, and a function `node:argument:0`.
    pub fn resolve(&mut self, reference: &'a str, library: &Library<'a>) -> End {
        let mut parts = reference.split(':');
        let name = parts.next().unwrap_or_default();
        let node = self.position(name).unwrap_or_else(|| self.add(NodeDef { name, ..NodeDef::default() }));
        let number = |part: Option<&str>| part.and_then(|part| part.parse::<u32>().ok()).unwrap_or(0) as usize;
        let slot = match parts.next() {
            Some(output) if !output.starts_with(|letter: char| letter.is_ascii_digit()) => {
                let own = &self.nodes[node];
                let first = library
                    .result_position(own.op, output)
                    .or_else(|| first_slot(own, &library.schema(own.op), output));
                match first {
                    Some(first) => first.saturating_add(number(parts.next())),
                    None => *self.guessed.entry(reference).or_insert(own.slots_read),
                }
            }
            slot => number(slot),
        };
        self.nodes[node].slots_read = self.nodes[node].slots_read.max(slot.saturating_add(1));
        End { node, slot }
    }

    /// What a result was before identities handed it on.
    pub fn original(&self, end: End) -> End {
        const LONGEST_CHAIN: usize = 16;
        let before = |end: &End| Some(&self.nodes[end.node]).filter(|it| it.is("Identity"))?.inputs.first().copied();
        std::iter::successors(Some(end), before).take(LONGEST_CHAIN).last().unwrap_or(end)
    }

    /// Every node after its sources, except where a cycle closes, as that of a loop does at a `NextIteration`.
    pub fn order(&self) -> Vec<usize> {
        let (mut order, mut is_seen) = (Vec::new(), vec![false; self.nodes.len()]);
        let sources = |node: usize| self.nodes[node].sources().filter(|&it| !self.nodes[it].is("NextIteration"));
        for start in 0..self.nodes.len() {
            let mut stack =
                Vec::from_iter((!std::mem::replace(&mut is_seen[start], true)).then(|| (start, sources(start))));
            while let Some((node, waiting)) = stack.last_mut() {
                match waiting.find(|&source| !std::mem::replace(&mut is_seen[source], true)) {
                    Some(source) => stack.push((source, sources(source))),
                    None => {
                        order.push(*node);
                        stack.pop();
                    }
                }
            }
        }
        order
    }
}

fn first_slot(node: &NodeDef, schema: &Schema, output: &str) -> Option<usize> {
    let position = schema.outputs.iter().position(|own| own.name == output)?;
    Some(schema.outputs[..position].iter().map(|before| node.count(before)).fold(0, usize::saturating_add))
}
