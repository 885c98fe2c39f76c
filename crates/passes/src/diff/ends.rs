//! The names and the order of inputs and outputs, on which callers may rely.

use opscope_ir::Model;

use super::{Change, Comparison, Kind, Part};

/// Adds to the change of each end that has another name or place, or makes one.
pub fn add_new_names(old: &Model, new: &Model, comparison: &mut Comparison) {
    for pair in std::mem::take(&mut comparison.ends) {
        let (what, was, now, before, after) = match pair {
            [Part::Input(was), Part::Input(now)] => ("input", was, now, &old.main().inputs, &new.main().inputs),
            [Part::Output(was), Part::Output(now)] => ("output", was, now, &old.main().outputs, &new.main().outputs),
            _ => continue,
        };
        let names = [old[was].name.clone(), new[now].name.clone()];
        let places = before.iter().position(|&end| end == was).zip(after.iter().position(|&end| end == now));
        let renamed = (names[0] != names[1]).then(|| format!("{what} is now called {}", names[1]));
        let moved =
            places.filter(|(from, to)| from != to).map(|(from, to)| format!("{what} {from} is now {what} {to}"));
        for phrase in renamed.into_iter().chain(moved) {
            match comparison.changes.iter_mut().find(|change| change.kind == Kind::Changed && change.part == pair[1]) {
                Some(change) => change.message += &format!("; {phrase}"),
                None => comparison.changes.push(Change::changed(pair[1], names.clone(), phrase)),
            }
        }
    }
}
