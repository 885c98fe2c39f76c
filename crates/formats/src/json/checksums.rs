//! Checksums in place of the values that the JSON leaves out.

use std::{collections::hash_map::Entry, sync::Arc};

use opscope_ir::{AttributeValue, DataError, Model, Origin, Tensor, Weight, limits};
use rustc_hash::FxHashMap;

/// A copy to write. It fails with the name of a weight that cannot be read.
pub fn with_checksums(model: &Model) -> Result<Model, (String, DataError)> {
    let (mut copy, mut done) = (model.clone(), FxHashMap::<*const Tensor, Arc<Tensor>>::default());
    let mut replace = |tensor: &mut Arc<Tensor>, weight: Option<Weight>, name: &str| {
        let weight = weight.unwrap_or(Weight::from(&**tensor));
        if weight.tensor.elements() > limits::JSON_ELEMENTS {
            let key = std::ptr::from_ref(weight.tensor);
            *tensor = match done.entry(key) {
                Entry::Occupied(tied) => tied.get().clone(),
                Entry::Vacant(place) => {
                    let checksum = weight.checksum().map_err(|error| (name.to_owned(), error))?;
                    place.insert(Arc::new(weight.tensor.with_only_checksum(checksum))).clone()
                }
            };
        }
        Ok(())
    };
    for (id, value) in &mut copy.values {
        if let Origin::Weight(tensor) = &mut value.origin {
            replace(tensor, model.weight(id), &value.name)?;
        }
    }
    for node in copy.nodes.values_mut() {
        let held = node.output(0).and_then(|value| model.weight(value));
        for attribute in node.attributes.make_mut() {
            if let AttributeValue::Tensor(tensor) = &mut attribute.value {
                replace(tensor, held, &node.name)?;
            }
        }
    }
    Ok(copy)
}
