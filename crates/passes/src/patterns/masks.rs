//! What a mask proves about which keys a query sees.

use opscope_ir::{Binary, Dim, Kind, NodeId, Unary, ValueId};
use opscope_ops::settings::Settings;
use rustc_hash::FxHashMap;

use super::{
    network::{LONGEST_DETOUR, Network, is_layout},
    spellings::ADD,
};

/// A score with this much added no longer counts.
const BLOCKING: f64 = -1e4;
/// A larger stored mask or list of positions is not read.
const MOST_ELEMENTS: u64 = 1 << 20;
/// No mask is made in more steps.
const DEEPEST: usize = 24;

/// No query sees a later key, nor more keys than a window holds.
#[derive(Clone, Copy)]
pub struct Causal {
    pub window: Option<i64>,
}

/// How a mask's elements are meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sense {
    Added,
    Keeps,
    Blocks,
}

/// Remembers each answer, since all layers share a few masks.
pub struct Masks<'a> {
    network: &'a Network<'a>,
    known: FxHashMap<(ValueId, Sense), Option<Causal>>,
}

impl<'a> Masks<'a> {
    pub fn new(network: &'a Network<'a>) -> Self {
        Self { network, known: FxHashMap::default() }
    }

    pub fn causal(&mut self, mask: ValueId, sense: Sense) -> Option<Causal> {
        self.follow(mask, sense, DEEPEST)
    }

    /// The condition of a choice that replaces scores by a blocking number.
    pub fn condition(&self, select: NodeId) -> Option<(ValueId, Sense)> {
        let (network, node) = (self.network, &self.network.model[select]);
        let blocks = |slot| node.input(slot).and_then(|value| network.number(value)).is_some_and(|it| it <= BLOCKING);
        let is_truth = |value| network.shapes.ty(value).dtype() == Some(opscope_ir::DType::Bool);
        match (node.input(0).filter(|&it| is_truth(it)), node.input(1).filter(|&it| is_truth(it))) {
            (Some(condition), _) if blocks(1) => Some((condition, Sense::Blocks)),
            (Some(condition), _) if blocks(2) => Some((condition, Sense::Keeps)),
            // A fill has the data first.
            (None, Some(condition)) if blocks(2) || network.written_numbers(select).any(|it| it <= BLOCKING) => {
                Some((condition, Sense::Blocks))
            }
            _ => None,
        }
    }

    fn follow(&mut self, mask: ValueId, sense: Sense, depth: usize) -> Option<Causal> {
        if let Some(&known) = self.known.get(&(mask, sense)) {
            return known;
        }
        let found = depth.checked_sub(1).and_then(|depth| self.derive(mask, sense, depth));
        self.known.insert((mask, sense), found);
        found
    }

    fn derive(&mut self, mask: ValueId, sense: Sense, depth: usize) -> Option<Causal> {
        let network = self.network;
        if network.model.stored_tensor(mask).is_some() {
            return stored(network, mask, sense);
        }
        let node = network.model[mask].producer()?;
        let (first, second) = (network.model[node].input(0)?, network.model[node].input(1));
        let keeps_matrix = || {
            let matrix = |value| network.shape(value).and_then(<[Dim]>::last_chunk::<2>);
            matrix(first).is_some() && matrix(first) == matrix(mask)
        };
        match (network.kind(node), sense) {
            (Kind::Identity | Kind::Copy | Kind::Cast | Kind::CastLike | Kind::Broadcast, _) => {
                self.follow(first, sense, depth)
            }
            (Kind::Reshape | Kind::Slice, _) if keeps_matrix() => self.follow(first, sense, depth),
            (Kind::Transpose, _) if leaves_last_two(network, node) => self.follow(first, sense, depth),
            (Kind::Binary(Binary::NotEqual), Sense::Keeps | Sense::Blocks) if network.number(second?) == Some(0.0) => {
                self.follow(first, sense, depth)
            }
            (Kind::Unary(Unary::Not), Sense::Keeps) => self.follow(first, Sense::Blocks, depth),
            (Kind::Unary(Unary::Not), Sense::Blocks) => self.follow(first, Sense::Keeps, depth),
            (Kind::Select, Sense::Added) => self.condition(node).and_then(|(it, sense)| self.follow(it, sense, depth)),
            // A triangle of a matrix, with zeros elsewhere.
            (Kind::Select, Sense::Keeps) if network.number(network.model[node].input(2)?) == Some(0.0) => {
                self.follow(first, sense, depth)
            }
            (ADD, Sense::Added)
            | (Kind::Binary(Binary::And | Binary::BitwiseAnd), Sense::Keeps)
            | (Kind::Binary(Binary::Or | Binary::BitwiseOr), Sense::Blocks) => {
                tightest([self.follow(first, sense, depth), self.follow(second?, sense, depth)])
            }
            (Kind::Binary(Binary::LessOrEqual), Sense::Keeps) | (Kind::Binary(Binary::Greater), Sense::Blocks) => {
                compared(network, first, second?)
            }
            (Kind::Binary(Binary::GreaterOrEqual), Sense::Keeps) | (Kind::Binary(Binary::Less), Sense::Blocks) => {
                compared(network, second?, first)
            }
            _ => None,
        }
    }
}

