//! Gives every node a rank, so that edges point down and trunks are short.

use petgraph::unionfind::UnionFind;

use crate::{
    level::{Kind, Level},
    lists::{Lists, topological_order},
};

/// More unconnected parts than this are wrapped into rows.
const PARTS_PER_ROW: usize = 8;

/// The ranks of an acyclic level. A frame's first and last ranks hold its ports alone.
pub fn assign(level: &Level) -> Vec<u32> {
    let count = level.nodes.len();
    let detached = level.detached_labels();
    let drawn = level.nets.iter().zip(&detached).flat_map(|(net, &detached)| {
        net.targets.iter().map(move |end| (net.source.node, (end.node, 1 + u32::from(detached))))
    });
    let successors = Lists::new(count, drawn.chain(level.precedences.iter().map(|&(from, to)| (from, (to, 1)))));
    let order = topological_order(count, &successors, |&(to, _)| to);

    let first = |kind: &Kind| u32::from(level.border.is_some() && *kind != Kind::Entry);
    let mut ranks: Vec<u32> = level.nodes.iter().map(|node| first(&node.kind)).collect();
    for &node in &order {
        for &(to, length) in &successors[node] {
            ranks[to as usize] = ranks[to as usize].max(ranks[node as usize] + length);
        }
    }
    if let Some(border) = &level.border {
        let depth = |(node, &rank): (&crate::level::Node, &u32)| rank + u32::from(node.kind != Kind::Exit);
        let last = level.nodes.iter().zip(&ranks).map(depth).max().unwrap_or(1);
        border.exits.iter().for_each(|&exit| ranks[exit as usize] = last);
    }
    sink(level, &order, &successors, &mut ranks);
    if level.border.is_none() {
        wrap_parts(level, &mut ranks);
    }
    ranks
}

/// Moves each node down towards its consumers for as long as that lengthens no more trunks than it shortens.
fn sink(level: &Level, order: &[u32], successors: &Lists<(u32, u32)>, ranks: &mut [u32]) {
    let nets = || (0u32..).zip(&level.nets);
    let arriving =
        Lists::new(ranks.len(), nets().flat_map(|(index, net)| net.targets.iter().map(move |end| (end.node, index))));
    let mut leaving = vec![0; ranks.len()];
    level.nets.iter().for_each(|net| leaving[net.source.node as usize] += 1);
    let mut trunk_ends: Vec<u32> = level
        .nets
        .iter()
        .map(|net| net.targets.iter().map(|end| ranks[end.node as usize]).max().unwrap_or(0))
        .collect();

    let mut ends = Vec::new();
    for &node in order.iter().rev().filter(|&&node| level.nodes[node as usize].kind != Kind::Entry) {
        let Some(lowest) = successors[node].iter().map(|&(to, length)| ranks[to as usize] - length).min() else {
            continue;
        };
        if lowest == ranks[node as usize] {
            continue;
        }
        ends.clear();
        ends.extend(arriving[node].chunk_by(|a, b| a == b).map(|same| trunk_ends[same[0] as usize]));
        ends.sort_unstable();
        let rank = ends.get(leaving[node as usize]).map_or(lowest, |&end| end.min(lowest));
        ranks[node as usize] = rank;
        arriving[node].iter().for_each(|&net| trunk_ends[net as usize] = trunk_ends[net as usize].max(rank));
    }
}

/// Stacks many unconnected parts in rows, where one row would be unreadably wide.
fn wrap_parts(level: &Level, ranks: &mut [u32]) {
    let mut sets = UnionFind::<u32>::new(ranks.len());
    let joined = level.arcs().filter(|&(from, to)| sets.union(from, to)).count();
    let parts = ranks.len() - joined;
    if parts <= PARTS_PER_ROW {
        return;
    }
    let per_row = PARTS_PER_ROW.max((parts / 2).isqrt());
    let mut part_rows = vec![None; ranks.len()];
    let mut row_starts = vec![0; parts.div_ceil(per_row) + 1];
    let mut seen = 0;
    let mut rows = Vec::with_capacity(ranks.len());
    for (part, &rank) in sets.into_labeling().into_iter().zip(ranks.iter()) {
        let row = *part_rows[part as usize].get_or_insert_with(|| {
            seen += 1;
            (seen - 1) / per_row
        });
        row_starts[row + 1] = row_starts[row + 1].max(rank + 1);
        rows.push(row);
    }
    for row in 1..row_starts.len() {
        row_starts[row] += row_starts[row - 1];
    }
    ranks.iter_mut().zip(rows).for_each(|(rank, row)| *rank += row_starts[row]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_side_chain_ends_just_above_its_consumer() {
        let level = Level::of_edges(&[(0, 1), (1, 2), (2, 3), (3, 4), (5, 6), (6, 4)]);
        assert_eq!(assign(&level), [0, 1, 2, 3, 4, 2, 3]);
    }

    #[test]
    fn a_node_that_joins_two_trunks_stays_high() {
        let level = Level::of_edges(&[(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (0, 6), (1, 6), (6, 5)]);
        assert_eq!(assign(&level)[6], 2);
    }

    #[test]
    fn many_loose_nodes_form_rows() {
        let mut level = Level::of_edges(&[(0, 19)]);
        level.nets.clear();
        let ranks = assign(&level);
        assert_eq!((ranks[7], ranks[8], ranks[19]), (0, 1, 2));
    }
}
