//! The paths by which a model names other files. It may name any, but only its own folder tree is ever read.

use opscope_ir::FileError;

/// `location` with forward slashes and without `.` or `..`, unless it leaves the folder that it starts in.
pub fn relative_path(location: &str) -> Result<String, FileError> {
    if location.starts_with(['/', '\\']) || location.get(1..2) == Some(":") {
        return Err(FileError::Outside);
    }
    let mut parts = Vec::new();
    for part in location.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or(FileError::Outside)?,
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

/// With its slash, or empty.
pub fn folder_of(path: &str) -> &str {
    path.rfind('/').map_or("", |slash| &path[..=slash])
}

pub fn is_folder(path: &str) -> bool {
    path.is_empty() || path.ends_with('/')
}
