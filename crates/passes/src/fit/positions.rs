//! The limit that a learned table of positions puts on a sequence.

use opscope_ir::{Binary, Dim, Kind, NodeId, ValueId};

use super::Run;

/// No exporter puts more steps between counting the positions and looking them up.
const LONGEST_WAY: usize = 8;

/// For each table that is read by position, how many rows a run needs and how many there are.
pub fn position_limits(run: Run) -> Vec<(Dim, u64)> {
    let Run { model, shapes, costs, .. } = run;
    let limit = |&node: &NodeId| {
        let is_lookup = matches!(model.op(node).kind, Kind::Gather | Kind::Embedding);
        let table = model[node].input(0).filter(|&table| is_lookup && costs.is_stored(table))?;
        let [rows, _] = shapes.ty(table).shape()? else { return None };
        let range = counted_from(run, model[node].present_inputs().nth(1)?)?;
        let end = model[range].input(1).and_then(|end| shapes.integers(end)?.pop()).filter(Dim::is_known);
        Some((end.unwrap_or(run.elements(model[range].output(0)?)), rows.fixed()?.try_into().ok()?))
    };
    model.main().nodes.iter().filter_map(limit).collect()
}

fn counted_from(run: Run, indices: ValueId) -> Option<NodeId> {
    let model = run.model;
    let earlier = |&node: &NodeId| {
        let kind = model.op(node).kind;
        let keeps =
            kind.only_rearranges() || matches!(kind, Kind::Identity | Kind::Broadcast | Kind::Binary(Binary::Add));
        model[model[node].input(0).filter(|_| keeps)?].producer()
    };
    let makers = std::iter::successors(model[indices].producer(), earlier);
    makers.take(LONGEST_WAY).find(|&node| model.op(node).kind == Kind::Range)
}
