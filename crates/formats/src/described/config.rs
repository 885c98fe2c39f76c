//! Hugging Face's `config.json`, by itself or beside weights.

use opscope_ir::{DType, Model, limits};
use opscope_ops::described::UNSIZED_QUANTIZATION;
use serde_json::{Map, Value};

use super::{
    Doubt, Known, architecture::Architecture, families::Family, quantizer::Quantizer, settings::Settings, unwired,
    weights::Weights, wire,
};
use crate::{Input, Loaded, ReadError, ReadOptions, checkpoint, json_keys::has_preamble, json_text::quote_non_finite};

pub const FILE: &str = "config.json";
const FAMILY_KEY: &str = "model_type";
/// The later ones are those of MLX and of older compressed-tensors.
const QUANTIZATION_KEYS: &[&str] = &["quantization_config", "quantization", "compression_config"];

type Config = Map<String, Value>;

/// Even if it is broken, since the error then says more.
pub fn recognises(input: &Input) -> bool {
    let is_object = input.head_text().is_some_and(|head| head.trim_start().starts_with('{') || has_preamble(&head));
    let names_family = |text: &str| text.contains(&format!("\"{FAMILY_KEY}\""));
    is_object
        && input.size() <= limits::CONFIG_BYTES
        && input.text().is_some_and(|text| names_family(&text))
        && parse(input).map_or(true, |config| config.contains_key(FAMILY_KEY))
}

/// The architecture alone.
pub fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let config = parse(input).map_err(|Doubt(reason)| ReadError::new(reason))?;
    let mut empty = Loaded { model: Model::new("config"), diagnostics: Vec::new() };
    add_properties(&mut empty.model, &config);
    let refusal = |Doubt(reason)| {
        ReadError::new(reason).with_hint(
            "open the folder with its weights to list the modules, or load it in Python with transformers installed",
        )
    };
    let settings = settings(&config).map_err(refusal)?;
    let mut architecture = Architecture::new(&settings).map_err(refusal)?;
    if let Some((key, stated)) = quantization(&config) {
        match Quantizer::new(stated, &architecture) {
            Ok(quantizer) => architecture.quantizer = Some(quantizer),
            Err(Doubt(reason)) => {
                architecture.remarks.push(format!("'{key}' is not applied without the weights, since {reason}"));
                empty.model.metadata.properties.push((UNSIZED_QUANTIZATION.to_owned(), reason));
            }
        }
    }
    name_guesses(&settings, &mut architecture);
    wire(&empty, &architecture, Weights::absent()).map_err(refusal)
}

fn quantization(config: &Config) -> Option<(&'static str, &Value)> {
    let parts = [Some(config), config.get("text_config").and_then(Value::as_object)];
    let stated = |key: &str| parts.iter().flatten().find_map(|part| part.get(key).filter(|it| it.is_object()));
    QUANTIZATION_KEYS.iter().find_map(|&key| Some((key, stated(key)?)))
}

/// No weight confirms them.
fn name_guesses(settings: &Settings, architecture: &mut Architecture) {
    let has_windows = architecture.layers.iter().any(|layer| layer.window.is_some());
    let sizes: Vec<_> = settings.defaulted_sizes(has_windows).map(|(key, value)| format!("{key} {value}")).collect();
    if !sizes.is_empty() {
        let (stem, sizes) = (architecture.family.stem, sizes.join(", "));
        architecture.remarks.push(format!("{FILE} leaves out sizes, so the defaults of {stem} are assumed: {sizes}"));
    }
    if architecture.dtype.is_none() {
        let dtype = architecture.quantizer.as_ref().map_or(DType::Float32, Quantizer::usual_dtype);
        architecture.dtype = Some(dtype);
        architecture.remarks.push(format!("{FILE} names no 'dtype' to compute in, so {dtype} is assumed"));
    }
}

/// Finishes a file of mere weights, with the graph that a `config.json` beside it describes.
pub fn beside(input: &Input, mut stored: Loaded) -> Loaded {
    let Ok(file) = input.open_companion(FILE) else { return checkpoint::without_graph(stored) };
    let config = parse(&file);
    if config.as_ref().is_ok_and(|config| !config.contains_key(FAMILY_KEY)) {
        return checkpoint::without_graph(stored);
    }
    checkpoint::quantized::annotate(&mut stored.model);
    let wired = config.and_then(|config| {
        add_properties(&mut stored.model, &config);
        wire(&stored, &architecture(&config)?, Weights::of(&stored.model))
    });
    wired.unwrap_or_else(|doubt| unwired(stored, doubt))
}

fn parse(input: &Input) -> Known<Config> {
    if input.size() > limits::CONFIG_BYTES {
        return Err(Doubt(format!(
            "{FILE} has more than {} MiB, which is opscope's limit",
            limits::CONFIG_BYTES >> 20
        )));
    }
    let text = input.text().unwrap_or_default();
    if has_preamble(&text) {
        return Err(Doubt(format!("{FILE} starts with a comment or code fence, which JSON does not allow")));
    }
    serde_json::from_str(&quote_non_finite(&text)).map_err(|error| Doubt(format!("{FILE} is not valid JSON: {error}")))
}

fn architecture(config: &Config) -> Known<Architecture> {
    Architecture::new(&settings(config)?)
}

fn settings(config: &Config) -> Known<Settings> {
    let name = config.get(FAMILY_KEY).and_then(Value::as_str).unwrap_or_default();
    let family = Family::named(name)
        .ok_or_else(|| Doubt(format!("{FILE} names the family '{name}', of which opscope has no description")))?;
    Ok(Settings::new(family, FILE, config))
}

fn add_properties(model: &mut Model, config: &Config) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let set = config.iter().filter(|(_, value)| !value.is_null());
    model.metadata.properties.extend(set.map(|(key, value)| (key.clone(), text(value))));
}
