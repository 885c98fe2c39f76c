//! The likely category of an operator that no table lists.

use opscope_ir::Category;

use crate::torch;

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
