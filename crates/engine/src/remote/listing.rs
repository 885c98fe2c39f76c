//! What a folder on a server holds. The web has no listings, and not every mirror of the hub does, so the usual names
//! are asked for first.

use std::collections::BTreeSet;

pub const CONFIG: &str = "config.json";

/// With the configuration, either makes the model whatever else is there.
const USUAL_WEIGHTS: [&str; 2] = ["model.safetensors", "model.safetensors.index.json"];

/// Asked for only where nothing can be listed.
const OTHER_NAMES: [&str; 9] = [
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
    "diffusion_pytorch_model.safetensors",
    "diffusion_pytorch_model.safetensors.index.json",
    "adapter_config.json",
    "adapter_model.safetensors",
    "model.onnx",
    "model.gguf",
    "onnx/model.onnx",
];

/// Enough of the paths below a folder to find its model.
pub fn find_paths(
    those_present: impl Fn(&[&str]) -> Vec<String>,
    listed: impl FnOnce() -> Option<Vec<String>>,
) -> Vec<String> {
    let mut found = those_present(&[CONFIG, USUAL_WEIGHTS[0]]);
    if found.len() < 2 {
        found.extend(those_present(&USUAL_WEIGHTS[1..]));
    }
    if found.len() < 2 || found[0] != CONFIG {
        match listed() {
            Some(listed) => found = listed,
            None => found.extend(those_present(&OTHER_NAMES)),
        }
    }
    found
}

/// What is directly in `folder`, as [`Files::list`](crate::Files::list) gives it.
pub fn members_of(paths: &[String], folder: &str) -> Vec<String> {
    let members = paths.iter().filter_map(|path| path.strip_prefix(folder)?.split_inclusive('/').next());
    members.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}

/// Also for a server that takes a backslash for a slash, or a colon for the end of a scheme.
pub fn stays_inside(name: &str) -> bool {
    name.split(['/', '\\']).all(|part| !matches!(part, "" | "." | "..") && !part.ends_with(':'))
}
