//! Operators that keep or broadcast the shapes of their inputs, and reductions.

use opscope_ir::{Activation, Binary, Dim, Kind, Normalization, Reduction, Unary};

use super::{is, stored, unpacked};
use crate::{
    Definition,
    settings::Settings,
    shapes::{
        Inferred, Number, Site,
        algebra::{self, Dims},
        rules,
    },
};

pub fn define(name: &str) -> Option<Definition> {
    let along = |site: &Site| Ok(Settings::Along { axis: site.int("axis").unwrap_or(1).into() });
    Some(match name {
        "Divide" => Definition::own(Kind::Binary(Binary::Divide), divide),
        "Mod" => Definition::own(Kind::Binary(Binary::Other), remainder),
        _ if let Some(function) = binary(name) => Definition::own(Kind::Binary(function), combine),
        _ if let Some(reduction) = reduction(name) => Definition::reading(Kind::Reduce(reduction), reduce),
        "SoftMax" | "Softmax" => Definition::reading(Kind::Softmax, along),
        "LogSoftmax" => Definition::reading(Kind::LogSoftmax, along),
        "Select" => Definition::of(Kind::Select),
        "Clamp" => Definition::of(Kind::Clip),
        "Identity" => Definition::of(Kind::Identity),
        "Convert" => Definition::own(Kind::Cast, convert),
        "ConvertLike" => Definition::of(Kind::CastLike),
        "ConvertPromoteTypes" => Definition::other(|site| (0..2).try_for_each(|slot| site.copy_shape(slot, slot))),
        "FakeQuantize" => Definition::own(Kind::FakeQuantize, |site| rules::broadcast(site, 0..5)),
        "FakeConvert" => Definition::of(Kind::FakeQuantize),
        // The first version has the data after its scale and shift.
        "BatchNormInference" => Definition::own(Kind::Normalization(Normalization::Batch), |site| {
            site.copy_shape(if site.shape(0).is_ok_and(|shape| shape.len() == 1) { 2 } else { 0 }, 0)
        }),
        "GroupNormalization" => Definition::of(Kind::Normalization(Normalization::Group)),
        "MVN" => Definition::of(Kind::Normalization(Normalization::Other)).described_by(statistics),
        "NormalizeL2" | "LRN" | "GRN" => Definition::of(Kind::Normalization(Normalization::Other)),
        "Roll" => Definition::of(Kind::Roll),
        "CumSum" | "Reverse" | "ReverseSequence" | "ShuffleChannels" | "Bucketize" | "GatherTree" | "Inverse"
        | "SliceScatter" => Definition::other(rules::unchanged),
        "SearchSorted" => Definition::other(|site| site.copy_shape(1, 0)),
        _ => Definition::of(unary(name).map(Kind::Unary).or(activation(name).map(Kind::Activation))?),
    })
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "Add" => Binary::Add,
        "Subtract" => Binary::Subtract,
        "Multiply" => Binary::Multiply,
        "FloorMod" => Binary::Modulo,
        "Power" => Binary::Power,
        "Minimum" => Binary::Min,
        "Maximum" => Binary::Max,
        "SquaredDifference" => Binary::SquaredDifference,
        "BitwiseAnd" => Binary::BitwiseAnd,
        "BitwiseOr" => Binary::BitwiseOr,
        "LogicalAnd" => Binary::And,
        "LogicalOr" => Binary::Or,
        "LogicalXor" | "Xor" => Binary::Xor,
        "Equal" => Binary::Equal,
        "NotEqual" => Binary::NotEqual,
        "Less" => Binary::Less,
        "LessEqual" => Binary::LessOrEqual,
        "Greater" => Binary::Greater,
        "GreaterEqual" => Binary::GreaterOrEqual,
        "BitwiseXor" | "BitwiseLeftShift" | "BitwiseRightShift" | "Atan2" => Binary::Other,
        _ => return None,
    })
}

fn unary(name: &str) -> Option<Unary> {
    Some(match name {
        "Abs" => Unary::Abs,
        "Ceiling" => Unary::Ceil,
        "Cos" => Unary::Cos,
        "Erf" => Unary::Erf,
        "Exp" => Unary::Exp,
        "Floor" => Unary::Floor,
        "Log" => Unary::Log,
        "Negative" => Unary::Negate,
        "LogicalNot" => Unary::Not,
        "Sign" => Unary::Sign,
        "Sin" => Unary::Sin,
        "Sqrt" => Unary::Sqrt,
        "Acos" | "Acosh" | "Asin" | "Asinh" | "Atan" | "Atanh" | "Cosh" | "Sinh" | "Tan" | "Round" | "ErfInv"
        | "BitwiseNot" | "IsFinite" | "IsInf" | "IsNaN" => Unary::Other,
        _ => return None,
    })
}

