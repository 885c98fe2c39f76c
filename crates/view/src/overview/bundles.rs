//! Draws as one the wires that join the same cards, such as a sine and a cosine table, and labels what remains.

use std::collections::BTreeSet;

use opscope_ir::{DType, Kind, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Overview, symbols};
use crate::{Facts, Subject, View};

/// A card with no more bundles than this keeps them apart.
const FEW_BUNDLES: usize = 6;

/// For each value that becomes an output of another element type on the way, that type.
fn converted_outputs(facts: Facts<'_>) -> FxHashMap<ValueId, DType> {
    let converted = |&output: &ValueId| {
        let (source, dtype) = (facts.roles.source(output)?, facts.ty(output).dtype()?);
        (facts.ty(source).dtype()? != dtype).then_some((source, dtype))
    };
    facts.model.main().outputs.iter().filter_map(converted).collect()
}

pub fn label(overview: &Overview<'_>, view: &mut View) {
    untangle(view);
    let others = merge(overview, view);
    let Overview { facts, outline, twins, .. } = overview;
    let carriers: Vec<_> = view.wires.iter().map(|wire| wire.value).collect();
    for wire in &mut view.wires {
        let typical = wire.value.map(|value| (value, twins.exits.typical(value)));
        if let Some((_, value)) = typical.filter(|&(drawn, real)| facts.ty(drawn) != facts.ty(real)) {
            (wire.value, wire.label) = (Some(value), facts.label(value, facts.ty(value)));
        }
    }
    view.footnotes.extend(symbols::shorten(*facts, &mut view.wires).into_iter().filter(|_| !overview.omitted.shapes));
    let returned = converted_outputs(*facts);
    for ((wire, (others, alike)), carrier) in view.wires.iter_mut().zip(others).zip(carriers) {
        wire.label = match others {
            0 => std::mem::take(&mut wire.label),
            _ if wire.label.is_empty() => format!("{} tensors", others + 1),
            _ if alike => format!("{} of {}", others + 1, wire.label),
            _ => format!("{} and {others} more", wire.label),
        };
        let joins = |&card: &u32| matches!(view.cards[card as usize].subject, Subject::Node(it) if facts.model.op(it).kind == Kind::Concat);
        let is_joined = wire.to.iter().any(joins);
        let via = carrier.and_then(|value| twins.quantized[value]).map(|dtype| format!("via {}", dtype.short_name()));
        let returned =
            carrier.and_then(|value| returned.get(&value)).map(|it| format!("returned as {}", it.short_name()));
        for remark in via
            .into_iter()
            .chain(returned)
            .chain(carrier.and_then(|value| twins.exits.remark(outline, value, is_joined)))
        {
            wire.label += &format!("{}{remark}", if wire.label.is_empty() { "" } else { " · " });
        }
    }
}

/// Values can go to any subset of the cards. Where a card has more such sets than readers, its wires become one bundle.
fn untangle(view: &mut View) {
    let mut sets = vec![FxHashSet::default(); view.cards.len()];
    view.wires.iter().for_each(|wire| _ = sets[wire.from as usize].insert(&wire.to));
    let readers_if_tangled = |sets: &FxHashSet<&Vec<u32>>| {
        let readers = (sets.len() > FEW_BUNDLES).then(|| sets.iter().copied().flatten().copied().collect());
        readers.filter(|readers: &BTreeSet<u32>| readers.len() < sets.len())
    };
    let readers: Vec<_> = sets.iter().map(readers_if_tangled).collect();
    for wire in &mut view.wires {
        if let Some(readers) = &readers[wire.from as usize] {
            wire.to = readers.iter().copied().collect();
        }
    }
}

/// Keeps the wire of highest rank from each bundle. Returns how many others each stands for, and if all have its type.
fn merge(overview: &Overview<'_>, view: &mut View) -> Vec<(usize, bool)> {
    let ty = |index: usize| view.wires[index].value.map(|value| overview.facts.ty(value));
    let mut bundles = FxHashMap::<_, Vec<usize>>::default();
    for (index, wire) in view.wires.iter().enumerate() {
        bundles.entry((wire.from, &wire.to)).or_default().push(index);
    }
    let rank = |&index: &usize| ty(index).and_then(|ty| ty.shape()).map(<[_]>::len);
    let mut kept = vec![None; view.wires.len()];
    for bundle in bundles.into_values().collect::<Vec<_>>() {
        let best = bundle.iter().copied().rev().max_by_key(rank).unwrap_or(bundle[0]);
        kept[best] = Some((bundle.len() - 1, bundle.iter().all(|&other| ty(other) == ty(best))));
    }
    let mut keep = kept.iter();
    view.wires.retain(|_| keep.next().is_some_and(Option::is_some));
    kept.into_iter().flatten().collect()
}
