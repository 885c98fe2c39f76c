//! The ways in which exporters spell one layer as several operators.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use opscope_ir::{Activation, Binary, Kind, Normalization, Reduction, Unary};

use super::matcher::{
    Name,
    Pattern::{self, AnyOf, Anything, Data, Exactly, Mean, Named, Number, Op, Rearranged, Vector},
};

pub const ADD: Kind = Kind::Binary(Binary::Add);
pub const MUL: Kind = Kind::Binary(Binary::Multiply);
pub const SUB: Kind = Kind::Binary(Binary::Subtract);
pub const DIV: Kind = Kind::Binary(Binary::Divide);
const MAX: Kind = Kind::Binary(Binary::Max);
const MIN: Kind = Kind::Binary(Binary::Min);
const EXP: Kind = Kind::Unary(Unary::Exp);
const POW: Kind = Kind::Binary(Binary::Power);
pub const MEAN: Kind = Kind::Reduce(Reduction::Mean);
pub const SUM: Kind = Kind::Reduce(Reduction::Sum);
const NEGATE: Kind = Kind::Unary(Unary::Negate);
const SQRT: Kind = Kind::Unary(Unary::Sqrt);
const TANH: Kind = Kind::Activation(Activation::Tanh);
const SIGMOID: Kind = Kind::Activation(Activation::Sigmoid);

pub const SOFTMAX: &str = "Softmax";

pub const X: Pattern = Data(Name::Input);

macro_rules! square {
    ($of:expr) => {
        AnyOf(&[Op(POW, &[$of, Number(2.0)]), Op(Kind::Unary(Unary::Square), &[$of]), Op(MUL, &[$of, $of])])
    };
}

/// One over the root of a variance and an epsilon.
macro_rules! inverse_root {
    ($variance:expr) => {
        AnyOf(&[
            Op(Kind::Unary(Unary::Rsqrt), &[Op(ADD, &[$variance, Vector])]),
            Op(Kind::Unary(Unary::Reciprocal), &[Op(SQRT, &[Op(ADD, &[$variance, Vector])])]),
            Op(DIV, &[Number(1.0), Op(SQRT, &[Op(ADD, &[$variance, Vector])])]),
            Op(POW, &[Op(ADD, &[$variance, Vector]), Number(-0.5)]),
            Op(POW, &[Op(SQRT, &[Op(ADD, &[$variance, Vector])]), Number(-1.0)]),
        ])
    };
}

/// A value over the root of a variance. Converters may fold the learned scale into the factor.
macro_rules! standardized {
    ($value:expr, $variance:expr) => {
        AnyOf(&[
            Op(DIV, &[$value, Op(SQRT, &[Op(ADD, &[$variance, Vector])])]),
            Op(MUL, &[inverse_root!($variance), $value]),
            Op(MUL, &[Op(MUL, &[inverse_root!($variance), Vector]), $value]),
        ])
    };
}

/// With or without a learned scale and shift.
macro_rules! affine {
    ($core:expr) => {
        AnyOf(&[Op(ADD, &[AnyOf(&[Op(MUL, &[$core, Vector]), $core]), Vector]), Op(MUL, &[$core, Vector]), $core])
    };
}

/// Half the input times a gate, in any order.
macro_rules! half_gated {
    ($gate:expr) => {
        AnyOf(&[
            Op(MUL, &[Op(MUL, &[$gate, X]), Number(0.5)]),
            Op(MUL, &[$gate, Op(MUL, &[X, Number(0.5)])]),
            Op(MUL, &[Op(MUL, &[$gate, Number(0.5)]), X]),
        ])
    };
}

macro_rules! sigmoid {
    ($of:expr) => {
        AnyOf(&[
            Op(SIGMOID, &[$of]),
            Op(DIV, &[Exactly(1.0), Op(ADD, &[Op(EXP, &[Op(NEGATE, &[$of])]), Exactly(1.0)])]),
        ])
    };
}

macro_rules! rectified {
    ($of:expr) => {
        AnyOf(&[Op(MAX, &[$of, Exactly(0.0)]), Op(Kind::Activation(Activation::Relu), &[$of])])
    };
}

macro_rules! relu6 {
    ($of:expr) => {
        AnyOf(&[Op(Kind::Activation(Activation::Relu6), &[$of]), Op(MIN, &[rectified!($of), Exactly(6.0)])])
    };
}

/// From each group to its channels.
macro_rules! repeated {
    ($statistic:expr) => {
        Op(Kind::Reshape, &[Op(Kind::Broadcast, &[$statistic])])
    };
}

