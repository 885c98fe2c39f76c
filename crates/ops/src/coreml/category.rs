//! The colour of each operator's card.

use opscope_ir::{Category, Kind, Operator};

use crate::guess_category;

pub fn of(operator: &Operator) -> Category {
    match (operator.name.as_str(), operator.kind) {
        ("custom" | "custom_layer" | "customModel", _) => Category::Custom,
        // A state carries values from run to run, as a loop does from pass to pass.
        ("read_state" | "write_state" | "loopBreak" | "loopContinue", _) => Category::Control,
        ("loadConstant" | "loadConstantND", _) => Category::Constant,
        ("classify" | "neuralNetworkClassifier" | "make_list" | "featureVectorizer", _) => Category::Data,
        (name, _) if name.starts_with("list_") => Category::Data,
        (name, _) if name.ends_with("Classifier") || name.ends_with("Regressor") => Category::Layer,
        (name, Kind::Other | Kind::Unknown) => guess_category(name),
        (_, kind) => kind.category(),
    }
}
