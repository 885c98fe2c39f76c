//! A model's settings, in any of their spellings and with their family's defaults.

use opscope_ir::limits;
use serde_json::{Map, Value};

use super::{Doubt, Known, families::Family};

/// The names of one setting. The first is used here; where several are set, the last counts.
const SPELLINGS: &[&[&str]] = &[
    &["hidden_size", "n_embd"],
    &["intermediate_size", "n_inner"],
    &["num_hidden_layers", "n_layer"],
    &["num_attention_heads", "n_head"],
    &["max_position_embeddings", "n_positions"],
    &["hidden_act", "activation_function", "hidden_activation"],
    &["rms_norm_eps", "layer_norm_eps", "layer_norm_epsilon"],
    &["num_experts", "num_local_experts", "n_routed_experts"],
    &["num_experts_per_tok", "experts_per_token"],
    &["num_nextn_predict_layers", "num_mtp_layers"],
    &["sliding_window_pattern", "_sliding_window_pattern"],
    &["sliding_window", "sliding_window_size"],
    &["rope_parameters", "rope_scaling"],
    &["dtype", "torch_dtype"],
];

/// The settings that every family has.
const COMMON: &str = "architectures model_type dtype tie_word_embeddings layer_types rope_parameters id2label \
    num_labels max_position_embeddings quantization_config text_config";

/// Settings for training, generating text or bookkeeping, which do not bear on the graph.
const IDLE: &str = "output_attentions output_hidden_states output_past output_scores output_router_logits \
    use_cache cache_implementation label2id problem_type finetuning_task prefix \
    task_specific_params initializer_range initializer_factor gradient_checkpointing pretraining_tp ep_size seq_aux \
    router_jitter_noise aux_loss_alpha n_ctx n_special predict_special_tokens reorder_and_upcast_attn return_dict \
    torchscript use_bfloat16 tf_legacy_loss chunk_size_feed_forward tokenizer_class is_llama_config directionality \
    original_max_position_embeddings initial_context_length max_sequence_length mm_tokens_per_image name_or_path \
    attn_implementation max_length min_length do_sample early_stopping num_beams num_beam_groups temperature top_k \
    top_p typical_p no_repeat_ngram_size encoder_no_repeat_ngram_size num_return_sequences";
const IDLE_STARTS: &[&str] = &["_", "summary_", "pooler_", "unsloth_", "transformers", "sbert_", "sentence_"];
const IDLE_PARTS: &[&str] = &["dropout", "pdrop", "_token_i", "_tokens", "_penalty", "_loss_coef", "words_ids"];

/// Settings that change the wiring in a way which no weight need show.
const DECISIVE: &[&str] = &[
    "add_cross_attention",
    "position_embedding_type",
    "pruned_heads",
    "scoring_func",
    "topk_method",
    "moe_layer_freq",
];

/// Those that decide the size of a weight, of the cache or of the work for a token.
const SIZES: &str = "vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads \
    num_key_value_heads head_dim max_position_embeddings type_vocab_size num_experts num_experts_per_tok \
    moe_intermediate_size shared_expert_intermediate_size n_shared_experts first_k_dense_replace q_lora_rank \
    kv_lora_rank qk_rope_head_dim qk_nope_head_dim v_head_dim";

pub struct Settings {
    pub family: &'static Family,
    /// Where they are from, as messages say it.
    pub source: &'static str,
    given: Map<String, Value>,
    defaults: Value,
    fixed: Value,
    /// Pairs of what the source calls a setting, and its name here.
    called: &'static [(&'static str, &'static str)],
}

impl Settings {
    /// A model that also sees or hears has its language model's settings in a part of their own.
    pub fn new(family: &'static Family, source: &'static str, config: &Map<String, Value>) -> Self {
        let text = config.get("text_config").and_then(Value::as_object).into_iter().flatten();
        let text =
            text.filter(|(key, value)| *key != "architectures" && !(value.is_null() && config.contains_key(*key)));
        let given = config.iter().chain(text).map(|(key, value)| (key.clone(), value.clone())).collect();
        Self { family, source, given, defaults: (family.defaults)(), fixed: (family.fixed)(), called: &[] }
    }

    pub fn called(self, called: &'static [(&'static str, &'static str)]) -> Self {
        Self { called, ..self }
    }

