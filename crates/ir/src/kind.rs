//! What an operator does, in terms that belong to no framework.

use crate::Category;

/// An operator set gives each of its operators a kind. Analyses go by that, and never by a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    /// No operator set knows it.
    #[default]
    Unknown,
    /// Its set knows it, but no kind covers it.
    Other,

    /// Only holds a value.
    Constant,
    /// Hands its first input on unchanged.
    Identity,
    /// The same elements in other memory.
    Copy,
    Dropout,
    /// Reads its input's size or type, and none of its elements.
    Measure,
    /// A tensor of a given shape, with one value throughout.
    Fill,
    /// A fill that takes its shape or type from its first input.
    FillLike,
    Range,
    Random,

    Cast,
    /// A cast to the element type of the second input.
    CastLike,
    Quantize,
    /// Quantizes with a scale that it finds in the data.
    DynamicQuantize,
    Dequantize,
    /// Quantizes and dequantizes again.
    FakeQuantize,

    Unary(Unary),
    Binary(Binary),
    Activation(Activation),
    /// Takes each element from one of two places, by a mask.
    Select,
    Clip,
    Softmax,
    LogSoftmax,
    Normalization(Normalization),
    Reduce(Reduction),
    TopK,

    /// Also a transposed one.
    Convolution,
    Pool(Reduction),
    MatMul,
    /// A product with a matrix that may add a bias.
    Linear,
    Einsum,
    Attention,
    RotaryEmbedding,
    Recurrent,
    /// A mixture of experts in one operator.
    Experts,

    /// Regroups axes and keeps the order of the elements, as flattening and squeezing do too.
    Reshape,
    /// Reshapes or broadcasts to the shape of the second input.
    ReshapeLike,
    Transpose,
    Broadcast,
    Tile,
    Concat,
    /// Joins along a new axis.
    Stack,
    Split,
    Slice,
    Pad,
    /// Shifts along axes, and what leaves at one end enters at the other.
    Roll,
    /// Picks along an axis by a tensor of indices.
    Gather,
    /// A gather that is declared to look rows up in a learned table.
    Embedding,
    Resize,

    If,
    Loop,
    /// Runs a function of the model, or its only body, once.
    Call,
    /// Fails or warns, and computes nothing.
    Assert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Abs,
    Ceil,
    Cos,
    Erf,
    /// One minus the error function.
    Erfc,
    Exp,
    Floor,
    Log,
    Negate,
    Not,
    Reciprocal,
    /// Halves go to the even neighbour.
    Round,
    Rsqrt,
    Sign,
    Sin,
    Sqrt,
    Square,
    Truncate,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    /// An integer result is truncated.
    Divide,
    FloorDivide,
    /// The remainder with the sign of the divisor.
    Modulo,
    Power,
    Min,
    Max,
    SquaredDifference,
    BitwiseAnd,
    BitwiseOr,
    And,
    Or,
    Xor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    Elu,
    Gelu,
    HardSigmoid,
    HardSwish,
    LeakyRelu,
    Mish,
    PRelu,
    Relu,
    Relu6,
    Sigmoid,
    Silu,
    /// Only as a layer's fused activation. An operator has [`Kind::Softmax`].
    Softmax,
    Softplus,
    Tanh,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Normalization {
    Batch,
    Group,
    Instance,
    Layer,
    Rms,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Max,
    Mean,
    Min,
    Product,
    Sum,
    Other,
}

impl Kind {
    /// Whether its cost is counted in multiply-accumulates.
    pub fn multiplies(self) -> bool {
        use Kind::*;
        matches!(self, Convolution | MatMul | Linear | Einsum | Attention | Recurrent | Experts)
    }

    /// Whether it only changes the type or the arrangement of its input.
    pub fn only_rearranges(self) -> bool {
        matches!(self, Self::Cast | Self::CastLike | Self::Copy | Self::Reshape | Self::Transpose)
    }

    /// The usual category of its operators.
    pub fn category(self) -> Category {
        use Kind::*;
        match self {
            Convolution | MatMul | Linear | Einsum | Recurrent | Experts | Embedding => Category::Layer,
            Attention => Category::Attention,
            Activation(_) | Softmax | LogSoftmax | Clip => Category::Activation,
            Normalization(_) => Category::Normalization,
            Pool(_) => Category::Pool,
            Reduce(_) | TopK => Category::Reduction,
            Unary(_) | Binary(_) | Select | RotaryEmbedding => Category::Math,
            Dropout => Category::Dropout,
            Measure | Reshape | ReshapeLike => Category::Shape,
            Cast | CastLike | Transpose | Gather | Resize | Broadcast | Tile | Roll => Category::Transform,
            Concat | Stack | Split | Slice | Pad => Category::Tensor,
            Quantize | DynamicQuantize | Dequantize | FakeQuantize => Category::Quantization,
            Constant | Fill | FillLike | Range | Random => Category::Constant,
            If | Loop | Assert => Category::Control,
            Call => Category::Custom,
            Unknown | Other | Identity | Copy => Category::Other,
        }
    }

    /// The name that papers use, for the kinds whose operators go by many.
    pub fn title(self) -> Option<&'static str> {
        match self {
            Self::Activation(activation) => activation.title(),
            Self::Normalization(Normalization::Batch) => Some("BatchNorm"),
            Self::Normalization(Normalization::Group) => Some("GroupNorm"),
            Self::Normalization(Normalization::Instance) => Some("InstanceNorm"),
            Self::Normalization(Normalization::Layer) => Some("LayerNorm"),
            Self::Normalization(Normalization::Rms) => Some("RMSNorm"),
            Self::Binary(Binary::Add) => Some("Add"),
            Self::Binary(Binary::Subtract) => Some("Sub"),
            Self::Binary(Binary::Multiply) => Some("Mul"),
            Self::Binary(Binary::Divide) => Some("Div"),
            Self::Binary(Binary::Power) => Some("Pow"),
            Self::Reduce(Reduction::Mean) => Some("Mean"),
            Self::Reduce(Reduction::Sum) => Some("Sum"),
            Self::Concat => Some("Concat"),
            Self::MatMul => Some("MatMul"),
            Self::Resize => Some("Resize"),
            Self::Softmax => Some("Softmax"),
            _ => None,
        }
    }
}

impl Binary {
    /// Whether the result is a truth value.
    pub fn is_test(self) -> bool {
        use Binary::*;
        matches!(self, And | Or | Xor | Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual)
    }

    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Add | Multiply | Min | Max | SquaredDifference | BitwiseAnd | BitwiseOr | And | Or | Xor | Equal | NotEqual
        )
    }
}

impl Activation {
    pub fn title(self) -> Option<&'static str> {
        Some(match self {
            Self::Elu => "ELU",
            Self::Gelu => "GELU",
            Self::HardSigmoid => "Hardsigmoid",
            Self::HardSwish => "Hardswish",
            Self::LeakyRelu => "LeakyReLU",
            Self::Mish => "Mish",
            Self::PRelu => "PReLU",
            Self::Relu => "ReLU",
            Self::Relu6 => "ReLU6",
            Self::Sigmoid => "Sigmoid",
            Self::Silu => "SiLU",
            Self::Softmax => "Softmax",
            Self::Softplus => "Softplus",
            Self::Tanh => "Tanh",
            Self::Other => return None,
        })
    }
}
