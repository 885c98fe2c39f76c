//! Inputs and outputs that differ only by a number, such as those of a key-value cache, share one pill.

use opscope_ir::{GraphId, NodeId, Origin, ValueId};
use rustc_hash::FxHashMap;

use crate::{Facts, sparse::Sparse};

/// Fewer than this are clearer apart.
const SMALLEST_FAMILY: usize = 4;

pub struct Families {
    pub inputs: Vec<Family>,
    pub outputs: Vec<Family>,
    first_inputs: Sparse<ValueId, Option<ValueId>>,
}

pub struct Family {
    /// Empty for a value that stands alone.
    pub name: String,
    pub members: Vec<ValueId>,
}

impl Families {
    pub fn of_model(facts: Facts<'_>) -> Self {
        Self::new(facts, &facts.model.main().inputs, &facts.model.main().outputs)
    }

    /// Only the model's inputs that these nodes read, so that one layer's cache keeps its own names.
    pub fn of_part(facts: Facts<'_>, nodes: &[NodeId]) -> Self {
        let Facts { model, roles, .. } = facts;
        let is_input =
            |&value: &ValueId| matches!(model[value].origin, Origin::Input) && model[value].graph == GraphId::MAIN;
        let sources = nodes.iter().flat_map(|&node| model.reads(node)).filter_map(|value| roles.source(value));
        let mut inputs: Vec<_> = sources.filter(is_input).collect();
        inputs.sort_unstable();
        inputs.dedup();
        Self::new(facts, &inputs, &[])
    }

    fn new(facts: Facts<'_>, inputs: &[ValueId], outputs: &[ValueId]) -> Self {
        let (inputs, outputs) = (gather(facts, inputs, "inputs"), gather(facts, outputs, "outputs"));
        let mut first_inputs = Sparse::default();
        for family in &inputs {
            family.members.iter().for_each(|&member| first_inputs[member] = Some(family.members[0]));
        }
        Self { inputs, outputs, first_inputs }
    }

    pub fn first_input(&self, value: ValueId) -> ValueId {
        self.first_inputs[value].unwrap_or(value)
    }
}

/// The inputs and the outputs of a model that share a pill, which goes by the first of them.
pub fn families(facts: Facts<'_>) -> Vec<Vec<ValueId>> {
    let Families { inputs, outputs, .. } = Families::of_model(facts);
    inputs.into_iter().chain(outputs).map(|family| family.members).filter(|members| members.len() > 1).collect()
}

fn gather(facts: Facts<'_>, values: &[ValueId], nameless: &str) -> Vec<Family> {
    let key = |value: ValueId| {
        let (name, ty) = (&facts.model[value].name, facts.ty(value));
        let stem = name[..name.find(|c: char| c.is_ascii_digit())?].trim_end_matches(|c: char| !c.is_alphanumeric());
        Some((stem, ty.dtype(), ty.shape().map(<[_]>::len)))
    };
    let mut sizes = FxHashMap::default();
    values.iter().filter_map(|&value| key(value)).for_each(|key| *sizes.entry(key).or_insert(0) += 1);
    let (mut families, mut places) = (Vec::<Family>::new(), FxHashMap::default());
    for &value in values {
        let shared = key(value).filter(|key| sizes[key] >= SMALLEST_FAMILY);
        let place = shared.map_or(families.len(), |key| *places.entry(key).or_insert(families.len()));
        if place == families.len() {
            let name = shared.map_or("", |(stem, ..)| if stem.is_empty() { nameless } else { stem });
            families.push(Family { name: name.to_owned(), members: Vec::new() });
        }
        families[place].members.push(value);
    }
    families
}
