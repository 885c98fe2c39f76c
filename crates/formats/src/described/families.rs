//! What tells one family of models from another.

use serde_json::{Value, json};

pub struct Family {
    /// `model_type` in `config.json`.
    pub name: &'static str,
    /// What the names of its classes start with.
    pub stem: &'static str,
    /// The end of the name of the class without a head.
    pub base: &'static str,
    pub layout: Layout,
    /// The settings that it has, with the values that `transformers` gives those which are left out.
    /// `auto_map`, which names a model's own code, is among them if the family was first published that way.
    pub defaults: fn() -> Value,
    /// Settings that its code does not read, and behaves as if they had these values.
    pub fixed: fn() -> Value,
    pub windows: Windows,
    pub mixture: Option<Mixture>,
    /// Whether each head's queries and keys are normalized.
    pub normalizes_heads: bool,
    /// Whether the results of attention and of the perceptron are normalized too.
    pub normalizes_results: bool,
    /// Whether a normalization's weight is stored less one, and embeddings are scaled by the root of their width.
    pub scales_like_gemma: bool,
    /// Whether one projection makes queries, keys and values, and one both halves of the perceptron.
    pub fuses_projections: bool,
    /// Whether each head has a learned score that takes part in the softmax.
    pub has_sinks: bool,
}

/// The order of a block's steps, and the names of its modules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Llama,
    Gpt2,
    Bert,
}

/// Which layers have the sliding window, unless `layer_types` says.
#[derive(Clone, Copy)]
pub enum Windows {
    All,
    /// All but the last of each `sliding_window_pattern`.
    Pattern,
    /// Those from `max_window_layers` on.
    Late,
    /// Every other one before `max_window_layers`.
    EarlyAlternating,
}

