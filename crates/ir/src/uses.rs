//! Who reads each value.

use cranelift_entity::EntityRef;

use crate::{Model, NodeId, ValueId};

/// One input slot of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub node: NodeId,
    pub slot: u32,
}

/// The readers of every value, in any graph. Being a graph's output is not a use. Rebuild it after an edit.
pub struct Uses {
    starts: Vec<u32>,
    uses: Vec<Use>,
}

impl Uses {
    pub fn new(model: &Model) -> Self {
        let slots = || {
            model.graphs.values().flat_map(|graph| &graph.nodes).flat_map(|&node| {
                (0..).zip(&model[node].inputs).filter_map(move |(slot, value)| Some(((*value)?, Use { node, slot })))
            })
        };
        // Counts are kept two places on, so that filling moves each start into its own place.
        let mut starts = vec![0u32; model.values.len() + 2];
        slots().for_each(|(value, _)| starts[value.index() + 2] += 1);
        for i in 2..starts.len() {
            starts[i] += starts[i - 1];
        }
        let mut uses = vec![Use { node: NodeId::new(0), slot: 0 }; starts[starts.len() - 1] as usize];
        slots().for_each(|(value, usage)| {
            let next = &mut starts[value.index() + 1];
            uses[*next as usize] = usage;
            *next += 1;
        });
        Self { starts, uses }
    }

    #[inline]
    pub fn of(&self, value: ValueId) -> &[Use] {
        &self.uses[self.starts[value.index()] as usize..self.starts[value.index() + 1] as usize]
    }
}
