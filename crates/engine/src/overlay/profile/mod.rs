//! Reading the profile that onnxruntime writes with `enable_profiling`.

mod events;
mod numbering;
mod placement;
mod vocabulary;

use std::rc::Rc;

use opscope_ir::{GraphId, NodeId, SecondaryMap};
use opscope_passes::inline::inline;
use opscope_view::{Quantity, numbers::percent};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use self::{
    events::{Event, Kernel, Profile},
    numbering::{Models, Numbering},
};
use super::{
    Measured,
    names::{Names, listed},
    significant,
};
use crate::{Control, Error, Model, Result, styled::numbers::counted};

/// The events, if the document is in Chrome's format for traces.
pub fn events(json: &Value) -> Option<&[Value]> {
    let events = json.get("traceEvents").unwrap_or(json).as_array()?;
    events.iter().any(|event| event["ph"].is_string() && event["cat"].is_string()).then_some(events)
}

pub fn refuse_other_column(column: Option<&str>) -> Result<()> {
    let Some(column) = column.filter(|column| !column.eq_ignore_ascii_case("time")) else { return Ok(()) };
    Err(Error::new(format!("a profile has no column {column:?}")).pointing_to("use ", Control::ColorBy, " time"))
}

pub fn read(events: &[Value], stored: &Model, names: &Names<'_>) -> Result<Measured> {
    let (model, inlined) = (stored.expanded(), inline(&stored.ir).ok());
    let owners = model.ir.nodes.keys().filter(|&node| model.ir.has_bodies(node)).map(|node| &*model.ir.op(node).name);
    let profile = Profile::new(events, &owners.collect());
    if profile.kernels.is_empty() {
        return Err(Error::new("the profile times no kernel")
            .with_hint("it must be onnxruntime's or torch.profiler's, with the model run while it was recorded"));
    }
    let (numberings, placed, amounts) = Default::default();
    let models = Models { stored: &stored.ir, inlined: inlined.as_ref() };
    let mut timer = Timer { model, models, names, profile: &profile, numberings, placed, amounts };
    let mut left_over = vec![None; profile.kernels.len()];
    timer.add(None, &profile.outermost, &mut |event| *left_over[event.kernel].get_or_insert(0.0) += event.time);
    let left_over = profile.kernels.iter().zip(left_over).filter_map(|(kernel, time)| Some((kernel, time?)));

    let is_optimized = profile.kernels.iter().any(|it| it.shows_optimization() && names.node(it.name).is_none());
    let (conversions, mut unmatched): (Vec<_>, Vec<_>) = left_over.partition(|it| it.0.may_be_conversion());
    if timer.amounts.keys().next().is_none() {
        let hint = if is_optimized { ", or profile it with graph_optimization_level = ORT_DISABLE_ALL" } else { "" };
        return Err(Error::new("no kernel of the profile matches a node")
            .with_hint(format!("check that it is this model's profile{hint}")));
    }
    let total: f64 = profile.outermost.iter().map(|&event| profile.events[event].time).sum();
    let share = |kernels: &[(&Kernel, f64)]| percent(kernels.iter().map(|it| it.1).sum::<f64>() / total.max(1e-9));
    let runs = counted(profile.runs as u64, "run");
    let mut footnotes = vec![format!("Kernels take {}, as the mean of {runs}", duration(total))];
    if !conversions.is_empty() {
        footnotes.push(format!(
            "{} of that goes to conversions of layout or type that onnxruntime added",
            share(&conversions)
        ));
    }
    unmatched.sort_by(|a, b| b.1.total_cmp(&a.1));
    let warning = (!unmatched.is_empty()).then(|| {
        let summary = format!(
            "no node matches {} with {} of the time",
            counted(unmatched.len() as u64, "kernel"),
            share(&unmatched)
        );
        footnotes[0] += &format!("; {summary}");
        let kernels: Vec<_> = unmatched.iter().map(|(it, time)| format!("{} ({})", it.name, duration(*time))).collect();
        let advice = if is_optimized { "; profile with ORT_DISABLE_ALL to keep every name" } else { "" };
        format!("{summary}: {}{advice}", listed(&kernels))
    });
    let unplaced = conversions.iter().chain(&unmatched).map(|it| it.1).sum();
    let quantity = Quantity { unplaced, ..Quantity::new("time", timer.amounts, true, duration) };
    Ok(Measured { quantity, warnings: warning.into_iter().collect(), footnotes, closed: Vec::new() })
}

/// Adds up each node's time.
struct Timer<'a> {
    model: &'a Model,
    models: Models<'a>,
    names: &'a Names<'a>,
    profile: &'a Profile<'a>,
    numberings: FxHashMap<GraphId, Numbering<'a>>,
    /// For an owner of bodies, or the model, and the kernels that ran in it: each kernel's node.
    placed: FxHashMap<(Option<NodeId>, Vec<usize>), Rc<Placed>>,
    amounts: SecondaryMap<NodeId, f64>,
}

type Placed = FxHashMap<usize, NodeId>;

impl Timer<'_> {
    /// `events` ran in the bodies of `owner`. Recurses as deep as bodies nest, which is limited.
    fn add(&mut self, owner: Option<NodeId>, events: &[usize], left_over: &mut dyn FnMut(&Event)) {
        let (profile, mut seen) = (self.profile, FxHashSet::default());
        let kernels = events.iter().map(|&event| profile.events[event].kernel).filter(|&kernel| seen.insert(kernel));
        let key = (owner, kernels.collect::<Vec<_>>());
        let placed = self.placed.get(&key).cloned().unwrap_or_else(|| {
            let placed = Rc::new(self.place(owner, &key.1));
            self.placed.insert(key, placed.clone());
            placed
        });
        for event in events.iter().map(|&event| &profile.events[event]) {
            let Some(&node) = placed.get(&event.kernel) else {
                left_over(event);
                continue;
            };
            self.amounts[node] += event.time;
            if !event.inner.is_empty() {
                // What matches nothing in there is still part of its owner's time.
                self.add(Some(node), &event.inner, &mut |_| ());
            }
        }
    }

    /// Of several bodies, the one that explains most. If two explain alike, nothing tells which ran.
    fn place(&mut self, owner: Option<NodeId>, ids: &[usize]) -> Placed {
        let kernels: Vec<_> = ids.iter().map(|&id| &self.profile.kernels[id]).collect();
        let bodies = |owner: NodeId| self.model.ir[owner].bodies().map(|(_, body)| body).collect();
        let mut choices: Vec<Placed> = Vec::new();
        for graph in owner.map_or(vec![GraphId::MAIN], bodies) {
            let numbering = self.numberings.entry(graph).or_insert_with(|| self.models.numbering(graph));
            let nodes = placement::place(self.model, graph, numbering, &kernels);
            // A branch whose condition is constant is moved into the graph around it.
            let elsewhere = |kernel: &Kernel| self.names.node(kernel.name).filter(|_| owner.is_none());
            let nodes = nodes.into_iter().zip(&kernels).map(|(node, kernel)| node.or_else(|| elsewhere(kernel)));
            choices.push(ids.iter().zip(nodes).filter_map(|(&id, node)| Some((id, node?))).collect());
        }
        choices.sort_by_key(Placed::len);
        choices.pop().filter(|best| choices.last().is_none_or(|next| next.len() < best.len())).unwrap_or_default()
    }
}

pub fn duration(microseconds: f64) -> String {
    match microseconds {
        time if time >= 1e6 => format!("{} s", significant(time / 1e6)),
        time if time >= 1e3 => format!("{} ms", significant(time / 1e3)),
        time => format!("{} µs", significant(time)),
    }
}
