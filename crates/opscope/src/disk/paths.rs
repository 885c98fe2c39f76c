//! Paths as people give them.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use crate::Error;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// The folder that holds a file.
pub fn folder_of(path: &Path) -> PathBuf {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new(".")).to_owned()
}

/// `path`, then each path that its symbolic links lead to. The last need not exist.
pub fn link_chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS)
}

/// Says why a file cannot be opened, and offers its likeliest neighbour.
pub fn explain_failure(path: &Path, error: &io::Error) -> Error {
    if error.kind() != io::ErrorKind::NotFound {
        return Error::new(format!("cannot read the file: {error}"));
    }
    let hint = similar_file(path).map(|file| format!("did you mean {}?", file.display()));
    let hint = hint
        .or_else(|| is_like_repository(path).then(|| format!("if it is on the hub, write hf://{}", path.display())));
    hint.into_iter().fold(Error::new("no such file"), Error::with_hint)
}

fn is_like_repository(path: &Path) -> bool {
    let parts: Vec<_> = path.components().collect();
    matches!(parts[..], [Component::Normal(owner), Component::Normal(name)]
        if !Path::new(owner).exists() && !opscope_formats::is_named_as_model(&name.to_string_lossy()))
}

fn similar_file(path: &Path) -> Option<PathBuf> {
    let wanted = path.file_name()?.to_string_lossy();
    let files = files_in(&folder_of(path));
    let names = files.iter().filter_map(|file| file.file_name()?.to_str());
    let (distance, name) = names.map(|name| (strsim::damerau_levenshtein(name, &wanted), name)).min()?;
    let lacks_extension = Path::new(name).file_stem() == path.file_name();
    ((1..=2).contains(&distance) || lacks_extension).then(|| path.with_file_name(name))
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.sort();
    files
}
