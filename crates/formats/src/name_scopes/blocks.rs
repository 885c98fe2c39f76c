//! Blocks that exist only in names. Keras models are flat, and call their layers `block_3_expand` and `block_3_add`.

use opscope_ir::{Binary, Kind, Model, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Module, Path};

/// The modules around a block, and its own name.
type Block = (Vec<Module>, String);

const INNER_BLOCKS: &[&str] = &["block", "cell", "layer", "unit"];

/// Puts the layers whose names start alike into a module. `paths` are in the order in which the nodes run.
pub fn gather(model: &Model, paths: &mut [(NodeId, Path)]) {
    if gather_level(model, paths, |_| true) {
        // `conv2_block1_add` is in a block of a stage, but `block2_sepconv1_bn` only in a block.
        gather_level(model, paths, |name| INNER_BLOCKS.iter().any(|word| name.starts_with(word)));
    }
}

/// Returns whether it found any block.
fn gather_level(model: &Model, paths: &mut [(NodeId, Path)], is_block: fn(&str) -> bool) -> bool {
    let mut layers: FxHashMap<Block, FxHashSet<&str>> = FxHashMap::default();
    for (block, layer) in paths.iter().filter_map(|(_, path)| divided(path)) {
        layers.entry(block).or_default().insert(layer);
    }
    let named = |(_, path): &(_, Path)| {
        divided(path).map(|(block, _)| block).filter(|block| layers[block].len() > 1 && is_block(&block.1))
    };
    let mut blocks: Vec<_> = paths.iter().map(named).collect();
    if blocks.iter().all(Option::is_none) {
        return false;
    }
    for ((_, path), block) in paths.iter_mut().zip(&blocks) {
        if let Some((outer, name)) = block {
            path.modules[outer.len()].name.drain(..=name.len());
        }
    }
    add_sums(model, paths, &mut blocks);
    fill_gaps(&mut blocks);
    for ((_, path), block) in paths.iter_mut().zip(blocks) {
        if let Some((outer, name)) = block.filter(|(outer, _)| path.modules.starts_with(outer)) {
            let stage = lettered_stage(&name).map(str::to_owned);
            let modules = stage.into_iter().chain([name]).map(|name| Module { name, class: String::new() });
            path.modules.splice(outer.len()..outer.len(), modules);
        }
    }
    true
}

/// `block2` for `block2a`.
fn lettered_stage(block: &str) -> Option<&str> {
    block
        .strip_suffix(|letter: char| letter.is_ascii_lowercase())
        .filter(|stage| stage.ends_with(|it: char| it.is_ascii_digit()))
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

/// A residual sum is seldom named after its block, nor are the layers of its shortcut. It ends the block that feeds it last.
fn add_sums(model: &Model, paths: &[(NodeId, Path)], blocks: &mut [Option<Block>]) {
    let positions: FxHashMap<_, _> = paths.iter().enumerate().map(|(position, &(node, _))| (node, position)).collect();
    let sources = |position: usize| {
        model[paths[position].0].present_inputs().filter_map(|input| positions.get(&model[input].producer()?).copied())
    };
    let mut readers = vec![0; paths.len()];
    (0..paths.len()).flat_map(sources).for_each(|source| readers[source] += 1);
    for (sum, &(node, _)) in paths.iter().enumerate() {
        let adds_weight = model[node].present_inputs().any(|input| model.stored_tensor(input).is_some());
        if blocks[sum].is_some() || model.op(node).kind != Kind::Binary(Binary::Add) || adds_weight {
            continue;
        }
        let Some(branch) = sources(sum).filter(|&source| blocks[source].is_some() && readers[source] == 1).max() else {
            continue;
        };
        let mut pending = vec![sum];
        while let Some(position) = pending.pop() {
            blocks[position] = blocks[branch].clone();
            pending.extend(sources(position).filter(|&source| blocks[source].is_none() && readers[source] == 1));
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
