//! The names of operators' inputs and outputs. The file only numbers them.

use opscope_ir::{Kind, Port};

use super::rules;

pub fn of(name: &str) -> [Vec<Port>; 2] {
    let text = listed(name).unwrap_or_else(|| rules::define(name).map_or("", |definition| usual(definition.kind)));
    let (inputs, outputs) = text.split_once('>').unwrap_or((text, if text.is_empty() { "" } else { "output" }));
    let port = |word: &str| Port { variadic: word.ends_with('*'), ..Port::new(word.trim_end_matches('*')) };
    [inputs, outputs].map(|words| words.split_whitespace().map(port).collect())
}

fn listed(name: &str) -> Option<&'static str> {
    Some(match name {
        "DeformableConvolution" => "data offsets kernel mask",
        "MaxPool" => "data > output indices",
        "AdaptiveAvgPool" | "AdaptiveMaxPool" => "data output_shape > output indices",
        "BatchNormInference" => "data gamma beta mean variance",
        "GroupNormalization" => "data scale bias",
        "MVN" | "NormalizeL2" | "LRN" | "Squeeze" | "Unsqueeze" => "data axes",
        "PReLU" => "data slope",
        "Swish" => "data beta",
        "HardSigmoid" => "data alpha beta",
        "Selu" => "data alpha lambda",
        "FakeQuantize" => "data input_low input_high output_low output_high",
        "FakeConvert" => "data scale shift",
        "LSTMCell" => "X hidden_state cell_state W R B P > hidden_state cell_state",
        "GRUCell" | "RNNCell" => "X hidden_state W R B > hidden_state",
        "LSTMSequence" => "X hidden_state cell_state lengths W R B P > Y hidden_state cell_state",
        "GRUSequence" | "RNNSequence" => "X hidden_state lengths W R B > Y hidden_state",
        "Reshape" => "data shape",
        "Split" => "data axis > outputs*",
        "VariadicSplit" => "data axis lengths > outputs*",
        "Slice" => "data start stop step axes",
        "StridedSlice" => "data begin end stride",
        "Gather" | "GatherElements" | "GatherND" => "data indices axis",
        "ScatterUpdate" | "ScatterElementsUpdate" | "ScatterNDUpdate" => "data indices updates axis",
        "Loop" => "trip_count condition inputs* > outputs*",
        "TensorIterator" => "inputs* > outputs*",
        "ReadValue" => "variable initial_value",
        "Assign" => "value >",
        _ => return None,
    })
}

fn usual(kind: Kind) -> &'static str {
    match kind {
        Kind::Convolution => "data kernel output_shape",
        Kind::Binary(_) | Kind::MatMul => "A B",
        Kind::Select => "condition then else",
        Kind::Attention => "query key value mask scale sink",
        Kind::Reduce(_) => "data axes",
        Kind::TopK => "data k > values indices",
        Kind::Transpose => "data order",
        Kind::Broadcast => "data shape axes",
        Kind::Tile => "data repeats",
        Kind::Pad => "data pads_begin pads_end value",
        Kind::Roll => "data shift axes",
        Kind::Range => "start stop step",
        Kind::Concat | Kind::Einsum => "inputs*",
        Kind::CastLike => "data like",
        Kind::If => "condition > outputs*",
        Kind::Other | Kind::Random => "",
        _ => "data",
    }
}