macro_rules! sixth_of {
    ($value:expr) => {
        AnyOf(&[Op(DIV, &[$value, Number(6.0)]), Op(MUL, &[$value, Number(1.0 / 6.0)])])
    };
}

const RAMP: Pattern = relu6!(Op(ADD, &[X, Number(3.0)]));
const AVERAGE: Pattern = Named(Name::Mean, &Mean(&X));
const CENTRED: Pattern = Op(SUB, &[X, AVERAGE]);
const SPREAD: Pattern = Mean(&AnyOf(&[square!(CENTRED), Op(Kind::Binary(Binary::SquaredDifference), &[X, AVERAGE])]));
/// Keras corrects for the rounding error of the mean, and others take the square of the mean from that of the squares.
const DIFFERENCE: Pattern =
    AnyOf(&[Op(SUB, &[SPREAD, square!(Mean(&CENTRED))]), Op(SUB, &[MEAN_SQUARE, square!(AVERAGE)])]);
/// JAX's `var` takes a mean of its own, and gives NaN if there are too few elements.
const GUARDED: Pattern = Op(Kind::Select, &[Vector, Mean(&square!(Op(SUB, &[X, Mean(&X)]))), Vector]);
const VARIANCE: Pattern = AnyOf(&[
    SPREAD,
    GUARDED,
    Op(MAX, &[GUARDED, Number(0.0)]),
    DIFFERENCE,
    Op(MAX, &[DIFFERENCE, Number(0.0)]),
    Op(Kind::Activation(Activation::Relu), &[DIFFERENCE]),
]);
const MEAN_SQUARE: Pattern = Mean(&square!(X));
const FACTOR: Pattern =
    Named(Name::Factor, &AnyOf(&[Op(MUL, &[inverse_root!(VARIANCE), Vector]), inverse_root!(VARIANCE)]));
const OFFSET: Pattern = AnyOf(&[
    Op(SUB, &[Vector, Op(MUL, &[FACTOR, AVERAGE])]),
    Op(ADD, &[Op(MUL, &[FACTOR, Op(NEGATE, &[AVERAGE])]), Vector]),
    Op(MUL, &[FACTOR, Op(NEGATE, &[AVERAGE])]),
]);
const STANDARDIZED: Pattern = standardized!(CENTRED, VARIANCE);
const RESCALED: Pattern = standardized!(X, MEAN_SQUARE);
const INSTANCES: Pattern = Op(Kind::Normalization(Normalization::Instance), &[Op(Kind::Reshape, &[X])]);
const GROUPS: Pattern = Op(Kind::Reshape, &[Named(Name::Core, &INSTANCES)]);
const GROUPED: Pattern = Op(Kind::Reshape, &[X]);
const GROUP_MEAN: Pattern = Named(Name::Mean, &Mean(&GROUPED));
const GROUP_VARIANCE: Pattern = rectified!(Op(SUB, &[Mean(&square!(GROUPED)), square!(GROUP_MEAN)]));
const BY_GROUP: Pattern = standardized!(Op(SUB, &[X, repeated!(GROUP_MEAN)]), repeated!(GROUP_VARIANCE));
/// PyTorch/XLA makes each row a channel of one sample.
const BY_ROW: Pattern =
    Op(Kind::Reshape, &[Named(Name::Core, &Op(Kind::Normalization(Normalization::Batch), &[GROUPED]))]);

const PEAK: Pattern = Op(Kind::Reduce(Reduction::Max), &[X]);
const SHIFTED: Pattern = AnyOf(&[Op(SUB, &[X, Rearranged(&AnyOf(&[PEAK, Op(MAX, &[PEAK, Vector])]))]), X]);
const SUMMED: Pattern = Op(SUM, &[Op(EXP, &[SHIFTED])]);
const TOTAL: Pattern = Rearranged(&AnyOf(&[SUMMED, Op(Kind::Broadcast, &[SUMMED])]));
const IS_POSITIVE: Pattern = AnyOf(&[
    Op(Kind::Binary(Binary::GreaterOrEqual), &[X, Exactly(0.0)]),
    Op(Kind::Binary(Binary::Greater), &[X, Exactly(0.0)]),
]);

const ERF: Pattern =
    Op(Kind::Unary(Unary::Erf), &[AnyOf(&[Op(DIV, &[X, Number(SQRT_2)]), Op(MUL, &[X, Number(FRAC_1_SQRT_2)])])]);
