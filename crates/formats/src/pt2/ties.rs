//! Tied weights on the meta device, which have no storage to share.
//!
//! Export has the graph read a tied weight under one of its names. So a module's weight is tied if nothing reads it,
//! and that module's operators read another module's weight of the same type instead.

use opscope_ir::{Data, Model, Origin, SecondaryMap, Source, Uses, ValueId};
use rustc_hash::FxHashMap;

use crate::pickle::ON_META;

/// A normalization's weight and bias have one type, and only their names tell them apart.
const CANDIDATES: usize = 16;

pub fn restore(model: &mut Model) {
    let is_on_meta = |&value: &ValueId| {
        let data = model[value].weight().map(|tensor| &tensor.data);
        matches!(data, Some(Data::Raw(Source::Missing(reason))) if &**reason == ON_META)
    };
    let weights: Vec<_> = model.main().weights.iter().copied().filter(is_on_meta).collect();
    if weights.is_empty() {
        return;
    }
    let (uses, mut paths) = (Uses::new(model), SecondaryMap::<_, String>::new());
    model.scopes.keys().for_each(|scope| paths[scope] = model.scope_path(scope));
    let place = |weight: ValueId| model[weight].name.rsplit_once('.').unwrap_or(("", &model[weight].name));
    let mut borrowed = FxHashMap::<_, Vec<ValueId>>::default();
    for &weight in &weights {
        let readers = uses.of(weight).iter().filter_map(|usage| model[usage.node].scope).map(|scope| &*paths[scope]);
        for module in readers.filter(|&module| module != place(weight).0) {
            borrowed.entry((module, &model[weight].ty)).or_default().push(weight);
        }
    }
    let original = |unread: ValueId| {
        let candidates = borrowed.get(&(place(unread).0, &model[unread].ty))?;
        let namesake = candidates.iter().take(CANDIDATES).find(|&&other| place(other).1 == place(unread).1);
        model[*namesake.or(candidates.first())?].weight().cloned()
    };
    let unread = weights.iter().copied().filter(|&weight| uses.of(weight).is_empty());
    let ties: Vec<_> = unread.filter_map(|weight| Some((weight, original(weight)?))).collect();
    for (weight, tensor) in ties {
        model[weight].origin = Origin::Weight(tensor);
    }
}
