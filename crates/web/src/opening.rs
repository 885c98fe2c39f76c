//! Opening what the user has chosen.

use std::sync::Arc;

use opscope_engine::{
    Attachment, Error, Explorer, Files, Model, OverlayOptions, ReadOptions, Response, Shown, progress,
};
use opscope_ir::Source;
use serde::Deserialize;
use serde_json::json;

use crate::{folder::Folder, host};

/// A model, with a newer one to compare it with or an overlay.
#[derive(Deserialize)]
pub struct Selection {
    revision: u64,
    model: Item,
    newer: Option<Item>,
    data: Option<Item>,
    column: Option<String>,
    values: Option<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    folder: usize,
    is_remote: bool,
    /// Empty for the folder's only model.
    name: String,
    /// Empty to go by the name of the model that is found.
    title: String,
    entry: Option<String>,
}

/// A refusal may have `choices`, of which the page is to put one in the place that it calls `about`.
pub fn open(selection: &Selection) -> Result<Shown, Response> {
    progress::phase("reading");
    let model = selection.model.open("model");
    let newer = selection.newer.as_ref().map(|newer| newer.open("newer")).transpose();
    let [data, values] = [&selection.data, &selection.values].map(|item| item.as_ref().map(Item::attach).transpose());
    if host::is_waiting() {
        return Err(Response::failure("files are still to be fetched", None));
    }
    let (model, overlay) =
        (model?, OverlayOptions { color_by: selection.column.clone(), data: data?, values: values? });
    let explorer = match newer? {
        Some(newer) => Explorer::of_changes(&model, &newer),
        None => Explorer::new(model.into(), overlay).map_err(|error| refusal(&error, "column", &error.choices))?,
    };
    Ok(Shown { explorer: Some(explorer.into()), revision: selection.revision })
}

impl Item {
    fn open(&self, role: &str) -> Result<Model, Response> {
        let folder = Arc::new(Folder::new(self.folder, self.is_remote));
        let files: Arc<dyn Files> = folder.clone();
        let name = if self.name.is_empty() { Model::find(&files) } else { Ok(self.name.clone()) };
        let name = name.map_err(|error| {
            let named = folder.paths().iter().filter(|path| opscope_formats::is_named_as_model(path));
            refusal(&error, role, &named.cloned().collect::<Vec<_>>())
        })?;
        let title = [&*self.title, name.trim_end_matches('/')].into_iter().find(|title| !title.is_empty());
        let title = title.unwrap_or("Model");
        let options = ReadOptions { entry: self.entry.clone(), ..ReadOptions::default() };
        let named = |error: Error| if error.message.starts_with(title) { error } else { error.about(title) };
        let mut model = Model::open(&files, &name, &options).map_err(|error| Response::of_error(&named(error)))?;
        model.file_name = title.to_owned();
        Ok(model)
    }

    fn attach(&self) -> Result<Attachment, Response> {
        let files: Arc<dyn Files> = Arc::new(Folder::new(self.folder, self.is_remote));
        let content = Source::file(&files, &self.name);
        let content = content.map_err(|error| Response::failure(&format!("{} {error}", self.name), None))?;
        Ok(Attachment { name: self.name.clone(), content })
    }
}

fn refusal(error: &Error, about: &str, choices: &[String]) -> Response {
    match choices {
        [] | [_] => Response::of_error(error),
        _ => Response::json(&json!({ "error": error.message, "about": about, "choices": choices })),
    }
}