fn leaves_last_two(network: &Network<'_>, transpose: NodeId) -> bool {
    let Some(Settings::Transpose { order: Some(order) }) = network.shapes.settings(network.model, transpose) else {
        return false;
    };
    order.ends_with(&[order.len() as i64 - 2, order.len() as i64 - 1])
}

/// What several masks prove together.
pub fn tightest(masks: impl IntoIterator<Item = Option<Causal>>) -> Option<Causal> {
    masks.into_iter().flatten().min_by_key(|causal| causal.window.unwrap_or(i64::MAX))
}

/// A row of positions that is compared with a column of them.
fn compared(network: &Network<'_>, keys: ValueId, queries: ValueId) -> Option<Causal> {
    if grid_axis(network, keys) == Some(1) && grid_axis(network, queries) == Some(2) {
        return Some(Causal { window: None });
    }
    let narrowest = |value| {
        let rank = |value| network.shape(value).map(<[Dim]>::len);
        network.unspread(value).take_while(|&form| rank(form) == rank(value)).last().unwrap_or(value)
    };
    let (keys, queries) = (narrowest(keys), narrowest(queries));
    let is_row = network.length(keys, 1) != Some(1) && network.is_vector(keys);
    let is_column = network.length(queries, 1) == Some(1) && network.length(queries, 2) != Some(1);
    let are_positions = counts_up(network, keys, false) && counts_up(network, queries, false);
    (is_row && is_column && network.shape(keys).is_some() && are_positions).then_some(Causal { window: None })
}

/// For a grid that holds each element's position along one axis, that axis, where 1 is the last.
fn grid_axis(network: &Network<'_>, value: ValueId) -> Option<i64> {
    let model = network.model;
    let mut node = model[value].producer()?;
    if network.kind(node) == ADD && network.number(model[node].input(1)?) == Some(0.0) {
        node = model[model[node].input(0)?].producer()?;
    }
    let axis = model[node].attribute("iota_dimension").filter(|_| network.kind(node) == Kind::Range)?.as_int()?;
    (network.shape(value)?.len() as i64).checked_sub(axis)
}

fn stored(network: &Network<'_>, mask: ValueId, sense: Sense) -> Option<Causal> {
    let tensor = network.model.stored_tensor(mask)?;
    let &[.., rows, columns] = &tensor.dims[..] else { return None };
    if rows != columns
        || rows < 2
        || tensor.elements() > MOST_ELEMENTS
        || tensor.elements() != rows.checked_mul(rows)?
    {
        return None;
    }
    let is_seen = |element: &f64| match sense {
        Sense::Added => *element > BLOCKING,
        Sense::Keeps => *element != 0.0,
        Sense::Blocks => *element == 0.0,
    };
    let mut widest = 0;
    for (query, row) in tensor.to_f64s().ok()?.chunks(rows as usize).enumerate() {
        row.iter().rposition(is_seen).filter(|&latest| latest == query)?;
        widest = widest.max(query + 1 - row.iter().position(is_seen)?);
    }
    Some(Causal { window: (widest < rows as usize).then_some(widest as i64) })
}

/// Whether a value holds 0, 1, 2 and so on, perhaps from the length of a cache or, with `any_start`, from any number.
pub fn counts_up(network: &Network<'_>, mut value: ValueId, any_start: bool) -> bool {
    for _ in 0..LONGEST_DETOUR {
        if let Some(tensor) = network.model.stored_tensor(value) {
            let list = (2..=MOST_ELEMENTS).contains(&tensor.elements()).then(|| tensor.to_i64s().ok()).flatten();
            return list.is_some_and(|list| {
                (any_start || list[0] == 0) && list.array_windows().all(|[a, b]| a.checked_add(1) == Some(*b))
            });
        }
        let Some(node) = network.model[value].producer().filter(|_| !network.is_data(value)) else { return false };
        let first = network.model[node].input(0).unwrap_or(value);
        let is_harmless = |offset: f64| any_start || offset == 0.0;
        value = match network.kind(node) {
            Kind::Range => return true,
            Kind::Identity | Kind::Broadcast | Kind::Slice => first,
            ADD if network.model[node]
                .input(1)
                .is_none_or(|offset| network.shape(offset).is_some_and(<[Dim]>::is_empty))
                && network.model[node].input(1).and_then(|offset| network.number(offset)).is_none_or(is_harmless)
                && network.written_numbers(node).all(is_harmless) =>
            {
                first
            }
            kind if is_layout(kind) => first,
            _ => return false,
        };
    }
    false
}
