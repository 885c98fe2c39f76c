//! Branches and loops. Their layers assign to blobs of the network around them, which become the node's outputs.

use indexmap::IndexSet;
use opscope_ir::{Attribute, AttributeValue, GraphId, Node, Port, Type, limits};
use opscope_ops::coreml;
use rustc_hash::FxHashMap;

use super::{INPUTS, Layer, Network, OUTPUTS, Parameters};
use crate::{
    ReadError,
    coreml::{
        Reader,
        features::Interface,
        message::{Message, Result},
    },
};

const CONDITION_VARIABLE: u32 = 2;
const CONDITION: u32 = 3;
const BODY: u32 = 4;

/// The names that layers read and assign, at any depth.
#[derive(Default)]
struct Usage {
    reads: FxHashMap<String, usize>,
    assigned: IndexSet<String>,
}

impl Usage {
    fn add(&mut self, layer: Layer, depth: usize) -> Result<()> {
        if depth > limits::NESTING {
            return Err(ReadError::too_deep("bodies"));
        }
        layer.stored.texts(INPUTS).for_each(|name| *self.reads.entry(name.into()).or_default() += 1);
        self.assigned.extend(layer.stored.texts(OUTPUTS).map(String::from));
        for &body in bodies(layer) {
            Layer::all(layer.parameters.child(body)?).try_for_each(|inner| self.add(inner?, depth + 1))?;
        }
        Ok(())
    }

    fn of(layer: Layer) -> Result<Self> {
        let mut usage = Self::default();
        usage.add(layer, 0).map(|()| usage)
    }

    fn is_read_elsewhere(&self, name: &str, network: &Network) -> bool {
        network.reads.get(name) > self.reads.get(name)
    }
}

fn bodies(layer: Layer) -> &'static [u32] {
    match layer.kind() {
        "branch" => &[1, 2],
        "loop" => &[CONDITION, BODY],
        _ => &[],
    }
}

pub fn reads(network: Message, interface: &Interface) -> Result<FxHashMap<String, usize>> {
    let mut usage = Usage::default();
    if Layer::all(network).flatten().any(|layer| !bodies(layer).is_empty()) {
        Layer::all(network).try_for_each(|layer| usage.add(layer?, 0))?;
        let outputs = interface.outputs.iter().map(|output| output.name.clone()).chain([network.text(200).into()]);
        outputs.for_each(|name| *usage.reads.entry(name).or_default() += 1);
    }
    Ok(usage.reads)
}

impl<'a> Reader<'a> {
    fn control_node(&mut self, layer: Layer, graph: GraphId, ports: Vec<Port>) -> Result<Node> {
        let mut node = self.node(coreml::layer(layer.kind(), "", ports), graph, &layer.stored.text(1));
        node.attributes = Parameters::new(layer)?.attributes.into();
        node.inputs.push(layer.stored.texts(INPUTS).next().map(|name| self.value(&name)));
        Ok(node)
    }

    pub(super) fn branch(&mut self, layer: Layer<'a>, graph: GraphId, network: &Network) -> Result<Node> {
        let mut node = self.control_node(layer, graph, vec![Port::new("condition")])?;
        let mut sides = Vec::new();
        for (number, name) in [(1, "ifBranch"), (2, "elseBranch")] {
            let body = self.model.add_graph(name);
            self.names.enter();
            self.layers(layer.parameters.child(number)?, body, network)?;
            sides.push((body, self.names.leave()));
            node.attributes.push(Attribute::new(name, AttributeValue::Graph(body)));
        }
        for name in &Usage::of(layer)?.assigned {
            // A side that does not assign it leaves it as it was.
            let values = sides.iter().map(|(_, own)| own.get(name).copied().or_else(|| self.names.find(name)));
            if let Some(values) = values.collect::<Option<Vec<_>>>() {
                sides.iter().zip(values).for_each(|((body, _), value)| self.model[*body].outputs.push(value));
                self.output(&mut node, name, Type::Unknown);
            }
        }
        Ok(node)
    }

    /// The condition's layers come first in the one body, since the others may read what they make.
    pub(super) fn repetition(&mut self, layer: Layer<'a>, graph: GraphId, network: &Network) -> Result<Node> {
        let ports = vec![Port::new("iterations"), Port { variadic: true, ..Port::new("carried") }];
        let (mut node, usage) = (self.control_node(layer, graph, ports)?, Usage::of(layer)?);
        let (mut results, mut new): (Vec<_>, Vec<_>) =
            usage.assigned.iter().partition(|it| self.names.find(it).is_some());
        node.inputs.extend(results.iter().map(|name| self.names.find(name)));
        let body = self.model.add_graph("bodyNetwork");
        self.names.enter();
        for name in &results {
            let carried = self.model.add_input(body, *name, Type::Unknown);
            self.names.define(name, carried);
        }
        self.layers(layer.parameters.child(CONDITION)?, body, network)?;
        let condition =
            layer.parameters.bytes(CONDITION).and(self.names.find(&layer.parameters.text(CONDITION_VARIABLE)));
        self.layers(layer.parameters.child(BODY)?, body, network)?;
        let defined = self.names.leave();
        new.retain(|name| defined.contains_key(*name) && usage.is_read_elsewhere(name, network));
        results.extend(new);
        self.model[body].outputs = results.iter().map(|name| defined[*name]).chain(condition).collect();
        results.into_iter().for_each(|name| _ = self.output(&mut node, name, Type::Unknown));
        node.attributes.push(Attribute::new("bodyNetwork", AttributeValue::Graph(body)));
        Ok(node)
    }
}
