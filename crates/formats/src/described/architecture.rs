//! The sizes and choices of one model, worked out from its settings.

use opscope_ir::{Attribute, AttributeValue, DType, limits};
use serde_json::{Map, Value};

use super::{
    Doubt, Known,
    families::{Family, Layout, Routing, Windows},
    quantizer::Quantizer,
    quoted,
    settings::Settings,
};

const ROPE_SCALINGS: &[&str] = &["default", "dynamic", "linear", "llama3", "longrope", "su", "yarn"];
const ATTENTION_SETTINGS: &[&str] =
    &["query_pre_attn_scalar", "attn_logit_softcapping", "scale_attn_weights", "scale_attn_by_inverse_layer_idx"];
const EXPERT_SETTINGS: &[&str] = &["hidden_act", "swiglu_alpha", "swiglu_limit"];
const SETTINGS_NAMED: usize = 20;
/// What `transformers` assumes.
const LABELS: i64 = 2;

pub struct Architecture {
    pub family: &'static Family,
    pub source: &'static str,
    /// With the end of its class's name; `None` if no class is named.
    pub head: Option<(&'static str, Head)>,
    pub dtype: Option<DType>,
    /// Only where there are no weights, which would tell better.
    pub quantizer: Option<Quantizer>,
    pub vocabulary: i64,
    pub width: i64,
    pub hidden: i64,
    /// The lengths of the tables of positions and of token types, where there are any.
    pub positions: Option<i64>,
    pub token_types: Option<i64>,
    pub labels: i64,
    pub activation: Activation,
    pub epsilon: f64,
    pub has_mlp_bias: bool,
    pub is_tied: bool,
    pub logit_cap: Option<f64>,
    pub attention: Attention,
    pub experts: Option<Experts>,
    pub layers: Vec<Layer>,
    /// How many further layers may be stored, which only draft later tokens.
    pub draft_layers: usize,
    /// Warnings.
    pub remarks: Vec<String>,
}

pub struct Attention {
    pub heads: i64,
    pub kv_heads: i64,
    pub head_size: i64,
    pub has_qkv_bias: bool,
    pub has_output_bias: bool,
    pub is_causal: bool,
    pub latent: Option<Latent>,
    /// Settings that change no shape.
    pub attributes: Vec<Attribute>,
}

/// Keys and values are made from one narrow vector for each token.
pub struct Latent {
    pub query_rank: Option<i64>,
    pub rank: i64,
    /// How much of a head is rotated, and how much is not.
    pub rotated: i64,
    pub plain: i64,
    pub value_size: i64,
}

pub struct Experts {
    pub count: i64,
    pub chosen: i64,
    pub hidden: i64,
    pub normalizes_shares: bool,
    pub share_factor: Option<f64>,
    /// How many groups there are, and how many of them are chosen.
    pub groups: Option<(i64, i64)>,
    /// The width of an expert that every token passes, and whether a gate weighs its result.
    pub shared: Option<(i64, bool)>,
    pub attributes: Vec<Attribute>,
}

pub struct Layer {
    pub window: Option<i64>,
    pub is_sparse: bool,
    /// The attributes of its rotary embedding, if it has one.
    pub rotation: Option<Vec<Attribute>>,
}

#[derive(Clone, Copy)]
pub struct Activation {
    pub operator: &'static str,
    pub class: &'static str,
    pub is_approximate: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Head {
    None,
    Language,
    Masked,
    NextSentence,
    PreTraining,
    Sequence,
    Token,
    Answer,
}

impl Head {
    /// Each with the end of its class's name. Of several names for one, the first is the usual one.
    pub fn all(layout: Layout) -> impl Iterator<Item = (&'static str, Self)> {
        let own: &[_] = match layout {
            Layout::Llama => &[
                ("ForCausalLM", Self::Language),
                ("ForConditionalGeneration", Self::Language),
                ("Model", Self::None),
                ("TextModel", Self::None),
                ("TextForSequenceClassification", Self::Sequence),
            ],
            Layout::Gpt2 => &[("LMHeadModel", Self::Language), ("Model", Self::None)],
            Layout::Bert => &[
                ("Model", Self::None),
                ("ForMaskedLM", Self::Masked),
                ("LMHeadModel", Self::Language),
                ("ForNextSentencePrediction", Self::NextSentence),
                ("ForPreTraining", Self::PreTraining),
            ],
        };
        let common = [
            ("ForSequenceClassification", Self::Sequence),
            ("ForTokenClassification", Self::Token),
            ("ForQuestionAnswering", Self::Answer),
        ];
        common.into_iter().chain(own.iter().copied())
    }
}

impl Architecture {
    pub fn new(settings: &Settings) -> Known<Self> {
        let (family, source, width) = (settings.family, settings.source, settings.size("hidden_size")?);
        let remarks = match &settings.unmodelled()?[..] {
            [] => Vec::new(),
            names => vec![format!(
                "{source} sets {}, which opscope does not model for {}; the graph and its costs leave that out",
                quoted(names, SETTINGS_NAMED),
                family.stem
            )],
        };
        let hidden = match family.layout {
            Layout::Gpt2 => settings.optional_size("intermediate_size")?.unwrap_or(4 * width),
            _ => settings.size("intermediate_size")?,
        };
        let (attention, experts) = (Attention::new(settings, width)?, Experts::new(settings, hidden)?);
        let has_positions = family.layout != Layout::Llama;
        let named_labels = settings.get("id2label").and_then(Value::as_object).map(|labels| labels.len() as i64);
        Ok(Self {
            family,
            source,
            head: head(settings)?,
            dtype: settings.get("dtype").and_then(Value::as_str).and_then(DType::from_spelling).filter(computes_in),
            quantizer: None,
            vocabulary: settings.size("vocab_size")?,
            width,
            hidden,
            positions: has_positions.then(|| settings.size("max_position_embeddings")).transpose()?,
            token_types: settings.optional_size("type_vocab_size")?,
            labels: named_labels.or(settings.count("num_labels")?).unwrap_or(LABELS),
            activation: activation(settings)?,
            epsilon: settings.number("rms_norm_eps")?.unwrap_or_default(),
            has_mlp_bias: settings.flag("mlp_bias")?,
            is_tied: settings.flag("tie_word_embeddings")?,
            logit_cap: settings.number("final_logit_softcapping")?,
            layers: layers(settings, &attention, experts.is_some())?,
            draft_layers: settings.count("num_nextn_predict_layers")?.unwrap_or(0) as usize,
            attention,
            experts,
            remarks,
        })
    }
}

pub fn computes_in(dtype: &DType) -> bool {
    dtype.is_float() && dtype.bits() >= 16
}

fn head(settings: &Settings) -> Known<Option<(&'static str, Head)>> {
    let family = settings.family;
    let Some(class) = settings.get("architectures").and_then(|classes| classes.get(0)?.as_str()) else {
        return Ok(None);
    };
    let named = |(ending, _): &(&str, Head)| class.eq_ignore_ascii_case(&format!("{}{ending}", family.stem));
    let unknown =
        || Doubt(format!("{} names the class '{class}', of which opscope has no description", settings.source));
    Head::all(family.layout).find(named).map(Some).ok_or_else(unknown)
}

fn activation(settings: &Settings) -> Known<Activation> {
    let known = |value: &Value| {
        let (operator, class, is_approximate) = match value.as_str()? {
            "silu" | "swish" => ("silu", "SiLUActivation", false),
            // Gemma's first releases say so, and mean the approximation.
            "gelu" if settings.family.scales_like_gemma => ("gelu", "GELUTanh", true),
            "gelu" | "gelu_python" => ("gelu", "GELUActivation", false),
            "gelu_pytorch_tanh" | "gelu_python_tanh" => ("gelu", "GELUTanh", true),
            "gelu_new" | "gelu_fast" | "gelu_accurate" => ("gelu", "NewGELUActivation", true),
            "relu" => ("relu", "ReLU", false),
            "mish" => ("mish", "MishActivation", false),
            "tanh" => ("tanh", "Tanh", false),
            _ => return None,
        };
        Some(Activation { operator, class, is_approximate })
    };
    let activation = settings.read("hidden_act", "an activation that opscope models", known)?;
    activation.ok_or_else(|| Doubt(format!("{} gives no 'hidden_act'", settings.source)))
}

impl Attention {
    fn new(settings: &Settings, width: i64) -> Known<Self> {
        let heads = settings.size("num_attention_heads")?;
        let kv_heads = settings.optional_size("num_key_value_heads")?.unwrap_or(heads);
        let (stated_size, latent) = (settings.optional_size("head_dim")?, Latent::new(settings)?);
        let misfit = |what: String| Err(Doubt(format!("{} gives {heads} heads, which {what}", settings.source)));
        if latent.is_none() && heads % kv_heads != 0 {
            return misfit(format!("cannot share {kv_heads} 'num_key_value_heads' evenly"));
        }
        if latent.is_none() && stated_size.is_none() && width % heads != 0 {
            return misfit(format!("do not divide the 'hidden_size' of {width}"));
        }
        let is_decoder = !settings.has("is_decoder") || settings.flag("is_decoder")?;
        Ok(Self {
            heads,
            kv_heads,
            head_size: stated_size.unwrap_or(width / heads),
            has_qkv_bias: settings.flag("attention_bias")? || settings.flag("qkv_bias")?,
            has_output_bias: settings.flag("attention_bias")?,
            is_causal: is_decoder && !settings.flag("use_bidirectional_attention")?,
            latent,
            attributes: attributes(settings, ATTENTION_SETTINGS),
        })
    }
}

impl Latent {
    fn new(settings: &Settings) -> Known<Option<Self>> {
        if !settings.has("kv_lora_rank") {
            return Ok(None);
        }
        Ok(Some(Self {
            query_rank: settings.optional_size("q_lora_rank")?,
            rank: settings.size("kv_lora_rank")?,
            rotated: settings.size("qk_rope_head_dim")?,
            plain: settings.size("qk_nope_head_dim")?,
            value_size: settings.size("v_head_dim")?,
        }))
    }
}

impl Experts {
    fn new(settings: &Settings, dense_hidden: i64) -> Known<Option<Self>> {
        let (Some(mixture), Some(count @ 1..)) = (&settings.family.mixture, settings.count("num_experts")?) else {
            return Ok(None);
        };
        let chosen = settings.size("num_experts_per_tok")?;
        let hidden = settings.optional_size("moe_intermediate_size")?.unwrap_or(dense_hidden);
        let groups = settings.optional_size("n_group")?.zip(settings.optional_size("topk_group")?);
        let groups = groups.filter(|&(groups, _)| groups > 1 && mixture.routing == Routing::Grouped);
        let misfit = |what: String| Err(Doubt(format!("{} gives {count} experts, {what}", settings.source)));
        if chosen > count {
            return misfit(format!("which are fewer than the {chosen} 'num_experts_per_tok'"));
        }
        if groups.is_some_and(|(groups, chosen)| count % groups != 0 || count < 2 * groups || chosen > groups) {
            return misfit("which do not fit its 'n_group' and 'topk_group'".to_owned());
        }
        let gated = settings.count("shared_expert_intermediate_size")?.map(|hidden| (hidden, true));
        let plain = settings.count("n_shared_experts")?.map(|shared| (shared * hidden, false));
        Ok(Some(Self {
            count,
            chosen,
            hidden,
            normalizes_shares: settings.flag("norm_topk_prob")?,
            share_factor: settings.number("routed_scaling_factor")?,
            groups,
            shared: gated.or(plain).filter(|&(hidden, _)| hidden > 0),
            attributes: attributes(settings, EXPERT_SETTINGS),
        }))
    }
}

fn layers(settings: &Settings, attention: &Attention, has_experts: bool) -> Known<Vec<Layer>> {
    let count = settings.size_up_to("num_hidden_layers", limits::DESCRIBED_LAYERS)?;
    let is_windowed = !settings.has("use_sliding_window") || settings.flag("use_sliding_window")?;
    let window = settings.count("sliding_window")?.filter(|&window| is_windowed && window > 0);
    let wanted = "one for each layer of \"full_attention\" or, with a 'sliding_window', \"sliding_attention\"";
    let stated = settings.read("layer_types", wanted, |types| {
        let slides = |kind: &Value| match kind.as_str()? {
            "full_attention" => Some(false),
            "sliding_attention" => window.map(|_| true),
            _ => None,
        };
        types.as_array().filter(|types| types.len() as i64 == count)?.iter().map(slides).collect::<Option<Vec<_>>>()
    })?;
    let period = settings.optional_size("sliding_window_pattern")?.unwrap_or(1);
    let border = settings.count("max_window_layers")?.unwrap_or(0);
    let slides = |index: i64| match (&stated, settings.family.windows) {
        (Some(stated), _) => stated[index as usize],
        (None, Windows::All) => true,
        (None, Windows::Pattern) => (index + 1) % period != 0,
        (None, Windows::Late) => index >= border,
        (None, Windows::EarlyAlternating) => index < border && index % 2 == 0,
    };
    let first_sparse = settings.count("first_k_dense_replace")?.unwrap_or(0);
    let step = settings.optional_size("decoder_sparse_step")?.unwrap_or(1);
    let indices =
        |list: &Value| list.as_array()?.iter().map(Value::as_i64).collect::<Option<rustc_hash::FxHashSet<_>>>();
    let dense = settings.read("mlp_only_layers", "a list of layers", indices)?.unwrap_or_default();
    let rotations = [rotation(settings, attention, false)?, rotation(settings, attention, true)?];
    let layer = |index| Layer {
        window: window.filter(|_| slides(index)),
        is_sparse: has_experts && index >= first_sparse && (index + 1) % step == 0 && !dense.contains(&index),
        rotation: rotations[usize::from(window.is_some() && slides(index))].clone(),
    };
    Ok((0..count).map(layer).collect())
}

/// Newer files keep all that concerns it in `rope_parameters`, perhaps once for each type of layer.
fn rotation(settings: &Settings, attention: &Attention, is_local: bool) -> Known<Option<Vec<Attribute>>> {
    if !settings.has("rope_theta") {
        return Ok(None);
    }
    let (none, local_theta) = (Map::new(), settings.number("rope_local_base_freq")?.filter(|_| is_local));
    let all = settings.read("rope_parameters", "an object", Value::as_object)?.unwrap_or(&none);
    let own = match all.get(if is_local { "sliding_attention" } else { "full_attention" }) {
        Some(own) => own.as_object().unwrap_or(&none),
        None if local_theta.is_some() => &none,
        None => all,
    };
    let number = |key| own.get(key).and_then(Value::as_f64);
    let theta = number("rope_theta").or(local_theta).or(settings.number("rope_theta")?);
    let mut found = Vec::from_iter(theta.map(|theta| Attribute::new("theta", AttributeValue::Float(theta))));
    match own.get("rope_type").or(own.get("type")).and_then(Value::as_str) {
        None | Some("default") => {}
        Some(scaling) if ROPE_SCALINGS.contains(&scaling) => {
            found.push(Attribute::new("scaling", AttributeValue::Symbol(scaling.to_owned())));
            found.extend(number("factor").map(|factor| Attribute::new("factor", AttributeValue::Float(factor))));
        }
        Some(scaling) => {
            let source = settings.source;
            return Err(Doubt(format!("{source} sets 'rope_type' to \"{scaling}\", which opscope does not model")));
        }
    }
    let share =
        settings.number("partial_rotary_factor")?.map(|stated| number("partial_rotary_factor").unwrap_or(stated));
    let rotated = share.filter(|&share| share < 1.0).map(|share| (attention.head_size as f64 * share) as i64);
    found.extend(rotated.map(|rotated| Attribute::new("rotated", AttributeValue::Int(rotated))));
    found.extend(attributes(settings, &["rope_interleave"]));
    Ok(Some(found))
}

fn attributes(settings: &Settings, keys: &[&'static str]) -> Vec<Attribute> {
    let attribute = |&key: &&'static str| {
        let value = match settings.get(key)? {
            Value::Bool(flag) => AttributeValue::Bool(*flag),
            Value::String(word) => AttributeValue::Symbol(word.clone()),
            number => AttributeValue::Float(number.as_f64()?),
        };
        Some(Attribute::new(key, value))
    };
    keys.iter().filter_map(attribute).collect()
}
