//! The words for a part, which figures, tables and the viewer share. Widths always run from input to output.

use std::fmt;

use opscope_ir::Category;

use super::part::{Attention, Convolution, Part};

/// What something is, then its sizes and settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    pub title: String,
    pub details: Vec<String>,
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phrases = std::iter::once(&self.title).chain(&self.details).filter(|phrase| !phrase.is_empty());
        f.write_str(&phrases.map(String::as_str).collect::<Vec<_>>().join(" · "))
    }
}

/// `3×3`
pub(crate) fn lengths(lengths: &[i64]) -> String {
    lengths.iter().map(i64::to_string).collect::<Vec<_>>().join("×")
}

/// `stride 2` or `stride 2×1`, and nothing if all are 1.
fn setting(word: &str, values: &[i64]) -> Option<String> {
    let shown = if values.iter().all(|value| *value == values[0]) { values.get(..1)? } else { values };
    (shown != [1]).then(|| format!("{word} {}", lengths(shown)))
}

fn followed_by(first: &str, rest: [Option<&str>; 2]) -> String {
    rest.into_iter().flatten().fold(first.to_owned(), |all, next| format!("{all} + {next}"))
}

impl Part {
    /// The class of a module that is this part, where the file records none.
    pub fn class(&self) -> String {
        match self {
            Self::Attention(_) | Self::AttentionCore { .. } => "Attention".to_owned(),
            Self::Mlp(_) => "MLP".to_owned(),
            Self::Experts(_) => "MixtureOfExperts".to_owned(),
            Self::Convolution(it) => {
                followed_by(if it.transposed { "ConvTranspose" } else { "Conv" }, [it.normalization, it.activation])
            }
            Self::SqueezeExcitation { .. } => "SqueezeExcitation".to_owned(),
            Self::Embedding { .. } | Self::PositionEmbedding { added: false, .. } | Self::RelativePositions { .. } => {
                "Embedding".to_owned()
            }
            Self::PositionEmbedding { .. } => "PositionEmbedding".to_owned(),
            Self::LearnedTokens { .. } => "LearnedTokens".to_owned(),
            Self::RotaryEmbedding => "RoPE".to_owned(),
            Self::Token { .. } => "Token".to_owned(),
            Self::Shift => "Shift".to_owned(),
            Self::Windows { merges, .. } => if *merges { "WindowMerge" } else { "WindowPartition" }.to_owned(),
            Self::SelectiveScan { .. } => "SelectiveScan".to_owned(),
            Self::StateSpace { .. } => "StateSpaceMixer".to_owned(),
            Self::Queries { .. } => "Queries".to_owned(),
            Self::PatchMerging => "PatchMerging".to_owned(),
            Self::ChannelShuffle { .. } => "ChannelShuffle".to_owned(),
            Self::SinusoidalEmbedding => "SinusoidalEmbedding".to_owned(),
            Self::Modulation => "Modulation".to_owned(),
            Self::Pool(it) => {
                let (extent, method) = (if it.global { "Global" } else { "" }, it.method);
                format!("{extent}{}Pool", capitalized(method))
            }
            Self::Recurrent { cell, .. } => (*cell).to_owned(),
            Self::Linear(_)
            | Self::Normalization(_)
            | Self::Activation { .. }
            | Self::LayerScale { .. }
            | Self::Upsampling { .. } => self.describe().title,
        }
    }

    pub fn category(&self) -> Category {
        match self {
            Self::Attention(_) | Self::AttentionCore { .. } | Self::SelectiveScan { .. } | Self::StateSpace { .. } => {
                Category::Attention
            }
            Self::SqueezeExcitation { .. } | Self::Pool(_) => Category::Pool,
            Self::Upsampling { .. } => Category::Transform,
            Self::Normalization(_) => Category::Normalization,
            Self::Activation { .. } => Category::Activation,
            Self::RotaryEmbedding | Self::SinusoidalEmbedding | Self::Modulation | Self::LayerScale { .. } => {
                Category::Math
            }
            Self::Shift
            | Self::PatchMerging
            | Self::Windows { .. }
            | Self::Token { .. }
            | Self::ChannelShuffle { .. } => Category::Tensor,
            _ => Category::Layer,
        }
    }

