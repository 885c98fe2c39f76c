//! The model: every graph, node and value of a file.

use std::{collections::BTreeMap, ops::Index, ops::IndexMut, sync::Arc};

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::{
    Function, FunctionId, Graph, GraphId, MetadataList, Node, NodeId, OpId, Operator, Origin, Owner, Quantization,
    Scope, ScopeId, Source, Tensor, Type, Value, ValueId, Weight, WeightRole,
};

/// Index it with any id: `model[node].name`.
#[derive(Clone, Debug)]
pub struct Model {
    pub metadata: Metadata,
    /// The whole of each of its properties that is a list, of which it may hold only a summary.
    pub metadata_lists: BTreeMap<String, MetadataList>,
    pub graphs: PrimaryMap<GraphId, Graph>,
    pub nodes: PrimaryMap<NodeId, Node>,
    pub values: PrimaryMap<ValueId, Value>,
    pub functions: PrimaryMap<FunctionId, Function>,
    pub scopes: PrimaryMap<ScopeId, Scope>,
    pub weight_roles: SecondaryMap<ValueId, Option<WeightRole>>,
    /// The file's own encoding, for a format that is written by patching it. It does not follow edits.
    pub stored: Option<Arc<Stored>>,
    /// Apart from the values, since most models have none.
    quantizations: BTreeMap<ValueId, Arc<Quantization>>,
    operators: PrimaryMap<OpId, Operator>,
    operator_ids: FxHashMap<Operator, OpId>,
}

