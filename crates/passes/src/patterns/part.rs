//! What a piece of a network is, with the settings that its graph proves. What is not proven is `None`.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Part {
    Attention(Attention),
    /// What lies between an attention's projections.
    AttentionCore {
        rotary: bool,
        /// Whether each head has stored numbers of its own added to its scores.
        bias: bool,
    },
    Mlp(Mlp),
    Experts(Experts),
    Convolution(Convolution),
    Linear(Linear),
    Normalization(Normalization),
    Activation {
        function: &'static str,
    },
    Recurrent {
        /// `LSTM`, `GRU` or `RNN`.
        cell: &'static str,
        inputs: i64,
        /// In each direction.
        hidden: i64,
        bidirectional: bool,
    },
    SqueezeExcitation {
        channels: i64,
        hidden: i64,
    },
    /// A table whose rows the data picks.
    Embedding {
        rows: i64,
        width: i64,
    },
    /// A table with a row for each place in a sequence, or the sum that adds it.
    PositionEmbedding {
        positions: i64,
        width: i64,
        added: bool,
    },
    /// A table of what each head adds to a score, by how far the key is from the query.
    RelativePositions {
        distances: i64,
        heads: i64,
    },
    /// Stored vectors that join a sequence, as a class token does.
    LearnedTokens {
        tokens: i64,
        width: i64,
    },
    /// The one place of a sequence that a head reads.
    Token {
        index: i64,
    },
    /// The sequence that a stack starts from instead of an input: learned vectors, or else constants.
    Queries {
        tokens: i64,
        width: i64,
        learned: bool,
    },
    RotaryEmbedding,
    /// The sines and cosines of a number at several frequencies, as diffusion models encode their time step.
    SinusoidalEmbedding,
    /// `x · (1 + scale) + shift`, where the scale and the shift are computed.
    Modulation,
    /// A learned factor for each channel of a residual branch.
    LayerScale {
        channels: i64,
    },
    /// Deals the channels of each group out among all groups.
    ChannelShuffle {
        groups: i64,
    },
    /// Makes one place of each 2×2, with four times the channels.
    PatchMerging,
    Pool(Pool),
    Upsampling {
        factor: i64,
    },
    /// A cyclic shift, as between the windows of two attention layers.
    Shift,
    /// Cuts an image into windows of this height and width, or merges them again.
    Windows {
        size: [i64; 2],
        merges: bool,
    },
    /// A linear recurrence whose decay depends on the data.
    SelectiveScan {
        channels: i64,
        state: i64,
    },
    /// A selective scan with the projections and the convolution around it.
    StateSpace {
        channels: i64,
        state: i64,
    },
}

impl Part {
    /// The channels that go into and come out of a linear layer or a convolution.
    pub(crate) fn widths(&self) -> Option<(i64, i64)> {
        match self {
            Self::Linear(Linear { inputs, outputs, .. }) | Self::Convolution(Convolution { inputs, outputs, .. }) => {
                Some((*inputs, *outputs))
            }
            _ => None,
        }
    }

    pub(crate) fn projects(&self) -> bool {
        self.widths().is_some()
    }

    pub(crate) fn normalizes(&self) -> bool {
        matches!(self, Self::Normalization(_))
    }

    pub(crate) fn activates(&self) -> bool {
        matches!(self, Self::Activation { .. })
    }

    /// Whether it turns tokens, patches or their places into vectors.
    pub fn embeds(&self) -> bool {
        matches!(self, Self::Embedding { .. } | Self::PositionEmbedding { .. } | Self::LearnedTokens { .. })
    }

    /// Whether it is made of other parts, so that there is more to see inside.
    pub fn is_compound(&self) -> bool {
        use Part::*;
        matches!(self, Attention(_) | Mlp(_) | Experts(_) | SqueezeExcitation { .. } | StateSpace { .. })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Attention {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heads: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_heads: Option<i64>,
    /// Of queries and keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_size: Option<i64>,
    /// Whether keys come from another sequence than queries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cross: Option<bool>,
    pub rotary: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub causal: Option<bool>,
    /// How many keys a query sees at most, where that is fewer than there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<i64>,
    /// The width of the bottleneck that keys and values are both made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latent: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mlp {
    pub inputs: i64,
    pub hidden: i64,
    pub outputs: i64,
    /// How many linear layers the data passes in a row. All but the last are `hidden` wide.
    pub layers: i64,
    pub gated: bool,
    /// Whether a sequence is transposed for it and back, so that it mixes places and not channels.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub across_tokens: bool,
    pub activation: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Experts {
    pub experts: i64,
    /// How many the router picks for each token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chosen: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Convolution {
    pub kernel: Vec<i64>,
    pub stride: Vec<i64>,
    pub dilation: Vec<i64>,
    pub depthwise: bool,
    /// Whether a convolution of 1×1 then mixes the channels, in the same operator.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub separable: bool,
    pub transposed: bool,
    /// Whether it cuts the model's input into patches that do not overlap.
    pub patches: bool,
    pub groups: i64,
    /// Channels.
    pub inputs: i64,
    pub outputs: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub normalization: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activation: Option<&'static str>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Pool {
    /// `max` or `average`.
    pub method: &'static str,
    /// Whether it leaves one number for each channel. It then has no kernel or stride.
    pub global: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernel: Vec<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stride: Vec<i64>,
    /// The size that an adaptive one gives, instead of a kernel.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Linear {
    pub inputs: i64,
    pub outputs: i64,
    /// Whether its weight is also an embedding's table.
    pub tied: bool,
    /// Which operand of an attention it makes, if just one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub makes: Option<Operand>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activation: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operand {
    Queries,
    Keys,
    Values,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Normalization {
    /// `LayerNorm`, `GroupNorm` and so on.
    pub method: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<i64>,
}
