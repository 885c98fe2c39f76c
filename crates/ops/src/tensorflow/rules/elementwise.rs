//! Operators that keep or broadcast the shapes of their inputs.

use opscope_ir::{Activation, Binary, Kind, Normalization, Unary};

use crate::{
    Definition,
    shapes::{Inferred, Site, algebra::unify, require, rules},
};

pub fn define(name: &str) -> Option<Definition> {
    if let Some(function) = binary(name) {
        return Some(Definition::of(Kind::Binary(function)).of_one_type(0..2));
    }
    Some(match name {
        "Identity"
        | "RefIdentity"
        | "StopGradient"
        | "PreventGradient"
        | "Snapshot"
        | "CheckNumerics"
        | "CheckNumericsV2"
        | "GuaranteeConst"
        | "DeepCopy"
        | "Print"
        | "XlaSharding"
        | "PlaceholderWithDefault" => Definition::of(Kind::Identity),
        "Cast" => Definition::of(Kind::Cast),
        "BiasAdd" | "BiasAddV1" => Definition::own(Kind::Binary(Binary::Add), add_bias).of_one_type(0..2),
        "ClipByValue" => Definition::of(Kind::Clip),
        "Roll" => Definition::of(Kind::Roll),
        "LRN" => Definition::of(Kind::Normalization(Normalization::Other)),
        "BatchNormWithGlobalNormalization" => Definition::of(Kind::Normalization(Normalization::Batch)),
        "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3" | "_FusedBatchNormEx" => {
            Definition::own(Kind::Normalization(Normalization::Batch), normalize)
        }
        "OnesLike" => {
            Definition::own(Kind::FillLike, |site| rules::unchanged(site).map(|()| site.fill(0, |_| 1.into())))
        }
        "RandomShuffle" => Definition::of(Kind::Random),
        "Betainc" | "StringJoin" => Definition::other(|site| rules::broadcast(site, 0..site.input_count())),
        "Cumsum"
        | "Cumprod"
        | "CumulativeLogsumexp"
        | "Reverse"
        | "ReverseV2"
        | "ReverseSequence"
        | "MatrixBandPart"
        | "MatrixSetDiag"
        | "MatrixSetDiagV2"
        | "MatrixSetDiagV3"
        | "MatrixInverse"
        | "Cholesky"
        | "InvertPermutation"
        | "TensorScatterUpdate"
        | "TensorScatterAdd"
        | "TensorScatterSub"
        | "TensorScatterMin"
        | "TensorScatterMax"
        | "TensorStridedSliceUpdate"
        | "InplaceUpdate"
        | "InplaceAdd"
        | "FFT"
        | "FFT2D"
        | "FFT3D"
        | "IFFT"
        | "IFFT2D"
        | "IFFT3D"
        | "AdjustContrastv2"
        | "AdjustHue"
        | "AdjustSaturation"
        | "RGBToHSV"
        | "HSVToRGB"
        | "AsString"
        | "StringToNumber"
        | "StringLower"
        | "StringUpper"
        | "StringStrip"
        | "StringLength"
        | "StringToHashBucket"
        | "StringToHashBucketFast"
        | "StringToHashBucketStrong"
        | "RegexReplace"
        | "StaticRegexReplace"
        | "RegexFullMatch"
        | "StaticRegexFullMatch"
        | "DecodeBase64"
        | "EncodeBase64" => Definition::other(rules::unchanged),
        _ => Definition::of(unary(name).map(Kind::Unary).or(activation(name).map(Kind::Activation))?),
    })
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "Add" | "AddV2" => Binary::Add,
        "Sub" => Binary::Subtract,
        "Mul" | "MulNoNan" => Binary::Multiply,
        "Div" | "RealDiv" => Binary::Divide,
        "FloorDiv" => Binary::FloorDivide,
        "FloorMod" => Binary::Modulo,
        "Pow" => Binary::Power,
        "Minimum" => Binary::Min,
        "Maximum" => Binary::Max,
        "SquaredDifference" => Binary::SquaredDifference,
        "BitwiseAnd" => Binary::BitwiseAnd,
        "BitwiseOr" => Binary::BitwiseOr,
        "LogicalAnd" => Binary::And,
        "LogicalOr" => Binary::Or,
        "Equal" => Binary::Equal,
        "NotEqual" => Binary::NotEqual,
        "Less" => Binary::Less,
        "LessEqual" => Binary::LessOrEqual,
        "Greater" => Binary::Greater,
        "GreaterEqual" => Binary::GreaterOrEqual,
        "DivNoNan" | "TruncateDiv" | "Mod" | "TruncateMod" | "Atan2" | "BitwiseXor" | "LeftShift" | "RightShift"
        | "Xlogy" | "Xlog1py" | "Xdivy" | "Igamma" | "Igammac" | "Zeta" | "Polygamma" | "Complex" | "NextAfter"
        | "ApproximateEqual" => Binary::Other,
        _ => return None,
    })
}

