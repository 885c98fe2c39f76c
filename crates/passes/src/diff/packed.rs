//! The names under which PyTorch's quantized layers save their weights.

const PACKED: &str = "_packed_params.";
const CELLS: &str = "_all_weight_values.";

/// What follows the marker, and the float layer's name for it.
const OF_LAYER: [(&str, &str); 3] =
    [("_packed_params.0", "weight"), ("_packed_params.1", "bias"), ("_packed_weight", "weight")];
const OF_CELL: [(&str, &str); 4] =
    [("0.4.0.0.0", "weight_ih"), ("0.4.1.0.0", "weight_hh"), ("0.1.0", "bias_ih"), ("0.1.1", "bias_hh")];

/// The name that a packed weight has in the float model, of which `has` tells whether it has a weight.
pub fn float_name(name: &str, has: impl Fn(&str) -> bool) -> Option<String> {
    let find = |table: &[(&str, &'static str)], rest: &str| table.iter().find(|row| row.0 == rest).map(|row| row.1);
    if let Some((layer, rest)) = name.split_once(PACKED) {
        return Some(format!("{layer}{}", find(&OF_LAYER, rest)?));
    }
    let (layer, rest) = name.split_once(CELLS)?;
    let (cell, rest) = rest.split_once(".param.")?;
    let (cell, own) = (cell.parse::<usize>().ok()?, find(&OF_CELL, rest)?);
    let directions = if has(&format!("{layer}weight_ih_l0_reverse")) { 2 } else { 1 };
    Some(format!("{layer}{own}_l{}{}", cell / directions, ["", "_reverse"][cell % directions]))
}

/// The dotted path that a weight's name implies.
pub fn module_of_weight(name: &str) -> &str {
    let own = name.find(PACKED).or_else(|| name.find(CELLS)).unwrap_or(name.len());
    name[..own].rsplit_once('.').unwrap_or_default().0
}
