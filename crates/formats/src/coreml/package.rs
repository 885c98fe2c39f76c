//! An `.mlpackage` folder. In a zip, its specification is found as any model is, by its extension.

use serde_json::Value;

use super::message::Result;
use crate::{Claim, Input, ReadError, locations};

const MANIFEST: &str = "Manifest.json";

pub fn claims(members: &[String]) -> Option<Claim> {
    let has = |name: &str| members.iter().any(|member| member == name);
    // Git leaves the manifest alone where it ignores the data.
    (has(MANIFEST) && (has("Data/") || members.len() == 1)).then_some(Claim::Folder)
}

pub fn is_folder(input: &Input) -> bool {
    input.size() == 0 && input.archive().is_some_and(|archive| archive.contains(MANIFEST))
}

/// The file that the manifest names as the model.
pub fn specification(folder: &Input) -> Result<Input> {
    let hint = "open the .mlmodel file below its Data folder, or copy the whole package again";
    let fault = |fault: &str| ReadError::new(format!("this Core ML package is damaged: {fault}")).with_hint(hint);
    let archive = folder.archive().ok_or_else(|| fault("it is no folder"))?;
    let manifest = archive.member(MANIFEST)?;
    let manifest: Value = serde_json::from_str(&manifest.text().unwrap_or_default())
        .map_err(|error| fault(&format!("{MANIFEST} is no JSON ({error})")))?;
    let root = manifest["rootModelIdentifier"].as_str().and_then(|id| manifest["itemInfoEntries"][id]["path"].as_str());
    let path = root.and_then(|path| locations::relative_path(path).ok());
    let path = path.ok_or_else(|| fault(&format!("{MANIFEST} names no model")))?;
    let specification = archive.member(&format!("Data/{path}")).map_err(|error| fault(&error.message))?;
    crate::registry::refusals::identify(&specification).map_or(Ok(specification), Err)
}
