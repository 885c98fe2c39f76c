//! What a folder on a server holds. The web has no listings, and not every mirror of the hub does, so the usual names
//! are asked for first.

use std::{collections::BTreeSet, sync::OnceLock};

use super::{
    failure::Failure,
    folder::{InRepository, RemoteFolder, stays_inside},
    in_parallel,
};

const CONFIG: &str = "config.json";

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

/// The paths below the folder, once they are known.
pub type Memory = OnceLock<Result<Vec<String>, Failure>>;

impl RemoteFolder {
    /// What is directly in `folder`, as [`Files::list`](opscope_ir::Files::list) gives it.
    pub fn members(&self, folder: &str) -> Result<Vec<String>, Failure> {
        let paths = self.listing.get_or_init(|| self.serving(|| self.paths())?).as_ref().map_err(Failure::clone)?;
        let members = paths.iter().filter_map(|path| path.strip_prefix(folder)?.split_inclusive('/').next());
        Ok(members.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect())
    }

    /// If there are none, the failure is that of the first name asked for.
    fn paths(&self) -> Result<Vec<String>, Failure> {
        let mut found = self.those_present(&[CONFIG, USUAL_WEIGHTS[0]]);
        if found.len() < 2 {
            found.extend(self.those_present(&USUAL_WEIGHTS[1..]));
        }
        if found.len() < 2 || found[0] != CONFIG {
            match self.listed() {
                Some(listed) => found = listed,
                None => found.extend(self.those_present(&OTHER_NAMES)),
            }
        }
        if found.is_empty() { self.has(CONFIG).map(|()| found) } else { Ok(found) }
    }

    fn those_present(&self, names: &[&str]) -> Vec<String> {
        in_parallel(names, |name| self.has(name).is_ok());
        names.iter().filter(|name| self.has(name).is_ok()).map(|&name| name.to_owned()).collect()
    }

    fn listed(&self) -> Option<Vec<String>> {
        let InRepository { repository, folder, .. } = self.hub.as_ref()?;
        // The hub lists a gated repository, whose files it then refuses.
        if matches!(self.has(CONFIG), Err(Failure::Denied(_))) {
            return None;
        }
        let paths = self.asking(|client| repository.paths(client)).ok()?;
        let inside = paths.iter().filter_map(|path| path.strip_prefix(folder)).filter(|path| stays_inside(path));
        Some(inside.map(str::to_owned).collect())
    }
}
