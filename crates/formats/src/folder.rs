//! The files around a model. A model may name any path, but only its own folder tree is ever read.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use opscope_ir::{DataFile, Source};

use crate::ReadError;

const OUTSIDE: &str = "lies outside the model's folder, so it is not read";

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// The folder that holds a file.
pub fn of(path: &Path) -> PathBuf {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new(".")).to_owned()
}

/// `path`, then each path that its symbolic links lead to. The last need not exist.
pub fn link_chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS)
}

/// `location` with forward slashes and without `.` or `..`, unless it leaves the folder that it starts in.
pub fn relative_path(location: &str) -> Result<String, &'static str> {
    if location.starts_with(['/', '\\']) || location.get(1..2) == Some(":") {
        return Err(OUTSIDE);
    }
    let mut parts = Vec::new();
    for part in location.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or(OUTSIDE)?,
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

/// The whole of a file below one of `folders`, or the end of a sentence that says why it is not to be had.
pub fn find(folders: &[PathBuf], relative: &str) -> Result<Source, String> {
    let holder = folders.iter().find(|folder| folder.join(relative).exists());
    find_below(holder.ok_or("is missing")?, relative)
}

fn find_below(folder: &Path, relative: &str) -> Result<Source, String> {
    let unreadable = |error: io::Error| format!("cannot be read: {error}");
    let folder = folder.canonicalize().map_err(unreadable)?;
    let path = folder.join(relative).canonicalize().map_err(unreadable)?;
    if !path.starts_with(&folder) && !is_cached_blob(&folder, &path) {
        return Err(OUTSIDE.into());
    }
    let metadata = fs::metadata(&path).map_err(unreadable)?;
    if !metadata.is_file() {
        return Err("is not a regular file".into());
    }
    Ok(Source::File(Arc::new(DataFile::new(path, &metadata)), 0..metadata.len()))
}

/// In a Hugging Face cache, every file under `REPOSITORY/snapshots` is a link into `REPOSITORY/blobs`.
fn is_cached_blob(folder: &Path, path: &Path) -> bool {
    let mut snapshots = folder.ancestors().filter(|ancestor| ancestor.ends_with("snapshots"));
    snapshots.any(|snapshots| path.parent() == Some(&snapshots.with_file_name("blobs")))
}

/// Says why a model's own file cannot be opened, and offers its likeliest neighbour.
pub fn explain_failure(path: &Path, error: &io::Error) -> ReadError {
    let (message, hint) = if path.is_dir() {
        let model = files_in(path).into_iter().find(|file| file.extension().is_some_and(|ending| ending == "onnx"));
        let example = model.map(|model| format!(", such as {}", model.display())).unwrap_or_default();
        ("this is a folder".to_owned(), Some(format!("name a model file{example}")))
    } else if error.kind() == io::ErrorKind::NotFound {
        ("no such file".to_owned(), similar_file(path).map(|file| format!("did you mean {}?", file.display())))
    } else {
        (format!("cannot read the file: {error}"), None)
    };
    ReadError { message, hint }
}

fn similar_file(path: &Path) -> Option<PathBuf> {
    let wanted = path.file_name()?.to_string_lossy();
    let files = files_in(&of(path));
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
