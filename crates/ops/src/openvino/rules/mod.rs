//! Each operator's kind, and where its shapes come from.

mod control;
mod detection;
mod elementwise;
mod indexing;
mod layers;
mod layout;

use opscope_ir::{AttributeValue, Dim, ValueId};

use crate::{
    Definition,
    shapes::{Halt, Inferred, Site, algebra::Dims},
};

pub fn define(name: &str) -> Option<Definition> {
    let families = [
        elementwise::define,
        layers::define,
        layout::define,
        indexing::define,
        control::define,
        detection::define,
        without_rule,
    ];
    families.iter().find_map(|define| define(name))
}

/// They multiply nothing, and have the shapes that the file stores.
fn without_rule(name: &str) -> Option<Definition> {
    const STARTS: &str = "CTC Col2Im EmbeddingBag EmbeddingSegments ExperimentalDetectron GenerateProposals I420 NV12 \
                          Proposal Segment Sparse StringTensor STFT ISTFT MatrixNms MulticlassNms NMSRotated Unique \
                          DeformablePSROIPooling";
    STARTS.split_whitespace().any(|start| name.starts_with(start)).then(|| {
        Definition::other(|site| {
            site.set_random();
            Err(Halt::unknown("the operator has no rule for its shapes"))
        })
    })
}

/// An attribute that is a list, even if it has one member.
fn list<'a>(site: &Site<'a, '_>, name: &str) -> &'a [i64] {
    match site.attribute(name) {
        Some(AttributeValue::Int(only)) => std::slice::from_ref(only),
        _ => site.ints(name).unwrap_or_default(),
    }
}

/// Enumerators are read in any letter case.
fn is(site: &Site, name: &str, word: &str) -> bool {
    site.text(name).is_some_and(|text| text.eq_ignore_ascii_case(word))
}

/// An input's shape, with the bytes of a weight that is narrower than any type counted as its elements.
fn unpacked(site: &Site, slot: usize) -> Inferred<Dims> {
    let weight = site.node.input(slot).and_then(|value| site.model.weight(value));
    match weight.filter(|weight| weight.elements() != weight.tensor.elements()) {
        Some(weight) => {
            Ok(weight.dims().into_iter().map(|length| i64::try_from(length).unwrap_or(-1).into()).collect())
        }
        None => Ok(site.shape(slot)?.into()),
    }
}

/// The shape that the file stores for a value, where -1 has become an unknown length.
fn stored<'m>(site: &Site<'_, 'm>, value: Option<ValueId>) -> Option<&'m [Dim]> {
    site.model[value?].ty.shape()
}
