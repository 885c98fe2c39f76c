//! Reading the trace that `torch.profiler` exports.
//!
//! It names no node, but lists operators in the order of the graph. Those that multiply are the landmarks, and must all
//! be there; the others are aligned between them.

mod calls;

use opscope_ir::{GraphId, Kind, NodeId, SecondaryMap};
use opscope_view::{Quantity, numbers::percent};
use rustc_hash::FxHashSet;
use serde_json::Value;

use self::calls::{Call, Calls, bare};
use super::{Measured, profile::duration};
use crate::{Error, Model, Result, styled::numbers::counted};

/// Two stretches between landmarks are aligned if the product of their lengths is no more than this.
const MOST_ALIGNED: usize = 1 << 22;
/// If more of the time matches no node, that is worth a warning.
const NOTABLE_SHARE: f64 = 0.1;

/// An operator as it ran, and its time.
type Step<'a> = (&'a str, f64);

pub fn is_trace(events: &[Value]) -> bool {
    events.iter().any(|event| event["cat"] == "cpu_op")
}

pub fn read(events: &[Value], model: &Model) -> Result<Measured> {
    let ir = &model.ir;
    let nodes = &ir.topological_order(GraphId::MAIN);
    let name = |node: NodeId| bare(&ir.op(node).name);
    let multiplies = |&node: &NodeId| {
        use Kind::{Attention, Convolution, Einsum, Linear, MatMul, Recurrent};
        matches!(ir.op(node).kind, Convolution | MatMul | Linear | Einsum | Attention | Recurrent)
    };
    if !nodes.iter().any(|&node| ir.op(node).domain == "aten") {
        return Err(Error::new("this is a trace of PyTorch, and the model has none of its operators")
            .with_hint("lay it over the module itself, its .pt2 or its TorchScript; profile ONNX with onnxruntime"));
    }
    let known: FxHashSet<_> = nodes.iter().map(|&node| name(node)).collect();
    let landmarks: FxHashSet<_> = nodes.iter().copied().filter(multiplies).map(name).collect();
    let Calls { calls, is_on_device } = calls::read(events);
    let steps = steps(&calls, &known, &landmarks);
    let in_graph: Vec<_> = (0..nodes.len()).filter(|&at| landmarks.contains(name(nodes[at]))).collect();
    let in_trace: Vec<_> = (0..steps.len()).filter(|&at| landmarks.contains(steps[at].0)).collect();
    let runs = in_trace.len().checked_div(in_graph.len()).unwrap_or(0);
    let is_alike = in_trace.iter().zip(in_graph.iter().cycle()).all(|(&ran, &at)| steps[ran].0 == name(nodes[at]));
    if runs == 0 || runs * in_graph.len() != in_trace.len() || !is_alike {
        let (own, traced) = (counted(in_graph.len() as u64, "product"), in_trace.len());
        return Err(Error::new(format!(
            "the trace is not of whole runs of this model, which has {own} to its {traced}"
        ))
        .with_hint(
            "profile only this module, without torch.compile and with torch.backends.mha.set_fastpath_enabled(False)",
        ));
    }

    // One sequence of all runs, so that the end of each and the start of the next share the steps between them.
    let node_at = |place: usize| nodes[place % nodes.len()];
    let landmark_places = (0..runs).flat_map(|run| in_graph.iter().map(move |at| run * nodes.len() + at));
    let (mut pairs, mut from) = (Vec::new(), (0, 0));
    for (place, step) in landmark_places.zip(in_trace).chain([(runs * nodes.len(), steps.len())]) {
        let names: Vec<_> = (from.0..place).map(|place| name(node_at(place))).collect();
        pairs.extend(aligned(&names, &steps[from.1..step]).into_iter().map(|(a, b)| (from.0 + a, from.1 + b)));
        pairs.extend((step < steps.len()).then_some((place, step)));
        from = (place + 1, step + 1);
    }
    // The first of several runs is only a warm-up.
    let timed: Vec<_> =
        pairs.chunk_by(|a, b| a.0 / nodes.len() == b.0 / nodes.len()).skip(usize::from(runs > 1)).collect();
    let (mut amounts, mut placed, mut total) = (SecondaryMap::<NodeId, f64>::new(), 0.0, 0.0);
    for run in &timed {
        let mean = |step: &Step<'_>| step.1 / timed.len() as f64;
        total += steps[run[0].1..=run[run.len() - 1].1].iter().map(mean).sum::<f64>();
        for &(place, step) in *run {
            amounts[node_at(place)] += mean(&steps[step]);
            placed += mean(&steps[step]);
        }
    }
    let (unplaced, device) = ((total - placed).max(0.0), if is_on_device { "the device" } else { "the CPU" });
    let runs = counted(timed.len() as u64, "run");
    let mut footnotes = vec![format!("Operators take {} on {device}, as the mean of {runs}", duration(total))];
    let rest = format!("no node matches calls with {} of the time", percent(unplaced / total.max(1e-9)));
    if unplaced > 1e-6 * total {
        footnotes[0] += &format!("; {rest}");
    }
    let warnings = (unplaced > NOTABLE_SHARE * total).then_some(rest).into_iter().collect();
    let quantity = Quantity { unplaced, ..Quantity::new("time", amounts, true, duration) };
    Ok(Measured { quantity, warnings, footnotes, closed: Vec::new() })
}

/// The outermost calls, under the names that the graph has for them: `conv2d` may be there as its inner `convolution`.
fn steps<'a>(calls: &[Call<'a>], known: &FxHashSet<&str>, landmarks: &FxHashSet<&str>) -> Vec<Step<'a>> {
    let (mut steps, mut rest) = (Vec::new(), calls);
    while let [call, later @ ..] = rest {
        let inner = &later[..call.inner.min(later.len())];
        let is_landmark = |call: &Call<'_>| landmarks.contains(call.name);
        let name = match inner.iter().position(is_landmark) {
            _ if known.contains(call.name) => call.name,
            Some(at) if inner.iter().skip(at + 1 + inner[at].inner).any(is_landmark) => {
                rest = later;
                continue;
            }
            Some(at) => inner[at].name,
            None => {
                let main = inner.iter().find(|it| known.contains(it.name) && 2.0 * it.time > call.time);
                main.unwrap_or(call).name
            }
        };
        steps.push((name, call.time));
        rest = &later[inner.len()..];
    }
    steps
}

/// The positions of a longest common subsequence.
fn aligned(names: &[&str], steps: &[Step<'_>]) -> Vec<(usize, usize)> {
    if names.len().saturating_mul(steps.len()) > MOST_ALIGNED {
        return Vec::new();
    }
    let mut longest = vec![vec![0u32; steps.len() + 1]; names.len() + 1];
    for (a, b) in (0..names.len()).rev().flat_map(|a| (0..steps.len()).rev().map(move |b| (a, b))) {
        longest[a][b] =
            if names[a] == steps[b].0 { longest[a + 1][b + 1] + 1 } else { longest[a + 1][b].max(longest[a][b + 1]) };
    }
    let (mut pairs, mut a, mut b) = (Vec::new(), 0, 0);
    while a < names.len() && b < steps.len() {
        if names[a] == steps[b].0 {
            pairs.push((a, b));
            (a, b) = (a + 1, b + 1);
        } else if longest[a + 1][b] > longest[a][b + 1] {
            a += 1;
        } else {
            b += 1;
        }
    }
    pairs
}
