//! Inputs and outputs that differ only by a number, such as those of a key-value cache, share one pill.

use opscope_ir::{SecondaryMap, ValueId};
use rustc_hash::FxHashMap;

use crate::Facts;

/// Fewer than this are clearer apart.
const SMALLEST_FAMILY: usize = 4;

pub struct Families {
    pub inputs: Vec<Family>,
    pub outputs: Vec<Family>,
    first_inputs: SecondaryMap<ValueId, Option<ValueId>>,
}

pub struct Family {
    /// Empty for a value that stands alone.
    pub name: String,
    pub members: Vec<ValueId>,
}

impl Families {
    pub fn new(facts: Facts<'_>) -> Self {
        let main = facts.model.main();
        let (inputs, outputs) = (gather(facts, &main.inputs, "inputs"), gather(facts, &main.outputs, "outputs"));
        let mut first_inputs = SecondaryMap::new();
        for family in &inputs {
            family.members.iter().for_each(|&member| first_inputs[member] = Some(family.members[0]));
        }
        Self { inputs, outputs, first_inputs }
    }

    pub fn first_input(&self, value: ValueId) -> ValueId {
        self.first_inputs[value].unwrap_or(value)
    }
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
