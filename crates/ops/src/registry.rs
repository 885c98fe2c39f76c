//! Every operator set.

use std::collections::BTreeMap;

use opscope_ir::{Model, Operator, Quantization, ValueId};

use crate::{OperatorSet, coreml, described, expr, foreign::Foreign, onnx, tensorflow, tflite, torch};

/// The first to claim an operator has it. ONNX claims all that have a version, so sets with versions come before it.
#[rustfmt::skip]
const SETS: &[&dyn OperatorSet] = &[
    &tflite::TfLite,
    &coreml::CoreMl,
    &tensorflow::TensorFlow,
    &crate::openvino::OpenVino,
    &onnx::Onnx,
    &crate::keras::Keras,
    &crate::stablehlo::StableHlo,
    &expr::Expressions,
    &described::Described,
    &torch::Torch,
];

/// Any other name gives a set that knows nothing.
pub fn set_named(name: &str) -> &'static dyn OperatorSet {
    SETS.iter().copied().find(|set| set.name() == name).unwrap_or(&Foreign)
}

pub fn set_of(operator: &Operator) -> &'static dyn OperatorSet {
    set_named(operator.set)
}

/// Gives an operator its set and kind, for a file that does not say which set it is of.
pub fn claim(operator: Operator) -> Operator {
    SETS.iter().copied().find(|set| set.claims(&operator)).unwrap_or(&Foreign).adopt(operator)
}

/// What the operators of all sets say about the values that they read and make.
pub fn implied_quantization(model: &Model) -> BTreeMap<ValueId, Quantization> {
    SETS.iter().flat_map(|set| set.implied_quantization(model)).collect()
}

/// Gives each value the quantization that its operators imply, unless it has one.
pub fn annotate_quantization(model: &mut Model) {
    for (value, quantization) in implied_quantization(model) {
        if model.quantization(value).is_none() {
            model.set_quantization(value, quantization);
        }
    }
}
