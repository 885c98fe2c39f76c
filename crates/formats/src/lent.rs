//! Weights that stay with their owner. A live model is read from its saved form, with stand-ins for them.

use std::{collections::BTreeMap, sync::Arc};

use opscope_ir::{Data, GraphId, Lender, Model, Origin, Source, Tensor};
use rustc_hash::FxHashMap;

use crate::input::RESIDENT_BYTES;

/// Points each weight that has a lender, and those tied to it, at the lender's bytes.
pub fn replace_stand_ins(model: &mut Model, lenders: &BTreeMap<String, Lender>) {
    // ONNX's reader does this as it goes, because its writer must know as well.
    if lenders.is_empty() || model.stored.is_some() {
        return;
    }
    let (weights, mut replacements) = (model[GraphId::MAIN].weights.clone(), FxHashMap::default());
    for &weight in &weights {
        if let Some((stand_in, lender)) = model[weight].weight().zip(lenders.get(&model[weight].name)) {
            replacements.entry(Arc::as_ptr(stand_in)).or_insert_with(|| Arc::new(borrow(stand_in, lender)));
        }
    }
    for weight in weights {
        if let Origin::Weight(tensor) = &mut model[weight].origin
            && let Some(replacement) = replacements.get(&Arc::as_ptr(tensor))
        {
            *tensor = replacement.clone();
        }
    }
}

/// Short tensors are fetched at once, as they are from a file, so that pictures show the same numbers.
fn borrow(stand_in: &Tensor, lender: &Lender) -> Tensor {
    let lent = Source::Lent(lender.clone(), 0..stand_in.byte_size());
    let resident = (stand_in.byte_size() <= RESIDENT_BYTES as u64).then(|| lent.read().ok()).flatten();
    Tensor { data: Data::Raw(resident.map_or(lent, Source::Memory)), ..stand_in.clone() }
}
