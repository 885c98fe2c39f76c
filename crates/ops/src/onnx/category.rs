//! The family of each operator.

use opscope_ir::Category::{self, *};

/// Operators by exact name.
#[rustfmt::skip]
const NAMES: &[(Category, &str)] = &[
    (Layer, "Einsum GRU GRUUnit RNN MoE QMoE MoEPacked RouterGateUpProj FeatureVectorizer"),
    (Attention, "GatedDeltaNet GatedDeltaNetStateReplay Mamba2Verify"),
    (Activation, "Celu Elu GeGLU HardSwish Hardmax Mish PRelu ParametricSoftplus ScaledSiLU ScaledTanh Selu Shrink \
        Softplus Softsign SwiGLU Swish Tanh Binarizer MultiThreshold"),
    (Normalization, "LRN Normalizer Scaler ImageScaler"),
    (Pool, "MaxUnpool MaxpoolWithMask RoiAlign PyramidROIAlign_TRT"),
    (Reduction, "ArgMax ArgMin CumProd CumSum Det LogCumSumExp NonMaxSuppression EfficientNMS_TRT NonZero TopK Unique \
        IsAllFinite MoEGroupRouter"),
    (Math, "Abs Acos Acosh Add Affine And Asin Asinh Atan Atanh BiasAdd BitShift BitwiseAnd BitwiseNot BitwiseOr \
        BitwiseXor CDist Ceil Clip ComplexMul ComplexMulConj Cos Cosh DFT Div DynamicTimeWarping Equal Erf Exp Expm1 \
        Floor GatedAdd Greater GreaterOrEqual Inverse Irfft IsInf IsNaN Less LessOrEqual Log Log1p Max Mean Min Mod Mul \
        MulInteger MurmurHash3 Neg Not Or Pow QLinearAdd QLinearMul QLinearWhere Reciprocal Rfft Round STFT Scale Sign \
        Sin Sinh Sqrt Sub Sum Tan Where Xor"),
    (Shape, "Expand ExpandDims Flatten Reshape Shape Size Squeeze Unsqueeze"),
    (Transform, "AffineGrid ArrayFeatureExtractor BitCast Cast CastLike Col2Im Compress DepthToSpace GridSample \
        Identity Im2Col DebugMarker Imputer MemcpyFromHost MemcpyToHost OneHot OneHotEncoder Pack ReorderInput ReorderOutput \
        ReverseSequence SpaceToDepth TorchEmbedding Transpose Trilu UnfoldTensor Unpack Upsample"),
    (Tensor, "CenterCropPad Concat Crop DynamicSlice Pad QLinearConcat RemovePadding RestorePadding Slice Split Tile"),
    (Data, "CastMap CategoryMapper DictVectorizer ImageDecoder LabelEncoder RegexFullMatch StringConcat \
        StringNormalizer StringSplit TfIdfVectorizer Tokenizer ZipMap"),
    (Constant, "Bernoulli Constant ConstantOfShape EyeLike GivenTensorFill MelWeightMatrix Multinomial Range"),
    (Quantization, "BipolarQuant FloatQuant IntQuant Quant Trunc"),
    (Control, "If Loop Scan SequenceMap BeamSearch GreedySearch Sampling WhisperBeamSearch"),
    (Other, "Adagrad Adam Gradient Momentum"),
];

/// The rest by a part of their name. The first match counts, so `FusedConv` and `MatMulNBits` are layers.
#[rustfmt::skip]
const PARTS: &[(Category, &str)] = &[
    (Attention, "Attention Rotary RelativePositionBias"),
    (Layer, "Conv MatMul Gemm LSTM Classifier Regressor TreeEnsemble"),
    (Normalization, "Normalization RMSNorm GroupNorm"),
    (Dropout, "Dropout"),
    (Activation, "Gelu Relu Sigmoid"),
    (Reduction, "Reduce Loss"),
    (Activation, "Softmax"),
    (Pool, "Pool"),
    (Transform, "Gather Scatter Resize"),
    (Quantization, "Quantize Dequantize"),
    (Data, "Sequence Optional"),
    (Constant, "Random Window"),
];

/// Withdrawn experiments and onnxruntime's own additions to the default domain.
const NONSTANDARD: &str = "Affine Crop DynamicSlice GRUUnit GivenTensorFill ImageScaler MemcpyFromHost MemcpyToHost \
    ParametricSoftplus Scale ScaledTanh SimplifiedLayerNormalization";

/// A name in a vendor's domain says nothing: its `Relu` need not be one.
pub fn of(domain: &str, name: &str) -> Category {
    let family = ["ai.onnx", "com.microsoft", "com.ms.", "qonnx."].iter().any(|prefix| domain.starts_with(prefix))
        || super::rules::QONNX_DOMAINS.contains(&domain);
    if !domain.is_empty() && !family {
        return Custom;
    }
    let exact = NAMES.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
    let partial = || PARTS.iter().find(|(_, parts)| parts.split(' ').any(|part| name.contains(part)));
    exact.or_else(partial).map_or(Custom, |&(category, _)| category)
}

pub fn is_nonstandard(name: &str) -> bool {
    name.ends_with("_TRT") || NONSTANDARD.split(' ').any(|known| known == name)
}