const CUBE: Pattern = AnyOf(&[Op(POW, &[X, Number(3.0)]), Op(MUL, &[square!(X), X])]);
const EXPANDED: Pattern = Op(MUL, &[Op(ADD, &[Op(MUL, &[CUBE, Number(0.044715)]), X]), Number(0.797885)]);
const FACTORED: Pattern = Op(
    MUL,
    &[Op(MUL, &[X, Number(0.797885)]), Op(ADD, &[Op(MUL, &[Op(MUL, &[X, Number(0.044715)]), X]), Number(1.0)])],
);
const CUBIC: Pattern = Op(TANH, &[AnyOf(&[EXPANDED, FACTORED])]);
const ERFC: Pattern = Op(
    Kind::Unary(Unary::Erfc),
    &[AnyOf(&[Op(MUL, &[Op(NEGATE, &[X]), Number(FRAC_1_SQRT_2)]), Op(MUL, &[X, Number(-FRAC_1_SQRT_2)])])],
);
const MIRRORED_ERF: Pattern = Op(Kind::Unary(Unary::Erf), &[Op(MUL, &[X, Number(-FRAC_1_SQRT_2)])]);
const NORMAL_GATE: Pattern =
    AnyOf(&[Op(ADD, &[AnyOf(&[ERF, CUBIC]), Number(1.0)]), ERFC, Op(SUB, &[Number(1.0), MIRRORED_ERF])]);
const WAVE: Pattern = Op(Kind::Unary(Unary::Sin), &[Op(MUL, &[X, Vector])]);

const PIECE: Pattern = AnyOf(&[Op(Kind::Slice, &[X]), Op(Kind::Split, &[X])]);
const NEGATED: Pattern = AnyOf(&[Op(NEGATE, &[PIECE]), Op(MUL, &[PIECE, Number(-1.0)])]);
const TURNED: &[Pattern] = &[Rearranged(&NEGATED), Rearranged(&PIECE)];
const QUARTER_TURN: Pattern = Rearranged(&AnyOf(&[Op(Kind::Concat, TURNED), Op(Kind::Stack, TURNED)]));
const REAL: Pattern = Named(Name::First, &PIECE);
const IMAGINARY: Pattern = Named(Name::Second, &PIECE);
const COSINE: Pattern = Named(Name::Cosine, &Anything);
const SINE: Pattern = Named(Name::Sine, &Anything);
const COMPLEX_PRODUCT: &[Pattern] = &[
    Rearranged(&Op(SUB, &[Op(MUL, &[REAL, COSINE]), Op(MUL, &[IMAGINARY, SINE])])),
    Rearranged(&Op(ADD, &[Op(MUL, &[IMAGINARY, COSINE]), Op(MUL, &[REAL, SINE])])),
];

const PHASES: Pattern = Op(MUL, &[Rearranged(&X), Vector]);
const ANGLES: Pattern = AnyOf(&[Op(MUL, &[PHASES, Number(1.0)]), PHASES]);
const SINES: Pattern = Op(Kind::Unary(Unary::Sin), &[ANGLES]);
const COSINES: Pattern = Op(Kind::Unary(Unary::Cos), &[ANGLES]);
const WAVES: Pattern = AnyOf(&[Op(Kind::Concat, &[SINES, COSINES]), Op(Kind::Concat, &[COSINES, SINES])]);
const HALF_OF_WAVES: Pattern = Op(Kind::Slice, &[WAVES]);
const SUM_OF_SQUARES: Pattern = Op(SUM, &[square!(X)]);
const LENGTH: Pattern = AnyOf(&[Op(SQRT, &[SUM_OF_SQUARES]), Op(POW, &[SUM_OF_SQUARES, Number(0.5)])]);
const GAIN: Pattern = Rearranged(&Op(ADD, &[Data(Name::First), Number(1.0)]));

