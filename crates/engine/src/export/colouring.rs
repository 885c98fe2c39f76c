//! The costs that a picture can be coloured by.

use opscope_ir::{NodeId, SecondaryMap};
use opscope_view::{Quantity, numbers::compact};
use serde::{Deserialize, Serialize};

use crate::Model;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cost {
    Macs,
    Parameters,
    Memory,
}

impl Cost {
    pub const ALL: [Self; 3] = [Self::Macs, Self::Parameters, Self::Memory];
}

impl Model {
    /// Dimensions that are not set count at their nominal sizes.
    pub(crate) fn quantity(&self, cost: Cost) -> Quantity {
        let (shapes, costs) = (self.shapes(), self.costs());
        let amount = |node: NodeId| match cost {
            Cost::Macs => costs.at_nominal_sizes(costs.macs_of(shapes, node)),
            Cost::Parameters => costs.weights_of(node).parameters as f64,
            Cost::Memory => costs.estimate(&self.ir, shapes, node).activation_bytes,
        };
        let mut amounts = SecondaryMap::with_capacity(self.ir.nodes.len());
        self.ir.nodes.keys().for_each(|node| amounts[node] = amount(node));
        let (title, spell): (_, fn(f64) -> String) = match cost {
            Cost::Macs => ("Multiply-accumulates", |amount| round(amount, ["", "K", "M", "B", "T"])),
            Cost::Parameters => ("Parameters", |amount| round(amount, ["", "K", "M", "B", "T"])),
            Cost::Memory => ("Memory of results", |amount| round(amount, [" B", " kB", " MB", " GB", " TB"])),
        };
        Quantity::new(title, amounts, cost == Cost::Macs, spell)
    }
}

/// A round number in the largest unit that it fills; each is a thousand times the one before.
fn round(amount: f64, units: [&str; 5]) -> String {
    let power = ((amount.max(1.0).log10() / 3.0 + 1e-9) as usize).min(units.len() - 1);
    format!("{}{}", compact((amount / 1000f64.powi(power as i32)).ceil() as u64), units[power])
}
