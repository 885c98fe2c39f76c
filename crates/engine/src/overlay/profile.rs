//! Reading the profile that onnxruntime writes with `enable_profiling`.

use std::collections::BTreeMap;

use opscope_ir::{Category, GraphId, NodeId, SecondaryMap};
use opscope_view::{Quantity, numbers::percent};
use serde_json::Value;

use super::{
    Measured,
    names::{Names, listed},
    significant,
};
use crate::{Control, Error, Result, styled::numbers::counted};

const KERNEL: &str = "_kernel_time";
/// No optimiser adds more parts than this to a name.
const MOST_SUFFIXES: usize = 4;

pub fn is_profile(json: &Value) -> bool {
    json.as_array().is_some_and(|events| events.iter().any(|event| event["ph"].is_string() && event["cat"].is_string()))
}

pub fn read(json: &Value, column: Option<&str>, names: &Names<'_>) -> Result<Measured> {
    if let Some(column) = column.filter(|column| !column.eq_ignore_ascii_case("time")) {
        return Err(Error::new(format!("a profile has no column {column:?}")).pointing_to(
            "use ",
            Control::ColorBy,
            " time",
        ));
    }
    let (kernels, runs) = kernels(json.as_array().map(Vec::as_slice).unwrap_or_default());
    if kernels.is_empty() {
        return Err(Error::new("the profile times no kernel")
            .with_hint("it must be onnxruntime's, with the model run before end_profiling()"));
    }
    let (mut amounts, mut unmatched) = (SecondaryMap::<NodeId, f64>::new(), Vec::new());
    for (&name, &time) in &kernels {
        match node_of(name, names) {
            Some(node) => amounts[node] += time,
            None => unmatched.push((name, time)),
        }
    }
    if unmatched.len() == kernels.len() {
        return Err(Error::new("no kernel of the profile matches a node")
            .with_hint("profile this model, with graph_optimization_level = ORT_DISABLE_ALL"));
    }
    unmatched.sort_by(|a, b| b.1.total_cmp(&a.1));
    let lost: f64 = unmatched.iter().map(|kernel| kernel.1).sum();
    let outermost = amounts.iter().filter(|&(node, _)| names.model[node].graph == GraphId::MAIN);
    let total = lost + outermost.map(|(_, time)| time).sum::<f64>();
    let mut footnotes = vec![format!("Kernels take {}, as the mean of {}", duration(total), counted(runs, "run"))];
    let unmatched = (!unmatched.is_empty()).then(|| {
        let count = counted(unmatched.len() as u64, "kernel");
        let summary = format!("no node matches {count} with {} of the time", percent(lost / total.max(1e-9)));
        footnotes[0] += &format!("; {summary}");
        let kernels: Vec<_> = unmatched.iter().map(|(name, time)| format!("{name} ({})", duration(*time))).collect();
        format!("{summary}: {}; profile with ORT_DISABLE_ALL to keep every name", listed(&kernels))
    });
    let quantity = Quantity { title: "time".to_owned(), amounts, includes_bodies: true, spell: duration };
    Ok(Measured { quantity, unmatched, footnotes })
}

/// Each kernel's mean microseconds in a run, and the number of runs. The first of several is only a warm-up.
fn kernels(events: &[Value]) -> (BTreeMap<&str, f64>, u64) {
    let starts = events.iter().filter(|event| event["name"] == "model_run").filter_map(|run| run["ts"].as_f64());
    let mut starts: Vec<_> = starts.collect();
    starts.sort_by(f64::total_cmp);
    let (since, runs) = (starts.get(1).copied().unwrap_or(f64::NEG_INFINITY), starts.len().max(2) - 1);
    let mut kernels = BTreeMap::<&str, f64>::new();
    for event in events.iter().filter(|event| event["ts"].as_f64().is_none_or(|start| start >= since)) {
        if let Some(name) = event["name"].as_str().and_then(|name| name.strip_suffix(KERNEL)) {
            *kernels.entry(name).or_default() += event["dur"].as_f64().unwrap_or_default() / runs as f64;
        }
    }
    (kernels, runs as u64)
}

/// The optimiser names a fused kernel after a node or a value: `fused conv1`, `relu_output_0_nchwc`,
/// `fc/MatMul/MatMulAddFusion`. A node without a name is called by its operator and position.
fn node_of(kernel: &str, names: &Names<'_>) -> Option<NodeId> {
    let unnamed = || {
        let (operator, position) = kernel.rsplit_once('_')?;
        let node = *names.model.main().nodes.get(position.parse::<usize>().ok()?)?;
        (names.model[node].name.is_empty() && names.model.op(node).name == operator).then_some(node)
    };
    let fused = || {
        let mut name = kernel.strip_prefix("fused ").unwrap_or(kernel);
        for _ in 0..MOST_SUFFIXES {
            let (stem, suffix) = name.rsplit_once(['_', '/']).unwrap_or(("", ""));
            // A number alone tells siblings apart, so the name without it is another node's.
            let is_numbered = suffix.parse::<u64>().is_ok() && !stem.ends_with("_token");
            if names.node(name).is_some() || is_numbered {
                break;
            }
            name = stem;
        }
        let node = names.node(name)?;
        Some(if kernel.contains("_nchwc") && !kernel.contains("_bn_nchwc") {
            convolution_before(node, names).unwrap_or(node)
        } else {
            node
        })
    };
    names.node(kernel).or_else(unnamed).or_else(fused)
}

/// A blocked convolution is named after the last result of the normalization, sum and activation fused into it.
fn convolution_before(node: NodeId, names: &Names<'_>) -> Option<NodeId> {
    let model = names.model;
    let is_fused = |node| {
        matches!(model.op(node).category, Category::Activation | Category::Normalization)
            || model.op(node).kind == opscope_ir::Kind::Binary(opscope_ir::Binary::Add)
    };
    let before = |&node: &NodeId| model[model[node].input(0).filter(|_| is_fused(node))?].producer();
    std::iter::successors(Some(node), before).take(4).find(|&node| model.op(node).kind == opscope_ir::Kind::Convolution)
}

fn duration(microseconds: f64) -> String {
    match microseconds {
        time if time >= 1e6 => format!("{} s", significant(time / 1e6)),
        time if time >= 1e3 => format!("{} ms", significant(time / 1e3)),
        time => format!("{} µs", significant(time)),
    }
}
