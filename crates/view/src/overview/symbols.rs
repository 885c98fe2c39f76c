//! Long names of dimensions become letters with a key, as in a paper.

use opscope_ir::{Dim, TensorType, Type};

use crate::{Facts, Wire, legible};

/// While no name and no label is longer than this, names are left as they are.
const LONGEST_NAME: usize = 10;
const LONGEST_LABEL: usize = 21;
const KEYS_PER_LINE: usize = 4;
const MOST_KEYS: usize = 24;

/// Relabels the wires, and returns the lines of the key.
pub fn shorten(facts: Facts<'_>, wires: &mut [Wire]) -> Vec<String> {
    let mut names = Vec::new();
    let dims = wires.iter().filter_map(|wire| facts.ty(wire.value?).shape()).flatten();
    for name in dims.flat_map(Dim::symbols) {
        if names.len() < MOST_KEYS && !names.contains(&name) {
            names.push(name);
        }
    }
    if names.iter().all(|name| name.len() <= LONGEST_NAME)
        && wires.iter().all(|wire| wire.label.chars().count() <= LONGEST_LABEL)
    {
        return Vec::new();
    }
    let mut keys: Vec<(&str, String)> = Vec::new();
    for &name in names.iter().filter(|name| name.len() > 2) {
        let initial = name.chars().find(char::is_ascii_alphabetic).unwrap_or('N').to_ascii_uppercase();
        let is_free = |letter: &String| !names.contains(&letter.as_str()) && keys.iter().all(|key| key.1 != *letter);
        let mut letters = [initial.to_string()].into_iter().chain((2..).map(|number| format!("{initial}{number}")));
        keys.extend(letters.find(is_free).map(|letter| (name, letter)));
    }
    let letter = |name: &str| keys.iter().find(|key| key.0 == name).map(|key| Dim::named(&key.1));
    for wire in wires {
        if let Some((value, Type::Tensor(TensorType { dtype, shape: Some(shape) }))) =
            wire.value.map(|value| (value, facts.ty(value)))
        {
            let shape = Some(shape.iter().map(|dim| dim.substitute(&letter)).collect());
            wire.label = facts.label(value, &Type::Tensor(TensorType { dtype: *dtype, shape }));
        }
    }
    let entry = |(name, letter): &(&str, String)| format!("{letter} = {}", legible(name, 36));
    keys.chunks(KEYS_PER_LINE).map(|line| line.iter().map(entry).collect::<Vec<_>>().join(" · ")).collect()
}
