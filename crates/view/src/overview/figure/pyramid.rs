//! Sets a U-Net or a feature pyramid out by resolution: one band for each, and one column for each way down or up.

use std::{cmp::Ordering, collections::BTreeMap};

use opscope_ir::{Kind, NodeId};
use opscope_passes::modules::{GroupId, GroupKind, Repeat};
use rustc_hash::FxHashSet;

use super::Author;
use crate::{
    Card, Cell, Folding, Form, Overview, Part, Subject, View,
    rewire::{Links, reach},
};

/// How many edges must lead across from one way to a later one.
const FEWEST_SKIPS: usize = 2;
/// A transposed convolution, its normalization and its activation.
const LONGEST_UPSAMPLING: usize = 3;
const MOST_LEVELS: usize = 6;

/// The way down or up, and how many steps to the right of it.
type Column = (usize, usize);

impl Author<'_> {
    /// A folding that keeps apart the equal layers of a pyramid's levels, if there are any.
    pub(super) fn folding_by_level(&self) -> Option<Folding> {
        let Overview { facts, outline, folding, groups, .. } = self.overview;
        let is_spread = |&&id: &&GroupId| {
            let size = |instance| self.resolution(facts.model[*outline.visible(instance).last()?].output(0)?);
            let is_own = |instance: GroupId| (1..outline[id].parameters).contains(&outline[instance].parameters);
            outline[id].kind == GroupKind::Repeat(Repeat::Parallel)
                && outline[id].children.len() <= MOST_LEVELS
                && outline.subgroups(id).all(is_own)
                && outline.subgroups(id).filter_map(size).collect::<FxHashSet<_>>().len() == outline[id].children.len()
        };
        let spread = groups.iter().filter(is_spread).filter(|&&id| folding.draws(outline, id));
        let instances: Vec<_> = spread.flat_map(|&id| outline.subgroups(id)).collect();
        (!instances.is_empty()).then(|| {
            let mut folding = folding.clone();
            instances.into_iter().for_each(|instance| folding.reveal(outline, instance));
            folding
        })
    }

    pub(super) fn set_out_by_resolution(&self, view: &mut View) {
        let mut links = Links::new(view);
        // Cards come after those that they read, but for the edges of a loop.
        links.sources.iter_mut().enumerate().for_each(|(card, sources)| sources.retain(|&source| source < card));
        let own: Vec<_> = view.cards.iter().map(|card| self.resolution_of(card)).collect();
        let Some(path) = main_path(view, &links, &own) else { return };
        let mut sizes: Vec<_> = path.iter().filter_map(|&card| own[card]).collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        sizes.dedup();
        let mut bands = vec![0; own.len()];
        for card in 0..own.len() {
            let sources: Vec<_> = links.sources[card].iter().filter(|&&it| view.cards[it].weight > 0).collect();
            let inherited = sources.iter().map(|&&source| bands[source]).sum::<usize>() / sources.len().max(1);
            bands[card] = own[card].map_or(inherited, |size| sizes.partition_point(|&other| other > size));
        }
        let (ways, rises) = self.ways(view, &links, &path, &bands);
        let way_of = |card: usize| path.iter().position(|&other| other == card).map(|at| ways[at]);
        let is_skipped_to = |&at: &usize| {
            let mut others = links.sources[path[at]].iter().filter(|&&it| it != path[at - 1] && own[it].is_some());
            ways[at] > 0 && others.any(|&other| way_of(other).is_none_or(|way| way < ways[at]))
        };
        if (1..path.len()).filter(is_skipped_to).count() < FEWEST_SKIPS {
            return;
        }
        let columns = columns(view, &links, (&path, &ways), &bands);
        let cells = cells(view, &links, &columns, &bands, |column| column.1 == 0 && rises[column.0]);
        let misfits = frames_that_do_not_fit(view, &cells);
        if view.frames.iter().zip(&misfits).all(|(frame, &goes)| !goes || (frame.repeat == 1 && !frame.is_body)) {
            view.dissolve(&misfits);
            view.cells = cells;
        }
    }

    /// The size at which a card mostly works. What enlarges a map belongs to the size that it starts from.
    fn resolution_of(&self, card: &Card) -> Option<u64> {
        let model = self.overview.facts.model;
        let nodes = match card.subject {
            Subject::Group(group) if self.joins_resolutions(self.unit(group)) => return None,
            Subject::Group(group) => self.overview.outline.visible(group),
            _ => self.nodes(&card.subject),
        };
        let size = |&node: &NodeId| match model.op(node).kind {
            _ if self.enlarges(node) && nodes.len() <= LONGEST_UPSAMPLING => self.resolution(model[node].input(0)?),
            Kind::Resize => self.resolution(model[node].input(0)?),
            Kind::Convolution | Kind::Pool(_) => self.resolution(model[node].output(0)?).filter(|&size| size > 1),
            _ if nodes.len() == 1 => self.resolution(model[node].output(0)?),
            _ => None,
        };
        let mut sizes: Vec<_> = nodes.iter().filter_map(size).collect();
        sizes.sort_unstable();
        // One layer that is run on every level has no size of its own.
        let is_shared =
            card.repeat > 1 && sizes.first() != sizes.last() || card.operators > nodes.len() * card.repeat as usize;
        sizes.get(sizes.len().saturating_sub(1) / 2).copied().filter(|_| !is_shared)
    }

    fn enlarges(&self, node: NodeId) -> bool {
        let Overview { facts, outline, .. } = self.overview;
        facts.model.op(node).kind == Kind::Resize
            || outline.part_of(node).is_some_and(|part| matches!(&**part, Part::Convolution(it) if it.transposed))
    }

    /// For each card of the path, the number of its way; and for each way, whether it rises.
    fn ways(&self, view: &View, links: &Links, path: &[usize], bands: &[usize]) -> (Vec<usize>, Vec<bool>) {
        let (mut ways, mut rises) = (vec![0; path.len()], vec![false]);
        for at in 1..path.len() {
            let (band, is_rising) = (bands[path[at - 1]], rises[rises.len() - 1]);
            let turn = bands[path[at]].cmp(&band);
            if turn != Ordering::Equal && (turn == Ordering::Less) != is_rising {
                rises.push(!is_rising);
                let belongs_to_the_rise = |&earlier: &usize| {
                    let (card, frame) = (&view.cards[path[earlier]], view.cards[path[at]].frame);
                    let enlarges = self.nodes(&card.subject).iter().any(|&node| self.enlarges(node));
                    let sources = links.sources[path[earlier]].iter().filter(|&&it| view.cards[it].weight > 0);
                    enlarges || sources.count() > 1 || (frame.is_some() && card.frame == frame)
                };
                let floor = (1..at).rev().take_while(|&earlier| !is_rising && bands[path[earlier - 1]] == band);
                let first = floor.filter(belongs_to_the_rise).last().unwrap_or(at);
                ways[first..at].fill(rises.len() - 1);
            }
            ways[at] = rises.len() - 1;
        }
        (ways, rises)
    }
}