#[derive(Debug)]
pub struct Stored {
    pub message: Source,
    /// The weight files, each under the name that the model has for it.
    pub companions: Vec<(String, Source)>,
    /// The data that was left out of the message, by its tensor's name.
    pub lent: BTreeMap<String, Source>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// The format's name in `info --json`: `onnx`, `torchscript`…
    pub format: String,
    /// The format's own version, such as ONNX's IR version.
    pub format_version: String,
    /// The program that wrote the file, with its version.
    pub producer: String,
    pub description: String,
    /// The class of the top module, if the file records it.
    pub class: String,
    pub opsets: Vec<Opset>,
    /// The file's signatures, functions or methods, any of which can be read as the main graph.
    pub entries: Vec<String>,
    /// The one that was read.
    pub entry: Option<String>,
    /// Everything else, in file order: author, licence, model version…
    pub properties: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opset {
    pub domain: String,
    pub version: i64,
}

impl Model {
    /// A model with an empty main graph.
    pub fn new(format: &str) -> Self {
        Self {
            metadata: Metadata { format: format.to_owned(), ..Metadata::default() },
            metadata_lists: BTreeMap::new(),
            graphs: [Graph::default()].into_iter().collect(),
            nodes: PrimaryMap::new(),
            values: PrimaryMap::new(),
            functions: PrimaryMap::new(),
            scopes: PrimaryMap::new(),
            weight_roles: SecondaryMap::new(),
            stored: None,
            quantizations: BTreeMap::new(),
            operators: PrimaryMap::new(),
            operator_ids: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn main(&self) -> &Graph {
        &self[GraphId::MAIN]
    }

    pub fn operators(&self) -> &PrimaryMap<OpId, Operator> {
        &self.operators
    }

    /// The operator that a node applies.
    #[inline]
    pub fn op(&self, node: NodeId) -> &Operator {
        &self[self[node].op]
    }

    /// The id of an operator, which is added if it is new.
    pub fn intern(&mut self, operator: Operator) -> OpId {
        *self.operator_ids.entry(operator).or_insert_with_key(|operator| self.operators.push(operator.clone()))
    }

    /// Adds an empty graph. It becomes a body when a node that holds it is added.
    pub fn add_graph(&mut self, name: impl Into<String>) -> GraphId {
        self.graphs.push(Graph { name: name.into(), ..Graph::default() })
    }

    /// Adds a value for a node to produce.
    pub fn add_value(&mut self, graph: GraphId, name: impl Into<String>) -> ValueId {
        self.values.push(Value::new(name, graph))
    }

    pub fn add_input(&mut self, graph: GraphId, name: impl Into<String>, ty: Type) -> ValueId {
        let id = self.values.push(Value { origin: Origin::Input, ty, ..Value::new(name, graph) });
        self[graph].inputs.push(id);
        id
    }

    pub fn add_weight(&mut self, graph: GraphId, name: impl Into<String>, tensor: Arc<Tensor>) -> ValueId {
        let id = self.values.push(Value { ty: tensor.ty(), origin: Origin::Weight(tensor), ..Value::new(name, graph) });
        self[graph].weights.push(id);
        id
    }

    /// Appends a node to its graph, as the producer of its outputs and the owner of its bodies.
    pub fn add_node(&mut self, node: Node) -> NodeId {
        let id = self.nodes.next_key();
        for (slot, output) in (0..).zip(&node.outputs) {
            if let Some(value) = *output {
                self[value].origin = Origin::Node { node: id, slot };
            }
        }
        for (_, body) in node.bodies() {
            self[body].owner = Owner::Node(id);
        }
        self[node.graph].nodes.push(id);
        self.nodes.push(node)
    }

    /// A graph and all bodies nested in it, each after the graph that holds it.
    pub fn graphs_within(&self, root: GraphId) -> Vec<GraphId> {
        let mut graphs = vec![root];
        let mut next = 0;
        while let Some(&graph) = graphs.get(next) {
            let owners = self[graph].nodes.iter().filter(|&&node| self.has_bodies(node));
            graphs.extend(owners.flat_map(|&node| self[node].bodies().map(|(_, body)| body)));
            next += 1;
        }
        graphs
    }

    /// The values of enclosing graphs that a node's bodies read, each once, in order of first use.
    pub fn captures(&self, node: NodeId) -> Vec<ValueId> {
        let graphs: Vec<_> = self[node].bodies().flat_map(|(_, body)| self.graphs_within(body)).collect();
        let inner: rustc_hash::FxHashSet<_> = graphs.iter().copied().collect();
        let mut seen = rustc_hash::FxHashSet::default();
        graphs
            .iter()
            .flat_map(|&graph| {
                let inputs = self[graph].nodes.iter().flat_map(|&node| self[node].present_inputs());
                inputs.chain(self[graph].outputs.iter().copied())
            })
            .filter(|&value| !inner.contains(&self[value].graph) && seen.insert(value))
            .collect()
    }

    /// The tensor behind a value that is a weight or the result of a `Constant` that holds one.
    #[inline]
    pub fn stored_tensor(&self, value: ValueId) -> Option<&Arc<Tensor>> {
        match &self[value].origin {
            Origin::Weight(tensor) => Some(tensor),
            Origin::Node { node, .. } if self.op(*node).is_constant() => {
                self[*node].attributes.iter().find_map(|attribute| attribute.value.as_tensor())
            }
            _ => None,
        }
    }

    /// The same with its quantization, which together give its real values and its logical shape.
    pub fn weight(&self, value: ValueId) -> Option<Weight<'_>> {
        Some(Weight { tensor: self.stored_tensor(value)?, quantization: self.quantization(value).map(Arc::as_ref) })
    }

    /// What the codes of a weight or an activation mean, if it is quantized.
    pub fn quantization(&self, value: ValueId) -> Option<&Arc<Quantization>> {
        self.quantizations.get(&value)
    }

    pub fn describe_quantization(&self, value: ValueId) -> Option<String> {
        self.weight(value).map_or_else(|| Some(self.quantization(value)?.to_string()), Weight::describe_quantization)
    }

    pub fn quantizations(&self) -> impl Iterator<Item = (ValueId, &Arc<Quantization>)> {
        self.quantizations.iter().map(|(&value, quantization)| (value, quantization))
    }

    pub fn set_quantization(&mut self, value: ValueId, quantization: impl Into<Arc<Quantization>>) {
        self.quantizations.insert(value, quantization.into());
    }

    /// A scope's dotted path from the top module.
    pub fn scope_path(&self, scope: ScopeId) -> String {
        let chain = std::iter::successors(Some(scope), |&scope| self[scope].parent);
        let mut names: Vec<_> = chain.map(|scope| self[scope].name.as_str()).collect();
        names.reverse();
        names.join(".")
    }
}

macro_rules! index_by {
    ($($id:ty => $table:ident: $item:ty),*) => {$(
        impl Index<$id> for Model {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$table[id]
            }
        }

        impl IndexMut<$id> for Model {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$table[id]
            }
        }
    )*};
}

index_by! {
    GraphId => graphs: Graph,
    NodeId => nodes: Node,
    ValueId => values: Value,
    FunctionId => functions: Function,
    ScopeId => scopes: Scope
}

impl Index<OpId> for Model {
    type Output = Operator;

    #[inline]
    fn index(&self, id: OpId) -> &Operator {
        &self.operators[id]
    }
}
