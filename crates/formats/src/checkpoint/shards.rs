//! Weights split over several files, with an index such as `model.safetensors.index.json`.

use std::borrow::Cow;

use indexmap::IndexMap;
use opscope_ir::{Diagnostic, GraphId, Model, Subject};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Claim, Input, Loaded, ReadError, ReadOptions,
    described::{config, order},
    safetensors,
};

/// What Hugging Face's libraries call a model's weights, the one that they would load first.
const WEIGHT_FILES: [&str; 6] = [
    "model.safetensors",
    "pytorch_model.bin",
    "diffusion_pytorch_model.safetensors",
    "diffusion_pytorch_model.bin",
    "adapter_model.safetensors",
    "adapter_model.bin",
];

#[derive(Deserialize)]
struct Index<'a> {
    /// The file of each weight.
    #[serde(borrow)]
    weight_map: IndexMap<Name<'a>, Value, FxBuildHasher>,
}

#[derive(Deserialize, PartialEq, Eq, Hash)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

/// The key comes first, or after a few lines of metadata.
pub fn recognises(input: &Input) -> bool {
    input.head_text().is_some_and(|text| {
        text.trim_start().starts_with('{')
            && text.split("\"weight_map\"").skip(1).any(|rest| rest.trim_start().starts_with(':'))
    })
}

/// A Hugging Face folder, which may hold its weights twice, and an optimizer's state too.
pub fn claims(members: &[String]) -> Option<Claim> {
    let has = |name: &str| members.iter().any(|member| member == name);
    let mut names = WEIGHT_FILES.into_iter().flat_map(|file| [file.to_owned(), format!("{file}.index.json")]);
    names.find(|name| has(name)).filter(|_| has("config.json") || has("adapter_config.json")).map(Claim::File)
}

/// The shards, which are no models of their own.
pub fn weight_files(input: &Input) -> Vec<String> {
    let text = input.text().unwrap_or_default();
    let index = serde_json::from_str::<Index>(&text).ok();
    let shards = index.as_ref().and_then(|index| by_shard(index).ok()).unwrap_or_default();
    shards.into_iter().map(|(file, _)| file.to_owned()).collect()
}

pub fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let text = input.text().unwrap_or_default();
    let index: Index = serde_json::from_str(&text)
        .map_err(|error| ReadError::new(format!("the index of shards is not valid: {error}")))?;
    let shards = by_shard(&index)?;
    let is_safetensors = shards.iter().any(|(file, _)| file.ends_with(".safetensors"));
    let model = Model::new(if is_safetensors { "safetensors" } else { "checkpoint" });
    let mut whole = Loaded { model, diagnostics: Vec::new() };
    whole.model.metadata.properties.push(("shards".to_owned(), shards.len().to_string()));
    input.will_open(shards.iter().map(|shard| shard.0));
    for (file, names) in &shards {
        match read_shard(input, file) {
            Ok(shard) => add_shard(&mut whole, shard, file, names),
            Err(reason) => {
                let message = format!("the shard '{file}', with {} of the weights, {reason}", names.len());
                whole.diagnostics.push(Diagnostic::error(Subject::Model, message));
            }
        }
    }
    if is_safetensors {
        order::sort(&mut whole.model);
    }
    Ok(config::beside(input, whole))
}

/// The files in order of name, each with the weights that it should hold.
fn by_shard<'a>(index: &'a Index) -> Result<Vec<(&'a str, Vec<&'a str>)>, ReadError> {
    let mut shards: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    for (Name(name), file) in &index.weight_map {
        let unnamed = || ReadError::new(format!("the index of shards names no file for '{name}'"));
        shards.entry(file.as_str().ok_or_else(unnamed)?).or_default().push(name);
    }
    let mut shards: Vec<_> = shards.into_iter().collect();
    shards.sort();
    Ok(shards)
}

fn read_shard(index: &Input, file: &str) -> Result<Loaded, String> {
    let shard = index.open_companion(file)?;
    let weights = if safetensors::recognises(&shard) {
        safetensors::weights(&shard)
    } else if super::recognises(&shard) {
        super::weights(&shard)
    } else {
        Err(crate::registry::refusals::identify(&shard)
            .unwrap_or_else(|| ReadError::new("it is truncated, or holds no weights")))
    };
    weights.map_err(|error| format!("cannot be read: {error}"))
}

fn add_shard(whole: &mut Loaded, shard: Loaded, file: &str, names: &[&str]) {
    let mut absent: FxHashSet<_> = names.iter().copied().collect();
    for (id, value) in &shard.model.values {
        if let Some(tensor) = value.weight().filter(|_| absent.remove(value.name.as_str())) {
            let weight = whole.model.add_weight(GraphId::MAIN, &value.name, tensor.clone());
            whole.model.weight_roles[weight] = shard.model.weight_roles[id];
            shard.model.quantization(id).inspect(|&by| whole.model.set_quantization(weight, by.clone()));
        }
    }
    let lacking = names
        .iter()
        .find(|name| absent.contains(*name))
        .map(|first| format!("it lacks {} of the weights that the index gives it, such as '{first}'", absent.len()));
    for message in shard.diagnostics.into_iter().map(|fault| fault.message).chain(lacking) {
        whole.diagnostics.push(Diagnostic::error(Subject::Model, format!("in the shard '{file}', {message}")));
    }
}
