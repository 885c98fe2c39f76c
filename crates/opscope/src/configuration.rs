//! What the Python package needs to have `transformers` build a model, and to give that the stored weights.

use std::{ops::Range, path::Path};

use opscope_ir::{Source, limits};

use crate::{
    Model, Result,
    disk::{self, Disk},
    remote::{Address, Reached},
};

const FILE: &str = "config.json";

/// The `config.json` that a path or an address names, or that is in the folder which it names.
pub fn configuration(path: &Path) -> Option<Vec<u8>> {
    if opscope_formats::is_named_as_model(&path.to_string_lossy()) && !path.is_dir() {
        return None;
    }
    let (files, name) = match Address::of(path).map(|address| address.reach()).transpose().ok()? {
        Some(Reached::Server(folder, name)) => (folder as _, name),
        Some(Reached::Cache(path, _)) => return configuration(&path),
        None => {
            let model = crate::open::locate(path).ok().filter(|model| model != path && path.is_dir());
            let file = model.map_or_else(|| path.to_owned(), |model| disk::folder_of(&model));
            let (folder, name) =
                if file.is_dir() { (file, String::new()) } else { (disk::folder_of(&file), disk::file_name(&file)) };
            (Disk::confined(&folder).shared(), name)
        }
    };
    let name = if name.is_empty() { FILE } else { &name };
    let file = Source::file(&files, name).ok().filter(|_| name.to_ascii_lowercase().ends_with(".json"))?;
    (file.size().ok()? <= limits::CONFIG_BYTES).then(|| file.read().ok().map(Vec::from))?
}

impl Model {
    /// Whether there is a graph, and not only weights.
    #[doc(hidden)]
    pub fn has_graph(&self) -> bool {
        self.inner.node_count() > 0
    }

    /// A range of the row-major bytes of the weight at this place in `info`'s list.
    #[doc(hidden)]
    pub fn stored_bytes(&self, weight: usize, range: Range<u64>) -> Result<Vec<u8>> {
        Ok(self.inner.stored_bytes(weight, range)?)
    }
}