    fn in_source<'a>(&self, name: &'a str) -> &'a str {
        self.called.iter().find(|(_, own)| *own == name).map_or(name, |(called, _)| called)
    }

    pub fn has(&self, key: &str) -> bool {
        self.defaults.get(key).is_some() || lists(COMMON, key)
    }

    /// The name under which a setting is given, and its value. `null` overrides a default.
    fn entry<'a>(&'a self, key: &'a str) -> Option<(&'a str, &'a Value)> {
        let own = [key];
        let names = spellings(key).unwrap_or(&own).iter().filter(|_| self.has(key));
        let given = names.filter_map(|&name| self.given.get_key_value(name));
        match given.max_by_key(|(_, value)| !value.is_null()) {
            Some((name, value)) => Some((name.as_str(), value)),
            None => Some((key, self.defaults.get(key).or(self.fixed.get(key))?)),
        }
        .filter(|(_, value)| !value.is_null())
    }

    pub fn get<'a>(&'a self, key: &'a str) -> Option<&'a Value> {
        self.entry(key).map(|(_, value)| value)
    }

    /// `wanted` says what the value should be, for the message if `convert` refuses it.
    pub fn read<'a, T>(
        &'a self,
        key: &'a str,
        wanted: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Known<Option<T>> {
        let Some((name, value)) = self.entry(key) else { return Ok(None) };
        let name = self.in_source(name);
        let refusal = || Doubt(format!("{} sets '{name}' to {}, which is not {wanted}", self.source, brief(value)));
        convert(value).map(Some).ok_or_else(refusal)
    }

    pub fn flag(&self, key: &str) -> Known<bool> {
        let convert = |value: &Value| value.as_bool().or(value.as_u64().map(|number| number != 0));
        Ok(self.read(key, "true or false", convert)?.unwrap_or(false))
    }

    pub fn number(&self, key: &str) -> Known<Option<f64>> {
        self.read(key, "a number", Value::as_f64)
    }

    /// A whole number, which may be 0.
    pub fn count(&self, key: &str) -> Known<Option<i64>> {
        self.whole(key, 0, limits::DESCRIBED_SIZE)
    }

    pub fn optional_size(&self, key: &str) -> Known<Option<i64>> {
        self.whole(key, 1, limits::DESCRIBED_SIZE)
    }

    pub fn size(&self, key: &str) -> Known<i64> {
        self.size_up_to(key, limits::DESCRIBED_SIZE)
    }

    pub fn size_up_to(&self, key: &str, most: i64) -> Known<i64> {
        self.whole(key, 1, most)?.ok_or_else(|| Doubt(format!("{} gives no '{}'", self.source, self.in_source(key))))
    }

    fn whole(&self, key: &str, least: i64, most: i64) -> Known<Option<i64>> {
        let is_fit = |number: &f64| number.fract() == 0.0 && (least as f64..=most as f64).contains(number);
        let wanted = format!("a whole number from {least} to opscope's limit of {most}");
        self.read(key, &wanted, |value| value.as_f64().filter(is_fit).map(|number| number as i64))
    }

    /// The sizes that are left out, each with the default that takes its place.
    pub fn defaulted_sizes(&self, has_windows: bool) -> impl Iterator<Item = (&'static str, &Value)> {
        let is_given = |key: &&str| spellings(key).unwrap_or(&[key]).iter().any(|&name| self.given.contains_key(name));
        let left_out =
            SIZES.split(' ').chain(has_windows.then_some("sliding_window")).filter(move |key| !is_given(key));
        left_out.filter_map(|key| Some((key, self.defaults.get(key).filter(|value| !value.is_null())?)))
    }

    /// The settings that are given and have no effect here, though they may have one in the model's own code.
    pub fn unmodelled(&self) -> Known<Vec<&str>> {
        let is_unmodelled = |(name, value): &(&String, &Value)| {
            let key = spellings(name).map_or(name.as_str(), |spellings| spellings[0]);
            let is_as_built = self.fixed.get(key).map_or_else(|| is_off(value), |fixed| fixed == *value);
            !(self.has(key) || is_idle(key) || is_as_built || value.is_null())
        };
        let unmodelled: Vec<_> = self.given.iter().filter(is_unmodelled).collect();
        match unmodelled.iter().find(|(name, _)| DECISIVE.contains(&name.as_str())) {
            Some((name, value)) => {
                Err(Doubt(format!("{} sets '{name}' to {}, which opscope does not model", self.source, brief(value))))
            }
            None => Ok(unmodelled.into_iter().map(|(name, _)| name.as_str()).collect()),
        }
    }
}

fn spellings(key: &str) -> Option<&'static [&'static str]> {
    SPELLINGS.iter().copied().find(|spellings| spellings.contains(&key))
}

fn lists(words: &str, key: &str) -> bool {
    words.split(' ').any(|word| word == key)
}

fn is_idle(key: &str) -> bool {
    lists(IDLE, key)
        || IDLE_STARTS.iter().any(|start| key.starts_with(start))
        || IDLE_PARTS.iter().any(|part| key.contains(part))
}

fn is_off(value: &Value) -> bool {
    *value == false || value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

fn brief(value: &Value) -> String {
    const CHARACTERS: usize = 60;
    let text = value.to_string();
    text.char_indices().nth(CHARACTERS).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}