    pub fn describe(&self) -> Description {
        let (title, details): (String, Vec<Option<String>>) = match self {
            Self::Attention(attention) => return attention.describe(),
            Self::Convolution(convolution) => return convolution.describe(),
            Self::Mlp(it) => {
                let hidden = format!(" → {}", it.hidden).repeat(it.layers as usize - 1);
                let widths = format!("{}{hidden} → {}", it.inputs, it.outputs);
                (
                    if it.gated { "Gated MLP" } else { "MLP" }.into(),
                    vec![it.across_tokens.then(|| "across tokens".into()), Some(widths), Some(it.activation.into())],
                )
            }
            Self::Experts(it) => {
                let chosen = it.chosen.map(|chosen| format!("top {chosen} of ")).unwrap_or_default();
                ("Mixture of experts".into(), vec![Some(format!("{chosen}{} experts", it.experts))])
            }
            Self::Linear(it) => (
                followed_by("Linear", [it.activation, None]),
                vec![Some(format!("{} → {}", it.inputs, it.outputs)), it.tied.then(|| "tied to the embedding".into())],
            ),
            Self::Normalization(it) => (it.method.into(), vec![it.groups.map(|groups| format!("{groups} groups"))]),
            Self::Recurrent { cell, inputs, hidden, bidirectional: false } => {
                ((*cell).into(), vec![Some(format!("{inputs} → {hidden}"))])
            }
            Self::Recurrent { cell, inputs, hidden, bidirectional: true } => {
                (format!("Bidirectional {cell}"), vec![Some(format!("{inputs} → 2 × {hidden}"))])
            }
            Self::Activation { function } => ((*function).into(), Vec::new()),
            Self::SqueezeExcitation { channels, hidden } => {
                ("SqueezeExcitation".into(), vec![Some(format!("{channels} → {hidden} → {channels}"))])
            }
            Self::Embedding { rows, width } => ("Embedding".into(), vec![Some(lengths(&[*rows, *width]))]),
            Self::PositionEmbedding { positions, width, added } => {
                let title = if *added { "+ Position embedding" } else { "Position embedding" };
                (title.into(), vec![Some(lengths(&[*positions, *width]))])
            }
            Self::RelativePositions { distances, heads } => {
                ("Relative position bias".into(), vec![Some(lengths(&[*distances, *heads]))])
            }
            Self::LearnedTokens { tokens, width } => {
                let title = if *tokens == 1 { "Join a learned token" } else { "Join learned tokens" };
                (title.into(), vec![Some(lengths(&[*tokens, *width]))])
            }
            Self::Queries { tokens, width, learned } => {
                let title = if *learned { "Learned queries" } else { "Initial state" };
                (title.into(), vec![(!learned).then(|| "constant".into()), Some(lengths(&[*tokens, *width]))])
            }
            Self::AttentionCore { rotary, bias } => {
                let formula = if *bias { "softmax(QKᵀ + bias per head) V" } else { "softmax(QKᵀ) V" };
                ("Attention".into(), vec![rotary.then(|| "RoPE".into()), Some(formula.into())])
            }
            Self::RotaryEmbedding => ("RoPE".into(), Vec::new()),
            Self::SinusoidalEmbedding => ("Sinusoidal embedding".into(), Vec::new()),
            Self::Modulation => ("Scale and shift".into(), Vec::new()),
            Self::LayerScale { channels } => ("LayerScale".into(), vec![Some(counted(*channels, "channel"))]),
            Self::ChannelShuffle { groups } => ("Channel shuffle".into(), vec![Some(counted(*groups, "group"))]),
            Self::Pool(it) if !it.output.is_empty() => {
                (format!("{} pool", capitalized(it.method)), vec![Some(format!("to {}", lengths(&it.output)))])
            }
            Self::Pool(it) if it.global => (format!("Global {} pool", it.method), Vec::new()),
            Self::Pool(it) => (
                format!("{} pool {}", capitalized(it.method), lengths(&it.kernel)),
                vec![setting("stride", &it.stride)],
            ),
            Self::Upsampling { factor } => ("Upsample".into(), vec![Some(format!("{factor}×"))]),
            Self::Windows { size, merges } => {
                (if *merges { "Merge windows" } else { "Cut into windows" }.into(), vec![Some(lengths(size))])
            }
            Self::Token { index: 0 } => ("First token".into(), Vec::new()),
            Self::Token { index: -1 } => ("Last token".into(), Vec::new()),
            Self::Token { index } => (format!("Token {index}"), Vec::new()),
            Self::PatchMerging => ("Patch merging".into(), Vec::new()),
            Self::Shift => ("Cyclic shift".into(), Vec::new()),
            Self::SelectiveScan { channels, state } | Self::StateSpace { channels, state } => (
                if matches!(self, Self::StateSpace { .. }) { "State-space mixer" } else { "Selective scan" }.into(),
                vec![Some(format!("{channels} channels")), Some(format!("state {state}"))],
            ),
        };
        Description { title, details: details.into_iter().flatten().collect() }
    }
}

