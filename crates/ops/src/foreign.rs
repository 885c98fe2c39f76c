//! Operators that no set knows, such as those of a hand-made graph.

use opscope_ir::{AttributeValue, Category, Dim, Node, Operator};

use crate::{
    AttributeRole, Definition, OperatorSet,
    settings::{Convolution, Layout, Settings},
    shapes::algebra::{Dims, Padding, Window},
    torch,
};

/// Kernel, stride, padding, dilation and groups, as ONNX and PyTorch call them.
const WINDOW: [[&str; 2]; 5] = [
    ["kernel_shape", "kernel_size"],
    ["strides", "stride"],
    ["pads", "padding"],
    ["dilations", "dilation"],
    ["group", "groups"],
];

/// Stands in for a set.
pub struct Foreign;

impl OperatorSet for Foreign {
    fn name(&self) -> &'static str {
        ""
    }

    fn claims(&self, _: &Operator) -> bool {
        false
    }

    fn define(&self, _: &Operator) -> Option<Definition> {
        None
    }

    /// Most frameworks name their attributes as PyTorch or ONNX does.
    fn attribute_role(&self, _: &Operator, attribute: &str) -> AttributeRole {
        let is_tuning = torch::TUNING.contains(&attribute) || crate::onnx::TUNING.contains(&attribute);
        match is_tuning {
            true => AttributeRole::Tuning,
            false if WINDOW.as_flattened().contains(&attribute) => AttributeRole::Window,
            false => AttributeRole::Setting,
        }
    }

    fn apparent_settings(&self, operator: &Operator, node: &Node) -> Option<Settings> {
        matches!(operator.category, Category::Layer | Category::Pool).then(|| window(node)).flatten()
    }

    fn may_have_effects(&self, operator: &Operator, node: &Node) -> bool {
        !operator.domain.is_empty() || node.present_outputs().next().is_none()
    }
}

/// A single number stands for all axes, and twice as many paddings for both ends of each.
fn window(node: &Node) -> Option<Settings> {
    let numbers = |names: [&str; 2]| match names.iter().find_map(|name| node.attribute(name)) {
        None => Some(&[][..]),
        Some(AttributeValue::Int(number)) => Some(std::slice::from_ref(number)),
        Some(list) => list.as_ints(),
    };
    let [Some(kernel), Some(strides), Some(pads), Some(dilations), Some(groups)] = WINDOW.map(numbers) else {
        return None;
    };
    let rank =
        [kernel, strides, dilations].map(<[_]>::len).into_iter().max().filter(|&rank| rank > 0).unwrap_or(pads.len());
    let fits = |list: &[i64]| [0, 1, rank].contains(&list.len());
    let at = |list: &[i64], index: usize| list.get(index % list.len().max(1)).copied();
    let window = |axis| Window {
        kernel: at(kernel, axis).map_or(Dim::UNKNOWN, Dim::from),
        stride: at(strides, axis).unwrap_or(1),
        dilation: at(dilations, axis).unwrap_or(1),
        padding: Padding::Explicit(at(pads, axis).unwrap_or(0), at(pads, rank + axis).unwrap_or(0)),
        ceil: false,
    };
    let (windows, groups) = ((0..rank).map(window).collect(), at(groups, 0).unwrap_or(1));
    let (filter, layout) = (Dims::new(), Layout::OptionalBatch);
    ([kernel, strides, dilations].into_iter().all(fits) && (fits(pads) || pads.len() == 2 * rank))
        .then(|| Convolution { input: 0, bias: None, filter, windows, groups, layout, transposed: None }.into())
}

/// Names and parts of names from Keras, Hidet and the like. The first that occurs decides.
const PARTS: &[(&str, Category)] = &[
    ("dense", Category::Layer),
    ("gemm", Category::Layer),
    ("matmul", Category::Layer),
    ("linear", Category::Layer),
    ("reduce", Category::Reduction),
    ("norm", Category::Normalization),
    ("activation", Category::Activation),
    ("relu", Category::Activation),
    ("gelu", Category::Activation),
    ("softmax", Category::Activation),
    ("quantiz", Category::Quantization),
    ("slice", Category::Tensor),
    ("cast", Category::Transform),
    ("resize", Category::Transform),
    ("rearrange", Category::Transform),
    ("add", Category::Math),
    ("multiply", Category::Math),
    ("divide", Category::Math),
];

/// Most frameworks name an operator as PyTorch does, but for letter case: `MaxPool2d`, `LayerNorm`, `ReLU`.
pub fn guess_category(name: &str) -> Category {
    let joined = name.to_lowercase().replace('_', "");
    let mut snake = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        if before.is_lowercase() && letter.is_uppercase() {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase());
    }
    let known = [name, &snake, &joined].map(|spelling| torch::category("aten", spelling));
    let by_part = || PARTS.iter().find(|(part, _)| joined.contains(part)).map(|&(_, category)| category);
    known.into_iter().find(|&category| category != Category::Other).or_else(by_part).unwrap_or_default()
}
