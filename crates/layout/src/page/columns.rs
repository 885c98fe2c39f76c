//! Cuts the main part of a figure into columns, where few edges pass.

use std::ops::Range;

use super::{
    Setting, blank, outermost,
    sheet::Sheet,
    wings::{self, Wing},
};
use crate::{Diagram, Point, Rect};

/// About what an edge takes between two boxes.
const STEP: i32 = 30;
const GUTTER: i32 = 44;
const LANE: i32 = 12;
/// A column that continues another starts this much lower, so that its edge can come from above.
const DROP: i32 = 24;
/// A shorter column looks like an accident.
const SHORTEST: i32 = 190;
/// A branch this tall with an input of its own is a tower, which reads best beside the other.
const SHORTEST_TOWER: i32 = 330;
/// What a cut costs, what each further edge across it does, and what one between towers gains.
const CUT: f64 = 160.0;
const FURTHER_EDGE: f64 = 90.0;
const TOWERS: f64 = 380.0;

/// The outermost boxes and frames, each after what it reads and with every branch in one piece.
pub struct Chain<'a> {
    diagram: &'a Diagram,
    whole: Sheet,
    links: Vec<Link>,
    wings: Vec<Wing>,
}

#[derive(Clone, Default)]
struct Link {
    blocks: Vec<u32>,
    height: i32,
    /// The links that it reads, each with the box there that gives the value.
    sources: Vec<(usize, u32)>,
}

impl<'a> Chain<'a> {
    pub fn new(diagram: &'a Diagram, mut blocks: Vec<u32>, asides: &[u32]) -> Self {
        blocks.retain(|block| !asides.contains(block));
        let whole = Sheet::new(diagram, blocks.clone());
        let (mut links, mut homes) = (Vec::<Link>::new(), vec![None; diagram.blocks.len()]);
        let mut of_frames = vec![None; diagram.frames.len()];
        for block in blocks {
            let frame = outermost(diagram, block);
            let home = frame.map_or(links.len(), |frame| *of_frames[frame as usize].get_or_insert(links.len()));
            if home == links.len() {
                links.push(Link { height: whole.height_of(frame, block) + STEP, ..Link::default() });
            }
            links[home].blocks.push(block);
            homes[block as usize] = Some(home);
        }
        let edges = diagram.nets.iter().flat_map(|net| net.targets.iter().map(|&target| (net.source, target)));
        for (source, target) in edges.chain(diagram.precedences.iter().copied()) {
            if let Some((from, to)) = homes[source as usize].zip(homes[target as usize]).filter(|(a, b)| a != b) {
                links[to].sources.push((from, source));
            }
        }
        Self { diagram, whole, links: in_reading_order(links), wings: wings::find(diagram, asides) }
    }

    /// The best setting for each number of columns.
    pub fn settings(&self, most_columns: usize) -> Vec<Setting> {
        let count = self.links.len();
        let heights: Vec<_> = (0..count).map(|start| self.heights_from(start)).collect();
        let height = |range: Range<usize>| heights[range.start][range.len() - 1];
        let cut = |at: usize| {
            let is_tower = self.links[at].sources.is_empty() && height(0..at).min(height(at..count)) >= SHORTEST_TOWER;
            CUT + FURTHER_EDGE * self.edges_across(at).count().saturating_sub(1) as f64
                - if is_tower { TOWERS } else { 0.0 }
        };
        let cuts: Vec<_> = (0..count).map(|at| if at == 0 { 0.0 } else { cut(at) }).collect();
        let mut settings = vec![self.set(&[&self.whole], &[0], 0.0)];
        for columns in 2..=most_columns.min(count) {
            let even = f64::from(height(0..count)) / columns as f64;
            // For each number of links, the cheapest starts of the columns so far that hold them.
            let mut best: Vec<Option<(f64, Vec<usize>)>> = vec![None; count + 1];
            best[0] = Some((0.0, Vec::new()));
            for _ in 0..columns {
                let ending_at = |end: usize| {
                    let starts = (0..end).filter(|&start| height(start..end) >= SHORTEST.max(even as i32 / 2));
                    let ways = starts.filter_map(|start| {
                        let (cost, earlier) = best[start].as_ref()?;
                        Some((cost + cuts[start] + f64::from(height(start..end)).powi(2) / even, start, earlier))
                    });
                    let (cost, start, earlier) = ways.min_by(|a, b| a.0.total_cmp(&b.0))?;
                    Some((cost, [earlier, &[start][..]].concat()))
                };
                best = (0..=count).map(ending_at).collect();
            }
            let Some((_, starts)) = best.pop().flatten() else { break };
            let ends = starts[1..].iter().copied().chain([count]);
            let blocks = |range: Range<usize>| self.links[range].iter().flat_map(|link| link.blocks.clone()).collect();
            let sheets: Vec<_> =
                starts.iter().zip(ends).map(|(&start, end)| Sheet::new(self.diagram, blocks(start..end))).collect();
            let cost = starts.iter().map(|&start| cuts[start]).sum();
            settings.push(self.set(&sheets.iter().collect::<Vec<_>>(), &starts, cost));
        }
        settings
    }