fn capitalized(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

fn counted(count: i64, word: &str) -> String {
    format!("{count} {word}{}", if count == 1 { "" } else { "s" })
}

impl Attention {
    pub(crate) fn heads_phrase(&self) -> Option<String> {
        match (self.heads, self.head_size) {
            (Some(count), Some(size)) => Some(format!("{} × {size}", counted(count, "head"))),
            (Some(count), None) => Some(counted(count, "head")),
            (None, size) => size.map(|size| format!("head size {size}")),
        }
    }

    fn describe(&self) -> Description {
        let title = match self.cross {
            Some(true) => "Cross-attention",
            Some(false) => "Self-attention",
            None => "Attention",
        };
        let details = [
            self.heads_phrase(),
            self.kv_heads.filter(|_| self.kv_heads != self.heads).map(|count| counted(count, "KV head")),
            self.latent.map(|width| format!("latent {width}")),
            self.causal.filter(|&causal| causal).map(|_| "causal".to_owned()),
            self.window.map(|keys| format!("window {keys}")),
            self.rotary.then(|| "RoPE".to_owned()),
        ];
        Description { title: title.to_owned(), details: details.into_iter().flatten().collect() }
    }
}

impl Convolution {
    fn describe(&self) -> Description {
        let name = match (self.transposed, self.depthwise) {
            _ if self.separable => "Separable conv",
            (true, _) => "Transposed conv",
            (false, true) => "Depthwise conv",
            (false, false) => "Conv",
        };
        // A lone number would read as channels.
        let kernel = if let [length] = self.kernel[..] { format!("k={length}") } else { lengths(&self.kernel) };
        let layers = followed_by(&format!("{name} {kernel}"), [self.normalization, self.activation]);
        let widths = format!("{} → {}", self.inputs, self.outputs);
        let groups =
            (self.groups > 1 && (self.transposed || !self.depthwise)).then(|| format!("{} groups", self.groups));
        let (title, layers) = if self.patches { ("Patch embedding".to_owned(), Some(layers)) } else { (layers, None) };
        let details = [layers, Some(widths), self.stride_phrase(), self.dilation_phrase(), groups];
        Description { title, details: details.into_iter().flatten().collect() }
    }

    pub(crate) fn stride_phrase(&self) -> Option<String> {
        setting("stride", &self.stride)
    }

    fn dilation_phrase(&self) -> Option<String> {
        setting("dilation", &self.dilation).filter(|_| self.kernel.iter().any(|&side| side > 1))
    }
}
