//! Finding the model in a folder.

use std::sync::Arc;

use opscope_ir::{Files, limits};

use super::{
    Claim, FORMATS,
    containers::{is_twin, named_models, some_of},
    detect::{is_data, is_model},
    refusals, runtimes,
};
use crate::{Input, ReadError, locations::is_folder};

/// The name of the only model among `files`, to be given to [`open`](crate::open). It may be that of a folder.
///
/// A model in the top folder hides those below it, such as earlier checkpoints.
pub fn find_model(files: &Arc<dyn Files>) -> Result<String, ReadError> {
    let top = Folder::list(files, String::new()).map_err(|error| ReadError::of_folder("", &error))?;
    let mut models = top.evident_models(files);
    if models.is_empty() {
        runtimes::of_members(top.members.iter().map(String::as_str)).map_or(Ok(()), Err)?;
        models = top.files_that(files, |input| !input.is_text() && is_model(input));
    }
    let mut level: Vec<_> = top.folders().collect();
    for _ in 0..limits::FOLDER_LEVELS {
        if !models.is_empty() {
            break;
        }
        let folders: Vec<_> = level.into_iter().filter_map(|path| Folder::list(files, path).ok()).collect();
        models = folders.iter().flat_map(|folder| folder.evident_models(files)).collect();
        level = folders.iter().flat_map(Folder::folders).collect();
    }
    // A script or a vocabulary can look much like a model as text, so text comes late.
    if models.is_empty() {
        let is_alone = top.visible().count() == 1;
        let is_document =
            |input: &Input| [".json", ".xml"].iter().any(|it| input.name().to_ascii_lowercase().ends_with(it));
        models = top.files_that(files, |input| (is_alone || is_document(input)) && is_model(input));
    }
    if models.is_empty() {
        models = top.files_that(files, is_data);
    }
    match &models[..] {
        [only] => Ok(only.clone()),
        [] if top.members.is_empty() => Err(ReadError::new("the folder is empty")),
        [] if let Some(refusal) = runtimes::of_names(top.members.iter().map(String::as_str)) => Err(refusal),
        [] => {
            let members = some_of(top.members.iter().map(String::as_str));
            Err(ReadError::new(format!("the folder holds no model, only {members}")).with_hint(refusals::supported()))
        }
        _ => {
            let models = some_of(models.iter().map(String::as_str));
            Err(ReadError::new(format!("the folder holds several models: {models}")).with_hint("name one of them"))
        }
    }
}

struct Folder {
    path: String,
    members: Vec<String>,
}

impl Folder {
    fn list(files: &Arc<dyn Files>, path: String) -> Result<Self, opscope_ir::FileError> {
        let mut members = files.list(&path)?;
        members.sort();
        Ok(Self { path, members })
    }

    /// With their paths from the top.
    fn visible(&self) -> impl Iterator<Item = String> {
        let members = self.members.iter().filter(|name| !name.starts_with('.') && !is_twin(name));
        members.map(|name| format!("{}{name}", self.path))
    }

    fn folders(&self) -> impl Iterator<Item = String> {
        self.visible().filter(|path| is_folder(path))
    }

    /// What a format claims, or else the files that are named as models.
    fn evident_models(&self, files: &Arc<dyn Files>) -> Vec<String> {
        match FORMATS.iter().find_map(|format| (format.claims)(&self.members)) {
            Some(Claim::Folder) => vec![self.path.clone()],
            Some(Claim::File(name)) => vec![format!("{}{name}", self.path)],
            None => {
                let paths: Vec<_> = self.visible().collect();
                let paths: Vec<_> = paths.iter().map(String::as_str).collect();
                let named = named_models(&paths, |path| Input::of_file(files, path).ok());
                named.into_iter().map(str::to_owned).collect()
            }
        }
    }

    fn files_that(&self, files: &Arc<dyn Files>, test: impl Fn(&Input) -> bool) -> Vec<String> {
        let is_wanted = |path: &String| !is_folder(path) && Input::of_file(files, path).is_ok_and(|input| test(&input));
        self.visible().filter(is_wanted).collect()
    }
}