    /// How tall a column from `start` is with one link, with two, and so on.
    fn heights_from(&self, start: usize) -> Vec<i32> {
        let mut bottoms: Vec<i32> = Vec::new();
        for link in &self.links[start..] {
            let above = link.sources.iter().filter_map(|source| bottoms.get(source.0.checked_sub(start)?)).max();
            bottoms.push(above.unwrap_or(&0) + link.height);
        }
        (1..bottoms.len()).for_each(|end| bottoms[end] = bottoms[end].max(bottoms[end - 1]));
        bottoms
    }

    /// Each as the box that it leaves.
    fn edges_across(&self, at: usize) -> impl Iterator<Item = u32> {
        self.links[at..]
            .iter()
            .flat_map(|link| &link.sources)
            .filter(move |source| source.0 < at)
            .map(|source| source.1)
    }

    fn values_across(&self, at: usize) -> usize {
        let mut sources: Vec<_> = self.edges_across(at).collect();
        sources.sort_unstable();
        sources.dedup();
        sources.len()
    }

    fn set(&self, sheets: &[&Sheet], starts: &[usize], cost: f64) -> Setting {
        let (mut drawing, mut areas) = (blank(self.diagram), Vec::<Rect>::new());
        for (sheet, &start) in sheets.iter().zip(starts) {
            let x = areas.last().map_or(0, |area| area.right() + GUTTER + LANE * self.values_across(start) as i32);
            let continues = self.links.get(start).is_some_and(|link| !link.sources.is_empty());
            // A wing with no edge to the main part goes with the first column.
            let is_here =
                |wing: &&Wing| if self.whole.holds(wing.partner) { sheet.holds(wing.partner) } else { start == 0 };
            let wings: Vec<_> = self.wings.iter().filter(is_here).collect();
            let corner = Point::new(x + wings::width(&wings), if continues { DROP } else { 0 });
            sheet.paste(&mut drawing, corner);
            let area = Rect::at(corner, sheet.size());
            areas.push(wings::paste(&wings, &mut drawing, x).map_or(area, |wings| wings.union(area)));
        }
        // Edges run between the columns, so only the room under the last one is free.
        let last = areas.pop();
        Setting { drawing, areas: areas.into_iter().reduce(Rect::union).into_iter().chain(last).collect(), cost }
    }
}

/// Each link follows its sources, of which the one with most behind it comes first.
fn in_reading_order(mut links: Vec<Link>) -> Vec<Link> {
    /// Recurses no deeper than there are links.
    fn visit(links: &[Link], link: usize, seen: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[link], true) {
            links[link].sources.iter().for_each(|source| visit(links, source.0, seen, order));
            order.push(link);
        }
    }
    let order_from = |links: &[Link], lasts: &[usize]| {
        let (mut seen, mut order) = (vec![false; links.len()], Vec::new());
        lasts.iter().for_each(|&last| visit(links, last, &mut seen, &mut order));
        order
    };
    let (mut all, mut depths): (Vec<_>, _) = ((0..links.len()).collect(), vec![0; links.len()]);
    for link in order_from(&links, &all) {
        depths[link] = links[link].height + links[link].sources.iter().map(|it| depths[it.0]).max().unwrap_or(0);
    }
    links.iter_mut().for_each(|link| link.sources.sort_by_key(|source| -depths[source.0]));
    all.sort_by_key(|&link| -depths[link]);
    let mut order = order_from(&links, &all);
    // A lone output, such as a cache, stays beside what gives it.
    for link in all.into_iter().skip(1) {
        let is_read = links.iter().any(|other| other.sources.iter().any(|source| source.0 == link));
        let last_source = order.iter().rposition(|&other| links[link].sources.iter().any(|source| source.0 == other));
        if let Some(source) = last_source.filter(|_| !is_read) {
            order.retain(|&other| other != link);
            order.insert((source + 1).min(order.len()), link);
        }
    }
    let mut places = vec![0; links.len()];
    order.iter().enumerate().for_each(|(place, &link)| places[link] = place);
    links.iter_mut().flat_map(|link| &mut link.sources).for_each(|source| source.0 = places[source.0]);
    order.into_iter().map(|link| std::mem::take(&mut links[link])).collect()
}
