//! The rows of a table that name modules. A module's number includes those of all that is in it.

use opscope_ir::{GraphId, NodeId, SecondaryMap};
use opscope_passes::modules::{GroupId, GroupKind};
use rustc_hash::FxHashMap;

use super::{Measured, names::listed};
use crate::Model;

/// Numbers that were rounded before they were written need not add up any closer.
const ROUNDING: f64 = 0.02;

/// Each module's groups, by its path: one for each time that it is called. The name of a function's call is one too.
pub fn by_name(stored: &Model) -> FxHashMap<&str, Vec<GroupId>> {
    let (model, mut modules) = (stored.expanded(), FxHashMap::<_, Vec<_>>::default());
    let outline = model.outline();
    let is_module =
        |id| outline[id].kind == GroupKind::Module && !outline[id].synthetic && !outline[id].path.is_empty();
    let wraps = |id, outer| outline[outer].path == outline[id].path && is_module(outer);
    for (id, group) in outline.groups().filter(|&(id, _)| is_module(id)) {
        if !group.parent.is_some_and(|outer| wraps(id, outer)) {
            modules.entry(group.path.as_str()).or_default().push(id);
        }
    }
    if !std::ptr::eq(model, stored) {
        modules.extend(calls(stored).into_iter().map(|(name, group)| (name, vec![group])));
    }
    modules
}

/// The innermost group around all that a call was expanded to, whose names start with the call's.
fn calls(stored: &Model) -> Vec<(&str, GroupId)> {
    let (model, outline) = (stored.expanded(), stored.expanded().outline());
    let mut nodes: Vec<_> =
        outline.visible(outline.root(GraphId::MAIN)).iter().map(|&it| (&*model.ir[it].name, it)).collect();
    nodes.sort_unstable();
    let mut counts = FxHashMap::<&str, usize>::default();
    let calls = stored.ir.main().nodes.iter().filter(|&&node| stored.ir.op(node).function.is_some());
    let names: Vec<_> = calls.map(|&call| stored.ir[call].name.as_str()).filter(|name| !name.is_empty()).collect();
    names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
    let group = |name: &str| {
        let prefix = format!("{name}/");
        let inside =
            nodes[nodes.partition_point(|it| it.0 < &*prefix)..].iter().take_while(|it| it.0.starts_with(&prefix));
        let homes = inside.map(|it| outline.group_of(it.1));
        // Ids are in preorder, so what holds the last and is no later than the first holds all.
        let (first, last) = (homes.clone().min()?, homes.max()?);
        outline.ancestors(last).find(|&around| around <= first)
    };
    names.into_iter().filter(|name| counts[name] == 1).filter_map(|name| Some((name, group(name)?))).collect()
}

/// Adds what the modules have beyond the rows inside them.
pub fn add(model: &Model, stated: &FxHashMap<GroupId, f64>, measured: &mut Measured) {
    let outline = model.outline();
    let mut totals = outline.totals(|node| measured.quantity.amounts[node]);
    let (mut has_modules, mut too_small) = (SecondaryMap::<GroupId, bool>::new(), Vec::new());
    for (id, group) in outline.groups().rev() {
        if let Some(parent) = group.parent {
            has_modules[parent] |= has_modules[id] || !group.synthetic;
        }
        let Some(&amount) = stated.get(&id) else { continue };
        let (inside, rest) = (totals[id], amount - totals[id]);
        if inside != 0.0 && rest * inside.signum() <= 0.0 {
            too_small.extend((rest.abs() > ROUNDING * inside.abs()).then_some(&group.path));
            continue;
        }
        match main_operator(model, id).filter(|_| !has_modules[id] && inside == 0.0) {
            Some(node) => measured.quantity.amounts[node] += rest,
            None => measured.quantity.of_modules.push((id, rest)),
        }
        if inside == 0.0 && outline.visible(id).len() > 1 && group.parent.is_some() {
            measured.closed.push(id);
        }
        outline.ancestors(id).for_each(|around| totals[around] += rest);
    }
    if !too_small.is_empty() {
        let modules = listed(&too_small);
        measured
            .warnings
            .push(format!("the rows inside these modules add up to more than their own, and count: {modules}"));
    }
}

/// The one that computes most, or else the last.
fn main_operator(model: &Model, group: GroupId) -> Option<NodeId> {
    let macs = |node| model.costs().at_nominal_sizes(model.costs().macs_of(model.shapes(), node));
    model.outline().visible(group).iter().copied().max_by(|&a, &b| macs(a).total_cmp(&macs(b)))
}
