//! Hugging Face's `config.json`, by itself or beside weights.

use opscope_ir::{Diagnostic, Model, Subject, limits};
use serde_json::{Map, Value};

use super::{
    Doubt, Known, architecture::Architecture, families::Family, settings::Settings, unwired, weights::Weights, wire,
};
use crate::{Input, Loaded, ReadError, ReadOptions, checkpoint, json_keys::has_preamble, json_text::quote_non_finite};

pub const FILE: &str = "config.json";
const FAMILY_KEY: &str = "model_type";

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
    let architecture = architecture(&config).map_err(refusal)?;
    let mut loaded = wire(&empty, &architecture, Weights::absent()).map_err(refusal)?;
    if config.get("quantization_config").is_some_and(Value::is_object) {
        let message = format!(
            "'quantization_config' is not applied without the weights, so their sizes are those of {}",
            architecture.dtype.unwrap_or(opscope_ir::DType::Float32)
        );
        loaded.diagnostics.push(Diagnostic::warning(Subject::Model, message));
    }
    Ok(loaded)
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
    let name = config.get(FAMILY_KEY).and_then(Value::as_str).unwrap_or_default();
    let family = Family::named(name)
        .ok_or_else(|| Doubt(format!("{FILE} names the family '{name}', of which opscope has no description")))?;
    Architecture::new(&Settings::new(family, FILE, config))
}

fn add_properties(model: &mut Model, config: &Config) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let set = config.iter().filter(|(_, value)| !value.is_null());
    model.metadata.properties.extend(set.map(|(key, value)| (key.clone(), text(value))));
}
