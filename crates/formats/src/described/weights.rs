//! Finding a description's weights among those of a file, and accounting for the rest.

use std::borrow::Cow;

use opscope_ir::{Model, ValueId, WeightRole};
use rustc_hash::FxHashMap;

/// What wrappers and task heads put before the names of the base model's weights.
const PREFIXES: &[&str] = &["_orig_mod.", "module.", "model.", "language_model.", "transformer.", "bert."];

/// The table of tokens, in each layout.
pub const TABLES: [&str; 3] = ["embed_tokens.weight", "wte.weight", "embeddings.word_embeddings.weight"];

/// The endings under which a parameter may be stored, each with its own.
const RENAMED: &[(&str, &str)] = &[
    (".qweight", ".weight"),
    (".weight_packed", ".weight"),
    ("_proj_blocks", "_proj"),
    (".gamma", ".weight"),
    (".beta", ".bias"),
];

/// The last names of tensors that belong to the quantization of their module's weight.
const COMPANIONS: &str = "qzeros scales g_idx SCB weight_format weight_scale weight_scale_2 weight_scale_inv \
    weight_shape weight_zero_point weight_g_idx weight_global_scale input_scale input_zero_point input_global_scale";

/// Masks, positions and frequencies that older libraries stored, and that are made anew on loading.
const BUFFERS: &[&str] =
    &[".attn.bias", ".attn.masked_bias", ".position_ids", "embeddings.token_type_ids", "rotary_emb.inv_freq"];

/// Factors of the rotary embedding's frequencies, which follow from its settings.
const GGUF_BUFFERS: &[&str] = &["rope_freqs.weight", "rope_factors_long.weight", "rope_factors_short.weight"];

/// The weights that no module has taken yet, by their paths from the base model.
pub struct Weights<'a> {
    /// `None` for a description without weights.
    stored: Option<&'a Model>,
    entries: FxHashMap<Cow<'a, str>, Entry>,
    /// Those whose path another has already.
    doubles: Vec<ValueId>,
    pub buffers: Vec<ValueId>,
    /// GGUF has each weight as it is applied: matrices are outputs × inputs, and a bias counts if it is there.
    pub are_gguf: bool,
}

#[derive(Default)]
pub struct Entry {
    pub weight: Option<ValueId>,
    /// Its scales, zero points and the like.
    pub companions: Vec<ValueId>,
}

impl<'a> Weights<'a> {
    pub fn absent() -> Self {
        Self { stored: None, entries: FxHashMap::default(), doubles: Vec::new(), buffers: Vec::new(), are_gguf: false }
    }

    pub fn of(model: &'a Model) -> Self {
        let mut weights = Self { stored: Some(model), ..Self::absent() };
        weights.entries.reserve(model.main().weights.len());
        for &weight in &model.main().weights {
            let path = without_prefixes(&model[weight].name);
            if BUFFERS.iter().any(|ending| path.ends_with(ending)) {
                weights.buffers.push(weight);
            } else if let Some(owner) = owner(path, model.weight_roles[weight] == Some(WeightRole::Quantization)) {
                weights.entries.entry(owner).or_default().companions.push(weight);
            } else {
                let renamed = RENAMED.iter().find_map(|(stored, own)| Some([path.strip_suffix(stored)?, own].concat()));
                let entry = weights.entries.entry(renamed.map_or(path.into(), Cow::Owned)).or_default();
                weights.doubles.extend(entry.weight.replace(weight));
            }
        }
        weights
    }

    pub fn of_gguf(model: &'a Model, path: impl Fn(&str) -> Option<String>) -> Self {
        let mut weights = Self { stored: Some(model), are_gguf: true, ..Self::absent() };
        for &weight in &model.main().weights {
            let name = model[weight].name.as_str();
            if GGUF_BUFFERS.iter().any(|ending| name.ends_with(ending)) {
                weights.buffers.push(weight);
            } else if model.weight_roles[weight] == Some(WeightRole::Quantization)
                && let Some(owner) = name.rsplit_once('.').and_then(|(module, _)| path(&format!("{module}.weight")))
            {
                weights.entries.entry(owner.into()).or_default().companions.push(weight);
            } else {
                let entry = weights.entries.entry(path(name).map_or(name.into(), Cow::Owned)).or_default();
                weights.doubles.extend(entry.weight.replace(weight));
            }
        }
        weights
    }

    pub fn are_stored(&self) -> bool {
        self.stored.is_some()
    }

    pub fn peek(&self, path: &str) -> Option<ValueId> {
        self.entries.get(without_prefixes(path))?.weight
    }

    pub fn take(&mut self, path: &str) -> Option<(ValueId, Vec<ValueId>)> {
        let entry = self.entries.get_mut(without_prefixes(path))?;
        Some((entry.weight.take()?, std::mem::take(&mut entry.companions)))
    }

    /// Those that nothing took, in the file's order, each with its path.
    pub fn left(&self) -> Vec<(ValueId, &str)> {
        let entries = self.entries.iter().flat_map(|(path, entry)| {
            entry.weight.iter().chain(&entry.companions).map(move |&weight| (weight, &**path))
        });
        let doubles = self.doubles.iter().filter_map(|&it| Some((it, without_prefixes(&self.stored?[it].name))));
        let mut left: Vec<_> = entries.chain(doubles).collect();
        left.sort_unstable();
        left
    }
}

pub fn without_prefixes(mut name: &str) -> &str {
    while let Some(rest) = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) {
        name = rest;
    }
    name
}

/// The path of the weight whose quantization a tensor is part of.
fn owner(path: &str, is_companion: bool) -> Option<Cow<'_, str>> {
    let (module, last) = path.rsplit_once('.')?;
    if last == "weight" || last == "bias" {
        return None;
    }
    if let Some(start) = path.rfind(".weight.").or(path.rfind(".weight_scale_inv")).filter(|_| is_companion) {
        return Some(path[..start + ".weight".len()].into());
    }
    if COMPANIONS.split(' ').any(|companion| companion == last) {
        return Some(format!("{module}.weight").into());
    }
    let stack = ["_scales", "_scale_inv"].iter().find_map(|ending| path.strip_suffix(ending));
    stack.filter(|_| is_companion).map(Cow::Borrowed)
}
