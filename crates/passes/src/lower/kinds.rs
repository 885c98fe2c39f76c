//! The operators of a lowered program.

use opscope_ir::{Attribute, AttributeValue, Category, Operation, Operator, Port, ValueId};

/// Amounts for rows and columns.
pub(super) type Pair = [i64; 2];
/// Top, left, bottom, right.
pub(super) type Margins = [i64; 4];

/// Each with its only attributes.
pub(super) enum Kind {
    Conv2D { pads: Margins, strides: Pair, dilations: Pair, group: i64 },
    MaxPool2D { kernel: Pair, pads: Margins, strides: Pair },
    AveragePool2D { kernel: Pair, pads: Margins, strides: Pair, count_include_pad: bool },
    BiasAdd,
    MatMul,
    Add,
    BatchNorm { epsilon: f64 },
    SoftMax { axes: Vec<i64> },
    Flatten { axis: i64 },
    Pad { pads: Vec<i64>, mode: String, value: f64 },
    Clip { min: Option<f64>, max: Option<f64> },
    ReLU,
    Tanh,
    Identity,
}

impl Kind {
    pub fn applied_to(self, inputs: Vec<ValueId>) -> Operation {
        let (name, category, ports) = self.signature();
        let ports = ports.iter().copied().map(Port::new).collect();
        let operator = Operator { category, inputs: ports, ..Operator::new("", name) };
        let attributes = self.attributes().into_iter().map(|(name, value)| Attribute::new(name, value)).collect();
        Operation { operator, inputs, attributes }
    }

    fn signature(&self) -> (&'static str, Category, &'static [&'static str]) {
        match self {
            Self::Conv2D { .. } => ("Conv2D", Category::Layer, &["x", "weight"]),
            Self::MaxPool2D { .. } => ("MaxPool2D", Category::Pool, &["x"]),
            Self::AveragePool2D { .. } => ("AveragePool2D", Category::Pool, &["x"]),
            Self::BiasAdd => ("BiasAdd", Category::Math, &["x", "bias"]),
            Self::MatMul => ("MatMul", Category::Layer, &["a", "b"]),
            Self::Add => ("Add", Category::Math, &["a", "b"]),
            Self::BatchNorm { .. } => {
                ("BatchNorm", Category::Normalization, &["x", "scale", "bias", "mean", "variance"])
            }
            Self::SoftMax { .. } => ("SoftMax", Category::Activation, &["x"]),
            Self::Flatten { .. } => ("Flatten", Category::Shape, &["x"]),
            Self::Pad { .. } => ("Pad", Category::Tensor, &["x"]),
            Self::Clip { .. } => ("Clip", Category::Activation, &["x"]),
            Self::ReLU => ("ReLU", Category::Activation, &["x"]),
            Self::Tanh => ("Tanh", Category::Activation, &["x"]),
            Self::Identity => ("Identity", Category::Other, &["x"]),
        }
    }

    fn attributes(self) -> Vec<(&'static str, AttributeValue)> {
        use AttributeValue::{Bool, Float, Int, Ints, Symbol};
        let bound = |bound: Option<f64>| bound.map_or(AttributeValue::None, Float);
        let window = |kernel: Pair, pads: Margins, strides: Pair| {
            vec![("kernel", Ints(kernel.into())), ("pads", Ints(pads.into())), ("strides", Ints(strides.into()))]
        };
        match self {
            Self::Conv2D { pads, strides, dilations, group } => vec![
                ("pads", Ints(pads.into())),
                ("strides", Ints(strides.into())),
                ("dilations", Ints(dilations.into())),
                ("group", Int(group)),
            ],
            Self::MaxPool2D { kernel, pads, strides } => window(kernel, pads, strides),
            Self::AveragePool2D { kernel, pads, strides, count_include_pad } => {
                [window(kernel, pads, strides), vec![("count_include_pad", Bool(count_include_pad))]].concat()
            }
            Self::BatchNorm { epsilon } => vec![("epsilon", Float(epsilon))],
            Self::SoftMax { axes } => vec![("axes", Ints(axes))],
            Self::Flatten { axis } => vec![("axis", Int(axis))],
            Self::Pad { pads, mode, value } => {
                vec![("pads", Ints(pads)), ("mode", Symbol(mode)), ("value", Float(value))]
            }
            Self::Clip { min, max } => vec![("min", bound(min)), ("max", bound(max))],
            Self::BiasAdd | Self::MatMul | Self::Add | Self::ReLU | Self::Tanh | Self::Identity => Vec::new(),
        }
    }
}
