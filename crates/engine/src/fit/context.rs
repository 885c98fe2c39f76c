//! The longest sequence that a model's makers state.

use opscope_ir::Metadata;
use serde_json::Value;

/// YaRN stretches the length that a model was trained on, and those who turn it on often leave the stated one as it is.
pub fn context_length(metadata: &Metadata) -> Option<u64> {
    let properties = || metadata.properties.iter();
    let own = |name: &str| serde_json::from_str::<Value>(&properties().find(|(key, _)| key == name)?.1).ok();
    let text = own("text_config").unwrap_or_default();
    let setting = |name: &&str| text.get(name).filter(|it| !it.is_null()).cloned().or_else(|| own(name));
    let in_gguf = |ending: &str| properties().find(|(key, _)| key.ends_with(ending)).map(|(_, value)| value.as_str());
    let number_in_gguf = |ending| in_gguf(ending)?.parse::<f64>().ok();
    let stated = ["max_position_embeddings", "n_positions"].iter().find_map(setting).and_then(|it| it.as_f64());
    let stated = stated.or_else(|| number_in_gguf(".context_length"))?;
    let rope = ["rope_scaling", "rope_parameters"].iter().find_map(setting).unwrap_or_default();
    let stretched = if rope["rope_type"] == "yarn" || rope["type"] == "yarn" {
        rope["factor"].as_f64().zip(rope["original_max_position_embeddings"].as_f64().or(Some(stated)))
    } else if in_gguf(".rope.scaling.type") == Some("yarn") {
        number_in_gguf(".rope.scaling.factor").zip(number_in_gguf(".rope.scaling.original_context_length"))
    } else {
        None
    };
    let length = stretched.map_or(stated, |(factor, original)| stated.max(factor * original));
    (length >= 1.0).then_some(length as u64)
}
