//! Modules from the names that layers had in PyTorch or TensorFlow. Those from ONNX are read as in ONNX's own files.

use opscope_ir::{Kind, Model, NodeId, limits};
use opscope_ops::tensorflow::Schema;

use crate::{
    ReadError, ScopePaths,
    name_scopes::{Path, Scopes},
};

pub fn assign(model: &mut Model) -> Result<(), ReadError> {
    let mut paths = ScopePaths::default();
    for node in model.nodes.keys() {
        if let Some(path) = torch_module(&model[node].name).map(str::to_owned) {
            model[node].scope = paths.find_or_add(model, &path).map_err(ReadError::new)?;
        }
    }
    if model.scopes.is_empty() {
        by_name_scopes(model);
    }
    Ok(())
}

/// `__module.layer1.0/aten::add/Add` is in `layer1.0`.
fn torch_module(name: &str) -> Option<&str> {
    name.rsplit('/').find_map(|step| step.strip_prefix("__module."))
}

/// Slashes in other names, such as Caffe's, stand for no nesting.
fn by_name_scopes(model: &mut Model) {
    let mut scopes = Scopes::default();
    for graph in model.graphs.keys() {
        let computes = |node: &NodeId| !matches!(model.op(*node).kind, Kind::Cast | Kind::FakeQuantize);
        let nodes: Vec<_> = model.topological_order(graph).into_iter().filter(computes).collect();
        let path = |&node: &NodeId| Some((node, Path::of(tensorflow_steps(&model[node].name)?, "")));
        let mut paths: Vec<_> = nodes.iter().filter_map(path).collect();
        if paths.len() * 2 >= nodes.len() {
            scopes.assign(model, graph, &mut paths);
        }
    }
}

/// The steps of a name up to TensorFlow's operation, after which the converter may have added more.
fn tensorflow_steps(name: &str) -> Option<Vec<&str>> {
    let is_operation = |step: &&str| {
        let stem = step.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(*step, |it| it.0);
        // Python's operators name their nodes in lower case.
        Schema::of(stem).is_some()
            || ["add", "sub", "mul", "truediv", "pow", "concat", "mean", "depthwise", "convolution"].contains(&stem)
    };
    let mut steps: Vec<_> = name.split('/').take(limits::NESTING).collect();
    let mut last = steps.iter().rposition(is_operation).filter(|_| !name.starts_with('/'))?;
    if last > 0 && matches!(steps[last - 1], "BiasAdd" | "Conv2D" | "MatMul" | "FusedBatchNorm" | "FusedBatchNormV3") {
        last -= 1;
    }
    steps.truncate(last + 1);
    (last > 0).then_some(steps)
}
