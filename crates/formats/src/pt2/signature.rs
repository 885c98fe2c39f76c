//! The main graph's inputs and outputs. An exported graph takes its weights as inputs, and its signature tells them apart.

use std::sync::Arc;

use opscope_ir::{AttributeValue, DType, Diagnostic, GraphId, Notes, Subject, Tensor, Type, ValueId, WeightRole};

use super::{
    argument::Argument,
    graph::{Builder, Frame},
    program::GraphModule,
    weights::Weights,
};

impl Builder {
    /// Returns a warning if weights are missing.
    pub fn add_main_graph(&mut self, module: &GraphModule, weights: &Weights) -> Option<Diagnostic> {
        let mut frame = Frame::new(GraphId::MAIN, &module.graph, None);
        let mut absent = Vec::new();
        for (position, input) in module.graph.inputs.iter().enumerate() {
            let spec = module.signature.input_specs.get(position);
            let (kind, path) = spec.map_or(("", ""), |spec| (spec.kind.as_str(), spec.value.name.as_str()));
            match (kind, input) {
                ("parameter" | "buffer" | "tensor_constant", Argument::Value(name)) => {
                    let tensor = weights.tensors.get(path).cloned().unwrap_or_else(|| {
                        absent.push(path);
                        without_data(&self.declared_type(&module.graph, name))
                    });
                    let weight = self.model.add_weight(GraphId::MAIN, path, tensor);
                    self.model.weight_roles[weight] = match kind {
                        "parameter" => weights.parameter_roles.get(path).copied(),
                        _ => (kind == "buffer").then_some(WeightRole::Buffer),
                    };
                    frame.values.insert(name, weight);
                }
                ("custom_obj", Argument::Value(name)) => drop(frame.objects.insert(name, path)),
                (_, Argument::Value(name)) => self.add_input(&mut frame, name),
                (_, Argument::Constant(value)) => self.add_fixed_input(path, position, value),
                _ => {}
            }
        }
        self.fill(&mut frame);
        for (output, spec) in module.graph.outputs.iter().zip(&module.signature.output_specs) {
            if let Some(&value) =
                output.name().and_then(|name| frame.values.get(name)).filter(|_| spec.kind != "user_output")
            {
                self.note(value, spec.kind.replace('_', " "), spec.value.name.clone());
            }
        }
        let (first, rest) = absent.split_first()?;
        let others = if rest.is_empty() { String::new() } else { format!(" and {} other weights", rest.len()) };
        Some(Diagnostic::warning(Subject::Model, format!("the archive holds no readable values for '{first}'{others}")))
    }

    /// Export builds a plain Python argument into the graph, so nothing reads this input.
    fn add_fixed_input(&mut self, name: &str, position: usize, value: &AttributeValue) {
        let (ty, text) = match value {
            AttributeValue::Bool(value) => (Type::Scalar(DType::Bool), value.to_string()),
            AttributeValue::Int(value) => (Type::Scalar(DType::Int64), value.to_string()),
            AttributeValue::Float(value) => (Type::Scalar(DType::Float64), format!("{value:?}")),
            AttributeValue::Text(text) => (Type::Scalar(DType::String), String::from_utf8_lossy(text).into_owned()),
            _ => (Type::Opaque(opscope_ops::torch::NONE.into()), "None".to_owned()),
        };
        let name = if name.is_empty() { format!("arg{position}") } else { name.to_owned() };
        let input = self.model.add_input(GraphId::MAIN, name, ty);
        self.note(input, "fixed at".to_owned(), text);
    }

    fn note(&mut self, value: ValueId, key: String, text: String) {
        self.model[value].notes.get_or_insert_with(Box::<Notes>::default).properties.push((key, text));
    }
}

fn without_data(ty: &Type) -> Arc<Tensor> {
    let lengths = ty.shape().unwrap_or_default().iter();
    let dims = lengths.map(|dim| dim.fixed().and_then(|length| length.try_into().ok()).unwrap_or(0)).collect();
    Arc::new(Tensor::without_data(ty.dtype().unwrap_or(DType::Uint8), dims, "the archive does not hold this weight"))
}
