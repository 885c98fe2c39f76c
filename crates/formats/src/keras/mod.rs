//! Keras: `.keras` archives, the `.h5` files of Keras 2 and 3, and a configuration or weights by themselves.

mod attributes;
mod binding;
mod calls;
mod config;
mod graph;
mod legacy;
mod missing;
mod quantization;
mod store;
mod tree;

use opscope_ir::{Diagnostic, Model, Subject, limits};
use serde_json::Value as Json;

use crate::{
    Claim, Input, Loaded, ReadError, ReadOptions,
    hdf5::{self, Hdf5},
    json_text::tag_non_finite,
};
use config::Layer;
use store::Store;

const CONFIG: &str = "config.json";
const METADATA: &str = "metadata.json";
const WEIGHTS: &str = "model.weights.h5";
const SHARD_INDEX: &str = "model.weights.json";

pub fn recognises(input: &Input) -> bool {
    let holds_model = |names: Vec<String>| claims(&names).is_some();
    input.head().starts_with(hdf5::MAGIC)
        || input.archive().is_some_and(|archive| holds_model(archive.names().map(str::to_owned).collect()))
}

/// An unzipped archive, as Keras saves for the Hugging Face hub.
pub fn claims(members: &[String]) -> Option<Claim> {
    let has = |name: &str| members.iter().any(|member| member == name);
    let lacks_weights = members.len() == 2 && has(METADATA);
    (has(CONFIG) && (has(WEIGHTS) || has(SHARD_INDEX) || lacks_weights)).then_some(Claim::Folder)
}

/// What `model.to_json()` gives, the `model.json` of TensorFlow.js, or the `config.json` of an archive.
pub fn recognises_config(input: &Input) -> bool {
    let is_config = |text: &str| text.contains("\"class_name\"") && text.contains("\"config\"");
    input.head_text().is_some_and(|text| text.trim_start().starts_with('{') && is_config(&text))
}

pub fn read(input: &Input, options: &ReadOptions) -> Result<Loaded, ReadError> {
    if let Some(archive) = input.archive() {
        check_length(archive.stated_size(CONFIG).unwrap_or(0))?;
        return read_config(&archive.member(CONFIG)?, options);
    }
    let (file, mut loaded) = (Hdf5::read(input)?, empty());
    let version = file.text("", "keras_version").or_else(|| file.text("model_weights", "keras_version"));
    loaded.model.metadata.producer = version.map_or_else(String::new, |version| format!("Keras {version}"));
    let config = file.text("", "model_config").map(parse).transpose()?;
    let training = file.text("", "training_config").and_then(|text| parse(text).ok());
    describe_training(&mut loaded.model, training.as_ref().map_or(&Json::Null, |(json, _)| json));
    build(loaded, config.as_ref(), Some(Store::new(file)))
}

pub fn read_config(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let (config, mut loaded) = (parse(&input.text().unwrap_or_default())?, empty());
    let beside = |name| input.open_companion(name).ok().and_then(|file| serde_json::from_str(&file.text()?).ok());
    let is_archived = input.name().rsplit('/').next() == Some(CONFIG);
    let metadata: Json = beside(METADATA).filter(|_| is_archived).unwrap_or_default();
    if let Some(version) = metadata["keras_version"].as_str().or(config.0["keras_version"].as_str()) {
        loaded.model.metadata.producer = format!("Keras {version}");
    }
    loaded.model.metadata.properties.extend(metadata["date_saved"].as_str().map(|it| ("saved".into(), it.into())));
    describe_training(&mut loaded.model, &config.0["compile_config"]);
    let names = beside(SHARD_INDEX).map_or_else(|| vec![WEIGHTS.to_owned()], |index| shards(&index));
    let mut weights: Option<Hdf5> = None;
    for name in names.iter().filter(|_| is_archived) {
        match input.open_companion(name) {
            Ok(file) => {
                let (all, shard) = (weights.get_or_insert_default(), Hdf5::read(&file)?);
                all.groups.extend(shard.groups);
                all.arrays.extend(shard.arrays);
            }
            Err(reason) => warn(&mut loaded, format!("the weight file '{name}' {reason}")),
        }
    }
    build(loaded, Some(&config), weights.map(Store::new))
}

