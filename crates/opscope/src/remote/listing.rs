//! What a folder on a server holds.

use std::sync::OnceLock;

use opscope_engine::remote::{CONFIG, find_paths, members_of, stays_inside};

use super::{
    failure::Failure,
    folder::{InRepository, RemoteFolder},
    in_parallel,
};

/// The paths below the folder, once they are known.
pub type Memory = OnceLock<Result<Vec<String>, Failure>>;

impl RemoteFolder {
    /// What is directly in `folder`, as [`Files::list`](opscope_ir::Files::list) gives it.
    pub fn members(&self, folder: &str) -> Result<Vec<String>, Failure> {
        let paths = self.listing.get_or_init(|| self.serving(|| self.paths())?).as_ref().map_err(Failure::clone)?;
        Ok(members_of(paths, folder))
    }

    /// If there are none, the failure is that of the first name asked for.
    fn paths(&self) -> Result<Vec<String>, Failure> {
        let found = find_paths(|names| self.those_present(names), || self.listed());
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
