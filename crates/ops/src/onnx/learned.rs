//! The classical models of `ai.onnx.ml` keep what they have learned in attributes.

use opscope_ir::Operator;

pub fn learned_attributes(operator: &Operator) -> &'static [&'static str] {
    if operator.domain != "ai.onnx.ml" {
        return &[];
    }
    match &*operator.name {
        "LinearClassifier" | "LinearRegressor" => &["coefficients", "intercepts"],
        "SVMClassifier" | "SVMRegressor" => &["coefficients", "support_vectors", "rho", "prob_a", "prob_b"],
        "TreeEnsemble" => &["nodes_splits", "leaf_weights"],
        "TreeEnsembleClassifier" | "TreeEnsembleRegressor" => &[
            "nodes_values",
            "nodes_values_as_tensor",
            "class_weights",
            "class_weights_as_tensor",
            "target_weights",
            "target_weights_as_tensor",
            "base_values",
            "base_values_as_tensor",
        ],
        "Scaler" => &["offset", "scale"],
        "Imputer" => &["imputed_value_floats"],
        _ => &[],
    }
}