fn activation(name: &str) -> Option<Activation> {
    Some(match name {
        "Elu" => Activation::Elu,
        "Gelu" | "GELU" => Activation::Gelu,
        "HSigmoid" | "HardSigmoid" => Activation::HardSigmoid,
        "HSwish" => Activation::HardSwish,
        "Mish" => Activation::Mish,
        "PReLU" | "PRelu" => Activation::PRelu,
        "ReLU" | "Relu" => Activation::Relu,
        "Sigmoid" => Activation::Sigmoid,
        "Swish" => Activation::Silu,
        "SoftPlus" => Activation::Softplus,
        "Tanh" => Activation::Tanh,
        "Selu" | "SoftSign" => Activation::Other,
        _ => return None,
    })
}

fn reduction(name: &str) -> Option<Reduction> {
    Some(match name.strip_prefix("Reduce")? {
        "Max" => Reduction::Max,
        "Mean" => Reduction::Mean,
        "Min" => Reduction::Min,
        "Prod" => Reduction::Product,
        "Sum" => Reduction::Sum,
        "L1" | "L2" | "LogicalAnd" | "LogicalOr" => Reduction::Other,
        _ => return None,
    })
}

/// Paddle's way of broadcasting lines the second operand up with any axis of the first.
fn combine(site: &mut Site) -> Inferred {
    if is(site, "auto_broadcast", "pdpd") { rules::unchanged(site) } else { rules::of_kind(site) }
}

/// Integers are rounded down, unless the node says otherwise.
fn divide(site: &mut Site) -> Inferred {
    let floors = site.int("m_pythondiv") != Some(0) && site.output_dtype(0).is_some_and(|dtype| dtype.is_integer());
    if floors { rules::fold(site, 0..2, Binary::FloorDivide) } else { combine(site) }
}

/// It has the sign of the dividend, which matters only if an operand is negative.
fn remainder(site: &mut Site) -> Inferred {
    let is_size = |number: &Number| number.as_int().is_some_and(|number| number.lower_bound() >= Some(0));
    let are_sizes = (0..2).all(|slot| site.numbers(slot).is_some_and(|numbers| numbers.iter().all(is_size)));
    rules::fold(site, 0..2, if are_sizes { Binary::Modulo } else { Binary::Other })
}

fn convert(site: &mut Site) -> Inferred {
    match unpacked(site, 0) {
        Ok(shape) if site.shape(0) != Ok(&shape[..]) => site.set_shape(0, &shape),
        _ => rules::of_kind(site),
    }
}

fn reduce(site: &Site) -> Inferred<Settings> {
    let (axes, keeps_axes) = (site.integers(1)?, site.flag("keep_dims"));
    let axes = if algebra::fixed(&axes).is_some() { axes } else { evident_axes(site, axes.len()).unwrap_or(axes) };
    Ok(Settings::Reduce { axes: Some(axes), keeps_axes })
}

/// Without the weight file, the stored shapes may leave only one run of axes that can have been reduced.
fn evident_axes(site: &Site, count: usize) -> Option<Dims> {
    let (input, output) = (stored(site, site.node.input(0))?, stored(site, site.node.output(0))?);
    let runs = (0..=input.len().checked_sub(count)?).map(|first| (first..first + count).collect::<algebra::Axes>());
    let mut fitting = runs.filter(|axes| algebra::reduce(input, axes, site.flag("keep_dims"))[..] == *output);
    let axes = fitting.next().filter(|_| fitting.next().is_none())?;
    Some(axes.into_iter().map(|axis| Dim::from(axis as i64)).collect())
}

/// The axes over which `MVN` takes its mean and variance. Its first version has only a flag.
fn statistics(site: &Site) -> Inferred<Settings> {
    let first = if site.flag("across_channels") { 1 } else { 2 };
    let axes =
        if site.has(1) { site.integers(1)? } else { (first..site.shape(0)?.len() as i64).map(Dim::from).collect() };
    Ok(Settings::Reduce { axes: site.flag("normalize_variance").then_some(axes), keeps_axes: true })
}
