//! Colours the cards of a view by a quantity, and gives the view a legend.

use opscope_ir::{Category, Model, NodeId, SecondaryMap};
use opscope_passes::modules::GroupId;
use rustc_hash::FxHashSet;

use crate::{Subject, Tint, View, sparse::Sparse};

/// A number for each operator, which adds up over groups.
pub struct Quantity {
    /// The heading of the legend.
    pub title: String,
    pub amounts: SecondaryMap<NodeId, f64>,
    /// What modules have beyond the amounts of all that is in them.
    pub of_modules: Vec<(GroupId, f64)>,
    /// What belongs to the whole, but to no operator or module.
    pub unplaced: f64,
    /// Whether the amount of an operator with bodies already counts all that runs in them.
    pub includes_bodies: bool,
    /// Words an amount, with its unit.
    pub spell: fn(f64) -> String,
}

impl Quantity {
    pub fn new(
        title: &str,
        amounts: SecondaryMap<NodeId, f64>,
        includes_bodies: bool,
        spell: fn(f64) -> String,
    ) -> Self {
        Self { title: title.to_owned(), amounts, of_modules: Vec::new(), unplaced: 0.0, includes_bodies, spell }
    }
}

/// The key to a view's colours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Legend {
    pub title: String,
    pub entries: Vec<(Tint, String)>,
}

/// A quantity, summed for everything that a card can stand for.
pub struct Overlay<'a> {
    quantity: &'a Quantity,
    open: Sparse<NodeId, f64>,
    /// With the node's bodies.
    pub(crate) closed: Sparse<NodeId, f64>,
    pub(crate) groups: Sparse<GroupId, f64>,
}

impl<'a> Overlay<'a> {
    /// For a view without modules. An overview has [its own](crate::Overview::overlay).
    pub fn flat(model: &Model, quantity: &'a Quantity) -> Self {
        Self::new(model, quantity, model.nodes.keys().map(|node| (node, node)))
    }

    /// Each of the `nodes` comes with the one that is drawn in its place.
    pub(crate) fn new(model: &Model, quantity: &'a Quantity, nodes: impl Iterator<Item = (NodeId, NodeId)>) -> Self {
        let mut overlay =
            Self { quantity, open: Sparse::default(), closed: Sparse::default(), groups: Sparse::default() };
        for (id, twin) in nodes {
            let bodies = model[id].bodies().filter(|_| !quantity.includes_bodies);
            let inner = bodies.flat_map(|(_, body)| model.graphs_within(body)).flat_map(|body| &model[body].nodes);
            overlay.open[twin] += quantity.amounts[id];
            overlay.closed[twin] += quantity.amounts[id] + inner.map(|&inner| quantity.amounts[inner]).sum::<f64>();
        }
        overlay
    }

    /// What a closed card for an operator or a group would count.
    pub fn of(&self, subject: Subject) -> f64 {
        match subject {
            Subject::Node(node) => self.closed[node],
            Subject::Group(group) => self.groups[group],
            Subject::Value(_) | Subject::None => 0.0,
        }
    }

    /// Each card's amount, unless it shows a value.
    pub(crate) fn amounts(&self, view: &View) -> Vec<Option<f64>> {
        let owner = |frame: &crate::Frame| if let Subject::Node(node) = frame.subject { Some(node) } else { None };
        let opened: FxHashSet<_> = view.frames.iter().filter_map(owner).collect();
        let amount = |subject| match subject {
            Subject::Node(node) if opened.contains(&node) => Some(self.open[node]),
            Subject::Node(node) => Some(self.closed[node]),
            Subject::Group(group) => Some(self.groups[group]),
            Subject::Value(_) | Subject::None => None,
        };
        view.cards.iter().map(|card| amount(card.subject)).collect()
    }

    /// Changes colours only, so every card stays where it is. A negative amount counts by its size.
    pub fn apply(&self, view: &mut View) {
        let sizes: Vec<_> = self.amounts(view).into_iter().map(|amount| amount.map(f64::abs)).collect();
        let steps = steps(sizes.iter().flatten().copied().fold(0.0, f64::max));
        for (card, size) in view.cards.iter_mut().zip(sizes) {
            match size {
                Some(amount) if amount > 0.0 => {
                    card.tint = Tint::Heat(1 + steps.partition_point(|&step| step <= amount) as u8);
                }
                Some(_) if card.tint != Tint::Quiet => card.tint = Tint::Heat(0),
                _ => {}
            }
        }
        view.frames.iter_mut().for_each(|frame| frame.tint = Tint::Category(Category::Other));
        view.legend = Some(self.legend(&steps));
    }

    fn legend(&self, steps: &[f64]) -> Legend {
        let spell = self.quantity.spell;
        let lowest = steps.first().map(|&step| format!("< {}", spell(step)));
        let labels = ["none".to_owned()].into_iter().chain(lowest).chain(steps.iter().map(|&step| spell(step) + "+"));
        Legend { title: self.quantity.title.clone(), entries: (0..).map(Tint::Heat).zip(labels).collect() }
    }
}

/// Where the second and further levels of heat begin: round numbers, each about twice the one before.
fn steps(largest: f64) -> Vec<f64> {
    if !largest.is_normal() {
        return Vec::new();
    }
    let exponent = largest.log10().floor() as i32;
    let round =
        (exponent - 3..=exponent).flat_map(|exponent| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(exponent)));
    let mut steps: Vec<_> = round.filter(|&step| step <= largest).collect();
    steps.split_off(steps.len().saturating_sub(usize::from(Tint::HOTTEST) - 1))
}