fn unary(name: &str) -> Option<Unary> {
    Some(match name {
        "Abs" => Unary::Abs,
        "Ceil" => Unary::Ceil,
        "Cos" => Unary::Cos,
        "Erf" => Unary::Erf,
        "Erfc" => Unary::Erfc,
        "Exp" => Unary::Exp,
        "Floor" => Unary::Floor,
        "Log" => Unary::Log,
        "Neg" => Unary::Negate,
        "LogicalNot" => Unary::Not,
        "Reciprocal" | "Inv" => Unary::Reciprocal,
        "Round" | "Rint" => Unary::Round,
        "Rsqrt" => Unary::Rsqrt,
        "Sign" => Unary::Sign,
        "Sin" => Unary::Sin,
        "Sqrt" => Unary::Sqrt,
        "Square" => Unary::Square,
        "Tan" | "Asin" | "Acos" | "Atan" | "Sinh" | "Cosh" | "Asinh" | "Acosh" | "Atanh" | "Expm1" | "Log1p"
        | "Lgamma" | "Digamma" | "Erfinv" | "Ndtri" | "BesselI0e" | "BesselI1e" | "IsNan" | "IsInf" | "IsFinite"
        | "Real" | "Imag" | "Angle" | "Conj" | "ComplexAbs" | "Invert" | "PopulationCount" | "Bucketize" => {
            Unary::Other
        }
        _ => return None,
    })
}

pub fn activation(name: &str) -> Option<Activation> {
    Some(match name {
        "Elu" => Activation::Elu,
        "LeakyRelu" => Activation::LeakyRelu,
        "Relu" => Activation::Relu,
        "Relu6" => Activation::Relu6,
        "Sigmoid" => Activation::Sigmoid,
        "Softplus" => Activation::Softplus,
        "Tanh" => Activation::Tanh,
        "Selu" | "Softsign" => Activation::Other,
        _ => return None,
    })
}

/// The second input has one number for each channel of the first.
fn check_channels(site: &Site, what: &str) -> Inferred {
    let ([given], Ok(shape)) = (site.ranked(1)?, site.shape(0)) else { return Ok(()) };
    let is_first = site.text("data_format").is_some_and(|format| format.starts_with("NC"));
    let channels = if is_first { shape.get(1) } else { shape.last() }.unwrap_or(&given);
    require!(unify(channels, &given).is_some(), "{given} {what} do not fit {channels} channels");
    Ok(())
}

fn add_bias(site: &mut Site) -> Inferred {
    check_channels(site, "biases")?;
    site.copy_shape(0, 0)
}

/// The later outputs are statistics and scratch space for training.
fn normalize(site: &mut Site) -> Inferred {
    check_channels(site, "scales")?;
    site.copy_shape(0, 0)?;
    (1..5).try_for_each(|slot| site.copy_shape(1, slot))
}
