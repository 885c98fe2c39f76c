//! Whether a model fits in a memory.

use std::str::FromStr;

use opscope_engine::Storage;

use crate::{Error, Fit, Model, Result, export::choose};

/// What [`Model::fit`] is asked. Sizes are set when the model is opened, with [`OpenOptions`](crate::OpenOptions).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FitOptions {
    memory: Option<u64>,
    weights_as: Option<String>,
    cache_as: Option<String>,
    activations_as: Option<String>,
    training: Option<Optimizer>,
    chunk: Option<u64>,
    flops: Option<f64>,
    bandwidth: Option<f64>,
}

/// What updates the weights in training.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Optimizer {
    /// Keeps no state.
    Sgd,
    /// SGD with momentum, which keeps one number for each parameter.
    Momentum,
    /// Keeps two.
    Adam,
    /// Keeps two.
    AdamW,
}

impl FitOptions {
    /// Asks for the memory of one run of the model as it is.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also asks whether it fits in so many bytes, and for the largest sizes that do.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// As if the weights were stored in this element type, such as `float16` or `int4`, or GGUF's `Q4_K`.
    pub fn weights_as(self, element_type: impl Into<String>) -> Self {
        Self { weights_as: Some(element_type.into()), ..self }
    }

    /// Likewise for the cache of keys and values, which otherwise has the activations' type.
    pub fn cache_as(self, element_type: impl Into<String>) -> Self {
        Self { cache_as: Some(element_type.into()), ..self }
    }

    /// As if all floating-point activations had this floating-point type.
    pub fn activations_as(self, element_type: impl Into<String>) -> Self {
        Self { activations_as: Some(element_type.into()), ..self }
    }

    /// Adds gradients, the optimizer's state and the activations that are saved for the backward pass.
    pub fn training(self, optimizer: Optimizer) -> Self {
        Self { training: Some(optimizer), ..self }
    }

    /// Has a language model read its prompt so many tokens at a time.
    pub fn chunk(self, tokens: u64) -> Self {
        Self { chunk: Some(tokens), ..self }
    }

    /// Asks for a lower bound on time, on a device that does so many floating-point operations each second.
    pub fn flops(self, per_second: f64) -> Self {
        Self { flops: Some(per_second), ..self }
    }

    /// Likewise, on a device that reads so many bytes of its memory each second.
    pub fn bandwidth(self, bytes_per_second: f64) -> Self {
        Self { bandwidth: Some(bytes_per_second), ..self }
    }

    /// Reads `24GB`, `16 GiB`, `1.5TB/s`, `312 TFLOPS`, `312e12` or a bare number.
    #[doc(hidden)]
    pub fn amount(text: &str) -> Result<f64> {
        let lower = text.trim().to_ascii_lowercase().replace('_', "");
        let bare = lower.strip_suffix("/s").unwrap_or(&lower);
        let bare = ["flops", "flop", "b"].iter().find_map(|unit| bare.strip_suffix(unit)).unwrap_or(bare);
        let digits = bare.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
        let factor = match &bare.as_bytes()[digits.len()..] {
            [] => Some(1.0),
            [prefix, binary @ ..] if matches!(binary, [] | [b'i']) => {
                let base: f64 = if binary.is_empty() { 1000.0 } else { 1024.0 };
                (1..).zip(b"kmgtp").find(|(_, known)| *known == prefix).map(|(power, _)| base.powi(power))
            }
            _ => None,
        };
        let amount = digits.trim().parse::<f64>().ok().zip(factor).map(|(number, factor)| number * factor);
        amount
            .filter(|amount| amount.is_finite() && *amount >= 0.0)
            .ok_or_else(|| Error::new(format!("{text:?} is not an amount: write it like 24GB, 16GiB, 312T or 1500000")))
    }

    fn checked(&self) -> Result<opscope_engine::FitOptions> {
        let amounts =
            [("chunk", self.chunk.map(|tokens| tokens as f64)), ("FLOPs", self.flops), ("bandwidth", self.bandwidth)];
        if let Some((name, _)) = amounts.iter().find(|(_, amount)| amount.is_some_and(|it| it < 1.0 || !it.is_finite()))
        {
            return Err(Error::new(format!("the {name} must be at least 1")));
        }
        let real = |name: &str| {
            let refusal = || Error::new(format!("activations need a floating-point type, and {name:?} is none"));
            storage(name)?.as_real().ok_or_else(refusal)
        };
        Ok(opscope_engine::FitOptions {
            memory: self.memory,
            weights_as: self.weights_as.as_deref().map(storage).transpose()?,
            cache_as: self.cache_as.as_deref().map(storage).transpose()?,
            activations_as: self.activations_as.as_deref().map(real).transpose()?,
            training: self.training.map(Optimizer::described),
            chunk: self.chunk,
            flops: self.flops,
            bandwidth: self.bandwidth,
        })
    }
}

impl Model {
    /// The memory that the model needs at its sizes, and what else `options` ask. No weight is read.
    pub fn fit(&self, options: &FitOptions) -> Result<Fit> {
        Ok(self.inner.fit(&options.checked()?)?)
    }
}

fn storage(name: &str) -> Result<Storage> {
    Storage::named(name).ok_or_else(|| {
        let is_mix =
            name.rsplit_once('_').is_some_and(|(start, _)| start.contains('_') && Storage::named(start).is_some());
        Error::new(format!("there is no element type called {name:?}")).with_hint(if is_mix {
            "that is a mix of block types; name one, such as Q4_K, or open the GGUF file itself"
        } else {
            "choose one such as float32, bfloat16, float8, int8 or int4, or a block type of GGUF such as Q8_0 or Q4_K"
        })
    })
}

impl Optimizer {
    pub(crate) const NAMED: [(&str, Self); 4] =
        [("sgd", Self::Sgd), ("momentum", Self::Momentum), ("adam", Self::Adam), ("adamw", Self::AdamW)];

    fn described(self) -> opscope_engine::Optimizer {
        let (name, states) = match self {
            Self::Sgd => ("SGD", 0),
            Self::Momentum => ("SGD with momentum", 1),
            Self::Adam => ("Adam", 2),
            Self::AdamW => ("AdamW", 2),
        };
        opscope_engine::Optimizer { name, states }
    }
}

impl FromStr for Optimizer {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("optimizer", name, Self::NAMED)
    }
}