fn empty() -> Loaded {
    Loaded { model: Model::new("keras"), diagnostics: Vec::new() }
}

fn warn(loaded: &mut Loaded, message: String) {
    loaded.diagnostics.push(Diagnostic::warning(Subject::Model, message));
}

fn check_length(bytes: u64) -> Result<(), ReadError> {
    if bytes > limits::KERAS_CONFIG_BYTES {
        let most = limits::KERAS_CONFIG_BYTES >> 20;
        return Err(ReadError::new(format!(
            "the Keras configuration has more than {most} MiB, which is opscope's limit"
        )));
    }
    Ok(())
}

/// With its length.
fn parse(text: &str) -> Result<(Json, usize), ReadError> {
    check_length(text.len() as u64)?;
    let mut json: Json = serde_json::from_str(&tag_non_finite(text)).map_err(|error| {
        ReadError::new(format!("the Keras configuration cannot be read as JSON: {error}"))
            .with_hint("save the model again")
    })?;
    // TensorFlow.js puts the configuration beside a list of the weights.
    for wrapper in ["modelTopology", "model_config"] {
        if let Some(inner) = json.get_mut(wrapper) {
            json = inner.take();
        }
    }
    legacy::modernize(&mut json);
    Ok((json, text.len()))
}

fn shards(index: &Json) -> Vec<String> {
    let places = index["weight_map"].as_object().into_iter().flat_map(|map| map.values());
    let names = places.flat_map(|place| place.as_array().map_or(std::slice::from_ref(place), Vec::as_slice));
    let names: indexmap::IndexSet<_> = names.filter_map(Json::as_str).collect();
    names.into_iter().map(str::to_owned).collect()
}

fn describe_training(model: &mut Model, settings: &Json) {
    let named = |json: &Json| json.as_str().or(json["class_name"].as_str()).map(str::to_owned);
    let optimizer = named(&settings["optimizer"]).or_else(|| named(&settings["optimizer_config"]));
    let found = [("optimizer", optimizer), ("loss", named(&settings["loss"]))];
    model.metadata.properties.extend(found.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
}

fn build(mut loaded: Loaded, config: Option<&(Json, usize)>, store: Option<Store>) -> Result<Loaded, ReadError> {
    loaded.model.metadata.properties.extend(store.as_ref().and_then(Store::describe_optimizer));
    let top = config.map(|(json, size)| (Layer::new(json), *size));
    match (top, store) {
        (Some((top, size)), store) if top.is_model() => {
            loaded.model.metadata.class = top.class.to_owned();
            let has_weights = store.is_some();
            graph::build(&mut loaded, top, store, limits::unfolding_steps(size))?;
            missing::add_variables(&mut loaded);
            if !has_weights {
                missing::note_custom_layers(&mut loaded);
            }
        }
        (top, Some(store)) if !store.is_empty() => {
            tree::add_weights(&mut loaded.model, &store);
            let class = top.map(|(top, _)| top.class);
            loaded.model.metadata.class = class.unwrap_or_default().to_owned();
            let cause = class.map_or("this file holds weights and no graph".to_owned(), |class| {
                format!("the graph of {class} is in its Python code, so only its weights are shown")
            });
            let remedy = if class.is_some() { "model.export(\"folder\")" } else { "model.save(\"model.keras\")" };
            warn(&mut loaded, format!("{cause}; to see the layers, open what {remedy} writes"));
        }
        (Some((top, _)), _) => {
            let message =
                format!("this configures {}, whose graph is in its Python code, and has no weights", top.class);
            return Err(ReadError::new(message).with_hint("call the model once, then open what model.export() writes"));
        }
        (None, _) => return Err(ReadError::new("this HDF5 file holds no Keras model and no arrays of numbers")),
    }
    Ok(loaded)
}
