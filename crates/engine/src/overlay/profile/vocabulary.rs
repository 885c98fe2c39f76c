//! What onnxruntime calls the kernels that it makes.

use super::events::Kernel;

const PRODUCTS: &[&str] = &["MatMul", "Gemm", "MatMulInteger"];
const CONVOLUTIONS: &[&str] = &["Conv", "ConvInteger", "QLinearConv"];
const GELUS: &[&str] = &["Gelu", "Erf", "Tanh"];
const NORMALIZATIONS: &[&str] = &["LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization", "Sqrt"];

/// Each kernel that stands for several operators, with those of which they include exactly one.
const FUSIONS: &[(&str, &[&str])] = &[
    ("Attention", &["Softmax"]),
    ("BiasGelu", GELUS),
    ("BiasSoftmax", &["Softmax"]),
    ("Conv", CONVOLUTIONS),
    ("DynamicQuantizeLSTM", &["LSTM"]),
    ("DynamicQuantizeMatMul", PRODUCTS),
    ("EmbedLayerNormalization", NORMALIZATIONS),
    ("FastGelu", GELUS),
    ("FusedConv", CONVOLUTIONS),
    ("FusedGemm", PRODUCTS),
    ("FusedMatMul", PRODUCTS),
    ("Gelu", GELUS),
    ("Gemm", PRODUCTS),
    ("GroupQueryAttention", &["Softmax"]),
    ("LayerNormalization", NORMALIZATIONS),
    ("MatMulIntegerToFloat", PRODUCTS),
    ("MatMulNBits", PRODUCTS),
    ("MultiHeadAttention", &["Softmax"]),
    ("NhwcFusedConv", CONVOLUTIONS),
    ("NhwcMaxPool", &["MaxPool"]),
    ("QGemm", PRODUCTS),
    ("QuickGelu", &["Sigmoid", "Swish"]),
    ("SimplifiedLayerNormalization", NORMALIZATIONS),
    ("SkipLayerNormalization", NORMALIZATIONS),
    ("SkipSimplifiedLayerNormalization", NORMALIZATIONS),
    ("Split", &["Gather", "Slice"]),
    ("Upsample", &["Resize"]),
];

/// The operators that have no kernel everywhere, and are then replaced by their definitions in ONNX. Short ones are
/// listed; the others vary with their attributes.
const EXPANSIONS: &[(&str, &[&str])] = &[
    ("Attention", &[]),
    ("Bernoulli", &["RandomUniformLike", "Greater", "Cast"]),
    ("CastLike", &["Cast"]),
    ("CenterCropPad", &[]),
    ("Gelu", &[]),
    ("GroupNormalization", &[]),
    ("HardSwish", &["HardSigmoid", "Mul"]),
    ("LayerNormalization", &[]),
    ("MeanVarianceNormalization", &[]),
    ("Mish", &["Softplus", "Tanh", "Mul"]),
    ("NegativeLogLikelihoodLoss", &[]),
    ("RMSNormalization", &[]),
    ("RotaryEmbedding", &[]),
    ("SequenceMap", &[]),
    ("SoftmaxCrossEntropyLoss", &[]),
    ("Swish", &[]),
];

/// Kernels that only bring data into the layout, type or device that another needs.
const CONVERSIONS: &[&str] = &["ReorderInput", "ReorderOutput", "MemcpyFromHost", "MemcpyToHost"];
const CONVERSION_NAMES: &[&str] = &["gemm_input_reshape", "gemm_output_reshape", "InsertedPrecisionFreeCast_"];
/// These do too, if onnxruntime has named them and they stand for none of the model's.
const LIKELY_CONVERSIONS: &[&str] =
    &["Transpose", "Squeeze", "Unsqueeze", "Gather", "Cast", "QuantizeLinear", "DequantizeLinear"];

/// What only the optimiser writes.
const OPTIMISER_MARKS: &[&str] = &["_nchwc", "Fusion", "fused ", "ReorderInput", "ReorderOutput"];

/// What the name of a function, and so of all that was in it, gets in front when it is inlined.
pub const INLINED: &str = "_inlfunc_";
/// What comes before the number that makes a name unique.
pub const UNIQUE: &str = "_token_";

impl<'a> Kernel<'a> {
    /// The operators of which this kernel replaces one.
    pub fn replaces(&self) -> impl Iterator<Item = &'a str> {
        let fused = FUSIONS.iter().filter(|row| row.0 == self.op).flat_map(|row| row.1).copied();
        let float = self.op.strip_prefix("QLinear");
        [self.op].into_iter().chain(float).chain(fused.filter(|&op| op != self.op))
    }

    pub fn is_fusion(&self) -> bool {
        self.replaces().count() > 1
    }

    /// A fused product or convolution may be named after the last operator in it. A blocked normalization or scaling is
    /// computed as a convolution, but is none.
    pub fn is_named_after_its_end(&self) -> bool {
        self.replaces().any(|op| PRODUCTS.contains(&op) || CONVOLUTIONS.contains(&op))
            && !["_bn_nchwc", "_mul_nchwc"].iter().any(|mark| self.name.contains(mark))
    }

    pub fn is_conversion(&self) -> bool {
        CONVERSIONS.contains(&self.op) || CONVERSION_NAMES.iter().any(|start| self.name.starts_with(start))
    }

    pub fn may_be_conversion(&self) -> bool {
        // A pair that carries quantization past an operator is named after the value between them.
        let is_added = self.name.starts_with(self.op) || self.name.ends_with("_q") || self.name.ends_with("_dq");
        self.is_conversion() || (LIKELY_CONVERSIONS.contains(&self.op) && (is_added || self.is_duplicate()))
    }

    /// Where there is no such sign, optimizations may be on all the same.
    pub fn shows_optimization(&self) -> bool {
        OPTIMISER_MARKS.iter().any(|mark| self.name.contains(mark)) || self.op.starts_with("Fused")
    }

    /// A copy that is made for each further reader of a node.
    pub fn is_duplicate(&self) -> bool {
        self.name.contains("/duplicated")
    }

    /// The name, then ever shorter starts of it that could be the name of what the kernel was made from:
    /// `fused conv1`, `relu_output_0_nchwc`, `fc/MatMul/MatMulAddFusion`.
    pub fn stems(&self) -> impl Iterator<Item = &'a str> {
        const MOST_SUFFIXES: usize = 8;
        let shorter = |name: &&'a str| {
            let (stem, suffix) = name.rsplit_once(['_', '/'])?;
            // A number alone tells siblings apart, so the name without it is another node's.
            let is_numbered = suffix.parse::<u64>().is_ok() && !name[..=stem.len()].ends_with(UNIQUE);
            (!is_numbered).then_some(stem)
        };
        std::iter::successors(Some(self.name.strip_prefix("fused ").unwrap_or(self.name)), shorter).take(MOST_SUFFIXES)
    }
}

/// The kernels that an operator may be replaced by: these in order or, if none are listed, any.
pub fn expansion(op: &str) -> Option<&'static [&'static str]> {
    EXPANSIONS.iter().find(|row| row.0 == op).map(|row| row.1)
}