pub struct Mixture {
    /// The classes of the whole block and of its router, after the stem.
    pub classes: [&'static str; 2],
    pub router: &'static str,
    /// The name of the expert that every token passes.
    pub shared: &'static str,
    pub routing: Routing,
    /// Whether experts have biases, clamp their activations, and store their matrices as inputs × outputs.
    pub is_clamped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Routing {
    SoftmaxThenChoice,
    ChoiceThenSoftmax,
    /// Sigmoid scores. With a bias added, they choose groups of experts and then experts within those.
    Grouped,
}

impl Family {
    pub fn named(name: &str) -> Option<&'static Self> {
        let name = name.strip_suffix("_text").unwrap_or(name);
        FAMILIES.iter().find(|family| family.name.eq_ignore_ascii_case(name))
    }
}

const SPARSE: Mixture = Mixture {
    classes: ["SparseMoeBlock", "TopKRouter"],
    router: "gate",
    shared: "shared_expert",
    routing: Routing::SoftmaxThenChoice,
    is_clamped: false,
};

const LLAMA: Family = Family {
    name: "llama",
    stem: "Llama",
    base: "Model",
    layout: Layout::Llama,
    defaults: || {
        json!({
            "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
            "num_attention_heads": 32, "num_key_value_heads": null, "head_dim": null, "hidden_act": "silu",
            "rms_norm_eps": 1e-6, "rope_theta": 1e4, "attention_bias": false, "mlp_bias": false,
        })
    },
    fixed: || json!({}),
    windows: Windows::All,
    mixture: None,
    normalizes_heads: false,
    normalizes_results: false,
    scales_like_gemma: false,
    fuses_projections: false,
    has_sinks: false,
};

const FAMILIES: &[Family] = &[
    LLAMA,
    Family {
        name: "mistral",
        stem: "Mistral",
        defaults: || {
            json!({
                "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
                "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": null, "hidden_act": "silu",
                "rms_norm_eps": 1e-6, "rope_theta": 1e4, "sliding_window": 4096,
            })
        },
        ..LLAMA
    },
    Family {
        name: "mixtral",
        stem: "Mixtral",
        defaults: || {
            json!({
                "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
                "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": null, "hidden_act": "silu",
                "rms_norm_eps": 1e-5, "rope_theta": 1e6, "sliding_window": null,
                "num_experts": 8, "num_experts_per_tok": 2,
            })
        },
        fixed: || json!({"norm_topk_prob": true}),
        mixture: Some(SPARSE),
        ..LLAMA
    },
    Family {
        name: "qwen2",
        stem: "Qwen2",
        defaults: || {
            json!({
                "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
                "num_attention_heads": 32, "num_key_value_heads": 32, "head_dim": null, "hidden_act": "silu",
                "rms_norm_eps": 1e-6, "rope_theta": 1e4,
                "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28,
            })
        },
        fixed: || json!({"qkv_bias": true}),
        windows: Windows::Late,
        ..LLAMA
    },
    Family {
        name: "qwen2_moe",
        stem: "Qwen2Moe",
        defaults: || {
            json!({
                "vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 24,
                "num_attention_heads": 16, "num_key_value_heads": 16, "head_dim": null, "hidden_act": "silu",
                "rms_norm_eps": 1e-6, "rope_theta": 1e4, "qkv_bias": true,
                "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28,
                "num_experts": 60, "num_experts_per_tok": 4, "moe_intermediate_size": 1408, "norm_topk_prob": false,
                "shared_expert_intermediate_size": 5632, "decoder_sparse_step": 1, "mlp_only_layers": null,
            })
        },
        windows: Windows::EarlyAlternating,
        mixture: Some(SPARSE),
        ..LLAMA
    },
    Family {
        name: "qwen3",
        stem: "Qwen3",
        defaults: || {
            json!({
                "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
                "num_attention_heads": 32, "num_key_value_heads": 32, "head_dim": 128, "hidden_act": "silu",
                "rms_norm_eps": 1e-6, "rope_theta": 1e4, "attention_bias": false,
                "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28,
            })
        },
        windows: Windows::Late,
        normalizes_heads: true,
        ..LLAMA
    },
    Family {
        name: "qwen3_moe",
        stem: "Qwen3Moe",
        defaults: || {
            json!({
                "vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 24,
                "num_attention_heads": 32, "num_key_value_heads": 4, "head_dim": null, "hidden_act": "silu",
                "rms_norm_eps": 1e-6, "rope_theta": 1e4, "attention_bias": false,
                "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": null,
                "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768, "norm_topk_prob": false,
                "decoder_sparse_step": 1, "mlp_only_layers": null,
            })
        },
        mixture: Some(SPARSE),
        normalizes_heads: true,
        ..LLAMA
    },
    Family {
        name: "gemma",
        stem: "Gemma",
        defaults: || {
            json!({
                "vocab_size": 256000, "hidden_size": 3072, "intermediate_size": 24576, "num_hidden_layers": 28,
                "num_attention_heads": 16, "num_key_value_heads": 16, "head_dim": 256,
                "hidden_act": "gelu_pytorch_tanh", "rms_norm_eps": 1e-6, "rope_theta": 1e4, "attention_bias": false,
                "tie_word_embeddings": true, "use_bidirectional_attention": false,
            })
        },
        scales_like_gemma: true,
        ..LLAMA
    },
    Family {
        name: "gemma2",
        stem: "Gemma2",
        defaults: || {
            json!({
                "vocab_size": 256000, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
                "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
                "hidden_act": "gelu_pytorch_tanh", "rms_norm_eps": 1e-6, "rope_theta": 1e4, "attention_bias": false,
                "tie_word_embeddings": true, "use_bidirectional_attention": false, "query_pre_attn_scalar": 256,
                "sliding_window": 4096, "final_logit_softcapping": 30.0, "attn_logit_softcapping": 50.0,
            })
        },
        fixed: || json!({"sliding_window_pattern": 2}),
        windows: Windows::Pattern,
        normalizes_results: true,
        scales_like_gemma: true,
        ..LLAMA
    },
    Family {
        name: "gemma3",
        stem: "Gemma3",
        base: "TextModel",
        defaults: || {
            json!({
                "vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
                "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
                "hidden_act": "gelu_pytorch_tanh", "rms_norm_eps": 1e-6, "rope_theta": 1e6, "attention_bias": false,
                "tie_word_embeddings": true, "use_bidirectional_attention": false, "query_pre_attn_scalar": 256,
                "sliding_window": 4096, "sliding_window_pattern": 6, "rope_local_base_freq": 1e4,
                "final_logit_softcapping": null,
            })
        },
        windows: Windows::Pattern,
        normalizes_heads: true,
        normalizes_results: true,
        scales_like_gemma: true,
        ..LLAMA
    },
    Family {
        name: "phi3",
        stem: "Phi3",
        defaults: || {
            json!({
                "vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192, "num_hidden_layers": 32,
                "num_attention_heads": 32, "num_key_value_heads": null, "head_dim": null, "hidden_act": "silu",
                "rms_norm_eps": 1e-5, "rope_theta": 1e4, "partial_rotary_factor": 1.0, "sliding_window": null,
                "auto_map": null,
            })
        },
        fuses_projections: true,
        ..LLAMA
    },
    Family {
        name: "deepseek_v3",
        stem: "DeepseekV3",
        defaults: || {
            json!({
                "vocab_size": 129280, "hidden_size": 7168, "intermediate_size": 18432, "num_hidden_layers": 61,
                "num_attention_heads": 128, "num_key_value_heads": null, "head_dim": null, "hidden_act": "silu",
                "rms_norm_eps": 1e-6, "rope_theta": 1e4, "rope_interleave": true, "attention_bias": false,
                "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_rope_head_dim": 64, "qk_nope_head_dim": 128,
                "v_head_dim": 128, "qk_head_dim": null, "num_nextn_predict_layers": null,
                "num_experts": 256, "num_experts_per_tok": 8, "moe_intermediate_size": 2048, "norm_topk_prob": true,
                "n_shared_experts": 1, "first_k_dense_replace": 3, "n_group": 8, "topk_group": 4,
                "routed_scaling_factor": 2.5, "auto_map": null,
            })
        },
        fixed: || json!({"moe_layer_freq": 1, "scoring_func": "sigmoid", "topk_method": "noaux_tc"}),
        mixture: Some(Mixture {
            classes: ["MoE", "TopkRouter"],
            shared: "shared_experts",
            routing: Routing::Grouped,
            ..SPARSE
        }),
        ..LLAMA
    },
    Family {
        name: "gpt_oss",
        stem: "GptOss",
        defaults: || {
            json!({
                "vocab_size": 201088, "hidden_size": 2880, "intermediate_size": 2880, "num_hidden_layers": 36,
                "num_attention_heads": 64, "num_key_value_heads": 8, "head_dim": 64, "hidden_act": "silu",
                "rms_norm_eps": 1e-5, "rope_theta": 1.5e5, "attention_bias": true, "sliding_window": 128,
                "num_experts": 128, "num_experts_per_tok": 4, "swiglu_alpha": 1.702, "swiglu_limit": 7.0,
            })
        },
        fixed: || json!({"sliding_window_pattern": 2}),
        windows: Windows::Pattern,
        mixture: Some(Mixture {
            classes: ["MLP", "TopKRouter"],
            router: "router",
            routing: Routing::ChoiceThenSoftmax,
            is_clamped: true,
            ..SPARSE
        }),
        has_sinks: true,
        ..LLAMA
    },
    Family {
        name: "gpt2",
        stem: "GPT2",
        layout: Layout::Gpt2,
        defaults: || {
            json!({
                "vocab_size": 50257, "hidden_size": 768, "intermediate_size": null, "num_hidden_layers": 12,
                "num_attention_heads": 12, "max_position_embeddings": 1024, "hidden_act": "gelu_new",
                "rms_norm_eps": 1e-5, "tie_word_embeddings": true,
                "scale_attn_weights": true, "scale_attn_by_inverse_layer_idx": false,
            })
        },
        fixed: || json!({"attention_bias": true, "mlp_bias": true}),
        fuses_projections: true,
        ..LLAMA
    },
    Family {
        name: "bert",
        stem: "Bert",
        layout: Layout::Bert,
        defaults: || {
            json!({
                "vocab_size": 30522, "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12,
                "num_attention_heads": 12, "max_position_embeddings": 512, "type_vocab_size": 2, "hidden_act": "gelu",
                "rms_norm_eps": 1e-12, "tie_word_embeddings": true, "is_decoder": false,
            })
        },
        fixed: || json!({"attention_bias": true, "mlp_bias": true, "position_embedding_type": "absolute"}),
        ..LLAMA
    },
];
