//! The small print that keeps a figure exact.

use opscope_passes::{
    costs::Costs,
    modules::{GroupId, Outline, Role},
};

use rustc_hash::FxHashSet;

use super::surroundings::own_nodes;
use crate::{
    Facts, legible,
    numbers::{compact, counted, grouped},
};

const MOST_SIZES: usize = 3;

pub struct Footnotes {
    /// What the percentages are.
    pub shares: Option<String>,
    pub totals: Option<String>,
    /// Where the wiring comes from, if not from the file.
    pub origin: Option<String>,
}

/// `groups` are the one that fills the picture and all within it.
pub fn footnotes(facts: Facts<'_>, outline: &Outline, costs: &Costs, groups: &[GroupId]) -> Footnotes {
    let Facts { shapes, roles, .. } = facts;
    let whole = &outline[groups[0]];
    let (mut constants, mut sizes, mut quantizers) = (0, 0, 0);
    let (mut has_costs, mut lacks_costs, mut symbols) = (false, false, Vec::new());
    let routed: FxHashSet<_> = shapes.symbols().iter().filter(|it| it.is_routed).map(|it| it.name.as_str()).collect();
    let mut is_routed = false;
    for node in groups.iter().flat_map(|&group| own_nodes(outline, group)) {
        match roles.of(node) {
            Role::Constant => constants += 1,
            Role::ShapeArithmetic => sizes += 1,
            Role::Quantization => quantizers += 1,
            Role::Compute => {
                let macs = costs.macs_of(shapes, node);
                has_costs |= macs.is_known() && macs.fixed() != Some(0);
                lacks_costs |= !macs.is_known();
                macs.mentions(&mut |name| {
                    is_routed |= routed.contains(name);
                    if symbols.len() <= MOST_SIZES && !routed.contains(name) && !symbols.contains(&name) {
                        symbols.push(name);
                    }
                    false
                });
            }
        }
    }

    let shares = has_costs.then(|| {
        let unset =
            shapes.symbols().iter().filter(|symbol| symbol.nominal > 1.0 && symbols.contains(&symbol.name.as_str()));
        let sizes: Vec<_> = unset.map(|symbol| format!("{} = {}", legible(&symbol.name, 24), symbol.nominal)).collect();
        let at = match sizes.len() {
            0 => String::new(),
            1..MOST_SIZES => format!(" at {}", sizes.join(", ")),
            _ => format!(" with unset lengths at {}", opscope_passes::shapes::Symbol::NOMINAL),
        };
        let spread = if is_routed { ", with tokens spread evenly over the experts" } else { "" };
        let doubt = if lacks_costs { "; at most that, as some are unknown" } else { "" };
        format!("%: share of multiply-accumulates{at}{spread}{doubt}")
    });
    let hidden = [(sizes, "on shapes"), (constants, "constant or idle"), (quantizers, "quantizing")];
    let hidden: Vec<_> =
        hidden.iter().filter(|kind| kind.0 > 0).map(|(count, kind)| format!("{} {kind}", grouped(*count))).collect();
    let mut totals = Vec::new();
    totals.extend((whole.parameters > 0).then(|| format!("{} parameters", compact(whole.parameters))));
    totals.extend((whole.operators > 0).then(|| counted(whole.operators, "operator")));
    totals.extend((!hidden.is_empty()).then(|| format!("hidden: {}", hidden.join(", "))));
    let is_described = opscope_ops::described::is_described(facts.model);
    Footnotes {
        shares,
        totals: (!totals.is_empty()).then(|| totals.join(" · ")),
        origin: is_described.then(|| "The wiring comes from the architecture's description".to_owned()),
    }
}