#[derive(Clone, Copy)]
pub enum Spelled {
    Normalization(Normalization),
    Activation(&'static str),
    /// One that is made of comparisons alone.
    Rectifier(&'static str),
    /// A normalization of each row by the operator for batches.
    Rows,
    Rotation,
    Sinusoid,
    Modulation,
    UnitLength,
}

impl Spelled {
    /// Its [`clue`], without which it need not be tried.
    pub fn clue(self) -> u8 {
        match self {
            Self::Normalization(Normalization::Group) => clue(Kind::Normalization(Normalization::Instance)) | clue(SUM),
            Self::Rows => clue(Kind::Normalization(Normalization::Batch)),
            Self::Rectifier(_) => clue(MAX),
            Self::Normalization(_) => clue(MEAN) | clue(SUM),
            Self::Activation(_) | Self::Sinusoid => clue(SIGMOID),
            Self::Modulation => {
                clue(MEAN)
                    | clue(SUM)
                    | clue(Kind::Normalization(Normalization::Instance))
                    | clue(Kind::Normalization(Normalization::Layer))
            }
            Self::UnitLength => clue(SUM),
            Self::Rotation => clue(Kind::Slice),
        }
    }
}

/// A bit for each family of operators of which some spelling needs one.
pub fn clue(kind: Kind) -> u8 {
    match kind {
        MEAN => 1,
        Kind::Normalization(Normalization::Instance) => 2,
        Kind::Activation(_) | Kind::Unary(Unary::Erf | Unary::Erfc | Unary::Exp | Unary::Sin) | MIN => 4,
        Kind::Slice | Kind::Split => 8,
        Kind::Normalization(_) => 16,
        SUM => 32,
        MAX | Kind::Select => 64,
        _ => 0,
    }
}

pub static SPELLINGS: &[(Spelled, Pattern)] = &[
    (Spelled::Normalization(Normalization::Layer), affine!(STANDARDIZED)),
    (Spelled::Normalization(Normalization::Layer), Op(ADD, &[Op(MUL, &[FACTOR, X]), OFFSET])),
    (Spelled::Normalization(Normalization::Rms), AnyOf(&[Op(MUL, &[RESCALED, Vector]), RESCALED])),
    (Spelled::Normalization(Normalization::Group), affine!(GROUPS)),
    (Spelled::Normalization(Normalization::Group), affine!(BY_GROUP)),
    (Spelled::Rows, affine!(BY_ROW)),
    (Spelled::Activation("GELU"), half_gated!(NORMAL_GATE)),
    (Spelled::Activation("SiLU"), Op(MUL, &[sigmoid!(X), X])),
    (Spelled::Activation("GLU"), Op(MUL, &[sigmoid!(PIECE), PIECE])),
    (Spelled::Activation("QuickGELU"), Op(MUL, &[sigmoid!(Op(MUL, &[X, Number(1.702)])), X])),
    (Spelled::Activation("Hardswish"), Op(MUL, &[Op(Kind::Activation(Activation::HardSigmoid), &[X]), X])),
    (Spelled::Activation("Hardswish"), sixth_of!(Op(MUL, &[RAMP, X]))),
    (Spelled::Activation("Hardswish"), Op(MUL, &[sixth_of!(RAMP), X])),
    (Spelled::Activation("Hardsigmoid"), sixth_of!(RAMP)),
    (Spelled::Activation("Mish"), Op(MUL, &[Op(TANH, &[Op(Kind::Activation(Activation::Softplus), &[X])]), X])),
    (Spelled::Activation("Scaled tanh"), Op(MUL, &[Op(TANH, &[Op(DIV, &[X, Vector])]), Vector])),
    (Spelled::Activation("Snake"), Op(ADD, &[Op(MUL, &[square!(WAVE), Vector]), X])),
    (Spelled::Activation("Sigmoid"), sigmoid!(X)),
    (Spelled::Activation(SOFTMAX), Op(DIV, &[Op(EXP, &[SHIFTED]), TOTAL])),
    (Spelled::Activation("LogSoftmax"), Op(SUB, &[SHIFTED, Op(Kind::Unary(Unary::Log), &[TOTAL])])),
    (Spelled::Activation("ReLU6"), relu6!(X)),
    (Spelled::Rectifier("ReLU"), Op(MAX, &[X, Exactly(0.0)])),
    (Spelled::Rectifier("LeakyReLU"), Op(Kind::Select, &[IS_POSITIVE, X, Op(MUL, &[X, Number(0.01)])])),
    (Spelled::Rotation, Op(ADD, &[Op(MUL, &[QUARTER_TURN, Anything]), Op(MUL, &[X, Anything])])),
    (Spelled::Rotation, AnyOf(&[Op(Kind::Concat, COMPLEX_PRODUCT), Op(Kind::Stack, COMPLEX_PRODUCT)])),
    (Spelled::UnitLength, Op(DIV, &[X, LENGTH])),
    (Spelled::Sinusoid, AnyOf(&[Op(Kind::Concat, &[HALF_OF_WAVES, HALF_OF_WAVES]), WAVES])),
    (Spelled::Modulation, Op(ADD, &[Op(MUL, &[GAIN, X]), Data(Name::Second)])),
];

/// Whether a spelling may end in an operator of this kind.
pub fn may_end(kind: Kind) -> bool {
    matches!(kind, ADD | SUB | MUL | DIV | MAX | MIN | Kind::Select | Kind::Reshape | Kind::Concat | Kind::Stack)
}
