//! GGUF's metadata as the settings of a family.

use serde_json::{Map, Value as Json, json};

use crate::{
    described::{
        Doubt, Known,
        families::{Family, Layout},
        settings::Settings,
    },
    gguf::{Header, Value},
};

const SOURCE: &str = "the metadata";

/// Each architecture, and its family.
const ARCHITECTURES: &[(&str, &str)] = &[
    ("llama", "llama"),
    ("qwen2", "qwen2"),
    ("qwen2moe", "qwen2_moe"),
    ("qwen3", "qwen3"),
    ("qwen3moe", "qwen3_moe"),
    ("gemma", "gemma"),
    ("gemma2", "gemma2"),
    ("gemma3", "gemma3"),
    ("phi3", "phi3"),
    ("deepseek2", "deepseek_v3"),
    ("gpt-oss", "gpt_oss"),
    ("gpt2", "gpt2"),
    ("bert", "bert"),
];

/// Each key after the architecture's name, and its setting.
const KEYS: &[(&str, &str)] = &[
    ("block_count", "num_hidden_layers"),
    ("context_length", "max_position_embeddings"),
    ("embedding_length", "hidden_size"),
    ("feed_forward_length", "intermediate_size"),
    ("attention.head_count", "num_attention_heads"),
    ("attention.head_count_kv", "num_key_value_heads"),
    ("attention.key_length", "head_dim"),
    ("attention.layer_norm_rms_epsilon", "rms_norm_eps"),
    ("attention.layer_norm_epsilon", "rms_norm_eps"),
    ("attention.sliding_window", "sliding_window"),
    ("attention.sliding_window_pattern", "sliding_window_pattern"),
    ("attention.q_lora_rank", "q_lora_rank"),
    ("attention.kv_lora_rank", "kv_lora_rank"),
    ("attention.causal", "is_decoder"),
    ("attn_logit_softcapping", "attn_logit_softcapping"),
    ("final_logit_softcapping", "final_logit_softcapping"),
    ("rope.freq_base", "rope_theta"),
    ("rope.freq_base_swa", "rope_local_base_freq"),
    ("expert_count", "num_experts"),
    ("expert_used_count", "num_experts_per_tok"),
    ("expert_feed_forward_length", "moe_intermediate_size"),
    ("expert_shared_feed_forward_length", "shared_expert_intermediate_size"),
    ("expert_shared_count", "n_shared_experts"),
    ("expert_group_count", "n_group"),
    ("expert_group_used_count", "topk_group"),
    ("expert_weights_scale", "routed_scaling_factor"),
    ("expert_weights_norm", "norm_topk_prob"),
    ("leading_dense_block_count", "first_k_dense_replace"),
    ("nextn_predict_layers", "num_nextn_predict_layers"),
];

/// The settings for which a family's default holds here too. Any other is unset if the file leaves it out.
const DEFAULTED: &[&str] = &[
    "hidden_act",
    "rms_norm_eps",
    "rope_local_base_freq",
    "sliding_window_pattern",
    "partial_rotary_factor",
    "rope_interleave",
    "scale_attn_weights",
    "swiglu_alpha",
    "swiglu_limit",
];

/// Sizes that the tensors prove, each with the tensor and its axis.
const SIZES: &[(&str, &str, usize)] = &[
    ("vocab_size", "token_embd.weight", 0),
    ("max_position_embeddings", "position_embd.weight", 0),
    ("type_vocab_size", "token_types.weight", 0),
    ("num_labels", "cls.output.weight", 0),
    ("moe_intermediate_size", "ffn_down_exps.weight", 2),
    ("shared_expert_intermediate_size", "ffn_down_shexp.weight", 1),
];

/// Keys that the shapes of the tensors repeat.
const REDUNDANT: &[&str] = &[
    "vocab_size",
    "attention.head_count_kv",
    "attention.key_length",
    "attention.value_length",
    "expert_feed_forward_length",
    "classifier.output_labels",
];

const SIGMOID_GATING: u64 = 2;
/// llama.cpp's value for a file that states none.
const ROPE_THETA: f64 = 1e4;

pub fn family(architecture: &str, has_experts: bool) -> Option<&'static Family> {
    let &(_, family) = ARCHITECTURES.iter().find(|(own, _)| *own == architecture)?;
    Family::named(if family == "llama" && has_experts { "mixtral" } else { family })
}

pub fn settings(header: &Header) -> Known<Settings> {
    let name = header.get("general.architecture").and_then(Value::as_str);
    let name = name.ok_or_else(|| Doubt(format!("{SOURCE} names no architecture")))?;
    let prefix = format!("{name}.");
    let own = header.metadata.iter().rev().filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?, value)));
    let mut keys: Map<_, _> = own.map(|(key, value)| (key.to_owned(), as_json(value))).collect();
    let has_experts = keys.get("expert_count").and_then(Json::as_u64).is_some_and(|count| count > 0);
    let family = family(name, has_experts).ok_or_else(|| {
        Doubt(format!("{SOURCE} names the architecture '{name}', of which opscope has no description"))
    })?;

    let mut config = translated(family, &mut keys);
    add_sizes(family, header, &mut config);
    add_rotation(&mut keys, &mut config);
    if family.name == "deepseek_v3" {
        add_latent(&mut keys, &mut config)?;
    }
    let has_tensor = |name: &str| header.tensors.iter().any(|(own, _)| own == name);
    // A model that pools its states gives embeddings, and no logits.
    let pools = keys.get("pooling_type").and_then(Json::as_u64).is_some_and(|pooling| pooling > 0);
    let ending = match family.layout {
        Layout::Bert if has_tensor("cls.output.weight") => Some("ForSequenceClassification"),
        _ => pools.then_some("Model"),
    };
    config.insert("architectures".into(), json!([ending.map(|ending| format!("{}{ending}", family.stem))]));
    config.insert("tie_word_embeddings".into(), (!has_tensor("output.weight")).into());
    if name == "qwen3moe" && config["norm_topk_prob"].is_null() {
        config["norm_topk_prob"] = true.into();
    }
    if name == "gemma2" && config["sliding_window"].is_null() {
        config.remove("sliding_window");
    }
    let is_unmodelled =
        |(key, value): &(String, Json)| !REDUNDANT.contains(&key.as_str()) && value.as_f64() != Some(0.0);
    config.extend(keys.into_iter().filter(is_unmodelled).map(|(key, value)| (format!("{prefix}{key}"), value)));
    Ok(Settings::new(family, SOURCE, &config).called(KEYS))
}

