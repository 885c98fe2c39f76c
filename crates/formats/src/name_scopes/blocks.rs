//! Blocks that exist only in names. Keras models are flat, and call their layers `block_3_expand` and `block_3_add`.

use opscope_ir::{Binary, Kind, Model, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Module, Path};

/// The modules around a block, and its own name.
type Block = (Vec<Module>, String);

/// Puts the layers whose names start alike into a module. `paths` are in the order in which the nodes run.
pub fn gather(model: &Model, paths: &mut [(NodeId, Path)]) {
    let mut layers: FxHashMap<Block, FxHashSet<&str>> = FxHashMap::default();
    for (block, layer) in paths.iter().filter_map(|(_, path)| divided(path)) {
        layers.entry(block).or_default().insert(layer);
    }
    let named = |(_, path): &(_, Path)| divided(path).map(|(block, _)| block).filter(|block| layers[block].len() > 1);
    let mut blocks: Vec<_> = paths.iter().map(named).collect();
    for ((_, path), block) in paths.iter_mut().zip(&blocks) {
        if let Some((outer, name)) = block {
            path.modules[outer.len()].name.drain(..=name.len());
        }
    }
    add_sums(model, paths, &mut blocks);
    fill_gaps(&mut blocks);
    for ((_, path), block) in paths.iter_mut().zip(blocks) {
        if let Some((outer, name)) = block.filter(|(outer, _)| path.modules.starts_with(outer)) {
            path.modules.insert(outer.len(), Module { name, class: String::new() });
        }
    }
}

/// The block that the outermost numbered name in a path implies, and the rest of that name.
fn divided(path: &Path) -> Option<(Block, &str)> {
    path.modules.iter().enumerate().filter(|(_, module)| module.class.is_empty()).find_map(|(depth, module)| {
        let (block, layer) = numbered_prefix(&module.name)?;
        Some(((path.modules[..depth].to_vec(), block.to_owned()), layer))
    })
}

/// Keras's own names only seem to have one: `conv2d_1`, `conv2d_transpose`, `max_pooling2d`, `Conv2d_3`.
fn numbered_prefix(name: &str) -> Option<(&str, &str)> {
    let is_word = |text: &str| text.contains(|letter: char| letter.is_ascii_alphabetic());
    let counts_axes =
        |word: &str| ["1d", "2d", "3d"].iter().any(|end| word.ends_with(end)) && !word.starts_with("block");
    let mut parts = name.match_indices('_').map(|(at, _)| (&name[..at], &name[at + 1..]));
    parts.find(|&(block, layer)| {
        let last = block.rsplit('_').next().unwrap_or(block);
        last.contains(|letter: char| letter.is_ascii_digit()) && !counts_axes(last) && is_word(block) && is_word(layer)
    })
}

/// A residual sum is seldom named after its block. It ends the one that feeds it last.
fn add_sums(model: &Model, paths: &[(NodeId, Path)], blocks: &mut [Option<Block>]) {
    for position in 1..paths.len() {
        let (node, previous) = (paths[position].0, paths[position - 1].0);
        let inputs = || model[node].present_inputs().map(|input| &model[input]);
        let is_sum = model.op(node).kind == Kind::Binary(Binary::Add) && inputs().all(|input| input.weight().is_none());
        if blocks[position].is_none() && is_sum && inputs().any(|input| input.producer() == Some(previous)) {
            blocks[position] = blocks[position - 1].clone();
        }
    }
}

/// What runs between two layers of a block belongs to it.
fn fill_gaps(blocks: &mut [Option<Block>]) {
    let members: Vec<_> = (0..blocks.len()).filter(|&position| blocks[position].is_some()).collect();
    for &[before, after] in members.array_windows() {
        if blocks[before] == blocks[after] {
            let block = blocks[before].clone();
            blocks[before + 1..after].fill(block);
        }
    }
}
