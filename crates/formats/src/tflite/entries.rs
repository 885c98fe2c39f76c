//! What a file offers to run: its signatures, and the subgraphs that have none and that nothing calls.

use opscope_ir::Model;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{add_note, options, schema};
use crate::flatbuffer::{FlatBuffer, Result};

pub struct Entry<'a> {
    pub name: String,
    pub subgraph: usize,
    signature: Option<schema::SignatureDef<'a>>,
}

/// Nothing for a file with one graph and no signature.
pub fn list<'a>(file: &FlatBuffer, root: schema::Model<'a>, subgraphs: &[schema::SubGraph]) -> Result<Vec<Entry<'a>>> {
    let mut entries = Vec::new();
    for signature in root.signature_defs()? {
        let (name, subgraph) = (signature.signature_key()?, signature.subgraph_index()? as usize);
        if subgraph >= subgraphs.len() {
            return Err(file.damaged(&format!("the signature '{name}' runs subgraph {subgraph}, which it lacks")));
        }
        entries.push(Entry { name, subgraph, signature: Some(signature) });
    }
    let mut reached: FxHashSet<_> = entries.iter().map(|entry| entry.subgraph).collect();
    if reached.len() < subgraphs.len() && subgraphs.len() > 1 {
        for subgraph in subgraphs {
            for operator in subgraph.operators()? {
                // The first subgraph is the main one, even if something calls it.
                reached.extend(options::called_subgraphs(operator)?.into_iter().filter(|&called| called != 0));
            }
        }
        for subgraph in (0..subgraphs.len()).filter(|index| !reached.contains(index)) {
            entries.push(Entry { name: subgraphs[subgraph].name()?, subgraph, signature: None });
        }
    }
    if let [Entry { signature: None, .. }] = entries[..] {
        entries.clear();
    }
    let mut taken = FxHashSet::default();
    for entry in &mut entries {
        if entry.name.is_empty() || !taken.insert(entry.name.clone()) {
            entry.name = format!("subgraph_{}", entry.subgraph);
        }
    }
    Ok(entries)
}

impl Entry<'_> {
    /// Gives the main graph's inputs and outputs the names that callers of the signature use.
    pub fn rename_ends(&self, model: &mut Model, subgraph: schema::SubGraph) -> Result<()> {
        let Some(signature) = self.signature else { return Ok(()) };
        let main = model.main();
        let ends = [
            (signature.outputs()?, subgraph.outputs()?, main.outputs.clone()),
            (signature.inputs()?, subgraph.inputs()?, main.inputs.clone()),
        ];
        for (aliases, tensors, values) in ends {
            let mut values: FxHashMap<_, _> = tensors.into_iter().map(|tensor| tensor as u32).zip(values).collect();
            for alias in aliases {
                let name = alias.name()?;
                let Some(value) = values.remove(&alias.tensor_index()?) else { continue };
                if !name.is_empty() && name != model[value].name {
                    let stored = std::mem::replace(&mut model[value].name, name);
                    add_note(&mut model[value].notes, "tensor", stored);
                }
            }
        }
        Ok(())
    }
}
