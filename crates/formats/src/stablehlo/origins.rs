//! What locations say: the modules around an operation, and its line in the author's program.

use opscope_ir::limits;
use rustc_hash::FxHashMap;

use super::syntax::Location;
use crate::name_scopes::{Module, torch_module};

/// How many locations are looked at for one operation. Aliases may refer to each other in circles.
const EFFORT: usize = 96;

/// What JAX puts on its stack of names for control flow and transformations.
const OWN_STEPS: &[&str] = &[
    "body",
    "body_pred",
    "checkpoint",
    "closed_call",
    "cond",
    "pjit",
    "remat",
    "rematted_computation",
    "scan",
    "while",
];

#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    /// `jit(apply)/Net/Dense_0/dot_general`, or an argument's name.
    pub name: &'a str,
    /// The innermost file and line that are not a library's.
    pub line: Option<(&'a str, &'a str)>,
}

pub fn origin<'a>(location: &'a Location<'a>, aliases: &'a FxHashMap<&'a str, Location<'a>>) -> Origin<'a> {
    let (mut origin, mut pending, mut is_frame) = (Origin::default(), vec![location], false);
    for _ in 0..EFFORT {
        match pending.pop() {
            None => break,
            Some(Location::Unknown) => {}
            Some(Location::Alias(alias)) => pending.extend(aliases.get(alias)),
            Some(Location::Named(name, inner)) => {
                // A name that ends in a colon is only the primitive's.
                if origin.name.is_empty() && !is_frame && !name.ends_with(':') {
                    origin.name = name;
                }
                pending.push(inner);
            }
            Some(Location::Line(file, _)) if file.contains("-packages") => is_frame = true,
            Some(&Location::Line(file, line)) => return Origin { line: Some((file, line)), ..origin },
            Some(Location::Several(parts)) => pending.extend(parts.iter().take(EFFORT).rev()),
        }
    }
    origin
}

/// The modules on a stack of names, whose last step is the operation.
pub fn modules(stack: &str) -> Vec<Module> {
    // Older versions of JAX add the primitive's parameters, and PyTorch/XLA ends each of several stacks with a semicolon.
    let stack = stack.split_once('[').filter(|(_, rest)| rest.contains('=')).map_or(stack, |(stack, _)| stack);
    let Some(steps) = stack.split_once(';').or_else(|| stack.rsplit_once('/')) else { return Vec::new() };
    steps.0.split('/').filter_map(module).take(limits::NESTING).collect()
}

fn module(mut step: &str) -> Option<Module> {
    let is_backward = step.contains("transpose(");
    while let Some((transformation, inner)) = step.strip_suffix(')').and_then(|open| open.split_once('(')) {
        step = if transformation.ends_with("jit") { "" } else { inner };
    }
    let is_branch = step.starts_with("branch_") && step.ends_with("_fun");
    if step.is_empty() || is_branch || OWN_STEPS.contains(&step) || step.contains("->") {
        return None;
    }
    // Flax calls a module that its author left unnamed after its class: `Dense_0`.
    let is_unnamed =
        |&(class, number): &(&str, &str)| class.starts_with(char::is_uppercase) && number.parse::<u32>().is_ok();
    let class = step.rsplit_once('_').filter(is_unnamed).map_or("", |(class, _)| class).to_owned();
    let name = if is_backward { format!("{step} backward") } else { step.to_owned() };
    torch_module(step).or(Some(Module { name, class }))
}
