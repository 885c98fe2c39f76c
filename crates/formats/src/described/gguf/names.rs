//! GGUF's names of tensors.

use crate::described::families::{Family, Layout};

/// Pairs of a name in GGUF and in `transformers`.
type Names = &'static [(&'static str, &'static str)];

const LLAMA: Names = &[("token_embd", "embed_tokens"), ("output_norm", "norm"), ("output", "lm_head")];

const LLAMA_LAYER: Names = &[
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_qkv", "self_attn.qkv_proj"),
    ("attn_q_norm", "self_attn.q_norm"),
    ("attn_k_norm", "self_attn.k_norm"),
    ("attn_q_a", "self_attn.q_a_proj"),
    ("attn_q_a_norm", "self_attn.q_a_layernorm"),
    ("attn_q_b", "self_attn.q_b_proj"),
    ("attn_kv_a_mqa", "self_attn.kv_a_proj_with_mqa"),
    ("attn_kv_a_norm", "self_attn.kv_a_layernorm"),
    ("attn_kv_b", "self_attn.kv_b_proj"),
    ("attn_output", "self_attn.o_proj"),
    ("post_attention_norm", "post_attention_layernorm"),
    ("ffn_norm", "post_attention_layernorm"),
    ("post_ffw_norm", "post_feedforward_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
    ("ffn_gate_inp_shexp", "mlp.shared_expert_gate"),
];

/// Parameters that are not a module's `weight` or `bias`.
const WHOLE_NAMES: Names = &[
    ("attn_sinks.weight", "self_attn.sinks"),
    ("attn_k_b.weight", "self_attn.kv_b_proj.keys"),
    ("attn_v_b.weight", "self_attn.kv_b_proj.values"),
    ("exp_probs_b.bias", "mlp.gate.e_score_correction_bias"),
];

const GPT2: Names = &[("token_embd", "wte"), ("position_embd", "wpe"), ("output_norm", "ln_f"), ("output", "lm_head")];

const GPT2_LAYER: Names = &[
    ("attn_norm", "ln_1"),
    ("attn_qkv", "attn.c_attn"),
    ("attn_output", "attn.c_proj"),
    ("ffn_norm", "ln_2"),
    ("ffn_up", "mlp.c_fc"),
    ("ffn_down", "mlp.c_proj"),
];

const BERT: Names = &[
    ("token_embd", "embeddings.word_embeddings"),
    ("token_types", "embeddings.token_type_embeddings"),
    ("position_embd", "embeddings.position_embeddings"),
    ("token_embd_norm", "embeddings.LayerNorm"),
    ("cls", "pooler.dense"),
    ("cls.output", "classifier"),
];

const BERT_LAYER: Names = &[
    ("attn_q", "attention.self.query"),
    ("attn_k", "attention.self.key"),
    ("attn_v", "attention.self.value"),
    ("attn_output", "attention.output.dense"),
    ("attn_output_norm", "attention.output.LayerNorm"),
    ("ffn_up", "intermediate.dense"),
    ("ffn_down", "output.dense"),
    ("layer_output_norm", "output.LayerNorm"),
];

/// A tensor's path from the base model. One of a layer always gets a path in that layer.
pub fn path(family: &Family, name: &str) -> Option<String> {
    let (top, layers, within) = match family.layout {
        Layout::Llama => (LLAMA, "layers", LLAMA_LAYER),
        Layout::Gpt2 => (GPT2, "h", GPT2_LAYER),
        Layout::Bert => (BERT, "encoder.layer", BERT_LAYER),
    };
    let Some((index, name)) = name.strip_prefix("blk.").and_then(|rest| rest.split_once('.')) else {
        let (module, parameter) = name.rsplit_once('.')?;
        return Some(format!("{}.{parameter}", find(top, module)?));
    };
    Some(format!("{layers}.{index}.{}", in_layer(family, within, name).as_deref().unwrap_or(name)))
}

fn in_layer(family: &Family, names: Names, name: &str) -> Option<String> {
    if let Some(path) = find(WHOLE_NAMES, name) {
        return Some(path.to_owned());
    }
    let (module, parameter) = name.rsplit_once('.')?;
    let projection = |ending| module.strip_prefix("ffn_")?.strip_suffix(ending);
    let module = match module {
        "ffn_norm" if family.normalizes_results => "pre_feedforward_layernorm".to_owned(),
        "ffn_up" if family.fuses_projections && family.layout == Layout::Llama => "mlp.gate_up_proj".to_owned(),
        "ffn_gate_inp" => format!("mlp.{}", family.mixture.as_ref()?.router),
        _ if let Some(path) = find(names, module) => path.to_owned(),
        _ if let Some(projection) = projection("_exps") => {
            let ending = if parameter == "weight" { String::new() } else { format!("_{parameter}") };
            return Some(format!("mlp.experts.{projection}_proj{ending}"));
        }
        _ if let Some(projection) = projection("_shexp") => {
            format!("mlp.{}.{projection}_proj", family.mixture.as_ref()?.shared)
        }
        // The first files of Mixtral have each expert apart.
        _ => {
            let (projection, expert) = projection("")?.split_once('.')?;
            format!("mlp.experts.{expert}.{projection}_proj")
        }
    };
    Some(format!("{module}.{parameter}"))
}

fn find(names: Names, name: &str) -> Option<&'static str> {
    names.iter().find(|(own, _)| *own == name).map(|&(_, path)| path)
}
