//! Well-formed graph JSON, with an input's bytes as the choices. It reaches the shape rules and the layout, which
//! damaged files seldom do.

mod choices;
mod onnx;
mod torch;
mod wiring;

use serde_json::{Map, Value, json};

use self::choices::Choices;
pub use self::{onnx::onnx, torch::torch, wiring::wiring};

/// How deep bodies nest.
const DEPTH: usize = 2;

/// Adds a node's inputs to the draft and returns the node, without its outputs, and their number.
type MakeNode = fn(&mut Draft) -> (Value, usize);

struct Draft<'a> {
    choices: Choices<'a>,
    make_node: MakeNode,
    values: Vec<Value>,
    bodies: Vec<Value>,
    /// The nodes of each graph that is being made, the main one first.
    open: Vec<Vec<Value>>,
    /// The inputs and results that the next node can read.
    visible: Vec<String>,
    names: usize,
    /// For ONNX.
    opset: i64,
}

impl<'a> Draft<'a> {
    fn new(input: &'a [u8], make_node: MakeNode) -> Self {
        let (values, bodies, visible, names, opset) = Default::default();
        Self { choices: Choices::new(input), make_node, values, bodies, open: vec![Vec::new()], visible, names, opset }
    }

    fn finish(mut self, opsets: Value) -> Vec<u8> {
        while !self.choices.are_used_up() {
            self.next_node();
        }
        let graph = json!({"opsets": opsets, "values": self.values, "graphs": self.bodies, "nodes": self.open[0]});
        graph.to_string().into_bytes()
    }

    fn next_node(&mut self) {
        let (node, outputs) = (self.make_node)(self);
        let results = self.add(node, outputs);
        self.visible.extend(results);
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn add(&mut self, mut node: Value, outputs: usize) -> Vec<String> {
        let results: Vec<_> = (0..outputs).map(|_| self.name()).collect();
        (node["name"], node["outputs"]) = (format!("n{}", self.names).into(), results.clone().into());
        self.open.last_mut().expect("the main graph stays open").push(node);
        results
    }

    /// Declares a value of the main graph.
    fn declare(&mut self, mut value: Value) -> Value {
        value["name"] = self.name().into();
        self.values.push(value.clone());
        value["name"].take()
    }

    fn input(&mut self) -> Value {
        let (dtype, shape) = (self.choices.dtype(), self.choices.shape());
        self.declare(json!({"dtype": dtype, "shape": shape}))
    }

    fn constant(&mut self) -> Value {
        let tensor = self.choices.tensor();
        self.declare(json!({"dtype": tensor["dtype"], "shape": tensor["shape"], "weight": tensor}))
    }

    /// A recent result, if there is any.
    fn earlier(&mut self) -> Value {
        let back = self.choices.below(self.visible.len().min(4));
        self.visible.iter().nth_back(back).cloned().map_or_else(|| self.input(), Value::from)
    }

    /// An attribute that holds a body of a few nodes.
    fn body(&mut self) -> Value {
        let outside = self.visible.len();
        let inputs: Vec<_> = (0..self.choices.below(5)).map(|_| self.name()).collect();
        self.visible.extend(inputs.clone());
        self.open.push(Vec::new());
        for _ in 0..if self.open.len() > DEPTH { 0 } else { self.choices.below(4) } {
            self.next_node();
        }
        let outputs: Vec<_> = (0..self.choices.below(5)).map(|_| self.earlier()).collect();
        self.visible.truncate(outside);
        let id = self.bodies.len() + 1;
        self.bodies.push(json!({"id": id, "inputs": inputs, "outputs": outputs, "nodes": self.open.pop()}));
        json!({"graph": id})
    }
}

fn node(operator: &str, inputs: Vec<Value>, attributes: Map<String, Value>) -> Value {
    json!({"op": operator, "inputs": inputs, "attributes": attributes})
}