/// Takes the keys that the family has settings for.
fn translated(family: &'static Family, keys: &mut Map<String, Json>) -> Map<String, Json> {
    let (known, defaults) = (Settings::new(family, SOURCE, &Map::new()), (family.defaults)());
    let unset = defaults.as_object().into_iter().flat_map(Map::keys).filter(|key| !DEFAULTED.contains(&key.as_str()));
    let mut config: Map<_, _> = unset.map(|key| (key.clone(), Json::Null)).collect();
    // No key says which of Qwen's layers have the window.
    let is_modelled = |setting| known.has(setting) && !(setting == "sliding_window" && known.has("use_sliding_window"));
    for &(key, setting) in KEYS.iter().filter(|(_, setting)| is_modelled(setting)) {
        config.extend(keys.remove(key).map(|value| (setting.to_owned(), value)));
    }
    config.get_mut("rope_theta").filter(|theta| theta.is_null()).into_iter().for_each(|it| *it = ROPE_THETA.into());
    config
}

fn add_sizes(family: &Family, header: &Header, config: &mut Map<String, Json>) {
    let defaults = (family.defaults)();
    for &(setting, name, axis) in SIZES.iter().filter(|(it, ..)| *it == "num_labels" || defaults.get(it).is_some()) {
        let tensor = header.tensors.iter().find(|(own, _)| own.ends_with(name));
        config.extend(tensor.and_then(|(_, tensor)| Some((setting.to_owned(), (*tensor.dims.get(axis)?).into()))));
    }
}

fn add_rotation(keys: &mut Map<String, Json>, config: &mut Map<String, Json>) {
    let scaling = keys.remove("rope.scaling.type").filter(|scaling| scaling != "none");
    config.insert("rope_parameters".into(), json!({"rope_type": scaling, "factor": keys.get("rope.scaling.factor")}));
    keys.retain(|key, _| !key.starts_with("rope.scaling."));
    let size = |key| config.get(key).and_then(Json::as_f64);
    let head_size = size("head_dim").or(size("hidden_size").zip(size("num_attention_heads")).map(|(all, n)| all / n));
    let share = keys.get("rope.dimension_count").and_then(Json::as_f64).zip(head_size).map(|(part, all)| part / all);
    if let Some(share) = share.filter(|_| !config.contains_key("kv_lora_rank")) {
        keys.remove("rope.dimension_count");
        config.extend((share != 1.0).then(|| ("partial_rotary_factor".to_owned(), share.into())));
    }
}

/// Newer files give the sizes of the heads in keys of their own, and in the usual ones those of the cache.
fn add_latent(keys: &mut Map<String, Json>, config: &mut Map<String, Json>) -> Known<()> {
    let mut take = |key| keys.remove(key).as_ref().and_then(Json::as_u64);
    if take("expert_gating_func") != Some(SIGMOID_GATING) {
        return Err(Doubt(format!(
            "{SOURCE} has an 'expert_gating_func' other than sigmoid, which opscope does not model"
        )));
    }
    let stated = |key: &str| config.get(key).and_then(Json::as_u64);
    let (rotated, key_size) = (take("rope.dimension_count"), take("attention.key_length_mla").or(stated("head_dim")));
    let value_size = take("attention.value_length_mla").or(take("attention.value_length"));
    let plain = key_size.zip(rotated).and_then(|(all, rotated)| all.checked_sub(rotated));
    let drafts = stated("num_nextn_predict_layers").unwrap_or(0);
    let layers = stated("num_hidden_layers").and_then(|blocks| blocks.checked_sub(drafts));
    let sizes = [
        ("qk_rope_head_dim", rotated),
        ("qk_nope_head_dim", plain),
        ("v_head_dim", value_size),
        ("num_hidden_layers", layers),
    ];
    config.extend(sizes.map(|(setting, size)| (setting.to_owned(), size.into())));
    Ok(())
}

/// A list that has the same for each layer stands for that.
fn as_json(value: &Value) -> Json {
    match value {
        Value::Bool(truth) => (*truth).into(),
        Value::Integer(number) => i64::try_from(*number).map_or_else(|_| (*number as f64).into(), Json::from),
        Value::Float(number) => (*number).into(),
        Value::List(list) if let Some(members) = list.members() => {
            let members: Vec<_> = members.iter().map(as_json).collect();
            let common = members.first().filter(|&first| first.is_number() && members.iter().all(|it| it == first));
            common.cloned().unwrap_or_else(|| members.into())
        }
        Value::Text(_) | Value::List(_) => value.summary().into(),
    }
}
