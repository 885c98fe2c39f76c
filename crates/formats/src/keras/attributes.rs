//! A layer's configuration as attributes.

use opscope_ir::{Attribute, AttributeValue, Attributes};
use serde_json::Value as Json;

use super::config::{Layer, list};
use crate::{attribute_list, json_text::attribute_from_json};

/// What a recurrent layer or a wrapper holds. Its settings count as the outer layer's.
const INNER_LAYERS: [&str; 2] = ["layer", "cell"];

const NO_SETTINGS: [&str; 7] =
    ["name", "trainable", "batch_input_shape", "backward_layer", "constants", "quantization_config", "module"];

pub fn of_layer(layer: Layer) -> Attributes {
    let mut attributes = Attributes::new();
    let inner = |layer: &Layer<'_>| INNER_LAYERS.iter().find(|&&key| layer.config[key]["class_name"].is_string());
    for layer in std::iter::successors(Some(layer), |layer| Some(Layer::new(&layer.config[*inner(layer)?]))) {
        for (key, value) in layer.config.as_object().into_iter().flatten() {
            match key.as_str() {
                key if NO_SETTINGS.contains(&key) => {}
                "dtype" => add(&mut attributes, key, &computed_type(value).into()),
                // A lambda is stored as Python's bytecode.
                "function" | "output_shape" if is_bytecode(layer.config, key) => {}
                "node_def" => add(&mut attributes, "function", &value["op"]),
                _ => add(&mut attributes, key, value),
            }
        }
    }
    attributes
}

fn is_bytecode(config: &Json, key: &str) -> bool {
    config[key]["class_name"] == "__lambda__" || config[format!("{key}_type")] == "lambda"
}

/// The first of a name counts, and `None` is as good as left out.
pub fn add(attributes: &mut Attributes, name: &str, value: &Json) {
    let is_empty = value.is_null() || value.as_object().is_some_and(|members| members.is_empty());
    if !is_empty && !attributes.iter().any(|attribute| &*attribute.name == name) {
        attributes.push(Attribute::new(name, attribute(value)));
    }
}

/// An object such as an initializer is given by its class, and a function by its name.
fn attribute(value: &Json) -> AttributeValue {
    match (list(value), value["class_name"].as_str()) {
        (Some(items), _) => attribute_list(items.iter().map(attribute).collect()),
        (_, Some("__tensor__" | "__numpy__")) => attribute(&value["config"]["value"]),
        (_, Some(class)) => AttributeValue::text(value["config"].as_str().unwrap_or(class)),
        _ => attribute_from_json(value),
    }
}

/// The name of a layer's policy: `float32`, `mixed_float16`, `int8_from_float32`.
pub fn policy(dtype: &Json) -> Option<String> {
    let config = &dtype["config"];
    let named = dtype.as_str().or(config["name"].as_str()).map(str::to_owned);
    named.or_else(|| Some(format!("{}_from_{}", config["mode"].as_str()?, config["source_name"].as_str()?)))
}

fn computed_type(dtype: &Json) -> Option<String> {
    Some(policy(dtype)?.rsplit('_').next()?.to_owned())
}

/// An index as Python writes it, with `?` for what is computed.
pub fn index_text(key: &Json) -> String {
    let number = |json: &Json| match json {
        Json::Null => String::new(),
        _ => json.as_i64().map_or("?".to_owned(), |number| number.to_string()),
    };
    let entry = |entry: &Json| {
        let slice = if entry["class_name"] == "__slice__" { &entry["config"] } else { entry };
        match entry {
            Json::Null => "None".to_owned(),
            _ if entry["class_name"] == "__ellipsis__" => "...".to_owned(),
            _ if slice.get("stop").is_none() => number(entry),
            _ if slice["step"].is_null() => format!("{}:{}", number(&slice["start"]), number(&slice["stop"])),
            _ => ["start", "stop", "step"].map(|part| number(&slice[part])).join(":"),
        }
    };
    list(key).unwrap_or(std::slice::from_ref(key)).iter().map(entry).collect::<Vec<_>>().join(", ")
}
