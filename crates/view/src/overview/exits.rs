//! Which instances of a repeat a value leaves from, where the one wire that stands for them would mislead.

use opscope_ir::ValueId;
use opscope_passes::modules::{GroupId, GroupKind, Outline, Repeat};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Folding;
use crate::legible;

const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct Exits {
    /// For a drawn value, each instance that it leaves from, with the real value there.
    leaving: FxHashMap<ValueId, Vec<(GroupId, ValueId)>>,
    read_inside: FxHashSet<ValueId>,
}

impl Exits {
    /// Notes a read of `source`, which is drawn as `carrier`. `crossed` are the groups around its producer that do not
    /// hold the reader, from the inside out.
    pub fn record(
        &mut self,
        (outline, folding): (&Outline, &Folding),
        (source, carrier): (ValueId, ValueId),
        crossed: impl Iterator<Item = GroupId>,
    ) {
        let is_instance = |&group: &GroupId| {
            let is_run = |&run: &GroupId| outline[run].kind == GroupKind::Repeat(Repeat::Sequential);
            outline[group].parent.filter(is_run).is_some_and(|run| folding.shown(outline, run).is_some())
        };
        match crossed.filter(is_instance).last() {
            Some(instance) => self.leaving.entry(carrier).or_default().push((instance, source)),
            None => _ = self.read_inside.insert(carrier),
        }
    }

    /// The value whose type a wire should show. Shapes may change from one instance to the next.
    pub fn typical(&self, carrier: ValueId) -> ValueId {
        let exits = self.leaving.get(&carrier).filter(|_| !self.read_inside.contains(&carrier));
        exits.and_then(|exits| exits.iter().max()).map_or(carrier, |exit| exit.1)
    }

    /// Names the instances, unless the value leaves from the last, or from all to an output, as a reader would assume.
    pub fn remark(&self, outline: &Outline, carrier: ValueId, is_joined: bool) -> Option<String> {
        let mut instances: Vec<_> = self.leaving.get(&carrier)?.iter().map(|exit| exit.0).collect();
        instances.sort_unstable();
        instances.dedup();
        // Within a repeat around it, the same instances come again and again.
        let run = outline[instances[0]].parent;
        instances.retain(|&instance| outline[instance].parent == run);
        let all: Vec<_> = outline.subgroups(outline[instances[0]].parent?).collect();
        if instances == all && is_joined {
            return Some("from each".to_owned());
        }
        if instances == all || instances == all[all.len() - 1..] {
            return None;
        }
        let names = || instances.iter().map(|&instance| legible(&outline[instance].name, 24)).collect::<Vec<_>>();
        Some(if instances.len() > MOST_NAMED {
            format!("from {} of {}", instances.len(), all.len())
        } else {
            format!("from {}", names().join(", "))
        })
    }
}
