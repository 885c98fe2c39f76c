//! Telling which results of hidden shape arithmetic mean the same.
//!
//! Neither formulas nor values decide that alone. A first layer often measures another tensor than the rest do, for the
//! same length; and one formula gives other lengths after a stride, or in another expert. So two operands are the
//! same if either their formulas or their inferred values are. And an exporter may fold a size into a constant in the
//! first layer alone, so a size that comes to a constant which the same operator reads elsewhere is that constant.

use opscope_ir::{GraphId, NodeId, SecondaryMap, ValueId};
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::fingerprint::Fingerprints;
use crate::{hashing::hash_of, shapes::Shapes};

#[derive(Clone, Copy, Default)]
struct Size {
    /// How it is computed, whichever tensors are measured for it.
    formula: u64,
    /// What it comes to, if that is known.
    value: Option<u64>,
}

/// A hash for each operand of a visible node that is made of sizes.
pub fn operands(prints: &Fingerprints<'_>, shapes: &Shapes, graphs: &[GraphId]) -> Vec<(ValueId, u64)> {
    let (model, roles) = (prints.model, prints.roles);
    let is_size = |value: ValueId| roles.source(value).is_none() && !roles.is_constant(value);
    let mut sizes = SecondaryMap::<ValueId, Size>::with_capacity(model.values.len());
    let (mut read, mut constants) = (Vec::new(), FxHashSet::default());
    for &node in graphs.iter().flat_map(|&graph| roles.order(graph)) {
        if roles.is_visible(node) {
            for (slot, value) in model[node].present_inputs().enumerate() {
                if is_size(value) {
                    read.push((value, (model[node].op, slot)));
                } else if roles.is_constant(value) {
                    constants.insert((model[node].op, slot, prints.operands[value]));
                }
            }
        } else if model[node].present_outputs().any(is_size) {
            let size = of_node(prints, &sizes, node);
            for (slot, output) in model[node].present_outputs().enumerate() {
                let of_slot = |hash: u64| hash.wrapping_add(slot as u64);
                let value = inferred(shapes, output).or(size.value.map(of_slot));
                sizes[output] = Size { formula: of_slot(size.formula), value };
            }
        }
    }
    let classes = classes(&read.iter().map(|&(value, _)| sizes[value]).collect::<Vec<_>>());
    let print = |((value, (op, slot)), class)| {
        (value, sizes[value].value.filter(|&inferred| constants.contains(&(op, slot, inferred))).unwrap_or(class))
    };
    read.into_iter().zip(classes).map(print).collect()
}

fn of_node(prints: &Fingerprints<'_>, sizes: &SecondaryMap<ValueId, Size>, node: NodeId) -> Size {
    let (model, roles) = (prints.model, prints.roles);
    if let Some(input) = model[node].input(0).filter(|_| model.op(node).is_identity()) {
        return sizes[input];
    }
    // Sizes have no hash as operands yet, so this covers only the operator and its constants.
    let own = prints.of(node);
    let inputs = model[node].present_inputs().filter(|&input| !roles.is_constant(input));
    inputs.map(|input| sizes[input]).fold(Size { formula: own, value: Some(own) }, |all, next| Size {
        formula: hash_of((all.formula, next.formula)),
        value: all.value.zip(next.value).map(hash_of),
    })
}

pub fn inferred(shapes: &Shapes, value: ValueId) -> Option<u64> {
    let numbers = shapes.integers(value).filter(|numbers| numbers.iter().all(|number| number.is_known()))?;
    Some(hash_of((numbers, shapes.ty(value).shape())))
}

/// For each size, one hash for all that a chain of equal formulas and equal values joins to it.
fn classes(sizes: &[Size]) -> Vec<u64> {
    let mut sets = UnionFind::new(sizes.len());
    let (mut by_formula, mut by_value) = (FxHashMap::default(), FxHashMap::default());
    for (index, size) in sizes.iter().enumerate() {
        sets.union(index, *by_formula.entry(size.formula).or_insert(index));
        if let Some(value) = size.value {
            sets.union(index, *by_value.entry(value).or_insert(index));
        }
    }
    sets.into_labeling().into_iter().map(|first| sizes[first].formula).collect()
}
