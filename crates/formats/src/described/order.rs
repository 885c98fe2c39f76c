//! A natural order for weights that a file sorts by name: that in which models usually apply them.

use indexmap::IndexSet;
use opscope_ir::{GraphId, Model};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// What modules are usually called, from a model's start to its end. `*` stands for all other names.
const PLACES: &[&str] = &[
    "vision_tower vision_model visual",
    "multi_modal_projector",
    "shared embed embeddings embed_in embed_tokens wte word_embeddings tok_embeddings token_embedding patch_embed \
     patch_embeddings cls_token stem conv_in",
    "wpe position_embeddings position_embedding embed_positions pos_embed",
    "token_type_embeddings",
    "layernorm_embedding",
    "model transformer bert roberta distilbert language_model text_model backbone",
    "input_layernorm ln_1 norm1 attn_norm attention_norm layernorm_before layer_norm1",
    "self_attn self_attention attn attention self SelfAttention",
    "self_attn_layer_norm sa_layer_norm",
    "q q_proj q_lin query wq qkv qkv_proj query_key_value c_attn q_a_proj",
    "k k_proj k_lin key wk",
    "v v_proj v_lin value wv",
    "q_norm",
    "k_norm",
    "o o_proj out_proj out_lin wo",
    "encoder_attn cross_attn crossattention",
    "encoder_attn_layer_norm",
    "post_attention_layernorm ln_2 norm2 ffn_norm layernorm_after layer_norm2",
    "pre_feedforward_layernorm",
    "encoder features down_blocks",
    "mid_block",
    "decoder up_blocks",
    "gate router gate_proj gate_up_proj c_fc fc1 dense_h_to_4h intermediate",
    "up_proj",
    "*",
    "down_proj c_proj fc2 dense_4h_to_h output",
    "post_feedforward_layernorm norm ln_f norm_f LayerNorm layernorm layer_norm final_layer_norm final_layernorm \
     output_layer_norm conv_norm_out",
    "pooler pre_classifier",
    "lm_head embed_out head cls classifier score fc qa_outputs proj_out conv_out",
    "weight",
    "bias",
];

pub fn sort(model: &mut Model) {
    // A hundred thousand names are made of a few hundred steps, so each of those is ranked once.
    let (mut steps, mut paths, mut weights) = (IndexSet::with_hasher(FxBuildHasher), Vec::new(), Vec::new());
    for &weight in &model.main().weights {
        let start = paths.len();
        paths.extend(model[weight].name.split('.').map(|step| steps.insert_full(step).0));
        weights.push((start..paths.len(), weight));
    }
    let ranks = ranks(&steps);
    paths.iter_mut().for_each(|step| *step = ranks[*step]);
    weights.sort_by_key(|(path, _)| &paths[path.clone()]);
    model[GraphId::MAIN].weights = weights.into_iter().map(|(_, weight)| weight).collect();
}

/// Steps sort by their place, then by their letters, then by the number that they end in.
fn ranks(steps: &IndexSet<&str, FxBuildHasher>) -> Vec<usize> {
    let places: FxHashMap<_, _> =
        PLACES.iter().enumerate().flat_map(|(place, names)| names.split(' ').map(move |name| (name, place))).collect();
    let keys: Vec<_> = (steps.iter())
        .map(|&step| {
            let letters = step.trim_end_matches(|c: char| c.is_ascii_digit());
            (places.get(step).unwrap_or(&places["*"]), letters, step[letters.len()..].parse().unwrap_or(0u64))
        })
        .collect();
    let mut sorted = keys.clone();
    sorted.sort_unstable();
    keys.iter().map(|key| sorted.partition_point(|other| other < key)).collect()
}
