//! Writing small ONNX models in a line or two.

use std::sync::Arc;

use opscope_ir::{Attribute, AttributeValue, DType, GraphId, Model, Node, NodeId, Tensor, Type, ValueId};

pub struct Sketch {
    pub model: Model,
    /// Where new nodes go.
    pub graph: GraphId,
}

impl Sketch {
    pub fn new() -> Self {
        Self { model: Model::new("onnx"), graph: GraphId::MAIN }
    }

    pub fn input(&mut self, name: &str) -> ValueId {
        self.model.add_input(self.graph, name, Type::Unknown)
    }

    pub fn weight(&mut self, name: &str, dims: &[u64]) -> ValueId {
        let tensor = Tensor::without_data(DType::Float32, dims.to_vec(), "a sketch has no data");
        self.model.add_weight(self.graph, name, Arc::new(tensor))
    }

    pub fn integers(&mut self, values: &[i64]) -> ValueId {
        let value = self.op("", "Constant", &[]);
        self.set(value, "value", AttributeValue::Tensor(Arc::new(Tensor::from_i64s(vec![values.len() as u64], values))))
    }

    /// Adds a node, which is named after its scope as torch would, unless that is empty.
    pub fn op(&mut self, scope: &str, name: &str, inputs: &[ValueId]) -> ValueId {
        let mut node = Node::new(self.model.intern(opscope_ops::onnx::operator("", name, 17)), self.graph);
        let output = self.model.add_value(self.graph, format!("v{}", self.model.values.len()));
        node.name = if scope.is_empty() { String::new() } else { format!("{scope}/{name}") };
        node.inputs = inputs.iter().copied().map(Some).collect();
        node.outputs.push(Some(output));
        self.model.add_node(node);
        output
    }

    pub fn node(&self, value: ValueId) -> NodeId {
        self.model[value].producer().unwrap()
    }

    /// Gives a value's producer an attribute.
    pub fn set(&mut self, value: ValueId, name: &str, attribute: AttributeValue) -> ValueId {
        let node = self.node(value);
        self.model[node].attributes.push(Attribute::new(name, attribute));
        value
    }

    /// A product with a weight of its own.
    pub fn linear(&mut self, scope: &str, x: ValueId, dims: [u64; 2]) -> ValueId {
        let weight = self.weight(&format!("onnx::MatMul_{}", self.model.values.len()), &dims);
        self.op(scope, "MatMul", &[x, weight])
    }

    /// `x + down(relu(up(x)))`, with `8 * hidden` parameters.
    pub fn residual(&mut self, scope: &str, x: ValueId, hidden: u64) -> ValueId {
        let inner = |name: &str| if scope.is_empty() { String::new() } else { format!("{scope}/{name}") };
        let y = self.linear(&inner("up"), x, [4, hidden]);
        let y = self.op(scope, "Relu", &[y]);
        let y = self.linear(&inner("down"), y, [hidden, 4]);
        self.op(scope, "Add", &[x, y])
    }

    pub fn finish(mut self, outputs: &[ValueId]) -> Model {
        self.model[GraphId::MAIN].outputs = outputs.to_vec();
        self.model
    }
}