/// The longest way of the data, up to where it last changes its size, and on from there until it forks.
fn main_path(view: &View, links: &Links, sizes: &[Option<u64>]) -> Option<Vec<usize>> {
    let mut lengths = vec![0; sizes.len()];
    let longest_source = |lengths: &[usize], card: usize| {
        links.sources[card].iter().copied().filter(|&it| view.cards[it].weight > 0).max_by_key(|&it| lengths[it])
    };
    for card in 0..sizes.len() {
        let own = if sizes[card].is_some() { 4 } else { 1 };
        lengths[card] = own + longest_source(&lengths, card).map_or(0, |source| lengths[source]);
    }
    let last = (0..sizes.len()).max_by_key(|&card| lengths[card])?;
    let mut path: Vec<_> = std::iter::successors(Some(last), |&card| longest_source(&lengths, card)).collect();
    path.reverse();
    let sized: Vec<_> = (0..path.len()).filter(|&at| sizes[path[at]].is_some()).collect();
    let last_change = sized.array_windows().rfind(|&&[before, at]| sizes[path[before]] != sizes[path[at]])?[1];
    let forks = |&at: &usize| {
        let gathers =
            |at: usize| path.get(at).is_some_and(|&next| sizes[next].is_none() && links.sources[next].len() > 1);
        let is_tapped = view.cards[path[at]].form == Form::Sum
            && (gathers(at + 2) || path.get(at + 1).is_some_and(|&next| links.readers[next].len() > 1));
        links.readers[path[at]].len() != 1 || gathers(at + 1) || is_tapped
    };
    path.truncate((last_change..path.len()).find(forks).map_or(path.len(), |at| at + 1));
    Some(path)
}

