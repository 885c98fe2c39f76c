//! The main graph as plain data, for the Python package to plan runs by.

use opscope_ir::{DType, GraphId, Kind, Type, ValueId};
use opscope_passes::extract::dependents;
use serde_json::{Value, json};

use crate::Model;

impl Model {
    /// The operators that depend on an input, in the order of execution, with only the values that do.
    pub fn dataflow(&self) -> String {
        let (ir, shapes) = (&self.ir, self.shapes());
        let varies = dependents(ir, &ir.main().inputs);
        let name = |value: ValueId| &ir[value].name;
        let describe = |value: ValueId| {
            let ty = shapes.ty(value);
            let lengths = ty.shape().map(|shape| shape.iter().map(|dim| dim.fixed()).collect::<Vec<_>>());
            let is_tensor = matches!(ty, Type::Tensor(_) | Type::Unknown);
            json!({ "name": name(value), "dtype": ty.dtype().map(DType::name), "shape": lengths, "is_tensor": is_tensor })
        };
        let nodes = ir.topological_order(GraphId::MAIN).into_iter();
        let nodes = nodes.filter(|&node| ir.reads(node).any(|value| varies[value])).map(|node| {
            json!({
                "name": ir[node].name,
                "op": ir.op(node).key,
                "scope": ir[node].scope.map(|scope| ir.scope_path(scope)),
                "module": self.authored_module(node),
                "quantizes": matches!(ir.op(node).kind, Kind::Quantize | Kind::Dequantize),
                "inputs": ir.reads(node).filter(|&value| varies[value]).map(name).collect::<Vec<_>>(),
                "outputs": ir[node].present_outputs().map(describe).collect::<Vec<_>>(),
                "weight_bytes": self.costs().weights_of(node).bytes,
            })
        });
        let [inputs, outputs] =
            [&ir.main().inputs, &ir.main().outputs].map(|ends| ends.iter().copied().map(describe).collect::<Value>());
        let (format, is_onnx) = (&ir.metadata.format, ir.stored.is_some());
        json!({ "format": format, "is_onnx": is_onnx, "inputs": inputs, "outputs": outputs, "nodes": nodes.collect::<Value>() })
            .to_string()
    }
}