/// Branches that lead back to the path lie between its ways, and all others beyond the last.
fn columns(view: &View, links: &Links, (path, ways): (&[usize], &[usize]), bands: &[usize]) -> Vec<Column> {
    let mut columns = vec![None; view.cards.len()];
    path.iter().zip(ways).for_each(|(&card, &way)| columns[card] = Some((way, 0)));
    let returns = reach(&links.sources, path.iter().copied());
    for card in (0..view.cards.len()).filter(|card| !path.contains(card)) {
        let rightmost = links.sources[card].iter().filter_map(|&source| columns[source]).max();
        let is_alone = |source: usize| {
            let shares_cell = |other: usize| columns[other] == columns[source] && bands[other] == bands[source];
            let before = reach(&links.sources, [source]);
            links.readers[source].len() == 1 && (0..card).all(|other| before[other] || !shares_cell(other))
        };
        columns[card] = Some(match (rightmost, &links.sources[card][..]) {
            (None, _) => (0, view.cards.len() + card),
            (Some(column), &[source]) if column.1 > 0 && is_alone(source) => column,
            (Some((way, step)), _) if returns[card] => (way, step + 1),
            (Some((way, step)), _) if Some(&way) == ways.last() => (way, step + 1),
            _ => (ways[ways.len() - 1], 1),
        });
    }
    columns.into_iter().flatten().collect()
}

/// In a band, a column's cards stand on its floor, where skips leave and arrive. Side inputs hang from the top.
fn cells(view: &View, links: &Links, columns: &[Column], bands: &[usize], rises: impl Fn(Column) -> bool) -> Vec<Cell> {
    let mut order = columns.to_vec();
    order.sort_unstable();
    order.dedup();
    let is_side = |column: Column| column.1 >= view.cards.len();
    let mut stacks = BTreeMap::<_, Vec<usize>>::new();
    for (card, (&column, &band)) in columns.iter().zip(bands).enumerate() {
        stacks.entry((column, if is_side(column) { 0 } else { band })).or_default().push(card);
    }
    // Outputs come in the order of what gives them.
    let giver = |card: usize| links.sources[card].iter().copied().max().filter(|_| view.cards[card].form == Form::Pill);
    stacks.values_mut().for_each(|cards| cards.sort_by_key(|&card| (giver(card).unwrap_or(card), card)));
    let mut heights = vec![0; bands.iter().max().map_or(0, |last| last + 1)];
    for (&(column, band), cards) in &stacks {
        // They end above the first stage, whose skips would otherwise run into them.
        let below =
            if is_side(column) { stacks.get(&((0, 0), 0)).map_or(1, |first| first.len().max(2) - 1) } else { 0 };
        heights[band] = heights[band].max(cards.len() + below);
    }
    let mut cells = vec![Cell { column: 0, row: 0 }; columns.len()];
    for (&(column, band), cards) in &stacks {
        let (top, height): (usize, _) = (heights[..band].iter().sum(), heights[band]);
        for (place, &card) in cards.iter().enumerate() {
            let row = match column {
                _ if is_side(column) => place,
                _ if rises(column) => height - 1 - place,
                _ => height - cards.len() + place,
            };
            cells[card] = Cell { column: order.partition_point(|&it| it < column) as u32, row: (top + row) as u32 };
        }
    }
    cells
}

/// A frame can stay if it holds no other, and the rectangle around its cards holds nothing else.
fn frames_that_do_not_fit(view: &View, cells: &[Cell]) -> Vec<bool> {
    let span = |frame: u32| {
        let own = || view.cards.iter().zip(cells).filter(move |it| it.0.frame == Some(frame)).map(|it| it.1);
        let columns = own().map(|cell| cell.column).min()?..=own().map(|cell| cell.column).max()?;
        Some((columns, own().map(|cell| cell.row).min()?..=own().map(|cell| cell.row).max()?))
    };
    let fits = |frame: u32| {
        let is_innermost = view.frames.iter().all(|other| other.parent != Some(frame));
        span(frame).filter(|_| is_innermost).is_some_and(|(columns, rows)| {
            let mut others = view.cards.iter().zip(cells).filter(|it| it.0.frame != Some(frame));
            !others.any(|(_, cell)| columns.contains(&cell.column) && rows.contains(&cell.row))
        })
    };
    (0..view.frames.len() as u32).map(|frame| !fits(frame)).collect()
}
